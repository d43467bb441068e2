"""Plain blocks as nodes: what holds them, and which blocks and objects are lost."""

import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from harness import PROGRAMS, RCPROBE, Target, wait_for
from heap_graphs import ALLOCATORS, heap_of, reachable, start

BLOCKS = PROGRAMS / "lost-blocks"
OBJECTS = PROGRAMS / "lost-objects"
HOLDERS = {"register", "vector", "stack", "thread-local", "coroutine", "suspended", "result",
           "owner", "mapping", "shared", "interior", "tagged", "epoll"}


def printed(target):
    lines = defaultdict(list)
    for word, *rest in map(str.split, target.preamble.splitlines()):
        lines[word].append(rest[0] if len(rest) == 1 else tuple(rest))
    return lines


def settled(target):
    """Its threads are asleep, and the one that ends has ended."""
    def states():
        return sorted(path.read_text().rpartition(") ")[2][0]
                      for path in Path(f"/proc/{target.pid}/task").glob("*/stat"))

    wait_for(lambda: states() == ["S"] * 5)
    return target


def leaked(heap, lines):
    return {holder for holder in HOLDERS if heap.nodes[lines[holder][0]]["leaked"]}


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_a_block_is_lost_only_if_nothing_points_to_it(allocator):
    target = settled(start(program=BLOCKS, allocator=allocator))
    lines = printed(target)
    heap = heap_of("-p", target.pid, command="leaks")
    assert heap["allocator"] == allocator and not leaked(heap, lines)
    assert {at for at, node in heap.nodes.items() if node["leaked"]} == set(lines["lost"])
    assert [(row["runtime"], row["count"]) for row in heap["lost"]] == [(None, 50)]

    def node(holder):
        return heap.nodes[lines[holder][0]]

    assert node("stack")["root"] == {"kind": "stack", "name": "thread keeper"}
    assert node("thread-local")["root"] == {"kind": "thread-local", "name": "thread keeper"}
    assert node("epoll")["root"] == {"kind": "runtime", "name": "epoll"}
    for holder in ("interior", "tagged"):
        assert node(holder)["root"] == {"kind": "global", "name": "globals"}
    assert node("owner")["retained"] == (4 << 20) + 2 * node("owner")["size"]


def test_a_sleeping_threads_block_is_not_lost_though_its_registers_cannot_be_read():
    target = settled(Target(BLOCKS))
    heap = heap_of("-p", target.pid, command="leaks", program=RCPROBE,
                   wrapper=["setpriv", "--bounding-set=-bpf,-perfmon,-sys_admin"])
    lines = printed(target)
    assert not leaked(heap, lines)
    assert [row["count"] for row in heap["lost"]] == [50]


def test_a_forked_child_is_not_blamed_for_the_stacks_of_other_threads():
    target = Target(BLOCKS, "fork")
    lines = printed(target)
    heap = heap_of("-p", lines["process"][0], command="leaks")
    assert not leaked(heap, lines) & {"stack", "thread-local", "suspended", "result"}
    assert sum(heap.nodes[at]["leaked"] for at in lines["lost"]) >= 45


def test_as_many_blocks_are_lost_as_valgrind_finds():
    report = subprocess.run(["valgrind", "--leak-check=summary", BLOCKS, "random"], text=True,
                            capture_output=True, check=True).stderr
    found = re.findall(r"(?:definitely|indirectly) lost: ([\d,]+) bytes in ([\d,]+) blocks", report)
    size, count = (sum(int(text.replace(",", "")) for text in column) for column in zip(*found))
    assert 500 < count < 1900
    # The program asks for sizes that glibc does not round up.
    heap = heap_of("--", BLOCKS, "random", command="leaks")
    assert sum(node["leaked"] for node in heap.nodes.values()) == count
    assert sum(row["bytes"] for row in heap["lost"]) == size and not heap["leaks"]


class Truth:
    """What reference counting leaves of the printed graph. No block is ever freed."""

    def __init__(self, lines):
        self.blocks, self.roots = set(lines["block"]), lines["root"]
        self.holds, pointers = defaultdict(list), defaultdict(list)
        for source, target in lines["holds"]:
            self.holds[source].append(target)
        everything = [*lines["vertex"], *self.blocks]
        rings = [node for node in everything if node in reachable(self.holds[node], self.holds)]
        self.alive = reachable([*self.roots, *self.blocks, *lines["retained"], *rings], self.holds)

        # Where no typed field explains a count, any pointer may be the one that holds it.
        doubtful = {*lines["retained"], *(to for block in self.blocks for to in self.holds[block])}
        for source, target in lines["holds"] + [
                edge for edge in lines["borrows"] if edge[1] in doubtful]:
            pointers[source].append(target)
        self.live = reachable(self.roots, pointers)
        self.lost = set(lines["retained"]) - self.live

    def cycles(self):
        rest = self.alive - self.live - self.lost
        holds = {node: rest.intersection(self.holds[node]) for node in rest}
        below = {node: reachable(holds[node], holds) for node in rest}
        return {frozenset(other for other in below[node] if node in below[other])
                for node in rest - self.blocks if node in below[node]}


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("seed", range(4))
def test_random_graphs_of_objects_and_blocks(seed, allocator):
    target = start("random", seed, program=OBJECTS, allocator=allocator)
    lines = printed(target)
    truth = Truth(lines)
    heap = heap_of("-p", target.pid)
    assert {node["address"] for node in heap.by_type["App.Vertex"]} == truth.alive - truth.blocks
    assert {at for at in truth.alive if heap.nodes[at]["leaked"]} == truth.alive - truth.live
    assert 20 < len(truth.live) < len(truth.alive) - 20 and not heap.overcounted()
    if lines["borrows"]:
        return
    assert sum(leak["count"] for leak in heap["leaks"]) == len(truth.cycles()) > 0
    assert [row["count"] for row in heap["lost"] if row["runtime"]] == [len(truth.lost)]
    for address in truth.live:
        freed = truth.live - reachable(truth.roots, truth.holds, without=address)
        assert heap.nodes[address]["retained"] == sum(heap.nodes[at]["size"] for at in freed)


@pytest.mark.parametrize("ending, count, lost", [
    ("return", 1, True), ("exit", 8, False), ("exit", 9, True),
    ("wait", 4, False), ("wait", 5, True),
])
def test_a_few_objects_may_be_the_locals_of_a_function_that_never_returns(ending, count, lost):
    target = ["--", OBJECTS, ending, count]
    if ending == "wait":
        target = ["-p", Target(*target[1:]).pid]
    heap = heap_of(*target, command="leaks", status=3 * lost)
    assert [node["leaked"] for node in heap.by_type["App.Local"]] == [lost] * count
