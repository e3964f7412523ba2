#include "format/pump.h"

#include <errno.h>
#include <glib-unix.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 << 10,
    BACKLOG_MAX_BYTES = 256 << 10,
    LAST_READS = 256, /* empties the largest pipe, yet ends though a stray child keeps writing */
    BACKGROUND_RETRY_MS = 200,
};

struct Pump {
    Link *link;
    Channel channel;
    int fd; /* -1 when done */
    guint watch;
    bool holds_partial_lines;
    int write_error;
};

static bool is_ready(int fd, GIOCondition condition)
{
    return g_poll(&(GPollFD){fd, condition, 0}, 1, 0) > 0;
}

/* In either direction, the end of ours tells the other side to close its descriptor. */
static void close_pump(Pump *pump)
{
    if (pump->fd < 0)
        return;
    g_clear_handle_id(&pump->watch, g_source_remove);
    close(pump->fd);
    pump->fd = -1;
    link_end_channel(pump->link, pump->channel);
}

static void read_once(Pump *pump)
{
    uint8_t buffer[READ_SIZE];
    ssize_t size = read(pump->fd, buffer, sizeof buffer);
    if (size > 0)
        link_send(pump->link, pump->channel, (Bytes){buffer, (size_t)size});
    else if (size == 0 || (errno != EAGAIN && errno != EINTR))
        close_pump(pump);
}

static void resume_reading(void *context);

static gboolean retry_reading(void *context)
{
    ((Pump *)context)->watch = 0;
    resume_reading(context);
    return G_SOURCE_REMOVE;
}

static gboolean on_readable(int fd, GIOCondition condition G_GNUC_UNUSED, void *context)
{
    Pump *pump = context;
    pump->watch = 0;
    /* What is typed at a terminal is for the job in its foreground. */
    pid_t foreground = tcgetpgrp(fd);
    if (foreground > 0 && foreground != getpgrp()) {
        pump->watch = g_timeout_add(BACKGROUND_RETRY_MS, retry_reading, pump);
    } else {
        read_once(pump);
        resume_reading(pump);
    }
    return G_SOURCE_REMOVE;
}

static void resume_reading(void *context)
{
    Pump *pump = context;
    if (link_channel_ended(pump->link, pump->channel))
        close_pump(pump);
    if (pump->fd >= 0 && !pump->watch &&
        link_backlog(pump->link, pump->channel) < BACKLOG_MAX_BYTES)
        pump->watch = g_unix_fd_add(pump->fd, G_IO_IN, on_readable, pump);
}

static void write_waiting(void *context);

static gboolean on_writable(int fd G_GNUC_UNUSED, GIOCondition condition G_GNUC_UNUSED,
                            void *context)
{
    ((Pump *)context)->watch = 0;
    write_waiting(context);
    return G_SOURCE_REMOVE;
}

/* A pipe that is ready takes PIPE_BUF without blocking. */
static size_t next_write_size(const Pump *pump, Bytes bytes)
{
    size_t size = MIN(bytes.size, PIPE_BUF);
    const uint8_t *line_end = size ? memrchr(bytes.data, '\n', size) : NULL;
    bool holds = pump->holds_partial_lines && !link_channel_is_closed(pump->link, pump->channel);
    if (line_end && (holds || size < bytes.size))
        return (size_t)(line_end + 1 - bytes.data);
    return holds && size < PIPE_BUF ? 0 : size;
}

static void write_waiting(void *context)
{
    Pump *pump = context;
    Bytes bytes;
    size_t size = 0;
    while ((size = next_write_size(pump, bytes = link_peek(pump->link, pump->channel))) &&
           pump->fd >= 0 && is_ready(pump->fd, G_IO_OUT)) {
        ssize_t written = write(pump->fd, bytes.data, size);
        if (written >= 0) {
            link_consume(pump->link, pump->channel, (size_t)written);
        } else if (errno != EAGAIN && errno != EINTR) {
            pump->write_error = errno == EPIPE ? 0 : errno;
            close_pump(pump);
        }
    }
    if (pump->fd < 0)
        link_consume(pump->link, pump->channel, bytes.size);
    else if (link_channel_ended(pump->link, pump->channel))
        close_pump(pump);
    else if (size && !pump->watch)
        pump->watch = g_unix_fd_add(pump->fd, G_IO_OUT, on_writable, pump);
}

static Pump *pump_new(Pump settings, ChannelHandler handler)
{
    Pump *pump = g_memdup2(&settings, sizeof settings);
    link_watch(pump->link, pump->channel, handler, pump);
    handler(pump);
    return pump;
}

Pump *pump_into_link(int fd, Link *link, Channel channel)
{
    return pump_new((Pump){link, channel, .fd = fd}, resume_reading);
}

Pump *pump_out_of_link(Link *link, Channel channel, int fd, bool holds_partial_lines)
{
    return pump_new((Pump){link, channel, fd, .holds_partial_lines = holds_partial_lines},
                    write_waiting);
}

void pump_finish(Pump *pump)
{
    for (int i = 0; i < LAST_READS && pump->fd >= 0 && is_ready(pump->fd, G_IO_IN); i++)
        read_once(pump);
    close_pump(pump);
}

void pump_release_partial_line(Pump *pump)
{
    pump->holds_partial_lines = false;
    write_waiting(pump);
}

bool pump_is_done(const Pump *pump)
{
    return pump->fd < 0;
}

int pump_write_error(const Pump *pump)
{
    return pump->write_error;
}

void pump_free(Pump *pump)
{
    close_pump(pump);
    link_watch(pump->link, pump->channel, NULL, NULL);
    g_free(pump);
}
