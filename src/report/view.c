#include "report/view.h"

#include <inttypes.h>

#include "format/error.h"
#include "format/shell_words.h"
#include "query/names.h"
#include "query/table.h"
#include "query/trust.h"

Grouping view_grouping(const View *view, Key fallback)
{
    Grouping grouping = view->request->grouping;
    if (!grouping.count)
        grouping_add(&grouping, fallback);
    return grouping;
}

unsigned view_limit(const View *view, unsigned for_text)
{
    return view->request->limit ?: view_is_text(view) ? for_text : LIMIT_NONE;
}

double view_share(const View *view, const Weights *weights)
{
    return share_of(weights->column[0], view->selection->total.column[0]);
}

static bool meets(const Profile *profile, const ProfileFunction *function, Need need)
{
    if (need == NEEDS_LINES)
        return function->file != NO_INDEX;
    return need == NEEDS_NOTHING || profile->modules[function->module].kind == MODULE_FILE;
}

static FunctionIndex find_hottest(const Selection *selection, Need need)
{
    const Profile *profile = selection->profile;
    g_autofree Weights *own = g_new0(Weights, profile->function_count + 1);
    for (StackIndex i = 0; i < profile->stack_count; i++) {
        ViewIndex node = selection->view.innermost[i];
        if (selection->by_stack[i].samples && node >= WALK_END_LIMIT)
            weights_add(&own[profile->frames[selection->view.nodes[node].frame].function],
                        &selection->by_stack[i]);
    }
    FunctionIndex hottest = NO_INDEX;
    bool hottest_meets = false;
    for (FunctionIndex i = 0; i < profile->function_count; i++) {
        bool it_meets = meets(profile, &profile->functions[i], need);
        if (own[i].samples &&
            (hottest == NO_INDEX || it_meets > hottest_meets ||
             (it_meets == hottest_meets && weights_compare(&own[i], &own[hottest]) < 0))) {
            hottest = i;
            hottest_meets = it_meets;
        }
    }
    return hottest;
}

/* Without this, a function with a few samples would pass for the hottest. */
static void warn_of_hotter(const View *view, FunctionIndex chosen, Need need)
{
    const ProfileFunction *functions = view->profile->functions;
    const ProfileFunction *hottest = &functions[find_hottest(view->selection, NEEDS_NOTHING)];
    if (hottest == &functions[chosen])
        return;
    bool has_file = meets(view->profile, hottest, NEEDS_BINARY);
    g_ptr_array_add(view->warnings,
                    g_strdup_printf("%s is hotter than %s, but has no %s; %s", hottest->name,
                                    functions[chosen].name,
                                    need == NEEDS_LINES ? "line numbers" : "file",
                                    has_file ? "build it with -g, give its debug file to `sonde "
                                               "finalize`, or use `sonde report assembly`"
                                             : "`sonde report callers` shows what calls it"));
}

bool *view_choose_functions(const View *view, Need need, const char **name, GError **error)
{
    const Profile *profile = view->profile;
    if (view->functions) {
        const bool *first = memchr(view->functions, true, profile->function_count);
        *name = profile->functions[first - view->functions].name;
        return g_memdup2(view->functions, profile->function_count);
    }
    FunctionIndex hottest = find_hottest(view->selection, need);
    if (hottest == NO_INDEX) {
        const GPtrArray *why = view->warnings;
        fail(error, ERROR_MISSING, "there is no function to show: %s",
             why->len ? (const char *)why->pdata[why->len - 1]
                      : "no sample is in one; `sonde report hotspots` shows where the time went");
        return NULL;
    }
    bool *functions = g_new0(bool, profile->function_count);
    functions[hottest] = true;
    warn_of_hotter(view, hottest, need);
    *name = profile->functions[hottest].name;
    return functions;
}

Figure view_figure(const View *view, uint64_t weight)
{
    return metric_figure(view->selection->analysis->columns[0], weight);
}

void view_heading(View *view, const char *title)
{
    const Selection *selection = view->selection;
    const Metric *metric = selection->analysis->columns[0];
    g_autofree char *narrowing = query_describe(selection->query);
    g_autoptr(GString) detail = g_string_new(view_figure(view, selection->total.column[0]).text);
    if (strcmp(metric->title, "samples") == 0)
        g_string_append_printf(detail, " sample%s", plural(selection->total.column[0]));
    else
        g_string_append_printf(detail, " %s%s in %s sample%s", metric->is_time ? "of " : "",
                               metric->title, figure_count(selection->total.samples).text,
                               plural(selection->total.samples));
    if (narrowing)
        g_string_append_printf(
            detail, ": the %s of the run that matches %s",
            figure_share(share_of(selection->total.column[0], selection->unfiltered.column[0]))
                .text,
            narrowing);
    page_heading(&view->page, title, detail->str);
    page_end_line(&view->page);
}

void view_function_heading(View *view, const char *title, const char *function)
{
    g_autofree char *name = view_function_name(view, function);
    g_autofree char *whole = g_strconcat(title, " ", name, NULL);
    view_heading(view, whole);
}

void view_write_warnings(View *view)
{
    if (view->warnings->len && !g_str_has_suffix(view->page.out->str, "\n\n"))
        page_end_line(&view->page);
    for (unsigned i = 0; i < view->warnings->len; i++)
        page_paragraph(&view->page, INK_YELLOW, "Warning: ", INK_PLAIN, view->warnings->pdata[i]);
}

char *view_command(const View *view, const char *name, const char *function)
{
    const Query *query = view->selection->query;
    g_autoptr(GString) words = g_string_new(name);
    shell_append_option(words, "--event", query->event);
    shell_append_option(words, "--metric", query->metric);
    shell_append_option(words, "--call-stack-mode",
                        query->call_stack_mode ? call_stack_mode_names[query->call_stack_mode]
                                               : NULL);
    g_string_append(words, query->no_inline ? " --no-inline" : "");
    return report_command(words->str, view->request->result, view->selection->query, function);
}

Ink ink_of_share(double share)
{
    return share >= 0.25 ? INK_RED : share >= 0.05 ? INK_YELLOW : INK_CYAN;
}

char *view_function_name(const View *view, const char *name)
{
    return name_fold_templates(name, page_glyph(&view->page, "…", "..."));
}

char *view_place(const View *view, SourceFileIndex file, uint32_t line)
{
    if (file == NO_INDEX)
        return g_strdup("");
    g_autofree char *name = g_path_get_basename(view->profile->source_files[file].path);
    return line ? g_strdup_printf("%s:%" PRIu32, name, line) : g_strdup(name);
}

char *view_key_text(const View *view, const Groups *groups, GroupIndex group, Key key)
{
    KeyValue value = groups_value(groups, group, key);
    ValueType type = key_table[key].type;
    if (!value.known)
        return g_strdup(key_absent_text(key));
    if (type == VALUE_NUMBER || type == VALUE_ADDRESS)
        return g_strdup_printf(type == VALUE_NUMBER ? "%" PRIu64 : "0x%" PRIx64, value.number);
    return key == KEY_FUNCTION ? view_function_name(view, value.text) : g_strdup(value.text);
}

char *view_group_label(const View *view, const Groups *groups, GroupIndex group)
{
    const Group *at = groups_at(groups, group);
    if (at->kind >= GROUP_TRUNCATED)
        return view_key_text(view, groups, group, KEY_FUNCTION);
    GString *label = g_string_new(NULL);
    for (unsigned i = 0; i < groups->grouping.count; i++) {
        Key key = groups->grouping.keys[i];
        bool is_implied = key == KEY_MODULE && grouping_has(&groups->grouping, KEY_FUNCTION);
        if (key_is_of_frame(key) != (at->kind == GROUP_FRAME) || is_implied ||
            (label->len && (at->ids[key] == NO_INDEX ||
                            (key_is_label(key) && !groups_value(groups, group, key).known))))
            continue;
        g_autofree char *text = key == KEY_SOURCE_FILE && at->ids[key] != NO_INDEX
                                    ? view_place(view, at->ids[key], 0)
                                    : view_key_text(view, groups, group, key);
        if (label->len && (key == KEY_TID || key == KEY_PID)) {
            g_string_append_printf(label, " (%s)", text);
            continue;
        }
        if (label->len)
            g_string_append_c(label, key == KEY_LINE ? ':' : ' ');
        if (key != KEY_LINE && key_table[key].type == VALUE_NUMBER)
            g_string_append_printf(label, "%s ", key_table[key].name);
        g_string_append(label, text);
    }
    return g_string_free(label, false);
}

void view_weight_columns(const View *view, Grid *grid, const char *share_title)
{
    unsigned bar_width = page_is_wide(&view->page) ? 16 : 10;
    grid_column(grid, (Column){.title = view->selection->analysis->columns[0]->title});
    grid_column(grid, (Column){.title = share_title});
    grid_column(grid, (Column){.kind = COLUMN_BAR, .width = bar_width, .expendable = 1});
}

void view_share_cell(const View *view, Grid *grid, const Weights *weights)
{
    grid_text(grid, INK_PLAIN,
              weights->column[0] ? figure_share(view_share(view, weights)).text : "");
}

void view_weight_cells(const View *view, Grid *grid, const Weights *weights)
{
    double share = view_share(view, weights);
    grid_text(grid, INK_PLAIN,
              weights->column[0] ? view_figure(view, weights->column[0]).text : "");
    view_share_cell(view, grid, weights);
    grid_bar(grid, ink_of_share(share), share);
}

void view_key_columns(Grid *grid, const Grouping *grouping)
{
    for (unsigned i = 0; i < grouping->count; i++) {
        Key key = grouping->keys[i];
        ValueType type = key_table[key].type;
        Column column = {.title = key_table[key].title};
        if (type == VALUE_NAME || type == VALUE_PATH) {
            column.kind = COLUMN_TEXT;
            column.cut = key == KEY_FUNCTION  ? CUT_MIDDLE
                         : type == VALUE_PATH ? CUT_START
                                              : CUT_END;
            column.width = key == KEY_FUNCTION ? 20 : type == VALUE_PATH ? 16 : 9;
            if (key == KEY_MODULE && i > 0 && grouping->keys[i - 1] == KEY_FUNCTION)
                column.expendable = 2;
        }
        grid_column(grid, column);
    }
}

void view_key_cells(const View *view, Grid *grid, const Groups *groups, GroupIndex group)
{
    for (unsigned i = 0; i < groups->grouping.count; i++) {
        Key key = groups->grouping.keys[i];
        g_autofree char *text = view_key_text(view, groups, group, key);
        grid_text(grid, key == KEY_MODULE && i > 0 ? INK_DIM : INK_PLAIN, text);
    }
}

json_t *view_metric_json(const View *view, unsigned column, uint64_t weight)
{
    if (!view->selection->measured[column])
        return json_null();
    return view->selection->analysis->columns[column]->is_time ? json_of_seconds(weight)
                                                               : json_of_count(weight);
}

Records *view_records(const View *view, json_t *more)
{
    const Selection *selection = view->selection;
    Loss loss = profile_loss(view->profile);
    g_autoptr(Json) head = json_object();
    for (unsigned i = 0; i < selection->analysis->column_count; i++)
        json_object_set_new(head, selection->analysis->columns[i]->key,
                            view_metric_json(view, i, selection->total.column[i]));
    json_object_set_new(head, "samples", json_of_count(selection->total.samples));
    json_object_set_new(head, "lost_samples", json_of_count(loss.lost + loss.dropped));
    json_object_set_new(head, "partial", json_boolean(view->profile->partial));
    json_object_set_new(head, "warnings", json_of_texts(view->warnings));
    if (more)
        json_object_update_new(head, more);
    return records_new(view->page.out, view->request->format == FORMAT_CSV, head);
}

json_t *view_key_json(const Groups *groups, GroupIndex group, Key key)
{
    KeyValue value = groups_value(groups, group, key);
    if (!value.known || *value.text)
        return json_of_text(value.text);
    return key == KEY_ADDRESS ? json_of_address(value.number) : json_of_count(value.number);
}

json_t *view_file_json(const View *view, SourceFileIndex file)
{
    return json_of_text(key_value(view->profile, KEY_SOURCE_FILE, file).text);
}

void view_key_fields(Records *records, const Grouping *grouping)
{
    for (unsigned i = 0; i < grouping->count; i++)
        records_column(records, key_table[grouping->keys[i]].name);
}

void view_key_values(Records *records, const Groups *groups, GroupIndex group)
{
    for (unsigned i = 0; i < groups->grouping.count; i++)
        records_put(records, view_key_json(groups, group, groups->grouping.keys[i]));
}

void view_weight_fields(const View *view, Records *records)
{
    const Analysis *analysis = view->selection->analysis;
    for (unsigned i = 0; i < analysis->column_count; i++) {
        records_column(records, analysis->columns[i]->key);
        records_column(records, analysis->columns[i]->total_key);
    }
    if (view->selection->has_stand_in)
        records_columns(records, (const char *[]){"cpu_time_s", "total_cpu_time_s", NULL});
    records_columns(records, (const char *[]){"samples", "total_samples", NULL});
}

void view_weight_values(const View *view, Records *records, const Weights *self,
                        const Weights *total)
{
    for (unsigned i = 0; i < view->selection->analysis->column_count; i++) {
        records_put(records, view_metric_json(view, i, self->column[i]));
        records_put(records, total ? view_metric_json(view, i, total->column[i]) : json_null());
    }
    for (int i = 0; view->selection->has_stand_in && i < 2; i++)
        records_put(records, json_null());
    records_put(records, json_of_count(self->samples));
    records_put(records, total ? json_of_count(total->samples) : json_null());
}

json_t *view_events_json(const View *view)
{
    json_t *events = json_array();
    for (EventIndex i = 0; i < view->profile->event_count; i++) {
        const ProfileEvent *event = &view->profile->events[i];
        const EventTotal *total = &view->selection->events[i];
        json_array_append_new(
            events, json_pack("{so so so so so so}", "name", json_of_text(event->name), "samples",
                              json_of_count(total->samples), "count",
                              json_unless_zero(event_total_count(view->selection, i)), "unit",
                              json_of_text(event->unit), "period", json_unless_zero(event->period),
                              "scale", json_of_real(total->scale)));
    }
    return events;
}

json_t *view_marks_json(const View *view)
{
    const Profile *profile = view->profile;
    json_t *marks = json_array();
    for (uint32_t i = 0; i < profile->interval_count; i++) {
        const ProfileInterval *mark = &profile->intervals[i];
        if (mark->kind == INTERVAL_MARK)
            json_array_append_new(marks, json_pack("{so so}", "name", json_of_text(mark->name),
                                                   "time_s", json_of_seconds(mark->start_ns)));
    }
    return marks;
}

const char *view_code_kind(const Profile *profile, FunctionIndex function, ModuleIndex module)
{
    const char *name = function == NO_INDEX ? "" : profile->functions[function].name;
    if (strcmp(name, FUNCTION_KERNEL) == 0 || strcmp(name, FUNCTION_NOT_SAMPLED) == 0)
        return "unsampled";
    if (module == NO_INDEX)
        return "group";
    if (strcmp(profile->modules[module].name, FUNCTION_NOT_SAMPLED) == 0)
        return "unsampled";
    if (profile->modules[module].kind == MODULE_KERNEL)
        return "kernel";
    return module_is_system(&profile->modules[module]) ? "system" : "user";
}
