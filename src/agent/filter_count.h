/* The probe and the agent must count seccomp filters alike, and the agent has only libc. */
#pragma once

#include <stdlib.h>
#include <string.h>

/* From the text of /proc/PID/status. Before Linux 5.9 it says only whether there are some. */
static inline unsigned status_filter_count(const char *status)
{
    const char *count = strstr(status, "\nSeccomp_filters:");
    const char *mode = strstr(status, "\nSeccomp:");
    return (count ? (unsigned)strtoul(strchr(count, ':') + 1, NULL, 10) : 0)
               ?: mode && strtoul(strchr(mode, ':') + 1, NULL, 10);
}
