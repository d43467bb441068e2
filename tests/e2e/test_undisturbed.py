"""A traced program's blocking calls end as they would untraced: whole, and on time."""

import errno
import json
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (ARM64, HOST, PLUGIN, PROGRAMS, RCPROBE, SANITIZED, Result, Target, Tracer,
                     children, read_until, run, spawn, state_of, wait_for)

BLOCKING = PROGRAMS / "blocking"
# A call that began its timeout anew would be late by half of this or more. arm64 is emulated,
# and rcprobe must have started before the calls end.
SECONDS = 12 if ARM64 else 3
SLACK = SECONDS / 3

RESULTS = {
    **dict.fromkeys([
        "write-pipe", "write-unix", "write-tcp", "write-tty", "write-unix-patient",
        "write-tcp-filtered", "writev-pipe", "writev-tcp-patient", "sendto-unix", "sendmsg-tcp",
        "sendfile-tcp", "splice-tcp", "recv-unix", "recvmsg-tcp", "recvmsg-unix-patient"
    ], 1_000_000),
    **dict.fromkeys(["sendmmsg", "recvmmsg", "timed-waitall-tcp"], 1000),
    **dict.fromkeys([
        "timed-recv", "timed-read-tcp", "timed-recv-filtered", "timed-recv-filtered-late",
        "timed-write-full", "timed-accept", "sigtimedwait", "semtimedop"
    ], -errno.EAGAIN),
    **dict.fromkeys(
        ["epoll_pwait", "epoll_pwait2", "ppoll", "tty", "io_getevents", "io_pgetevents"], 0),
    # 1 stands for a short count, which is right for these.
    **dict.fromkeys(["timed-write", "handled-write", "reset-tcp"], 1),
    "peek-tcp": 2000,
    "timed-connect": -errno.EINPROGRESS,
    "io_uring_enter": -errno.ETIME,
    "handled-epoll": -errno.EINTR,
}
FRAGILE = {
    **dict.fromkeys(["recvmsg-control", "send-zerocopy", "sendmmsg-tcp"], 1_000_000),
    "connect-unix": -errno.EAGAIN,
    "read-vmin": 2,
    "read-lowat": 2000,
}
# An emulated tracer is too slow to watch forty threads, or to stop them within its time limit.
MANAGEABLE = ("write-pipe", "recvmsg-tcp", "timed-recv", "epoll_pwait",
              "handled-epoll") if ARM64 else tuple(RESULTS)
# Its seccomp filter kills for the poll that would wait for just the time left. Only a
# tracer that stays can end it on time.
LATE_UNATTENDED = "timed-recv-filtered-late"


def assert_undisturbed(output, names=tuple(RESULTS), late=None):
    right = RESULTS | FRAGILE
    rows = [line.split() for line in output.splitlines()]
    calls = {row[0]: (int(row[1]), float(row[2])) for row in rows if row and row[0] in right}
    assert {name: call[0] for name, call in calls.items()} == {n: right[n] for n in names}
    for name, (result, seconds) in calls.items():
        # The others end when a peer or a timer says, which started a little earlier.
        if result <= 0 and name != "handled-epoll":
            assert seconds >= SECONDS - 0.01, name
        # An emulated terminal takes seconds to pass on the bytes.
        is_late = name == late or (ARM64 and name == "write-tty")
        assert SECONDS - SLACK < seconds < SECONDS * (1 + is_late) + SLACK, name


def is_traced(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return any("TracerPid:\t0\n" not in (task / "status").read_text() for task in tasks)


def has_taken_its_signals(pid):
    """Until then, a signalled thread is runnable or stopped."""
    try:
        return all(state_of(task.name) == "S" for task in Path(f"/proc/{pid}/task").iterdir())
    except (FileNotFoundError, ProcessLookupError):
        return True


def switches(pid):
    return Path(f"/proc/{pid}/status").read_text().split("\nvoluntary_ctxt_switches:")[1]


def test_untraced():
    assert_undisturbed(Result(spawn(BLOCKING, SECONDS, "signals")).stdout)


@pytest.mark.parametrize("disturbance, mode", [
    ("signals", ["--engine", "uprobe"]),
    ("loads", ["--engine", "uprobe"]),
    ("signal", ["--engine", "inline"]),
    ("loads", ["sample"]),
    ("signals", ["leaks"]),
])
def test_under_a_command(disturbance, mode):
    result = run(*mode, "--", BLOCKING, SECONDS, disturbance, *MANAGEABLE)
    assert result.status == 0, result.stderr
    assert_undisturbed(result.stdout, MANAGEABLE)


def test_signals_that_wake_one_thread_and_go_to_another():
    result = run("leaks", "--", PROGRAMS / "storm")
    assert result.stdout.startswith("0 short writes, 0 wrong bytes"), result.stdout


def test_a_command_finishes_its_calls_after_kill_9():
    tracer = spawn(RCPROBE, "leaks", "--", BLOCKING, SECONDS, "signal", *MANAGEABLE)
    read_until(tracer.stdout, "signalled")
    [command] = children(tracer.pid)
    wait_for(lambda: has_taken_its_signals(command))
    tracer.kill()
    assert_undisturbed(Result(tracer).stdout, MANAGEABLE, late=LATE_UNATTENDED)


@pytest.mark.parametrize("disturbance", ["none", "orphaned"])
def test_heaps_taken_again_and_again(disturbance):
    target = Target(BLOCKING, SECONDS, disturbance)
    time.sleep(SECONDS / 2)
    end = time.monotonic() + SECONDS / 2 + 0.3
    statuses = []
    while not statuses or time.monotonic() < end:
        statuses.append(run("heap", "-p", target.pid).status)
    assert statuses[0] == 0
    assert_undisturbed(Result(target.process).stdout, late=LATE_UNATTENDED)


def test_a_blocked_thread_that_has_to_open_a_live_snapshot():
    """Each process has only that thread."""
    names = ("write-pipe", "recvmsg-tcp", "epoll_pwait", "ppoll", "timed-recv", "sigtimedwait")
    targets = [Target(BLOCKING, SECONDS, "none", name) for name in names]
    time.sleep(SECONDS / 2)
    for tracer in [spawn(RCPROBE, "heap", "-p", target.pid, "--snapshot", "live", "--no-follow")
                   for target in targets]:
        result = Result(tracer)
        assert result.status == 0, result.stderr
    for name, target in zip(names, targets):
        assert_undisturbed(Result(target.process).stdout, [name])


def test_a_thread_that_its_timeout_has_woken_but_that_has_not_run():
    target = Target(BLOCKING, SECONDS, "none", "kept-waiting")
    read_until(target.process.stdout, "woken")
    assert run("heap", "-p", target.pid).status == 0
    _, result, seconds = Result(target.process).stdout.split()
    assert int(result) == 0 and SECONDS <= float(seconds) < SECONDS + SLACK


def test_heap_killed_at_any_moment():
    target = Target(PROGRAMS / "storm", "quiet")
    start = time.monotonic()
    assert run("heap", "-p", target.pid).status == 0
    whole = time.monotonic() - start
    whole, steps = (whole, 10) if ARM64 else (min(whole, 0.02), 300)
    for step in range(steps):
        tracer = subprocess.Popen([RCPROBE, "heap", "-p", str(target.pid)],
                                  stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        time.sleep(whole * step / steps)
        tracer.kill()
        tracer.wait()
    assert Result(target.process).stdout == "0 short writes, 0 wrong bytes\n"


def test_heap_does_not_wake_a_writer():
    target = Target(BLOCKING, 100, "none", "write-pipe")
    wait_for(lambda: Path(f"/proc/{target.pid}/wchan").read_text().endswith("pipe_write"))
    time.sleep(0.5)
    before = switches(target.pid)
    assert run("heap", "-p", target.pid, program=SANITIZED).status == 0
    assert switches(target.pid) == before


@pytest.mark.parametrize("case", [MANAGEABLE, ["write-pipe"], ["epoll_pwait"]])
def test_an_inline_attach_and_detach(case):
    target = Target(BLOCKING, SECONDS, "none", *case)
    time.sleep(SECONDS / 2)
    result = run("--engine", "inline", "-d", "0.1", "-p", target.pid)
    assert result.status == 0, result.stderr
    assert not is_traced(target.pid)
    assert_undisturbed(Result(target.process).stdout, case, LATE_UNATTENDED)


def test_readers_of_one_socket_keep_their_timeouts():
    target = Target(BLOCKING, SECONDS, "none", "shared-socket")
    time.sleep(SECONDS / 10)
    assert run("--engine", "inline", "-d", "0.1", "-p", target.pid).status == 0
    assert Result(target.process).stdout.split()[1] == "16"


def test_heap_leaves_calls_that_cannot_be_restarted_asleep():
    target = Target(BLOCKING, SECONDS, "fragile")
    time.sleep(SECONDS / 2)
    assert run("heap", "-p", target.pid).status == 0
    assert_undisturbed(Result(target.process).stdout, FRAGILE)


@pytest.mark.parametrize("case", FRAGILE)
def test_inline_refuses_to_disturb_a_call(case):
    target = Target(BLOCKING, 1000, "fragile", case)
    wait_for(lambda: state_of(target.pid) == "S")
    run("--engine", "inline", "-d", "0.1", "-p", target.pid).assert_fails(1, "would disturb")
    assert not is_traced(target.pid) and not select.select([target.process.stdout], [], [], 0)[0]


def test_a_process_that_is_left_running_is_let_go_whole():
    tracer = Tracer("leaks", "--", "sh", "-c", f"{BLOCKING} {SECONDS} none &", until="Ctrl-C")
    result = tracer.result(signal.SIGINT)
    assert "is still running, and is not checked" in result.stderr
    assert_undisturbed(result.stdout, late=LATE_UNATTENDED)


def test_leaks_reads_forked_workers():
    target = Target(PROGRAMS / "siblings", "workers")
    whole = run("leaks", "-p", target.pid, "--json", "-")
    alone = run("leaks", "-p", target.pid, "--no-follow", "--json", "-")
    assert [process["pid"] for process in json.loads(whole.stdout)["processes"]] == [
        target.pid, *children(target.pid)
    ]
    assert len(json.loads(alone.stdout)["processes"]) == 1


@pytest.mark.parametrize("flags", [[], ["--exe", "host"]], ids=["pid", "exe"])
def test_a_child_in_its_parents_memory_has_no_heap_of_its_own(flags):
    """As that of posix_spawn is, until it execs."""
    target = Target(HOST, "spawning", PLUGIN)
    assert len(children(target.pid)) == 1
    answer = run("heap", "-p", target.pid, *flags, "--json", "-").answer(0)
    assert [process["pid"] for process in answer["processes"]] == [target.pid]


def test_reading_one_heap_holds_up_no_other_process():
    result = run("leaks", "--", PROGRAMS / "siblings", program=SANITIZED)
    assert result.status == 0, result.stderr
    assert int(result.stdout.splitlines()[0]) >= 10


def test_a_thread_that_leaves_just_before_its_process_does_not_cost_the_report():
    tracer = spawn(RCPROBE, "leaks", "--", PROGRAMS / "siblings", "thread",
                   env={"LD_PRELOAD": str(PROGRAMS / "slow_exits.so")})
    read_until(tracer.stderr, "waiting")
    result = Result(tracer)
    assert result.status == 0 and "No leak" in result.stdout, result.stderr
