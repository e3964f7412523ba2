#include <math.h>

#include "query/insights/explainers.h"
#include "query/utilization.h"
#include "query/wait_tally.h"

enum { TOP_WAITS = 8, TOP_SPINS = 5 };
#define ADVICE_MIN_NS 1e8 /* a shorter run is mostly start-up */
#define LISTED_SHARE 0.001
#define LOCK_SHARE 0.10
#define PREEMPTED_SHARE 0.20
#define CONTENDED_SHARE 0.40 /* bursts of helper threads, as in a garbage collector, stay below */
#define IMBALANCE_SHARE 0.15
#define SPIN_SHARE 0.10
#define MPI_SHARE 0.25
#define STALLED_CPUS 0.75
#define STALL_SHARE 0.25
#define CROWDED_RATIO 1.2

typedef struct {
    Insights *insights;
    WaitTally tally;
    uint64_t cpu_ns;
    uint64_t blocked_ns;
    uint64_t span_ns;
    double cpus_allowed;
} Threading;

static const char *const spin_names[SPIN_KIND_COUNT] = {"", "spin lock", "OpenMP", "MPI"};

static double seconds(uint64_t ns)
{
    return (double)ns / 1e9;
}

static const char *time_text(const Threading *threading, uint64_t ns)
{
    return insights_figure(threading->insights, seconds(ns), UNIT_SECONDS);
}

static const char *share_text(const Threading *threading, double share)
{
    return insights_figure(threading->insights, share, UNIT_SHARE);
}

static const char *caller_of(const Threading *threading, const WaitGroup *group)
{
    const Profile *profile = threading->insights->selection->profile;
    return group && group->caller != NO_INDEX ? profile->functions[group->caller].name : NULL;
}

static void measure_time(const Threading *threading, Measure measure, uint64_t ns)
{
    measure.unit = UNIT_SECONDS;
    measure.value = seconds(ns);
    insights_measure(threading->insights, measure);
}

static void measure_switches(const Threading *threading, const char *key, const char *title,
                             const char *fact)
{
    const Selection *selection = threading->insights->selection;
    const Profile *profile = selection->profile;
    if (selection->query->filters || selection->query->has_time_range)
        return;
    double count = 0;
    for (StreamIndex i = 0; i < profile->stream_count; i++) {
        const char *text = g_hash_table_lookup(profile->streams[i].info, fact);
        count += text ? (double)g_ascii_strtoull(text, NULL, 10) : NAN;
    }
    const char *reason = profile->partial ? "counted at the end of a run" : "needs perf events";
    insights_measure(threading->insights, (Measure){key, title, UNIT_COUNT, count,
                                                    .remark = isnan(count) ? reason : NULL});
}

static void list_times(const Threading *threading)
{
    static const char *const kinds[WAIT_PREEMPTED][2] = {
        {"lock_wait_s", "Locks"},       {"condition_wait_s", "Conditions"},
        {"barrier_wait_s", "Barriers"}, {"join_wait_s", "Joins"},
        {"io_wait_s", "I/O"},           {"sleep_wait_s", "Sleeps"},
        {"other_wait_s", "Other"},      {"unknown_wait_s", "Not seen"}};
    const WaitTally *tally = &threading->tally;
    insights_section(threading->insights, "threading", "Waiting", "Times add up over all threads.");
    uint64_t idle_ns = 0;
    for (WaitKind kind = 0; kind < WAIT_PREEMPTED; kind++)
        idle_ns += tally->idle_ns[kind];
    const char *idle = insights_format(threading->insights, "%s of it while cores stood idle",
                                       time_text(threading, idle_ns));
    measure_time(threading, (Measure){"blocked_time_s", "Blocked", .remark = idle},
                 threading->blocked_ns);
    for (WaitKind kind = 0; kind < WAIT_PREEMPTED; kind++) {
        if (tally->total_ns[kind])
            measure_time(threading, (Measure){kinds[kind][0], kinds[kind][1], .depth = 1},
                         tally->total_ns[kind]);
    }
    measure_time(threading,
                 (Measure){"preempted_time_s", "Preempted", .remark = "ready to run, with no CPU"},
                 tally->total_ns[WAIT_PREEMPTED]);
    measure_time(threading,
                 (Measure){"spin_time_s", "Spinning", .remark = "a part of the CPU time"},
                 tally->total_ns[THREAD_SPINNING]);
    measure_switches(threading, "blocks", "Times blocked", INFO_BLOCKS);
    measure_switches(threading, "preemptions", "Times preempted", INFO_PREEMPTIONS);
}

static void list_waits(const Threading *threading)
{
    Insights *insights = threading->insights;
    const GArray *groups = threading->tally.groups;
    uint64_t whole_ns =
        threading->blocked_ns + threading->tally.total_ns[WAIT_PREEMPTED] + threading->cpu_ns;
    for (guint i = 0, count = 0; i < groups->len && count < TOP_WAITS; i++) {
        const WaitGroup *group = &g_array_index(groups, WaitGroup, i);
        if (group->state == THREAD_SPINNING || share_of(group->total_ns, whole_ns) < LISTED_SHARE)
            continue;
        if (count++ == 0) {
            insights_section(insights, "top_waits", "Top waits",
                             "Those while cores stood idle come first, and joins last.");
            insights_field(insights, "idle_wait_time_s", "Cores idle", UNIT_SECONDS);
            insights_field(insights, "wait_time_s", "Wait time", UNIT_SECONDS);
            insights_field(insights, "threads", "Threads", UNIT_COUNT);
            insights_field(insights, "wait_kind", "Kind", UNIT_TEXT);
            insights_field(insights, "object", "Object", UNIT_TEXT);
            insights_field(insights, "function", "Caller", UNIT_TEXT);
        }
        insights_number(insights, seconds(group->idle_ns));
        insights_number(insights, seconds(group->total_ns));
        insights_number(insights, group->thread_count);
        insights_text(insights, wait_kind_names[group->state]);
        insights_text(insights, group->object);
        insights_text(insights, caller_of(threading, group));
    }
}

static void list_spins(const Threading *threading)
{
    Insights *insights = threading->insights;
    const GArray *groups = threading->tally.groups;
    for (guint i = 0, count = 0; i < groups->len && count < TOP_SPINS; i++) {
        const WaitGroup *group = &g_array_index(groups, WaitGroup, i);
        if (group->state != THREAD_SPINNING ||
            share_of(group->total_ns, threading->cpu_ns) < LISTED_SHARE)
            continue;
        if (count++ == 0) {
            insights_section(insights, "top_spins", "Top spinning", NULL);
            insights_field(insights, "spin_time_s", "Spin time", UNIT_SECONDS);
            insights_field(insights, "threads", "Threads", UNIT_COUNT);
            insights_field(insights, "runtime", "In", UNIT_TEXT);
            insights_field(insights, "function", "Caller", UNIT_TEXT);
        }
        insights_number(insights, seconds(group->total_ns));
        insights_number(insights, group->thread_count);
        insights_text(insights, spin_names[group->spin]);
        insights_text(insights, caller_of(threading, group));
    }
}

/* The first that has a caller, or else the first. NULL if there is none. */
static const WaitGroup *find_worst(const Threading *threading, unsigned state, SpinKind spin)
{
    const GArray *groups = threading->tally.groups;
    const WaitGroup *worst = NULL;
    for (guint i = 0; i < groups->len; i++) {
        const WaitGroup *group = &g_array_index(groups, WaitGroup, i);
        if (group->state != state || group->spin != spin)
            continue;
        if (group->caller != NO_INDEX && (!worst || 2 * group->total_ns > worst->total_ns))
            return group;
        worst = worst ?: group;
    }
    return worst;
}

/* ", most of all on OBJECT in CALLER", as far as those are known. */
static const char *place_text(const Threading *threading, const WaitGroup *group)
{
    const char *caller = caller_of(threading, group);
    bool has_object =
        group && group->object && group->state != WAIT_SLEEP && group->state != WAIT_BARRIER;
    if (!caller && !has_object)
        return "";
    return insights_format(threading->insights, ", most of all%s%s%s%s", has_object ? " on " : "",
                           has_object ? group->object : "", caller ? " in " : "", caller ?: "");
}

static const char *command_for(const Threading *threading, WaitKind kind)
{
    return insights_report_command(threading->insights,
                                   insights_format(threading->insights,
                                                   "top-down --filter wait_kind=%s",
                                                   wait_kind_names[kind]),
                                   NULL);
}

static bool is_notable(const Threading *threading, uint64_t ns)
{
    return share_of(ns, threading->span_ns) >= 0.05;
}

static void advise_on_locks(const Threading *threading)
{
    uint64_t ns = threading->tally.idle_ns[WAIT_LOCK];
    double share = share_of(ns, ns + threading->cpu_ns);
    if (share <= LOCK_SHARE || !is_notable(threading, ns))
        return;
    const WaitGroup *worst = find_worst(threading, WAIT_LOCK, SPIN_NONE);
    bool is_gil = worst && g_strcmp0(worst->object, OBJECT_PYTHON_GIL) == 0;
    insights_find(
        threading->insights,
        (Finding){
            "lock-contention", "Threads queue for a lock while cores stand idle",
            insights_format(threading->insights,
                            "They waited %s for locks, against %s of CPU time%s.",
                            time_text(threading, ns), time_text(threading, threading->cpu_ns),
                            place_text(threading, worst)),
            "over 10% of the two together",
            is_gil
                ? "Only one thread runs Python at a time: use processes, or a free-threaded build."
                : "Do less while holding the lock, or give each thread or each part of the data "
                  "its own.",
            command_for(threading, WAIT_LOCK)});
}

static void advise_on_preemption(const Threading *threading)
{
    uint64_t ns = threading->tally.total_ns[WAIT_PREEMPTED];
    double ready = share_of(ns + threading->cpu_ns, threading->span_ns);
    bool is_own = threading->cpus_allowed > 0 && ready > CROWDED_RATIO * threading->cpus_allowed;
    /* Of a thread that mostly sleeps, much of the little ready time goes to waking up. */
    if (share_of(ns, ns + threading->cpu_ns) <= (is_own ? PREEMPTED_SHARE : CONTENDED_SHARE) ||
        share_of(ns, threading->span_ns) <= STALL_SHARE)
        return;
    insights_find(
        threading->insights,
        (Finding){
            is_own ? "oversubscription" : "cpu-contention",
            is_own ? "More threads want to run than there are CPUs"
                   : "Threads were ready but got no CPU",
            insights_format(
                threading->insights,
                "They waited %s for a CPU%s. On average %.1f were ready, with %.3g CPUs allowed.",
                time_text(threading, ns),
                place_text(threading, find_worst(threading, WAIT_PREEMPTED, SPIN_NONE)), ready,
                threading->cpus_allowed),
            is_own ? "over 20% of the time that threads were ready to run"
                   : "over 40% of the time that threads were ready, and 25% of the elapsed time",
            is_own ? "Start no more busy threads than there are CPUs, counting those of libraries."
                   : "Look for other programs on these CPUs, a CPU quota, bursts of threads, or "
                     "threads bound to one CPU.",
            is_own ? command_for(threading, WAIT_PREEMPTED)
                   : insights_report_command(threading->insights, "timeline", NULL)});
}

static void advise_on_imbalance(const Threading *threading)
{
    uint64_t blocked_ns = threading->tally.idle_ns[WAIT_BARRIER];
    uint64_t spin_ns = threading->tally.spin_ns[SPIN_OPENMP];
    double share = share_of(blocked_ns + spin_ns, blocked_ns + threading->cpu_ns);
    if (share <= IMBALANCE_SHARE || !is_notable(threading, blocked_ns + spin_ns))
        return;
    const WaitGroup *worst = spin_ns > blocked_ns
                                 ? find_worst(threading, THREAD_SPINNING, SPIN_OPENMP)
                                 : find_worst(threading, WAIT_BARRIER, SPIN_NONE);
    insights_find(
        threading->insights,
        (Finding){
            "imbalance", "Threads run out of work and wait for the rest",
            insights_format(threading->insights,
                            "They slept %s at barriers and spent %s inside OpenMP%s.",
                            time_text(threading, blocked_ns), time_text(threading, spin_ns),
                            place_text(threading, worst)),
            "over 15% of the CPU time and the sleep at barriers together",
            "Share the work more evenly, as with schedule(dynamic), and shorten the serial parts.",
            insights_report_command(threading->insights, "timeline", NULL)});
}

static void advise_on_spinning(const Threading *threading, SpinKind kind)
{
    uint64_t ns = threading->tally.spin_ns[kind];
    double share = share_of(ns, threading->cpu_ns);
    bool is_mpi = kind == SPIN_MPI;
    if (share <= (is_mpi ? MPI_SHARE : SPIN_SHARE) || !is_notable(threading, ns))
        return;
    insights_find(
        threading->insights,
        (Finding){
            is_mpi ? "mpi-waiting" : "spinning",
            is_mpi ? "Ranks spin while they wait for each other"
                   : "Threads spin in place of working",
            insights_format(threading->insights, "That took %s, or %s of the CPU time%s.",
                            time_text(threading, ns), share_text(threading, share),
                            place_text(threading, find_worst(threading, THREAD_SPINNING, kind))),
            is_mpi ? "over 25% of the CPU time" : "over 10% of the CPU time",
            is_mpi ? "Balance the ranks, or overlap messages with computing."
                   : "Hold the spin lock for less time, or use a mutex, which gives up the CPU.",
            insights_report_command(
                threading->insights,
                is_mpi ? "ranks --metric cpu_time_s" : "top-down --metric spin_time_s", NULL)});
}

/* Some thread of most programs waits all the time, so these matter only when none is working. */
static bool advise_on_stall(const Threading *threading, WaitKind kind, Finding finding)
{
    const WaitTally *tally = &threading->tally;
    double ready =
        share_of(threading->cpu_ns + tally->total_ns[WAIT_PREEMPTED], threading->span_ns);
    if (ready >= STALLED_CPUS * MIN(threading->cpus_allowed ?: 1, 1) ||
        share_of(tally->idle_ns[kind], threading->span_ns) <= STALL_SHARE)
        return false;
    finding.evidence = insights_format(
        threading->insights, "Threads waited %s%s. The program kept %.2f CPUs busy.",
        time_text(threading, tally->idle_ns[kind]),
        place_text(threading, find_worst(threading, kind, SPIN_NONE)),
        share_of(threading->cpu_ns, threading->span_ns));
    finding.threshold = "over 25% of the elapsed time, with under 0.75 threads ready to run";
    finding.command = command_for(threading, kind);
    insights_find(threading->insights, finding);
    return true;
}

static void advise(const Threading *threading)
{
    advise_on_locks(threading);
    advise_on_imbalance(threading);
    advise_on_spinning(threading, SPIN_LOCK);
    advise_on_spinning(threading, SPIN_MPI);
    advise_on_preemption(threading);
    bool is_explained = advise_on_stall(
        threading, WAIT_IO,
        (Finding){"io-wait", "The program stands still for input or output",
                  .next_step =
                      "Speed up the other end, move more data at a time, or compute meanwhile."});
    is_explained |= advise_on_stall(
        threading, WAIT_SLEEP,
        (Finding){"sleeping", "The program stands still in sleeps",
                  .next_step = "Wait for the event itself in place of a fixed time."});
    if (!is_explained && !threading->insights->findings->len)
        advise_on_stall(threading, WAIT_CONDITION,
                        (Finding){"starved", "Threads wait to be given work",
                                  .next_step = "Find what signals them, and why it is late."});
}

void explain_threading(Insights *insights)
{
    Utilization utilization = {0};
    if (!insights->selection->measured[0] ||
        !utilization_measure(&utilization, insights->selection, NULL))
        return;
    Threading threading = {insights, .span_ns = utilization.span_ns,
                           .cpus_allowed = utilization.cpus_allowed};
    utilization_clear(&utilization);
    wait_tally_take(&threading.tally, insights->selection);
    const uint64_t *total_ns = threading.tally.total_ns;
    threading.cpu_ns = total_ns[THREAD_RUNNING] + total_ns[THREAD_SPINNING];
    for (WaitKind kind = 0; kind < WAIT_PREEMPTED; kind++)
        threading.blocked_ns += total_ns[kind];
    list_times(&threading);
    list_waits(&threading);
    list_spins(&threading);
    /* A filter takes away the work that the waits are weighed against. */
    if ((double)threading.span_ns >= ADVICE_MIN_NS && !insights->selection->query->filters)
        advise(&threading);
    wait_tally_clear(&threading.tally);
}
