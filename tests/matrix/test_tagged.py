"""arm64's memory tagging: glibc gives each block a tag, which every pointer to it must have."""

import pytest

import harness
import test_heap_objects
import test_tasks
from harness import WORKLOAD, Target, trace
from heap_graphs import HEAP, heap_of
from test_allocs import BUFFERS
from test_copies import assert_all_are_found
from test_inline_stacks import INLINE, ROUNDS, STACKS
from test_lost import BLOCKS, HOLDERS, printed, settled
from test_snapshot import mappings_with_flag

# A load or a store with the wrong tag kills the program at once.
TAGGING = "glibc.mem.tagging=3"


def start(*command):
    target = Target(*command, env={"GLIBC_TUNABLES": TAGGING})
    assert mappings_with_flag(target.pid, "mt"), "the CPU has no MTE"
    return target


def untagged(address):
    return hex(int(address, 16) % (1 << 56))


def test_a_block_is_lost_only_if_nothing_points_to_it():
    target = settled(start(BLOCKS))
    lines = printed(target)
    heap = heap_of("-p", target.pid, command="leaks")
    assert all(lines[holder][0] != untagged(lines[holder][0]) in heap.nodes for holder in HOLDERS)
    assert {at for at, node in heap.nodes.items() if node["leaked"]} == {
        untagged(at) for at in lines["lost"]}


def test_tags_change_no_leak_and_no_reference():
    def answer(target):
        heap = heap_of("-p", target.pid, "--snapshot", "live", command="leaks", status=3)
        assert not heap.overcounted() and not heap["warnings"]
        return ({name: (leak["count"], leak["certainty"], leak["fields"])
                 for name, leak in test_heap_objects.leaks_by_class(heap).items()},
                {name: count for name, count in heap.counts.items() if name.startswith("App.")})

    assert answer(start(HEAP, "leaks", 3)) == answer(Target(HEAP, "leaks", 3))


def test_tags_change_no_task():
    def groups(target):
        return sorted((group["count"], group["state"], str(group["waits_for"]), group["abandoned"],
                       test_tasks.places(group))
                      for group in test_tasks.tasks_of(target)["task_groups"])

    assert groups(start(test_tasks.TASKS, "stuck")) == groups(Target(test_tasks.TASKS, "stuck"))


@pytest.mark.parametrize("engine", ["uprobe", "inline"])
def test_tagged_objects_are_counted_and_named(engine):
    def counts(tunables):
        report = harness.count_command(WORKLOAD, "entry-points", flags=["--engine", engine],
                                       env={"GLIBC_TUNABLES": tunables})
        report.assert_complete()
        return {name: report.counts(name) for name in report.types if "App." in name}

    tagged = counts(TAGGING)
    assert tagged and tagged == counts("")


def test_copies_of_tagged_buffers():
    assert_all_are_found(trace(start(BUFFERS, "copy"), "copies", "--json", "-").answer(0))


def test_no_walk_faults_on_tagged_contexts():
    report = trace(start(STACKS, "odd", 1), "history", "--type", "Node", *INLINE,
                   "--json", "-").report()
    assert report.counts("App.Node")[:2] == (9 * ROUNDS,) * 2
