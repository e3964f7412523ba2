/* The tracer is a thread of its own. PTRACE_DETACH needs each thread stopped, which would interrupt
 * its system call, but when a tracer ends the kernel lets all of them go undisturbed.
 *
 * The rest of the probe need not know: the main loop holds `turn` except while it sleeps, and the
 * tracer takes it for each stop. */
#include "probe/ptrace/ptrace_sampler.h"

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe/clock.h"
#include "probe/ptrace/errands.h"
#include "probe/ptrace/seccomp.h"
#include "probe/ptrace/seize.h"
#include "probe/ptrace/stops.h"

#define DEFAULT_INTERVAL_NS (10 * NS_PER_MS)
/* On leaving, a busy process gets this long to come by itself, at its next sample. */
#define SUMMON_AFTER_NS (40 * NS_PER_MS)
#define LEAVE_TIMEOUT_NS (5 * NS_PER_S)
#define TIME_SLICE_NS (300 * NS_PER_US)
#define WAKE_SIGNAL SIGRTMIN
enum {
    REVIEW_MS = 250,
    FEW_TICKS = 10, /* a loop of so many is seen at so many points */
    ROUND_MIN_EVENTS = 64,
    WAKE_EVERY_US = 2000,
    OWN_TRACEES = __WALL | __WNOTHREAD
};

typedef struct {
    Sampler sampler;
    Tracees all;
    pid_t root;
    bool is_launch;
    uint64_t interval_ns;
    pthread_t thread;
    enum { TRACER_STARTING, TRACER_RUNNING, TRACER_ENDED } state;
    GCond state_changed;
    GError *failure;
    bool may_serve; /* no sample may come before the start of the recording */
    bool must_leave;
    uint64_t leaving_since_ns;
    guint review_timer;
    pid_t busiest; /* the thread that runs errands for its whole process, or 0 */
    guint events_since_round;
    enum { ROOT_RUNS, ROOT_ENDED, ROOT_REPORTED } root_state;
    int root_status;
    struct rusage root_usage;
} PtraceSampler;

static GMutex turn; /* static, because a GPollFunc takes no context */

static gint poll_and_yield_turn(GPollFD *fds, guint count, gint timeout_ms)
{
    g_mutex_unlock(&turn);
    gint ready = g_poll(fds, count, timeout_ms);
    int cause = errno;
    g_mutex_lock(&turn);
    errno = cause;
    return ready;
}

/* The event stays pending, so that if we are killed now, a signal still reaches the program. */
static bool peek_event(siginfo_t *event, int flags)
{
    event->si_pid = 0;
    return waitid(P_ALL, 0, event, WEXITED | WNOWAIT | OWN_TRACEES | flags) == 0 && event->si_pid;
}

static void collect_exit(PtraceSampler *tracer, pid_t tid)
{
    stops_on_exit(&tracer->all, tid);
    int status = 0;
    struct rusage usage;
    if (wait4(tid, &status, WNOHANG | OWN_TRACEES, &usage) != tracer->root)
        return;
    tracer->root_state = ROOT_ENDED;
    tracer->root_status = status;
    tracer->root_usage = usage;
    kill(getpid(), SIGCHLD); /* the kernel's may have come too early for `reap` */
}

static void handle_event(PtraceSampler *tracer, const siginfo_t *event)
{
    /* After an exec has changed a thread's id, ptrace refuses it until the event is taken. */
    if (event->si_code == CLD_TRAPPED && stops_is_exec(event->si_status))
        waitid(P_PID, event->si_pid, &(siginfo_t){0}, WSTOPPED | WNOHANG | OWN_TRACEES);
    if (event->si_code == CLD_TRAPPED)
        stops_on_stop(&tracer->all, event->si_pid, event->si_status);
    else
        collect_exit(tracer, event->si_pid);
}

/* Until then the main loop keeps its turn, and a signal to the child would hold both up for ever.
 */
static void await_first_exec(void)
{
    siginfo_t event;
    g_mutex_unlock(&turn);
    while (peek_event(&event, 0) && event.si_code == CLD_TRAPPED && !stops_is_exec(event.si_status))
        stops_pass(event.si_pid, event.si_status);
    g_mutex_lock(&turn);
}

static bool can_leave(PtraceSampler *tracer)
{
    Tracees *all = &tracer->all;
    bool is_first_look = !all->is_leaving;
    all->is_leaving = true;
    uint64_t waited_ns = now_ns() - tracer->leaving_since_ns;
    bool is_clean = true;
    g_autoptr(GList) processes = g_hash_table_get_values(all->processes);
    for (const GList *item = processes; item; item = item->next) {
        TracedProcess *process = item->data;
        if (is_first_look)
            errands_begin_leaving(process);
        bool is_waiting = errands_are_waiting(all, process) || process->awaits_second_exec;
        if (is_waiting && process->errand_count == 0 && waited_ns > SUMMON_AFTER_NS)
            errands_summon_thread(process);
        is_clean &= !is_waiting && process->errand_count == 0;
    }
    if (!is_clean && waited_ns > LEAVE_TIMEOUT_NS)
        emitter_note(
            all->capture->emitter, "timers-left",
            "A process that is frozen or stuck in the kernel could not delete its sampling "
            "timers; they are harmless, and go when it exits.");
    return is_clean || waited_ns > LEAVE_TIMEOUT_NS;
}

/* A thread that has stopped for one of our signals would get it, once we are gone. */
static void drain_events(PtraceSampler *tracer)
{
    siginfo_t event;
    for (guint left = 2 * g_hash_table_size(tracer->all.tracees) + 1;
         left > 0 && peek_event(&event, WNOHANG); left--)
        handle_event(tracer, &event);
}

/* Handles the thread's event, if it has one. */
static void serve_thread(PtraceSampler *tracer, pid_t tid)
{
    siginfo_t event = {0};
    if (waitid(P_PID, tid, &event, WEXITED | WNOWAIT | WNOHANG | OWN_TRACEES) == 0 && event.si_pid)
        handle_event(tracer, &event);
}

/* A wait for any thread prefers the newest, so ones that start all the time would starve the rest:
 * above all the one that sets thousands of timers after attaching. */
static void serve_older_threads(PtraceSampler *tracer, pid_t just_served)
{
    Tracees *all = &tracer->all;
    const Tracee *served = tracees_find(all, just_served);
    if (served && errands_are_running(served) && errands_are_waiting(all, served->process) &&
        (served->is_summoned || all->is_leaving))
        tracer->busiest = just_served;
    else if (just_served == tracer->busiest)
        tracer->busiest = 0;
    else if (tracer->busiest)
        serve_thread(tracer, tracer->busiest);

    if (++tracer->events_since_round < ROUND_MIN_EVENTS + g_hash_table_size(all->tracees))
        return;
    tracer->events_since_round = 0;
    g_autoptr(GList) tids = g_hash_table_get_keys(all->tracees);
    for (const GList *item = tids; item; item = item->next)
        serve_thread(tracer, GPOINTER_TO_INT(item->data));
}

static void serve(PtraceSampler *tracer)
{
    while (!tracer->must_leave || !can_leave(tracer)) {
        siginfo_t event;
        g_mutex_unlock(&turn);
        bool has_event = peek_event(&event, 0);
        bool has_no_tracees = !has_event && errno == ECHILD;
        g_mutex_lock(&turn);
        if (has_no_tracees)
            return;
        if (has_event) {
            handle_event(tracer, &event);
            serve_older_threads(tracer, event.si_pid);
        }
    }
    drain_events(tracer);
}

/* Newer kernels run CPU timers on the way back to user mode, and older ones in the tick itself. */
static void note_if_timers_interrupt(Emitter *emitter)
{
    const char *first = NATIVE_ARCHITECTURE->elf_machine == EM_X86_64 ? "5.9" : "5.16";
    struct utsname names;
    if (uname(&names) == 0 && strverscmp(names.release, first) < 0)
        emitter_note(
            emitter, "timers-interrupt",
            "Before Linux %s a sample can shorten a large read or write, as a signal would; if the "
            "program does not expect that, `sonde doctor` says how to allow perf events.",
            first);
}

/* CPU timers are checked once a tick, which is also how often the coarse clock moves. */
static void define_event(PtraceSampler *tracer)
{
    Capture *capture = tracer->all.capture;
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    uint64_t period_ns = off_round(MAX(tracer->interval_ns, (uint64_t)tick.tv_nsec));
    emitter_note(capture->emitter, "on-the-tick",
                 "Samples fall on the kernel's %.3g ms tick, so shares inside a loop that a clock "
                 "paces at under %.3g ms can be far off; `sonde doctor` says how to allow perf "
                 "events, which see all of it.",
                 (double)tick.tv_nsec / NS_PER_MS, (double)tick.tv_nsec * FEW_TICKS / NS_PER_MS);
    if ((uint64_t)tick.tv_nsec > tracer->interval_ns)
        emitter_note(
            capture->emitter, "interval-raised",
            "Samples were taken every %.3g ms, because user-mode sampling can be no faster "
            "than this kernel's tick; a shorter --interval needs perf events.",
            (double)period_ns / NS_PER_MS);
    note_if_timers_interrupt(capture->emitter);
    emitter_info(capture->emitter, INFO_KERNEL_STACKS, "0");
    EventRecord event = {
        .name = "cpu-clock", .metric = METRIC_CPU_TIME, .unit = "ns", .period = period_ns};
    tracer->sampler.cpu_time_event = capture_define_event(capture, event);
    tracer->all.ledger = (Ledger){capture, tracer->sampler.cpu_time_event, period_ns};
}

static void set_state(PtraceSampler *tracer, int state)
{
    tracer->state = state;
    g_cond_signal(&tracer->state_changed);
}

void ask_for_prompt_wakeups(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        uint32_t nice, priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0)
        return;
    attributes.runtime_ns = TIME_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void *run_tracer(void *data)
{
    ask_for_prompt_wakeups(); /* a thread is stopped until we run */
    PtraceSampler *tracer = data;
    sigset_t wake;
    sigemptyset(&wake);
    sigaddset(&wake, WAKE_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &wake, NULL);

    g_mutex_lock(&turn);
    tracer->all.tracer_tid = gettid();
    if ((tracer->is_launch ? seize_child : seize_family)(&tracer->all, tracer->root,
                                                         &tracer->failure)) {
        define_event(tracer);
        set_state(tracer, TRACER_RUNNING);
        if (tracer->is_launch)
            await_first_exec();
        while (!tracer->may_serve)
            g_cond_wait(&tracer->state_changed, &turn);
        serve(tracer);
    }
    set_state(tracer, TRACER_ENDED);
    g_mutex_unlock(&turn);
    return NULL;
}

static void set_paused(Sampler *sampler, bool is_paused)
{
    tracees_set_paused(&((PtraceSampler *)sampler)->all, is_paused);
}

static void walk_in_place(Sampler *sampler, const Thread *thread, Registers registers,
                          EmittedSample *sample)
{
    Tracees *all = &((PtraceSampler *)sampler)->all;
    TracedProcess *process = tracees_find_process(all, (pid_t)thread->process->pid);
    if (process)
        live_walk(all->capture, thread, process->memory_fd, &process->mappings, registers, sample);
}

/* While it is, a wait from any thread would take the stops that are meant for the tracer. */
static bool root_is_traced(const PtraceSampler *tracer)
{
    TaskStatus status;
    return tracer->state == TRACER_RUNNING &&
           (tracees_find(&tracer->all, tracer->root) ||
            (task_status_read(tracer->root, &status) && status.tracer == tracer->all.tracer_tid));
}

static bool reap(Sampler *sampler, int *status, struct rusage *usage)
{
    PtraceSampler *tracer = (PtraceSampler *)sampler;
    if (tracer->root_state == ROOT_REPORTED)
        return false;
    if (tracer->root_state == ROOT_ENDED) {
        *status = tracer->root_status;
        *usage = tracer->root_usage;
    } else if (root_is_traced(tracer) || wait4(tracer->root, status, WNOHANG, usage) <= 0) {
        return false;
    }
    tracer->root_state = ROOT_REPORTED;
    return true;
}

/* One signal could come just before the tracer waits, and it also needs them to keep time. */
static void end_tracer(PtraceSampler *tracer)
{
    if (tracer->must_leave)
        return;
    g_clear_handle_id(&tracer->review_timer, g_source_remove);
    tracer->must_leave = true;
    tracer->leaving_since_ns = now_ns();
    while (tracer->state != TRACER_ENDED) {
        pthread_kill(tracer->thread, WAKE_SIGNAL);
        g_cond_wait_until(&tracer->state_changed, &turn, g_get_monotonic_time() + WAKE_EVERY_US);
    }
    pthread_join(tracer->thread, NULL);
}

static void finish(Sampler *sampler)
{
    PtraceSampler *tracer = (PtraceSampler *)sampler;
    Capture *capture = tracer->all.capture;
    tracees_set_paused(&tracer->all, true);
    end_tracer(tracer);
    capture_totals(capture, sampler->cpu_time_event)->count = capture->cpu_time_ns;
    kill(getpid(), SIGCHLD); /* for an exit that the tracer was about to collect */
}

static void ptrace_sampler_free(Sampler *sampler)
{
    PtraceSampler *tracer = (PtraceSampler *)sampler;
    tracer->all.is_paused = true;
    end_tracer(tracer);
    g_main_context_set_poll_func(NULL, NULL);
    g_mutex_unlock(&turn);
    tracees_clear(&tracer->all);
    g_cond_clear(&tracer->state_changed);
    g_free(tracer);
}

static gboolean review(void *all)
{
    tracees_review(all);
    return G_SOURCE_CONTINUE;
}

static void do_nothing(int signal_number G_GNUC_UNUSED)
{
}

static void prepare_signals(void)
{
    sigaction(WAKE_SIGNAL, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP}, NULL);
    /* If we stopped with the job, the program would get its Ctrl-Z only after `fg`. */
    signal(SIGTSTP, SIG_IGN);
    signal(SIGTTIN, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
}

static bool check_request(const SamplerRequest *request, GError **error)
{
    if (request->scope == SCOPE_SYSTEM)
        return fail(error, ERROR_FAILED,
                    "ptrace cannot follow a whole system; that needs perf events, so %s",
                    strcmp(request->name, "ptrace") == 0 ? "leave out --sampler" : "add --sudo");
    if (request->events.size)
        return fail(error, ERROR_FAILED,
                    "ptrace samples only CPU time; leave out --event, or use --sampler hardware");
    /* One of another pid namespace would show us other processes under the same ids. */
    g_autofree char *own = g_file_read_link("/proc/self", NULL);
    if (!own || g_ascii_strtoll(own, NULL, 10) != getpid())
        return fail(error, ERROR_FAILED,
                    "/proc is missing, or belongs to another pid namespace; mount it, as `unshare "
                    "--mount-proc` does");
    return seccomp_allows_timers() ||
           fail(error, ERROR_FAILED,
                "the seccomp filter that sonde runs under forbids ptrace or POSIX timers; in a "
                "container, add the capability SYS_PTRACE");
}

static bool start_tracer(PtraceSampler *tracer, GError **error)
{
    int cause = pthread_create(&tracer->thread, NULL, run_tracer, tracer);
    if (cause) {
        tracer->must_leave = true;
        return fail(error, ERROR_FAILED, "cannot start a thread: %s; check `ulimit -u`",
                    g_strerror(cause));
    }
    while (tracer->state == TRACER_STARTING)
        g_cond_wait(&tracer->state_changed, &turn);
    tracer->may_serve = true;
    g_cond_signal(&tracer->state_changed);
    if (!tracer->failure)
        return true;
    g_propagate_error(error, tracer->failure);
    return false;
}

Sampler *ptrace_sampler_start(const SamplerRequest *request, Capture *capture, GError **error)
{
    if (!check_request(request, error))
        return NULL;
    PtraceSampler *tracer = g_new0(PtraceSampler, 1);
    tracer->sampler = (Sampler){.set_paused = set_paused,
                                .reap = reap,
                                .finish = finish,
                                .free = ptrace_sampler_free,
                                .walk_in_place = walk_in_place};
    tracer->root = (pid_t)request->pid;
    tracer->is_launch = request->scope == SCOPE_LAUNCH;
    tracer->interval_ns = request->interval_ns ? request->interval_ns : DEFAULT_INTERVAL_NS;
    tracees_init(&tracer->all, capture);
    tracer->all.is_paused = request->is_paused;
    g_cond_init(&tracer->state_changed);
    prepare_signals();
    g_mutex_lock(&turn);
    g_main_context_set_poll_func(NULL, poll_and_yield_turn);
    if (!start_tracer(tracer, error)) {
        ptrace_sampler_free(&tracer->sampler);
        return NULL;
    }
    tracer->review_timer = g_timeout_add(REVIEW_MS, review, &tracer->all);
    return &tracer->sampler;
}
