#include "query/timeline.h"

uint64_t selection_interval_ns(const Selection *selection)
{
    uint64_t longest = 0;
    for (EventIndex i = 0; i < selection->profile->event_count; i++) {
        const ProfileEvent *event = &selection->profile->events[i];
        if (strcmp(event->unit, "ns") == 0)
            longest = MAX(longest, event->period);
    }
    return longest;
}

uint64_t timeline_bin_start(const Timeline *timeline, uint32_t bin)
{
    uint64_t span = timeline->to_ns - timeline->from_ns;
    uint32_t count = timeline->bin_count;
    return timeline->from_ns + span / count * bin + span % count * bin / count;
}

double timeline_rate(const Timeline *timeline, const Track *track, uint32_t bin)
{
    return share_of(track->bins[bin],
                    timeline_bin_start(timeline, bin + 1) - timeline_bin_start(timeline, bin));
}

double timeline_state_rate(const Timeline *timeline, const Track *track, unsigned state,
                           uint32_t bin)
{
    return track->states[state]
               ? timeline_rate(timeline, &(Track){.bins = track->states[state]}, bin)
               : 0;
}

/* Fills bins backwards from the row's time. What would fall before the range goes in the first. */
static void spread(const Timeline *timeline, uint64_t *bins, const SelectedRow *row, bool is_time)
{
    uint64_t end = CLAMP(row->time_ns, timeline->from_ns, timeline->to_ns);
    double place = share_of(end - timeline->from_ns, timeline->to_ns - timeline->from_ns);
    uint32_t bin = MIN((uint32_t)(place * timeline->bin_count), timeline->bin_count - 1);
    uint64_t left = row->weight;
    for (; is_time && bin > 0; bin--) {
        uint64_t start = MIN(timeline_bin_start(timeline, bin), end);
        if (end - start >= left)
            break;
        bins[bin] += end - start;
        left -= end - start;
        end = start;
    }
    bins[bin] += left;
}

static void add_row(const Timeline *timeline, Track *track, const SelectedRow *row, bool is_time,
                    const bool *marks)
{
    track->total += row->weight;
    if (row->time_ns == NO_TIME) {
        track->timeless += row->weight;
        return;
    }
    spread(timeline, track->bins, row, is_time);
    if (!marks || (row->is_sample && !marks[row->stack]))
        return;
    uint64_t **part = row->is_sample ? &track->marked : &track->unsampled;
    *part = *part ?: g_new0(uint64_t, timeline->bin_count);
    spread(timeline, *part, row, is_time);
}

static bool is_dormant(unsigned state)
{
    return state == WAIT_SLEEP || state == WAIT_JOIN || state == WAIT_CONDITION;
}

static void add_state(const Timeline *timeline, Track *track, const SelectedRow *row,
                      unsigned state)
{
    if (state == THREAD_STATE_COUNT || row->time_ns == NO_TIME)
        return;
    if (!is_dormant(state) && !timeline->groups->has_label_keys &&
        !timeline->groups->has_frame_keys)
        track->active += row->weight;
    track->states[state] = track->states[state] ?: g_new0(uint64_t, timeline->bin_count);
    spread(timeline, track->states[state], row, true);
}

static Track *track_of(Timeline *timeline, PairIndex *numbers, const SelectedRow *row)
{
    Groups *groups = timeline->groups;
    GroupIndex group = groups_of_context(groups, row_context(row));
    if (groups->has_frame_keys)
        group = groups_of_frame(groups, group, groups->selection->view.innermost[row->stack]);
    uint32_t number = pair_index_intern(numbers, group, 0);
    if (number == timeline->tracks->len) {
        Track track = {.group = group, .bins = g_new0(uint64_t, timeline->bin_count)};
        g_array_append_val(timeline->tracks, track);
    }
    return &g_array_index(timeline->tracks, Track, number);
}

static int compare_tracks(const void *left, const void *right)
{
    const Track *a = left, *b = right;
    if (a->active != b->active)
        return a->active > b->active ? -1 : 1;
    return (a->total < b->total) - (a->total > b->total);
}

static void track_clear(void *track)
{
    g_free(((Track *)track)->bins);
    for (unsigned state = 0; state < THREAD_STATE_COUNT; state++)
        g_free(((Track *)track)->states[state]);
    g_free(((Track *)track)->marked);
    g_free(((Track *)track)->unsampled);
}

Timeline *timeline_new(const Selection *selection, const Grouping *grouping, uint32_t max_bins,
                       unsigned min_intervals, GError **error)
{
    return timeline_new_marked(selection, grouping, max_bins, min_intervals, NULL, error);
}

Timeline *timeline_new_marked(const Selection *selection, const Grouping *grouping,
                              uint32_t max_bins, unsigned min_intervals, const bool *marks,
                              GError **error)
{
    const Query *query = selection->query;
    g_autoptr(Timeline) timeline = g_new0(Timeline, 1);
    TimeSpan span = query_span(query, selection->profile);
    timeline->from_ns = span.from_ns;
    timeline->to_ns = span.to_ns;
    uint64_t least_ns = selection_interval_ns(selection) * min_intervals;
    uint64_t fitting = (timeline->to_ns - timeline->from_ns) / (least_ns ?: 1);
    timeline->bin_count = MAX(MIN(fitting, max_bins), 1);
    timeline->groups = groups_new(selection, grouping);
    timeline->all = (Track){.group = NO_INDEX, .bins = g_new0(uint64_t, timeline->bin_count)};
    timeline->tracks = g_array_new(false, false, sizeof(Track));
    g_array_set_clear_func(timeline->tracks, track_clear);

    bool is_time = selection->analysis->columns[0]->is_time;
    timeline->has_states = strcmp(selection->analysis->columns[0]->name, METRIC_WAIT_TIME) == 0;
    g_autoptr(ThreadStates) states =
        timeline->has_states ? thread_states_new(selection->profile) : NULL;
    marks = states ? NULL : marks;
    g_auto(PairIndex) numbers = {0};
    for (SelectedRow row = {0}; selection_next(selection, &row);) {
        if (states && row.column >= 0) {
            add_state(timeline, &timeline->all, &row, thread_state_of(states, &row));
            if (grouping->count && (row.column == 0 || !timeline->groups->has_label_keys))
                add_state(timeline, track_of(timeline, &numbers, &row), &row,
                          thread_state_of(states, &row));
        }
        if (row.column != 0)
            continue;
        add_row(timeline, &timeline->all, &row, is_time, marks);
        if (grouping->count)
            add_row(timeline, track_of(timeline, &numbers, &row), &row, is_time, marks);
    }
    g_array_sort(timeline->tracks, compare_tracks);
    return query_goes_on(query, error) ? g_steal_pointer(&timeline) : NULL;
}

void timeline_free(Timeline *timeline)
{
    groups_unref(timeline->groups);
    g_array_unref(timeline->tracks);
    track_clear(&timeline->all);
    g_free(timeline);
}
