"""What an event costs in each of the other runtimes, beside Swift's in the same rounds."""

from contextlib import ExitStack
from statistics import median

from measure import BUILD, RCPROBE, Tracer, Workload, check

PAIRS_PER_TURN = 50_000  # as in the programs
PROGRAMS = {"GObject": "gobject", "GStreamer": "mini", "GNUstep": "objc", "objc_retain": "arc"}
INLINE_TURNS = 5


def added(target: Workload, engine: str) -> float:
    """One process, traced and untraced in turn: two would differ by their memory layouts."""
    turns = INLINE_TURNS if engine == "inline" else 1
    untraced = min(target.time() for _ in range(turns))
    tracer = Tracer([RCPROBE, "-p", target.pid, "--engine", engine])
    traced = min(target.time() for _ in range(turns))
    tracer.interrupt()
    return traced - untraced


def report(rounds: int) -> None:
    with ExitStack() as stack:
        targets = {"Swift": stack.enter_context(Workload("timed", 1, PAIRS_PER_TURN))}
        for name, program in PROGRAMS.items():
            path = BUILD / "programs/runtimes" / program
            targets[name] = stack.enter_context(Workload(f"{program}_timed", program=path))
        for engine in ("uprobe", "inline"):
            times = [{name: added(target, engine) for name, target in targets.items()}
                     for _ in range(rounds // 3 + 1)]
            print()
            check(f"{engine}: Swift, added to each event",
                  median(turn["Swift"] for turn in times), "ns")
            for name in PROGRAMS:
                if engine == "uprobe":
                    check(f"uprobe: {name}, cost per event to Swift's",
                          median(turn[name] / turn["Swift"] for turn in times), "x", 1.15)
                else:  # a ratio of a few nanoseconds would show only the noise
                    check(f"inline: {name}, added to each event",
                          median(turn[name] for turn in times), "ns", at_most=6)
