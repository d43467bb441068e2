"""Objective-C, GObject and GStreamer: programs with known counts, and two real ones."""

import csv
import json
import re
import signal
import subprocess
import tarfile
from collections import Counter
from pathlib import Path

import pytest
from harness import (EVENTS, PROGRAMS, SANITIZED, Target, Tracer, is_patched, run,
                     state_of, trace, wait_for)

RUNTIMES = PROGRAMS / "runtimes"
SOURCES = Path(__file__).resolve().parents[1] / "programs/runtimes"
ENGINES = ["uprobe", "inline"]
PIPELINE = "gst-launch-1.0 -q fakesrc num-buffers=500 ! queue ! fakesink".split()

# Retains, releases, allocs and frees in the scenario PROGRAM_counts.
KNOWN = {
    "gobject": {
        "AppNode": (3000, 4000, 1000, 1000), "GObject": (7, 7, 1, 0),
        "GParamBoolean": (1, 2, 1, 1), "AppFloating": (1, 2, 1, 1), "AppWeak": (50, 51, 1, 1),
        "AppShared": (20000, 20000, 1, 0),
    },
    "mini": {"AppPacket": (1000, 1500, 500, 500), "AppPooled": (99, 100, 1, 1)},
    "objc": {
        "Node": (3000, 4000, 1000, 1000), "Overrider": (20, 21, 1, 1), "Stand": (30, 31, 1, 1),
        "Direct": (40, 40, 1, 0), "Pooled": (0, 200, 200, 200), "Shared": (20000, 20000, 1, 0),
        "Last": (100, 100, 0, 0),
    },
    "arc": {
        "Node": (3000, 4000, 1000, 1000), "SmallInt": (300, 300, 0, 0),
        "TinyString": (400, 400, 0, 0), "<small object with tag 7>": (5, 5, 0, 0),
        "<class Node>": (6, 6, 0, 0),
    },
}
RUNTIME_OF = {"gobject": "gobject", "mini": "gobject", "objc": "objc", "arc": "objc"}
IGNORED = {"gobject": 200, "mini": 0, "objc": 0, "arc": 200}
# The source, and the type in the scenario PROGRAM_sites.
SITES = {"gobject": ("gobjects.c", "AppNode"), "mini": ("mini_objects.c", "AppPacket"),
         "objc": ("objects.m", "Node"), "arc": ("arc_objects.c", "Node")}


def parsed(result, status=0):
    assert result.status == status, result.stderr
    return json.loads(result.stdout)


def counts_of(report):
    """Checks that nothing was lost, and that each runtime's global row is the sum of its types."""
    assert (report["dropped"], report["unreadable"]) == (0, 0)
    assert report["warnings"] == []
    for overall in report["global"]:
        rows = [row for row in report["types"] if row["runtime"] == overall["runtime"]]
        assert all(overall[event] == sum(row[event] for row in rows) for event in EVENTS)
    counts = {row["name"]: tuple(row[event] for event in EVENTS) for row in report["types"]}
    assert "<unknown>" not in counts
    return counts


def count(*command, flags=(), **options):
    return parsed(run("--json", "-", *flags, "--", *command, **options))


def lines_in(source):
    lines = (SOURCES / source).read_text().splitlines()
    return {mark: number + 1 for number, line in enumerate(lines)
            for mark in re.findall(r"\S /\* (.*) \*/$", line)}


@pytest.mark.parametrize("program", KNOWN)
def test_known_counts_by_both_engines_running_or_started(program):
    command = RUNTIMES / program, f"{program}_counts"
    reports = []
    for engine in ENGINES:
        flags = "--engine", engine
        reports.append(count(*command, flags=flags, program=SANITIZED))
        reports.append(parsed(trace(Target(*command), "--json", "-", *flags)))
    for report in reports:
        assert counts_of(report).items() >= KNOWN[program].items()
        assert [row["runtime"] for row in report["global"]] == [RUNTIME_OF[program]]
        assert report["ignored"] - report["ignored_calls"].get("g_weak_ref_get", 0) == IGNORED[
            program]
    for by_uprobes, inline in zip(reports[:2], reports[2:]):
        assert counts_of(by_uprobes) == counts_of(inline)
        assert by_uprobes["calls"] == inline["calls"]


def test_only_small_objects_are_immortal():
    for engine in ENGINES:
        report = count(RUNTIMES / "arc", "arc_counts", flags=["--engine", engine])
        assert {row["name"] for row in report["types"] if row["immortal"]} == {
            "SmallInt", "TinyString", "<small object with tag 7>"}


@pytest.mark.parametrize("engine", ENGINES)
def test_a_mixed_process_has_a_global_row_for_each_runtime(engine, tmp_path):
    command = RUNTIMES / "mixed", "gobject_counts", "mini_counts", "objc_counts", "plugin_run"
    expected = KNOWN["gobject"] | KNOWN["mini"] | KNOWN["objc"]
    del expected["GParamBoolean"]  # GStreamer has some too
    expected["Plugin.Plugged"] = (700, 700, 1, 0)
    flags = "--engine", engine, "--csv", tmp_path / "out.csv"
    target = Target(*command)
    for report in count(*command, flags=flags), parsed(trace(target, "--json", "-", *flags)):
        assert counts_of(report).items() >= expected.items()
    rows = csv.DictReader((tmp_path / "out.csv").open())
    assert sorted(row["runtime"] for row in rows if row["scope"] == "global") == [
        "gobject", "objc", "swift"]


def test_patches_of_several_runtimes_come_out_and_their_memory_is_used_again():
    target = Target(RUNTIMES / "mixed", "mini_busy")
    target.go()
    sizes = set()
    for _ in range(3):
        tracer = Tracer("-p", target.pid, "--engine", "inline", "--json", "-", "-i", "1h")
        assert is_patched(target.pid)
        assert tracer.result(signal.SIGINT).status == 0
        assert not is_patched(target.pid)
        sizes.add(Path(f"/proc/{target.pid}/maps").read_text().count("rcprobe-"))
    assert sizes == {4} and target.process.poll() is None


@pytest.mark.parametrize("program, types", [("gobject", 3000), ("objc", 300)])
def test_names_outlive_a_target_that_is_gone_before_rcprobe_runs(program, types, kernel):
    target = Target(RUNTIMES / program, f"{program}_many_types")
    # GNUstep loads a library meanwhile, which a stopped rcprobe cannot look at.
    tracer = Tracer("-p", target.pid, "--json", "-", "--allow-incomplete", env=kernel)
    tracer.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: state_of(tracer.process.pid) == "T")
    target.finish()
    report = parsed(tracer.result(signal.SIGCONT))
    others = [warning for warning in report["warnings"] if "could not be held" not in warning]
    counts = counts_of(report | {"warnings": others})
    assert counts.items() >= {f"AppType{i}": (0, 1, 1, 1) for i in range(types)}.items()


def test_the_inline_engine_names_types_registered_between_its_looks():
    target = Target(RUNTIMES / "gobject", "gobject_counts", "gobject_pause", "gobject_many_types")
    tracer = Tracer("-p", target.pid, "--engine", "inline", "-i", "50ms", "--csv", "-")
    target.work()
    tracer_saw = b""
    while b"AppShared" not in tracer_saw:
        tracer_saw += tracer.process.stdout.readline()
    target.finish()
    names = set(re.findall(r"gobject,(AppType\d+),", tracer.result().stdout))
    assert names == {f"AppType{i}" for i in range(3000)}


@pytest.mark.parametrize("engine", ENGINES)
def test_plugin_types_whose_classes_share_an_address_stay_apart(engine):
    report = count(RUNTIMES / "gobject", "gobject_plugin_types", flags=["--engine", engine])
    counts = counts_of(report)
    assert (counts["AppOne"], counts["AppTwo"]) == ((20, 40, 20, 20), (40, 60, 20, 20))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("program", SITES)
def test_sites_are_the_callers_lines(program, engine):
    source, name = SITES[program]
    lines = lines_in(source)
    report = count(RUNTIMES / program, f"{program}_sites", flags=["--sites", "--engine", engine])
    sites = {(Path(site["file"]).name, site["line"]): tuple(site[event] for event in EVENTS)
             for site in report["sites"] if site["type"] == name}
    assert sites == {(source, lines["makes"]): (0, 0, 1, 0),
                     (source, lines["retains often"]): (900, 0, 0, 0),
                     (source, lines["retains seldom"]): (100, 0, 0, 0),
                     (source, lines["releases"]): (0, 1001, 0, 1)}


def test_stacks_name_the_methods_of_stripped_files():
    result = run("--stacks", "--folded", "-", "--type", "Node", "--", RUNTIMES / "objc-stripped",
                 "objc_sites", "objc_pool_site", program=SANITIZED)
    assert result.status == 0, result.stderr
    for stack in ("main;objc_sites;-[Node hold_often:];Node 900",
                  "main;objc_sites;-[Node(Cleaning) releaseAll];Node 1001",
                  "-[NSAutoreleasePool emptyPool];Node 1"):
        assert f";{stack}\n" in result.stdout


def test_what_a_pool_releases_is_charged_to_its_drain():
    report = count(RUNTIMES / "objc", "objc_pool_site", flags=["--sites", "--type", "Node"])
    assert [site["line"] for site in report["sites"] if site["releases"]] == [
        lines_in("objects.m")["drains"]]


@pytest.mark.parametrize("program", KNOWN)
def test_sampling_recovers_a_known_mix(program):
    busy = Target(RUNTIMES / program, f"{program}_busy")
    busy.go()
    samples = Counter()
    while samples["Hot"] + samples["Warm"] < 500:
        report = parsed(run("sample", "-p", busy.pid, "-d", "0.4", "-F", "10k", "--json", "-"))
        assert report["samples"] < 1000 or report["rc_samples"]
        samples.update({row["name"]: row["retain"] + row["release"] for row in report["types"]})
    named = samples["Hot"] + samples["Warm"]
    assert samples["Hot"] / named == pytest.approx(0.75, abs=0.1)
    assert named > 0.7 * samples.total()


def test_a_recording_gives_the_same_exports_with_each_types_origin(tmp_path):
    command = RUNTIMES / "mixed", "gobject_sites", "objc_sites"
    live = run("--stacks", "-o", tmp_path / "run.rcp", "--csv", "-", "--folded", tmp_path / "live",
               "--", *command)
    later = run("report", tmp_path / "run.rcp", "--csv", "-", "--folded", tmp_path / "later")
    assert (live.status, later.status) == (0, 0) and live.stdout == later.stdout
    assert (tmp_path / "live").read_text() == (tmp_path / "later").read_text() != ""

    rows = {row["type"]: row for row in csv.DictReader(live.stdout.splitlines())
            if row["scope"] == "type"}
    for name, module, source, mark in (("AppNode", "App", "gobjects.c", "defines"),
                                       ("Node", "mixed", "objects.m", "first method")):
        assert rows[name]["module"] == module
        assert rows[name]["location"].endswith(f"/{source}:{lines_in(source)[mark]}")


def test_a_budget_knows_the_classes_that_have_no_objects():
    command = "--", RUNTIMES / "objc-stripped", "objc_sites"
    assert run("--max", "Unused:allocs=0", *command).status == 0
    assert run("--max", "Node:retains=999", *command).status == 3
    assert "names no type" in run("--max", "Unusde:allocs=0", *command).stderr


def test_lsar_leaves_the_objects_and_the_counts_that_its_heap_shows(tmp_path):
    with tarfile.open(tmp_path / "files.tar", "w") as archive:
        for number in range(40):
            archive.addfile(tarfile.TarInfo(f"file{number}"))
    command = "lsar", "-L", tmp_path / "files.tar"
    options = dict(env={"HOME": str(tmp_path)})
    untraced = subprocess.check_output(command, text=True)
    reports = []
    for engine in ENGINES:
        result = run("--engine", engine, "--json", tmp_path / "out.json", "--", *command, **options)
        assert result.status == 0 and result.stdout.startswith(untraced)
        reports.append(json.loads((tmp_path / "out.json").read_text()))
    by_uprobes, inline = map(counts_of, reports)
    own = {name: counts for name, counts in by_uprobes.items() if name.startswith("XAD")}
    assert own["XADStringPath"][2] >= 40 and inline.items() >= own.items()

    heap = parsed(run("heap", "--json", "-", "--objects", "--", *command, **options))
    # GNUstep sends these -dealloc itself, and so drops a reference without a release.
    odd = {"NSBundle"}
    if ".so.1.28" not in subprocess.check_output(["ldd", "/usr/bin/lsar"], text=True):
        odd |= {"NSAutoreleasePool", "GSPlaceholderTimeZone", "GSPlaceholderValue"}
    strong = [node["strong"] for node in heap["nodes"]
              if node["kind"] != "block" and node["type"] not in odd]
    for counts in by_uprobes, inline:
        retains, releases, allocs, frees = map(sum, zip(*map(counts.get, counts.keys() - odd)))
        assert retains > 5000 and frees > 5000
        assert (allocs - frees, allocs + retains - releases) == (len(strong), sum(strong))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_pipeline_agrees_with_gstreamers_own_log(engine, tmp_path):
    """With no registry yet, it also runs gst-plugin-scanner, which is left out."""
    log = tmp_path / "log"
    environment = {"GST_REGISTRY": str(tmp_path / "registry"), "GST_DEBUG_NO_COLOR": "1",
                   "GST_DEBUG": "GST_REFCOUNTING:7", "GST_DEBUG_FILE": f"{log}.%p"}
    report = count(*PIPELINE, flags=["--engine", engine], env=environment)
    counts = counts_of(report)
    assert counts["GstBuffer"][2:] == (500, 500) and counts["GstQueue"][2:] == (1, 1)
    assert {process["name"] for process in report["processes"]} == {"gst-launch-1.0"}
    assert len(list(tmp_path.glob("log.*"))) > 1

    logged = Path(f"{log}.{report['pid']}").read_text()
    for function in "gst_mini_object_ref", "gst_mini_object_unref":
        assert report["calls"][function] == logged.count(f":{function}:") > 0
