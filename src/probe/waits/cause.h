/* The kind of a wait and its object, from the system call and the functions that made it. */
#pragma once

#include "probe/task_status.h"
#include "probe/waits/book.h"
#include "probe/waits/symbols.h"

/* The capture's `frames` must be those of the wait. */
void wait_cause_find(WaitSymbols *symbols, const Capture *capture, const Thread *thread,
                     const TaskCall *call, WaitSite *site);
