"""What a release promises: its commands, flags, JSON keys and routes, and that its results open.

tests/promises/surface.txt only grows. With SONDE_PIN=1, the first test adds to it what is new.
"""
import json
import os
import re
import shutil

import pytest

from support.programs import CHECKOUT
from support.server import Client, start_gui, start_server

PROMISES = CHECKOUT / "tests/promises"
REPORTS = ("summary", "hotspots", "top-down", "bottom-up", "callers", "timeline")
VIEWS = ("summary", "bottom-up", "top-down", "callers", "flame", "timeline")
STORED_RESULTS = sorted(path.parent for path in PROMISES.glob("*/data/*/*/sonde-result.json"))
# Their keys depend on the machine, or on the run.
OPEN_MAPS = ("info", "figures")


@pytest.fixture(scope="module")
def user(new_sonde):
    """Has a copy of what each release stored."""
    with new_sonde() as sonde:
        for release in filter(os.path.isdir, PROMISES.iterdir()):
            copy = shutil.copytree(release, sonde.cwd / release.name)
            for path in [copy, *copy.rglob("*")]:
                os.chown(path, sonde.account.uid, -1)
        yield sonde


def key_paths(value, path=""):
    if isinstance(value, list):
        return set().union(*(key_paths(each, path) for each in value))
    if not isinstance(value, dict) or path.endswith(OPEN_MAPS):
        return set()
    return {found for key, member in value.items()
            for found in {f"{path}.{key}"} | key_paths(member, f"{path}.{key}")}


def api_surface(user):
    client = start_gui(user).sign_in()
    results = [str(stored.relative_to(PROMISES)) for stored in STORED_RESULTS]
    asks = [("server", {}), ("results", {}),
            ("view/compare", {"result": results[0], "before": results[0]}),
            *((f"view/{view}", {"result": result}) for view in VIEWS for result in results)]
    for route, parameters in asks:
        yield from (f"api {route} {key}" for key in key_paths(client.get(route, **parameters)))


def present_surface(user):
    yield from api_surface(user)
    for command in re.findall(r"^  ([a-z-]+) ", user.run("--help").stdout, re.M):
        flags = re.findall(r"^  (?:-\w, )?(--[a-z-]+)", user.run(command, "--help-all").stdout,
                           re.M)
        yield from (f"sonde {command} {flag}".strip() for flag in ["", *flags])
    routes = (CHECKOUT / "src/server/routes.c").read_text()
    for name, rest in re.findall(r'^    \{"([a-z/-]+)",(.*)', routes, re.M):
        yield f"route {'POST' if 'POST' in rest else 'GET'} {name}"
    for stored in STORED_RESULTS:
        result = user.result(stored.relative_to(PROMISES))
        for report in REPORTS:
            yield from (f"json {report} {key}" for key in key_paths(result.json(report)))
    same = STORED_RESULTS[0].relative_to(PROMISES)
    comparison = json.loads(user.run("compare", same, same, "--format", "json").stdout)
    yield from (f"json compare {key}" for key in key_paths(comparison))


def test_nothing_that_was_promised_has_gone(user):
    pins = PROMISES / "surface.txt"
    promised, present = set(pins.read_text().splitlines()), set(present_surface(user))
    if os.environ.get("SONDE_PIN"):
        pins.write_text("".join(f"{line}\n" for line in sorted(promised | present)))
    assert "sonde collect --interval" in promised and promised - present == set()


@pytest.mark.parametrize("stored", STORED_RESULTS, ids=lambda path: path.name)
def test_a_stored_result_opens_whole(user, stored):
    result = user.result(stored.relative_to(PROMISES))
    assert not result.summary["partial"]
    expected = json.loads(stored.with_suffix(".json").read_text())
    rows = {(row["function"], row["module"]): row for row in result.rows("hotspots")}
    assert len(rows) == len(expected)
    for row in expected:
        assert rows[row["function"], row["module"]].items() >= row.items()


@pytest.mark.parametrize("release", sorted({path.parents[2].name for path in STORED_RESULTS}))
def test_a_stored_passphrase_and_project_open(user, release):
    folder = user.cwd / release
    server = start_server(user, "--data-directory", folder / "data", "--enable-server-profiling",
                          env={"XDG_STATE_HOME": str(folder / "state")})
    assert "one-time-token" not in server.url
    client = Client(server.url)
    assert client.sign_in("not the passphrase").status != 200
    assert client.sign_in().status == 200
    assert {each["state"] for each in client.get("results")["results"]} == {"ready"}
    stored = json.loads((folder / "configuration.json").read_text())
    assert client.get("configuration", project="example")["configuration"].items() >= stored.items()
