"""Stacks and histories from the inline engine: the uprobes' answers, or estimates of them."""

import gzip
import re
import signal
from collections import Counter

import pytest
from harness import (AS_NOBODY, PROGRAMS, RCPROBE, SANITIZED, WORKLOAD, Target, Tracer, copy_of,
                     count_command, count_running, run, trace)
from test_history import DEBUG as HISTORY, report_of
from test_inline import INLINE, STEADY, UPROBE
from test_sites import (BARE, DEBUG, FRAMED, STATIC, assert_sites_add_up, by_function,
                        has_in_order, stacks_of)

STACKS = PROGRAMS / "stacks"
CALLERS = ("first", "second", "third", "late")
ROUNDS = 600


def by_caller(stacks):
    """Of the program's four functions that touch its node."""
    totals = Counter()
    for stack, count in stacks.items():
        for name in CALLERS:
            totals[name] += count if f"App.{name}()" in stack and stack[-1] == "App.Node" else 0
    return totals


def folded(text):
    rows = (line.rpartition(" ") for line in text.splitlines())
    return {tuple(stack.split(";")): int(count) for stack, _, count in rows if stack}


def stacks_by(engine, *command):
    result = run(*engine, "--stacks", "--folded", "-", "--", *command, env=STEADY,
                 program=SANITIZED if engine is INLINE else RCPROBE)
    assert result.status == 0, result.stderr
    return folded(result.stdout)


@pytest.mark.parametrize("command", [
    [BARE, "shapes"], [BARE, "libc", 100], [FRAMED, "encode", 20], [FRAMED, "deep", 1000],
    [STATIC, "shapes"], [WORKLOAD, "entry-points"],
], ids=lambda command: f"{command[0].name} {command[1]}")
def test_the_first_events_have_the_stacks_that_uprobes_find(command):
    assert stacks_by(INLINE, *command) == stacks_by(UPROBE, *command) != {}


@pytest.mark.parametrize("program", [FRAMED, DEBUG], ids=lambda path: path.name)
def test_async_functions_show_who_awaits_them(program):
    chain = [f"App.{name}Async(_:_:)" for name in ("outer", "middle", "inner")]
    through = [stack for stack in stacks_of(program, "async", 300, flags=INLINE)
               if "App.hot(_:)" in stack]
    assert through and all(has_in_order(stack, *chain) for stack in through)


def test_ten_thousand_events_are_exact_and_more_are_estimates():
    def report(calls):
        return count_running(STACKS, "period", 2, calls, 1, flags=[*INLINE, "--stacks"])

    # With a tenth more from `late`, two events for each call, and the node's own.
    exact, estimated = report(4540), report(20000)
    assert 9980 < sum(exact.counts("App.Node")) <= 10000
    assert (exact["estimated"], exact.types["App.Node"]["margin"]) == (False, 0)
    assert estimated["estimated"] and estimated.types["App.Node"]["margin"] > 0


@pytest.mark.parametrize("period, threads", [(2, 1), (3, 4), (64, 1), (256, 2), (1024, 1)])
def test_estimates_of_a_loop_lie_within_their_margin(period, threads, tmp_path):
    calls = 3 * 2**19
    recording = tmp_path / "run.rcp"
    report = count_running(STACKS, "period", period, calls, threads,
                           flags=[*INLINE, "--stacks", "-o", recording])
    report.assert_complete()
    assert_sites_add_up(report)
    once = threads * calls // period
    truth = dict(first=once, second=once, third=(period - 2) * once, late=calls // 10)
    assert report.counts("App.Node")[:2] == (sum(truth.values()),) * 2
    margin = report.types["App.Node"]["margin"]
    assert 0 < margin < 0.03 * 2 * sum(truth.values())
    found = by_caller(folded(run("report", recording, "--folded", "-").stdout))
    # The margin is for 99%, and twice it for all but one run in millions.
    for name, count in truth.items():
        assert abs(found[name] - 2 * count) <= 2 * margin, name
    assert found["first"] and found["second"]


def test_every_output_says_that_it_is_an_estimate(tmp_path):
    recording, picture, profile = (tmp_path / name for name in ("a.rcp", "a.svg", "a.pb.gz"))
    live = count_command(STACKS, "period", 2, 100_000, 1,
                         flags=[*INLINE, "-o", recording, "--flamegraph", picture,
                                "--pprof", profile])
    margin = f"+/- {live.types['App.Node']['margin']:,}"
    stored = report_of(recording)
    assert (stored["estimated"], stored["types"]) == (True, live["types"])
    table = re.sub(r"\s+", " ", run("report", recording).stdout)
    assert f"App.Node (sites {margin})" in table and f"a margin of {margin} events" in table
    assert margin in picture.read_text()
    assert margin.encode() in gzip.decompress(profile.read_bytes())


def test_intervals_add_up_to_the_exact_counts():
    target = Target(STACKS, "period", 2, 3_000_000, 1)
    lines = trace(target, *INLINE, "--stacks", "-i", "10ms", "--csv", "-").stdout.splitlines()
    heading, *rows = (line.split(",") for line in lines)
    rows = [dict(zip(heading, row)) for row in rows]
    for scope in ("type", "site"):
        assert sum(int(row["retains"]) for row in rows
                   if (row["scope"], row["type"]) == (scope, "App.Node")) == 3_300_000


@pytest.mark.parametrize("corrupt", [0, 1], ids=["sound", "corrupt"])
def test_no_walk_faults_on_odd_stacks(corrupt):
    """Coroutines, signal stacks, a thread with 1.5 kB of stack left, and async contexts."""
    target = Target(STACKS, "odd", corrupt)
    tracer = Tracer("history", "--type", "Node", "-p", target.pid, *INLINE, "--json", "-")
    target.finish()
    report = tracer.result().report()
    assert report.counts("App.Node")[:2] == ((7 + 2 * corrupt) * ROUNDS,) * 2
    assert by_function(report, "App.Node", "retains") == {"touch": (7 + 2 * corrupt) * ROUNDS}


def test_a_stack_with_no_known_end_keeps_its_inner_frames():
    stacks = stacks_of(STACKS, "odd", 0, flags=[*INLINE, "--sort", "retains"])
    assert +by_caller(stacks) == dict(second=2 * ROUNDS, third=2 * ROUNDS, late=ROUNDS)
    assert all(stack[0] != "<cut short>" for stack in stacks if "App.late()" in stack)


def test_stacks_with_no_room_are_counted_as_lost():
    report = count_running(FRAMED, "paths", 3000, flags=[*INLINE, "--stacks", "--max-stacks", 100])
    assert_sites_add_up(report)
    assert 2950 <= by_function(report, "App.Node", "retains")["<lost stack>"] <= 2960
    assert "--max-stacks" in report["incomplete"][0]


def test_a_commands_stacks_need_no_root(public):
    rcprobe, app = copy_of(RCPROBE, public / "rcprobe"), copy_of(STATIC, public / "app")
    report = count_command(app, "shapes", flags=[*INLINE, "--stacks"], program=rcprobe, cwd=public,
                           **AS_NOBODY)
    assert by_function(report, "App.Node", "retains", "own_sites")["App.load(_:)"] == 400


def timeline_of(path, engine, *command, types):
    """Every event in order, without what differs from run to run."""
    result = trace(Target(*command, env=STEADY), "history", *engine, "--type", types, "-o", path,
                   program=SANITIZED if engine is INLINE else RCPROBE)
    assert result.status == 0, result.stderr
    report = report_of(path)
    for group in report["survivors"]:
        events = [report_of(path, "--object", each["address"])["timeline"]
                  for each in group["objects"][:1]]
        group["objects"] = re.sub(r"'(address|time\w*|born\w*|thread|pid)': [^,}]*", "",
                                  str(events))
    return {key: report[key] for key in ("types", "events", "object_counts", "survivors", "sites")}


@pytest.mark.parametrize("command, types", [
    ([HISTORY, "leak"], "Connection"),
    ([WORKLOAD, "entry-points"], "*"),
], ids=["leak", "entry-points"])
def test_a_history_is_the_one_that_uprobes_give(command, types, tmp_path):
    inline, uprobe = (timeline_of(tmp_path / f"{engine[1]}.rcp", engine, *command, types=types)
                      for engine in (INLINE, UPROBE))
    assert inline == uprobe and inline["events"]


def assert_one_rare_object_is_kept(report, made):
    assert (report["engine"], list(report.types)) == ("inline", ["App.Rare"])
    assert (report["lost_events"], report.counts("App.Rare")[2:]) == (0, (made, made - 1))
    [suspect] = report["suspects"]
    assert suspect["objects"] == 1
    assert "App.makeRare(keeping:)" in [frame["function"] for frame in suspect["stack"]]


def test_auto_hands_a_history_over_with_no_event_lost():
    target = Target(STACKS, "rare", 5000, 400)
    assert_one_rare_object_is_kept(
        trace(target, "history", "--type", "Rare", "--json", "-").report(0), 5000)


def test_auto_hands_stacks_over_for_a_running_target_only():
    scenario = (STACKS, "period", 2, 200_000, 1)
    running = count_running(*scenario, flags=["--stacks"])
    command = count_command(*scenario[:3], 20_000, 1, flags=["--stacks"])
    assert_sites_add_up(running)
    assert running.counts("App.Node")[:2] == (220_000, 220_000)
    assert (running["engine"], running["estimated"]) == ("inline", True)
    assert (command["engine"], command["estimated"]) == ("uprobe", False)


def test_a_command_waits_for_room_in_the_buffer():
    result = run("history", *INLINE, "--type", "Rare", "--buffer", "4k", "--json", "-", "--",
                 STACKS, "rare", 300, 2)
    assert_one_rare_object_is_kept(result.report(0), 300)


def test_a_running_target_does_not_wait_and_its_losses_are_counted():
    target = Target(STACKS, "rare", 3000, 0)
    tracer = Tracer("history", *INLINE, "--type", "Rare", "--buffer", "4k", "--json", "-",
                    "-p", target.pid)
    tracer.suspend()
    target.work()
    tracer.process.send_signal(signal.SIGCONT)
    report = tracer.result().report(1)
    assert report["lost_events"] > 6000
    assert report["events"] + report["lost_events"] == sum(report.counts("App.Rare"))
