"""Every report, in every format, of a program whose time is known."""
import csv
import fcntl
import io
import json
import os
import pty
import re
import shlex
import struct
import subprocess
import termios

import pytest

from support.exchange import imported
from support.programs import require_tool

REPORTS = ["summary", "hotspots", "top-down", "bottom-up", "callers", "source", "assembly",
           "timeline"]
UNITS = 15  # of CPU time, in a run of phases.cpp
GENERIC = "generic<…>"


def share(units):
    return pytest.approx(units / UNITS, abs=0.07)


def by_function(rows):
    return {row["function"]: row for row in rows}


def line_of(source, words):
    lines = source.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if words in line)


@pytest.fixture(scope="module")
def viewer(new_sonde):
    with new_sonde() as sonde:
        yield sonde


@pytest.fixture(scope="module")
def binary(programs):
    return programs.build("phases.cpp", flags=["-O2", "-g", "-pthread"])


@pytest.fixture(scope="module")
def phases(viewer, binary):
    return viewer.collect(binary, 60, flags=["--sampler", "clock"])


@pytest.fixture(scope="module")
def whole(phases):
    return phases.summary["cpu_time_s"]


def test_the_summary_as_data(phases, programs):
    summary = phases.summary
    assert (summary["analysis"], summary["sampler"]) == ("hotspots", "clock")
    assert (summary["exit_status"], summary["partial"], summary["paused_s"]) == (0, False, 0)
    assert (summary["processes"], summary["threads"], summary["marks"]) == (1, 2, [])
    assert summary["cpu_time_s"] == pytest.approx(UNITS * 0.06, rel=0.25)
    assert summary["samples"] == sum(event["samples"] for event in summary["events"])
    assert summary["samples"] == sum(summary["stacks"].values()) == phases.stacks().samples
    assert summary["user_stacks"]["complete"] > 0.9 * summary["samples"]
    assert float(summary["info"]["probe_cpu_s"]) >= 0 < int(summary["info"]["probe_peak_bytes"])
    top = summary["hotspots"][0]
    source = programs.source("phases.cpp")
    assert (top["function"], top["source_file"]) == ("leaf", str(source))
    assert top["line"] == line_of(source, "hot line")
    histogram = summary["utilization"]["histogram"]
    assert sum(row["elapsed_s"] for row in histogram) == pytest.approx(summary["elapsed_s"])
    assert histogram[0]["band"] == "Idle" and histogram[0]["elapsed_s"] > 0.15


def test_a_collection_closes_with_commands_that_work(viewer, phases):
    closing = phases.run.stderr
    for words in ["Elapsed time", "Top hotspots", "phases.cpp:", "CPUs in use", "none lost"]:
        assert words in closing
    commands = re.findall(r"^  sonde (.*)", closing, re.MULTILINE)
    assert len(commands) >= 2
    for command in commands:
        assert "leaf" in viewer.run(*shlex.split(command, comments=True)).stdout


def test_hotspots_has_self_and_total(phases, whole):
    rows = phases.rows()
    functions = by_function(rows)
    assert (rows[0]["function"], rows[0]["module"]) == ("leaf", "phases")
    assert rows[0]["cpu_time_s"] / whole == share(8)
    assert functions["often"]["total_cpu_time_s"] / whole == share(6)
    assert functions["recurse"]["total_cpu_time_s"] / whole == share(2)
    assert functions["inlined"]["cpu_time_s"] / whole == share(4)
    assert len(phases.rows("hotspots", "--limit", 3)) == 3
    assert phases.rows("hotspots", "--function", "often") == [functions["often"]]


@pytest.mark.parametrize("keys", ["module", "thread", "process,function", "source_file", "line",
                                  "address", "cpu", "host,rank", "Source-File, PID"])
def test_every_grouping_adds_up(phases, whole, keys):
    rows = phases.rows("hotspots", "--group-by", keys)
    assert sum(row["cpu_time_s"] for row in rows) == pytest.approx(whole)
    assert set(keys.lower().replace("-", "_").replace(" ", "").split(",")) <= set(rows[0])
    for report in ["hotspots", "top-down", "bottom-up", "timeline"]:
        assert " s " in phases.text(report, "--group-by", keys)


def test_no_inline_charges_the_holder(phases, whole):
    functions = by_function(phases.rows("hotspots", "--no-inline"))
    assert "inlined" not in functions
    assert functions["holder"]["cpu_time_s"] / whole == share(2)


def test_user_only_charges_library_time_to_its_caller(phases, whole):
    assert by_function(phases.rows())["in_library"]["cpu_time_s"] / whole < 0.03
    rows = phases.rows("hotspots", "--call-stack-mode", "user-only")
    assert by_function(rows)["in_library"]["cpu_time_s"] / whole == share(2)
    assert sum(row["cpu_time_s"] for row in rows) == pytest.approx(whole)


def test_a_stack_filter_sees_frames_that_are_hidden(phases):
    def read(*flags):
        return phases.json("hotspots", "--call-stack-mode", "user-only", *flags)

    inner = next(row["function"] for row in phases.rows("hotspots", "--filter", "stack=in_library")
                 if row["module"].startswith("lib"))
    shown = phases.json("hotspots", "--filter", f"stack={inner}")["cpu_time_s"]
    assert read("--filter", f"stack={inner}")["cpu_time_s"] == shown > 0
    assert any("is hidden by" in text for text in read("--filter", f"function={inner}")["warnings"])


def test_a_missing_number_is_filtered_by_its_dash(phases):
    everything = phases.json("hotspots")["cpu_time_s"]
    assert phases.json("hotspots", "--filter", "rank=-")["cpu_time_s"] == everything
    rows = phases.rows("hotspots", "--group-by", "line", "--filter", "line!=-")
    lines = [row["line"] for row in rows if row["cpu_time_s"]]
    assert lines and None not in lines


def test_filters_and_time_ranges_choose_samples(phases, whole):
    def seconds(*flags):
        return phases.json("hotspots", *flags)["cpu_time_s"]

    assert seconds("--filter", "stack=often") / whole == share(6)
    assert seconds("--filter", "stack=often", "--filter", "stack=holder") / whole == share(8)
    assert seconds("--filter", "stack=often", "--filter", "function!=leaf") / whole < 0.05
    early = by_function(phases.rows("hotspots", "--time", ":250ms"))
    assert "often" in early and "holder" not in early
    assert phases.stacks("--filter", "stack=seldom").share(lambda s: "seldom" in s.frames) == 1


def test_the_next_commands_keep_the_selection(viewer, phases):
    flags = ("--filter", "stack!=holder", "--time", "0.01:250ms")
    selected = phases.json("hotspots", *flags)["cpu_time_s"]
    commands = re.findall(r"^  sonde (.*)", phases.text("summary", *flags), re.MULTILINE)
    assert len(commands) >= 2
    for command in commands:
        run = viewer.run(*shlex.split(command, comments=True), "--format", "json")
        assert json.loads(run.stdout)["cpu_time_s"] == selected


def test_a_next_command_does_not_hide_what_it_selects(viewer, phases):
    summary = phases.text("summary", "--filter", "module=libc.so.6")
    commands = re.findall(r"^  sonde (.*)", summary, re.MULTILINE)
    assert commands
    for command in commands:
        assert "no samples match" not in viewer.run(*shlex.split(command, comments=True)).stdout


def test_a_time_range_says_what_has_no_time(sonde):
    result = imported(sonde, "main;solve 900\n")
    assert "100.0% of the run's" in result.json("hotspots", "--time", "0:1")["warnings"][0]


def test_a_filter_that_matches_nothing_says_so(phases):
    assert "did you mean 'often'" in phases.text("hotspots", "--filter", "stack=ofter")
    assert "the run lasted" in phases.json("hotspots", "--time", "999:")["warnings"][-1]


def test_top_down_follows_the_calls(phases, whole):
    rows = phases.rows("top-down")
    leaves = [row for row in rows if row["function"] == "leaf"]
    assert [rows[row["parent"]]["function"] for row in leaves] == ["often", "seldom"]
    assert sum(row["total_cpu_time_s"] for row in rows if not row["depth"]) == pytest.approx(whole)
    focused = phases.rows("top-down", "--function", "often")
    assert [(row["function"], row["depth"]) for row in focused[:2]] == [("often", 0), ("leaf", 1)]
    assert "recurse (101 deep)" in phases.text("top-down")


def test_bottom_up_and_callers_split_a_function(phases, whole):
    rows = phases.rows("bottom-up")
    assert [row["function"] for row in rows[:3]] == ["leaf", "often", "main"]
    assert sum(row["cpu_time_s"] for row in rows if not row["depth"]) == pytest.approx(whole)
    callers = [row for row in phases.rows("callers") if row["relation"] == "caller"]
    assert [(row["function"], row["total_cpu_time_s"] / whole) for row in callers] == [
        ("often", share(6)), ("seldom", share(2))]
    around = phases.rows("callers", "--function", "often")
    assert [(row["relation"], row["function"]) for row in around[:2]] == [
        ("caller", "main"), ("callee", "leaf")]


def test_source_finds_the_hot_line_and_the_call(phases, whole):
    report = phases.json("source")
    assert (report["function"], report["warnings"]) == ("leaf", phases.json("hotspots")["warnings"])
    assert "hot line" in report["rows"][0]["text"]
    assert report["rows"][0]["cpu_time_s"] / whole == share(8)
    call = max(phases.rows("source", "--function", "often"), key=lambda row: row["total_samples"])
    assert "call line" in call["text"] and call["total_cpu_time_s"] / whole == share(6)


def test_assembly_agrees_with_objdump(phases, binary):
    listing = subprocess.check_output([require_tool("objdump"), "--disassemble=leaf",
                                       "--no-show-raw-insn", binary], text=True)
    rows = phases.rows("assembly", "--function", "leaf")
    assert {row["address"][2:] for row in rows} == set(re.findall(r"^ +(\w+):", listing, re.M))
    assert sum(row["samples"] for row in rows) >= phases.rows()[0]["samples"]
    call = max(phases.rows("assembly", "--function", "often"), key=lambda row: row["total_samples"])
    assert call["target"] == "leaf"
    holders = {row["function"] for row in phases.rows("assembly", "--function", "inlined")}
    assert holders == {"holder", "recurse"}


def test_the_timeline_shows_the_sleep_and_the_late_thread(phases, whole):
    report = phases.json("timeline")
    rows = report["rows"]
    timed = sum(row["cpu_time_s"] for row in rows)
    assert timed + report["untimed_cpu_time_s"] == pytest.approx(whole)
    assert sum(row["end_s"] - row["start_s"] for row in rows if row["cpus"] < 0.05) > 0.1
    late = [row for row in phases.rows("timeline", "--group-by", "thread")
            if (row["thread"] or "").startswith("=")]
    assert late[0]["start_s"] > 0.9


def test_paused_time_is_shown_and_is_not_idle(viewer, binary):
    result = viewer.collect(binary, 30, flags=["--resume-after", 0.1])
    summary = result.summary
    active_s = sum(row["elapsed_s"] for row in summary["utilization"]["histogram"])
    assert summary["paused_s"] > 0.05
    assert active_s + summary["paused_s"] == pytest.approx(summary["elapsed_s"])
    [pause] = result.json("timeline")["pauses"]
    assert pause["end_s"] - pause["start_s"] == pytest.approx(summary["paused_s"])
    assert "Paused" in result.run.stderr and "Paused for" in result.text("timeline")


@pytest.mark.parametrize("report", REPORTS[1:])
def test_csv_holds_what_json_does(phases, report):
    table = list(csv.DictReader(io.StringIO(phases.text(report, "--format", "csv"))))
    rows = phases.rows(report)
    assert [list(row) for row in table] == [list(row) for row in rows]
    assert [float(row["cpu_time_s"]) for row in table] == [row["cpu_time_s"] for row in rows]


def test_the_summary_as_csv(phases):
    values = dict(csv.reader(io.StringIO(phases.text("summary", "--format", "csv"))))
    assert values["hotspots.0.function"] == "leaf"
    assert int(values["stacks.complete"]) == phases.summary["stacks"]["complete"]


def test_a_thread_name_stays_text(phases):
    flags = ["hotspots", "--group-by", "thread"]
    assert '=1+1,"\033[31m' in [row["thread"] for row in phases.rows(*flags)]
    assert '=1+1,"\\x1b[31m' in phases.text(*flags)
    assert '\n"\'=1+1,""\\x1b[31m",' in phases.text(*flags, "--format", "csv")


def test_templates_fold_in_text_and_can_be_typed_so(phases):
    assert GENERIC in phases.text("hotspots")
    assert phases.json("source", "--function", GENERIC)["function"].startswith("generic<std::map<")


def on_terminal(sonde, columns, *words, env):
    reader, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    process = sonde.start(*words, stdout=terminal, env=env)
    os.close(terminal)
    output = b""
    with open(reader, "rb", buffering=0) as screen, pytest.raises(OSError):  # how a pty ends
        while chunk := screen.read(65536):
            output += chunk
    assert process.wait() == 0
    return output.decode()


@pytest.mark.parametrize("report", REPORTS)
def test_text_fits_the_terminal(viewer, phases, report):
    words = ["report", report, "-r", phases.path.name]
    coloured = on_terminal(viewer, 80, *words, env={})
    plain = on_terminal(viewer, 80, *words, env={"NO_COLOR": "1"})
    assert coloured != plain == re.sub("\033\\[\\d+m", "", coloured)
    # A command is never wrapped, so that it can be copied.
    assert max(len(line) for line in plain.splitlines() if not re.match(" +sonde ", line)) <= 80
    assert re.search("[▁-▏]", plain)
    assert on_terminal(viewer, 80, *words, env={"LANG": "C"}).isascii()
    assert "\033" not in phases.text(report)


def test_output_goes_to_a_file(viewer, phases):
    assert phases.text("hotspots", "--format", "json", "-o", "out.json") == ""
    assert json.loads((viewer.cwd / "out.json").read_text()) == phases.json("hotspots")


@pytest.mark.parametrize("words, status, says", [
    ("report hotpots", 2, "unknown report 'hotpots'; choose summary, hotspots"),
    ("report .", 2, "put -r before it"),
    ("report source leaf", 2, "--function"),
    ("report --colour", 2, "--help"),
    ("report --format xml", 2, "choose text, csv, json or html"),
    ("report --group-by thread", 2, "does not take --group-by"),
    ("report timeline --function leaf", 2, "does not take --function"),
    ("report hotspots --group-by colour", 2, "unknown grouping key"),
    ("report hotspots --group-by thread --function leaf", 2, "add function to --group-by"),
    ("report hotspots --filter leaf", 2, "KEY=VALUE"),
    ("report hotspots --filter pid=me", 2, "needs one number"),
    ("report hotspots --time 2", 2, "is not A:B"),
    ("report hotspots --time 2:1", 2, "is empty"),
    ("report hotspots --time nan:", 2, "is not A:B"),
    ("report hotspots --limit -1", 2, "whole number"),
    ("report hotspots --call-stack-mode user", 2, "user-plus-one"),
    ("report hotspots --event cycles", 2, "choose cpu-clock"),
    ("report source --source-map here", 2, "OLD=NEW"),
    ("report source --source-search-dir absent", 2, "not a directory"),
    ("report source --function leef", 1, "did you mean 'leaf'"),
    ("report source --function _start", 1, "no line numbers"),
    ("report source --time 999:", 1, "no samples match"),
    ("report assembly --function leaf --filter stack=holder", 1, "none of the selected stacks"),
    ("report hw-events", 1, "--sampler hardware"),
    ("report -o absent/file", 1, "No such file"),
    ("report -o /dev/full", 1, "No space left"),
    ("export", 2, "add --format folded"),
    ("export --format svg", 2, "choose folded"),
    ("export --format folded out", 2, "unexpected 'out'"),
])
def test_a_mistake_gets_its_cause(viewer, phases, words, status, says):
    run = viewer.run(*words.split(), "-r", phases.path, status=status)
    assert says in run.stderr and "; " in run.stderr and run.stdout == ""
