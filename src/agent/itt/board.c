#include "agent/itt/board.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/stat.h>

enum { NAP_MS = 100, PATIENCE_NAPS = 100, CLAIMS_A_BELL = 64 };

IttBoard *board;
static AgentShared *file_start;

/* The channel keeps no descriptor, but the kernel can make a longer copy of its mapping. */
static void *map_part(size_t offset, size_t size)
{
    long start = syscall(SYS_mremap, file_start, 0L, offset + size, (long)MREMAP_MAYMOVE);
    if (start == -1)
        return NULL;
    syscall(SYS_munmap, start, offset);
    return (void *)(start + offset);
}

__attribute__((constructor)) static void open_board(void)
{
    KEEP_ERRNO;
    channel_open();
    file_start = channel_shared();
    if (file_start)
        board = map_part(ITT_BOARD_OFFSET, sizeof *board);
    if (board)
        board->was_loaded = true;
}

void board_fault(IttFault fault)
{
    if (!(board->faults & 1U << fault))
        board->faults |= 1U << fault;
}

void board_ring_bell(void)
{
    KEEP_ERRNO;
    channel_ring_bell();
}

/* Naps are counted, not timed, so that a job that was suspended as a whole carries on. */
void board_order(IttOrder order)
{
    KEEP_ERRNO;
    if (order)
        board->order = order;
    uint32_t ticket = ++board->last_ticket;
    channel_ring_bell();
    for (unsigned naps = 0; channel_shared();) {
        uint32_t served = board->served_ticket;
        if ((int32_t)(served - ticket) >= 0)
            return;
        struct timespec nap = {.tv_nsec = NAP_MS * 1000000L};
        uint64_t since_ns = system_now_ns();
        syscall(SYS_futex, &board->served_ticket, FUTEX_WAIT, served, &nap);
        if (system_now_ns() - since_ns >= (uint64_t)nap.tv_nsec && ++naps > PATIENCE_NAPS)
            file_start->was_abandoned = true;
    }
}

static uint32_t add_name(IttKind kind, uint32_t pid, const char *text, size_t length)
{
    uint32_t id = board->name_count < ITT_NAMES_MAX ? board->name_count++ : ITT_NAMES_MAX;
    if (id >= ITT_NAMES_MAX) {
        board_fault(ITT_FAULT_NAMES);
        return 0;
    }
    memcpy(board->names[id].text, text, length);
    board->names[id].pid = pid;
    board->names[id].kind = kind;
    return id;
}

uint32_t board_name(IttKind kind, const char *text, size_t length)
{
    enum { BUCKET_COUNT = sizeof board->name_buckets / sizeof board->name_buckets[0] };
    uint32_t pid = kind >= ITT_COUNTER ? (uint32_t)syscall(SYS_getpid) : 0;
    length = strnlen(text, length < ITT_NAME_SIZE ? length : ITT_NAME_SIZE - 1);
    uint32_t hash = hash_text(text, length) + kind + pid * 0x9e3779b9U;
    uint32_t added = 0;
    for (uint32_t step = 0; step < BUCKET_COUNT; step++) {
        _Atomic uint16_t *bucket = &board->name_buckets[(hash + step) % BUCKET_COUNT];
        uint16_t id = *bucket;
        if (!id && !added && !(added = add_name(kind, pid, text, length)))
            break;
        if (!id && atomic_compare_exchange_strong(bucket, &id, added))
            return added;
        const IttName *name = &board->names[id % ITT_NAMES_MAX];
        if (name->kind == kind && name->pid == pid && !name->text[length] &&
            memcmp(name->text, text, length) == 0)
            return id % ITT_NAMES_MAX;
    }
    return kind;
}

uint32_t board_own_pid(void)
{
    KEEP_ERRNO;
    struct stat status;
    if (syscall(SYS_newfstatat, 0L, "/proc/self/ns/pid", &status, 0L) != 0 ||
        status.st_ino == board->pid_namespace)
        return (uint32_t)syscall(SYS_getpid);
    board_fault(ITT_FAULT_NAMESPACE);
    return 0;
}

static int find_free_slot(void)
{
    for (uint32_t i = 0; i < board->slot_count && i < ITT_SLOTS_MAX; i++) {
        if (board->slot_states[i] == ITT_SLOT_FREE &&
            atomic_compare_exchange_strong(&board->slot_states[i], &(uint8_t){ITT_SLOT_FREE},
                                           ITT_SLOT_CLAIMED))
            return (int)i;
    }
    return -1;
}

IttSlot *board_claim_slot(uint32_t tid)
{
    KEEP_ERRNO;
    if (!channel_shared())
        return NULL;
    int index = find_free_slot();
    if (index < 0) {
        board_order(ITT_NO_ORDER);
        index = find_free_slot();
    }
    IttSlot *slot = index < 0 ? NULL : map_part(ITT_SLOT_OFFSET(index), ITT_SLOT_SIZE);
    if (!slot) {
        if (index >= 0)
            board->slot_states[index] = ITT_SLOT_FREE;
        board_fault(ITT_FAULT_NO_SLOT);
        return NULL;
    }
    syscall(SYS_madvise, slot, ITT_SLOT_SIZE, MADV_NOHUGEPAGE);
    slot->pid = board_own_pid();
    slot->tid = tid;
    slot->since_ns = slot->claimed_ns = system_now_ns();
    board->slot_states[index] = ITT_SLOT_READY;
    if (++board->claim_count % CLAIMS_A_BELL == 0)
        channel_ring_bell();
    return slot;
}

void *pages_of_this_process(size_t size)
{
    KEEP_ERRNO;
    void *pages = system_pages(size);
    if (pages)
        syscall(SYS_madvise, pages, size, MADV_WIPEONFORK);
    return pages;
}
