#include "format/shell_words.h"

#include <stdbool.h>
#include <string.h>

char *shell_word(const char *word)
{
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+,-./:=@_";
    return !*word || word[strspn(word, plain)] ? g_shell_quote(word) : g_strdup(word);
}

void shell_append_word(GString *line, const char *word)
{
    g_autofree char *quoted = shell_word(word);
    g_string_append_printf(line, "%s%s", line->len ? " " : "", quoted);
}

void shell_append_option(GString *line, const char *flag, const char *value)
{
    if (!value)
        return;
    shell_append_word(line, flag);
    shell_append_word(line, value);
}

char *shell_line(const char *const *words)
{
    GString *line = g_string_new(NULL);
    for (; *words; words++)
        shell_append_word(line, *words);
    return g_string_free(line, false);
}
