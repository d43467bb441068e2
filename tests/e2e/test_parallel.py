"""A heap's answer does not depend on how the work was divided."""

import json
import os

import pytest
from harness import PROGRAMS, RCPROBE, SANITIZED, Target, run
from heap_graphs import Heap, start


def answer(target, *flags, **options):
    result = run("heap", "--snapshot", "stop", "--json", "-", "--why", "*", "-p", target.pid,
                 *flags, **options)
    assert result.status == 0, result.stderr
    report = json.loads(result.stdout)
    return {key: report[key] for key in
            ("objects", "references", "types", "blocks", "leaks", "lost", "holders", "why")}


@pytest.mark.parametrize("scenario, number, least", [
    ("tangle", 550_000, 550_000), ("dictionary", 70_000, 210_000), ("random", 3, 200),
    ("leaks", 300, 3000)])
def test_one_core_all_cores_and_the_full_walk_agree(scenario, number, least):
    target = start(scenario, number)
    expected = answer(target, program=SANITIZED)
    assert expected["objects"] >= least
    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    assert answer(target, program=RCPROBE, wrapper=one_core) == expected
    # An export with values has each object walked by its type, on one thread.
    assert answer(target, "--text", os.devnull, "--type", "Ring", program=RCPROBE) == answer(
        target, "--type", "Ring", program=RCPROBE)


def test_room_that_was_only_reserved_is_not_taken_for_damage():
    target = Target(PROGRAMS / "reserved")
    heap = Heap(run("heap", "--json", "-", "-p", target.pid))
    assert (heap["warnings"], heap.counts["App.Item"], heap["references"]) == ([], 12, 4 + 12)
