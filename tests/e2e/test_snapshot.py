"""performance-snapshot on programs with known answers, and system-overview in the guest."""
import os
import shlex

import pytest
from pytest import approx
from support.figures import finding_codes, remark, section

pytest_plugins = ["support.guest"]

SNAPSHOT, OVERVIEW = ["performance-snapshot"], ["system-overview"]
FLAGS = ["-O2", "-g", "-pthread"]


@pytest.fixture
def held_back(programs):
    return programs.build("held_back.c", flags=FLAGS)


def check_verdict(result, verdict, codes, analysis):
    figures = result.summary["figures"]
    assert (figures["verdict"], finding_codes(result)) == (verdict, codes), figures
    assert figures["next_command"].startswith(f"sonde collect {analysis} ")
    assert figures["next_command"] in result.run.stderr


@pytest.mark.parametrize("mode", ["compute", "parallel", "helped", "relay", "reuse", "calls"])
def test_a_program_that_computes_gets_no_advice(sonde, held_back, mode):
    result = sonde.collect(held_back, mode, 400, flags=SNAPSHOT)
    check_verdict(result, "computing", [], "hotspots")
    assert result.summary["figures"]["waiting_share"] < 0.15


@pytest.mark.parametrize("denied", [[], ["perf_event_open"], ["perf_event_open", "ptrace"]])
def test_a_sleeper_is_held_back_by_waiting(sonde, programs, held_back, denied):
    prefix = [programs.build("noperf.c", flags=[f"-DDENIED=SYS_{call}"]) for call in denied]
    result = sonde.collect(held_back, "sleep", 800, flags=SNAPSHOT, prefix=prefix)
    check_verdict(result, "waiting", ["waiting"], "threading")
    slept_s, elapsed_s = map(float, result.run.stdout.split()[:2])
    assert result.summary["figures"]["waiting_share"] == approx(slept_s / elapsed_s, abs=0.12)
    if denied:
        assert result.summary["sampler"] == ("none" if "ptrace" in denied else "ptrace")
        assert result.summary["cpu_time_s"] == approx(0.2, rel=0.3)
        assert result.summary["figures"]["memory_stall_share"] is None
        assert remark(result, "memory_stall_share") == "no hardware counters were read"


def test_a_child_that_is_never_reaped_hides_no_sleep(sonde):
    result = sonde.collect("sh", "-c", "/bin/true & exec sleep 0.6", flags=SNAPSHOT)
    check_verdict(result, "waiting", ["waiting"], "threading")


def test_threads_that_take_turns_leave_cores_idle(sonde, held_back):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    result = sonde.collect(held_back, "serial", 300, flags=SNAPSHOT)
    check_verdict(result, "idle cores", ["idle-cores"], "threading")
    assert result.summary["figures"]["idle_cores_share"] == approx(0.5, abs=0.12)


def test_a_script_of_short_commands_is_not_waiting(sonde):
    script = "i=0; while [ $i -lt 300 ]; do /bin/true; i=$((i + 1)); done"
    check_verdict(sonde.collect("sh", "-c", script, flags=SNAPSHOT), "computing", [], "hotspots")


def test_fresh_memory_is_blamed_for_its_faults(sonde, held_back):
    result = sonde.collect("sh", "-c", f"{held_back} faults 400; true", flags=SNAPSHOT)
    check_verdict(result, "memory", ["page-faults"], "memory-consumption")
    faults = int(result.run.stdout.split()[2])
    assert faults <= result.summary["figures"]["minor_faults"] <= faults + 1000


@pytest.mark.parametrize("child", ["", "sleep 0.8 &"])
def test_reading_pages_in_is_blamed_on_memory(sonde, held_back, child):
    result = sonde.collect("sh", "-c", f"{child} exec {held_back} paging 700", flags=SNAPSHOT)
    major_faults = int(result.run.stdout.split()[3])
    figures = result.summary["figures"]
    assert figures["major_faults"] == approx(major_faults, abs=20)
    if major_faults < 100:
        pytest.skip("this file system keeps its files in memory")
    assert figures["verdict"] == "memory", figures


def test_a_run_that_is_too_short_gets_no_verdict(sonde, held_back):
    result = sonde.collect(held_back, "compute", 1, flags=[*SNAPSHOT, "--start-paused"])
    assert result.summary["figures"]["verdict"] is None
    assert "too short" in remark(result, "verdict")


def test_the_next_command_runs_the_same_program_in_the_same_way(sonde):
    sonde.account.mkdir(sonde.cwd / "a folder")
    script = 'echo "$PWD $KEY" "$0"; i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done'
    flags = [*SNAPSHOT, "--cwd", "a folder", "--env=KEY=s3cret", "--interval", 5]
    result = sonde.collect("sh", "-c", script, "it's", flags=flags)
    command = result.summary["figures"]["next_command"]
    assert command.startswith("sonde collect hotspots --cwd 'a folder' --env KEY=\"${KEY:?}\" -- ")
    assert "s3cret" not in str(result.summary)
    again = sonde.run_command("sh", "-c", command.replace("sonde", str(sonde.binary), 1),
                              env={"KEY": "s3cret"})
    assert again.stdout == result.run.stdout


def test_it_attaches(sonde):
    sleeper = sonde.start_command("sleep", 600)
    sonde.run("collect", *SNAPSHOT, "--pid", sleeper.pid, "--duration", 1, "-r", "attached")
    figures = sonde.result("attached").summary["figures"]
    assert (figures["verdict"], figures["next_command"]) == (
        "waiting", f"sonde collect threading --pid {sleeper.pid} --duration 1")


def test_a_far_snapshot_needs_no_perf_events_and_names_the_target(sonde, guest):
    guest.sysctl("kernel.perf_event_paranoid", 3)
    result = guest.collect(sonde, "sleep", 1, flags=SNAPSHOT)
    assert shlex.split(result.summary["figures"]["next_command"]) == [
        "sonde", "collect", "threading", *map(str, guest.flags(sonde)), "--", "sleep", "1"]


def test_each_overview_refuses_the_others_scope(sonde):
    run = sonde.run("collect", *SNAPSHOT, "--system", "--", "touch", "started", status=125)
    assert "system-overview" in run.stderr
    sleeper = sonde.start_command("sleep", 600)
    run = sonde.run("collect", *OVERVIEW, "--pid", sleeper.pid, status=125)
    assert "performance-snapshot" in run.stderr
    run = sonde.run("collect", *OVERVIEW, "--sampler", "ptrace", "--", "touch", "started",
                    status=125)
    assert "leave out --sampler" in run.stderr
    assert not (sonde.cwd / "started").exists()


def test_the_overview_splits_the_machine_by_process_and_mode(sonde, guest):
    computes, chats = (guest.build("held_back.c", flags=FLAGS, name=name)
                       for name in ("computes", "chats"))
    script = (f"{computes} compute 400; {chats} chatter 3000; "
              "/bin/dd if=/dev/urandom of=/dev/null bs=64k count=100; sleep 0.3")
    result = guest.collect(sonde, "sh", "-c", script, flags=[*OVERVIEW, "--sudo"])
    rows = section(result, "by_process")["rows"]

    def total(name, column):
        return sum(row[column] for row in rows if row["process"] == name)

    assert total("computes", "user_s") == approx(0.4, rel=0.15)
    assert total("dd", "kernel_s") > 5 * total("dd", "user_s")
    assert total("chats", "switches") == approx(6000, rel=0.3)
    assert total("computes", "switches") < 600

    figures, elapsed_s = result.summary["figures"], result.summary["elapsed_s"]
    assert 6000 <= figures["context_switches"] < 10000
    busy_s = (figures["user_share"] + figures["kernel_share"]) * elapsed_s
    assert busy_s == approx(result.summary["cpu_time_s"], rel=0.2)
    assert figures["idle_share"] * elapsed_s > 0.2
    assert figures["steal_share"] is None and "hypervisor" in remark(result, "steal_share")
    assert [row["cpu"] for row in section(result, "by_cpu")["rows"]] == [0]
    user = result.summary["charts"][0]["lines"][0]
    assert (user["name"], user["peak"]) == ("User", approx(1, abs=0.15))


def test_an_idle_machine_gets_no_advice_and_a_crowded_one_does(sonde, guest):
    flags = [*OVERVIEW, "--duration", 1]
    assert finding_codes(guest.collect(sonde, flags=flags, user="root")) == []
    for _ in range(4):
        guest.start(f"{guest.build('split.c')} 100000")
    assert finding_codes(guest.collect(sonde, flags=flags, user="root")) == ["saturated"]


def test_the_overview_is_refused_before_the_program_starts(sonde, guest):
    run = guest.collect(sonde, "echo", "started", flags=OVERVIEW, status=125).run
    assert "--sudo" in run.stderr and "performance-snapshot" in run.stderr and not run.stdout
