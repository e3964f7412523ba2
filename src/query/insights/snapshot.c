/* The summary of performance-snapshot: what holds the program back, and what to run next. */
#include "format/activity.h"
#include "query/insights/explainers.h"
#include "query/insights/facts.h"
#include "query/insights/hardware.h"
#include "query/ranks.h"
#include "query/utilization.h"

enum {
    LOOKS_MIN = 10,
    WORKERS_MIN_SAMPLES = 10,
    /* Kernel time is put down to page faults only if there is one for every 10 microseconds of it,
     * and more than starting the processes explains. */
    FAULTS_PER_KERNEL_S = 100000,
    FAULTS_PER_PROCESS = 5000,
    MAJOR_FAULT_WEIGHT = 10, /* starting a read costs the kernel at least as much as this many */
};

typedef enum {
    CAUSE_WAITING,
    CAUSE_CORES,
    CAUSE_PAGING,
    CAUSE_FAULTS,
    CAUSE_STALLS,
    CAUSE_COUNT
} Cause;

static const struct {
    const char *verdict;
    double threshold; /* of the elapsed time */
    const char *code;
    const char *title;
    const char *analysis;
    const char *next_step;
} causes[CAUSE_COUNT] = {
    {"waiting", 0.4, "waiting", "The program waits", "threading",
     "Find what it waits for, and where."},
    {"idle cores", 0.35, "idle-cores", "Cores stand idle while threads wait", "threading",
     "Find what the other threads wait for."},
    {"memory", 0.15, "paging", "The program waits for pages to be read", "memory-consumption",
     "If it was swapped out, find what holds the memory; if it maps files, read them in order."},
    {"memory", 0.3, "page-faults", "Page faults keep the kernel busy", "memory-consumption",
     "Find what maps the memory, then reuse it or put it on huge pages."},
    {"memory", 0.25, "memory-bound", "The CPU waits for memory", "memory-access",
     "Find the loads that miss the caches."},
};

#define QUEUED_THRESHOLD 0.35
#define HELPER_MAX_SHARE 0.05 /* of the busiest thread's CPU time */
#define HELPER_MAX_BUSY 0.5   /* of its own life */

/* Shares are of the elapsed time unless they say otherwise. */
typedef struct {
    Insights *insights;
    const Profile *profile;
    bool is_judged;
    double active, on_disk;
    double cpus_wanted, cpus_possible; /* while it was active */
    double queued;                     /* of the time for which threads were ready */
    double kernel;                     /* of the CPU time */
    double kernel_s, minor_faults, major_faults;
    Share stalls; /* of the pipeline */
    double cost[CAUSE_COUNT];
} Snapshot;

static Share find_stalls(const Selection *selection)
{
    const Counts whole = {.selection = selection};
    Cores cores = cores_of(selection->profile);
    return cores.count
               ? split_of(cores.kinds[cores_busiest(&cores, &whole)], &whole).parts[PART_MEMORY]
               : (Share){NAN, .gap = GAP_NO_FORMULA};
}

static void find_causes(Snapshot *snapshot, double watched_s)
{
    const Profile *profile = snapshot->profile;
    double faults = snapshot->minor_faults + MAJOR_FAULT_WEIGHT * snapshot->major_faults;
    bool is_faulting = faults >= FAULTS_PER_KERNEL_S * snapshot->kernel_s &&
                       faults >= (double)FAULTS_PER_PROCESS * profile->process_count;
    double *cost = snapshot->cost, active = snapshot->active;
    cost[CAUSE_WAITING] = quotient(facts_sum(profile, INFO_BLOCKED), watched_s);
    cost[CAUSE_PAGING] = quotient(facts_sum(profile, INFO_PAGING), watched_s);
    cost[CAUSE_CORES] =
        active > 0 ? active * (1 - snapshot->cpus_wanted / snapshot->cpus_possible) : active;
    cost[CAUSE_FAULTS] = is_faulting ? active * snapshot->kernel : NAN;
    cost[CAUSE_STALLS] = active * (1 - snapshot->kernel) * snapshot->stalls.share;
}

typedef struct {
    uint64_t time_ns;
    int change;
} Step;

static int by_time(const void *a, const void *b)
{
    uint64_t first = ((const Step *)a)->time_ns, second = ((const Step *)b)->time_ns;
    return (first > second) - (first < second);
}

/* The mean of a count over the time in which it is not 0. Beyond `most` it counts as that. */
static double mean_count(GArray *steps, double most)
{
    g_array_sort(steps, by_time);
    double sum = 0, span_ns = 0;
    int count = 0;
    for (guint i = 0; i + 1 < steps->len; i++) {
        const Step *step = &g_array_index(steps, Step, i);
        count += step->change;
        double ns = count > 0 ? (double)(step[1].time_ns - step->time_ns) : 0;
        sum += ns * MIN(count, most);
        span_ns += ns;
    }
    return span_ns > 0 ? sum / span_ns : INFINITY;
}

/* How many threads did the work at a time, where the others are helpers with next to nothing to do,
 * as in node and Java. INFINITY if there are none such, or it is not known. */
static double count_workers(const Selection *selection)
{
    const Profile *profile = selection->profile;
    g_autofree uint64_t *cpu_ns = g_new0(uint64_t, profile->thread_count);
    uint64_t busiest_ns = 0, helpers_ns = 0;
    for (uint32_t at = 0; at < profile->chunk_count; at++) {
        const SampleChunk *chunk = profile->chunks[at].columns;
        for (uint32_t i = 0; i < profile->chunks[at].count; i++) {
            if (selection->column_of_event[chunk->event[i]] == 0 &&
                profile->threads[chunk->thread[i]].tid != 0)
                cpu_ns[chunk->thread[i]] += chunk->weight[i];
            busiest_ns = MAX(busiest_ns, cpu_ns[chunk->thread[i]]);
        }
    }
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(Step));
    for (ThreadIndex i = 0; i < profile->thread_count; i++) {
        const ProfileThread *thread = &profile->threads[i];
        if (share_of(cpu_ns[i], busiest_ns) < HELPER_MAX_SHARE &&
            share_of(cpu_ns[i], thread->end_ns - thread->start_ns) < HELPER_MAX_BUSY)
            helpers_ns += cpu_ns[i];
        else
            g_array_append_vals(steps, (Step[]){{thread->start_ns, 1}, {thread->end_ns, -1}}, 2);
    }
    bool is_sure = busiest_ns && selection->unfiltered.samples >= WORKERS_MIN_SAMPLES &&
                   share_of(helpers_ns, selection->unfiltered.column[0]) < 2 * HELPER_MAX_SHARE;
    return is_sure ? mean_count(steps, count_allowed_cpus(profile) ?: INFINITY) : INFINITY;
}

/* Each rank's probe takes MPI's sleeping threads for workers, and all its CPUs for its own. */
static void share_among_ranks(Snapshot *snapshot)
{
    const Profile *profile = snapshot->profile;
    snapshot->cpus_wanted *= profile->stream_count;
    snapshot->cpus_possible *= profile->stream_count;
    uint32_t threads = ranks_count_computing_threads(snapshot->insights->selection);
    double allowed = count_allowed_cpus(profile) ?: INFINITY;
    snapshot->cpus_wanted = MIN(allowed, snapshot->cpus_wanted);
    double usable = MAX(snapshot->cpus_wanted, MIN(allowed, threads ? (double)threads : INFINITY));
    snapshot->cpus_possible = MIN(usable, snapshot->cpus_possible);
}

static Snapshot snapshot_take(Insights *insights)
{
    const Profile *profile = insights->selection->profile;
    double active_s = facts_sum(profile, INFO_ACTIVE),
           wanted_s = facts_sum(profile, INFO_CPUS_WANTED);
    Snapshot snapshot = {insights, profile,
                         .is_judged = facts_sum(profile, INFO_LOOKS) >= LOOKS_MIN};
    double watched_s = snapshot.is_judged ? active_s + facts_sum(profile, INFO_BLOCKED) +
                                                facts_sum(profile, INFO_PAGING)
                                          : NAN;
    snapshot.active = quotient(active_s, watched_s);
    snapshot.on_disk = quotient(facts_sum(profile, INFO_BLOCKED_ON_DISK), watched_s);
    snapshot.cpus_wanted = quotient(wanted_s, active_s);
    snapshot.cpus_possible = quotient(facts_sum(profile, INFO_CPUS_POSSIBLE), active_s);
    if (profile->job.chosen || profile->job.process_ranks)
        share_among_ranks(&snapshot);
    else
        snapshot.cpus_possible = MIN(MAX(snapshot.cpus_wanted, count_workers(insights->selection)),
                                     snapshot.cpus_possible);
    snapshot.kernel_s = facts_sum(profile, INFO_KERNEL_TIME);
    double cpu_s = facts_sum(profile, INFO_USER_TIME) + snapshot.kernel_s;
    snapshot.kernel = quotient(snapshot.kernel_s, cpu_s);
    cpu_s = fmax(cpu_s, (double)insights->selection->unfiltered.column[0] / 1e9);
    snapshot.queued =
        snapshot.is_judged && wanted_s * 1e9 >= ADVICE_MIN_NS ? fmax(0, 1 - cpu_s / wanted_s) : NAN;
    snapshot.minor_faults = facts_sum(profile, INFO_MINOR_FAULTS);
    snapshot.major_faults = facts_sum(profile, INFO_MAJOR_FAULTS);
    snapshot.stalls = find_stalls(insights->selection);
    find_causes(&snapshot, watched_s);
    return snapshot;
}

static bool is_past(const Snapshot *snapshot, Cause cause)
{
    return snapshot->cost[cause] > causes[cause].threshold;
}

static const char *evidence_of(const Snapshot *snapshot, Cause cause)
{
    Insights *insights = snapshot->insights;
    const char *cost = insights_figure(insights, snapshot->cost[cause], UNIT_SHARE);
    if (cause == CAUSE_WAITING)
        return insights_format(insights, "For %s of the time, no thread could run.", cost);
    if (cause == CAUSE_CORES)
        return insights_format(insights,
                               "While it ran, %.1f threads were ready on average, where it had "
                               "threads and CPUs for %.1f. That left %s of their time unused.",
                               snapshot->cpus_wanted, snapshot->cpus_possible, cost);
    if (cause == CAUSE_PAGING)
        return insights_format(
            insights, "For %s of the time it waited on storage, and it had %s major page faults.",
            cost, figure_in(snapshot->major_faults, UNIT_COUNT).text);
    if (cause == CAUSE_FAULTS)
        return insights_format(
            insights, "The kernel took %s of its CPU time, with %s page faults.",
            figure_share(snapshot->kernel).text,
            figure_in(snapshot->minor_faults + snapshot->major_faults, UNIT_COUNT).text);
    return insights_format(insights, "%s of the pipeline, and so %s of the time, waited for data.",
                           figure_share(snapshot->stalls.share).text, cost);
}

/* Returns the costliest cause that is past its threshold, or CAUSE_COUNT. */
static Cause advise(const Snapshot *snapshot)
{
    Insights *insights = snapshot->insights;
    Cause first = CAUSE_COUNT;
    for (unsigned told = 0;;) {
        Cause worst = CAUSE_COUNT;
        for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
            if (!(told >> cause & 1) && is_past(snapshot, cause) &&
                (worst == CAUSE_COUNT || snapshot->cost[cause] > snapshot->cost[worst]))
                worst = cause;
        }
        if (worst == CAUSE_COUNT)
            return first;
        first = told ? first : worst;
        told |= 1U << worst;
        insights_find(insights,
                      (Finding){causes[worst].code, causes[worst].title,
                                evidence_of(snapshot, worst),
                                insights_format(insights, "over %.0f%% of the elapsed time",
                                                100 * causes[worst].threshold),
                                causes[worst].next_step,
                                insights_collect_command(insights, causes[worst].analysis)});
    }
}

static void advise_on_queueing(const Snapshot *snapshot)
{
    Insights *insights = snapshot->insights;
    if (snapshot->queued * snapshot->active > QUEUED_THRESHOLD)
        insights_find(
            insights,
            (Finding){"waiting-for-cpu", "Something else takes the CPUs",
                      insights_format(insights,
                                      "Threads that were ready got no CPU for %s of that time.",
                                      figure_share(snapshot->queued).text),
                      insights_format(insights, "over %.0f%% of the elapsed time",
                                      100 * QUEUED_THRESHOLD),
                      "See what else runs, or what the hypervisor takes, with the analysis "
                      "system-overview.",
                      NULL});
}

static const char *describe_computing(const Snapshot *snapshot)
{
    double allowed = count_allowed_cpus(snapshot->profile);
    return insights_format(
        snapshot->insights, "on %.1f of %.4g allowed CPU%s%s", snapshot->cpus_wanted, allowed,
        allowed == 1 ? "" : "s",
        snapshot->queued * snapshot->active > QUEUED_THRESHOLD ? ", which it had to share" : "");
}

static void put_verdict(const Snapshot *snapshot, Cause cause)
{
    Insights *insights = snapshot->insights;
    const Query *query = insights->selection->query;
    bool computes = cause == CAUSE_COUNT;
    Measure verdict = {"verdict", "Held back by", UNIT_TEXT,
                       .text = computes ? "computing" : causes[cause].verdict,
                       .remark = computes ? describe_computing(snapshot) : NULL};
    if (!snapshot->is_judged) {
        verdict.text = NULL;
        verdict.value = NAN;
        verdict.remark = "the run was too short to judge";
    }
    const char *analysis = computes ? "hotspots" : causes[cause].analysis;
    insights_section(insights, "snapshot", "Snapshot",
                     query->filters || query->has_time_range
                         ? "These figures are of the whole run, whatever is selected."
                         : NULL);
    insights_measure(insights, verdict);
    insights_measure(insights, (Measure){"next_command", "Run next", UNIT_TEXT,
                                         .text = insights_collect_command(insights, analysis)});
}

static void put_share(const Snapshot *snapshot, Measure measure)
{
    measure.unit = UNIT_SHARE;
    if (isnan(measure.value))
        measure.remark = snapshot->is_judged ? "it hardly ran" : "the run was too short";
    insights_measure(snapshot->insights, measure);
}

static void put_time(const Snapshot *snapshot)
{
    const double *cost = snapshot->cost;
    insights_section(snapshot->insights, "elapsed", "Where the elapsed time went", NULL);
    put_share(snapshot,
              (Measure){"running_share", "Running, or ready to", .value = snapshot->active});
    put_share(snapshot,
              (Measure){"idle_cores_share", "Lost to idle cores", .value = cost[CAUSE_CORES],
                        .depth = 1, .is_flagged = is_past(snapshot, CAUSE_CORES)});
    double queued = snapshot->queued * snapshot->active;
    put_share(snapshot, (Measure){"queued_share", "Waiting for a CPU", .value = queued, .depth = 1,
                                  .is_flagged = queued > QUEUED_THRESHOLD});
    put_share(snapshot, (Measure){"waiting_share", "Waiting", .value = cost[CAUSE_WAITING],
                                  .is_flagged = is_past(snapshot, CAUSE_WAITING)});
    put_share(snapshot,
              (Measure){"storage_share", "For storage", .value = snapshot->on_disk, .depth = 1});
    put_share(snapshot, (Measure){"paging_share", "Waiting for pages", .value = cost[CAUSE_PAGING],
                                  .is_flagged = is_past(snapshot, CAUSE_PAGING)});
}

static const char *explain_stalls(const Snapshot *snapshot)
{
    Cores cores = cores_of(snapshot->profile);
    if (g_strcmp0(profile_fact(snapshot->profile, INFO_SAMPLER), "hardware") != 0)
        return "no hardware counters were read";
    if (!cores.count)
        return cores_explain(&cores);
    return share_explain(snapshot->insights, snapshot->stalls)
               ?: "of the pipeline; not checked on real hardware";
}

/* For a fact of the whole machine, which each of its ranks has. NAN if none has it. */
static double sum_over_hosts(const Profile *profile, const char *key)
{
    g_autoptr(GHashTable) hosts = g_hash_table_new(g_str_hash, g_str_equal);
    double sum = NAN;
    for (StreamIndex i = 0; i < profile->stream_count; i++) {
        double value = stream_fact(&profile->streams[i], key);
        if (!isnan(value) && g_hash_table_add(hosts, (char *)profile->streams[i].host))
            sum = (isnan(sum) ? 0 : sum) + value;
    }
    return sum;
}

static void put_fact(const Snapshot *snapshot, const char *fact, const char *title, Unit unit,
                     const char *remark)
{
    double value = strcmp(fact, INFO_SWAPPED_IN) == 0 ? sum_over_hosts(snapshot->profile, fact)
                                                      : facts_sum(snapshot->profile, fact);
    if (isnan(value))
        remark = "the run was cut short";
    if (value == 0 && strcmp(fact, INFO_PEAK_RESIDENT) == 0) {
        value = NAN;
        remark = "the run was too short";
    }
    insights_measure(snapshot->insights, (Measure){fact, title, unit, value, .remark = remark});
}

static void put_memory(const Snapshot *snapshot)
{
    insights_section(snapshot->insights, "memory", "Memory", NULL);
    put_fact(snapshot, INFO_PEAK_RESIDENT, "Most seen resident", UNIT_BYTES, NULL);
    put_fact(snapshot, INFO_MINOR_FAULTS, "Minor page faults", UNIT_COUNT, NULL);
    put_fact(snapshot, INFO_MAJOR_FAULTS, "Major page faults", UNIT_COUNT, NULL);
    put_fact(snapshot, INFO_SWAPPED_IN, "Swapped in", UNIT_BYTES, "by the whole machine");
    put_share(snapshot, (Measure){"kernel_share", "In the kernel", .value = snapshot->kernel,
                                  .remark = "of the CPU time",
                                  .is_flagged = is_past(snapshot, CAUSE_FAULTS)});
    insights_measure(snapshot->insights,
                     (Measure){"memory_stall_share", "Stalled on memory", UNIT_SHARE,
                               snapshot->stalls.share, .remark = explain_stalls(snapshot),
                               .is_flagged = is_past(snapshot, CAUSE_STALLS)});
}

void explain_snapshot(Insights *insights)
{
    Snapshot snapshot = snapshot_take(insights);
    put_verdict(&snapshot, advise(&snapshot));
    advise_on_queueing(&snapshot);
    put_time(&snapshot);
    put_memory(&snapshot);
}
