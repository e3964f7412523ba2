#include "probe/itt/itt.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "probe/agent/channel.h"
#include "probe/agent/delivery.h"
#include "probe/clock.h"
#include "probe/itt/counters.h"
#include "probe/itt/methods.h"
#include "probe/itt/tracks.h"
#include "probe/recording.h"

#ifdef COLLECTOR_FILE
#define COLLECTOR_BYTES ".incbin \"" COLLECTOR_FILE "\"\n"
#else
#define COLLECTOR_BYTES ""
#endif
__asm__(".pushsection .rodata\ncarried_itt:\n" COLLECTOR_BYTES "carried_itt_end:\n.popsection");
extern const char carried_itt[] __attribute__((visibility("hidden")));
extern const char carried_itt_end[] __attribute__((visibility("hidden")));

typedef struct {
    uint32_t pid;
    uint32_t forked_from; /* a pid, or 0 */
    uint32_t thread_count;
} KnownProcess;

typedef struct {
    Companion companion;
    Annotator annotator;
    char *refusal; /* why there is no channel */
    AgentChannel *channel;
    uint64_t message_count;
    IttBoard *board;
    uint64_t pause_clock; /* the board's, out of the program's reach */
    Capture *capture;
    Sampler *sampler;
    Tracks *tracks; /* these three are NULL unless it is recording */
    Counters *counters;
    Methods *methods;
    GHashTable *processes;  /* KnownProcess, by its id */
    GHashTable *process_of; /* from a live thread's id to its process's */
} Itt;

static const struct {
    const char *code;
    const char *text;
} fault_notes[ITT_FAULT_COUNT] = {
    [ITT_FAULT_NO_SLOT] = {"itt-threads",
                           "Some threads' tasks are missing, because over 2,048 threads used ITT "
                           "at once or there was no memory for them; use fewer, or raise "
                           "`ulimit -v` and `ulimit -f`."},
    [ITT_FAULT_NAMES] = {"itt-names",
                         "The program used over 8,000 ITT names, so later ones are [others] and "
                         "later counters are missing; name kinds of work, not each piece."},
    [ITT_FAULT_NESTINGS] =
        {"itt-nestings", "Tasks or regions were nested in too many ways, so a filter on an "
                         "outer one misses some samples; filter by the innermost, or by --time."},
    [ITT_FAULT_OPEN] = {"itt-open",
                        "Over 1,024 tasks, frames or regions were open at once, and further ones "
                        "are not counted; check that each is ended."},
    [ITT_FAULT_UNMATCHED] = {"itt-unmatched",
                             "An overlapped task was ended by a thread that had not begun it, so "
                             "it counts as open until its own thread ends; end it on that thread, "
                             "or use a region."},
    [ITT_FAULT_OWN_CLOCK] = {"itt-own-clock",
                             "Tasks, frames or counters with times from the program's own clock "
                             "are left out; use the calls without _ex, and __itt_get_timestamp."},
    [ITT_FAULT_NAMESPACE] = {"itt-namespace",
                             "A process ran in another pid namespace, so its tasks are counted, "
                             "but its samples have no task and its JIT methods no names; run sonde "
                             "inside the container, with --target-command."},
};

static Itt *itt_of(Annotator *annotator)
{
    return (Itt *)((char *)annotator - offsetof(Itt, annotator));
}

static void take_message(const AgentMessage *message, Bytes body, void *context)
{
    Itt *itt = context;
    itt->message_count++;
    if (message->kind == AGENT_JIT_CODE)
        methods_add(itt->methods, MIN(message->time_ns, now_ns()), body);
}

static void read_messages(Itt *itt)
{
    agent_channel_read(itt->channel, agent_channel_last_number(itt->channel), take_message, itt);
}

static Methods *methods_so_far(Itt *itt)
{
    if (agent_channel_last_number(itt->channel) != itt->message_count)
        read_messages(itt);
    return itt->methods;
}

static void prepare_walk(Annotator *annotator, void *process, uint64_t time_ns)
{
    Itt *itt = itt_of(annotator);
    methods_prepare_walk(methods_so_far(itt), itt->capture->tasks, process, time_ns);
}

static uint32_t label(Annotator *annotator, uint32_t thread, uint64_t time_ns, uint32_t labels)
{
    return tracks_label(itt_of(annotator)->tracks, thread, time_ns, labels);
}

static KnownProcess *find_process(const Itt *itt, uint32_t id)
{
    return g_hash_table_lookup(itt->processes, GUINT_TO_POINTER(id));
}

static void see_process(Itt *itt, const ProcessRecord *record)
{
    const KnownProcess *parent = find_process(itt, record->parent);
    KnownProcess process = {record->pid, parent && parent->pid != record->pid ? parent->pid : 0, 0};
    if (!find_process(itt, record->id))
        g_hash_table_insert(itt->processes, GUINT_TO_POINTER(record->id),
                            g_memdup2(&process, sizeof process));
}

static void see_thread(Itt *itt, ThreadRecord *record)
{
    KnownProcess *process = find_process(itt, record->process);
    if (!process)
        return;
    tracks_see_thread(itt->tracks, record, process->pid);
    if (g_hash_table_insert(itt->process_of, GUINT_TO_POINTER(record->id),
                            GUINT_TO_POINTER(record->process)) &&
        process->thread_count++ == 0 && process->forked_from)
        methods_fork(methods_so_far(itt), process->forked_from, process->pid, record->start_ns);
}

static void see_thread_end(Itt *itt, ThreadEndRecord end)
{
    void *id = g_hash_table_lookup(itt->process_of, GUINT_TO_POINTER(end.thread));
    KnownProcess *process = g_hash_table_lookup(itt->processes, id);
    if (!process)
        return;
    tracks_end_thread(itt->tracks, end.thread, end.end_ns);
    g_hash_table_remove(itt->process_of, GUINT_TO_POINTER(end.thread));
    if (--process->thread_count > 0)
        return;
    tracks_end_process(itt->tracks, process->pid, end.end_ns);
    methods_end_process(methods_so_far(itt), process->pid, end.end_ns);
    g_hash_table_remove(itt->processes, id);
}

static void see(Annotator *annotator, Record *record)
{
    if (record->kind == RECORD_PROCESS)
        see_process(itt_of(annotator), &record->process);
    else if (record->kind == RECORD_THREAD)
        see_thread(itt_of(annotator), &record->thread);
    else if (record->kind == RECORD_THREAD_END)
        see_thread_end(itt_of(annotator), record->thread_end);
}

static void read_all(Itt *itt)
{
    uint64_t time_ns = now_ns();
    if (itt->sampler->catch_up)
        itt->sampler->catch_up(itt->sampler);
    read_messages(itt);
    methods_advance(itt->methods, time_ns);
    if (!itt->capture->is_congested)
        tracks_read(itt->tracks, time_ns);
    counters_read(itt->counters, time_ns);
}

static void on_bell(void *context)
{
    Itt *itt = context;
    IttBoard *board = itt->board;
    uint32_t ticket = board->last_ticket;
    read_all(itt);
    uint32_t order = board->order;
    if (board->is_detached)
        recording_stop(itt->companion.recording);
    else if (order)
        recording_set_paused(itt->companion.recording, order == ITT_PAUSE);
    atomic_compare_exchange_strong(&board->order, &order, ITT_NO_ORDER);
    if (atomic_exchange(&board->served_ticket, ticket) != ticket)
        syscall(SYS_futex, &board->served_ticket, FUTEX_WAKE, INT_MAX, NULL);
}

static void set_paused(Companion *companion, bool is_paused)
{
    Itt *itt = (Itt *)companion;
    if (!itt->tracks)
        return;
    uint64_t time_ns = now_ns();
    uint64_t recorded_ns = itt_recorded_ns(itt->pause_clock, time_ns);
    counters_read(itt->counters, time_ns);
    itt->board->pause_clock = itt->pause_clock =
        is_paused ? recorded_ns | ITT_CLOCK_STANDS : time_ns - recorded_ns;
}

/* The sampler defined these before we could listen. */
static void see_known_threads(Itt *itt)
{
    g_autoptr(GList) threads = tasks_threads(itt->capture->tasks);
    for (const GList *item = threads; item; item = item->next) {
        const Thread *thread = item->data;
        see_process(itt, &(ProcessRecord){thread->process->id, .pid = thread->process->pid});
        see_thread(itt, &(ThreadRecord){thread->id, thread->process->id, thread->tid,
                                        thread->continues, thread->start_ns, thread->name});
    }
}

static bool start(Companion *companion, const SamplerRequest *request, Sampler *sampler,
                  Capture *capture, GError **error G_GNUC_UNUSED)
{
    Itt *itt = (Itt *)companion;
    if (itt->refusal) {
        emitter_note(capture->emitter, "itt-unavailable", "%s", itt->refusal);
        return true;
    }
    itt->capture = capture;
    itt->sampler = sampler;
    itt->board->start_ns = now_ns();
    /* An allocation is recorded without holding its thread up for long. */
    itt->board->shortest_history_ns = request->stand_in ? 0 : ITT_UNSAMPLED_NS;
    itt->tracks = tracks_new(capture->emitter, itt->board, agent_channel_memory_fd(itt->channel));
    itt->counters = counters_new(capture->emitter, itt->board);
    itt->methods = methods_new(capture->emitter);
    set_paused(companion, request->is_paused);
    see_known_threads(itt);
    emitter_set_annotator(capture->emitter, &itt->annotator);
    agent_channel_start(itt->channel, on_bell, itt);
    return true;
}

static void flush(Companion *companion, uint64_t time_ns)
{
    Itt *itt = (Itt *)companion;
    if (!itt->tracks)
        return;
    read_all(itt);
    tracks_tidy(itt->tracks, time_ns);
}

static void stop(Itt *itt)
{
    if (itt->capture)
        emitter_set_annotator(itt->capture->emitter, NULL);
    itt->capture = NULL;
    g_clear_pointer(&itt->tracks, tracks_free);
    g_clear_pointer(&itt->counters, counters_free);
    g_clear_pointer(&itt->methods, methods_free);
    g_clear_pointer(&itt->channel, agent_channel_free);
}

static void finish(Companion *companion, uint64_t time_ns)
{
    Itt *itt = (Itt *)companion;
    if (!itt->tracks)
        return;
    Emitter *emitter = itt->capture->emitter;
    tracks_finish(itt->tracks, time_ns);
    counters_read(itt->counters, time_ns);
    for (IttFault fault = 0; fault < ITT_FAULT_COUNT; fault++) {
        if (itt->board->faults & 1U << fault)
            emitter_note(emitter, fault_notes[fault].code, "%s", fault_notes[fault].text);
    }
    if (itt->board->was_loaded)
        companion->way_without = "use `sonde collect` without --itt";
    if (itt->board->is_detached)
        emitter_note(emitter, "itt-detached",
                     "The program ended the recording with __itt_detach, and ran on; to record the "
                     "rest, take that call out.");
    if (agent_channel_was_abandoned(itt->channel))
        emitter_note(emitter, "itt-gave-up",
                     "sonde did not answer the program for 10 s, so later pauses, threads and JIT "
                     "methods are missing; collect again.");
    stop(itt);
}

static void itt_free(Companion *companion)
{
    Itt *itt = (Itt *)companion;
    stop(itt);
    if (itt->board)
        munmap(itt->board, sizeof *itt->board);
    g_hash_table_unref(itt->processes);
    g_hash_table_unref(itt->process_of);
    g_free(itt->refusal);
    g_free(itt);
}

/* The file is sparse, but its size counts against the limit. */
static uint32_t count_slots(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_FSIZE, &limit);
    return MIN((limit.rlim_cur - MIN(limit.rlim_cur, ITT_SLOT_OFFSET(0))) / ITT_SLOT_SIZE,
               ITT_SLOTS_MAX);
}

static bool open_board(Itt *itt, GPtrArray *environment)
{
    uint32_t slot_count = count_slots();
    itt->channel = slot_count ? agent_channel_new_sized(ITT_VARIABLE, ITT_SLOT_OFFSET(slot_count),
                                                        environment, NULL)
                              : NULL;
    IttBoard *board = itt->channel ? mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED,
                                          agent_channel_memory_fd(itt->channel), ITT_BOARD_OFFSET)
                                   : MAP_FAILED;
    if (board == MAP_FAILED)
        return false;
    struct stat status = {0};
    stat("/proc/self/ns/pid", &status);
    board->pid_namespace = status.st_ino;
    board->slot_count = slot_count;
    board->name_count = ITT_KIND_LIMIT;
    for (IttKind kind = ITT_TASK; kind < ITT_KIND_LIMIT; kind++)
        board->names[kind] = (IttName){kind, .text = "[others]"};
    itt->board = board;
    return true;
}

/* Returns NULL, or why it could not. */
static const char *offer_collector(Itt *itt, const StartMessage *request, GPtrArray *environment)
{
    if (!request->arguments.size)
        return "a program loads the collector only as it starts, so one that is attached to has "
               "none; launch it with `sonde collect --itt -- PROGRAM`";
    if (!open_board(itt, environment))
        return "there is no shared memory for them; raise `ulimit -f` and `ulimit -v`";
    g_autofree char *path = agent_deliver_library(
        "itt", (Bytes){(const uint8_t *)carried_itt, (size_t)(carried_itt_end - carried_itt)});
    if (!path)
        return "there is no folder from which the program could load the collector; set TMPDIR to "
               "one that is writable and is not mounted noexec";
    g_ptr_array_add(environment, g_strconcat("INTEL_LIBITTNOTIFY64=", path, NULL));
    g_ptr_array_add(environment, g_strconcat("INTEL_JIT_PROFILER64=", path, NULL));
    return NULL;
}

Companion *itt_companion_new(const StartMessage *request, GPtrArray *environment)
{
    Itt *itt = g_new(Itt, 1);
    *itt = (Itt){
        .companion = {.start = start,
                      .set_paused = set_paused,
                      .flush = flush,
                      .finish = finish,
                      .free = itt_free},
        .annotator = {see, prepare_walk, label},
        .processes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .process_of = g_hash_table_new(NULL, NULL),
    };
    const char *refusal = offer_collector(itt, request, environment);
    if (refusal) {
        itt->refusal = g_strdup_printf("ITT and JIT calls were not recorded, because %s.", refusal);
        stop(itt);
    }
    return &itt->companion;
}
