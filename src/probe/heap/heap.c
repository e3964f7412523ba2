#include "probe/heap/heap.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "probe/agent/delivery.h"
#include "probe/agent/peers.h"
#include "probe/clock.h"
#include "probe/heap/holdings.h"

#define SIZE_MAX_BELIEVED (UINT64_C(1) << 47)
enum { COUNT_MAX_BELIEVED = 1 << 15 };

typedef struct {
    Companion companion;
    bool is_exact;
    char *directory;
    AgentChannel *channel;
    Absentees *absentees;
    Capture *capture;
    Peers *peers;
    HeapLedger *ledger; /* NULL until an agent has sent something, so that nothing shows as 0 */
    uint64_t start_ns;
} Heap;

static Holdings *holdings_of(Heap *heap, Peer *peer)
{
    if (!heap->ledger)
        heap->ledger = heap_ledger_new(heap->capture, heap->start_ns);
    return peer->data ?: (peer->data = holdings_new(heap->ledger));
}

static void add_allocation(Heap *heap, Peer *peer, const AgentMessage *message, Bytes body)
{
    HeapAllocation allocation;
    memcpy(&allocation, body.data, sizeof allocation);
    if (allocation.size > SIZE_MAX_BELIEVED || allocation.count - 1 >= COUNT_MAX_BELIEVED)
        return;
    Holdings *holdings = holdings_of(heap, peer);
    if (allocation.moved_from.size &&
        !holdings_release(holdings, AGENT_HEAP_UNMAP, allocation.moved_from, message->time_ns))
        return;
    Bytes copy = {body.data + sizeof allocation, body.size - sizeof allocation};
    WalkEnd end = peers_walk(heap->peers, peer, message->time_ns, &allocation.stack, copy);
    const Thread *thread = peers_thread(heap->peers, peer, message);
    holdings_add(holdings, message, &allocation,
                 heap_ledger_origin(heap->ledger, thread, end, message->time_ns));
}

static void note_own_allocator(Heap *heap, const Peer *peer)
{
    g_autofree char *code =
        g_strconcat(NOTE_UNRECORDED "own-allocator:", peer->process->name, NULL);
    emitter_note(heap->capture->emitter, code,
                 "%s has a malloc of its own that comes before sonde's agent, so only the memory "
                 "that it maps is shown; link the allocator as a shared library, or give it with "
                 "--env LD_PRELOAD=FILE",
                 peer->process->name);
}

static void note_sandbox(Heap *heap, const Peer *peer)
{
    g_autofree char *code = g_strconcat(NOTE_HEAP_SANDBOXED, peer->process->name, NULL);
    emitter_note(heap->capture->emitter, code,
                 "%s shut itself in a sandbox, such as seccomp, where sonde's agent could get it "
                 "killed, so from then on neither it nor its children were recorded, and what it "
                 "held then counts as never freed; run it with its sandbox off",
                 peer->process->name);
}

static void note_library_apart(Heap *heap, Bytes body)
{
    g_autofree char *path = g_strndup((const char *)body.data, MIN(body.size, AGENT_NAME_SIZE));
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *code = g_strconcat(NOTE_HEAP_APART, name, NULL);
    emitter_note(heap->capture->emitter, code,
                 "%s was opened with RTLD_DEEPBIND or dlmopen, which hides its calls from sonde's "
                 "agent, so what it allocates is missing and what it frees counts as never freed; "
                 "load it with a plain dlopen",
                 name);
}

static void on_message(Peer *peer, const AgentMessage *message, Bytes body, void *context)
{
    Heap *heap = context;
    AgentMessageKind kind = message->kind;
    HeapRelease release;
    if ((kind == AGENT_HEAP_ALLOCATE || kind == AGENT_HEAP_MAP) &&
        body.size >= sizeof(HeapAllocation)) {
        add_allocation(heap, peer, message, body);
    } else if ((kind == AGENT_HEAP_FREE || kind == AGENT_HEAP_UNMAP) &&
               body.size >= sizeof release) {
        memcpy(&release, body.data, sizeof release);
        holdings_release(holdings_of(heap, peer), kind, release, message->time_ns);
    } else if (kind == AGENT_HEAP_BYPASSED) {
        note_own_allocator(heap, peer);
    } else if (kind == AGENT_HEAP_APART) {
        note_library_apart(heap, body);
    } else if (kind == AGENT_SANDBOXED) {
        note_sandbox(heap, peer);
    }
}

static void note_go_heap(Heap *heap, const Process *process)
{
    const GArray *mappings = process->space.mappings;
    for (guint i = 0; i < mappings->len; i++) {
        const ElfFile *file = g_array_index(mappings, Mapping, i).module->file;
        g_autoptr(GoTable) table = file ? go_table_new(file) : NULL;
        if (table)
            emitter_note(heap->capture->emitter, NOTE_UNRECORDED "go-heap",
                         "Go has a heap of its own, whose objects are not in this result; for "
                         "those, use Go's runtime/pprof");
    }
}

static void on_end(Peer *peer, void *context)
{
    note_go_heap(context, peer->process);
    holdings_close(holdings_of(context, peer), peer->seen_ns);
}

static void do_nothing(Sampler *sampler G_GNUC_UNUSED)
{
}

static void ignore_pause(Sampler *sampler G_GNUC_UNUSED, bool is_paused G_GNUC_UNUSED)
{
}

static void shape(Companion *companion G_GNUC_UNUSED, SamplerRequest *request)
{
    /* It is freed after the companion. */
    static Sampler no_sampler = {ignore_pause, .finish = do_nothing, .free = do_nothing};
    request->stand_in = &no_sampler;
}

static bool start(Companion *companion, const SamplerRequest *request, Sampler *sampler,
                  Capture *capture, GError **error G_GNUC_UNUSED)
{
    Heap *heap = (Heap *)companion;
    heap->capture = capture;
    heap->start_ns = now_ns();
    /* It gets only the kernel's total. */
    sampler->cpu_time_event =
        capture_define_event(capture, (EventRecord){0, "cpu-clock", METRIC_CPU_TIME, "ns", 0});
    emitter_info(capture->emitter, INFO_SAMPLER, "agent");
    emitter_info(capture->emitter, INFO_SAMPLER_REASON, "%s",
                 heap->is_exact ? "it records every allocation"
                                : "it samples allocations; --exact records every one");
    agent_channel_set_paused(heap->channel, request->is_paused);
    heap->peers =
        peers_new(heap->channel, capture, heap->absentees, (PeerWatcher){on_message, on_end, heap});
    return true;
}

static void set_paused(Companion *companion, bool is_paused)
{
    agent_channel_set_paused(((Heap *)companion)->channel, is_paused);
}

static void flush(Companion *companion, uint64_t time_ns G_GNUC_UNUSED)
{
    Heap *heap = (Heap *)companion;
    peers_update(heap->peers);
    if (heap->ledger && !heap->capture->is_congested)
        heap_ledger_flush(heap->ledger);
}

static bool maps_file(uint32_t pid, const struct stat *file)
{
    g_autofree char *maps = read_text_file("/proc/%u/maps", pid);
    g_autofree char *identity = g_strdup_printf(" %02x:%02x %ju ", major(file->st_dev),
                                                minor(file->st_dev), (uintmax_t)file->st_ino);
    return maps && strstr(maps, identity);
}

/* A daemon that has not yet allocated is neither a peer nor our descendant, but it has the channel.
 * As a task, it is named among those that were left running. */
static void add_silent_survivors(const Heap *heap, uint64_t time_ns)
{
    ProcessStatus own;
    struct stat channel;
    if (!procfs_status((uint32_t)getpid(), &own) ||
        fstat(agent_channel_memory_fd(heap->channel), &channel) != 0)
        return;
    g_autoptr(GArray) all = procfs_processes();
    for (guint i = 0; i < all->len; i++) {
        ProcessStatus other = g_array_index(all, ProcessStatus, i);
        if (other.pid == own.pid || other.start_ticks < own.start_ticks ||
            tasks_find(heap->capture->tasks, other.pid) || !maps_file(other.pid, &channel))
            continue;
        g_autofree char *name = read_text_file("/proc/%u/comm", other.pid);
        tasks_exec(heap->capture->tasks, other.pid, name ?: "[unknown]", time_ns);
    }
}

static void finish(Companion *companion, uint64_t time_ns)
{
    Heap *heap = (Heap *)companion;
    Emitter *emitter = heap->capture->emitter;
    if (peers_finish(heap->peers, time_ns))
        emitter_note(emitter, NOTE_HEAP_UNFINISHED,
                     "The recording ended while a process still ran, so what it had in use then "
                     "counts as never freed; to find leaks, let it run to its end.");
    add_silent_survivors(heap, time_ns);
    if (agent_channel_was_abandoned(heap->channel))
        emitter_note(emitter, NOTE_UNRECORDED "agent-gave-up",
                     "the agent stopped recording early, because sonde did not answer it for 10 s "
                     "or the program overwrote its buffer, so the peak and the leaks are unknown; "
                     "collect again");
    if (heap->ledger)
        (agent_channel_was_abandoned(heap->channel) ? heap_ledger_flush
                                                    : heap_ledger_finish)(heap->ledger);
    absentees_report(heap->absentees, heap->directory, emitter);
    g_clear_pointer(&heap->peers, peers_free);
    g_clear_pointer(&heap->channel, agent_channel_free);
}

static void heap_free(Companion *companion)
{
    Heap *heap = (Heap *)companion;
    g_clear_pointer(&heap->peers, peers_free);
    g_clear_pointer(&heap->channel, agent_channel_free);
    g_clear_pointer(&heap->ledger, heap_ledger_free);
    absentees_free(heap->absentees);
    g_free(heap->directory);
    g_free(heap);
}

static bool check_request(const StartMessage *request, GError **error)
{
    if (request->scope != SCOPE_LAUNCH)
        return fail(
            error, ERROR_FAILED,
            "memory-consumption loads an agent as a program starts, so it cannot %s; launch "
            "the program with `sonde collect memory-consumption -- PROGRAM`. The nearest "
            "analysis that can run is hotspots, where the callers of malloc show",
            request->scope == SCOPE_ATTACH ? "attach" : "cover a whole system");
    bool chooses_sampler =
        strcmp(request->sampler, "auto") != 0 && strcmp(request->sampler, "software") != 0;
    return (!request->events.size && !chooses_sampler) ||
           fail(error, ERROR_FAILED,
                "memory-consumption samples allocations, and no CPU time or events; leave out %s, "
                "or collect hotspots",
                chooses_sampler ? "--sampler" : "--event");
}

Companion *heap_companion_new(const StartMessage *request, GPtrArray *environment, GError **error)
{
    g_autofree char *agent = check_request(request, error) ? agent_deliver(error) : NULL;
    uint32_t wants = AGENT_WANTS_HEAP | (request->is_exact ? AGENT_WANTS_EVERY_BLOCK : 0);
    AgentChannel *channel = agent ? agent_channel_new(wants, environment, error) : NULL;
    if (!channel)
        return NULL;
    agent_preload(agent, environment);
    Heap *heap = g_new(Heap, 1);
    *heap = (Heap){
        .companion = {.shape = shape,
                      .start = start,
                      .set_paused = set_paused,
                      .flush = flush,
                      .finish = finish,
                      .free = heap_free,
                      .way_without = "collect hotspots, which loads nothing into it"},
        .is_exact = request->is_exact,
        .directory = g_strdup(request->directory),
        .channel = channel,
        .absentees = absentees_new(),
    };
    Cursor arguments = cursor_over(request->arguments);
    absentees_count(heap->absentees, cursor_string(&arguments), 1);
    return &heap->companion;
}
