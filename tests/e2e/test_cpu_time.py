"""`sample --by own`: all CPU time, on the user's lines and by cause."""

import csv
import io
from pathlib import Path

import pytest
from harness import CHECKOUT, PROGRAMS, SANITIZED, Target, run
from test_sample import sample_for, working

CPU = PROGRAMS / "cpu"
SOURCE = CHECKOUT / "tests/programs/cpu/main.swift"
# As on a server, where the C library has no debug file.
WITHOUT_DEBUG_FILES = ["unshare", "--mount", "sh", "-c",
                       'mount -t tmpfs none /usr/lib/debug 2>/dev/null; exec "$@"', "sh"]


def line_of(mark):
    lines = SOURCE.read_text().splitlines()
    [number] = [n for n, text in enumerate(lines, 1) if text.endswith(f"// {mark}")]
    return number


def causes(row):
    found = {cause["cause"]: cause["samples"] for cause in row["causes"]}
    assert sum(found.values()) == row["samples"]
    return found


def by_own(scenario, *flags, seconds=0.1, hertz=5000):
    report = sample_for(seconds, working(CPU, scenario), "--by", "own", *flags, hertz=hertz)
    assert sum(row["samples"] for row in report["own"]) == report["samples"] > 100
    return report


def share(report, mark):
    samples = sum(row["samples"] for row in report["own"] if row["line"] == line_of(mark))
    return samples / report["samples"]


@pytest.mark.parametrize("cause", ["copy", "cast", "alloc", "exclusivity", "kernel"])
def test_each_cause_is_found_on_its_line(cause):
    report = by_own(cause)
    first = report["own"][0]
    assert (Path(first["file"]).name, first["line"]) == ("main.swift", line_of(cause))
    assert first["causes"][0]["cause"] == report["causes"][0]["cause"] == cause
    assert causes(report)[cause] > 0.4 * report["samples"]


@pytest.mark.parametrize("cause", ["copy", "alloc"])
def test_a_stripped_c_library_has_causes_too_without_stacks(cause):
    target = working(*WITHOUT_DEBUG_FILES, CPU, cause)
    report = sample_for(0.1, target, hertz=5000, wrapper=WITHOUT_DEBUG_FILES, program=SANITIZED)
    assert causes(report)[cause] > 0.6 * report["samples"] and "own" not in report


def test_time_in_a_function_without_a_frame_goes_to_its_callers_lines():
    report = by_own("split", seconds=0.4)
    assert share(report, "three") == pytest.approx(0.75, abs=0.08)
    assert share(report, "three") + share(report, "one") > 0.97


def test_a_loop_cannot_keep_step_with_the_timer():
    """Its period divides the timer's, so a fixed rate would see one of its two lines alone."""
    report = by_own("step", seconds=1, hertz=1000)
    assert 0.1 < share(report, "early") < 0.45 and 0.55 < share(report, "late") < 0.9


def test_an_async_stack_has_its_awaiting_callers(tmp_path):
    report = by_own("async", "--folded", tmp_path / "stacks")
    assert report["own"][0]["line"] == line_of("awaited")
    rows = [line.rpartition(" ") for line in (tmp_path / "stacks").read_text().splitlines()]
    assert sum(int(count) for *_, count in rows) == report["samples"]
    copying = [row for row in rows if row[0].endswith(";copy")]
    assert "App.outer();App.inner(_:);" in max(copying, key=lambda row: int(row[2]))[0]


def test_own_chooses_the_modules_in_a_recording_too(tmp_path):
    recording = tmp_path / "run.rcp"
    live = by_own("top", "-o", recording, "--own", "App")
    assert (live["own"][0]["function"], live["own"][0]["line"]) == ("main", line_of("top"))

    def report(*flags):
        return run("report", recording, "--by", "own", *flags, program=SANITIZED)

    assert report("--json", "-").answer()["own"] == live["own"]
    first = report("--json", "-", "--own", "libc.so*").answer()["own"][0]
    assert first["function"] != "main" and first["causes"][0]["cause"] == "copy"
    misspelt = report("--json", "-", "--own", "Ap").answer()
    assert [row["function"] for row in misspelt["own"]] == ["<no frame of yours>"]
    assert "--own 'Ap' matches no frame" in misspelt["warnings"][0]
    rows = [row for row in csv.DictReader(io.StringIO(report("--csv", "-").stdout))
            if row["scope"] == "own"]
    assert sum(int(row["samples"]) for row in rows) == live["samples"]
    assert (rows[0]["type"], rows[0]["function"]) == ("copy", "main")
    assert f"main.swift:{line_of('top')} main: " in report().stdout


def test_by_own_takes_no_type():
    run("sample", "--by", "own", "--type", "A", "-p", Target(CPU, "top").pid).assert_fails(
        2, "all CPU time")
