/* How long a run kept each number of CPUs busy, against the CPUs that it was allowed. */
#pragma once

#include "query/selection.h"

typedef enum { BAND_IDLE, BAND_POOR, BAND_OK, BAND_IDEAL, BAND_OVER, BAND_COUNT } Band;

extern const char *const band_names[BAND_COUNT];

/* Streams on one host share its CPUs, so together they get no more than it has. */
double count_allowed_cpus(const Profile *profile);

typedef struct {
    double cpus_allowed; /* 0 where it is unknown, and then there are no bands */
    double average_cpus;
    uint64_t span_ns; /* without the pauses */
    uint64_t bin_ns;
    uint64_t timeless_ns; /* CPU time that is in the average but not in the histogram */
    uint64_t *elapsed_ns; /* by number of CPUs in use; adds up to `span_ns` */
    uint32_t level_count;
} Utilization;

/* Fails only when it is cancelled. */
bool utilization_measure(Utilization *utilization, const Selection *selection, GError **error);
void utilization_clear(Utilization *utilization);

/* Poor is up to half of the allowed CPUs, Ok up to 85%, and Ideal up to all of them. */
Band utilization_band(const Utilization *utilization, uint32_t cpus);

typedef struct {
    uint32_t last; /* number of CPUs */
    Band band;
    uint64_t elapsed_ns;
} HistogramRow;

/* Where there are more levels than `row_count`, a row holds several, but never of two bands. */
HistogramRow utilization_row(const Utilization *utilization, uint32_t first, uint32_t row_count);
