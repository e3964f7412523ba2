"""A program on a target feels local, and its result needs nothing copied by hand."""
import os
import random
import signal
import subprocess

import pytest

from support.programs import require_tool
from support.terminal import Person
from support.waiting import wait_until

pytest_plugins = ["support.ssh_rig"]
ON_GW = ["--target", "gw"]


def cached_files(client):
    return sorted(path for path in (client.home / ".cache/sonde/files").rglob("*")
                  if path.is_file())


def build_there(client, ssh_rig, programs, script):
    """Compiles on the target, so that neither the program nor its source is here."""
    ssh_rig.gw.write("app/main.c", programs.source("split.c").read_text())
    client.run_command("ssh", "gw", f"cd app && {script}")
    assert not os.path.exists("/home/rig/app")


def test_bytes_pass_both_ways_and_the_status_comes_back(client):
    data = random.Random(2).randbytes(9 << 20)
    result = client.collect("sh", "-c", "cat; echo oops >/dev/stderr; exit 7", input=data,
                            flags=[*ON_GW, "--quiet"], status=7)
    assert (result.run.stdout, result.run.stderr) == (data, b"oops\n")


def test_a_reader_that_leaves_ends_the_writer(client):
    client.require_perf_events()
    process = client.start("collect", *ON_GW, "--", "yes")
    assert process.stdout.readline() == "y\n"
    process.stdout.close()
    assert process.wait(60) == 141
    assert not client.result("r000hs").summary["partial"]


def test_lines_reach_a_terminal_as_they_are_printed(client):
    person = Person(client, "collect", "-q", *ON_GW, "--", "sed", "s/^/got /")
    person.type("one\n")
    person.expect("got one\r\n")
    person.type("\x04")
    person.finish(0)


@pytest.mark.parametrize("script", [
    "gcc -O2 -g main.c -o app",
    "gcc -O2 -g -Wl,--build-id=none main.c -o app && objcopy --only-keep-debug app app.dbg && "
    "strip app && objcopy --add-gnu-debuglink=app.dbg app",
    "gcc -O2 -g main.c -o app && cp app twin && dwz -m shared.debug -M $PWD/shared.debug app twin "
    "&& mkdir .debug && objcopy --only-keep-debug app .debug/app.debug && strip app",
], ids=["whole", "linked", "dwz"])
def test_names_lines_and_sources_come_from_the_target(client, ssh_rig, programs, script):
    require_tool("dwz")
    build_there(client, ssh_rig, programs, script)
    result = client.collect("app/app", 10, flags=ON_GW)
    ssh_rig.reset()
    hottest = result.rows("hotspots", "--group-by", "function,line")[0]
    assert (hottest["function"], hottest["source_file"]) == ("f60", "/home/rig/app/main.c")
    assert "debug-data" not in [note["code"] for note in result.summary["notes"]]
    assert "DEFINE_SPIN(f60, 13)" in result.text("source")
    assert "xor" in result.text("assembly") or "eor" in result.text("assembly")


def test_a_second_run_fetches_nothing_and_each_target_has_its_own_cache(client, ssh_rig, programs):
    build_there(client, ssh_rig, programs, "gcc -O2 -g main.c -o app")
    client.collect("app/app", 5, flags=ON_GW)
    first = {path: path.stat().st_ino for path in cached_files(client)}
    assert len(first) == 2
    assert client.collect("app/app", 5, flags=ON_GW).rows()[0]["function"] == "f60"
    assert {path: path.stat().st_ino for path in cached_files(client)} == first

    ssh_rig.mid.write("app", ssh_rig.gw.path("/home/rig/app/app").read_bytes(), mode=0o755)
    client.collect("./app", 5, flags=["--target", "mid"])
    assert len({path.parent for path in cached_files(client)}) == 2


def test_the_cache_keeps_to_its_limit(client, ssh_rig, programs):
    build_there(client, ssh_rig, programs, "for n in 1 2; do gcc -O$n -static main.c -o app$n; done"
                "; cp app1 large && truncate -s 2M large && mv app1 small")
    limit = {"env": {"SONDE_CACHE_MB": "1"}, "flags": ON_GW}
    assert "too large to fetch" in client.collect("app/large", 2, **limit).run.stderr
    for program in ("app/small", "app/app2"):
        assert client.collect(program, 5, **limit).rows()[0]["function"] == "f60"
    assert 0 < sum(path.stat().st_size for path in cached_files(client)) <= 1 << 20


def test_a_file_here_with_the_targets_path_is_not_shown_as_its_source(client, ssh_rig, programs):
    decoy = client.cwd / "main.c"
    decoy.write_text("a secret of this machine\n" * 60)
    build_there(client, ssh_rig, programs,
                f"gcc -O2 -g -fdebug-prefix-map=$PWD={client.cwd} main.c -o app")
    result = client.collect("app/app", 5, flags=ON_GW)
    assert not any(b"a secret" in path.read_bytes() for path in result.path.rglob("*")
                   if path.is_file())
    assert "a secret" not in client.run("report", "source", "-r", result.path, status=None).stdout


def test_attaching_and_control_work_through_a_target(client, ssh_rig, programs):
    client.require_perf_events()
    program = ssh_rig.gw.install(programs.build("life/signals.c"))
    service = client.start_command("ssh", "gw", f"exec {program} default", stdin=subprocess.PIPE)
    service.stdout.readline()
    collection = client.start("collect", *ON_GW, "--process", "signals")
    assert "recording process" in collection.stderr.readline()
    while " 0 samples" in client.run("control", "mark", "here").stdout:
        pass
    client.run("control", "stop")
    assert collection.wait(60) == 0
    assert "work" in [row["function"] for row in client.result("r000hs").rows()]
    assert "signals" in ssh_rig.gw.processes()
    ssh_rig.gw.run("kill $(pidof signals)")


def test_a_source_edited_since_the_build_is_doubted_and_not_kept(client, ssh_rig, programs):
    build_there(client, ssh_rig, programs, "gcc -O2 -g main.c -o app && sed -i '1i // new' main.c")
    doubt = "may not be what was built"
    assert doubt in client.collect("app/app", 5, flags=ON_GW).text("source")
    build_there(client, ssh_rig, programs, "gcc -O2 -g main.c -o app")
    view = client.collect("app/app", 5, flags=ON_GW).text("source")
    assert doubt not in view and "// new" not in view


def test_a_stripped_copy_in_the_cache_does_not_hide_the_whole_one(client, ssh_rig, programs):
    build_there(client, ssh_rig, programs, "gcc -O2 main.c -o whole && strip whole -o app")
    assert client.collect("app/app", 5, flags=ON_GW).rows()[0]["function"].startswith("func@")
    assert client.collect("app/whole", 5, flags=ON_GW).rows()[0]["function"] == "f60"


def test_a_rebuild_with_the_same_code_and_no_build_id_has_its_own_names(client, ssh_rig, programs):
    for name in ("first", "second"):
        build_there(client, ssh_rig, programs,
                    f"gcc -O2 -g -Df60={name} -Wl,--build-id=none main.c -o app")
        assert client.collect("app/app", 5, flags=ON_GW).rows()[0]["function"] == name


def test_output_that_cannot_be_written_is_reported(client):
    with open("/dev/full", "w") as full:
        result = client.collect("echo", "lost", flags=[*ON_GW, "-q"], stdout=full)
    assert "could not all be written here: No space left" in result.run.stderr


def test_output_keeps_its_order_and_its_late_lines(client):
    script = "exec > >(sleep .3; cat) 2>&1; echo late"
    late = client.collect("bash", "-c", script, flags=[*ON_GW, "-q"])
    assert late.run.stdout == "late\n"
    script = "for i in 1 2 3; do echo out$i; echo err$i >&2; done"
    mixed = client.collect("sh", "-c", script, flags=[*ON_GW, "-q"], stderr=subprocess.STDOUT)
    assert mixed.run.stdout.split() == ["out1", "err1", "out2", "err2", "out3", "err3"]


def test_a_killed_host_leaves_not_even_a_daemon(client, ssh_rig):
    client.require_perf_events()
    process = client.start("collect", *ON_GW, "--", "sh", "-c",
                           "setsid -f sleep 100; echo ready; sleep 100")
    process.stdout.readline()
    process.kill()
    wait_until(lambda: not {"sleep", "sonde-probe"} & set(ssh_rig.gw.processes()))


def test_nohup_protects_a_remote_program(client):
    client.require_perf_events()
    process = client.start("collect", *ON_GW, "--", "sh", "-c", "echo ready; sleep 1; echo alive",
                           prefix=["nohup"])
    process.stdout.readline()
    os.killpg(process.pid, signal.SIGHUP)
    assert process.communicate(timeout=60)[0] == "alive\n"
