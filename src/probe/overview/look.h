/* What a program is doing at one moment. Looking stops no thread. */
#pragma once

#include "probe/tasks.h"

/* These include the processes that have ended and been waited for. */
typedef enum { USAGE_MINOR, USAGE_MAJOR, USAGE_USER_S, USAGE_KERNEL_S, USAGE_COUNT } UsageKind;

typedef struct {
    uint32_t workers; /* threads, but for those of shells and the like that wait for a child */
    uint32_t parents; /* the threads that those leave out */
    uint32_t ready;   /* on a CPU, or waiting for one */
    uint32_t on_disk; /* in a wait that cannot be interrupted */
    uint64_t resident_bytes;
    double usage[USAGE_COUNT];
} Look;

/* Covers `pid`, all below it, and any other process of `tasks`, such as an orphan. */
Look look_at_program(uint32_t pid, const Tasks *tasks);
