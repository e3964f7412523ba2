#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe/ptrace/injection.h"
#include "probe/task_status.h"
#include "unit.h"

enum { CALL_STOPS = 2, MESSAGE = 42 };

typedef struct {
    pid_t pid;
    int pipe_fd;
    Injection *injection;
} Child;

static void await_stop(pid_t pid)
{
    int status = 0;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFSTOPPED(status));
}

/* It exits with the byte that it reads. It is stopped in that read, and aimed at getppid. */
static Child start_child(void)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t pid = fork();
    if (pid == 0) {
        char byte = 0;
        close(ends[1]);
        _exit(read(ends[0], &byte, 1) == 1 ? byte : 1);
    }
    close(ends[0]);
    if (ptrace(PTRACE_SEIZE, pid, NULL, PTRACE_O_TRACESYSGOOD) != 0) {
        close(ends[1]);
        skip();
    }
    while (task_current_call(pid) != SYS_read)
        g_usleep(1000);
    ptrace(PTRACE_INTERRUPT, pid, NULL, NULL);
    await_stop(pid);

    g_autofree char *memory = g_strdup_printf("/proc/%d/mem", pid);
    int memory_fd = open(memory, O_RDWR);
    uint64_t stub = injection_plant_stub(pid, memory_fd);
    assert_int_not_equal(stub, 0);
    Injection *injection = injection_begin(pid, memory_fd, stub);
    assert_non_null(injection);
    SystemCall call = {SYS_getppid, {1, 2, 3, 4}};
    assert_true(injection_aim(injection, &call, (Bytes){(const uint8_t *)"data", sizeof "data"}));
    return (Child){pid, ends[1], injection};
}

static void run_to_stops(Child child, int count)
{
    for (int i = 0; i < count; i++) {
        ptrace(PTRACE_SYSCALL, child.pid, NULL, NULL);
        await_stop(child.pid);
    }
}

static void assert_reads_on_alone(Child child)
{
    assert_int_equal(ptrace(PTRACE_DETACH, child.pid, NULL, NULL), 0);
    assert_int_equal(write(child.pipe_fd, &(char){MESSAGE}, 1), 1);
    int status = 0;
    assert_int_equal(waitpid(child.pid, &status, 0), child.pid);
    assert_int_equal(status, W_EXITCODE(MESSAGE, 0));
    close(child.pipe_fd);
    close(child.injection->memory_fd);
    injection_free(child.injection);
}

static void a_call_is_made_and_undone(void **state G_GNUC_UNUSED)
{
    Child child = start_child();
    run_to_stops(child, CALL_STOPS);
    char data[sizeof "data"];
    assert_int_equal(injection_result(child.injection, data, sizeof data), getpid());
    assert_string_equal(data, "data");
    injection_undo(child.injection);
    CpuState now;
    assert_true(cpu_get(child.pid, &now));
    assert_int_equal(cpu_pc(&now), cpu_pc(&child.injection->saved));
    assert_reads_on_alone(child);
}

static void a_thread_finds_its_way_back_from_every_stop(void **state G_GNUC_UNUSED)
{
    for (int stops = 0; stops <= CALL_STOPS; stops++) {
        Child child = start_child();
        run_to_stops(child, stops);
        assert_reads_on_alone(child);
    }
}

/* glibc has registered the area, and a fork has it at the same address. */
static void an_interrupted_restartable_sequence_is_aborted(void **state G_GNUC_UNUSED)
{
    static struct rseq_cs sequence;
    if (__rseq_size == 0)
        skip();
    Child child = start_child();
    injection_undo(child.injection);
    int fd = child.injection->memory_fd;
    uint64_t pc = cpu_pc(&child.injection->saved);
    struct rseq *area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
    struct rseq_cs around = {.start_ip = pc - 4, .post_commit_offset = 8, .abort_ip = pc + 100};
    uint64_t address = (uintptr_t)&sequence;
    assert_int_equal(pwrite(fd, &around, sizeof around, (off_t)address), sizeof around);
    assert_int_equal(pwrite(fd, &address, sizeof address, (off_t)&area->rseq_cs), sizeof address);

    Injection *inside = injection_begin(child.pid, fd, child.injection->stub);
    assert_int_equal(cpu_pc(&inside->saved), around.abort_ip);
    injection_free(inside);
    address = 0;
    assert_int_equal(pwrite(fd, &address, sizeof address, (off_t)&area->rseq_cs), sizeof address);
    assert_reads_on_alone(child);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_is_made_and_undone),
        cmocka_unit_test(a_thread_finds_its_way_back_from_every_stop),
        cmocka_unit_test(an_interrupted_restartable_sequence_is_aborted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
