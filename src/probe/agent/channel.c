#include "probe/agent/channel.h"

#include <errno.h>
#include <glib-unix.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "format/error.h"
#include "probe/procfs.h"
#include "probe/task_status.h"

struct AgentChannel {
    AgentShared *shared;
    uint64_t read[AGENT_LANE_COUNT];
    int memory_fd;
    int listener;
    int bell_fd;
    guint listener_watch;
    guint bell_watch;
    pthread_t bell_thread;
    bool has_thread;
    _Atomic bool is_closing;
    struct robust_list_head robust_head;
    struct robust_list robust_entry;
    void (*on_bell)(void *context);
    void *context;
};

static bool make_shared_memory(AgentChannel *channel, size_t size)
{
    int fd = channel->memory_fd = memfd_create("sonde-agent", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, (off_t)size) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0)
        return false;
    void *shared = mmap(NULL, sizeof(AgentShared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    channel->shared = shared == MAP_FAILED ? NULL : shared;
    return channel->shared;
}

static bool listen_at(AgentChannel *channel, const char *name)
{
    struct sockaddr_un address = {AF_UNIX, ""};
    size_t length = g_strlcpy(address.sun_path + 1, name, sizeof address.sun_path - 1);
    channel->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return bind(channel->listener, (struct sockaddr *)&address,
                offsetof(struct sockaddr_un, sun_path) + 1 + length) == 0 &&
           listen(channel->listener, SOMAXCONN) == 0;
}

AgentChannel *agent_channel_new_sized(const char *variable, size_t size, GPtrArray *environment,
                                      GError **error)
{
    AgentChannel *channel = g_new0(AgentChannel, 1);
    channel->memory_fd = channel->listener = -1;
    channel->bell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    TaskStatus own = {0};
    task_status_read(getpid(), &own);
    g_autofree char *name = g_strdup_printf("%u-sonde-%08x%08x-%u", geteuid(), g_random_int(),
                                            g_random_int(), own.filter_count);
    if (channel->bell_fd < 0 || !make_shared_memory(channel, size) || !listen_at(channel, name)) {
        fail(error, ERROR_FAILED,
             "cannot open a channel for sonde's agent: %s; check `ulimit -a`, or collect hotspots, "
             "which needs no agent",
             g_strerror(errno));
        agent_channel_free(channel);
        return NULL;
    }
    channel->shared->reader = (uint32_t)getpid();
    g_ptr_array_add(environment, g_strconcat(variable, "=", name, NULL));
    return channel;
}

AgentChannel *agent_channel_new(uint32_t wants, GPtrArray *environment, GError **error)
{
    AgentChannel *channel =
        agent_channel_new_sized(AGENT_VARIABLE, sizeof(AgentShared), environment, error);
    if (channel)
        channel->shared->wants = wants;
    return channel;
}

int agent_channel_memory_fd(const AgentChannel *channel)
{
    return channel->memory_fd;
}

static void wake_all(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL);
}

/* The main loop cannot wait on a futex. This thread also owns `reader`, through a list of its own.
 */
static void *pass_on_bell(void *data)
{
    AgentChannel *channel = data;
    AgentShared *shared = channel->shared;
    channel->robust_entry.next = &channel->robust_head.list;
    channel->robust_head.list.next = &channel->robust_entry;
    channel->robust_head.futex_offset = (char *)&shared->reader - (char *)&channel->robust_entry;
    syscall(SYS_set_robust_list, &channel->robust_head, sizeof channel->robust_head);
    shared->reader = (uint32_t)gettid();
    wake_all(&shared->reader);
    while (!channel->is_closing) {
        if (atomic_exchange(&shared->bell, 0))
            eventfd_write(channel->bell_fd, 1);
        else
            syscall(SYS_futex, &shared->bell, FUTEX_WAIT, 0, &(struct timespec){.tv_sec = 1});
    }
    return NULL;
}

static gboolean answer_bell(int fd, GIOCondition condition G_GNUC_UNUSED, void *data)
{
    AgentChannel *channel = data;
    eventfd_read(fd, &(eventfd_t){0});
    channel->on_bell(channel->context);
    return G_SOURCE_CONTINUE;
}

/* The memory holds stacks, so it is only for our own user and for what we started. */
static bool is_welcome(int fd)
{
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0)
        return false;
    ProcessStatus status = {.parent = (uint32_t)peer.pid};
    while (peer.uid != geteuid() && status.parent != (uint32_t)getpid()) {
        if (status.parent <= 1 || !procfs_status(status.parent, &status))
            return false;
    }
    return true;
}

static void send_descriptor(int fd, int sent)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof sent)];
    } control = {.header = {CMSG_LEN(sizeof sent), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &sent, sizeof sent);
    struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    sendmsg(fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static gboolean admit(int listener, GIOCondition condition G_GNUC_UNUSED, void *data)
{
    const AgentChannel *channel = data;
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd >= 0 && is_welcome(fd))
        send_descriptor(fd, channel->memory_fd);
    if (fd >= 0)
        close(fd);
    return G_SOURCE_CONTINUE;
}

void agent_channel_start(AgentChannel *channel, void (*on_bell)(void *context), void *context)
{
    channel->on_bell = on_bell;
    channel->context = context;
    channel->has_thread = pthread_create(&channel->bell_thread, NULL, pass_on_bell, channel) == 0;
    /* Until the thread owns it, agents would not notice our death. */
    while (channel->has_thread && channel->shared->reader == (uint32_t)getpid())
        syscall(SYS_futex, &channel->shared->reader, FUTEX_WAIT, getpid(), NULL);
    channel->bell_watch = g_unix_fd_add(channel->bell_fd, G_IO_IN, answer_bell, channel);
    channel->listener_watch = g_unix_fd_add(channel->listener, G_IO_IN, admit, channel);
}

void agent_channel_free(AgentChannel *channel)
{
    g_clear_handle_id(&channel->bell_watch, g_source_remove);
    g_clear_handle_id(&channel->listener_watch, g_source_remove);
    if (channel->has_thread) {
        channel->is_closing = true;
        channel->shared->bell = 1;
        wake_all(&channel->shared->bell);
        pthread_join(channel->bell_thread, NULL);
    }
    if (channel->shared) {
        channel->shared->reader = 0;
        wake_all(&channel->shared->rounds);
        munmap(channel->shared, sizeof(AgentShared));
    }
    close(channel->listener);
    close(channel->memory_fd);
    close(channel->bell_fd);
    g_free(channel);
}

void agent_channel_set_paused(AgentChannel *channel, bool is_paused)
{
    channel->shared->is_paused = is_paused;
}

bool agent_channel_was_abandoned(const AgentChannel *channel)
{
    return channel->shared->was_abandoned;
}

uint64_t agent_channel_last_number(const AgentChannel *channel)
{
    return channel->shared->last_number;
}

typedef struct {
    AgentLane *lane;
    uint64_t position;
    uint64_t end;
    AgentMessage next; /* a copy, which cannot change after it is checked */
} LaneReader;

static LaneReader lane_reader(const AgentChannel *channel, int index)
{
    AgentLane *lane = &channel->shared->lanes[index];
    return (LaneReader){lane, channel->read[index], .end = lane->written};
}

/* Moves to a message, past padding. Damage closes the channel. */
static bool find_message(AgentChannel *channel, LaneReader *reader)
{
    while (reader->position != reader->end) {
        size_t at = reader->position % AGENT_LANE_SIZE;
        size_t left = MIN(AGENT_LANE_SIZE - at, reader->end - reader->position);
        AgentMessage *next = &reader->next;
        memcpy(next, reader->lane->bytes + at, MIN(left, sizeof *next));
        size_t least = next->kind == AGENT_PADDING ? 8 : sizeof *next;
        if (reader->end - reader->position > AGENT_LANE_SIZE || next->size < least ||
            next->size > left || next->size % 8) {
            channel->shared->was_abandoned = true;
            return false;
        }
        if (next->kind != AGENT_PADDING)
            return true;
        reader->position += next->size;
    }
    return false;
}

void agent_channel_read(AgentChannel *channel, uint64_t last_number, AgentHandler handler,
                        void *context)
{
    LaneReader readers[AGENT_LANE_COUNT];
    int count = 0;
    for (int i = 0; i < AGENT_LANE_COUNT; i++) {
        readers[count] = lane_reader(channel, i);
        count += find_message(channel, &readers[count]);
    }
    while (count > 0) {
        LaneReader *first = readers;
        for (int i = 1; i < count; i++)
            first = readers[i].next.number < first->next.number ? &readers[i] : first;
        if (first->next.number > last_number)
            break;
        const uint8_t *start = first->lane->bytes + first->position % AGENT_LANE_SIZE;
        handler(&first->next,
                (Bytes){start + sizeof first->next, first->next.size - sizeof first->next},
                context);
        first->position += first->next.size;
        channel->read[first->lane - channel->shared->lanes] = first->position;
        atomic_store_explicit(&first->lane->read, first->position, memory_order_release);
        if (!find_message(channel, first))
            *first = readers[--count];
    }
    channel->shared->rounds++;
    wake_all(&channel->shared->rounds);
}

uint64_t agent_channel_bury(AgentChannel *channel, uint32_t process)
{
    uint64_t last = 0;
    for (int i = 0; i < AGENT_LANE_COUNT; i++) {
        LaneReader reader = lane_reader(channel, i);
        for (; find_message(channel, &reader); reader.position += reader.next.size)
            last = reader.next.process == process ? MAX(last, reader.next.number) : last;
        atomic_compare_exchange_strong(&reader.lane->holder, &(uint32_t){process}, 0);
    }
    return last;
}
