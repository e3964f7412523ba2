/* A profile's series, merged over its streams and cut down to what a picture can show. */
#pragma once

#include "query/figures.h"
#include "query/selection.h"

typedef struct {
    const char *name;
    double *values; /* for each bin, the most that it reached; NAN where nothing was measured */
    double peak;
} ChartLine;

typedef struct {
    const char *title;
    Unit unit;
    uint64_t from_ns;
    uint64_t bin_ns;
    uint32_t bin_count;
    bool ignores_filters; /* the query has some, and a series is of the whole run */
    GArray *lines;        /* ChartLine */
} Chart;

/* Of Chart, over the query's time range. Series of one name add up across streams, but for shares,
 * which give their mean. */
GPtrArray *charts_new(const Selection *selection, uint32_t bin_count);
