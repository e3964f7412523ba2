#include "query/utilization.h"

#include <math.h>

#include "query/pauses.h"
#include "query/timeline.h"

/* Over ten intervals, one sample more or less is a tenth of a CPU, which rounding absorbs. */
enum { MIN_INTERVALS = 10, MAX_BINS = 20000, MAX_CPUS = 1 << 20, SPARE_LEVELS = 256 };

const char *const band_names[BAND_COUNT] = {"Idle", "Poor", "Ok", "Ideal", "Over"};

static double stream_number(const ProfileStream *stream, const char *key)
{
    double number = g_ascii_strtod(g_hash_table_lookup(stream->info, key) ?: "", NULL);
    return number > 0 && number < MAX_CPUS ? number : 0;
}

double count_allowed_cpus(const Profile *profile)
{
    g_autoptr(GHashTable) hosts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    double sum = 0;
    for (StreamIndex i = 0; i < profile->stream_count; i++) {
        const ProfileStream *stream = &profile->streams[i];
        double *taken = g_hash_table_lookup(hosts, stream->host);
        if (!taken) {
            taken = g_new0(double, 1);
            g_hash_table_insert(hosts, (char *)stream->host, taken);
        }
        double allowed = stream_number(stream, INFO_CPUS_ALLOWED);
        double online = stream_number(stream, INFO_CPUS_ONLINE);
        double more = online > 0 ? CLAMP(online - *taken, 0, allowed) : allowed;
        *taken += more;
        sum += more;
    }
    return MIN(sum, MAX_CPUS);
}

static uint32_t target_cpus(const Utilization *utilization)
{
    return MAX((uint32_t)lround(utilization->cpus_allowed), 1);
}

static uint32_t level_of(const Utilization *utilization, double cpus)
{
    /* Under a quota of less than one CPU, using half of the quota is not idling. */
    if (utilization->cpus_allowed > 0 && cpus < 1 && cpus >= utilization->cpus_allowed / 2)
        return 1;
    return (uint32_t)lround(MIN(cpus, MAX_CPUS));
}

/* perf samples a CPU that has nothing to do as well. */
static bool *leave_out_idle_task(const Selection *selection)
{
    const Profile *profile = selection->profile;
    bool *passes = g_new(bool, profile->thread_count + 1);
    for (ThreadIndex i = 0; i < profile->thread_count; i++)
        passes[i] =
            selection->thread_passes[i] &&
            (profile->threads[i].tid || !g_str_has_prefix(profile->threads[i].name, "swapper"));
    return passes;
}

bool utilization_measure(Utilization *utilization, const Selection *selection, GError **error)
{
    Selection busy = *selection;
    g_autofree bool *busy_threads = busy.thread_passes = leave_out_idle_task(selection);
    g_autoptr(Timeline) timeline =
        timeline_new(&busy, &(Grouping){0}, MAX_BINS, MIN_INTERVALS, error);
    if (!timeline)
        return false;
    g_autoptr(GArray) pauses = pauses_find(selection->profile);
    uint64_t whole_ns = timeline->to_ns - timeline->from_ns;
    uint64_t span_ns = whole_ns - pauses_overlap(pauses, timeline->from_ns, timeline->to_ns);
    *utilization = (Utilization){
        .cpus_allowed = count_allowed_cpus(selection->profile),
        .average_cpus = share_of(timeline->all.total, span_ns),
        .span_ns = span_ns,
        .bin_ns = whole_ns / timeline->bin_count,
        .timeless_ns = timeline->all.timeless,
    };
    /* Sums that were imported with no times would all pass for idling. */
    if (profile_fact(selection->profile, INFO_IMPORTED) && timeline->all.timeless)
        return true;
    g_autoptr(GArray) levels = g_array_new(false, true, sizeof(uint64_t));
    g_array_set_size(levels, target_cpus(utilization) + 1);
    /* One absurd weight must not give the histogram a million rows. */
    double most_cpus = (double)levels->len + selection->profile->thread_count + SPARE_LEVELS;
    for (uint32_t bin = 0; bin < timeline->bin_count; bin++) {
        uint64_t from_ns = timeline_bin_start(timeline, bin);
        uint64_t to_ns = timeline_bin_start(timeline, bin + 1);
        uint64_t active_ns = to_ns - from_ns - pauses_overlap(pauses, from_ns, to_ns);
        double cpus = share_of(timeline->all.bins[bin], active_ns);
        /* In the sliver beside a pause, one sample could pass for many CPUs. */
        if (active_ns < (to_ns - from_ns) / 2)
            cpus = MIN(cpus, target_cpus(utilization));
        uint32_t level = level_of(utilization, MIN(cpus, most_cpus));
        g_array_set_size(levels, MAX(levels->len, level + 1));
        g_array_index(levels, uint64_t, level) += active_ns;
    }
    utilization->level_count = levels->len;
    utilization->elapsed_ns = g_array_steal(levels, NULL);
    return true;
}

void utilization_clear(Utilization *utilization)
{
    g_clear_pointer(&utilization->elapsed_ns, g_free);
}

Band utilization_band(const Utilization *utilization, uint32_t cpus)
{
    double share = share_of(cpus, target_cpus(utilization));
    if (cpus == 0)
        return BAND_IDLE;
    if (share <= 0.85)
        return share <= 0.5 ? BAND_POOR : BAND_OK;
    return share <= 1 ? BAND_IDEAL : BAND_OVER;
}

HistogramRow utilization_row(const Utilization *utilization, uint32_t first, uint32_t row_count)
{
    uint32_t step = (utilization->level_count + row_count - 2) / (row_count - 1);
    HistogramRow row = {first, utilization_band(utilization, first),
                        utilization->elapsed_ns[first]};
    while (row.last % step && row.last + 1 < utilization->level_count &&
           utilization_band(utilization, row.last + 1) == row.band)
        row.elapsed_ns += utilization->elapsed_ns[++row.last];
    return row;
}
