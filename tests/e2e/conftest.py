import os
import signal
import tempfile
from pathlib import Path

import harness
import pytest


def pytest_sessionstart():
    if os.geteuid() != 0:
        pytest.exit("these tests load real probes and need root: sudo make test", returncode=1)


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
    return {"LD_PRELOAD": str(harness.PROGRAMS / "old_kernel.so")}
