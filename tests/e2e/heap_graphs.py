"""Reading a heap through `--json`, for the tests of how it is taken."""

import json
from collections import Counter, defaultdict

from harness import PROGRAMS, SANITIZED, Target, run

HEAP = PROGRAMS / "heap"
ALLOCATORS = {
    "glibc": {},
    "jemalloc": {"LD_PRELOAD": "libjemalloc.so.2"},
    "mimalloc": {"LD_PRELOAD": "libmimalloc.so"},
}


class Heap(dict):
    def __init__(self, result, status=0):
        assert result.status == status, result.stderr
        super().__init__(json.loads(result.stdout))
        self.counts = Counter({row["name"]: row["count"] for row in self["types"]})
        self.nodes = {node["address"]: node for node in self.get("nodes", [])}
        self.by_type = defaultdict(list)
        self.incoming = Counter()
        for node in self.nodes.values():
            self.by_type[node["type"]].append(node)
            self.incoming.update(e["to"] for e in node["edges"] if e["strength"] == "strong")
        self.objects = {at: node for at, node in self.nodes.items() if node["kind"] != "block"}

    def only(self, name):
        (node,) = self.by_type[name]
        return node

    def follow(self, node, name):
        (edge,) = (edge for edge in node["edges"] if edge["name"] == name)
        return self.nodes[edge["to"]]

    def overcounted(self):
        assert self.nodes
        return [node for node in self.nodes.values()
                if node["kind"] != "block" and self.incoming[node["address"]] > node["strong"]]

    def process_names(self):
        return [process["name"] for process in self["processes"]]


def start(*arguments, program=HEAP, allocator="glibc"):
    target = Target(program, *arguments, env=ALLOCATORS[allocator])
    with open(f"/proc/{target.pid}/maps") as maps:
        assert allocator == "glibc" or allocator in maps.read()
    return target


def heap_of(*arguments, status=0, command="heap", program=SANITIZED, **options):
    return Heap(run(command, "--json", "-", "--objects", *arguments, program=program, **options),
                status)


def reachable(starts, successors, without=None):
    seen = set(starts) - {without}
    pending = list(seen)
    while pending:
        new = set(successors[pending.pop()]) - seen - {without}
        seen |= new
        pending += new
    return seen
