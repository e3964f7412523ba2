#include "query/selection.h"

#include "format/error.h"
#include "format/waits.h"
#include "query/filters.h"

enum { ROWS_AHEAD = 16 };

static uint8_t *find_roots(const Profile *profile)
{
    uint8_t *roots = g_new(uint8_t, profile->stack_count);
    for (StackIndex i = 0; i < profile->stack_count; i++)
        roots[i] = i < WALK_END_LIMIT ? i : roots[profile->stacks[i].parent];
    return roots;
}

/* An import may lack all that the analysis shows. Then its first event with samples stands in. */
static EventIndex find_stand_in(const Selection *selection)
{
    const Profile *profile = selection->profile;
    EventIndex first = NO_INDEX;
    for (EventIndex i = profile_fact(profile, INFO_IMPORTED) ? profile->event_count : 0; i-- > 0;) {
        if (!selection->events[i].all_samples)
            continue;
        if (analysis_column_of(selection->analysis, &profile->events[i]) >= 0)
            return NO_INDEX;
        first = i;
    }
    return first;
}

/* perf opens an event once for each kind of core: cpu_core/cycles/ and cpu_atom/cycles/. */
static bool is_same_on_another_core(const ProfileEvent *a, const ProfileEvent *b)
{
    return strchr(a->name, '/') && g_strcmp0(strchr(a->name, '/'), strchr(b->name, '/')) == 0;
}

static bool assign_columns(Selection *selection, GError **error)
{
    const Profile *profile = selection->profile;
    selection->analysis = selection->query->analysis ?: analysis_of(profile);
    EventIndex only = selection->query->event ? NO_INDEX : find_stand_in(selection);
    selection->has_stand_in = only != NO_INDEX;
    if (selection->query->event && !event_find(profile, selection->query->event, &only, error))
        return false;
    if (only != NO_INDEX) {
        selection->event_metric = metric_of_event(&profile->events[only]);
        const char *asked = selection->query->analysis ? NULL : selection->query->metric;
        if (asked && g_ascii_strcasecmp(asked, selection->event_metric.key) != 0)
            return fail(error, ERROR_USAGE,
                        "the event %s is shown alone, and has no metric '%s'; leave out --metric, "
                        "and choose what to show with --event",
                        profile->events[only].name, asked);
        selection->event_analysis =
            (Analysis){selection->analysis->name, 1, .columns = {&selection->event_metric}};
        selection->analysis = &selection->event_analysis;
    } else if (selection->query->metric) {
        if (!analysis_rank_by(selection->analysis, selection->query->metric,
                              &selection->event_analysis, error))
            return false;
        selection->analysis = &selection->event_analysis;
    }
    for (EventIndex i = 0; i < MIN(profile->event_count, UINT8_MAX + 1); i++) {
        bool joins = selection->has_stand_in && i != only &&
                     is_same_on_another_core(&profile->events[only], &profile->events[i]);
        if (joins && !selection->joint_title)
            selection->event_metric.title = selection->joint_title =
                g_strconcat("*", strchr(profile->events[i].name, '/'), NULL);
        int column = only == NO_INDEX || only == i || joins
                         ? analysis_column_of(selection->analysis, &profile->events[i])
                         : -1;
        selection->column_of_event[i] = column;
        selection->is_span[i] = strcmp(profile->events[i].metric, METRIC_WAIT_TIME) == 0;
        if (column >= 0)
            selection->measured[column] |=
                !event_is_count(&profile->events[i]) || selection->events[i].all_samples;
    }
    return true;
}

static void find_parts(Selection *selection)
{
    const Analysis *analysis = selection->analysis;
    for (unsigned i = 0; i < analysis->column_count; i++) {
        const Metric *metric = analysis->columns[i];
        int whole = metric->part_of
                        ? analysis_column_of(analysis, &(ProfileEvent){.metric = metric->part_of})
                        : -1;
        if (whole < 0)
            continue;
        selection->has_parts = true;
        selection->measured[i] = selection->measured[whole];
        selection->parts[whole] = (MetricPart){
            (int)i, metric->find_stacks ? metric->find_stacks(selection->profile) : NULL,
            metric->find_labels ? metric->find_labels(selection->profile) : NULL};
    }
}

/* No event has a part's total. It must be called before the filters are applied. */
static void add_up_parts(Selection *selection)
{
    const Query *query = selection->query;
    Weights all = {0};
    selection->query = &(Query){.cancelled = query->cancelled};
    g_autofree bool *passes = g_new(bool, selection->profile->thread_count + 1);
    selection->thread_passes = memset(passes, true, selection->profile->thread_count);
    for (SelectedRow row = {0}; selection_next(selection, &row);)
        weights_add_row(&all, &row);
    selection->thread_passes = NULL;
    selection->query = query;
    for (unsigned i = 0; i < selection->analysis->column_count; i++)
        selection->unfiltered.column[i] =
            selection->analysis->columns[i]->part_of ? all.column[i] : 0;
}

static void scale_events(Selection *selection)
{
    const Profile *profile = selection->profile;
    for (const ChunkView *at = profile->chunks; at < profile->chunks + profile->chunk_count; at++) {
        const SampleChunk *rows = at->columns;
        for (uint32_t i = 0; i < at->count; i++) {
            EventTotal *event = &selection->events[rows->event[i]];
            event->all_weight += rows->weight[i];
            event->all_samples += selection_samples_at(selection, rows, i);
            if (rows->time_ns[i] == NO_TIME)
                event->timeless_weight += rows->weight[i];
        }
    }
    for (EventIndex i = 0; i < MIN(profile->event_count, UINT8_MAX + 1); i++) {
        const ProfileEvent *event = &profile->events[i];
        /* The counter of a partial result was last read before its last samples were taken. */
        bool scaled = event_is_count(event) && event->count && selection->events[i].all_weight &&
                      !profile->partial;
        selection->events[i].scale =
            scaled ? share_of(event->count, selection->events[i].all_weight) : 1;
    }
}

static void add_up_selected(Selection *selection)
{
    for (SelectedRow row = {0}; selection_next(selection, &row);) {
        /* Stacks come in no order, so each would miss the cache. */
        const ChunkView *chunk = &selection->profile->chunks[row.next_chunk];
        if (row.next_row + ROWS_AHEAD < chunk->count)
            __builtin_prefetch(
                &selection->by_stack[chunk->columns->stack[row.next_row + ROWS_AHEAD]], 1);
        weights_add_row(&selection->by_stack[row.stack], &row);
        weights_add_row(&selection->total, &row);
        selection->events[row.event].samples += row.samples;
        selection->events[row.event].weight += row.weight;
    }
}

/* Returns the weight that has no time. */
static uint64_t add_up_unfiltered(Selection *selection)
{
    uint64_t timeless = 0;
    for (EventIndex i = 0; i < MIN(selection->profile->event_count, UINT8_MAX + 1); i++) {
        const EventTotal *event = &selection->events[i];
        int column = selection->column_of_event[i];
        if (column < 0)
            continue;
        selection->unfiltered.column[column] +=
            (uint64_t)((double)event->all_weight * event->scale);
        selection->unfiltered.samples += event->all_samples;
        timeless += column == 0 ? event->timeless_weight : 0;
    }
    return timeless;
}

static void remark_on_narrowing(Selection *selection, const char *narrowing)
{
    const Query *query = selection->query;
    uint64_t timeless_weight = add_up_unfiltered(selection);
    double timeless = share_of(timeless_weight, selection->unfiltered.column[0]);
    if (query->has_time_range && timeless >= 0.01)
        g_ptr_array_add(selection->remarks,
                        g_strdup_printf("%.1f%% of the run's %s has no time stamp, so no time "
                                        "range includes it; leave the range out to see it",
                                        100 * timeless, selection->analysis->columns[0]->title));
    if (weights_any(&selection->total) || !weights_any(&selection->unfiltered))
        return;
    g_autofree char *remedy =
        query->has_time_range && query->from_ns >= selection->profile->elapsed_ns
            ? g_strdup_printf("the run lasted %.3f s", (double)selection->profile->elapsed_ns / 1e9)
            : g_strdup("widen or remove a filter");
    g_ptr_array_add(selection->remarks,
                    g_strdup_printf("no samples match %s; %s", narrowing, remedy));
}

Selection *selection_new(const Profile *profile, const Query *query, GError **error)
{
    g_autoptr(Selection) selection = g_new0(Selection, 1);
    selection->profile = profile;
    selection->query = query;
    selection->events = g_new0(EventTotal, profile->event_count);
    selection->by_stack = g_new0(Weights, profile->stack_count);
    selection->remarks = g_ptr_array_new_with_free_func(g_free);
    selection->root_of = find_roots(profile);
    if (!stack_view_init(&selection->view, profile, query, error))
        return NULL;
    scale_events(selection);
    if (!assign_columns(selection, error))
        return NULL;
    find_parts(selection);
    if (selection->has_parts && (query->filters || query->has_time_range))
        add_up_parts(selection);
    filters_apply(selection);
    add_up_selected(selection);

    g_autofree char *narrowing = query_describe(query);
    if (narrowing)
        remark_on_narrowing(selection, narrowing);
    else
        selection->unfiltered = selection->total;
    return query_goes_on(query, error) ? g_steal_pointer(&selection) : NULL;
}

void selection_free(Selection *selection)
{
    stack_view_clear(&selection->view);
    g_ptr_array_unref(selection->remarks);
    g_free(selection->events);
    g_free(selection->by_stack);
    g_free(selection->thread_passes);
    g_free(selection->stack_passes);
    g_free(selection->cpu_passes);
    g_free(selection->labels_pass);
    for (unsigned i = 0; i < MAX_COLUMNS; i++) {
        g_free(selection->parts[i].stacks);
        g_free(selection->parts[i].labels);
    }
    g_free(selection->root_of);
    g_free(selection->joint_title);
    g_free(selection);
}

uint64_t event_total_count(const Selection *selection, EventIndex event)
{
    bool is_whole = !selection->query->filters && !selection->query->has_time_range &&
                    !selection->profile->partial;
    uint64_t counter = selection->profile->events[event].count;
    return is_whole && counter ? counter : selection->events[event].weight;
}
