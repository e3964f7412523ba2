/* What to ask of a profile: which samples, how their stacks are shown, and what makes a row. */
#pragma once

#include <stdatomic.h>

#include "query/keys.h"

typedef struct {
    Key key; /* a frame's key is matched against the innermost frame that is shown */
    bool negated;
    char *value;
    uint64_t number; /* `value` as a number, or UINT64_MAX */
    bool is_carried; /* the name of a thread or process that was chosen by number; see carry.h */
} Filter;

typedef enum { STACKS_ALL, STACKS_USER_ONLY, STACKS_USER_PLUS_ONE } CallStackMode;
extern const char *const call_stack_mode_names[STACKS_USER_PLUS_ONE + 1];

/* Start from {0}, which selects everything. */
typedef struct {
    GArray *filters; /* of Filter: OR within a key, AND across keys; may be NULL */
    bool has_time_range;
    uint64_t from_ns;
    uint64_t to_ns;     /* not included */
    const char *event;  /* the one event to show, or NULL for the metrics of the analysis */
    const char *metric; /* the key of the one of those to put first, or NULL */
    const struct Analysis *analysis; /* whose metrics to show, or NULL for the profile's */
    bool no_inline;
    CallStackMode call_stack_mode;
    const atomic_bool *cancelled; /* once set, work fails with ERROR_CANCELLED; may be NULL */
} Query;

void query_clear(Query *query);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Query, query_clear)

/* These read what a user typed, and fail with ERROR_USAGE. */
bool query_add_filter(Query *query, const char *text, GError **error); /* KEY=VALUE, KEY!=VALUE */
bool query_set_time_range(Query *query, const char *text, GError **error); /* A:B */
bool query_set_call_stack_mode(Query *query, const char *text, GError **error);

typedef struct {
    uint64_t from_ns;
    uint64_t to_ns;
} TimeSpan;

/* The part of the run that the time range selects. It is empty where that lies past the end. */
TimeSpan query_span(const Query *query, const Profile *profile);

/* The filters and the time range in words, or NULL where there are none. */
char *query_describe(const Query *query);

/* Fails if the query has been cancelled. */
bool query_goes_on(const Query *query, GError **error);

/* Start from {0}. */
typedef struct {
    Key keys[KEY_COUNT];
    unsigned count;
} Grouping;

/* Adds `key` and the key that it implies, unless they are there. */
void grouping_add(Grouping *grouping, Key key);
bool grouping_has(const Grouping *grouping, Key key);
/* Adds KEY,KEY,... Fails with ERROR_USAGE. */
bool grouping_parse(Grouping *grouping, const char *text, GError **error);
