/* A loop of exactly five of the kernel's ticks, each spent in a function of its own. */
#include "../spin.h"

static long tick_ns;

static long part_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec * 1000000000 + now.tv_nsec) / tick_ns % 5;
}

#define PART(number) \
    SEPARATE void part_##number(void) \
    { \
        while (part_now() == (number)) \
            continue; \
    }
PART(0)
PART(1)
PART(2)
PART(3)
PART(4)

int main(void)
{
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    tick_ns = tick.tv_nsec;
    while (thread_cpu_us() < 2000000) {
        part_0();
        part_1();
        part_2();
        part_3();
        part_4();
    }
    return 0;
}
