"""Projects, results, and collections that the server runs."""
import json
import os
import shlex
import shutil
import signal
import subprocess
from functools import partial

import pytest

from support.server import dial_beside, start_gui, start_server, wait_for
from support.ssh_rig import PASSWORD

pytest_plugins = ["support.ssh_rig"]


@pytest.fixture
def gui(sonde):
    sonde.require_perf_events()
    return start_gui(sonde).sign_in()


def listed(gui, kind="results"):
    return {item["path"]: item for item in gui.get("results")[kind]}


def collect(gui, **configuration):
    return gui.post("collect", project="", configuration=configuration)


def test_results_are_found_at_any_depth_and_damage_harms_no_other(sonde, gui):
    sonde.run("collect", "-q", "-r", "a/b/good", "--", "sh", "-c", "exit 0")
    for name in ("garbled", "hollow", "newer"):
        sonde.run_command("cp", "-r", "a/b/good", name)
    (sonde.cwd / "garbled/streams/0.stream").write_bytes(b"not a stream at all")
    shutil.rmtree(sonde.cwd / "hollow/streams")
    (sonde.cwd / "newer/sonde-result.json").write_text('{"version": 99}')
    (sonde.cwd / "a/loop").symlink_to(sonde.cwd)

    results = listed(gui)
    good = results.pop("a/b/good")
    assert (good["state"], good["project"], good["analysis"]) == ("ready", "a/b", "hotspots")
    assert shlex.split(good["command"]) == ["sh", "-c", "exit 0"]
    assert list(listed(gui, "projects")) == ["", "a/b"]
    assert set(results) == {"garbled", "hollow", "newer"}
    for path, result in results.items():
        assert result["state"] == "damaged" and "; " in result["reason"]
        assert gui.ask("view/summary", result=path).error["code"] == "damaged"
    assert gui.get("view/summary", result="a/b/good")["exit_status"] == 0
    gui.post("results/delete", result="garbled")
    assert not (sonde.cwd / "garbled").exists()


def test_projects_and_results_are_renamed_and_deleted(sonde, gui):
    name = "<b>caf\u00e9 & 'co'"
    assert gui.post("projects/create", name=name) == {"path": name, "name": name}
    gui.post("projects/create", name="taken")
    assert gui.tell("projects/create", name="taken").status == 409
    assert gui.tell("projects/rename", project=name, name="taken").status == 409
    for bad in ("", ".", "..", "../up", "a/b", "a\nb", "x" * 201):
        assert gui.tell("projects/create", name=bad).status == 400
        assert gui.tell("projects/rename", project=name, name=bad).status == 400

    sonde.run("collect", "-q", "-r", f"{name}/first", "--", "true")
    assert gui.post("results/rename", result=f"{name}/first", name="2nd")["path"] == f"{name}/2nd"
    assert gui.post("projects/rename", project=name, name="new")["path"] == "new"
    assert list(listed(gui)) == ["new/2nd"]
    (sonde.cwd / "new/main.c").write_text("the user's own")
    (sonde.cwd / "new/2nd/link").symlink_to(sonde.cwd / "taken")
    assert gui.tell("results/delete", result="new").status == 404
    gui.post("projects/delete", project="new")
    assert os.listdir(sonde.cwd / "new") == ["main.c"]
    assert list(listed(gui, "projects")) == ["taken"]
    gui.post("projects/delete", project="taken")
    assert not (sonde.cwd / "taken").exists()
    assert gui.tell("projects/delete", project="").status == 403


def test_a_path_outside_the_data_directory_is_refused(sonde, gui):
    sonde.run("collect", "-q", "-r", sonde.home / "outside", "--", "true")
    (sonde.cwd / "link").symlink_to(sonde.home)
    for project in ("../home", str(sonde.home), "link"):
        result = f"{project}/outside"
        for reply in (gui.ask("view/summary", result=result), gui.ask("control", result=result),
                      gui.tell("results/delete", result=result),
                      gui.tell("results/rename", result=result, name="moved"),
                      gui.tell("projects/delete", project=project),
                      gui.tell("configuration", project=project, configuration={}),
                      gui.tell("collect", project=project, configuration={"program": "true"})):
            assert reply.status == 403
    assert listed(gui) == {} and sonde.result(sonde.home / "outside").summary["exit_status"] == 0


def test_gui_opens_the_result_that_it_is_given(sonde):
    result = sonde.collect("true")
    gui = start_gui(sonde, result.path).sign_in()
    assert list(listed(gui)) == [gui.get("server")["open"]] == [result.path.name]
    assert "is a result" in sonde.run("serve", "--data-directory", result.path, status=2).stderr


def test_a_project_stays_put_while_the_command_line_collects_below_it(sonde, gui):
    gui.post("projects/create", name="outer")
    sonde.start("collect", "-r", "outer/inner/r", "--", "cat", stdin=subprocess.PIPE)
    wait_for(lambda: listed(gui).get("outer/inner/r", {}).get("state") == "running")
    assert gui.tell("projects/rename", project="outer", name="moved").status == 409
    assert gui.tell("projects/delete", project="outer/inner").status == 409


def test_the_shown_command_line_does_what_the_page_does(sonde, gui):
    configuration = {"program": "sh", "cwd": "~", "env": ["GREETING=a 'b' $c"], "pid": 5,
                     "arguments": """-c 'echo "$GREETING" "$1" "$PWD"; exit 3' sh "x  y" """,
                     "sampler": "software", "interval_ms": 2.5, "duration_s": None, "jump": "kept"}
    gui.post("projects/create", name="p")
    assert "no program" in gui.get("configuration", project="p")["problem"]
    gui.post("configuration", project="p", configuration=configuration)
    saved = start_gui(sonde).sign_in().get("configuration", project="p")
    assert (saved["configuration"], saved["problem"]) == (configuration, None)

    job = gui.wait_for_job(gui.post("collect", project="p", configuration=configuration))
    by_hand = sonde.run(*shlex.split(saved["command"])[1:], status=3)
    assert job["output"] == by_hand.stdout == f"a 'b' $c x  y {sonde.home}\n"
    assert (job["state"], job["exit_status"], job["result"]) == ("finished", 3, "p/r000hs")
    clock = sonde.result("p/r000hs").summary["events"][0]
    assert clock["period"] == pytest.approx(2.5e6, rel=0.1)


def test_a_project_file_may_be_edited_by_hand(sonde, gui):
    text = json.dumps({"configuration": {"program": "true"}}, indent=2)
    (sonde.cwd / "sonde-project.json").write_text("\ufeff" + text + "\n\n", newline="\r\n")
    assert gui.get("configuration", project="")["command"] == "sonde collect hotspots -- true"
    (sonde.cwd / "sonde-project.json").write_text(text[:-1])
    assert "sonde-project.json" in gui.ask("configuration", project="").error["message"]
    assert gui.tell("configuration", project="", configuration={}).status == 422


def test_the_analyses_are_those_of_the_command_line(sonde, gui):
    refusal = sonde.run("collect", "unheard-of", status=125).stderr
    choices = refusal.split("; choose ")[1].split(". ")[0].replace(" or ", ", ").split(", ")
    assert [analysis["name"] for analysis in gui.get("server")["analyses"]] == choices


def test_a_collection_that_cannot_start_says_why_and_leaves_nothing(sonde, gui):
    for configuration, words in [({"program": "./absent"}, "./absent"),
                                 ({"program": "true", "interval_ms": -1}, "--interval"),
                                 ({"program": "true", "env": ["--"]}, "NAME=VALUE")]:
        job = gui.wait_for_job(collect(gui, **configuration))
        assert (job["state"], job["result"]) == ("failed", None) and words in job["error"]
    assert os.listdir(sonde.cwd) == []


def test_a_running_collection_is_watched_and_steered(sonde, gui, programs):
    job = collect(gui, program=str(programs.build("split.c")), arguments="100000",
                  start_paused=True)
    result = gui.wait_for_job(job, lambda job: job["result"])["result"]
    wait_for(lambda: gui.get("control", result=result)["state"] == "paused")
    assert listed(gui)[result]["state"] == "running"
    assert gui.tell("results/delete", result=result).status == 409
    assert gui.tell("job/cancel", id=job["id"]).status == 409
    assert gui.post("control", result=result, action="resume")["state"] == "recording"

    def live_after(seconds):
        view = gui.get("view/bottom-up", result=result)
        assert view["running"]
        return view if view["selected"] > seconds and view["rows"][0]["label"] == "f60" else None

    early = wait_for(partial(live_after, 0.2))
    later = wait_for(partial(live_after, early["selected"]))
    gui.post("control", result=result, action="mark", name="<here>")
    assert gui.post("control", result=result, action="stop")["state"] == "finished"
    assert gui.wait_for_job(job)["state"] == "finished"

    final = gui.get("view/bottom-up", result=result)
    assert not final["running"] and final["selected"] == sonde.result(result).summary["cpu_time_s"]
    assert early["rows"][0]["id"] == later["rows"][0]["id"] == final["rows"][0]["id"]
    timeline = gui.get("view/timeline", result=result)
    assert [mark["name"] for mark in timeline["marks"]] == ["<here>"] and timeline["pauses"]
    assert gui.tell("control", result=result, action="pause").status == 409


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGKILL])
def test_a_collection_outlives_the_server_unharmed(sonde, end):
    sonde.require_perf_events()
    os.mkfifo(sonde.cwd / "go")
    server = start_gui(sonde)
    gui = server.sign_in()
    script = "read line <go; echo still here && grep -E '^Sig(Ign|Blk)' /proc/self/status >signals"
    job = collect(gui, program="sh", arguments=shlex.join(["-c", script]), duration_s=60)
    result = gui.wait_for_job(job, lambda job: job["result"])["result"]
    os.killpg(server.process.pid, end)
    notes = server.process.communicate()[1]
    assert (f"sonde control stop -r {sonde.cwd / result}" in notes) == (end == signal.SIGINT)

    gui = start_gui(sonde).sign_in()
    assert gui.get("control", result=result)["state"] == "recording"
    (sonde.cwd / "go").write_text("\n")
    wait_for(lambda: listed(gui)[result]["state"] == "ready")
    assert gui.get("view/summary", result=result)["exit_status"] == 0
    plain = sonde.run_command("sh", "-c", "grep -E '^Sig(Ign|Blk)' /proc/self/status").stdout
    assert (sonde.cwd / "signals").read_text() == plain


def test_a_server_that_ends_just_after_a_stop_reports_no_collection(sonde):
    sonde.require_perf_events()
    server = start_gui(sonde)
    gui = server.sign_in()
    job = collect(gui, program="sleep", arguments="60")
    result = gui.wait_for_job(job, lambda job: job["result"])["result"]
    gui.post("control", result=result, action="stop")
    server.process.send_signal(signal.SIGINT)
    assert "goes on" not in server.process.communicate()[1]


def test_only_the_end_of_a_flood_of_output_is_kept(sonde, gui):
    script = r"yes €uro | head -c 70000000; printf 'the \377end'"
    job = gui.wait_for_job(collect(gui, program="sh", arguments=shlex.join(["-c", script])))
    assert job["skipped"] and job["output"].endswith("€uro\nthe \ufffdend")
    earlier = gui.get("job", **{"id": job["id"], "from": job["next"] - 140008})
    assert not earlier["skipped"] and set(earlier["output"]) == set("€uro\n")


def test_this_machine_is_checked_browsed_and_attached_to(sonde, gui, programs):
    diagnosis = gui.wait_for_job(gui.post("check", target={}))["diagnosis"]
    doctor = json.loads(sonde.run("doctor", "--format", "json").stdout)
    assert diagnosis["samplers"] == doctor["samplers"]

    split = programs.build("split.c")
    folder = gui.get("files", path=split)
    assert (folder["path"], folder["entries"]) == (str(split.parent),
                                                   [{"name": "split", "kind": "program"}])
    assert gui.ask("files", path=split.parent / "absent").status == 404
    pid = sonde.start_command(split, 100000).pid
    wait_for(lambda: [process for process in gui.get("processes")["processes"]
                      if (process["pid"], process["name"], process["own"]) == (pid, "split", True)])
    job = gui.wait_for_job(collect(gui, scope="attach", pid=pid, duration_s=0.5))
    assert gui.get("view/bottom-up", result=job["result"])["rows"][0]["module"] == "split"


def test_the_sample_runs_and_its_source_is_shown(gui):
    job = gui.post("demo", variant="fixed")
    assert gui.tell("demo").status == 409
    job = gui.wait_for_job(job)
    assert (job["state"], job["result"]) == ("finished", "matrix/r000hs")
    source = gui.get("view/source", result=job["result"])
    assert source["file"].endswith("matrix.c") and source["lines"]
    assert gui.get("configuration", project="matrix")["command"].endswith("matrix fixed")


@pytest.fixture
def far_gui(client):
    client.require_perf_events()
    server = start_server(client, "--allow-target", "gw", "--allow-target", "mid")
    return server.sign_in(partial(dial_beside, server.process.pid, "127.0.0.1", server.port))


def answer(gui, job, kind, words, reply):
    question = gui.wait_for_job(job, lambda job: job["question"])["question"]
    assert question["kind"] == kind and words in question["text"]
    gui.post("job/answer", id=job["id"], question=question["id"], answer=reply)
    assert gui.tell("job/answer", id=job["id"], question=question["id"], answer=reply).status == 409


def test_ssh_asks_its_questions_in_the_page(client, far_gui, ssh_rig, programs):
    (client.home / ".ssh/known_hosts").unlink()
    target = {"destination": "guest@mid", "jump": "gw"}
    job = far_gui.post("check", target=target)
    answer(far_gui, job, "confirm", "SHA256:", "yes")
    answer(far_gui, job, "confirm", "SHA256:", "yes")
    answer(far_gui, job, "secret", "password", "a wrong one")
    answer(far_gui, job, "secret", "password", PASSWORD)
    assert far_gui.wait_for_job(job)["diagnosis"]["machine"]["host"] == "mid"

    split = ssh_rig.mid.install(programs.build("split.c"), "guest")
    job = collect(far_gui, **target, program=str(split), arguments="10")
    answer(far_gui, job, "secret", "password", PASSWORD)
    job = far_gui.wait_for_job(job)
    assert "TRUTH" in job["output"] and PASSWORD not in json.dumps(far_gui.get("jobs"))
    assert far_gui.get("view/summary", result=job["result"])["host"] == "mid"


def test_a_question_may_be_declined_and_a_start_cancelled(client, far_gui):
    job = collect(far_gui, destination="guest@gw", program="true")
    answer(far_gui, job, "secret", "password", None)
    assert far_gui.wait_for_job(job)["state"] == "cancelled"

    job = collect(far_gui, destination="guest@gw", program="true")
    far_gui.wait_for_job(job, lambda job: job["question"])
    far_gui.post("job/cancel", id=job["id"])
    assert far_gui.wait_for_job(job)["state"] == "cancelled"
    assert os.listdir(client.cwd) == []

    (client.home / ".ssh/known_hosts").unlink()
    job = far_gui.post("check", target={"destination": "gw"})
    answer(far_gui, job, "confirm", "SHA256:", None)
    assert "host key" in far_gui.wait_for_job(job)["diagnosis"]["hops"][0]["cause"]


def test_only_what_is_listed_can_be_renamed_or_deleted(sonde, gui):
    sonde.run("collect", "-q", "-r", "work/r", "--", "true")
    sonde.run_command("mkdir", "work/src", ".hidden")
    sonde.run_command("ln", "-s", "work", "link")

    def status(route, **body):
        return gui.request(f"api/{route}", body).status

    assert status("results/rename", result="work/r", name="sonde-result.json") == 400
    for folder in (".hidden", "work/src", "work/r/streams", "link"):
        assert status("projects/rename", project=folder, name="moved") == 404
    sonde.run_command("mkdir", "work/sonde-result.json")
    assert status("results/delete", result="work") == 404
    assert (sonde.cwd / "work/src").is_dir() and listed(gui)["work/r"]["state"] == "ready"
