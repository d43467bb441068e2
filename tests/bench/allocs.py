"""`allocs` and `copies` on whole programs, beside other heap profilers."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from cheap import slowdown
from measure import BUILD, JSON_WORKLOAD, Workload, check, read_until

PROGRAMS = {"JSON": JSON_WORKLOAD, "server": BUILD / "programs/server"}
JEMALLOC = "LD_PRELOAD=libjemalloc.so.2"
ENV = Path("/usr/bin/env")


def ratio(slower: Workload, plain: Workload, rounds: int) -> float:
    """For a profiler that must be there from the start, and so needs a process of its own."""
    slower.time()
    return median(slower.time() / plain.time() for _ in range(rounds))


def memleak_slowdown(target: Workload) -> float:
    """It compiles against a kernel's headers, and those of any release will do."""
    with tempfile.TemporaryDirectory() as directory:
        for part in [*Path("/usr/src").glob("linux-headers-*-amd64"),
                     *Path("/usr/src").glob("linux-headers-*-common")]:
            subprocess.run(["cp", "-rsn", f"{part}/.", directory], check=True)
        tool = subprocess.Popen(
            ["/usr/sbin/memleak-bpfcc", "-p", str(target.pid), "1"], text=True,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            env=os.environ | {"BCC_KERNEL_SOURCE": directory, "PYTHONUNBUFFERED": "1"})
        try:
            read_until(tool.stdout, r"\[.*\] Top")
            traced = target.time()
        finally:
            tool.send_signal(signal.SIGINT)
            tool.communicate()
    return traced / target.time()


def report_program(name: str, program: Path, rounds: int) -> None:
    with Workload(program=program) as target, tempfile.TemporaryDirectory() as directory:
        check(f"allocs: {name}", slowdown(target, rounds, "allocs"), "x", at_most=1.10)
        check(f"copies: {name}", slowdown(target, rounds, "copies"), "x", at_most=1.10)
        check(f"allocs --every 1: {name}", slowdown(target, 3, "allocs", "--every", 1), "x")
        with Workload("heaptrack", "-o", f"{directory}/run", program, program=ENV) as traced:
            check(f"heaptrack: {name}", ratio(traced, target, 3), "x")
        check(f"bcc's memleak: {name}", memleak_slowdown(target), "x")
    with (Workload(JEMALLOC, program, program=ENV) as plain,
          Workload(JEMALLOC, "MALLOC_CONF=prof:true", program, program=ENV) as profiled):
        check(f"allocs, under jemalloc: {name}", slowdown(plain, rounds, "allocs"), "x",
              at_most=1.10)
        check(f"jemalloc's profiler: {name}", ratio(profiled, plain, rounds), "x")


def report(rounds: int) -> None:
    for name, program in PROGRAMS.items():
        print()
        report_program(name, program, rounds // 10 + 1)
