#include "query/query.h"

#include <math.h>

#include "format/error.h"

static void filter_clear(void *filter)
{
    g_free(((Filter *)filter)->value);
}

void query_clear(Query *query)
{
    g_clear_pointer(&query->filters, g_array_unref);
}

static uint64_t parse_number(const char *text, bool hexadecimal)
{
    if (hexadecimal && g_ascii_strncasecmp(text, "0x", 2) == 0)
        text += 2;
    guint64 number = UINT64_MAX;
    g_ascii_string_to_unsigned(text, hexadecimal ? 16 : 10, 0, UINT64_MAX, &number, NULL);
    return number;
}

bool query_add_filter(Query *query, const char *text, GError **error)
{
    const char *equals = strchr(text, '=');
    if (!equals || !equals[1])
        return fail(error, ERROR_USAGE,
                    "the filter '%s' is not KEY=VALUE or KEY!=VALUE; write it as in "
                    "module=libc.so.6",
                    text);
    bool negated = equals > text && equals[-1] == '!';
    g_autofree char *word = g_strstrip(g_strndup(text, equals - text - negated));
    unsigned key = 0;
    if (!WORD_CHOOSE(word, key_table, "filter key", &key, error))
        return false;

    ValueType type = key_table[key].type;
    g_autofree char *value = g_strstrip(g_strdup(equals + 1));
    uint64_t number = parse_number(value, type == VALUE_ADDRESS);
    if (number == UINT64_MAX && (type == VALUE_NUMBER || type == VALUE_ADDRESS) &&
        strcmp(value, key_absent_text(key)) != 0)
        return fail(error, ERROR_USAGE,
                    "the filter '%s' needs one number; repeat the filter to give several", text);
    if (!query->filters) {
        query->filters = g_array_new(false, false, sizeof(Filter));
        g_array_set_clear_func(query->filters, filter_clear);
    }
    Filter filter = {key, negated, g_steal_pointer(&value), .number = number};
    g_array_append_val(query->filters, filter);
    return true;
}

/* Leaves `ns` alone for an open end. */
static bool parse_time(char *text, uint64_t *ns)
{
    if (!*g_strstrip(text))
        return true;
    char *unit = NULL;
    double number = g_ascii_strtod(text, &unit);
    double scale = word_is(unit, "ms") ? 1e6 : !*unit || word_is(unit, "s") ? 1e9 : 0;
    if (unit == text || scale == 0 || !(number >= 0 && number * scale < 1e18))
        return false;
    *ns = (uint64_t)llround(number * scale);
    return true;
}

bool query_set_time_range(Query *query, const char *text, GError **error)
{
    g_auto(GStrv) ends = g_strsplit(text, ":", 3);
    query->from_ns = 0;
    query->to_ns = NO_TIME;
    if (g_strv_length(ends) != 2 || !parse_time(ends[0], &query->from_ns) ||
        !parse_time(ends[1], &query->to_ns))
        return fail(error, ERROR_USAGE,
                    "the time range '%s' is not A:B; give seconds since the start, as in 0.5:2, "
                    "3: or :250ms",
                    text);
    if (query->from_ns >= query->to_ns)
        return fail(error, ERROR_USAGE, "the time range '%s' is empty; give the earlier time first",
                    text);
    query->has_time_range = query->from_ns > 0 || query->to_ns != NO_TIME;
    return true;
}

TimeSpan query_span(const Query *query, const Profile *profile)
{
    if (!query->has_time_range)
        return (TimeSpan){0, profile->elapsed_ns};
    return (TimeSpan){MIN(query->from_ns, profile->elapsed_ns),
                      MIN(query->to_ns, profile->elapsed_ns)};
}

const char *const call_stack_mode_names[] = {
    [STACKS_ALL] = "all",
    [STACKS_USER_ONLY] = "user-only",
    [STACKS_USER_PLUS_ONE] = "user-plus-one",
};

bool query_set_call_stack_mode(Query *query, const char *text, GError **error)
{
    unsigned mode = 0;
    if (!WORD_CHOOSE(text, call_stack_mode_names, "call stack mode", &mode, error))
        return false;
    query->call_stack_mode = mode;
    return true;
}

char *query_describe(const Query *query)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned i = 0; query->filters && i < query->filters->len; i++) {
        const Filter *filter = &g_array_index(query->filters, Filter, i);
        g_string_append_printf(text, ", %s%s=%s", key_table[filter->key].name,
                               filter->negated ? "!" : "", filter->value);
    }
    if (query->has_time_range) {
        g_string_append_printf(text, ", time from %g s", (double)query->from_ns / 1e9);
        if (query->to_ns != NO_TIME)
            g_string_append_printf(text, " to %g s", (double)query->to_ns / 1e9);
    }
    return text->len ? g_strdup(text->str + 2) : NULL;
}

bool query_goes_on(const Query *query, GError **error)
{
    if (query->cancelled && atomic_load_explicit(query->cancelled, memory_order_relaxed))
        return fail(error, ERROR_CANCELLED, "the query was cancelled; ask again for its answer");
    return true;
}

bool grouping_has(const Grouping *grouping, Key key)
{
    for (unsigned i = 0; i < grouping->count; i++) {
        if (grouping->keys[i] == key)
            return true;
    }
    return false;
}

static void grouping_append(Grouping *grouping, Key key)
{
    if (!grouping_has(grouping, key))
        grouping->keys[grouping->count++] = key;
}

void grouping_add(Grouping *grouping, Key key)
{
    if (key == KEY_LINE) /* reads as file:line */
        grouping_append(grouping, KEY_SOURCE_FILE);
    grouping_append(grouping, key);
    grouping_append(grouping, key_table[key].implies);
}

bool grouping_parse(Grouping *grouping, const char *text, GError **error)
{
    g_auto(GStrv) words = g_strsplit(*text ? text : ",", ",", -1);
    for (char **word = words; *word; word++) {
        unsigned key = 0;
        if (!word_choose(g_strstrip(*word), key_table, sizeof *key_table, KEY_COUNT, "grouping key",
                         &key, error))
            return false;
        grouping_add(grouping, key);
    }
    return true;
}
