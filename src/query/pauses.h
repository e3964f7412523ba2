/* The time in which nothing was being collected. */
#pragma once

#include "query/query.h"

/* An array of TimeSpan, in order and apart: where every stream was paused. */
GArray *pauses_find(const Profile *profile);

/* How much of the time from `from_ns` to `to_ns` was paused. */
uint64_t pauses_overlap(const GArray *pauses, uint64_t from_ns, uint64_t to_ns);
uint64_t profile_paused_ns(const Profile *profile, TimeSpan span);
