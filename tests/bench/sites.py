"""What sites and stacks add to each event, and how reporting grows with the number of stacks."""

import subprocess
import tempfile
import time
from contextlib import ExitStack
from statistics import median
from typing import Callable, Optional

from measure import BUILD, RCPROBE, Tracer, Workload, check

SITES = BUILD / "programs/sites-framed"
DEPTHS = (0, 20)

Attach = Optional[Callable[[Workload], Tracer]]


def rcprobe(*flags: str) -> Attach:
    return lambda target: Tracer([RCPROBE, "-p", target.pid, *flags])


def bpftrace(target: Workload) -> Tracer:
    probes = f"uprobe:{target.runtime}:swift_retain, uprobe:{target.runtime}:swift_release"
    action = f"/pid == {target.pid}/ {{ @[ustack] = count(); }} END {{ clear(@); }}"
    return Tracer(["bpftrace", "-p", target.pid, "-e",
                   f'BEGIN {{ printf("Tracing\\n"); }} {probes} {action}'])


def added(contenders: dict[str, Attach], depth: int, rounds: int) -> dict[str, float]:
    """Median nanoseconds that each adds to a call, in turns with an untraced workload."""
    with ExitStack() as stack:
        targets = {}
        for name, attach in (contenders | {"untraced": None}).items():
            targets[name] = stack.enter_context(Workload("timed", depth, program=SITES))
            if attach:
                stack.callback(attach(targets[name]).interrupt)
            targets[name].time()
        turns = [{name: target.time() for name, target in targets.items()} for _ in range(rounds)]
    return {name: median(turn[name] - turn["untraced"] for turn in turns) for name in contenders}


def report_events(rounds: int) -> None:
    uprobe, inline = ("--engine", "uprobe"), ("--engine", "inline")
    cost = added({"uprobe": rcprobe(*uprobe), "uprobe sites": rcprobe(*uprobe, "--sites"),
                  "inline": rcprobe(*inline), "inline sites": rcprobe(*inline, "--sites")},
                 0, rounds)
    check("--sites: added to the uprobe engine's cost",
          100 * (cost["uprobe sites"] / cost["uprobe"] - 1), "%", at_most=20)
    check("--sites: added to the inline engine's cost",
          cost["inline sites"] - cost["inline"], "ns", at_most=4)
    for depth in DEPTHS:
        cost = added({"ours": rcprobe(*uprobe, "--stacks"), "bpftrace": bpftrace}, depth, rounds)
        check(f"--stacks, {depth} more frames: to bpftrace's ustack",
              cost["ours"] / cost["bpftrace"], "x", at_most=1)


def reporting_seconds(stacks: int) -> tuple[float, float]:
    """From the target's exit to rcprobe's, and of `report`; both with the table and a picture."""
    with tempfile.TemporaryDirectory() as directory:
        picture = ["--flamegraph", f"{directory}/graph.svg"]
        recording = f"{directory}/run.rcp"
        # A path has one stack for its retain and one for its release.
        with Workload("paths", stacks // 2, program=SITES, go=False) as target:
            tracer = Tracer([RCPROBE, "-p", target.pid, "--stacks", "-o", recording, "-i", "1h",
                             "--engine", "uprobe", "--max-stacks", 2 * stacks, *picture])
        start = time.monotonic()
        output = tracer.process.communicate()[0]
        live = time.monotonic() - start
        if tracer.process.returncode or "warning" in output:
            raise RuntimeError(output)
        start = time.monotonic()
        subprocess.run([str(RCPROBE), "report", recording, *picture], check=True,
                       capture_output=True)
        return live, time.monotonic() - start


def writing_seconds(form: str, stacks: int) -> float:
    """The CPU time to write made-up stacks of 20 frames that share next to nothing."""
    command = [str(word) for word in (BUILD / "programs/made-up", form, stacks, "timed")]
    return float(subprocess.run(command, check=True, stdout=subprocess.DEVNULL,
                                stderr=subprocess.PIPE).stderr)


def report_exports() -> None:
    for form in ("folded", "pprof"):
        few, many = (median(writing_seconds(form, stacks) for _ in range(3))
                     for stacks in (100_000, 1_000_000))
        check(f"--{form} of 100,000 stacks: CPU time", few, "s", at_most=2)
        check(f"--{form} of ten times as many", many / few, "x", at_most=12)


def report(rounds: int) -> None:
    print()
    report_events(rounds)
    few, many = ([median(column) for column in zip(*(reporting_seconds(stacks) for _ in range(3)))]
                 for stacks in (100_000, 1_000_000))
    for name, short, long in zip(("a live run's report", "`report`"), few, many):
        check(f"{name} of 100,000 stacks", short, "s", at_most=2)
        check(f"{name} of ten times as many", long / short, "x", at_most=12)
    report_exports()
