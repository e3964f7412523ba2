#include "query/pauses.h"

typedef struct {
    uint64_t time_ns;
    StreamIndex stream;
    int step; /* 1 where a pause begins, -1 where it ends */
} Edge;

static int compare_edges(const void *left, const void *right)
{
    const Edge *a = left, *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns) ?: b->step - a->step;
}

static GArray *find_edges(const Profile *profile)
{
    GArray *edges = g_array_new(false, false, sizeof(Edge));
    for (uint32_t i = 0; i < profile->interval_count; i++) {
        const ProfileInterval *pause = &profile->intervals[i];
        if (pause->kind != INTERVAL_PAUSE || pause->start_ns >= profile->elapsed_ns)
            continue;
        uint64_t length = MIN(pause->duration_ns, profile->elapsed_ns - pause->start_ns);
        Edge both[] = {{pause->start_ns, pause->stream, 1},
                       {pause->start_ns + length, pause->stream, -1}};
        g_array_append_vals(edges, both, 2);
    }
    g_array_sort(edges, compare_edges);
    return edges;
}

GArray *pauses_find(const Profile *profile)
{
    GArray *pauses = g_array_new(false, false, sizeof(TimeSpan));
    g_autoptr(GArray) edges = find_edges(profile);
    g_autofree int *open = g_new0(int, profile->stream_count + 1);
    uint32_t paused_streams = 0;
    TimeSpan span = {0};
    for (unsigned i = 0; i < edges->len; i++) {
        const Edge *edge = &g_array_index(edges, Edge, i);
        open[edge->stream] += edge->step;
        if (edge->step > 0 && open[edge->stream] == 1) {
            paused_streams++;
            span.from_ns = edge->time_ns;
        } else if (open[edge->stream] == 0 && paused_streams-- == profile->stream_count) {
            span.to_ns = edge->time_ns;
            g_array_append_val(pauses, span);
        }
    }
    return pauses;
}

uint64_t pauses_overlap(const GArray *pauses, uint64_t from_ns, uint64_t to_ns)
{
    const TimeSpan *spans = (const TimeSpan *)(void *)pauses->data;
    unsigned low = 0;
    for (unsigned high = pauses->len; low < high;) {
        unsigned middle = low + (high - low) / 2;
        if (spans[middle].to_ns <= from_ns)
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t sum = 0;
    for (; low < pauses->len && spans[low].from_ns < to_ns; low++)
        sum += MIN(spans[low].to_ns, to_ns) - MAX(spans[low].from_ns, from_ns);
    return sum;
}

uint64_t profile_paused_ns(const Profile *profile, TimeSpan span)
{
    g_autoptr(GArray) pauses = pauses_find(profile);
    return pauses_overlap(pauses, span.from_ns, span.to_ns);
}
