#include "cli/kept_options.h"

#include <glib.h>
#include <stdbool.h>

#include "format/shell_words.h"

/* These say how to collect, or where to put the result, and each takes a value. */
static const char *const dropped[] = {"-r",      "--result-dir", "--sampler", "--interval",
                                      "--event", "--stack-size", NULL};
static const char *const dropped_switches[] = {"-q", "--quiet", NULL};

static void append_quoted(GString *line, const char *text, size_t length)
{
    g_autofree char *word = g_strndup(text, length);
    g_autofree char *quoted = shell_word(word);
    g_string_append(line, quoted);
}

static void append_value(GString *line, const char *flag, const char *value)
{
    const char *authority = strstr(value, "://"), *host = strrchr(value, '@');
    const char *password = authority ? strchr(authority + 1, ':') : NULL;
    if (strcmp(flag, "--env") == 0) {
        size_t length = strcspn(value, "=");
        bool is_name = strspn(value, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_") == length;
        append_quoted(line, value, length);
        g_string_append_printf(line, "=\"${%.*s:?}\"", is_name ? (int)length : -1,
                               is_name ? value : "VALUE");
    } else if (strcmp(flag, "--proxy") == 0 && password && host && password < host) {
        append_quoted(line, value, (size_t)(password + 1 - value));
        g_string_append(line, "\"${PROXY_PASSWORD:?}\"");
        append_quoted(line, host, strlen(host));
    } else {
        append_quoted(line, value, strlen(value));
    }
}

/* It nearly always comes first. A word that equals it further on is more likely a flag's value. */
static char *const *find_analysis(char *const *words, const char *analysis)
{
    char *const *found = NULL;
    for (char *const *word = words; *word && found != words; word++)
        found = g_strcmp0(*word, analysis) == 0 ? word : found;
    return found;
}

/* Every other word is kept whole, since it may be a value such as '--mem=4G'. */
static bool needs_care(const char *word)
{
    g_autofree char *flag = g_strndup(word, strcspn(word, "="));
    return g_strv_contains(dropped, flag) || strcmp(flag, "--env") == 0 ||
           strcmp(flag, "--proxy") == 0;
}

char *kept_options_quote(char *const *words, const char *analysis)
{
    GString *line = g_string_new(NULL);
    char *const *skipped = find_analysis(words, analysis);
    for (char *const *word = words; *word; word++) {
        if (word == skipped || g_strv_contains(dropped_switches, *word))
            continue;
        g_autofree char *flag =
            g_strndup(*word, needs_care(*word) ? strcspn(*word, "=") : strlen(*word));
        const char *value = (*word)[strlen(flag)] ? *word + strlen(flag) + 1 : NULL;
        bool is_dropped = g_strv_contains(dropped, flag);
        if (!value && word[1] && needs_care(flag))
            value = *++word;
        if (is_dropped)
            continue;
        g_string_append(line, line->len ? " " : "");
        append_quoted(line, flag, strlen(flag));
        if (value) {
            g_string_append_c(line, ' ');
            append_value(line, flag, value);
        }
    }
    return g_string_free(line, false);
}
