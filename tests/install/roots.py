"""Directories to chroot into. Their mounts are in a namespace that ends with each command."""

import os
import shutil
import subprocess
from pathlib import Path

from harness import SELF_CONTAINED, copy_of

CHECKOUT = Path(__file__).resolve().parents[2]
MOUNT = """
set -e
root=$1 toolchain=$2
shift 2
# Namespaces can be made only under a root that is a mount.
mount --bind "$root" "$root"
mount -t proc proc "$root/proc"
mount --rbind /sys "$root/sys"
mount --rbind /dev "$root/dev"
[ -z "$toolchain" ] || mount --bind -o ro "$toolchain" "$root/opt/swift/usr"
exec "$@"
"""
CLEAN = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root",
         "DEBIAN_FRONTEND": "noninteractive"}


def output_of(*command, **options):
    result = subprocess.run(list(map(str, command)), text=True, stdin=subprocess.DEVNULL,
                            capture_output=True, **options)
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-6000:]
    return result.stdout


def mirror():
    """The one that this machine's apt uses, unless DEBIAN_MIRROR names another."""
    known = output_of("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    return [os.environ["DEBIAN_MIRROR"]] if "DEBIAN_MIRROR" in os.environ else known.split()[:1]


class Root:
    def __init__(self, path):
        self.path = path
        self.toolchain = ""
        for name in "proc", "sys", "dev", "tmp":
            (path / name).mkdir(parents=True, exist_ok=True)
        path.chmod(0o755)
        copy_of(SELF_CONTAINED, path / "app")

    def wrapper(self):
        return ["unshare", "--mount", "sh", "-c", MOUNT, "sh", self.path, self.toolchain,
                "/usr/sbin/chroot", self.path]

    def shell(self, script):
        return output_of(*self.wrapper(), "sh", "-ec", script, env=CLEAN)

    def as_user(self, script):
        return output_of(*self.wrapper(), "su", "-l", "user", "-c", f"set -e; {script}", env=CLEAN)

    def install(self, packages):
        self.shell(f"apt-get update -q; apt-get install -y -q --no-install-recommends {packages}")

    def add_user(self):
        self.install("sudo")
        self.shell("useradd -m -s /bin/bash user; echo 'user ALL=NOPASSWD: ALL' >/etc/sudoers.d/u")

    def add_swift(self):
        (self.path / "opt/swift/usr").mkdir(parents=True)
        self.toolchain = Path(shutil.which("swiftc")).resolve().parents[1]

    def clone(self):
        self.install("git make")
        output_of("git", "-c", "safe.directory=*", "clone", "-q", "--bare", f"file://{CHECKOUT}",
                  self.path / "srv/rcprobe.git")
        self.shell("chown -R user /srv/rcprobe.git")
        self.as_user("git clone -q file:///srv/rcprobe.git")
