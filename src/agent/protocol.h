/* What the agent, inside the program, shares with the probe. Both come from one build, and none of
 * this is stored.
 *
 * The agent connects once, gets a memory file, maps it and keeps no descriptor. The file has
 * several lanes. A writer holds a lane for one message, so one that is stopped, killed or
 * interrupted there holds up nobody. Messages are numbered across lanes, and each is complete
 * before anything that it causes is numbered, so the probe reads them in an order in which they
 * could have happened. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define ITT_VARIABLE "SONDE_ITT" /* the ITT collector has a channel of its own */
#ifndef AGENT_VARIABLE
/* The probe's abstract socket. The name begins with its user, and ends with the number of its
 * seccomp filters. */
#define AGENT_VARIABLE "SONDE_AGENT"
#endif

/* AddressSanitizer otherwise ends a program in which its own library is not the first. */
#define AGENT_ASAN_OPTION "verify_asan_link_order=0"

enum {
    AGENT_LANE_COUNT = 16,
    AGENT_LANE_SIZE = 1 << 20,
    AGENT_MESSAGE_MAX_SIZE = AGENT_LANE_SIZE / 4,
    AGENT_NAME_SIZE = 256,
};

/* What the probe asks for. */
enum { AGENT_WANTS_HEAP = 1, AGENT_WANTS_EVERY_BLOCK = 2 };

typedef enum {
    AGENT_PADDING,  /* fills the end of a lane; only `size` and `kind` are there */
    AGENT_HELLO,    /* AgentHello, before a process's other messages; it may be repeated */
    AGENT_ALIVE,    /* it is about to exit */
    AGENT_MAPPINGS, /* it has loaded code */
    AGENT_EXEC,     /* a path, that it is about to run */
    AGENT_EXEC_FAILED,
    AGENT_HEAP_ALLOCATE, /* HeapAllocation, and stack bytes */
    AGENT_HEAP_MAP,      /* likewise */
    AGENT_HEAP_FREE,     /* HeapRelease */
    AGENT_HEAP_UNMAP,    /* likewise */
    AGENT_HEAP_BYPASSED, /* the program's malloc is not the agent's */
    AGENT_HEAP_APART,    /* the path of a library that will not call the agent's */
    AGENT_SANDBOXED,     /* it is about to restrict itself, and sends no more */
    AGENT_JIT_CODE,      /* IttCode, and a name */
} AgentMessageKind;

typedef struct {
    uint32_t size; /* with this header; a multiple of 8 */
    uint32_t kind;
    uint64_t number;
    uint64_t time_ns;
    uint32_t process; /* new at each fork and exec; 0 before its hello */
    uint32_t tid;
} AgentMessage;

typedef struct {
    uint32_t pid;               /* in its own namespace */
    uint32_t parent;            /* the `process` that forked it; 0 after an exec */
    uint64_t id_address;        /* where it keeps its `process` */
    char path[AGENT_NAME_SIZE]; /* the end of what exec was given */
} AgentHello;

typedef struct {
    uint64_t pc;
    uint64_t sp;
    uint64_t saved[7]; /* by the unwinder's slots */
    uint64_t is_held;  /* the thread waits, since the bytes that follow are not its whole stack */
} AgentStack;

typedef struct {
    uint64_t address;
    uint64_t size;   /* of a mapping */
    uint64_t before; /* what was numbered from here on is another's, at the same address */
} HeapRelease;

typedef struct {
    uint64_t address;
    uint64_t size;
    uint64_t count;         /* of the blocks that this one stands for */
    HeapRelease moved_from; /* by mremap, which counts only where that was anonymous */
    AgentStack stack;
} HeapAllocation;

#define AGENT_OWN_LINE _Alignas(64)

typedef struct {
    AGENT_OWN_LINE _Atomic uint32_t holder; /* a `process`, or 0 */
    _Atomic uint64_t written;
    AGENT_OWN_LINE _Atomic uint64_t read;
    AGENT_OWN_LINE uint8_t bytes[AGENT_LANE_SIZE];
} AgentLane;

typedef struct {
    /* A robust futex: the kernel clears the thread id in it when the probe dies. */
    _Atomic uint32_t reader;
    uint32_t wants;
    _Atomic uint32_t is_paused;
    _Atomic uint32_t was_abandoned; /* an agent gave up waiting, so all have */
    AGENT_OWN_LINE _Atomic uint64_t last_number;
    _Atomic uint32_t last_process;
    _Atomic uint64_t heap_paid_until_ns;  /* the budget for samples; see heap/sampling.c */
    AGENT_OWN_LINE _Atomic uint32_t bell; /* a futex that wakes the probe */
    _Atomic uint32_t rounds;              /* a futex that rises whenever the probe has read */
    AgentLane lanes[AGENT_LANE_COUNT];
} AgentShared;
