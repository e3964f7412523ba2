/* Many threads compute at once. It prints the CPU time that they used. */
#include <pthread.h>
#include <stdio.h>

#include "spin.h"

enum { THREAD_COUNT = 12 };

static void *compute(void *unused)
{
    SPIN_MS(150);
    return unused;
}

int main(void)
{
    pthread_t threads[THREAD_COUNT];
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_create(&threads[i], NULL, compute, NULL);
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], NULL);
    printf("%f\n", (double)clock() / CLOCKS_PER_SEC);
    return 0;
}
