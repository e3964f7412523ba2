#include "report/summary.h"

#include <math.h>

#include "query/pauses.h"

enum { TOP_HOTSPOTS = 5 };

static void summary_clear(Summary *summary)
{
    census_clear(&summary->census);
    utilization_clear(&summary->utilization);
    g_clear_pointer(&summary->hotspots, hotspots_free);
    g_clear_pointer(&summary->insights, insights_free);
    g_clear_pointer(&summary->own_cpu, selection_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Summary, summary_clear)

static void count_tasks(Summary *summary, const Profile *profile)
{
    g_auto(PairIndex) pids = {0};
    for (const ProfileThread *at = profile->threads; at < profile->threads + profile->thread_count;
         at++) {
        const ProfileProcess *process = &profile->processes[at->process];
        summary->thread_count += at->tid && !at->continues;
        if (process->pid)
            pair_index_intern(&pids, process->stream, process->pid);
    }
    summary->process_count = pids.count;
}

static const ProfileStream *find_ending(const Profile *profile)
{
    const ProfileStream *ending = NULL;
    for (StreamIndex i = 0; i < profile->stream_count; i++) {
        const ProfileStream *stream = &profile->streams[i];
        if (stream->exit_status >= 0 && (!ending || (!ending->exit_status && stream->exit_status)))
            ending = stream;
    }
    return ending;
}

static bool measure_cpu_time(Summary *summary, const Selection *selection, GError **error)
{
    const Analysis *analysis = selection->analysis;
    unsigned column = 0;
    while (column < analysis->column_count &&
           strcmp(analysis->columns[column]->name, METRIC_CPU_TIME) != 0)
        column++;
    if (column == analysis->column_count)
        return true;
    if (column) {
        summary->cpu_query = *selection->query;
        summary->cpu_query.metric = analysis->columns[column]->key;
        summary->own_cpu = selection_new(selection->profile, &summary->cpu_query, error);
    }
    summary->cpu = column ? summary->own_cpu : selection;
    return summary->cpu && utilization_measure(&summary->utilization, summary->cpu, error);
}

static bool summary_gather(Summary *summary, const View *view, GError **error)
{
    summary->hotspots = hotspots_new(view, error);
    if (!summary->hotspots || !measure_cpu_time(summary, view->selection, error))
        return false;
    summary->insights = insights_new(view->selection, view->request->result, error);
    if (!summary->insights)
        return false;
    summary->paused_ns =
        profile_paused_ns(view->profile, query_span(view->selection->query, view->profile));
    count_tasks(summary, view->profile);
    census_take(&summary->census, view->profile);
    const EventTable *events = summary->hotspots->events;
    summary->hotspot_count =
        hotspots_count_hot(summary->hotspots, view->request->limit ?: TOP_HOTSPOTS);
    summary->cpi = events->cycles
                       ? cycles_per_instruction(events->cycles->sum, events->instructions->sum)
                       : NAN;
    summary->ending = find_ending(view->profile);
    for (EventIndex i = 0; i < view->profile->event_count; i++)
        summary->samples += view->selection->events[i].samples;
    return true;
}

static json_t *stacks_json(const uint64_t *counts)
{
    return json_pack("{so so so}", "complete", json_of_count(counts[STACK_COMPLETE]), "truncated",
                     json_of_count(counts[STACK_TRUNCATED]), "broken",
                     json_of_count(counts[STACK_BROKEN]));
}

static json_t *hotspots_json(const View *view, const Summary *summary)
{
    const Table *table = summary->hotspots->table;
    const Metric *metric = view->selection->analysis->columns[0];
    json_t *rows = json_array();
    for (const TableRow *row = table->rows; row < table->rows + summary->hotspot_count; row++) {
        SourceLine line = hotspots_line(summary->hotspots, row);
        json_array_append_new(
            rows, json_pack("{so so so so so so}", "function",
                            view_key_json(table->groups, row->group, KEY_FUNCTION), "module",
                            view_key_json(table->groups, row->group, KEY_MODULE), "source_file",
                            view_file_json(view, line.file), "line", json_unless_zero(line.line),
                            metric->key, view_metric_json(view, 0, row->self.column[0]),
                            metric->total_key, view_metric_json(view, 0, row->total.column[0])));
    }
    return rows;
}

static json_t *utilization_json(const Utilization *utilization)
{
    enum { MAX_ROWS = 600 };
    bool has_bands = utilization->cpus_allowed > 0;
    json_t *histogram = json_array();
    for (uint32_t cpus = 0; cpus < utilization->level_count;) {
        HistogramRow row = utilization_row(utilization, cpus, MAX_ROWS);
        json_array_append_new(histogram,
                              json_pack("{so so so so}", "cpus", json_of_count(cpus), "last_cpus",
                                        json_of_count(row.last), "band",
                                        json_of_text(has_bands ? band_names[row.band] : NULL),
                                        "elapsed_s", json_of_seconds(row.elapsed_ns)));
        cpus = row.last + 1;
    }
    return json_pack("{so so so}", "cpus_allowed",
                     json_of_real(has_bands ? utilization->cpus_allowed : NAN), "average_cpus",
                     json_of_real(utilization->span_ns ? utilization->average_cpus : NAN),
                     "histogram", histogram);
}

static json_t *notes_json(const GArray *notes)
{
    json_t *array = json_array();
    for (unsigned i = 0; i < notes->len; i++) {
        const Note *note = &g_array_index(notes, Note, i);
        json_array_append_new(array, json_pack("{so so}", "code", json_of_text(note->code), "text",
                                               json_of_text(note->text)));
    }
    return array;
}

static json_t *info_json(const Profile *profile)
{
    json_t *info = json_object();
    for (StreamIndex i = 0; i < profile->stream_count; i++) {
        g_autoptr(GList) keys =
            g_list_sort(g_hash_table_get_keys(profile->streams[i].info), (GCompareFunc)strcmp);
        for (const GList *key = keys; key; key = key->next)
            json_object_set_new(info, key->data, json_of_text(profile_fact(profile, key->data)));
    }
    return info;
}

static json_t *summary_json(const View *view, const Summary *summary)
{
    const Profile *profile = view->profile;
    const Selection *selection = view->selection;
    const Trust *trust = view->trust;
    bool is_time = selection->analysis->columns[0]->is_time;
    Loss loss = profile_loss(profile);
    const struct {
        const char *key;
        json_t *value;
    } members[] = {
        {"analysis",
         json_of_text(profile_fact(profile, INFO_ANALYSIS) ?: selection->analysis->name)},
        {"command", json_of_text(profile_fact(profile, INFO_COMMAND))},
        {"host",
         json_of_text(summary->census.hosts->len > 1 ? NULL : profile_fact(profile, INFO_HOST))},
        {"sampler", json_of_text(profile_fact(profile, INFO_SAMPLER))},
        {"used_driver", json_boolean(profile_fact(profile, INFO_USED_DRIVER))},
        {"sampler_reason", json_of_text(profile_fact(profile, INFO_SAMPLER_REASON))},
        {"elapsed_s", json_of_seconds(profile->elapsed_ns)},
        {"paused_s", json_of_seconds(summary->paused_ns)},
        {"cpu_time_s", summary->cpu && summary->cpu->measured[0]
                           ? json_of_seconds(summary->cpu->total.column[0])
                           : json_null()},
        {"unsampled_kernel_s",
         is_time ? view_metric_json(view, 0, trust->kernel_weight) : json_null()},
        {"not_sampled_s",
         is_time ? view_metric_json(view, 0, trust->not_sampled_weight) : json_null()},
        {"cpi", json_of_real(summary->cpi)},
        {"exit_status", summary->ending ? json_integer(summary->ending->exit_status) : json_null()},
        {"signal", json_unless_zero(summary->ending ? summary->ending->signal : 0)},
        {"processes", json_of_count(summary->process_count)},
        {"threads", json_of_count(summary->thread_count)},
        {"samples", json_of_count(summary->samples)},
        {"lost_samples", json_of_count(loss.lost + loss.dropped)},
        {"thinned_samples", json_of_count(loss.thinned)},
        {"throttled", json_of_count(loss.throttled)},
        {"partial", json_boolean(profile->partial)},
        {"stacks", stacks_json(trust->stacks)},
        {"user_stacks", stacks_json(trust->user_stacks)},
        {"events", view_events_json(view)},
        {"hotspots", hotspots_json(view, summary)},
        {"utilization", utilization_json(&summary->utilization)},
        {"job", ranks_job_json(view, summary->hotspots->ranks, &summary->census)},
        {"findings", findings_json(summary->insights)},
        {"figures", figures_json(summary->insights)},
        {"sections", sections_json(summary->insights)},
        {"charts", charts_json(selection)},
        {"marks", view_marks_json(view)},
        {"warnings", json_of_texts(trust->warnings)},
        {"notes", notes_json(trust->notes)},
        {"result_bytes", json_of_count(profile->size_on_disk)},
        {"info", info_json(profile)},
    };
    json_t *document = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
        json_object_set_new(document, members[i].key, members[i].value);
    for (unsigned i = 0; i < selection->analysis->column_count; i++)
        json_object_set_new(document, selection->analysis->columns[i]->key,
                            view_metric_json(view, i, selection->total.column[i]));
    return document;
}

/* A row for each value, named by the way to it, as in hotspots.0.function. */
static void flatten(Records *records, const char *path, json_t *value) // NOLINT(misc-no-recursion)
{
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(value, key, member)
    {
        g_autofree char *longer = g_strconcat(path, *path ? "." : "", key, NULL);
        flatten(records, longer, member);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        g_autofree char *longer = g_strdup_printf("%s.%zu", path, i);
        flatten(records, longer, json_array_get(value, i));
    }
    if (!json_is_object(value) && !json_is_array(value)) {
        records_put(records, json_of_text(path));
        records_put(records, json_incref(value));
    }
}

bool view_summary(View *view, GError **error)
{
    g_auto(Summary) summary = {0};
    if (!summary_gather(&summary, view, error))
        return false;
    if (view_is_text(view)) {
        summary_write_text(view, &summary);
        return true;
    }
    g_autoptr(Json) document = summary_json(view, &summary);
    if (view->request->format == FORMAT_JSON) {
        json_append(view->page.out, document, JSON_INDENT(2));
        g_string_append_c(view->page.out, '\n');
        return true;
    }
    g_autoptr(Records) records = records_new(view->page.out, true, NULL);
    records_columns(records, (const char *[]){"name", "value", NULL});
    flatten(records, "", document);
    return true;
}
