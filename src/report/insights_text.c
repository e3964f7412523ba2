#include <math.h>

#include "query/chart.h"
#include "report/insights.h"
#include "report/view.h"

enum { SPARK_WIDTH = 48, BAR_WIDTH = 20 };

static const char *measure_text(const Measure *measure, Figure *figure)
{
    *figure = figure_in(measure->value, measure->unit);
    return measure->unit == UNIT_TEXT ? measure->text ?: "-" : figure->text;
}

static bool has_bar(const Measure *measure)
{
    return measure->unit == UNIT_SHARE && !isnan(measure->value);
}

static void write_measure(Page *page, const Measure *measure, unsigned title_width,
                          unsigned value_width)
{
    Figure figure;
    const char *value = measure_text(measure, &figure);
    bool is_text = measure->unit == UNIT_TEXT;
    unsigned indent = 2 * measure->depth;
    g_autofree char *title =
        g_strdup_printf("  %*s%-*s  ", indent, "", title_width - indent, measure->title);
    Ink ink = measure->is_flagged ? INK_RED : INK_PLAIN;
    g_autofree char *lead = g_strdup_printf("%s%*s  ", title, value_width, value);
    if (is_text && g_str_has_suffix(measure->key, "_command")) {
        page_put(page, INK_DIM, title);
        page_put(page, INK_CYAN, value);
        page_end_line(page);
        return;
    }
    if (is_text) {
        g_autofree char *text = g_strjoin(", ", value, measure->remark, NULL);
        page_paragraph(page, INK_DIM, title, ink, text);
        return;
    }
    page_put(page, INK_DIM, title);
    page_put(page, ink, lead + strlen(title));
    if (has_bar(measure)) {
        page_bar(page, measure->is_flagged ? INK_RED : INK_CYAN, CLAMP(measure->value, 0, 1),
                 BAR_WIDTH);
        page_pad(page, 2);
    }
    g_autofree char *remark =
        g_strconcat(isnan(measure->value) ? "unavailable" : "",
                    isnan(measure->value) && measure->remark ? ": " : "", measure->remark, NULL);
    size_t used = strlen(lead) + (has_bar(measure) ? BAR_WIDTH + 2 : 0);
    bool fits = !page->style.width || used + text_width(remark) <= page->style.width;
    page_put(page, INK_DIM, fits ? remark : "");
    page_end_line(page);
    if (!fits && *remark)
        page_paragraph(page, INK_DIM, "      ", INK_DIM, remark);
}

static void write_measures(Page *page, const GArray *measures)
{
    const Measure *first = (const Measure *)(void *)measures->data;
    unsigned title_width = 0, value_width = 0;
    for (guint i = 0; i < measures->len; i++) {
        Figure figure;
        title_width = MAX(title_width, 2 * first[i].depth + text_width(first[i].title));
        if (first[i].unit != UNIT_TEXT)
            value_width = MAX(value_width, text_width(measure_text(&first[i], &figure)));
    }
    for (guint i = 0; i < measures->len; i++)
        write_measure(page, &first[i], title_width, value_width);
}

static void write_table(Page *page, const Section *section)
{
    const SectionField *fields = (const SectionField *)(void *)section->fields->data;
    g_autoptr(Grid) grid = grid_new(page);
    for (guint i = 0; i < section->fields->len; i++) {
        bool is_text = fields[i].unit == UNIT_TEXT;
        grid_column(grid, (Column){fields[i].title, is_text ? COLUMN_TEXT : COLUMN_FIGURE,
                                   CUT_MIDDLE, is_text ? 20 : 0, .expendable = i > 2 ? i : 0});
    }
    for (guint i = 0; section->fields->len && i < section->entries->len; i++) {
        Entry entry = g_array_index(section->entries, Entry, i);
        Unit unit = fields[i % section->fields->len].unit;
        grid_text(grid, INK_PLAIN,
                  unit == UNIT_TEXT ? entry.text ?: "" : figure_in(entry.value, unit).text);
    }
    grid_write(grid);
}

void sections_write(Page *page, const Insights *insights)
{
    for (guint i = 0; i < insights->sections->len; i++) {
        const Section *section = insights->sections->pdata[i];
        if (!section->measures->len && !section->entries->len && !section->remark)
            continue;
        page_heading(page, section->title, NULL);
        write_measures(page, section->measures);
        if (section->measures->len && section->entries->len)
            page_end_line(page);
        if (section->entries->len)
            write_table(page, section);
        if (section->remark)
            page_footnote(page, "%s", section->remark);
    }
}

void findings_write(Page *page, const Insights *insights)
{
    for (guint i = 0; i < insights->findings->len; i++) {
        const Finding *finding = &g_array_index(insights->findings, Finding, i);
        page_heading(page, "Finding", NULL);
        page_paragraph(page, INK_PLAIN, "  ", INK_YELLOW, finding->title);
        page_paragraph(page, INK_DIM, "  Evidence      ", INK_PLAIN, finding->evidence);
        page_paragraph(page, INK_DIM, "  Threshold     ", INK_PLAIN, finding->threshold);
        page_paragraph(page, INK_DIM, "  Next step     ", INK_PLAIN, finding->next_step);
        if (!finding->command)
            continue;
        page_pad(page, 16);
        page_put(page, INK_CYAN, finding->command);
        page_end_line(page);
    }
}

static char *spark_line(const Page *page, const Chart *chart, const ChartLine *line, double top)
{
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const marks[] = {"_", ".", ":", "-", "=", "+", "*", "#"};
    GString *text = g_string_new(NULL);
    for (uint32_t bin = 0; bin < chart->bin_count; bin++) {
        double share = line->values[bin] / (top > 0 ? top : INFINITY);
        long level = isnan(share) ? 0 : lround(7 * CLAMP(share, 0, 1));
        g_string_append(text, isnan(share) ? " " : page_glyph(page, blocks[level], marks[level]));
    }
    return g_string_free(text, false);
}

static void write_chart(Page *page, const Chart *chart)
{
    const ChartLine *lines = (const ChartLine *)(void *)chart->lines->data;
    double top = chart->unit == UNIT_SHARE;
    for (guint i = 0; i < chart->lines->len; i++)
        top = fmax(top, lines[i].peak);
    page_heading(page, chart->title,
                 chart->ignores_filters ? "over time, with no filter" : "over time");
    g_autoptr(Grid) grid = grid_new(page);
    grid_column(grid, (Column){.kind = COLUMN_TEXT, .width = 12});
    grid_column(grid, (Column){.title = "Most"});
    grid_column(grid, (Column){.kind = COLUMN_TEXT, .width = SPARK_WIDTH, .expendable = 1});
    for (guint i = 0; i < chart->lines->len; i++) {
        g_autofree char *spark = spark_line(page, chart, &lines[i], top);
        grid_text(grid, INK_PLAIN, lines[i].name);
        grid_text(grid, INK_PLAIN, figure_in(lines[i].peak, chart->unit).text);
        grid_text(grid, INK_CYAN, spark);
    }
    grid_write(grid);
}

void charts_write(Page *page, const Selection *selection)
{
    g_autoptr(GPtrArray) charts = charts_new(selection, SPARK_WIDTH);
    for (guint i = 0; i < charts->len; i++)
        write_chart(page, charts->pdata[i]);
}
