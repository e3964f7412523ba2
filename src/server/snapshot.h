/* A loaded profile, and what was last computed from it. Scrolling, expanding and zooming ask the
 * same query again and again, so its selection and trees are kept. */
#pragma once

#include "query/rank_spread.h"
#include "query/table.h"
#include "query/trust.h"
#include "server/ids.h"

typedef struct {
    Profile *profile;
    NameHashes hashes;
    bool is_running;
    int64_t created_ns; /* tells it from another result of the same name; 0 if unknown */
    GMutex lock;
    GQueue scopes; /* last used first */
} Snapshot;

/* Takes over `profile`. */
Snapshot *snapshot_new(Profile *profile, bool is_running, int64_t created_ns);
Snapshot *snapshot_ref(Snapshot *snapshot);
void snapshot_unref(Snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_unref)

/* An estimate, in bytes. */
size_t snapshot_size(Snapshot *snapshot);

/* What was computed for one query. One thread is in it at a time. */
typedef struct Scope Scope;

/* Equal queries have equal `key`s. It may take over the query's filters. Fails as selection_new
 * does. `snapshot` and the query's `cancelled` must last until scope_leave. */
Scope *scope_enter(Snapshot *snapshot, const char *key, Query *query, GError **error);
void scope_leave(Scope *scope);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scope, scope_leave)

const Selection *scope_selection(const Scope *scope);
const Trust *scope_trust(const Scope *scope);
/* Fails only when it is cancelled. */
const Ranks *scope_ranks(Scope *scope, GError **error);

/* The contexts whose context_hash, by some of a grouping's keys, is `hash`. All, where that is 0.
 */
typedef struct {
    Grouping keys;
    uint64_t hash;
} Branch;

typedef struct {
    CallTree *calls;
    uint64_t *hashes;     /* by GroupIndex, of all the grouping's keys */
    Table *table;         /* use grouped_table */
    Table *call_table;    /* use grouped_calls */
    GroupSpread *spreads; /* by GroupIndex, after grouped_measure_spreads */
    /* The rows that were last paged through, and the request that they answer. */
    GArray *rows;
    char *rows_key;
    uint64_t branch; /* its hash */
} Grouped;

/* It lasts until scope_leave. Fails as call_tree_new does. */
Grouped *scope_group(Scope *scope, const Grouping *grouping, GError **error);
Grouped *scope_group_branch(Scope *scope, const Grouping *grouping, Branch branch, GError **error);
const Table *grouped_table(Grouped *grouped);
const Table *grouped_calls(Grouped *grouped);
/* For groups that are code alone, and the ranks of their scope. Fails only when it is cancelled. */
bool grouped_measure_spreads(Grouped *grouped, const Ranks *ranks, GError **error);
