/* Shuts itself in, in the way that argv[1] names, and then allocates far down a thread's stack. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FORBID(name) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)

static void *volatile sink;

static __attribute__((noipa)) void before(void)
{
    sink = malloc(1000);
}

static __attribute__((noipa)) void after(void)
{
    volatile char room[40000];
    room[0] = 0;
    sink = malloc(2000 + room[0]);
}

static long shut_in(const char *way)
{
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), FORBID(rt_sigprocmask),
                                  FORBID(socket), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
    if (strcmp(way, "prctl") == 0)
        return prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter);
    if (strcmp(way, "seccomp") == 0)
        return syscall(SYS_seccomp, (long)SECCOMP_SET_MODE_FILTER, 0L, &filter);
    if (strcmp(way, "no-clock") == 0)
        return prctl(PR_SET_TSC, (long)PR_TSC_SIGSEGV);
    /* These only ask whether the kernel has seccomp, and must fail. */
    return syscall(SYS_seccomp, (long)SECCOMP_SET_MODE_STRICT, 1L, NULL) != -1 ||
           syscall(SYS_seccomp, (long)SECCOMP_SET_MODE_FILTER, 0L, NULL) != -1 ||
           prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, NULL) != -1;
}

static void *work(void *words)
{
    char **argv = words;
    before();
    if (shut_in(argv[1]) != 0)
        _exit(1);
    after();
    if (argv[2])
        execv(argv[2], argv + 2);
    _exit(0);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    return argc < 2 || pthread_create(&thread, NULL, work, argv) || pthread_join(thread, NULL);
}
