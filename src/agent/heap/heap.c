#include "agent/heap/heap.h"

#include <errno.h>

_Atomic HeapState heap_state;
THREAD_LOCAL volatile bool heap_is_entered;

void heap_start(void)
{
    static bool has_functions;
    int saved_errno = errno;
    heap_state = HEAP_OFF;
    if (!has_functions) {
        has_functions = true;
        malloc_hooks_start();
        new_hooks_start();
        mmap_hooks_start(malloc_hooks_next());
    }
    uint32_t wants = environ ? channel_open() : 0;
    if ((wants & AGENT_WANTS_HEAP) && !(wants & AGENT_WANTS_EVERY_BLOCK))
        sampling_start();
    /* A sanitizer starts before the C library has the environment. */
    heap_state = wants & AGENT_WANTS_HEAP ? HEAP_ON : environ ? HEAP_OFF : HEAP_UNSTARTED;
    errno = saved_errno;
}

__attribute__((constructor)) static void check_in(void)
{
    int saved_errno = errno;
    if (heap_enter(HEAP_ON)) {
        bool is_reached = malloc_hooks_are_reached();
        if (!is_reached)
            heap_state = HEAP_MAPPINGS_ONLY;
        channel_send(&(Outgoing){.kind = is_reached ? AGENT_ALIVE : AGENT_HEAP_BYPASSED});
        heap_is_entered = false;
    }
    errno = saved_errno;
}

static unsigned send_allocation(AgentMessageKind kind, HeapAllocation allocation)
{
    return stack_send((Outgoing){kind, .body = &allocation, .body_size = sizeof allocation},
                      &allocation.stack);
}

void heap_record_block(void *block, size_t size, Stratum *stratum)
{
    AgentShared *shared = channel_enter();
    if (!shared) {
        heap_state = HEAP_OFF;
        return;
    }
    int saved_errno = errno;
    HeapAllocation allocation = {(uintptr_t)block, size, .count = sampling_count(stratum)};
    unsigned cost = 1;
    if (!shared->is_paused && marks_add(block))
        cost = send_allocation(AGENT_HEAP_ALLOCATE, allocation);
    sampling_advance(stratum, size, cost, shared);
    channel_leave();
    errno = saved_errno;
}

void heap_record_mapping(void *address, size_t size, HeapRelease moved_from)
{
    const AgentShared *shared = channel_enter();
    if (!shared)
        return;
    int saved_errno = errno;
    if (!shared->is_paused)
        send_allocation(AGENT_HEAP_MAP,
                        (HeapAllocation){(uintptr_t)address, size, 1, .moved_from = moved_from});
    else if (moved_from.size)
        heap_record_release(AGENT_HEAP_UNMAP, moved_from);
    channel_leave();
    errno = saved_errno;
}

void heap_record_release(AgentMessageKind kind, HeapRelease release)
{
    int saved_errno = errno;
    if (channel_knows_process())
        channel_send(&(Outgoing){kind, .body = &release, .body_size = sizeof release});
    errno = saved_errno;
}

uint64_t heap_next_number(void)
{
    const AgentShared *shared = channel_shared();
    return shared ? shared->last_number + 1 : 0;
}
