#include "probe/relay.h"

#include <fcntl.h>
#include <pty.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "format/pump.h"

enum { STANDARD_COUNT = 3 };

/* Indexed by the program's descriptor. */
struct Relay {
    int ours[STANDARD_COUNT];
    int theirs[STANDARD_COUNT];
    Pump *pumps[STANDARD_COUNT];
};

static bool open_terminal(Relay *relay, int fd, TerminalSize size)
{
    struct winsize window = {.ws_row = size.rows, .ws_col = size.columns};
    if (!size.columns || openpty(&relay->ours[fd], &relay->theirs[fd], NULL, NULL, &window) != 0)
        return false;
    fcntl(relay->ours[fd], F_SETFD, FD_CLOEXEC);
    fcntl(relay->theirs[fd], F_SETFD, FD_CLOEXEC);
    struct termios modes;
    tcgetattr(relay->theirs[fd], &modes);
    modes.c_oflag &= ~OPOST; /* the host's terminal does that */
    tcsetattr(relay->theirs[fd], TCSANOW, &modes);
    return true;
}

static bool open_pipe(Relay *relay, int fd)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    relay->ours[fd] = ends[fd == STDIN_FILENO];
    relay->theirs[fd] = ends[fd != STDIN_FILENO];
    return true;
}

Relay *relay_new(const StartMessage *request)
{
    g_autoptr(Relay) relay = g_new(Relay, 1);
    *relay = (Relay){.ours = {-1, -1, -1}, .theirs = {-1, -1, -1}};
    const TerminalSize sizes[STANDARD_COUNT] = {{0}, request->output, request->errors};
    for (int fd = 0; fd < STANDARD_COUNT; fd++) {
        if (!open_terminal(relay, fd, sizes[fd]) && !open_pipe(relay, fd))
            return NULL;
    }
    if (request->errors_join_output)
        dup3(relay->theirs[STDOUT_FILENO], relay->theirs[STDERR_FILENO], O_CLOEXEC);
    return g_steal_pointer(&relay);
}

static void close_descriptor(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

void relay_free(Relay *relay)
{
    for (int fd = 0; fd < STANDARD_COUNT; fd++) {
        g_clear_pointer(&relay->pumps[fd], pump_free);
        close_descriptor(&relay->ours[fd]);
        close_descriptor(&relay->theirs[fd]);
    }
    g_free(relay);
}

void relay_adopt(const Relay *relay, const Invoker *owner)
{
    for (int fd = 0; fd < STANDARD_COUNT; fd++) {
        dup2(relay->theirs[fd], fd);
        /* Else the program could not open /dev/stdout. */
        if (owner && fchown(fd, owner->uid, owner->gid) != 0)
            continue;
    }
    setsid();
    /* The shells and prefixes that led here may have ignored any signal, libc's own included. */
    const unsigned long default_action[4] = {0};
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof(uint64_t));
}

void relay_start(Relay *relay, Link *link)
{
    for (int fd = 0; fd < STANDARD_COUNT; fd++) {
        close_descriptor(&relay->theirs[fd]);
        relay->pumps[fd] = fd == STDIN_FILENO
                               ? pump_out_of_link(link, CHANNEL_STDIN, relay->ours[fd], false)
                               : pump_into_link(relay->ours[fd], link, CHANNEL_STDIN + fd);
        relay->ours[fd] = -1;
    }
}

void relay_finish(Relay *relay)
{
    pump_finish(relay->pumps[STDOUT_FILENO]);
    pump_finish(relay->pumps[STDERR_FILENO]);
}
