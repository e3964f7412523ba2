/* A result against others: the table of changes, and the baseline of a flame graph. */
#include "query/carry.h"
#include "report/comparison.h"
#include "server/open_results.h"
#include "server/store.h"
#include "server/views.h"

static GPtrArray *parameters_named(const Call *call, const char *name)
{
    GPtrArray *values = g_ptr_array_new();
    for (guint i = 0; i + 1 < call->parameters->len; i += 2) {
        if (strcmp(call->parameters->pdata[i], name) == 0)
            g_ptr_array_add(values, call->parameters->pdata[i + 1]);
    }
    return values;
}

/* Waits for it: a client's retries could evict each run before the last one is loaded. */
static Snapshot *open_other(const Ask *ask, const char *path, GError **error)
{
    g_autofree char *directory = store_find_result(ask->call->site, path, error);
    g_autoptr(Snapshot) snapshot = NULL;
    Loading loading;
    while (directory && !snapshot && query_goes_on(ask->view.selection->query, error) &&
           open_results_get(ask->call->site->results, directory, &snapshot, &loading, error))
        continue;
    return snapshot && carry_check(ask->view.selection->query, snapshot->profile, path, error)
               ? g_steal_pointer(&snapshot)
               : NULL;
}

/* The remedy for results that measure different things is in flags, which the page lacks. */
static bool add_run(const Ask *ask, Comparison *comparison, const Profile *profile, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (comparison_add(comparison, profile, ask->view.selection->query, &cause))
        return true;
    if (cause->code != ERROR_USAGE)
        return fail(error, cause->code, "%s", cause->message);
    g_autofree char *name = g_path_get_basename(profile->directory);
    return fail(error, ERROR_USAGE,
                "%s does not measure what the other runs do; compare results of one analysis, or "
                "choose a Metric that all of them have",
                name);
}

static bool add_runs(const Ask *ask, Comparison *comparison, const GPtrArray *paths, GError **error)
{
    for (guint i = 0; i < paths->len; i++) {
        g_autoptr(Snapshot) snapshot = open_other(ask, paths->pdata[i], error);
        if (!snapshot || !add_run(ask, comparison, snapshot->profile, error))
            return false;
    }
    return true;
}

static json_t *rows_json(Ask *ask, const Comparison *comparison, Paging paging)
{
    json_t *rows = json_array();
    for (uint64_t i = paging.offset; i < paging_end(paging, comparison->functions->len); i++) {
        const ComparedFunction *function = comparison->functions->pdata[i];
        json_t *row = compared_function_json(comparison, function);
        json_put(row, "function", json_of_name(function->function));
        if (!ask_append(ask, rows, row))
            break;
    }
    return rows;
}

bool answer_compare(Ask *ask, GError **error)
{
    g_autoptr(GPtrArray) before = parameters_named(ask->call, "before");
    g_autoptr(GPtrArray) after = parameters_named(ask->call, "after");
    Paging paging;
    if (!call_need(ask->call, "before", error) || !ask_paging(ask, 100, 1000, &paging, error))
        return false;
    g_autoptr(Comparison) comparison = comparison_new(before->len, after->len + 1, error);
    if (!comparison || !add_runs(ask, comparison, before, error) ||
        !add_run(ask, comparison, ask->view.profile, error) ||
        !add_runs(ask, comparison, after, error))
        return false;
    comparison_finish(comparison);
    json_put(ask->reply, "comparison", comparison_head_json(comparison));
    json_put(ask->reply, "count", json_of_count(comparison->functions->len));
    json_put(ask->reply, "rows", rows_json(ask, comparison, paging));
    return true;
}

uint64_t *ask_baseline(const Ask *ask, const CallTree *tree, GError **error)
{
    g_autoptr(GPtrArray) paths = parameters_named(ask->call, "before");
    g_autoptr(Comparison) within_limit = comparison_new(paths->len, 1, error);
    g_autofree uint64_t *means = within_limit ? g_new0(uint64_t, tree->nodes->len) : NULL;
    for (guint run = 0; means && run < paths->len; run++) {
        g_autoptr(Snapshot) snapshot = open_other(ask, paths->pdata[run], error);
        g_autoptr(Selection) selection =
            snapshot ? selection_new(snapshot->profile, ask->view.selection->query, error) : NULL;
        g_autoptr(CallTree) other =
            selection ? call_tree_new(selection, &tree->groups->grouping, error) : NULL;
        if (!other)
            return NULL;
        g_autofree uint64_t *totals = call_tree_match(tree, other);
        for (NodeIndex i = 0; i < tree->nodes->len; i++)
            means[i] += (totals[i] + run) / paths->len;
    }
    return g_steal_pointer(&means);
}
