#include "server/snapshot.h"

enum { KEPT_SCOPES = 4, KEPT_TREES = 4, KEPT_SCOPES_SIZE = 128 << 20 };

struct Scope {
    char *key;
    atomic_size_t size;
    GMutex lock;
    Snapshot *snapshot;
    Query query;
    Selection *selection; /* NULL until a request has got that far */
    Trust trust;
    Ranks *ranks; /* NULL until they are asked for */
    GQueue trees; /* of Grouped, last used first */
};

static void grouped_free(void *data)
{
    Grouped *grouped = data;
    g_clear_pointer(&grouped->table, table_free);
    g_clear_pointer(&grouped->call_table, table_free);
    g_clear_pointer(&grouped->rows, g_array_unref);
    g_free(grouped->rows_key);
    call_tree_free(grouped->calls);
    g_free(grouped->hashes);
    g_free(grouped->spreads);
    g_free(grouped);
}

static void scope_clear(void *data)
{
    Scope *scope = data;
    g_queue_clear_full(&scope->trees, grouped_free);
    g_clear_pointer(&scope->ranks, ranks_free);
    if (scope->selection)
        trust_clear(&scope->trust);
    g_clear_pointer(&scope->selection, selection_free);
    g_free((char *)scope->query.event);
    g_free((char *)scope->query.metric);
    query_clear(&scope->query);
    g_free(scope->key);
}

static void scope_unref(void *scope)
{
    g_atomic_rc_box_release_full(scope, scope_clear);
}

Snapshot *snapshot_new(Profile *profile, bool is_running, int64_t created_ns)
{
    Snapshot *snapshot = g_atomic_rc_box_new0(Snapshot);
    snapshot->profile = profile;
    snapshot->is_running = is_running;
    snapshot->created_ns = created_ns;
    name_hashes_init(&snapshot->hashes, profile);
    return snapshot;
}

Snapshot *snapshot_ref(Snapshot *snapshot)
{
    return g_atomic_rc_box_acquire(snapshot);
}

static void snapshot_clear(void *data)
{
    Snapshot *snapshot = data;
    g_queue_clear_full(&snapshot->scopes, scope_unref);
    name_hashes_clear(&snapshot->hashes);
    profile_unref(snapshot->profile);
}

void snapshot_unref(Snapshot *snapshot)
{
    g_atomic_rc_box_release_full(snapshot, snapshot_clear);
}

static size_t size_of_scopes(const Snapshot *snapshot)
{
    size_t size = 0;
    for (const GList *item = snapshot->scopes.head; item; item = item->next)
        size += ((Scope *)item->data)->size;
    return size;
}

size_t snapshot_size(Snapshot *snapshot)
{
    enum { NAMES_OF_FUNCTION = 200 };
    const Profile *profile = snapshot->profile;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&snapshot->lock);
    return size_of_scopes(snapshot) + profile->chunk_count * sizeof(SampleChunk) +
           profile->stack_count * sizeof(ProfileStack) +
           profile->location_count * sizeof(ProfileLocation) +
           profile->frame_count * sizeof(ProfileFrame) +
           profile->thread_count * sizeof(ProfileThread) +
           profile->interval_count * sizeof(ProfileInterval) +
           profile->function_count * (sizeof(ProfileFunction) + NAMES_OF_FUNCTION);
}

static size_t measure(const Scope *scope)
{
    const Selection *selection = scope->selection;
    size_t size = selection
                      ? selection->profile->stack_count * (sizeof(Weights) + sizeof(ViewIndex)) +
                            selection->view.node_count * sizeof(ViewNode)
                      : 0;
    for (const GList *item = scope->trees.head; item; item = item->next) {
        const CallTree *calls = ((const Grouped *)item->data)->calls;
        size += calls->nodes->len * sizeof(TreeNode) +
                calls->groups->list->len * 2 * (sizeof(Group) + sizeof(TableRow));
    }
    return size;
}

static int compare_key(const void *scope, const void *key)
{
    return strcmp(((const Scope *)scope)->key, key);
}

static Scope *find_scope(Snapshot *snapshot, const char *key, Query *query)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&snapshot->lock);
    GList *item = g_queue_find_custom(&snapshot->scopes, key, compare_key);
    Scope *scope = item ? item->data : g_atomic_rc_box_new0(Scope);
    if (item) {
        g_queue_delete_link(&snapshot->scopes, item);
    } else {
        scope->key = g_strdup(key);
        scope->snapshot = snapshot;
        scope->query = *query;
        scope->query.event = g_strdup(query->event);
        scope->query.metric = g_strdup(query->metric);
        query->filters = NULL;
    }
    g_queue_push_head(&snapshot->scopes, scope);
    /* Two always stay: the timeline's query differs from that of the view above it. */
    while (snapshot->scopes.length > KEPT_SCOPES ||
           (snapshot->scopes.length > 2 && size_of_scopes(snapshot) > KEPT_SCOPES_SIZE))
        scope_unref(g_queue_pop_tail(&snapshot->scopes));
    return g_atomic_rc_box_acquire(scope);
}

Scope *scope_enter(Snapshot *snapshot, const char *key, Query *query, GError **error)
{
    g_autoptr(Scope) scope = find_scope(snapshot, key, query);
    g_mutex_lock(&scope->lock);
    scope->query.cancelled = query->cancelled;
    if (!query_goes_on(query, error))
        return NULL;
    if (!scope->selection) {
        scope->selection = selection_new(snapshot->profile, &scope->query, error);
        if (!scope->selection)
            return NULL;
        scope->query.cancelled = NULL; /* this cannot fail, so it must not be cut short */
        trust_assess(&scope->trust, scope->selection);
        scope->query.cancelled = query->cancelled;
    }
    return g_steal_pointer(&scope);
}

void scope_leave(Scope *scope)
{
    while (scope->trees.length > KEPT_TREES ||
           (scope->trees.length > 1 && measure(scope) > KEPT_SCOPES_SIZE))
        grouped_free(g_queue_pop_tail(&scope->trees));
    scope->size = measure(scope);
    scope->query.cancelled = NULL;
    g_mutex_unlock(&scope->lock);
    scope_unref(scope);
}

const Selection *scope_selection(const Scope *scope)
{
    return scope->selection;
}

const Trust *scope_trust(const Scope *scope)
{
    return &scope->trust;
}

const Ranks *scope_ranks(Scope *scope, GError **error)
{
    if (!scope->ranks)
        scope->ranks = ranks_new(scope->selection, error);
    return scope->ranks;
}

static bool is_grouped_by(const Grouped *grouped, const Grouping *grouping)
{
    const Grouping *own = &grouped->calls->groups->grouping;
    return own->count == grouping->count &&
           memcmp(own->keys, grouping->keys, own->count * sizeof(Key)) == 0;
}

typedef struct {
    ContextChoice choice;
    const NameHashes *hashes;
    Branch branch;
} BranchChoice;

static bool branch_includes(const ContextChoice *choice, const Groups *groups, GroupIndex context)
{
    const BranchChoice *own = (const BranchChoice *)choice;
    return context_hash(own->hashes, groups, context, &own->branch.keys) == own->branch.hash;
}

Grouped *scope_group_branch(Scope *scope, const Grouping *grouping, Branch branch, GError **error)
{
    for (GList *item = scope->trees.head; item; item = item->next) {
        if (((Grouped *)item->data)->branch != branch.hash || !is_grouped_by(item->data, grouping))
            continue;
        g_queue_unlink(&scope->trees, item);
        g_queue_push_head_link(&scope->trees, item);
        return item->data;
    }
    BranchChoice chosen = {{branch_includes}, &scope->snapshot->hashes, branch};
    g_autoptr(Groups) groups = groups_new(scope->selection, grouping);
    CallTree *calls =
        call_tree_new_in(groups, scope->selection, branch.hash ? &chosen.choice : NULL, error);
    if (!calls)
        return NULL;
    Grouped *grouped = g_new(Grouped, 1);
    *grouped =
        (Grouped){calls, group_hashes(chosen.hashes, groups, grouping), .branch = branch.hash};
    g_queue_push_head(&scope->trees, grouped);
    return grouped;
}

Grouped *scope_group(Scope *scope, const Grouping *grouping, GError **error)
{
    return scope_group_branch(scope, grouping, (Branch){0}, error);
}

const Table *grouped_table(Grouped *grouped)
{
    if (!grouped->table)
        grouped->table = table_of_groups(grouped->calls);
    return grouped->table;
}

const Table *grouped_calls(Grouped *grouped)
{
    if (!grouped->call_table)
        grouped->call_table = table_of_calls(grouped->calls);
    return grouped->call_table;
}

bool grouped_measure_spreads(Grouped *grouped, const Ranks *ranks, GError **error)
{
    if (grouped->spreads || !grouped_table(grouped)->count)
        return true;
    grouped->spreads = rank_spread_measure(grouped->calls->groups, ranks, error);
    return grouped->spreads;
}
