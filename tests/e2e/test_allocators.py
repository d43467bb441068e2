"""The allocators' readers, against a program whose live blocks are known."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from harness import (PROGRAMS, WORKLOAD, Result, Target, is_reading_its_input, library_of, run,
                     spawn, wait_for)

JEMALLOC = {"LD_PRELOAD": "libjemalloc.so.2"}
MIMALLOC = {"LD_PRELOAD": "libmimalloc.so"}
BUILDS = {
    "glibc": ("glibc", "shared", {}),
    "glibc-static": ("glibc", "static", {}),
    "glibc-huge-pages": ("glibc", "shared", {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=2"}),
    "glibc-debug": ("glibc", "shared", {"LD_PRELOAD": "libc_malloc_debug.so.0"}),
    "jemalloc": ("jemalloc", "shared", JEMALLOC),
    "jemalloc-static": ("jemalloc", "jemalloc", {}),
    "jemalloc-beside-glibc": ("jemalloc", "beside-glibc", {}),
    "mimalloc": ("mimalloc", "shared", MIMALLOC),
    "musl": ("musl", "musl", {}),
}
ONE_OF_EACH = ["glibc", "jemalloc", "mimalloc", "musl"]
# The C library has a few blocks of its own, such as one for each thread's storage.
LIBRARY_BLOCKS = 20


def is_asleep(pid):
    return is_reading_its_input(pid) and all(
        (thread / "stat").read_text().rsplit(") ")[1][0] == "S"
        for thread in Path(f"/proc/{pid}/task").iterdir())


def start(build, mode, *setup, env=None):
    _, program, environment = BUILDS[build]
    target = Target(PROGRAMS / f"churn-{program}", mode, *setup, env=environment | (env or {}))
    if mode in ("idle", "alone"):
        wait_for(lambda: is_asleep(target.pid))
    return target


def check(target, snapshots=1, *steps):
    table, slots, own_bytes, _ = target.preamble.split()
    result = Result(spawn(PROGRAMS / "check-blocks", target.pid, table, slots, snapshots, *steps))
    target.process.kill()
    assert result.status == 0, result.stderr
    return json.loads(result.stdout) | {"own_bytes": int(own_bytes), "said": result.stderr}


def assert_right(found):
    assert found["live"] > 100
    assert [found[key] for key in ("missing", "wrong_size", "unreachable", "problems")] == [0] * 4


@pytest.mark.parametrize("build, setup", [(build, "") for build in BUILDS] + [
    ("glibc", "sbrk"), ("glibc", "no-brk"), ("glibc", "protected"), ("glibc", "remapped")])
def test_the_blocks_are_those_that_the_program_holds(build, setup):
    found = check(start(build, "idle", setup))
    assert_right(found)
    assert found["allocator"] == BUILDS[build][0]
    assert found["blocks"] - found["live"] <= LIBRARY_BLOCKS
    assert found["in_transit"] == 0


def test_the_bytes_are_those_of_mallinfo2():
    """It counts cached chunks as used, and headers. The empty cache stays a block."""
    found = check(start("glibc", "alone", env={"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}))
    assert found["bytes"] + 8 * (found["blocks"] + found["mapped"]) == found["own_bytes"]


@pytest.mark.parametrize("build", ["jemalloc", "mimalloc"])
def test_the_bytes_are_those_of_the_allocators_statistics(build):
    """mimalloc 3 gives up its full pages unless told not to, and then leaves them out."""
    found = check(start(build, "alone", env={"MALLOC_CONF": "tcache:false",
                                             "MIMALLOC_PAGE_FULL_RETAIN": "-1"}))
    assert found["bytes"] == found["own_bytes"]


@pytest.mark.parametrize("build", ONE_OF_EACH)
def test_no_block_is_missing_or_lost_while_threads_allocate(build):
    assert_right(check(start(build, "busy"), 15))


@pytest.mark.parametrize("build", ONE_OF_EACH)
def test_no_block_is_missing_or_lost_at_an_instruction_within_the_allocator(build):
    found = check(start(build, "step"), 100, 11)
    assert_right(found)
    assert found["blocks"] - found["in_transit"] > found["live"] / 4


@pytest.mark.parametrize("build, damage", [
    ("glibc", "overflow"), ("glibc", "overflow-top"), ("glibc", "use-after-free"),
    ("mimalloc", "use-after-free")])
def test_damage_is_reported_and_the_other_blocks_are_read(build, damage):
    found = check(start(build, "alone", damage))
    assert f"{build}'s heap is damaged near 0x" in found["said"]
    assert found["missing"] <= 1


def test_an_allocator_that_cannot_be_read_is_named():
    found = check(start("glibc", "idle", env={"LD_PRELOAD": "libtcmalloc_minimal.so.4"}))
    assert found["allocator"] == "unknown"
    assert "the allocator in libtcmalloc_minimal.so" in found["said"]


def start_with_a_runtime(build, setup, env=None):
    """The commands look for a process that has one."""
    preloaded = (BUILDS[build][2] | (env or {})).get("LD_PRELOAD", "")
    runtime = library_of(WORKLOAD, "libswiftCore.so")
    return start(build, "alone", setup, env={"LD_PRELOAD": f"{preloaded} {runtime}"})


def memory_rows(*source):
    rows = run("heap", *source, "--json", "-").answer(0)["memory"]
    assert sum(rows.values()) == 2 * rows["resident"]
    return rows


@pytest.mark.parametrize("build", ["glibc", "glibc-huge-pages", "jemalloc", "mimalloc"])
def test_the_rows_count_resident_bytes_and_tell_free_memory_from_blocks(build):
    target = start_with_a_runtime(build, "sparse")
    rows = memory_rows("-p", target.pid)
    rollup = Path(f"/proc/{target.pid}/smaps_rollup").read_text()
    resident = 1024 * sum(map(int, re.findall(r"^(?:Rss|Private_Hugetlb): +(\d+)", rollup, re.M)))
    small_blocks = check(target)["bytes"] - (100 << 20)
    assert rows["resident"] == pytest.approx(resident, abs=1 << 20)
    assert 8 << 20 < rows["blocks"] < (8 << 20) + min(small_blocks + (2 << 20), 7 << 20)
    assert rows["free"] > 5 << 20
    assert rows["other"] < 1 << 20


def test_a_core_file_has_the_rows_of_its_process(tmp_path):
    target = start_with_a_runtime("glibc", "sparse")
    live = memory_rows("-p", target.pid)
    subprocess.run(["gcore", "-o", tmp_path / "core", str(target.pid)], check=True,
                   capture_output=True)
    core = memory_rows("--core", tmp_path / f"core.{target.pid}")
    for row in ("blocks", "free"):
        assert core[row] == pytest.approx(live[row], rel=0.02)


@pytest.mark.parametrize("build, setup, env, words", [
    ("glibc", "overflow", {}, "glibc's heap is damaged"),
    ("glibc", "", {"LD_PRELOAD": "libtcmalloc_minimal.so.4"}, "cannot be read")])
def test_the_answer_is_incomplete_if_the_heap_cannot_be_read(build, setup, env, words):
    target = start_with_a_runtime(build, setup, env)
    answer = run("leaks", "-p", target.pid, "--json", "-").answer(1)
    assert words in " ".join(answer["incomplete"])
    assert answer["lost"] == []
