#include "exchange/import.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "exchange/importer.h"
#include "format/error.h"
#include "format/shell_words.h"
#include "result/directory.h"

enum { HEAD_SIZE = 64 << 10 };

#define FORMATS "perf.data, the text of `perf script`, folded stacks or pprof"
#define VTUNE_RESULT \
    "it is a VTune result, whose format is not documented; run the program again under `sonde " \
    "collect`, or import the .perf files in its data.0 folder if it has any"
#define UNPACK(tool) \
    "it is packed with " tool "; pipe it through `" tool " -dc` into `sonde import -`"
#define UTF_16 "it is UTF-16 text; convert it with `iconv -f UTF-16 -t UTF-8`"

typedef bool (*FormatReader)(Importer *importer, GError **error);

static const struct {
    const char *start;
    const char *refusal;
} strangers[] = {
    {"\x28\xb5\x2f\xfd", UNPACK("zstd")},
    {"\xfd\x37zXZ", UNPACK("xz")},
    {"BZh91AY", UNPACK("bzip2")},
    {"\x1f\x8b", "it is packed with gzip twice; unpack it once with gunzip"},
    {"PK\x03\x04", "it is a zip archive; unpack it, and name the profile in it"},
    {"\xff\xfe", UTF_16},
    {"\xfe\xff", UTF_16},
    {"\177ELF", "it is a program, not a profile; profile it with `sonde collect -- PROGRAM`"},
    {"SONDESTR", "it is part of a sonde result; open its folder with `sonde report -r`"},
    {"{\"", "it is JSON, which sonde does not import; give it " FORMATS},
    {"--- ", "it is one of pprof's old text forms; convert it with `go tool pprof -proto`"},
    {"heap profile:",
     "it is one of pprof's old text forms; convert it with `go tool pprof -proto`"},
};

static bool is_vtune_name(const char *name)
{
    return g_str_has_suffix(name, ".vtune") || g_str_has_suffix(name, ".amplxe") ||
           g_str_has_suffix(name, ".vtuneproj") || g_str_has_suffix(name, ".tb6") ||
           g_str_has_suffix(name, ".tb7");
}

static bool holds_vtune_result(const char *folder)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name = NULL; entries && (name = g_dir_read_name(entries));) {
        if (is_vtune_name(name))
            return true;
    }
    return false;
}

/* The file to read first in a folder. */
static char *enter_folder(const char *folder, GError **error)
{
    g_autofree char *data = g_build_filename(folder, "data", NULL);
    g_autofree char *manifest = g_build_filename(folder, MANIFEST_FILE, NULL);
    if (g_file_test(manifest, G_FILE_TEST_EXISTS))
        fail(error, ERROR_FAILED, "it is a sonde result already; open it with `sonde report -r`");
    else if (holds_vtune_result(folder))
        fail(error, ERROR_FAILED, VTUNE_RESULT);
    else if (!g_file_test(data, G_FILE_TEST_IS_REGULAR))
        fail(error, ERROR_FAILED,
             "it is a folder, and not one that `perf record --threads` made; name a file in it");
    else
        return g_steal_pointer(&data);
    return NULL;
}

static bool open_input(Importer *importer, GError **error)
{
    const char *path = importer->options->path;
    bool is_stdin = strcmp(path, "-") == 0;
    if (!is_stdin && g_file_test(path, G_FILE_TEST_IS_DIR))
        importer->folder = path;
    g_autofree char *file = importer->folder ? enter_folder(path, error) : g_strdup(path);
    if (!file)
        return false;
    int fd = is_stdin ? dup(STDIN_FILENO) : open(file, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return fail(error, ERROR_MISSING, "%s; %s", g_strerror(errno),
                    errno == EACCES ? "perf lets only its user read a recording, so chown it"
                                    : "check the name");
    importer->input = input_new(fd);
    return true;
}

/* Text may begin with anything that a terminal showed, so the format with most lines wins. */
static FormatReader choose_text_reader(Bytes head)
{
    g_autofree char *text = g_strndup((const char *)head.data, head.size);
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    unsigned script = 0, folded = 0, other = 0;
    for (char **line = lines; *line; line++) {
        if (looks_like_script(g_strchomp(*line)))
            script++;
        else if (looks_like_folded(*line))
            folded++;
        else if (line[1] || head.size < HEAD_SIZE) /* the last may be cut */
            other += **line && **line != '#';
    }
    if (script && script >= folded / 4)
        return import_script;
    bool is_one_long_stack = head.size == HEAD_SIZE && !other && strchr(text, ';');
    return (folded && folded >= other) || is_one_long_stack ? import_folded : NULL;
}

static const char *explain_stranger(const Importer *importer, Bytes head)
{
    if (!head.size)
        return "it is empty; check that whatever wrote it succeeded";
    if (is_vtune_name(importer->options->path))
        return VTUNE_RESULT;
    for (size_t i = 0; i < G_N_ELEMENTS(strangers); i++) {
        size_t size = strlen(strangers[i].start);
        if (head.size >= size && memcmp(head.data, strangers[i].start, size) == 0)
            return strangers[i].refusal;
    }
    return NULL;
}

static FormatReader choose_reader(const Importer *importer, GError **error)
{
    Bytes head = input_peek(importer->input, HEAD_SIZE);
    if (!input_check(importer->input, error))
        return NULL;
    if (looks_like_perf_data(head))
        return import_perf_data;
    const char *refusal = explain_stranger(importer, head);
    FormatReader reader = refusal                  ? NULL
                          : looks_like_pprof(head) ? import_pprof
                                                   : choose_text_reader(head);
    if (!reader)
        fail(error, ERROR_FAILED, "%s",
             refusal ?: "it is in no format that sonde knows; give it " FORMATS);
    return reader;
}

static void name_input(const ImportOptions *options, GError **error)
{
    g_prefix_error(error, "cannot import %s: ",
                   strcmp(options->path, "-") == 0 ? "standard input" : options->path);
}

char *import_profile(const ImportOptions *options, GError **error)
{
    Importer importer = {.options = options};
    FormatReader reader = open_input(&importer, error) ? choose_reader(&importer, error) : NULL;
    g_autoptr(Input) input = importer.input;
    if (!reader) {
        name_input(options, error);
        return NULL;
    }
    const RecorderOptions storing = {
        .directory = options->directory,
        .analysis_code = "hs",
        .options = options->result,
        .fetcher = {fetch_from_perf_cache, .shares_our_files = true},
    };
    g_autoptr(Recorder) recorder = importer.recorder = recorder_new(&storing, error);
    if (!recorder)
        return NULL;
    if (!reader(&importer, error)) {
        recorder_discard(recorder);
        name_input(options, error);
        return NULL;
    }
    return recorder_finish(recorder, error) ? g_strdup(recorder_directory(recorder)) : NULL;
}

char *import_perf_command(const char *const *program, uint32_t pid, double duration_s)
{
    bool has_program = program && *program;
    /* Few users may sample the kernel, and not every perf falls back to user mode by itself. */
    GString *command =
        g_string_new(has_program || pid ? "perf record -e cpu-clock:u --user-callchains"
                                        : "perf record -e cpu-clock");
    g_string_append(command, " -F 499 --call-graph dwarf,32768 --buildid-all -o perf.data");
    if (has_program) {
        g_string_append(command, " --");
        for (const char *const *word = program; *word; word++)
            shell_append_word(command, *word);
    } else {
        g_string_append_printf(command, pid ? " -p %u" : " -a", pid);
        g_string_append_printf(command, " -- sleep %g", duration_s > 0 ? duration_s : 10);
    }
    return g_string_free(command, false);
}
