#include "probe/recording.h"

#include "format/heap.h"
#include "format/shell_words.h"
#include "probe/clock.h"
#include "probe/file_server.h"
#include "probe/launch.h"
#include "probe/machine.h"
#include "probe/procfs.h"
#include "probe/time_account.h"

enum {
    /* Early at first, so that the host can open debug data while the program still runs. */
    FIRST_FLUSH_MS = 20,
    FLUSH_MS = 250,
    SPOOL_MAX_BYTES = 16 << 20,
    RESIDENT_MAX_KB = 44 << 10,
    FILE_PAGES_MAX_KB = 12 << 10,
};
#define CLOCK_PAIR_INTERVAL_NS (10 * NS_PER_S)

struct Recording {
    Link *link;
    Capture *capture;
    Sampler *sampler;
    GPtrArray *companions;
    FileServer *files;
    guint flush_timer;
    guint flush_ms;
    guint resume_timer;
    uint64_t clock_pair_ns;
    uint64_t start_ns;
    uint64_t paused_ns;  /* since when; 0 while it is not */
    uint64_t stopped_ns; /* likewise */
    uint64_t sent_bytes;
    uint64_t data_limit_bytes;
    bool covers_whole_program;
    bool is_finished;
};

static void send_stream(Recording *recording, uint64_t time_ns)
{
    g_autoptr(GByteArray) bytes = capture_flush(recording->capture, time_ns);
    link_send(recording->link, CHANNEL_RECORDING, bytes_of_array(bytes));
    recording->sent_bytes += bytes->len;
}

static uint64_t status_kb(const char *status, const char *key)
{
    g_autofree char *text = find_text_field(status, key, ':');
    return text ? g_ascii_strtoull(text, NULL, 10) : 0;
}

static void keep_memory_low(const Capture *capture)
{
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) != 0 || usage.ru_maxrss < RESIDENT_MAX_KB)
        return;
    g_autofree char *status = read_text_file("/proc/self/status");
    if (status_kb(status, "VmRSS") > RESIDENT_MAX_KB &&
        status_kb(status, "RssFile") > FILE_PAGES_MAX_KB)
        modules_release_pages(capture->modules);
}

static gboolean flush(void *data)
{
    Recording *recording = data;
    Capture *capture = recording->capture;
    uint64_t time_ns = now_ns();
    if (time_ns - recording->clock_pair_ns > CLOCK_PAIR_INTERVAL_NS) {
        recording->clock_pair_ns = time_ns;
        emitter_put(capture->emitter,
                    (Record){RECORD_CLOCK, .clock = {time_ns, clock_ns(CLOCK_REALTIME)}});
    }
    COMPANIONS_CALL(recording->companions, flush, time_ns)
    send_stream(recording, time_ns);
    keep_memory_low(capture);
    capture->is_congested = link_backlog(recording->link, CHANNEL_RECORDING) > SPOOL_MAX_BYTES;

    recording->flush_timer = 0;
    if (recording->data_limit_bytes && recording->sent_bytes >= recording->data_limit_bytes) {
        emitter_note(capture->emitter, "data-limit",
                     "Recording stopped at the data limit after %.1f s, and the program ran on; to "
                     "cover more, raise --data-limit or --interval.",
                     (double)(time_ns - recording->start_ns) / NS_PER_S);
        recording_finish(recording, END_UNKNOWN);
        return G_SOURCE_REMOVE;
    }
    recording->flush_ms = MIN(recording->flush_ms * 2, FLUSH_MS);
    recording->flush_timer = g_timeout_add(recording->flush_ms, flush, recording);
    return G_SOURCE_REMOVE;
}

static gboolean resume(void *data)
{
    Recording *recording = data;
    recording->resume_timer = 0;
    recording_set_paused(recording, false);
    return G_SOURCE_REMOVE;
}

static void describe_request(Emitter *emitter, const StartMessage *request, uint32_t pid)
{
    static const char *const scopes[] = {"launch", "attach", "system"};
    g_auto(GStrv) words = request->scope == SCOPE_ATTACH ? procfs_strings(pid, "cmdline")
                                                         : codec_unpack_strings(request->arguments);
    g_autofree char *command = words ? shell_line((const char *const *)words) : g_strdup("");
    emitter_info(emitter, INFO_VERSION, SONDE_VERSION);
    emitter_info(emitter, INFO_ANALYSIS, "%s", request->analysis);
    emitter_info(emitter, INFO_OPTIONS, "%.100000s", request->options);
    emitter_info(emitter, INFO_SCOPE, "%s", scopes[request->scope]);
    emitter_info(emitter, INFO_COMMAND, "%.100000s", command);
    machine_describe(emitter, pid);
}

static bool start_companions(Recording *recording, const SamplerRequest *request, GError **error)
{
    for (guint i = 0; i < recording->companions->len; i++) {
        Companion *companion = recording->companions->pdata[i];
        companion->recording = recording;
        if (companion->start &&
            !companion->start(companion, request, recording->sampler, recording->capture, error))
            return false;
    }
    return true;
}

Recording *recording_start(Link *link, const StartMessage *request, GPtrArray *companions,
                           uint32_t pid, GError **error)
{
    g_autoptr(Recording) recording = g_new0(Recording, 1);
    recording->link = link;
    recording->companions = g_ptr_array_ref(companions);
    recording->capture = capture_new(NATIVE_ARCHITECTURE);
    recording->data_limit_bytes = request->data_limit_bytes;
    recording->covers_whole_program = request->scope == SCOPE_LAUNCH && !request->starts_paused;
    describe_request(recording->capture->emitter, request, pid);

    SamplerRequest wanted = {.name = request->sampler,
                             .scope = request->scope,
                             .pid = pid,
                             .interval_ns = request->interval_ns,
                             .stack_bytes = request->stack_bytes,
                             .events = request->events,
                             .is_paused = request->starts_paused};
    COMPANIONS_CALL(companions, shape, &wanted)
    recording->sampler = sampler_start(&wanted, recording->capture, error);
    if (!recording->sampler)
        return NULL;
    recording->start_ns = recording->clock_pair_ns = now_ns();
    recording->paused_ns = request->starts_paused ? recording->start_ns : 0;
    emitter_start(recording->capture->emitter, recording->start_ns);
    if (!start_companions(recording, &wanted, error))
        return NULL;
    /* Sending files would itself show in a profile of the whole system. */
    if (request->scope != SCOPE_SYSTEM)
        recording->files = file_server_new(link, recording->capture->modules);
    recording->flush_ms = FIRST_FLUSH_MS;
    recording->flush_timer = g_timeout_add(recording->flush_ms, flush, recording);
    if (request->resume_after_ns)
        recording->resume_timer = timeout_after_ns(request->resume_after_ns, resume, recording);
    return g_steal_pointer(&recording);
}

static void end_pause(Recording *recording, uint64_t time_ns)
{
    if (!recording->paused_ns)
        return;
    IntervalRecord pause = {.kind = INTERVAL_PAUSE,
                            .start_ns = recording->paused_ns,
                            .duration_ns = time_ns - recording->paused_ns};
    emitter_put(recording->capture->emitter, (Record){RECORD_INTERVAL, .interval = pause});
    recording->paused_ns = 0;
}

void recording_set_paused(Recording *recording, bool is_paused)
{
    g_clear_handle_id(&recording->resume_timer, g_source_remove);
    if (recording->stopped_ns || is_paused == (recording->paused_ns != 0))
        return;
    /* In this order, no sample falls inside the pause. */
    end_pause(recording, now_ns());
    recording->sampler->set_paused(recording->sampler, is_paused);
    COMPANIONS_CALL(recording->companions, set_paused, is_paused)
    recording->paused_ns = is_paused ? now_ns() : 0;
    recording->covers_whole_program = false;
}

void recording_mark(Recording *recording, const char *name)
{
    IntervalRecord mark = {.kind = INTERVAL_MARK, .start_ns = now_ns(), .name = name};
    if (!recording->stopped_ns)
        emitter_put(recording->capture->emitter, (Record){RECORD_INTERVAL, .interval = mark});
}

static void stop_sampler(Recording *recording)
{
    if (recording->stopped_ns)
        return;
    recording->stopped_ns = now_ns();
    g_clear_handle_id(&recording->flush_timer, g_source_remove);
    recording->sampler->finish(recording->sampler);
    COMPANIONS_CALL(recording->companions, finish, recording->stopped_ns)
    end_pause(recording, recording->stopped_ns);
    if (!recording->files)
        recording->files = file_server_new(recording->link, recording->capture->modules);
}

void recording_stop_with_program(Recording *recording)
{
    if (!recording->is_finished)
        emitter_info(recording->capture->emitter, INFO_STOPPED, "1");
    recording_stop(recording);
}

void recording_stop(Recording *recording)
{
    if (recording->stopped_ns)
        return;
    recording->covers_whole_program = false;
    stop_sampler(recording);
    send_stream(recording, recording->stopped_ns);
}

static void note_survivors(const Capture *capture)
{
    g_autoptr(GList) threads = tasks_threads(capture->tasks);
    for (const GList *item = threads; item; item = item->next) {
        const Process *process = ((Thread *)item->data)->process;
        ProcessStatus status;
        if (procfs_status(process->pid, &status) && procfs_still_runs(&status))
            emitter_note(capture->emitter, "left-running",
                         "The program ended before its child %s (pid %u), which runs on "
                         "unrecorded; to profile that, keep it in the foreground.",
                         process->name, process->pid);
    }
}

static void note_forbidden_call(const Recording *recording)
{
    for (guint i = 0; i < recording->companions->len; i++) {
        const Companion *companion = recording->companions->pdata[i];
        g_autofree char *code = g_strdup_printf(NOTE_UNRECORDED "forbidden-call:%u", i);
        if (companion->way_without)
            emitter_note(recording->capture->emitter, code,
                         "the program was killed by SIGSYS, as for a system call that a seccomp "
                         "filter forbids, and sonde's library in it may have made that call; turn "
                         "its sandbox off, or %s",
                         companion->way_without);
    }
}

static void describe_own_cost(Emitter *emitter)
{
    g_autofree char *status = read_text_file("/proc/self/status");
    uint64_t peak_kb = status_kb(status, "VmHWM");
    emitter_info(emitter, INFO_PROBE_CPU, "%.4f",
                 (double)clock_ns(CLOCK_PROCESS_CPUTIME_ID) / NS_PER_S);
    if (peak_kb)
        emitter_info(emitter, INFO_PROBE_PEAK, "%" G_GUINT64_FORMAT, peak_kb << 10);
}

void recording_finish(Recording *recording, EndRecord end)
{
    Capture *capture = recording->capture;
    if (recording->is_finished)
        return;
    recording->is_finished = true;
    stop_sampler(recording);
    end.time_ns = recording->stopped_ns;
    if (recording->covers_whole_program && end.exit_status >= 0) {
        /* The kernel's own account also has the programs that it hid, and the ends of exits. */
        time_account_top_up(capture, recording->sampler->cpu_time_event,
                            end.user_ns + end.system_ns);
        note_survivors(capture);
    }
    if (end.signal == SIGSYS)
        note_forbidden_call(recording);
    tasks_send_generated_names(capture->tasks, true);
    if (capture->kernel)
        kernel_symbols_flush(capture->kernel, true);
    describe_own_cost(capture->emitter);
    send_stream(recording, end.time_ns);

    emitter_put(capture->emitter, (Record){RECORD_END, .end = end});
    g_autoptr(GByteArray) last = emitter_take(capture->emitter);
    link_send(recording->link, CHANNEL_RECORDING, bytes_of_array(last));
    link_end_channel(recording->link, CHANNEL_RECORDING);
}

StateMessage recording_state(const Recording *recording)
{
    RecordingState running = recording->paused_ns ? STATE_PAUSED : STATE_RECORDING;
    return (StateMessage){
        .state = recording->stopped_ns ? STATE_FINISHED : running,
        .elapsed_ns =
            (recording->stopped_ns ? recording->stopped_ns : now_ns()) - recording->start_ns,
        .samples = recording->capture->sample_count,
        .bytes = recording->sent_bytes,
    };
}

Sampler *recording_sampler(const Recording *recording)
{
    return recording->sampler;
}

void recording_free(Recording *recording)
{
    g_clear_handle_id(&recording->flush_timer, g_source_remove);
    g_clear_handle_id(&recording->resume_timer, g_source_remove);
    g_ptr_array_set_size(recording->companions, 0);
    g_ptr_array_unref(recording->companions);
    if (recording->sampler)
        recording->sampler->free(recording->sampler);
    g_clear_pointer(&recording->files, file_server_free);
    capture_free(recording->capture);
    g_free(recording);
}
