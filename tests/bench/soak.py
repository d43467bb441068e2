"""Runs each engine as the systemd unit does, on a service that restarts, and watches for growth."""

import argparse
import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from measure import RCPROBE, WORKLOAD, check, kernel_bytes, machine

INTERVAL = 0.25
# malloc's heap settles by some 300 kB, in a step or two, over the first few hundred restarts.
MOST_GROWTH_KB = 512
# The last keeps symbols and lines too, and its service is a new file at each restart.
MODES = {
    "sample": ["sample"],
    "inline": ["count", "--engine", "inline"],
    "stacks": ["count", "--engine", "inline", "--stacks"],
    "uprobe": ["count", "--engine", "uprobe"],
    "sites": ["count", "--engine", "uprobe", "--sites"],
}
# These have no intervals and no metrics.
WHOLE_RUNS = {
    "history": ["history", "--engine", "inline", "--type", "App.*"],
    "allocs": ["allocs"],
    "copies": ["copies"],
}


@dataclass
class Reading:
    own_kb: float
    kernel_kb: float
    descriptors: int
    mappings: int


class Run:
    def __init__(self, mode: str, directory: Path) -> None:
        self.mode = mode
        self.program = directory / f"soak-{os.getpid()}-{mode}"
        self.metrics = directory / f"{mode}.prom"
        self.table = directory / f"{mode}.txt"
        self.counters: dict[str, float] = {}
        self.readings: list[Reading] = []
        self.starts = 0
        self.start_service()
        flags = WHOLE_RUNS.get(mode) or [*MODES[mode], "-i", str(INTERVAL),
                                         "--openmetrics", str(self.metrics)]
        if mode in WHOLE_RUNS:
            self.metrics.touch()
        with self.table.open("w") as table:
            self.tracer = subprocess.Popen(
                [str(RCPROBE), *flags, "--exe", self.program.name, "--wait", "--top", "1"],
                stdout=table, stderr=subprocess.STDOUT)

    def start_service(self) -> None:
        if not self.starts or self.mode == "sites":
            self.program.unlink(missing_ok=True)
            shutil.copy(WORKLOAD, self.program)
        self.service = subprocess.Popen([self.program, "steady"])
        self.starts += 1

    def stop_service(self) -> None:
        self.service.kill()
        self.service.wait()

    def read(self) -> None:
        if self.tracer.poll() is not None:
            raise RuntimeError(f"{self.mode} ended: {self.table.read_text()[-1000:]}")
        counters = {series: float(value) for series, value in re.findall(
            r"^(\w+_total\{.*\}) (\S+)$", self.metrics.read_text(), re.MULTILINE)}
        for series, before in self.counters.items():
            if counters[series] < before:
                raise RuntimeError(f"{series} fell from {before} to {counters[series]}")
        self.counters = counters
        proc = Path(f"/proc/{self.tracer.pid}")
        # Pages of files come and go with the page cache.
        own = re.findall(r"(?:RssAnon|RssShmem|VmSwap):\s*(\d+)", (proc / "status").read_text())
        self.readings.append(Reading(
            sum(map(int, own)), kernel_bytes(self.tracer.pid) / 1024, len(os.listdir(proc / "fd")),
            len((proc / "maps").read_text().splitlines())))

    def stop(self) -> None:
        self.tracer.send_signal(signal.SIGINT)
        self.tracer.wait()
        self.stop_service()

    def judge(self) -> bool:
        """Compares the medians of the second tenth of the run and of the last."""
        tenth = max(1, len(self.readings) // 10)
        intervals = len(re.findall(r"^From ", self.table.read_text(), re.MULTILINE))
        traced = (len(re.findall(r"^Tracing ", self.table.read_text(), re.MULTILINE))
                  if self.mode in WHOLE_RUNS
                  else self.counters[f'rcprobe_processes_total{{service="{self.mode}"}}'])
        print(f"\n{self.mode}: {intervals:,} intervals, {traced:.0f} of {self.starts} starts seen")
        flat = traced >= self.starts - 1  # the last may have had no time
        for field, label, unit, most in [
            ("own_kb", "own memory", "kB", MOST_GROWTH_KB),
            ("kernel_kb", "BPF maps and programs", "kB", MOST_GROWTH_KB),
            ("descriptors", "open files", "", 0),
            ("mappings", "mappings", "", 2),
        ]:
            early, late = (sorted(getattr(reading, field) for reading in part)[tenth // 2]
                           for part in (self.readings[tenth:2 * tenth], self.readings[-tenth:]))
            check(f"  growth of {label}, from {early:,.0f}", late - early, unit, at_most=most)
            flat &= late - early <= most
        return flat


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--restart", type=float, default=10, help="seconds between restarts")
    parser.add_argument("--mode", action="append", choices=[*MODES, *WHOLE_RUNS])
    options = parser.parse_args()
    print(f"{machine()}: {options.minutes:g} minutes, a restart every {options.restart:g} s")
    with tempfile.TemporaryDirectory(prefix="rcprobe-soak-") as directory:
        runs = [Run(mode, Path(directory)) for mode in options.mode or MODES | WHOLE_RUNS]
        end = time.monotonic() + 60 * options.minutes
        try:
            while not all(run.metrics.exists() or run.tracer.poll() for run in runs):
                time.sleep(INTERVAL)
            for run in itertools.takewhile(lambda _: time.monotonic() < end, itertools.cycle(runs)):
                time.sleep(options.restart / len(runs))
                run.read()
                run.stop_service()
                run.start_service()
        finally:
            for run in runs:
                run.stop()
        return 0 if all([run.judge() for run in runs]) else 1


if __name__ == "__main__":
    sys.exit(main())
