"""The toolchain's own swift-format, traced by rcprobe and bpftrace at once."""

import csv
import json
import subprocess
from pathlib import Path

import pytest
from harness import (EVENTS, WORKLOAD, Report, Result, Target, Tracer, copy_of,
                     is_reading_its_input, read_until, runtime_path, spawn, swift_format, wait_for)

ROOT = Path(__file__).parent.parent.parent
SOURCE = (ROOT / "contrib/Demo.swift").read_bytes()


@pytest.fixture
def own_runtime(tmp_path):
    """bpftrace puts its breakpoints in every process that maps a file, even with -p."""
    copy_of(runtime_path(Target(WORKLOAD, "pairs", 1).pid), tmp_path / "libswiftCore.so")
    return {"LD_LIBRARY_PATH": str(tmp_path)}


def maps_of(bpftrace):
    lines = [json.loads(line) for line in Result(bpftrace).stdout.splitlines() if line]
    return {k: v for line in lines if line["type"] == "map" for k, v in line["data"].items()}


def start_bpftrace(pid, *arguments):
    bpftrace = spawn("bpftrace", "-f", "json", "-p", pid, *arguments)
    read_until(bpftrace.stdout, "Tracing")
    return bpftrace


def test_swift_format_agrees_with_bpftrace(tmp_path, own_runtime):
    untraced = subprocess.run(swift_format(), input=SOURCE, capture_output=True, check=True)
    target = spawn(*swift_format(), env=own_runtime)
    wait_for(lambda: is_reading_its_input(target.pid))

    entry_points = list(json.loads(
        Tracer("-p", target.pid, "-d", "1ms", "--json", "-").result().stdout)["calls"])
    library = runtime_path(target.pid)
    script = 'BEGIN { printf("Tracing\\n"); }' + "".join(
        f'uprobe:{library}:{name} /pid == {target.pid}/ {{ @calls["{name}"] = count(); }}'
        for name in entry_points
    )
    bpftrace = start_bpftrace(target.pid, "-e", script)
    tracer = Tracer("-p", target.pid, "--csv", "-", "--json", tmp_path / "out.json")
    assert target.communicate(SOURCE)[0] == untraced.stdout

    result = tracer.result()
    report = Report(json.loads((tmp_path / "out.json").read_text()))
    ours = {name: report["calls"][name] + report["ignored_calls"][name] for name in entry_points}
    assert {name: calls for name, calls in ours.items() if calls} == maps_of(bpftrace)["@calls"]
    assert sum(ours.values()) > 100_000

    overall, *rows = csv.DictReader(result.stdout.splitlines())
    events = sum(int(overall[event]) for event in EVENTS)
    unsure = sum(int(row[event]) for row in rows for event in EVENTS
                 if row["type"] == "<unknown>" or "?" in row["type"])
    print(f"{sum(ours.values())} calls, {len(rows)} types, {unsure} of {events} events unnamed")
    assert unsure < events / 1000
    assert any(row["type"].startswith("SwiftSyntax.") for row in rows)


def test_the_baseline_script_counts_what_rcprobe_counts(own_runtime):
    target = Target(WORKLOAD, "pairs", 250, env=own_runtime)
    script = ROOT / "contrib/retains-by-name.bt"
    bpftrace = start_bpftrace(target.pid, script, runtime_path(target.pid), target.pid)
    target.finish()
    counted = [n for key, n in maps_of(bpftrace)["@classes"].items() if key.endswith(",Counted")]
    assert counted == [250, 250]
