#include <math.h>

#include "format/heap.h"
#include "query/insights/explainers.h"

enum { ALLOCATED, PEAK, LEAKED, ALLOCATIONS }; /* the analysis's columns */
enum { TOP_ROWS = 5, CHURN_MIN_COUNT = 500000 };
static const double churn_min_per_second = 1e6;
static const double churn_min_turnover = 10;

static double value_of(const Selection *selection, const Weights *weights, int column)
{
    return selection->measured[column] ? (double)weights->column[column] : NAN;
}

static double sum_of_facts(const Profile *profile, const char *key)
{
    double sum = 0;
    for (StreamIndex i = 0; i < profile->stream_count; i++)
        sum += g_ascii_strtod(g_hash_table_lookup(profile->streams[i].info, key) ?: "", NULL);
    return sum;
}

static bool has_note(const Profile *profile, const char *prefix)
{
    for (uint32_t i = 0; i < profile->note_count; i++) {
        if (g_str_has_prefix(profile->notes[i].code, prefix))
            return true;
    }
    return false;
}

/* Where it was killed, left running or no longer recorded, what it would free was not seen. */
static bool ran_to_its_end(const Profile *profile)
{
    if (has_note(profile, NOTE_HEAP_UNFINISHED) || has_note(profile, NOTE_HEAP_SANDBOXED))
        return false;
    for (StreamIndex i = 0; i < profile->stream_count; i++) {
        if (profile->streams[i].signal)
            return false;
    }
    return true;
}

static void add_total(Insights *insights, int column, const char *remark)
{
    const Selection *selection = insights->selection;
    const Metric *metric = selection->analysis->columns[column];
    if (!selection->measured[column])
        remark = selection->measured[ALLOCATED] ? "known only once a recording has ended properly"
                                                : "no process had the agent";
    insights_measure(insights,
                     (Measure){metric->key, metric->title, metric_unit(metric),
                               value_of(selection, &selection->total, column), .remark = remark});
}

static const char *describe_peak(Insights *insights)
{
    const Profile *profile = insights->selection->profile;
    if (profile->stream_count > 1)
        return "the sum of each rank's own peak";
    double at_s = sum_of_facts(profile, INFO_HEAP_PEAK_AT);
    return insights_format(insights, "at %s", insights_figure(insights, at_s, UNIT_SECONDS));
}

static void add_totals(Insights *insights)
{
    const Selection *selection = insights->selection;
    double recorded = sum_of_facts(selection->profile, INFO_HEAP_RECORDED);
    bool is_whole = recorded >= (double)selection->unfiltered.column[ALLOCATIONS];
    insights_section(insights, "memory", "Memory", NULL);
    add_total(insights, ALLOCATED, NULL);
    add_total(insights, PEAK, describe_peak(insights));
    add_total(insights, LEAKED,
              ran_to_its_end(selection->profile) ? NULL : "in use when the run was cut off");
    add_total(insights, ALLOCATIONS,
              is_whole ? "every one recorded"
                       : insights_format(insights, "estimated from %s",
                                         insights_figure(insights, recorded, UNIT_COUNT)));
}

/* What is charged to one function. */
typedef struct {
    const char *function;
    uint64_t weight;
} Blame;

/* std::allocator and strdup say nothing of who wanted the memory, so their caller gets it. */
static FunctionIndex find_asker(const Selection *selection, const bool *is_standard,
                                StackIndex stack)
{
    const ViewNode *nodes = selection->view.nodes;
    FunctionIndex innermost = NO_INDEX;
    for (ViewIndex at = selection->view.innermost[stack]; at >= WALK_END_LIMIT;
         at = nodes[at].parent) {
        FunctionIndex function = selection->profile->frames[nodes[at].frame].function;
        innermost = innermost == NO_INDEX ? function : innermost;
        if (!is_standard[function] && nodes[at].parent >= WALK_END_LIMIT) /* not _start */
            return function;
    }
    return innermost;
}

static int heaviest_first(const void *left, const void *right)
{
    const Blame *a = left, *b = right;
    return (a->weight < b->weight) - (a->weight > b->weight) ?: strcmp(a->function, b->function);
}

/* Of Blame, heaviest first. `is_counted` is by process, or NULL for all. */
static GArray *blame(const Selection *selection, int column, const bool *is_counted)
{
    const Profile *profile = selection->profile;
    g_autofree uint64_t *by_stack = g_new0(uint64_t, MAX(profile->stack_count, WALK_END_LIMIT));
    for (SelectedRow row = {0}; selection_next(selection, &row);) {
        if (row.column == column &&
            (!is_counted || is_counted[profile->threads[row.thread].process]))
            by_stack[row.stack] += row.weight;
    }
    g_autofree bool *is_standard = find_standard_functions(profile);
    g_autofree uint64_t *by_function = g_new0(uint64_t, profile->function_count + 1);
    for (StackIndex i = 0; i < profile->stack_count; i++) {
        FunctionIndex asker = by_stack[i] ? find_asker(selection, is_standard, i) : NO_INDEX;
        by_function[MIN(asker, profile->function_count)] += by_stack[i];
    }
    GArray *blames = g_array_new(false, false, sizeof(Blame));
    for (FunctionIndex i = 0; i <= profile->function_count; i++) {
        const char *name = i < profile->function_count ? profile->functions[i].name : "[unknown]";
        if (by_function[i])
            g_array_append_vals(blames, &(Blame){name, by_function[i]}, 1);
    }
    g_array_sort(blames, heaviest_first);
    return blames;
}

static void add_top(Insights *insights, int column, const char *key, const char *title)
{
    const Selection *selection = insights->selection;
    const Metric *metric = selection->analysis->columns[column];
    g_autoptr(GArray) blames = blame(selection, column, NULL);
    if (!blames->len)
        return;
    insights_section(insights, key, title,
                     "What a standard library allocates counts for its caller.");
    insights_field(insights, "function", "Function", UNIT_TEXT);
    insights_field(insights, metric->key, metric->title, UNIT_BYTES);
    insights_field(insights, "share", "Share", UNIT_SHARE);
    for (guint i = 0; i < MIN(blames->len, TOP_ROWS); i++) {
        Blame row = g_array_index(blames, Blame, i);
        insights_text(insights, row.function);
        insights_number(insights, (double)row.weight);
        insights_number(insights, share_of(row.weight, selection->total.column[column]));
    }
}

/* Runtimes keep a few megabytes to the end. */
static bool is_notable_leak(uint64_t leaked, uint64_t peak)
{
    double share = share_of(leaked, peak);
    return (leaked >= 1000000 && share >= 0.25) || (leaked >= 5000000 && share >= 0.01);
}

/* Each process is judged alone: what many short ones keep until they exit adds up to no leak.
 * Returns what those that it marks never freed. */
static uint64_t mark_leaking(const Selection *selection, bool *is_leaking)
{
    const Profile *profile = selection->profile;
    g_autofree Weights *by_process = g_new0(Weights, profile->process_count);
    uint64_t peak = 0, leaked = 0;
    for (SelectedRow row = {0}; selection_next(selection, &row);) {
        uint64_t *own = by_process[profile->threads[row.thread].process].column;
        if (row.column >= 0)
            own[row.column] += row.weight;
        peak = MAX(peak, own[PEAK]);
    }
    for (ProcessIndex i = 0; i < profile->process_count; i++) {
        is_leaking[i] = is_notable_leak(by_process[i].column[LEAKED], peak);
        leaked += is_leaking[i] ? by_process[i].column[LEAKED] : 0;
    }
    return leaked;
}

static const char *name_leaking(Insights *insights, const bool *is_leaking)
{
    const Profile *profile = insights->selection->profile;
    const char *name = NULL;
    unsigned count = 0, process_count = 0;
    for (ProcessIndex i = 0; i < profile->process_count; i++) {
        process_count += profile->processes[i].pid != 0;
        count += is_leaking[i];
        name = is_leaking[i] ? profile->processes[i].name : name;
    }
    if (count > 1)
        return insights_format(insights, " in %u processes", count);
    return process_count > 1 ? insights_format(insights, " in %s", name) : "";
}

static void find_leak(Insights *insights)
{
    const Selection *selection = insights->selection;
    g_autofree bool *is_leaking = g_new0(bool, selection->profile->process_count);
    uint64_t leaked = mark_leaking(selection, is_leaking);
    if (!leaked || !ran_to_its_end(selection->profile) ||
        has_note(selection->profile, NOTE_HEAP_APART))
        return;
    g_autoptr(GArray) blames = blame(selection, LEAKED, is_leaking);
    Blame most = g_array_index(blames, Blame, 0);
    insights_find(
        insights,
        (Finding){
            "memory-leak", "Memory is never freed",
            insights_format(insights, "%s was never freed%s, and %s allocated %s of it.",
                            figure_bytes(leaked).text, name_leaking(insights, is_leaking),
                            most.function, figure_bytes(most.weight).text),
            "in one process, 1 MB and 25% of the peak, or 5 MB and 1%",
            "See who asked for it. It matters if the heap keeps growing, and not if the "
            "program keeps it until exit on purpose.",
            insights_report_command(insights, "callers --metric leaked_bytes", most.function)});
}

static void find_churn(Insights *insights)
{
    const Profile *profile = insights->selection->profile;
    const uint64_t *total = insights->selection->total.column;
    double rate = 1e9 * share_of(total[ALLOCATIONS], profile->elapsed_ns * profile->stream_count);
    if (total[ALLOCATIONS] < CHURN_MIN_COUNT || rate < churn_min_per_second ||
        share_of(total[ALLOCATED], total[PEAK]) < churn_min_turnover)
        return;
    g_autoptr(GArray) blames = blame(insights->selection, ALLOCATIONS, NULL);
    Blame most = g_array_index(blames, Blame, 0);
    insights_find(
        insights,
        (Finding){
            "allocation-churn", "Many short-lived allocations",
            insights_format(insights,
                            "The program made %s allocations a second, %s of them in %s, and "
                            "allocated %s for a peak of %s.",
                            figure_magnitude((uint64_t)rate).text,
                            figure_share(share_of(most.weight, total[ALLOCATIONS])).text,
                            most.function, figure_bytes(total[ALLOCATED]).text,
                            figure_bytes(total[PEAK]).text),
            "over a million a second, and over 10 times the peak",
            "Reuse those blocks, reserve their room once, or keep them on the stack.",
            insights_report_command(insights, "callers --metric allocations", most.function)});
}

void explain_memory(Insights *insights)
{
    add_totals(insights);
    add_top(insights, PEAK, "peak", "In use at the peak");
    add_top(insights, LEAKED, "leaks", "Never freed");
    find_leak(insights);
    find_churn(insights);
}
