"""Targets that fork, exec, load and unload libraries, or lose their main thread."""

import ctypes
import os
import signal
from pathlib import Path

import pytest
from harness import (HOST, PLUGIN, PROGRAMS, SANITIZED, WORKLOAD, Target, Tracer, children,
                     count_command, library_of, read_until, run, state_of, trace, wait_for)

STEPS = PROGRAMS / "changes/steps"
ALPHA, OMEGA, INNER = (PROGRAMS / f"changes/lib{name}.so" for name in ("Alpha", "Omega", "Inner"))
READY = "say=ready pause"
START = f"load={ALPHA} {READY}"
OLD_KERNEL = {"LD_PRELOAD": str(PROGRAMS / "old_kernel.so")}
NO_BPF = ["setpriv", "--bounding-set", "-bpf,-perfmon,-sys_admin"]

engines = pytest.mark.parametrize("engine", ["auto", "uprobe", "inline"])
sources = pytest.mark.parametrize("source", ["running", "command"])


def start(steps, **options):
    return Target(STEPS, *steps.split(), **options)


def count(steps, engine, *flags, source="running", **options):
    flags = ["--engine", engine, *flags]
    if source == "command":
        steps = steps.replace(READY, "")
        return count_command(STEPS, *steps.split(), flags=flags, **options)
    return trace(start(steps, env=options.get("env")), "--json", "-", *flags, **options).report()


def items(report):
    """The allocs of each library's class."""
    return {name.split(".")[0]: row["allocs"] for name, row in report.types.items()
            if name.endswith(".Item") and row["allocs"]}


def assert_items(report, **expected):
    report.assert_complete()
    assert items(report) == expected


def assert_sites_in_own_library(report):
    for module in ("Alpha", "Omega"):
        assert {site["function"].split(".")[0] for site in report["sites"]
                if site["type"] == f"{module}.Item" and site["allocs"]} == {module}


def tracer_of(pid):
    return {line.split()[1] for status in Path(f"/proc/{pid}/task").glob("*/status")
            for line in status.read_text().splitlines() if line.startswith("TracerPid")} - {"0"}


@engines
def test_later_workers_are_counted_from_their_first_call(engine):
    steps = (f"{START} make=1 fork make=20 fork make=300 end reap end "
             f"spawn load={ALPHA} make=4000 end reap fork orphan make=50000 end")
    report = count(steps, engine, program=SANITIZED)
    assert_items(report, Alpha=54321)
    assert len(report["processes"]) == 5


@engines
def test_present_workers_are_counted(engine):
    steps = f"load={ALPHA} fork fork {READY} make=300 end pause make=20 reap end pause make=1 reap"
    assert_items(count(steps, engine), Alpha=321)


def test_a_burst_of_workers():
    assert_items(count(START + " fork make=7 end" * 30 + " reap", "uprobe"), Alpha=210)


def test_workers_on_an_old_kernel():
    assert_items(count(f"{START} fork make=20 end reap", "uprobe", env=OLD_KERNEL), Alpha=20)


@engines
def test_no_follow_leaves_workers_out(engine):
    steps = f"load={ALPHA} fork {READY} make=300 end pause fork make=20 end make=1 reap"
    assert_items(count(steps, engine, "--no-follow"), Alpha=1)


def test_the_workers_of_a_master_without_a_runtime():
    work = f"load={ALPHA} say=ready pause make=20"
    target = start(f"fork {work} end fork {work} end pause fork load={OMEGA} make=3 end reap")
    read_until(target.process.stdout, "ready")
    assert_items(trace(target, "--json", "-").report(), Alpha=40, Omega=3)


def test_a_service_with_workers_in_a_container():
    steps = f"load={ALPHA} fork {READY} make=20 end pause leave fork make=3 end reap"
    target = Target("unshare", "--pid", "--fork", "--kill-child", STEPS, *steps.split())
    assert_items(trace(target, "--json", "-").report(), Alpha=23)


@engines
def test_a_child_that_runs_another_program_is_let_go(engine):
    target = start(f"{START} system=true fork make=5 exec=/bin/cat end nap make=1")
    tracer = Tracer("-p", target.pid, "--engine", engine, "--json", "-")
    target.go()
    assert_items(tracer.result().report(), Alpha=6)
    target.process.stdin.write(b"echo\n")
    read_until(target.process.stdout, "echo")


@engines
@pytest.mark.parametrize("how", ["exec", "leave exec", "thread exec", "fork exec", "exec=/nowhere"])
def test_an_exec_loses_nothing(engine, how):
    steps = f"{START} make=1 {how} load={OMEGA} make=20 end reap"
    assert_items(count(steps, engine), Alpha=1, Omega=20)


def test_a_history_covers_workers():
    target = start(f"{START} fork make=20 end reap")
    tracer = Tracer("history", "-p", target.pid, "--type", "Alpha.Item", "--json", "-")
    target.finish()
    assert_items(tracer.result().report(), Alpha=20)


def test_the_sampler_covers_workers():
    target = start(f"{START} fork make=2000000000 end reap")
    tracer = Tracer("sample", "-p", target.pid, "--json", "-")
    target.go()
    tracer.expect("Tracing")
    [worker] = children(target.pid)
    before = int(Path(f"/proc/{worker}/schedstat").read_text().split()[0])
    wait_for(lambda: int(Path(f"/proc/{worker}/schedstat").read_text().split()[0]) > before + 3e8)
    result = tracer.result(signal.SIGINT)
    assert result.status == 0 and "Alpha.Item" in result.stdout


@engines
def test_other_threads_are_not_disturbed_and_nothing_stays_attached(engine):
    changes = f"fork end reap load={OMEGA} unload spawn end reap"
    target = start(f"{START} writer nap {changes} say=done pause written")
    tracer = Tracer("-p", target.pid, "--engine", engine, "--json", "-")
    target.work()
    assert not tracer_of(target.pid)
    target.finish()
    tracer.result().report().assert_complete()


@pytest.mark.parametrize("steps, reason", [
    ("clone make=1 end reap", "forked a child"),
    ("fork make=1 end reap", "forked a child"),
    (f"load={OMEGA} unload", "unloaded a library"),
], ids=["bare fork", "fork", "library"])
def test_what_cannot_be_held_goes_on_and_is_a_gap(steps, reason):
    target = start(f"{START} {steps}")
    tracer = Tracer("-p", target.pid, "--json", "-")
    if not steps.startswith("clone"):
        tracer.suspend()
    target.finish()
    assert reason in str(tracer.result(signal.SIGCONT).report(1)["incomplete"])


def test_a_fork_under_a_debugger_is_a_gap():
    target = start(f"{START} fork end")
    tracer = Tracer("-p", target.pid, "--json", "-")
    assert ctypes.CDLL(None).ptrace(0x4206, target.pid, None, None) == 0  # PTRACE_SEIZE
    target.go()
    while os.WIFSTOPPED(os.waitpid(target.pid, 0)[1]):
        ctypes.CDLL(None).ptrace(7, target.pid, None, None)  # PTRACE_CONT
    assert "forked a child" in str(tracer.result().report(1)["incomplete"])


def test_without_bpf_a_worker_is_a_gap():
    target = start(f"{START} fork make=1 end reap say=done pause")
    tracer = Tracer("-p", target.pid, "--engine", "inline", "--json", "-", wrapper=NO_BPF)
    target.work()
    assert "CAP_BPF" in str(tracer.result(signal.SIGINT).report(1)["incomplete"])


def test_the_target_survives_rcprobe_s_death_at_any_hold():
    steps = f"fork end load={OMEGA} unload system=true reap " * 40
    for holds in (1, 3, 6):
        target = start(f"{START} {steps}")
        tracer = Tracer("-p", target.pid)
        target.go()
        for _ in range(holds):
            tracer.expect("Tracing")
        tracer.process.kill()
        target.finish()


def reloading(runtime):
    """Alpha and Omega take turns at one address, and the runtime stays."""
    return (f"load={runtime} {READY} load={ALPHA} make=1000 unload load={OMEGA} make=7000 unload "
            f"load={ALPHA} make=30")


@engines
@sources
@pytest.mark.parametrize("flags", [[], ["--sites"]], ids=["types", "sites"])
def test_a_library_in_the_place_of_another_has_its_own_names(engine, source, flags):
    report = count(reloading(library_of(ALPHA, "libswiftCore.so")), engine, *flags, source=source)
    assert_items(report, Alpha=1030, Omega=7000)
    for module, allocs in items(report).items():
        array = f"Swift._ContiguousArrayStorage<{module}.Value>"
        assert report.types[array]["allocs"] == allocs
    if flags:
        assert_sites_in_own_library(report)


def test_a_recording_has_both_libraries_types(tmp_path):
    steps = "load=libz.so.1 unload " + reloading(library_of(ALPHA, "libswiftCore.so"))
    count(steps, "uprobe", "-o", tmp_path / "run.rcp", source="command", program=SANITIZED)
    report = run("report", tmp_path / "run.rcp", "--json", "-").report()
    assert_items(report, Alpha=1030, Omega=7000)
    provenance = run("report", tmp_path / "run.rcp", "--provenance", "--type", "*.Item").stdout
    assert "libAlpha.so" in provenance and "libOmega.so" in provenance


def test_a_history_tells_the_libraries_apart():
    steps = reloading(library_of(ALPHA, "libswiftCore.so")).replace(READY, "").split()
    result = run("history", "--type", "Omega.Item", "--json", "-", "--", STEPS, *steps)
    assert_items(result.report(), Omega=7000)


@engines
@sources
@pytest.mark.parametrize("steps, expected", [
    (f"load={INNER} make=20", dict(Inner=20)),
    (f"isolate={OMEGA} make=20 isolate={ALPHA} make=300", dict(Alpha=300, Omega=20)),
    (f"load={INNER} make=20 unload load={INNER} make=300", dict(Inner=320)),
], ids=["in a plugin", "in namespaces", "reloaded"])
def test_a_second_runtime(engine, source, steps, expected):
    assert_items(count(f"{START} nap {steps}", engine, source=source), **expected)


@engines
@sources
def test_two_copies_of_gobject_have_their_own_names(engine, source, tmp_path):
    def rename(text):
        return text.replace(b"libglib-2", b"libglob-2").replace(b"libgobject-2", b"libgobjekt-2")

    left, right = (PROGRAMS / f"changes/lib{name}.so" for name in ("Left", "Right"))
    for file in (right, library_of(right, "libglib-2.0.so.0"),
                 library_of(right, "libgobject-2.0.so.0")):
        (tmp_path / rename(file.name.encode()).decode()).write_bytes(rename(file.read_bytes()))
    steps = f"load={left} {READY} load={right.name} make=300 load={left} make=21"
    report = count(steps, engine, source=source, env={"LD_LIBRARY_PATH": str(tmp_path)})
    report.assert_complete()
    assert (report.types["Left"]["allocs"], report.types["Right"]["allocs"]) == (21, 300)


def test_inline_counts_a_runtime_that_a_command_loads_long_after_its_start():
    late = ["sh", "-c", f"{HOST} very-late {PLUGIN}; {WORKLOAD} pairs 1"]
    inline = ["--engine", "inline"]
    assert "Plugin.Plugged" in count_command(*late, flags=inline).types
    assert "--exe" in count_command(*late, flags=inline, wrapper=NO_BPF)["incomplete"][0]
    named = count_command(*late, flags=[*inline, "--exe", "host"], wrapper=NO_BPF)
    assert "Plugin.Plugged" in named.types


@engines
def test_wait_counts_a_late_runtime_from_its_first_call(engine):
    target = start(f"{READY} load={ALPHA} make=20 fork make=300 end reap")
    result = trace(target, "--wait", "--engine", engine, "--json", "-", until="Waiting")
    assert_items(result.report(), Alpha=320)


@engines
@pytest.mark.parametrize("when", ["before", "after", "command"])
def test_the_main_thread_exits(engine, when):
    rest = f"make=20 say=done pause make=300 leave nap load={OMEGA} make=4000 fork make=1 end reap"
    steps = f"load={ALPHA} " + (f"leave {READY}" if when == "before" else f"{READY} leave")
    flags = ["--engine", engine, "--json", "-"]
    if when == "command":
        tracer = Tracer(*flags, "--", STEPS, *f"{steps} {rest}".split())
        tracer.process.stdin.write(b"\n")
        tracer.expect("done")
    else:
        target = start(f"{steps} {rest}")
        wait_for(lambda: when == "after" or state_of(target.pid) == "Z")
        tracer = Tracer("-p", target.pid, *flags)
        target.work()
    # The end of another run on the same files takes out the breakpoints that nobody asks for.
    count(START, "uprobe")
    if when != "command":
        target.finish()
    assert_items(tracer.result().report(), Alpha=320, Omega=4001)


@pytest.mark.parametrize("depth", ["--sites", "--stacks"])
def test_many_workers_keep_their_sites(depth):
    """Each would need tens of thousands of unwind rules, if they did not share them."""
    foundation = library_of(ALPHA, "libswiftCore.so").with_name("libFoundation.so")
    workers = " fork make=7 orphan end" * 24
    steps = f"load={foundation} {START}{workers} fork load={OMEGA} make=3 end nap"
    report = count(steps, "uprobe", depth)
    assert_items(report, Alpha=168, Omega=3)
    assert_sites_in_own_library(report)


def test_perf_event_uprobes_say_what_the_main_thread_s_exit_cost():
    target = start(f"{START} make=1 leave say=done pause make=20")
    tracer = Tracer("-p", target.pid, "--engine", "uprobe", "--json", "-", env=OLD_KERNEL)
    target.work()
    tracer.expect("main thread")
    target.finish()
    assert items(tracer.result().report(1)) == dict(Alpha=21)
