#include "probe/ptrace/repeatable.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/clock.h"
#include "probe/task_status.h"

#define UNKNOWN_TIMEOUT ((CallTimeout){0, -EINTR})

typedef enum {
    TIMEOUT_NONE,
    TIMEOUT_MILLISECONDS,
    TIMEOUT_TIMESPEC,
    TIMEOUT_RING,
    /* These calls fail with EINTR only on a socket that has a timeout. */
    TIMEOUT_RECEIVE,
    TIMEOUT_SEND,
} TimeoutKind;

static const struct {
    long number;
    TimeoutKind timeout;
    int argument;
    int timed_out_result;
} calls[] = {
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, TIMEOUT_MILLISECONDS, 3, 0},
#endif
    {SYS_epoll_pwait, TIMEOUT_MILLISECONDS, 3, 0},
    {SYS_epoll_pwait2, TIMEOUT_TIMESPEC, 3, 0},
    {SYS_rt_sigtimedwait, TIMEOUT_TIMESPEC, 2, -EAGAIN},
    {SYS_semtimedop, TIMEOUT_TIMESPEC, 3, -EAGAIN},
    {SYS_semop, TIMEOUT_NONE, 0, 0},
    {SYS_io_getevents, TIMEOUT_TIMESPEC, 4, 0},
    {SYS_io_uring_enter, TIMEOUT_RING, 4, -ETIME},
    {SYS_accept, TIMEOUT_RECEIVE, 0, -EAGAIN},
    {SYS_accept4, TIMEOUT_RECEIVE, 0, -EAGAIN},
    {SYS_read, TIMEOUT_RECEIVE, 0, -EAGAIN},
    {SYS_readv, TIMEOUT_RECEIVE, 0, -EAGAIN},
    {SYS_recvfrom, TIMEOUT_RECEIVE, 0, -EAGAIN},
    {SYS_recvmsg, TIMEOUT_RECEIVE, 0, -EAGAIN},
    {SYS_recvmmsg, TIMEOUT_RECEIVE, 0, -EAGAIN},
    {SYS_connect, TIMEOUT_SEND, 0, -EAGAIN},
    {SYS_write, TIMEOUT_SEND, 0, -EAGAIN},
    {SYS_writev, TIMEOUT_SEND, 0, -EAGAIN},
    {SYS_sendto, TIMEOUT_SEND, 0, -EAGAIN},
    {SYS_sendmsg, TIMEOUT_SEND, 0, -EAGAIN},
    {SYS_sendmmsg, TIMEOUT_SEND, 0, -EAGAIN},
};

static size_t find_call(long number)
{
    size_t i = 0;
    while (i < G_N_ELEMENTS(calls) && calls[i].number != number)
        i++;
    return i;
}

bool call_is_repeatable(long number)
{
    return find_call(number) < G_N_ELEMENTS(calls);
}

static CallTimeout timeout_at(int memory_fd, uint64_t address, int result)
{
    struct timespec time;
    if (!address || pread(memory_fd, &time, sizeof time, (off_t)address) != sizeof time ||
        time.tv_sec > UINT32_MAX)
        return NO_TIMEOUT;
    return (CallTimeout){time.tv_sec * NS_PER_S + time.tv_nsec, result};
}

/* Where io_uring_enter's timeout is, or 0. */
static uint64_t ring_timeout_address(const SystemCall *call, int memory_fd)
{
    enum { HAS_EXTENDED_ARGUMENT = 1 << 3, TIMEOUT_IN_ARGUMENT = 16 };
    uint64_t address = 0;
    bool is_read = (call->arguments[3] & HAS_EXTENDED_ARGUMENT) &&
                   pread(memory_fd, &address, sizeof address,
                         (off_t)call->arguments[4] + TIMEOUT_IN_ARGUMENT) == sizeof address;
    return is_read ? address : 0;
}

static CallTimeout socket_timeout(const SystemCall *call, pid_t tid, int option)
{
    TaskStatus status;
    int process = task_status_read(tid, &status) ? (int)syscall(SYS_pidfd_open, status.pid, 0) : -1;
    int fd = (int)syscall(SYS_pidfd_getfd, process, (int)call->arguments[0], 0);
    struct timeval time;
    int domain = 0;
    bool is_known =
        getsockopt(fd, SOL_SOCKET, option, &time, &(socklen_t){sizeof time}) == 0 &&
        getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain}) == 0;
    bool is_no_socket = !is_known && errno == ENOTSOCK;
    close(fd);
    close(process);
    if (!is_known)
        return is_no_socket ? NO_TIMEOUT : UNKNOWN_TIMEOUT;
    uint64_t ns = time.tv_sec * NS_PER_S + time.tv_usec * NS_PER_US;
    bool goes_on = call->number == SYS_connect && domain != AF_UNIX;
    return ns ? (CallTimeout){ns, goes_on ? -EINPROGRESS : -EAGAIN} : NO_TIMEOUT;
}

CallTimeout call_timeout(const SystemCall *call, pid_t tid, int memory_fd)
{
    size_t i = find_call(call->number);
    if (i == G_N_ELEMENTS(calls))
        return UNKNOWN_TIMEOUT;
    uint64_t argument = call->arguments[calls[i].argument];
    int result = calls[i].timed_out_result;
    switch (calls[i].timeout) {
    case TIMEOUT_MILLISECONDS:
        return (int)argument < 0 ? NO_TIMEOUT : (CallTimeout){(int)argument * NS_PER_MS, result};
    case TIMEOUT_TIMESPEC:
        return timeout_at(memory_fd, argument, result);
    case TIMEOUT_RING:
        return timeout_at(memory_fd, ring_timeout_address(call, memory_fd), result);
    case TIMEOUT_RECEIVE:
        return socket_timeout(call, tid, SO_RCVTIMEO);
    case TIMEOUT_SEND:
        return socket_timeout(call, tid, SO_SNDTIMEO);
    default:
        return NO_TIMEOUT;
    }
}
