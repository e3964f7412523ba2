/* The summary. Parsers take its first line for the elapsed time, and count rows from titles. */
#include <math.h>

#include "query/event_table.h"
#include "query/insight.h"
#include "query/pauses.h"
#include "query/utilization.h"
#include "report/vtune/layout.h"

enum { TOP_ROWS = 5 };

static const char *delimiter_of(const Draft *draft)
{
    return draft->request->style.delimiter;
}

/* `text` may be NULL, for a heading. In CSV it comes already quoted. */
static void write_line(const Draft *draft, unsigned level, const char *name, const char *text)
{
    const char *delimiter = delimiter_of(draft);
    if (delimiter)
        g_string_append_printf(draft->out, "%u%s", level, delimiter);
    else
        g_string_append_printf(draft->out, "%*s", 4 * level, "");
    sheet_append_text(draft->out, name, delimiter);
    g_string_append_printf(draft->out, "%s%s\n", delimiter ?: text ? ": " : "", text ?: "");
}

static void write_text(const Draft *draft, unsigned level, const char *name, const char *text)
{
    g_autoptr(GString) value = g_string_new(NULL);
    sheet_append_text(value, text ?: "", delimiter_of(draft));
    write_line(draft, level, name, value->str);
}

/* `remark` follows it, but not in CSV. */
static void write_number(const Draft *draft, unsigned level, const char *name, CellKind kind,
                         double number, const char *remark)
{
    g_autoptr(GString) value = g_string_new(isnan(number) && !delimiter_of(draft) ? "N/A" : "");
    sheet_append_number(value, kind, number, delimiter_of(draft));
    if (remark && !delimiter_of(draft)) {
        sheet_append_text(g_string_append(value, " ("), remark, NULL);
        g_string_append_c(value, ')');
    }
    write_line(draft, level, name, value->str);
}

static void write_seconds(const Draft *draft, unsigned level, const char *name, uint64_t ns)
{
    write_number(draft, level, name, CELL_SECONDS, (double)ns / 1e9, NULL);
}

static void write_table(const Draft *draft, const char *title, const Sheet *sheet)
{
    const char *const none[] = {NULL};
    SheetStyle style = {delimiter_of(draft), none, none, .width = draft->request->style.width};
    g_autofree char *lead = g_strconcat("1", style.delimiter, NULL);
    if (!style.delimiter)
        g_string_append_c(draft->out, '\n');
    write_line(draft, 0, title, NULL);
    sheet_write(sheet, &style, lead, draft->out, NULL);
}

/* Or -1. */
static int column_of(const Draft *draft, const char *key)
{
    const Analysis *analysis = draft->selection->analysis;
    int column = (int)analysis->column_count - 1;
    while (column >= 0 && strcmp(analysis->columns[column]->key, key) != 0)
        column--;
    return column;
}

static void write_other_metrics(const Draft *draft)
{
    const Analysis *analysis = draft->selection->analysis;
    const Weights *sums = &draft->selection->total;
    int leaked = column_of(draft, "leaked_bytes"), idle = column_of(draft, "idle_wait_time_s");
    for (int i = draft->has_cpu_time ? SPIN_COLUMN + 1 : 0; i < (int)analysis->column_count; i++) {
        double value = metric_value(draft, i, sums);
        g_autofree char *remark =
            i == idle ? g_strdup_printf("%.1f%% of Wait Time",
                                        100 * share_of(sums->column[i], sums->column[i - 1]))
                      : NULL;
        write_number(draft, 1, metric_title(analysis->columns[i]), metric_cell_kind(draft, i),
                     value, remark);
        if (i == 0 && leaked > 0)
            write_number(draft, 1, "Deallocation Size", metric_cell_kind(draft, i),
                         value - metric_value(draft, leaked, sums), NULL);
    }
}

static void write_times(const Draft *draft, const EventTable *events)
{
    const Profile *profile = draft->profile;
    const uint64_t *sums = draft->selection->total.column;
    unsigned threads = 0;
    for (ThreadIndex i = 0; i < profile->thread_count; i++)
        threads += profile->threads[i].tid && !profile->threads[i].continues;
    write_seconds(draft, 0, "Elapsed Time", profile->elapsed_ns);
    if (draft->has_cpu_time) {
        write_seconds(draft, 1, "CPU Time", sums[CPU_COLUMN]);
        write_seconds(draft, 2, "Effective Time", sums[CPU_COLUMN] - sums[SPIN_COLUMN]);
        write_seconds(draft, 2, "Spin Time", sums[SPIN_COLUMN]);
        write_seconds(draft, 2, "Overhead Time", 0);
    }
    write_other_metrics(draft);
    if (events->cycles) {
        write_number(draft, 1, "Clockticks", CELL_COUNT, (double)events->cycles->sum, NULL);
        write_number(draft, 1, "Instructions Retired", CELL_COUNT,
                     (double)events->instructions->sum, NULL);
        write_number(draft, 1, "CPI Rate", CELL_RATIO,
                     cycles_per_instruction(events->cycles->sum, events->instructions->sum), NULL);
    }
    write_number(draft, 1, "Total Thread Count", CELL_COUNT, threads, NULL);
    write_seconds(draft, 1, "Paused Time",
                  profile_paused_ns(profile, query_span(draft->selection->query, profile)));
}

static void write_hotspots(const Draft *draft, const Table *table)
{
    const char *title = metric_title(draft->selection->analysis->columns[0]);
    Weights rest = draft->selection->total;
    g_autoptr(Sheet) sheet = sheet_new();
    sheet_column(sheet, CELL_KEY, "Function");
    sheet_column(sheet, CELL_TEXT, "Module");
    sheet_column(sheet, metric_cell_kind(draft, 0), "%s", title);
    sheet_column(sheet, CELL_PERCENT, "%% of %s(%%)", title);
    for (uint32_t i = 0; i <= TOP_ROWS && rest.column[0]; i++) {
        bool is_rest = i == TOP_ROWS || i == table->count;
        Weights weights = is_rest ? rest : table->rows[i].self;
        sheet_text(sheet,
                   is_rest ? "[Others]" : function_text(table->groups, table->rows[i].group));
        sheet_text(sheet, is_rest ? "N/A" : module_text(table->groups, table->rows[i].group));
        sheet_number(sheet, metric_value(draft, 0, &weights));
        sheet_number(sheet, 100 * share_of(weights.column[0], draft->selection->total.column[0]));
        rest.column[0] -= weights.column[0];
        rest.samples -= weights.samples;
    }
    write_table(draft, "Top Hotspots", sheet);
}

static void write_consumers(const Draft *draft, const Table *table)
{
    const int columns[] = {0, column_of(draft, "leaked_bytes"), column_of(draft, "allocations")};
    g_autoptr(Sheet) sheet = sheet_new();
    sheet_column(sheet, CELL_KEY, "Function");
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        sheet_column(sheet, metric_cell_kind(draft, columns[i]), "%s",
                     i ? metric_title(draft->selection->analysis->columns[columns[i]])
                       : "Memory Consumption");
    sheet_column(sheet, CELL_TEXT, "Module");
    Weights rest = {0};
    for (uint32_t row = TOP_ROWS; row < table->count; row++)
        weights_add(&rest, &table->rows[row].self);
    for (uint32_t row = 0; row < MIN(table->count, TOP_ROWS + 1); row++) {
        bool is_rest = row == TOP_ROWS;
        const Weights *weights = is_rest ? &rest : &table->rows[row].self;
        if (!weights->column[0])
            break;
        sheet_text(sheet,
                   is_rest ? "[Others]" : function_text(table->groups, table->rows[row].group));
        for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
            sheet_number(sheet, metric_value(draft, columns[i], weights));
        sheet_text(sheet, is_rest ? "N/A" : module_text(table->groups, table->rows[row].group));
    }
    write_table(draft, "Top Memory-Consuming Functions", sheet);
}

/* Waits are sampled, so they have no count. */
static void write_waiting_objects(const Draft *draft, const Selection *own)
{
    Grouping grouping = {{KEY_LABEL + LABEL_WAIT_KIND, KEY_LABEL + LABEL_OBJECT}, 2};
    g_autoptr(Table) table = table_new(own, &grouping, NULL);
    g_autoptr(Sheet) sheet = sheet_new();
    sheet_column(sheet, CELL_KEY, "Sync Object");
    sheet_column(sheet, CELL_SECONDS, "Wait Time with poor CPU Utilization");
    sheet_column(sheet, CELL_PERCENT, "(%% from Object Wait Time)(%%)");
    sheet_column(sheet, CELL_TEXT, "Wait Count");
    for (uint32_t i = 0; table && i < MIN(table->count, TOP_ROWS); i++) {
        const TableRow *row = &table->rows[i];
        uint64_t waited = row->self.column[0], idle = row->self.column[1];
        g_autofree char *name =
            g_strjoin(" ", groups_value(table->groups, row->group, grouping.keys[0]).text,
                      groups_value(table->groups, row->group, grouping.keys[1]).text, NULL);
        if (!waited)
            break;
        sheet_text(sheet, g_strstrip(name));
        sheet_number(sheet, (double)idle / 1e9);
        sheet_number(sheet, 100 * share_of(idle, waited));
        sheet_text(sheet, "N/A");
    }
    write_table(draft, "Top Waiting Objects", sheet);
}

/* VTune's title for one of an analysis's figures or tables, else sonde's. */
static const char *title_for(const char *key, const char *own)
{
    static const char *const titles[][2] = {
        {"retiring", "Retiring"},
        {"front_end", "Front-End Bound"},
        {"bad_speculation", "Bad Speculation"},
        {"back_end", "Back-End Bound"},
        {"memory", "Memory Bound"},
        {"core", "Core Bound"},
        {"blocked_time_s", "Inactive Sync Wait Time"},
        {"preempted_time_s", "Preemption Wait Time"},
        {"spin_time_s", "Spin and Overhead Time"},
        {"wait_time_s", "Wait Time"},
        {"idle_wait_time_s", "Wait Time with poor CPU Utilization"},
        {"top_spins", "Top Functions with Spin or Overhead Time"},
        {"object", "Sync Object"},
        {"context_switches", "Context Switch Count"},
        {"tasks", "Top Tasks"},
        {"task", "Task Type"},
        {"tasks.time_s", "Task Time"},
        {"tasks.count", "Task Count"},
        {"tasks.mean_s", "Average Task Time"},
    };
    unsigned index = 0;
    return WORD_CHOOSE(key, titles, "key", &index, NULL) ? titles[index][1] : own;
}

static const CellKind kind_of_unit[] = {
    [UNIT_TEXT] = CELL_TEXT,        [UNIT_COUNT] = CELL_COUNT, [UNIT_SECONDS] = CELL_SECONDS,
    [UNIT_DURATION] = CELL_SECONDS, [UNIT_BYTES] = CELL_BYTES, [UNIT_SHARE] = CELL_PERCENT,
    [UNIT_RATIO] = CELL_RATIO};

static double value_in(Unit unit, double value)
{
    return unit == UNIT_SHARE ? 100 * value : value;
}

static void write_section(const Draft *draft, const Section *section)
{
    const SectionField *fields = (const SectionField *)(void *)section->fields->data;
    const char *title =
        section->measures->len ? section->title : title_for(section->key, section->title);
    if (section->measures->len)
        write_line(draft, 0, title, NULL);
    for (guint i = 0; i < section->measures->len; i++) {
        const Measure *at = &g_array_index(section->measures, Measure, i);
        if (at->unit == UNIT_TEXT)
            write_text(draft, 1 + at->depth, title_for(at->key, at->title), at->text);
        else
            write_number(draft, 1 + at->depth, title_for(at->key, at->title),
                         kind_of_unit[at->unit], value_in(at->unit, at->value), at->remark);
    }
    g_autoptr(Sheet) sheet = sheet_new();
    for (guint i = 0; i < section->fields->len; i++) {
        g_autofree char *full_key = g_strconcat(section->key, ".", fields[i].key, NULL);
        sheet_column(sheet, kind_of_unit[fields[i].unit], "%s",
                     title_for(full_key, title_for(fields[i].key, fields[i].title)));
    }
    for (guint i = 0; i < section->entries->len; i++) {
        Entry entry = g_array_index(section->entries, Entry, i);
        Unit unit = fields[i % section->fields->len].unit;
        if (unit == UNIT_TEXT)
            sheet_text(sheet, entry.text ?: "[Unknown]");
        else
            sheet_number(sheet, value_in(unit, entry.value));
    }
    if (section->entries->len)
        write_table(draft, title, sheet);
}

static void write_findings(const Draft *draft, const Insights *insights)
{
    if (!draft->request->shows_issues || delimiter_of(draft) || !insights->findings->len)
        return;
    g_string_append(draft->out, "\nRecommendations:\n");
    for (guint i = 0; i < insights->findings->len; i++) {
        const Finding *at = &g_array_index(insights->findings, Finding, i);
        const char *const lines[] = {at->title, at->evidence, at->next_step, at->command, NULL};
        for (const char *const *line = lines; *line; line++) {
            sheet_append_text(g_string_append(draft->out, " | "), *line, NULL);
            g_string_append_c(draft->out, '\n');
        }
    }
}

static void write_moment(const Draft *draft, const char *name, uint64_t realtime_ns)
{
    g_autoptr(GDateTime) time =
        realtime_ns ? g_date_time_new_from_unix_utc((gint64)(realtime_ns / 1000000000)) : NULL;
    g_autofree char *text = time ? g_date_time_format(time, "%H:%M:%S %d/%m/%Y UTC") : NULL;
    write_text(draft, 1, name, text ?: "N/A");
}

/* As in: ./app "first" "second" */
static char *quote_command(const char *command)
{
    g_auto(GStrv) words = NULL;
    if (!command || !g_shell_parse_argv(command, NULL, &words, NULL))
        return g_strdup(command);
    GString *text = g_string_new(words[0]);
    for (GStrv word = words + 1; *word; word++)
        g_string_append_printf(text, " \"%s\"", *word);
    return g_string_free(text, false);
}

static const char *collector_type(const Profile *profile)
{
    const char *sampler = profile_fact(profile, INFO_SAMPLER);
    if (g_strcmp0(sampler, "imported") == 0)
        return "Imported";
    if (g_strcmp0(profile_fact(profile, INFO_SCOPE), "system") == 0)
        return "Driverless Perf system-wide sampling";
    return g_strcmp0(sampler, "hardware") == 0 ? "Driverless Perf per-process sampling"
                                               : "User-mode sampling and tracing";
}

static void write_platform(const Draft *draft)
{
    const Profile *profile = draft->profile;
    uint64_t start_ns = profile->stream_count ? profile->streams[0].start_realtime_ns : 0;
    g_autofree char *command = quote_command(profile_fact(profile, INFO_COMMAND));
    g_autofree char *system = g_strjoin(" ", profile_fact(profile, INFO_KERNEL) ?: "",
                                        profile_fact(profile, INFO_SYSTEM), NULL);
    write_line(draft, 0, "Collection and Platform Info", NULL);
    write_text(draft, 1, "Application Command Line", command);
    write_text(draft, 1, "Operating System", system);
    write_text(draft, 1, "Computer Name", profile_fact(profile, INFO_HOST));
    write_number(draft, 1, "Result Size", CELL_BYTES, (double)profile->size_on_disk, NULL);
    write_moment(draft, "Collection start time", start_ns);
    write_moment(draft, "Collection stop time", start_ns ? start_ns + profile->elapsed_ns : 0);
    write_text(draft, 1, "Collector Type", collector_type(profile));
    write_line(draft, 1, "CPU", NULL);
    write_text(draft, 2, "Name", profile_fact(profile, INFO_CPU_MODEL));
    write_text(draft, 2, "Logical CPU Count", profile_fact(profile, INFO_CPUS_ONLINE));
}

static void write_utilization(const Draft *draft, const Utilization *use)
{
    g_autofree char *remark =
        g_strdup_printf("%.3f out of %.4g logical CPUs", use->average_cpus, use->cpus_allowed);
    if (draft->has_cpu_time && use->cpus_allowed > 0 &&
        strcmp(draft->metrics.name, "hotspots") != 0)
        write_number(draft, 0, "Effective CPU Utilization", CELL_PERCENT,
                     100 * use->average_cpus / use->cpus_allowed, remark);
}

bool layout_summary(Draft *draft, GError **error)
{
    Grouping grouping = {0};
    grouping_add(&grouping, KEY_FUNCTION);
    Query whole_stacks = draft->request->query;
    whole_stacks.call_stack_mode = STACKS_ALL;
    g_autoptr(Table) table = table_new(draft->selection, &grouping, error);
    g_autoptr(EventTable) events = table ? event_table_new(table, error) : NULL;
    g_autoptr(Selection) own = events ? selection_new(draft->profile, &whole_stacks, error) : NULL;
    g_autoptr(Insights) insights = own ? insights_new(own, draft->profile->directory, error) : NULL;
    Utilization use = {0};
    if (!insights || !utilization_measure(&use, draft->selection, error))
        return false;
    const char *delimiter = delimiter_of(draft);
    if (delimiter)
        g_string_append_printf(draft->out, "Hierarchy Level%sMetric Name%sMetric Value\n",
                               delimiter, delimiter);
    write_times(draft, events);
    (column_of(draft, "leaked_bytes") > 0 ? write_consumers : write_hotspots)(draft, table);
    write_utilization(draft, &use);
    if (column_of(draft, "idle_wait_time_s") > 0)
        write_waiting_objects(draft, own);
    for (guint i = 0; i < insights->sections->len; i++)
        write_section(draft, insights->sections->pdata[i]);
    write_platform(draft);
    write_findings(draft, insights);
    utilization_clear(&use);
    return true;
}
