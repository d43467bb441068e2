"""How a running process's memory is copied: live or stopped, into memory or into a file."""

import itertools
import mmap
import os
import re
import signal
import stat
import time
from pathlib import Path

import pytest

from harness import (PROGRAMS, RCPROBE, SANITIZED, Result, Target, children, read_until, run, spawn,
                     state_of, wait_for)

EVERY_HABIT = ("write", "allocate", "map", "remap", "discard", "hide", "fork", "read", "huge",
               "discard-huge")
OLD_KERNEL = {"LD_PRELOAD": str(PROGRAMS / "old_kernel.so")}
PROTECTED = 1 << 57
# At their usual pace, the habits would leave an emulated CPU no time for anything else.
EMULATED = Path("/guest").exists()
PACE = {"REST_MICROSECONDS": "100000"} if EMULATED else {}


def start(*habits, megabytes=20):
    target = Target(PROGRAMS / "restless", megabytes, *habits, env=PACE)
    wait_for(lambda: state_of(target.pid) == "S")
    return target


def figure(pid, name, file="status"):
    return int(re.search(rf"^{name}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M)[1])


def descriptors(pid):
    return sorted(os.listdir(f"/proc/{pid}/fd"))


def mappings_with_flag(pid, flag):
    mappings = re.findall(r"^(\w+-\w+) .*?^VmFlags:(.*?)$", Path(f"/proc/{pid}/smaps").read_text(),
                          re.M | re.S)
    return [span for span, flags in mappings if flag in flags.split()]


def is_tracked(pid):
    return bool(mappings_with_flag(pid, "uw"))


def protected_pages(pid):
    count = 0
    maps = Path(f"/proc/{pid}/maps").read_text()
    with open(f"/proc/{pid}/pagemap", "rb") as pagemap:
        for first, end in re.findall(r"^(\w+)-(\w+) rw", maps, re.M):
            first, end = (int(address, 16) // mmap.PAGESIZE * 8 for address in (first, end))
            entries = os.pread(pagemap.fileno(), end - first, first)
            count += sum(bool(entry & PROTECTED) for entry in memoryview(entries).cast("Q"))
    return count


def assert_left_as_it_was(target, files):
    wait_for(lambda: not is_tracked(target.pid) and descriptors(target.pid) == files and
             not figure(target.pid, "TracerPid") and not figure(target.pid, "SigBlk"))
    assert not protected_pages(target.pid)


def compare_copies(target, count, wrapper=()):
    """Each live copy must equal a stopped one of the same pause, byte for byte."""
    result = run(target.pid, count, program=PROGRAMS / "check-snapshot", wrapper=wrapper)
    assert result.status == 0, result.stderr
    copies = re.findall(r"(\d+) bytes, (\d+) pauses, in (.*)", result.stdout)
    assert len(copies) == count and all(int(size) > 10e6 for size, _, _ in copies)
    return [place for _, _, place in copies]


def held_in_copy(target, *flags, **options):
    """An rcprobe that waits in its first read of many pages, until its input ends."""
    tracer = spawn(*options.pop("wrapper", ()), RCPROBE, "heap", "-p", target.pid, *flags,
                   env={"LD_PRELOAD": str(PROGRAMS / "hold_copy.so")} | options.pop("env", {}))
    read_until(tracer.stderr, "copying")
    return tracer


@pytest.mark.parametrize("habits", [EVERY_HABIT, ("remap", "stretch", "discard", "hide"),
                                    ("flood",), ()],
                         ids=["every habit", "no writes to speak of", "flood", "idle"])
def test_a_live_copy_is_of_one_instant(habits):
    target = start(*habits)
    count = 3 if EMULATED or habits in (("flood",), ()) else 8
    assert set(compare_copies(target, count)) == {"memory"}
    target.finish()


@pytest.mark.parametrize("flags, megabytes, runs_on", [
    ((), 20, True), ((), 2, False), (("--snapshot", "stop"), 20, False),
    (("--snapshot", "LIVE"), 2, True)])
def test_which_copies_are_live(flags, megabytes, runs_on):
    target = start(megabytes=megabytes)
    tracer = held_in_copy(target, *flags)
    assert is_tracked(target.pid) == runs_on
    assert (state_of(target.pid) != "t") == runs_on
    assert Result(tracer).status == 0


def test_both_kinds_give_one_answer():
    target = Target(PROGRAMS / "heap", "tangle", 20_000)
    wait_for(lambda: state_of(target.pid) == "S")
    stopped, live = (run("leaks", "-p", target.pid, "--snapshot", mode, "--json", "-",
                         program=SANITIZED).answer(3) for mode in ("stop", "live"))
    for key in ("objects", "bytes", "types", "leaks"):
        assert live[key] == stopped[key]
    for row in ("objects", "blocks", "free"):
        assert live["memory"][row] == stopped["memory"][row]


@pytest.mark.parametrize("habit, env, reason", [
    ("write", OLD_KERNEL, "needs Linux 6.7"),
    ("forbid-userfaultfd", None, "its seccomp filter forbids userfaultfd"),
    ("userfaultfd", None, "a userfaultfd of its own"),
    ("io_uring", None, "io_uring"),
    ("direct", None, "O_DIRECT"),
])
def test_where_a_live_copy_cannot_work(habit, env, reason):
    target = start(habit)
    files = descriptors(target.pid)
    run("heap", "-p", target.pid, "--snapshot", "live", env=env
        ).assert_fails(1, reason, "--snapshot stop")
    answer = run("heap", "-p", target.pid, "--json", "-", env=env).answer(0)
    assert answer["memory"]["blocks"] > 20e6
    doctor = run("doctor", "-p", target.pid, env=env)
    assert re.search(f"^warn  heap .*{reason}", doctor.stdout, re.M)
    assert_left_as_it_was(target, files)
    target.finish()


def test_a_userfaultfd_that_another_process_holds():
    target = start("lent-userfaultfd")
    flags = ("heap", "-p", target.pid, "--no-follow")
    theirs = mappings_with_flag(target.pid, "uw"), protected_pages(target.pid)
    assert len(theirs[0]) == 1 and theirs[1] * mmap.PAGESIZE == 4 << 20
    run(*flags, "--snapshot", "live").assert_fails(1, "another userfaultfd")
    assert run(*flags).status == 0
    assert (mappings_with_flag(target.pid, "uw"), protected_pages(target.pid)) == theirs


def test_a_second_rcprobe_leaves_the_protection_of_the_first():
    target = start()
    first = held_in_copy(target)
    protected = protected_pages(target.pid)
    assert run("heap", "-p", target.pid).status == 0
    assert protected_pages(target.pid) > protected * 0.9
    assert Result(first).status == 0


def test_a_filter_that_allows_it():
    target = start("forbid-reboot", "write")
    compare_copies(target, 1)
    assert re.search("^ok    heap ", run("doctor", "-p", target.pid).stdout, re.M)
    target.finish()


def test_a_stopped_process_stays_stopped():
    target = start("write")
    target.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: state_of(target.pid) == "T")
    compare_copies(target, 1)
    wait_for(lambda: state_of(target.pid) == "T")


def test_a_kill_of_every_process_at_each_step():
    target = start("write", megabytes=1)
    files = descriptors(target.pid)
    for step in itertools.count(1):
        result = run("heap", "-p", target.pid, "--snapshot", "live",
                     env={"LD_PRELOAD": str(PROGRAMS / "die_at.so"), "DIE_AT": str(step)})
        assert_left_as_it_was(target, files)
        if result.status != -signal.SIGKILL:
            break
    assert result.status == 0 and step > 20, result.stderr
    target.finish()


def test_a_kill_at_any_moment():
    target = start("write", "allocate")
    files = descriptors(target.pid)
    began = time.monotonic()
    assert run("heap", "-p", target.pid).status == 0
    whole = min(time.monotonic() - began, 0.05)
    for step in range(25):
        tracer = spawn(RCPROBE, "heap", "-p", target.pid)
        time.sleep(whole * step / 25)
        tracer.kill()
        Result(tracer)
        assert_left_as_it_was(target, files)
    target.finish()


def test_a_kill_of_every_process_during_the_copy():
    target = start()
    files = descriptors(target.pid)
    tracer = held_in_copy(target)
    assert protected_pages(target.pid) * mmap.PAGESIZE > 20e6
    for pid in (*children(tracer.pid), tracer.pid):
        os.kill(int(pid), signal.SIGKILL)
    assert_left_as_it_was(target, files)


@pytest.mark.parametrize("killed", [False, True])
def test_huge_pages_are_joined_again(killed):
    def huge():
        return figure(target.pid, "AnonHugePages", "smaps_rollup")

    target = start("huge", megabytes=1)
    before = huge()
    tracer = held_in_copy(target, "--snapshot", "live")
    wait_for(lambda: huge() < before)
    if killed:
        tracer.kill()
    Result(tracer)
    assert huge() == before


@pytest.mark.parametrize("mode", ["stop", "live"])
def test_pages_that_a_fork_shares_stay_shared(mode):
    """A copy of them would be charged to the target's cgroup."""
    target = start("share")
    assert run("heap", "-p", target.pid, "--snapshot", mode).status == 0
    assert figure(target.pid, "Private_Dirty", "smaps_rollup") < 1000


def short_of_memory(directory, files, setup="true"):
    """A wrapper. The figures are mock-ups, which only rcprobe's own mount namespace has."""
    for name, text in ({"meminfo": "MemAvailable: 9000000 kB", "cgroup": "0::/",
                        "groups/none": ""} | files).items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text + "\n")
    script = (f"cd {directory} && mount --bind meminfo /proc/meminfo && {setup} && "
              'mount --bind groups /sys/fs/cgroup && mount --bind cgroup /proc/$$/cgroup && '
              'exec "$@"')
    return ["unshare", "--mount", "sh", "-c", script, "sh"]


TIGHT = {"meminfo": "MemAvailable: 50000 kB"}


def test_a_live_copy_in_a_file_is_of_one_instant(tmp_path):
    target = start(*EVERY_HABIT)
    assert set(compare_copies(target, 2, short_of_memory(tmp_path, TIGHT))) == {"a file"}


def test_the_file_is_private_unnamed_and_on_a_disk(tmp_path):
    target = start()
    tracer = held_in_copy(target, wrapper=short_of_memory(tmp_path, TIGHT),
                          env={"TMPDIR": "/dev/shm"})
    files = [path.stat() for path in Path(f"/proc/{tracer.pid}/fd").iterdir()]
    copy, = (file for file in files if file.st_size > 20e6)
    assert (stat.S_IMODE(copy.st_mode), copy.st_nlink) == (0o600, 0)
    assert copy.st_dev != os.stat("/dev/shm").st_dev
    assert Result(tracer).status == 0


def test_the_answer_is_the_same_when_the_copy_and_the_graph_are_in_files(tmp_path):
    target = Target(PROGRAMS / "heap", "tangle", 300_000)
    wait_for(lambda: state_of(target.pid) == "S")
    flags = ("leaks", "-p", target.pid, "--snapshot", "stop", "--json", "-")
    roomy = run(*flags).answer(3)
    tight = run(*flags, wrapper=short_of_memory(tmp_path, TIGHT)).answer(3)
    for key in ("objects", "bytes", "types", "leaks", "holders"):
        assert tight[key] == roomy[key]


@pytest.mark.parametrize("files, setup, phrases", [
    ({"meminfo": "MemAvailable: 40000 kB"}, "true", ["the machine has 40 MB"]),
    ({"groups/a/memory.max": "90000000", "groups/a/memory.current": "70000000",
      "groups/a/memory.stat": "anon 1\ninactive_file 10000000", "groups/a/b/memory.max": "max",
      "cgroup": "0::/a/b"}, "true", ["cgroup has 30 MB"]),
    ({"groups/memory.max": "900000000", "groups/memory.high": "90000000",
      "groups/memory.current": "65000000"}, "true", ["cgroup has 25 MB"]),
    ({"groups/memory/memory.limit_in_bytes": "50000000", "cgroup": "4:memory:/docker/x",
      "groups/memory/memory.usage_in_bytes": "15000000"}, "true", ["cgroup has 35 MB"]),
    (TIGHT, "ulimit -f 1000", ["the machine has 51 MB", "set TMPDIR"]),
])
def test_a_copy_that_fits_nowhere_is_refused_before_anything_is_stopped(tmp_path, files, setup,
                                                                        phrases):
    target = start(megabytes=40)
    switches = figure(target.pid, "voluntary_ctxt_switches")
    run("heap", "-p", target.pid, wrapper=short_of_memory(tmp_path, files, setup)
        ).assert_fails(1, "a copy of the process will not fit", *phrases)
    assert figure(target.pid, "voluntary_ctxt_switches") == switches
