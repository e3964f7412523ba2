#include "collect/stdio_relay.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/pump.h"

struct StdioRelay {
    Link *link;
    Pump *input;
    Pump *output;
    Pump *errors;
};

static TerminalSize terminal_size(int fd)
{
    struct winsize window = {0};
    if (ioctl(fd, TIOCGWINSZ, &window) != 0)
        return (TerminalSize){0};
    return window.ws_col ? (TerminalSize){window.ws_row, window.ws_col} : (TerminalSize){24, 80};
}

void stdio_relay_request(StartMessage *start)
{
    start->is_relayed = true;
    start->output = terminal_size(STDOUT_FILENO);
    start->errors = terminal_size(STDERR_FILENO);
    struct stat output;
    struct stat errors;
    start->errors_join_output = fstat(STDOUT_FILENO, &output) == 0 &&
                                fstat(STDERR_FILENO, &errors) == 0 &&
                                output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}

static int copy_of(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

StdioRelay *stdio_relay_new(Link *link, bool gets_input, bool merges_lines)
{
    if (!gets_input)
        link_end_channel(link, CHANNEL_STDIN);
    StdioRelay relay = {
        .link = link,
        .input = gets_input ? pump_into_link(copy_of(STDIN_FILENO), link, CHANNEL_STDIN) : NULL,
        .output = pump_out_of_link(link, CHANNEL_STDOUT, copy_of(STDOUT_FILENO), merges_lines),
        .errors = pump_out_of_link(link, CHANNEL_STDERR, copy_of(STDERR_FILENO), merges_lines),
    };
    return g_memdup2(&relay, sizeof relay);
}

void stdio_relay_free(StdioRelay *relay)
{
    g_clear_pointer(&relay->input, pump_free);
    pump_free(relay->output);
    pump_free(relay->errors);
    g_free(relay);
}

void stdio_relay_release_partial_lines(StdioRelay *relay)
{
    pump_release_partial_line(relay->output);
    pump_release_partial_line(relay->errors);
}

bool stdio_relay_is_behind(const StdioRelay *relay)
{
    return link_peek(relay->link, CHANNEL_STDOUT).size ||
           link_peek(relay->link, CHANNEL_STDERR).size;
}

int stdio_relay_write_error(const StdioRelay *relay)
{
    return pump_write_error(relay->output) ?: pump_write_error(relay->errors);
}

bool stdio_relay_is_done(const StdioRelay *relay)
{
    return pump_is_done(relay->output) && pump_is_done(relay->errors);
}
