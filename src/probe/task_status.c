#include "probe/task_status.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/filter_count.h"
#include "probe/clock.h"
#include "probe/procfs.h"

enum { STAT_USER_TIME = 14, STAT_SYSTEM_TIME = 15, STAT_PROCESSOR = 39 };

/* For the small files that are read at every sample. Returns the size, and ends the text. */
static size_t read_small_file(pid_t tid, const char *name, void *buffer, size_t capacity)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", tid, tid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, buffer, capacity - 1);
    if (fd >= 0)
        close(fd);
    ((char *)buffer)[MAX(size, 0)] = '\0';
    return MAX(size, 0);
}

/* The number at `index` on the line that starts with `key`, or the last if there are fewer. */
static uint64_t status_number(const char *text, const char *key, int base, int index)
{
    char *rest = strstr(text, key);
    uint64_t value = 0;
    for (rest = rest ? rest + strlen(key) : ""; *rest == '\t' && index >= 0; index--)
        value = strtoull(rest, &rest, base);
    return value;
}

bool task_status_read(pid_t tid, TaskStatus *status)
{
    g_autofree char *text = read_text_file("/proc/%d/task/%d/status", tid, tid);
    if (!text)
        return false;
    pid_t inner_tid = (pid_t)status_number(text, "\nNSpid:", 10, G_MAXINT);
    *status = (TaskStatus){
        .pid = (pid_t)status_number(text, "\nTgid:", 10, 0),
        .parent = (pid_t)status_number(text, "\nPPid:", 10, 0),
        .tracer = (pid_t)status_number(text, "\nTracerPid:", 10, 0),
        .inner_tid = inner_tid ? inner_tid : tid,
        .effective_uid = status_number(text, "\nUid:", 10, 1),
        .effective_gid = status_number(text, "\nGid:", 10, 1),
        .ignored_signals = status_number(text, "\nSigIgn:", 16, 0),
        .caught_signals = status_number(text, "\nSigCgt:", 16, 0),
        .capabilities = status_number(text, "\nCapPrm:", 16, 0),
        .has_no_new_privileges = status_number(text, "\nNoNewPrivs:", 10, 0),
        .filter_count = status_filter_count(text),
    };
    return true;
}

bool task_activity_read(pid_t tid, TaskActivity *activity)
{
    char text[1024];
    read_small_file(tid, "stat", text, sizeof text);
    char *name = strchr(text, '(');
    char *rest = strrchr(text, ')');
    if (!name || !rest || strlen(rest) < strlen(") R"))
        return false;
    *activity = (TaskActivity){.state = rest[2]};
    *rest = '\0';
    g_strlcpy(activity->name, name + 1, sizeof activity->name);
    rest += strlen(") R");
    for (int field = 4; field <= STAT_PROCESSOR; field++) {
        uint64_t value = strtoull(rest, &rest, 10);
        if (field == STAT_USER_TIME || field == STAT_SYSTEM_TIME)
            activity->rough_cpu_time_ns += value * (NS_PER_S / sysconf(_SC_CLK_TCK));
        activity->cpu = value;
    }
    return true;
}

bool task_schedule_read(pid_t tid, TaskSchedule *schedule)
{
    char text[80];
    char *rest = text;
    if (!read_small_file(tid, "schedstat", text, sizeof text))
        return false;
    schedule->running_ns = strtoull(rest, &rest, 10);
    schedule->queued_ns = strtoull(rest, &rest, 10);
    schedule->turns = strtoull(rest, &rest, 10);
    return true;
}

TaskSight task_call_read(pid_t tid, TaskCall *call)
{
    char text[192];
    errno = 0;
    if (!read_small_file(tid, "syscall", text, sizeof text))
        return errno == EACCES || errno == EPERM ? TASK_IS_HIDDEN : TASK_IS_GONE;
    if (text[0] == 'r')
        return TASK_RUNS;
    char *rest = text;
    *call = (TaskCall){.number = strtol(rest, &rest, 10)};
    for (size_t i = 0; call->number >= 0 && i < G_N_ELEMENTS(call->arguments); i++)
        call->arguments[i] = strtoull(rest, &rest, 16);
    call->sp = strtoull(rest, &rest, 16);
    call->pc = strtoull(rest, &rest, 16);
    return call->sp ? TASK_SLEEPS : TASK_IS_GONE;
}

uint64_t task_cpu_time_ns(pid_t tid)
{
    TaskSchedule schedule;
    if (task_schedule_read(tid, &schedule) && schedule.turns)
        return schedule.running_ns;
    TaskActivity activity; /* some kernels are built without the scheduler's statistics */
    return task_activity_read(tid, &activity) ? activity.rough_cpu_time_ns : 0;
}

long task_current_call(pid_t tid)
{
    TaskCall call;
    return task_call_read(tid, &call) == TASK_SLEEPS ? call.number : -1;
}

uint64_t task_auxiliary_value(pid_t tid, uint64_t type)
{
    Elf64_auxv_t entries[64];
    size_t count = read_small_file(tid, "auxv", entries, sizeof entries) / sizeof *entries;
    for (size_t i = 0; i < count; i++) {
        if (entries[i].a_type == type)
            return entries[i].a_un.a_val;
    }
    return 0;
}
