"""`rcprobe leaks` on big heaps, beside the last release, gcore and heaptrack.

A pause is the longest gap that a thread of the target sees between wake-ups 0.2 ms apart.
"""

import ctypes
import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Callable, NamedTuple

from measure import BUILD, RCPROBE, Workload, check
from pause import LIMIT, memory_group

PROGRAM = BUILD / "programs/heap"
BASELINE = BUILD / "baseline/build/rcprobe"
MILLION = 1_000_000
LEAKED_RINGS = 100
MOST_ROUNDS = 5


class Run(NamedTuple):
    seconds: float
    peak_bytes: int
    output: str
    cpu_seconds: float


class Figures(NamedTuple):
    pause_ms: float
    seconds: float
    copy_bytes: int
    extra_per_object: float
    baseline_seconds: float


def run(*command: object, status: int = 0) -> Run:
    # A child's peak memory starts as ours, so forget that.
    Path("/proc/self/clear_refs").write_text("5")
    start = time.monotonic()
    with subprocess.Popen([str(word) for word in command], text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        output = process.stdout.read()
        _, code, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(code) != status:
        raise RuntimeError(f"{command} ended with {code:#x}:\n{output}")
    return Run(time.monotonic() - start, usage.ru_maxrss * 1024, output,
               usage.ru_utime + usage.ru_stime)


def find_leaks(objects: int, rings: int, *target: object, program: Path = RCPROBE) -> Run:
    result = run(program, "leaks", "--json", "-", *target, status=3 if rings else 0)
    report = json.loads(result.output)
    if report["objects"] < objects or sum(leak["count"] for leak in report["leaks"]) != rings:
        raise RuntimeError(f"a wrong answer:\n{result.output}")
    return result


def start(scenario: str, objects: int) -> Workload:
    target = Workload(scenario, objects, "timed", program=PROGRAM)
    target.time()
    return target


def with_pause(target: Workload, work: Callable[[], Run]) -> tuple[float, Run]:
    target.time()
    result = work()
    return target.time(), result


def snapshots(target: Workload, objects: int, rings: int, rounds: int) -> Figures:
    status = Path(f"/proc/{target.pid}/status").read_text()
    copy = int(re.findall(r"RssAnon:\s*(\d+)", status)[0]) * 1024
    runs, baseline = [], []
    for _ in range(rounds):
        runs.append(with_pause(target, lambda: find_leaks(objects, rings, "-p", target.pid)))
        baseline.append(find_leaks(objects, rings, "-p", target.pid, program=BASELINE).seconds)
    return Figures(median(pause for pause, _ in runs), median(one.seconds for _, one in runs), copy,
                   (max(one.peak_bytes for _, one in runs) - copy) / objects, median(baseline))


def gcore_pause(target: Workload) -> float:
    with tempfile.TemporaryDirectory(prefix="rcprobe-bench-") as directory:
        return with_pause(target, lambda: run("gcore", "-o", f"{directory}/core", target.pid))[0]


def memcpy_ms(size: int) -> float:
    source, destination = (bytearray(b"x") * size for _ in range(2))
    views = [(ctypes.c_char * size).from_buffer(buffer) for buffer in (destination, source)]
    times = []
    for _ in range(3):
        begin = time.monotonic()
        ctypes.memmove(views[0], views[1], size)
        times.append((time.monotonic() - begin) * 1000)
    return median(times)


def report_snapshots(rounds: int) -> None:
    with start("tangle", MILLION) as target:
        small = snapshots(target, MILLION, LEAKED_RINGS, rounds)
        small_gcore = gcore_pause(target)
    with start("tangle", 10 * MILLION) as target:
        big = snapshots(target, 10 * MILLION, LEAKED_RINGS, min(rounds, 3))
        big_gcore = gcore_pause(target)
    with start("list", 10 * MILLION) as target:
        chain = snapshots(target, 10 * MILLION, 0, 1)

    print(f"\n{'':<26}{'copy MB':>9}{'pause ms':>10}{'gcore ms':>10}{'answer s':>10}"
          f"{'last release s':>16}")
    for name, figures, gcore in (("1 million objects", small, f"{small_gcore:.0f}"),
                                 ("10 million objects", big, f"{big_gcore:.0f}"),
                                 ("a list of 10 million", chain, "")):
        print(f"{name:<26}{figures.copy_bytes / 1e6:>9.0f}{figures.pause_ms:>10.1f}{gcore:>10}"
              f"{figures.seconds:>10.2f}{figures.baseline_seconds:>16.2f}")
    print()
    check("heap, 1 million: pause", small.pause_ms, "ms", at_most=50)
    check("heap, 1 million: answer", small.seconds, "s", at_most=2)
    check("heap, 1 million: memory beyond the copy, per object", small.extra_per_object, "B", 150)
    check("heap, 1 million: pause shorter than gcore's", small_gcore / small.pause_ms, "x")
    check("heap, 10 million: pause, to 1 million's", big.pause_ms / small.pause_ms, "x", 15)
    check("heap, 10 million: answer, to 1 million's", big.seconds / small.seconds, "x", 12)
    check("heap, 10 million: answer, to the last release's",
          big.seconds / big.baseline_seconds, "x", at_most=1 / 3)
    check("heap, 10 million: memory beyond the copy, per object", big.extra_per_object, "B", 150)
    check("heap, 10 million: pause, to a memcpy of the target",
          big.pause_ms / memcpy_ms(big.copy_bytes), "x", at_most=5)


def report_dictionary(rounds: int) -> None:
    """Entries are met in the order of their hashes, so each is a miss in the cache."""
    sizes = (MILLION // 10, MILLION)
    with (Workload("dictionary", sizes[0], program=PROGRAM, go=False) as small,
          Workload("dictionary", sizes[1], program=PROGRAM, go=False) as big):
        turns = [[find_leaks(3 * keys, 0, "-p", target.pid).cpu_seconds
                  for keys, target in zip(sizes, (small, big))] for _ in range(rounds)]
    few, many = (median(column) for column in zip(*turns))
    check("heap, a dictionary of 100,000 keys: CPU time", few, "s")
    check("heap, a dictionary of ten times as many", many / few, "x", at_most=12)


def report_small_objects_in_little_memory() -> None:
    """Here the graph outgrows the limit too, and a search reads it in no order."""
    keys = 2 * MILLION
    with Workload("dictionary", keys, program=PROGRAM, go=False) as target, \
            memory_group(LIMIT) as group:
        result = run("sh", "-c", f'echo $$ > {group}/cgroup.procs && exec "$@"', "sh", RCPROBE,
                     "leaks", "--json", "-", "-p", target.pid)
    if json.loads(result.output)["objects"] < 3 * keys:
        raise RuntimeError(f"a wrong answer:\n{result.output}")
    check("heap, 6 million small objects, rcprobe in 512 MB: answer", result.seconds, "s")


def report_nodes(rounds: int) -> None:
    """A list of objects and one of plain blocks, beside the last release on those objects."""
    with (Workload("list", MILLION, program=PROGRAM, go=False) as objects,
          Workload("list", MILLION, program=BUILD / "programs/lost-blocks", go=False) as blocks):
        turns = [[run(program, "heap", "--json", "-", "-p", target.pid) for program, target in
                  ((BASELINE, objects), (RCPROBE, objects), (RCPROBE, blocks))]
                 for _ in range(rounds)]
    for column, name, key in ((1, "objects", "types"), (2, "blocks", "blocks")):
        if sum(row["count"] for row in json.loads(turns[0][column].output)[key]) < MILLION:
            raise RuntimeError(f"a wrong answer:\n{turns[0][column].output}")
        check(f"heap, a million {name}: CPU time, to the last release's",
              median(turn[column].cpu_seconds / turn[0].cpu_seconds for turn in turns), "x", 1.25)
        check(f"heap, a million {name}: memory, to the last release's",
              median(turn[column].peak_bytes / turn[0].peak_bytes for turn in turns), "x", 1.25)


def report_heaptrack(rounds: int) -> None:
    """heaptrack must start the program, so both check it at its exit."""
    command = (PROGRAM, "tangle", MILLION)
    alone = median(run(*command).seconds for _ in range(rounds))
    ours = [find_leaks(MILLION, LEAKED_RINGS, "--", *command) for _ in range(rounds)]
    found = json.loads(ours[0].output)["leaks"][0]
    with tempfile.TemporaryDirectory(prefix="rcprobe-bench-") as directory:
        recording = median(run("heaptrack", "-o", f"{directory}/trace", *command).seconds
                           for _ in range(min(rounds, 3)))
        reading = run("heaptrack_print", "--print-leaks", "1", next(Path(directory).iterdir()))
    claimed = re.findall(r"total memory leaked: (\S+)", reading.output)[0]

    print(f"\nA program of {alone:.2f} s leaks {LEAKED_RINGS} rings among a million live objects.")
    print(f"heaptrack: {recording + reading.seconds:.2f} s to its answer, with the program "
          f"{recording / alone:.1f} times as slow: {claimed} leaked")
    print(f"rcprobe: {median(one.seconds for one in ours):.2f} s to its answer, with nothing in "
          f"the program: {found['count']} x {' -> '.join(found['fields'])}, {found['bytes']} bytes")


def report(rounds: int) -> None:
    report_snapshots(min(rounds, MOST_ROUNDS))
    report_dictionary(min(rounds, MOST_ROUNDS))
    report_small_objects_in_little_memory()
    report_nodes(min(rounds, MOST_ROUNDS))
    report_heaptrack(min(rounds, MOST_ROUNDS))
