#include "probe/agent/absentees.h"

#include <sys/stat.h>

#include "elf/elf_file.h"
#include "elf/go_table.h"
#include "format/heap.h"

enum { NAMES_MAX = 10000, NOTES_MAX = 20 };

typedef struct {
    int count;
    char path[];
} Program;

struct Absentees {
    GHashTable *by_name;
};

Absentees *absentees_new(void)
{
    Absentees *absentees = g_new(Absentees, 1);
    absentees->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return absentees;
}

void absentees_free(Absentees *absentees)
{
    g_hash_table_unref(absentees->by_name);
    g_free(absentees);
}

void absentees_count(Absentees *absentees, const char *path, int change)
{
    g_autofree char *name = g_path_get_basename(path);
    const Program *known = g_hash_table_lookup(absentees->by_name, name);
    int count = (known ? known->count : 0) + change;
    if (count <= 0) {
        g_hash_table_remove(absentees->by_name, name);
    } else if (known || g_hash_table_size(absentees->by_name) < NAMES_MAX) {
        Program *program = g_malloc(sizeof *program + strlen(path) + 1);
        program->count = count;
        memcpy(program->path, path, strlen(path) + 1);
        g_hash_table_insert(absentees->by_name, g_steal_pointer(&name), program);
    }
}

static const char *explain_file(const ElfFile *file)
{
    if (file->header.e_ident[EI_CLASS] != ELFCLASS64)
        return "it is a 32-bit program; build it for 64 bits";
    g_autoptr(GoTable) go = go_table_new(file);
    if (go)
        return "Go has a heap of its own; use Go's runtime/pprof";
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type != PT_INTERP)
            continue;
        Cursor loader = cursor_at(file->content, segment.p_offset);
        return strstr(cursor_string(&loader), "ld-linux")
                   ? NULL
                   : "it uses musl or another C library; build it with glibc";
    }
    return "it is statically linked; link it dynamically";
}

static const char *explain(const char *given, const char *directory)
{
    g_autofree char *path = !strchr(given, '/') ? g_find_program_in_path(given)
                            : *given == '/'     ? g_strdup(given)
                                                : g_build_filename(directory, given, NULL);
    struct stat status;
    if (path && stat(path, &status) == 0 && (status.st_mode & (S_ISUID | S_ISGID)))
        return "it is setuid or setgid; run a plain copy of it";
    g_autoptr(ElfFile) file = path ? elf_file_open(path, NULL) : NULL;
    return (file ? explain_file(file) : NULL)
               ?: "it is static, privileged, 32-bit or not built with glibc, or it was started "
                  "without LD_PRELOAD and SONDE_AGENT, under a seccomp filter or in another "
                  "network namespace; run a dynamically linked build directly";
}

void absentees_report(const Absentees *absentees, const char *directory, Emitter *emitter)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, absentees->by_name);
    void *name = NULL;
    void *program = NULL;
    for (int i = 0; i < NOTES_MAX && g_hash_table_iter_next(&each, &name, &program); i++) {
        g_autofree char *code = g_strconcat(NOTE_UNRECORDED "agent-absent:", name, NULL);
        emitter_note(emitter, code,
                     "%s ran as usual but without sonde's agent, so its memory is not in this "
                     "result: %s, or collect hotspots, which needs no agent",
                     (char *)name, explain(((Program *)program)->path, directory));
    }
}
