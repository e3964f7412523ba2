#include "agent/heap/sampling.h"

#include "agent/channel.h"

/* The budget is a clock that all processes share. Each sample moves it on, and it may trail real
 * time by so much, which lets a short program be recorded whole. */
#define SAMPLE_PRICE_NS INT64_C(200000)
#define SAVINGS_MAX_NS INT64_C(3000000000)
#define DEBT_MAX_NS INT64_C(50000000)
#define PLENTY_NS INT64_C(500000000)

enum {
    SAMPLES_PER_STEP = 32,
    SAMPLES_ENOUGH = 1024, /* for a step up to LEVEL_CHEAP, whatever the budget */
    LEVEL_CHEAP = 6,
    LEVEL_MAX = 15,
    SPARE_COUNT = 64,
};

/* Before glibc 2.34 these are in libpthread, which a program without threads lacks. */
FIRST_VERSION(pthread_key_create);
FIRST_VERSION(pthread_setspecific);
#pragma weak pthread_key_create
#pragma weak pthread_setspecific

THREAD_LOCAL Strata *sampling_strata;
static THREAD_LOCAL bool is_exiting;
static _Atomic(Strata *) spares[SPARE_COUNT]; /* of threads that have ended */
static pthread_key_t exit_key;
static bool has_exit_key;
static bool is_started;

static void give_back(void *unused)
{
    (void)unused;
    Strata *strata = sampling_strata;
    is_exiting = true;
    sampling_strata = NULL;
    for (int i = 0; strata && i < SPARE_COUNT; i++)
        strata = atomic_exchange(&spares[i], strata);
    if (strata && channel_enter()) {
        syscall(SYS_munmap, strata, sizeof *strata);
        channel_leave();
    }
}

/* Or all the children would make the same draws. */
static void start_afresh(void)
{
    sampling_strata = NULL;
    for (int i = 0; i < SPARE_COUNT; i++)
        spares[i] = NULL;
}

void sampling_start(void)
{
    has_exit_key =
        pthread_key_create && pthread_setspecific && pthread_key_create(&exit_key, give_back) == 0;
    pthread_atfork(NULL, NULL, start_afresh);
    is_started = true;
}

static void take_strata(uint64_t seed)
{
    Strata *strata = NULL;
    for (int i = 0; !strata && i < SPARE_COUNT; i++)
        strata = spares[i] ? atomic_exchange(&spares[i], NULL) : NULL;
    if (!strata && !(strata = system_pages(sizeof *strata)))
        return;
    strata->random += seed;
    sampling_strata = strata;
    if (has_exit_key)
        pthread_setspecific(exit_key, strata);
}

static uint64_t next_random(uint64_t *state)
{
    uint64_t value = *state += UINT64_C(0x9e3779b97f4a7c15);
    for (int round = 0; round < 2; round++)
        value = (value ^ value >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return value >> 32;
}

/* Returns what is left, which is negative over the budget. A lost update does no harm. */
static int64_t pay(AgentShared *shared, uint64_t now_ns, unsigned cost)
{
    int64_t left_ns = (int64_t)(now_ns - shared->heap_paid_until_ns);
    left_ns = (left_ns < SAVINGS_MAX_NS ? left_ns : SAVINGS_MAX_NS) - cost * SAMPLE_PRICE_NS;
    left_ns = left_ns > -DEBT_MAX_NS ? left_ns : -DEBT_MAX_NS;
    atomic_store_explicit(&shared->heap_paid_until_ns, now_ns - left_ns, memory_order_relaxed);
    return left_ns;
}

static int choose_step(Stratum *stratum, int64_t left_ns)
{
    stratum->pressure += (left_ns < 0) - (left_ns > PLENTY_NS);
    if (stratum->level < LEVEL_CHEAP && ++stratum->taken >= SAMPLES_ENOUGH)
        return 1;
    if (stratum->level <= LEVEL_CHEAP && stratum->pressure < 0)
        stratum->pressure = 0;
    return stratum->pressure / SAMPLES_PER_STEP;
}

static void adapt(Stratum *stratum, size_t size, int64_t left_ns)
{
    int step = choose_step(stratum, left_ns);
    if (!step)
        return;
    bool may_grow =
        stratum->level < LEVEL_MAX && stratum->level + sampling_size_class(size) < SIZE_CLASS_COUNT;
    stratum->level += step < 0 || may_grow ? step : 0;
    stratum->pressure = 0;
    stratum->taken = 0;
}

void sampling_advance(Stratum *stratum, size_t size, unsigned cost, AgentShared *shared)
{
    if (!is_started)
        return;
    uint64_t now_ns = system_now_ns();
    if (!sampling_strata && !is_exiting)
        take_strata(now_ns);
    if (!stratum || !sampling_strata)
        return;
    adapt(stratum, size, pay(shared, now_ns, cost));
    uint32_t window = 1U << stratum->level;
    uint32_t chosen = next_random(&sampling_strata->random) % window;
    stratum->before = stratum->after + chosen;
    stratum->after = window - 1 - chosen;
}
