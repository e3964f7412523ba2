#include <math.h>

#include "query/chart.h"
#include "report/insights.h"

enum { CHART_BINS = 160 };

static json_t *value_json(Unit unit, double value, const char *text)
{
    if (unit == UNIT_TEXT)
        return json_of_text(text);
    bool is_whole = (unit == UNIT_COUNT || unit == UNIT_BYTES) && fabs(value) < 0x1p62;
    return is_whole ? json_integer(llround(value)) : json_of_real(value);
}

json_t *figures_json(const Insights *insights)
{
    json_t *figures = json_object();
    for (guint i = 0; i < insights->sections->len; i++) {
        const GArray *measures = ((Section *)insights->sections->pdata[i])->measures;
        for (guint j = 0; j < measures->len; j++) {
            const Measure *at = &g_array_index(measures, Measure, j);
            json_object_set_new(figures, at->key, value_json(at->unit, at->value, at->text));
        }
    }
    return figures;
}

static json_t *measures_json(const GArray *measures)
{
    json_t *array = json_array();
    for (guint i = 0; i < measures->len; i++) {
        const Measure *at = &g_array_index(measures, Measure, i);
        json_array_append_new(array, json_pack("{ss ss ss so so si sb}", "key", at->key, "title",
                                               at->title, "unit", unit_names[at->unit], "value",
                                               value_json(at->unit, at->value, at->text), "remark",
                                               json_of_text(at->remark), "depth", at->depth,
                                               "flagged", at->is_flagged));
    }
    return array;
}

static json_t *section_json(const Section *section)
{
    const SectionField *fields = (const SectionField *)(void *)section->fields->data;
    json_t *columns = json_array(), *rows = json_array(), *row = NULL;
    for (guint i = 0; i < section->fields->len; i++)
        json_array_append_new(columns,
                              json_pack("{ss ss ss}", "key", fields[i].key, "title",
                                        fields[i].title, "unit", unit_names[fields[i].unit]));
    for (guint i = 0; section->fields->len && i < section->entries->len; i++) {
        const SectionField *field = &fields[i % section->fields->len];
        Entry entry = g_array_index(section->entries, Entry, i);
        if (field == fields)
            json_array_append_new(rows, row = json_object());
        json_object_set_new(row, field->key, value_json(field->unit, entry.value, entry.text));
    }
    return json_pack("{ss ss so so so so}", "key", section->key, "title", section->title, "remark",
                     json_of_text(section->remark), "figures", measures_json(section->measures),
                     "columns", columns, "rows", rows);
}

json_t *sections_json(const Insights *insights)
{
    json_t *array = json_array();
    for (guint i = 0; i < insights->sections->len; i++)
        json_array_append_new(array, section_json(insights->sections->pdata[i]));
    return array;
}

json_t *findings_json(const Insights *insights)
{
    json_t *array = json_array();
    for (guint i = 0; i < insights->findings->len; i++) {
        const Finding *at = &g_array_index(insights->findings, Finding, i);
        json_array_append_new(
            array, json_pack("{ss so so so so so}", "code", at->code, "title",
                             json_of_text(at->title), "evidence", json_of_text(at->evidence),
                             "threshold", json_of_text(at->threshold), "next_step",
                             json_of_text(at->next_step), "command", json_of_text(at->command)));
    }
    return array;
}

static json_t *chart_json(const Chart *chart)
{
    json_t *lines = json_array();
    for (guint i = 0; i < chart->lines->len; i++) {
        const ChartLine *line = &g_array_index(chart->lines, ChartLine, i);
        json_t *values = json_array();
        for (uint32_t bin = 0; bin < chart->bin_count; bin++)
            json_array_append_new(values, value_json(chart->unit, line->values[bin], NULL));
        json_array_append_new(lines, json_pack("{so so so}", "name", json_of_text(line->name),
                                               "peak", value_json(chart->unit, line->peak, NULL),
                                               "values", values));
    }
    return json_pack("{so ss so so sb so}", "title", json_of_text(chart->title), "unit",
                     unit_names[chart->unit], "start_s", json_of_seconds(chart->from_ns), "step_s",
                     json_of_seconds(chart->bin_ns), "ignores_filters", chart->ignores_filters,
                     "lines", lines);
}

json_t *charts_json(const Selection *selection)
{
    g_autoptr(GPtrArray) charts = charts_new(selection, CHART_BINS);
    json_t *array = json_array();
    for (guint i = 0; i < charts->len; i++)
        json_array_append_new(array, chart_json(charts->pdata[i]));
    return array;
}
