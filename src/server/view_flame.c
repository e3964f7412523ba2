/* The flame graph: the boxes that are wide enough to see, in a window of levels. */
#include "server/rows.h"

enum { MAX_ANCESTORS = 50, ANCESTOR_CHARACTERS = 60 };

typedef struct {
    NodeIndex node;
    uint32_t level;
    uint64_t start;
    uint64_t total;
    RowId id;
    json_t *json; /* NULL if there was no room for it */
} Box;

typedef struct {
    GroupIndex group;
    RowId id;
} Ancestor;

typedef struct {
    Ask *ask;
    const Grouped *grouped;
    bool is_inverted;
    uint64_t width, first_level, level_limit;
    bool *matches;      /* by GroupIndex; NULL with no search */
    uint64_t *baseline; /* by NodeIndex; NULL with no "before" */

    CallTree *inverse; /* or NULL */
    NodeIndex root;    /* in the inverse, if there is one */
    RowId root_id;
    GArray *ancestors; /* outermost first */
    bool *stacks;      /* by NodeIndex of the top-down tree: whether its own weight is in view */
} Flame;

static void flame_clear(Flame *flame)
{
    g_free(flame->matches);
    g_free(flame->baseline);
    g_free(flame->stacks);
    g_clear_pointer(&flame->inverse, call_tree_free);
    g_clear_pointer(&flame->ancestors, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flame, flame_clear)

/* Inverted, a context stays at the root, where it is no part of the chain of callers. */
static RowId id_under(const Flame *flame, RowId parent, GroupIndex group)
{
    uint64_t hash = flame->grouped->hashes[group];
    if (!flame->is_inverted)
        return chain_with_callee(parent, hash);
    const Groups *groups = flame->grouped->calls->groups;
    RowId id = groups_at(groups, group)->kind == GROUP_CONTEXT
                   ? (RowId){.hash = hash}
                   : chain_with_caller(parent.is_chain ? parent : EMPTY_CHAIN, hash);
    id.context = context_hash(flame->ask->hashes, groups, group, &groups->grouping);
    return id;
}

static void add_ancestor(Flame *flame, GroupIndex group)
{
    GArray *list = flame->ancestors;
    RowId parent = list->len ? g_array_index(list, Ancestor, list->len - 1).id : EMPTY_CHAIN;
    g_array_append_vals(list, &(Ancestor){group, id_under(flame, parent, group)}, 1);
}

static bool zoom_top_down(Flame *flame, GError **error)
{
    const CallTree *tree = flame->grouped->calls;
    flame->root = grouped_find_path(flame->grouped, flame->root_id);
    if (flame->root == NO_INDEX)
        return fail_unselected(flame->ask, error);
    flame->stacks[flame->root] = true;
    for (NodeIndex i = flame->root + 1; i < tree->nodes->len; i++)
        flame->stacks[i] = flame->stacks[call_tree_at(tree, i)->parent];

    g_autofree GroupIndex *path = g_new(GroupIndex, flame->root_id.length + 1);
    uint32_t length = 0;
    for (NodeIndex at = flame->root; at != TREE_ROOT; at = call_tree_at(tree, at)->parent)
        path[length++] = call_tree_at(tree, at)->group;
    while (length > 1)
        add_ancestor(flame, path[--length]);
    return true;
}

static GArray *find_zoomed_stacks(const Flame *flame)
{
    const CallTree *tree = flame->grouped->calls;
    RowId id = flame->root_id;
    if (id.is_chain && id.length)
        return chain_find(tree, flame->grouped->hashes, id);
    GArray *matches = g_array_new(false, false, sizeof(ChainMatch));
    for (NodeIndex i = 1; i < tree->nodes->len; i++) {
        const TreeNode *node = call_tree_at(tree, i);
        GroupIndex context = groups_at(tree->groups, node->group)->context;
        if (weights_any(&node->self) &&
            (id.is_chain ||
             (tree->groups->has_context_keys && flame->grouped->hashes[context] == id.hash)))
            g_array_append_vals(matches, &(ChainMatch){i, i}, 1);
    }
    return matches;
}

static void trace_inverted_root(Flame *flame, ChainMatch match)
{
    const CallTree *tree = flame->grouped->calls;
    flame->root = call_tree_at(flame->inverse, TREE_ROOT)->first_child;
    if (!flame->root_id.is_chain)
        return;
    if (tree->groups->has_context_keys && tree->groups->has_frame_keys) {
        add_ancestor(flame, call_tree_at(flame->inverse, flame->root)->group);
        flame->root = call_tree_at(flame->inverse, flame->root)->first_child;
    }
    for (NodeIndex at = match.innermost; at != match.outermost; at = call_tree_at(tree, at)->parent)
        add_ancestor(flame, call_tree_at(tree, at)->group);
}

/* Each stack's weight is moved up to where the root's chain ends, so that inverting gives only
 * what lies beyond the root. */
static bool zoom_inverted(Flame *flame, GError **error)
{
    const CallTree *tree = flame->grouped->calls;
    g_autoptr(GArray) matches = find_zoomed_stacks(flame);
    bool is_zoomed = !flame->root_id.is_chain || flame->root_id.length;
    if (is_zoomed && !matches->len)
        return fail_unselected(flame->ask, error);
    g_autoptr(GArray) nodes = g_array_copy(tree->nodes);
    CallTree moved = {tree->groups, nodes};
    for (NodeIndex i = 0; i < nodes->len; i++)
        call_tree_at(&moved, i)->self = (Weights){0};
    uint64_t sum = 0;
    for (guint i = 0; i < matches->len; i++) {
        ChainMatch match = g_array_index(matches, ChainMatch, i);
        const Weights *weights = &call_tree_at(tree, match.innermost)->self;
        weights_add(&call_tree_at(&moved, match.outermost)->self, weights);
        flame->stacks[match.innermost] = true;
        sum += weights->column[0];
    }
    flame->inverse = call_tree_invert(&moved, NULL, sum / flame->width, error);
    if (flame->inverse && is_zoomed)
        trace_inverted_root(flame, g_array_index(matches, ChainMatch, 0));
    return flame->inverse && (flame->root != NO_INDEX || fail_unselected(flame->ask, error));
}

static const CallTree *shown_tree(const Flame *flame)
{
    return flame->inverse ?: flame->grouped->calls;
}

/* The boxes in the window, level by level. */
static GArray *lay_out(const Flame *flame, uint32_t *level_count)
{
    const CallTree *tree = shown_tree(flame);
    uint64_t weight = call_tree_at(tree, flame->root)->total.column[0];
    uint64_t least = MAX(weight / flame->width, 1);
    GArray *boxes = g_array_new(false, false, sizeof(Box));
    g_array_append_vals(boxes, &(Box){flame->root, 0, 0, weight, flame->root_id, NULL}, 1);
    guint first = 0, end = 0;
    for (guint i = 0; i < boxes->len; i++) {
        Box parent = g_array_index(boxes, Box, i);
        *level_count = parent.level + 1;
        first += parent.level < flame->first_level;
        end += parent.level < flame->first_level + flame->level_limit;
        uint64_t start = parent.start;
        for (NodeIndex at = call_tree_at(tree, parent.node)->first_child; at != NO_INDEX;) {
            const TreeNode *node = call_tree_at(tree, at);
            if (node->total.column[0] < least)
                break;
            Box box = {at,
                       parent.level + 1,
                       start,
                       node->total.column[0],
                       id_under(flame, parent.id, node->group),
                       NULL};
            g_array_append_val(boxes, box);
            start += box.total;
            at = node->next_sibling;
        }
    }
    return g_array_remove_range(g_array_set_size(boxes, end), 0, first);
}

static json_t *flame_frame_json(const Flame *flame, GroupIndex group)
{
    const Groups *groups = flame->grouped->calls->groups;
    json_t *frame = group == NO_INDEX
                        ? json_pack("{ss ss sn}", "label", "all", "kind", "group", "function_id")
                        : frame_json(flame->ask, groups, group, &groups->grouping);
    json_put(frame, "matches",
             json_boolean(group != NO_INDEX && flame->matches && flame->matches[group]));
    return frame;
}

static int widest_first(const void *a, const void *b)
{
    uint64_t left = (*(const Box *const *)a)->total, right = (*(const Box *const *)b)->total;
    return (left < right) - (left > right);
}

/* Fills the reply from the widest box down. The sort is stable, so a parent comes first. */
static void put_boxes(const Flame *flame, GArray *boxes)
{
    Ask *ask = flame->ask;
    g_autoptr(GPtrArray) by_width = g_ptr_array_sized_new(boxes->len);
    for (guint i = 0; i < boxes->len; i++)
        g_ptr_array_add(by_width, &g_array_index(boxes, Box, i));
    g_ptr_array_sort(by_width, widest_first);
    json_t *frames = json_array(), *nodes = json_array();
    g_auto(PairIndex) numbers = {0};
    for (guint i = 0; i < by_width->len; i++) {
        Box *box = by_width->pdata[i];
        const TreeNode *node = call_tree_at(shown_tree(flame), box->node);
        uint32_t frame = pair_index_intern(&numbers, node->group, 0);
        if (frame == json_array_size(frames) &&
            !ask_append(ask, frames, flame_frame_json(flame, node->group)))
            break;
        g_autoptr(Json) json =
            json_pack("[s i i o o o]", row_id_text(box->id).text, frame, box->level,
                      weight_json(ask, box->start), weight_json(ask, box->total),
                      weight_json(ask, node->self.column[0]));
        if (flame->baseline)
            json_array_append_new(json, weight_json(ask, flame->baseline[box->node]));
        if (!room_take(&ask->room, json))
            break;
        box->json = g_steal_pointer(&json);
    }
    for (guint i = 0; i < boxes->len; i++) {
        if (g_array_index(boxes, Box, i).json)
            json_array_append_new(nodes, g_array_index(boxes, Box, i).json);
    }
    json_put(ask->reply, "frames", frames);
    json_put(ask->reply, "nodes", nodes);
}

static json_t *ancestors_json(const Flame *flame)
{
    const Groups *groups = flame->grouped->calls->groups;
    const GArray *list = flame->ancestors;
    json_t *ancestors = json_array();
    for (guint i = list->len - MIN(list->len, MAX_ANCESTORS); i < list->len; i++) {
        const Ancestor *at = &g_array_index(list, Ancestor, i);
        g_autofree char *label = group_label(flame->ask, groups, at->group, &groups->grouping);
        g_autofree char *printable = page_printable(&flame->ask->view.page, label);
        g_autofree char *shown =
            page_shorten(&flame->ask->view.page, printable, ANCESTOR_CHARACTERS, CUT_MIDDLE);
        ask_append(
            flame->ask, ancestors,
            json_pack("{ss so}", "id", row_id_text(at->id).text, "label", json_of_name(shown)));
    }
    return ancestors;
}

static json_t *search(Flame *flame, const char *text)
{
    const CallTree *tree = flame->grouped->calls;
    const Groups *groups = tree->groups;
    flame->matches = g_new(bool, groups->list->len + 1);
    for (GroupIndex i = 0; i < groups->list->len; i++)
        flame->matches[i] = group_holds_text(flame->ask, groups, i, &groups->grouping, text);
    g_autofree bool *holds_match = g_new0(bool, tree->nodes->len);
    uint64_t weight = 0;
    for (NodeIndex i = 1; i < tree->nodes->len; i++) {
        const TreeNode *node = call_tree_at(tree, i);
        holds_match[i] = holds_match[node->parent] || flame->matches[node->group];
        weight += holds_match[i] && flame->stacks[i] ? node->self.column[0] : 0;
    }
    return weight_json(flame->ask, weight);
}

static bool read_parameters(Flame *flame, GError **error)
{
    const Call *call = flame->ask->call;
    const char *root = call_text(call, "root");
    Grouping grouping;
    return call_number(call, "width", 1, 8000, &flame->width, error) &&
           call_number(call, "depth", 0, UINT32_MAX, &flame->first_level, error) &&
           call_number(call, "levels", 1, 1000, &flame->level_limit, error) &&
           ask_switch(flame->ask, "invert", &flame->is_inverted, error) &&
           (!root || row_id_parse(root, &flame->root_id, error)) &&
           ask_grouping(flame->ask, KEY_FUNCTION, &grouping, error) &&
           (flame->grouped = scope_group(flame->ask->scope, &grouping, error));
}

static bool find_baseline(Flame *flame, GError **error)
{
    const CallTree *tree = flame->grouped->calls;
    if (!call_text(flame->ask->call, "before"))
        return true;
    if (flame->is_inverted || call_text(flame->ask->call, "group"))
        return fail(
            error, ERROR_USAGE,
            "a differential flame graph is top-down, by function; leave out invert and group");
    flame->baseline = ask_baseline(flame->ask, tree, error);
    return flame->baseline;
}

bool answer_flame(Ask *ask, GError **error)
{
    g_auto(Flame) flame = {ask, .width = 1200, .level_limit = 200, .root_id = EMPTY_CHAIN,
                           .ancestors = g_array_new(false, false, sizeof(Ancestor))};
    if (!read_parameters(&flame, error) || !find_baseline(&flame, error))
        return false;
    flame.stacks = g_new0(bool, flame.grouped->calls->nodes->len);
    if (!(flame.is_inverted ? zoom_inverted(&flame, error) : zoom_top_down(&flame, error)))
        return false;
    const char *text = call_text(ask->call, "search");
    uint32_t level_count = 0;
    g_autoptr(GArray) boxes = lay_out(&flame, &level_count);
    json_put(ask->reply, "matched", text ? search(&flame, text) : json_null());
    json_put(ask->reply, "ancestors", ancestors_json(&flame));
    json_put(ask->reply, "level_count", json_of_count(level_count));
    json_put(ask->reply, "weight",
             weight_json(ask, call_tree_at(shown_tree(&flame), flame.root)->total.column[0]));
    put_boxes(&flame, boxes);
    return true;
}
