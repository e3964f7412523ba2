/* A function's source, and its machine code. */
#include "query/listing.h"
#include "server/sources.h"
#include "server/views.h"

enum { WEIGHTS_ROOM = 80000, FILES_ROOM = 10000 };

static bool is_hotter(const Weights *self, const Weights *total, const Weights *other_self,
                      const Weights *other_total)
{
    return (weights_compare(self, other_self) ?: weights_compare(total, other_total)) < 0;
}

static int hottest_line_first(const void *left, const void *right)
{
    const LineWeights *a = left, *b = right;
    return weights_compare(&a->self, &b->self) ?: weights_compare(&a->total, &b->total);
}

static const char *file_name(const Ask *ask, SourceFileIndex file)
{
    return key_value(ask->view.profile, KEY_SOURCE_FILE, file).text;
}

/* Lists the files, and returns the hottest line of the one that is asked for, or NULL. */
static const LineWeights *choose_file(Ask *ask, const GArray *lines)
{
    const char *wanted = call_text(ask->call, "file");
    const LineWeights *chosen = NULL;
    json_t *files = json_array();
    size_t room = FILES_ROOM;
    g_auto(PairIndex) seen = {0};
    for (guint i = 0; i < lines->len; i++) {
        const LineWeights *line = &g_array_index(lines, LineWeights, i);
        uint32_t known = seen.count;
        if (line->place.file == NO_INDEX || !line->place.line ||
            pair_index_intern(&seen, line->place.file, 0) < known)
            continue;
        const char *name = file_name(ask, line->place.file);
        g_autoptr(Json) item = json_of_text(name);
        if (room_take(&room, item))
            json_array_append(files, item);
        if (!chosen && (!wanted || strcmp(wanted, name) == 0))
            chosen = line;
    }
    ask->room -= FILES_ROOM - room;
    json_put(ask->reply, "files", files);
    return chosen;
}

static void put_line_weights(Ask *ask, const GArray *lines, SourceFileIndex file)
{
    json_t *weights = json_object_get(ask->reply, "weights");
    size_t room = WEIGHTS_ROOM;
    for (guint i = 0; i < lines->len; i++) {
        const LineWeights *line = &g_array_index(lines, LineWeights, i);
        if (line->place.file != file || !line->place.line)
            continue;
        g_autoptr(Json) item = json_pack("{so}", "line", json_of_count(line->place.line));
        put_weights(ask, item, &line->self, &line->total);
        if (!room_take(&room, item)) {
            g_ptr_array_add(ask->view.warnings,
                            g_strdup("the coldest lines show no weight here; `sonde report source` "
                                     "lists them all"));
            break;
        }
        json_array_append(weights, item);
    }
    ask->room -= WEIGHTS_ROOM - room;
}

typedef json_t *ItemMaker(const Ask *ask, const void *items, uint64_t index);

/* Where a page must begin to have `centre` in its middle, however large the items are. */
static uint64_t begin_around(const Ask *ask, ItemMaker *make, const void *items, uint64_t centre,
                             uint64_t limit)
{
    size_t room = ask->room / 2;
    uint64_t first = centre;
    for (; first > 0 && centre - first < limit / 2; first--) {
        g_autoptr(Json) item = make(ask, items, first - 1);
        if (!room_take(&room, item))
            break;
    }
    return first;
}

static void fill_page(Ask *ask, json_t *page, ItemMaker *make, const void *items, Paging paging,
                      uint64_t count)
{
    for (uint64_t i = paging.offset; i < paging_end(paging, count); i++) {
        if (!ask_append(ask, page, make(ask, items, i)))
            break;
    }
}

static json_t *line_json(const Ask *ask G_GNUC_UNUSED, const void *text, uint64_t index)
{
    return json_of_name(source_text_line(text, (uint32_t)index + 1));
}

static void put_status(Ask *ask, const char *status, const char *message)
{
    json_put(ask->reply, "status", json_string(status));
    json_put(ask->reply, "message", message ? json_of_name(message) : json_null());
}

static void put_text(Ask *ask, SourceLine hottest, uint64_t first_line, uint64_t limit)
{
    static const char *const statuses[][2] = {
        [SOURCE_VERIFIED] = {"verified", NULL},
        [SOURCE_UNVERIFIED] = {"unverified", "the result has no checksum for this file; make sure "
                                             "that it is the version that was built"},
        [SOURCE_DOUBTFUL] = {"doubtful", "this file may be newer than the program, so its lines "
                                         "may have moved; build and collect again"},
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(SourceText) text = sources_find(
        ask->call->site, ask->directory, &ask->view.profile->source_files[hottest.file], &error);
    if (!text) {
        put_status(ask, "missing", error->message);
        return;
    }
    uint64_t count = text->lines->len;
    uint64_t first = first_line
                         ? first_line - 1
                         : begin_around(ask, line_json, text, MIN(hottest.line - 1, count), limit);
    put_status(ask, statuses[text->trust][0], statuses[text->trust][1]);
    json_put(ask->reply, "path", json_of_text(text->path));
    json_put(ask->reply, "line_count", json_of_count(count));
    json_put(ask->reply, "first_line", json_of_count(first + 1));
    fill_page(ask, json_object_get(ask->reply, "lines"), line_json, text, (Paging){first, limit},
              count);
}

bool answer_source(Ask *ask, GError **error)
{
    uint64_t first_line = 0, limit = 1000;
    if (!call_number(ask->call, "first_line", 1, UINT32_MAX, &first_line, error) ||
        !call_number(ask->call, "limit", 1, 5000, &limit, error))
        return false;
    FunctionIndex function = 0;
    g_autofree bool *functions = ask_function(ask, NEEDS_LINES, &function, error);
    g_autoptr(GArray) lines = functions ? lines_weigh(ask->view.selection, functions, error) : NULL;
    if (!lines)
        return false;
    g_array_sort(lines, hottest_line_first);
    json_object_update_new(ask->reply,
                           json_pack("{so sn sn sn si si s[] s[]}", "function",
                                     function_json(ask, function), "file", "path", "hottest_line",
                                     "line_count", 0, "first_line", 1, "lines", "weights"));
    const LineWeights *hottest = choose_file(ask, lines);
    if (!hottest) {
        put_status(ask, "no-lines",
                   "this function has no line numbers; unless it is kernel or generated code, "
                   "build it with -g, or give its debug file to "
                   "`sonde finalize --search-dir DIR`");
        return (lines->len && !call_text(ask->call, "file")) || fail_unselected(ask, error);
    }
    json_put(ask->reply, "file", json_of_text(file_name(ask, hottest->place.file)));
    json_put(ask->reply, "hottest_line", json_of_count(hottest->place.line));
    put_line_weights(ask, lines, hottest->place.file);
    put_text(ask, hottest->place, first_line, limit);
    return true;
}

static json_t *instruction_json(const Ask *ask, const void *instructions, uint64_t index)
{
    const InstructionWeights *at =
        &g_array_index((const GArray *)instructions, InstructionWeights, index);
    json_t *row = json_pack("{so so so so so}", "address", json_of_address(at->address),
                            "instruction", json_of_string(at->text), "target",
                            *at->target ? json_of_name(at->target) : json_null(), "source_file",
                            json_of_text(at->file), "line", json_unless_zero(at->line));
    if (weights_any(&at->total))
        put_weights(ask, row, &at->self, &at->total);
    if (at->starts_piece)
        json_put(row, "piece",
                 json_pack("{so so}", "function", json_of_name(at->function), "module",
                           json_of_name(ask->view.profile->modules[at->module].name)));
    return row;
}

/* Among those of `line` and `file`, where they are given. NO_INDEX if there is none. */
static uint32_t find_hottest(const GArray *instructions, uint64_t line, const char *file)
{
    const InstructionWeights *all = &g_array_index(instructions, InstructionWeights, 0);
    uint32_t best = NO_INDEX;
    for (uint32_t i = 0; i < instructions->len; i++) {
        if ((!line || (all[i].line == line && (!file || strcmp(file, all[i].file) == 0))) &&
            (best == NO_INDEX ||
             is_hotter(&all[i].self, &all[i].total, &all[best].self, &all[best].total)))
            best = i;
    }
    return best;
}

bool answer_assembly(Ask *ask, GError **error)
{
    Paging paging;
    uint64_t line = 0;
    if (!ask_paging(ask, 500, 1000, &paging, error) ||
        !call_number(ask->call, "line", 1, UINT32_MAX, &line, error))
        return false;
    FunctionIndex function = 0;
    g_autofree bool *functions = ask_function(ask, NEEDS_BINARY, &function, error);
    g_autoptr(Assembly) assembly =
        functions ? assembly_new(ask->view.selection, functions, &ask->request.binaries,
                                 ask->view.warnings, error)
                  : NULL;
    if (!assembly)
        return false;
    const GArray *all = assembly->instructions;
    if (!all->len)
        return fail_unselected(ask, error);
    uint32_t hottest = find_hottest(all, 0, NULL);
    uint32_t centre = find_hottest(all, line, call_text(ask->call, "file"));
    if (!call_text(ask->call, "offset"))
        paging.offset = begin_around(ask, instruction_json, all,
                                     centre == NO_INDEX ? hottest : centre, paging.limit);
    json_t *rows = json_array();
    fill_page(ask, rows, instruction_json, all, paging, all->len);
    json_object_update_new(ask->reply,
                           json_pack("{so si so si so}", "function", function_json(ask, function),
                                     "count", all->len, "offset", json_of_count(paging.offset),
                                     "hottest", hottest, "rows", rows));
    return true;
}
