/* Two sets of runs, function by function. Functions are matched by name, so builds may differ. */
#pragma once

#include "query/change.h"
#include "query/table.h"

enum { COMPARE_MAX_RUNS = 100 }; /* on each side */

typedef struct {
    Change self;
    const char *function;
    const char *module;
    double total_before; /* means, with callees */
    double total_after;
} ComparedFunction;

typedef struct {
    Trial trial;
    Metric metric;
    Change whole;
    GPtrArray *functions; /* ComparedFunction: those that changed, then by how far they moved */
    double elapsed_before_ns;
    double elapsed_after_ns;
    GPtrArray *warnings;

    GPtrArray *runs;
    GStringChunk *texts;
} Comparison;

/* Fails with ERROR_USAGE past COMPARE_MAX_RUNS. */
Comparison *comparison_new(unsigned before_count, unsigned after_count, GError **error);
void comparison_free(Comparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Comparison, comparison_free)

/* Add the runs before, then those after. Nothing of `profile` is kept. Fails where it measures
 * something other than the first, or has no samples. `query` must have been through carry.h. */
bool comparison_add(Comparison *comparison, const Profile *profile, const Query *query,
                    GError **error);
void comparison_finish(Comparison *comparison);

/* A difference as a share of what there was before; NAN where there was nothing. */
double change_share(const Change *change, double difference);

/* By NodeIndex of `tree`: the total of the same chain of function names in `other`. */
uint64_t *call_tree_match(const CallTree *tree, const CallTree *other);
