"""What a busy service feels of a snapshot, beside gcore and fork; and a heap bigger than rcprobe.

A stall is the longest time between two steps of a thread that changes the heap every 0.2 ms.
"""

import json
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Iterator, NamedTuple

from measure import BUILD, RCPROBE, Workload, check

PROGRAM = BUILD / "programs/busy-cache"
MILLION = 1_000_000
LIMIT = 512 * MILLION


class Felt(NamedTuple):
    stall_ms: float
    step_us: float
    seconds: float


def start(entries: int, size: int) -> Workload:
    return Workload(entries, size, program=PROGRAM, go=False)


def ask(target: Workload, question: str) -> float:
    print(question, file=target.process.stdin, flush=True)
    return target.await_turn()


def is_copying(tracer: "subprocess.Popen[bytes]") -> bool:
    if tracer.poll() is not None:
        raise RuntimeError(f"rcprobe ended with status {tracer.returncode} before its copy did")
    return bool(Path(f"/proc/{tracer.pid}/task/{tracer.pid}/children").read_text())


def snapshot(target: Workload, mode: str) -> Felt:
    """rcprobe copies in a child process. What it does after that is of no interest here."""
    ask(target, "stall")
    with subprocess.Popen([RCPROBE, "heap", "-p", str(target.pid), "--snapshot", mode]) as tracer:
        while not is_copying(tracer):
            time.sleep(0.005)
        began = time.monotonic()
        ask(target, "work")
        while is_copying(tracer):
            time.sleep(0.02)
        seconds = time.monotonic() - began
        time.sleep(0.01)
        felt = Felt(ask(target, "stall"), ask(target, "work"), seconds)
        is_copying(tracer)
        tracer.kill()
    return felt


def gcore_stall(target: Workload) -> float:
    with tempfile.TemporaryDirectory(prefix="rcprobe-bench-", dir="/var/tmp") as directory:
        ask(target, "stall")
        subprocess.run(["gcore", "-o", f"{directory}/core", str(target.pid)], check=True,
                       capture_output=True)
        time.sleep(0.01)
        return ask(target, "stall")


def fork_stall(target: Workload) -> float:
    ask(target, "stall")
    ask(target, "fork")
    return ask(target, "stall")


def report_stalls(name: str, target: Workload, rounds: int, least_gain: float) -> None:
    ask(target, "work")
    time.sleep(0.5)
    alone = ask(target, "work")
    turns = [(snapshot(target, "stop"), snapshot(target, "auto")) for _ in range(rounds)]
    stopped = median(stop.stall_ms for stop, _ in turns)
    live = Felt(*(median(column) for column in zip(*(live for _, live in turns))))
    check(f"snapshot, {name}: stall, live", live.stall_ms, "ms")
    check(f"snapshot, {name}: stall, stopped", stopped, "ms")
    check(f"snapshot, {name}: stall, stopped to live", stopped / live.stall_ms, "x",
          at_least=least_gain)
    check(f"snapshot, {name}: stall, fork", fork_stall(target), "ms")
    check(f"snapshot, {name}: stall, gcore", gcore_stall(target), "ms")
    check(f"snapshot, {name}: the live copy takes", live.seconds, "s")
    check(f"snapshot, {name}: a step of the target, alone", alone, "us")
    check(f"snapshot, {name}: a step, during the copy", live.step_us, "us")


@contextmanager
def memory_group(limit: int) -> Iterator[Path]:
    """A cgroup. In version 1 it is below ours; version 2 allows none below one with processes."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    ours = [line.partition(":memory:")[2] for line in lines if ":memory:" in line]
    parent = f"/sys/fs/cgroup/memory{ours[0]}" if ours else "/sys/fs/cgroup"
    group = Path(tempfile.mkdtemp(prefix="rcprobe-bench-", dir=parent))
    try:
        (group / ("memory.limit_in_bytes" if ours else "memory.max")).write_text(str(limit))
        yield group
    finally:
        group.rmdir()


def report_limited(entries: int, size: int) -> None:
    with start(entries, size) as target, memory_group(LIMIT) as group:
        ask(target, "stall")
        began = time.monotonic()
        answer = json.loads(subprocess.check_output(
            ["sh", "-c", f'echo $$ > {group}/cgroup.procs && exec "$@"', "sh", str(RCPROBE),
             "leaks", "-p", str(target.pid), "--json", "-"]))
        seconds = time.monotonic() - began
        stall = ask(target, "stall")
    if answer["objects"] < 2 * entries or answer["leaks"]:
        raise RuntimeError(f"a wrong answer: {answer}")
    check("snapshot, rcprobe in 512 MB: the heap", answer["resident_bytes"] / 1e9, "GB",
          at_least=2)
    check("snapshot, rcprobe in 512 MB: its objects", answer["objects"] / MILLION, "M")
    check("snapshot, rcprobe in 512 MB: answer", seconds, "s")
    check("snapshot, rcprobe in 512 MB: stall", stall, "ms")


def report(rounds: int) -> None:
    with start(10 * MILLION, 0) as target:
        report_stalls("10 million objects", target, min(rounds, 5), least_gain=10)
    with start(5 * MILLION, 920) as target:
        report_stalls("5 GB", target, 1, least_gain=20)
    report_limited(2 * MILLION, 920)
