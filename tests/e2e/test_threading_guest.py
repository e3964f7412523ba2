"""Waits on aarch64, over SSH, where the C library sleeps in functions that keep no frame."""
import pytest

from support.threading_cases import measured, totals
from support.tracing import notes

pytest_plugins = ["support.guest"]


@pytest.mark.parametrize("paranoid, flags", [(2, ["-O2", "-mbranch-protection=standard"]),
                                             (3, ["-O0"])])
def test_callers_kinds_and_objects(sonde, guest, paranoid, flags):
    guest.sysctl("kernel.perf_event_paranoid", paranoid)
    cases = guest.build("waits/cases.c", flags=["-g", *flags])
    script = f"{cases} condition 600 & {cases} pipe 500 & {cases} lock 400; wait"
    result = guest.collect(sonde, "sh", "-c", script, flags=["threading", "--interval", 4])
    assert (result.summary["sampler"] == "ptrace") == (paranoid == 3)
    for function, kind in (("wait_for_lock", "lock"), ("wait_for_work", "condition"),
                           ("wait_for_thread", "join"), ("read_input", "io")):
        found = totals(result, f"wait_kind={kind}")
        truth = measured(result)[function]
        # On the guest's one slow CPU, a wait can end before the probe has looked at its stack.
        unseen = min(found.get("[not sampled]", 0), truth / 2)
        assert 0.75 * truth - unseen <= found[function] <= 1.25 * truth, found
    assert totals(result, "object=queue_lock")["contend"] > 0


def test_a_process_that_yama_hides_is_timed_without_stacks(sonde, guest):
    guest.sysctl("kernel.perf_event_paranoid", 2)
    guest.sysctl("kernel.yama.ptrace_scope", 1)
    pid = guest.start("sleep 1000", "user")
    result = guest.collect(sonde, flags=["threading", "--pid", pid, "--duration", 0.5])
    assert "--sudo" in notes(result)["waits-hidden"]
    summary = result.summary
    assert summary["figures"]["unknown_wait_s"] == pytest.approx(summary["elapsed_s"], rel=0.3)
