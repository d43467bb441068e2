import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import harness
import on_demand
import pytest
from harness import CHECKOUT, PROGRAMS, WORKLOAD, Target, children, copy_of, runtime_path

# A sample can fall outside its margin, and a stale word can hide a leak. So the tests in these
# files get a second try, unless they look for harm or for a false finding.
BY_CHANCE = re.compile(r"test_(sample|cpu_time|allocs|copies|inline_stacks|tasks|lost|leak_stacks"
                       r"|gobject_heaps|library_heaps|memory_report|tutorial)\.py")
NEVER_BY_CHANCE = re.compile(r"::.*(kill|corrupt|fault|healthy|false|nothing|_no_|never|only_if)")


def pytest_sessionstart():
    # A shell's background job ignores it, and so would all that we start.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if os.geteuid() != 0:
        pytest.exit("these tests load real probes and need root: sudo make test", returncode=1)
    if os.environ.get("RCPROBE_BUILD_ON_DEMAND"):
        on_demand.start()


def group_of(item):
    """Tests of one group run in one worker of xdist. The others go to whichever is free."""
    # The kernel removes perf-event uprobes one at a time, so these would only wait for each other.
    if re.search("old.kernel|perf_event_uprobes|main_thread_exits", item.nodeid):
        return "perf-uprobes"
    # A fixture that tests share is made once in each worker that needs it.
    for name, (*_, fixture) in sorted(item._fixtureinfo.name2fixturedefs.items()):
        if fixture.scope != "function" and name != "tmp_path_factory":
            return f"{fixture.func.__module__}.{name}"
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if group := group_of(item):
            item.add_marker(pytest.mark.xdist_group(group))
        if BY_CHANCE.search(item.nodeid) and not NEVER_BY_CHANCE.search(item.nodeid):
            item.add_marker(pytest.mark.flaky(reruns=1))
    items.sort(key=lambda item: not (item.get_closest_marker("slow")
                                     or group_of(item) in ("perf-uprobes", "conftest.package")))


@pytest.fixture(autouse=True)
def end_started_processes():
    yield
    while harness.started:
        process = harness.started.pop()
        # Until it is reaped, the id is still that of the process group that we made.
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
            stream.close()


@pytest.fixture
def public():
    """A directory that an unprivileged user can use too."""
    with tempfile.TemporaryDirectory(prefix="rcprobe-test-") as name:
        os.chmod(name, 0o777)
        yield Path(name)


@pytest.fixture(params=["this kernel", "an old kernel"])
def kernel(request):
    """The environment that makes rcprobe attach in one of its two ways."""
    if request.param == "this kernel":
        return {}
    return {"LD_PRELOAD": str(PROGRAMS / "old_kernel.so")}


@pytest.fixture
def made_up(tmp_path):
    """Writes one of the profiles of tests/programs/made_up.c in a format."""

    def write(form, profile):
        path = tmp_path / f"{profile}.{'svg' if form == 'flamegraph' else form}"
        path.write_bytes(subprocess.check_output([PROGRAMS / "made-up", form, str(profile)]))
        return path

    return write


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    """A Swift package with tests. It is shared, as its first build is slow."""
    copy = tmp_path_factory.mktemp("swiftpm") / "package"
    return shutil.copytree(CHECKOUT / "tests/programs/package", copy)


@pytest.fixture
def container(tmp_path):
    """A service under an entry script, in mount and PID namespaces of its own.

    It sees an overlay in which its runtime is at a path where the host has another file.
    """
    runtime = runtime_path(Target(WORKLOAD, "pairs", 1).pid)
    copy_of(runtime, tmp_path / "image/libswiftCore.so")
    copy_of(WORKLOAD, tmp_path / "image/service")
    copy_of(runtime, tmp_path / "app/libswiftCore.so")
    (tmp_path / "empty").mkdir()
    script = (
        f"cd {tmp_path}; mount -t overlay -o lowerdir=image:empty overlay app || exit; "
        f"LD_LIBRARY_PATH={tmp_path}/app app/service entry-points; true"
    )
    namespaces = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
    target = Target(*namespaces, "sh", "-c", script)
    target.entry = children(target.pid)[0]
    target.service = children(target.entry)[0]
    assert runtime_path(target.service) == f"{tmp_path}/app/libswiftCore.so"
    return target
