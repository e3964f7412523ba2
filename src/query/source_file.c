#include "query/source_file.h"

#include <sys/stat.h>

#include "format/byte_order_mark.h"
#include "format/error.h"

enum { MAX_SOURCE_BYTES = 64 << 20 };

static void add_mapped(GPtrArray *paths, const char *path, const char *map)
{
    const char *equals = strchr(map, '=');
    size_t length = equals - map;
    while (length && map[length - 1] == '/')
        length--;
    if (length == 1 && *map == '.' && !g_path_is_absolute(path))
        g_ptr_array_add(paths, g_build_filename(equals + 1, path, NULL));
    else if (strncmp(path, map, length) == 0 && (path[length] == '/' || !path[length]))
        g_ptr_array_add(paths, g_build_filename(equals + 1, path + length, NULL));
}

static GPtrArray *list_candidates(const ProfileSourceFile *file, const SourceSearch *search)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    if (*file->copy)
        g_ptr_array_add(paths, g_strdup(file->copy));
    for (const char *const *map = search->maps; map && *map; map++)
        add_mapped(paths, file->path_bytes, *map);
    for (const char *tail = file->path_bytes; tail; tail = strchr(tail + (*tail != '\0'), '/')) {
        for (const char *const *folder = search->directories; folder && *folder; folder++)
            g_ptr_array_add(paths, g_build_filename(*folder, tail, NULL));
    }
    /* A target may name any path. Only a checksum shows that it means our file of that name. */
    if (file->has_md5 || !file->doubtful)
        g_ptr_array_add(paths, g_strdup(file->path_bytes));
    return paths;
}

/* Debug data may name anything, such as a pipe or /dev/zero. */
static GString *read_regular_file(const char *path)
{
    struct stat status;
    g_autofree char *content = NULL;
    gsize size = 0;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size ||
        status.st_size > MAX_SOURCE_BYTES || !g_file_get_contents(path, &content, &size, NULL))
        return NULL;
    return g_string_new_len(content, (gssize)size);
}

/* With no byte order mark, and with `line_end` after each line. */
static GString *with_line_ends(const GString *content, const char *line_end)
{
    GString *plain = g_string_sized_new(content->len);
    size_t at = g_str_has_prefix(content->str, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    for (; at < content->len; at++) {
        char byte = content->str[at];
        if (byte == '\r' && content->str[at + 1] == '\n')
            continue;
        if (byte == '\n' || byte == '\r')
            g_string_append(plain, line_end);
        else
            g_string_append_c(plain, byte ?: ' ');
    }
    return plain;
}

static bool has_checksum(const GString *content, const uint8_t *md5)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
    uint8_t digest[16];
    gsize size = sizeof digest;
    g_checksum_update(checksum, (const guchar *)content->str, (gssize)content->len);
    g_checksum_get_digest(checksum, digest, &size);
    return memcmp(digest, md5, sizeof digest) == 0;
}

/* A checkout with other line ends has the same lines. */
static bool is_same_source(const GString *content, const uint8_t *md5)
{
    if (has_checksum(content, md5))
        return true;
    g_autoptr(GString) with_lf = with_line_ends(content, "\n");
    g_autoptr(GString) with_crlf = with_line_ends(content, "\r\n");
    return has_checksum(with_lf, md5) || has_checksum(with_crlf, md5);
}

static SourceText *source_text_new(const ProfileSourceFile *file, const char *path,
                                   const GString *content, SourceTrust trust)
{
    SourceText *text = g_new(SourceText, 1);
    *text = (SourceText){g_strdup(strcmp(path, file->copy) == 0 ? file->path : path),
                         g_strdup(path), g_ptr_array_new_with_free_func(g_free), trust};
    g_autoptr(GString) plain = with_line_ends(content, "\n");
    for (const char *at = plain->str; *at;) {
        const char *end = strchrnul(at, '\n');
        g_ptr_array_add(text->lines, g_strndup(at, end - at));
        at = end + (*end != '\0');
    }
    return text;
}

SourceText *source_text_find(const ProfileSourceFile *file, const SourceSearch *search,
                             GError **error)
{
    g_autoptr(GPtrArray) paths = list_candidates(file, search);
    const char *changed = NULL;
    SourceTrust trust = file->doubtful  ? SOURCE_DOUBTFUL
                        : file->has_md5 ? SOURCE_VERIFIED
                                        : SOURCE_UNVERIFIED;
    for (unsigned i = 0; i < paths->len; i++) {
        g_autoptr(GString) content = read_regular_file(paths->pdata[i]);
        if (content && (!file->has_md5 || is_same_source(content, file->md5)))
            return source_text_new(file, paths->pdata[i], content, trust);
        if (content && !changed)
            changed = paths->pdata[i];
    }
    if (changed)
        fail(error, ERROR_MISSING,
             "%s has changed since the program was built, so its text is not shown; collect "
             "again, or point --source-search-dir at the version that ran",
             changed);
    else if (file->doubtful && !file->has_md5 && g_file_test(file->path_bytes, G_FILE_TEST_EXISTS))
        fail(error, ERROR_MISSING,
             "nothing shows that the %s here is the one that was built; if it is, give its folder "
             "to --source-search-dir",
             file->path);
    else
        fail(error, ERROR_MISSING,
             "cannot read %s; say where it is with --source-search-dir DIR or --source-map OLD=NEW",
             file->path);
    return NULL;
}

void source_text_free(SourceText *text)
{
    g_ptr_array_unref(text->lines);
    g_free(text->path);
    g_free(text->read_from);
    g_free(text);
}

const char *source_text_line(const SourceText *text, uint32_t line)
{
    return text && line && line <= text->lines->len ? text->lines->pdata[line - 1] : NULL;
}
