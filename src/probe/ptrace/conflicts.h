/* Finds the programs that tracing would disturb. */
#pragma once

#include <glib.h>

#include "probe/ptrace/injection.h"
#include "probe/task_status.h"

typedef enum {
    CONFLICT_NONE,
    CONFLICT_DEBUGGER,     /* may trace its children, and a process has only one tracer */
    CONFLICT_LEAK_CHECKER, /* traces itself as it exits, and fails if it cannot */
    CONFLICT_PRIVILEGES,   /* the kernel withheld what its file grants, because it is traced */
} Conflict;

/* Remembers what it found in each file. */
typedef struct Conflicts Conflicts;

Conflicts *conflicts_new(void);
void conflicts_free(Conflicts *conflicts);

/* `is_fresh` says that the process is stopped at the end of its exec. */
Conflict conflicts_find(Conflicts *conflicts, pid_t pid, bool is_fresh);

/* Sets a process that has yet to run its first instruction to exec the same program again. Once it
 * is detached, it gets its privileges. */
bool conflicts_aim_second_exec(Injection *injection);
