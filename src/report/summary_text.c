#include <inttypes.h>
#include <math.h>

#include "query/timeline.h"
#include "report/summary.h"

enum { MAX_MARKS = 8, MAX_BRIEF_NOTES = 4, MAX_HISTOGRAM_ROWS = 10, MAX_COMMAND_WIDTH = 200 };

G_GNUC_PRINTF(3, 4) static void write_fact(Page *page, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *lead = g_strdup_printf("  %-13s ", label);
    page_paragraph(page, INK_DIM, lead, INK_PLAIN, text);
}

static void write_title(View *view, const GPtrArray *hosts)
{
    Page *page = &view->page;
    g_autofree char *several = g_strdup_printf("%s hosts", figure_count(hosts->len).text);
    const char *host = hosts->len > 1 ? several : profile_fact(view->profile, INFO_HOST);
    g_autofree char *command =
        page_printable(page, profile_fact(view->profile, INFO_COMMAND) ?: "Summary");
    g_autofree char *title =
        page_shorten(page, command, page->style.width ?: MAX_COMMAND_WIDTH, CUT_END);
    g_autofree char *detail = g_strconcat(host ? "on " : "", host ?: "", host ? ", " : "",
                                          "result ", view->profile->directory, NULL);
    page_heading(page, title, detail);
}

static void write_marks(View *view)
{
    g_autoptr(GString) text = g_string_new(NULL);
    unsigned count = 0;
    for (uint32_t i = 0; i < view->profile->interval_count; i++) {
        const ProfileInterval *mark = &view->profile->intervals[i];
        if (mark->kind == INTERVAL_MARK && count++ < MAX_MARKS)
            g_string_append_printf(text, "%s%s%s%s", count > 1 ? ", " : "", mark->name,
                                   *mark->name ? " at " : "", figure_seconds(mark->start_ns).text);
    }
    if (count > MAX_MARKS)
        g_string_append_printf(text, " and %u more", count - MAX_MARKS);
    if (count)
        write_fact(&view->page, "Marks", "%s", text->str);
}

static void write_times(View *view, const Summary *summary)
{
    Page *page = &view->page;
    const Selection *selection = view->selection;
    g_autofree char *narrowing = query_describe(selection->query);
    if (view->profile->elapsed_ns || !profile_fact(view->profile, INFO_IMPORTED))
        write_fact(page, "Elapsed time", "%s", figure_seconds(view->profile->elapsed_ns).text);
    if (summary->paused_ns)
        write_fact(page, "Paused", "%s", figure_seconds(summary->paused_ns).text);
    g_autofree char *processes =
        summary->process_count > 1
            ? g_strdup_printf(" of %s processes", figure_count(summary->process_count).text)
            : NULL;
    const Selection *first = summary->cpu ?: selection;
    const Metric *metric = first->analysis->columns[0];
    g_autofree char *threads =
        g_strdup_printf(" in %s thread%s%s", figure_count(summary->thread_count).text,
                        plural(summary->thread_count), processes ?: "");
    write_fact(page, metric->title, "%s%s", metric_figure(metric, first->unfiltered.column[0]).text,
               summary->thread_count ? threads : "");
    if (narrowing)
        write_fact(page, "Selected", "%s, with %s",
                   view_figure(view, selection->total.column[0]).text, narrowing);
    if (!isnan(summary->cpi))
        write_fact(page, "CPI", "%s cycles per instruction", figure_ratio(summary->cpi).text);
    if (summary->ending && summary->ending->signal)
        write_fact(page, "Ended by", "signal %" PRIu32, summary->ending->signal);
    else if (summary->ending && summary->ending->exit_status)
        write_fact(page, "Exit status", "%" PRId64, summary->ending->exit_status);
    write_marks(view);
}

static void write_ranks(View *view, const Summary *summary)
{
    const Ranks *ranks = summary->hotspots->ranks;
    uint32_t job_size = view->profile->job.rank_count;
    if (!ranks->count)
        return;
    g_autoptr(GString) detail = g_string_new(figure_count(ranks->count).text);
    if (job_size > ranks->count)
        g_string_append_printf(detail, " of %s", figure_count(job_size).text);
    page_heading(&view->page, "Ranks", detail->str);
    ranks_write_balance(view, ranks);
}

static void write_events(View *view, const Summary *summary)
{
    if (!summary->hotspots->events->count)
        return;
    page_heading(&view->page, "Hardware events", NULL);
    g_autoptr(Grid) grid = grid_new(&view->page);
    grid_column(grid, (Column){.title = "Event", .kind = COLUMN_TEXT, .width = 30});
    grid_column(grid, (Column){.title = "Count"});
    grid_column(grid, (Column){.title = "Samples"});
    grid_column(grid, (Column){.title = "Scaled by"});
    for (EventIndex i = 0; i < view->profile->event_count; i++) {
        const EventTotal *total = &view->selection->events[i];
        uint64_t count = event_total_count(view->selection, i);
        if (!event_is_count(&view->profile->events[i]))
            continue;
        grid_text(grid, INK_PLAIN, view->profile->events[i].name);
        grid_text(grid, INK_PLAIN, count ? figure_count(count).text : "-");
        grid_text(grid, INK_PLAIN, figure_count(total->samples).text);
        grid_text(grid, INK_PLAIN,
                  fabs(total->scale - 1) >= NOTABLE_SCALE ? figure_ratio(total->scale).text : "");
    }
    grid_write(grid);
}

static void write_histogram(View *view, const Summary *summary)
{
    const Utilization *utilization = &summary->utilization;
    static const Ink inks[BAND_COUNT] = {INK_DIM, INK_RED, INK_YELLOW, INK_GREEN, INK_BLUE};
    bool has_bands = utilization->cpus_allowed > 0;
    g_autoptr(GString) detail = g_string_new(NULL);
    g_string_printf(detail, "%.2f on average", utilization->average_cpus);
    if (has_bands)
        g_string_append_printf(detail, ", of %.4g allowed", utilization->cpus_allowed);
    page_heading(&view->page, "CPUs in use", detail->str);
    g_autoptr(Grid) grid = grid_new(&view->page);
    grid_column(grid, (Column){.title = "Elapsed"});
    grid_column(grid, (Column){.title = "Share"});
    grid_column(grid, (Column){.title = "CPUs"});
    grid_column(grid, (Column){.kind = COLUMN_TEXT});
    grid_column(grid, (Column){.kind = COLUMN_BAR, .width = 24, .expendable = 1});
    for (uint32_t first = 0; first < utilization->level_count;) {
        HistogramRow row = utilization_row(utilization, first, MAX_HISTOGRAM_ROWS);
        uint32_t last = row.last;
        Band band = row.band;
        g_autofree char *cpus = first == last
                                    ? g_strdup_printf("%" PRIu32, first)
                                    : g_strdup_printf("%" PRIu32 "-%" PRIu32, first, last);
        uint64_t ns = row.elapsed_ns;
        first = last + 1;
        double share = share_of(ns, utilization->span_ns);
        grid_text(grid, ns ? INK_PLAIN : INK_DIM, figure_seconds(ns).text);
        grid_text(grid, ns ? INK_PLAIN : INK_DIM, figure_share(share).text);
        grid_text(grid, INK_PLAIN, cpus);
        grid_text(grid, inks[band], has_bands ? band_names[band] : "");
        grid_bar(grid, has_bands ? inks[band] : INK_CYAN, share);
    }
    grid_write(grid);
    if (share_of(utilization->timeless_ns, summary->cpu->total.column[0]) >= 0.05)
        page_footnote(&view->page, "%s of CPU time has no time stamp, and is only in the average.",
                      figure_seconds(utilization->timeless_ns).text);
}

static void write_sampler(View *view)
{
    const char *reason = profile_fact(view->profile, INFO_SAMPLER_REASON);
    uint64_t interval_ns = selection_interval_ns(view->selection);
    g_autoptr(GString) text = g_string_new(profile_fact(view->profile, INFO_SAMPLER) ?: "unknown");
    if (interval_ns)
        g_string_append_printf(text, ", every %.3g ms", (double)interval_ns / 1e6);
    if (profile_fact(view->profile, INFO_USED_DRIVER))
        g_string_append(text, ", through the sampling driver");
    write_fact(&view->page, "Sampler", "%s", text->str);
    if (reason)
        write_fact(&view->page, "Reason", "%s", reason);
}

static void write_stacks(View *view, const Trust *trust)
{
    static const char *const qualities[] = {"complete", "truncated", "broken"};
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(qualities); i++) {
        double share = share_of(trust->stacks[i], view->selection->total.samples);
        if (trust->stacks[i])
            g_string_append_printf(text, ", %s %s", figure_share(share).text, qualities[i]);
    }
    if (text->len)
        write_fact(&view->page, "Stacks", "%s", text->str + 2);
}

static void write_stackless(View *view, const char *title, uint64_t weight, const char *remark)
{
    if (weight)
        write_fact(&view->page, title, "%s (%s)%s", view_figure(view, weight).text,
                   figure_share(share_of(weight, view->selection->total.column[0])).text, remark);
}

static void write_trust(View *view, const Summary *summary)
{
    Page *page = &view->page;
    const Trust *trust = view->trust;
    Loss loss = profile_loss(view->profile);
    uint64_t lost = loss.lost + loss.dropped;
    page_heading(page, "How far to trust it", NULL);
    write_sampler(view);
    if (lost || !selection_is_of_memory(view->selection))
        write_fact(page, "Samples", "%s, %s lost", figure_count(summary->samples).text,
                   lost ? figure_count(lost).text : "none");
    write_stacks(view, trust);
    write_stackless(view, "Kernel", trust->kernel_weight, ", with no stacks");
    write_stackless(view, "Not sampled", trust->not_sampled_weight, "");
    g_autofree char *clocks = census_describe_clocks(&summary->census);
    if (clocks)
        write_fact(page, "Clocks", "%s", clocks);
    for (unsigned i = 0; i < trust->warnings->len; i++)
        page_paragraph(page, INK_YELLOW, "  Warning       ", INK_PLAIN, trust->warnings->pdata[i]);
    unsigned shown = MIN(trust->notes->len, view->request->brief ? MAX_BRIEF_NOTES : UINT_MAX);
    for (unsigned i = 0; i < shown; i++)
        page_paragraph(page, INK_CYAN, "  Note          ", INK_PLAIN,
                       g_array_index(trust->notes, Note, i).text);
    g_autofree char *command = view_command(view, "summary", NULL);
    if (shown < trust->notes->len)
        write_fact(page, "", "`%s` has %u more", command, trust->notes->len - shown);
}

static void write_machine(View *view)
{
    static const char *const facts[][2] = {
        {"System", INFO_SYSTEM}, {"Kernel", INFO_KERNEL},    {"Architecture", INFO_ARCHITECTURE},
        {"CPU", INFO_CPU_MODEL}, {"CPUs", INFO_CPUS_ONLINE},
    };
    unsigned count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++) {
        const char *value = profile_fact(view->profile, facts[i][1]);
        if (value && !count++)
            page_heading(&view->page, "Machine", NULL);
        if (value)
            write_fact(&view->page, facts[i][0], "%s", value);
    }
}

/* A command is never wrapped or cut, so that it can be copied. */
static void write_commands(Page *page, char *const *commands, const char *const *purposes)
{
    size_t longest = 0;
    for (size_t i = 0; commands[i]; i++)
        longest = MAX(longest, strlen(commands[i]));
    for (size_t i = 0; commands[i]; i++) {
        page_pad(page, 2);
        page_put(page, INK_CYAN, commands[i]);
        page_pad(page, longest - strlen(commands[i]) + 2);
        if (!page->style.width || longest + strlen(purposes[i]) + 4 <= page->style.width)
            page_put(page, INK_DIM, purposes[i]);
        page_end_line(page);
    }
}

static void write_next(View *view, const Summary *summary)
{
    const Table *table = summary->hotspots->table;
    const TableRow *row = table->rows;
    while (row < table->rows + table->count && !row->self.samples)
        row++;
    if (row == table->rows + table->count)
        return;
    KeyValue function = groups_value(table->groups, row->group, KEY_FUNCTION);
    /* A wait is in a library, and its callers are what matters. */
    bool has_lines =
        hotspots_line(summary->hotspots, row).line && !selection_is_of_waits(view->selection);
    g_autofree bool *system = find_system_functions(view->profile);
    bool is_system = has_lines && view->selection->query->call_stack_mode == STACKS_ALL &&
                     groups_is_among(table->groups, row->group, system);
    g_autofree char *closer = is_system
                                  ? view_command(view, "hotspots --call-stack-mode user-only", NULL)
                                  : view_command(view, has_lines ? "source" : "callers",
                                                 function.known ? function.text : NULL);
    const char *purpose = has_lines ? "# its hot lines" : "# what calls it";
    bool has_ranks = summary->hotspots->ranks->count > 1;
    g_autofree char *tree = view_command(view, has_ranks ? "ranks" : "top-down", NULL);
    g_autofree char *counts =
        summary->hotspots->events->count ? view_command(view, "hw-events", NULL) : NULL;
    page_heading(&view->page, "Next", NULL);
    write_commands(&view->page, (char *[]){closer, tree, counts, NULL},
                   (const char *[]){is_system ? "# by your own functions" : purpose,
                                    has_ranks ? "# rank by rank" : "# the call tree",
                                    "# counts by function"});
}

void summary_write_text(View *view, const Summary *summary)
{
    write_title(view, summary->census.hosts);
    write_times(view, summary);
    sections_write(&view->page, summary->insights);
    charts_write(&view->page, view->selection);
    write_ranks(view, summary);
    if (summary->hotspot_count) {
        page_heading(&view->page, "Top hotspots", NULL);
        hotspots_write_grid(view, summary->hotspots, summary->hotspot_count, false);
    }
    write_events(view, summary);
    if (summary->samples && summary->utilization.span_ns && summary->utilization.level_count)
        write_histogram(view, summary);
    if (!view->request->brief)
        write_machine(view);
    write_trust(view, summary);
    findings_write(&view->page, summary->insights);
    write_next(view, summary);
}
