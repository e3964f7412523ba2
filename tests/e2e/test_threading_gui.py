"""The threading viewpoint in Chromium."""
from support.browser import button, eventually, field, open_page, read_table
from support.gui import address_state, column, open_view, seconds
from support.server import start_gui

pytest_plugins = ["support.browser"]

BY_OBJECT = "Wait Kind and Object / Function / Call Stack"


def test_waits_are_grouped_by_object_and_the_timeline_shows_states(sonde, programs, browser):
    result = sonde.collect(programs.build("waits/cases.c"), "lock", 300, flags=["threading"])
    lock, = result.rows("hotspots", "--group-by", "object", "--filter", "object=queue_lock")
    server = start_gui(sonde)
    with open_page(browser) as page:
        page.goto(server.url)
        button(page, "Sign out").wait_for()
        server.url = page.url()
        open_view(page, server, result, view="bottom-up")
        eventually(lambda: ["lock queue_lock", seconds(lock["wait_time_s"])]
                   in [cells[:2] for cells in read_table(page, BY_OBJECT)], True)

        button(page.get_by_role("group", name="Thread states"), "Lock").click()
        eventually(lambda: address_state(page).get("filter"), ["wait_kind=lock"])
        eventually(lambda: column(page, BY_OBJECT)[:1], ["lock queue_lock"])

        open_view(page, server, result)
        caller = field(page, "Top waits").get_by_role("link").first()
        name = caller.inner_text()
        caller.click()
        eventually(lambda: name in column(page, "Function / Call Stack"), True)
