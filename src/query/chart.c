#include "query/chart.h"

#include <math.h>

#include "query/pauses.h"

enum { MAX_CHARTS = 16, MAX_LINES = 8 };

static void line_clear(void *data)
{
    g_free(((ChartLine *)data)->values);
}

static void chart_free(void *data)
{
    g_array_unref(((Chart *)data)->lines);
    g_free(data);
}

static Unit unit_named(const char *name)
{
    for (Unit unit = UNIT_COUNT; unit <= UNIT_RATIO; unit++) {
        if (strcmp(name, unit_names[unit]) == 0)
            return unit;
    }
    return UNIT_COUNT;
}

static Chart *find_chart(GPtrArray *charts, const ProfileSeries *series, const Chart *frame)
{
    for (guint i = 0; i < charts->len; i++) {
        if (strcmp(((Chart *)charts->pdata[i])->title, series->chart) == 0)
            return charts->pdata[i];
    }
    if (charts->len == MAX_CHARTS)
        return NULL;
    Chart *chart = g_memdup2(frame, sizeof *frame);
    chart->title = series->chart;
    chart->unit = unit_named(series->unit);
    chart->lines = g_array_new(false, false, sizeof(ChartLine));
    g_array_set_clear_func(chart->lines, line_clear);
    g_ptr_array_add(charts, chart);
    return chart;
}

static double *unknown_values(size_t count)
{
    double *values = g_new(double, count);
    for (size_t i = 0; i < count; i++)
        values[i] = NAN;
    return values;
}

static ChartLine *find_line(Chart *chart, const char *name)
{
    for (guint i = 0; i < chart->lines->len; i++) {
        if (strcmp(g_array_index(chart->lines, ChartLine, i).name, name) == 0)
            return &g_array_index(chart->lines, ChartLine, i);
    }
    if (chart->lines->len == MAX_LINES)
        return NULL;
    g_array_append_vals(chart->lines, &(ChartLine){name, unknown_values(chart->bin_count), NAN}, 1);
    return &g_array_index(chart->lines, ChartLine, chart->lines->len - 1);
}

/* One series on its way through the bins. A value holds until the next point. */
typedef struct {
    ChartLine *line;
    double part; /* of the line that it makes up */
    uint32_t bin;
    double value;
    double most; /* in `bin` so far */
} Pen;

static void draw_to(Pen *pen, uint32_t bin)
{
    for (; pen->bin < bin; pen->bin++) {
        double *sum = &pen->line->values[pen->bin];
        if (!isnan(pen->most))
            *sum = (isnan(*sum) ? 0 : *sum) + pen->most * pen->part;
        pen->most = pen->value;
    }
}

static void draw_points(const Profile *profile, const Chart *frame, Pen *pens)
{
    for (const ProfilePoint *point = profile->points;
         point < profile->points + profile->point_count; point++) {
        Pen *pen = &pens[point->series];
        if (!pen->line)
            continue;
        bool is_early = point->time_ns <= frame->from_ns;
        uint64_t bin = is_early ? 0 : (point->time_ns - frame->from_ns - 1) / frame->bin_ns;
        draw_to(pen, MIN(bin, frame->bin_count));
        pen->value = point->value;
        pen->most = is_early ? pen->value : fmax(pen->most, pen->value);
    }
}

/* Lines move as a chart gains more, so all are made before any is pointed at. */
static Pen *take_pens(const Profile *profile, GPtrArray *charts, const Chart *frame)
{
    Pen *pens = g_new0(Pen, profile->series_count + 1);
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t i = 0; i < profile->series_count; i++) {
            Chart *chart = find_chart(charts, &profile->series[i], frame);
            if (chart)
                pens[i] = (Pen){find_line(chart, profile->series[i].name),
                                chart->unit == UNIT_SHARE ? 1.0 / profile->stream_count : 1,
                                .value = NAN, .most = NAN};
        }
    }
    return pens;
}

/* Nothing was measured there, so the last value must not stand for it. */
static void blank_pauses(const Profile *profile, const Chart *frame, uint64_t end_ns, Pen *pens)
{
    g_autoptr(GArray) pauses = pauses_find(profile);
    for (uint32_t bin = 0; bin < frame->bin_count; bin++) {
        uint64_t to_ns = MIN(frame->from_ns + (bin + 1) * frame->bin_ns, end_ns);
        uint64_t from_ns = frame->from_ns + bin * frame->bin_ns;
        if (from_ns >= to_ns || pauses_overlap(pauses, from_ns, to_ns) < to_ns - from_ns)
            continue;
        for (Pen *pen = pens; pen < pens + profile->series_count; pen++) {
            if (pen->line)
                pen->line->values[bin] = NAN;
        }
    }
}

GPtrArray *charts_new(const Selection *selection, uint32_t bin_count)
{
    const Profile *profile = selection->profile;
    TimeSpan span = query_span(selection->query, profile);
    Chart frame = {.from_ns = span.from_ns,
                   .bin_ns = (span.to_ns - span.from_ns) / bin_count + 1,
                   .bin_count = bin_count,
                   .ignores_filters = selection->query->filters};
    GPtrArray *charts = g_ptr_array_new_with_free_func(chart_free);
    g_autofree Pen *pens = take_pens(profile, charts, &frame);
    draw_points(profile, &frame, pens);
    for (Pen *pen = pens; pen < pens + profile->series_count; pen++) {
        if (pen->line)
            draw_to(pen, bin_count);
    }
    blank_pauses(profile, &frame, span.to_ns, pens);
    for (const Pen *pen = pens; pen < pens + profile->series_count; pen++) {
        for (uint32_t bin = 0; pen->line && bin < bin_count; bin++)
            pen->line->peak = fmax(pen->line->peak, pen->line->values[bin]);
    }
    return charts;
}
