/* What the views of a result share: their filters, and the shapes of their replies. */
#pragma once

#include "report/view.h"
#include "server/call.h"
#include "server/snapshot.h"

/* One request for a view. */
typedef struct {
    Call *call;
    const char *directory;
    const NameHashes *hashes;
    Scope *scope;
    ReportRequest request;
    View view;
    json_t *reply;
    size_t room; /* bytes that the reply may still grow by */
} Ask;

/* Adds its members to `ask->reply`. */
typedef bool ViewHandler(Ask *ask, GError **error);

ViewHandler answer_summary, answer_timeline, answer_values;
ViewHandler answer_bottom_up, answer_top_down, answer_callers, answer_stacks, answer_flame;
ViewHandler answer_ranks, answer_spread;
ViewHandler answer_compare;
ViewHandler answer_export;
ViewHandler answer_source, answer_assembly;

json_t *view_call(Call *call, ViewHandler *handler, GError **error);

/* Takes `item`'s size from `room`, if there is that much. */
bool room_take(size_t *room, const json_t *item);
/* Takes over `item`, and appends it if there is room. */
bool ask_append(Ask *ask, json_t *array, json_t *item);

typedef struct {
    uint64_t offset;
    uint64_t limit;
} Paging;

/* Each of these fails with ERROR_USAGE. */
bool ask_paging(const Ask *ask, uint64_t usual, uint64_t most, Paging *paging, GError **error);
bool ask_switch(const Ask *ask, const char *name, bool *is_on, GError **error);
/* The one level of "group", or `usual`. */
bool ask_grouping(const Ask *ask, Key usual, Grouping *grouping, GError **error);

/* By FunctionIndex: the one of "function_id", else the hottest that meets `need`. */
bool *ask_function(Ask *ask, Need need, FunctionIndex *function, GError **error);

/* By NodeIndex of a top-down tree of functions: its mean total in the results named by "before". */
uint64_t *ask_baseline(const Ask *ask, const CallTree *tree, GError **error);

/* Fails with ERROR_MISSING, for an id that is on no selected stack. */
bool fail_unselected(const Ask *ask, GError **error);

static inline uint64_t paging_end(Paging paging, uint64_t count)
{
    return MIN(paging.offset + paging.limit, count);
}

/* Of the first metric, in its unit. */
json_t *weight_json(const Ask *ask, uint64_t weight);
void put_weights(const Ask *ask, json_t *object, const Weights *self, const Weights *total);

/* Adds the timeline's `spans` and `span_count` to the reply. */
void put_span_lanes(Ask *ask, uint32_t width);

/* As json_of_string, but cut short where it is absurdly long. */
json_t *json_of_name(const char *name);

/* `shown` are the keys that tell it from the row above it. */
char *group_label(const Ask *ask, const Groups *groups, GroupIndex group, const Grouping *shown);
/* The Frame of docs/api.md. */
json_t *frame_json(const Ask *ask, const Groups *groups, GroupIndex group, const Grouping *shown);
json_t *function_json(const Ask *ask, FunctionIndex function);

/* Whether the group's label or function holds `text`, in any letter case. */
bool group_holds_text(const Ask *ask, const Groups *groups, GroupIndex group, const Grouping *shown,
                      const char *text);
