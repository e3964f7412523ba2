#include <unistd.h>

#include "format/activity.h"
#include "probe/clock.h"
#include "probe/machine.h"
#include "probe/overview/companions.h"
#include "probe/overview/look.h"
#include "probe/procfs.h"

#define SAMPLE_INTERVAL_NS (10 * NS_PER_MS)
/* Looks come often at first, so that a short run gets some. */
#define LOOK_MIN_NS (2 * NS_PER_MS)
#define LOOK_MAX_NS (20 * NS_PER_MS)
#define POINT_MIN_NS (50 * NS_PER_MS)

enum {
    LOOKS_TO_DOUBLE = 50,
    REST_PER_LOOK = 100, /* so looking at many threads takes no more than a hundredth of a CPU */
    POINTS_TO_DOUBLE = 500,
};

enum { LINE_READY, LINE_BLOCKED, LINE_RESIDENT, LINE_FAULTS, LINE_COUNT };
static const SeriesRecord lines[LINE_COUNT] = {
    {"Threads", "Running or ready", "ratio", 100},
    {"Threads", "Blocked", "ratio", 100},
    {"Memory", "Resident", "bytes", 0},
    {"Page faults", "Each second", "count", 0},
};

typedef struct {
    Companion companion;
    Capture *capture;
    uint32_t pid;
    double cpus_allowed;
    guint timer;
    GRand *random;
    uint64_t start_ns;
    uint64_t look_ns; /* of the last look; 0 while paused */
    uint64_t look_count;
    double active_s, paging_s, blocked_s, on_disk_s, wanted_s, possible_s;
    /* A process that ends between two readings makes the sums dip, so only their highs count. */
    double highest[USAGE_COUNT];
    double usage[USAGE_COUNT];
    uint64_t peak_resident_bytes;
    double swapped_pages;

    uint32_t series[LINE_COUNT];
    uint64_t point_ns; /* since when `line_sums` have been adding up */
    double line_sums[LINE_COUNT];
} ProgramWatch;

static double pages_swapped_in(void)
{
    g_autofree char *text = read_text_file("/proc/vmstat");
    const char *line = text ? strstr(text, "\npswpin ") : NULL;
    return line ? g_ascii_strtod(line + strlen("\npswpin "), NULL) : 0;
}

static void add_usage(ProgramWatch *watch, const Look *look, double added[USAGE_COUNT])
{
    for (UsageKind kind = 0; kind < USAGE_COUNT; kind++) {
        added[kind] = MAX(0, look->usage[kind] - watch->highest[kind]);
        watch->highest[kind] += added[kind];
        watch->usage[kind] += added[kind];
    }
    watch->peak_resident_bytes = MAX(watch->peak_resident_bytes, look->resident_bytes);
}

static void add_states(ProgramWatch *watch, const Look *look, double seconds, bool read_pages)
{
    double paging =
        read_pages && look->on_disk ? (double)look->on_disk / (look->on_disk + look->ready) : 0;
    double rest_s = seconds * (1 - paging);
    watch->look_count++;
    watch->paging_s += seconds * paging;
    if (look->ready) {
        watch->active_s += rest_s;
        watch->wanted_s += rest_s * MIN(look->ready, watch->cpus_allowed);
        watch->possible_s += rest_s * MIN(look->workers, watch->cpus_allowed);
    } else {
        watch->blocked_s += rest_s;
        watch->on_disk_s += look->on_disk ? rest_s : 0;
    }
}

static void put_points(ProgramWatch *watch)
{
    double seconds = (double)(watch->look_ns - watch->point_ns) / NS_PER_S;
    for (int i = 0; i < LINE_COUNT && seconds > 0; i++) {
        double value = watch->line_sums[i] / seconds * (double)MAX(lines[i].divisor, 1);
        PointRecord point = {watch->series[i], watch->point_ns, (int64_t)(value + 0.5)};
        emitter_put(watch->capture->emitter, (Record){RECORD_POINT, .point = point});
        watch->line_sums[i] = 0;
    }
    watch->point_ns = watch->look_ns;
}

static void take_look(ProgramWatch *watch)
{
    uint64_t time_ns = now_ns();
    double seconds = (double)(time_ns - watch->look_ns) / NS_PER_S, added[USAGE_COUNT];
    Look look = look_at_program(watch->pid, watch->capture->tasks);
    /* Their children have ended. If they sleep on, it was not those that they waited for. */
    if (!look.workers && look.parents) {
        look = look_at_program(watch->pid, watch->capture->tasks);
        look.workers = look.workers ?: look.parents;
    }
    add_usage(watch, &look, added);
    if (!look.workers) /* it is ending */
        return;
    watch->look_ns = time_ns;
    add_states(watch, &look, seconds, added[USAGE_MAJOR] > 0);
    watch->line_sums[LINE_READY] += seconds * look.ready;
    watch->line_sums[LINE_BLOCKED] += seconds * (look.workers - look.ready);
    watch->line_sums[LINE_RESIDENT] += seconds * (double)look.resident_bytes;
    watch->line_sums[LINE_FAULTS] += added[USAGE_MINOR] + added[USAGE_MAJOR];
    uint64_t age_ns = time_ns - watch->start_ns;
    if (time_ns - watch->point_ns >= MAX(POINT_MIN_NS, age_ns / POINTS_TO_DOUBLE))
        put_points(watch);
}

static gboolean on_timer(void *context)
{
    ProgramWatch *watch = context;
    uint64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    take_look(watch);
    uint64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    uint64_t age_ns = now_ns() - watch->start_ns;
    uint64_t rest_ns = MAX(CLAMP(age_ns / LOOKS_TO_DOUBLE, LOOK_MIN_NS, LOOK_MAX_NS),
                           MIN(cost_ns * REST_PER_LOOK, age_ns / 8));
    /* At random, so as not to fall into step with the program. */
    double spread = g_rand_double_range(watch->random, 0.5, 1.5);
    watch->timer = timeout_after_ns((uint64_t)((double)rest_ns * spread), on_timer, watch);
    return G_SOURCE_REMOVE;
}

static void set_paused(Companion *companion, bool is_paused)
{
    ProgramWatch *watch = (ProgramWatch *)companion;
    if (is_paused == !watch->look_ns)
        return;
    Look look = look_at_program(watch->pid, watch->capture->tasks);
    watch->swapped_pages += (is_paused ? 1 : -1) * pages_swapped_in();
    if (is_paused) {
        g_clear_handle_id(&watch->timer, g_source_remove);
        add_usage(watch, &look, (double[USAGE_COUNT]){0});
        put_points(watch);
        watch->look_ns = 0;
    } else {
        memcpy(watch->highest, look.usage, sizeof look.usage);
        watch->start_ns = watch->point_ns = watch->look_ns = now_ns();
        watch->timer = timeout_after_ns(LOOK_MIN_NS, on_timer, watch);
    }
}

static void put_facts(Companion *companion, uint64_t time_ns G_GNUC_UNUSED)
{
    const ProgramWatch *watch = (ProgramWatch *)companion;
    const struct {
        const char *key;
        double value;
    } facts[] = {
        {INFO_LOOKS, (double)watch->look_count},
        {INFO_ACTIVE, watch->active_s},
        {INFO_PAGING, watch->paging_s},
        {INFO_BLOCKED, watch->blocked_s},
        {INFO_BLOCKED_ON_DISK, watch->on_disk_s},
        {INFO_CPUS_WANTED, watch->wanted_s},
        {INFO_CPUS_POSSIBLE, watch->possible_s},
        {INFO_USER_TIME, watch->usage[USAGE_USER_S]},
        {INFO_KERNEL_TIME, watch->usage[USAGE_KERNEL_S]},
        {INFO_MINOR_FAULTS, watch->usage[USAGE_MINOR]},
        {INFO_MAJOR_FAULTS, watch->usage[USAGE_MAJOR]},
        {INFO_PEAK_RESIDENT, (double)watch->peak_resident_bytes},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++)
        emitter_info(watch->capture->emitter, facts[i].key, "%.12g", facts[i].value);
}

static void finish(Companion *companion, uint64_t time_ns)
{
    ProgramWatch *watch = (ProgramWatch *)companion;
    set_paused(companion, true);
    put_facts(companion, time_ns);
    emitter_info(watch->capture->emitter, INFO_SWAPPED_IN, "%.0f",
                 watch->swapped_pages * getpagesize());
}

static bool start(Companion *companion, const SamplerRequest *request,
                  Sampler *sampler G_GNUC_UNUSED, Capture *capture, GError **error)
{
    ProgramWatch *watch = (ProgramWatch *)companion;
    ProcessStatus status;
    if (!procfs_status(request->pid, &status))
        return fail(error, ERROR_FAILED,
                    "performance-snapshot reads /proc, which does not show the program; mount it, "
                    "or collect hotspots");
    watch->capture = capture;
    watch->pid = request->pid;
    watch->cpus_allowed = machine_cpus_allowed(request->pid);
    for (int i = 0; i < LINE_COUNT; i++)
        watch->series[i] = emitter_define_series(capture->emitter, lines[i]);
    set_paused(companion, request->is_paused);
    return true;
}

static void shape(Companion *companion G_GNUC_UNUSED, SamplerRequest *request)
{
    request->interval_ns = request->interval_ns ?: SAMPLE_INTERVAL_NS;
    request->plan = PLAN_TOP_DOWN;
    request->is_optional = strcmp(request->name, "auto") == 0 && !request->events.size;
}

static void watch_free(Companion *companion)
{
    ProgramWatch *watch = (ProgramWatch *)companion;
    g_clear_handle_id(&watch->timer, g_source_remove);
    g_rand_free(watch->random);
    g_free(watch);
}

Companion *program_watch_new(const StartMessage *request, GPtrArray *environment G_GNUC_UNUSED,
                             GError **error)
{
    if (request->scope == SCOPE_SYSTEM) {
        fail(error, ERROR_USAGE,
             "performance-snapshot judges one program; for the whole machine, collect "
             "system-overview");
        return NULL;
    }
    ProgramWatch *watch = g_new0(ProgramWatch, 1);
    watch->companion = (Companion){.shape = shape,
                                   .start = start,
                                   .set_paused = set_paused,
                                   .flush = put_facts,
                                   .finish = finish,
                                   .free = watch_free};
    watch->random = g_rand_new_with_seed((guint32)now_ns());
    return &watch->companion;
}
