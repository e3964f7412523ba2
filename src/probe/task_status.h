/* What /proc says of one thread. Each read fails once the thread has been waited for. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    pid_t pid;
    pid_t parent;
    pid_t tracer;
    pid_t inner_tid; /* as its own pid namespace knows it */
    uid_t effective_uid;
    gid_t effective_gid;
    uint64_t ignored_signals;
    uint64_t caught_signals;
    uint64_t capabilities;
    bool has_no_new_privileges;
    unsigned filter_count; /* of seccomp; 1 where the kernel says only that there are some */
} TaskStatus;

bool task_status_read(pid_t tid, TaskStatus *status);

static inline bool signal_set_has(uint64_t set, int signal_number)
{
    return set >> (signal_number - 1) & 1;
}

typedef struct {
    char name[16];
    char state;
    uint32_t cpu;
    uint64_t rough_cpu_time_ns;
} TaskActivity;

bool task_activity_read(pid_t tid, TaskActivity *activity);

/* The scheduler's account. It is exact only while the thread sleeps. */
typedef struct {
    uint64_t running_ns;
    uint64_t queued_ns; /* ready to run, with no CPU */
    uint64_t turns;     /* times that it was given one */
} TaskSchedule;

bool task_schedule_read(pid_t tid, TaskSchedule *schedule);

typedef struct {
    long number; /* -1 outside a system call */
    uint64_t arguments[6];
    uint64_t sp;
    uint64_t pc;
} TaskCall;

/* Where the thread sleeps. It needs the right to trace the thread, and does not disturb it. */
typedef enum { TASK_SLEEPS, TASK_RUNS, TASK_IS_GONE, TASK_IS_HIDDEN } TaskSight;
TaskSight task_call_read(pid_t tid, TaskCall *call);

/* All the CPU time that the thread has used, in the kernel too. 0 on failure. */
uint64_t task_cpu_time_ns(pid_t tid);

/* The system call in which the thread sleeps, or -1. */
long task_current_call(pid_t tid);

/* A value of the auxiliary vector, or 0. */
uint64_t task_auxiliary_value(pid_t tid, uint64_t type);
