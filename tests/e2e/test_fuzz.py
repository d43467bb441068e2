"""The inputs on which `make fuzz` once failed, under the sanitizers."""

import struct
import subprocess
from pathlib import Path

import pytest
from harness import PROGRAMS, run
from rcp import Recording

FOUND = Path(__file__).parents[1] / "fuzz/found"


@pytest.mark.parametrize("target", sorted(path.name for path in FOUND.iterdir()))
def test_what_the_fuzzer_found_stays_fixed(target):
    inputs = sorted((FOUND / target).iterdir())
    result = run(*inputs, program=PROGRAMS / "fuzz-replay", env={"FUZZ_TARGET": target},
                 stdout=subprocess.DEVNULL)
    assert result.status == 0, result.stderr
    assert result.stderr.count("Replaying") == len(inputs) > 0


@pytest.mark.parametrize("duration, cpu_seconds", [(1e308, 1), (1e12, 1), (1, 1e308)])
def test_times_that_no_export_could_hold_are_refused(tmp_path, duration, cpu_seconds):
    recording = Recording(FOUND.parents[1] / "recordings/counts-1.0.rcp")
    times = struct.pack("<dd", duration, cpu_seconds)
    recording.chunks = [(tag, times + data[len(times):] if tag == b"TICK" else data)
                        for tag, data in recording.chunks]
    run("report", recording.write(tmp_path / "long.rcp")).assert_fails(1, "TICK record")
