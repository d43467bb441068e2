"""What the default engine costs a busy program, and whether each engine's printed cost is true."""

import json
import re
import tempfile
import time
from pathlib import Path
from statistics import median

from measure import JSON_WORKLOAD, RCPROBE, Tracer, Workload, check

SECONDS = 3
LEAST_MEASURABLE_SLOWDOWN = 1.15
TOLERANCE = 1.5
INLINE = ["--engine", "inline"]
UPROBE = ["--engine", "uprobe"]


def work_for(target: Workload, seconds: float) -> tuple[int, float]:
    """The turns of work that the target did in about that time, and the CPU seconds they took."""
    def cpu_seconds() -> float:
        return int(Path(f"/proc/{target.pid}/schedstat").read_text().split()[0]) / 1e9

    end, before, turns = time.monotonic() + seconds, cpu_seconds(), 0
    while time.monotonic() < end:
        target.time()
        turns += 1
    return turns, cpu_seconds() - before


def untraced_turn(target: Workload) -> float:
    turns, seconds = work_for(target, 1)
    return seconds / turns


def printed_slowdown(output: str) -> tuple[float, bool]:
    """The figure in the report's last line, and whether it is given as a floor."""
    line = re.findall(r"Probe cost: .*", output)[-1]
    if times := re.search(r"([\d.]+) times( or more)?", line):
        return float(times[1]), bool(times[2])
    return 1 / (1 - float(re.findall(r"([\d.]+)%", line)[0]) / 100), False


def compare(target: Workload, flags: list[str]) -> tuple[float, float, bool, float]:
    """The measured slowdown; the printed one and whether it is a floor; printed to added time."""
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        before = untraced_turn(target)
        tracer = Tracer([RCPROBE, *flags, "-p", target.pid, "--json", file.name])
        turns, seconds = work_for(target, SECONDS)
        output = tracer.interrupt()[1]
        own = turns * (before + untraced_turn(target)) / 2
        overhead = json.loads(Path(file.name).read_text())["overhead"]
    printed = overhead["probe_s"]
    # A history has its cost only in the JSON.
    if flags[:1] == ["history"]:
        output = f"Probe cost: {100 * printed / overhead['target_cpu_s']:f}%"
    return seconds / own, *printed_slowdown(output), printed / (seconds - own)


def check_truth(label: str, target: Workload, flags: list[str], rounds: int) -> float:
    runs = [compare(target, flags) for _ in range(rounds)]
    measured, printed, floor, added = (median(column) for column in zip(*runs))
    check(f"{label}: slowdown", measured, "x")
    if floor:
        check(f"{label}: printed floor, to that", printed / measured, "x", at_most=TOLERANCE)
    else:
        check(f"{label}: printed, to that", printed / measured, "x", TOLERANCE, 1 / TOLERANCE)
    # The time added by less is the difference of two noisy numbers, and can even be negative.
    if measured >= LEAST_MEASURABLE_SLOWDOWN:
        check(f"{label}: printed seconds, to those added", added, "x", TOLERANCE, 1 / TOLERANCE)
    return float(measured)


def handover_milliseconds(target: Workload) -> float:
    """From the moment that an idle target gets busy."""
    tracer = Tracer([RCPROBE, "-p", target.pid])
    time.sleep(0.2)
    start = time.monotonic()
    target.start_turn()
    tracer.expect("Uprobes are too slow")
    taken = time.monotonic() - start
    target.await_turn()
    tracer.interrupt()
    return 1000 * taken


def report(rounds: int) -> None:
    print()
    rounds = rounds // 15 + 1
    with Workload(program=JSON_WORKLOAD) as target:
        default = check_truth("no flags", target, [], rounds)
        check(f"no flags: JSON round trips over {SECONDS} s", default, "x", at_most=1.3)
        check("no flags: from busy to handed over",
              median(handover_milliseconds(target) for _ in range(rounds)), "ms", at_most=100)
        for flags in (["--sites"], INLINE, [*INLINE, "--sites"], [*INLINE, "--stacks"],
                      ["history", "--type", "JSONEncoder", *INLINE]):
            check_truth(" ".join(flags), target, flags, rounds)
        for flags in (UPROBE, [*UPROBE, "--sites"]):
            check_truth(" ".join(flags), target, flags, 1)
    with Workload("timed-diluted", 100_000) as target:
        for flags in (UPROBE, [*UPROBE, "--sites"], [*UPROBE, "--stacks"]):
            check_truth("lighter, " + " ".join(flags), target, flags, rounds // 2 + 1)
