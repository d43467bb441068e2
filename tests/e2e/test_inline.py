"""The inline engine: the uprobe engine's counts, and no harm to the target."""

import contextlib
import json
import mmap
import os
import random
import select
import signal
import struct
import time
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from harness import (ARM64, AS_NOBODY, HOST, PATIENCE, PLUGIN, PROGRAMS, RCPROBE, SANITIZED,
                     SELF_CONTAINED, WORKLOAD, Result, Target, Tracer, children, copy_of,
                     count_command, count_running, is_patched, is_reading_its_input, read_until,
                     run, spawn, state_of, swift_format, trace, wait_for)

INLINE = ["--engine", "inline"]
UPROBE = ["--engine", "uprobe"]
STEADY = {"SWIFT_DETERMINISTIC_HASHING": "1"}
# arm64 is tested under emulation, where each attach takes this many times as long.
SLOWNESS = 15 if ARM64 else 1
LINKINGS = ["debug", "fixed", "static", "static-stripped", "static-executable-stripped"]

PROGRAMS_AND_SCENARIOS = [
    *([WORKLOAD, *scenario.split()] for scenario in [
        "entry-points", "lifetimes", "loads", "threads", "last-moment", "types 3000", "confined",
    ]),
    *([PROGRAMS / f"workload-{linking}", "entry-points"] for linking in LINKINGS),
]
ONLY_AS_COMMANDS = [
    [WORKLOAD, "fork"],
    [WORKLOAD, "exec-from-thread", "entry-points"],
    [HOST, "late", PLUGIN],
    [HOST, "shared-memory", PLUGIN],
    ["sh", "-c", "$0 pairs 1 | $0 loads; exec $0 lifetimes", WORKLOAD],
]


def label(value):
    return " ".join(Path(word).name for word in value) if isinstance(value, list) else None


def assert_same(inline, uprobe):
    assert (inline["engine"], uprobe["engine"]) == ("inline", "uprobe")
    for key in ("types", "calls", "ignored_calls", "dropped", "warnings"):
        assert inline[key] == uprobe[key], key
    assert inline["types"]


@pytest.mark.parametrize("count, command", [
    *((count_running, command) for command in PROGRAMS_AND_SCENARIOS),
    *((count_command, command) for command in PROGRAMS_AND_SCENARIOS + ONLY_AS_COMMANDS),
], ids=label)
def test_the_engines_agree(count, command):
    assert_same(count(*command, flags=INLINE, env=STEADY, program=SANITIZED),
                count(*command, flags=UPROBE, env=STEADY))


def test_the_engines_agree_in_a_container(container):
    inline = trace(container, "--json", "-", *INLINE, pid=container.entry).report()
    assert_same(inline, count_running(WORKLOAD, "entry-points"))


def test_the_engines_agree_across_an_exec():
    assert_same(*(count_command(WORKLOAD, "exec", "pairs", 5, flags=f) for f in (INLINE, UPROBE)))


def test_the_engines_agree_on_names():
    inline, uprobe = (count_running(PROGRAMS / "names", flags=flags) for flags in (INLINE, []))
    assert inline.types.keys() == uprobe.types.keys()


def test_both_engines_at_once_agree_on_swift_format():
    target = spawn(*swift_format())
    wait_for(lambda: is_reading_its_input(target.pid))
    tracers = [Tracer("-p", target.pid, "--json", "-", *flags) for flags in (INLINE, UPROBE)]
    target.communicate(Path(__file__).parent.parent.joinpath("programs/Support.swift").read_bytes())
    assert target.returncode == 0
    assert_same(*(tracer.result().report() for tracer in tracers))


def test_a_static_program_with_no_spare_byte_of_code(tmp_path):
    with open(copy_of(SELF_CONTAINED, tmp_path / "app"), "r+b") as file:
        elf = ELFFile(file)
        index, code = next((i, s) for i, s in enumerate(elf.iter_segments()) if s["p_flags"] & 1)
        slack = -(code["p_vaddr"] + code["p_memsz"]) % mmap.PAGESIZE
        sizes = struct.pack("QQ", code["p_filesz"] + slack, code["p_memsz"] + slack)
        os.pwrite(file.fileno(), sizes, elf["e_phoff"] + index * elf["e_phentsize"] + 32)
    report = count_running(tmp_path / "app", "pairs", 9, flags=INLINE)
    assert report.counts("App.Counted") == (9, 9, 0, 0)


def test_a_command_needs_no_root(public):
    rcprobe = copy_of(RCPROBE, public / "rcprobe")
    app = copy_of(PROGRAMS / "workload-static", public / "app")
    command = ["sh", "-c", f"{app} fork; {app} entry-points"]
    assert_same(count_command(*command, flags=INLINE, program=rcprobe, cwd=public, **AS_NOBODY),
                count_command(*command))


def guardian_of(tracer):
    return wait_for(lambda: children(tracer.pid))[0]


def assert_alive(target):
    target.go()
    read_until(target.process.stdout, "alive")


def footprint(pid):
    """The number of open files, and the mappings of code and of ours."""
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return len(os.listdir(f"/proc/{pid}/fd")), [
        line.split()[0] for line in lines if "rcprobe" in line or "x" in line.split()[1]
    ]


def resident_kilobytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * mmap.PAGESIZE // 1024


@pytest.fixture
def storm():
    """A busy target whose threads come and go and take signals. Its output must not change."""
    untraced = Target(WORKLOAD, "storm")
    untraced.finish()
    target = Target("nice", WORKLOAD, "storm")
    # Where the scheduler shares time out by session, only the session's niceness counts.
    with contextlib.suppress(FileNotFoundError):
        Path(f"/proc/{target.pid}/autogroup").write_text("10")
    target.go()
    yield target
    wait_for(lambda: not is_patched(target.pid))
    target.finish()
    assert target.process.stdout.read() == untraced.process.stdout.read()


def read_json(stream):
    text = b""
    while select.select([stream], [], [], PATIENCE)[0] and (more := stream.read(65536)):
        text += more
        with contextlib.suppress(ValueError):
            json.loads(text)
            break
    return text.decode()


def brief_attaches(target, times):
    """The report of each. The next starts once the last has reported, while that one still waits
    for the kernel to remove its hooks."""

    def finish(tracer, text):
        result = Result(tracer)
        result.stdout = text + result.stdout
        return result.report()

    exiting = []
    for _ in range(times):
        tracer = spawn(RCPROBE, "-p", target.pid, *INLINE, "-d", "2ms", "--json", "-")
        exiting.append((tracer, read_json(tracer.stdout)))
        if len(exiting) > 10:
            yield finish(*exiting.pop(0))
    yield from (finish(*each) for each in exiting)


@pytest.mark.slow
def test_a_thousand_attaches(storm):
    reports = list(brief_attaches(storm, 50))
    before = footprint(storm.pid), resident_kilobytes(storm.pid)
    reports += brief_attaches(storm, 950)
    for report in reports:
        report.assert_complete()
    names = {name for report in reports for name in report.types}
    assert footprint(storm.pid) == before[0]
    assert resident_kilobytes(storm.pid) < before[1] + 1000
    assert {"App.Counted", "App.Shared", "Swift.__StringStorage"} <= names and len(names) < 20


def caught_mid_run(target, moments):
    """An rcprobe and its guardian, at a random moment during or soon after the attach."""
    tracer = spawn(RCPROBE, "-p", target.pid, *INLINE)
    guardian = guardian_of(tracer)
    # On a busy machine the attach outlasts every delay.
    if moments.random() < 0.25:
        read_until(tracer.stderr, "Tracing")
    time.sleep(moments.random() ** 2 * 0.02 * SLOWNESS)
    return tracer, guardian


@pytest.mark.slow
def test_kill_9_at_random_moments(storm):
    moments = random.Random(1)
    patched = 0
    for _ in range(150 // SLOWNESS):
        tracer, guardian = caught_mid_run(storm, moments)
        patched += is_patched(storm.pid)
        tracer.kill()
        tracer.wait()
        wait_for(lambda: not Path(f"/proc/{guardian}/exe").exists())
        assert not is_patched(storm.pid)
    assert patched > 10 // SLOWNESS


@pytest.mark.slow
def test_a_kill_of_every_process_is_harmless_and_repaired(storm):
    moments = random.Random(2)
    left_patched = 0
    for _ in range(100 // SLOWNESS):
        tracer, guardian = caught_mid_run(storm, moments)
        tracer.send_signal(signal.SIGSTOP)
        os.kill(guardian, signal.SIGKILL)
        tracer.kill()
        tracer.wait()
        assert_alive(storm)
        left_patched += is_patched(storm.pid)
        run("-p", storm.pid, *INLINE, "-d", "2ms", "--json", "-").report().assert_complete()
        assert not is_patched(storm.pid)
    assert left_patched > 10 // SLOWNESS


@pytest.mark.parametrize("mode", [["--sites"], ["--stacks"], ["history", "--type", "*"]], ids=label)
def test_kills_while_stacks_are_walked_and_allocators_are_wrapped(storm, mode):
    moments = random.Random(3)
    for turn in range(4):
        tracer = Tracer(*mode, "-p", storm.pid, *INLINE).process
        guardian = guardian_of(tracer)
        time.sleep(moments.random() * 0.02)
        if turn % 2 == 0:
            tracer.send_signal(signal.SIGSTOP)
            os.kill(guardian, signal.SIGKILL)
        tracer.kill()
        tracer.wait()
        wait_for(lambda: not Path(f"/proc/{guardian}/exe").exists())
        assert_alive(storm)
        assert is_patched(storm.pid) == (turn % 2 == 0)


def test_a_command_that_waits_for_room_goes_on_once_rcprobe_is_killed():
    tracer = Tracer("history", "--type", "*", "--buffer", "4k", *INLINE, "--", WORKLOAD, "pairs",
                    5000, env={"PAUSE": "1"})
    read_until(tracer.process.stdout, "ready")
    tracer.suspend()
    tracer.process.stdin.write(b"\n")
    tracer.process.kill()
    assert tracer.result().stdout == "done\n"


def test_a_kill_of_the_guardian_alone(storm):
    tracer = Tracer("-p", storm.pid, *INLINE, "--json", "-")
    os.kill(guardian_of(tracer.process), signal.SIGKILL)
    assert_alive(storm)
    tracer.expect("no longer counted")
    assert tracer.result(signal.SIGINT).report()["warnings"]


def test_a_suspended_rcprobe_does_not_stall_the_target(storm):
    tracer = Tracer("-p", storm.pid, *INLINE)
    tracer.process.send_signal(signal.SIGSTOP)
    for _ in range(50):
        assert_alive(storm)
    tracer.process.kill()


def test_kill_9_under_a_command():
    tracer = Tracer(*INLINE, "--", WORKLOAD, "pairs", 5, env={"PAUSE": "1"})
    read_until(tracer.process.stdout, "ready")
    service = children(tracer.process.pid)[0]
    assert is_patched(service)
    tracer.process.kill()
    wait_for(lambda: not is_patched(service))
    assert tracer.result().stdout == "done\n"


def test_threads_interrupted_inside_the_patched_instructions():
    target = Target(WORKLOAD, "park")
    target.go()

    def step(expected):
        target.go()
        read_until(target.process.stdout, expected)

    step("parked")
    tracer = Tracer("-p", target.pid, *INLINE)
    step("released")
    step("parked")  # now inside the stubs, which must outlive this run and serve the next
    tracer.result(signal.SIGINT)
    tracer = Tracer("-p", target.pid, *INLINE)
    step("released")
    target.finish()


def test_weak_loads_racing_with_frees():
    report = count_running(WORKLOAD, "weak-race", flags=INLINE)
    retains, releases, allocs, frees = report.counts("App.Huge")
    assert (allocs, frees, releases) == (300, 300, retains + 300)
    assert report["ignored_calls"]["swift_weakLoadStrong"] == 300
    report.assert_complete()


@pytest.mark.parametrize("flags, count", [([], 530), (["--no-follow"], 500)])
def test_a_forked_child_counts_if_it_is_followed(flags, count):
    report = count_running(WORKLOAD, "fork", flags=[*INLINE, *flags])
    assert report.counts("App.Early")[:2] == (count, count)


@pytest.mark.parametrize("scenario", ["exec", "exec-from-thread"])
def test_an_exec_keeps_the_counts(scenario):
    target = Target(SELF_CONTAINED, scenario, "pairs", 55)
    tracer = Tracer("-p", target.pid, *INLINE, "--json", "-")
    target.go()
    read_until(target.process.stdout, "ready")
    tracer.expect("Tracing")
    target.finish()
    report = tracer.result().report()
    assert (report.counts("App.Early")[0], report.counts("App.Counted")[0]) == (100, 55)


def test_a_killed_target_keeps_its_counts_and_names():
    target = Target(WORKLOAD, "types", 200)
    tracer = Tracer("-p", target.pid, *INLINE, "--json", "-")
    target.work()
    target.process.kill()
    tracer.result().report().assert_complete()
    assert target.process.wait() == -signal.SIGKILL


def test_a_dead_targets_memory_is_not_kept_for_ever_and_the_cause_of_lost_names_is_said():
    target = Target(WORKLOAD, "types", 200)
    tracer = Tracer("-p", target.pid, *INLINE, "--json", "-")
    guardian = guardian_of(tracer.process)
    tracer.suspend()
    target.finish()
    wait_for(lambda: state_of(guardian) == "Z")
    report = tracer.result(signal.SIGCONT).report(1)
    assert "gone before its last types were named" in " ".join(report["incomplete"])
    assert report.counts("<unknown>")[2] >= 200


def test_a_stopped_target_stays_stopped():
    target = Target(WORKLOAD, "pairs", 9)
    target.process.send_signal(signal.SIGSTOP)
    target.go()
    assert run("-p", target.pid, *INLINE, "-d", "0.1", "--json", "-").report()["types"] == []
    wait_for(lambda: state_of(target.pid) == "T")
    tracer = Tracer("-p", target.pid, *INLINE, "--json", "-")
    target.process.send_signal(signal.SIGCONT)
    target.finish()
    assert tracer.result().report().counts("App.Counted") == (9, 9, 0, 0)


def test_a_wait_is_not_interrupted():
    target = Target(HOST, "wait", PLUGIN)
    assert run("-p", target.pid, *INLINE, "-d", "10ms").status == 0
    target.finish()


def test_an_ignored_signal_does_not_interrupt_a_wait():
    assert trace(Target(HOST, "ignored-signal-later", PLUGIN), *INLINE).status == 0


def test_a_child_forked_inside_a_stub_survives():
    assert count_running(WORKLOAD, "fork-in-handler", flags=INLINE).counts("App.Early")[0] >= 1


def test_a_thread_that_cannot_stop_does_not_hold_up_the_others():
    target = Target(HOST, "vfork", PLUGIN)
    target.go()
    wait_for(lambda: children(target.pid))
    tracer = spawn(RCPROBE, "-p", target.pid, *INLINE)
    guardian = guardian_of(tracer)
    ticker = (set(os.listdir(f"/proc/{target.pid}/task")) - {str(target.pid)}).pop()

    def tracer_of(thread):
        return int(Path(f"/proc/{thread}/status").read_text().split("TracerPid:")[1].split()[0])

    wait_for(lambda: (tracer_of(target.pid), tracer_of(ticker)) == (guardian, 0))
    target.go()
    read_until(tracer.stderr, "Tracing")
    target.finish()


def test_leak_sanitizer_still_works_and_a_second_run_is_still_refused():
    target = Target(PROGRAMS / "host-sanitized", "plain", PLUGIN)
    Tracer("-p", target.pid, *INLINE)
    run("-p", target.pid, *INLINE).assert_fails(1, "already traced by")
    target.process.stdin.close()
    assert b"fatal error" not in target.process.stderr.read()


def test_seccomp_that_cannot_be_suspended_is_refused(public):
    rcprobe = copy_of(RCPROBE, public / "rcprobe")
    target = Target(copy_of(SELF_CONTAINED, public / "app"), "confined")
    unable = ["setpriv", "--bounding-set", "-sys_admin"]
    run("-p", target.pid, *INLINE, program=rcprobe, wrapper=unable).assert_fails(1, "seccomp")
    assert not is_patched(target.pid)
    target.finish()


def test_seccomp_is_seen_behind_thousands_of_groups():
    target = Target(WORKLOAD, "confined", extra_groups=range(10**9, 10**9 + 3000))
    assert trace(target, "--json", "-", *INLINE).report().counts("App.Early")[0] == 40


@pytest.mark.parametrize("other, phrase", [
    (lambda pid: Tracer("-p", pid), "a uprobe, a breakpoint"),
    (lambda pid: Tracer("-p", pid, *INLINE), "already traced by"),
    (lambda pid: Tracer("-p", pid, program="strace", until="attached"), "strace"),
], ids=["uprobe", "rcprobe", "debugger"])
def test_another_tool_is_refused_before_anything_changes(other, phrase):
    target = Target(WORKLOAD, "pairs", 9)
    first = other(target.pid)
    before = footprint(target.pid)
    run("-p", target.pid, *INLINE).assert_fails(1, phrase)
    assert footprint(target.pid) == before
    target.finish()
    assert first.result().status == 0


def test_a_target_out_of_file_descriptors_is_left_as_it_was():
    target = Target(WORKLOAD, "pairs", 9)
    before = footprint(target.pid)
    assert run("--pid", target.pid, "--nofile=3", program="prlimit").status == 0
    run("-p", target.pid, *INLINE).assert_fails(1, "Too many open files")
    assert footprint(target.pid) == before and not is_patched(target.pid)
    target.finish()


def test_thousands_of_short_threads_do_not_fill_the_table():
    report = count_running(WORKLOAD, "short-threads", 5000, flags=INLINE)
    report.assert_complete()
    pairs = [row for name, row in report.types.items() if name.startswith("App.Pair<")]
    assert [(row["retains"], row["releases"]) for row in pairs] == [(500000, 500000)] * 16


def test_overflow_is_counted_and_shown():
    whole = count_running(WORKLOAD, "types", 500, flags=INLINE)
    report = count_running(WORKLOAD, "types", 500, flags=[*INLINE, "--max-types", "50"])
    assert report["dropped"] > 0 and "--max-types" in report["warnings"][0]
    assert report["global"] == whole["global"]


def test_garbage_metadata_does_not_harm_the_target():
    report = count_running(WORKLOAD, "garbage", 20000, flags=INLINE, program=SANITIZED)
    assert report["global"][0]["retains"] >= 20000 and "<unknown>" in report.types
