/* The agent's side of protocol.h. Any thread may call these at any time, also from a signal
 * handler. They may change errno. */
#pragma once

#include <stddef.h>

#include "agent/protocol.h"
#include "agent/system.h"

/* Connects on the first call, which comes before there are threads. Returns the AGENT_WANTS_ bits,
 * or 0 where there is no probe, or a seccomp filter might kill the program for reaching it. */
uint32_t channel_open(void);

/* For good, in this process and those that it forks. Waits for the threads that have entered. */
void channel_close(void);

/* NULL unless a probe is reading. */
AgentShared *channel_shared(void);

/* As channel_shared, for one who will make system calls. Unless NULL, channel_leave follows. */
AgentShared *channel_enter(void);
void channel_leave(void);

/* Wakes the probe, and does not wait for it. Only after channel_shared has been non-NULL. */
void channel_ring_bell(void);

/* False in a forked child that has not yet sent anything. */
bool channel_knows_process(void);

typedef struct {
    AgentMessageKind kind;
    const void *body;
    size_t body_size;
    const void *tail; /* whole words, that follow the body */
    size_t tail_size;
    bool waits;        /* until the probe has dealt with it */
    bool is_anonymous; /* a forked child need not say hello for this */
} Outgoing;

/* Waits while there is no room. Returns false once the probe is gone, or has been silent too long.
 */
bool channel_send(const Outgoing *outgoing);

/* Of a long path, it sends the end. */
void channel_send_path(AgentMessageKind kind, const char *path, bool is_anonymous);
