"""`rcprobe tasks`, and tasks in the reports of `heap`, `leaks` and `diff`."""

import csv
import functools
import io
import json
import os
import random
import re
import struct
from collections import Counter

import pytest
from harness import (ARM64, CHECKOUT, PROGRAMS, SANITIZED, Result, Target, code_mappings,
                     library_of, run, spawn, swift_release)

TASKS = PROGRAMS / "tasks"
STRIPPED = PROGRAMS / "tasks-static-stripped"
SOURCES = CHECKOUT / "tests/programs/tasks"
# Stale words in fresh memory may hide an abandoned task, so tests that count them have none.
FRESH = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.perturb=85"}
ABANDONED = {
    "dropChecked": 40, "dropUnchecked": 20, "dropFromDictionary": 6, "keepOnlyItself": 7,
    "dropWithHandle": 3, "dropWithGlobalHandle": 1, "consume": 4, "untilCancelled": 1,
    "dropInChild": 2, "dropInGroup": 3, "join": 1, "lose": 1, "dropWithStaleAddress": 1,
    "keepWithStaleCopy": 1,
}


def start(*arguments, program=TASKS, env=FRESH):
    with open(os.devnull, "w") as nowhere:
        return Target(program, *arguments, env=env, stderr=nowhere)


def line_of(mark):
    for path in SOURCES.glob("*.swift"):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if line.endswith(f"// line: {mark}"):
                return path.name, number
    raise KeyError(mark)


def places(group):
    return [(frame["function"], os.path.basename(frame["file"]), frame["line"])
            for frame in group["stack"] if frame["own"]]


def functions(group):
    """The program's own named functions in its stack, the innermost first."""
    return [re.sub(r"App\.|\(.*", "", function) for function, *_ in places(group)
            if function.startswith("App.")]


def groups_in(answer, function):
    return [group for group in answer["task_groups"]
            if any(f"App.{function}(" in frame["function"] for frame in group["stack"])]


def only(answer, function):
    (group,) = groups_in(answer, function)
    return group


def count_abandoned(answer):
    return sum(group["count"] for group in answer["task_groups"] if group["abandoned"])


def finding(answer, kind):
    (found,) = [item for item in answer["findings"] if item["kind"] == kind]
    return found["count"], [answer["task_groups"][index] for index in found["groups"]]


def tasks_of(target, *flags, **options):
    return run("tasks", "--json", "-", "-p", target.pid, *flags, **options).answer(0)


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    """A scenario's answer, and its recording."""
    @functools.cache
    def take(scenario, program=TASKS):
        path = tmp_path_factory.mktemp("tasks") / "tasks.rcp"
        target = start(scenario, program=program)
        answer = tasks_of(target, "--tree", "-o", path)
        target.finish()
        return answer, path
    return take


def test_stacks_are_whole_and_like_tasks_are_one_group(snapshot):
    answer, _ = snapshot("healthy")
    paying, auditing = only(answer, "checkout"), only(answer, "audit")
    assert (paying["count"], auditing["count"]) == (30, 10)
    assert places(paying)[:3] == [("App.Gate.acquire()", *line_of("acquire")),
                                  ("App.query()", *line_of("query")),
                                  ("App.checkout(_:)", *line_of("checkout"))]
    assert (paying["function"], paying["line"]) == ("App.Gate.acquire()", line_of("acquire")[1])
    assert (paying["state"], paying["waits_for"]) == ("suspended", "continuation")
    assert paying["held_by"] == "global App.gate -> Gate.waiters[] -> CheckedContinuationCanary"
    assert 30 * 10_000 < paying["bytes"] < 30 * 13_000
    assert places(only(answer, "inlined"))[0] == ("App.inlined()", *line_of("inlined"))
    assert places(only(answer, "dispatchJobs"))[0][1:] == line_of("dispatchJobs")
    assert all(line for group in answer["task_groups"] for *_, line in places(group))


def test_sleeps_have_their_time_left_and_no_second_task(snapshot):
    answer, path = snapshot("healthy")
    for function, seconds in dict(migrate=3600, sleepOldStyle=600, sleepWithTolerance=7200).items():
        group = only(answer, function)
        assert (group["count"], group["waits_for"]) == (1, "sleep")
        assert seconds - 300 < group["least_seconds_left"] <= group["most_seconds_left"] < seconds
    migration = only(answer, "migrate")
    assert migration["name"] == ("migration" if swift_release() >= (6, 2) else None)
    assert migration["function"] == "App.migrate()" != migration["stack"][0]["function"]
    cancelled = only(answer, "afterCancelledSleep")
    assert (cancelled["count"], cancelled["cancelled"]) == (2, True)
    assert [group for group in answer["task_groups"] if group["cancelled"]] == [cancelled]
    table = run("report", "--tasks", path).stdout
    assert "\n84 tasks: 1 running, 3 ready, 80 suspended\n2 cancelled sleeps, " in table
    assert re.search(r"App\.migrate\(\) .*\n    waits for a sleep, with 5\d min \d+ s left", table)


def test_what_tasks_wait_for(snapshot):
    answer, _ = snapshot("healthy")

    def waits(function):
        return {(group["count"], group["state"], group["waits_for"])
                for group in groups_in(answer, function)}

    assert waits("join") == {(1, "suspended", "task in App.park()")}
    assert waits("bindChildren") == {(1, "suspended", wait) for wait in
                                     ("task in App.park()", "continuation", "sleep")}
    assert waits("runThrowingGroup") == {(1, "suspended", "task group"),
                                         (3, "suspended", "continuation")}
    assert waits("runDiscardingGroup") == {(1, "suspended", "task group"),
                                           (4, "suspended", "sleep")}
    assert waits("onCustomExecutor") == {(1, "ready", "executor App.Backlog")}
    assert waits("draw") == {(1, "suspended", "continuation")}
    assert [group["count"] for group in answer["task_groups"]
            if group["waits_for"] == "main actor"] == [2]


@pytest.mark.parametrize("function, holder", [
    ("consume", r"global App\.feeds -> .*AsyncStream<Int>\._Storage"),
    ("inDictionary", r"global App\.unchecked -> .*Dictionary<Int, UnsafeContinuation"),
    ("inVariable", r"global App\.variable$"),
    ("inMemoryOfC", r"200-byte block$"),
    ("inMapping", r"mapped memory at 0x|anonymous mapping$"),
    ("inSharedMemory", r"shared memory"),
    ("inMappedFile", r"mapped file"),
    ("inPosixTimer", r"POSIX timer"),
    ("onStack", r"stack of thread "),
    ("inQueue", r"(?i)heldQueue|dispatch"),
    ("inTimer", r"Dispatch.*CheckedContinuationCanary$"),
])
def test_continuations_are_found_where_they_are_kept(snapshot, function, holder):
    assert re.search(holder, only(snapshot("healthy")[0], function)["held_by"])


@pytest.mark.parametrize("program", [TASKS, STRIPPED], ids=lambda path: path.name)
def test_no_way_of_waiting_is_called_abandoned(snapshot, program):
    answer, path = snapshot("healthy", program)
    states = Counter()
    for group in answer["task_groups"]:
        states[group["state"], (group["waits_for"] or "").split(" in ")[0]] += group["count"]
    assert states == {
        ("running", ""): 1, ("ready", "main actor"): 2, ("ready", "executor App.Backlog"): 1,
        ("suspended", "continuation"): 67, ("suspended", "sleep"): 9,
        ("suspended", "task"): 2, ("suspended", "task group"): 2}
    assert (count_abandoned(answer), answer["findings"]) == (0, [])
    assert run("report", "--leaks", path).status == 0


@functools.cache
def abandoned():
    """Only a symbol says that a wait is a checked one, and Debian strips the runtime."""
    symbols = Result(spawn("nm", library_of(TASKS, "libswift_Concurrency.so"))).stdout
    return {function: count for function, count in ABANDONED.items()
            if symbols or function != "dropWithStaleAddress"}


def test_abandoned_tasks_fail_leaks(snapshot):
    answer, path = snapshot.__wrapped__("abandoned")  # a second try needs a new one
    total = sum(abandoned().values())
    assert count_abandoned(answer) == total
    for function in abandoned().keys() - {"lose"}:
        groups = groups_in(answer, function)
        assert all(group["abandoned"] and not group["held_by"] for group in groups), function
        assert sum(group["count"] for group in groups) == ABANDONED[function], function
    assert not only(answer, "connection")["abandoned"]
    assert places(only(answer, "dropChecked"))[0] == (
        "App.dropChecked(_:)", *line_of("dropChecked"))
    leaks = run("report", "--leaks", path)
    assert leaks.status == 3 and f"{total} abandoned tasks" in leaks.stdout
    assert "40 x App.dropChecked(_:) (suspended, abandoned" in leaks.stdout


def test_abandoned_tasks_can_be_suppressed_by_a_function(snapshot):
    _, path = snapshot("abandoned")
    some = run("report", "--leaks", "--suppress", "dropChecked", path)
    assert some.status == 3 and f"{sum(abandoned().values()) - 40} abandoned tasks" in some.stdout
    assert "Suppressed: 40 abandoned tasks." in some.stdout
    assert run("report", "--leaks", "--suppress", "*startAbandoned*", "--suppress", "App.lose()",
               path).status == 0


def test_abandoned_tasks_are_found_without_symbols(snapshot):
    """Only its symbol says that a variable is a handle, or that a wait is a checked one."""
    answer, _ = snapshot("abandoned", STRIPPED)
    assert count_abandoned(answer) == sum(ABANDONED.values()) - (
        ABANDONED["dropWithGlobalHandle"] + ABANDONED["dropWithStaleAddress"])


@pytest.mark.parametrize("place", ["io_uring", "shared memory"])
def test_beside_unseen_memory_only_freed_checked_continuations_count(place):
    answer = tasks_of(start("unseen", place))
    assert only(answer, "dropWithStaleAddress")["abandoned"]
    for function in "dropUnchecked", "keepOnlyItself":
        group = only(answer, function)
        assert (group["abandoned"], group["held_by"]) == (False, None)
    (warning,) = answer["warnings"]
    assert place in warning
    assert warning.startswith(f"{88 - count_abandoned(answer)} tasks may be abandoned")


def test_a_ring_a_queue_and_an_unreaped_group_are_findings(snapshot):
    answer, path = snapshot("stuck")
    rings, members = finding(answer, "ring")
    assert (rings, [group["function"] for group in members]) == (1, ["App.awaitNext(_:)"] * 3)
    queued, (waiter, runner) = finding(answer, "actor_queue")
    assert (queued, waiter["count"], waiter["waits_for"]) == (25, 25, "actor App.Ledger")
    assert [*dict.fromkeys(functions(runner))] == [
        "waitForSignal", "Ledger.reconcile", "closeBooks"]
    assert places(runner)[0][1:] == line_of("waitForSignal")
    kept, (parent, child) = finding(answer, "unreaped_group")
    assert (kept, child["count"], child["state"]) == (500, 500, "finished")
    assert "serve" in functions(parent) and "App.serve()" in child["function"]
    tree = run("report", "--tree", path).stdout.split("Parents and children\n")[1]
    assert re.search(r"^1 x App\.park\(\) .*\n  500 x .*serve.* \(finished\)$", tree, re.MULTILINE)
    assert "25 tasks are queued for the actor App.Ledger, which is busy in" in tree


@pytest.mark.parametrize("program", [TASKS, STRIPPED], ids=lambda path: path.name)
def test_a_blocked_pool_shows_its_threads(program):
    target = start("pool", program=program)
    answer = tasks_of(target)
    blocked, (group,) = finding(answer, "blocked_pool")
    threads = [thread for thread in answer["threads"] if thread["pool"]]
    assert blocked == group["count"] == len(threads) == os.sysconf("SC_NPROCESSORS_CONF")
    assert sum(group["count"] for group in answer["task_groups"] if group["state"] == "ready") == 5
    for thread in threads:
        with open(f"/proc/{target.pid}/task/{thread['id']}/comm") as name:
            assert (thread["name"], thread["blocked"]) == (name.read().rstrip("\n"), True)
        # On arm64, glibc 2.41's `write` only jumps to a function that has no symbol.
        assert any(("libc.so" if ARM64 else "write") in frame["function"]
                   for frame in thread["stack"][:4])
        assert re.search("clone|libc", thread["stack"][-1]["function"])
    if program == TASKS:
        assert places(group)[:2] == [("App.forward()", *line_of("forward")),
                                     ("App.handleUpload()", *line_of("handleUpload"))]


def test_a_recording_and_a_core_file_give_the_same_tasks(tmp_path):
    target = start("stuck")
    live = tasks_of(target, "--tree", "-o", tmp_path / "tasks.rcp", program=SANITIZED)
    assert Result(spawn("gcore", "-o", tmp_path / "core", target.pid)).status == 0
    assert run("report", "--tree", "--json", "-", tmp_path / "tasks.rcp").answer(0) == live
    core = tmp_path / f"core.{target.pid}"
    dead = run("tasks", "--tree", "--json", "-", "--core", core).answer(0)
    core.unlink()
    for key in "task_groups", "task_tree", "findings":
        assert dead[key] == live[key]


def test_a_command_is_read_as_it_exits():
    result = run("tasks", "--csv", "-", "--", TASKS, "many", 20)
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert result.status == 0
    assert {(row["count"], row["waits_for"], row["function"]) for row in rows} == {
        ("18", "continuation", "App.park()"), ("2", "sleep", "App.nap()"), ("1", "", "async_Main")}


def test_growth_in_tasks_shows_with_its_stack(tmp_path):
    target = start("many", 50)
    paths = tmp_path / "before.rcp", tmp_path / "after.rcp"
    heap = run("heap", "-p", target.pid, "-o", paths[0], "--json", "-").answer(0)
    assert only(heap, "connection")["count"] == 45
    assert {row["name"]: row["count"] for row in heap["types"]}["<task>"] == 51
    target.work()
    assert run("heap", "-p", target.pid, "-o", paths[1]).status == 0
    changes = json.loads(run("diff", "--json", "-", *paths).stdout)["task_groups"]
    assert [(group["count"], group["before"], functions(group)) for group in changes] == [
        (45, 45, ["park", "connection"]), (5, 5, ["nap"])]
    assert re.search(r"\+45 .*App\.park\(\)(.*\n)+ +App\.connection\(\) at .*Parts.swift:\d+",
                     run("diff", *paths).stdout)


def test_own_chooses_the_frame_that_heads_a_stack(snapshot):
    answer = run("report", "--tasks", "--own", "Swift", "--json", "-",
                 snapshot("healthy")[1]).answer(0)
    assert "sleep" in only(answer, "migrate")["function"]


def test_no_task_under_load_is_called_abandoned():
    target = start("load", env={})
    waits = set()
    for _ in range(8):
        answer = tasks_of(target)
        assert count_abandoned(answer) == 0
        waits |= {group["waits_for"] for group in answer["task_groups"]}
    assert {"continuation", "task group"} <= waits


@pytest.mark.parametrize("lie", ["version", "tasks"])
def test_an_unknown_layout_is_refused(lie):
    """In one, the runtime says so. In the other, the tasks' records are not where they belong."""
    target = start("many", 10)
    addresses = [int(task["address"], 16) for task in tasks_of(target, "--tree")["task_tree"]]
    name = "supportsPriorityEscalation" if swift_release() < (6, 2) else "internal_layout_version"
    start_, _, offset, library = next(mapping for mapping in code_mappings(target.pid)
                                      if mapping[3].endswith("libswift_Concurrency.so"))
    symbols = Result(spawn("nm", "-D", library)).stdout
    variable = int(re.search(rf"(\w+) . _swift_concurrency_debug_{name}", symbols)[1], 16)
    with open(f"/proc/{target.pid}/mem", "r+b", buffering=0) as memory:
        if lie == "version":
            os.pwrite(memory.fileno(), b"\2", start_ - offset + variable)
        for address in addresses if lie == "tasks" else []:
            (record,) = struct.unpack("Q", os.pread(memory.fileno(), 8, address + 104))
            if record:
                os.pwrite(memory.fileno(), bytes(8), record + 40)
    answer = run("tasks", "--json", "-", "-p", target.pid).answer(1)
    assert answer["task_groups"] == [] and "unknown way" in answer["incomplete"][0]


LEAVES = {"P": ("park", "continuation"), "L": ("lose", "continuation"), "S": ("nap", "sleep"),
          "X": ("onCustomExecutor", "executor App.Backlog")}
BRANCHES = {"A": ("bind", "task"), "T": ("join", "task"), "G": ("gather", "task group"),
            "D": ("discard", "task group"), "H": ("park hoard", "continuation")}


def random_task(chance, depth):
    """Its plan, and the truth: state, stack, wait, cancelled, abandoned, and what it started."""
    calls = "".join(chance.choices("abc", k=chance.randrange(4)))
    action = chance.choice([*LEAVES, *BRANCHES, *BRANCHES] if depth else [*LEAVES])
    cancels = action in "PLXT" and chance.random() < 0.3
    function, wait = (LEAVES | BRANCHES)[action]
    count = 0 if action in LEAVES else 1 if action in "AT" else chance.randint(1, 3)
    children = [random_task(chance, depth - 1) for _ in range(count)]
    truths = [truth for _, truth in children]
    abandoned = action == "L" or action in "ATGD" and all(truth[4] for truth in truths)
    for _ in range(chance.randrange(3) if action == "H" else 0):
        children.append(("F", ("finished", (), None, False, False, ())))
    inner = f"({''.join(plan for plan, _ in children)})" if children else ""
    return f"{calls}{'!' * cancels}{action}{inner}", (
        "ready" if action == "X" else "suspended", (*function.split(), *reversed(calls)), wait,
        cancels, abandoned, tuple(sorted((truth for _, truth in children), key=repr)))


@pytest.mark.parametrize("seed, program", [(1, TASKS), (2, TASKS), (3, PROGRAMS / "tasks-static")])
def test_random_trees_of_tasks_are_read_as_they_are(seed, program):
    chance = random.Random(seed)
    trees = [random_task(chance, 4) for _ in range(40)]
    answer = tasks_of(start("trees", "".join(plan for plan, _ in trees), program=program), "--tree")
    tasks = {task["id"]: task for task in answer["task_tree"]}
    started = {number: {task["awaits"]} - {None} for number, task in tasks.items()}
    for number, task in tasks.items():
        started.get(task["parent"], set()).add(number)

    def read(number):
        group = answer["task_groups"][tasks[number]["group"]]
        return (group["state"], tuple(name for name in functions(group) if name != "follow"),
                group["waits_for"] and group["waits_for"].split(" in ")[0], group["cancelled"],
                group["abandoned"], tuple(sorted(map(read, started[number]), key=repr)))

    roots = [read(number) for number in tasks.keys() - set().union(*started.values())]
    assert len(tasks) > 150
    assert sorted((root for root in roots if root[0] != "running"), key=repr) == sorted(
        (truth for _, truth in trees), key=repr)
