"""sonde compare and sonde archive, on programs that time themselves by the CPU clock."""
import csv
import json
import shutil

import pytest

from support.browser import button, field, open_page
from support.exchange import imported
from support.gui import open_view
from support.server import start_gui

pytest_plugins = ["support.browser"]


@pytest.fixture(scope="module")
def owner(new_sonde, programs):
    """Has three runs of `old` in before/, and of a rebuilt `new`, with solve slower, in after/."""
    old = programs.build("versions.c", name="old")
    new = programs.build("versions.c", flags=["-O1", "-g"], name="new")
    with new_sonde() as sonde:
        sonde.require_perf_events()
        for run in "123":
            sonde.run("collect", "-r", f"before/{run}", "--", old, 200, 200, 200)
            sonde.run("collect", "-r", f"after/{run}", "--", new, 200, 320, 200)
        yield sonde


def compare(sonde, *words):
    return json.loads(sonde.run("compare", *words, "--format", "json").stdout)


def verdicts(comparison):
    return {row["function"]: row["verdict"] for row in comparison["rows"]
            if row["function"] in ("parse", "solve", "print")}


def test_the_slower_function_is_found_across_a_rebuild_and_a_rename(owner):
    comparison = compare(owner, "before", "after")
    assert verdicts(comparison) == {"parse": "same", "solve": "more", "print": "same"}
    solve = comparison["rows"][0]
    assert 0 < solve["percent_low"] < solve["percent"] < solve["percent_high"]
    assert solve["percent"] == pytest.approx(60, abs=15)
    assert comparison["changed"] and comparison["before_runs"] == comparison["after_runs"] == 3
    assert verdicts(compare(owner, "after/1,after/2,after/3", "before"))["solve"] == "less"


def test_a_program_is_the_same_as_itself_and_one_run_is_said_to_be_too_few(owner):
    comparison = compare(owner, "before/1", "before/2")
    assert set(verdicts(comparison).values()) == {"same"}
    assert "give several" in comparison["coverage"]


def test_the_gate_fails_only_past_its_limit(owner):
    failed = owner.run("compare", "before", "after", "--fail-above", "10", status=1)
    assert "solve (+" in failed.stderr and "slower" in failed.stdout
    owner.run("compare", "before", "after", "--fail-above", "200%")
    owner.run("compare", "after", "before", "--fail-above", "10")


def cycles_of(sonde, **counts):
    """A result in which each sample weighs a million cycles."""
    names = [name for name, count in counts.items() for _ in range(count)]
    return imported(sonde, "".join(
        f"app 7 {1 + i / 1000:.6f}: 1000000 cycles:\n\t1000 {name}+0x1 (/app)\n\n"
        for i, name in enumerate(names))).path


def test_imported_cycles_are_as_unsure_as_their_few_samples(sonde):
    sides = cycles_of(sonde, parse=20, solve=10), cycles_of(sonde, parse=20, solve=20)
    assert verdicts(compare(sonde, *sides)) == {"parse": "same", "solve": "same"}
    assert "inconclusive" in sonde.run("compare", *sides, "--fail-above", "10").stderr
    assert sonde.run("compare", *sides, "--fail-above", "150").stderr == ""
    sides = cycles_of(sonde, parse=2000, solve=1000), cycles_of(sonde, parse=2000, solve=2000)
    assert verdicts(compare(sonde, *sides)) == {"parse": "same", "solve": "more"}


def threads_of(sonde, *threads):
    """Each of `threads` is a name, a number and a count of samples."""
    rows = [(name, tid) for name, tid, count in threads for _ in range(count)]
    return imported(sonde, "".join(
        f"{name} {tid} {1 + i / 1000:.6f}: 1000 cycles:\n\t1000 solve+0x1 (/app)\n\n"
        for i, (name, tid) in enumerate(rows))).path


def test_a_thread_that_is_chosen_by_number_is_followed_by_name(sonde):
    before = threads_of(sonde, ("app", 7, 40), ("helper", 8, 30))
    after = threads_of(sonde, ("app", 8, 40), ("helper", 9, 30))
    for chosen, weight in {"thread=8": 30_000, "tid!=8": 40_000}.items():
        comparison = compare(sonde, before, after, "--filter", chosen)
        assert (comparison["whole"]["before"], comparison["whole"]["after"]) == (weight, weight)
        assert "by name" not in str(comparison["warnings"])
    pool = threads_of(sonde, ("app", 7, 40), ("helper", 8, 30), ("helper", 9, 30))
    assert "by name" in str(compare(sonde, before, pool, "--filter", "thread=8")["warnings"])
    both = sonde.run("compare", before, after, "--filter", "thread=app", "--filter", "tid=8",
                     status=1)
    assert "no samples to compare" in both.stderr
    assert "by name" in sonde.run("compare", pool, before, "--filter", "thread=helper", "--filter",
                                  "tid!=9", status=1).stderr
    alone = threads_of(sonde, ("app", 8, 40))
    assert "named 'helper'" in sonde.run("compare", before, alone, "--filter", "thread!=8",
                                         status=2).stderr


def test_an_unknown_cpu_is_not_called_a_different_one(owner):
    owner.run("export", "-r", "before/1", "--format", "pprof", "-o", "one.pb")
    owner.run("import", "one.pb", "-r", "from-pprof")
    warnings = str(compare(owner, "before/1", "from-pprof")["warnings"])
    assert "different samplers" in warnings and "different CPUs" not in warnings


def test_folded_weights_are_not_trusted_as_samples(sonde):
    side = imported(sonde, "main;solve 900000000\n").path
    assert "too large to be of samples" in compare(sonde, side, side)["warnings"][0]


def test_csv_has_the_rows_of_json(owner):
    text = owner.run("compare", "before", "after", "--format", "csv").stdout
    assert ([row["function"] for row in csv.DictReader(text.splitlines())]
            == [row["function"] for row in compare(owner, "before", "after")["rows"]])


@pytest.mark.parametrize("words, status, cause", [
    (["before"], 2, "takes two sides"),
    (["before", "absent"], 1, "absent"),
    (["before", "after", "--fail-above", "ten"], 2, "not a percentage"),
    (["before", "after", "--filter", "function=absent"], 1, "no samples to compare"),
    (["before", "after", "--filter", "thread!=1"], 2, "before/1 has no thread 1 "),
    ([",".join(["before/1"] * 101), "after"], 2, "the limit is 100"),
])
def test_bad_input_is_refused_with_its_cause(owner, words, status, cause):
    assert cause in owner.run("compare", *words, status=status).stderr


def test_the_gui_shows_the_table_and_the_differential_flame_graph(owner, browser):
    server = start_gui(owner)
    with open_page(browser) as page:
        page.goto(server.url)
        button(page, "Sign out").wait_for()
        server.url = page.url()
        open_view(page, server, owner.result("after"), view="compare")
        page.goto(page.url().replace("result=after", "result=after/1&after=after/2&after=after/3"))
        for run in "123":
            field(page, "Add a run before").select_option(f"before/{run}")
            button(page, f"Remove before/{run}").wait_for()
        page.locator("tr.more", has_text="solve").get_by_text("slower").wait_for()
        page.get_by_text("More than before").wait_for()
        assert page.faults() == []

    flame = start_gui(owner).sign_in().get("view/flame", result="after/1", before="before/1")
    ratios = {flame["frames"][node[1]]["label"]: node[4] / node[6]
              for node in flame["nodes"] if node[6]}
    assert ratios["solve"] > 1.3 and ratios["parse"] == pytest.approx(1, abs=0.25)


def test_an_archive_shows_source_and_assembly_once_the_files_are_gone(sonde, programs):
    folder = sonde.account.mkdir(sonde.cwd / "project")
    for name in ("versions.c", "spin.h"):
        shutil.copy(programs.source(name), folder)
    sonde.run_command("gcc", "-O2", "-g", "versions.c", "-o", "app", cwd=folder)
    result = sonde.collect(folder / "app", 0, 200, 0)
    bare = shutil.copytree(result.path, sonde.cwd / "bare")
    assert "source file" in sonde.run("archive", "-r", result.path).stdout
    shutil.rmtree(folder)
    moved = sonde.result(result.path.rename(sonde.cwd / "moved"))

    source = moved.text("source", "--function", "solve")
    assert "DEFINE_STEP(solve" in source and "project/versions.c" in source
    assert "clock_gettime" in moved.text("assembly", "--function", "solve")
    sonde.run("report", "assembly", "-r", bare, "--function", "solve", status=1)
    assert "left out" not in sonde.run("archive", "-r", moved.path).stderr


def test_an_archive_leaves_out_files_that_are_not_the_ones_that_ran(sonde, programs):
    for name in ("versions.c", "spin.h"):
        sonde.run_command("cp", programs.source(name), name)
    sonde.run_command("gcc", "-O2", "-g", "versions.c", "-o", "app")
    result = sonde.collect("./app", 0, 200, 0)
    sonde.run_command("sh", "-c", "echo 'int more;' >>versions.c && gcc versions.c -o app")
    said = sonde.run("archive", "-r", result.path).stderr
    assert "versions.c" in said and "/app" in said
    sonde.run("report", "assembly", "-r", result.path, "--function", "solve", status=1)
