/* Walks the stack of a stopped or sleeping thread in place, and so past what a copy would hold.
 *
 * Nothing tells a tracer of mmap, and a library can be unloaded and another take its address. So
 * the mappings that a walk went through are checked, and read again when they no longer hold. */
#pragma once

#include "probe/capture.h"
#include "probe/ptrace/cpu.h"

typedef struct {
    uint64_t read_ns; /* 0 if they never were */
    uint64_t cost_ns;
    bool left_walk_broken; /* so the next broken one is less likely to be their fault */
} MappingsAge;

/* Fills in the frames, which it allocates, and the end of `sample`. `age` is NULL, and `memory_fd`
 * may be -1, where perf events keep the mappings current. */
void live_walk(Capture *capture, const Thread *thread, int memory_fd, MappingsAge *age,
               Registers registers, EmittedSample *sample);
