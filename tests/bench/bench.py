"""`make bench`: rcprobe beside bpftrace.

Each contender traces a workload of its own. They take short turns, and figures are medians
over the rounds, so that a machine whose speed drifts favours no one.
"""

import argparse
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles
from typing import Callable, Optional

import allocs
import blocks
import cheap
import cost
import heap
import history
import measure
import page
import pause
import production
import runtimes
import sites
import tasks
from measure import Tracer, Workload, check

PAIRS_PER_TURN = 50_000
STARTS = 5
BASELINE_SCRIPT = Path(__file__).resolve().parents[2] / "contrib/retains-by-name.bt"

Attach = Callable[[Workload], Tracer]


def bpftrace_counting(target: Workload) -> Tracer:
    probes = f"uprobe:{target.runtime}:swift_retain, uprobe:{target.runtime}:swift_release"
    script = f'BEGIN {{ printf("Tracing\\n"); }} {probes} /pid == {target.pid}/ {{ @ = count(); }}'
    return Tracer(["bpftrace", "-p", target.pid, "-e", script])


def bpftrace_naming(target: Workload) -> Tracer:
    return Tracer(["bpftrace", "-p", target.pid, BASELINE_SCRIPT, target.runtime, target.pid])


def rcprobe(target: Workload) -> Tracer:
    return Tracer([measure.RCPROBE, "-p", target.pid, "--engine", "uprobe"])


def inline(target: Workload) -> Tracer:
    return Tracer([measure.RCPROBE, "-p", target.pid, "--engine", "inline"])


CONTENDERS: dict[str, tuple[Optional[Attach], int]] = {
    "untraced": (None, 1),
    "bpftrace, only counting": (bpftrace_counting, 1),
    "bpftrace, reading names": (bpftrace_naming, 1),
    "rcprobe": (rcprobe, 1),
    "rcprobe, 5,000 types": (rcprobe, 5000),
    "rcprobe, 50,000 types": (rcprobe, 50000),
    "inline": (inline, 1),
}


def time_calls(rounds: int) -> dict[str, list[float]]:
    """Nanoseconds a call, for each round."""
    times: dict[str, list[float]] = {name: [] for name in CONTENDERS}
    with ExitStack() as stack:
        targets = {}
        for name, (attach, types) in CONTENDERS.items():
            targets[name] = stack.enter_context(Workload("timed", types, PAIRS_PER_TURN))
            if attach:
                stack.callback(attach(targets[name]).interrupt)
            targets[name].time()
        for _ in range(rounds):
            for name, target in targets.items():
                times[name].append(target.time())
    return times


def time_tracer(attach: Attach, types: int) -> dict[str, float]:
    """The medians of a few short runs; warnings are summed."""
    runs = []
    with Workload("timed", types, PAIRS_PER_TURN) as target:
        for _ in range(STARTS):
            tracer = attach(target)
            target.time()
            time.sleep(0.5)
            megabytes = tracer.megabytes()
            stop, output = tracer.interrupt()
            runs.append((tracer.start_seconds, stop, megabytes, output.count("rcprobe: warning")))
    starts, stops, sizes, warnings = zip(*runs)
    return dict(start=median(starts), stop=median(stops), size=median(sizes), lost=sum(warnings))


def report_counting(rounds: int) -> None:
    times = time_calls(rounds)

    print(f"\n{'':<26}{'ns a call':>10}{'quartiles':>12}{'start s':>9}{'stop s':>9}{'MB':>7}")
    tracers = {}
    for name, (attach, types) in CONTENDERS.items():
        low, middle, high = quantiles(times[name])
        row = f"{name:<26}{middle:>10.1f}{f'{low:.0f}-{high:.0f}':>12}"
        if attach:
            tracers[name] = time_tracer(attach, types)
            row += "{start:>9.3f}{stop:>9.3f}{size:>7.1f}".format(**tracers[name])
        print(row, flush=True)

    def added(name: str) -> float:
        return median(ours - base for ours, base in zip(times[name], times["untraced"]))

    def ratio(name: str, peer: str) -> float:
        return added(name) / added(peer)

    print()
    check("cost per event, to bpftrace only counting",
          ratio("rcprobe", "bpftrace, only counting"), "x", at_most=1.15)
    check("cheaper than bpftrace reading names",
          ratio("bpftrace, reading names", "rcprobe"), "x", at_least=1.4)
    check("from start to Tracing", tracers["rcprobe"]["start"], "s", at_most=0.3)
    check("from Ctrl-C to the report and the exit", tracers["rcprobe"]["stop"], "s", at_most=0.3)
    check("memory, with kernel maps", tracers["rcprobe"]["size"], "MB", at_most=50)
    for name in ("rcprobe, 5,000 types", "rcprobe, 50,000 types"):
        check(f"{name}: cost per event, to one type's", ratio(name, "rcprobe"), "x", 1.2)
        check(f"{name}: warnings of loss", tracers[name]["lost"], "", at_most=0)
    check("inline: added to each event", added("inline"), "ns", at_most=6)
    check("inline: cheaper than bpftrace reading names",
          ratio("bpftrace, reading names", "inline"), "x", at_least=300)


def main() -> None:
    parts = {"counting": report_counting, "cost": cost.report, "inline": cheap.report_inline,
             "production": production.report,
             "sample": cheap.report_sample, "sites": sites.report, "heap": heap.report,
             "pause": pause.report, "allocs": allocs.report, "page": page.report,
             "blocks": blocks.report, "tasks": tasks.report,
             "runtimes": runtimes.report, "history": history.report}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    print(measure.machine(), flush=True)
    for name, report in parts.items():
        if arguments.only in (None, name):
            report(arguments.rounds)
    if measure.missed:
        sys.exit("\nMissed:\n  " + "\n  ".join(measure.missed))


if __name__ == "__main__":
    main()
