#include "collect/collection.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "collect/control.h"
#include "collect/member.h"
#include "collect/ranks.h"
#include "collect/signals.h"
#include "format/descriptors.h"
#include "format/trunk.h"

enum {
    HINT_DELAY_MS = 1000,
    SECOND_INTERRUPT_WINDOW_US = 5 * G_USEC_PER_SEC,
    ECHO_WINDOW_US = 50000,
    STOP_PATIENCE_US = 3 * G_USEC_PER_SEC,
    ORPHAN_POLL_US = 20000,
};

typedef struct {
    const CollectRequest *request;
    CollectOutcome *outcome;
    RecorderOptions recorder_options;
    Recorder *recorder;
    ProbeProcess probe;
    GPtrArray *members; /* one, or one for each rank */
    GArray *ranks;      /* of JobMember, or NULL */
    unsigned open_streams;
    ControlServer *control;
    GError *failure; /* the first */
    bool has_recording;
    bool store_failed;
    bool naming_is_done;
    bool is_impatient;
    int64_t signalled_us[NSIG];
    int64_t told_to_stop_us;
    guint hint_timer;
    char *rank_warning;
    guint warning_timer;
} Collection;

static Member *member_at(const Collection *collection, guint index)
{
    return collection->members->pdata[index];
}

static void send_to_all(Collection *collection, Message message)
{
    for (guint i = 0; i < collection->members->len; i++)
        message_send(member_at(collection, i)->link, message);
}

static void keep_failure(Collection *collection, GError *failure)
{
    if (collection->failure)
        g_error_free(failure);
    else
        collection->failure = failure;
}

static gboolean on_naming_done(int fd G_GNUC_UNUSED, GIOCondition condition G_GNUC_UNUSED,
                               void *context)
{
    ((Collection *)context)->naming_is_done = true;
    return G_SOURCE_REMOVE;
}

static void on_stream_end(Member *member)
{
    Collection *collection = member->context;
    if (--collection->open_streams == 0)
        g_unix_fd_add(recorder_end_stream(collection->recorder), G_IO_IN, on_naming_done,
                      collection);
}

static void on_recording(Member *member, Bytes bytes)
{
    Collection *collection = member->context;
    GError *failure = NULL;
    if (collection->store_failed ||
        recorder_append_to(collection->recorder, member->stream, bytes, &failure))
        return;
    collection->store_failed = true;
    send_to_all(collection, (Message){.kind = MESSAGE_FINISH});
    collection->request->notify("the result cannot be written any further, so recording has "
                                "stopped; the program runs on");
    keep_failure(collection, failure);
}

/* Ranks that a launcher started apart have no one collection to steer. */
static void open_control(Collection *collection)
{
    const CollectRequest *request = collection->request;
    const JobMember *job = collection->recorder_options.job;
    const char *directory = recorder_directory(collection->recorder);
    if (job && request->announce_job && recorder_is_founder(collection->recorder))
        request->announce_job(job, directory);
    if (request->on_recording && (!job || recorder_is_founder(collection->recorder)))
        request->on_recording(directory);
    if (request->recorder.job)
        return;
    collection->control = control_server_new(directory);
    if (!collection->control)
        request->notify("no socket could be opened, so `sonde control` will not work for this run");
    for (guint i = 0; collection->control && i < collection->members->len; i++) {
        const Member *member = member_at(collection, i);
        if (!member->link_loss && !member->is_refused)
            control_server_add_probe(collection->control, member->link);
    }
}

static void on_started(Member *member)
{
    Collection *collection = member->context;
    if (!collection->has_recording && !member->is_unsampled) {
        collection->has_recording = true;
        open_control(collection);
    }
    if (member->launches && !members_any(collection->members, member_is_starting))
        release_inherited_descriptors();
    if (!member->launches && collection->request->announce)
        collection->request->announce((uint32_t)member->program_pid);
}

static void tell_to_stop(Collection *collection)
{
    int64_t now_us = g_get_monotonic_time();
    if (!collection->told_to_stop_us) {
        collection->told_to_stop_us = now_us;
        send_to_all(collection, (Message){.kind = MESSAGE_STOP});
    } else if (now_us - collection->told_to_stop_us > STOP_PATIENCE_US) {
        g_autoptr(GError) cause = NULL;
        fail(&cause, ERROR_CANCELLED, "it did not answer when told to stop");
        for (guint i = 0; i < collection->members->len; i++)
            member_lose(member_at(collection, i), cause);
    }
}

/* The other ranks would wait in MPI for one that never starts. */
static void do_without(Collection *collection, Member *member)
{
    if (collection->control)
        control_server_drop_probe(collection->control, member->link);
    if (member->is_one_of_many && !member->has_started && !collection->told_to_stop_us)
        tell_to_stop(collection);
}

static void on_refused(Member *member, GError *failure)
{
    if (member->is_one_of_many)
        g_prefix_error(&failure, "rank %u: ", member->rank);
    keep_failure(member->context, failure);
    do_without(member->context, member);
}

static void on_state(Member *member, StateMessage state)
{
    const Collection *collection = member->context;
    if (collection->control)
        control_server_take_state(collection->control, member->link, state);
}

static gboolean give_warning(void *context)
{
    Collection *collection = context;
    if (!collection->told_to_stop_us && !collection->signalled_us[SIGINT] &&
        members_any(collection->members, member_program_is_running))
        collection->request->notify(collection->rank_warning);
    collection->warning_timer = 0;
    return G_SOURCE_REMOVE;
}

/* Only of the first, and only if the others outlast it. The result lists them all. */
static void warn_of_rank(Collection *collection, const Member *member, const char *fate)
{
    if (collection->rank_warning)
        return;
    collection->rank_warning =
        g_strdup_printf("rank %u %s; Ctrl-C ends any that wait for it", member->rank, fate);
    collection->warning_timer = g_timeout_add(HINT_DELAY_MS, give_warning, collection);
}

static void on_exited(Member *member, ExitedMessage exited)
{
    Collection *collection = member->context;
    if (exited.was_stopped && !collection->told_to_stop_us)
        member->exit_status = 0;
    g_autofree char *fate = g_strdup_printf("ended with status %d", member->exit_status);
    if (member->exit_status)
        warn_of_rank(collection, member, fate);
}

static void on_lost(Member *member)
{
    Collection *collection = member->context;
    if (!member->is_unsampled)
        recorder_stop_fetching(collection->recorder, member->stream);
    do_without(collection, member);
    if (member_is_lost(member))
        warn_of_rank(collection, member, "stopped answering");
}

static const MemberHandlers handlers = {on_started, on_refused, on_recording, on_stream_end,
                                        on_state,   on_exited,  on_lost};

static bool program_is_running(const Collection *collection)
{
    return members_any(collection->members, member_program_is_running);
}

static gboolean hint_at_second_interrupt(void *context)
{
    Collection *collection = context;
    if (program_is_running(collection))
        collection->request->notify("the program is still running; interrupt again to end it");
    collection->hint_timer = 0;
    return G_SOURCE_REMOVE;
}

/* A signal is the program's to handle: an interpreter goes on after Ctrl-C, and a server saves its
 * work after SIGTERM. Only a second Ctrl-C, soon after the first, is for us. */
static void pass_signal_on(Collection *collection, SignalMessage signal, int64_t since_last_us)
{
    send_to_all(collection, (Message){MESSAGE_SIGNAL, .signal = signal});
    if (signal.number != SIGINT || terminal_is_raw())
        return;
    if (collection->told_to_stop_us || since_last_us < SECOND_INTERRUPT_WINDOW_US)
        tell_to_stop(collection);
    else if (!collection->hint_timer)
        collection->hint_timer = g_timeout_add(HINT_DELAY_MS, hint_at_second_interrupt, collection);
}

static void stop_waiting(Collection *collection)
{
    collection->is_impatient = true;
    collection->outcome->was_cut_short = !collection->naming_is_done;
    if (collection->recorder)
        recorder_cancel_naming(collection->recorder);
    for (guint i = 0; i < collection->members->len; i++)
        downloader_disconnect(member_at(collection, i)->fetcher.downloader);
}

static void on_signal(Collection *collection, SignalMessage signal)
{
    int64_t now_us = g_get_monotonic_time();
    int64_t *last_us = &collection->signalled_us[signal.number];
    int64_t since_last_us = *last_us ? now_us - *last_us : INT64_MAX;
    bool asks_to_end =
        signal.number == SIGINT || signal.number == SIGTERM || signal.number == SIGQUIT;
    /* `timeout` signals us and then our group, and means it once. */
    if ((asks_to_end && since_last_us < ECHO_WINDOW_US) ||
        (signal.number == SIGHUP && signal_is_ignored(SIGHUP)))
        return;
    *last_us = now_us;
    if (program_is_running(collection))
        pass_signal_on(collection, signal, since_last_us);
    else if (collection->open_streams && (asks_to_end || signal.number == SIGHUP))
        tell_to_stop(collection);
    else if (asks_to_end)
        stop_waiting(collection);
}

static gboolean read_signals(int fd, GIOCondition condition G_GNUC_UNUSED, void *context)
{
    struct signalfd_siginfo received;
    while (read(fd, &received, sizeof received) == sizeof received)
        on_signal(context, (SignalMessage){received.ssi_signo, received.ssi_code == SI_KERNEL});
    return G_SOURCE_CONTINUE;
}

static bool is_over(const Collection *collection)
{
    return collection->naming_is_done && !program_is_running(collection) &&
           (collection->is_impatient ||
            !members_any(collection->members, member_output_is_pending));
}

static StartMessage adapt_start(const Collection *collection)
{
    StartMessage start = collection->request->start;
    if (collection->probe.is_relayed)
        stdio_relay_request(&start);
    /* On our own machine, silence only means that the job is suspended. A trunk listens itself. */
    if (!collection->probe.far_name || collection->probe.rank_count)
        start.silence_limit_s = 0;
    if (collection->probe.rank_count && !start.interval_ns)
        start.interval_ns = JOB_INTERVAL_NS;
    return start;
}

static void tell_of_lost_output(const Collection *collection)
{
    int cause = 0;
    for (guint i = 0; i < collection->members->len && !cause; i++) {
        const Member *member = member_at(collection, i);
        cause = member->stdio ? stdio_relay_write_error(member->stdio) : 0;
    }
    if (!cause)
        return;
    g_autofree char *text = g_strdup_printf(
        "the program's output could not all be written here: %s; send it elsewhere, and run again",
        g_strerror(cause));
    collection->request->notify(text);
}

/* `trunk` is NULL unless there are ranks. */
static void converse(Collection *collection, Trunk *trunk, int signal_fd)
{
    guint signal_watch = g_unix_fd_add(signal_fd, G_IO_IN, read_signals, collection);
    const ProbeProcess *probe = &collection->probe;
    StartMessage start = adapt_start(collection);
    for (guint i = 0; i < collection->members->len; i++) {
        Member *member = member_at(collection, i);
        int fd = trunk ? trunk_take_socket(trunk, i) : -1;
        fetcher_set_target(&member->fetcher, probe->far_name);
        collection->open_streams += !member->is_unsampled;
        member_start(member, trunk ? fd : probe->read_fd, trunk ? fd : probe->write_fd, start);
    }

    while (!is_over(collection))
        g_main_context_iteration(NULL, true);

    g_source_remove(signal_watch);
    g_clear_handle_id(&collection->hint_timer, g_source_remove);
    g_clear_handle_id(&collection->warning_timer, g_source_remove);
    g_free(collection->rank_warning);
    tell_of_lost_output(collection);
    for (guint i = 0; i < collection->members->len; i++)
        member_close(member_at(collection, i));
}

/* The program is not our child, so its status is lost. But it has our terminal, so we stay. */
static void outlast_orphan(Collection *collection, int signal_fd)
{
    g_clear_pointer(&collection->control, control_server_free);
    collection->request->notify("the probe died, so recording has stopped; the program runs on");
    pid_t pid = member_at(collection, 0)->program_pid;
    g_autofree char *executable = g_strdup_printf("/proc/%d/exe", pid);
    while (g_file_test(executable, G_FILE_TEST_EXISTS)) {
        struct signalfd_siginfo received;
        if (read(signal_fd, &received, sizeof received) > 0 && received.ssi_code != SI_KERNEL)
            kill(pid, (int)received.ssi_signo);
        g_usleep(ORPHAN_POLL_US);
    }
}

static GError *explain_loss(const Collection *collection, const char *loss, int status)
{
    g_autofree char *on_the_way = target_explain_loss(collection->request->target, status);
    if (on_the_way)
        return g_error_new(SONDE_ERROR, ERROR_FAILED, "%s: %s", loss, on_the_way);
    return g_error_new(
        SONDE_ERROR, ERROR_FAILED,
        "the probe ended early (%s); if nothing killed it, such as a lack of memory, "
        "report this as a fault in sonde",
        WIFSIGNALED(status) ? g_strsignal(WTERMSIG(status)) : loss);
}

static FileFetcher fetcher_of(const Collection *collection, Member *member)
{
    const CollectRequest *request = collection->request;
    bool is_plain_launch = !request->target && request->start.scope == SCOPE_LAUNCH;
    return (FileFetcher){fetcher_fetch, &member->fetcher, .shares_our_files = is_plain_launch};
}

static bool open_recorder(Collection *collection, Member *member, const JobMember *job)
{
    collection->recorder_options = collection->request->recorder;
    collection->recorder_options.fetcher = fetcher_of(collection, member);
    collection->recorder_options.job = job;
    collection->recorder = recorder_new(&collection->recorder_options, &collection->failure);
    return collection->recorder;
}

static Member *add_member(Collection *collection)
{
    Member *member = member_new(&handlers, collection);
    g_ptr_array_add(collection->members, member);
    return member;
}

static bool add_rank(Collection *collection, const JobMember *job)
{
    Member *member = add_member(collection);
    member->rank = job->rank;
    member->is_one_of_many = true;
    member->is_unsampled = !job->is_chosen;
    member->stream = job->position;
    if (member->is_unsampled)
        return true;
    return collection->recorder
               ? recorder_add_rank(collection->recorder, job, fetcher_of(collection, member),
                                   &collection->failure)
               : open_recorder(collection, member, job);
}

/* The directory was claimed before the wait in the queue, when the ranks were not known. */
static bool meet_ranks(Collection *collection)
{
    uint32_t count = collection->probe.rank_count;
    if (!count && !collection->request->ranks)
        return true;
    collection->ranks = ranks_plan(collection->request, count, &collection->failure);
    if (!collection->ranks || !count)
        return collection->ranks;
    ranks_raise_file_limit();
    recorder_discard(collection->recorder);
    g_clear_pointer(&collection->recorder, recorder_free);
    g_ptr_array_set_size(collection->members, 0);
    for (uint32_t rank = 0; rank < count; rank++) {
        if (!add_rank(collection, &g_array_index(collection->ranks, JobMember, rank)))
            return false;
    }
    return true;
}

/* It closes the probe's descriptors, whatever happens. */
static void use_probe(Collection *collection, int signal_fd)
{
    const ProbeProcess *probe = &collection->probe;
    if (!meet_ranks(collection)) {
        close(probe->read_fd);
        close(probe->write_fd);
        return;
    }
    g_autoptr(Trunk) trunk =
        probe->rank_count ? trunk_new_for_host(probe->read_fd, probe->write_fd, probe->rank_count,
                                               collection->request->start.silence_limit_s)
                          : NULL;
    if (trunk || !probe->rank_count)
        converse(collection, trunk, signal_fd);
    else
        fail(&collection->failure, ERROR_FAILED, "cannot follow %u ranks: %s; raise `ulimit -n`",
             probe->rank_count, g_strerror(errno));
}

static void run_probe(Collection *collection)
{
    const CollectRequest *request = collection->request;
    Target *target = request->target;
    collection->outcome->was_unreached =
        request->start.scope == SCOPE_LAUNCH
            ? !target_start_tasks(target, request->start.silence_limit_s, &collection->probe,
                                  &collection->failure)
            : !target_start_probe(target, &collection->probe, &collection->failure);
    if (collection->outcome->was_unreached)
        return;
    int signal_fd = signals_take_over();
    use_probe(collection, signal_fd);
    int status = target_wait_for_probe(target, &collection->probe);
    g_autofree char *loss = members_describe_loss(collection->members);
    if (loss)
        keep_failure(collection, explain_loss(collection, loss, status));
    const Member *first = member_at(collection, 0);
    if (loss && first->exit_status < 0 && first->has_started && !collection->probe.is_relayed)
        outlast_orphan(collection, signal_fd);
    close(signal_fd);
}

static void close_result(Collection *collection)
{
    if (!collection->has_recording) {
        recorder_discard(collection->recorder);
        return;
    }
    GError *failure = NULL;
    if (!recorder_finish(collection->recorder, &failure))
        keep_failure(collection, failure);
    CollectOutcome *outcome = collection->outcome;
    const JobMember *job = collection->request->recorder.job;
    outcome->directory = g_strdup(recorder_directory(collection->recorder));
    outcome->is_last = !job || job_leave(job, outcome->directory);
}

bool collection_run(const CollectRequest *request, CollectOutcome *outcome, GError **error)
{
    *outcome = (CollectOutcome){.exit_status = -1};
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func((GDestroyNotify)member_free);
    Collection collection = {.request = request, .outcome = outcome, .members = members};
    const JobMember *job = request->recorder.job;
    Member *first = add_member(&collection);
    collection.naming_is_done = first->is_unsampled = job && !job->is_chosen;
    if (first->is_unsampled || open_recorder(&collection, first, job))
        run_probe(&collection);
    outcome->exit_status = members_exit_status(members);
    if (collection.recorder)
        close_result(&collection);
    g_clear_pointer(&collection.control, control_server_free);
    g_clear_pointer(&collection.recorder, recorder_free);
    g_clear_pointer(&collection.ranks, g_array_unref);
    if (collection.failure)
        g_propagate_error(error, collection.failure);
    return !collection.failure;
}
