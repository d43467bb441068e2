"""What differs on a kernel without multi-uprobe links, and sampling at an emulator's pace."""

import json
import platform

from harness import WORKLOAD, Target, run


def test_doctor_finds_every_engine_and_falls_back_on_perf_events():
    assert platform.release().startswith("6.1.")
    result = run("doctor")
    assert result.status == 0, result.stdout + result.stderr
    assert "perf-event uprobes;" in result.stdout


def test_samples_have_types_and_stacks():
    target = Target(WORKLOAD, "mix")
    target.go()
    result = run("sample", "-p", target.pid, "-d", 10, "-F", 99, "--stacks", "--json", "-")
    assert result.status == 0, result.stderr
    report = json.loads(result.stdout)
    samples = {row["name"]: row["samples"] for row in report["types"]}
    assert samples["App.Major"] > samples["App.Minor"] > 0
    assert report["own_sites"] and not report["cut_stack_events"]
