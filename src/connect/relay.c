#include "connect/relay.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "connect/lines.h"
#include "connect/session.h"
#include "connect/tunnels.h"
#include "format/error.h"

enum { SILENCE_LIMIT_S = 60 };

typedef struct {
    GMainLoop *loop;
    Link *link;
    char *folder;   /* or NULL */
    Lines *control; /* or NULL */
} Relay;

static char *find_resumed(const RelayPlan *plan, GError **error)
{
    const char *host = g_get_host_name();
    if (strcmp(plan->resumed_host, host) != 0) {
        fail(error, ERROR_MISSING,
             "the login led to %s this time, and the server is behind %s; if that goes on, connect "
             "to %s by its own name",
             host, plan->resumed_host, plan->resumed_host);
        return NULL;
    }
    char *folder = session_find(plan->key);
    if (!folder)
        fail(
            error, ERROR_FAILED,
            "%s: the server ended while the link was down, by its idle time, the end of its job or "
            "a restart; connect again, and its results will be there",
            host);
    return folder;
}

int relay_join(const RelayPlan *plan, char **folder, GError **error)
{
    int fd = -1;
    if (plan->resumed_host)
        *folder = find_resumed(plan, error);
    else if (!(*folder = session_find(plan->key)) &&
             !(*folder = session_start(plan->key, plan->command, &fd, error)))
        g_prefix_error(error, "%s: ", g_get_host_name());
    if (*folder && fd < 0)
        fd = session_dial(*folder, SESSION_CONTROL);
    if (*folder && fd < 0)
        fail(error, ERROR_FAILED, "the server on %s: it does not answer (%s); connect again",
             g_get_host_name(), g_strerror(errno));
    return fd;
}

char *relay_explain_silence(void)
{
    return g_strdup_printf("the server on %s: it was killed; check the limits on memory and "
                           "processes there, and connect again",
                           g_get_host_name());
}

static void tell_client(Relay *relay, const char *word, const char *text)
{
    g_autofree char *line = line_compose(word, text);
    line_send(relay->link, line);
}

static gboolean stop(void *loop)
{
    g_main_loop_quit(loop);
    return G_SOURCE_REMOVE;
}

/* The client heeds nothing after a last line, and the loop is idle once that has been written. */
static void on_session_line(Lines *control G_GNUC_UNUSED, const char *line, void *context)
{
    Relay *relay = context;
    if (line) {
        line_send(relay->link, line);
        return;
    }
    g_autofree char *cause = relay_explain_silence();
    tell_client(relay, "fail", cause);
    g_idle_add(stop, relay->loop);
}

static void on_client_lines(void *context)
{
    Relay *relay = context;
    for (char *line; (line = line_receive(relay->link)); g_free(line)) {
        if (relay->control)
            lines_write(relay->control, line);
    }
}

static int open_outlet(void *context)
{
    const Relay *relay = context;
    return relay->folder ? session_dial(relay->folder, SESSION_HTTP) : -1;
}

static void on_lost(const GError *cause G_GNUC_UNUSED, void *context)
{
    g_main_loop_quit(((Relay *)context)->loop);
}

void relay_serve_link(const RelayPlan *plan)
{
    g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, false);
    dprintf(STDOUT_FILENO, LINK_MARKER);
    Relay relay = {.loop = loop};
    relay.link = link_new(STDIN_FILENO, STDOUT_FILENO, on_lost, &relay);
    link_require_heartbeats(relay.link, SILENCE_LIMIT_S);
    link_watch(relay.link, CHANNEL_CONTROL, on_client_lines, &relay);
    Tunnels *tunnels = tunnels_new(relay.link, open_outlet, &relay);

    g_autoptr(GError) error = NULL;
    int fd = relay_join(plan, &relay.folder, &error);
    if (fd >= 0) {
        relay.control = lines_new(fd, on_session_line, &relay);
        tell_client(&relay, "host", g_get_host_name());
    } else {
        tell_client(&relay, error->code == ERROR_MISSING ? "away" : "fail", error->message);
    }
    g_main_loop_run(loop);

    g_clear_pointer(&relay.control, lines_free);
    tunnels_free(tunnels);
    link_free(relay.link);
    g_free(relay.folder);
}
