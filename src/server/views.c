#include "server/views.h"

#include "query/carry.h"
#include "server/open_results.h"
#include "server/store.h"

/* With the members that are not counted, a reply stays under 200,000 bytes. */
enum { REPLY_ROOM = 170000, WARNINGS_ROOM = 12000, HTTP_ACCEPTED = 202 };

bool room_take(size_t *room, const json_t *item)
{
    size_t size = json_dumpb(item, NULL, 0, REPLY_FLAGS) + 1;
    if (size > *room)
        return false;
    *room -= size;
    return true;
}

bool ask_append(Ask *ask, json_t *array, json_t *item)
{
    g_autoptr(Json) taken = item;
    return room_take(&ask->room, taken) && json_array_append(array, taken) == 0;
}

bool ask_paging(const Ask *ask, uint64_t usual, uint64_t most, Paging *paging, GError **error)
{
    *paging = (Paging){0, usual};
    return call_number(ask->call, "offset", 0, UINT32_MAX, &paging->offset, error) &&
           call_number(ask->call, "limit", 1, most, &paging->limit, error);
}

bool ask_switch(const Ask *ask, const char *name, bool *is_on, GError **error)
{
    uint64_t number = *is_on;
    bool is_valid = call_number(ask->call, name, 0, 1, &number, error);
    *is_on = number;
    return is_valid;
}

bool ask_grouping(const Ask *ask, Key usual, Grouping *grouping, GError **error)
{
    *grouping = (Grouping){0};
    return grouping_parse(grouping, call_text(ask->call, "group") ?: key_table[usual].name, error);
}

bool fail_unselected(const Ask *ask, GError **error)
{
    const Query *query = ask->view.selection->query;
    return fail(error, ERROR_MISSING,
                "the chosen function or row is on none of the selected stacks; %s%s%s%sgo back to "
                "the whole view",
                query->filters || query->has_time_range ? "widen or remove a filter, or " : "",
                query->no_inline ? "turn on Inlined functions, or " : "",
                query->call_stack_mode != STACKS_ALL ? "set Call stacks to All functions, or " : "",
                query->metric || query->event ? "choose another Metric, or " : "");
}

bool *ask_function(Ask *ask, Need need, FunctionIndex *function, GError **error)
{
    const char *text = call_text(ask->call, "function_id");
    uint32_t count = ask->view.profile->function_count;
    RowId id;
    if (text && !row_id_parse(text, &id, error))
        return NULL;
    g_autofree bool *functions =
        text ? g_new0(bool, count + 1)
             : view_choose_functions(&ask->view, need, &(const char *){0}, error);
    if (!functions)
        return NULL;
    for (*function = 0; *function < count; ++*function) {
        if (text ? ask->hashes->functions[*function] == id.hash : functions[*function]) {
            functions[*function] = true;
            return g_steal_pointer(&functions);
        }
    }
    fail(error, ERROR_MISSING, "this result has no such function; choose one from Bottom-up");
    return NULL;
}

static bool add_filters(const Call *call, const char *ignored_key, Query *query, GString *key,
                        GError **error)
{
    for (guint i = 0; i < call->parameters->len; i += 2) {
        const char *text = call->parameters->pdata[i + 1];
        if (strcmp(call->parameters->pdata[i], "filter") != 0)
            continue;
        if (!query_add_filter(query, text, error))
            return false;
        guint last = query->filters->len - 1;
        if (word_is(ignored_key, key_table[g_array_index(query->filters, Filter, last).key].name))
            g_array_set_size(query->filters, last);
        else
            g_string_append_printf(key, "%zu:%s", strlen(text), text);
    }
    if (query->filters && !query->filters->len)
        query_clear(query);
    return true;
}

/* Also gives the key under which its scope is kept. */
static char *read_query(const Ask *ask, ViewHandler *handler, Query *query, GError **error)
{
    const Call *call = ask->call;
    const char *time = call_text(call, "time"), *mode = call_text(call, "call_stack_mode");
    const char *ignored_key = handler == answer_values ? call_text(call, "key") : NULL;
    bool shows_inlined = true, is_ranked = handler != answer_summary;
    g_autoptr(GString) key = g_string_new(NULL);
    if (!add_filters(call, ignored_key ?: "", query, key, error) ||
        (time && !query_set_time_range(query, time, error)) ||
        (mode && !query_set_call_stack_mode(query, mode, error)) ||
        !ask_switch(ask, "inline", &shows_inlined, error) ||
        (!is_ranked && !ask_switch(ask, "ranked", &is_ranked, error)))
        return NULL;
    query->no_inline = !shows_inlined;
    query->event = is_ranked ? call_text(call, "event") : NULL;
    query->metric = is_ranked ? call_text(call, "metric") : NULL;
    query->cancelled = &call->cancelled;
    return g_strdup_printf("%s/%s/%d/%d/%s/%s", key->str, time ?: "", query->call_stack_mode,
                           shows_inlined, query->metric ?: "", query->event ?: "");
}

static json_t *metrics_json(const Analysis *analysis)
{
    json_t *metrics = json_array();
    for (unsigned i = 0; i < analysis->column_count; i++) {
        const Metric *metric = analysis->columns[i];
        json_array_append_new(metrics,
                              json_pack("{ss ss so ss}", "key", metric->key, "total_key",
                                        metric->total_key, "title", json_of_name(metric->title),
                                        "unit", unit_names[metric_unit(metric)]));
    }
    return metrics;
}

static void put_head(Ask *ask, const Snapshot *snapshot)
{
    const Selection *selection = ask->view.selection;
    json_t *warnings = json_array();
    ask->room = WARNINGS_ROOM;
    for (guint i = 0; i < ask->view.warnings->len; i++)
        ask_append(ask, warnings, json_of_name(ask->view.warnings->pdata[i]));
    json_put(ask->reply, "warnings", warnings);
    json_put(ask->reply, "running", json_boolean(snapshot->is_running));
    json_put(ask->reply, "created_s",
             snapshot->created_ns > 0 ? json_of_seconds(snapshot->created_ns) : json_null());
    json_put(ask->reply, "elapsed_s", json_of_seconds(selection->profile->elapsed_ns));
    json_put(ask->reply, "metrics", metrics_json(selection->analysis));
    json_put(ask->reply, "selected", weight_json(ask, selection->total.column[0]));
    json_put(ask->reply, "unfiltered", weight_json(ask, selection->unfiltered.column[0]));
}

static json_t *answer(Ask *ask, ViewHandler *handler, const Snapshot *snapshot, GError **error)
{
    g_autoptr(Json) reply = ask->reply = json_object();
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    const Trust *trust = scope_trust(ask->scope);
    for (guint i = 0; i < trust->warnings->len; i++)
        g_ptr_array_add(warnings, g_strdup(trust->warnings->pdata[i]));
    ask->hashes = &snapshot->hashes;
    ask->request.format = FORMAT_JSON;
    /* A finding's command would otherwise be about the latest result. */
    g_autofree char *name = g_path_get_basename(ask->directory);
    ask->request.result = name;
    ask->view = (View){&ask->request,
                       snapshot->profile,
                       scope_selection(ask->scope),
                       .page.style.unicode = true,
                       .trust = trust,
                       .warnings = warnings};
    if (!handler(ask, error))
        return NULL;
    put_head(ask, snapshot);
    return g_steal_pointer(&reply);
}

json_t *view_call(Call *call, ViewHandler *handler, GError **error)
{
    g_autofree char *directory = call_result(call, error);
    Ask ask = {call, directory, .room = REPLY_ROOM};
    g_auto(Query) query = {0};
    g_autofree char *key = directory ? read_query(&ask, handler, &query, error) : NULL;
    g_autoptr(Snapshot) snapshot = NULL;
    Loading loading;
    if (!key || !query_goes_on(&query, error) ||
        !open_results_get(call->site->results, directory, &snapshot, &loading, error))
        return NULL;
    if (!snapshot) {
        call->status = HTTP_ACCEPTED;
        return json_pack("{s{so so so}}", "loading", "activity", json_of_string(loading.activity),
                         "done", json_of_count(loading.done), "total",
                         json_of_count(loading.total));
    }
    bool compares =
        handler == answer_compare || (handler == answer_flame && call_text(call, "before"));
    if (compares && !carry_filters(&query, snapshot->profile, "this result", error))
        return NULL;
    g_autofree char *scope_key =
        g_strconcat(compares && query.filters ? "carried " : "", key, NULL);
    g_autoptr(Scope) scope = ask.scope = scope_enter(snapshot, scope_key, &query, error);
    return scope ? answer(&ask, handler, snapshot, error) : NULL;
}
