/* Tells the probe of exits and execs, and changes neither. From the execs it learns which programs
 * ran without the agent. */
#include <errno.h>
#include <paths.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/channel.h"

static struct {
    __typeof__(execve) *execve;
    __typeof__(execv) *execv;
    __typeof__(execvp) *execvp;
    __typeof__(execvpe) *execvpe;
    __typeof__(posix_spawn) *posix_spawn;
    __typeof__(posix_spawnp) *posix_spawnp;
    __typeof__(system) *system;
    __typeof__(popen) *popen;
    __typeof__(_exit) *_exit;
} next;

/* Another library's constructor may call one of them before ours has run. */
#define NEXT(name) (next.name ? next.name : (__typeof__(next.name))system_next(#name))
#define FIND(name) next.name = system_next(#name)

/* The loader must not be entered for the first time in the child of a fork. */
__attribute__((constructor)) static void find_functions(void)
{
    FIND(execve), FIND(execv), FIND(execvp), FIND(execvpe);
    FIND(posix_spawn), FIND(posix_spawnp), FIND(system), FIND(popen), FIND(_exit);
}

static void tell(AgentMessageKind kind, const char *path)
{
    int saved_errno = errno;
    channel_send_path(kind, path ?: "", true);
    errno = saved_errno;
}

static int tell_if_failed(const char *path, int result)
{
    if (result != 0)
        tell(AGENT_EXEC_FAILED, path);
    return result;
}

#define RUN(name, path, ...) (tell(AGENT_EXEC, path), tell_if_failed(path, NEXT(name)(__VA_ARGS__)))

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
    return RUN(execve, path, path, argv, envp);
}

EXPORTED int execv(const char *path, char *const argv[])
{
    return RUN(execv, path, path, argv);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
    return RUN(execvp, file, file, argv);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    return RUN(execvpe, file, file, argv, envp);
}

/* The C library's own execl and system go to its exec directly, past the hooks above. */
static int run_list(__typeof__(execve) *run, const char *path, const char *first, va_list rest,
                    bool has_environment)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 0;
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char *words[count + 1];
    words[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        words[i] = va_arg(rest, char *);
    return run(path, words, has_environment ? va_arg(rest, char **) : environ);
}

#define DEFINE_EXECL(name, path, run, has_environment) \
    EXPORTED int name(const char *(path), const char *arg, ...) \
    { \
        va_list rest; \
        va_start(rest, arg); \
        int result = run_list(run, path, arg, rest, has_environment); \
        va_end(rest); \
        return result; \
    }
DEFINE_EXECL(execl, path, execve, false)
DEFINE_EXECL(execle, path, execve, true)
DEFINE_EXECL(execlp, file, execvpe, false)

EXPORTED int system(const char *command)
{
    tell(AGENT_EXEC, _PATH_BSHELL);
    return NEXT(system)(command);
}

EXPORTED FILE *popen(const char *command, const char *modes)
{
    tell(AGENT_EXEC, _PATH_BSHELL);
    return NEXT(popen)(command, modes);
}

EXPORTED int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                         const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return RUN(posix_spawn, path, pid, path, actions, attrp, argv, envp);
}

EXPORTED int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return RUN(posix_spawnp, file, pid, file, actions, attrp, argv, envp);
}

__attribute__((destructor)) static void say_goodbye(void)
{
    if (channel_knows_process())
        tell(AGENT_ALIVE, NULL);
}

EXPORTED void _exit(int status)
{
    say_goodbye();
    NEXT(_exit)(status);
    __builtin_unreachable();
}

/* For a program whose ASAN_OPTIONS have been replaced since the probe set them. */
EXPORTED const char *sanitizer_options(void) __asm__("__asan_default_options");
const char *sanitizer_options(void)
{
    return AGENT_ASAN_OPTION;
}
