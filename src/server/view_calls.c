/* The top-down tree, and one function's callers and callees. */
#include "server/rows.h"

enum { HOT_LEVELS = 100, LEAST_ROOM_TO_OPEN = 30000 };

static Rows list_children(const Grouped *grouped, NodeIndex parent, RowId path)
{
    const CallTree *tree = grouped->calls;
    Rows rows = rows_new(tree->groups, &tree->groups->grouping);
    for (NodeIndex i = call_tree_at(tree, parent)->first_child; i != NO_INDEX;) {
        const TreeNode *node = call_tree_at(tree, i);
        Row row = {node->group, node->first_child != NO_INDEX,
                   chain_with_callee(path, grouped->hashes[node->group]), node->self, node->total};
        g_array_append_val(rows.list, row);
        i = node->next_sibling;
    }
    return rows;
}

static bool put_children(Ask *ask, json_t *page, const Grouped *grouped, NodeIndex parent,
                         RowId path, Paging paging, GError **error)
{
    g_auto(Rows) rows = list_children(grouped, parent, path);
    if (!rows_arrange(ask, &rows, error))
        return false;
    rows_put_page(ask, page, &rows, paging);
    return true;
}

/* Follows the heaviest child for as long as most of its weight is in what it calls. */
static void open_hot_path(Ask *ask, const Grouped *grouped, NodeIndex at, RowId path, Paging paging)
{
    json_t *opened = json_array();
    json_put(ask->reply, "opened", opened);
    while (json_array_size(opened) < HOT_LEVELS && ask->room > LEAST_ROOM_TO_OPEN &&
           (at = call_tree_at(grouped->calls, at)->first_child) != NO_INDEX) {
        const TreeNode *node = call_tree_at(grouped->calls, at);
        if (node->self.column[0] >= node->total.column[0] - node->self.column[0])
            break;
        path = chain_with_callee(path, grouped->hashes[node->group]);
        json_t *page = json_pack("{ss}", "parent", row_id_text(path).text);
        put_children(ask, page, grouped, at, path, (Paging){0, paging.limit}, NULL);
        json_array_append_new(opened, page);
    }
}

bool answer_top_down(Ask *ask, GError **error)
{
    const char *text = call_text(ask->call, "parent");
    Grouping grouping;
    Paging paging;
    RowId path = EMPTY_CHAIN;
    bool opens_hot_path = false;
    if (!ask_grouping(ask, KEY_FUNCTION, &grouping, error) ||
        !ask_row_paging(ask, &paging, error) || !ask_switch(ask, "hot", &opens_hot_path, error) ||
        (text && !row_id_parse(text, &path, error)))
        return false;
    const Grouped *grouped = scope_group(ask->scope, &grouping, error);
    if (!grouped)
        return false;
    NodeIndex parent = grouped_find_path(grouped, path);
    if (parent == NO_INDEX)
        return fail_unselected(ask, error);
    if (!put_children(ask, ask->reply, grouped, parent, path, paging, error))
        return false;
    if (opens_hot_path)
        open_hot_path(ask, grouped, parent, path, paging);
    return true;
}

static Row row_of(const Grouped *grouped, GroupIndex group, const TableRow *weights)
{
    return (Row){group, false, chain_with_callee(EMPTY_CHAIN, grouped->hashes[group]),
                 weights->self, weights->total};
}

static json_t *side_json(Ask *ask, const Grouped *grouped, const Table *calls, GroupIndex subject,
                         bool of_callers, Paging paging)
{
    g_auto(Rows) rows = rows_new(calls->groups, &calls->groups->grouping);
    for (const TableRow *call = calls->rows; call < calls->rows + calls->count; call++) {
        if (call->caller == NO_INDEX || (of_callers ? call->group : call->caller) != subject)
            continue;
        Row row = row_of(grouped, of_callers ? call->caller : call->group, call);
        g_array_append_val(rows.list, row);
    }
    json_t *page = json_object();
    rows_put_page(ask, page, &rows, paging);
    return page;
}

bool answer_callers(Ask *ask, GError **error)
{
    Grouping grouping = {0};
    grouping_add(&grouping, KEY_FUNCTION);
    Paging paging;
    FunctionIndex function = 0;
    g_autofree bool *functions = ask_function(ask, NEEDS_NOTHING, &function, error);
    Grouped *grouped = functions && ask_row_paging(ask, &paging, error)
                           ? scope_group(ask->scope, &grouping, error)
                           : NULL;
    if (!grouped)
        return false;
    const Table *table = grouped_table(grouped);
    const TableRow *own = table->rows;
    while (own < table->rows + table->count &&
           !groups_is_among(table->groups, own->group, functions))
        own++;
    if (own == table->rows + table->count)
        return fail_unselected(ask, error);

    Row row = row_of(grouped, own->group, own);
    json_put(ask->reply, "function", row_json(ask, &(Rows){table->groups, grouping, NULL}, &row));
    const Table *calls = grouped_calls(grouped);
    size_t half = ask->room /= 2;
    json_put(ask->reply, "callers", side_json(ask, grouped, calls, own->group, true, paging));
    ask->room += half;
    json_put(ask->reply, "callees", side_json(ask, grouped, calls, own->group, false, paging));
    return true;
}
