#include "query/carry.h"

#include "format/error.h"

static Key name_key(Key key)
{
    return key == KEY_TID ? KEY_THREAD : key == KEY_PID ? KEY_PROCESS : key;
}

static KeyValue value_of(const Profile *profile, Key key, ThreadIndex thread)
{
    return key_value(profile, key, key_id_of_context(profile, key, (Context){thread, 0, 0}));
}

static uint64_t number_of(const Profile *profile, Key key, ThreadIndex thread)
{
    return value_of(profile, key_table[key].implies, thread).number;
}

typedef enum { BEARERS_NONE, BEARERS_ONE, BEARERS_SEVERAL } Bearers;

static Bearers find_bearers(const Profile *profile, Key key, const char *name)
{
    ThreadIndex first = NO_INDEX;
    for (ThreadIndex i = 0; i < profile->thread_count; i++) {
        if (g_strcmp0(value_of(profile, key, i).text, name) != 0)
            continue;
        if (first == NO_INDEX)
            first = i;
        else if (number_of(profile, key, i) != number_of(profile, key, first))
            return BEARERS_SEVERAL;
    }
    return first == NO_INDEX ? BEARERS_NONE : BEARERS_ONE;
}

/* One number has several names where it ran several programs. */
static bool add_names(Query *query, const Profile *origin, Key key, Filter filter)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (ThreadIndex i = 0; i < origin->thread_count; i++) {
        KeyValue name = value_of(origin, key, i);
        if (number_of(origin, key, i) != filter.number || !name.known ||
            !g_hash_table_add(names, (char *)name.text))
            continue;
        Filter named = {filter.key, filter.negated, g_strdup(name.text), UINT64_MAX,
                        .is_carried = true};
        g_array_append_val(query->filters, named);
    }
    return g_hash_table_size(names);
}

bool carry_filters(Query *query, const Profile *origin, const char *shown_as, GError **error)
{
    for (guint i = query->filters ? query->filters->len : 0; i-- > 0;) {
        Filter filter = g_array_index(query->filters, Filter, i);
        Key key = name_key(filter.key);
        if ((key != KEY_THREAD && key != KEY_PROCESS) || filter.number == UINT64_MAX)
            continue;
        if (key == filter.key && find_bearers(origin, key, filter.value) != BEARERS_NONE) {
            /* A name made of digits, which must not be read as a number in another run. */
            g_array_index(query->filters, Filter, i).number = UINT64_MAX;
            continue;
        }
        if (!add_names(query, origin, key, filter))
            return fail(error, ERROR_USAGE,
                        "%s has no %s %s with a name to find it by in the other runs; give a "
                        "number from that result, or a name",
                        shown_as, key_table[key].name, filter.value);
        g_array_remove_index(query->filters, i);
    }
    return true;
}

bool carry_matches(const Filter *filter, const Profile *run, ThreadIndex thread)
{
    return strcmp(value_of(run, name_key(filter->key), thread).text, filter->value) == 0;
}

static const Filter *find_carried(const Query *query, const Profile *run, Bearers bearers)
{
    for (guint i = 0; query->filters && i < query->filters->len; i++) {
        const Filter *filter = &g_array_index(query->filters, Filter, i);
        if (filter->is_carried &&
            find_bearers(run, name_key(filter->key), filter->value) == bearers)
            return filter;
    }
    return NULL;
}

bool carry_check(const Query *query, const Profile *run, const char *shown_as, GError **error)
{
    const Filter *absent = find_carried(query, run, BEARERS_NONE);
    return !absent || fail(error, ERROR_USAGE,
                           "%s has no %s named '%s', so the runs cannot be filtered alike; remove "
                           "that filter, or filter by module or function",
                           shown_as, key_table[name_key(absent->key)].name, absent->value);
}

bool carry_takes_namesakes(const Query *query, const Profile *run)
{
    return find_carried(query, run, BEARERS_SEVERAL);
}
