/* The private folder of a far server, which holds two Unix sockets: one for HTTP, and one for the
 * lines of lines.h. It is under /tmp, so each node has its own even where homes are shared, and its
 * name ends in random letters, so no other user can take that first. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define SESSION_HTTP "http"
#define SESSION_CONTROL "control"

/* Where a detached process finds the listening sockets. */
enum { SESSION_CONTROL_FD = 3, SESSION_HTTP_FD = 4 };

/* Our own folder for `key` in which something listens, or NULL. Removes those of dead servers. */
char *session_find(const char *key);

/* Makes a folder, and starts `words` and its path, detached, with both sockets listening. `control`
 * is dialled first, so that it hears even from a server that fails at once. */
char *session_start(const char *key, const char *const *words, int *control, GError **error);

/* Connects to one of its sockets, or gives -1. The descriptor does not block. */
int session_dial(const char *folder, const char *name);

void session_remove(const char *folder);

/* The next connection at a listening socket of any family, or -1. It does not block. */
int socket_accept(int listening_fd);
