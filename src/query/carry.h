/* The number of a thread or process means nothing in another run, or means another thread. So a
 * comparison carries such a filter to every run by name. */
#pragma once

#include "query/query.h"

/* Replaces each number by the names that it has in `origin`. Fails with ERROR_USAGE where it has
 * none. */
bool carry_filters(Query *query, const Profile *origin, const char *shown_as, GError **error);

/* Fails with ERROR_USAGE where `run` lacks one of those names, and so would be filtered unlike the
 * others. */
bool carry_check(const Query *query, const Profile *run, const char *shown_as, GError **error);

/* A carried filter keeps its key, so that it combines with the others as the number did. */
bool carry_matches(const Filter *filter, const Profile *run, ThreadIndex thread);

/* Whether several threads or processes of `run` have one of those names. */
bool carry_takes_namesakes(const Query *query, const Profile *run);
