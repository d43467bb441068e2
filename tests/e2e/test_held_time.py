"""The time for which `-p` holds a target's threads is part of the cost that is reported."""

import json
import struct

import pytest
from harness import WORKLOAD, Target, Tracer, run
from rcp import Recording

LINE = "Forks, execs and library loads waited"


def held(*paths):
    return json.loads(run("report", *paths, "--json", "-").stdout)["overhead"]["held_s"]


def with_held_time(source, seconds, path):
    recording = Recording(source)
    recording.chunks = [(tag, data[:-8] + struct.pack("<d", seconds) if tag == b"COST" else data)
                        for tag, data in recording.chunks]
    return recording.write(path)


def test_the_wait_at_an_exec_is_reported_and_recorded(tmp_path):
    path = tmp_path / "run.rcp"
    target = Target(WORKLOAD, "exec", "pairs", 10)
    tracer = Tracer("-p", target.pid, "--engine", "uprobe", "--json", "-", "-o", path)
    target.go()
    target.work()
    target.finish()
    live = json.loads(tracer.result().stdout)
    assert 0 < live["overhead"]["held_s"] == held(path)

    short = with_held_time(path, 0.009, tmp_path / "short.rcp")
    assert LINE not in run("report", short).stdout
    assert held(short, short) == pytest.approx(0.018)
    assert f"{LINE} 18 ms in all" in run("report", short, short).stdout
