#include "probe/ptrace/injection.h"

#include <elf.h>
#include <errno.h>
#include <linux/rseq.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "probe/task_status.h"

enum { RED_ZONE_SIZE = 128 };

typedef struct {
    uint64_t way_back[CPU_WAY_BACK_WORDS];
    uint8_t data[INJECTION_DATA_SIZE];
} CallFrame;
G_STATIC_ASSERT(sizeof(CallFrame) + RED_ZONE_SIZE == CPU_FRAME_DISTANCE);

static bool read_memory(int memory_fd, uint64_t address, void *buffer, size_t size)
{
    return pread(memory_fd, buffer, size, (off_t)address) == (ssize_t)size;
}

uint64_t injection_plant_stub(pid_t tid, int memory_fd)
{
    const Elf64_Ehdr *own = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    uint64_t vdso = task_auxiliary_value(tid, AT_SYSINFO_EHDR);
    Elf64_Ehdr header;
    if (!own || !vdso || !read_memory(memory_fd, vdso, &header, sizeof header) ||
        memcmp(&header, own, sizeof header) != 0)
        return 0;

    /* The section headers come last, and nothing at run time reads even those. */
    uint64_t last_byte = vdso + header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize - 1;
    uint64_t stub = (last_byte | (getauxval(AT_PAGESZ) - 1)) + 1 - CPU_STUB_SIZE;
    for (size_t at = 0; at < CPU_STUB_SIZE; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, cpu_stub + at, sizeof word);
        if (word && ptrace(PTRACE_POKETEXT, tid, stub + at, word) != 0)
            return 0;
    }
    return stub;
}

/* The kernel aborts a restartable sequence that was interrupted, but only if it finds the thread
 * still inside. While the thread is in the stub it will not, so that falls to us. */
static void abort_restartable_sequence(Injection *injection)
{
    struct {
        uint64_t address;
        uint32_t rest[4];
    } area = {0};
    uint64_t current = 0;
    struct rseq_cs sequence;
    ptrace(PTRACE_GET_RSEQ_CONFIGURATION, injection->tid, sizeof area, &area);
    if (area.address &&
        read_memory(injection->memory_fd, area.address + offsetof(struct rseq, rseq_cs), &current,
                    sizeof current) &&
        current && read_memory(injection->memory_fd, current, &sequence, sizeof sequence) &&
        cpu_pc(&injection->saved) - sequence.start_ip < sequence.post_commit_offset)
        cpu_set_pc(&injection->saved, sequence.abort_ip);
}

static uint64_t frame_address(const Injection *injection)
{
    return cpu_sp(&injection->saved) - CPU_FRAME_DISTANCE;
}

Injection *injection_begin(pid_t tid, int memory_fd, uint64_t stub)
{
    Injection injection = {.tid = tid, .memory_fd = memory_fd, .stub = stub};
    if (!cpu_get(tid, &injection.saved) ||
        !read_memory(memory_fd, frame_address(&injection), injection.stack_before,
                     sizeof injection.stack_before))
        return NULL;
    abort_restartable_sequence(&injection);
    injection.vectors = cpu_save_vectors(tid);
    return g_memdup2(&injection, sizeof injection);
}

uint64_t injection_data_address(const Injection *injection)
{
    return frame_address(injection) + offsetof(CallFrame, data);
}

bool injection_aim(Injection *injection, const SystemCall *call, Bytes data)
{
    CallFrame frame = {0};
    memcpy(frame.data, data.data, MIN(data.size, sizeof frame.data));
    CpuState state = cpu_enter_stub(&injection->saved, injection->stub, call, frame.way_back);
    return pwrite(injection->memory_fd, &frame, sizeof frame, (off_t)frame_address(injection)) ==
               sizeof frame &&
           cpu_set(injection->tid, &state);
}

int64_t injection_result(const Injection *injection, void *data, size_t size)
{
    CpuState state;
    if (!cpu_get(injection->tid, &state) ||
        !read_memory(injection->memory_fd, injection_data_address(injection), data, size))
        return -ESRCH;
    return cpu_result(&state);
}

/* The way back is erased last, when the thread no longer needs it. */
void injection_undo(const Injection *injection)
{
    if (injection->vectors)
        cpu_restore_vectors(injection->tid, injection->vectors);
    if (!cpu_set(injection->tid, &injection->saved))
        return;
    G_GNUC_UNUSED ssize_t written =
        pwrite(injection->memory_fd, injection->stack_before, sizeof injection->stack_before,
               (off_t)frame_address(injection));
}

void injection_free(Injection *injection)
{
    g_free(injection->vectors);
    g_free(injection);
}
