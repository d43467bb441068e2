"""Core files that the kernel writes. Its core_pattern must be a plain name, as a guest's is."""

import signal
from pathlib import Path

import pytest
from harness import PATIENCE, PROGRAMS, SANITIZED, Target, run
from heap_graphs import ALLOCATORS, HEAP, heap_of
from test_heap_sources import as_in_a_core


def start_in(directory, *command, limit="unlimited", allocator="glibc"):
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    assert not set(pattern) & set("|@/"), f"cores go elsewhere: {pattern}"
    return Target("prlimit", f"--core={limit}", *command, cwd=directory,
                  env=ALLOCATORS[allocator] | {"SWIFT_BACKTRACE": "enable=no"})


def core_of(target, directory):
    assert target.process.wait(PATIENCE) == -signal.SIGABRT
    (core,) = directory.iterdir()
    return core


@pytest.mark.parametrize("program, scenario, allocator", [
    (HEAP, "keepers", "glibc"), (HEAP, "leaks", "jemalloc"), (HEAP, "leaks", "mimalloc"),
    (PROGRAMS / "heap-static-executable-stripped", "leaks", "glibc"),
])
def test_the_core_has_the_graph_of_the_process(tmp_path, program, scenario, allocator):
    target = start_in(tmp_path, program, scenario, 2, allocator=allocator)
    live = heap_of("-p", target.pid)
    target.process.send_signal(signal.SIGABRT)
    core = core_of(target, tmp_path)
    dead = heap_of("--core", core)
    core.unlink()
    assert as_in_a_core(dead) == as_in_a_core(live) and len(dead.nodes) > 50
    assert (dead["pid"], dead.process_names(), dead["warnings"]) == (target.pid, [program.name], [])


def test_a_program_that_aborts_has_its_leaks_found(tmp_path):
    target = start_in(tmp_path, HEAP, "rings", 4, "crash")
    target.go()
    (leak,) = heap_of("--core", core_of(target, tmp_path), command="leaks", status=3)["leaks"]
    assert (leak["count"], leak["types"]) == (4, ["App.Handler", "App.Timer"])


def test_a_core_that_its_limit_cut_short_is_refused(tmp_path):
    target = start_in(tmp_path, HEAP, "rings", 4, "crash", limit=400_000)
    target.go()
    result = run("leaks", "--core", core_of(target, tmp_path), program=SANITIZED)
    result.assert_fails(1, "cut short", "ulimit -c unlimited")
