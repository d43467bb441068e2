"""A kernel that is too old for the BPF programs."""

import platform
from pathlib import Path

import pytest
from harness import WORKLOAD, Target, run


@pytest.mark.parametrize("command", [["count"], ["sample"], ["history", "--type", "Counted"]],
                         ids=lambda words: words[0])
def test_it_says_which_kernel_it_needs_and_leaves_the_target_alone(command):
    assert platform.release().startswith("5.10.")
    target = Target(WORKLOAD, "entry-points")
    run(*command, "-p", target.pid, "-d", 1).assert_fails(1, "Linux 5.15")
    target.finish()
    # Like 5.15, this kernel warns of a uprobe program whose maps are not preallocated.
    assert Path("/proc/sys/kernel/tainted").read_text() == "0\n"


def test_doctor_says_so_too():
    result = run("doctor")
    assert result.status == 1 and "Linux 5.15" in result.stdout
