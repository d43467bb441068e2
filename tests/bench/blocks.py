"""`rcprobe heap` beside heaptrack, on memory that is in plain blocks: what each says, at what cost.

heaptrack must start the program and watch each allocation, so both read it at its exit.
"""

import json
import re
import tempfile
from pathlib import Path
from statistics import median
from typing import Any, Callable

from heap import run
from measure import BUILD, RCPROBE, check

PROGRAM = BUILD / "programs/cache-service"
WORK = "serve=3000000"
MOST_ROUNDS = 3

Answer = Callable[[dict[str, Any]], tuple[int, str]]


def biggest_holder(heap: dict[str, Any]) -> tuple[int, str]:
    return heap["holders"][0]["bytes"], heap["holders"][0]["path"]["text"]


def most_lost(heap: dict[str, Any]) -> tuple[int, str]:
    return heap["lost"][0]["bytes"], "{count:,} x {name}, lost".format(**heap["lost"][0])


def heaptrack_answer(directory: str) -> tuple[float, str]:
    """Its first leak, with the innermost line of the program. It calls all that is left a leak."""
    reading = run("heaptrack_print", "--print-leaks=1", "--print-peaks=0", "--print-allocators=0",
                  "--print-temporary=0", next(Path(directory).iterdir()))
    amount = re.findall(r"^(\S+ leaked) over", reading.output, re.MULTILINE)[0]
    lines = re.findall(r"main\.swift:[1-9]\d*", reading.output)
    return reading.seconds, f"{amount}, allocated at {lines[0] if lines else 'no line'}"


def compare(title: str, step: str, planted: int, answer: Answer, rounds: int) -> None:
    command = (PROGRAM, step, WORK)
    with tempfile.TemporaryDirectory(prefix="rcprobe-bench-") as directory:
        turns = [(run(*command), run(RCPROBE, "heap", "--json", "-", "--", *command),
                  run("heaptrack", "-o", f"{directory}/trace", *command)) for _ in range(rounds)]
        reading, theirs = heaptrack_answer(directory)
    alone, ours, tracked = (median(one.seconds for one in column) for column in zip(*turns))
    found, text = answer(json.loads(turns[0][1].output))

    print(f"\n{title}, in a program of {alone:.2f} s.")
    print(f"heaptrack: {tracked / alone:.1f} times as long, and {reading:.2f} s more to read: "
          f"{theirs}")
    print(f"rcprobe: {ours / alone:.2f} times as long, with its answer: "
          f"{found / 1e6:.1f} MB, {text}")
    check(f"{title}: bytes found, to those planted", found / planted, "x", 1.02, 0.98)
    check(f"{title}: answer sooner than heaptrack's", (tracked + reading) / ours, "x", at_least=1)


def report(rounds: int) -> None:
    rounds = min(rounds, MOST_ROUNDS)
    compare("a Data cache", "cache=1000", 64_000_000, biggest_holder, rounds)
    compare("lost pointers", "pointers=10000", 10_000_000, most_lost, rounds)
