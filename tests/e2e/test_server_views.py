"""The views give the command line's numbers."""
import shutil
from collections import Counter

import pytest

from support.server import start_gui, start_server

WEIGHTS = ("cpu_time_s", "total_cpu_time_s", "samples", "total_samples")
# As parameters, and as flags.
QUERIES = [
    ({}, []),
    ({"filter": ["stack=main", "function!=holder"], "time": "0.05:"},
     ["--filter", "stack=main", "--filter", "function!=holder", "--time", "0.05:"]),
    ({"inline": 0, "call_stack_mode": "user-only"},
     ["--no-inline", "--call-stack-mode", "user-only"]),
]


class Opened:
    """A result, in a server."""

    def __init__(self, result, client):
        self.result = result
        self.client = client

    def __call__(self, view, **parameters):
        return self.client.get(f"view/{view}", result=self.result.path.name, **parameters)

    def refusal(self, view, **parameters):
        return self.client.ask(f"view/{view}", result=self.result.path.name, **parameters).error

    def row(self, label, **parameters):
        return next(row for row in self("bottom-up", **parameters)["rows"] if row["label"] == label)


@pytest.fixture(scope="module")
def view(new_sonde, programs):
    with new_sonde() as sonde:
        result = sonde.collect(programs.build("phases.cpp", flags=["-O2", "-g", "-pthread"]), 30)
        yield Opened(result, start_gui(sonde).sign_in())


def cells(rows, *keys):
    return Counter(tuple(row.get(key) for key in (*keys, *WEIGHTS))
                   for row in rows if row.get("total_cpu_time_s"))


@pytest.mark.parametrize("query, flags", QUERIES)
def test_the_tables_equal_the_reports(view, query, flags):
    summary, expected = view("summary", **query), view.result.json("summary", *flags)
    for shown, hotspot in zip(summary["hotspots"], expected.pop("hotspots"), strict=True):
        assert hotspot.items() <= shown.items()
    assert expected.items() <= summary.items()

    for group in ("function", "line", "thread,module"):
        page = view("bottom-up", group=group, limit=500, **query)
        rows = view.result.rows("hotspots", "--group-by", group, *flags)
        assert cells(page["rows"], *group.split(",")) == cells(rows, *group.split(","))
        assert page["selected"] == expected["cpu_time_s"]

    leaf = {"function_id": view.row("leaf")["function_id"], **query}
    calls, rows = view("callers", **leaf), view.result.rows("callers", "--function", "leaf", *flags)
    for side in ("caller", "callee"):
        assert cells(calls[f"{side}s"]["rows"], "function") == cells(
            [row for row in rows if row["relation"] == side], "function")
    assert cells(view("source", **leaf)["weights"], "line") == cells(
        [row for row in view.result.rows("source", "--function", "leaf", *flags) if row["line"]],
        "line")
    assert cells(view("assembly", **leaf)["rows"], "address", "instruction") == cells(
        view.result.rows("assembly", "--function", "leaf", *flags), "address", "instruction")


def test_the_top_down_tree_holds_the_exported_stacks(view):
    found, open_rows = Counter(), [("", ())]
    for parent, path in open_rows:
        for row in view("top-down", parent=parent, limit=500)["rows"]:
            found[(*path, row["function"])] += row["samples"]
            if row["expandable"]:
                open_rows.append((row["id"], (*path, row["function"])))
    exported = Counter()
    for stack in view.result.stacks():
        exported[tuple(stack.frames)] += stack.samples
    under_main = [{path: count for path, count in stacks.items() if count and "main" in path}
                  for stacks in (found, exported)]
    assert under_main[0] == under_main[1] != {}

    hot = view("top-down", hot=1)
    assert hot["opened"][0]["parent"] == hot["rows"][0]["id"]
    assert hot["opened"][-1]["rows"][0]["function"] == "leaf"


def test_rows_are_paged_sorted_searched_and_nested(view):
    whole = view("bottom-up", sort="label", limit=500)["rows"]
    names = [row["function"].lower() for row in whole]
    assert names == sorted(names)
    assert view("bottom-up", sort="label", offset=2, limit=3)["rows"] == whole[2:5]
    totals = [row["total_samples"] for row in view("bottom-up", sort="total_samples")["rows"]]
    assert totals == sorted(totals, reverse=True)
    assert [row["label"] for row in view("bottom-up", search="BASIC_STR")["rows"]] == ["generic<…>"]

    group = {"group": "module/function"}
    module = view.row("phases", **group)
    functions = view("bottom-up", parent=module["id"], **group)["rows"]
    assert sum(row["samples"] for row in functions) == module["samples"]
    callers = view("bottom-up", parent=functions[0]["id"], **group)["rows"]
    assert [row["label"] for row in callers] == ["often", "seldom"]


def test_the_stack_pane_shows_the_calling_lines(view, programs):
    lines = programs.source("phases.cpp").read_text().splitlines()
    leaf = view.row("leaf")
    pane = view("stacks", row=leaf["id"])
    assert pane["weight"] == leaf["cpu_time_s"]
    frames = pane["stacks"][0]["frames"]
    assert [frame["label"] for frame in frames[:3]] == ["leaf", "often", "main"]
    assert "hot line" in lines[frames[0]["line"] - 1]
    assert "call line" in lines[frames[1]["line"] - 1]


def test_the_timeline_and_the_filter_bar_select_what_they_show(view):
    timeline = view("timeline", width=50)
    bucket_s = (timeline["to_s"] - timeline["from_s"]) / timeline["buckets"]
    tracks = [track for track in timeline["tracks"] if track["filter"]]
    assert timeline["buckets"] == 50 and len(tracks) == 2
    drawn = sum(tracks[0]["values"]) / 100 * tracks[0]["peak"] * bucket_s
    assert drawn == pytest.approx(tracks[0]["weight"], rel=0.1)
    choices = [choice for key in ("thread", "module", "stack")
               for choice in view("values", key=key, limit=4)["values"]]
    for choice in tracks + choices:
        assert view("bottom-up", filter=choice["filter"])["selected"] == choice["weight"]
    assert view("values", key="thread", filter=tracks[0]["filter"])["count"] == 2


def test_a_wrong_parameter_is_named(view):
    for name, parameters, words in [
            ("bottom-up", {"limit": 501}, "limit"), ("bottom-up", {"offset": -1}, "offset"),
            ("bottom-up", {"sort": "colour"}, "colour"), ("bottom-up", {"group": "a/b"}, "'a'"),
            ("flame", {"root": "?"}, "id"), ("flame", {"width": 0}, "width"),
            ("timeline", {"time": "2:1"}, "2:1"), ("summary", {"filter": "x"}, "KEY=VALUE"),
            ("top-down", {"event": "x"}, "event"), ("values", {}, "key"), ("stacks", {}, "row")]:
        error = view.refusal(name, **parameters)
        assert error["code"] == "usage" and words in error["message"]
    assert view.refusal("top-down", parent="abc-3")["code"] == "missing"
    remedy = view.refusal("top-down", parent="abc-3", inline=0)["message"]
    assert "Inlined functions" in remedy and "filter" not in remedy
    for name in ("summary", "bottom-up", "top-down", "flame", "timeline"):
        empty = view(name, time="1000:")
        assert empty["selected"] == 0 and empty["warnings"]


def test_a_deep_recursion_is_drawn_a_window_at_a_time(sonde, programs):
    view = Opened(sonde.collect(programs.build("stacks/recurse.c"), 5000, 1),
                  start_gui(sonde).sign_in())
    descend = view.row("descend")
    assert 0 < descend["total_cpu_time_s"] <= view("summary")["cpu_time_s"]
    top = view("flame")
    assert top["level_count"] > 500 and max(node[2] for node in top["nodes"]) == 199
    assert top["frames"][top["nodes"][1][1]]["label"] == "[truncated]" or top["level_count"] > 5000
    bottom = view("flame", depth=top["level_count"] - 100)
    assert "bottom" in [frame["label"] for frame in bottom["frames"]]


def test_a_moved_source_file_is_asked_for_and_remembered(sonde, programs):
    sonde.run_command("mkdir", "-p", sonde.home / "built/src", sonde.home / "wrong")
    source = shutil.copy(programs.source("split.c"), sonde.home / "built/src")
    sonde.run_command("gcc", "-O2", "-g", source, "-o", "split")
    result = sonde.collect("./split", 5)
    shutil.rmtree(result.path / "sources", ignore_errors=True)
    (sonde.home / "built").rename(sonde.home / "moved")
    (sonde.home / "wrong/split.c").write_text("another version\n")

    place = {"result": result.path.name, "file": source}
    closed = start_server(sonde).sign_in()
    assert closed.tell("sources", **place, path="~/moved").status == 403
    view = Opened(result, start_gui(sonde).sign_in())
    missing = view("source")
    assert (missing["status"], missing["file"], missing["lines"]) == ("missing", source, [])
    assert missing["weights"]
    assert view.client.tell("sources", **place, path="~/wrong").status == 404
    view.client.post("sources", **place, path="~/moved/src/split.c")
    found = Opened(result, start_gui(sonde).sign_in())("source")
    assert found["status"] == "verified"
    assert found["lines"] == programs.source("split.c").read_text().splitlines()


def test_debug_data_cannot_make_a_closed_server_show_other_files(sonde, programs):
    sonde.run_command("gcc", "-O2", "-g", programs.source("split.c"), "-o", "split",
                      f"-fdebug-prefix-map={programs.source('')}={sonde.home}")
    result = sonde.collect("./split", 5)
    (sonde.home / "split.c").write_text("private\n")
    assert Opened(result, start_server(sonde).sign_in())("source")["lines"] == []
    sonde.run_command("rm", "-r", result.path / "names")
    assert Opened(result, start_server(sonde).sign_in())("source")["lines"] == []
    trusted = Opened(result, start_gui(sonde).sign_in())
    assert trusted("source", first_line=1)["lines"] == ["private"]
