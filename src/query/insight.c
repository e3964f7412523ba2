#include "query/insight.h"

#include "query/figures.h"
#include "query/insights/explainers.h"
#include "query/names.h"

static void section_free(void *data)
{
    Section *section = data;
    g_array_unref(section->measures);
    g_array_unref(section->fields);
    g_array_unref(section->entries);
    g_free(section);
}

Insights *insights_new(const Selection *selection, const char *result, GError **error)
{
    g_autoptr(Insights) insights = g_new(Insights, 1);
    *insights = (Insights){selection, result, g_ptr_array_new_with_free_func(section_free),
                           g_array_new(false, false, sizeof(Finding)), g_string_chunk_new(1024)};
    if (selection->analysis->explain)
        selection->analysis->explain(insights);
    explain_spans(insights);
    return query_goes_on(selection->query, error) ? g_steal_pointer(&insights) : NULL;
}

void insights_free(Insights *insights)
{
    g_ptr_array_unref(insights->sections);
    g_array_unref(insights->findings);
    g_string_chunk_free(insights->texts);
    g_free(insights);
}

static const char *keep(Insights *insights, const char *text)
{
    return text ? g_string_chunk_insert(insights->texts, text) : NULL;
}

static Section *latest(const Insights *insights)
{
    return insights->sections->pdata[insights->sections->len - 1];
}

void insights_section(Insights *insights, const char *key, const char *title, const char *remark)
{
    Section section = {key,
                       title,
                       keep(insights, remark),
                       g_array_new(false, false, sizeof(Measure)),
                       g_array_new(false, false, sizeof(SectionField)),
                       g_array_new(false, false, sizeof(Entry))};
    g_ptr_array_add(insights->sections, g_memdup2(&section, sizeof section));
}

void insights_measure(Insights *insights, Measure measure)
{
    measure.text = keep(insights, measure.text);
    measure.remark = keep(insights, measure.remark);
    g_array_append_val(latest(insights)->measures, measure);
}

void insights_field(Insights *insights, const char *key, const char *title, Unit unit)
{
    g_array_append_vals(latest(insights)->fields, &(SectionField){key, title, unit}, 1);
}

void insights_number(Insights *insights, double value)
{
    g_array_append_vals(latest(insights)->entries, &(Entry){.value = value}, 1);
}

void insights_text(Insights *insights, const char *text)
{
    g_array_append_vals(latest(insights)->entries, &(Entry){.text = keep(insights, text)}, 1);
}

void insights_find(Insights *insights, Finding finding)
{
    const Query *query = insights->selection->query;
    if (query->filters || query->has_time_range)
        return;
    finding.title = keep(insights, finding.title);
    finding.evidence = keep(insights, finding.evidence);
    finding.threshold = keep(insights, finding.threshold);
    finding.next_step = keep(insights, finding.next_step);
    finding.command = keep(insights, finding.command);
    g_array_append_val(insights->findings, finding);
}

const char *insights_format(Insights *insights, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return keep(insights, text);
}

const char *insights_figure(Insights *insights, double value, Unit unit)
{
    return keep(insights, figure_in(value, unit).text);
}

const char *insights_report_command(Insights *insights, const char *words, const char *function)
{
    g_autofree char *command =
        report_command(words, insights->result, insights->selection->query, function);
    return keep(insights, command);
}

const char *insights_collect_command(Insights *insights, const char *words)
{
    const Profile *profile = insights->selection->profile;
    const char *options = profile_fact(profile, INFO_OPTIONS);
    const char *command = profile_fact(profile, INFO_COMMAND);
    bool is_attached = g_strcmp0(profile_fact(profile, INFO_SCOPE), "attach") == 0;
    bool has_program = command && !is_attached;
    const char *launcher = profile->job.launcher ?: "";
    return insights_format(insights, "%s%ssonde collect %s%s%s%s%s", launcher, *launcher ? " " : "",
                           words, options ? " " : "", options ?: "", has_program ? " -- " : "",
                           has_program ? command : "");
}
