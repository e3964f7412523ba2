/* Sets a seccomp filter that forbids what the ITT collector needs for a task. With an argument, it
 * has the collector loaded first. */
#include <ittnotify.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

int main(int argc, char **argv)
{
    if (argc > 1 && argv[1])
        __itt_resume();
    __itt_domain *domain = __itt_domain_create("domain");
    __itt_string_handle *name = __itt_string_handle_create("task");
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mremap, 0, 1),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) != 0 ||
        prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter) != 0)
        return 1;
    __itt_task_begin(domain, __itt_null, __itt_null, name);
    __itt_task_end(domain);
}
