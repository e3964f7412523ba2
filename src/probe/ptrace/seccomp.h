/* Whether a thread's seccomp filters will let it set a timer, or might kill it for trying.
 *
 * An ordinary user cannot read a filter. But filters are inherited and never removed, so a thread
 * that got its filters where we got ours, and has no more than we do, has the same ones. Those we
 * can try in a child of our own. */
#pragma once

#include "probe/task_status.h"

/* Fails if our own filters forbid the calls. */
bool seccomp_allows_timers(void);

/* How many filters the process is known to share with us. */
unsigned seccomp_shared_filters(pid_t pid);
