"""A program behaves under user-mode sampling as it does alone."""
import os
import shutil
import signal
import subprocess
import time

import pytest

from support.programs import require_tool
from support.tracing import (PTRACE, Service, let_it_work, notes, profile, status_field, timers,
                             total_times)
from support.waiting import wait_until

OFTEN = [*PTRACE, "--interval", "1"]


def launch(sonde):
    return [sonde.binary, "collect", *OFTEN, "-r", "launched", "--"]


def test_system_calls_return_what_they_would_have(sonde, programs):
    assert profile(sonde, programs.build("traced/calls.c"), flags=OFTEN).summary["samples"] > 10


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc -static"])
def test_signals_timers_and_job_control_stay_the_programs_own(sonde, programs, compiler):
    program = programs.build("traced/signals.c", compiler=compiler)
    assert profile(sonde, program, flags=OFTEN).summary["samples"] > 5


@pytest.mark.parametrize("script, status", [("exit 3", 3), ("kill -ABRT $$", 134),
                                            ("kill -TRAP $$", 133), ("kill -KILL $$", 137)])
def test_the_exit_status_is_passed_on(sonde, script, status):
    assert profile(sonde, "sh", "-c", script, status=status).summary["exit_status"] == status


def test_the_program_inherits_what_it_would_have(sonde):
    command = ["sh", "-c", "trap; ulimit -a; ls /proc/self/fd; grep SigBlk /proc/self/status; "
                           "env --list-signal-handling true 2>&1"]
    assert profile(sonde, *command).run.stdout == sonde.run_command(*command).stdout


def test_a_suspended_job_handles_its_signal_at_once(sonde):
    script = "trap ': >handled' TSTP; echo ready; while :; do read -t 0.02; done"
    # The group needs a parent in its session, or the kernel would not stop it.
    shell = ["bash", "-c", 'set -m; "$@" & echo $!; set +m; sleep 60', "shell"]
    job = sonde.start_command(*shell, *launch(sonde), "bash", "-c", script, stdin=subprocess.PIPE)
    group = int(min(job.stdout.readline(), job.stdout.readline()))
    try:
        os.killpg(group, signal.SIGTSTP)
        wait_until(lambda: status_field(group, "State") == "T")
        wait_until((sonde.cwd / "handled").exists)
    finally:
        os.killpg(group, signal.SIGKILL)


def test_the_program_runs_on_when_the_probe_is_killed(sonde, programs):
    """Threads and children that start all the time are often in the middle of a timer call."""
    for _ in range(8):
        shutil.rmtree(sonde.cwd / "launched", ignore_errors=True)
        service = Service(sonde, programs, 1, "churn", "forks", "forks", prefix=launch(sonde))
        let_it_work(service.pid, 0.03)
        os.kill(int(status_field(service.pid, "PPid")), signal.SIGKILL)
        wait_until(lambda: status_field(service.pid, "TracerPid") == "0")
        let_it_work(service.pid, 0.05)
        assert "interruptions" in service.process.communicate("", timeout=60)[0]


def test_timers_of_ended_threads_do_not_pile_up(sonde, programs):
    service = Service(sonde, programs, 0, "churn", prefix=launch(sonde))
    wait_until(lambda: max(map(int, timers(service.pid))) > 300)
    assert len(timers(service.pid)) < 30
    service.end()


def test_a_child_that_outlives_the_program_is_left_as_it_was(sonde):
    result = profile(sonde, "sh", "-c", "sleep 60 >/dev/null 2>&1 & echo $!; sleep 0.1")
    child = int(result.run.stdout)
    try:
        assert (status_field(child, "TracerPid"), timers(child)) == ("0", [])
        assert int(status_field(child, "SigIgn"), 16) >> 32 == 0
        time.sleep(0.05)
        assert status_field(child, "State") in "SR"
    finally:
        os.kill(child, signal.SIGKILL)


def test_a_filter_that_would_kill_for_a_timer_is_not_provoked(sonde, programs):
    forbid = programs.build("traced/forbid.c")
    result = profile(sonde, forbid, programs.build("traced/family.c"), status=7)
    assert "seccomp" in notes(result)["no-timer"]
    assert result.summary["not_sampled_s"] > 0.7


def test_the_limit_on_timers_is_named(sonde, programs):
    result = profile(sonde, "prlimit", "--sigpending=0", programs.build("traced/recursion.c"))
    assert "ulimit -i" in notes(result)["timer-limit"]


def test_strace_and_gdb_can_trace_their_children(sonde, programs):
    strace = profile(sonde, require_tool("strace"), "-f", "-e", "exit_group", "sh", "-c", "exit 5",
                     status=5)
    assert "exit_group(5)" in strace.run.stderr and "strace" in notes(strace)["uses-ptrace"]
    gdb = profile(sonde, require_tool("gdb"), "-batch", "-ex", "break at_bottom", "-ex", "run",
                  programs.build("traced/recursion.c"))
    assert "Breakpoint 1, " in gdb.run.stdout and "gdb" in notes(gdb)["uses-ptrace"]


@pytest.mark.parametrize("sanitizer", ["address", "leak"])
def test_leak_sanitizer_is_left_to_work(sonde, programs, sanitizer):
    program = programs.build("split.c", flags=["-O2", f"-fsanitize={sanitizer}"])
    assert "detect_leaks=0" in notes(profile(sonde, program, 3))["leak-checker"]
    variable = "ASAN_OPTIONS" if sanitizer == "address" else "LSAN_OPTIONS"
    assert "f60" in total_times(profile(sonde, program, 10, env={variable: "detect_leaks=0"}))


def test_a_socket_times_out_among_ignored_signals(sonde, programs):
    assert profile(sonde, programs.build("traced/socket_timeout.c")).run.stdout == "timed out\n"


def test_a_preloaded_leak_sanitizer_is_left_to_work(sonde):
    library = sonde.run_command("gcc", "-print-file-name=libasan.so").stdout.strip()
    result = profile(sonde, "true", flags=[*PTRACE, "--env", f"LD_PRELOAD={library}"])
    assert "leak-checker" in notes(result)
