#include "probe/overview/look.h"

#include <sys/resource.h>
#include <unistd.h>

#include "probe/procfs.h"

/* Of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_STATE = 3,
    STAT_MINOR = 10,
    STAT_MAJOR = 12,
    STAT_USER = 14,
    STAT_KERNEL = 15,
    STAT_CHILDREN_USER = 16,
    STAT_CHILDREN_KERNEL = 17,
    STAT_THREADS = 20,
    STAT_RESIDENT = 24,
};

typedef struct {
    char state;
    double fields[STAT_RESIDENT + 1];
} Stat;

typedef struct {
    Look look;
    GArray *due; /* pids, parents first */
    GHashTable *seen;
} Walk;

static bool parse_stat(const char *text, Stat *stat)
{
    char *rest = text ? strrchr(text, ')') : NULL;
    if (!rest || strlen(rest) < strlen(") S"))
        return false;
    stat->state = rest[2];
    rest += strlen(") S");
    for (int i = STAT_STATE + 1; i <= STAT_RESIDENT; i++)
        stat->fields[i] = (double)g_ascii_strtoll(rest, &rest, 10);
    return true;
}

static void add_due(Walk *walk, uint32_t pid)
{
    if (g_hash_table_add(walk->seen, GUINT_TO_POINTER(pid)))
        g_array_append_val(walk->due, pid);
}

/* The sampler hears of a new process a little later, and its parent would seem to wait for nothing.
 * Returns whether there were any. */
static bool add_children(Walk *walk, uint32_t pid, uint32_t tid)
{
    g_autofree char *list = read_text_file("/proc/%u/task/%u/children", pid, tid);
    uint32_t child = 0;
    for (char *rest = list; rest && (child = g_ascii_strtoull(rest, &rest, 10));)
        add_due(walk, child);
    return list && *list;
}

/* That is state D too. Where the kernel does not say, it is the likelier. */
static bool is_in_vfork(uint32_t pid, uint32_t tid)
{
    g_autofree char *place = read_text_file("/proc/%u/task/%u/wchan", pid, tid);
    return !place || *place == '0' || strstr(place, "fork") || strstr(place, "clone");
}

/* A thread in state t is stopped for a moment by our own tracer. */
static void count_thread(Walk *walk, uint32_t pid, uint32_t tid, char state)
{
    bool is_parent = add_children(walk, pid, tid);
    bool is_ready = state == 'R' || state == 't';
    bool is_on_disk = state == 'D' && !(is_parent && is_in_vfork(pid, tid));
    walk->look.ready += is_ready;
    walk->look.on_disk += is_on_disk;
    if (is_parent && !is_ready && !is_on_disk)
        walk->look.parents++;
    else
        walk->look.workers += state != 'Z';
}

/* Returns the resident pages, which a first thread that has ended no longer shows. */
static double count_threads(Walk *walk, uint32_t pid)
{
    double resident = 0;
    g_autofree char *path = g_strdup_printf("/proc/%u/task", pid);
    g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);
    for (const char *name = NULL; threads && (name = g_dir_read_name(threads));) {
        g_autofree char *text = read_text_file("%s/%s/stat", path, name);
        Stat stat;
        if (!parse_stat(text, &stat))
            continue;
        count_thread(walk, pid, g_ascii_strtoull(name, NULL, 10), stat.state);
        resident = MAX(resident, stat.fields[STAT_RESIDENT]);
    }
    return resident;
}

static void count_process(Walk *walk, uint32_t pid)
{
    g_autofree char *text = read_text_file("/proc/%u/stat", pid);
    Stat stat;
    if (!parse_stat(text, &stat))
        return;
    const double *field = stat.fields;
    double *usage = walk->look.usage, ticks_per_s = (double)sysconf(_SC_CLK_TCK);
    usage[USAGE_MINOR] += field[STAT_MINOR] + field[STAT_MINOR + 1];
    usage[USAGE_MAJOR] += field[STAT_MAJOR] + field[STAT_MAJOR + 1];
    usage[USAGE_USER_S] += (field[STAT_USER] + field[STAT_CHILDREN_USER]) / ticks_per_s;
    usage[USAGE_KERNEL_S] += (field[STAT_KERNEL] + field[STAT_CHILDREN_KERNEL]) / ticks_per_s;
    double resident = field[STAT_RESIDENT];
    if (field[STAT_THREADS] > 1)
        resident = count_threads(walk, pid);
    else
        count_thread(walk, pid, pid, stat.state);
    walk->look.resident_bytes += (uint64_t)resident * (uint64_t)getpagesize();
}

static void count_due(Walk *walk)
{
    for (guint i = 0; i < walk->due->len; i++)
        count_process(walk, g_array_index(walk->due, uint32_t, i));
    g_array_set_size(walk->due, 0);
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

Look look_at_program(uint32_t pid, const Tasks *tasks)
{
    struct rusage ended = {0};
    getrusage(RUSAGE_CHILDREN, &ended);
    g_autoptr(GArray) due = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    Walk walk = {{.usage = {(double)ended.ru_minflt, (double)ended.ru_majflt,
                            seconds_of(ended.ru_utime), seconds_of(ended.ru_stime)}},
                 due,
                 seen};
    add_due(&walk, pid);
    count_due(&walk);
    g_autoptr(GList) threads = tasks_threads(tasks);
    for (const GList *item = threads; item; item = item->next)
        add_due(&walk, ((const Thread *)item->data)->process->pid);
    count_due(&walk);
    return walk.look;
}
