"""Shares and totals agree with what the program and the kernel measure themselves."""
from pytest import approx


def test_shares_and_cpu_time_match_the_truth(sonde, programs):
    result = sonde.collect(programs.build("split.c"), 120)
    _, *shares, _, cpu_s, _, _ = result.run.stdout.split()
    times = {row["function"]: row["cpu_time_s"] for row in result.rows()}
    total = times["f60"] + times["f30"] + times["f10"]
    for function, share in zip(("f60", "f30", "f10"), shares):
        assert abs(100 * times[function] / total - float(share)) <= 1.5
    assert abs(result.summary["cpu_time_s"] / float(cpu_s) - 1) <= 0.03
    assert result.summary["lost_samples"] == 0


def test_the_interval_sets_the_number_of_samples(sonde, programs):
    program = programs.build("life/turns.c")
    summary = sonde.collect(program, "work", 400, flags=["--interval", 4]).summary
    assert 85 <= summary["samples"] <= 125
    assert 0.39 <= summary["cpu_time_s"] <= 0.5


def test_threads_that_share_a_cpu_are_not_charged_twice(sonde, programs):
    result = sonde.collect("taskset", "1", programs.build("sharing.c", flags=["-O2", "-pthread"]),
                           flags=["--interval", 10])
    assert result.summary["cpu_time_s"] == approx(float(result.run.stdout), rel=0.06)


def test_kernel_time_is_its_own_row_or_has_kernel_frames(sonde):
    result = sonde.collect("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100")
    rows = result.rows("hotspots", "--group-by", "module")
    assert rows[0]["module"] == "[kernel]"
    assert rows[0]["cpu_time_s"] > 0.8 * result.summary["cpu_time_s"]


def test_root_sees_named_kernel_frames_above_the_caller(root_sonde):
    result = root_sonde.collect("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100")
    stacks = result.stacks()
    assert stacks.share(lambda stack: not stack.cut and "vfs_read" in stack.frames
                        and "__libc_start_main" in stack.frames) > 0.8


def test_a_loop_at_the_sampling_rate_is_seen_whole(sonde, programs):
    stacks = sonde.collect(programs.build("periodic.c")).stacks()
    # In step with the loop it would be 0 or 1. Samples sweep the loop once in a hundred, so
    # preemption leaves far fewer independent ones than there are samples.
    assert stacks.share(lambda stack: "early" in stack.frames) == approx(0.3, abs=0.15)


def test_work_between_workers_is_sampled(sonde, programs):
    result = sonde.collect("taskset", "1", programs.build("serial.c"))
    serial, = (row for row in result.rows() if row["function"] == "serial")
    assert serial["cpu_time_s"] == approx(float(result.run.stdout), rel=0.25)
