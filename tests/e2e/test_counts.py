"""Counts, on programs whose true counts are known."""

import signal

import pytest
from harness import (PROGRAMS, SANITIZED, WORKLOAD, Target, Tracer, count_command, count_running,
                     is_patched, trace)

ENTRY_POINT_COUNTS = {
    "App.Counted": (1000, 1000, 0, 0),
    "App.Variants": (24, 24, 0, 0),
    "App.Loaded": (7, 7, 0, 0),
    "<box App.Boxed>": (1, 5, 4, 4),
    "<empty box>": (1, 1, 0, 0),
    "App.Abandoned": (0, 2, 2, 2),
}


def assert_entry_point_counts(report):
    assert {name: report.counts(name) for name in ENTRY_POINT_COUNTS} == ENTRY_POINT_COUNTS
    for name, made in (("App.Dying", 2), ("App.HalfMade", 1)):
        retains, releases, allocs, frees = report.counts(name)
        assert (allocs, frees, releases) == (made, made, retains + made), name


def test_every_entry_point_counts_once(kernel):
    report = count_running(WORKLOAD, "entry-points", flags=["--engine", "uprobe"], env=kernel)
    report.assert_complete()
    assert_entry_point_counts(report)
    assert len(report["calls"]) == 26
    assert [name for name, calls in report["calls"].items() if not calls] == []


def test_calls_without_an_object_are_ignored():
    ignored = count_running(WORKLOAD, "entry-points")["ignored_calls"]
    assert ignored["swift_retain_n"] == ignored["swift_release_n"] == 1
    assert ignored["swift_retain"] >= 2
    for refused in ("swift_tryRetain", "swift_weakLoadStrong", "swift_weakTakeStrong"):
        assert ignored[refused] == 2


def test_stack_objects_are_marked():
    local = count_running(WORKLOAD, "entry-points").types["App.Local"]
    assert local["allocs"] == local["stack_allocs"] == 1


def test_weak_and_unowned_loads_and_retain_n_in_parallel():
    report = count_running(WORKLOAD, "loads")
    assert report["calls"]["swift_weakLoadStrong"] == 4 * 2000
    assert report["calls"]["swift_unownedRetainStrong"] == 4 * 3000
    assert report["calls"]["swift_retain_n"] >= 4 * 1000
    retains, releases, _, _ = report.counts("App.Shared")
    assert retains == releases == 4 * (2000 + 3000 + 5 * 1000)


@pytest.mark.parametrize("program", ["workload", "workload-debug"])
def test_objects_that_are_made_and_dropped_balance(program):
    report = count_running(PROGRAMS / program, "lifetimes")
    retains, releases, allocs, frees = report.counts("App.Temporary")
    assert (allocs, frees, releases) == (1000, 1000, retains + 1000)
    assert report.types["Swift.__EmptyArrayStorage"]["immortal"]
    assert not report.types["App.Temporary"]["immortal"]
    assert report["ignored"] >= 1000
    report.assert_complete()


def test_the_table_does_not_hint_at_leaks():
    table = trace(Target(WORKLOAD, "lifetimes")).stdout
    assert "Swift.__EmptyArrayStorage (immortal)" in table
    assert not {"leak", "leaks", "leaked", "net", "live", "balance"} & set(table.lower().split())


def test_threads_count_exactly_and_a_twin_does_not(kernel):
    target, twin = Target(WORKLOAD, "threads"), Target(WORKLOAD, "threads")
    tracer = Tracer("-p", target.pid, "--json", "-", env=kernel)
    assert is_patched(target.pid) and not is_patched(twin.pid)
    twin.go()
    target.finish()
    twin.finish()
    assert tracer.result().report().counts("App.Counted") == (32 * 5000, 32 * 5000, 0, 0)


def test_totals_are_not_skewed_by_attaching_to_a_busy_target():
    target = Target(WORKLOAD, "busy")
    target.go()
    report = Tracer("-p", target.pid, "-d", "0.2", "--json", "-").result().report()
    retains, releases, _, _ = report.counts("App.Early")
    assert retains > 0 and abs(retains - releases) <= 1
    assert report["duration_s"] >= 0.2


@pytest.mark.parametrize("types", [5000, 50000])
def test_many_types_are_all_named_and_none_dropped(types):
    target = Target(WORKLOAD, "types", types)
    tracer = Tracer("-p", target.pid, "--json", "-")
    # On a busy machine, 50,000 names take longer than the 3 s for which an exit is held.
    if types > 5000:
        target.work()
        tracer.process.send_signal(signal.SIGINT)
    else:
        target.finish()
    report = tracer.result().report()
    report.assert_complete()
    pairs = [counts for name, counts in report.all_counts().items() if name.startswith("App.Pair<")]
    assert len(pairs) == types
    assert {counts[2:] for counts in pairs} == {(1, 0)}


def test_a_full_map_is_counted_and_shown():
    whole = count_running(WORKLOAD, "types", 500)
    result = trace(Target(WORKLOAD, "types", 500), "--json", "-", "--max-types", "100")
    report = result.report()
    assert report["dropped"] > 0 and "<unknown>" in report.types
    assert f"{report['dropped']:,} calls" in result.stderr and "--max-types" in result.stderr
    for event in ("retains", "releases", "frees"):
        assert report["global"][0][event] == whole["global"][0][event]


def test_an_unreadable_header_is_counted_and_shown():
    result = trace(Target(WORKLOAD, "unmapped"), "--json", "-")
    report = result.report()
    assert report["unreadable"] == 1 and report.counts("<unknown>") == (1, 0, 0, 0)
    assert "unreadable object headers" in result.stderr


@pytest.mark.parametrize("exits", [True, False])
def test_garbage_metadata_is_counted_and_harmless(exits):
    target = Target(WORKLOAD, "garbage", 20000)
    tracer = Tracer("-p", target.pid, "--json", "-", program=SANITIZED)
    if exits:
        target.finish()
    else:
        target.work()
    result = tracer.result(None if exits else signal.SIGINT)
    report = result.report()
    assert report["global"][0]["retains"] == report["calls"]["swift_retain"] >= 20000
    assert report.counts("<unknown>")[0] > 1000
    assert "invalid metadata" in result.stderr


def test_two_runs_agree():
    def once():
        return count_command(WORKLOAD, "entry-points", env={"SWIFT_DETERMINISTIC_HASHING": "1"})

    assert once().all_counts() == once().all_counts()
