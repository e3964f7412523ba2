#include "probe/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct {
    enum { STEP_USER, STEP_DIRECTORY, STEP_EXEC } step;
    int error_number;
} ChildFailure;

static bool enter_directory(const char *directory)
{
    if (!*directory)
        return true;
    if (chdir(directory) != 0)
        return false;
    g_autofree char *absolute = g_get_current_dir();
    return setenv("PWD", absolute, true) == 0;
}

G_NORETURN static void run_child(int gate_fd, const StartMessage *request,
                                 const Inheritance *inheritance, const Relay *relay)
{
    GStrv arguments = codec_unpack_strings(request->arguments);
    ChildFailure failure = {0};
    if (relay)
        relay_adopt(relay, inheritance->invoker);
    if (inheritance->invoker && !invoker_become(inheritance->invoker))
        failure = (ChildFailure){STEP_USER, errno};
    else if (!enter_directory(request->directory))
        failure = (ChildFailure){STEP_DIRECTORY, errno};
    for (GStrv setting = codec_unpack_strings(request->environment); *setting; setting++)
        putenv(*setting);

    char go = 0;
    if (read(gate_fd, &go, 1) != 1)
        _exit(EXIT_FAILURE);
    if (!failure.error_number) {
        inheritance_restore(inheritance);
        execvp(arguments[0], arguments);
        failure = (ChildFailure){STEP_EXEC, errno};
    }
    send(gate_fd, &failure, sizeof failure, MSG_NOSIGNAL);
    _exit(EXIT_FAILURE);
}

Launch *launch_prepare(const StartMessage *request, const Inheritance *inheritance, GError **error)
{
    int gate[2];
    g_autoptr(Relay) relay = request->is_relayed ? relay_new(request) : NULL;
    bool is_ready = (relay || !request->is_relayed) &&
                    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) == 0;
    pid_t pid = is_ready ? fork() : -1;
    if (pid < 0) {
        fail(error, ERROR_FAILED, "cannot start a process: %s; check `ulimit -u` and `ulimit -n`",
             g_strerror(errno));
        return NULL;
    }
    if (pid == 0) {
        close(gate[0]);
        run_child(gate[1], request, inheritance, relay);
    }
    close(gate[1]);

    Cursor arguments = cursor_over(request->arguments);
    Launch *launch = g_new(Launch, 1);
    *launch = (Launch){(uint32_t)pid, gate[0], g_strdup(cursor_string(&arguments)),
                       g_strdup(request->directory), g_steal_pointer(&relay)};
    return launch;
}

static bool explain_not_found(const Launch *launch, GError **error)
{
    const char *program = launch->program;
    g_autofree char *path = g_path_is_absolute(program) || !*launch->directory
                                ? g_strdup(program)
                                : g_build_filename(launch->directory, program, NULL);
    bool exists = g_file_test(path, G_FILE_TEST_IS_REGULAR);
    if (exists && strchr(program, '/'))
        return fail(error, ERROR_PROGRAM_NOT_FOUND,
                    "cannot run %s: its interpreter is missing; check its #! line, also for a "
                    "Windows line ending, or the loader that `readelf -l` shows",
                    program);
    if (exists)
        return fail(error, ERROR_PROGRAM_NOT_FOUND,
                    "cannot run %s: not found in PATH; for the file in this folder, write ./%s",
                    program, program);
    return fail(error, ERROR_PROGRAM_NOT_FOUND, "cannot run %s: %s; check the name and the path",
                program, strchr(program, '/') ? "no such file" : "not found in PATH");
}

bool launch_release(Launch *launch, GError **error)
{
    ChildFailure failure;
    send(launch->gate_fd, "", 1, MSG_NOSIGNAL);
    if (read(launch->gate_fd, &failure, sizeof failure) != sizeof failure)
        return true;
    const char *cause = g_strerror(failure.error_number);
    if (failure.step == STEP_USER)
        return fail(error, ERROR_FAILED,
                    "cannot run the program as the user who called sudo: %s; run it yourself, and "
                    "attach with --pid",
                    cause);
    if (failure.step == STEP_DIRECTORY)
        return fail(error, ERROR_FAILED, "cannot enter %s: %s; check --cwd", launch->directory,
                    cause);
    if (failure.error_number == ENOENT)
        return explain_not_found(launch, error);
    return fail(error, ERROR_PROGRAM_NOT_RUNNABLE,
                "cannot run %s: %s; check that it is a program, that it may be executed "
                "(`chmod +x`), and that its disk is not mounted noexec",
                launch->program, cause);
}

void launch_free(Launch *launch)
{
    close(launch->gate_fd);
    g_clear_pointer(&launch->relay, relay_free);
    g_free(launch->program);
    g_free(launch->directory);
    g_free(launch);
}
