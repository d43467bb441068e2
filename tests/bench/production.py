"""What each cheap mode costs two whole programs, to the same process untraced."""

import time
from statistics import median

from measure import BUILD, JSON_WORKLOAD, RCPROBE, Tracer, Workload, check

# With a type of which each makes few.
PROGRAMS = {"JSON": (JSON_WORKLOAD, "JSONEncoder"),
            "server": (BUILD / "programs/server", "Connection")}
INLINE = ["--engine", "inline"]
# In which each type's first 10,000 stacks are taken, and rcprobe reads debug information.
WARMING_SECONDS = 1
TIMED_SECONDS = 0.4


def turns_in(target: Workload, seconds: float) -> list[float]:
    end = time.monotonic() + seconds
    turns = [target.time()]
    while time.monotonic() < end:
        turns.append(target.time())
    return turns


def slowdown(target: Workload, flags: list[str]) -> tuple[float, float]:
    """Of the usual turn once it is warm, and of all turns until then."""
    before = turns_in(target, TIMED_SECONDS)
    tracer = Tracer([RCPROBE, *flags, "-p", target.pid])
    warming = turns_in(target, WARMING_SECONDS)
    traced = turns_in(target, TIMED_SECONDS)
    tracer.interrupt()
    untraced = median(before + turns_in(target, TIMED_SECONDS))
    return median(traced) / untraced, sum(warming) / len(warming) / untraced


def report(rounds: int) -> None:
    print()
    for name, (program, rare) in PROGRAMS.items():
        modes: dict[str, tuple[list[str], float]] = {
            "inline": (INLINE, 1.10), "inline --sites": ([*INLINE, "--sites"], 1.30),
            "inline --stacks": ([*INLINE, "--stacks"], 1.25),
            "inline history of a rare type": (["history", *INLINE, "--type", rare], 1.20),
            "sample --by own": (["sample", "--by", "own"], 1.03)}
        with Workload(program=program) as target:
            for label, (flags, most) in modes.items():
                runs = [slowdown(target, flags) for _ in range(rounds // 30 + 1)]
                check(f"{name}: {label}", median(run[0] for run in runs), "x", at_most=most)
                if flags != INLINE:
                    check("  in its first second", median(run[1] for run in runs), "x")
