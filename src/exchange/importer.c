#include "exchange/importer.h"

#include "format/error.h"
#include "result/limits.h"
#include "result/stream_file.h"

enum { FIRST_ROWS = 16, ROWS_PER_STORE = 2048 };

bool path_starts_threads(const char *path)
{
    const char *name = strrchr(path, '/') ?: "";
    return g_str_has_prefix(name, "/libc.so") || g_str_has_prefix(name, "/libc-") ||
           g_str_has_prefix(name, "/libpthread") || g_str_has_prefix(name, "/ld-");
}

void importer_describe(const Importer *importer, Emitter *emitter, const char *format)
{
    const char *path = importer->options->path;
    emitter_info(emitter, INFO_ANALYSIS, "hotspots");
    emitter_info(emitter, INFO_SAMPLER, "imported");
    emitter_info(emitter, INFO_SAMPLER_REASON, "%s was read as %s",
                 strcmp(path, "-") == 0 ? "standard input" : path, format);
    emitter_info(emitter, INFO_IMPORTED, "%s", format);
    emitter_info(emitter, INFO_VERSION, SONDE_VERSION);
}

void importer_note_idle_task(Emitter *emitter)
{
    emitter_note(emitter, "idle-task",
                 "The samples of `swapper` are those of idle CPUs; `--filter process!=swapper` "
                 "leaves them out.");
}

void importer_warn(const Importer *importer, Emitter *emitter, const char *code, const char *format,
                   ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *whole_code = g_strconcat(NOTE_OF_INPUT, code, NULL);
    emitter_note(emitter, whole_code, "%s", text);
    if (importer->options->warnings)
        g_ptr_array_add(importer->options->warnings, g_steal_pointer(&text));
}

static bool add_weight(Importer *importer, uint64_t weight, GError **error)
{
    if (weight > LIMIT_WEIGHT - importer->total_weight)
        return fail(error, ERROR_DAMAGED,
                    "its counts add up to more than the limit of 2^63; check what wrote it");
    importer->total_weight += weight;
    return true;
}

bool importer_unsampled(Importer *importer, Emitter *emitter, UnsampledRecord record,
                        GError **error)
{
    if (!add_weight(importer, record.weight, error))
        return false;
    emitter_put(emitter, (Record){RECORD_UNSAMPLED, .unsampled = record});
    return true;
}

bool importer_sample(Importer *importer, Emitter *emitter, const EmittedSample *sample,
                     GError **error)
{
    if (sample->frame_count > LIMIT_STACK_DEPTH)
        return fail(error, ERROR_FAILED, "a stack has more than the limit of %d frames; remove it",
                    LIMIT_STACK_DEPTH);
    if (++importer->row_count > LIMIT_SAMPLES)
        return fail(error, ERROR_FAILED,
                    "it has more than the limit of %d samples; record for less time, or less often",
                    LIMIT_SAMPLES);
    if (!add_weight(importer, MAX(sample->weight, sample->count), error))
        return false;
    if (importer->row_count == 1 && sample->count)
        emitter_info(emitter, INFO_UNTIMED, "1");
    emitter_sample(emitter, sample);
    return true;
}

bool importer_is_due(const Importer *importer)
{
    /* The first ones go early, so that debug data is opened while the rest are read. */
    uint64_t stored = importer->stored_row_count;
    return importer->row_count - stored >= CLAMP(stored, FIRST_ROWS, ROWS_PER_STORE);
}

bool importer_store(Importer *importer, GByteArray *bytes, GError **error)
{
    g_autoptr(GByteArray) taken = bytes;
    importer->stored_row_count = importer->row_count;
    progress_tell(importer->options->result.progress, "Reading samples", importer->row_count, 0);
    return recorder_append(importer->recorder, bytes_of_array(taken), error);
}
