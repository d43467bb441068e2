"""-o and `report`: the format, what survives damage, merging, and budgets."""

import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
import rcp
from harness import (AS_NOBODY, PROGRAMS, RCPROBE, SANITIZED, WORKLOAD, Target, Tracer, copy_of,
                     run, trace, wait_for)

SITES = PROGRAMS / "sites-framed"
SAMPLE = Path(__file__).resolve().parents[1] / "recordings/counts-1.0.rcp"


def record(path, *command, flags=()):
    result = run("-o", path, *flags, "--", *command)
    assert result.status == 0, result.stderr
    return path


def report(*arguments, **options):
    return run("report", "--json", "-", *arguments, **options).report()


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return record(tmp_path_factory.mktemp("rcp") / "shapes.rcp", SITES, "shapes",
                  flags=["--stacks"])


@pytest.fixture(scope="module")
def intervals(tmp_path_factory):
    path = tmp_path_factory.mktemp("rcp") / "steady.rcp"
    return record(path, WORKLOAD, "steady", flags=["-i", "50ms", "-d", "0.4"])


@pytest.mark.parametrize("flags", [[], ["--stacks", "-i", "20ms"], ["sample", "--stacks"],
                                   ["--engine", "inline", "--sites"]], ids=" ".join)
def test_a_report_gives_what_the_live_run_gave_without_root_or_binaries(public, flags):
    def exports(name):
        return [word for kind in ("csv", "json", "folded")
                for word in (f"--{kind}", public / f"{name}.{kind}")]

    program = copy_of(SITES, public / "app")
    live = trace(Target(program, "encode", 40000 if "sample" in flags else 100), *flags,
                 "-o", public / "run.rcp", *exports("live"))
    program.unlink()
    again = run("report", public / "run.rcp", *exports("again"),
                program=copy_of(RCPROBE, public / "rcprobe"), **AS_NOBODY)
    assert (live.status, again.status, again.stdout) == (0, 0, live.stdout)
    assert "JSONEncoder" in live.stdout
    for kind in ("csv", "json", "folded"):
        assert (public / f"again.{kind}").read_bytes() == (public / f"live.{kind}").read_bytes()


def test_an_independent_reader_finds_the_header_threads_modules_and_counts(tmp_path):
    target = Target(WORKLOAD, "threads")
    threads = {int(name) for name in os.listdir(f"/proc/{target.pid}/task")}
    before = time.time()
    live = trace(target, "-o", tmp_path / "run.rcp", "--json", "-").report()
    recording = rcp.Recording(tmp_path / "run.rcp")
    magic, major, minor, thread_count, seconds, microseconds, content = recording.header
    assert (magic, major, minor, content) == (b"\x89RCP\r\n\x1a\n", 1, 1, 1)
    assert before <= seconds + microseconds / 1e6 <= time.time()
    assert thread_count >= len(threads)
    assert threads <= {thread for _, thread, _ in recording.records(b"THRD")}
    build_id = dict(recording.records(b"MODL"))[str(WORKLOAD)]
    assert f"Build ID: {build_id}\n" in subprocess.check_output(["readelf", "-n", WORKLOAD],
                                                                text=True)
    names = [name for _, name, _ in recording.records(b"TYPE")]
    for name, row in live.types.items():
        assert row["retains"] == sum(counts[2] for counts in recording.records(b"CNTS")
                                     if names[counts[0]] == name)


def test_every_distinct_stack_has_counts_of_its_own(tmp_path):
    recording = rcp.Recording(record(tmp_path / "run.rcp", SITES, "paths", 5000,
                                     flags=["--stacks"]))
    node = [name for _, name, _ in recording.records(b"TYPE")].index("App.Node")
    retains = {stack: retains for kind, stack, retains, *_ in recording.records(b"CNTS")
               if kind == node and retains}
    assert len(retains) == sum(retains.values()) == 5000


@pytest.mark.formats
def test_a_32_bit_build_reads_and_writes_the_same_bytes(shapes, tmp_path):
    narrow = PROGRAMS / "rewrite-32"
    assert narrow.read_bytes()[4] == 1  # ELFCLASS32
    assert run("report", shapes, "-o", tmp_path / "wide.rcp").status == 0
    assert subprocess.check_output([narrow, shapes]) == (tmp_path / "wide.rcp").read_bytes()
    assert report(tmp_path / "wide.rcp") == report(shapes)


def test_the_sample_of_format_1_0_opens_whole():
    opened = report(SAMPLE)
    assert opened["warnings"] == [] and len(opened["intervals"]) > 1
    assert opened.counts("App.Node")[:2] == (10000, 9999)
    assert {site["retains"] for site in opened["own_sites"] if site["type"] == "App.Node"} == {
        0, 1000, 9000}
    assert opened.types["App.Node"]["location"] == "/src/tests/programs/sites/main.swift:4"


def test_recordings_that_were_made_on_arm64_open_whole():
    counts = report(SAMPLE.with_name("counts-arm64-1.1.rcp"))
    counts.assert_complete()
    assert counts.counts("App.Counted") == (250, 250, 1, 0)
    heap = run("report", SAMPLE.with_name("heap-arm64-1.1.rcp"), "--json", "-").answer()
    assert [leak["count"] for leak in heap["leaks"]] == [3] * 45
    assert ["link", "result"] in [leak["fields"] for leak in heap["leaks"]]


def test_outputs_are_written_to_a_virtual_machines_shared_folder(tmp_path):
    result = run("-i", "20ms", "-d", "0.2", "-o", tmp_path / "run.rcp", "--openmetrics",
                 tmp_path / "run.prom", "--", WORKLOAD, "steady",
                 env={"LD_PRELOAD": str(PROGRAMS / "shared_folder.so")})
    assert result.status == 0, result.stderr
    assert len(report(tmp_path / "run.rcp")["intervals"]) > 1
    assert (tmp_path / "run.prom").read_text().count("# EOF") == 1


def test_unknown_chunks_and_a_newer_minor_version_are_accepted(shapes, tmp_path):
    recording = rcp.Recording(shapes)
    recording.header[2] = 7
    recording.chunks.insert(2, (b"NEW!", b"\xff" * 99))
    assert report(recording.write(tmp_path / "newer.rcp")) == report(shapes)


def test_a_newer_major_version_is_refused_naming_both(shapes, tmp_path):
    recording = rcp.Recording(shapes)
    recording.header[1:3] = 2, 3
    run("report", recording.write(tmp_path / "newer.rcp")).assert_fails(1, "2.3", "1.1", "newer")


@pytest.mark.parametrize("padding", [b"", bytes(5000)], ids=["cut", "zero-filled"])
def test_a_cut_recording_opens_up_to_its_last_whole_interval(intervals, tmp_path, padding):
    recording = rcp.Recording(intervals)
    ticks = [end for (tag, _), end in zip(recording.chunks, recording.ends) if tag == b"TICK"]
    whole = report(intervals)["intervals"]
    cut = tmp_path / "cut.rcp"
    for count, length in [(1, ticks[0]), (2, ticks[2] - 9), (3, ticks[2] + 30),
                          (len(ticks), ticks[-1])]:
        cut.write_bytes(intervals.read_bytes()[:length] + padding)
        opened = report(cut)
        assert opened["intervals"] == whole[:count]
        assert opened["global"][0]["retains"] == sum(
            each["global"][0]["retains"] for each in whole[:count])
        assert "cut short" in opened["warnings"][0]
    assert run("report", cut, "--max", "*:retains=1G").status == 1
    cut.write_bytes(intervals.read_bytes()[:ticks[0] - 9] + padding)
    run("report", cut).assert_fails(1, "first interval")


def test_a_run_that_is_killed_leaves_what_it_had_counted(tmp_path):
    target = Target(WORKLOAD, "steady")
    target.go()
    tracer = Tracer("-p", target.pid, "-o", tmp_path / "run.rcp")
    wait_for((tmp_path / "run.rcp").exists)
    tracer.result(signal.SIGKILL)
    opened = report(tmp_path / "run.rcp")
    assert opened.counts("App.Early")[0] > 0 and "cut short" in opened["warnings"][0]


def test_a_full_disk_keeps_the_intervals_that_fit(intervals, tmp_path):
    limit = ["prlimit", f"--fsize={intervals.stat().st_size + 3000}"]
    target = Target(WORKLOAD, "steady")
    target.go()
    result = run("-i", "10ms", "-o", tmp_path / "run.rcp", "-p", target.pid, wrapper=limit)
    assert result.status == 1 and "cannot write" in result.stderr and "App.Early" in result.stdout
    assert len(report(tmp_path / "run.rcp")["intervals"]) > 2


def test_a_run_that_fails_leaves_an_older_recording_alone(shapes, tmp_path):
    path = copy_of(shapes, tmp_path / "run.rcp")
    assert run("-o", path, "--", "true").status == 1
    run("report", path, "--csv", path).assert_fails(2, "being read")
    assert path.read_bytes() == shapes.read_bytes()


def test_any_changed_byte_is_noticed(tmp_path):
    chance = random.Random(1)
    for _ in range(40):
        data = bytearray(SAMPLE.read_bytes())
        data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        (tmp_path / "bad.rcp").write_bytes(data)
        run("report", tmp_path / "bad.rcp").assert_fails(1, "bad.rcp")


def test_damage_under_right_checksums_never_crashes(tmp_path):
    chance = random.Random(2)
    exports = [word for kind in ("csv", "json", "pprof", "flamegraph")
               for word in (f"--{kind}", os.devnull)]
    statuses = set()
    for _ in range(60):
        recording = rcp.Recording(SAMPLE)
        index = chance.randrange(len(recording.chunks) - 1)
        tag, payload = recording.chunks[index]
        at = chance.randrange(len(payload))
        noise = chance.choice([b"\xff" * 4, b"\0" * 4, b"\1", chance.randbytes(8)])
        recording.chunks[index] = tag, payload[:at] + noise + payload[at + len(noise):]
        result = run("report", recording.write(tmp_path / "bad.rcp"), *exports, program=SANITIZED)
        assert result.status in (0, 1) and "Sanitizer" not in result.stderr, result.stderr
        assert "runtime error" not in result.stderr
        statuses.add(result.status)
    assert statuses == {0, 1}


@pytest.mark.parametrize("content, phrase", [
    (b"", "empty"), (b"scope,runtime\r\n", "not a recording"),
    (SAMPLE.read_bytes()[:20], "header"), (SAMPLE.read_bytes() * 2, "follows its end"),
    (SAMPLE.read_bytes()[:36] + rcp.chunk(b"CNTS", b"x", size=0xffffffff), "impossible size"),
], ids=range(5))
def test_what_is_no_recording_gets_one_clear_error(tmp_path, content, phrase):
    (tmp_path / "file").write_bytes(content)
    run("report", tmp_path / "file").assert_fails(1, phrase)


def test_runs_merge_by_name(shapes, tmp_path):
    plain = record(tmp_path / "plain.rcp", PROGRAMS / "sites-static", "two",
                   flags=["--engine", "inline"])
    merged = report(plain, shapes, shapes, "-o", tmp_path / "merged.rcp")
    assert merged.counts("App.Node")[0] == 10000 + 2 * report(shapes).counts("App.Node")[0]
    assert (merged["engine"], len(merged["processes"])) == ("mixed", 3)
    assert "differ in --sites" in merged["warnings"][0]
    retains = {site["function"]: site["retains"] for site in merged["sites"]
               if site["type"] == "App.Node" and site["retains"]}
    assert (retains["App.inlined(_:)"], retains["<lost stack>"]) == (200, 10000)
    assert report(tmp_path / "merged.rcp") == merged
    assert run("sample", "-o", tmp_path / "sampled.rcp", "--", SITES, "two").status == 0
    run("report", shapes, tmp_path / "sampled.rcp").assert_fails(1, "samples and counts")


@pytest.mark.parametrize("budget, status", [
    ("App.Node:retains=10000", 0), ("App.Node:retains=9,999", 3), ("Node : Retain = 10k", 0),
    ("App.*:allocs=0", 3), ("App.Leaf:allocs=0", 0), ("Swift._SetStorage<*>:allocs=0", 0),
    ("_DictionaryStorage<*, *>:allocs=0", 0), ("ManagedBuffer<*, *>:allocs=0", 0),
    ("App.Nod:retains=1M", 2), ("App.Node=5", 2), ("App.Node:leaks=5", 2),
    ("App.Node:retains=1,5", 2), ("App.Node:retains=-1", 2),
])
def test_budgets(budget, status):
    result = run("report", SAMPLE, "--max", budget)
    assert result.status == status, result.stderr
    assert ("over budget" in result.stderr) == (status == 3)


def test_a_live_budget_fails_with_its_report_written(tmp_path):
    result = run("--max", "Node:retains=5", "--max", "Leaf:allocs=0", "--json", tmp_path / "out",
                 "--", SITES, "two")
    assert result.status == 3 and "10,000 retains, and may have 5" in result.stderr
    assert json.loads((tmp_path / "out").read_text())["types"]


@pytest.mark.parametrize("arguments, phrase", [
    (["report"], "no recording"), (["report", SAMPLE, "-p", "1"], "does not take"),
    (["report", SAMPLE, "--dot", "x"], "does not take"), (["diff", SAMPLE], "two recordings"),
    (["report", SAMPLE, "--sort", "weak"], "choose from"),
])
def test_usage_errors(arguments, phrase):
    run(*arguments).assert_fails(2, phrase)


def test_sites_cannot_be_asked_of_a_recording_without_them(intervals):
    result = run("report", intervals, "--by", "site")
    result.assert_fails(2, "record with --sites")
    assert result.stdout == ""
