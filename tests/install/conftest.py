import os
import shutil
import tempfile
from pathlib import Path

import pytest
from roots import Root, mirror, output_of


@pytest.fixture(scope="session")
def scratch():
    # Not in /tmp, which may be small, or refuse setuid programs such as sudo.
    with tempfile.TemporaryDirectory(prefix="rcprobe-roots-", dir="/var/tmp") as name:
        yield Path(name)


@pytest.fixture(scope="session")
def bootstrapped(scratch):
    """BARE_ROOT may name an earlier debootstrap, which is only copied."""
    if "BARE_ROOT" in os.environ:
        return Path(os.environ["BARE_ROOT"])
    output_of("/usr/sbin/debootstrap", "--variant=minbase", "bookworm", scratch / "bare", *mirror())
    return scratch / "bare"


@pytest.fixture
def debian(bootstrapped, scratch):
    """Debian at its smallest, and a user who may call sudo."""
    output_of("cp", "-a", bootstrapped, scratch / "root")
    root = Root(scratch / "root")
    # It is thrown away, so nothing need reach the disk.
    (root.path / "etc/dpkg/dpkg.cfg.d/unsafe-io").write_text("force-unsafe-io\n")
    root.add_user()
    yield root
    shutil.rmtree(root.path)
