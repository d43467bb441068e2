"""The objects and references that are read from Swift programs, against what those made."""

import fcntl
import os
import pty
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from harness import (PROGRAMS, RCPROBE, SANITIZED, Target, copy_of, library_of, read_until, run,
                     spawn, state_of, swift_format, swift_release, wait_for)
from heap_graphs import ALLOCATORS, Heap, heap_of, reachable, start

# For each class of Leaks.swift, the edges of its cycle, where optimisation does not change them.
LEAKS = {
    "Field": "link", "Pair": "link owner", "Inherited": "link", "Lazy": "link",
    "InStruct": "link.inner.object", "Generic<App.Outer>": "link.inner.object",
    "Associated<App.ByObject>": "link", "ResilientChild": "link", "ResilientField": "link.object",
    "ResilientEnum": "link.object", "InMutex": "link", "Actor": "link", "AlsoWeak": "link",
    "TaskResult": "link result",
    "CapturedSelf": None, "Captures": "link capture 2", "CapturedVariable": None,
    "GenericContext": "link capture 1.object", "GenericVariable": "link capture 0 value.object",
    "AsyncClosure": "link capture 0", "ClosureArray": None, "WorkItem": None, "Block": None,
    "InArray": "link []", "InStructArray": "link [].inner.object", "InTupleArray": "link [].object",
    "InSlice": "link []", "DictionaryValue": "link []", "DictionaryKey": "link [key]",
    "InSet": "link [member]", "InInlineArray": "link",
    "InAny": "link", "InAnyHashable": "link", "InlineExistential": "link.object",
    "BoxedExistential": "link object", "ClassExistential": "link",
    "ConstrainedExistential": "link []", "InError": "link value.object",
    "InOnePayload": "link.busy.1", "InSpareBits": "link.pair.right",
    "InOptionalEnum": "link.second", "InTagByte": "link.object",
    "InNestedEnum": "link.other.second", "InGenericEnum": "link.right",
    "InIndirectEnum": "link.more end value", "InResult": "link.failure value.object",
}
# For each class of Keepers.swift that a manual retain holds: how it points back to itself.
BACK_REFERENCES = {
    "Weak": ["weak"], "WeakExistential": ["weak"], "WeakCapture": ["weak"], "Unowned": ["unowned"],
    "Unsafe": ["unowned"], "Manual": ["unowned"], "UnownedInStruct": ["unowned"],
    "UnownedInAny": ["unowned"], "UnownedCapture": ["unowned"], "Integer": [], "Identifier": [],
    "IntegerCase": [], "StaleAny": [], "StaleArray": [], "StaleDictionary": [], "StaleOptional": [],
    "StaleEnum": [], "StaleOptionalEnum": [],
}
BUILDS = [("heap", allocator) for allocator in ALLOCATORS] + [
    ("heap-debug", "glibc"), ("heap-static", "glibc"), ("heap-static-stripped", "jemalloc"),
    ("heap-static-executable-stripped", "glibc"),
]


def leaks_by_class(heap):
    found = {leak["types"][0].removeprefix("App.Leak."): leak for leak in heap["leaks"]}
    assert len(found) == len(heap["leaks"])
    return found


@pytest.mark.parametrize("build, allocator", BUILDS)
def test_every_way_of_leaking_is_found(build, allocator):
    target = start("leaks", 3, program=PROGRAMS / build, allocator=allocator)
    heap = heap_of("-p", target.pid, command="leaks", status=3)
    expected = LEAKS | ({"Cocoa": "link"} if build == "heap-debug" else {})
    before_6_2 = b"InInlineArray" not in (PROGRAMS / build).read_bytes()
    if before_6_2:
        del expected["InInlineArray"]
    found = leaks_by_class(heap)
    assert found.keys() == expected.keys()
    for name, fields in expected.items():
        # Only a symbol names the type of a Mutex, and its field is not read under Swift 6.0.
        guessed = name == "InMutex" and ("stripped" in build or before_6_2)
        assert found[name]["certainty"] == ("probable" if guessed else "certain"), name
        assert found[name]["count"] == 3, name
        assert fields in (None, " ".join(found[name]["fields"])), name
    assert not heap.overcounted() and not heap["warnings"]


@pytest.mark.parametrize("build, allocator", BUILDS)
def test_what_only_looks_like_a_leak_is_none(build, allocator):
    target = start("keepers", program=PROGRAMS / build, allocator=allocator)
    heap = heap_of("-p", target.pid)
    # The block that holds it is lost, unless a stale word points there.
    assert all(leak["types"] == ["App.Kept.ByMalloc"] for leak in heap["leaks"])
    assert not heap.overcounted()
    assert "App.NeverMade" not in heap.counts
    edges = [edge for node in heap.nodes.values() for edge in node["edges"] if not edge["guessed"]]
    for name, strengths in BACK_REFERENCES.items():
        node = heap.only(f"App.Kept.{name}")
        assert node["strong"] == 1
        assert [edge["strength"] for edge in edges if edge["to"] == node["address"]] == strengths
    for name in ("Global", "Static", "Stack", "Task", "ChildTask", "Queue", "Retain", "Malloc",
                 "Payload"):
        node = heap.only(f"App.Kept.By{name}")
        assert heap.follow(node, "link") is node and node["strong"] >= 2
    assert not heap.only("App.Kept.ByQueuedItem")["leaked"]
    assert heap.only("App.Kept.WithSideTable")["strong"] == 2


def test_a_block_that_another_library_counts_is_not_taken_for_unshared():
    target = Target(PROGRAMS / "heap", "keepers", env={"LD_PRELOAD": "libBlocksRuntime.so.0"})
    assert "libBlocksRuntime.so.0" in Path(f"/proc/{target.pid}/maps").read_text()
    assert not heap_of("-p", target.pid).only("App.Kept.BySharedBlock")["leaked"]


def test_blocks_are_still_followed_after_an_upgrade(tmp_path):
    library = copy_of(library_of(PROGRAMS / "heap", "libBlocksRuntime.so"),
                      tmp_path / "libBlocksRuntime.so")
    target = Target(PROGRAMS / "heap", "leaks", 1, env={"LD_PRELOAD": str(library)})
    library.unlink()
    assert {"WorkItem", "Block"} <= leaks_by_class(heap_of("-p", target.pid)).keys()


def test_roots_and_tasks_are_named():
    target = start("keepers", program=PROGRAMS / "heap-debug")
    heap = heap_of("-p", target.pid)
    root = {name: heap.only(f"App.Kept.By{name}").get("root")
            for name in ("Global", "Payload", "Static", "Stack", "Task")}
    assert root["Global"] == {"kind": "global", "name": "App.global"}
    assert root["Payload"] == {"kind": "global", "name": "App.payload"}
    assert root["Static"] == {"kind": "static", "name": "App.Kept.ByStatic.shared"}
    assert root["Stack"]["kind"] == "stack"
    assert Path(f"/proc/{target.pid}/task/{root['Stack']['name'].split()[1]}").exists()
    assert root["Task"] is None

    held = {task["function"]: {heap.nodes[edge["to"]]["type"] for edge in task["edges"]}
            for task in heap.by_type["<task>"]}
    assert "App.Kept.ByTask" in held["App.listen(to:holding:)"]
    assert "App.Kept.ByChildTask" in held["closure #2 in App.keepByTasks()"]


def test_kinds_sizes_and_places():
    heap = heap_of("--", PROGRAMS / "heap-debug", "leaks", 1)
    for name, kind in dict(InArray="array", DictionaryValue="dictionary", InSet="set",
                           Captures="closure", BoxedExistential="box", InError="error",
                           TaskResult="task", Actor="actor", Field="instance").items():
        assert heap.follow(heap.only(f"App.Leak.{name}"), "link")["kind"] == kind
    (row,) = (row for row in heap["types"] if row["name"] == "App.Leak.Inherited")
    assert (row["superclass"], row["instance_size"], row["bytes"]) == ("App.Base", 32, 32)

    captures = heap.only("App.Leak.Captures")
    for node, text in ((captures, "class Captures"),
                       (heap.follow(captures, "link"), "escape((number, text, object))")):
        assert text in Path(node["file"]).read_text().splitlines()[node["line"] - 1]


def test_values_and_keys():
    target = start("keepers")
    heap = heap_of("-p", target.pid, "--values")
    holder = heap.only("App.Values")
    preview = ("secret " * 10)[:64]
    assert {value["name"]: value["value"] for value in holder["values"]} == dict(
        flag=True, small=-5, count=1234567, ratio=0.25, maybe=65535, inline="short",
        literal="a literal of more than fifteen bytes", long=preview, color=".green",
        state=".done", outcome=".success", noNumber=None, noObject=None, neverSet=None, gone=None,
    ) | {"outer.byte": 1, "outer.inner.flag": False, "outer.inner.object": None}
    text = heap.follow(holder, "long")
    assert text["values"] == [dict(name="", value=preview, length=7000)]
    assert text["kind"] == "string" and 7032 < text["size"] < 7100
    assert heap.follow(holder, "numbers")["values"][0]["value"] == [1111, 2222, 3333]
    keys = {name: [edge["key"] for edge in heap.follow(holder, name)["edges"]]
            for name in ("byName", "byNumber", "byCase", "list")}
    assert keys == dict(byName=['"alice"'], byNumber=["-42"], byCase=[".green"], list=[0, 1])

    bare = run("heap", "-p", target.pid, "--no-values", "--objects", "--json", "-")
    assert Heap(bare).nodes.keys() == heap.nodes.keys()
    assert not any(secret in bare.stdout for secret in ("secret", "alice", "1234567", ".done"))


def test_cases_are_in_the_text_and_in_the_recording(tmp_path):
    flags = "--type", "Values", "--text", "-"
    text = run("heap", "-p", start("keepers").pid, "-o", tmp_path / "heap.rcp", *flags).stdout
    assert {"  state = .done", "  noObject = nil", "  outer.inner.object = nil"
            } <= set(text.splitlines())
    assert run("report", tmp_path / "heap.rcp", *flags).stdout == text


def test_the_cases_of_random_enums_are_those_that_the_program_prints():
    target = Target(PROGRAMS / "heap-cases")
    heap = heap_of("-p", target.pid)
    lines = [line.split() for line in target.preamble.splitlines()[:-1]]
    for address, field, case in lines:
        assert heap.nodes[hex(int(address, 16))]["values"] == [
            dict(name=field, value=None if case == "nil" else case)]
    assert len(lines) > 500


def test_without_reflection_metadata_a_leak_is_only_probable():
    heap = heap_of("--", PROGRAMS / "heap-opaque", "leaks", 3, command="leaks", status=3)
    assert {"Field", "Pair", "Captures", "InArray", "InSpareBits"} <= leaks_by_class(heap).keys()
    assert {leak["certainty"] for leak in heap["leaks"]} == {"probable"}
    assert "without reflection metadata" in heap["warnings"][0]
    assert not heap.overcounted()
    # The unowned count shows that the guess would be wrong.
    assert not heap_of("--", PROGRAMS / "heap-opaque", "rings", 5, "unowned")["leaks"]


def test_a_cycle_through_a_managed_buffer_is_probable():
    (leak,) = heap_of("-p", start("tail").pid)["leaks"]
    assert (leak["types"], leak["certainty"]) == (["App.Buffer"], "probable")


def test_the_edges_in_random_types_explain_every_count():
    heap = heap_of("--", PROGRAMS / "heap-layouts")
    assert heap.counts["App.Leaf"] > 200
    assert not any(edge["guessed"] and edge["to"] in heap.objects
                   for node in heap.objects.values() for edge in node["edges"])
    unexplained = {node["root"]["name"] for node in heap.objects.values()
                   if heap.incoming[node["address"]] != node["strong"]}
    assert unexplained == {"App.kept", "App.bystander"}
    assert heap.incoming[heap.only("App.Bystander")["address"]] == 0


class Truth:
    """What Random.swift printed, and what reference counting leaves of it."""

    def __init__(self, text):
        lines = defaultdict(list)
        for word, *rest in map(str.split, text.splitlines()):
            lines[word].append([hex(int(x, 16)) if x.startswith("0x") else x for x in rest])
        self.size = int(lines["size"][0][0])
        self.roots = [root for root, in lines["root"]]
        self.successors = defaultdict(list)
        for source, field, target in lines["edge"]:
            if field not in ("weak", "unsafe"):
                self.successors[source].append(target)
        below = {vertex: reachable(self.successors[vertex], self.successors)
                 for vertex, in lines["vertex"]}
        self.live = reachable(self.roots, self.successors)
        self.cycles = {frozenset(other for other in below[vertex] if vertex in below[other])
                       for vertex in below.keys() - self.live if vertex in below[vertex]}
        self.leaked = reachable(set().union(*self.cycles), self.successors) - self.live
        self.alive = self.live | self.leaked
        self.edges = Counter((source, field, target) for source, field, target in lines["edge"]
                             if {source, target} <= self.alive)


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("seed", range(4))
def test_random_graphs_are_read_exactly(seed, allocator):
    target = start("random", seed, allocator=allocator)
    truth = Truth(target.preamble)
    heap = heap_of("-p", target.pid)
    vertices = {node["address"]: node for node in heap.by_type["App.Vertex"]}
    assert vertices.keys() == truth.alive and 0 < len(truth.leaked) < len(truth.alive) < 400

    edges = Counter()
    own_bytes = dict.fromkeys(vertices, truth.size)
    for address, vertex in vertices.items():
        for edge in vertex["edges"]:
            if edge["guessed"] or edge["to"] not in heap.objects:
                continue
            field, next_node = edge["name"].split(".")[0], heap.nodes[edge["to"]]
            assert edge["strength"] == dict(weak="weak", unsafe="unowned").get(field, "strong")
            if next_node["type"] == "App.Vertex":
                edges[address, field, edge["to"]] += 1
            elif field != "unsafe":  # which may dangle, and point to what has taken the place
                own_bytes[address] += next_node["size"]
                edges.update((address, field, inner["to"]) for inner in next_node["edges"]
                             if not inner["guessed"])
    assert edges == truth.edges

    counts = Counter(truth.roots + [to for source in vertices for to in truth.successors[source]])
    assert {address: vertex["strong"] for address, vertex in vertices.items()} == counts
    assert {address for address, vertex in vertices.items() if vertex["leaked"]} >= truth.leaked


def test_no_object_of_a_live_swift_format_has_more_edges_than_its_count():
    """It is caught with its syntax trees in memory, as it writes to a pipe that is full."""
    # Swift 6.0 cannot parse all of Leaks.swift.
    source, types = ("Leaks", 50) if swift_release() > (6, 0) else ("Keepers", 40)
    target = spawn(*swift_format())
    fcntl.fcntl(target.stdout, fcntl.F_SETPIPE_SZ, 4096)
    target.stdin.write((Path(__file__).parents[1] / f"programs/heap/{source}.swift").read_bytes())
    target.stdin.close()
    read_until(target.stdout, "import")
    wait_for(lambda: state_of(target.pid) == "S")
    heap = heap_of("-p", target.pid, program=RCPROBE)
    assert not heap.overcounted() and not heap["warnings"]
    assert "<unknown>" not in heap.counts and len(heap.counts) > types
    assert any(name.startswith("SwiftSyntax.") for name in heap.counts)
    # Nor are the edges too few.
    explained = sum(heap.incoming[at] == node["strong"] for at, node in heap.objects.items())
    print(f"{explained} of {len(heap.objects)} counts are explained")
    assert explained > len(heap.objects) / 2


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_a_busy_program_shows_no_false_leak(allocator):
    target = start("churn", 2, allocator=allocator)
    for _ in range(8):
        heap = Heap(run("leaks", "--json", "-", "-p", target.pid))
    assert 900 < heap.counts["App.Vertex"] <= 1004


@pytest.mark.parametrize("doing, rings", [("spin", 5), ("sleep", 6)])
def test_a_cycle_is_in_use_only_if_a_running_thread_points_to_it(doing, rings):
    target = start("rings", 5, doing)
    target.go()
    read_until(target.process.stdout, "pointing")
    wait_for(lambda: doing == "spin" or state_of(target.pid) == "S")

    def settled():
        """The thread may be yet to return from its write."""
        heap = heap_of("-p", target.pid)
        return (heap["warnings"] or doing == "sleep") and heap

    heap = wait_for(settled)
    assert [leak["count"] for leak in heap["leaks"]] == [rings]
    assert ["leak of 2 objects" in text for text in heap["warnings"]] == [True] * (6 - rings)


@pytest.mark.parametrize("strength", ["strong", "weak", "unowned"])
def test_rings_made_before_the_attach(strength):
    leaks = heap_of("-p", start("rings", 100, strength).pid)["leaks"]
    assert [(leak["count"], leak["types"], leak["fields"], leak["bytes"]) for leak in leaks] == [
        (100, ["App.Handler", "App.Timer"], ["timer", "handler"], 100 * (24 + 40))
    ] * (strength == "strong")


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_freed_objects_are_not_counted(allocator):
    heap = heap_of("-p", start("sparse", allocator=allocator).pid)
    assert heap.counts["App.Entry"] == 10
    assert 400 < heap["bytes"] < 2000 and heap["resident_bytes"] > 4_000_000


def test_parked_tasks_and_a_cache_grow_between_two_snapshots(tmp_path):
    target = start("growth", 50, "more")
    assert not heap_of("-p", target.pid, "-o", tmp_path / "before.rcp")["leaks"]
    target.work()
    after = heap_of("-p", target.pid, "-o", tmp_path / "after.rcp")
    assert not after["leaks"]
    assert [(group["function"], group["count"]) for group in after["tasks"]] == [
        ("App.listen(to:holding:)", 60)]

    growth = Heap(run("diff", tmp_path / "before.rcp", tmp_path / "after.rcp", "--json", "-"))
    held_by = {row["name"]: [(route["count"], route["path"]["root"]) for route in row["held_by"]]
               for row in growth["types"]}
    assert held_by["App.Entry"] == [(50, {"kind": "global", "name": "App.cache"})]
    assert held_by["App.Listener"] == [(50, {"kind": "task", "name": "App.listen(to:holding:)"})]


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_an_array_with_a_mapping_of_its_own(allocator):
    heap = Heap(run("heap", "--json", "-", "-p", start("tangle", 300_000, allocator=allocator).pid))
    assert heap.counts["App.Entry"] == 300_000
    assert heap["holders"][0]["path"]["root"]["name"] == "App.survivors"
    assert heap["holders"][0]["objects"] == 300_001


def test_a_long_list_overflows_no_stack_and_shows_progress():
    screen, terminal = pty.openpty()
    result = run("heap", "--json", "-", "-p", start("list", 1_000_000).pid, program=SANITIZED,
                 wrapper=["prlimit", "--stack=500000"], stderr=terminal)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert b" objects: " in shown.read(4096)
    (row,) = (row for row in Heap(result)["types"] if row["name"] == "App.Entry")
    assert (row["count"], row["retained"]) == (1_000_000, 40_000_000)
