/* Withdraws from a process that shuts itself in. A seccomp filter may kill it for one of the
 * agent's system calls, and strict mode or PR_SET_TSC for a read of the clock. */
#include <errno.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>

#include "agent/channel.h"

enum { ARGUMENT_COUNT = 6, ERRNO_MAX = 4095 };

static __typeof__(syscall) *next_syscall;
static __typeof__(prctl) *next_prctl;

__attribute__((constructor)) static void find_functions(void)
{
    next_syscall = system_next("syscall");
    next_prctl = system_next("prctl");
}

/* For calls before the constructor. An allocator makes them as it starts, where dlsym is unsafe. */
static long call_kernel(long number, const long *arguments)
{
#ifdef __x86_64__
    long result = number;
    __asm__ volatile("mov 24(%4), %%r10; mov 32(%4), %%r8; mov 40(%4), %%r9; syscall"
                     : "+a"(result)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "b"(arguments)
                     : "rcx", "r8", "r9", "r10", "r11", "memory");
#else
    long result = 0;
    __asm__ volatile("mov x8, %1; ldp x0, x1, [%2]; ldp x2, x3, [%2, 16]; ldp x4, x5, [%2, 32];"
                     "svc 0; mov %0, x0"
                     : "=r"(result)
                     : "r"(number), "r"(arguments)
                     : "x0", "x1", "x2", "x3", "x4", "x5", "x8", "memory");
#endif
    if (result >= 0 || result < -ERRNO_MAX)
        return result;
    errno = (int)-result;
    return -1;
}

/* Libraries test for seccomp with calls that must fail, such as one with no filter. */
static bool shuts_in(long number, const long *arguments)
{
    int what = (int)arguments[0];
    int how = (int)arguments[1];
    bool has_filter = arguments[2] != 0;
    if (number == SYS_seccomp)
        return what == SECCOMP_SET_MODE_FILTER ? has_filter
                                               : what == SECCOMP_SET_MODE_STRICT && how == 0;
    if (number == SYS_prctl && what == PR_SET_SECCOMP)
        return how == SECCOMP_MODE_STRICT || has_filter;
    return number == SYS_prctl && what == PR_SET_TSC && how == PR_TSC_SIGSEGV;
}

static void withdraw(void)
{
    int saved_errno = errno;
    channel_send(&(Outgoing){.kind = AGENT_SANDBOXED});
    channel_close();
    errno = saved_errno;
}

/* Like the C library's, these pass on as many arguments as any call can have. */
EXPORTED long syscall(long sysno, ...)
{
    long with[ARGUMENT_COUNT];
    va_list rest;
    va_start(rest, sysno);
    for (int i = 0; i < ARGUMENT_COUNT; i++)
        with[i] = va_arg(rest, long);
    va_end(rest);
    if (shuts_in(sysno, with))
        withdraw();
    return next_syscall ? next_syscall(sysno, with[0], with[1], with[2], with[3], with[4], with[5])
                        : call_kernel(sysno, with);
}

EXPORTED int prctl(int option, ...)
{
    long with[ARGUMENT_COUNT] = {option};
    va_list rest;
    va_start(rest, option);
    for (int i = 1; i < ARGUMENT_COUNT - 1; i++)
        with[i] = va_arg(rest, long);
    va_end(rest);
    if (shuts_in(SYS_prctl, with))
        withdraw();
    return next_prctl ? next_prctl(option, with[1], with[2], with[3], with[4])
                      : (int)call_kernel(SYS_prctl, with);
}
