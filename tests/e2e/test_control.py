"""Pausing, marking and stopping a collection, from its flags and from another terminal."""
import json
import subprocess

import pytest

from support.waiting import is_running, wait_until

pytestmark = pytest.mark.parametrize("sampler", ["clock", "ptrace"])


class Steered:
    """A collection of a program that works only when it is told to."""

    def __init__(self, sonde, programs, sampler, *flags):
        sonde.require_perf_events()
        self._sonde = sonde
        self.process = sonde.start("collect", "--sampler", sampler, *flags, "--",
                                   programs.build("life/phases.c"), stdin=subprocess.PIPE)
        assert self.process.stdout.readline() == "done\n"
        wait_until(lambda: self.control("status")["state"] != "finished")

    def work(self, phase):
        print(phase, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "done\n"

    def control(self, *words):
        return json.loads(self._sonde.run("control", *words, "--format", "json").stdout)

    def finish(self):
        self.process.communicate(timeout=60)
        assert self.process.returncode == 0
        return self._sonde.result("r000hs")


def phases_in(result):
    return {row["function"] for row in result.rows() if row["function"].startswith("phase_")}


def test_paused_work_is_left_out_and_marks_are_kept(sonde, programs, sampler):
    run = Steered(sonde, programs, sampler)
    run.work(1)
    assert run.control("pause")["state"] == "paused"
    run.work(2)
    assert run.control("resume")["state"] == "recording"
    run.control("mark", "third & last")
    run.work(3)
    assert run.control("status")["samples"] > 10
    result = run.finish()
    assert phases_in(result) == {"phase_1", "phase_3"}
    assert 0.25 < result.summary["cpu_time_s"] < 0.42
    assert 0.15 < result.summary["paused_s"] < result.summary["elapsed_s"] - 0.29
    assert [mark["name"] for mark in result.summary["marks"]] == ["third & last"]


def test_a_chart_is_blank_where_the_run_was_paused(sonde, programs, sampler):
    run = Steered(sonde, programs, sampler, "performance-snapshot", "-r", "r000hs")
    run.work(1)
    run.work(1)
    run.control("pause")
    run.work(2)
    run.control("resume")
    run.work(3)
    run.work(3)
    summary = run.finish().summary
    chart = summary["charts"][0]
    blanks = "".join("_" if value is None else "#" for value in chart["lines"][0]["values"])
    assert blanks.strip("_").count("_") == pytest.approx(summary["paused_s"] / chart["step_s"],
                                                         abs=2.1)


def test_a_paused_start_records_only_what_follows_resume(sonde, programs, sampler):
    run = Steered(sonde, programs, sampler, "--start-paused")
    run.work(1)
    run.control("resume")
    run.work(2)
    assert phases_in(run.finish()) == {"phase_2"}


def test_it_resumes_by_itself(sonde, programs, sampler):
    run = Steered(sonde, programs, sampler, "--resume-after", 0.5)
    wait_until(lambda: run.control("status")["state"] == "recording")
    run.work(2)
    result = run.finish()
    assert phases_in(result) == {"phase_2"} and result.summary["paused_s"] >= 0.499


def test_stop_ends_the_program_and_returns_with_a_whole_result(sonde, programs, sampler):
    run = Steered(sonde, programs, sampler)
    run.work(1)
    assert run.control("stop")["state"] == "finished"
    assert not sonde.result("r000hs").summary["partial"]
    assert phases_in(run.finish()) == {"phase_1"}
    assert run.control("status")["state"] == "finished"
    assert "nothing is being collected" in sonde.run("control", "pause", status=1).stderr


def test_a_duration_ends_the_program_and_its_children(sonde, programs, sampler):
    script = f"{programs.build('life/signals.c')} default; true"
    result = sonde.collect("sh", "-c", script, flags=["--sampler", sampler, "--duration", 1.5])
    assert not is_running(int(result.run.stdout.split()[1]))
    assert result.summary["elapsed_s"] >= 1.499 and not result.summary["partial"]


def test_the_data_limit_ends_the_recording_and_not_the_program(sonde, programs, sampler):
    run = Steered(sonde, programs, sampler, "--data-limit", 0.003)
    while run.control("status")["state"] != "finished":
        run.work(1)
    run.work(2)
    result = run.finish()
    assert phases_in(result) == {"phase_1"} and not result.summary["partial"]
    assert "data limit" in " ".join(result.text("summary").split())
