"""User-mode sampling gives a true profile of a program that it starts."""
import math
import subprocess

import pytest

from support.programs import require_tool
from support.tracing import (PTRACE, Service, cpu_seconds, let_it_work, notes, profile,
                             total_times, whole_share)

FAMILY = ["in_thread", "in_fork", "after_vfork", "after_main", "after_exec"]


def test_shares_are_true_where_perf_events_are_denied(sonde, programs):
    result = profile(sonde, programs.build("split.c"), 100, flags=[],
                     prefix=[programs.build("noperf.c")])
    _, *shares, _, cpu_s, _, _ = result.run.stdout.split()
    summary = result.summary
    assert summary["sampler"] == "ptrace" and "seccomp" in summary["sampler_reason"]
    assert summary["events"][0]["period"] == pytest.approx(10e6, rel=0.01)
    assert summary["cpu_time_s"] == pytest.approx(float(cpu_s), abs=0.02)
    sampled_s = summary["cpu_time_s"] - summary["not_sampled_s"]
    assert sampled_s > 0.7 * float(cpu_s)
    times = total_times(result)
    for function, percent in zip(["f60", "f30", "f10"], shares):
        truth = float(percent) / 100
        error = math.sqrt(truth * (1 - truth) / summary["samples"])
        assert times[function] / sampled_s == pytest.approx(truth, abs=4.5 * error)


def test_samples_drift_through_a_paced_loop(sonde, programs):
    result = profile(sonde, programs.build("traced/paced.c"))
    times = total_times(result)
    # Each takes 0.4 s. In step with the loop, samples would miss three of them.
    assert all(times.get(f"part_{number}", 0) > 0.08 for number in range(5)), times
    assert "perf events" in notes(result)["on-the-tick"]


def test_a_filter_that_hides_perf_events_is_named(sonde, programs):
    noperf = programs.build("noperf.c", flags=["-DDENIAL=ENOSYS"])
    summary = profile(sonde, programs.build("split.c"), 5, flags=[], prefix=[noperf]).summary
    assert summary["sampler"] == "ptrace" and summary["samples"] > 0
    assert "seccomp" in summary["sampler_reason"] and "paranoid" not in summary["sampler_reason"]


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
def test_threads_forks_and_execs_are_followed(sonde, programs, flags):
    result = profile(sonde, programs.build("traced/family.c", flags=["-O2", *flags]), status=7)
    times = total_times(result)
    assert all(0.03 < times[function] < 0.19 for function in FAMILY), times
    assert result.summary["cpu_time_s"] == pytest.approx(0.76, abs=0.04)
    assert result.summary["processes"] == 3 and whole_share(result) > 0.95


def test_threads_in_bursts_or_on_one_core_are_charged_their_true_time(sonde, programs):
    result = profile(sonde, programs.build("traced/bursts.c"))
    charged = {row["thread"]: row["cpu_time_s"]
               for row in result.rows("hotspots", "--group-by", "thread")}
    for thread, seconds in map(str.split, result.run.stdout.splitlines()):
        assert charged[thread] == pytest.approx(float(seconds), abs=0.005)
    assert {"steady", "burst"} <= total_times(result).keys()


def test_short_processes_are_counted_in_full(sonde, programs):
    script = 'for i in $(seq 60); do "$0" 0 >/dev/null; done; times'
    result = profile(sonde, "bash", "-c", script, programs.build("split.c"))
    truth = sum(float(word[2:-1]) for word in result.run.stdout.split())
    assert result.summary["cpu_time_s"] == pytest.approx(truth, abs=0.01)
    assert result.summary["processes"] >= 61 and result.summary["not_sampled_s"] > 0


def test_a_stack_of_any_depth_is_whole(sonde, programs):
    stacks = profile(sonde, programs.build("traced/recursion.c")).stacks()
    deepest = stacks.where(lambda stack: "at_bottom" in stack.frames)
    assert deepest.share(lambda s: not s.cut and s.frames.count("descend") == 5000) == 1


def test_a_library_that_takes_the_place_of_another_has_its_own_names(sonde, programs):
    libraries = [programs.build("traced/plugin.c", name=f"{name}.so",
                                flags=["-O2", "-shared", "-fPIC", f"-DNAME=in_{name}"])
                 for name in ("one", "two")]
    result = profile(sonde, programs.build("traced/plugins.c"), *libraries)
    times = total_times(result)
    assert 0.02 < times["in_one"] < 0.21 and 0.2 < times["in_two"] < 0.57, times
    assert whole_share(result) > 0.95


def test_go_is_sampled_and_keeps_its_own_use_of_the_signal(sonde, programs):
    result = profile(sonde, programs.build("traced/goroutines.go", flags=[]))
    assert result.stacks().share(lambda stack: stack.leaf == "main.work" and not stack.cut) > 0.8


@pytest.mark.parametrize("command", [
    "/usr/bin/python3 -c 'import json\nfor _ in range(600): json.loads(json.dumps([{}] * 9999))'",
    "sqlite3 :memory: 'with n(i) as (select 1 union all select i + 1 from n where i < 3000000)"
    " select count(distinct i % 9999) from n'",
    "head -c 1500000 /usr/bin/python3 | xz -T2 --block-size=500000 >/dev/null",
    "echo '#include <regex>' | g++ -xc++ -fsyntax-only -",
], ids=["python", "sqlite3", "xz", "g++"])
def test_stacks_of_stock_programs_are_whole(sonde, command, request):
    require_tool(request.node.callspec.id.replace("python", "python3"))
    summary = profile(sonde, "sh", "-c", command, flags=[*PTRACE, "--interval", "4"]).summary
    assert summary["samples"] > 20
    assert summary["samples"] - summary["stacks"]["complete"] <= max(1, summary["samples"] / 100)


def test_an_interval_below_the_tick_is_raised(sonde, programs):
    result = profile(sonde, programs.build("traced/recursion.c"),
                     flags=[*PTRACE, "--interval", "0.5"])
    assert "interval-raised" in notes(result)
    assert 0.1 < total_times(result)["at_bottom"] < 0.22


def test_paused_time_is_left_out(sonde, programs):
    launch = [sonde.binary, "collect", *PTRACE, "--start-paused", "-r", "paused", "--"]
    service = Service(sonde, programs, 0, "busy", prefix=launch)
    marks = []
    for order in ("resume", "pause"):
        let_it_work(service.pid, 0.25)
        marks.append(cpu_seconds(service.pid))
        sonde.run("control", order, "-r", "paused")
        marks.append(cpu_seconds(service.pid))
    let_it_work(service.pid, 0.25)
    service.end()
    summary = sonde.result("paused").summary
    assert marks[2] - marks[1] - 0.02 < summary["cpu_time_s"] < marks[3] - marks[0] + 0.02
    assert summary["samples"] > 5 and summary["paused_s"] > 0.4


@pytest.mark.parametrize("flags, cause", [(["--system"], "whole system"),
                                          (["--event", "cycles"], "--event")])
def test_what_needs_perf_events_is_refused(sonde, flags, cause):
    run = sonde.run("collect", *PTRACE, *flags, "--", "touch", "ran", status=None)
    assert run.returncode != 0 and cause in run.stderr and not (sonde.cwd / "ran").exists()


@pytest.mark.parametrize("flags", [["-DCALL=SYS_ptrace", "-DREFUSE"], ["-DCALL=SYS_ptrace"],
                                   ["-DCALL=SYS_timer_create"]], ids=" ".join)
def test_nothing_runs_where_no_sampler_can(sonde, programs, flags):
    filters = [programs.build("noperf.c"), programs.build("traced/forbid.c", flags=flags)]
    run = sonde.run("collect", "--", "touch", "ran", prefix=filters, status=125)
    assert "seccomp" in run.stderr.partition("ptrace sampling is unavailable")[2]
    assert not (sonde.cwd / "ran").exists()


def test_a_program_that_cannot_start_is_told_apart(sonde):
    run = sonde.run("collect", *PTRACE, "--", "./absent", status=127, stdout=subprocess.DEVNULL)
    assert "no such file" in run.stderr


def test_a_long_system_call_gets_all_its_time(sonde, programs):
    result = profile(sonde, programs.build("traced/long_calls.c"))
    in_calls_s, _ = map(float, result.run.stdout.split())
    assert total_times(result)["getrandom"] == pytest.approx(in_calls_s, rel=0.3)
