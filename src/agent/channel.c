#include "agent/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "agent/filter_count.h"

enum { NAP_MS = 100, PATIENCE_S = 10, PATIENCE_NAPS = PATIENCE_S * 1000 / NAP_MS };
enum { CLOSING_MAX_MS = 3000, STATUS_MAX_SIZE = 16 << 10 };
#define CLOSING_MAX_SPINS (UINT64_C(1) << 33) /* some seconds */
#define ANONYMOUS_HOLDER UINT32_MAX

/* On a page that the kernel empties in a child, which covers the forks that run no handlers. */
typedef struct {
    _Atomic uint32_t id;
    _Atomic bool has_said_hello;
    _Atomic int users; /* between channel_enter and channel_leave */
    _Atomic int closers;
} Identity;

static AgentShared *shared;
static _Atomic bool is_closed;
static Identity *identity;
static uint32_t inherited_id; /* stays in a child, and so names its parent */

static THREAD_LOCAL struct {
    uint32_t process; /* in which `tid` was read */
    uint32_t tid;
    uint32_t lane;
} self;

/* Once the probe is gone, anyone may take its address. */
static bool is_the_probe(int fd, const char *name)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == strtoul(name, NULL, 10) || peer.uid == geteuid());
}

static int receive_descriptor(int fd)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } control = {0};
    char byte = 0;
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    long size = 0;
    do
        size = syscall(SYS_recvmsg, fd, &message, MSG_CMSG_CLOEXEC);
    while (size < 0 && errno == EINTR);
    int received = -1;
    if (size == 1 && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&received, CMSG_DATA(&control.header), sizeof received);
    return received;
}

static int fetch_memory_file(const char *name)
{
    struct sockaddr_un address = {AF_UNIX, ""};
    size_t length = strnlen(name, sizeof address.sun_path - 1);
    memcpy(address.sun_path + 1, name, length);
    int fd = (int)syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    struct timeval patience = {.tv_sec = PATIENCE_S};
    syscall(SYS_setsockopt, fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    syscall(SYS_setsockopt, fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    size_t size = offsetof(struct sockaddr_un, sun_path) + 1 + length;
    bool is_connected = syscall(SYS_connect, fd, &address, size) == 0 && is_the_probe(fd, name);
    int file = is_connected ? receive_descriptor(fd) : -1;
    syscall(SYS_close, fd);
    return file;
}

static void forget_identity(void)
{
    identity->id = 0;
    identity->has_said_hello = false;
    identity->users = 0;
    identity->closers = 0;
}

static void connect_to_probe(const char *name)
{
    identity = system_pages(sizeof *identity);
    int file = identity ? fetch_memory_file(name) : -1;
    if (file < 0)
        return;
    long address = syscall(SYS_mmap, 0L, sizeof *shared, (long)(PROT_READ | PROT_WRITE),
                           (long)MAP_SHARED, (long)file, 0L);
    syscall(SYS_close, file);
    if (address == -1)
        return;
    syscall(SYS_madvise, address, sizeof *shared, MADV_DONTDUMP);
    if (syscall(SYS_madvise, identity, sizeof *identity, MADV_WIPEONFORK) != 0)
        pthread_atfork(NULL, NULL, forget_identity);
    shared = (AgentShared *)address;
}

/* `name` ends in the number of seccomp filters that the probe is under. The loader has just opened
 * and read files, so any other filter allows that much. */
static bool has_other_filter(const char *name)
{
    static char status[STATUS_MAX_SIZE];
    const char *probes_count = strrchr(name, '-');
    long fd = probes_count ? syscall(SYS_openat, (long)AT_FDCWD, "/proc/self/status",
                                     (long)(O_RDONLY | O_CLOEXEC))
                           : -1;
    if (fd < 0)
        return false;
    syscall(SYS_read, fd, status, sizeof status - 1);
    syscall(SYS_close, fd);
    return status_filter_count(status) > strtoul(probes_count + 1, NULL, 10);
}

uint32_t channel_open(void)
{
    static bool has_tried;
    const char *name = has_tried ? NULL : secure_getenv(AGENT_VARIABLE);
    has_tried = true;
    if (name && !has_other_filter(name))
        connect_to_probe(name);
    return channel_shared() ? shared->wants : 0;
}

static void await_users(void)
{
    for (int ms = 0; identity->users > 0 && ms < CLOSING_MAX_MS; ms++) {
        syscall(SYS_futex, &shared->rounds, FUTEX_WAKE, INT32_MAX, NULL);
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000000}, NULL);
    }
}

/* A later caller may be under a filter already, so it waits for the first with no system call.
 * Both waits end, since a signal handler may have interrupted or left the one who is awaited. */
void channel_close(void)
{
    if (!shared) {
        is_closed = true;
        return;
    }
    identity->closers++;
    if (!atomic_exchange(&is_closed, true))
        await_users();
    identity->closers--;
    for (uint64_t spins = 0; identity->closers > 0 && spins < CLOSING_MAX_SPINS; spins++)
        continue;
}

AgentShared *channel_shared(void)
{
    return shared && !is_closed && (shared->reader & FUTEX_TID_MASK) && !shared->was_abandoned
               ? shared
               : NULL;
}

AgentShared *channel_enter(void)
{
    if (!channel_shared())
        return NULL;
    identity->users++;
    if (!is_closed)
        return shared;
    channel_leave();
    return NULL;
}

void channel_leave(void)
{
    identity->users--;
}

bool channel_knows_process(void)
{
    return shared && identity->has_said_hello;
}

void channel_ring_bell(void)
{
    if (!atomic_exchange(&shared->bell, 1))
        syscall(SYS_futex, &shared->bell, FUTEX_WAKE, 1, NULL);
}

/* Naps are counted, not timed, so that a job that was suspended as a whole carries on. */
static bool await_round(uint32_t round, unsigned *naps)
{
    channel_ring_bell();
    struct timespec nap = {.tv_nsec = NAP_MS * 1000000L};
    uint64_t since_ns = system_now_ns();
    while (shared->rounds == round && channel_shared()) {
        syscall(SYS_futex, &shared->rounds, FUTEX_WAIT, round, &nap);
        uint64_t now_ns = system_now_ns();
        if (now_ns - since_ns < (uint64_t)nap.tv_nsec)
            continue;
        since_ns = now_ns;
        if (++*naps > PATIENCE_NAPS)
            shared->was_abandoned = true;
    }
    return channel_shared();
}

static size_t padding_before(uint64_t position, size_t size)
{
    size_t left = AGENT_LANE_SIZE - position % AGENT_LANE_SIZE;
    return left < size ? left : 0;
}

static bool try_lane(AgentLane *lane, uint32_t holder, size_t size)
{
    if (!atomic_compare_exchange_strong(&lane->holder, &(uint32_t){0}, holder))
        return false;
    uint64_t written = lane->written;
    if (written + padding_before(written, size) + size - lane->read <= AGENT_LANE_SIZE)
        return true;
    lane->holder = 0;
    return false;
}

static AgentLane *take_lane(uint32_t holder, size_t size)
{
    uint64_t since_ns = 0;
    for (unsigned naps = 0;;) {
        uint32_t round = shared->rounds;
        for (unsigned i = 0; i < AGENT_LANE_COUNT; i++) {
            uint32_t index = (self.lane + i) % AGENT_LANE_COUNT;
            if (try_lane(&shared->lanes[index], holder, size)) {
                self.lane = index;
                return &shared->lanes[index];
            }
        }
        /* The probe may be reading, and yet every lane be held by a thread that will not go on. */
        uint64_t now_ns = system_now_ns();
        if (now_ns - since_ns > NAP_MS * 1000000UL) {
            since_ns = now_ns;
            naps++;
        }
        if (naps > PATIENCE_NAPS)
            shared->was_abandoned = true;
        if (!await_round(round, &naps))
            return NULL;
    }
}

/* A sanitizer's memcpy would object to reading a whole stack. */
static void copy_tail(void *to, const void *from, size_t size)
{
#ifdef __x86_64__
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
#else
    for (size_t i = 0; i < size / sizeof(uint64_t); i++)
        ((uint64_t *)to)[i] = ((const volatile uint64_t *)from)[i];
#endif
}

/* Returns the position of the message's end. */
static uint64_t write_message(AgentLane *lane, AgentMessage header, const Outgoing *outgoing)
{
    uint64_t position = lane->written;
    size_t padding = padding_before(position, header.size);
    if (padding)
        memcpy(lane->bytes + position % AGENT_LANE_SIZE, (uint32_t[]){padding, AGENT_PADDING},
               2 * sizeof(uint32_t));
    uint8_t *start = lane->bytes + (position + padding) % AGENT_LANE_SIZE;
    if (outgoing->body_size)
        memcpy(start + sizeof header, outgoing->body, outgoing->body_size);
    copy_tail(start + sizeof header + outgoing->body_size, outgoing->tail, outgoing->tail_size);
    header.time_ns = system_now_ns();
    header.number = ++shared->last_number;
    memcpy(start, &header, sizeof header);
    return position + padding + header.size;
}

static bool await_reading(const AgentLane *lane, uint64_t end)
{
    for (unsigned naps = 0;;) {
        uint32_t round = shared->rounds;
        if (lane->read >= end)
            return true;
        if (!await_round(round, &naps))
            return false;
    }
}

static bool send_as(uint32_t process, const Outgoing *outgoing)
{
    /* The child of a vfork has its parent's variables, and must leave no id of its own there. */
    if (self.process != process && !outgoing->is_anonymous) {
        self.tid = (uint32_t)syscall(SYS_gettid);
        self.process = process;
    }
    size_t size = (sizeof(AgentMessage) + outgoing->body_size + outgoing->tail_size + 7) & ~7UL;
    AgentLane *lane = take_lane(process ? process : ANONYMOUS_HOLDER, size);
    if (!lane)
        return false;
    AgentMessage header = {size, outgoing->kind, .process = process, .tid = self.tid};
    uint64_t end = write_message(lane, header, outgoing);
    if (process && identity->id != process)
        return true; /* a signal handler has forked, and the lane is the parent's */
    atomic_store_explicit(&lane->written, end, memory_order_release);
    atomic_store_explicit(&lane->holder, 0, memory_order_release);
    if (outgoing->waits)
        return await_reading(lane, end);
    if (end - lane->read > AGENT_LANE_SIZE / 2 && !shared->bell)
        channel_ring_bell();
    return true;
}

/* Threads that get here together each say it, so that none need wait for another. */
static bool say_hello(void)
{
    atomic_compare_exchange_strong(&identity->id, &(uint32_t){0}, ++shared->last_process);
    AgentHello hello = {(uint32_t)syscall(SYS_getpid), inherited_id, (uintptr_t)&identity->id, ""};
    const char *path = (const char *)getauxval(AT_EXECFN);
    size_t length = path ? strlen(path) : 0;
    size_t kept = length < sizeof hello.path ? length : sizeof hello.path - 1;
    if (path)
        memcpy(hello.path, path + length - kept, kept);
    if (!send_as(identity->id, &(Outgoing){AGENT_HELLO, &hello, sizeof hello, .waits = true}))
        return false;
    inherited_id = identity->id;
    identity->has_said_hello = true;
    return true;
}

bool channel_send(const Outgoing *outgoing)
{
    if (!channel_enter())
        return false;
    bool is_sent =
        !identity->has_said_hello && outgoing->is_anonymous
            ? send_as(0, outgoing)
            : (identity->has_said_hello || say_hello()) && send_as(identity->id, outgoing);
    channel_leave();
    return is_sent;
}

void channel_send_path(AgentMessageKind kind, const char *path, bool is_anonymous)
{
    size_t length = strlen(path);
    size_t kept = length < AGENT_NAME_SIZE ? length : AGENT_NAME_SIZE - 1;
    channel_send(&(Outgoing){kind, path + length - kept, kept + 1, .is_anonymous = is_anonymous});
}
