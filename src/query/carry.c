#include "query/carry.h"

#include "format/error.h"

/* `key` is KEY_THREAD or KEY_PROCESS. */
static KeyValue name_of(const Profile *profile, Key key, ThreadIndex thread)
{
    return key_value(profile, key, key_id_of_context(profile, key, (Context){thread, 0, 0}));
}

static uint64_t number_of(const Profile *profile, Key key, ThreadIndex thread)
{
    return name_of(profile, key_table[key].implies, thread).number;
}

typedef enum { BEARERS_NONE, BEARERS_ONE, BEARERS_SEVERAL } Bearers;

static Bearers find_bearers(const Profile *profile, Key key, const char *name)
{
    ThreadIndex first = NO_INDEX;
    for (ThreadIndex i = 0; i < profile->thread_count; i++) {
        if (g_strcmp0(name_of(profile, key, i).text, name) != 0)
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
        KeyValue name = name_of(origin, key, i);
        if (number_of(origin, key, i) != filter.number || !name.known ||
            !g_hash_table_add(names, (char *)name.text))
            continue;
        Filter named = {key, filter.negated, g_strdup(name.text), UINT64_MAX, .is_carried = true};
        g_array_append_val(query->filters, named);
    }
    return g_hash_table_size(names);
}

bool carry_filters(Query *query, const Profile *origin, const char *shown_as, GError **error)
{
    for (guint i = query->filters ? query->filters->len : 0; i-- > 0;) {
        Filter filter = g_array_index(query->filters, Filter, i);
        Key key = filter.key == KEY_TID   ? KEY_THREAD
                  : filter.key == KEY_PID ? KEY_PROCESS
                                          : filter.key;
        if ((key != KEY_THREAD && key != KEY_PROCESS) || filter.number == UINT64_MAX)
            continue;
        if (key == filter.key && find_bearers(origin, key, filter.value) != BEARERS_NONE) {
            /* A name made of digits, which must not be read as a number in another run. */
            g_array_index(query->filters, Filter, i).number = UINT64_MAX;
            continue;
        }
        if (!add_names(query, origin, key, filter))
            return fail(
                error, ERROR_USAGE,
                "%s %s has no name in %s to find it by in the other runs; remove its filter, or "
                "give a name",
                key_table[key].name, filter.value, shown_as);
        g_array_remove_index(query->filters, i);
    }
    return true;
}

static const Filter *find_carried(const Query *query, const Profile *run, Bearers bearers)
{
    for (guint i = 0; query->filters && i < query->filters->len; i++) {
        const Filter *filter = &g_array_index(query->filters, Filter, i);
        if (filter->is_carried && find_bearers(run, filter->key, filter->value) == bearers)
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
                           shown_as, key_table[absent->key].name, absent->value);
}

bool carry_takes_namesakes(const Query *query, const Profile *run)
{
    return find_carried(query, run, BEARERS_SEVERAL);
}
