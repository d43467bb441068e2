"""`rcprobe sample`."""

import csv
import json
import os
import signal
from pathlib import Path

import pytest
from harness import (ARM64, PROGRAMS, SANITIZED, WORKLOAD, Target, Tracer, is_patched, read_until,
                     run, spawn, wait_for)

# An emulated CPU would do nothing but take samples. So it takes fewer, for longer.
SLOWER = 10 if ARM64 else 1


def sample(*arguments, **options):
    return run("sample", "--json", "-", *arguments, **options).answer()


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def sample_for(seconds, target, *flags, hertz=997, **options):
    """Seconds of the target's CPU time, so that a busy machine gives as many samples."""
    def attempt(stretch):
        tracer = Tracer("sample", "--json", "-", "-F", hertz // SLOWER, "-p", target.pid, *flags,
                        **options)
        end = cpu_seconds(target.pid) + seconds * stretch
        wait_for(lambda: cpu_seconds(target.pid) >= end)
        return tracer.result(signal.SIGINT).answer()

    report = attempt(SLOWER)
    # A guest's CPU time includes the time for which its host ran something else.
    shortfall = seconds * hertz / max(report["samples"], 1)
    return attempt(SLOWER * min(shortfall, 10)) if ARM64 and shortfall > 2 else report


def working(*command):
    target = Target(*command)
    target.go()
    return target


def assert_three_to_one(report):
    counting = {row["name"]: row["retain"] + row["release"] for row in report["types"]}
    named = counting["App.Major"] + counting["App.Minor"]
    assert named > 1000
    assert counting["App.Major"] / named == pytest.approx(0.75, abs=0.05)
    assert named >= 0.9 * sum(counting.values())
    assert set(counting) <= {"App.Major", "App.Minor", "<unknown>"}
    assert report["rc_samples"] == sum(row["samples"] for row in report["types"])


@pytest.mark.parametrize("program", ["workload", "workload-static-executable-stripped"])
def test_a_known_mix_is_recovered_and_a_twin_is_not(program):
    target, _ = working(PROGRAMS / program, "mix"), working(PROGRAMS / program, "busy")
    report = sample_for(1, target, hertz=4000, program=SANITIZED)
    assert_three_to_one(report)
    assert 0.5 < report["share"] <= 1 and 0 < report["margin"] < 0.03
    assert report["frequency"] == 4000 // SLOWER
    assert report["samples"] <= 1.1 * report["frequency"] * report["duration_s"] + 10


def test_a_command_in_a_pid_namespace():
    command = ["unshare", "--pid", "--fork", "--kill-child", WORKLOAD, "mix"]
    tracer = Tracer("sample", "--json", "-", "-F", f"{10 // SLOWER}k", "-d", 2 * SLOWER, "--",
                    *command)
    read_until(tracer.process.stderr, "SIGTERM")
    report = json.loads(read_until(tracer.process.stdout, "]}").rpartition("]}")[0] + "]}")
    assert_three_to_one(report)


def test_it_changes_nothing_in_the_target_even_under_seccomp():
    target = Target(WORKLOAD, "confined")
    tracer = Tracer("sample", "-p", target.pid)
    assert not is_patched(target.pid)
    result = tracer.result(signal.SIGINT)
    assert result.status == 0 and "No samples" in result.stdout
    target.finish()


def test_work_without_reference_counting_has_no_share():
    report = sample_for(0.3, working(WORKLOAD, "arithmetic"))
    assert report["samples"] > 100 and report["rc_samples"] == 0 < report["margin"]


def test_throttling_is_said():
    target = working(WORKLOAD, "arithmetic")
    assert sample("-p", target.pid, "-d", "0.2")["warnings"] == []
    throttled = {"LD_PRELOAD": str(PROGRAMS / "throttled.so")}
    [warning] = sample("-p", target.pid, "-d", "0.2", env=throttled)["incomplete"]
    assert "throttled" in warning and "lower -F" in warning


def test_every_activity_is_seen_in_real_work():
    overall = sample_for(1.5, working(WORKLOAD, "storm"), hertz=10000)["global"][0]
    assert all(overall[activity] for activity in ("retain", "release", "allocation", "weak"))


def test_the_table_and_csv_agree_with_json(tmp_path):
    files = ["--csv", tmp_path / "out.csv", "--json", tmp_path / "out.json"]
    target = working(WORKLOAD, "mix")
    table = run("sample", "-p", target.pid, "-d", "0.5", "--sort", "Release", *files).stdout
    report = json.loads((tmp_path / "out.json").read_text())
    overall, *rows = csv.DictReader((tmp_path / "out.csv").open(newline=""))
    assert f"{100 * report['share']:.1f}% +/- {100 * report['margin']:.1f}% of CPU time" in table
    assert (int(overall["samples"]), int(overall["all_samples"])) == (
        report["rc_samples"], report["samples"])
    assert [(row["type"], int(row["release"])) for row in rows] == [
        (row["name"], row["release"]) for row in report["types"]]


@pytest.mark.parametrize("arguments, phrase", [
    (["sample", "-F", "fast"], "997Hz"),
    (["sample", "-F", "0"], "between"),
    (["sample", "--engine", "inline"], "--engine"),
    (["sample", "--sort", "frees"], "allocation"),
    (["-F", "99"], "only sample"),
])
def test_usage(arguments, phrase):
    run(*arguments, "-p", spawn("cat").pid).assert_fails(2, phrase)
