#include "connect/session.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "format/error.h"

/* Not TMPDIR, which may change with each login or be shared between nodes, nor XDG_RUNTIME_DIR,
 * which goes at logout. */
static const char *const parents[] = {"/tmp", "/var/tmp", "/dev/shm"};

static char *name_prefix(const char *key)
{
    g_autofree char *whole = g_strjoin("\n", g_get_host_name(), key, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);
    return g_strdup_printf("sonde-connect-%.12s-", digest);
}

static int open_socket(const char *folder, const char *name, bool listens)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "%s/%s", folder, name);
    const struct sockaddr *any = (const struct sockaddr *)&address;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (listens ? bind(fd, any, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0
                           : connect(fd, any, sizeof address) == 0))
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

int session_dial(const char *folder, const char *name)
{
    return open_socket(folder, name, false);
}

int socket_accept(int listening_fd)
{
    int fd = accept4(listening_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0 && errno == EMFILE)
        g_usleep(G_USEC_PER_SEC / 10); /* the socket stays readable, and the loop would spin */
    return fd;
}

void session_remove(const char *folder)
{
    g_autofree char *control = g_build_filename(folder, SESSION_CONTROL, NULL);
    g_autofree char *http = g_build_filename(folder, SESSION_HTTP, NULL);
    unlink(control);
    unlink(http);
    rmdir(folder);
}

static bool is_ours_and_live(const char *folder)
{
    struct stat status;
    if (lstat(folder, &status) != 0 || status.st_uid != geteuid() || !S_ISDIR(status.st_mode) ||
        (status.st_mode & (S_IRWXG | S_IRWXO)))
        return false;
    int fd = session_dial(folder, SESSION_CONTROL);
    if (fd >= 0)
        close(fd);
    else if (errno == ECONNREFUSED)
        session_remove(folder);
    return fd >= 0;
}

char *session_find(const char *key)
{
    g_autofree char *prefix = name_prefix(key);
    for (size_t i = 0; i < G_N_ELEMENTS(parents); i++) {
        g_autoptr(GDir) listing = g_dir_open(parents[i], 0, NULL);
        for (const char *name; listing && (name = g_dir_read_name(listing));) {
            g_autofree char *folder =
                g_str_has_prefix(name, prefix) ? g_build_filename(parents[i], name, NULL) : NULL;
            if (folder && is_ours_and_live(folder))
                return g_steal_pointer(&folder);
        }
    }
    return NULL;
}

static char *make_folder(const char *key, int fds[2], GError **error)
{
    g_autofree char *prefix = name_prefix(key);
    int cause = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(parents); i++) {
        g_autofree char *folder = g_strdup_printf("%s/%sXXXXXX", parents[i], prefix);
        fds[1] = g_mkdtemp(folder) ? open_socket(folder, SESSION_HTTP, true) : -1;
        if (fds[1] >= 0 && (fds[0] = open_socket(folder, SESSION_CONTROL, true)) >= 0)
            return g_steal_pointer(&folder);
        cause = cause ?: errno;
        if (fds[1] >= 0)
            close(fds[1]);
        session_remove(folder);
    }
    fail(error, ERROR_FAILED,
         "cannot make a socket in /tmp, /var/tmp or /dev/shm: %s; free some room in one of them",
         g_strerror(cause));
    return NULL;
}

static void leave_login(void *context G_GNUC_UNUSED)
{
    setsid();
}

char *session_start(const char *key, const char *const *words, int *control, GError **error)
{
    int fds[2] = {-1, -1};
    g_autofree char *folder = make_folder(key, fds, error);
    if (!folder)
        return NULL;
    *control = session_dial(folder, SESSION_CONTROL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)words);
    g_strv_builder_add(builder, folder);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    g_autoptr(GError) cause = NULL;
    /* It stays our child, since some schedulers know a job's processes only by their parents. */
    bool has_started = g_spawn_async_with_pipes_and_fds(
        NULL, (const char *const *)command, NULL,
        G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL,
        leave_login, NULL, -1, -1, -1, fds, (int[]){SESSION_CONTROL_FD, SESSION_HTTP_FD}, 2, NULL,
        NULL, NULL, NULL, &cause);
    close(fds[0]);
    close(fds[1]);
    if (has_started)
        return g_steal_pointer(&folder);
    close(*control);
    *control = -1;
    session_remove(folder);
    fail(error, ERROR_FAILED, "%s; check `ulimit -a` there", cause->message);
    return NULL;
}
