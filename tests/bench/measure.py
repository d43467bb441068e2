"""Starting workloads and tracers, and reading their time and memory."""

import contextlib
import os
import platform
import re
import shutil
import signal
import subprocess
import tempfile
import time
from math import inf
from pathlib import Path
from typing import IO, Optional, Sequence

BUILD = Path(os.environ["RCPROBE_BUILD"])
RCPROBE = BUILD / "rcprobe"
WORKLOAD = BUILD / "programs/workload"
JSON_WORKLOAD = BUILD / "programs/json"

# The labels of the targets that were not met.
missed: list[str] = []


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{os.cpu_count()} x {model[1] if model else '?'}, Linux {platform.release()}"


def read_until(stream: Optional[IO[str]], pattern: str) -> str:
    assert stream
    text = ""
    for line in stream:
        text += line
        if re.match(pattern, line):
            return text
    raise RuntimeError(f"ended without {pattern!r}:\n{text}")


class Workload:
    """A program that times its own work on demand.

    Each has its own copy of the runtime, as the probes on one file slow each other down.
    """

    def __init__(self, *arguments: object, program: Path = WORKLOAD, go: bool = True) -> None:
        self.directory = tempfile.TemporaryDirectory(prefix="rcprobe-bench-")
        libraries = subprocess.check_output(["ldd", WORKLOAD], text=True)
        original = re.findall(r"/\S*libswiftCore\.so", libraries)[0]
        self.runtime = shutil.copy(original, self.directory.name)
        self.process = subprocess.Popen(
            [str(word) for word in (program, *arguments)],
            env=os.environ | {"PAUSE": "1", "LD_LIBRARY_PATH": self.directory.name},
            text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
        )
        self.pid = self.process.pid
        read_until(self.process.stdout, "ready")
        if go:
            print(file=self.process.stdin, flush=True)

    def start_turn(self) -> None:
        print(file=self.process.stdin, flush=True)

    def await_turn(self) -> float:
        return float(read_until(self.process.stdout, r"\d"))

    def time(self) -> float:
        self.start_turn()
        return self.await_turn()

    def __enter__(self) -> "Workload":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()
        self.directory.cleanup()


def kernel_bytes(pid: int) -> int:
    """What the kernel says that a process's BPF maps and programs take."""
    sizes = {}
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            for size, identity in re.findall(r"memlock:\s*(\d+)\n(\w+_id:.*)", info.read_text()):
                sizes[identity] = int(size)
    return sum(sizes.values())


class Tracer:
    def __init__(self, command: Sequence[object]) -> None:
        start = time.monotonic()
        self.process = subprocess.Popen([str(word) for word in command], text=True,
                                        stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.expect("Tracing")
        self.start_seconds = time.monotonic() - start

    def expect(self, pattern: str) -> None:
        read_until(self.process.stdout, pattern)

    def megabytes(self) -> float:
        """Peak resident memory, plus what the kernel says that the BPF maps and programs take."""
        proc = Path(f"/proc/{self.process.pid}")
        peak = re.findall(r"VmHWM:\s*(\d+)", (proc / "status").read_text())
        return (int(peak[0]) * 1024 + kernel_bytes(self.process.pid)) / 1e6

    def interrupt(self) -> tuple[float, str]:
        """Returns the seconds from Ctrl-C to the exit, which follows the report, and the output."""
        assert self.process.stdout
        start = time.monotonic()
        self.process.send_signal(signal.SIGINT)
        output = self.process.stdout.read()
        if self.process.wait():
            raise RuntimeError(output)
        return time.monotonic() - start, output


def check(label: str, value: float, unit: str,
          at_most: float = inf, at_least: float = -inf) -> None:
    line = f"{label:<56}{value:>9.3f} {unit:<3} "
    if (at_least, at_most) != (-inf, inf):
        bounds = {"at least": at_least, "at most": at_most}
        line += ", ".join(f"{name} {x:.3g}" for name, x in bounds.items() if abs(x) < inf)
        met = at_least <= value <= at_most
        line += ": met" if met else ": MISSED"
        if not met:
            missed.append(label)
    print(line.rstrip(), flush=True)
