"""An answer that lacks something is never status 0, and an output that fails ends no command."""

import json
import os
import signal
import struct
from pathlib import Path

import heap_files
import pytest
from harness import PROGRAMS, WORKLOAD, Report, Target, Tracer, read_until, run, wait_for
from metrics import Metrics, published
from rcp import Recording

SAMPLES = Path(__file__).parents[1] / "recordings"
MIXED = PROGRAMS / "runtimes/mixed"
JSON = ("--json", "-")
ALLOW = "--allow-incomplete"
UNREADABLE = "unreadable object headers: 1 call counted under <unknown>"


def reasons(*arguments, status=1):
    return run(arguments[0], *JSON, *arguments[1:]).answer(status)["incomplete"]


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("counts") / name for name in ("whole.rcp", "lacking.rcp")]
    assert reasons("count", "-o", paths[0], "--", WORKLOAD, "pairs", 5, status=0) == []
    assert reasons("count", "-i", "10ms", "-o", paths[1], "--", WORKLOAD, "unmapped") == [
        UNREADABLE]
    return paths


@pytest.mark.parametrize("flags, status", [
    ([], 1), ([ALLOW], 0), (["--provenance"], 1), (["--max", "*:allocs=1M"], 1),
    (["--max", "*:allocs=1M", ALLOW], 0), (["--max", "*:allocs=0"], 3),
    (["--max", "*:allocs=0", ALLOW], 3),
])
def test_a_recording_keeps_its_reasons(recordings, flags, status):
    assert reasons("report", recordings[1], *flags, status=status) == [UNREADABLE]


def test_merging_and_comparing_keep_the_reasons(recordings, tmp_path):
    whole, lacking = recordings
    assert reasons("report", whole, lacking, "-o", tmp_path / "both.rcp") == [UNREADABLE]
    assert reasons("report", tmp_path / "both.rcp") == [UNREADABLE]
    assert reasons("diff", whole, lacking) == reasons("diff", lacking, whole) == [UNREADABLE]
    assert reasons("diff", whole, lacking, ALLOW, status=0) == [UNREADABLE]
    assert reasons("diff", whole, whole, status=0) == []
    assert UNREADABLE in run("diff", lacking, lacking).stdout


def test_advice_is_no_reason(recordings):
    answer = run("report", recordings[0], "--type", "Absent", *JSON).answer(0)
    assert len(answer["warnings"]) == 1 and answer["incomplete"] == []


def test_a_copy_of_a_cut_recording_is_incomplete_too(tmp_path):
    target = Target(WORKLOAD, "steady")
    target.go()
    tracer = Tracer("-p", target.pid, "-i", "10ms", "-o", tmp_path / "cut.rcp")
    wait_for((tmp_path / "cut.rcp").exists)
    tracer.result(signal.SIGKILL)
    [reason] = reasons("report", tmp_path / "cut.rcp", "-o", tmp_path / "copy.rcp")
    assert "cut short" in reason and reasons("report", tmp_path / "copy.rcp") == [reason]


def test_a_failing_command_keeps_its_own_status():
    script = f"{WORKLOAD} unmapped; exit 7"
    for flags in [], [ALLOW]:
        assert reasons("count", *flags, "--", "sh", "-c", script, status=7) == [UNREADABLE]


@pytest.mark.formats
def test_metrics_say_so_while_the_run_lasts(tmp_path):
    path = tmp_path / "app.prom"
    target = Target(WORKLOAD, "types", 200)
    tracer = Tracer("-p", target.pid, "--max-types", 10, "-i", "10ms", "--openmetrics", path, *JSON)
    assert published(path, bool).value("incomplete") == 0
    target.work()
    published(path, lambda metrics: metrics.value("incomplete") == 1)
    assert "--max-types" in tracer.result(signal.SIGINT).answer(1)["incomplete"][0]
    assert Metrics(path.read_text()).linted().value("incomplete") == 1


def test_stacks_that_had_no_room_are_a_reason():
    [reason] = reasons("count", "--stacks", "--max-stacks", 1, "--", WORKLOAD, "entry-points")
    assert "--max-stacks" in reason


def test_a_heap_keeps_its_reasons(tmp_path):
    target = Target(MIXED, "plugin_run", env={"LD_PRELOAD": str(MIXED.with_name("libarc.so"))})
    target.work()
    path = tmp_path / "heap.rcp"
    [reason] = reasons("heap", "-p", target.pid, "-o", path)
    assert "libobjc2" in reason
    assert reasons("leaks", "-p", target.pid) == reasons("report", path) == [reason]
    assert reasons("report", path, ALLOW, status=0) == [reason]
    assert reasons("report", path, "--max-live", "*=0", status=3) == [reason]
    assert reasons("diff", SAMPLES / "heap-1.0.rcp", path) == [reason]


@pytest.mark.parametrize("path", sorted(SAMPLES.iterdir()), ids=lambda path: path.name)
def test_every_sample_opens_whole(path):
    assert reasons("report", path, status=0) == []


def test_the_gaps_of_the_first_format_are_found(tmp_path):
    counts = Recording(SAMPLES / "counts-1.0.rcp")
    counts.chunks = [(tag, data[:-4] + struct.pack("<I", 2) if tag == b"TICK" else data)
                     for tag, data in counts.chunks]
    assert "incomplete" in reasons("report", counts.write(tmp_path / "counts.rcp"))[0]
    heap = heap_files.Recording()
    heap.warning("no object was found")
    heap.warning("8 KiB of memory could not be read")
    assert reasons("report", heap.write(tmp_path / "heap.rcp")) == [
        "8 KiB of memory could not be read"]


def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return writer


@pytest.mark.parametrize("flag", ["--csv", "-o", "--json"])
def test_a_command_outlives_an_output_that_fails(tmp_path, flag):
    tracer = Tracer("-i", "10ms", flag, "/dev/full", "--openmetrics", tmp_path / "kept.prom", "--",
                    WORKLOAD, "pairs", 1000, env={"PAUSE": "1"})
    tracer.expect("No space left")
    read_until(tracer.process.stdout, "From")
    tracer.result().assert_fails(1, "/dev/full")
    assert Metrics((tmp_path / "kept.prom").read_text()).counts()["App.Counted"][0] == 1000


@pytest.mark.parametrize("command", ["count", "sample", "leaks"])
@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_command_outlives_a_closed_pipe(tmp_path, command, stream):
    # `leaks` has nothing to say of a healthy run, but it remarks on a misleading extension.
    kept = tmp_path / "kept.csv"
    script = f"{WORKLOAD} pairs 1; sleep 0.2; {WORKLOAD} pairs 1; touch {tmp_path}/ended"
    pipe = closed_pipe()
    result = run(command, *["-i", "10ms"] * (command != "leaks"), "--json", kept, "--", "sh", "-c",
                 script, **{stream: pipe})
    os.close(pipe)
    assert result.status == 1 and (tmp_path / "ended").exists()
    assert len(json.loads(kept.read_text())["processes"]) == 2


@pytest.mark.parametrize("command", [["leaks", "--", WORKLOAD, "types", 100],
                                     ["report", SAMPLES / "heap-1.0.rcp"]])
def test_a_limit_on_file_size_costs_only_the_file_that_is_too_big(tmp_path, command):
    result = run(command[0], "--json", tmp_path / "big", "--objects", "--csv", tmp_path / "small",
                 *command[1:], wrapper=["prlimit", "--fsize=4096"])
    result.assert_fails(1, "big: File too large")
    assert os.listdir(tmp_path) == ["small"] and "objects" in result.stdout


@pytest.mark.parametrize("command", ["count", "leaks"])
def test_a_command_inherits_no_ignored_signal(tmp_path, command):
    script = f"grep SigIgn /proc/self/status; {WORKLOAD} pairs 1"
    result = run(command, "--json", tmp_path / "out", "--", "sh", "-c", script)
    ignored = int(result.stdout.split()[1], 16) << 1
    assert not ignored & (1 << signal.SIGPIPE | 1 << signal.SIGXFSZ)


def test_a_timed_run_goes_on_for_the_outputs_that_are_left(tmp_path):
    target = Target(WORKLOAD, "pairs", 1000)
    tracer = Tracer("-p", target.pid, "-d", "1h", "-i", "10ms", "--csv", "/dev/full", "--json",
                    tmp_path / "kept.json")
    tracer.expect("No space left")
    target.finish()
    assert tracer.result().status == 1
    assert Report(json.loads((tmp_path / "kept.json").read_text())).counts("App.Counted")[0] == 1000
