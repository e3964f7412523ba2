/* What the summary says, gathered once for its text and its data. */
#pragma once

#include "query/utilization.h"
#include "report/hotspots.h"
#include "report/insights.h"

typedef struct {
    Census census;
    /* With CPU time first: the view's own, or `own_cpu`. NULL where the analysis has none. */
    const Selection *cpu;
    Selection *own_cpu;
    Query cpu_query;
    Insights *insights;
    Utilization utilization;
    Hotspots *hotspots;
    uint32_t hotspot_count;
    uint32_t process_count;
    uint32_t thread_count;
    uint64_t paused_ns;
    uint64_t samples; /* of every event */
    double cpi;       /* or NAN */
    /* Of the stream that failed, else the first. NULL where none is known to have ended. */
    const ProfileStream *ending;
} Summary;

void summary_write_text(View *view, const Summary *summary);
