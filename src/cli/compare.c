/* sonde compare: what changed between two results, or two sets of them. */
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/query_options.h"
#include "cli/usage.h"
#include "format/error.h"
#include "query/carry.h"
#include "query/names.h"
#include "report/comparison.h"
#include "result/directory.h"

typedef struct {
    QueryOptions shared;
    char *format_name;
    char *limit_text;
    char *gate_text;
    GStrv sides;
    Query query;
    ReportFormat format;
    unsigned limit;
    double gate; /* a share; NAN for none */
} CompareOptions;

static void compare_options_clear(CompareOptions *options)
{
    query_options_clear(&options->shared);
    g_free(options->format_name);
    g_free(options->limit_text);
    g_free(options->gate_text);
    g_strfreev(options->sides);
    query_clear(&options->query);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CompareOptions, compare_options_clear)

static bool read_gate(const char *text, double *gate, GError **error)
{
    char *end = NULL;
    *gate = g_ascii_strtod(text, &end) / 100;
    return (end > text && (!*end || strcmp(end, "%") == 0) && *gate >= 0 && isfinite(*gate)) ||
           fail(error, ERROR_USAGE, "--fail-above '%s' is not a percentage; give one such as 10",
                text);
}

static bool parse(CompareOptions *options, char **words, GError **error)
{
    const GOptionEntry entries[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &options->format_name,
         "text (default), csv or json", "FORMAT"},
        {"fail-above", 0, 0, G_OPTION_ARG_FILENAME, &options->gate_text,
         "Exit with 1 if a function or the whole grew by more than this, beyond noise", "PERCENT"},
        {"limit", 0, 0, G_OPTION_ARG_FILENAME, &options->limit_text, "Show N rows, or with 0 all",
         "N"},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context =
        usage_new("compare", "BEFORE AFTER",
                  "Shows the change for each function, and tells it from noise. Each side is a\n"
                  "result, a folder of results, or several of those with commas between them.");
    g_option_context_add_main_entries(context, entries, NULL);
    query_options_add(&options->shared, context);
    if (!usage_parse(context, words, &options->sides, error))
        return false;
    if (g_strv_length(options->sides) != 2 || options->shared.directory)
        return fail(error, ERROR_USAGE,
                    "compare takes two sides, and no -r; write `sonde compare r000hs r001hs`, or "
                    "for several runs `sonde compare a1,a2,a3 b1,b2,b3`");
    if (!report_format_find(options->format_name ?: "text", &options->format, error))
        return false;
    if (options->format == FORMAT_HTML)
        return fail(error, ERROR_USAGE, "a comparison has no HTML form; use `sonde gui`");
    return (!options->gate_text || read_gate(options->gate_text, &options->gate, error)) &&
           (!options->limit_text || limit_parse(options->limit_text, &options->limit, error)) &&
           query_options_read(&options->shared, &options->query, error);
}

static int in_natural_order(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

/* What is neither a result nor holds one is added too, so that loading it says what is wrong. */
static void add_results(GPtrArray *results, const char *path)
{
    guint count = results->len;
    g_autoptr(GDir) folder = directory_is_result(path) ? NULL : g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *inner = g_build_filename(path, name, NULL);
        if (directory_is_result(inner))
            g_ptr_array_add(results, g_steal_pointer(&inner));
    }
    if (results->len == count)
        g_ptr_array_add(results, g_strdup(path));
    qsort(results->pdata + count, results->len - count, sizeof(char *), in_natural_order);
}

static void add_side(GPtrArray *results, const char *side)
{
    bool is_list = *side && !g_file_test(side, G_FILE_TEST_EXISTS);
    g_auto(GStrv) paths = is_list ? g_strsplit(side, ",", -1) : NULL;
    for (GStrv path = paths ?: (char *[]){(char *)side, NULL}; *path; path++)
        add_results(results, *path);
}

static Comparison *compare(CompareOptions *options, GError **error)
{
    g_autoptr(GPtrArray) results = g_ptr_array_new_with_free_func(g_free);
    add_side(results, options->sides[0]);
    unsigned before_count = results->len;
    add_side(results, options->sides[1]);
    g_autoptr(Comparison) comparison =
        comparison_new(before_count, results->len - before_count, error);
    for (guint i = 0; comparison && i < results->len; i++) {
        const char *path = results->pdata[i];
        g_autoptr(Profile) profile = load_profile(path, &options->shared.files, error);
        if (!profile || (i == 0 && !carry_filters(&options->query, profile, path, error)) ||
            !carry_check(&options->query, profile, path, error) ||
            !comparison_add(comparison, profile, &options->query, error))
            return NULL;
    }
    if (comparison)
        comparison_finish(comparison);
    return g_steal_pointer(&comparison);
}

/* A new function is measured against the whole. */
static bool passes_gate(const Comparison *comparison, const Change *change, const char *name,
                        double gate, GError **error)
{
    const Change *base = change->before > 0 ? change : &comparison->whole;
    if (change->verdict != VERDICT_MORE ||
        change_share(base, change->after - change->before) <= gate)
        return true;
    return fail(error, ERROR_FAILED,
                "%s (%s) is past --fail-above %g; see what grew with `sonde report source`, or "
                "raise the limit",
                name, change_figure(change).text, 100 * gate);
}

/* Whether it grew past the gate as measured, though noise could explain that. */
static bool is_in_doubt(const Comparison *comparison, const Change *change, double gate)
{
    const Change *base = change->before > 0 ? change : &comparison->whole;
    double growth = change->after - change->before;
    return growth >= CHANGE_LEAST_SHARE * MAX(comparison->whole.before, comparison->whole.after) &&
           change_share(base, growth) > gate;
}

static void say_if_inconclusive(const Comparison *comparison, double gate)
{
    const Change *change = &comparison->whole;
    const char *name = "the whole program";
    for (guint i = 0; i < comparison->functions->len && !is_in_doubt(comparison, change, gate);
         i++) {
        const ComparedFunction *function = comparison->functions->pdata[i];
        change = &function->self;
        name = function->function;
    }
    if (!is_in_doubt(comparison, change, gate))
        return;
    g_autoptr(GString) shown = g_string_new(NULL);
    name_append_printable(shown, name, false);
    say("warning: --fail-above %g is inconclusive: %s (%s) is past it, but within noise; give more "
        "or longer runs on each side",
        100 * gate, shown->str, change_figure(change).text);
}

static bool check_gate(const Comparison *comparison, double gate, GError **error)
{
    for (guint i = 0; i < comparison->functions->len; i++) {
        const ComparedFunction *function = comparison->functions->pdata[i];
        if (!passes_gate(comparison, &function->self, function->function, gate, error))
            return false;
    }
    if (!passes_gate(comparison, &comparison->whole, "the whole program", gate, error))
        return false;
    say_if_inconclusive(comparison, gate);
    return true;
}

static bool run(char **words, GError **error)
{
    g_auto(CompareOptions) options = {.gate = NAN};
    g_autoptr(Comparison) comparison =
        parse(&options, words, error) ? compare(&options, error) : NULL;
    if (!comparison)
        return false;
    const char *output = options.shared.output;
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    Page page = {out, text_style_of(output && strcmp(output, "-") != 0 ? -1 : STDOUT_FILENO)};
    comparison_write(comparison, options.format, options.limit, &page);
    return deliver(out, output, options.format == FORMAT_CSV ? comparison->warnings : none,
                   error) &&
           (isnan(options.gate) || check_gate(comparison, options.gate, error));
}

int command_compare(char **words)
{
    g_autoptr(GError) error = NULL;
    return run(words, &error) ? EXIT_SUCCESS : say_printable_failure(error);
}
