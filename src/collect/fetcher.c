#include "collect/fetcher.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>

#include "collect/file_cache.h"
#include "format/error.h"
#include "symbols/sections.h"

enum { SOURCE_MAX_BYTES = 16 << 20 };

void fetcher_set_target(Fetcher *fetcher, const char *far_name)
{
    fetcher->folder = file_cache_folder(far_name ? far_name : "this-machine");
    fetcher->run_id = g_random_int();
}

static bool check_identity(const char *path, const FileIdentity *identity, GError **error)
{
    g_autoptr(ElfFile) file = elf_file_open(path, error);
    return file && (identity_equal(&file->identity, identity) ||
                    fail(error, ERROR_MISSING, "it changed on the target after it ran"));
}

/* Returns where the file is: at `path`, but for a source that is not to be trusted next time.
 * `identity` may be NULL. No reader ever sees half a file. */
static char *bring(Fetcher *fetcher, Transfer request, const FileIdentity *identity,
                   const char *path, GError **error)
{
    if (file_cache_has(path))
        return g_strdup(path);
    g_autofree char *partial = g_strconcat(path, ".XXXXXX", NULL);
    g_mkdir_with_parents(fetcher->folder, S_IRWXU);
    int fd = g_mkstemp_full(partial, O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0) {
        fail(error, ERROR_FAILED, "the cache %s cannot be written (%s), so set XDG_CACHE_HOME",
             fetcher->folder, g_strerror(errno));
        return NULL;
    }
    bool is_source = request.kind == TRANSFER_ASK_SOURCE;
    request.size_limit = is_source ? SOURCE_MAX_BYTES : file_cache_limit_bytes();
    bool is_newer = false;
    bool is_whole = downloader_get(fetcher->downloader, request, fd, &is_newer, error);
    close(fd);
    g_autofree char *kept =
        g_strconcat(path, is_source && is_newer ? FETCHED_NEWER_SUFFIX : "", NULL);
    if (!is_whole || (identity && !check_identity(partial, identity, error)) ||
        (g_rename(partial, kept) != 0 &&
         !fail(error, ERROR_FAILED, "the cache cannot hold it (%s)", g_strerror(errno)))) {
        g_unlink(partial);
        return NULL;
    }
    fetcher->has_added = true;
    return g_steal_pointer(&kept);
}

static char *cached_path(const Fetcher *fetcher, const FileIdentity *identity, const char *suffix)
{
    g_autofree char *hex = identity_to_hex(identity);
    /* Next time the same code, and so the same hash, may come with other names and lines. */
    if (identity->kind == IDENTITY_HASH)
        return g_strdup_printf("%s/%s-%08x%s", fetcher->folder, hex, fetcher->run_id, suffix ?: "");
    return g_strconcat(fetcher->folder, "/", hex, suffix, NULL);
}

/* Naming looks for it beside the debug file, under its build id. */
static void bring_shared_debug_file(Fetcher *fetcher, uint32_t module_id, const char *debug_path)
{
    g_autoptr(ElfFile) debug = elf_file_open(debug_path, NULL);
    Cursor link = cursor_over(debug ? section_named(debug, ".gnu_debugaltlink") : (Bytes){0});
    Transfer request = {TRANSFER_ASK_SHARED_DEBUG_FILE, module_id, .path = cursor_string(&link)};
    FileIdentity identity = identity_from_bytes(IDENTITY_BUILD_ID, cursor_bytes(&link, link.left));
    g_autofree char *path = cached_path(fetcher, &identity, ".debug");
    if (identity.kind != IDENTITY_NONE && strlen(request.path) < PATH_MAX)
        g_free(bring(fetcher, request, &identity, path, NULL));
}

char *fetcher_fetch(FetchKind kind, uint32_t module_id, const ModuleSource *module,
                    const char *source_path, void *context, GError **error)
{
    Fetcher *fetcher = context;
    const FileIdentity *identity = &module->identity;
    if (identity->kind == IDENTITY_NONE ||
        (kind == FETCH_SOURCE &&
         (!g_path_is_absolute(source_path) || strlen(source_path) >= PATH_MAX))) {
        fail(error, ERROR_MISSING, "it is not known which file that is on the target");
        return NULL;
    }
    Transfer request = {TRANSFER_ASK_BINARY, module_id, .path = source_path};
    g_autofree char *suffix = NULL;
    if (kind == FETCH_SOURCE) {
        g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, source_path, -1);
        request.kind = TRANSFER_ASK_SOURCE;
        suffix = g_strdup_printf("-%.16s.source", hash);
    } else if (kind == FETCH_DEBUG_FILE) {
        g_autoptr(ElfFile) binary = module_find_binary(module, NULL, NULL);
        request.kind = TRANSFER_ASK_DEBUG_FILE;
        request.binary_size = binary ? binary->content.size : 0;
        suffix = g_strdup(".debug");
    }
    bool has_identity =
        kind == FETCH_BINARY || (kind == FETCH_DEBUG_FILE && identity->kind == IDENTITY_BUILD_ID);
    g_autofree char *path = cached_path(fetcher, identity, suffix);
    char *copy = bring(fetcher, request, has_identity ? identity : NULL, path, error);
    if (copy && kind != FETCH_SOURCE)
        bring_shared_debug_file(fetcher, module_id, copy);
    return copy;
}

void fetcher_clear(Fetcher *fetcher)
{
    if (fetcher->has_added)
        file_cache_trim();
    g_clear_pointer(&fetcher->downloader, downloader_free);
    g_clear_pointer(&fetcher->folder, g_free);
}
