#include "query/spans.h"

#include "query/pauses.h"

enum { KIND_COUNT = INTERVAL_USER_EVENT - INTERVAL_TASK + 1 };

static const LabelKey labels[KIND_COUNT] = {LABEL_TASK, LABEL_FRAME, LABEL_REGION,
                                            LABEL_USER_EVENT};

typedef struct {
    const Selection *selection;
    TimeSpan range;
    GArray *pauses;
    bool *process_passes;
    GArray *totals;
    GHashTable *rows[KIND_COUNT]; /* from a name to 1 + its index in `totals` */
} Tally;

/* Frames and regions are of a whole process. */
static bool passes(const Tally *tally, const ProfileInterval *span)
{
    const Selection *selection = tally->selection;
    uint64_t end_ns = span->start_ns + span->duration_ns;
    if (span->kind < INTERVAL_TASK || span->kind > INTERVAL_USER_EVENT || !span->count ||
        span->start_ns > tally->range.to_ns || end_ns < tally->range.from_ns)
        return false;
    if (span->thread == NO_INDEX)
        return !selection->query->filters;
    if (span->kind == INTERVAL_FRAME || span->kind == INTERVAL_REGION)
        return tally->process_passes[selection->profile->threads[span->thread].process];
    return selection->thread_passes[span->thread];
}

static double recorded_ns(const Tally *tally, uint64_t from_ns, uint64_t to_ns)
{
    return (double)(to_ns - from_ns - pauses_overlap(tally->pauses, from_ns, to_ns));
}

static TimeSpan cut_to_range(const Tally *tally, const ProfileInterval *span)
{
    return (TimeSpan){MAX(span->start_ns, tally->range.from_ns),
                      MIN(span->start_ns + span->duration_ns, tally->range.to_ns)};
}

static void add_span(Tally *tally, const ProfileInterval *span)
{
    unsigned kind = span->kind - INTERVAL_TASK;
    guint row = GPOINTER_TO_UINT(g_hash_table_lookup(tally->rows[kind], span->name));
    if (!row) {
        g_array_append_vals(tally->totals,
                            &(SpanTotal){KEY_LABEL + labels[kind], .name = span->name}, 1);
        row = tally->totals->len;
        g_hash_table_insert(tally->rows[kind], (char *)span->name, GUINT_TO_POINTER(row));
    }
    TimeSpan part = cut_to_range(tally, span);
    double share = 1;
    if (part.to_ns - part.from_ns < span->duration_ns)
        share = recorded_ns(tally, part.from_ns, part.to_ns) /
                MAX(recorded_ns(tally, span->start_ns, span->start_ns + span->duration_ns), 1);
    SpanTotal *total = &g_array_index(tally->totals, SpanTotal, row - 1);
    double count = span->count > 1 ? (double)span->count * share : share > 0;
    total->time_ns += (double)span->busy_ns * share;
    total->count += count;
    total->summed_count += span->count > 1 ? count : 0;
}

static void draw_span(const Tally *tally, const ProfileInterval *span, SpanTotal *total,
                      uint32_t bin_count)
{
    TimeSpan part = cut_to_range(tally, span);
    double bin_ns = (double)MAX(tally->range.to_ns - tally->range.from_ns, 1) / bin_count;
    double from = (double)(part.from_ns - tally->range.from_ns) / bin_ns;
    double to = (double)(part.to_ns - tally->range.from_ns) / bin_ns;
    double density =
        span->count > 1 ? (double)span->busy_ns / (double)MAX(span->duration_ns, 1) : 1;
    for (uint32_t bin = MIN((uint32_t)from, bin_count - 1); bin <= to && bin < bin_count; bin++) {
        total->bins[bin] += density * (MIN(to, bin + 1) - MAX(from, bin));
        total->is_touched[bin] = true;
    }
}

static void draw_spans(Tally *tally, uint32_t bin_count, unsigned max_binned)
{
    const Profile *profile = tally->selection->profile;
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        g_hash_table_remove_all(tally->rows[kind]);
        for (guint i = 0; i < MIN(tally->totals->len, max_binned); i++) {
            SpanTotal *total = &g_array_index(tally->totals, SpanTotal, i);
            if (total->key != KEY_LABEL + labels[kind])
                continue;
            total->bins = g_new0(double, bin_count);
            total->is_touched = g_new0(bool, bin_count);
            g_hash_table_insert(tally->rows[kind], (char *)total->name, total);
        }
    }
    for (uint32_t i = 0; i < profile->interval_count; i++) {
        const ProfileInterval *span = &profile->intervals[i];
        SpanTotal *total =
            passes(tally, span)
                ? g_hash_table_lookup(tally->rows[span->kind - INTERVAL_TASK], span->name)
                : NULL;
        if (total)
            draw_span(tally, span, total, bin_count);
    }
}

static int compare_totals(const void *left, const void *right)
{
    const SpanTotal *a = left, *b = right;
    return (a->time_ns < b->time_ns) - (a->time_ns > b->time_ns) ?: strcmp(a->name, b->name);
}

static void total_clear(void *data)
{
    g_free(((SpanTotal *)data)->bins);
    g_free(((SpanTotal *)data)->is_touched);
}

GArray *spans_add_up(const Selection *selection, uint32_t bin_count, unsigned max_binned)
{
    const Profile *profile = selection->profile;
    g_autoptr(GArray) pauses = pauses_find(profile);
    g_autofree bool *process_passes = g_new0(bool, profile->process_count + 1);
    for (ThreadIndex i = 0; i < profile->thread_count; i++)
        process_passes[profile->threads[i].process] |= selection->thread_passes[i];
    Tally tally = {selection, query_span(selection->query, profile), pauses, process_passes,
                   .totals = g_array_new(false, false, sizeof(SpanTotal))};
    g_array_set_clear_func(tally.totals, total_clear);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        tally.rows[kind] = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < profile->interval_count; i++) {
        if (passes(&tally, &profile->intervals[i]))
            add_span(&tally, &profile->intervals[i]);
    }
    g_array_sort(tally.totals, compare_totals);
    if (bin_count)
        draw_spans(&tally, bin_count, max_binned);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        g_hash_table_unref(tally.rows[kind]);
    return tally.totals;
}
