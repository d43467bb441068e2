"""`rcprobe history`: what it costs beside plain counting, and that a long run loses nothing."""

import json
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from measure import BUILD, RCPROBE, Tracer, Workload, check

HISTORY = BUILD / "programs/history"
UNITS_PER_TURN = 10_000
EVENTS = 10_000_000
# Its alloc, two retains, three releases and its free.
EVENTS_PER_CONNECTION = 7

UPROBE = ["--engine", "uprobe"]
CONTENDERS: dict[str, list[str]] = {
    "count": UPROBE, "stacks": ["--stacks", *UPROBE],
    "outside": ["history", "--type", "Nothing", *UPROBE],
    "inside": ["history", "--type", "App.*", *UPROBE]}


def ratios(scenario: str, rounds: int) -> tuple[float, float]:
    """Of a type outside the filter to plain counting, and of one inside it to --stacks."""
    with ExitStack() as stack:
        targets = {}
        for name, flags in CONTENDERS.items():
            target = targets[name] = stack.enter_context(
                Workload(scenario, UNITS_PER_TURN, program=HISTORY))
            stack.callback(Tracer([RCPROBE, *flags, "-p", target.pid]).interrupt)
            target.time()
        time.sleep(0.5)  # for the verdict on the type
        turns = [{name: target.time() for name, target in targets.items()} for _ in range(rounds)]
    return (median(turn["outside"] / turn["count"] for turn in turns),
            median(turn["inside"] / turn["stacks"] for turn in turns))


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def report_long_run() -> None:
    turns = 10
    connections = EVENTS // EVENTS_PER_CONNECTION // turns + 1
    with tempfile.TemporaryDirectory() as directory, \
            Workload("timed-serving", connections, program=HISTORY) as target:
        recording, output = Path(directory, "run.rcp"), Path(directory, "run.json")
        tracer = Tracer([RCPROBE, "history", "-p", target.pid, "--type", "Connection",
                         "-o", recording, "--json", output, *UPROBE])
        memory = []
        for _ in range(turns):
            target.time()
            memory.append(peak_megabytes(tracer.process.pid))
        tracer.interrupt()
        live = json.loads(output.read_text())
        start = time.monotonic()
        again = subprocess.check_output([str(RCPROBE), "report", recording, "--json", "-"])
        seconds = time.monotonic() - start
        if json.loads(again) != live or live["survivors"]:
            raise RuntimeError("the history of a long run is wrong")
        check("history: events in a long run", live["events"] / 1e6, "M", at_least=EVENTS / 1e6)
        check("history: of those, lost", live["lost_events"] + live["untracked_events"], "",
              at_most=0)
        check("history: peak memory, buffers included", memory[-1], "MB")
        check("history: that, to the peak after a tenth of the run", memory[-1] / memory[0], "x",
              at_most=1.1)
        check("history: recorded for each event", recording.stat().st_size / live["events"], "B")
        check("history: `report` of that recording", seconds, "s")


def report(rounds: int) -> None:
    print()
    outside, inside = ratios("timed-pairs", rounds)
    check("history: retain or release outside the filter, to count", outside, "x", at_most=1.02)
    check("history: the same inside the filter, to --stacks", inside, "x")
    outside, inside = ratios("timed-lives", rounds)
    check("history: alloc, release and free outside it, to count", outside, "x")
    check("history: the same inside the filter, to --stacks", inside, "x")
    report_long_run()
