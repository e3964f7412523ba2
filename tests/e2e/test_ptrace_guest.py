"""User-mode sampling on aarch64, with Debian's settings, Yama and privileged programs."""
import pytest

from support.guest import booted_guest
from support.tracing import PTRACE, notes, total_times, whole_share

pytest_plugins = ["support.guest"]

FAMILY = ["in_thread", "in_fork", "after_vfork", "after_main", "after_exec"]
STATE = "grep -E 'TracerPid|SigIgn|SigCgt' /proc/{0}/status; cat /proc/{0}/timers"


def start_service(guest, arguments, user="user"):
    fifo = guest.run("f=$(mktemp -u) && mkfifo $f && echo $f", user).stdout.strip()
    pid = guest.start(f"sh -c 'exec {guest.build('traced/service.c')} {arguments} <>{fifo}'", user)
    guest.run(f"until grep -q 'Threads:.[3-9]' /proc/{pid}/status; do sleep 0.05; done")
    return pid


def test_stock_debian_needs_no_setting_changed(sonde, guest):
    guest.sysctl("kernel.perf_event_paranoid", 3)
    program = guest.build("traced/family.c", flags=["-O2", "-mbranch-protection=standard"])
    result = guest.collect(sonde, program, status=7)
    times = total_times(result)
    assert result.summary["sampler"] == "ptrace"
    assert all(0.08 < times[function] < 0.19 for function in FAMILY), times
    assert whole_share(result) > 0.95


@pytest.mark.parametrize("source", ["calls.c", "signals.c", "goroutines.go"])
def test_the_program_is_undisturbed(sonde, guest, source):
    result = guest.collect(sonde, guest.build(f"traced/{source}"),
                           flags=[*PTRACE, "--interval", "4"])
    assert result.summary["samples"] > 5


def test_time_between_ticks_is_not_given_to_the_function_that_they_see(sonde, guest):
    """Only on an idle machine, such as the guest, can a thread keep clear of the ticks.

    Every tick is sampled, so the figure does not depend on which of them the samples fall on.
    """
    result = guest.collect(sonde, guest.build("traced/bursts.c"), "hide",
                           flags=[*PTRACE, "--interval", "4"])
    tick_s, used_s = map(float, result.run.stdout.split())
    assert result.summary["cpu_time_s"] == pytest.approx(used_s, abs=0.02)
    assert total_times(result)["across_tick"] == pytest.approx(25 * tick_s, abs=0.02)
    # Most of it, unless a busy host holds the guest up and so moves its ticks.
    assert result.summary["not_sampled_s"] > used_s / 10


def test_a_setuid_program_keeps_its_privileges(sonde, guest):
    program = guest.build("traced/identity.c")
    guest.run(f"chmod 4755 {program} && printf '#!{program}\\n' >{program}.sh && "
              f"chmod 755 {program}.sh", "root")
    script = (f"export WORD=kept; {program} a 'b c'; {program}.sh d; sudo id -u; "
              f"{guest.build('traced/recursion.c')}")
    result = guest.collect(sonde, "sh", "-c", script, flags=PTRACE)
    assert result.run.stdout == f"0 a b c kept\n0 {program}.sh d kept\n0\n"
    assert "identity" in notes(result)["privileged-program"]
    assert total_times(result)["at_bottom"] > 0.15


def test_a_program_keeps_its_file_capabilities(sonde, guest):
    program = guest.build("traced/capable.c")
    guest.run(f"cp {program} /tmp/capable && {program} /tmp/capable", "root")
    result = guest.collect(sonde, "/tmp/capable", flags=PTRACE)
    assert result.run.stdout == "capable\n" and "privileged-program" in notes(result)


def test_a_program_that_cannot_be_read_runs_unsampled(sonde, guest):
    program = guest.build("traced/capable.c", name="sealed")
    guest.run(f"chmod 711 {program}", "root")
    result = guest.collect(sonde, program, flags=PTRACE)
    assert result.run.stdout == "not capable\n" and "sealed" in notes(result)["unreadable-program"]


def test_attaching_works_at_scope_0_and_leaves_no_trace(sonde, guest):
    guest.sysctl("kernel.yama.ptrace_scope", 0)
    pid = start_service(guest, "1 busy")
    before = guest.run(STATE.format(pid)).stdout
    result = guest.collect(sonde, flags=[*PTRACE, "--pid", pid, "--duration", "0.4"])
    assert "stay_busy" in total_times(result) and whole_share(result) > 0.95
    assert guest.run(STATE.format(pid)).stdout == before


def test_the_program_runs_on_when_the_probe_is_killed(sonde, guest):
    service = guest.build("traced/service.c")
    script = ("{ until [ -s /tmp/ready ]; do sleep 0.05; done; kill -9 $PPID; sleep 0.2; } | "
              f"{service} 0 busy forks forks >/tmp/ready 2>&1; echo $? >/tmp/status")
    guest.collect(sonde, "sh", "-c", script, flags=PTRACE, status=None)
    assert guest.run("until [ -s /tmp/status ]; do sleep 0.05; done; cat /tmp/status",
                     timeout=30).stdout == "0\n"


def test_attaching_names_what_forbids_it_and_sudo_overcomes_that(sonde, guest):
    pid = start_service(guest, "2")
    flags = [*PTRACE, "--pid", pid, "--duration", "0.1"]
    assert "ptrace_scope is 1" in guest.collect(sonde, flags=flags, status=125).run.stderr
    assert "another user" in guest.collect(sonde, flags=flags, user="other", status=125).run.stderr
    before = guest.run(STATE.format(pid)).stdout
    assert guest.collect(sonde, flags=[*flags, "--sudo"]).summary["threads"] == 3
    assert guest.run(STATE.format(pid)).stdout == before


def test_nothing_runs_at_scopes_2_and_3(sonde, session_folder, programs):
    with booted_guest(session_folder / "strict-guest", programs) as guest:
        guest.sysctl("kernel.perf_event_paranoid", 3)
        for scope in (2, 3):
            guest.sysctl("kernel.yama.ptrace_scope", scope)
            errors = guest.collect(sonde, "touch", "/tmp/ran", status=125).run.stderr
            assert f"ptrace_scope is {scope}" in errors and "perf_event_paranoid" in errors
            if scope == 2:
                assert guest.collect(sonde, "true", flags=[*PTRACE, "--sudo"]).summary["threads"]
        guest.run("test ! -e /tmp/ran")
