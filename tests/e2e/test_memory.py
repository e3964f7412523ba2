"""memory-consumption: known answers, other allocators, and programs that could trip the agent."""
import os
import re
import shlex
import shutil
import signal
import subprocess

import pytest

from support.figures import remark, section
from support.programs import CHECKOUT, require_tool
from support.runner import Result
from support.waiting import wait_until

FLAGS = ("-O2", "-g", "-D_GNU_SOURCE", "-pthread")
CHURNS = 10_000_000
MEGABYTE = 1 << 20
ALLOCATORS = ("libjemalloc.so.2", "libtcmalloc_minimal.so.4")


def collect(sonde, *program, flags=(), **options):
    path = sonde.cwd / f"memory{len(list(sonde.cwd.iterdir()))}"
    return Result(sonde, path, sonde.run("collect", "memory-consumption", *flags, "-r", path, "--",
                                         *program, **options))


def functions(result):
    return {row["function"]: row for row in result.rows()}


def findings(result):
    return {finding["code"]: finding for finding in result.summary["findings"]}


def installed(library):
    found = subprocess.check_output(["gcc", f"-print-file-name={library}"], text=True).strip()
    if not os.path.isabs(found):
        require_tool(library)
    return found


@pytest.fixture(scope="module")
def known(programs):
    return programs.build("heap/known.c", flags=FLAGS)


@pytest.fixture(scope="module")
def rough(programs):
    return programs.build("heap/rough.c", flags=FLAGS)


def test_sampling_finds_churn_a_leak_amid_it_and_the_peak(sonde, known):
    result = collect(sonde, known, CHURNS)
    rows = functions(result)
    assert rows["churn"]["allocated_bytes"] == pytest.approx(200 * CHURNS, rel=0.1)
    assert rows["churn"]["allocations"] == pytest.approx(CHURNS, rel=0.1)
    assert rows["leak"]["leaked_bytes"] == pytest.approx(4e6, rel=0.1)
    assert rows["hold"]["peak_bytes"] == pytest.approx(30e6, rel=0.1)
    assert rows["main"]["total_peak_bytes"] == pytest.approx(34e6, rel=0.1)
    assert rows["churn"]["leaked_bytes"] == rows["hold"]["leaked_bytes"] == 0
    assert rows["map"]["peak_bytes"] == rows["churn"]["peak_bytes"] == 0
    assert result.summary["stacks"]["complete"] == result.summary["samples"]
    assert result.summary["warnings"] == []
    assert "leak allocated" in findings(result)["memory-leak"]["evidence"]
    assert result.stacks("--metric", "leaked_bytes").where(
        lambda stack: stack.has_chain("main", "leak")).samples == rows["leak"]["leaked_bytes"]
    assert result.rows("hotspots", "--metric", "peak_bytes")[0]["function"] == "hold"


def test_the_control_shows_nothing(sonde, known):
    result = collect(sonde, known, 0, "clean")
    assert functions(result)["main"]["total_leaked_bytes"] == 0
    assert findings(result) == {}


@pytest.mark.parametrize("allocator", [None, *ALLOCATORS])
def test_exact_mode_counts_each_byte_once(sonde, known, allocator):
    env = {"LD_PRELOAD": installed(allocator)} if allocator else {}
    rows = functions(collect(sonde, known, 20000, flags=["--exact"], env=env))
    figures = {name: [rows[name][key] for key in ("allocations", "allocated_bytes", "leaked_bytes")]
               for name in ("churn", "leak", "hold", "map", "vary")}
    assert figures == {"churn": [20000, 4e6, 0], "leak": [20000, 4e6, 4e6],
                       "hold": [30000, 30e6, 0], "map": [2, 12 * MEGABYTE, 2 * MEGABYTE],
                       "vary": [5, 4768, 0]}
    assert rows["main"]["total_allocations"] == 70007
    assert rows["main"]["total_peak_bytes"] == 34e6


def test_exact_counts_agree_with_heaptrack(sonde):
    query = ("with recursive n(i) as (select 1 union all select i + 1 from n where i < 5000) "
             "select count(distinct hex(i * i)) from n")
    command = [require_tool("sqlite3"), ":memory:", query]
    theirs = sonde.run_command(require_tool("heaptrack"), *command)
    count = int(re.search(r"\ballocations:\s+(\d+)", theirs.stderr + theirs.stdout)[1])
    ours = collect(sonde, *command, flags=["--exact"])
    assert count > 5000
    assert sum(row["allocations"] for row in ours.rows()) == pytest.approx(count, abs=5)


@pytest.mark.parametrize("way", ["linked", "plugin", *ALLOCATORS])
def test_new_is_blamed_on_its_caller_also_after_it_has_thrown(sonde, programs, rough, way):
    extra = {"linked": [], "plugin": ["-shared", "-fPIC"]}.get(way)
    if extra is None:
        extra = ["-Wl,--no-as-needed", installed(way)]
    built = programs.build("heap/operators.cpp", flags=[*FLAGS, *extra])
    command = [rough, "plugin", built] if way == "plugin" else [built]
    rows = functions(collect(sonde, *command, flags=["--exact"]))
    assert rows["leak_objects"]["leaked_bytes"] == 100 * (1000 + 8 + 1024)
    assert rows["free_objects"]["total_allocated_bytes"] == 100 * (1000 + 1024)
    assert rows["free_objects"]["total_leaked_bytes"] == 0


@pytest.mark.parametrize("flags", [[], ["--exact"]])
def test_forks_signals_and_ending_threads(sonde, rough, flags):
    rows = functions(collect(sonde, rough, "storm", flags=flags))
    assert rows["leak"]["leaked_bytes"] == pytest.approx(1e6, rel=0 if flags else 0.1)
    assert rows["leave_to_destructor"]["leaked_bytes"] == 0


def test_blocks_that_pass_between_threads(sonde, programs):
    program = programs.build("heap/handover.c", flags=FLAGS)
    row = functions(collect(sonde, program, flags=["--exact"]))["trade"]
    assert (row["allocations"], row["leaked_bytes"]) == (160_000, 0)


def test_children_are_followed_and_their_heaps_do_not_overlap(sonde, rough):
    result = collect(sonde, "sh", "-c", f"{rough} closing; {rough} killed; exec {rough}")
    row = functions(result)["leak"]
    assert (row["leaked_bytes"], row["peak_bytes"]) == (3e6, 1e6)
    assert result.summary["warnings"] == []


def test_short_processes_add_up_to_no_leak_and_hide_none(sonde, rough):
    result = collect(sonde, rough, "in-turn", 10)
    assert functions(result)["leak"]["leaked_bytes"] == 1e6 and findings(result) == {}
    result = collect(sonde, "sh", "-c", f"{rough} in-turn 10; {rough} quick")
    assert findings(result)["memory-leak"]["evidence"].startswith(
        f"1.00 MB was never freed in {rough.name[:15]}, and leak allocated 1.00 MB")


@pytest.mark.parametrize("flags", [FLAGS, ["-O0"]])
def test_the_summary_blames_the_caller_of_the_standard_library(sonde, programs, flags):
    result = collect(sonde, programs.build("heap/containers.cpp", flags=flags))
    peak = {row["function"]: row["peak_bytes"] for row in section(result, "peak")["rows"]}
    assert [peak["borrow"], peak["remember"]] == pytest.approx([4e6, 2e6], rel=0.001)
    assert "freed, and remember allocated 2.00 MB" in findings(result)["memory-leak"]["evidence"]


@pytest.mark.parametrize("call", ["execl", "execle", "execlp", "system", "popen"])
def test_a_child_without_the_agent_is_named_however_it_was_run(sonde, rough, call):
    result = collect(sonde, rough, "bare", call, "echo ran $SONDE_AGENT | cut -c1-5")
    assert result.run.stdout.startswith("ran") and (result.run.stdout == "ran\n") == (
        call == "execle")
    assert result.summary["warnings"][0].startswith("sh ran as usual but without sonde's agent")


@pytest.mark.parametrize("way, child",
                         [("prctl", []), ("seccomp", ["/bin/true"]), ("no-clock", [])])
def test_a_program_that_shuts_itself_in_is_left_alone(sonde, programs, way, child):
    if way == "no-clock" and os.uname().machine != "x86_64":
        pytest.skip("only x86-64 has long let a program forbid itself the clock")
    result = collect(sonde, programs.build("heap/sandboxed.c", flags=FLAGS), way, *child)
    assert "before" in functions(result) and "after" not in functions(result)
    assert "shut itself in a sandbox" in result.summary["warnings"][0]
    assert "cut off" in remark(result, "leaked_bytes")


@pytest.mark.parametrize("words", [[], ["twice"]])
def test_threads_have_left_the_agent_before_a_filter_is_forced_on_them(sonde, programs, words):
    program = programs.build("heap/shut_in_together.c", flags=FLAGS)
    for _ in range(25):
        assert "shut itself in" in collect(sonde, program, *words, flags=["--exact"]).run.stderr


def test_a_death_by_seccomp_is_said_to_be_perhaps_the_agents(sonde):
    result = collect(sonde, "sh", "-c", "kill -SYS $$", status=128 + signal.SIGSYS)
    assert "turn its sandbox off, or collect hotspots" in result.summary["warnings"][0]


def test_a_program_that_starts_under_a_filter_runs_without_the_agent(sonde, programs, rough):
    wrapper = programs.build("heap/sandboxed.c", flags=[*FLAGS, "-static"])
    result = collect(sonde, wrapper, "seccomp", rough)
    assert not result.rows() and "without sonde's agent" in result.summary["warnings"][0]


def test_a_program_that_only_asks_about_seccomp_is_recorded(sonde, programs):
    result = collect(sonde, programs.build("heap/sandboxed.c", flags=FLAGS), "asking")
    assert functions(result)["after"]["allocated_bytes"] == 2000 and not result.summary["warnings"]


@pytest.mark.parametrize("way, is_apart", [("plain", False), ("base-namespace", False),
                                           ("deep", True), ("new-namespace", True)])
def test_a_plugin_is_found_as_usual_and_named_if_it_passes_the_agent_by(sonde, programs, way,
                                                                        is_apart):
    plugin = programs.build("heap/plugin_host.c", name="libplugin.so",
                            flags=[*FLAGS, "-DPLUGIN", "-shared", "-fPIC"])
    host = programs.build("heap/plugin_host.c",
                          flags=[*FLAGS, f"-Wl,--enable-new-dtags,-rpath,{plugin.parent}"])
    result = collect(sonde, host, way)
    assert ("libplugin.so was opened with" in str(result.summary["warnings"])) == is_apart
    assert (functions(result)["main"]["leaked_bytes"] > 0) == (way == "deep")
    assert "memory-leak" not in findings(result)


def test_the_next_commands_keep_the_metric(sonde, rough):
    result = collect(sonde, rough)
    flags = "--metric leaked_bytes --call-stack-mode user-only --no-inline"
    summary = result.text("summary", *flags.split())
    commands = re.findall(r"^  sonde (.*)", summary, re.MULTILINE)
    assert len(commands) >= 2 and "Samples" not in summary
    for command in commands:
        assert flags in command
        sonde.run(*shlex.split(command, comments=True))


def test_a_pause_shows_in_the_summary(sonde):
    result = collect(sonde, "sleep", "0.6", flags=["--resume-after", "0.3"])
    assert 0.29 < result.summary["paused_s"] < result.summary["elapsed_s"]
    assert "Paused" in result.run.stderr


def test_a_metric_that_cannot_be_shown_is_refused(sonde, rough):
    result = collect(sonde, rough)
    sonde.run("export", "-r", result.path, "--format", "pprof", "-o", "heap.pb")
    sonde.run("import", "heap.pb", "-r", "imported")
    for source in (["imported"], [result.path, "--event", "heap-allocated"]):
        refusal = sonde.run("report", "hotspots", "-r", *source, "--metric", "leaked_bytes",
                            status=2)
        assert "--event" in refusal.stderr
    sonde.run("report", "hotspots", "-r", result.path, "--event", "heap-leaked", "--metric",
              "leaked_bytes")


def test_a_daemon_that_has_not_yet_allocated_is_named(sonde, rough):
    run = sonde.start("collect", "memory-consumption", "-r", "left", "--", rough, "daemon",
                      stdin=subprocess.PIPE)
    assert run.wait(timeout=60) == 0
    run.stdin.close()
    assert "ended before its child" in str(sonde.result("left").summary["notes"])


def test_more_processes_than_descriptors(sonde, rough):
    result = collect(sonde, rough, "at-once", 100, prefix=["prlimit", "--nofile=96:96"])
    row = functions(result)["leak"]
    assert (row["leaked_bytes"], row["peak_bytes"]) == (1e6, 1e6)


def test_stacks_of_any_size_and_in_coroutines(sonde, rough):
    rows = functions(collect(sonde, rough, "far", flags=["--exact"]))
    assert rows["under_large_frame"]["total_leaked_bytes"] == 500_000
    assert rows["main"]["total_leaked_bytes"] >= 500_000
    assert rows["leak"]["leaked_bytes"] == 1e6


@pytest.mark.parametrize("kind", ["statically", "musl", "setuid"])
def test_a_program_that_cannot_be_entered_runs_as_usual(sonde, programs, rough, kind):
    if kind == "setuid":
        if os.geteuid() != 0:
            pytest.skip("needs root")
        program = shutil.copy("/bin/true", sonde.home / "privileged")
        os.chown(program, 1, 1)
        os.chmod(program, 0o4755)
        if os.statvfs(program).f_flag & os.ST_NOSUID:
            pytest.skip("the folder is mounted nosuid")
    else:
        program = programs.build("heap/known.c", compiler="musl-gcc" if kind == "musl" else "gcc",
                                 flags=[*FLAGS, *["-static"] * (kind == "statically")])
    for command in ([program, 0], ["sh", "-c", f"{program} 0; {rough}"]):
        result = collect(sonde, *command, flags=["--quiet"])
        assert "ld.so" not in result.run.stderr and "Error" not in result.run.stderr
        assert [kind in warning for warning in result.summary["warnings"]] == [True]
        assert ("leak" in functions(result)) == (command[0] == "sh")


def test_a_sanitized_program_runs_as_usual(sonde, programs):
    known = programs.build("heap/known.c", flags=[*FLAGS, "-fsanitize=address"])
    assert functions(collect(sonde, known, 0, "clean"))["vary"]["allocations"] == 5


def test_a_sanitized_program_may_have_options_of_its_own(sonde, programs):
    rough = programs.build("heap/rough.c",
                           flags=[*FLAGS, "-fsanitize=address", "-DOWN_SANITIZER_OPTIONS"])
    result = collect(sonde, rough, env={"ASAN_OPTIONS": "atexit=1"})
    assert functions(result)["leak"]["leaked_bytes"] == 1e6
    assert "exit stats" in result.run.stderr


def test_attaching_is_refused(sonde):
    sleeper = sonde.start_command("sleep", 60)
    run = sonde.run("collect", "memory-consumption", "--pid", sleeper.pid, status=125)
    assert "cannot attach" in run.stderr and "hotspots" in run.stderr


def test_it_needs_no_perf_events(sonde, programs, rough):
    result = collect(sonde, rough, prefix=[programs.build("noperf.c")])
    assert functions(result)["leak"]["leaked_bytes"] == 1e6


def test_the_program_outlives_the_probe_and_the_result_is_honest(sonde, rough):
    run = sonde.start("collect", "memory-consumption", "--exact", "-r", "cut", "--", rough,
                      "outlive", stdin=subprocess.PIPE)
    probe = int(run.stdout.readline())
    wait_until(lambda: "leak" in sonde.run("report", "hotspots", "-r", "cut", status=None).stdout)
    os.kill(probe, signal.SIGKILL)
    output, errors = run.communicate("\n", timeout=60)
    assert output == "survived\n" and "ld.so" not in errors
    row = functions(sonde.result("cut"))["leak"]
    assert row["allocated_bytes"] > 0 and row["leaked_bytes"] is None


def test_the_agent_needs_no_recent_glibc():
    agents = list(CHECKOUT.glob("build/probe/*/lib/libsonde-agent.so"))
    assert agents
    for agent in agents:
        needs = subprocess.check_output(["readelf", "-V", agent], text=True)
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) <= 17
