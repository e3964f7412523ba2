/* How far to trust a profile. Each sentence gives a cause, then a semicolon, then the remedy. */
#pragma once

#include "query/selection.h"

typedef struct {
    uint64_t lost;
    uint64_t dropped;
    uint64_t throttled;
    uint64_t thinned;
} Loss;

Loss profile_loss(const Profile *profile);

/* How many samples the kernel took for `samples` that weigh `weight` in all. It is more where the
 * probe lowered the rate, so formats that hold counts need it. */
uint64_t event_samples_before_thinning(const ProfileEvent *event, uint64_t samples,
                                       uint64_t weight);

/* Likewise, for the selection's first column. */
uint64_t samples_before_thinning(const Selection *selection, uint64_t samples, uint64_t weight);

/* Adds what every view and export must say: that the result is partial, lost samples or has none,
 * and the selection's remarks. */
void trust_add_caveats(const Selection *selection, GPtrArray *sentences);

typedef struct {
    const char *code; /* stable, such as "no-symbols" */
    char *text;
} Note;

typedef struct {
    uint64_t stacks[STACK_BROKEN + 1];      /* samples, by StackQuality */
    uint64_t user_stacks[STACK_BROKEN + 1]; /* those whose innermost frame is not in the kernel */
    uint64_t kernel_weight;                 /* in FUNCTION_KERNEL */
    uint64_t not_sampled_weight;            /* in FUNCTION_NOT_SAMPLED */
    GPtrArray *warnings; /* what could make the profile mislead; empty for a healthy run */
    GArray *notes;       /* of Note: the result's own, and what would make it say more */
} Trust;

void trust_assess(Trust *trust, const Selection *selection);
void trust_clear(Trust *trust);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Trust, trust_clear)

/* Its samples are sums of allocations, so their number says nothing of their accuracy. */
bool selection_is_of_memory(const Selection *selection);
