/* Checks tables, trees and timelines of random profiles against sums made the slow way. */
#include "format/error.h"
#include "made_profile.h"
#include "query/listing.h"
#include "query/names.h"
#include "query/pauses.h"
#include "query/timeline.h"
#include "query/utilization.h"
#include "unit.h"

enum { ROUNDS = 400 };

typedef void Check(const Selection *selection, const Grouping *grouping);

static void choose_query(GRand *random, Query *query, Grouping *grouping)
{
    static const char *const filters[] = {"function=a", "function!=b",   "module=libc.so.6",
                                          "stack=b",    "stack!=libc_x", "thread=worker",
                                          "pid=10",     "cpu=1",         "line=2"};
    for (int i = g_rand_int_range(random, 0, 3); i > 0; i--)
        assert_true(
            query_add_filter(query, filters[g_rand_int(random) % G_N_ELEMENTS(filters)], NULL));
    if (g_rand_int_range(random, 0, 3) == 0)
        assert_true(query_set_time_range(query, "50ms:0.2", NULL));
    query->no_inline = g_rand_boolean(random);
    query->call_stack_mode = g_rand_int_range(random, 0, 3);
    for (int i = g_rand_int_range(random, 1, 4); i > 0; i--)
        grouping_add(grouping, g_rand_int_range(random, 0, KEY_COUNT));
}

static void for_random_queries(Check *check)
{
    for (unsigned seed = 0; seed < ROUNDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(Made) made = made_at_random(random);
        g_auto(Query) query = {0};
        Grouping grouping = {0};
        choose_query(random, &query, &grouping);
        g_autoptr(Selection) selection = selection_new(made_profile(made), &query, NULL);
        check(selection, &grouping);
    }
}

static void assert_same(const Weights *a, const Weights *b)
{
    assert_int_equal(a->column[0], b->column[0]);
    assert_int_equal(a->samples, b->samples);
}

static void check_sums(const Selection *selection, const Grouping *grouping)
{
    g_autoptr(Table) table = table_new(selection, grouping, NULL);
    Weights sum = {0};
    for (const TableRow *row = table->rows; row < table->rows + table->count; row++) {
        weights_add(&sum, &row->self);
        assert_in_range(row->total.column[0], row->self.column[0], selection->total.column[0]);
        assert_true(row == table->rows || row[-1].self.column[0] >= row->self.column[0]);
    }
    assert_same(&sum, &selection->total);
}

static void self_adds_up_and_no_total_passes_the_whole(void **state G_GNUC_UNUSED)
{
    for_random_queries(check_sums);
}

/* Reads the profile itself, so it holds only where no frame is hidden. */
static bool stack_holds(const Profile *profile, StackIndex stack, FunctionIndex function)
{
    for (; stack >= WALK_END_LIMIT; stack = profile->stacks[stack].parent) {
        const ProfileLocation *location = &profile->locations[profile->stacks[stack].location];
        for (uint32_t i = 0; i < location->frame_count; i++) {
            if (profile->frames[location->first_frame + i].function == function)
                return true;
        }
    }
    return false;
}

static void check_totals(const Selection *selection, const Grouping *grouping G_GNUC_UNUSED)
{
    if (selection->query->no_inline || selection->query->call_stack_mode != STACKS_ALL)
        return;
    g_autoptr(Table) table = table_new(selection, &(Grouping){{KEY_FUNCTION}, 1}, NULL);
    for (const TableRow *row = table->rows; row < table->rows + table->count; row++) {
        FunctionIndex function = groups_at(table->groups, row->group)->ids[KEY_FUNCTION];
        Weights expected = {0};
        for (SelectedRow sample = {0}; selection_next(selection, &sample);) {
            if (stack_holds(selection->profile, sample.stack, function))
                weights_add_row(&expected, &sample);
        }
        assert_same(&row->total, &expected);
    }
}

static void a_total_counts_each_stack_once(void **state G_GNUC_UNUSED)
{
    for_random_queries(check_totals);
}

static void assert_tree_adds_up(const CallTree *tree, const Weights *whole)
{
    assert_same(&call_tree_at(tree, TREE_ROOT)->total, whole);
    for (NodeIndex i = 0; i < tree->nodes->len; i++) {
        const TreeNode *node = call_tree_at(tree, i);
        Weights sum = node->self;
        for (NodeIndex at = node->first_child; at != NO_INDEX;
             at = call_tree_at(tree, at)->next_sibling)
            weights_add(&sum, &call_tree_at(tree, at)->total);
        assert_same(&sum, &node->total);
    }
}

static void check_trees(const Selection *selection, const Grouping *grouping)
{
    g_autoptr(CallTree) tree = call_tree_new(selection, grouping, NULL);
    g_autoptr(CallTree) inverse = call_tree_invert(tree, NULL, 0, NULL);
    assert_tree_adds_up(tree, &selection->total);
    assert_tree_adds_up(inverse, &selection->total);
}

static void trees_add_up_both_ways(void **state G_GNUC_UNUSED)
{
    for_random_queries(check_trees);
}

static uint64_t track_sum(const Timeline *timeline, const Track *track)
{
    uint64_t sum = track->timeless;
    for (uint32_t bin = 0; bin < timeline->bin_count; bin++)
        sum += track->bins[bin];
    return sum;
}

static void check_timeline(const Selection *selection, const Grouping *grouping)
{
    g_autoptr(Timeline) timeline = timeline_new(selection, grouping, 37, 1, NULL);
    uint64_t sum = 0;
    for (unsigned i = 0; i < timeline->tracks->len; i++)
        sum += track_sum(timeline, &g_array_index(timeline->tracks, Track, i));
    assert_int_equal(sum, selection->total.column[0]);
    assert_int_equal(track_sum(timeline, &timeline->all), sum);
}

static void timelines_add_up(void **state G_GNUC_UNUSED)
{
    for_random_queries(check_timeline);
}

static uint64_t weigh(const Profile *profile, const char *filter, const char *range)
{
    g_auto(Query) query = {0};
    assert_true(!filter || query_add_filter(&query, filter, NULL));
    assert_true(!range || query_set_time_range(&query, range, NULL));
    g_autoptr(Selection) selection = selection_new(profile, &query, NULL);
    return selection->total.column[0];
}

static void a_filter_and_its_opposite_split_the_run(void **state G_GNUC_UNUSED)
{
    static const char *const pairs[][2] = {{"function=a", "function!=a"},
                                           {"stack=c<...>", "stack!=c<int, long, char>"},
                                           {"thread=11", "thread!=worker"},
                                           {"source_file=app.c", "source_file!=/nowhere/app.c"}};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(Made) made = made_at_random(random);
    const Profile *profile = made_profile(made);
    uint64_t whole = weigh(profile, NULL, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        assert_in_range(weigh(profile, pairs[i][0], NULL), 1, whole - 1);
        assert_int_equal(weigh(profile, pairs[i][0], NULL) + weigh(profile, pairs[i][1], NULL),
                         whole);
    }
    uint64_t untimed = 5 * MS;
    assert_int_equal(weigh(profile, NULL, ":0.1") + weigh(profile, NULL, "0.1:") + untimed, whole);
}

static void assert_charged_to(Made *made, CallStackMode mode, const char *expected)
{
    Query query = {.call_stack_mode = mode};
    g_autoptr(Selection) selection = selection_new(made_profile(made), &query, NULL);
    g_autoptr(Table) table = table_new(selection, &(Grouping){{KEY_FUNCTION}, 1}, NULL);
    assert_string_equal(groups_value(table->groups, table->rows->group, KEY_FUNCTION).text,
                        expected);
}

static void system_code_is_charged_to_its_caller(void **state G_GNUC_UNUSED)
{
    g_autoptr(Made) made = made_new();
    made_samples(made, MADE_CLOCK, "libc_start|main|libc_sort|compare|libc_print|libc_write", 1);
    assert_charged_to(made, STACKS_ALL, "libc_write");
    assert_charged_to(made, STACKS_USER_PLUS_ONE, "libc_print");
    assert_charged_to(made, STACKS_USER_ONLY, "compare");
}

static void paused_time_is_left_out_of_the_histogram(void **state G_GNUC_UNUSED)
{
    g_autoptr(Made) made = made_new();
    made_samples(made, MADE_CLOCK, "main", 100);
    made_interval(made, INTERVAL_PAUSE, 100 * MS, 200 * MS, "");
    made_interval(made, INTERVAL_PAUSE, 250 * MS, 150 * MS, "");
    StackIndex stack = made_stack(made, WALK_COMPLETE, "main");
    for (uint64_t i = 0; i < 100; i++)
        made_row(made, stack, i % 2, MADE_CLOCK, (401 + i / 2) * MS, MS);
    made_interval(made, INTERVAL_MARK, 480 * MS, 0, "end");
    Query query = {0};
    g_autoptr(Selection) selection = selection_new(made_profile(made), &query, NULL);
    Utilization use;
    assert_true(utilization_measure(&use, selection, NULL));
    assert_int_equal(profile_paused_ns(selection->profile, query_span(&query, selection->profile)),
                     300 * MS);
    assert_int_equal(use.span_ns, 180 * MS);
    assert_int_equal(use.level_count, 3);
    assert_memory_equal(use.elapsed_ns, ((uint64_t[]){30 * MS, 100 * MS, 50 * MS}),
                        3 * sizeof(uint64_t));
    utilization_clear(&use);
}

static void one_huge_weight_leaves_the_histogram_short(void **state G_GNUC_UNUSED)
{
    g_autoptr(Made) made = made_new();
    made_row(made, made_stack(made, WALK_COMPLETE, "main"), 0, MADE_CLOCK, MS, UINT64_C(1) << 60);
    const Query query = {0};
    g_autoptr(Selection) selection = selection_new(made_profile(made), &query, NULL);
    Utilization utilization;
    assert_true(utilization_measure(&utilization, selection, NULL));
    assert_in_range(utilization.level_count, 3, 300);
    assert_int_equal(utilization.elapsed_ns[utilization.level_count - 1], MS);
    utilization_clear(&utilization);
}

static void bands_follow_the_allowed_cpus(void **state G_GNUC_UNUSED)
{
    static const uint32_t firsts[BAND_COUNT] = {0, 1, 11, 18, 21};
    const Utilization use = {.cpus_allowed = 20};
    for (Band band = BAND_POOR; band < BAND_COUNT; band++) {
        assert_int_equal(utilization_band(&use, firsts[band]), band);
        assert_int_equal(utilization_band(&use, firsts[band] - 1), band - 1);
    }
}

static void a_deep_stack_counts_once(void **state G_GNUC_UNUSED)
{
    g_autoptr(Made) made = made_deep(50000);
    Query query = {0};
    g_autoptr(Selection) selection = selection_new(made_profile(made), &query, NULL);
    const Grouping grouping = {{KEY_FUNCTION}, 1};
    check_sums(selection, &grouping);
    check_trees(selection, &grouping);
    g_autoptr(GArray) lines = lines_weigh(selection, (bool[]){true, false}, NULL);
    assert_int_equal(lines->len, 1);
    assert_same(&g_array_index(lines, LineWeights, 0).total, &selection->total);
}

static void a_cancelled_query_fails(void **state G_GNUC_UNUSED)
{
    g_autoptr(Made) made = made_deep(1000);
    atomic_bool cancelled = false;
    Query query = {.cancelled = &cancelled};
    g_autoptr(Selection) selection = selection_new(made_profile(made), &query, NULL);
    g_autoptr(GError) error = NULL;
    cancelled = true;
    assert_null(table_new(selection, &(Grouping){{KEY_THREAD}, 1}, &error));
    assert_true(g_error_matches(error, SONDE_ERROR, ERROR_CANCELLED));
}

static void template_arguments_fold(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        {"std::map<int, std::vector<int> >::find", "std::map<...>::find"},
        {"sum<double>", "sum<double>"},
        {"operator<< <std::char_traits<char> >", "operator<< <...>"},
        {"Key::operator<", "Key::operator<"},
        {"<alloc::string::String as Display>::fmt", "<alloc::string::String as Display>::fmt"},
        {"cut<short, of its", "cut<short, of its"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *folded = name_fold_templates(cases[i][0], "...");
        assert_string_equal(folded, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(self_adds_up_and_no_total_passes_the_whole),
        cmocka_unit_test(a_total_counts_each_stack_once),
        cmocka_unit_test(trees_add_up_both_ways),
        cmocka_unit_test(timelines_add_up),
        cmocka_unit_test(a_filter_and_its_opposite_split_the_run),
        cmocka_unit_test(system_code_is_charged_to_its_caller),
        cmocka_unit_test(paused_time_is_left_out_of_the_histogram),
        cmocka_unit_test(one_huge_weight_leaves_the_histogram_short),
        cmocka_unit_test(bands_follow_the_allowed_cpus),
        cmocka_unit_test(a_deep_stack_counts_once),
        cmocka_unit_test(a_cancelled_query_fails),
        cmocka_unit_test(template_arguments_fold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
