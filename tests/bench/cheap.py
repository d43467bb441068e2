"""The inline engine and the sampler on whole programs, each beside the same program untraced."""

import json
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from measure import JSON_WORKLOAD, RCPROBE, Tracer, Workload, check

INLINE = ["--engine", "inline"]
PAIRS_PER_THREAD = 2_000_000
SAMPLE_SECONDS = 8
SWIFT_SOURCES = sorted(Path(__file__).resolve().parents[1].glob("programs/**/*.swift"))

# What `sample` takes for reference counting, told here by the names that perf shows.
COUNTING_SYMBOL = re.compile(
    r"swift_(nonatomic_)?(bridgeObject|error|unowned|try)?([rR]etain|[rR]elease)\w*$"
    r"|swift_(weak|slowAlloc|slowDealloc|alloc(Object|Box|Error)|dealloc|initStack|setDealloc)\w*$"
    r"|RefCounts<"
)


def timed_under(target: Workload, *command: object) -> float:
    tracer = Tracer([*command, "-p", target.pid])
    target.time()
    nanoseconds = target.time()
    tracer.interrupt()
    return nanoseconds


def slowdown(target: Workload, rounds: int, *arguments: object) -> float:
    """One process, traced and untraced in turn: two would differ by their memory layouts."""
    return median(timed_under(target, RCPROBE, *arguments) / target.time() for _ in range(rounds))


def timer_slowdown(target: Workload, rounds: int) -> float:
    """What the sampler's interrupts cost on this machine when they do nothing."""
    script = f'BEGIN {{ printf("Tracing\\n"); }} profile:hz:997 /pid == {target.pid}/ {{ }}'
    return median(timed_under(target, "bpftrace", "-e", script) / target.time()
                  for _ in range(rounds))


def added_together(*targets: Workload) -> float:
    """Nanoseconds added to each event of the slowest target, when all work at once."""
    def time_all() -> float:
        with ThreadPoolExecutor() as pool:
            return max(pool.map(Workload.time, targets))

    tracers = [Tracer([RCPROBE, *INLINE, "-p", target.pid]) for target in targets]
    time_all()
    traced = time_all()
    for tracer in tracers:
        tracer.interrupt()
    return traced - time_all()


def report_threads(rounds: int) -> None:
    """Two processes share nothing but the machine, so they show what the machine itself adds."""
    with Workload("timed-threads", 1, PAIRS_PER_THREAD) as one, \
            Workload("timed-threads", 1, PAIRS_PER_THREAD) as other, \
            Workload("timed-threads", 2, PAIRS_PER_THREAD) as both:
        added = [(added_together(both), added_together(one), added_together(one, other))
                 for _ in range(rounds)]
    for peer, column in (("one thread's", 1), ("two processes'", 2)):
        check(f"inline: two threads' cost per event, to {peer}",
              median(row[0] / row[column] for row in added), "x")


def swift_format_seconds(*prefix: object) -> float:
    command = [*prefix, "swift-format", "lint", *SWIFT_SOURCES * 3]
    start = time.monotonic()
    subprocess.run([str(word) for word in command], check=True, capture_output=True)
    return time.monotonic() - start


def attach_pauses(rounds: int) -> tuple[list[float], list[float]]:
    """Milliseconds in which none of 64 busy threads ran: around an attach, and with none."""
    attaching, idle = [], []
    with Workload("timed-pause", 64) as target:
        for _ in range(rounds):
            target.time()
            tracer = Tracer([RCPROBE, "-p", target.pid, *INLINE])
            attaching.append(target.time() / 1e6)
            tracer.interrupt()
            target.time()
            time.sleep(0.1)
            idle.append(target.time() / 1e6)
    return attaching, idle


def report_inline(rounds: int) -> None:
    print()
    check("inline: swift-format, start-up included",
          median(swift_format_seconds(RCPROBE, *INLINE, "--") / swift_format_seconds()
                 for _ in range(rounds // 4 + 1)), "x")
    report_threads(2 * rounds)
    attaching, idle = attach_pauses(rounds // 6 + 1)
    check("inline: pause to attach, 64 busy threads", median(attaching), "ms", at_most=5)
    check("inline: the longest of those pauses", max(attaching), "ms")
    check("inline: the same measure with no attach", median(idle), "ms")


def keep_busy(target: Workload, tool: "subprocess.Popen[str]") -> None:
    while tool.poll() is None:
        target.time()
    if tool.returncode:
        raise RuntimeError(f"{tool.args!r} failed")


def share_by_perf(target: Workload, directory: str) -> float:
    data = f"{directory}/perf.data"
    record = f"perf record -q -e cpu-clock -F 997 -p {target.pid} -o {data} sleep {SAMPLE_SECONDS}"
    keep_busy(target, subprocess.Popen(record.split(), text=True))
    report = subprocess.check_output(
        ["perf", "report", "-q", "--stdio", "-F", "sample,symbol", "-i", data], text=True)
    rows = [(int(samples), symbol.strip())
            for samples, symbol in re.findall(r"^ *(\d+) +\[.\] (.*)$", report, re.MULTILINE)]
    return sum(n for n, symbol in rows if COUNTING_SYMBOL.search(symbol)) / sum(n for n, _ in rows)


def report_sample(rounds: int) -> None:
    print()
    with Workload(program=JSON_WORKLOAD) as target, tempfile.TemporaryDirectory() as directory:
        check("sample: overhead at the default rate",
              100 * (slowdown(target, 2 * rounds, "sample") - 1), "%", at_most=2)
        check("bpftrace: an empty probe at that rate",
              100 * (timer_slowdown(target, rounds) - 1), "%")
        output = Path(directory, "sample.json")
        command = f"{RCPROBE} sample -p {target.pid} -d {SAMPLE_SECONDS} --json {output}"
        keep_busy(target, subprocess.Popen(command.split(), text=True, stdout=subprocess.DEVNULL,
                                           stderr=subprocess.DEVNULL))
        ours = json.loads(output.read_text())
        counting = {row["name"]: row["retain"] + row["release"] for row in ours["types"]}
        check("sample: share of CPU time in reference counting", 100 * ours["share"], "%")
        check("sample: its margin", 100 * ours["margin"], "%")
        check("perf record: the same share", 100 * share_by_perf(target, directory), "%")
        check("sample: of retain and release, not unknown",
              100 - 100 * counting.get("<unknown>", 0) / sum(counting.values()), "%", at_least=90)
