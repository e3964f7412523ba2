#include "query/compare.h"

#include <math.h>

#include "format/error.h"
#include "query/carry.h"
#include "query/trust.h"
#include "result/limits.h"

#define UNNAMED_PREFIX "func@0x"
#define UNNAMED "[unnamed code]"
#define NAMESAKES \
    "threads and processes are matched between runs by name, so the filter applies to all that " \
    "share the chosen one's name; to tell them apart, filter by a function on their stacks"

/* Its strings are interned, so their addresses tell them apart. */
typedef struct {
    const char *function;
    const char *module;
    const char *stem; /* of the module: libfoo, of libfoo.so.1.2 */
    const char *build;
    bool is_erratic;
    Reading self;
    double total;
} RunRow;

typedef struct {
    GArray *rows;
    Reading whole;
    const char *sampler;
    const char *cpu_model;
    bool has_namesakes;
} Run;

static void run_free(void *data)
{
    g_array_unref(((Run *)data)->rows);
    g_free(data);
}

static void function_free(void *data)
{
    g_free(((ComparedFunction *)data)->self.readings);
    g_free(data);
}

Comparison *comparison_new(unsigned before_count, unsigned after_count, GError **error)
{
    if (MAX(before_count, after_count) > COMPARE_MAX_RUNS) {
        fail(error, ERROR_USAGE, "a side has %u runs, and the limit is %d; name fewer",
             MAX(before_count, after_count), COMPARE_MAX_RUNS);
        return NULL;
    }
    Comparison *comparison = g_new(Comparison, 1);
    *comparison = (Comparison){.trial = {before_count, .after_count = after_count},
                               .whole.readings = g_new0(Reading, before_count + after_count),
                               .functions = g_ptr_array_new_with_free_func(function_free),
                               .warnings = g_ptr_array_new_with_free_func(g_free),
                               .runs = g_ptr_array_new_with_free_func(run_free),
                               .texts = g_string_chunk_new(4096)};
    return comparison;
}

void comparison_free(Comparison *comparison)
{
    g_free(comparison->whole.readings);
    g_ptr_array_unref(comparison->functions);
    g_ptr_array_unref(comparison->warnings);
    g_ptr_array_unref(comparison->runs);
    g_string_chunk_free(comparison->texts);
    g_free(comparison);
}

static const char *intern(const Comparison *comparison, const char *text)
{
    return g_string_chunk_insert_const(comparison->texts, text ?: "");
}

/* By FunctionIndex. A clock misjudges only the ends of a function's turn on the CPU, so a streak of
 * samples is no less sure than one. Other samples are taken to come at random, and each stands for
 * its own weight. Only our own waits and bytes are measured, in steps of the event's period. */
static double *find_sampling_variances(const Selection *selection, double *of_whole)
{
    const Profile *profile = selection->profile;
    const char *scope = profile_fact(profile, INFO_SCOPE) ?: "";
    bool is_clocked = strcmp(selection->analysis->columns[0]->name, METRIC_CPU_TIME) == 0 &&
                      g_strv_contains((const char *[]){"launch", "attach", "system", NULL}, scope);
    const Metric *metric = selection->analysis->columns[0];
    bool is_measured =
        !profile_fact(profile, INFO_IMPORTED) && (metric->is_time || metric->is_bytes);
    double *variances = g_new0(double, profile->function_count + 1);
    g_autofree FunctionIndex *latest = g_new0(FunctionIndex, profile->thread_count); /* plus 1 */
    for (SelectedRow row = {0}; selection_next(selection, &row);) {
        ViewIndex node = selection->view.innermost[row.stack];
        if (row.column != 0 || !row.is_sample || node < WALK_END_LIMIT)
            continue;
        FunctionIndex function = profile->frames[selection->view.nodes[node].frame].function;
        double weight = (double)row.weight;
        double period = is_measured ? (double)MAX(profile->events[row.event].period, 1)
                                    : weight / (double)MAX(row.samples, 1);
        if (!is_clocked) {
            variances[function] += weight * period;
            *of_whole += weight * period;
        } else if (latest[row.thread] != function + 1) {
            variances[function] += weight * weight;
        }
        latest[row.thread] = function + 1;
    }
    return variances;
}

static RunRow describe_function(const Comparison *comparison, const Profile *profile,
                                FunctionIndex index)
{
    const ProfileFunction *function = &profile->functions[index];
    const ProfileModule *module = &profile->modules[function->module];
    const char *suffix = strstr(module->name, ".so");
    g_autofree char *stem =
        g_strndup(module->name, suffix ? (size_t)(suffix - module->name) : strlen(module->name));
    g_autofree char *build = identity_to_hex(&module->source.identity);
    return (RunRow){intern(comparison, function->name), intern(comparison, module->name),
                    intern(comparison, stem), intern(comparison, build),
                    .is_erratic = strcmp(function->name, FUNCTION_NOT_SAMPLED) == 0 ||
                                  strcmp(function->name, FUNCTION_KERNEL) == 0};
}

static void add_run(Comparison *comparison, const Selection *selection, const Table *table)
{
    const Profile *profile = selection->profile;
    Run run = {g_array_new(false, false, sizeof(RunRow)),
               {.value = (double)selection->total.column[0]},
               intern(comparison, profile_fact(profile, INFO_SAMPLER)),
               intern(comparison, profile_fact(profile, INFO_CPU_MODEL)),
               carry_takes_namesakes(selection->query, profile)};
    g_autofree double *variances = find_sampling_variances(selection, &run.whole.variance);
    for (const TableRow *at = table->rows; at < table->rows + table->count; at++) {
        FunctionIndex function = groups_at(table->groups, at->group)->ids[KEY_FUNCTION];
        if (function == NO_INDEX)
            continue;
        RunRow row = describe_function(comparison, profile, function);
        row.self = (Reading){(double)at->self.column[0], variances[function]};
        row.total = (double)at->total.column[0];
        g_array_append_val(run.rows, row);
    }
    g_ptr_array_add(comparison->runs, g_memdup2(&run, sizeof run));
}

static bool check_metric(Comparison *comparison, const Selection *selection, GError **error)
{
    Metric metric = *selection->analysis->columns[0];
    const char *directory = selection->profile->directory;
    metric.name = intern(comparison, metric.name);
    metric.title = intern(comparison, metric.title);
    if (!comparison->runs->len)
        comparison->metric = metric;
    if (metric.title != comparison->metric.title)
        return fail(error, ERROR_USAGE,
                    "%s measures %s, and the first result measures %s; compare results of one "
                    "analysis, or choose with --metric or --event",
                    directory, metric.title, comparison->metric.title);
    if (!selection->total.samples && carry_takes_namesakes(selection->query, selection->profile))
        return fail(error, ERROR_MISSING, "%s has no samples left to compare, since " NAMESAKES,
                    directory);
    if (!selection->total.samples)
        return fail(error, ERROR_MISSING,
                    "%s has no samples to compare; `sonde report -r %s`, with the same filters, "
                    "says why",
                    directory, directory);
    return true;
}

static void add_caveats(Comparison *comparison, const Selection *selection)
{
    const Profile *profile = selection->profile;
    g_autoptr(GPtrArray) caveats = g_ptr_array_new_with_free_func(g_free);
    trust_add_caveats(selection, caveats);
    if (profile->stream_count && profile->streams[0].exit_status > 0)
        g_ptr_array_add(caveats, g_strdup_printf("the program ended with status %d, and may have "
                                                 "done less work; collect again",
                                                 (int)profile->streams[0].exit_status));
    if (selection->total.samples > LIMIT_SAMPLES)
        g_ptr_array_add(caveats,
                        g_strdup("the counts are too large to be of samples, so the "
                                 "intervals leave out sampling error; import the perf.data "
                                 "or `perf script` text that they came from"));
    for (guint i = 0; i < caveats->len; i++)
        g_ptr_array_add(comparison->warnings, g_strdup_printf("in %s, %s", profile->directory,
                                                              (char *)caveats->pdata[i]));
}

bool comparison_add(Comparison *comparison, const Profile *profile, const Query *query,
                    GError **error)
{
    Grouping grouping = {0};
    grouping_add(&grouping, KEY_FUNCTION);
    g_autoptr(Selection) selection = selection_new(profile, query, error);
    if (!selection || !check_metric(comparison, selection, error))
        return false;
    g_autoptr(Table) table = table_new(selection, &grouping, error);
    if (!table)
        return false;
    if (comparison->runs->len < comparison->trial.before_count)
        comparison->elapsed_before_ns +=
            (double)profile->elapsed_ns / comparison->trial.before_count;
    else
        comparison->elapsed_after_ns += (double)profile->elapsed_ns / comparison->trial.after_count;
    add_run(comparison, selection, table);
    add_caveats(comparison, selection);
    return query_goes_on(query, error);
}

/* What the runs say of the modules with one stem. */
typedef struct {
    const char *build;
    bool is_rebuilt;
    bool is_on_side[2];
} Lineage;

static GHashTable *trace_modules(const Comparison *comparison)
{
    GHashTable *lineages = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint run = 0; run < comparison->runs->len; run++) {
        const GArray *rows = ((Run *)comparison->runs->pdata[run])->rows;
        for (guint i = 0; i < rows->len; i++) {
            const RunRow *row = &g_array_index(rows, RunRow, i);
            if (!g_hash_table_contains(lineages, row->stem))
                g_hash_table_insert(lineages, (char *)row->stem,
                                    g_memdup2(&(Lineage){.build = row->build}, sizeof(Lineage)));
            Lineage *lineage = g_hash_table_lookup(lineages, row->stem);
            lineage->is_rebuilt |= lineage->build != row->build;
            lineage->is_on_side[run >= comparison->trial.before_count] = true;
        }
    }
    return lineages;
}

/* A module on one side alone may have been renamed, so its functions go by their names alone. An
 * address names a function only within one build. */
static ComparedFunction *match(Comparison *comparison, GHashTable *matched, const RunRow *row,
                               const Lineage *lineage)
{
    bool is_shared = lineage->is_on_side[0] && lineage->is_on_side[1];
    bool is_unnamed = g_str_has_prefix(row->function, UNNAMED_PREFIX);
    const char *name = is_unnamed && (lineage->is_rebuilt || !is_shared) ? UNNAMED : row->function;
    g_autofree char *key = g_strconcat(is_shared ? row->stem : "", "/", name, NULL);
    ComparedFunction *function = g_hash_table_lookup(matched, key);
    if (!function) {
        function = g_new0(ComparedFunction, 1);
        function->self.readings = g_new0(Reading, comparison->runs->len);
        function->self.is_erratic = row->is_erratic;
        function->function = name;
        g_hash_table_insert(matched, g_steal_pointer(&key), function);
        g_ptr_array_add(comparison->functions, function);
    }
    function->module = row->module;
    return function;
}

static void merge_runs(Comparison *comparison)
{
    const Trial *trial = &comparison->trial;
    g_autoptr(GHashTable) lineages = trace_modules(comparison);
    g_autoptr(GHashTable) matched = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint number = 0; number < comparison->runs->len; number++) {
        const Run *run = comparison->runs->pdata[number];
        comparison->whole.readings[number] = run->whole;
        for (guint i = 0; i < run->rows->len; i++) {
            const RunRow *row = &g_array_index(run->rows, RunRow, i);
            ComparedFunction *function =
                match(comparison, matched, row, g_hash_table_lookup(lineages, row->stem));
            function->self.readings[number].value += row->self.value;
            function->self.readings[number].variance += row->self.variance;
            if (number < trial->before_count)
                function->total_before += row->total / trial->before_count;
            else
                function->total_after += row->total / trial->after_count;
        }
    }
}

typedef struct {
    const char *first;
    const char *other;
} Variety;

/* `fact` is interned, and empty where the run does not say. */
static void variety_add(Variety *variety, const char *fact)
{
    if (*fact && !variety->first)
        variety->first = fact;
    else if (*fact && fact != variety->first)
        variety->other = fact;
}

static void warn_of_differences(Comparison *comparison)
{
    Variety samplers = {0}, cpus = {0};
    bool has_namesakes = false;
    for (guint i = 0; i < comparison->runs->len; i++) {
        const Run *run = comparison->runs->pdata[i];
        variety_add(&samplers, run->sampler);
        variety_add(&cpus, run->cpu_model);
        has_namesakes |= run->has_namesakes;
    }
    if (has_namesakes)
        g_ptr_array_add(comparison->warnings, g_strdup(NAMESAKES));
    if (samplers.other)
        g_ptr_array_add(comparison->warnings,
                        g_strdup_printf("the runs had different samplers (%s and %s), which place "
                                        "kernel time differently; collect with one --sampler",
                                        samplers.first, samplers.other));
    if (cpus.other && comparison->trial.follows_speed)
        g_ptr_array_add(comparison->warnings,
                        g_strdup_printf("the runs were on different CPUs (%s and %s), which alone "
                                        "can change a function's cost; collect on one machine",
                                        cpus.first, cpus.other));
}

static int most_changed_first(const void *left, const void *right)
{
    const ComparedFunction *a = *(void *const *)left, *b = *(void *const *)right;
    double of_a = fabs(a->self.after - a->self.before), of_b = fabs(b->self.after - b->self.before);
    int order = (a->self.verdict == VERDICT_SAME) - (b->self.verdict == VERDICT_SAME);
    return order ?: (of_a < of_b) - (of_a > of_b) ?: strcmp(a->function, b->function);
}

void comparison_finish(Comparison *comparison)
{
    comparison->trial.follows_speed = !comparison->metric.is_bytes;
    merge_runs(comparison);
    /* Each function begins with its Change. */
    changes_judge(&comparison->trial, &comparison->whole, (Change **)comparison->functions->pdata,
                  comparison->functions->len);
    g_ptr_array_sort(comparison->functions, most_changed_first);
    warn_of_differences(comparison);
}

double change_share(const Change *change, double difference)
{
    return change->before > 0 ? difference / change->before : NAN;
}
