#include "probe/time_account.h"

#include <stdio.h>

#include "probe/clock.h"

#define STAT_UNIT_NS (10 * NS_PER_MS) /* of /proc/stat */
#define STEAL_NOTED_NS (5 * STAT_UNIT_NS)
#define STEAL_NOTED_SHARE 0.03

MachineTime machine_time_read(void)
{
    enum { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, STEAL, FIELD_COUNT };
    char line[256] = "";
    FILE *file = fopen("/proc/stat", "re");
    char *rest = file && fgets(line, sizeof line, file) ? strchrnul(line, ' ') : line;
    g_clear_pointer(&file, fclose);
    uint64_t ns[FIELD_COUNT];
    for (int i = 0; i < FIELD_COUNT; i++)
        ns[i] = g_ascii_strtoull(rest, &rest, 10) * STAT_UNIT_NS;
    return (MachineTime){ns[USER] + ns[NICE] + ns[SYSTEM] + ns[IRQ] + ns[SOFTIRQ], ns[STEAL]};
}

TimeAccount time_account_start(TimeAccount initial)
{
    initial.machine = initial.machine_at_start = initial.read_machine();
    return initial;
}

static void emit_gap(Capture *capture, UnsampledRecord gap)
{
    if (gap.weight == 0)
        return;
    capture->cpu_time_ns += gap.weight;
    emitter_put(capture->emitter, (Record){RECORD_UNSAMPLED, .unsampled = gap});
}

static void settle(TimeAccount *account, Thread *thread, UnsampledKind kind, uint64_t gap_ns,
                   uint64_t time_ns)
{
    uint64_t repaid_ns = MIN(gap_ns, account->overdrawn_ns);
    account->overdrawn_ns -= repaid_ns;
    thread->time.unsampled_ns -= (int64_t)gap_ns;
    emit_gap(account->capture, (UnsampledRecord){account->event, thread->id, kind, time_ns,
                                                 .weight = gap_ns - repaid_ns});
}

static void settle_missed_periods(TimeAccount *account, Thread *thread, uint64_t time_ns)
{
    /* Each CPU's clock holds part of a period for the thread: half of one, on average. */
    int64_t period_ns = (int64_t)account->period_ns;
    int64_t pending_ns = __builtin_popcountll(thread->time.cpus_used) * period_ns / 2;
    int64_t missed = (thread->time.unsampled_ns - pending_ns + period_ns / 4) / period_ns;
    if (missed > 0 && !account->capture->is_congested)
        settle(account, thread, account->kernel_is_hidden ? UNSAMPLED_KERNEL : UNSAMPLED_UNKNOWN,
               (uint64_t)(missed * period_ns), time_ns);
}

static void add_running_time(Thread *thread, uint64_t time_ns)
{
    if (thread->time.running_since_ns && time_ns > thread->time.running_since_ns)
        thread->time.unsampled_ns += (int64_t)(time_ns - thread->time.running_since_ns);
    thread->time.running_since_ns = 0;
}

void time_account_switch_in(Thread *thread, uint32_t cpu, uint64_t time_ns)
{
    thread->time.running_since_ns = time_ns;
    thread->time.cpus_used |= UINT64_C(1) << cpu % 64;
}

void time_account_switch_out(TimeAccount *account, Thread *thread, uint64_t time_ns)
{
    add_running_time(thread, time_ns);
    /* Not only at its end, or the thread that earned the sample would be charged for it as well. */
    if (thread->time.unsampled_ns < 0) {
        account->overdrawn_ns += (uint64_t)-thread->time.unsampled_ns;
        thread->time.unsampled_ns = 0;
    }
    settle_missed_periods(account, thread, time_ns);
}

/* How much more may have been stolen than is left out already. The kernel rounds its figure down.
 */
static uint64_t unclaimed_steal_ns(const TimeAccount *account)
{
    uint64_t limit_ns = account->machine.stolen_ns + STAT_UNIT_NS;
    uint64_t claimed_ns = account->machine_at_start.stolen_ns + account->stolen_ns;
    return account->machine.stolen_ns ? limit_ns - MIN(limit_ns, claimed_ns) : 0;
}

/* `interval_ns` lies between two samples, and the thread kept its CPU throughout. */
static void leave_out_steal(TimeAccount *account, Thread *thread, uint64_t interval_ns,
                            uint64_t time_ns)
{
    uint64_t period_ns = account->period_ns;
    uint64_t jitter_ns = period_ns / 16;
    if (interval_ns < 2 * period_ns || (interval_ns + jitter_ns) % period_ns <= 2 * jitter_ns)
        return;
    uint64_t missed_ns = (interval_ns / period_ns - 1) * period_ns;
    if (unclaimed_steal_ns(account) < missed_ns &&
        time_ns > account->machine_read_ns + STAT_UNIT_NS) {
        account->machine = account->read_machine();
        account->machine_read_ns = time_ns;
    }
    uint64_t stolen_ns = MIN(missed_ns, unclaimed_steal_ns(account));
    account->stolen_ns += stolen_ns;
    thread->time.unsampled_ns -= (int64_t)stolen_ns;
}

void time_account_sample(TimeAccount *account, Thread *thread, uint32_t cpu, uint64_t time_ns)
{
    uint64_t *last_ns = &account->last_sample_ns[cpu % ACCOUNT_CPU_SLOTS];
    if (*last_ns && *last_ns == thread->time.running_since_ns && time_ns > *last_ns)
        leave_out_steal(account, thread, time_ns - *last_ns, time_ns);
    *last_ns = time_ns;
    if (thread->time.running_since_ns)
        thread->time.unsampled_ns -= (int64_t)account->period_ns;
    add_running_time(thread, time_ns);
    settle_missed_periods(account, thread, time_ns - account->period_ns);
    time_account_switch_in(thread, cpu, time_ns);
}

void time_account_add_weight(TimeAccount *account, uint64_t weight_ns)
{
    if (!account->capture->is_congested)
        account->capture->cpu_time_ns += weight_ns;
}

void time_account_close(TimeAccount *account, Thread *thread, uint64_t time_ns)
{
    time_account_switch_out(account, thread, time_ns);
    if (thread->time.unsampled_ns > 0)
        settle(account, thread, UNSAMPLED_UNKNOWN, (uint64_t)thread->time.unsampled_ns, time_ns);
    thread->time.unsampled_ns = 0;
}

void time_account_interrupt(TimeAccount *account)
{
    g_autoptr(GList) threads = tasks_threads(account->capture->tasks);
    for (const GList *item = threads; item; item = item->next)
        ((Thread *)item->data)->time.running_since_ns = 0;
}

void time_account_top_up(Capture *capture, uint32_t event, uint64_t total_ns)
{
    if (total_ns > capture->cpu_time_ns)
        emit_gap(capture,
                 (UnsampledRecord){.event = event, .weight = total_ns - capture->cpu_time_ns});
}

void time_account_finish(TimeAccount *account, uint64_t counted_ns)
{
    Capture *capture = account->capture;
    time_account_top_up(capture, account->event, counted_ns - MIN(counted_ns, account->stolen_ns));
    capture_totals(capture, account->event)->count = capture->cpu_time_ns;

    MachineTime now = account->read_machine();
    double stolen_ns = (double)now.stolen_ns - (double)account->machine_at_start.stolen_ns;
    double busy_ns = (double)now.busy_ns - (double)account->machine_at_start.busy_ns;
    if (stolen_ns >= STEAL_NOTED_NS && stolen_ns >= STEAL_NOTED_SHARE * (busy_ns + stolen_ns))
        emitter_note(
            capture->emitter, "stolen-time",
            "The hypervisor took %.0f%% of this machine's busy time. The %.3f s that showed "
            "as gaps is left out, but CPU time may still be high by up to that share; for "
            "exact times, collect on a quieter host.",
            100 * stolen_ns / (busy_ns + stolen_ns), (double)account->stolen_ns / NS_PER_S);
}
