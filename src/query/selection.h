/* The rows of a profile that pass a query. Every view is computed from one of these. It is not
 * changed after it is made, so any number of threads may read it. */
#pragma once

#include "query/metrics.h"
#include "query/stack_view.h"

/* One for each event of the profile. */
typedef struct {
    uint64_t samples;
    uint64_t weight;
    uint64_t all_samples;     /* before any filter */
    uint64_t all_weight;      /* likewise, and not scaled */
    uint64_t timeless_weight; /* the part of that which has no time stamp */
    /* What a plain count's weights are multiplied by, so that they add up to its counter. That
     * makes up for the time in which it had to share the hardware. Else 1. */
    double scale;
} EventTotal;

/* The column of a metric that is a part of another. Either array may be NULL. */
typedef struct {
    int column;
    uint8_t *stacks;
    uint8_t *labels;
} MetricPart;

typedef struct {
    const Profile *profile;
    const Query *query;
    const Analysis *analysis; /* with one column for the query's event, or its metric first */
    StackView view;

    Weights total;
    Weights unfiltered;
    bool measured[MAX_COLUMNS]; /* some event adds to the column */
    EventTotal *events;
    Weights *by_stack; /* by StackIndex: of the rows that end there */
    /* What the filters and the time range did that the user may not expect, as sentences. */
    GPtrArray *remarks;

    Analysis event_analysis;
    Metric event_metric;
    bool has_stand_in; /* an imported event is shown in place of the analysis's metrics */
    char *joint_title;

    /* For selection_next. */
    int column_of_event[UINT8_MAX + 1];
    bool is_span[UINT8_MAX + 1]; /* by event: a row may be long, so a time range cuts it */
    bool has_parts;
    MetricPart parts[MAX_COLUMNS]; /* by the column of the whole */
    bool *thread_passes;
    bool *stack_passes; /* by StackIndex; NULL where all do */
    bool *cpu_passes;   /* NULL where all do */
    bool *labels_pass;  /* by LabelsIndex; NULL where all do */
    uint8_t *root_of;   /* by StackIndex: its WalkEnd, or STACK_ROOT_UNSAMPLED */
} Selection;

/* `profile` and `query` must outlive it. Fails when it is cancelled, and for an unknown event. */
Selection *selection_new(const Profile *profile, const Query *query, GError **error);
void selection_free(Selection *selection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selection, selection_free)

/* The kernel's counter, or the selection's part of it. 0 where nothing was measured. */
uint64_t event_total_count(const Selection *selection, EventIndex event);

/* Start from {0}. */
typedef struct {
    uint32_t next_chunk;
    uint32_t next_row;

    uint64_t time_ns;
    uint64_t weight;
    StackIndex stack;
    ThreadIndex thread;
    LabelsIndex labels;
    uint16_t cpu;
    uint8_t event;
    int column;       /* -1 for an event that the analysis does not show */
    int other_column; /* that it also adds to, or 0 */
    bool is_sample;
    uint64_t samples; /* 1 for a sample, except where an import gave only their sum */
} SelectedRow;

static inline Context row_context(const SelectedRow *row)
{
    return (Context){row->thread, row->cpu, row->labels};
}

static inline bool selection_has_time_of(const Selection *selection, const SampleChunk *chunk,
                                         uint32_t i)
{
    uint64_t end_ns = chunk->time_ns[i];
    if (selection->is_span[chunk->event[i]] && end_ns != NO_TIME)
        return end_ns > selection->query->from_ns &&
               end_ns - MIN(end_ns, chunk->weight[i]) < selection->query->to_ns;
    return end_ns >= selection->query->from_ns && end_ns < selection->query->to_ns;
}

static inline void row_cut_to_range(SelectedRow *row, const Query *query)
{
    uint64_t start_ns = MAX(row->time_ns - MIN(row->time_ns, row->weight), query->from_ns);
    row->time_ns = MIN(row->time_ns, query->to_ns);
    row->weight = row->time_ns - start_ns;
}

/* Of its two columns, the earlier is its own. */
static inline void row_find_part(SelectedRow *row, const Selection *selection)
{
    const MetricPart *part = row->column < 0 ? NULL : &selection->parts[row->column];
    row->other_column = 0;
    if (part && ((part->stacks && part->stacks[row->stack]) ||
                 (part->labels && part->labels[row->labels]))) {
        row->other_column = MAX(row->column, part->column);
        row->column = MIN(row->column, part->column);
    }
}

static inline uint64_t selection_samples_at(const Selection *selection, const SampleChunk *chunk,
                                            uint32_t i)
{
    if (selection->root_of[chunk->stack[i]] == STACK_ROOT_UNSAMPLED)
        return 0;
    return chunk->time_ns[i] == NO_TIME ? chunk->samples[i] : 1;
}

static inline bool selection_passes(const Selection *selection, const SampleChunk *chunk,
                                    uint32_t i)
{
    return (!selection->query->has_time_range || selection_has_time_of(selection, chunk, i)) &&
           selection->thread_passes[chunk->thread[i]] &&
           (!selection->cpu_passes || selection->cpu_passes[chunk->cpu[i]]) &&
           (!selection->labels_pass || selection->labels_pass[chunk->labels[i]]) &&
           (!selection->stack_passes || selection->stack_passes[chunk->stack[i]]);
}

/* Steps to the next row that passes. It also ends early when the query is cancelled, so follow the
 * loop with query_goes_on. */
__attribute__((always_inline)) static inline bool selection_next(const Selection *selection,
                                                                 SelectedRow *row)
{
    const Profile *profile = selection->profile;
    while (row->next_chunk < profile->chunk_count) {
        const SampleChunk *chunk = profile->chunks[row->next_chunk].columns;
        while (row->next_row < profile->chunks[row->next_chunk].count) {
            uint32_t i = row->next_row++;
            if (!selection_passes(selection, chunk, i))
                continue;
            row->time_ns = chunk->time_ns[i];
            row->weight = chunk->weight[i];
            row->stack = chunk->stack[i];
            row->thread = chunk->thread[i];
            row->labels = chunk->labels[i];
            row->cpu = chunk->cpu[i];
            row->event = chunk->event[i];
            /* Rounding every small weight the same way would shift their sum. */
            if (selection->events[row->event].scale != 1)
                row->weight = (uint64_t)((double)row->weight * selection->events[row->event].scale +
                                         (i * 0x9e3779b9U) / 0x1p32);
            row->column = selection->column_of_event[row->event];
            if (selection->has_parts)
                row_find_part(row, selection);
            if (selection->query->has_time_range && selection->is_span[row->event])
                row_cut_to_range(row, selection->query);
            row->samples = selection_samples_at(selection, chunk, i);
            row->is_sample = row->samples;
            return true;
        }
        row->next_chunk++;
        row->next_row = 0;
        if (!query_goes_on(selection->query, NULL))
            break;
    }
    return false;
}

static inline void weights_add_row(Weights *sum, const SelectedRow *row)
{
    if (row->column < 0)
        return;
    sum->column[row->column] += row->weight;
    if (row->other_column)
        sum->column[row->other_column] += row->weight;
    sum->samples += row->samples;
}
