"""What a distribution's own settings add to the capabilities that docs/install.md lists."""

from pathlib import Path

import pytest
from harness import NOBODY, run, trace
from test_capabilities import (JOBS, assert_did, assert_each_is_needed, files,  # noqa: F401
                               owned_by, user)


@pytest.fixture
def setting():
    assert Path("/guest").exists(), "this changes the kernel's settings: make test-matrix"
    earlier = {}

    def change(name, value):
        path = Path("/proc/sys/kernel", name)
        earlier[path] = path.read_text()
        path.write_text(str(value))

    yield change
    for path, value in earlier.items():
        path.write_text(value)


def test_debian_s_kernel_keeps_perf_events_for_its_administrator(files):  # noqa: F811
    assert Path("/proc/sys/kernel/perf_event_paranoid").read_text() == "3\n"
    target = owned_by(NOBODY, files / "app", "pairs", 20_000_000)
    arguments = ["sample", "-F", 99, "--json", "-"]
    run(*arguments, "-p", target.pid, **user(files, JOBS["sample"][1])).assert_fails(
        1, "CAP_SYS_ADMIN")
    assert_did("sample", trace(target, *arguments, **user(files, ["sys_admin"])))


@pytest.mark.parametrize("job", ["inline", "heap"])
def test_yama_guards_one_s_own_processes_but_not_a_command(files, setting, job):  # noqa: F811
    setting("yama/ptrace_scope", 1)
    arguments = [*JOBS[job][0], "--json", "-"]
    assert_did(job, run(*arguments, "--", files / "app", "pairs", 7, **user(files, [])))
    target = owned_by(NOBODY, files / "app", "pairs", 7)
    assert_each_is_needed(files, ["sys_ptrace"], *arguments, "-p", target.pid)
    allowed = user(files, ["sys_ptrace"])
    assert_did(job, run(*arguments, "-p", target.pid, **allowed) if job == "heap"
               else trace(target, *arguments, **allowed))
