"""Heaps as newer versions of glibc and GNUstep Base lay them out, whichever are installed."""

from collections import Counter

import pytest
from harness import PROGRAMS, Target
from heap_graphs import ALLOCATORS, heap_of

SHAPES = PROGRAMS / "glibc-shapes"


def cycles(heap):
    return sum(leak["count"] for leak in heap["leaks"])


def test_a_mapped_block_whose_size_word_lacks_a_header():
    heap = heap_of("-p", Target(SHAPES, "mapped").pid, command="leaks", status=3)
    assert cycles(heap) == 2
    assert [node["size"] for node in heap.by_type["App.Buffer"]] == [196 * 4096 - 24] * 2


def test_stacks_that_share_a_mapping_are_left_out_and_its_other_memory_is_not():
    heap = heap_of("-p", Target(SHAPES, "stacks").pid)
    assert (heap.counts["App.Local"], heap.counts["App.Owner"]) == (0, 1)


def test_pieces_of_the_main_arena_in_the_middle_of_a_mapping():
    target = Target(SHAPES, "pieces", env={"GLIBC_TUNABLES": "glibc.malloc.hugetlb=2"})
    assert cycles(heap_of("-p", target.pid, command="leaks", status=3)) == 20_000


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_objective_c_objects_with_flags_beside_their_counts(allocator):
    target = Target(PROGRAMS / "observers", "marked_observers", env=ALLOCATORS[allocator])
    target.work()
    heap = heap_of("-p", target.pid, command="leaks", status=3)
    assert Counter(node["strong"] for node in heap.by_type["Observer"]) == {2: 100, 1: 20}
    assert cycles(heap) == 10
