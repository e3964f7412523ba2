#include "query/trust.h"

#include <inttypes.h>
#include <math.h>

#include "format/heap.h"
#include "query/census.h"
#include "query/pauses.h"
#include "query/thread_states.h"
#include "query/timeline.h"

enum { FEW_SAMPLES = 100, MAX_STACK_KB = 63, MAX_MODULES_NAMED = 3 };
static const double notable_cut_share = 0.02;
static const double notable_share = 0.10;

#define add_sentence(sentences, ...) g_ptr_array_add(sentences, g_strdup_printf(__VA_ARGS__))

static void add_note(Trust *trust, const char *code, char *text)
{
    for (unsigned i = 0; i < trust->notes->len; i++) {
        if (strcmp(g_array_index(trust->notes, Note, i).text, text) == 0) {
            g_free(text);
            return;
        }
    }
    g_array_append_vals(trust->notes, &(Note){code, text}, 1);
}

static void note_clear(void *note)
{
    g_free(((Note *)note)->text);
}

Loss profile_loss(const Profile *profile)
{
    Loss loss = {0};
    for (EventIndex i = 0; i < profile->event_count; i++) {
        loss.lost += profile->events[i].lost;
        loss.dropped += profile->events[i].dropped;
        loss.throttled += profile->events[i].throttled;
        loss.thinned += profile->events[i].thinned;
    }
    return loss;
}

uint64_t event_samples_before_thinning(const ProfileEvent *event, uint64_t samples, uint64_t weight)
{
    return samples && event->thinned && event->period
               ? MAX(samples, (weight + event->period / 2) / event->period)
               : samples;
}

uint64_t samples_before_thinning(const Selection *selection, uint64_t samples, uint64_t weight)
{
    for (EventIndex i = 0; i < selection->profile->event_count; i++) {
        const ProfileEvent *event = &selection->profile->events[i];
        if (selection->column_of_event[i] == 0 && event->thinned && event->period)
            return event_samples_before_thinning(event, samples, weight);
    }
    return samples;
}

bool selection_is_of_memory(const Selection *selection)
{
    return g_strcmp0(profile_fact(selection->profile, INFO_SAMPLER), "agent") == 0;
}

static const char *explain_no_samples(const Selection *selection)
{
    if (selection_is_of_memory(selection))
        return "the program called neither malloc nor mmap while it was recorded";
    uint64_t cpu_ns = selection->unfiltered.column[0];
    uint64_t elapsed_ns = selection->profile->elapsed_ns;
    Loss loss = profile_loss(selection->profile);
    if (profile_fact(selection->profile, INFO_IMPORTED))
        return "the imported file has none of this event; record a longer or busier run";
    if (selection->profile->partial)
        return "the recording ended before any arrived; collect again";
    if (loss.lost || loss.dropped)
        return "all were lost; collect with a longer --interval";
    uint64_t paused_ns = profile_paused_ns(selection->profile, (TimeSpan){0, elapsed_ns});
    if (share_of(paused_ns, elapsed_ns) > 0.9)
        return "collection was paused throughout; resume it with `sonde control resume` or "
               "--resume-after";
    if (!selection->analysis->columns[0]->is_time)
        return "the event never reached its period; collect with a smaller one, as in --event "
               "NAME:10000";
    if (g_strcmp0(profile_fact(selection->profile, INFO_SCOPE), "system") == 0)
        return "the machine was idle; collect for longer, or while it works";
    if (cpu_ns > 20 * MAX(selection_interval_ns(selection), 1000000))
        return "the program's CPU time went to the kernel or to very short processes; collect as "
               "root, or with a shorter --interval";
    return "the program used almost no CPU time; give it more work, or collect with a shorter "
           "--interval";
}

static bool add_unrecorded(const Profile *profile, GPtrArray *sentences)
{
    guint before = sentences->len;
    for (const ProfileNote *note = profile->notes; note < profile->notes + profile->note_count;
         note++) {
        if (g_str_has_prefix(note->code, NOTE_UNRECORDED) &&
            !g_ptr_array_find_with_equal_func(sentences, note->text, g_str_equal, NULL))
            g_ptr_array_add(sentences, g_strdup(note->text));
    }
    return sentences->len > before;
}

void trust_add_caveats(const Selection *selection, GPtrArray *sentences)
{
    Loss loss = profile_loss(selection->profile);
    uint64_t taken = loss.lost + loss.dropped + loss.thinned;
    for (EventIndex i = 0; i < selection->profile->event_count; i++)
        taken += selection->events[i].all_samples;
    if (selection->profile->partial)
        add_sentence(sentences, "the result is partial: its recording was cut short or is still "
                                "going on; figures cover only what was recorded");
    census_add_caveats(selection->profile, sentences);
    for (uint32_t i = 0; i < selection->profile->note_count; i++) {
        if (g_str_has_prefix(selection->profile->notes[i].code, NOTE_OF_INPUT))
            add_sentence(sentences, "%s", selection->profile->notes[i].text);
    }
    if (loss.lost)
        add_sentence(sentences,
                     "%" PRIu64 " samples (%.1f%%) were lost because the kernel's buffer was full; "
                     "%s",
                     loss.lost, 100 * share_of(loss.lost, taken),
                     profile_fact(selection->profile, INFO_IMPORTED)
                         ? "record with a larger -m, or a lower -F"
                         : "collect with a longer --interval or a smaller --stack-size");
    if (loss.dropped)
        add_sentence(sentences,
                     "%" PRIu64 " samples (%.1f%%) were lost because the probe could not deliver "
                     "them in time; collect with a longer --interval",
                     loss.dropped, 100 * share_of(loss.dropped, taken));
    if (loss.thinned)
        add_sentence(sentences,
                     "the probe could not keep up and lowered the sampling rate: %" PRIu64
                     " samples (%.1f%%) gave their weight to the others, so totals hold but detail "
                     "is coarser; for an even rate, collect with a longer --interval",
                     loss.thinned, 100 * share_of(loss.thinned, taken));
    if (loss.throttled)
        add_sentence(sentences,
                     "the kernel throttled sampling %" PRIu64 " times, so busy moments have too "
                     "few samples; collect with a longer --interval",
                     loss.throttled);
    bool is_explained = add_unrecorded(selection->profile, sentences);
    if (!selection->unfiltered.samples && !is_explained)
        add_sentence(sentences, "no samples were recorded: %s", explain_no_samples(selection));
    for (unsigned i = 0; i < selection->remarks->len; i++)
        g_ptr_array_add(sentences, g_strdup(selection->remarks->pdata[i]));
}

typedef struct {
    uint64_t by_end[WALK_END_LIMIT]; /* samples */
    uint64_t *by_module;             /* sampled self weight */
} Counts;

static void count_stacks(Trust *trust, const Selection *selection, Counts *counts)
{
    const Profile *profile = selection->profile;
    for (StackIndex i = 0; i < profile->stack_count; i++) {
        const Weights *weights = &selection->by_stack[i];
        if (!weights_any(weights))
            continue;
        const ProfileLocation *location =
            i < WALK_END_LIMIT ? NULL : &profile->locations[profile->stacks[i].location];
        WalkEnd end = selection->root_of[i];
        if (selection->root_of[i] == STACK_ROOT_UNSAMPLED) {
            bool kernel =
                location &&
                strcmp(profile->functions[profile->frames[location->first_frame].function].name,
                       FUNCTION_KERNEL) == 0;
            *(kernel ? &trust->kernel_weight : &trust->not_sampled_weight) += weights->column[0];
            continue;
        }
        counts->by_end[end] += weights->samples;
        trust->stacks[walk_end_quality(end)] += weights->samples;
        if (!location || profile->modules[location->module].kind != MODULE_KERNEL)
            trust->user_stacks[walk_end_quality(end)] += weights->samples;
        if (location)
            counts->by_module[location->module] += weights->column[0];
    }
}

static const char *explain_imported_cut(WalkEnd end)
{
    switch (end) {
    case WALK_NOT_RECORDED:
        return "the imported file lacks their callers; record with `perf record --call-graph "
               "dwarf`";
    case WALK_OUT_OF_STACK:
        return "they go on past what perf copied; record with `--call-graph dwarf,65528`";
    case WALK_NO_RULE:
        return "they pass through code with no frame pointers, or whose file is not here; record "
               "with `--call-graph dwarf`, and import with the binaries in a --search-dir";
    default:
        return NULL;
    }
}

/* The module in which most of the walks that lacked a rule ended. */
static const char *find_ruleless_module(const Selection *selection)
{
    const Profile *profile = selection->profile;
    g_autofree ModuleIndex *outermost = g_new(ModuleIndex, profile->stack_count + 1);
    g_autofree uint64_t *samples = g_new0(uint64_t, profile->module_count + 1);
    ModuleIndex most = 0;
    for (StackIndex i = WALK_END_LIMIT; i < profile->stack_count; i++) {
        const ProfileStack *stack = &profile->stacks[i];
        outermost[i] = stack->parent < WALK_END_LIMIT ? profile->locations[stack->location].module
                                                      : outermost[stack->parent];
        if (selection->root_of[i] == WALK_NO_RULE)
            samples[outermost[i]] += selection->by_stack[i].samples;
        most = samples[outermost[i]] > samples[most] ? outermost[i] : most;
    }
    return samples[most] ? profile->modules[most].name : "[unknown]";
}

static char *explain_cut(const Selection *selection, WalkEnd end)
{
    const Profile *profile = selection->profile;
    uint64_t kb = g_ascii_strtoull(profile_fact(profile, INFO_STACK_BYTES) ?: "", NULL, 10) / 1024;
    if (profile_fact(profile, INFO_IMPORTED) && explain_imported_cut(end))
        return g_strdup(explain_imported_cut(end));
    switch (end) {
    case WALK_OUT_OF_STACK:
        if (kb && kb < MAX_STACK_KB)
            return g_strdup_printf("they are larger than the %" PRIu64 " KB that a sample copies; "
                                   "collect with --stack-size %d",
                                   kb, MAX_STACK_KB);
        return g_strdup("they go on past what a sample can copy; self time and near callers are "
                        "still right, and --sampler ptrace walks 50,000 frames");
    case WALK_TOO_DEEP:
        return g_strdup("they have more frames than a sample holds; self time and near callers are "
                        "still right, so use `sonde report bottom-up`");
    case WALK_OTHER_STACK:
        return g_strdup("they go on in another stack, as those of coroutines, signal handlers and "
                        "Go's runtime do; read each as starting where its stack does");
    case WALK_WITHHELD:
        return g_strdup("for the whole system, the sampling driver gives no callers outside the "
                        "kernel; self time is still right, and --sudo or --pid gives callers");
    case WALK_NO_RULE:
        return g_strdup_printf(
            "they pass through code with neither unwind data nor frame pointers, "
            "most of all in %s; build it with -fasynchronous-unwind-tables or "
            "-fno-omit-frame-pointer",
            find_ruleless_module(selection));
    default:
        return g_strdup(
            "their unwind data led to no caller, as in faulty assembly or while an exception "
            "lands; see the functions under [broken] in `sonde report top-down`");
    }
}

/* Small causes can add up, so the largest is named whenever all together are notable. */
static void warn_of_cuts(Trust *trust, const Selection *selection, const Counts *counts)
{
    uint64_t samples = selection->total.samples;
    uint64_t cut = samples - trust->stacks[STACK_COMPLETE];
    if (share_of(cut, samples) < notable_cut_share)
        return;
    uint64_t most = 0;
    for (WalkEnd end = WALK_OUT_OF_STACK; end < WALK_END_LIMIT; end++)
        most = MAX(most, counts->by_end[end]);
    for (WalkEnd end = WALK_OUT_OF_STACK; end < WALK_END_LIMIT; end++) {
        double share = share_of(counts->by_end[end], samples);
        if (counts->by_end[end] < most && share < notable_cut_share)
            continue;
        g_autofree char *why = explain_cut(selection, end);
        add_sentence(trust->warnings, "%.1f%% of stacks are %s: %s", 100 * share,
                     walk_end_quality(end) == STACK_TRUNCATED ? "truncated" : "broken", why);
    }
}

static void warn_of_unseen_waits(Trust *trust, const Selection *selection)
{
    double share = share_of(trust->not_sampled_weight, selection->total.column[0]);
    if (share >= notable_share &&
        share_of(trust->not_sampled_weight, selection->profile->elapsed_ns) >= notable_share)
        add_sentence(trust->warnings,
                     "%.1f%% of wait time has no stack, as happens to very short waits and to "
                     "threads that get no CPU on waking; its total is right, and `sonde report "
                     "hotspots --group-by thread,wait_kind` divides it",
                     100 * share);
}

/* A shorter interval would lose yet more, so it is not advised where samples were lost. */
static const char *explain_unsampled(const Profile *profile)
{
    Loss loss = profile_loss(profile);
    if (loss.lost || loss.dropped || loss.throttled)
        return "when samples are lost or throttled, and to threads that end within a few "
               "intervals; first end the loss, with a longer --interval";
    if (g_strcmp0(profile_fact(profile, INFO_SAMPLER), "ptrace") == 0)
        return "to threads and processes that end within a few intervals or work between the "
               "kernel's ticks; `sonde doctor` says how to allow perf events, which see them";
    return "to threads and processes that end within a few intervals; collect with a shorter "
           "--interval";
}

static void warn_of_coverage(Trust *trust, const Selection *selection)
{
    if (selection_is_of_memory(selection))
        return;
    if (selection_is_of_waits(selection)) {
        warn_of_unseen_waits(trust, selection);
        return;
    }
    uint64_t samples = selection->total.samples;
    double not_sampled = share_of(trust->not_sampled_weight, selection->total.column[0]);
    double kernel = share_of(trust->kernel_weight, selection->total.column[0]);
    /* The 95% interval of a share near one half. */
    if (samples && samples < FEW_SAMPLES)
        add_sentence(trust->warnings,
                     "only %" PRIu64 " sample%s, so a share may be off by %.0f points; profile a "
                     "longer run, or %s",
                     samples, samples == 1 ? "" : "s", 98 / sqrt((double)samples),
                     profile_fact(selection->profile, INFO_IMPORTED)
                         ? "sample more often"
                         : "collect with a shorter --interval");
    if (samples && not_sampled >= notable_share)
        add_sentence(trust->warnings, "%.1f%% of CPU time was not sampled, as happens %s",
                     100 * not_sampled, explain_unsampled(selection->profile));
    if (kernel >= notable_share)
        add_note(trust, "kernel-not-sampled",
                 g_strdup_printf(
                     "%.1f%% of CPU time is in the kernel, which this user may not sample, so it "
                     "has no callers; collect as root, with kernel.perf_event_paranoid at 1, or "
                     "through `sonde driver`",
                     100 * kernel));
}

static void note_unnamed_modules(Trust *trust, const Selection *selection, const Counts *counts)
{
    const Profile *profile = selection->profile;
    const Metric *metric = selection->analysis->columns[0];
    const char *whole = metric->is_bytes ? "the bytes" : metric->title;
    for (ModuleIndex i = 0, named = 0; i < profile->module_count && named < MAX_MODULES_NAMED;
         i++) {
        const ProfileModule *module = &profile->modules[i];
        double share = share_of(counts->by_module[i], selection->total.column[0]);
        if (module->kind != MODULE_FILE || module->names > NAMES_EXPORTS || share < notable_share)
            continue;
        named++;
        if (module->names == NAMES_NONE) {
            add_sentence(trust->warnings,
                         "%s (%.0f%% of %s) has no names, as its file could not be used; `sonde "
                         "report` says why, and `sonde finalize --search-dir` names it from a copy",
                         module->name, 100 * share, whole);
            continue;
        }
        add_note(
            trust, "no-symbols",
            g_strdup_printf("%s (%.0f%% of %s) has symbols only for its exports; %sinstall "
                            "its debug package or set DEBUGINFOD_URLS, and run `sonde finalize`",
                            module->name, 100 * share, whole,
                            module_is_system(module) ? "" : "build it with -g, or "));
    }
}

void trust_assess(Trust *trust, const Selection *selection)
{
    const Profile *profile = selection->profile;
    *trust = (Trust){.warnings = g_ptr_array_new_with_free_func(g_free),
                     .notes = g_array_new(false, false, sizeof(Note))};
    g_array_set_clear_func(trust->notes, note_clear);
    g_autofree uint64_t *by_module = g_new0(uint64_t, profile->module_count + 1);
    Counts counts = {.by_module = by_module};
    count_stacks(trust, selection, &counts);
    trust_add_caveats(selection, trust->warnings);
    warn_of_cuts(trust, selection, &counts);
    warn_of_coverage(trust, selection);
    for (uint32_t i = 0; i < profile->note_count; i++) {
        if (!g_str_has_prefix(profile->notes[i].code, NOTE_OF_INPUT) &&
            !g_str_has_prefix(profile->notes[i].code, NOTE_UNRECORDED))
            add_note(trust, profile->notes[i].code, g_strdup(profile->notes[i].text));
    }
    note_unnamed_modules(trust, selection, &counts);
}

void trust_clear(Trust *trust)
{
    g_clear_pointer(&trust->warnings, g_ptr_array_unref);
    g_clear_pointer(&trust->notes, g_array_unref);
}
