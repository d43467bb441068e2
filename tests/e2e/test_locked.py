"""Targets that lock their memory."""

import signal
from pathlib import Path

import pytest
from harness import ARM64, PROGRAMS, Target, Tracer

LOCKED = PROGRAMS / "locked"
REGION_KILOBYTES = 128 if ARM64 else 64


def kilobytes(pid, field):
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0])


@pytest.mark.parametrize("mode", ["unlimited", "limited"])
def test_mlockall_does_not_lock_the_table(mode):
    target = Target(LOCKED, mode)
    before = {field: kilobytes(target.pid, field) for field in ("VmLck", "VmRSS")}
    # The second run replaces the table of the first.
    for _ in range(2):
        tracer = Tracer("-p", target.pid, "--engine", "inline", "--json", "-")
        target.work()
        assert kilobytes(target.pid, "VmLck") - before["VmLck"] < REGION_KILOBYTES + 36
        assert kilobytes(target.pid, "VmRSS") - before["VmRSS"] < 8000
        report = tracer.result(signal.SIGINT).report()
        assert report["ignored_calls"]["swift_retain"] == 1000
    assert Path(f"/proc/{target.pid}/maps").read_text().count("memfd:rcprobe-") == 1
    target.finish()
