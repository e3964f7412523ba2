/* A collector that an analysis runs beside the sampler, on the default GMainContext. */
#pragma once

#include "probe/sampler.h"

typedef struct Companion Companion;

/* All but `free` may be NULL. They are called in this order, and `free` alone is certain. */
struct Companion {
    /* Before a sampler is chosen: it may change what is asked of the sampler. */
    void (*shape)(Companion *companion, SamplerRequest *request);
    /* The sampler is set and the stream has started; a launched program is still to exec. On
     * failure, the program never runs. */
    bool (*start)(Companion *companion, const SamplerRequest *request, Sampler *sampler,
                  Capture *capture, GError **error);
    void (*set_paused)(Companion *companion, bool is_paused);
    void (*flush)(Companion *companion, uint64_t time_ns);  /* before each block is sent */
    void (*finish)(Companion *companion, uint64_t time_ns); /* after the sampler's */
    void (*free)(Companion *companion);
    /* By the end of `finish`, if code of its own ran in the program: how to collect without it. */
    const char *way_without;
    struct Recording *recording; /* is set before `start` */
};

/* Runs before the program is forked, so it starts no thread. It may append NAME=VALUE strings to
 * `environment`, which already holds the user's. It fails where the analysis cannot run here. */
typedef Companion *(*CompanionNew)(const StartMessage *request, GPtrArray *environment,
                                   GError **error);

/* The companions that a request needs, as an array that frees them. Replaces the request's
 * environment with one that lasts as long as `*environment`. */
GPtrArray *companions_new(StartMessage *request, GByteArray **environment, GError **error);

#define COMPANIONS_CALL(companions, hook, ...) \
    for (guint each = 0; each < (companions)->len; each++) { \
        Companion *companion = (companions)->pdata[each]; \
        if (companion->hook) \
            companion->hook(companion, __VA_ARGS__); \
    }
