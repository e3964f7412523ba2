#include "query/names.h"

#include "format/error.h"
#include "format/shell_words.h"

static bool is_printable(gunichar character)
{
    GUnicodeType type = g_unichar_type(character);
    return type != G_UNICODE_CONTROL && type != G_UNICODE_FORMAT &&
           type != G_UNICODE_LINE_SEPARATOR && type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

void name_append_printable(GString *out, const char *text, bool ascii_only)
{
    while (*text) {
        const char *start = text;
        while (g_ascii_isprint(*text))
            text++;
        g_string_append_len(out, start, text - start);
        if (!*text)
            break;
        gunichar character = g_utf8_get_char_validated(text, -1);
        if (character < 0x80 || !g_unichar_validate(character)) {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
            continue;
        }
        if (ascii_only || !is_printable(character))
            g_string_append_printf(out, character > 0xffff ? "\\U%08x" : "\\u%04x", character);
        else
            g_string_append_unichar(out, character);
        text = g_utf8_next_char(text);
    }
}

/* The '>' that closes the '<' at `open`, or NULL. */
static const char *find_closing_bracket(const char *open)
{
    int brackets = 0;
    int parentheses = 0;
    for (const char *at = open; *at; at++) {
        parentheses += (*at == '(') - (*at == ')');
        if (parentheses > 0)
            continue;
        brackets += *at == '<';
        if (*at == '>' && at[-1] != '-' && --brackets == 0)
            return at;
    }
    return NULL;
}

char *name_fold_templates(const char *name, const char *ellipsis)
{
    GString *out = g_string_new(NULL);
    for (const char *at = name; *at; at++) {
        g_string_append_c(out, *at);
        /* Arguments follow a name. Rust's <T as Trait>::f and C++'s operator< do not. */
        if (*at != '<' || at == name || strchr(":<({", at[-1]) ||
            g_str_has_suffix(out->str, "operator<"))
            continue;
        const char *close = find_closing_bracket(at);
        if (!close) {
            g_string_append(out, at + 1);
            break;
        }
        enum { SHORT_ARGUMENTS = 8 }; /* <double> says more than an ellipsis, in little more room */
        if (close - at - 1 > SHORT_ARGUMENTS) {
            g_string_append(out, ellipsis);
            at = close - 1;
        }
    }
    return g_string_free(out, false);
}

static bool folds_to(const char *name, const char *ellipsis, const char *typed)
{
    if (!strstr(typed, ellipsis))
        return false;
    g_autofree char *folded = name_fold_templates(name, ellipsis);
    return strcmp(folded, typed) == 0;
}

bool function_is_called(const ProfileFunction *function, const char *typed)
{
    return strcmp(function->name, typed) == 0 || strcmp(function->full_name, typed) == 0 ||
           folds_to(function->name, "…", typed) || folds_to(function->name, "...", typed);
}

bool path_is_called(const char *path, const char *typed)
{
    if (g_str_has_prefix(typed, "./"))
        typed += 2;
    if (!g_str_has_suffix(path, typed))
        return false;
    size_t start = strlen(path) - strlen(typed);
    return start == 0 || path[start - 1] == '/';
}

enum { MAX_SUGGESTIONS = 5, MAX_TYPED = 128 };

/* The fewest edits that make `typed` a part of `name`, whatever the letter case. */
static unsigned edits_to_fit(const char *typed, size_t length, const char *name)
{
    unsigned edits[MAX_TYPED + 1];
    for (unsigned i = 0; i <= length; i++)
        edits[i] = i;
    unsigned fewest = length;
    for (; *name; name++) {
        unsigned diagonal = 0;
        for (size_t i = 1; i <= length; i++) {
            unsigned swap = diagonal + (g_ascii_tolower(typed[i - 1]) != g_ascii_tolower(*name));
            diagonal = edits[i];
            edits[i] = MIN(swap, MIN(edits[i], edits[i - 1]) + 1);
        }
        fewest = MIN(fewest, edits[length]);
    }
    return fewest;
}

typedef struct {
    const char *name;
    unsigned edits;
} Suggestion;

static int compare_suggestions(const void *left, const void *right)
{
    const Suggestion *a = left, *b = right;
    if (a->edits != b->edits)
        return a->edits < b->edits ? -1 : 1;
    size_t length_a = strlen(a->name), length_b = strlen(b->name);
    return length_a != length_b ? (length_a < length_b ? -1 : 1) : strcmp(a->name, b->name);
}

char *names_suggest(const GPtrArray *names, const char *typed)
{
    size_t length = MIN(strlen(typed), MAX_TYPED);
    g_autoptr(GArray) near = g_array_new(false, false, sizeof(Suggestion));
    for (unsigned i = 0; i < names->len; i++) {
        Suggestion one = {names->pdata[i], edits_to_fit(typed, length, names->pdata[i])};
        if (one.edits <= length / 3)
            g_array_append_val(near, one);
    }
    g_array_sort(near, compare_suggestions);
    g_autoptr(GString) text = g_string_new(NULL);
    const char *last = "";
    for (unsigned i = 0, shown = 0; i < near->len && shown < MAX_SUGGESTIONS; i++) {
        const char *name = g_array_index(near, Suggestion, i).name;
        /* Beside a name that holds what was typed, those that only look like it are noise. */
        if (g_array_index(near, Suggestion, i).edits && !g_array_index(near, Suggestion, 0).edits)
            break;
        if (strcmp(name, last) == 0)
            continue;
        g_autofree char *folded = name_fold_templates(name, "...");
        g_string_append(text, shown++ ? ", '" : "'");
        name_append_printable(text, folded, false);
        g_string_append_c(text, '\'');
        last = name;
    }
    return text->len ? g_strdup(text->str) : NULL;
}

/* The one name that is `typed` within some scope, or NULL. */
static const char *find_scoped_name(const Profile *profile, const char *typed)
{
    g_autofree char *ending = g_strconcat("::", typed, NULL);
    const char *found = NULL;
    for (FunctionIndex i = 0; i < profile->function_count; i++) {
        const char *name = profile->functions[i].name;
        if (!g_str_has_suffix(name, ending))
            continue;
        if (found && strcmp(found, name) != 0)
            return NULL;
        found = name;
    }
    return found;
}

static bool mark_functions(const Profile *profile, const char *typed, bool *marks)
{
    bool any = false;
    for (FunctionIndex i = 0; typed && i < profile->function_count; i++) {
        marks[i] = function_is_called(&profile->functions[i], typed);
        any |= marks[i];
    }
    return any;
}

bool *functions_find(const Profile *profile, const char *typed, GError **error)
{
    g_autofree bool *marks = g_new0(bool, profile->function_count);
    if (mark_functions(profile, typed, marks) ||
        mark_functions(profile, find_scoped_name(profile, typed), marks))
        return g_steal_pointer(&marks);

    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (FunctionIndex i = 0; i < profile->function_count; i++)
        g_ptr_array_add(names, (char *)profile->functions[i].name);
    g_autofree char *near = names_suggest(names, typed);
    if (near)
        fail(error, ERROR_MISSING, "no function '%s' is on any stack; did you mean %s?", typed,
             near);
    else
        fail(error, ERROR_MISSING,
             "no function '%s' is on any stack; `sonde report hotspots` lists those that are",
             typed);
    return NULL;
}

static void append_narrowing(GString *command, const Query *query)
{
    /* Another mode hides the frames that such a filter has chosen. */
    bool drops_frames = !query->call_stack_mode && strstr(command->str, " --call-stack-mode ");
    for (guint i = 0; query->filters && i < query->filters->len; i++) {
        const Filter *filter = &g_array_index(query->filters, Filter, i);
        g_autofree char *text = g_strconcat(key_table[filter->key].name,
                                            filter->negated ? "!=" : "=", filter->value, NULL);
        if (!drops_frames || !key_is_of_frame(filter->key))
            shell_append_option(command, "--filter", text);
    }
    if (query->has_time_range)
        g_string_append_printf(command, " --time %.15g:", (double)query->from_ns / 1e9);
    if (query->has_time_range && query->to_ns != NO_TIME)
        g_string_append_printf(command, "%.15g", (double)query->to_ns / 1e9);
}

char *report_command(const char *name, const char *result, const Query *query, const char *function)
{
    GString *command = g_string_append(g_string_new("sonde report "), name);
    g_autofree char *folded = function ? name_fold_templates(function, "...") : NULL;
    shell_append_option(command, "-r", result);
    append_narrowing(command, query);
    shell_append_option(command, "--function", folded);
    return g_string_free(command, false);
}

bool text_looks_like_formula(const char *text)
{
    char first = text[strspn(text, " \t")];
    return first && strchr("=+-@", first);
}
