#include "probe/ptrace/restart.h"

#include <errno.h>
#include <signal.h>

#include "probe/clock.h"
#include "probe/ptrace/repeatable.h"
#include "probe/task_status.h"

static bool is_handler_return(Restart *restart, const CpuState *state)
{
    if (cpu_tells_handler_returns || restart->handled_sp != cpu_sp(state))
        return false;
    restart->handled_sp = 0;
    return true;
}

void restart_hide_interruption(Restart *restart, pid_t tid, int memory_fd)
{
    CpuState state;
    if (!cpu_get(tid, &state) || cpu_result(&state) != -EINTR || is_handler_return(restart, &state))
        return;
    CpuState repeating = state;
    SystemCall call;
    if (!call_is_repeatable(cpu_finished_call(&state, memory_fd)) ||
        !cpu_repeat_call(tid, &repeating, &call))
        return;
    CallTimeout timeout = restart->since_ns ? call_timeout(&call, tid, memory_fd) : NO_TIMEOUT;
    if (now_ns() - restart->since_ns >= timeout.ns) {
        cpu_set_result(&state, timeout.result);
        cpu_set(tid, &state);
        restart->since_ns = 0;
    } else if (cpu_set(tid, &repeating)) {
        restart->phase = RESTART_REWOUND;
        restart->interrupted = state;
        restart->since_ns = restart->since_ns ? restart->since_ns : now_ns();
    }
}

void restart_allow_interruption(Restart *restart, pid_t tid)
{
    if (restart->phase == RESTART_REWOUND)
        cpu_set(tid, &restart->interrupted);
    restart->phase = RESTART_IDLE;
    restart->since_ns = 0;
}

static bool is_ignored(const TaskStatus *status, int signal_number)
{
    bool by_default =
        signal_number == SIGCHLD || signal_number == SIGURG || signal_number == SIGWINCH;
    return signal_set_has(status->ignored_signals, signal_number) ||
           (by_default && !signal_set_has(status->caught_signals, signal_number));
}

void restart_on_signal(Restart *restart, pid_t tid, int memory_fd, int signal_number)
{
    CpuState state;
    TaskStatus status;
    if (!cpu_get(tid, &state))
        return;
    bool matters = cpu_result(&state) == -EINTR || restart_is_watching(restart);
    if ((!matters && cpu_tells_handler_returns) || !task_status_read(tid, &status))
        return;
    bool is_caught = signal_set_has(status.caught_signals, signal_number);
    if (is_caught)
        restart->handled_sp = cpu_sp(&state);
    /* An uncaught SIGCONT has been dealt with at the stop that told us of it. */
    if (signal_number == SIGCONT && !is_caught)
        return;
    if (is_ignored(&status, signal_number))
        restart_hide_interruption(restart, tid, memory_fd);
    else
        restart_allow_interruption(restart, tid);
}

void restart_on_call_stop(Restart *restart, pid_t tid)
{
    if (restart->phase == RESTART_REWOUND) {
        restart->phase = RESTART_ENTERED;
        return;
    }
    restart->phase = RESTART_IDLE;
    CpuState state;
    if (!cpu_get(tid, &state) || cpu_result(&state) != -EINTR)
        restart->since_ns = 0;
}
