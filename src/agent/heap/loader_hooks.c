/* Tells the probe of libraries that are loaded so as to reach malloc past the hooks.
 *
 * The loader searches the paths of whoever called it, so each hook must end in a tail call. */
#include <errno.h>

#include "agent/heap/heap.h"

static __typeof__(dlopen) *next_dlopen;
static __typeof__(dlmopen) *next_dlmopen;

__attribute__((constructor)) static void find_functions(void)
{
    next_dlopen = system_next("dlopen");
    next_dlmopen = system_next("dlmopen");
}

/* Another library's constructor may get here before ours has run. */
__attribute__((noinline)) static void prepare(const char *file, int mode, bool is_apart)
{
    int saved_errno = errno;
    if (!next_dlmopen)
        find_functions();
    if (file && is_apart && !(mode & RTLD_NOLOAD) && heap_enter(HEAP_ON)) {
        channel_send_path(AGENT_HEAP_APART, file, false);
        heap_is_entered = false;
    }
    errno = saved_errno;
}

EXPORTED void *dlopen(const char *file, int mode)
{
    prepare(file, mode, mode & RTLD_DEEPBIND);
    return next_dlopen(file, mode);
}

EXPORTED void *dlmopen(Lmid_t nsid, const char *file, int mode)
{
    prepare(file, mode, nsid != LM_ID_BASE || (mode & RTLD_DEEPBIND));
    return next_dlmopen(nsid, file, mode);
}
