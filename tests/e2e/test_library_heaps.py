"""What Dispatch, Foundation, XCTest and unsafe pointers hold, and the leaks through them."""

import re
from pathlib import Path

import pytest
from harness import PROGRAMS, RCPROBE, count_command, run
from heap_graphs import heap_of, start

LIBRARIES = PROGRAMS / "libraries"
STRIPPED = PROGRAMS / "libraries-static-stripped"
SOURCES = Path(__file__).parent.parent / "programs" / "libraries"
BUILDS = pytest.mark.parametrize("program, allocator", [
    (LIBRARIES, "glibc"), (LIBRARIES, "jemalloc"), (LIBRARIES, "mimalloc"), (STRIPPED, "glibc"),
], ids=["glibc", "jemalloc", "mimalloc", "static-stripped"])

# For each class of Cycles.swift, a field that its cycle passes through.
CERTAIN = {
    "SignalSource": "eventHandler", "ReadSource": "eventHandler", "RepeatingTimer": "eventHandler",
    "InactiveSource": "eventHandler", "CancelHandler": "cancelHandler", "WorkItemHandler": "work",
    "WorkItemNotify": "notify", "SuspendedQueue": "[]", "DataDeallocator": "deallocator",
    "SharedBlock": "first", "FiredTimer": "eventHandler", "SuspendedTimer": "eventHandler",
    "CancelledTimer": "eventHandler", "UnarmedTimer": "eventHandler",
}
OTHERS = {
    "QueueSpecific": "specific", "Pointer": "link", "BufferPointer": "link", "RawPointer": "link",
    "Retained": "link", "Managed": "?", "KeyPath": "?", "LazyAtomic": "link",
    "AtomicUnmanaged": "link", "AtomicReference": "link",
}
WITH_FOUNDATION = {
    "Cache": "_head", "MutableArray": "_storage", "Operations": "__firstOperation",
    "UnstartedThread": "_main", "UnscheduledTimer": "_fire", "SessionDelegate": "delegate",
}
# For each class of Held.swift, the path to it.
PATHS = {
    "AsyncAfter": r"Dispatch: asyncAfter -> dispatch_source\.eventHandler",
    "DelayedWorkItem": r"Dispatch: asyncAfter -> .*\.work",
    "OneShotTimer": r"Dispatch: timer -> dispatch_source\.eventHandler",
    "RepeatingTimer": r"Dispatch: timer -> dispatch_source\.eventHandler",
    "TimerInVariable": r"Dispatch: timer -> dispatch_source\.eventHandler",
    "TimerWithWorkItem": r"Dispatch: timer -> .*\.work",
    "SignalHandler": r"Dispatch: signal handler",
    "Listener": r"Dispatch: source that holds itself",
    "Connection": r"Dispatch: source on an open connection",
    "MainQueue": r"Dispatch: queue com\.apple\.main-thread",
    "BlockedQueue": r"Dispatch: queue app\.blocked\[0\] -> ",
    "CancelledSource": r"Dispatch: busy source",
    "Group": r"global .*Keeper\.groups.*dispatch_group\.notify",
    "Source": r"global .*Keeper\.sources.*dispatch_source\.eventHandler",
    "Pointer": r"global .*Keeper\.pointers",
}
FOUNDATION_PATHS = {
    "RunLoop": r"global .*CFRunLoop.*CFRunLoopMode.*CFRunLoopTimer\.info -> Timer\._fire",
    "TimerThatHoldsItself": r"global .*CFRunLoop.*Timer\._fire",
    "SpentTimer": r"Foundation, which never frees a Timer -> Timer\._fire",
    "Observer": r"global .*NotificationCenter",
    "Thread": r"(stack|thread-local) of thread ",
}


def line_of(file, comment):
    lines = (SOURCES / file).read_text().splitlines()
    (number,) = (i for i, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))
    return number


def unknown_share(heap):
    unknown = sum(node["retained"] for node in heap.nodes.values()
                  if (node.get("root") or {}).get("kind") == "unknown")
    return unknown / sum(node["size"] for node in heap.nodes.values())


def paths_to(heap, name):
    return [row["path"] for row in heap["why"] if row["path"]["type"] == f"App.Held.By{name}"]


@BUILDS
def test_cycles_are_found_wherever_they_pass(program, allocator):
    target = start("cycles", program=program, allocator=allocator)
    heap = heap_of("-p", target.pid, "--top", "all", command="leaks", status=3)
    found = {name.removeprefix("App.Cycle."): leak for leak in heap["leaks"]
             for name in leak["types"] if name.startswith("App.Cycle.")}
    expected = CERTAIN | OTHERS | (WITH_FOUNDATION if program == LIBRARIES else {})
    assert found.keys() == expected.keys()
    for name, field in expected.items():
        assert field in found[name]["fields"], name
    # A stale word may hide one of the others, which need guesses.
    for name in CERTAIN:
        assert (found[name]["certainty"], found[name]["count"]) == ("certain", 3), name
    assert not heap.overcounted()


@BUILDS
def test_what_a_library_holds_has_a_path_and_is_no_leak(program, allocator):
    target = start("held", program=program, allocator=allocator)
    heap = heap_of("-p", target.pid, "--why", "App.Held.*", "--top", "all")
    assert not heap["leaks"] and not heap["lost"] and not heap.overcounted()
    assert unknown_share(heap) == 0
    for name, pattern in (PATHS | (FOUNDATION_PATHS if program == LIBRARIES else {})).items():
        texts = [path["text"] for path in paths_to(heap, name)]
        assert texts and all(re.match(pattern, text) for text in texts), (name, texts)
    blocks = {row["name"]: row for row in heap["blocks"]}
    assert blocks["Keeper.samples"]["bytes"] >= 400_000
    assert blocks["ByteBuffer._Storage.bytes"]["bytes"] >= 20_000
    assert blocks["bytes of DispatchData"]["count"] == 3


@pytest.mark.parametrize("engine", ["uprobe", "inline"])
@pytest.mark.parametrize("program", [LIBRARIES, STRIPPED], ids=["shared", "static-stripped"])
def test_a_block_that_swift_retains_is_counted_by_name(program, engine, tmp_path):
    """DispatchWorkItem.init does so, once. Each of three rounds makes two items."""
    recording = tmp_path / "run.rcp"
    report = count_command(program, "held", flags=["--engine", engine, "-o", recording])
    assert report.counts("<C block>") == (6, 0, 0, 0)
    assert "<unknown>" not in report.types
    origin = run("report", recording, "--provenance", "--type", "<C block>").stdout
    assert re.search(r"kind +C block\n", origin), origin


def test_buffers_closures_and_boxes_are_named():
    target = start("held", program=LIBRARIES)
    heap = heap_of("-p", target.pid, "--why", "App.Held.*", "--top", "all")
    biggest = heap["holders"][0]
    assert re.fullmatch(r"global App\.keeper -> Keeper\.carry.* -> bytes of Data",
                        biggest["path"]["text"])
    assert biggest["bytes"] >= 6_000_000
    for name, function, file, comment in (
            ("Observer", "App.holdWithFoundation()", "Held.swift", "observer"),
            ("RunLoop", "App.holdWithFoundation()", "Held.swift", "timer"),
            ("Source", "App.watch(_:for:)", "Cycles.swift", "event handler")):
        closure = paths_to(heap, name)[0]["steps"][-1]
        assert re.fullmatch(rf"closure #.* in {re.escape(function)}", closure["function"])
        # One that was inlined has only the lines of its body.
        assert Path(closure["file"]).name == file
        assert closure["line"] - line_of(file, comment) in (0, 1)
    boxes = [node["type"] for node in heap.nodes.values() if node["kind"] == "box"]
    assert sum("App.Frame" in name for name in boxes) == 6
    why = run("heap", "-p", target.pid, "--why", "box of App.Frame").stdout
    assert len(re.findall(r"3 x .* Keeper\.boxes\[.\] -> box of App\.Frame", why)) == 2, why


def test_a_holder_names_the_programs_own_class_and_closure():
    text = run("heap", "-p", start("timers", program=LIBRARIES).pid).stdout
    assert re.search(r"CFRunLoop.*\n +50 Poller, .*\n +with closure #1 in App\.startPolling\(\) "
                     r"\(Held\.swift:\d+\)\n", text), text


def test_a_group_that_is_never_left_is_lost_with_its_notification():
    heap = heap_of("-p", start("groups", program=STRIPPED).pid, command="leaks", status=3)
    (lost,) = heap["lost"]
    # The last one may still be on the stack.
    assert lost["name"] == "dispatch_group" and lost["count"] in (49, 50)
    assert sum(node["leaked"] for node in heap.by_type["App.Linked"]) == lost["count"]


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc", "mimalloc"])
def test_a_healthy_program_has_no_leak_while_it_works(allocator):
    target = start("busy", program=LIBRARIES, allocator=allocator)
    for _ in range(2):
        heap = heap_of("-p", target.pid, command="leaks", program=RCPROBE)
        assert heap.counts["FoundationNetworking.URLSession"] and unknown_share(heap) <= 0.02


def test_a_healthy_program_has_no_leak_when_idle_or_at_its_exit():
    for heap in (heap_of("-p", start("healthy", program=LIBRARIES).pid, command="leaks"),
                 heap_of("--", LIBRARIES, "healthy", command="leaks")):
        assert heap.counts["Foundation.Timer"] == 3 and unknown_share(heap) <= 0.02


def test_a_cycle_that_only_finished_tests_hold_is_a_leak():
    clean = heap_of("--", LIBRARIES, "xctest", command="leaks")
    assert clean.counts["App.Model"] == 2
    heap = heap_of("--", LIBRARIES, "xctest", command="leaks", env={"LEAK": "1"}, status=3)
    (leak,) = heap["leaks"]
    assert (leak["types"][0], leak["fields"][0], leak["count"]) == ("App.Model", "onChange", 2)


def test_one_object_that_a_test_loses_is_no_local_of_the_runner():
    heap = heap_of("--", LIBRARIES, "xctest", command="leaks", env={"LOSE": "1"}, status=3)
    assert [(row["name"], row["count"]) for row in heap["lost"] if row["runtime"]] == [
        ("App.Linked", 1)]
