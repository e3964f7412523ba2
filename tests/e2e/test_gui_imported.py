"""Imported results in Chromium, and the export from there."""
import json
import re
from pathlib import Path

import pytest

from support.browser import button, eventually, field, link, open_page, read_table
from support.exchange import imported, stack_counts
from support.gui import column, open_view
from support.server import start_gui

pytest_plugins = ["support.browser"]

DEPTH = 50_000
BOTTOM_UP = "Function / Call Stack"


@pytest.fixture(scope="module")
def owner(new_sonde):
    with new_sonde() as sonde:
        yield sonde


@pytest.fixture(scope="module")
def deep(owner):
    return imported(owner, ";".join(f"level{i}" for i in range(DEPTH)) + " 700\nlevel0;side 300\n")


@pytest.fixture(scope="module")
def server(owner, deep):
    return start_gui(owner)


@pytest.fixture(scope="module")
def client(server):
    return server.sign_in()


@pytest.fixture(scope="module")
def page(browser, server, client):
    """Comes after `client`, which needs the token that this takes out of the URL."""
    with open_page(browser) as page:
        page.goto(server.url)
        button(page, "Sign out").wait_for()
        server.url = page.url()
        yield page


def test_every_view_shows_a_stack_of_50000_frames(page, server, deep):
    leaf = f"level{DEPTH - 1}"
    open_view(page, server, deep)
    eventually(lambda: [cells[:2] for cells in read_table(page, "Hotspots")],
               [[leaf, "700"], ["side", "300"]])
    open_view(page, server, deep, view="bottom-up")
    eventually(lambda: column(page, BOTTOM_UP)[:2], [leaf, "side"])
    stack = field(page, "Call stack").locator("li .name")
    eventually(lambda: stack.all_inner_texts()[:2], [leaf, f"level{DEPTH - 2}"])
    open_view(page, server, deep, view="top-down")
    eventually(lambda: "level1" in column(page, "Function Stack"), True)
    open_view(page, server, deep, view="callers")
    page.get_by_text(f"level{DEPTH - 2}", exact=True).first().wait_for()

    open_view(page, server, deep, view="flame")
    scroller = page.locator(".flame-scroller")
    scroller.wait_for()

    def name_at_the_bottom():
        box = scroller.bounding_box()
        page.mouse.move(box["x"] + 20, box["y"] + box["height"] - 31)
        page.mouse.move(box["x"] + 21, box["y"] + box["height"] - 30)
        return "".join(page.get_by_role("tooltip").all_inner_texts())[:6]

    eventually(name_at_the_bottom, "level0")
    assert page.faults() == []


def test_sums_with_no_times_get_no_timeline(page, server, deep):
    open_view(page, server, deep)
    eventually(lambda: page.locator(".figures dt").all_inner_texts(), ["samples"])
    assert page.locator("canvas").count() == 0


def traced(owner, *runs):
    """Each of `runs` is a count of samples, then their thread, its number, event and function."""
    samples = [run[1:] for run in runs for _ in range(run[0])]
    return imported(owner, "".join(
        f"{thread} {tid} {1 + i / 1000:.6f}: 1000 {event}:\n\t1000 {function}+0x1 (/app)\n\n"
        for i, (thread, tid, event, function) in enumerate(samples)))


def two_threads(owner, tid, helper="helper", count=300):
    return traced(owner, (400, "app", tid, "cycles", "solve"),
                  (count, helper, tid + 1, "cycles", "load"))


def test_a_comparison_filters_every_run_by_the_name_of_a_numbered_thread(client, owner):
    # The number of the one's helper is that of the other's main thread.
    before, after = two_threads(owner, 8), two_threads(owner, 7)

    def ask(view, chosen, result=after, other=before):
        return client.ask(f"view/{view}", result=result.path.name, before=other.path.name,
                          filter=chosen)

    def compare(chosen, result=after):
        return client.get("view/compare", result=result.path.name, before=before.path.name,
                          filter=chosen)["comparison"]

    for chosen, weight in {"thread=8": 300_000, "thread!=8": 400_000, "tid=7": 400_000,
                           "process!=7": 300_000, "pid=8": 300_000}.items():
        whole = compare(chosen)["whole"]
        assert (whole["before"], whole["after"]) == (weight, weight)
        root = client.get("view/flame", result=after.path.name, before=before.path.name,
                          filter=chosen)["nodes"][0]
        assert (root[6], root[4]) == (weight, weight)

    namesakes = two_threads(owner, 7, helper="app")
    assert "by name" in str(compare("thread=7", namesakes)["warnings"])
    assert "by name" not in str(compare("thread=7")["warnings"])
    assert client.get("view/flame", result=namesakes.path.name, filter="thread=7")["weight"] == 4e5
    for view in ("compare", "flame"):
        assert "named 'helper'" in ask(view, "thread!=8", other=namesakes).error["message"]
        assert "has no thread 9" in ask(view, "thread!=9").error["message"]


def test_a_comparison_has_the_intervals_of_the_command_line_but_not_its_flags(
        page, server, owner, deep):
    before, after = two_threads(owner, 7), two_threads(owner, 7, count=600)
    open_view(page, server, after, view="compare", before=before.path.name)
    intervals = re.findall(r"\S+% to \S+%", owner.run("compare", before.path, after.path).stdout)
    eventually(lambda: page.locator("td.figure.hint").all_inner_texts(), intervals)
    open_view(page, server, after, view="compare", before=deep.path.name)
    page.get_by_role("alert").get_by_text("choose a Metric").wait_for()


def test_the_summary_and_the_source_follow_the_event(page, server, client, owner):
    result = traced(owner, (30, "app", 7, "cycles", "solve"), (20, "app", 7, "page-faults", "load"))
    open_view(page, server, result)
    eventually(lambda: field(page, "Metric").locator("option").all_inner_texts(),
               ["cycles", "page-faults"])
    field(page, "Metric").select_option("page-faults")
    eventually(lambda: column(page, "Hotspots"), ["load"])
    page.locator(".figures").get_by_text("20 samples").wait_for()
    link(page, "Source").click()
    page.locator("h3.function").get_by_text("load").wait_for()
    plain = client.get("view/summary", result=result.path.name, event="page-faults")
    assert plain["hotspots"][0]["function"] == "solve"


def test_a_result_that_takes_the_name_of_the_open_one_replaces_the_whole_page(page, server, owner):
    old, new = two_threads(owner, 7), two_threads(owner, 7, helper="newcomer")
    open_view(page, server, old, view="bottom-up")
    page.get_by_text("helper (8)").wait_for()
    old.path.rename(owner.cwd / "moved")
    new.path.rename(old.path)
    link(page, "Summary").click()
    page.get_by_text("newcomer (8)").wait_for()


def download(page, label):
    """Playwright's events do not reach us, so the page keeps the file that it would save."""
    page.evaluate("""window.saved = null, HTMLAnchorElement.prototype.click = function () {
        window.saved = {name: this.download, file: window.files.get(this.href)} }, undefined""")
    page.evaluate("""window.files ??= (() => {
        const files = new Map(), create = URL.createObjectURL;
        URL.createObjectURL = (file) => {
            const url = create(file); files.set(url, file); return url };
        return files })(), undefined""")
    button(page, "Export").click()
    page.get_by_role("menuitem", name=label).click()
    eventually(lambda: page.evaluate("window.saved !== null"), True)
    content = page.evaluate("saved.file.arrayBuffer().then((all) => new Uint8Array(all).join())")
    return Path(page.evaluate("saved.name")), bytes(map(int, content.split(",")))


def test_export_saves_what_is_selected(page, server, owner, deep):
    open_view(page, server, deep, filter="function=side")
    name, content = download(page, "As folded stacks")
    assert (name.stem, content) == (deep.path.name, b"level0;side 300\n")
    name, content = download(page, "For pprof")
    assert name.suffix == ".gz"
    assert stack_counts(imported(owner, content)) == stack_counts(deep, "--filter", "function=side")
    [thread] = json.loads(download(page, "For the Firefox Profiler")[1])["threads"]
    assert thread["samples"]["weight"] == [300]
