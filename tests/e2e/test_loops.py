"""A loop that waits, with the object of its last turn in a register alone."""

from pathlib import Path

from harness import ARM64, PROGRAMS, Target, wait_for
from heap_graphs import heap_of


def test_a_register_hides_no_leak_unless_the_loop_will_read_it():
    target = Target(PROGRAMS / "loops")
    wait_for(lambda: all(path.read_text().rpartition(") ")[2][0] == "S"
                         for path in Path(f"/proc/{target.pid}/task").glob("*/stat")))
    heap = heap_of("-p", target.pid, command="leaks", status=3)
    plain, by_method, *used = (heap.nodes[hex(int(word) ^ (2**64 - 1))]["leaked"]
                               for word in target.preamble.split()[:4])
    assert plain and used == [False, False]
    # On x86-64, the register for `self` is always taken to be in use.
    assert by_method or not ARM64
    target.finish()
