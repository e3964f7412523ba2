/* How the agent reaches the system.
 *
 * It runs inside malloc, signal handlers and forked children. So it takes no lock, and makes its
 * system calls through syscall(), which no library replaces and which never cancels a thread. */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* glibc 2.34 moved these, and gave them new versions that an older one lacks. */
#ifdef __x86_64__
#define FIRST_VERSION(name) __asm__(".symver " #name "," #name "@GLIBC_2.2.5")
#else
#define FIRST_VERSION(name) __asm__(".symver " #name "," #name "@GLIBC_2.17")
#endif
FIRST_VERSION(dladdr);
FIRST_VERSION(dlerror);
FIRST_VERSION(dlsym);

static inline uint64_t system_now_ns(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Zeroed memory of the agent's own, or NULL. */
static inline void *system_pages(size_t size)
{
    long address = syscall(SYS_mmap, 0L, size, (long)(PROT_READ | PROT_WRITE),
                           (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
    return address == -1 ? NULL : (void *)address;
}

/* The definition that the program would have used without the agent, or NULL. */
static inline void *system_next(const char *name)
{
    void *function = dlsym(RTLD_NEXT, name);
    if (!function)
        dlerror();
    return function;
}
