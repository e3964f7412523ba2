/* Commands as a user would type them, with quotes only where a shell needs them. */
#pragma once

#include <glib.h>

char *shell_word(const char *word);

/* Puts a space before it, unless it is the first. */
void shell_append_word(GString *line, const char *word);

/* Nothing, where `value` is NULL. */
void shell_append_option(GString *line, const char *flag, const char *value);

char *shell_line(const char *const *words);
