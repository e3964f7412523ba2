/* What the readers of all formats share. Their errors leave out the file's name. */
#pragma once

#include "exchange/import.h"
#include "exchange/input.h"
#include "probe/emitter.h"
#include "result/recorder.h"

typedef struct {
    const ImportOptions *options;
    Input *input;
    const char *folder; /* of a perf.data directory, else NULL */
    Recorder *recorder;
    uint64_t row_count;
    uint64_t stored_row_count;
    uint64_t total_weight;
} Importer;

/* Each format has a test for the first bytes of a file, and a reader that writes a whole stream. */
bool looks_like_perf_data(Bytes head);
bool import_perf_data(Importer *importer, GError **error);
bool looks_like_pprof(Bytes head);
bool import_pprof(Importer *importer, GError **error);
/* The text formats test one line. */
bool looks_like_script(const char *line);
bool import_script(Importer *importer, GError **error);
bool looks_like_folded(const char *line);
bool import_folded(Importer *importer, GError **error);

/* A FileFetcher's `fetch`, which looks in perf's cache of the binaries that it has recorded. */
char *fetch_from_perf_cache(FetchKind kind, uint32_t module_id, const ModuleSource *module,
                            const char *source_path, void *context, GError **error);

/* Whether it is the C library or the loader. Threads begin there, and distributions build them
 * without frame pointers, so a chain of those that gets so far is as whole as it can be. */
bool path_starts_threads(const char *path);

/* Writes the facts that every import has. */
void importer_describe(const Importer *importer, Emitter *emitter, const char *format);
void importer_note_idle_task(Emitter *emitter);

/* Says that part of the file is missing from the result. `code` follows NOTE_OF_INPUT. */
void importer_warn(const Importer *importer, Emitter *emitter, const char *code, const char *format,
                   ...) G_GNUC_PRINTF(4, 5);

/* Each writes a row, and fails at the limits of a result. */
bool importer_unsampled(Importer *importer, Emitter *emitter, UnsampledRecord record,
                        GError **error);
bool importer_sample(Importer *importer, Emitter *emitter, const EmittedSample *sample,
                     GError **error);

/* Whether it is time to store what the emitter holds. */
bool importer_is_due(const Importer *importer);

/* Takes over the stream's next `bytes`. */
bool importer_store(Importer *importer, GByteArray *bytes, GError **error);
