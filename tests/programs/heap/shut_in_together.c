/* Forces a seccomp filter on threads that are busy allocating; with an argument, from two threads
 * at once. They make none of the calls that it forbids, so only the agent could get them killed. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { THREAD_COUNT = 4, WHILE_US = 20000 };

static _Atomic int started;
static _Atomic int unready;

static void *churn(void *unused)
{
    void *volatile block = malloc(64);
    started++;
    while (block) {
        free(block);
        block = malloc(64);
    }
    return unused;
}

static void *shut_in(void *unused)
{
    do
        usleep(WHILE_US);
    while (started < THREAD_COUNT);
    for (unready--; unready > 0;)
        continue;
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_futex, 0, 1),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (syscall(SYS_seccomp, (long)SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter))
        _exit(1);
    usleep(WHILE_US);
    _exit(0);
    return unused;
}

int main(int argc, char **argv)
{
    (void)argv;
    unready = argc;
    prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
    for (int i = 1; i < THREAD_COUNT + argc; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, i <= THREAD_COUNT ? churn : shut_in, NULL) != 0)
            return 1;
    }
    shut_in(NULL);
}
