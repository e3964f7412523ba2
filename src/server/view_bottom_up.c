/* The bottom-up table, and the stacks behind one of its rows. */
#include "server/row_ratios.h"

enum { FRAMES_OF_STACK = 200 };

static bool has_caller(const CallTree *tree, NodeIndex node)
{
    NodeIndex parent = call_tree_at(tree, node)->parent;
    return parent != TREE_ROOT &&
           groups_at(tree->groups, call_tree_at(tree, parent)->group)->kind != GROUP_CONTEXT;
}

/* By GroupIndex: whether any of its own weight has a caller. */
static bool *find_called(const CallTree *tree)
{
    bool *called = g_new0(bool, tree->groups->list->len + 1);
    for (NodeIndex i = 1; i < tree->nodes->len; i++) {
        const TreeNode *node = call_tree_at(tree, i);
        if (weights_any(&node->self) && has_caller(tree, i))
            called[node->group] = true;
    }
    return called;
}

static Grouping keys_new_at(const Levels *levels, unsigned level)
{
    const Grouping *all = &levels->keys[level];
    Grouping added = {0};
    for (unsigned i = level ? all[-1].count : 0; i < all->count; i++)
        added.keys[added.count++] = all->keys[i];
    return added;
}

static void add_level_rows(const Ask *ask, Grouped *grouped, const Levels *levels, unsigned level,
                           uint64_t parent, Rows *rows)
{
    const Table *table = grouped_table(grouped);
    bool is_last = level + 1 == levels->count;
    bool has_callers = is_last && grouping_has(&levels->keys[level], KEY_FUNCTION);
    g_autofree bool *called = has_callers ? find_called(grouped->calls) : NULL;
    for (const TableRow *at = table->rows; at < table->rows + table->count; at++) {
        if (level &&
            group_hash(ask->hashes, table->groups, at->group, &levels->keys[level - 1]) != parent)
            continue;
        Row row = {at->group,
                   has_callers ? called[at->group] : !is_last,
                   {grouped->hashes[at->group], has_callers ? 1 : level, has_callers,
                    context_hash(ask->hashes, table->groups, at->group, &levels->keys[level])},
                   at->self,
                   at->total};
        g_array_append_val(rows->list, row);
    }
}

static char *key_of_listing(const Call *call)
{
    static const char *const names[] = {"group", "parent", "sort", "order", "search"};
    GString *key = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *text = call_text(call, names[i]) ?: "";
        g_string_append_printf(key, "%zu:%s", strlen(text), text);
    }
    return g_string_free(key, false);
}

/* The rows are kept, so that scrolling does not sort them again for each page. */
static bool list_level(Ask *ask, const Levels *levels, unsigned level, RowId parent, Rows *rows,
                       GError **error)
{
    Branch branch = {levels->keys[level ? level - 1 : 0], parent.context};
    Grouped *grouped = scope_group_branch(ask->scope, &levels->keys[level], branch, error);
    if (!grouped)
        return false;
    g_autofree char *key = key_of_listing(ask->call);
    Grouping shown = keys_new_at(levels, level);
    if (g_strcmp0(key, grouped->rows_key) == 0) {
        *rows = (Rows){grouped->calls->groups, shown, g_array_ref(grouped->rows)};
        return true;
    }
    *rows = rows_new(grouped->calls->groups, &shown);
    add_level_rows(ask, grouped, levels, level, parent.hash, rows);
    if (level && !rows->list->len)
        return fail_unselected(ask, error);
    if (!rows_arrange(ask, rows, error))
        return false;
    g_clear_pointer(&grouped->rows, g_array_unref);
    g_free(grouped->rows_key);
    grouped->rows = g_array_ref(rows->list);
    grouped->rows_key = g_steal_pointer(&key);
    return true;
}

static bool list_callers(Ask *ask, const Grouping *keys, RowId chain, Rows *rows, GError **error)
{
    Grouped *grouped = scope_group_branch(ask->scope, keys, (Branch){*keys, chain.context}, error);
    if (!grouped)
        return false;
    const CallTree *tree = grouped->calls;
    g_autoptr(GArray) matches = chain_find(tree, grouped->hashes, chain);
    g_auto(PairIndex) numbers = {0};
    *rows = rows_new(tree->groups, &(Grouping){{KEY_FUNCTION}, 1});
    for (guint i = 0; i < matches->len; i++) {
        ChainMatch match = g_array_index(matches, ChainMatch, i);
        if (!has_caller(tree, match.outermost))
            continue;
        NodeIndex caller = call_tree_at(tree, match.outermost)->parent;
        GroupIndex group = call_tree_at(tree, caller)->group;
        uint32_t number = pair_index_intern(&numbers, group, 0);
        if (number == rows->list->len)
            g_array_append_vals(
                rows->list, &(Row){group, .id = chain_with_caller(chain, grouped->hashes[group])},
                1);
        Row *row = &g_array_index(rows->list, Row, number);
        weights_add(&row->total, &call_tree_at(tree, match.innermost)->self);
        row->self = row->total;
        row->is_expandable |= has_caller(tree, caller);
    }
    rows_sort_by_total(rows);
    return matches->len ? rows_arrange(ask, rows, error) : fail_unselected(ask, error);
}

static bool read_row_id(const Ask *ask, const char *text, const Levels *levels, RowId *id,
                        GError **error)
{
    return row_id_parse(text, id, error) &&
           (id->is_chain || id->length < levels->count || fail_unselected(ask, error));
}

static bool list_rows(Ask *ask, const Levels *levels, Rows *rows, GError **error)
{
    const char *parent = call_text(ask->call, "parent");
    RowId id;
    if (!parent)
        return list_level(ask, levels, 0, EMPTY_CHAIN, rows, error);
    if (!read_row_id(ask, parent, levels, &id, error))
        return false;
    if (id.is_chain)
        return list_callers(ask, &levels->keys[levels->count - 1], id, rows, error);
    if (id.length + 1 == levels->count)
        return fail(error, ERROR_USAGE, "that row has nothing under it; add a level to the group");
    return list_level(ask, levels, id.length + 1, id, rows, error);
}

bool answer_bottom_up(Ask *ask, GError **error)
{
    Levels levels;
    Paging paging;
    g_auto(Rows) rows = {0};
    if (!ask_levels(ask, &levels, error) || !ask_row_paging(ask, &paging, error) ||
        !list_rows(ask, &levels, &rows, error))
        return false;
    return rows_put_page_with_ratios(ask, &rows, paging, error);
}

typedef struct {
    NodeIndex innermost; /* at the hottest of its lines */
    Weights weights;
} Stack;

static int heaviest_stack_first(const void *a, const void *b)
{
    return weights_compare(&((const Stack *)a)->weights, &((const Stack *)b)->weights);
}

/* Stacks differ by the lines that made their calls, but not by the line that was running. */
static GArray *merge_stacks(const CallTree *tree, const GArray *matches, uint64_t *sum)
{
    GArray *stacks = g_array_new(false, false, sizeof(Stack));
    g_auto(PairIndex) numbers = {0};
    for (guint i = 0; i < matches->len; i++) {
        NodeIndex index = g_array_index(matches, ChainMatch, i).innermost;
        const TreeNode *node = call_tree_at(tree, index);
        uint32_t number = pair_index_intern(
            &numbers, node->parent, groups_at(tree->groups, node->group)->ids[KEY_FUNCTION]);
        if (number == stacks->len)
            g_array_append_vals(stacks, &(Stack){.innermost = index}, 1);
        Stack *stack = &g_array_index(stacks, Stack, number);
        if (weights_compare(&node->self, &call_tree_at(tree, stack->innermost)->self) < 0)
            stack->innermost = index;
        weights_add(&stack->weights, &node->self);
        *sum += node->self.column[0];
    }
    g_array_sort(stacks, heaviest_stack_first);
    return stacks;
}

static json_t *stack_json(const Ask *ask, const CallTree *tree, const Stack *stack)
{
    json_t *frames = json_array();
    size_t room = 100000; /* so that the first stack always fits */
    uint64_t omitted = 0;
    for (NodeIndex at = stack->innermost;; at = call_tree_at(tree, at)->parent) {
        g_autoptr(Json) frame = omitted || json_array_size(frames) == FRAMES_OF_STACK
                                    ? NULL
                                    : frame_json(ask, tree->groups, call_tree_at(tree, at)->group,
                                                 &(Grouping){{KEY_FUNCTION}, 1});
        if (frame && room_take(&room, frame))
            json_array_append(frames, frame);
        else
            omitted++;
        if (!has_caller(tree, at))
            break;
    }
    return json_pack("{so so so so}", "weight", weight_json(ask, stack->weights.column[0]),
                     "samples", json_of_count(stack->weights.samples), "frames", frames, "omitted",
                     json_of_count(omitted));
}

bool answer_stacks(Ask *ask, GError **error)
{
    Levels levels;
    Paging paging;
    RowId id;
    const char *row = call_need(ask->call, "row", error);
    if (!row || !ask_levels(ask, &levels, error) || !ask_paging(ask, 10, 50, &paging, error) ||
        !read_row_id(ask, row, &levels, &id, error))
        return false;
    const Grouping *keys = &levels.keys[id.is_chain ? levels.count - 1 : id.length];
    Grouping with_lines = *keys;
    grouping_add(&with_lines, KEY_FUNCTION);
    grouping_add(&with_lines, KEY_LINE);
    Grouped *grouped =
        scope_group_branch(ask->scope, &with_lines, (Branch){*keys, id.context}, error);
    if (!grouped)
        return false;
    g_autofree uint64_t *hashes = group_hashes(ask->hashes, grouped->calls->groups, keys);
    g_autoptr(GArray) matches = chain_find(
        grouped->calls, hashes, id.is_chain ? id : (RowId){id.hash, 1, .is_chain = true});
    uint64_t sum = 0;
    g_autoptr(GArray) stacks = merge_stacks(grouped->calls, matches, &sum);
    json_t *page = json_array();
    for (uint64_t i = paging.offset; i < paging_end(paging, stacks->len); i++) {
        if (!ask_append(ask, page,
                        stack_json(ask, grouped->calls, &g_array_index(stacks, Stack, i))))
            break;
    }
    json_object_update_new(ask->reply,
                           json_pack("{so so so so}", "count", json_of_count(stacks->len), "offset",
                                     json_of_count(paging.offset), "weight", weight_json(ask, sum),
                                     "stacks", page));
    return true;
}
