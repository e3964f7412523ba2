/* Names as people type and read them. */
#pragma once

#include "query/query.h"

/* Appends `text`, with an escape for each character that could command a terminal or reorder a
 * line, for each byte that is not UTF-8 and, with `ascii_only`, for everything beyond ASCII. */
void name_append_printable(GString *out, const char *text, bool ascii_only);

/* Puts `ellipsis` in place of template arguments: std::map<...>::find. */
char *name_fold_templates(const char *name, const char *ellipsis);

/* Whether `typed` is the function's name, with or without its arguments, or as text folds it. */
bool function_is_called(const ProfileFunction *function, const char *typed);

/* Whether `typed` is `path` or its last parts. */
bool path_is_called(const char *path, const char *typed);

/* Up to five of `names` that are most like `typed`, quoted and joined, or NULL if none is. */
char *names_suggest(const GPtrArray *names, const char *typed);

/* By FunctionIndex, whether `typed` names it: overloads and namesakes all count. Where nothing has
 * that name, it may lack its scope, if that leaves one name. Else fails with near names. */
bool *functions_find(const Profile *profile, const char *typed, GError **error);

/* `sonde report NAME` for the samples that `query` selects, quoted for a shell. `result` and
 * `function` may be NULL. */
char *report_command(const char *name, const char *result, const Query *query,
                     const char *function);

/* A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first. */
bool text_looks_like_formula(const char *text);
