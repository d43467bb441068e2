"""Servers with many workers."""

import signal
from pathlib import Path

import pytest
from harness import PROGRAMS, Target, Tracer, children, run, wait_for

WORKERS = PROGRAMS / "workers"


def has_counter(pid):
    return "rcprobe" in Path(f"/proc/{pid}/maps").read_text()


def test_every_busy_worker_is_handed_over_and_their_idle_parent_is_not():
    target = Target(WORKERS, "busy", 24)
    tracer = Tracer("-p", target.pid, "--json", "-")
    target.go()
    wait_for(lambda: all(map(has_counter, children(target.pid))))
    assert not has_counter(target.pid)
    made = int(target.work().split()[0])
    report = tracer.result().report()
    assert list(report.all_counts().values()) == [(made, made, 0, 0)]


@pytest.mark.parametrize("engine", ["uprobe", "inline"])
def test_counting_starts_in_all_workers_at_once(engine):
    target = Target(WORKERS, "in-step", 30)
    calls = run("-p", target.pid, "--engine", engine, "-d", "0.3", "--json", "-").report()["calls"]
    assert calls["swift_tryRetain"] > 0
    assert calls["swift_retain"] / 30 == pytest.approx(calls["swift_tryRetain"], abs=4)


def test_children_that_are_killed_as_they_start_leave_no_gap():
    target = Target(WORKERS, "killed", 20)
    tracer = Tracer("-p", target.pid, "--json", "-")
    target.go()
    tracer.expect("goes on with the inline engine")
    made = int(target.work().split()[0])
    assert tracer.result().report()["global"][0]["retains"] == made


def test_endless_forks_are_not_all_held_and_their_wait_is_reported():
    target = Target(WORKERS, "churn", 0)
    tracer = Tracer("-p", target.pid, "--json", "-")
    target.go()
    tracer.expect("--no-follow")
    report = tracer.result(signal.SIGINT).report(1)
    assert "could not be held" in " ".join(report["incomplete"])
    assert report["overhead"]["held_s"] > 0
