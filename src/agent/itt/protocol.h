/* What the ITT collector, inside the program, shares with the probe. None of this is stored.
 *
 * It follows the channel's memory in the same file: a board, then slots. Each thread has a slot for
 * its tasks and events, and each process one for its frames and regions. A slot has one writer, who
 * never waits: spans that come too fast are added up, and old history is overwritten.
 *
 * The probe reads a sample some time after it was taken, and looks up in the history what was open
 * then. A sample holds its thread up for microseconds, so none can lie in a shorter stretch. Those
 * are left out, and so the history lasts 50 ms or more however short the tasks are. */
#pragma once

#include <stdbool.h>

#include "agent/protocol.h"

enum {
    ITT_SLOTS_MAX = 2048,
    ITT_NAMES_MAX = 8192,
    ITT_NAME_SIZE = 248,
    ITT_NESTINGS_MAX = 8192,
    ITT_PATH_DEPTH = 32, /* a path has the outermost so many, and the innermost */
    ITT_OPEN_MAX = 1024,
    ITT_HISTORY_SIZE = 1 << 16,
    ITT_RING_SIZE = 4096,
    ITT_UNSAMPLED_NS = 800,
    ITT_ALIGNMENT = 1 << 16, /* the largest page */
};

/* Each is also the id of the name that stands for those past the limit. */
typedef enum {
    ITT_TASK = 1,
    ITT_FRAME,
    ITT_REGION,
    ITT_EVENT,
    ITT_COUNTER,
    ITT_REAL_COUNTER,
    ITT_KIND_LIMIT
} IttKind;

typedef enum { ITT_NO_ORDER, ITT_PAUSE, ITT_RESUME } IttOrder;

typedef enum {
    ITT_FAULT_NO_SLOT,
    ITT_FAULT_NAMES,
    ITT_FAULT_NESTINGS,
    ITT_FAULT_OPEN,
    ITT_FAULT_UNMATCHED,
    ITT_FAULT_OWN_CLOCK,
    ITT_FAULT_NAMESPACE,
    ITT_FAULT_COUNT
} IttFault;

typedef struct {
    _Atomic uint32_t kind; /* 0 until the rest is written */
    uint32_t pid;          /* for a counter */
    char text[ITT_NAME_SIZE];
} IttName;

typedef struct {
    AGENT_OWN_LINE _Atomic double value;
    _Atomic double most; /* since the probe last looked */
} IttCounter;

typedef enum { ITT_SLOT_FREE, ITT_SLOT_CLAIMED, ITT_SLOT_READY } IttSlotState;

#define ITT_CLOCK_STANDS (UINT64_C(1) << 63)

typedef struct {
    _Atomic uint64_t pause_clock;  /* for itt_recorded_ns */
    _Atomic uint64_t span_cost_ns; /* a slot may keep one short span in so long */
    uint64_t start_ns;
    uint64_t shortest_history_ns;
    uint64_t pid_namespace;
    uint32_t slot_count;

    AGENT_OWN_LINE _Atomic uint32_t order;
    _Atomic uint32_t is_detached;
    _Atomic uint32_t was_loaded; /* some program has loaded the collector */
    _Atomic uint32_t last_ticket;
    _Atomic uint32_t served_ticket; /* a futex; the probe has obeyed, and freed what slots it can */
    _Atomic uint32_t faults;        /* a bit for each IttFault */
    _Atomic uint32_t claim_count;
    _Atomic uint32_t name_count;
    _Atomic uint8_t slot_states[ITT_SLOTS_MAX];
    _Atomic uint16_t name_buckets[4 * ITT_NAMES_MAX];
    IttName names[ITT_NAMES_MAX];
    IttCounter counters[ITT_NAMES_MAX];
} IttBoard;

/* A time on a clock that stands still while collection is paused. */
static inline uint64_t itt_recorded_ns(uint64_t pause_clock, uint64_t time_ns)
{
    return pause_clock & ITT_CLOCK_STANDS ? pause_clock - ITT_CLOCK_STANDS : time_ns - pause_clock;
}

/* What is open, outermost first: 0, the id of a name, or ITT_NAMES_MAX + an index into `nestings`.
 */
typedef uint16_t IttPath;

typedef struct {
    IttPath outer;
    uint16_t name;
} IttNesting;

typedef struct {
    uint64_t start_ns;
    uint64_t duration_ns : 48;
    uint64_t path : 16;
} IttStretch;

/* One, or the sum of several. */
typedef struct {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t busy_ns;
    uint64_t count : 48;
    uint64_t name : 16;
} IttSpan;

typedef struct {
    uint64_t words[3];
} IttId;

typedef struct {
    uint64_t start_ns;
    uint64_t recorded_ns;
    IttId id;
    uint32_t scope; /* in which `id` is unique; 0 for a nested task, which has none */
    uint16_t name;
    IttPath path;
} IttOpen;

typedef struct {
    uint32_t pid; /* 0 where it is of another namespace */
    uint32_t tid; /* 0 for a process's slot */
    uint64_t claimed_ns;
    _Atomic uint64_t ended_ns;
    _Atomic uint32_t rename_count;
    char thread_name[ITT_NAME_SIZE];

    AGENT_OWN_LINE _Atomic uint64_t history_written; /* these three change in this order */
    _Atomic IttPath path;
    _Atomic uint64_t since_ns;
    _Atomic uint64_t ring_written;
    _Atomic uint64_t ring_read;
    uint64_t paid_until_ns;
    uint32_t open_count;
    uint32_t excess_depth; /* nested tasks past ITT_OPEN_MAX */
    uint32_t sum_limit;    /* no name from here on has a sum */
    IttOpen open[ITT_OPEN_MAX];
    IttNesting nestings[ITT_NESTINGS_MAX];
    IttSpan ring[ITT_RING_SIZE];
    IttSpan sums[ITT_NAMES_MAX]; /* not yet in the ring */
    IttStretch history[ITT_HISTORY_SIZE];
} IttSlot;

#define ITT_ALIGN(size) (((size) + ITT_ALIGNMENT - 1) / ITT_ALIGNMENT * ITT_ALIGNMENT)
#define ITT_BOARD_OFFSET ITT_ALIGN(sizeof(AgentShared))
#define ITT_SLOT_SIZE ITT_ALIGN(sizeof(IttSlot))
#define ITT_SLOT_OFFSET(index) \
    (ITT_BOARD_OFFSET + ITT_ALIGN(sizeof(IttBoard)) + (index)*ITT_SLOT_SIZE)

typedef enum { ITT_CODE_LOAD, ITT_CODE_UPDATE, ITT_CODE_UNLOAD } IttCodeChange;

/* The body of AGENT_JIT_CODE. The method's name follows, and may be empty. */
typedef struct {
    uint64_t address;
    uint32_t size;
    uint32_t method;
    uint32_t pid;
    uint32_t change;
} IttCode;
