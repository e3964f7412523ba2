#include "probe/perf/events.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "format/error.h"
#include "format/launcher.h"
#include "probe/clock.h"
#include "probe/machine.h"
#include "probe/perf/denial.h"
#include "probe/perf/driver.h"
#include "probe/perf/ring_plan.h"

#define DEFAULT_INTERVAL_NS NS_PER_MS
/* A sample takes its whole requested stack size in the ring, however little is copied. The copy is
 * cut so that a ring lasts this long while we wait for a CPU. */
#define RING_MIN_NS (16 * NS_PER_MS)

enum {
    STACK_MAX_BYTES = 63 << 10, /* a record's size has 16 bits */
    STACK_MIN_BYTES = 2 << 10,
    RING_MIN_SAMPLES = 16,
    RING_MIN_BYTES = 8 << 10,
    DESCRIPTORS_BETWEEN_READS = 256,
};

struct perf_event_attr perf_dummy_attributes(void)
{
    return (struct perf_event_attr){.size = sizeof(struct perf_event_attr),
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .sample_type = RECORD_ORIGIN_FIELDS,
                                    .sample_id_all = true,
                                    .exclude_kernel = true,
                                    .exclude_hv = true,
                                    .use_clockid = true,
                                    .clockid = CLOCK_MONOTONIC};
}

static struct perf_event_attr tracker_attributes(Scope scope)
{
    struct perf_event_attr tracker = perf_dummy_attributes();
    tracker.read_format = PERF_READING_FORMAT;
    tracker.disabled = tracker.enable_on_exec = scope == SCOPE_LAUNCH;
    tracker.mmap = tracker.mmap2 = tracker.build_id = true;
    tracker.comm = tracker.comm_exec = tracker.task = true;
    /* A whole CPU's clock never stops and sees the kernel, so its samples leave no gaps. */
    tracker.inherit = tracker.context_switch = scope != SCOPE_SYSTEM;
    return tracker;
}

static struct perf_event_attr clock_attributes(const SamplerRequest *request)
{
    struct perf_event_attr clock = perf_dummy_attributes();
    clock.config = PERF_COUNT_SW_CPU_CLOCK;
    clock.sample_period =
        off_round(request->interval_ns ? request->interval_ns : DEFAULT_INTERVAL_NS);
    clock.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    clock.sample_regs_user = NATIVE_ARCHITECTURE->perf_register_mask;
    clock.sample_stack_user = STACK_MIN_BYTES;
    clock.read_format = PERF_READING_FORMAT;
    clock.exclude_kernel = false;
    clock.disabled = true;
    clock.enable_on_exec = request->scope == SCOPE_LAUNCH && !request->is_paused;
    clock.inherit = request->scope != SCOPE_SYSTEM;
    clock.exclude_idle = request->scope == SCOPE_SYSTEM;
    if (driver_watches_system()) { /* as the tracker's trial has shown */
        clock.sample_type = RECORD_ORIGIN_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN;
        clock.sample_regs_user = clock.sample_stack_user = 0;
    }
    return clock;
}

/* Gives up the feature that `error_number` may be about. Returns false when none is left. */
static bool ask_for_less(struct perf_event_attr *attributes, int error_number)
{
    if ((error_number == EACCES || error_number == EPERM) && !attributes->exclude_kernel) {
        attributes->exclude_kernel = attributes->exclude_callchain_kernel = true;
    } else if (error_number == EINVAL && (attributes->read_format & PERF_FORMAT_LOST)) {
        attributes->read_format &= ~(uint64_t)PERF_FORMAT_LOST; /* Linux 6.0 */
    } else if (error_number == EINVAL && attributes->build_id) {
        attributes->build_id = false; /* Linux 5.12 */
    } else {
        return false;
    }
    return true;
}

static PerfEvent *add_by_trial(PerfEvents *events, const char *name,
                               struct perf_event_attr attributes, Scope scope, GError **error)
{
    int pid = scope == SCOPE_SYSTEM ? PID_ALL : PID_SELF;
    int fd = -1;
    while ((fd = perf_open(&attributes, pid, g_array_index(events->cpus, uint32_t, 0), NO_RING)) <
           0) {
        int cause = errno;
        if (!ask_for_less(&attributes, cause)) {
            explain_perf_denial(cause, scope, error);
            return NULL;
        }
    }
    close(fd);
    PerfEvent *event = perf_event_new(name);
    perf_event_add_variant(event, attributes, events->cpus);
    g_ptr_array_add(events->all, event);
    return event;
}

PerfEvents *perf_events_new(const SamplerRequest *request, GError **error)
{
    g_autoptr(PerfEvents) events = g_new0(PerfEvents, 1);
    events->all = g_ptr_array_new_with_free_func((GDestroyNotify)perf_event_free);
    events->cpus = machine_online_cpus();
    events->spare_cpus = g_array_new(false, false, sizeof(uint32_t));
    events->rings = g_array_new(false, false, sizeof(Ring));
    g_array_set_clear_func(events->rings, (GDestroyNotify)ring_close);
    events->descriptors = g_array_new(false, false, sizeof(Descriptor));

    Scope scope = request->scope;
    events->tracker = add_by_trial(events, "tracker", tracker_attributes(scope), scope, error);
    if (events->tracker)
        events->clock = add_by_trial(events, "cpu-clock", clock_attributes(request), scope, error);
    if (!events->clock)
        return NULL;
    events->sampling = perf_event_variant(events->clock, 0)->attributes;
    return g_steal_pointer(&events);
}

static void close_descriptors_from(PerfEvents *events, guint first)
{
    for (guint i = first; i < events->descriptors->len; i++) {
        const Descriptor *descriptor = &g_array_index(events->descriptors, Descriptor, i);
        close(descriptor->fd);
        if (descriptor->leader_fd != NO_LEADER)
            close(descriptor->leader_fd);
    }
    g_array_set_size(events->descriptors, first);
}

void perf_events_free(PerfEvents *events)
{
    close_descriptors_from(events, 0);
    g_array_unref(events->descriptors);
    g_array_unref(events->rings);
    g_array_unref(events->cpus);
    g_array_unref(events->spare_cpus);
    g_ptr_array_unref(events->all);
    g_free(events);
}

static bool is_spare(const PerfEvents *events, uint32_t cpu)
{
    return event_variant_has_cpu(&(EventVariant){.cpus = events->spare_cpus}, cpu);
}

/* The rings belong to idle events on ourselves, so they outlast any profiled thread. Returns 0 or
 * errno, which is ENOMEM where they are too large. */
static int map_rings_of_size(PerfEvents *events, size_t full_size)
{
    struct perf_event_attr owner = perf_dummy_attributes();
    owner.disabled = owner.watermark = true;
    size_t spare_size =
        MAX(full_size / SPARE_RING_DIVISOR, (size_t)MAX(RING_MIN_BYTES, getpagesize()));
    g_array_set_size(events->rings, 0);
    for (guint i = 0; i < events->cpus->len; i++) {
        uint32_t cpu = g_array_index(events->cpus, uint32_t, i);
        size_t size = is_spare(events, cpu) ? spare_size : full_size;
        owner.wakeup_watermark = size / 4;
        int fd = perf_open(&owner, PID_SELF, cpu, NO_RING);
        if (fd < 0)
            return errno;
        Ring ring;
        bool is_mapped = ring_map(&ring, fd, cpu, size);
        ring.has_addresses = events->sampling.sample_type & PERF_SAMPLE_IP;
        g_array_append_val(events->rings, ring);
        if (!is_mapped)
            return ENOMEM;
    }
    return 0;
}

static uint64_t samples_per_s(const PerfEvents *events)
{
    uint64_t clock_rate = NS_PER_S / events->sampling.sample_period;
    uint64_t rate = clock_rate;
    for (guint i = FIRST_COUNTED_EVENT; i < events->all->len; i++) {
        const EventVariant *variant = perf_event_variant(events->all->pdata[i], 0);
        rate += variant->attributes.freq ? variant->attributes.sample_freq : clock_rate;
    }
    return rate;
}

static uint32_t fitting_stack_bytes(const PerfEvents *events, size_t ring_size)
{
    size_t fitting =
        ring_size / MAX(RING_MIN_SAMPLES, samples_per_s(events) * RING_MIN_NS / NS_PER_S);
    return CLAMP(fitting, STACK_MIN_BYTES, STACK_MAX_BYTES) / 8 * 8;
}

static void set_stack_bytes(PerfEvents *events, uint32_t stack_bytes)
{
    events->sampling.sample_stack_user = stack_bytes;
    for (guint i = 0; i < events->all->len; i++) {
        const PerfEvent *event = events->all->pdata[i];
        for (guint j = 0; event != events->tracker && j < event->variants->len; j++)
            perf_event_variant(event, j)->attributes.sample_stack_user = stack_bytes;
    }
}

/* A launched program starts with our own binding. */
static void find_spare_cpus(PerfEvents *events)
{
    cpu_set_t bound;
    if (sched_getaffinity(0, sizeof bound, &bound) != 0)
        return;
    for (guint i = 0; i < events->cpus->len; i++) {
        uint32_t cpu = g_array_index(events->cpus, uint32_t, i);
        if (!CPU_ISSET(cpu, &bound))
            g_array_append_val(events->spare_cpus, cpu);
    }
}

static size_t plan_rings(PerfEvents *events, const SamplerRequest *request)
{
    JobPlace place;
    job_place_read(environ, &place);
    if (request->scope == SCOPE_LAUNCH && !request->stack_bytes)
        find_spare_cpus(events);
    uint32_t cpu_count = events->cpus->len;
    RingPlan plan = ring_plan_make((RingDemand){cpu_count, cpu_count - events->spare_cpus->len,
                                                place.local_count, samples_per_s(events)});
    if (!plan.has_spares)
        g_array_set_size(events->spare_cpus, 0);
    return plan.size;
}

bool perf_events_map_rings(PerfEvents *events, const SamplerRequest *request, GError **error)
{
    uint32_t stack_bytes = request->stack_bytes;
    size_t planned = plan_rings(events, request);
    size_t size = MAX(planned, stack_bytes ? RING_COMFORTABLE_BYTES : 0);
    size_t smallest = MAX((size_t)MAX(RING_MIN_BYTES, getpagesize()), 2 * (size_t)stack_bytes);
    int cause = 0;
    while ((cause = map_rings_of_size(events, size)) == ENOMEM && size / 2 >= smallest)
        size /= 2;
    if (cause == ENOMEM)
        return fail(error, ERROR_FAILED,
                    "cannot lock even %zu KB of memory for each of %u CPUs to hold samples; raise "
                    "`ulimit -l`, or wait for your other recordings to end",
                    size >> 10, events->cpus->len);
    if (cause)
        return explain_perf_denial(cause, SCOPE_LAUNCH, error);
    events->ring_size = size;
    if (!(events->sampling.sample_type & PERF_SAMPLE_STACK_USER))
        return true;
    events->is_cramped = size < MIN(planned, RING_COMFORTABLE_BYTES);
    set_stack_bytes(events, stack_bytes ? stack_bytes : fitting_stack_bytes(events, size));
    return true;
}

int event_variant_open(const EventVariant *variant, int tid, uint32_t cpu, int ring_fd,
                       int *leader_fd)
{
    if (!variant->has_leader)
        return perf_open(&variant->attributes, tid, cpu, ring_fd);
    struct perf_event_attr leader = variant->attributes;
    leader.config = variant->leader_config;
    leader.config1 = leader.sample_period = leader.precise_ip = 0;
    leader.freq = leader.disabled = leader.enable_on_exec = false;
    int first = perf_open(&leader, tid, cpu, NO_RING);
    int fd = first < 0 ? -1 : perf_open_in_group(&variant->attributes, tid, cpu, first, ring_fd);
    int cause = errno;
    if (fd >= 0)
        *leader_fd = first;
    else if (first >= 0)
        close(first);
    errno = cause;
    return fd;
}

static int open_variant(PerfEvents *events, PerfEvent *event, const EventVariant *variant, int tid)
{
    bool is_everywhere = variant->cpus == events->cpus;
    for (guint i = 0; i < events->rings->len; i++) {
        const Ring *ring = &g_array_index(events->rings, Ring, i);
        if (!is_everywhere && !event_variant_has_cpu(variant, ring->cpu))
            continue;
        Descriptor opened = {.leader_fd = NO_LEADER, .cpu = ring->cpu, .event = event};
        EventVariant own = *variant;
        if (own.attributes.sample_stack_user && is_spare(events, ring->cpu))
            own.attributes.sample_stack_user = STACK_MIN_BYTES;
        own.attributes.sample_type |= ring->has_addresses ? PERF_SAMPLE_IP : 0;
        opened.fd = event_variant_open(&own, tid, ring->cpu, ring->fd, &opened.leader_fd);
        if (opened.fd < 0)
            return errno;
        ioctl(opened.fd, PERF_EVENT_IOC_ID, &opened.id);
        g_array_append_val(events->descriptors, opened);
    }
    return 0;
}

int perf_events_open_on(PerfEvents *events, int tid)
{
    guint first = events->descriptors->len;
    int cause = 0;
    for (guint i = 0; i < events->all->len && !cause; i++) {
        PerfEvent *event = events->all->pdata[i];
        for (guint j = 0; j < event->variants->len && !cause; j++)
            cause = open_variant(events, event, perf_event_variant(event, j), tid);
    }
    if (cause)
        close_descriptors_from(events, first);
    return cause;
}

guint perf_events_descriptors_per_thread(const PerfEvents *events)
{
    return events->all->len * events->cpus->len;
}

void perf_events_set_enabled(PerfEvents *events, bool is_enabled, void (*keep_up)(void *),
                             void *context)
{
    /* A thread that is being created copies the old state, but is reached only once it is on the
     * event's list. The second round finds it there. */
    for (int round = 0; round < (is_enabled ? 2 : 1); round++) {
        for (guint i = 0; i < events->descriptors->len; i++) {
            const Descriptor *descriptor = &g_array_index(events->descriptors, Descriptor, i);
            if (descriptor->event != events->tracker)
                ioctl(descriptor->fd, is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
                      0);
            if ((i + 1) % DESCRIPTORS_BETWEEN_READS == 0)
                keep_up(context);
        }
    }
}

static int compare_ids(const void *key, const void *descriptor)
{
    uint64_t left = *(const uint64_t *)key;
    uint64_t right = ((const Descriptor *)descriptor)->id;
    return (left > right) - (left < right);
}

PerfEvent *perf_events_find(const PerfEvents *events, uint64_t id)
{
    const Descriptor *found = bsearch(&id, events->descriptors->data, events->descriptors->len,
                                      sizeof(Descriptor), compare_ids);
    return found ? found->event : NULL;
}

PerfReading perf_events_read(const PerfEvents *events, const PerfEvent *event,
                             const EventVariant *where)
{
    PerfReading sum = {0};
    for (guint i = 0; i < events->descriptors->len; i++) {
        const Descriptor *descriptor = &g_array_index(events->descriptors, Descriptor, i);
        if (descriptor->event != event || !event_variant_has_cpu(where, descriptor->cpu))
            continue;
        PerfReading reading = perf_read(descriptor->fd);
        sum.count += reading.count;
        sum.running_ns += reading.running_ns;
        sum.lost += reading.lost;
    }
    return sum;
}
