#include "server/configuration.h"

#include "format/messages.h"
#include "format/shell_words.h"
#include "query/keys.h"
#include "query/metrics.h"
#include "server/allowed_targets.h"
#include "server/routes.h"
#include "server/store.h"

typedef struct {
    const char *name;
    const char *title;
    const char *description;
} Choice;

static const Choice samplers[] = {
    {"auto", "Automatic", "The best of these that works on the target."},
    {"software", "User-Mode Sampling",
     "Samples on the CPU clock, or with ptrace where perf events are denied. Needs no hardware "
     "counters."},
    {"hardware", "Hardware Event-Based Sampling",
     "Samples on the CPU's own counters, and adds cycles per instruction."},
};

static const char *const scopes[] = {
    [SCOPE_LAUNCH] = "launch", [SCOPE_ATTACH] = "attach", [SCOPE_SYSTEM] = "system"};

typedef enum { TEXT, TEXTS, NUMBER, SWITCH } MemberType;
typedef enum { PART_OTHER, PART_WHERE, PART_JOB, PART_RANKS, PART_HOW, PART_LAUNCH } Part;

/* In the order of the command line. */
static const struct {
    const char *name;
    MemberType type;
    Part part;
    const char *flag;
} members[] = {
    {"destination", TEXT, PART_WHERE, "--target"},
    {"identity", TEXT, PART_WHERE, "--identity"},
    {"jump", TEXT, PART_WHERE, "--jump"},
    {"proxy", TEXT, PART_WHERE, "--proxy"},
    {"install_dir", TEXT, PART_WHERE, "--target-install-dir"},
    {"scheduler", TEXT, PART_JOB, "--scheduler"},
    {"scheduler_args", TEXT, PART_JOB, "--scheduler-args"},
    {"job", TEXT, PART_JOB, "--job"},
    {"ranks", TEXT, PART_RANKS, "--ranks"},
    {"interval_ms", NUMBER, PART_HOW, "--interval"},
    {"duration_s", NUMBER, PART_HOW, "--duration"},
    {"resume_after_s", NUMBER, PART_HOW, "--resume-after"},
    {"data_limit_mb", NUMBER, PART_HOW, "--data-limit"},
    {"start_paused", SWITCH, PART_HOW, "--start-paused"},
    {"exact", SWITCH, PART_HOW, "--exact"},
    {"itt", SWITCH, PART_LAUNCH, "--itt"},
    {"cwd", TEXT, PART_LAUNCH, "--cwd"},
    {"env", TEXTS, PART_LAUNCH, "--env"},
    {"pid", NUMBER, PART_OTHER, NULL},
    {"process", TEXT, PART_OTHER, NULL},
    {"scope", TEXT, PART_OTHER, NULL},
    {"program", TEXT, PART_OTHER, NULL},
    {"arguments", TEXT, PART_OTHER, NULL},
    {"analysis", TEXT, PART_OTHER, NULL},
    {"sampler", TEXT, PART_OTHER, NULL},
};

static json_t *choice_json(const Choice *choice)
{
    return json_pack("{ss ss ss}", "name", choice->name, "title", choice->title, "description",
                     choice->description);
}

json_t *analyses_json(void)
{
    json_t *list = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(analyses); i++) {
        json_t *analysis = choice_json(
                   &(Choice){analyses[i].name, analyses[i].title, analyses[i].description}),
               *choices = json_array();
        for (size_t j = 0; !analyses[i].has_no_sampler && j < G_N_ELEMENTS(samplers); j++)
            json_array_append_new(choices, choice_json(&samplers[j]));
        json_put(analysis, "samplers", choices);
        json_array_append_new(list, analysis);
    }
    return list;
}

static bool is_default(const json_t *value)
{
    return !value || json_is_null(value) || (json_is_string(value) && !json_string_length(value));
}

static const char *text_of(const json_t *configuration, const char *name)
{
    const json_t *value = json_object_get(configuration, name);
    return is_default(value) ? NULL : json_string_value(value);
}

static bool has_type(const json_t *value, MemberType type)
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (!json_is_string(json_array_get(value, i)))
            return false;
    }
    return type == TEXT     ? json_is_string(value)
           : type == TEXTS  ? json_is_array(value)
           : type == NUMBER ? json_is_number(value)
                            : json_is_boolean(value);
}

static bool check_shape(const json_t *configuration, GError **error)
{
    static const char *const type_names[] = {"text", "a list of texts", "a number",
                                             "true or false"};
    if (!json_is_object(configuration))
        return fail(error, ERROR_USAGE, "the configuration is not an object; see docs/api.md");
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)configuration, name, value)
    {
        size_t i = 0;
        while (i < G_N_ELEMENTS(members) && strcmp(members[i].name, name) != 0)
            i++;
        if (i == G_N_ELEMENTS(members))
            return fail(error, ERROR_USAGE, "a configuration has no '%.100s'; leave it out", name);
        if (!is_default(value) && !has_type(value, members[i].type))
            return fail(error, ERROR_USAGE, "'%s' has the wrong type; give %s", name,
                        type_names[members[i].type]);
    }
    return true;
}

static bool check_route(const ServerOptions *options, const json_t *configuration, GError **error)
{
    const TargetRoute route = {.destination = (char *)text_of(configuration, "destination"),
                               .identity = (char *)text_of(configuration, "identity"),
                               .jump = (char *)text_of(configuration, "jump"),
                               .proxy = (char *)text_of(configuration, "proxy"),
                               .scheduler = (char *)text_of(configuration, "scheduler"),
                               .scheduler_args = (char *)text_of(configuration, "scheduler_args"),
                               .job = (char *)text_of(configuration, "job")};
    return route_check_allowed(options, &route, error);
}

char *expand_home(const char *path)
{
    bool has_tilde = *path == '~' && (!path[1] || path[1] == '/');
    return has_tilde ? g_strconcat(g_get_home_dir(), path + 1, NULL) : g_strdup(path);
}

/* A value that stood alone could be taken for a flag, or for the "--" before the program. */
static void add_flag(GStrvBuilder *words, const char *flag, const char *value)
{
    g_autofree char *joined = g_strconcat(flag, "=", value, NULL);
    if (*value == '-')
        g_strv_builder_add(words, joined);
    else
        g_strv_builder_add_many(words, flag, value, NULL);
}

static void add_number(GStrvBuilder *words, const char *flag, const json_t *number)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    add_flag(words, flag, g_ascii_formatd(text, sizeof text, "%.10g", json_number_value(number)));
}

bool configuration_is_remote(const json_t *configuration)
{
    return text_of(configuration, "destination");
}

static char *path_of(const json_t *configuration, const char *name)
{
    const char *text = text_of(configuration, name);
    bool is_ours = strcmp(name, "identity") == 0 || !configuration_is_remote(configuration);
    return is_ours ? expand_home(text) : g_strdup(text);
}

static void add_part(GStrvBuilder *words, const json_t *configuration, Part part)
{
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++) {
        const json_t *value = json_object_get(configuration, members[i].name);
        if (members[i].part != part || is_default(value))
            continue;
        g_autofree char *text =
            json_is_string(value) ? path_of(configuration, members[i].name) : NULL;
        if (text)
            add_flag(words, members[i].flag, text);
        else if (json_is_number(value))
            add_number(words, members[i].flag, value);
        else if (json_is_true(value))
            g_strv_builder_add(words, members[i].flag);
        for (size_t j = 0; j < json_array_size(value); j++) {
            if (!is_default(json_array_get(value, j)))
                add_flag(words, members[i].flag, json_string_value(json_array_get(value, j)));
        }
    }
}

static bool add_launch(GStrvBuilder *words, const json_t *configuration, GError **error)
{
    if (!text_of(configuration, "program"))
        return fail(error, ERROR_USAGE, "there is no program to launch; choose one");
    g_autofree char *program = path_of(configuration, "program");
    /* With a word in front, the line is never empty, which the parser would refuse. */
    g_autofree char *line = g_strconcat("_ ", text_of(configuration, "arguments"), NULL);
    g_auto(GStrv) arguments = NULL;
    if (!g_shell_parse_argv(line, NULL, &arguments, NULL))
        return fail(error, ERROR_USAGE,
                    "the arguments end inside quotes or after a backslash; quote them as for a "
                    "shell");
    if (text_of(configuration, "scheduler"))
        add_part(words, configuration, PART_RANKS);
    add_part(words, configuration, PART_LAUNCH);
    g_strv_builder_add_many(words, "--", program, NULL);
    g_strv_builder_addv(words, (const char **)arguments + 1);
    return true;
}

static bool add_scope(GStrvBuilder *words, const json_t *configuration, GError **error)
{
    unsigned scope = SCOPE_LAUNCH;
    if (!WORD_CHOOSE(text_of(configuration, "scope") ?: scopes[0], scopes, "scope", &scope, error))
        return false;
    const json_t *pid = json_object_get(configuration, "pid");
    const char *process = text_of(configuration, "process");
    if (scope == SCOPE_LAUNCH)
        return add_launch(words, configuration, error);
    if (scope == SCOPE_SYSTEM)
        g_strv_builder_add(words, "--system");
    else if (!is_default(pid))
        add_number(words, "--pid", pid);
    else if (process)
        add_flag(words, "--process", process);
    else
        return fail(error, ERROR_USAGE, "there is no process to attach to; give its id or name");
    return true;
}

static bool choose_analysis(const json_t *configuration, unsigned *index, GError **error)
{
    return WORD_CHOOSE(text_of(configuration, "analysis") ?: analyses[0].name, analyses, "analysis",
                       index, error);
}

const char *configuration_analysis_code(const json_t *configuration)
{
    unsigned index = 0;
    choose_analysis(configuration, &index, NULL);
    return analyses[index].code;
}

GStrv configuration_collect_words(const ServerOptions *options, const json_t *configuration,
                                  GError **error)
{
    unsigned analysis = 0, sampler = 0;
    if (!check_shape(configuration, error) || !check_route(options, configuration, error) ||
        !choose_analysis(configuration, &analysis, error) ||
        !WORD_CHOOSE(text_of(configuration, "sampler") ?: samplers[0].name, samplers, "sampler",
                     &sampler, error))
        return NULL;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "collect", analyses[analysis].name, NULL);
    if (configuration_is_remote(configuration))
        add_part(words, configuration, PART_WHERE);
    if (text_of(configuration, "scheduler"))
        add_part(words, configuration, PART_JOB);
    if (sampler)
        add_flag(words, "--sampler", samplers[sampler].name);
    add_part(words, configuration, PART_HOW);
    return add_scope(words, configuration, error) ? g_strv_builder_end(words) : NULL;
}

GStrv configuration_check_words(const ServerOptions *options, const json_t *configuration,
                                GError **error)
{
    if (!check_shape(configuration, error) || !check_route(options, configuration, error))
        return NULL;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "doctor", "--format", "json", NULL);
    if (configuration_is_remote(configuration))
        add_part(words, configuration, PART_WHERE);
    if (text_of(configuration, "scheduler"))
        add_part(words, configuration, PART_JOB);
    return g_strv_builder_end(words);
}

char *command_line_of(const char *const *words)
{
    g_autofree char *rest = shell_line(words);
    return g_strconcat("sonde ", rest, NULL);
}

static json_t *configured_json(const ServerOptions *options, json_t *configuration)
{
    g_autoptr(GError) problem = NULL;
    g_auto(GStrv) words = configuration_collect_words(options, configuration, &problem);
    g_autofree char *command = words ? command_line_of((const char *const *)words) : NULL;
    return json_pack("{sO so so}", "configuration", configuration, "command", json_of_text(command),
                     "problem", json_of_text(problem ? problem->message : NULL));
}

json_t *route_configuration(Call *call, GError **error)
{
    g_autofree char *directory = call_project(call, error);
    g_autoptr(Json) project = directory ? project_read(directory, error) : NULL;
    g_autoptr(Json) none = json_object();
    json_t *saved = json_object_get(project, "configuration");
    return project ? configured_json(&call->site->options, json_is_object(saved) ? saved : none)
                   : NULL;
}

json_t *route_save_configuration(Call *call, GError **error)
{
    g_autofree char *directory = call_project(call, error);
    json_t *configuration = json_object_get(call->body, "configuration");
    if (!directory || !check_shape(configuration, error) ||
        !project_update(directory, json_pack("{sO}", "configuration", configuration), error))
        return NULL;
    return configured_json(&call->site->options, configuration);
}
