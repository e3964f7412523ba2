/* Gives the recorder the target's files, from the cache or over the link. */
#pragma once

#include "collect/download.h"
#include "result/recorder.h"

typedef struct {
    Downloader *downloader;
    char *folder;    /* the target's part of the cache */
    uint32_t run_id; /* random */
    bool has_added;
} Fetcher;

/* `far_name` is NULL for this machine. */
void fetcher_set_target(Fetcher *fetcher, const char *far_name);

/* A FileFetcher's function, whose context is a Fetcher. */
char *fetcher_fetch(FetchKind kind, uint32_t module_id, const ModuleSource *module,
                    const char *source_path, void *context, GError **error);

/* Also trims the cache. */
void fetcher_clear(Fetcher *fetcher);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fetcher, fetcher_clear)
