"""The ITT and JIT APIs, called through the real ittnotify."""
import os
import re
import signal
import subprocess
from collections import defaultdict

import pytest

from support.itt import build_marked, itt_flags, spans
from support.runner import Result

SAMPLERS = ("clock", "ptrace")
TASK_OF = {"in_outer": "outer", "in_inner": "inner", "in_first": "first", "in_second": "second",
           "in_worker": "working", "library_work": "in a library", "in_event": None,
           "unmarked": None}
COUNTS = {"outer": 1, "inner": 3, "first": 1, "second": 1, "working": 1, "sleeping": 1,
          "in a library": 1}


@pytest.fixture(scope="module")
def marked(programs):
    return build_marked(programs)


@pytest.fixture(scope="module", params=SAMPLERS)
def everything(request, new_sonde, marked):
    with new_sonde() as sonde:
        yield collect(sonde, marked, "everything", sampler=request.param)


def collect(sonde, *program, sampler="clock", flags=(), **options):
    return sonde.collect(*program, **options,
                         flags=["--itt", "--sampler", sampler, "--interval", "1", *flags])


def counts(summary, key="tasks"):
    return {name: row["count"] for name, row in spans(summary, key).items()}


def labels(result, key, *flags):
    """For each function, the values of `key` that its own samples have."""
    found = defaultdict(set)
    for row in result.rows("hotspots", "--group-by", f"{key},function", *flags):
        if row["cpu_time_s"]:
            found[row["function"]].add(row[key])
    return found


def test_each_sample_has_the_innermost_task(everything):
    found = labels(everything, "task")
    for name, task in TASK_OF.items():
        assert found[name] == {task}, name


def test_frames_and_regions_cover_all_threads_and_events_their_own(everything):
    assert labels(everything, "frame")["in_inner"] == {"app"}
    assert labels(everything, "region")["in_worker"] == {"phase"}
    assert labels(everything, "user_event")["in_event"] == {"loading"}
    nesting = labels(everything, "nesting")
    assert nesting["in_inner"] == {"frame app > task outer > task inner"}
    assert nesting["in_outer"] == {"task outer"} and nesting["unmarked"] == {None}


@pytest.mark.parametrize("given, functions", [
    ("task=outer", {"in_outer", "in_inner"}), ("task=inner", {"in_inner"}),
    ("frame=app", {"in_inner"}), ("region=phase", {"in_worker"}),
    ("task!=outer", set(TASK_OF) - {"in_outer", "in_inner"})])
def test_a_filter_takes_in_what_is_nested(everything, given, functions):
    assert set(labels(everything, "task", "--filter", given)) & set(TASK_OF) == functions


def test_what_no_task_covers_is_filtered_by_the_name_that_it_is_shown_with(everything):
    def tasks(given):
        return set().union(*labels(everything, "task", "--filter", given).values())

    assert tasks("task=[outside any]") == {None}
    assert tasks("task!=[outside any]") >= {"outer", "inner"}
    assert None not in tasks("task!=[outside any]")


def test_the_summary_has_times_counts_and_means(everything):
    summary = everything.summary
    assert counts(summary) == COUNTS
    assert counts(summary, "frames") == {"app": 3, "submitted": 1}
    assert counts(summary, "regions") == {"phase": 1}
    assert counts(summary, "user_events") == {"loading": 1}
    tasks = spans(summary)
    assert 0.15 <= tasks["outer"]["time_s"] <= float(everything.run.stdout) + 1e-5
    assert tasks["inner"]["mean_s"] == pytest.approx(tasks["inner"]["time_s"] / 3, rel=1e-3)
    assert tasks["sleeping"]["time_s"] >= 0.2
    assert "Top tasks" in everything.text("summary")


def test_a_thread_filter_and_a_time_range_cut_the_tasks(everything):
    name = "a worker with a long name"
    assert labels(everything, "thread")["in_worker"] == {name}
    assert counts(everything.json("summary", "--filter", f"thread={name}")) == {"working": 1}
    middle = everything.summary["elapsed_s"] / 2
    halves = [everything.json("summary", "--time", part) for part in (f"0:{middle}", f"{middle}:")]
    total = sum(row["time_s"] for row in spans(everything.summary).values())
    assert sum(row["time_s"] for half in halves
               for row in spans(half).values()) == pytest.approx(total, rel=1e-3)


def test_counters_are_charts_that_keep_a_brief_peak(everything):
    lines = {chart["title"]: chart["lines"][0] for chart in everything.summary["charts"]}
    assert (lines["depth (queue)"]["peak"], lines["depth (queue)"]["values"][-1]) == (40, 7)
    assert lines["load"]["peak"] == 2.5


def test_the_timeline_has_a_line_for_each_name(everything):
    lines = everything.text("timeline").splitlines()
    starts = {name: next(re.search("[█▄]", line).start() for line in lines
                         if line.startswith(f"  task {name} "))
              for name in ("outer", "sleeping")}
    assert starts["outer"] < starts["sleeping"]


def test_the_collector_keeps_out_of_a_sandbox_or_is_named_as_a_cause(sonde, programs):
    program = programs.build("itt/sandboxed.c", name="itt-sandboxed", flags=itt_flags())
    sonde.run("collect", "--itt", "--", program)
    killed = 128 + signal.SIGSYS
    too_late = sonde.run("collect", "--itt", "--", program, "loaded", status=killed)
    assert "without --itt" in too_late.stderr
    unmarked = sonde.run("collect", "--itt", "--", "sh", "-c", "kill -SYS $$", status=killed)
    assert "without --itt" not in unmarked.stderr


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_pause_and_resume_are_exact(sonde, marked, sampler):
    result = collect(sonde, marked, "pauses", sampler=sampler, flags=["--start-paused"])
    found = labels(result, "task")
    assert found["wanted"] == {"wanted"} and "unwanted" not in found
    assert 0.15 < result.summary["cpu_time_s"]
    assert result.summary["paused_s"] >= 0.1
    assert counts(result.summary) == {"across": 1, "wanted": 10}
    recorded = result.summary["elapsed_s"] - result.summary["paused_s"]
    assert 0.2 <= spans(result.summary)["across"]["time_s"] <= recorded + 0.001


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_detach_ends_the_recording_and_not_the_program(sonde, marked, sampler):
    result = collect(sonde, marked, "detach", sampler=sampler, status=7)
    found = labels(result, "task")
    assert found["wanted"] == {"cut short"} and "unwanted" not in found
    assert counts(result.summary) == {"cut short": 1}
    assert result.summary["exit_status"] == 7 and not result.summary["partial"]


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_forks_execs_and_a_kill_lose_nothing(sonde, marked, sampler):
    result = collect(sonde, marked, "family", sampler=sampler)
    assert counts(result.summary) == {"before": 3, "child": 3, "left open": 2, "in a library": 2}
    found = labels(result, "task")
    assert found["in_child"] == {"child"} and found["unmarked"] == {None}


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_millions_of_tiny_tasks_are_counted_and_told_apart(sonde, marked, sampler):
    result = collect(sonde, marked, "tiny", 1_500_000, sampler=sampler)
    assert counts(result.summary) == {"all": 1, "a": 1_500_000, "b": 1_500_000}
    found = labels(result, "task")
    assert found["tiny_a"] - {"[unknown]"} == {"a"} and found["tiny_b"] - {"[unknown]"} == {"b"}
    assert "were added up" in " ".join(result.text("summary").split())
    assert sum(path.stat().st_size for path in result.path.rglob("*")) < 2_000_000


def test_more_threads_come_and_go_than_there_are_slots(sonde, marked):
    assert counts(collect(sonde, marked, "threads", 2500).summary) == {"brief": 2500}


def other_analysis(sonde, marked, *words):
    return Result(sonde, sonde.cwd / "r",
                  sonde.run("collect", *words, "--itt", "-r", "r", "--", marked, "everything"))


def test_waits_have_tasks(sonde, marked):
    result = other_analysis(sonde, marked, "threading")
    rows = result.rows("hotspots", "--group-by", "task", "--filter", "wait_kind=sleep")
    assert rows[0]["task"] == "sleeping" and rows[0]["wait_time_s"] > 0.1
    assert counts(result.summary) == COUNTS


def test_allocations_have_tasks(sonde, marked):
    result = other_analysis(sonde, marked, "memory-consumption", "--exact")
    rows = {row["task"]: row for row in result.rows("hotspots", "--group-by", "task")}
    assert rows["inner"]["leaked_bytes"] == 3_000_000
    assert counts(result.summary) == COUNTS


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_methods_that_share_an_address_keep_their_own_names(sonde, programs, sampler):
    result = collect(sonde, programs.build("itt/methods.c", flags=itt_flags()), sampler=sampler)
    rows = {row["function"]: row["cpu_time_s"] for row in result.rows()}
    for name in ("first", "second", "third", "updated", "[unloaded code]"):
        assert 0.01 < rows[name] < 0.15, rows
    assert "[replaced code]" not in rows


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_the_program_outlives_the_probe(sonde, marked, sampler):
    sonde.require_perf_events()
    host = sonde.start("collect", "--itt", "--sampler", sampler, "--", marked, "outlive",
                       stdin=subprocess.PIPE)
    os.kill(int(host.stdout.readline()), signal.SIGKILL)
    assert host.communicate("\n", timeout=60)[0] == "survived\n"


def test_nothing_is_loaded_unless_asked_for(sonde, marked):
    result = sonde.collect(marked, "family")
    assert "tasks" not in [section["key"] for section in result.summary["sections"]]


def test_an_attached_program_has_no_collector(sonde):
    sonde.require_perf_events()
    program = sonde.start_command("sleep", "60")
    run = sonde.run("collect", "--itt", "--pid", program.pid, "--duration", "0.1")
    assert "one that is attached to has none" in " ".join(run.stderr.split())


def test_a_limit_on_file_size_costs_only_the_tasks(sonde, marked):
    result = sonde.collect(marked, "family", flags=["--itt"], prefix=["prlimit", "--fsize=9000000"])
    assert "itt-unavailable" in [note["code"] for note in result.summary["notes"]]
    assert "in_child" in labels(result, "task")


def test_it_is_on_under_the_name_vtune(sonde, marked):
    sonde.require_perf_events()
    (sonde.cwd / "vtune").symlink_to(sonde.binary)
    run = sonde.run_command(sonde.cwd / "vtune", "-collect", "hotspots", "-start-paused", "-r", "r",
                            "--", marked, "pauses")
    assert "Top Tasks" in run.stdout and "Average Task Time" in run.stdout
    assert counts(sonde.result("r").summary) == {"across": 1, "wanted": 10}
    run = sonde.run_command(sonde.cwd / "vtune", "-report", "hotspots", "-r", "r", "-group-by",
                            "task", "-filter", "task!=[Outside any task]")
    assert "wanted" in run.stdout and "Outside" not in run.stdout and "matches" not in run.stderr
