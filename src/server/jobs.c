#include "server/jobs.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "result/directory.h"
#include "server/askpass.h"
#include "server/output.h"
#include "server/passphrase.h"
#include "server/routes.h"
#include "server/store.h"

enum {
    MAX_LIVE_JOBS = 16,
    KEPT_JOBS = 32,
    WATCH_INTERVAL_MS = 100,
    ANSWER_MAX_SIZE = 1000,
    ANSWER_PATIENCE_US = 600 * G_USEC_PER_SEC,
};

typedef struct {
    Jobs *jobs;
    char *id;
    char *command;
    char *project;
    char *result;
    GPid pid; /* also its process group */
    int output;
    int report;       /* a check's standard output, or -1 */
    Askpass *askpass; /* or NULL */

    char *question;
    unsigned question_count;
    int64_t asked_us;
    bool is_confirmation;
    bool has_recording;
    bool is_cancelled;
    bool has_ended;
    int exit_status;
    char *failure;
    json_t *diagnosis;
} Job;

struct Jobs {
    char *executable;
    GMutex lock; /* for every job too */
    GQueue list; /* newest first */
};

Jobs *jobs_new(GError **error)
{
    char *executable = g_file_read_link("/proc/self/exe", NULL);
    if (!executable) {
        fail(error, ERROR_FAILED, "sonde cannot find its own file; mount /proc");
        return NULL;
    }
    Jobs *jobs = g_new0(Jobs, 1);
    jobs->executable = executable;
    return jobs;
}

static void job_free(Job *job)
{
    if (job->output >= 0)
        close(job->output);
    if (job->report >= 0)
        close(job->report);
    g_clear_pointer(&job->askpass, askpass_free);
    g_free(job->id);
    g_free(job->command);
    g_free(job->project);
    g_free(job->result);
    g_free(job->question);
    g_free(job->failure);
    json_decref(job->diagnosis);
    g_free(job);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)

static bool holds_recording(const char *result)
{
    g_autoptr(GPtrArray) names = directory_list_streams(result, NULL);
    if (!names || !names->len)
        return false;
    g_autofree char *path = g_build_filename(result, STREAMS_FOLDER, names->pdata[0], NULL);
    struct stat status;
    return stat(path, &status) == 0 && status.st_size > 0;
}

static char *explain_failure(const Job *job, int status)
{
    if (WIFSIGNALED(status))
        return g_strdup_printf("sonde was ended by signal %d; check that the server has enough "
                               "memory, and start again",
                               WTERMSIG(status));
    return output_last_message(job->output)
               ?: g_strdup_printf("sonde exited with status %d; see its output",
                                  WEXITSTATUS(status));
}

static void settle(Job *job, int status)
{
    bool has_worked = false;
    if (job->result) {
        /* A program may exit with 125 too, but then sonde has no complaint. */
        g_autofree char *complaint = output_last_message(job->output);
        has_worked = job->has_recording && WIFEXITED(status) &&
                     !(WEXITSTATUS(status) == EXIT_COLLECT_FAILED && complaint);
        rmdir(job->result); /* if it is still empty */
    } else {
        lseek(job->report, 0, SEEK_SET);
        job->diagnosis = json_loadfd(job->report, 0, NULL);
        has_worked = job->diagnosis;
    }
    job->exit_status = WEXITSTATUS(status);
    job->failure = has_worked ? NULL : explain_failure(job, status);
    job->has_ended = true;
    g_clear_pointer(&job->question, g_free);
    g_clear_pointer(&job->askpass, askpass_free);
}

static void cancel(Job *job)
{
    job->is_cancelled = true;
    g_clear_pointer(&job->question, g_free);
    kill(-job->pid, SIGTERM);
}

/* Returns whether it still runs. It is reaped under the lock, so no signal goes to a reused id. */
static bool look_at(Job *job)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&job->jobs->lock);
    char *question = job->askpass ? askpass_read(job->askpass, &job->is_confirmation) : NULL;
    if (question) {
        g_free(job->question);
        job->question = question;
        job->question_count++;
        job->asked_us = g_get_monotonic_time();
    }
    /* Its page was closed, and ssh would wait for ever. */
    if (job->question && g_get_monotonic_time() - job->asked_us > ANSWER_PATIENCE_US)
        cancel(job);
    int status = 0;
    bool has_exited = waitpid(job->pid, &status, WNOHANG) != 0;
    job->has_recording = job->has_recording || (job->result && holds_recording(job->result));
    output_trim(job->output);
    if (has_exited)
        settle(job, status);
    return !has_exited;
}

static void *watch(void *data)
{
    Job *job = data;
    struct pollfd questions = {job->askpass ? askpass_fd(job->askpass) : -1, POLLIN, 0};
    do
        poll(&questions, 1, WATCH_INTERVAL_MS);
    while (look_at(job));
    return NULL;
}

/* With no terminal, nothing can ask at the server's, and its Ctrl-C does not reach the program. */
static void leave_terminal(void *context G_GNUC_UNUSED)
{
    setsid();
}

static bool spawn(Job *job, const JobRequest *request, GError **error)
{
    if ((job->output = output_open()) < 0 || (!job->result && (job->report = output_open()) < 0) ||
        (request->uses_ssh && !(job->askpass = askpass_new())))
        return fail(error, ERROR_FAILED,
                    "cannot make a file for the job: %s; check the server's TMPDIR and its limit "
                    "on open files",
                    g_strerror(errno));
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, job->jobs->executable);
    g_strv_builder_addv(builder, (const char **)request->words);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    g_auto(GStrv) environment = g_get_environ();
    if (job->askpass)
        environment = askpass_set_environment(job->askpass, environment);
    g_autoptr(GError) cause = NULL;
    return g_spawn_async_with_fds(request->working_directory, words, environment,
                                  G_SPAWN_DO_NOT_REAP_CHILD, leave_terminal, NULL, &job->pid, -1,
                                  job->result ? job->output : job->report, job->output, &cause) ||
           fail(error, ERROR_FAILED, "%s; shorten the command, or start the server again",
                cause->message);
}

static const char *state_of(const Job *job)
{
    if (!job->has_ended)
        return job->has_recording ? "running" : "starting";
    if (job->is_cancelled && !job->has_recording)
        return "cancelled";
    return job->failure ? "failed" : "finished";
}

static json_t *path_json(const Site *site, const char *directory)
{
    return directory ? json_of_string(store_path_of(site, directory)) : json_null();
}

static json_t *job_json(const Site *site, const Job *job)
{
    const char *state = state_of(job);
    bool is_finished = strcmp(state, "finished") == 0;
    json_t *question = job->question ? json_pack("{si ss so}", "id", job->question_count, "kind",
                                                 job->is_confirmation ? "confirm" : "secret",
                                                 "text", json_of_string(job->question))
                                     : json_null();
    return json_pack("{ss ss so ss so so so so so so}", "id", job->id, "kind",
                     job->result ? "collect" : "check", "command", json_of_string(job->command),
                     "state", state, "project", path_json(site, job->project), "result",
                     path_json(site, job->has_recording ? job->result : NULL), "exit_status",
                     is_finished && job->result ? json_integer(job->exit_status) : json_null(),
                     "error", json_of_text(strcmp(state, "failed") == 0 ? job->failure : NULL),
                     "question", question, "diagnosis",
                     is_finished && job->diagnosis ? json_deep_copy(job->diagnosis) : json_null());
}

/* Returns how many are live. */
static unsigned drop_old_jobs(Jobs *jobs)
{
    unsigned live = 0, ended = 0;
    for (GList *item = jobs->list.head, *next; item; item = next) {
        next = item->next;
        Job *job = item->data;
        live += !job->has_ended;
        if (job->has_ended && ++ended > KEPT_JOBS) {
            job_free(job);
            g_queue_delete_link(&jobs->list, item);
        }
    }
    return live;
}

json_t *jobs_start(const Site *site, const JobRequest *request, GError **error)
{
    Jobs *jobs = site->jobs;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&jobs->lock);
    if (drop_old_jobs(jobs) >= MAX_LIVE_JOBS) {
        refuse(error, REFUSAL_SLOW_DOWN, "%d jobs are running already; stop one first",
               MAX_LIVE_JOBS);
        return NULL;
    }
    g_autoptr(Job) job = g_new(Job, 1);
    *job = (Job){jobs,
                 secret_new(),
                 g_strdup(request->command),
                 g_strdup(request->project),
                 g_strdup(request->result),
                 .output = -1,
                 .report = -1};
    if (!spawn(job, request, error))
        return NULL;
    g_queue_push_head(&jobs->list, job);
    g_thread_unref(g_thread_new("job", watch, job));
    return job_json(site, g_steal_pointer(&job));
}

static bool is_below(const Job *job, const char *directory)
{
    return job->result && g_str_has_prefix(job->result, directory) &&
           strchr("/", job->result[strlen(directory)]);
}

void jobs_forget_below(Jobs *jobs, const char *directory)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&jobs->lock);
    for (const GList *item = jobs->list.head; item; item = item->next) {
        Job *job = item->data;
        if (job->has_ended && is_below(job, directory))
            g_clear_pointer(&job->result, g_free);
    }
}

bool jobs_write_below(Jobs *jobs, const char *directory)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&jobs->lock);
    for (const GList *item = jobs->list.head; item; item = item->next) {
        const Job *job = item->data;
        if (!job->has_ended && is_below(job, directory))
            return true;
    }
    return false;
}

GStrv jobs_leave(Jobs *jobs)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&jobs->lock);
    g_autoptr(GStrvBuilder) results = g_strv_builder_new();
    for (const GList *item = jobs->list.head; item; item = item->next) {
        Job *job = item->data;
        if (job->has_ended)
            continue;
        if (!job->result || !holds_recording(job->result))
            cancel(job);
        else if (result_is_running(job->result)) /* a result is whole before its job is reaped */
            g_strv_builder_add(results, job->result);
    }
    return g_strv_builder_end(results);
}

/* Call it under the lock. */
static Job *find_job(const Call *call, GError **error)
{
    const char *id = call_need(call, "id", error);
    for (const GList *item = call->site->jobs->list.head; id && item; item = item->next) {
        if (strcmp(((const Job *)item->data)->id, id) == 0)
            return item->data;
    }
    if (id)
        fail(error, ERROR_MISSING,
             "there is no such job, as after a restart of the server; open its result from the "
             "list");
    return NULL;
}

json_t *route_jobs(Call *call, GError **error G_GNUC_UNUSED)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&call->site->jobs->lock);
    json_t *list = json_array();
    for (const GList *item = call->site->jobs->list.head; item; item = item->next)
        json_array_append_new(list, job_json(call->site, item->data));
    return json_pack("{so}", "jobs", list);
}

json_t *route_job(Call *call, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&call->site->jobs->lock);
    uint64_t from = 0;
    const Job *job = find_job(call, error);
    if (!job || !call_number(call, "from", 0, INT64_MAX, &from, error))
        return NULL;
    bool skipped = false;
    g_autofree char *output = output_read(job->output, &from, job->has_ended, &skipped);
    json_t *reply = job_json(call->site, job);
    json_put(reply, "output", json_string(output));
    json_put(reply, "next", json_of_count(from));
    json_put(reply, "skipped", json_boolean(skipped));
    return reply;
}

static bool answer_question(Job *job, const Call *call, GError **error)
{
    const char *answer = json_string_value(json_object_get(call->body, "answer"));
    if (!job->question ||
        json_integer_value(json_object_get(call->body, "question")) != job->question_count)
        return refuse(error, REFUSAL_CONFLICT,
                      "that question is no longer open; wait for the next, or start again");
    if (answer && (strpbrk(answer, "\r\n") || strlen(answer) > ANSWER_MAX_SIZE))
        return fail(error, ERROR_USAGE, "ssh cannot take that; answer in one line of %d bytes",
                    ANSWER_MAX_SIZE);
    g_clear_pointer(&job->question, g_free);
    /* Declined, ssh would ask again, and try an empty password that counts against the account. */
    if (!answer && !job->is_confirmation) {
        cancel(job);
        return true;
    }
    return askpass_answer(job->askpass, answer) ||
           fail(error, ERROR_FAILED, "ssh did not take the answer; start again");
}

json_t *route_answer_job(Call *call, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&call->site->jobs->lock);
    Job *job = find_job(call, error);
    return job && answer_question(job, call, error) ? job_json(call->site, job) : NULL;
}

json_t *route_cancel_job(Call *call, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&call->site->jobs->lock);
    Job *job = find_job(call, error);
    if (job && !job->has_ended && job->has_recording) {
        refuse(error, REFUSAL_CONFLICT, "the collection has begun; stop it instead");
        return NULL;
    }
    if (job && !job->has_ended)
        cancel(job);
    return job ? job_json(call->site, job) : NULL;
}
