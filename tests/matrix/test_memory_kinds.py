"""Snapshots of memory that a machine must be set up for: swap, and reserved huge pages."""

import subprocess
from pathlib import Path

import pytest
from harness import wait_for
from test_snapshot import (EVERY_HABIT, assert_left_as_it_was, compare_copies, descriptors, figure,
                           start)


@pytest.fixture(autouse=True)
def in_a_guest():
    assert Path("/guest").exists(), "this changes the kernel's settings: make test-matrix"


@pytest.fixture
def swap():
    subprocess.run("modprobe zram && echo 200M > /sys/block/zram0/disksize && "
                   "mkswap -q /dev/zram0 && swapon /dev/zram0", shell=True, check=True)
    yield
    subprocess.run("swapoff /dev/zram0 && echo 1 > /sys/block/zram0/reset", shell=True, check=True)


@pytest.fixture
def reserved_pages():
    count = Path("/proc/sys/vm/nr_hugepages")
    count.write_text("2")
    yield
    count.write_text("0")


def test_a_live_copy_is_of_one_instant_while_pages_go_to_swap(swap):
    target = start("swap", *EVERY_HABIT)
    files = descriptors(target.pid)
    wait_for(lambda: figure(target.pid, "VmSwap") > 1000)
    compare_copies(target, 2)
    assert_left_as_it_was(target, files)
    target.finish()


def test_a_live_copy_of_reserved_huge_pages_is_of_one_instant(reserved_pages):
    target = start("hugetlb", "write")
    wait_for(lambda: figure(target.pid, "HugetlbPages"))
    compare_copies(target, 2)
    target.finish()
