"""Importing perf.data: fresh from perf, from public files, and made by hand."""
import csv
import gzip
import re
import shutil
import struct
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from support.exchange import (PerfData, corpus_bytes, event_totals, imported, note_codes, perf,
                              perf_record, refusal, stack_counts)
from support.names import build_id
from support.waiting import wait_until

CHAIN = ("main", "first", "second", "third", "fourth", "fifth")
DWARF = ("--call-graph", "dwarf")
BASE = 0x7f0000000000


@pytest.fixture(scope="module")
def sonde(new_sonde):
    with new_sonde() as runner:
        yield runner


@pytest.fixture(scope="module")
def chain(programs):
    return programs.build("stacks/chain.c")


@pytest.fixture(scope="module")
def recording(sonde, chain):
    return perf_record(sonde, "dwarf.data", *DWARF, "--buildid-all", chain)


def perfs_totals(sonde, path):
    totals = defaultdict(lambda: [0, 0])
    for line in perf(sonde, "script", "-i", path, "-F", "period,event").stdout.splitlines():
        period, event = line.split()
        totals[event][0] += 1
        totals[event][1] += int(period)
    return sorted(map(tuple, totals.values()))


def share_in_chain(result):
    return result.stacks().share(lambda stack: stack.has_chain(*CHAIN))


def test_dwarf_stacks_are_whole_and_counts_are_perfs(sonde, recording):
    result = imported(sonde, recording)
    assert event_totals(result) == perfs_totals(sonde, recording)
    assert result.stacks().share(lambda stack: stack.has_chain(*CHAIN) and not stack.cut) > 0.9
    assert "identity-unchecked" not in note_codes(result)
    assert not result.summary["partial"]
    assert "SPIN_MS(150)" in result.text("source")
    assert result.rows("assembly")


def test_gzip_and_standard_input_read_as_the_file_does(sonde, recording):
    expected = stack_counts(imported(sonde, recording))
    assert stack_counts(imported(sonde, gzip.compress(recording.read_bytes(), 1))) == expected
    assert stack_counts(imported(sonde, Path("-"), input=recording.read_bytes())) == expected


@pytest.mark.parametrize("flags, events", [
    (("-z", *DWARF), "cpu-clock:u,page-faults:u"),
    (("--threads", *DWARF), "cpu-clock:u"),
    (("--buildid-mmap", *DWARF), "{cpu-clock:u,task-clock:u}:S"),
])
def test_other_forms_keep_their_counts_and_stacks(sonde, chain, flags, events):
    path = perf_record(sonde, f"form{flags[0]}", *flags, chain,
                       events=("-e", events, "--user-callchains"))
    result = imported(sonde, path)
    assert sorted(event_totals(result)) == perfs_totals(sonde, path)
    assert len(event_totals(result)) == len(events.split(","))
    assert result.summary["cpu_time_s"] == pytest.approx(event_totals(result)[0][1] / 1e9)
    assert share_in_chain(result) > 0.9


def test_a_pipe_has_no_build_ids_and_the_result_says_so(sonde, chain):
    sonde.require_perf_events()
    piped = perf(sonde, "record", "--no-bpf-event", "-e", "cpu-clock:u", "--user-callchains",
                 "-F", 1000, *DWARF, "-o", "-", chain, text=False).stdout
    result = imported(sonde, Path("-"), input=piped)
    assert share_in_chain(result) > 0.9
    assert f"identity-unchecked:{chain}" in [note["code"] for note in result.summary["notes"]]


def test_forked_workers_have_names_and_frame_pointer_stacks(sonde, programs):
    program = programs.build("forked_workers.c", flags=("-O0", "-fno-omit-frame-pointer"))
    result = imported(sonde, perf_record(sonde, "workers.data", "-g", program))
    workers = {row["thread"] for row in result.rows("hotspots", "--group-by", "thread,function")
               if row["function"] == "work"}
    assert workers == {"pool 1 [2]", "12 34", "a (b) c:", "#x 5/6"}
    assert result.stacks().share(lambda stack: stack.has_chain("main", "work")) > 0.8


@pytest.mark.parametrize("flag", ["--buildid-all", "--no-buildid"])
def test_a_rebuilt_program_has_no_names_until_the_right_one_is_found(sonde, programs, chain, flag):
    program = sonde.account.mkdir(sonde.cwd / f"rebuilt{flag}") / "chain"
    shutil.copy(chain, program)
    path = perf_record(sonde, f"rebuilt{flag}.data", flag, program)
    shutil.copy(programs.build("split.c"), program.with_name("other"))
    program.with_name("other").rename(program)
    result = imported(sonde, path)
    assert result.rows()[0]["function"] == "[chain]"
    assert "module-missing" in note_codes(result)
    found = imported(sonde, path, "--search-dir", chain.parent)
    assert found.rows()[0]["function"] == "fifth"
    assert ("identity-unchecked" in note_codes(found)) == (flag == "--no-buildid")


def test_a_program_that_was_replaced_during_the_recording_lends_no_names(sonde, programs, chain):
    """perf notes only the build id of the second."""
    script = (f"cp {chain} twice && ./twice && cp {programs.build('split.c')} next && "
              "mv next twice && ./twice 10")
    result = imported(sonde, perf_record(sonde, "twice.data", "sh", "-c", script))
    functions = defaultdict(set)
    for row in result.rows("hotspots", "--group-by", "pid,function", "--filter", "module=twice"):
        functions[row["pid"]].add(row["function"])
    first, second = sorted(functions.values(), key=lambda names: "f60" in names)
    assert first == {"[twice]"} and "f60" in second


def test_perfs_cache_serves_a_program_that_is_gone(sonde, chain):
    program = sonde.cwd / "cached"
    shutil.copy(chain, program)
    path = perf_record(sonde, "cached.data", *DWARF, program)
    perf(sonde, "buildid-cache", "--add", program)
    program.unlink()
    assert share_in_chain(imported(sonde, path)) > 0.9


def test_a_cut_file_gives_its_whole_records(sonde, recording):
    whole = recording.read_bytes()
    at, size = struct.unpack_from("<QQ", whole, 40)
    cut, samples = at + size // 2 + 3, 0
    while (end := at + struct.unpack_from("<H", whole, at + 6)[0]) <= cut:
        samples += whole[at] == 9
        at = end
    result = imported(sonde, whole[:cut], "--quiet")
    assert "only its whole records were read" in result.run.stderr
    assert (result.summary["samples"], result.summary["partial"]) == (samples, True)
    assert share_in_chain(result) > 0.8
    assert "header is cut or damaged" in refusal(sonde, whole[:150])


def test_the_file_of_a_killed_recorder_is_read(sonde, chain):
    sonde.require_perf_events()
    path = sonde.cwd / "killed.data"
    recorder = sonde.start_command("perf", "record", "--no-bpf-event", "-e", "cpu-clock:u",
                                   "--user-callchains", "-F", 1000, *DWARF, "-o", path,
                                   "sh", "-c", f"{chain}; {chain}; read -r _",
                                   stdin=subprocess.PIPE)
    wait_until(lambda: path.exists() and path.stat().st_size > 500_000)
    recorder.kill()
    recorder.communicate()
    result = imported(sonde, path)
    assert any("never finished" in warning for warning in result.summary["warnings"])
    assert share_in_chain(result) > 0.5


def test_public_files_give_their_listed_counts(sonde):
    expected = defaultdict(list)
    for row in csv.DictReader(corpus_bytes("expected.tsv").decode().splitlines(), delimiter="\t"):
        expected[row["file"]].append((int(row["samples"]), int(row["period_sum"])))
    assert expected
    for name, totals in expected.items():
        result = imported(sonde, corpus_bytes(name))
        assert (event_totals(result), result.summary["partial"]) == (totals, False), name
        # None of them ran here, so no file or kernel here may name their code.
        functions = [row["function"] for row in result.rows() if row["module"] != "[bpf]"]
        assert all(function.startswith("[") for function in functions), name


def describe_program(sonde, path):
    """Its build id, and where its functions are. Their addresses are their offsets."""
    symbols = re.findall(r"(\w+) T (\w+)", sonde.run_command("nm", path).stdout)
    return (bytes.fromhex(build_id(path)),
            {name: BASE + int(address, 16) + 1 for address, name in symbols})


@pytest.mark.parametrize("order", "<>")
def test_a_whole_system_in_either_byte_order(sonde, chain, order):
    identity, at = describe_program(sonde, chain)
    data = PerfData(order)
    data.build_id(chain, identity)
    data.comm(1, "init")
    data.mmap(1, BASE, 1 << 20, 0, "/nowhere/init")
    data.comm(50, "older")
    data.mmap(50, BASE, 1 << 20, 0, chain)
    data.fork(50, 1)  # made up by perf, and so no reason to take init's mappings
    data.sample(50, 1000, [at["second"], at["first"], at["main"]], period=7)
    data.sample(60, 3000, [at["third"], at["main"], 0x42], period=5)
    data.end_round()
    data.fork(60, 50, time=2000)  # from another CPU's buffer
    data.lost(3, 3500)
    data.end_round()
    result = imported(sonde, bytes(data))
    assert stack_counts(result) == {("older", None, ("main", "first", "second")): 1,
                                    ("older", "[broken]", ("main", "third")): 1}
    assert (event_totals(result), result.summary["lost_samples"]) == ([(2, 12)], 3)
    top = result.rows()[0]
    assert (top["function"], top["count"], top["cpu_time_s"]) == ("second", 7, None)
    assert result.summary["cpu_time_s"] is None


def recording_of(sonde, program, **options):
    identity, at = describe_program(sonde, program)
    data = PerfData(**options)
    data.build_id(program, identity)
    data.comm(5, "app")
    data.mmap(5, BASE, 1 << 20, 0, program)
    return data, at


def test_the_cpus_record_of_calls_is_whole_only_if_it_reaches_the_entry_point(sonde, chain):
    data, at = recording_of(sonde, chain, extra="calls")
    data.sample(5, 1000, [at["second"]], extra=[at["first"], at["main"], at["_start"] + 7])
    data.sample(5, 2000, [at["third"]], extra=[at["second"]])
    assert stack_counts(imported(sonde, bytes(data))) == {
        ("app", None, ("_start", "main", "first", "second")): 1,
        ("app", "[truncated]", ("second", "third")): 1}


def test_on_arm_the_link_register_gives_the_caller_of_a_leaf_and_of_no_other(sonde, programs):
    program = programs.build("stacks/chain.c", compiler="aarch64-linux-gnu-gcc")
    data, at = recording_of(sonde, program, extra="link")
    at = {name: address + 3 for name, address in at.items()}
    data.sample(5, 1000, [at["third"] - 4, at["first"]], extra=[at["second"]])
    data.sample(5, 2000, [at["first"] + 4, at["main"]], extra=[at["second"]])
    assert stack_counts(imported(sonde, bytes(data))) == {
        ("app", None, ("first", "second", "third")): 1, ("app", None, ("main", "first")): 1}


def test_a_jitdump_that_cannot_be_used_is_said_to_be_so(sonde):
    data = PerfData()
    data.mmap(5, BASE, 4096, 0, "/work/jit-5.dump")
    data.sample(5, 1000, [0x1000])
    assert "jitdump-unused" in note_codes(imported(sonde, bytes(data)))


def test_a_path_alone_names_nothing_from_another_machine(sonde, chain):
    data = PerfData()
    data.mmap(5, BASE, 1 << 20, 0, chain)
    data.sample(5, 1000, [describe_program(sonde, chain)[1]["fifth"]])
    result = imported(sonde, bytes(data))
    assert [row["function"] for row in result.rows()] == ["[chain]"]
    assert "not made on this machine" in result.text("summary")


def test_both_kinds_of_core_are_shown_and_a_moved_kernel_is_named(sonde):
    text = 0xffffffff9a000000
    data = PerfData(events=("cpu_core/cycles/", "cpu_atom/cycles/", "instructions"))
    data.mmap(2**32 - 1, text, 1 << 20, text, "[kernel.kallsyms]_text", misc=1)
    for event, offset in enumerate((0x110, 0x210, 0x210)):
        data.sample(5, 1000 + event, [text + offset], 10**event, event, kernel=True)
    assert [(row["function"], row["count"]) for row in imported(sonde, bytes(data)).rows()] == [
        ("[kernel]", 11)]
    symbols = sonde.cwd / "kallsyms"
    symbols.write_text("ffffffff81000000 T _text\nffffffff81000100 T on_big\n"
                       "ffffffff81000200 t on_small\nffffffff81000300 T _etext\n")
    result = imported(sonde, bytes(data), "--kallsyms", symbols)
    assert [(row["function"], row["count"]) for row in result.rows()] == [("on_small", 10),
                                                                          ("on_big", 1)]
    assert "identity-unchecked" in note_codes(result)
    assert result.rows("hotspots", "--event", "cpu_core/cycles/")[0]["function"] == "on_big"


def test_generated_code_is_named_by_a_map_that_the_user_gives(sonde):
    data = PerfData()
    data.mmap(77, BASE, 0x1000, BASE, "//anon")
    data.sample(77, 1000, [BASE + 0x18])
    folder = sonde.account.mkdir(sonde.cwd / "maps")
    (folder / "perf-77.map").write_text(f"{BASE + 0x10:x} 20 JS:hot\n")
    assert imported(sonde, bytes(data)).rows()[0]["function"] == "[generated code]"
    assert imported(sonde, bytes(data), "--search-dir", folder).rows()[0]["function"] == "JS:hot"
