"""The default engine: uprobes, which hand a busy process over to the inline engine."""

import os
import signal
from pathlib import Path

import pytest
from harness import (ARM64, PATIENCE, PROGRAMS, SANITIZED, WORKLOAD, Target, Tracer,
                     count_command, count_running, is_patched, run, wait_for)

HANDOVER = PROGRAMS / "handover"
HANDED_OVER = "goes on with the inline engine"


def has_counter(pid):
    return "rcprobe" in Path(f"/proc/{pid}/maps").read_text()


def tracers_of(pid):
    return {int((thread / "status").read_text().split("TracerPid:")[1].split()[0])
            for thread in Path(f"/proc/{pid}/task").iterdir()}


def count_across_a_handover(*flags, **options):
    """Returns the result, and the number of retains by the target's own count."""
    target = Target(HANDOVER)
    tracer = Tracer("-p", target.pid, "--json", "-", *flags, **options)
    target.go()
    tracer.expect(HANDED_OVER)
    made = int(target.work().split()[0])
    return tracer.result(), made


@pytest.mark.parametrize("flags", [[], ["--sites"]], ids=["types", "sites"])
def test_no_event_is_lost_or_doubled(flags, kernel):
    for _ in range(1 if kernel or ARM64 else 8):
        result, made = count_across_a_handover(*flags, env=kernel)
        report = result.report()
        report.assert_complete()
        assert list(report.all_counts().values()) == [(made, made, 0, 0)]
        assert report["engine"] == "inline"
        assert report["calls"]["swift_retain_n"] == report["calls"]["swift_tryRetain"] > 0
        assert result.stderr.count(HANDED_OVER) == 1
        # Under emulation, the notice of a high cost can come before the handover.
        assert ARM64 or "--engine inline counts" not in result.stderr


def test_sites_and_types_are_the_same_on_both_sides_of_a_handover():
    scenario = [WORKLOAD, "pairs", 300_000]
    auto = count_running(*scenario, flags=["--sites"], program=SANITIZED)
    inline = count_running(*scenario, flags=["--sites", "--engine", "inline"])
    assert auto["engine"] == "inline"
    for key in ("types", "sites", "calls"):
        assert auto[key] == inline[key]


def test_a_recording_has_the_last_engine_and_the_cost(tmp_path):
    live = count_across_a_handover("-o", tmp_path / "run.rcp")[0].report()
    stored = run("report", tmp_path / "run.rcp", "--json", "-").report()
    assert (stored["engine"], stored["overhead"]) == ("inline", live["overhead"])
    assert stored["overhead"]["sampled"]


def test_a_quiet_process_is_never_patched():
    target = Target(WORKLOAD, "pairs", 500)
    tracer = Tracer("-p", target.pid, "--json", "-", "-d", "0.5")
    target.work()
    report = tracer.result().report()
    assert (report["engine"], report.counts("App.Counted")[0]) == ("uprobe", 500)
    assert not has_counter(target.pid)


def test_uprobes_stay_when_they_are_asked_for():
    report = count_running(WORKLOAD, "pairs", 100_000, flags=["--engine", "uprobe"])
    assert (report["engine"], report.counts("App.Counted")[0]) == ("uprobe", 100_000)


def test_a_command_stays_on_uprobes():
    assert count_command(WORKLOAD, "pairs", 100_000)["engine"] == "uprobe"


@pytest.mark.parametrize("flags", [[], ["--engine", "inline"]], ids=["auto", "inline"])
def test_nothing_stays_attached_and_the_code_is_restored(flags):
    target = Target(WORKLOAD, "busy")
    target.go()
    tracer = Tracer("-p", target.pid, *flags, until="Tracing" if flags else HANDED_OVER)
    assert has_counter(target.pid) and tracers_of(target.pid) == {0}
    debugger = Tracer("-p", target.pid, program="strace", until="attached")
    debugger.result(signal.SIGINT)
    assert tracer.result(signal.SIGINT).status == 0
    wait_for(lambda: not is_patched(target.pid))


def test_a_kill_after_the_handover_leaves_the_code_restored():
    target = Target(WORKLOAD, "busy")
    target.go()
    Tracer("-p", target.pid, until=HANDED_OVER).process.kill()
    wait_for(lambda: not is_patched(target.pid))
    assert target.process.poll() is None


def test_a_busy_target_that_cannot_be_patched_ends_the_run():
    target = Target(HANDOVER)
    Tracer("-p", target.pid, "-o", os.devnull, program="strace", until="attached")
    tracer = Tracer("-p", target.pid, "--json", "-")
    target.go()
    report = tracer.result().report(1)
    [reason] = [reason for reason in report["incomplete"] if "ended early" in reason]
    assert "--engine uprobe" in reason and "sample" in reason and "strace" in reason
    assert report["engine"] == "uprobe" and report["global"][0]["retains"] > 1000
    assert not has_counter(target.pid)
    assert int(target.work().split()[0]) >= report["global"][0]["retains"]


def test_the_types_of_the_last_moment_are_named_however_the_target_ends():
    for ending in (signal.SIGKILL, signal.SIGTERM):
        target = Target(WORKLOAD, "types", 200)
        tracer = Tracer("-p", target.pid, "--engine", "inline", "--json", "-")
        tracer.suspend()
        target.work()
        target.process.send_signal(ending)
        assert target.process.wait(PATIENCE) == -ending
        tracer.result(signal.SIGCONT).report().assert_complete()
