/* A program that one thing holds back. Usage: held_back MODE MILLISECONDS, where MODE is
 *   compute   one thread computes
 *   parallel  two threads compute
 *   serial    two threads compute, but take turns under a lock
 *   helped    one thread computes, and another has nothing to do
 *   relay     threads compute one after another, and the first only waits for them
 *   sleep     it sleeps for three quarters of the time
 *   faults    it maps, touches and unmaps fresh memory
 *   reuse     it touches the same memory again and again
 *   calls     it makes system calls
 *   paging    it touches the pages of a file that is not cached
 *   chatter   two processes pass a byte to and fro, MILLISECONDS times
 * It prints the seconds that it slept, its elapsed seconds, and its minor and major faults. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

enum { PAGE = 4096, BLOCK = 2048 * PAGE };

static long milliseconds;
static double slept_s;

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

SEPARATE static void *compute(void *lock)
{
    if (lock)
        pthread_mutex_lock(lock);
    SPIN_MS(milliseconds);
    if (lock)
        pthread_mutex_unlock(lock);
    return NULL;
}

/* Neither thread ends before the other, so there are always two. */
static void *compute_and_meet(void *lock)
{
    static int arrived;
    compute(lock);
    __atomic_add_fetch(&arrived, 1, __ATOMIC_SEQ_CST);
    while (__atomic_load_n(&arrived, __ATOMIC_SEQ_CST) < 2) {
        if (lock)
            usleep(20000);
    }
    return NULL;
}

static void compute_twice(pthread_mutex_t *lock)
{
    pthread_t other;
    pthread_create(&other, NULL, compute_and_meet, lock);
    compute_and_meet(lock);
    pthread_join(other, NULL);
}

static void *stand_by(void *unused)
{
    pause();
    return unused;
}

static void compute_with_helper(void)
{
    pthread_t helper;
    pthread_create(&helper, NULL, stand_by, NULL);
    compute(NULL);
}

static void compute_in_relay(void)
{
    for (int i = 0; i < 2; i++) {
        pthread_t runner;
        pthread_create(&runner, NULL, compute, NULL);
        pthread_join(runner, NULL);
    }
}

/* The sleep is three times as long as the work took, however crowded the machine is. */
static void work_and_sleep(void)
{
    for (int round = 0; round < 2; round++) {
        double start_s = now_s();
        SPIN_MS(milliseconds / 8);
        double nap_s = 3 * (now_s() - start_s);
        usleep((useconds_t)(nap_s * 1e6));
        slept_s += nap_s;
    }
}

static char *map_block(int fd)
{
    char *block = mmap(NULL, BLOCK, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    madvise(block, BLOCK, fd < 0 ? MADV_NOHUGEPAGE : MADV_RANDOM);
    return block;
}

SEPARATE static void touch(int is_fresh)
{
    volatile char *block = map_block(-1);
    while (thread_cpu_us() < milliseconds * 1000) {
        for (int at = 0; at < BLOCK; at += PAGE)
            block[at] = 1;
        if (is_fresh) {
            munmap((void *)block, BLOCK);
            block = map_block(-1);
        }
    }
}

static void page_in(void)
{
    static char bytes[BLOCK] = {1};
    int fd = open("pages", O_RDWR | O_CREAT, 0600);
    if (write(fd, bytes, BLOCK) != BLOCK || fsync(fd) != 0)
        exit(1);
    for (double end_s = now_s() + (double)milliseconds / 1000; now_s() < end_s;) {
        posix_fadvise(fd, 0, BLOCK, POSIX_FADV_DONTNEED);
        volatile char *block = map_block(fd);
        for (int at = 0; at < BLOCK && now_s() < end_s; at += PAGE)
            (void)block[at];
        munmap((void *)block, BLOCK);
    }
}

SEPARATE static void chatter(void)
{
    int there[2], back[2];
    char byte = 0;
    if (pipe(there) != 0 || pipe(back) != 0)
        exit(1);
    int is_child = fork() == 0;
    for (long i = 0; i < milliseconds; i++) {
        if (is_child ? read(there[0], &byte, 1) + write(back[1], &byte, 1) != 2
                     : write(there[1], &byte, 1) + read(back[0], &byte, 1) != 2)
            exit(1);
    }
    if (is_child)
        _exit(0);
}

int main(int argc, char **argv)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (argc != 3)
        return 2;
    const char *mode = argv[1];
    milliseconds = atol(argv[2]);
    double start_s = now_s();
    if (strcmp(mode, "compute") == 0)
        compute(NULL);
    else if (strcmp(mode, "parallel") == 0 || strcmp(mode, "serial") == 0)
        compute_twice(mode[0] == 's' ? &lock : NULL);
    else if (strcmp(mode, "helped") == 0)
        compute_with_helper();
    else if (strcmp(mode, "relay") == 0)
        compute_in_relay();
    else if (strcmp(mode, "sleep") == 0)
        work_and_sleep();
    else if (strcmp(mode, "faults") == 0 || strcmp(mode, "reuse") == 0)
        touch(mode[0] == 'f');
    else if (strcmp(mode, "paging") == 0)
        page_in();
    else if (strcmp(mode, "chatter") == 0)
        chatter();
    else
        while (thread_cpu_us() < milliseconds * 1000)
            syscall(SYS_getppid);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%f %f %ld %ld\n", slept_s, now_s() - start_s, usage.ru_minflt, usage.ru_majflt);
    return 0;
}
