/* Sees where a thread sleeps, without waking it: /proc gives its system call, its stack pointer and
 * its program counter, and its stack is read in place. */
#pragma once

#include "probe/sampler.h"
#include "probe/task_status.h"
#include "probe/waits/book.h"

typedef struct Looker Looker;

Looker *looker_new(Sampler *sampler, Capture *capture);
void looker_free(Looker *looker);

/* Gives WAIT_PREEMPTED for a thread that is awake, and NULL for one that has ended. The stack is
 * right only if the thread did not run before `*done_ns`. */
WaitSite *look_at(Looker *looker, const Thread *thread, uint64_t *done_ns);

/* Hashes of stacks that a thread was certainly seen in. Start from {0}. */
typedef struct {
    uint64_t hashes[8];
} KnownStacks;

void known_stacks_add(KnownStacks *known, const WaitSite *site);

/* For a thread that may have run during the look: drops the stack unless it is a known one. */
void known_stacks_doubt(const KnownStacks *known, WaitSite *site);
