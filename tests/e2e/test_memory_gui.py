"""A memory-consumption result in Chromium."""
from support.browser import button, eventually, field, link, read_table
from support.gui import column, configure_launch, create_project, open_view
from support.server import start_gui

pytest_plugins = ["support.browser"]

BOTTOM_UP = "Function / Call Stack"


def test_bytes_are_shown_as_such_and_each_column_ranks(sonde, programs, page):
    known = programs.build("heap/known.c", flags=("-O2", "-g", "-D_GNU_SOURCE", "-pthread"))
    sonde.run_command("cp", known, "my app")
    sonde.run("collect", "memory-consumption", "--exact", "-r", "known", "--", "./my app", 200_000)
    result = sonde.result("known")
    server = start_gui(sonde)
    page.goto(server.url)
    button(page, "Sign out").wait_for()
    server.url = page.url()
    field(page, "Projects").get_by_text("my app 200000", exact=True).wait_for()
    open_view(page, server, result)
    page.get_by_text("callers --metric leaked_bytes -r known --function leak").wait_for()
    chart = page.locator(".card", has_text="over Time")
    assert "with no filter" not in chart.inner_text()
    open_view(page, server, result, filter="function=leak")
    chart.get_by_text("with no filter").wait_for()
    open_view(page, server, result, view="bottom-up")
    eventually(lambda: [cells[0] for cells in read_table(page, BOTTOM_UP)
                        if "40.0 MB" in str(cells)], ["churn"])
    for title, leader in {"At the peak": "hold", "Never freed": "leak",
                          "Allocations": "churn"}.items():
        page.get_by_role("columnheader").get_by_text(title).first().click()
        eventually(lambda: column(page, BOTTOM_UP)[:1], [leader])

    link(page, "Summary").click()
    field(page, "Metric").select_option("leaked_bytes")
    eventually(lambda: column(page, "Hotspots")[:1], ["leak"])
    open_view(page, server, result, view="source", metric="leaked_bytes")
    page.locator("h3.function").get_by_text("leak", exact=True).wait_for()


def test_exact_mode_has_a_switch_that_no_other_analysis_keeps(sonde, page):
    page.goto(start_gui(sonde).url)
    create_project(page, "heap")
    configure_launch(page, "/bin/echo", "hello")
    field(page, "Analysis").select_option("memory-consumption")
    page.get_by_text("Record every allocation").click()
    field(page, "Command line").get_by_text("--exact").wait_for()
    field(page, "Analysis").select_option("threading")
    field(page, "Command line").get_by_text("collect threading").wait_for()
    assert "--exact" not in field(page, "Command line").inner_text()
