"""Where a heap is taken from: a process that must come to no harm, a core file, or a command."""

import os
import random
import re
import shutil
import signal
import struct
from pathlib import Path

import pytest
from harness import (AS_NOBODY, PROGRAMS, RCPROBE, SANITIZED, Result, Target, copy_of, read_until,
                     run, spawn, state_of, swift_release, wait_for)
from heap_graphs import ALLOCATORS, HEAP, Heap, heap_of, start

SELF_CONTAINED = PROGRAMS / "heap-static-executable-stripped"


def figure(pid, name):
    return int(re.search(rf"\n{name}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def is_left_alone(pid):
    return all(figure(thread, "TracerPid") == 0 and state_of(thread) in "RS"
               for thread in os.listdir(f"/proc/{pid}/task"))


def rings_in(heap):
    return sum(leak["count"] for leak in heap["leaks"])


def test_the_target_runs_on_and_has_not_grown():
    target = start("keepers", allocator="mimalloc")
    before = figure(target.pid, "VmRSS"), figure(target.pid, "VmPTE")
    assert heap_of("-p", target.pid)["pause_ms"] > 0
    assert (figure(target.pid, "VmRSS"), figure(target.pid, "VmPTE")) == before
    assert is_left_alone(target.pid)
    target.finish()


def test_a_stopped_target_stays_stopped():
    target = start("rings", 5, "strong")
    target.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: state_of(target.pid) == "T")
    assert rings_in(heap_of("-p", target.pid)) == 5
    wait_for(lambda: state_of(target.pid) == "T")
    target.process.send_signal(signal.SIGCONT)
    target.finish()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTSTP])
def test_the_target_resumes_whatever_befalls_rcprobe_in_the_pause(number):
    target = start("churn", 3)
    tracer = spawn(RCPROBE, "heap", "-p", target.pid, process_group=0, start_new_session=False,
                   env={"LD_PRELOAD": str(PROGRAMS / "hold_copy.so")})
    read_until(tracer.stderr, "copying")
    assert {state_of(thread) for thread in os.listdir(f"/proc/{target.pid}/task")} == {"t"}
    tracer.send_signal(number)
    tracer.stdin.close()
    if number == signal.SIGTSTP:
        wait_for(lambda: state_of(tracer.pid) == "T")
    else:
        assert tracer.wait() == -number
    wait_for(lambda: is_left_alone(target.pid))
    target.finish()


def test_a_target_that_dies_in_the_pause_is_an_error():
    target = start("churn", 1)
    tracer = spawn(RCPROBE, "heap", "-p", target.pid,
                   env={"LD_PRELOAD": str(PROGRAMS / "hold_copy.so")})
    read_until(tracer.stderr, "copying")
    target.process.kill()
    # Its memory can be read until the last thread has ended.
    wait_for(lambda: {state_of(id) for id in os.listdir(f"/proc/{target.pid}/task")} == {"Z"})
    Result(tracer).assert_fails(1, "No such process")


def test_a_target_under_a_debugger_is_refused():
    target = start("sparse")
    debugger = spawn("gdb", "-q", "-nx", "-readnever", "-p", target.pid, "-ex", "echo held\\n")
    read_until(debugger.stdout, "held")
    result = run("heap", "-p", target.pid)
    result.assert_fails(1, "already traced", "gdb")
    assert "--engine" not in result.stderr


def as_in_a_core(heap):
    """The nodes without the names of threads, which a core file lacks."""
    for node in heap.nodes.values():
        if node.get("root", {}).get("kind") in ("stack", "thread-local"):
            del node["root"]["name"]
    return heap.nodes


def write_core(target, directory):
    assert Result(spawn("gcore", "-o", directory / "core", target.pid)).status == 0
    return directory / f"core.{target.pid}"


@pytest.mark.parametrize("program, scenario, allocator", [
    (HEAP, "keepers", "glibc"), (HEAP, "leaks", "jemalloc"), (SELF_CONTAINED, "leaks", "glibc"),
])
def test_a_core_file_gives_the_graph_of_the_process(tmp_path, program, scenario, allocator):
    target = start(scenario, 2, program=program, allocator=allocator)
    live = heap_of("-p", target.pid)
    core = write_core(target, tmp_path)
    target.finish()
    dead = heap_of("--core", core)
    core.unlink()
    assert as_in_a_core(dead) == as_in_a_core(live) and len(dead.nodes) > 50
    assert (dead["pid"], dead.process_names(), dead["pause_ms"]) == (target.pid, [program.name], 0)


def test_memory_that_the_kernel_lists_under_a_path_is_searched(tmp_path):
    target = Target(HEAP, "rings", 6, "strong",
                    env={"LD_PRELOAD": f"{PROGRAMS}/map_zero.so libmimalloc.so"})
    assert "/dev/zero" in Path(f"/proc/{target.pid}/maps").read_text()
    assert rings_in(heap_of("-p", target.pid)) == 6
    core = write_core(target, tmp_path)
    assert rings_in(heap_of("--core", core)) == 6
    core.unlink()


def test_a_core_file_needs_the_files_that_were_loaded_and_no_others(tmp_path):
    plugin = copy_of(PROGRAMS / "map_files.so", tmp_path / "plugin.bin")
    data = [copy_of(HEAP, tmp_path / name) for name in ("index.sorted", "program")]
    data[0].write_text("words")
    target = Target(HEAP, "leaks", 2,
                    env={"LD_PRELOAD": str(plugin), "MAP_FILES": ":".join(map(str, data))})
    live = heap_of("-p", target.pid)
    core = write_core(target, tmp_path)
    target.finish()
    data[0].unlink()
    shutil.copy(SELF_CONTAINED, data[1])
    assert as_in_a_core(heap_of("--core", core)) == as_in_a_core(live)
    plugin.unlink()
    run("heap", "--core", core, program=SANITIZED).assert_fails(1, f"cannot open {plugin}")
    core.unlink()


def written_segments(core):
    """The file offsets and sizes of a core's notes and writable memory."""
    (table,), (count,) = struct.unpack_from("<Q", core, 32), struct.unpack_from("<H", core, 56)
    headers = [struct.unpack_from("<IIQQQQ", core, table + 56 * i) for i in range(count)]
    return [(offset, size) for kind, flags, offset, _, _, size in headers
            if size and (kind == 4 or flags & 2)]


def test_bad_core_files(tmp_path):
    program = copy_of(SELF_CONTAINED, tmp_path / "app")
    target = start("leaks", 1, program=program)
    core = write_core(target, tmp_path).rename(tmp_path / "core")
    Path(f"/proc/{target.pid}/coredump_filter").write_text("0x10")
    empty = write_core(target, tmp_path)
    target.finish()
    bad = tmp_path / "bad"
    bad.write_bytes(core.read_bytes()[:100_000])
    os.mkfifo(tmp_path / "pipe")
    for path, phrase in ((bad, "cut short"), (program, "not a core file"), (empty, "none of the"),
                         (tmp_path / "none", "No such file"), (tmp_path, "directory"),
                         (tmp_path / "pipe", "cannot read the core")):
        run("heap", "--core", path, program=SANITIZED).assert_fails(1, phrase)
    shutil.copy(PROGRAMS / "heap-static-stripped", program)
    run("heap", "--core", core, program=SANITIZED).assert_fails(1, f"{program} has changed")
    program.unlink()
    run("heap", "--core", core, program=SANITIZED).assert_fails(1, f"cannot open {program}")
    core.unlink()


def test_a_corrupt_heap_crashes_nothing(tmp_path):
    """Words of its objects and its metadata are swapped, flipped and made extreme."""
    core = write_core(start("leaks", 2), tmp_path)
    data = core.read_bytes()
    pages = [at for offset, size in written_segments(data)
             for at in range(offset, offset + size - 4095, 4096)]
    used = [at + word for at in pages if data.count(0, at, at + 4096) < 4096
            for word in range(0, 4096, 8) if data[at + word:at + word + 8] != bytes(8)]
    generator = random.Random(1)
    with open(core, "r+b", buffering=0) as file:
        for _ in range(int(os.environ.get("RCPROBE_FUZZ_ROUNDS", 12))):
            places = generator.sample(used, len(used) // generator.choice([10, 50, 300]))
            for at in places:
                (own,), (other,) = (struct.unpack_from("<Q", data, x)
                                    for x in (at, generator.choice(places)))
                word = generator.choice([other, own ^ 1 << generator.randrange(64), 2**64 - 1, 0])
                os.pwrite(file.fileno(), struct.pack("<Q", word), at)
            result = run("heap", "--core", core, "--text", "-", program=SANITIZED)
            assert result.status == 0 or "rcprobe: " in result.stderr, result.stderr
            assert result.status in (0, 1) and "Sanitizer" not in result.stderr, result.stderr
            for at in places:
                os.pwrite(file.fileno(), data[at:at + 8], at)
    core.unlink()


def test_a_command_is_checked_without_root(public):
    rcprobe, program = copy_of(RCPROBE, public / "rcprobe"), copy_of(SELF_CONTAINED, public / "app")
    options = dict(command="leaks", program=rcprobe, cwd=public, **AS_NOBODY)
    assert rings_in(heap_of("--", program, "rings", 7, "strong", status=3, **options)) == 7
    assert heap_of("--", program, "rings", 7, "weak", **options).counts["App.Handler"] == 7
    result = run("leaks", "-p", start("sparse").pid, program=rcprobe, **AS_NOBODY)
    result.assert_fails(1, "CAP_SYS_PTRACE")


def test_a_command_runs_as_the_user(public):
    program = copy_of(SELF_CONTAINED, public / "app")
    result = run("leaks", "--user", "nobody", "--", "sh", "-c", f"id -un; {program} sparse",
                 cwd=public)
    assert (result.status, result.stdout.splitlines()[0]) == (0, "nobody")


@pytest.mark.parametrize("ending, status", [
    ("fail", 7), ("crash", 128 + signal.SIGABRT), ("from-thread", 3), ("without-main", 3),
])
def test_however_a_command_ends_it_is_checked(ending, status):
    heap = heap_of("--", HEAP, "rings", 4, ending, command="leaks", status=status,
                   env={"SWIFT_BACKTRACE": "enable=no"}, wrapper=["prlimit", "--core=0"])
    assert rings_in(heap) == 4 and heap.process_names() == ["heap"]


def test_stacks_are_named_at_an_exit():
    heap = heap_of("--", PROGRAMS / "heap-debug", "keepers")
    assert heap.only("App.Kept.ByStack")["root"]["kind"] == "stack"


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_process_of_a_command_has_its_graph(tmp_path, allocator):
    other = copy_of(HEAP, tmp_path / "other")
    preload = "".join(f"export {name}={value}; " for name, value in ALLOCATORS[allocator].items())
    script = f"{preload}{HEAP} rings 1 fork; {HEAP} rings 100 exec; exec {other} rings 10 strong"
    heap = heap_of("--", "sh", "-c", script)
    assert (heap.process_names(), rings_in(heap)) == (["heap", "heap", "other"], 12)
    chosen = heap_of("--exe", "oth*", "--", "sh", "-c", script)
    assert (chosen.process_names(), rings_in(chosen)) == (["other"], 10)


def test_blocks_that_are_mapped_one_by_one_are_read_by_their_types():
    mapped = ["env", "GLIBC_TUNABLES=glibc.malloc.mmap_threshold=0"]
    usual, odd = (heap_of("--", *prefix, HEAP, "leaks", 2) for prefix in ([], mapped))
    guessed = [] if swift_release() > (6, 0) else ["App.Leak.InMutex"]
    assert [leak["types"][0] for leak in odd["leaks"] if leak["certainty"] != "certain"] == guessed
    assert len(odd["leaks"]) == len(usual["leaks"]) > 10
    assert rings_in(odd) == rings_in(usual)
    assert odd.by_type["App.Leak.Field"][0]["size"] == usual.by_type["App.Leak.Field"][0]["size"]


def test_an_empty_heap_is_not_taken_for_a_clean_one():
    libraries = Result(spawn("ldd", HEAP)).stdout
    runtime = re.search(r"=> (\S*libswiftCore\.so)", libraries)[1]
    heap = heap_of("--", "env", f"LD_PRELOAD={runtime}", "true", command="leaks")
    assert heap["objects"] == 0 and "no object was found" in str(heap["warnings"])


def test_a_server_is_checked_when_a_signal_ends_it():
    tracer = spawn(RCPROBE, "leaks", "--json", "-", "--", HEAP, "rings", 3, "strong",
                   env={"PAUSE": "1"})
    read_until(tracer.stderr, "ready")
    tracer.terminate()
    tracer.wait()
    assert rings_in(Heap(Result(tracer), 128 + signal.SIGTERM)) == 3


def test_a_command_without_a_runtime_is_an_error_and_inherits_nothing():
    show = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd"
    show += "; cat /proc/self/oom_score_adj"
    result = run("leaks", "--", "sh", "-c", show)
    result.assert_fails(1, "no heap was read")
    assert result.stdout == Result(spawn("sh", "-c", show)).stdout
    run("leaks", "--", "/no/such/program").assert_fails(1, "cannot run")


def test_swift_test_is_a_gate(package):
    # Without LEAK, these change nothing for the package's other users.
    with open(package / "Tests/LibraryTests/LibraryTests.swift", "a") as tests:
        tests.write("""
            final class Ring { var next: Ring? }
            func leak() { let ring = Ring(); ring.next = ring }
            let leaking = ProcessInfo.processInfo.environment["LEAK"] != nil
            final class Leaky: XCTestCase { func testLeaks() { if leaking { leak() } } }
            @Test func leaksTwice() { if leaking { leak(); leak() } }
        """)
    options = dict(command="leaks", program=RCPROBE, cwd=package)
    clean = heap_of("--", "swift", "test", **options)
    assert set(clean.process_names()) == {"SamplePackageTests.xctest"}
    leaky = heap_of("--", "swift", "test", "--skip-build", env={"LEAK": "1"}, status=3, **options)
    assert [(leak["count"], leak["types"]) for leak in leaky["leaks"]] == [
        (3, ["LibraryTests.Ring"])]
