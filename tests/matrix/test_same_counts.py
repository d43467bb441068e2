"""Another kernel counts what this machine's does. Run as a program, it saves the latter's."""

import json
import signal

import pytest
from harness import BUILD, PROGRAMS, Target, Tracer

SAVED = BUILD / "counts-on-this-kernel.json"
RUNS = [("workload", "entry-points"), ("workload", "lifetimes"), ("sites-bare", "encode", 3)]


def take_counts(engine):
    def counts(program, *arguments):
        target = Target(PROGRAMS / program, *arguments, env={"SWIFT_DETERMINISTIC_HASHING": "1"})
        tracer = Tracer("--engine", engine, "--json", "-", "-p", target.pid)
        target.work()
        # While it lives: under emulation, naming can take longer than an exit is held for.
        report = tracer.result(signal.SIGINT).report()
        target.finish()
        report.assert_complete()
        return {name: list(events) for name, events in report.all_counts().items()}

    return [counts(*run) for run in RUNS]


@pytest.mark.parametrize("engine", ["uprobe", "inline"])
def test_every_type_has_the_same_counts(engine):
    expected = json.loads(SAVED.read_text())
    assert all(expected)
    assert take_counts(engine) == expected


if __name__ == "__main__":
    SAVED.write_text(json.dumps(take_counts("uprobe")))
