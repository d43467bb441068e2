"""`rcprobe allocs`, on programs whose allocations are known."""

import gzip
import json
import random
import re
import signal
import subprocess
import time
from collections import Counter

import pytest

from harness import (
    AS_NOBODY, CHECKOUT, PROGRAMS, Target, Tracer, copy_of, is_patched, read_until, run, trace,
    wait_for,
)

BLOCKS = PROGRAMS / "blocks"
BUFFERS = PROGRAMS / "buffers"
SOURCE = CHECKOUT / "tests/programs/allocs/main.swift"
MEASURES = ("allocs", "bytes", "live", "live_bytes")
ALLOCATORS = {"glibc": "", "jemalloc": "libjemalloc.so.2", "mimalloc": "libmimalloc.so"}
SIZES = dict(
    by_malloc=100, by_malloc_too=100, by_empty_malloc=0, by_calloc=110, by_realloc=120,
    by_reallocarray=130, by_posix_memalign=140, by_wide_posix_memalign=150, by_aligned_alloc=160,
    by_memalign=170, by_valloc=180, by_strdup=20, by_strndup=9, by_new=200, by_new_array=210,
    by_new_nothrow=200, by_new_aligned=256,
)


def line_of(mark):
    [number] = [number for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
                if text.endswith(f"// {mark}")]
    return number


def under(answer, function, keys=MEASURES):
    """The sums of the stacks that pass through a function."""
    rows = [row for row in answer["stacks"]
            if any(frame["function"] == function for frame in row["stack"])]
    return tuple(sum(row[key] for row in rows) for key in keys)


def attached(*command, flags=(), allocator="glibc"):
    target = Target(*command, env={"LD_PRELOAD": ALLOCATORS[allocator]})
    return trace(target, "allocs", "--json", "-", *flags).answer(0)


def assert_each_function_is_exact(answer):
    for function, size in SIZES.items():
        assert under(answer, function) == (1000, 1000 * size, 100, 100 * size), function
    assert under(answer, "by_growing") == (2000, 3030_000, 100, 300_000)
    assert (answer["every"], answer["estimated"], answer["warnings"]) == (1, False, [])


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_every_function_counts_once(allocator):
    answer = attached(BLOCKS, "each", 1000, flags=["--every", "1"], allocator=allocator)
    assert_each_function_is_exact(answer)
    innermost = Counter(row["stack"][0]["function"] for row in answer["stacks"])
    assert all(innermost[name] == 1 for name in ("by_malloc", "by_calloc", "by_new", "regrow"))


def test_a_static_command_without_root(public):
    program = copy_of(PROGRAMS / "blocks-static", public / "blocks")
    result = run("allocs", "--every", "1", "--json", "-", "--", program, "each", 1000,
                 program=copy_of(PROGRAMS.parent / "rcprobe", public / "rcprobe"),
                 **AS_NOBODY)
    assert_each_function_is_exact(result.answer(0))


def test_jemalloc_inside_a_stripped_program():
    answer = attached(PROGRAMS / "blocks-jemalloc-stripped", "each", 1000, flags=["--every", "1"])
    assert (answer["total"]["allocs"], answer["total"]["live"]) == (19_001, 1800)


def test_no_room_for_stacks():
    answer = run("allocs", "--every", "1", "--max-stacks", "3", "--json", "-", "--",
                 BLOCKS, "each", 1000).answer(1)
    assert "raise --max-stacks" in answer["incomplete"][0]
    assert answer["total"]["allocs"] >= 19_001


@pytest.mark.parametrize("allocator", ["glibc", "mimalloc"])
def test_estimates_of_a_loop_with_a_fixed_period(allocator):
    rounds = 1_000_000
    answer = attached(BLOCKS, "periodic", rounds, flags=["--every", "64KiB"], allocator=allocator)
    assert (answer["every"], answer["estimated"]) == (65536, True)
    for function, size in dict(small_step=1023, nested_step=1023, large_step=2047).items():
        allocs, size_seen, live, margin = under(
            answer, function, ("allocs", "bytes", "live", "bytes_margin"))
        assert margin < 0.02 * size_seen and live == 0
        # The margin is two standard deviations; a test must not fail one time in twenty.
        assert abs(size_seen - rounds * size) < 3 * margin, function
        assert allocs == pytest.approx(size_seen / size, rel=0.001)
    assert under(answer, "huge_step") == (1, 50_000_000, 1, 50_000_000)


def test_many_live_blocks_freed_by_another_thread():
    answer = attached(BLOCKS, "hoard", 300_000, flags=["--every", "1"])
    assert [answer["stacks"][0][key] for key in MEASURES] == [
        300_000, 7_200_000, 150_000, 3_600_000]


def test_it_agrees_with_heaptrack(tmp_path):
    ours = run("allocs", "--every", "1", "--json", "-", "--", BLOCKS, "each", 1000).answer(0)
    subprocess.run(["heaptrack", "-o", tmp_path / "run", BLOCKS, "each", "1000"], check=True,
                   capture_output=True, cwd=tmp_path)
    subprocess.run(["heaptrack_print", "--flamegraph-cost-type", "allocations", "-F",
                    tmp_path / "folded", *tmp_path.glob("run*")], check=True, capture_output=True)
    theirs = Counter()
    for line in (tmp_path / "folded").read_text().splitlines():
        for function in re.findall(r"(?:^|;)(by_\w+)", line):
            theirs[function] += int(line.split()[-1])
    assert len(theirs) > 12
    assert {name: under(ours, name)[0] for name in theirs} == theirs


@pytest.fixture(scope="module")
def swift_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("allocs")
    flags = [word for name in ("json", "csv", "folded", "flamegraph", "pprof", "output")
             for word in (f"--{name}", directory / name)]
    result = trace(Target(BUFFERS, "allocate"), "allocs", "--every", "1", *flags)
    assert result.status == 0, result.stderr
    return directory, result.stdout


def test_swift_objects_have_their_types_and_lines(swift_run):
    answer = json.loads((swift_run[0] / "json").read_text())
    at = {(row["line"], row["type"]): [row[key] for key in MEASURES] for row in answer["own"]}
    assert at[line_of("object"), "App.Session"] == [1000, 24_000, 250, 6000]
    assert at[line_of("pointer"), "Swift.UnsafeMutablePointer<App.Frame>"] == [1000, 40_000] * 2
    assert at[line_of("error"), "<error App.Failure>"][::2] == [1000, 0]
    types = {row["name"]: row for row in answer["types"]}
    assert types["<box App.Frame>"]["bytes"] == 56 * types["<box App.Frame>"]["allocs"] >= 56_000
    assert types.get("malloc", {"allocs": 0})["allocs"] < 100


def test_the_exports(swift_run):
    directory, table = swift_run
    answer = json.loads((directory / "json").read_text())
    assert re.search(rf"1,000 +24.0 kB +250 .* main.swift:{line_of('object')} .*App.Session", table)
    folded = (directory / "folded").read_text().splitlines()
    assert sum(int(line.split()[-1]) for line in folded) == answer["total"]["bytes"]
    assert "bytes allocated" in (directory / "flamegraph").read_text()
    csv = (directory / "csv").read_text()
    assert csv.startswith("scope,runtime,type,allocs,bytes,live,live_bytes,")
    assert "\ntype,swift,App.Session,1000,24000,250,6000," in csv
    assert b"inuse_space" in gzip.decompress((directory / "pprof").read_bytes())


@pytest.mark.formats
def test_go_reads_the_four_sample_types(swift_run):
    text = subprocess.check_output(["go", "tool", "pprof", "-raw", swift_run[0] / "pprof"],
                                   text=True)
    assert ("alloc_objects/count alloc_space/bytes[dflt] inuse_objects/count inuse_space/bytes\n"
            in text)
    assert re.search(r"\n +1000 +24000 +250 +6000: ", text)


def test_a_recording_gives_the_same_again(swift_run):
    directory, table = swift_run
    recording = directory / "output"
    answer = run("report", recording, "--json", "-").answer(0)
    assert answer == json.loads((directory / "json").read_text())
    assert run("report", recording).stdout == table
    by_live = run("report", recording, "--sort", "LIVE", "--type", "App.*", "--json", "-").answer(0)
    assert [row["type"] for row in by_live["stacks"]] == ["App.Session"]
    run("report", recording, "--max", "*:allocs=1").assert_fails(2, "allocations or copies")


def test_a_recording_keeps_what_was_freed_later(tmp_path):
    """Between two checkpoints, what is live shrinks."""
    target = Target(BLOCKS, "storm")
    tracer = Tracer("allocs", "-p", target.pid, "--every", "1", "--json", "-", "-o", tmp_path / "r")
    target.go()
    wait_for((tmp_path / "r").exists)
    target.finish()
    assert tracer.result().answer() == run("report", tmp_path / "r", "--json", "-").answer()


def test_diff(tmp_path):
    for count in (100, 300):
        flags = ["--every", "1", "-o", tmp_path / str(count)]
        assert run("allocs", *flags, "--", BLOCKS, "each", count).status == 0
    result = run("diff", tmp_path / "100", tmp_path / "300", "--json", "-", "--max-growth", "5%")
    [row] = [row for row in result.answer(3)["sites"] if row["function"] == "by_calloc"]
    assert [row[key] for key in MEASURES] == [200, 22_000, 20, 2200]


def test_a_budget_allows_for_chance(tmp_path):
    def record(name, rounds):
        flags = ["--every", "16k", "-o", tmp_path / name]
        assert run("allocs", *flags, "--", BLOCKS, "periodic", rounds).status == 0
        return tmp_path / name

    old, more = record("old", 40_000), record("more", 120_000)
    budget = ["--max-growth", "0%"]
    assert run("diff", more, more, *budget, "--per", "1000,999").status == 0
    assert run("diff", more, more, *budget, "--per", "1000,800").status == 3
    assert run("diff", old, more, "--max-growth", "50%").status == 3
    assert run("diff", old, more, "--max-growth", "50%", "--per", "malloc").status == 0


@pytest.mark.parametrize("size", ["0", "2GiB", "often"])
def test_a_wrong_size(size):
    run("allocs", "--every", size, "--", "true").assert_fails(2, "--every")


def test_an_unknown_allocator_is_refused():
    target = Target(BLOCKS, "hoard", 10, env={"LD_PRELOAD": "libc_malloc_debug.so.0"})
    answer = trace(target, "allocs", "--json", "-").answer(1)
    assert "is not glibc's, jemalloc's or mimalloc's" in answer["incomplete"][0]


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_kill_9_at_random_moments(allocator):
    """The target forks, starts threads, throws, and allocates on signal stacks and coroutines."""
    target = Target(BLOCKS, "storm", env={"LD_PRELOAD": ALLOCATORS[allocator]})
    target.go()
    chance = random.Random(16)
    for arguments in 2 * [["allocs", "--every", "1"], ["allocs", "--every", "4k"]]:
        tracer = Tracer(*arguments, "-p", target.pid, until="Tracing")
        time.sleep(chance.uniform(0, 0.1))
        tracer.result(signal.SIGKILL)
        wait_for(lambda: not is_patched(target.pid))
        target.go()
        read_until(target.process.stdout, "done")
    target.finish()


def test_too_few_addresses():
    target = Target("prlimit", "--as=200000000", BLOCKS, "hoard", 10)
    run("allocs", "--every", "1", "-p", target.pid).assert_fails(1, "ulimit -v")
    assert not is_patched(target.pid)
    target.finish()


@pytest.mark.parametrize("name, total", [
    ("allocs", dict(allocs=182, live=18)), ("copies", dict(count=9000, bytes=13_900_000))])
def test_the_sample_recordings_open(name, total):
    answer = run("report", CHECKOUT / f"tests/recordings/{name}-1.1.rcp", "--json", "-").answer(0)
    assert {key: answer["total"][key] for key in total} == total
