"""Running targets: how they are linked, where they live, and how they are chosen."""

import ctypes
import os
import re
import signal
import subprocess
import time

import pytest
from elftools.elf.elffile import ELFFile
from harness import (ARM64, HOST, PLUGIN, PROGRAMS, RCPROBE, SELF_CONTAINED, STATIC, WORKLOAD,
                     Result, Target, Tracer, children, copy_of, count_running, is_patched,
                     read_until, run, spawn, state_of, trace, wait_for)
from test_counts import assert_entry_point_counts


@pytest.mark.parametrize(
    "linking",
    ["fixed", "static", "static-stripped", "static-executable", "static-executable-stripped"],
)
def test_every_linking_gives_the_same_counts(linking):
    report = count_running(PROGRAMS / f"workload-{linking}", "entry-points")
    reference = count_running(WORKLOAD, "entry-points")
    report.assert_complete()
    assert_entry_point_counts(report)
    assert report.all_counts() == reference.all_counts()
    assert report["calls"] == reference["calls"]


# Other encodings of the same moves: mov x29,sp and mov x0,x1; or mov %rsp,%rbp.
SYNONYMS = [tuple(map(bytes.fromhex, pair)) for pair in (
    [("fd030091", "fd034091"), ("e00301aa", "20001faa")] if ARM64 else [("554889e5", "55488bec")])]


def another_release(path, *functions):
    """A stripped program in which these functions are other bytes that do the same."""
    symbols = subprocess.check_output(["nm", "--no-sort", STATIC], text=True)
    addresses = [int(symbols[:symbols.index(f" {name}\n")][-18:-2], 16) for name in functions]
    with open(STATIC, "rb") as file:
        elf = ELFFile(file)
        offsets = [next(elf.address_offsets(address)) for address in addresses]
    with open(copy_of(PROGRAMS / "workload-static-stripped", path), "r+b") as file:
        for offset in offsets:
            code = os.pread(file.fileno(), 32, offset)
            old, new = next(pair for pair in SYNONYMS if pair[0] in code)
            os.pwrite(file.fileno(), code.replace(old, new, 1), offset)
    return path


def test_an_unknown_stripped_runtime_still_counts_and_says_what_it_misses(tmp_path):
    program = another_release(
        tmp_path / "app", "swift_retain", "swift_release", "swift_retain_n", "swift_release_n",
        "swift_allocObject", "swift_bufferAllocate", "swift_initStackObject", "swift_deallocObject",
        "swift_weakLoadStrong"
    )
    result = trace(Target(program, "entry-points"), "--json", "-")
    report = result.report(1)
    assert report.counts("App.Counted") == (1000, 1000, 0, 0)
    assert report.counts("App.Loaded") == (6, 7, 0, 0)
    assert "missed: retains by swift_weakLoadStrong\n" in result.stderr
    expected = count_running(WORKLOAD, "entry-points")["calls"]
    del expected["swift_weakLoadStrong"]
    assert report["calls"] == expected
    assert len(report["warnings"]) == 1


def test_a_runtime_without_retain_is_refused_rather_than_shown_empty(tmp_path):
    program = another_release(tmp_path / "app", "swift_retain")
    subprocess.run(["objcopy", "--rename-section", "swift5_type_metadata=x", program], check=True)
    run("-p", Target(program, "pairs", 1).pid).assert_fails(1, "swift_retain", "not stripped")


def test_a_container_from_outside_by_its_entry_script(container, kernel):
    result = trace(container, "--json", "-", pid=container.entry, env=kernel)
    report = result.report()
    assert f"taking its descendant service (pid {container.service})" in result.stderr
    assert report["pid"] == container.service
    assert report.all_counts() == count_running(WORKLOAD, "entry-points").all_counts()


def test_a_container_from_inside(container):
    enter = ["nsenter", "--mount", "--pid", "--target", container.entry]
    tracer = Tracer("-p", 1, "--json", "-", wrapper=enter)
    container.work()
    os.kill(children(tracer.process.pid)[0], signal.SIGINT)
    report = tracer.result().report()
    assert report["pid"] != container.service
    assert report.all_counts() == count_running(WORKLOAD, "entry-points").all_counts()


def test_the_wrong_proc_is_refused():
    run("-p", 1, wrapper=["unshare", "--pid", "--fork"]).assert_fails(1, "mount -t proc")


@pytest.mark.parametrize("replaced", [True, False])
def test_a_binary_that_is_replaced_or_deleted(tmp_path, replaced):
    program = copy_of(STATIC, tmp_path / "app")
    target = Target(program, "entry-points")
    program.unlink()
    if replaced:
        copy_of(SELF_CONTAINED, program)
    report = trace(target, "--json", "-").report()
    assert_entry_point_counts(report)
    assert report.process_names() == ["app"]


def test_a_thread_id_stands_for_its_process():
    target = Target(WORKLOAD, "threads")
    thread = (set(os.listdir(f"/proc/{target.pid}/task")) - {str(target.pid)}).pop()
    assert trace(target, "--json", "-", pid=thread).report()["pid"] == target.pid


@pytest.fixture
def two_workers(tmp_path):
    name = f"worker-{os.getpid()}"
    worker = copy_of(WORKLOAD, tmp_path / name)
    script = f"exec 3<&0; {worker} pairs 10 <&3 & {worker} pairs 20 <&3 & wait"
    target = Target("sh", "-c", script)
    read_until(target.process.stdout, "ready")
    target.name = name
    return target


def test_several_descendants_are_listed(two_workers):
    result = run("-p", two_workers.pid)
    result.assert_fails(1, "--exe", *(f"(pid {pid})" for pid in children(two_workers.pid)))


@pytest.mark.parametrize("under_pid", [True, False])
def test_exe_takes_every_match(two_workers, under_pid):
    scope = ["-p", two_workers.pid] if under_pid else []
    tracer = Tracer(*scope, "--exe", two_workers.name + "*", "--json", "-")
    tracer.expect("Tracing")
    two_workers.finish()
    report = tracer.result().report()
    assert report.process_names() == [two_workers.name] * 2
    assert report.counts("App.Counted") == (30, 30, 0, 0)


@pytest.mark.parametrize("engine", ["uprobe", "inline"])
def test_a_match_that_exits_during_the_attach_costs_the_others_nothing(tmp_path, engine):
    service = copy_of(WORKLOAD, tmp_path / f"service-{os.getpid()}")
    targets = [Target(service, "pairs", 7) for _ in range(4)]

    def run_for_a_moment():
        tracer.send_signal(signal.SIGCONT)
        time.sleep(0.001)
        tracer.send_signal(signal.SIGSTOP)
        os.waitpid(tracer.pid, os.WUNTRACED)
        return [target for target in targets if is_patched(target.pid)]

    # On a busy machine, one moment can be long enough for all the attaches.
    for _ in range(20):
        tracer = spawn(RCPROBE, "--engine", engine, "--exe", service, "--json", "-")
        attached = wait_for(run_for_a_moment)
        if attached != targets:
            break
        tracer.kill()
        wait_for(lambda: not any(is_patched(target.pid) for target in targets))
    assert attached != targets
    for target in set(targets) - set(attached):
        target.process.kill()
    tracer.send_signal(signal.SIGCONT)
    read_until(tracer.stderr, "Tracing")
    for target in attached:
        target.finish()
    pairs = 7 * len(attached)
    assert Result(tracer).report().counts("App.Counted") == (pairs, pairs, 0, 0)


def test_wait_follows_restarts(tmp_path):
    service = copy_of(WORKLOAD, tmp_path / f"service-{os.getpid()}")
    tracer = Tracer("--exe", service, "--wait", "--json", "-", until="Waiting")
    for pairs in (100, 23):
        target = Target(service, "pairs", pairs)
        tracer.expect(f"(pid {target.pid})")
        target.finish()
    report = tracer.result(signal.SIGTERM).report()
    assert report.counts("App.Counted")[:2] == (123, 123)
    assert len(report["processes"]) == 2


def test_wait_on_a_script_that_has_yet_to_start_its_service():
    script = spawn("sh", "-c", f"read go; {WORKLOAD} pairs 9; true", env={"PAUSE": "1"})
    tracer = Tracer("-p", script.pid, "--wait", "--json", "-", until="Waiting")
    script.stdin.write(b"\n")
    read_until(script.stdout, "ready")
    tracer.expect("Tracing")
    script.stdin.close()
    assert tracer.result().report().counts("App.Counted")[:2] == (9, 9)


@pytest.mark.parametrize("scenario", ["exec", "exec-from-thread"])
def test_an_exec_is_followed(scenario):
    target = Target(PROGRAMS / "workload-static-executable", scenario, "pairs", 55)
    tracer = Tracer("-p", target.pid, "--json", "-")
    target.go()
    read_until(target.process.stdout, "ready")
    tracer.expect("Tracing")
    target.finish()
    report = tracer.result().report()
    assert report.counts("App.Early")[:2] == (100, 100)
    assert report.counts("App.Counted")[:2] == (55, 55)
    report.assert_complete()


def test_calls_after_an_exec_are_never_charged_to_the_old_types():
    target = Target(SELF_CONTAINED, "exec", "pairs", 5000)
    tracer = Tracer("-p", target.pid, "--json", "-")
    tracer.suspend()
    target.finish()
    result = tracer.result(signal.SIGCONT)
    assert "App.Counted" not in result.report().types
    missed = re.search(r"at least ([\d,]+) calls just after an exec", result.stderr)
    assert int(missed[1].replace(",", "")) >= 10000


def test_a_start_that_is_not_over_is_not_taken_for_an_exec(kernel):
    target = spawn(WORKLOAD, "pairs", 77, env={"LD_PRELOAD": str(PROGRAMS / "slow_start.so")})
    read_until(target.stdout, "mapped")
    tracer = Tracer("-p", target.pid, "--json", "-", env=kernel)
    tracer.suspend()
    assert Result(target).status == 0
    report = tracer.result(signal.SIGCONT).report()
    report.assert_complete()
    assert report.counts("App.Counted")[:2] == (77, 77)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_no_probe_remains_and_the_target_runs_on(ending, kernel):
    target = Target(WORKLOAD, "pairs", 77)
    tracer = Tracer("-p", target.pid, "--json", "-", env=kernel)
    target.work()
    assert is_patched(target.pid)
    result = tracer.result(ending)
    if ending != signal.SIGKILL:
        assert result.report().counts("App.Counted") == (77, 77, 0, 0)
    wait_for(lambda: not is_patched(target.pid))
    target.finish()


def test_two_rcprobes_at_once_both_count_everything():
    target = Target(WORKLOAD, "pairs", 300)
    tracers = [Tracer("-p", target.pid, "--json", "-") for _ in range(2)]
    target.finish()
    for tracer in tracers:
        assert tracer.result().report().counts("App.Counted") == (300, 300, 0, 0)


PTRACE_CONT, PTRACE_SEIZE, PTRACE_O_TRACEEXIT, WAIT_ALL = 7, 0x4206, 0x40, 0x40000000


@pytest.mark.parametrize("options", [0, PTRACE_O_TRACEEXIT], ids=["memory gone", "memory there"])
def test_a_slow_exit_is_not_taken_for_that_of_the_main_thread(options):
    def ptrace(request, data):
        return ctypes.CDLL(None).ptrace(request, thread, None, ctypes.c_long(data))

    target = Target(HOST, "second-thread", PLUGIN)
    [thread] = {int(name) for name in os.listdir(f"/proc/{target.pid}/task")} - {target.pid}
    tracer = Tracer("-p", target.pid, "--json", "-", "-d", 1)
    # Its tracer keeps the thread from going, as a large heap or a busy machine would.
    assert ptrace(PTRACE_SEIZE, options) == 0
    target.go()
    try:
        wait_for(lambda: state_of(target.pid) == "Z")
        report = tracer.result().report()
    finally:
        while os.WIFSTOPPED(os.waitpid(thread, WAIT_ALL)[1]):
            ptrace(PTRACE_CONT, 0)
    report.assert_complete()


@pytest.mark.parametrize("path", ["./release/app", "current/app"])
def test_exe_takes_a_relative_path_or_one_through_a_link(path, tmp_path):
    target = Target(copy_of(WORKLOAD, tmp_path / "release/app"), "pairs", 1)
    (tmp_path / "current").symlink_to("release")
    assert f"(pid {target.pid})" in Tracer("--exe", path, cwd=tmp_path).stderr


def test_ctrl_z_does_not_leave_the_probes_in():
    tracer = Tracer("-p", Target(WORKLOAD, "pairs", 1).pid, "-d", "1")
    result = tracer.result(signal.SIGTSTP)
    assert result.status == 0 and "not suspending" in result.stderr
