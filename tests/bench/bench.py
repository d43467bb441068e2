"""`make bench`: rcprobe beside bpftrace. Contenders take turns, and each figure is a median."""

import argparse
import statistics
import time
from pathlib import Path
from typing import Callable, Optional

import measure
from measure import Tracer

PAIRS = 250_000
BASELINE_SCRIPT = Path(__file__).resolve().parents[2] / "contrib/retains-by-name.bt"

Attach = Optional[Callable[[int], Tracer]]


def bpftrace_counting(pid: int) -> Tracer:
    library = measure.runtime_path(pid)
    probes = f"uprobe:{library}:swift_retain, uprobe:{library}:swift_release"
    script = f'BEGIN {{ printf("Tracing\\n"); }} {probes} /pid == {pid}/ {{ @ = count(); }}'
    return Tracer(["bpftrace", "-p", pid, "-e", script])


def bpftrace_naming(pid: int) -> Tracer:
    return Tracer(["bpftrace", "-p", pid, BASELINE_SCRIPT, measure.runtime_path(pid), pid])


def rcprobe(pid: int) -> Tracer:
    return Tracer([measure.RCPROBE, "-p", pid])


def one_run(attach: Attach, types: int) -> dict[str, float]:
    with measure.paused("timed", types, PAIRS) as target:
        tracer = attach(target.pid) if attach else None
        figures = {"ns": float(measure.work(target))}
        if tracer:
            time.sleep(0.3)
            figures["start"] = tracer.start_seconds
            figures["megabytes"] = tracer.megabytes()
            figures["stop"], output = tracer.interrupt()
            figures["warnings"] = output.count("rcprobe: warning")
    return figures


def check(label: str, value: float, unit: str, at_most: float = 0, at_least: float = 0) -> None:
    target = f"at most {at_most:g}" if at_most else f"at least {at_least:g}" if at_least else ""
    met = value >= at_least and (not at_most or value <= at_most)
    verdict = f"{target}: {'met' if met else 'MISSED'}" if target else ""
    print(f"{label:<58}{value:>9.2f} {unit:<3} {verdict}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds

    contenders: dict[str, tuple[Attach, int]] = {
        "untraced": (None, 1),
        "bpftrace, only counting": (bpftrace_counting, 1),
        "bpftrace, reading names": (bpftrace_naming, 1),
        "rcprobe": (rcprobe, 1),
        "rcprobe, 5,000 types": (rcprobe, 5000),
        "rcprobe, 50,000 types": (rcprobe, 50000),
    }
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in contenders}
    print(measure.machine())
    for index in range(rounds):
        print(f"round {index + 1} of {rounds}", flush=True)
        for name, (attach, types) in contenders.items():
            runs[name].append(one_run(attach, types))

    def median(name: str, figure: str) -> float:
        return statistics.median(run[figure] for run in runs[name])

    def added(name: str) -> float:
        return median(name, "ns") - median("untraced", "ns")

    print(f"\n{'':<26}{'ns a call':>10}{'(range)':>14}{'start s':>9}{'stop s':>9}{'MB':>7}")
    for name, (attach, _) in contenders.items():
        times = [run["ns"] for run in runs[name]]
        row = f"{name:<26}{median(name, 'ns'):>10.0f}{f'{min(times):.0f}-{max(times):.0f}':>14}"
        if attach:
            row += f"{median(name, 'start'):>9.3f}{median(name, 'stop'):>9.3f}"
            row += f"{median(name, 'megabytes'):>7.1f}"
        print(row)

    print()
    ours = added("rcprobe")
    check("cost per event, to bpftrace only counting",
          ours / added("bpftrace, only counting"), "x", at_most=1.15)
    check("cheaper than bpftrace reading names",
          added("bpftrace, reading names") / ours, "x", at_least=1.4)
    check("from start to Tracing", median("rcprobe", "start"), "s", at_most=0.3)
    check("from Ctrl-C to the report", median("rcprobe", "stop"), "s", at_most=0.3)
    check("memory, with kernel maps", median("rcprobe", "megabytes"), "MB", at_most=50)
    for name in ("rcprobe, 5,000 types", "rcprobe, 50,000 types"):
        check(f"{name}: cost per event, to one type's", added(name) / ours, "x")
        check(f"{name}: warnings of loss", sum(run["warnings"] for run in runs[name]), "")


if __name__ == "__main__":
    main()
