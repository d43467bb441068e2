"""Starting workloads and tracers, and reading their time and memory."""

import os
import platform
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Iterator, Optional, Sequence

BUILD = Path(os.environ["RCPROBE_BUILD"])
RCPROBE = BUILD / "rcprobe"
WORKLOAD = BUILD / "programs/workload"

Process = subprocess.Popen[str]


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


@contextmanager
def paused(*arguments: object) -> Iterator[Process]:
    command = [str(word) for word in (WORKLOAD, *arguments)]
    with subprocess.Popen(command, env=os.environ | {"PAUSE": "1"}, text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        read_until(target.stdout, "ready")
        yield target


def work(target: Process) -> str:
    """Lets a paused workload run, and returns the line that it prints."""
    assert target.stdin
    print(file=target.stdin, flush=True)
    return read_until(target.stdout, "done").splitlines()[0]


def runtime_path(pid: int) -> str:
    found = re.search(r"/\S*libswiftCore\.so", Path(f"/proc/{pid}/maps").read_text())
    assert found
    return found[0]


class Tracer:
    def __init__(self, command: Sequence[object]) -> None:
        start = time.monotonic()
        self.process = subprocess.Popen([str(word) for word in command], text=True,
                                        stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        read_until(self.process.stdout, "Tracing")
        self.start_seconds = time.monotonic() - start

    def megabytes(self) -> float:
        """Peak resident memory, plus what the kernel says that the BPF maps and programs take."""
        proc = Path(f"/proc/{self.process.pid}")
        peak = re.findall(r"VmHWM:\s*(\d+)", (proc / "status").read_text())
        kernel = {
            identity: int(size)
            for info in (proc / "fdinfo").iterdir()
            for size, identity in re.findall(
                r"memlock:\s*(\d+)\n(\w+_id:.*)", info.read_text())
        }
        return (int(peak[0]) * 1024 + sum(kernel.values())) / 1e6

    def interrupt(self) -> tuple[float, str]:
        """Returns the seconds from Ctrl-C to the exit, which follows the report, and the output."""
        assert self.process.stdout
        start = time.monotonic()
        self.process.send_signal(signal.SIGINT)
        output = self.process.stdout.read()
        if self.process.wait():
            raise RuntimeError(output)
        return time.monotonic() - start, output
