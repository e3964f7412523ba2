"""Attaching with ptrace covers a whole process, and leaves it as it was."""
import os
import signal
from pathlib import Path

import pytest

from support.programs import require_tool
from support.tracing import (PTRACE, Service, cpu_seconds, let_it_work, notes, profile,
                             status_field, timers, total_times)
from support.waiting import wait_until

YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
pytestmark = pytest.mark.skipif(YAMA.exists() and YAMA.read_text() != "0\n",
                                reason="Yama forbids attaching here; the guest's tests cover it")


def refusal(sonde, pid, **options):
    return sonde.run("collect", *PTRACE, "--pid", pid, "--duration", "1", status=125,
                     **options).stderr


@pytest.mark.parametrize("arguments", [[0], [3, "busy"]], ids=["idle", "busy"])
def test_detaching_leaves_no_trace(sonde, programs, arguments):
    service = Service(sonde, programs, *arguments)
    before = service.state()
    for path in ("first", "second"):
        collection = service.attach(path=path)
        assert service.state() != before
        assert "attach-interrupts" in notes(service.detach(collection, path))
        assert service.state() == before
    assert service.end() == 0


def test_threads_and_children_are_sampled_from_the_moment_of_attaching(sonde, programs):
    service = Service(sonde, programs, 2, "child", "busy")
    let_it_work(service.pid, 0.3)
    before_s = cpu_seconds(service.pid)
    collection = service.attach(timer_count=4)
    let_it_work(service.pid, 0.3)
    result = service.detach(collection)
    used_s = cpu_seconds(service.pid) - before_s
    rows = result.rows("hotspots", "--group-by", "process")
    assert 0.28 < next(r["cpu_time_s"] for r in rows if r["pid"] == service.pid) < used_s + 0.01
    assert {"stay_busy", "in_child"} <= total_times(result).keys()
    assert service.end() == 0


def test_two_thousand_threads_are_each_covered_once(sonde, programs):
    service = Service(sonde, programs, 2000, "churn")
    lasting = set(os.listdir(f"/proc/{service.pid}/task"))
    collection = service.attach(timer_count=2002, prefix=["prlimit", "--nofile=1024:1024"])
    lasting &= set(os.listdir(f"/proc/{service.pid}/task"))

    def targets():
        words = Path(f"/proc/{service.pid}/timers").read_text().split()
        return [word.rpartition(".")[2] for word in words if word.startswith("signal/tid")]

    wait_until(lambda: sorted(tid for tid in targets() if tid in lasting) == sorted(lasting))
    assert service.detach(collection).summary["threads"] >= len(lasting) >= 2002
    assert timers(service.pid) == [] and service.end() == 0


def test_a_sleep_keeps_its_length(sonde):
    sleeper = sonde.start_command("/usr/bin/python3", "-uc", """if True:
        import ctypes, time
        print()
        began = time.monotonic()
        print(ctypes.CDLL(None).usleep(1500000), time.monotonic() - began >= 1.5)""")
    sleeper.stdout.readline()
    profile(sonde, flags=[*PTRACE, "--pid", sleeper.pid, "--duration", "0.2"])
    assert sleeper.communicate(timeout=30)[0] == "0 True\n"


@pytest.mark.parametrize("stops_first", [True, False])
def test_a_stopped_process_stays_stopped(sonde, programs, stops_first):
    service = Service(sonde, programs, 1, "busy")
    before = service.state()
    if stops_first:
        os.kill(service.pid, signal.SIGSTOP)
    collection = service.attach(timer_count=0 if stops_first else 3)
    wait_until(lambda: status_field(service.pid, "TracerPid") != "0")
    os.kill(service.pid, signal.SIGSTOP)
    wait_until(lambda: status_field(service.pid, "State") in "tT")
    assert "timers-left" not in notes(service.detach(collection))
    wait_until(lambda: status_field(service.pid, "State") == "T")
    assert service.state()[1] == [] and status_field(service.pid, "TracerPid") == "0"
    os.kill(service.pid, signal.SIGCONT)
    let_it_work(service.pid, 0.05)
    assert service.state() == before
    service.end()


def test_losing_sonde_detaches(sonde, programs):
    service = Service(sonde, programs, 1, "busy")
    before = service.state()
    service.attach(timer_count=3).kill()
    wait_until(lambda: service.state() == before)
    assert service.end() == 0


def test_the_recording_ends_with_the_process(sonde, programs):
    service = Service(sonde, programs, 0, "busy")
    collection = service.attach(timer_count=2)
    let_it_work(service.pid, 0.1)
    service.end()
    assert service.process.returncode == 0 and collection.wait(30) == 0
    assert sonde.result("attached").summary["samples"] > 0


def test_a_process_in_a_pid_namespace_is_sampled(sonde, programs):
    unshare = ["unshare", "--user", "--map-current-user", "--pid", "--fork"]
    if sonde.run_command(*unshare, "true", status=None).returncode:
        pytest.skip("this machine denies user namespaces")
    service = Service(sonde, programs, 1, "busy", prefix=unshare)
    outer = service.process.pid
    service.pid = int(Path(f"/proc/{outer}/task/{outer}/children").read_text())
    collection = service.attach(timer_count=3)
    let_it_work(service.pid, 0.2)
    assert "stay_busy" in total_times(service.detach(collection))
    assert "another pid namespace" in sonde.run("collect", *PTRACE, "--", "true", prefix=unshare,
                                                status=125).stderr


def test_a_process_that_is_traced_already_is_refused(sonde, programs):
    service = Service(sonde, programs, 0, prefix=[require_tool("strace"), "-o", "/dev/null"])
    assert f"already traced by strace (pid {service.process.pid})" in refusal(sonde, service.pid)
    assert service.end() == 0


def test_a_filter_is_trusted_only_if_sonde_shares_it(sonde, programs):
    noperf = programs.build("noperf.c")
    forbid = programs.build("traced/forbid.c")
    service = Service(sonde, programs, 0, "busy", prefix=[forbid])
    assert "seccomp filter" in refusal(sonde, service.pid, prefix=[noperf])
    assert service.end() == 0

    script = '"$0" 9999 & "$1" collect --pid $! --duration 0.5 -r shared; kill $!'
    sonde.run_command(noperf, "sh", "-c", script, programs.build("split.c"), sonde.binary)
    summary = sonde.result("shared").summary
    assert summary["sampler"] == "ptrace" and summary["samples"] > 0
