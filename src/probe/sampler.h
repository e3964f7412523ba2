/* A way to take samples. Each runs on the default GMainContext and feeds a Capture. */
#pragma once

#include <sys/resource.h>

#include "format/messages.h"
#include "probe/capture.h"

/* What an analysis has sampled beside the clock. The first two need the hardware sampler. */
typedef enum { PLAN_NONE, PLAN_TOP_DOWN, PLAN_MEMORY, PLAN_SWITCHES } EventPlan;

typedef struct {
    const char *name; /* as --sampler gives it */
    Scope scope;
    /* SCOPE_LAUNCH: a child of ours that waits to exec. SCOPE_ATTACH: a running process, to be
     * sampled with all its threads and descendants. SCOPE_SYSTEM: 0. */
    uint32_t pid;
    uint64_t interval_ns; /* 0 for the sampler's default */
    uint32_t stack_bytes; /* 0 for as many as the buffers allow */
    Bytes events;         /* from --event; empty for the sampler's own */
    bool is_paused;       /* follow the tasks, but take no samples yet */
    EventPlan plan;
    const char *needed_by;    /* the analysis that chose `name`, or NULL where the user did */
    const char *nearest;      /* the analysis to suggest if no sampler starts, or NULL */
    struct Sampler *stand_in; /* from a companion that needs no sampler, or NULL */
    bool is_optional;         /* the analysis can do with no samples, if no sampler starts */
} SamplerRequest;

/* A round period would fall into step with a program that runs a loop at a round rate, and see only
 * one part of it. This one drifts through such a loop every 164 samples. */
static inline uint64_t off_round(uint64_t period_ns)
{
    return period_ns + period_ns / 164;
}

typedef struct Sampler Sampler;

struct Sampler {
    /* While paused, no CPU time enters the stream, sampled or not. */
    void (*set_paused)(Sampler *sampler, bool is_paused);
    /* Only for a tracer, which must be the one to call wait. It is called after each SIGCHLD, also
     * after `finish`, and returns true once, when the request's process has ended. */
    bool (*reap)(Sampler *sampler, int *status, struct rusage *usage);
    /* Takes the last samples, completes the totals and the account of CPU time, and leaves whatever
     * still runs as it was found. */
    void (*finish)(Sampler *sampler);
    void (*free)(Sampler *sampler); /* with or without `finish` */
    /* Only for one that reports switches to the ThreadWatcher: hands on all that has happened. */
    void (*catch_up)(Sampler *sampler);
    /* Walks the stack of a thread that sleeps, as live_walk does. */
    void (*walk_in_place)(Sampler *sampler, const Thread *thread, Registers registers,
                          EmittedSample *sample);
    uint32_t cpu_time_event;
};

/* Starts one kind of sampler. On failure it has written nothing to `capture` and has left the
 * process as it was, so that the next kind can be tried. */
typedef Sampler *(*SamplerStart)(const SamplerRequest *request, Capture *capture, GError **error);

/* Chooses a sampler by trying them, and says in the stream which runs and why. */
Sampler *sampler_start(const SamplerRequest *request, Capture *capture, GError **error);
