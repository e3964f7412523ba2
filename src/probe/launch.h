/* Starts the program in two steps, so that a sampler can be set on it before it runs. */
#pragma once

#include "format/messages.h"
#include "probe/inheritance.h"
#include "probe/relay.h"

typedef struct {
    uint32_t pid;
    int gate_fd; /* a socket to the waiting child, which closes when its exec succeeds */
    char *program;
    char *directory;
    Relay *relay; /* NULL where the program has the host's own descriptors */
} Launch;

/* Forks a child that waits. Call it before any thread is started. */
Launch *launch_prepare(const StartMessage *request, const Inheritance *inheritance, GError **error);

/* Lets the child exec, and waits until it has. */
bool launch_release(Launch *launch, GError **error);

/* A child that was not released exits without running anything. */
void launch_free(Launch *launch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Launch, launch_free)
