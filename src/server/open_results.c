#include "server/open_results.h"

#include <malloc.h>

#include "result/directory.h"
#include "result/result.h"
#include "result/storage.h"
#include "server/store.h"

enum {
    LOADERS = 4,
    MAX_OPEN = 8,
    MAX_OPEN_SIZE = 512 << 20,
    IDLE_LIMIT_US = 600 * G_USEC_PER_SEC,
    PATIENCE_US = 500000,
    /* The views of one live update then share a snapshot, and agree. */
    LIVE_INTERVAL_US = 300000,
};

typedef struct {
    OpenResults *owner;
    char *directory;
    ResultOptions options;
    Result *result; /* the loader's; kept while it grows */

    char *stamp; /* of the files, when the last load began */
    bool is_running;
    bool is_loading;
    Loading progress;
    Snapshot *snapshot;
    GError *failure;
    int64_t loaded_us;
    int64_t used_us;
} Entry;

struct OpenResults {
    bool may_read_sources;
    GMutex lock; /* for every entry too */
    GCond loaded;
    GQueue entries; /* last used first */
    GThreadPool *loaders;
};

static void entry_clear(void *data)
{
    Entry *entry = data;
    g_clear_pointer(&entry->snapshot, snapshot_unref);
    g_clear_pointer(&entry->result, result_free);
    g_clear_error(&entry->failure);
    g_free(entry->stamp);
    g_free(entry->directory);
}

static void entry_unref(Entry *entry)
{
    g_atomic_rc_box_release_full(entry, entry_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Entry, entry_unref)

static void add_to_stamp(GChecksum *stamp, const char *directory, const char *folder,
                         const char *name)
{
    g_autofree char *path = g_build_filename(directory, folder, name, NULL);
    struct stat status = {0};
    stat(path, &status);
    const int64_t facts[] = {(int64_t)status.st_ino, status.st_size, storage_modified_ns(&status)};
    g_checksum_update(stamp, (const guchar *)facts, sizeof facts);
}

/* Changes when the result grows, ends, is named again or is replaced. */
static char *stamp_of(const char *directory, bool is_running)
{
    g_autoptr(GChecksum) stamp = g_checksum_new(G_CHECKSUM_MD5);
    g_autoptr(GPtrArray) streams = directory_list_streams(directory, NULL);
    for (guint i = 0; streams && i < streams->len; i++)
        add_to_stamp(stamp, directory, STREAMS_FOLDER, streams->pdata[i]);
    add_to_stamp(stamp, directory, NAMES_FOLDER, NULL);
    add_to_stamp(stamp, directory, BINARIES_FOLDER, NULL);
    add_to_stamp(stamp, directory, MANIFEST_FILE, NULL);
    return g_strdup_printf("%s %d", g_checksum_get_string(stamp), is_running);
}

static void note_progress(const char *activity, uint64_t done, uint64_t total, void *context)
{
    Entry *entry = context;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&entry->owner->lock);
    entry->progress = (Loading){.done = done, .total = total};
    g_strlcpy(entry->progress.activity, activity, sizeof entry->progress.activity);
}

static Snapshot *read_snapshot(Entry *entry, GError **error)
{
    Manifest manifest = {0};
    manifest_read(entry->directory, &manifest, NULL);
    /* A finished result is read afresh, so that it has the names that the command line shows. */
    if (!entry->is_running)
        g_clear_pointer(&entry->result, result_free);
    if (!entry->result)
        entry->result = result_open(entry->directory, &entry->options, error);
    Profile *profile = entry->result ? result_snapshot(entry->result, error) : NULL;
    if (!entry->is_running || !profile)
        g_clear_pointer(&entry->result, result_free);
    return profile ? snapshot_new(profile, entry->is_running, manifest.created_ns) : NULL;
}

static void load(void *data, void *context)
{
    OpenResults *results = context;
    g_autoptr(Entry) entry = data;
    GError *failure = NULL;
    Snapshot *snapshot = read_snapshot(entry, &failure);

    g_mutex_lock(&results->lock);
    g_autoptr(Snapshot) old G_GNUC_UNUSED = entry->snapshot;
    entry->snapshot = snapshot;
    g_clear_error(&entry->failure);
    entry->failure = failure;
    entry->is_loading = false;
    entry->loaded_us = entry->used_us = g_get_monotonic_time();
    g_cond_broadcast(&results->loaded);
    g_mutex_unlock(&results->lock);
    open_results_trim(results);
}

OpenResults *open_results_new(bool may_read_sources)
{
    OpenResults *results = g_new0(OpenResults, 1);
    results->may_read_sources = may_read_sources;
    results->loaders = g_thread_pool_new(load, results, LOADERS, false, NULL);
    /* With an arena for each worker, what one frees would be no use to the next. */
    mallopt(M_ARENA_MAX, 2);
    return results;
}

static Entry *take_entry(OpenResults *results, const char *directory)
{
    for (GList *item = results->entries.head; item; item = item->next) {
        Entry *entry = item->data;
        if (strcmp(entry->directory, directory) == 0) {
            g_queue_delete_link(&results->entries, item);
            return entry;
        }
    }
    return NULL;
}

static Entry *use_entry(OpenResults *results, const char *directory)
{
    Entry *entry = take_entry(results, directory);
    if (!entry) {
        entry = g_atomic_rc_box_new0(Entry);
        entry->owner = results;
        entry->directory = g_strdup(directory);
        entry->options.leaves_sources_unread = !results->may_read_sources;
        entry->options.progress = (Progress){note_progress, entry};
    }
    entry->used_us = g_get_monotonic_time();
    g_queue_push_head(&results->entries, entry);
    return g_atomic_rc_box_acquire(entry);
}

static void refresh(Entry *entry, const char *stamp, bool is_running)
{
    bool is_recent = is_running && entry->is_running &&
                     g_get_monotonic_time() - entry->loaded_us < LIVE_INTERVAL_US;
    if (entry->is_loading || is_recent || g_strcmp0(stamp, entry->stamp) == 0)
        return;
    g_free(entry->stamp);
    entry->stamp = g_strdup(stamp);
    entry->is_running = is_running;
    entry->is_loading = true;
    entry->progress = (Loading){.activity = "Opening the result"};
    g_thread_pool_push(entry->owner->loaders, g_atomic_rc_box_acquire(entry), NULL);
}

bool open_results_get(OpenResults *results, const char *directory, Snapshot **snapshot,
                      Loading *loading, GError **error)
{
    bool is_running = result_is_running(directory);
    g_autofree char *stamp = stamp_of(directory, is_running);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&results->lock);
    g_autoptr(Entry) entry = use_entry(results, directory);
    refresh(entry, stamp, is_running);
    int64_t deadline_us = g_get_monotonic_time() + PATIENCE_US;
    while (entry->is_loading && g_cond_wait_until(&results->loaded, &results->lock, deadline_us))
        continue;

    *loading = entry->progress;
    if (entry->snapshot && (!entry->is_loading || entry->snapshot->is_running))
        *snapshot = snapshot_ref(entry->snapshot);
    if (*snapshot || entry->is_loading)
        return true;
    g_clear_pointer(&entry->stamp, g_free); /* its remedy may leave the stamp as it is */
    g_propagate_error(error, g_error_copy(entry->failure));
    return false;
}

void open_results_forget(OpenResults *results, const char *directory)
{
    g_mutex_lock(&results->lock);
    g_autoptr(Entry) entry G_GNUC_UNUSED = take_entry(results, directory);
    g_mutex_unlock(&results->lock);
}

/* The one that was last used may be of any size, and one that is loading is about to be used. */
static GList *take_surplus(OpenResults *results)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&results->lock);
    GList *surplus = NULL;
    size_t size = 0, count = 0;
    for (GList *item = results->entries.head, *next; item; item = next) {
        next = item->next;
        Entry *entry = item->data;
        size += entry->snapshot ? snapshot_size(entry->snapshot) : 0;
        bool is_over = ++count > MAX_OPEN || (count > 1 && size > MAX_OPEN_SIZE) ||
                       g_get_monotonic_time() - entry->used_us > IDLE_LIMIT_US;
        if (is_over && !entry->is_loading) {
            g_queue_delete_link(&results->entries, item);
            surplus = g_list_prepend(surplus, entry);
        }
    }
    return surplus;
}

void open_results_trim(OpenResults *results)
{
    GList *surplus = take_surplus(results);
    if (!surplus)
        return;
    g_list_free_full(surplus, (GDestroyNotify)entry_unref);
    malloc_trim(0);
}
