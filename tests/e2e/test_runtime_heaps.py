"""The heap graph of Objective-C objects, and what `heap` says of the runtimes that have none."""

import json

import pytest
from harness import PROGRAMS, SANITIZED, WORKLOAD, Target, run

RUNTIMES = PROGRAMS / "runtimes"
ALLOCATORS = {"glibc": {}, "jemalloc": {"LD_PRELOAD": "libjemalloc.so.2"}}
OURS = {"Shop", "Item", "Handler", "Timer", "Base", "Gone"}


def heap_of(*scenarios, program="objc", command="heap", status=0, env=None):
    target = Target(RUNTIMES / program, *scenarios, env=env)
    target.work()
    result = run(command, "-p", target.pid, "--json", "-", "--objects", "--values",
                 program=SANITIZED)
    assert result.status == status, result.stderr
    return json.loads(result.stdout)


def census(heap):
    return {row["name"]: row["count"] for row in heap["types"] if row["name"] in OURS}


def values_of(node):
    return {value["name"]: value["value"] for value in node["values"]}


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_a_known_graph(allocator):
    heap = heap_of("objc_graph", env=ALLOCATORS[allocator])
    assert census(heap) == {"Shop": 1, "Item": 8, "Handler": 1, "Timer": 1}
    assert not [leak for leak in heap["leaks"] if OURS & set(leak["types"])]

    nodes = {node["address"]: node for node in heap["nodes"]}
    [shop] = [node for node in heap["nodes"] if node["type"] == "Shop"]
    fields = {edge["name"]: nodes[edge["to"]] for edge in shop["edges"]}
    assert list(fields) == ["inherited", "name", "items", "byName", "tags", "nested"]
    assert all(edge["strength"] == "strong" for edge in shop["edges"])
    assert (shop["root"]["name"], shop["strong"]) == ("theShop", 1)
    assert values_of(fields["inherited"]) == {"number": 7, "price": 7.5}
    assert list(values_of(fields["name"]).values()) == ["Café € 🍰"]

    def items_in(name):
        return {edge.get("key"): values_of(nodes[edge["to"]])["number"]
                for edge in fields[name]["edges"] if nodes[edge["to"]]["type"] == "Item"}

    assert items_in("items") == {0: 0, 1: 1, 2: 2}
    assert items_in("byName") == {'"alice"': 4, '"bob"': 5}
    assert list(items_in("tags").values()) == [6]
    back = [(edge["name"], edge["strength"]) for node in heap["nodes"] for edge in node["edges"]
            if edge["to"] == shop["address"]]
    assert back == [("shop", "unowned")] * 6


@pytest.mark.parametrize("program", ["objc", "objc-stripped"])
def test_cycles_are_found_with_their_variables(program):
    heap = heap_of("objc_graph", "objc_leaks", program=program, command="leaks", status=3)
    leaks = {frozenset(zip(leak["types"], leak["fields"])): (leak["count"], leak["certainty"])
             for leak in heap["leaks"]}
    assert leaks == {
        frozenset({("Handler", "timer"), ("Timer", "target")}): (3, "probable"),
        frozenset({("Base", "inherited"), ("GSMutableArray", "[]")}): (1, "probable"),
    }


def test_a_mixed_process_has_one_graph_of_all_its_runtimes():
    heap = heap_of("objc_graph", "plugin_run", "gobject_counts", program="mixed")
    assert {"Shop", "Plugin.Plugged"} <= {row["name"] for row in heap["types"]}
    assert {"swift", "objc", "gobject"} <= {row["runtime"] for row in heap["types"]}


@pytest.mark.parametrize("command", ["heap", "leaks"])
def test_a_runtime_without_heap_graphs_says_so(command):
    phrases = "do not support the libobjc2 objects", "rcprobe history"
    run(command, "-p", Target(RUNTIMES / "arc").pid).assert_fails(1, *phrases)
    run(command, "--", RUNTIMES / "arc").assert_fails(1, *phrases)


def test_a_helper_without_heap_graphs_costs_only_its_own_part():
    script = f"{RUNTIMES}/arc; {WORKLOAD} pairs 1"
    heap = run("heap", "--json", "-", "--", "sh", "-c", script).answer()
    assert "do not support the libobjc2 objects" in heap["warnings"][0]
    assert "App.Counted" in [row["name"] for row in heap["types"]]
