#include "query/filters.h"

#include "query/carry.h"
#include "query/names.h"

typedef struct {
    const Profile *profile;
    const Filter *filters;
    unsigned count;
    bool *matched;      /* by filter: its value occurs somewhere */
    ThreadIndex thread; /* that filter_threads is at */
} Matcher;

/* A task takes in those that are nested in it, and so do its kin. */
static bool is_in_nesting(const Labels *labels, const Filter *filter)
{
    g_autofree char *all =
        g_strconcat(NESTING_SEPARATOR, labels->values[LABEL_NESTING], NESTING_SEPARATOR, NULL);
    g_autofree char *one = g_strconcat(NESTING_SEPARATOR, key_table[filter->key].name, " ",
                                       filter->value, NESTING_SEPARATOR, NULL);
    return strstr(all, one);
}

static bool filter_matches(const Profile *profile, const Filter *filter, KeyId id)
{
    if (key_is_label(filter->key) && is_in_nesting(&profile->labels[id], filter))
        return true;
    KeyValue value = key_value(profile, filter->key, id);
    if (!value.known)
        return strcmp(filter->value, key_absent_text(filter->key)) == 0;
    bool same_text = strcmp(value.text, filter->value) == 0;
    switch (filter->key) {
    case KEY_FUNCTION:
    case KEY_STACK:
        return function_is_called(&profile->functions[id], filter->value);
    case KEY_MODULE:
        return same_text || path_is_called(profile->modules[id].source.path ?: "", filter->value);
    case KEY_SOURCE_FILE:
        return path_is_called(value.text, filter->value);
    case KEY_THREAD:
        return same_text || profile->threads[id].tid == filter->number;
    case KEY_PROCESS:
        return same_text || profile->processes[id].pid == filter->number;
    default:
        return *value.text ? same_text : value.number == filter->number;
    }
}

/* Which of a key's filters a value, or a stack of values, has met. */
enum { MET_WANTED = 1, MET_REFUSED = 2 };

static uint8_t filters_met(Matcher *matcher, Key key, KeyId id)
{
    uint8_t met = 0;
    for (unsigned i = 0; i < matcher->count; i++) {
        const Filter *filter = &matcher->filters[i];
        if (filter->key == key &&
            (filter->is_carried ? carry_matches(filter, matcher->profile, matcher->thread)
                                : filter_matches(matcher->profile, filter, id))) {
            matcher->matched[i] = true;
            met |= filter->negated ? MET_REFUSED : MET_WANTED;
        }
    }
    return met;
}

/* What a value must have met to pass. */
static uint8_t filters_needed(const Matcher *matcher, Key key)
{
    for (unsigned i = 0; i < matcher->count; i++) {
        if (matcher->filters[i].key == key && !matcher->filters[i].negated)
            return MET_WANTED;
    }
    return 0;
}

static bool *all_passing(size_t count)
{
    return memset(g_new(bool, count + 1), true, count);
}

static void filter_threads(Matcher *matcher, Key key, bool *passes)
{
    uint8_t needed = filters_needed(matcher, key);
    for (ThreadIndex i = 0; i < matcher->profile->thread_count; i++) {
        KeyId id = key_id_of_context(matcher->profile, key, (Context){i, UINT16_MAX, 0});
        matcher->thread = i;
        passes[i] &= filters_met(matcher, key, id) == needed;
    }
}

static bool *filter_cpus(Matcher *matcher)
{
    uint8_t needed = filters_needed(matcher, KEY_CPU);
    bool *passes = g_new(bool, UINT16_MAX + 1);
    for (KeyId cpu = 0; cpu <= UINT16_MAX; cpu++)
        passes[cpu] = filters_met(matcher, KEY_CPU, cpu < UINT16_MAX ? cpu : NO_INDEX) == needed;
    return passes;
}

static void filter_labels(Matcher *matcher, Key key, bool *passes)
{
    uint8_t needed = filters_needed(matcher, key);
    for (LabelsIndex i = 0; i < matcher->profile->labels_count; i++)
        passes[i] &= filters_met(matcher, key, i) == needed;
}

typedef struct {
    Key key;
    uint8_t *by_frame; /* what each has met */
} FrameTest;

enum { NOT_ASKED = 0xff };

static uint8_t frame_met(Matcher *matcher, FrameTest test, LocationIndex location, uint32_t frame)
{
    if (test.by_frame[frame] == NOT_ASKED || test.key == KEY_ADDRESS)
        test.by_frame[frame] = filters_met(
            matcher, test.key, key_id_of_frame(matcher->profile, test.key, location, frame));
    return test.by_frame[frame];
}

/* Frames that the view hides count too, so that one can ask which of one's lines call malloc. */
static void filter_whole_stacks(Matcher *matcher, FrameTest test, uint8_t *met)
{
    const Profile *profile = matcher->profile;
    for (StackIndex i = WALK_END_LIMIT; i < profile->stack_count; i++) {
        const ProfileStack *stack = &profile->stacks[i];
        const ProfileLocation *location = &profile->locations[stack->location];
        met[i] = met[stack->parent];
        for (uint32_t depth = 0; depth < location->frame_count; depth++)
            met[i] |= frame_met(matcher, test, stack->location, location->first_frame + depth);
    }
}

static void filter_innermost(Matcher *matcher, FrameTest test, const StackView *view, uint8_t *met)
{
    g_autofree uint8_t *by_node = g_new0(uint8_t, view->node_count);
    for (ViewIndex i = WALK_END_LIMIT; i < view->node_count; i++)
        by_node[i] = frame_met(matcher, test, view->nodes[i].location, view->nodes[i].frame);
    for (StackIndex i = 0; i < matcher->profile->stack_count; i++)
        met[i] = by_node[view->innermost[i]];
}

static void filter_stacks(Matcher *matcher, Key key, const StackView *view, bool *passes)
{
    const Profile *profile = matcher->profile;
    g_autofree uint8_t *met = g_new0(uint8_t, profile->stack_count + 1);
    g_autofree uint8_t *by_frame = g_malloc(profile->frame_count + 1);
    memset(by_frame, NOT_ASKED, profile->frame_count);
    if (key == KEY_STACK)
        filter_whole_stacks(matcher, (FrameTest){key, by_frame}, met);
    else
        filter_innermost(matcher, (FrameTest){key, by_frame}, view, met);
    uint8_t needed = filters_needed(matcher, key);
    for (StackIndex i = 0; i < profile->stack_count; i++)
        passes[i] &= met[i] == needed;
}

static uint32_t count_names(const Profile *profile, Key key)
{
    const uint32_t counts[KEY_COUNT + 1] = {
        [KEY_FUNCTION] = profile->function_count, [KEY_STACK] = profile->function_count,
        [KEY_MODULE] = profile->module_count,     [KEY_SOURCE_FILE] = profile->source_file_count,
        [KEY_THREAD] = profile->thread_count,     [KEY_PROCESS] = profile->process_count,
        [KEY_PROGRAM] = profile->process_count,   [KEY_HOST] = profile->stream_count,
    };
    return key_is_label(key) ? profile->labels_count : counts[key];
}

static char *describe_unmatched(const Selection *selection, const Filter *filter)
{
    const Profile *profile = selection->profile;
    bool hides = key_is_of_frame(filter->key) &&
                 (selection->query->no_inline || selection->query->call_stack_mode != STACKS_ALL);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (KeyId id = 0; id < count_names(profile, filter->key); id++) {
        if (hides && filter_matches(profile, filter, id))
            return g_strdup_printf("'%s' is hidden by --call-stack-mode or --no-inline; leave "
                                   "those out, or filter by stack=FUNCTION",
                                   filter->value);
        g_ptr_array_add(names, (char *)key_value(profile, filter->key, id).text);
    }
    g_autofree char *near = names_suggest(names, filter->value);
    const char *key = key_table[filter->key == KEY_STACK ? KEY_FUNCTION : filter->key].name;
    if (near)
        return g_strdup_printf("no %s matches '%s'; did you mean %s?", key, filter->value, near);
    return g_strdup_printf("no %s matches '%s'; `sonde report hotspots --group-by %s` lists them",
                           key, filter->value, key);
}

void filters_apply(Selection *selection)
{
    const Profile *profile = selection->profile;
    const GArray *filters = selection->query->filters;
    selection->thread_passes = all_passing(profile->thread_count);
    if (!filters)
        return;
    g_autofree bool *matched = g_new0(bool, filters->len);
    Matcher matcher = {profile, (const Filter *)(void *)filters->data, filters->len,
                       .matched = matched};
    bool applied[KEY_COUNT + 1] = {false};
    for (unsigned i = 0; i < matcher.count; i++) {
        Key key = matcher.filters[i].key;
        if (applied[key])
            continue;
        applied[key] = true;
        if (key == KEY_CPU) {
            selection->cpu_passes = filter_cpus(&matcher);
        } else if (key_is_label(key)) {
            if (!selection->labels_pass)
                selection->labels_pass = all_passing(profile->labels_count);
            filter_labels(&matcher, key, selection->labels_pass);
        } else if (key_is_of_frame(key) || key == KEY_STACK) {
            if (!selection->stack_passes)
                selection->stack_passes = all_passing(MAX(profile->stack_count, WALK_END_LIMIT));
            filter_stacks(&matcher, key, &selection->view, selection->stack_passes);
        } else {
            filter_threads(&matcher, key, selection->thread_passes);
        }
    }
    for (unsigned i = 0; i < matcher.count; i++) {
        if (!matched[i])
            g_ptr_array_add(selection->remarks, describe_unmatched(selection, &matcher.filters[i]));
    }
}
