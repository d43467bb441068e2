"""The image of the Dockerfile, with each command under the privileges of docs/containers.md."""

import json
import os
import signal
from pathlib import Path

import pytest
from containers import container
from harness import CHECKOUT, run
from roots import output_of
from test_containers import KERNEL, PATCH, READ, start_service

# Its words, the least capabilities, the seccomp profile, and a key that its answer must fill.
JOBS = [
    ("heap", READ, "containerd", "types"),
    ("leaks", READ, "podman", "types"),
    ("tasks", READ, "containerd", "pid"),
    ("sample -d 1 --stacks", KERNEL, "containerd", "rc_samples"),
    ("count -d 0.3 --engine uprobe", KERNEL, "containerd", "types"),
    ("count -d 1", PATCH, None, "types"),
    ("history -d 0.3 --engine uprobe --type App.Nothing*", KERNEL, "containerd", "pid"),
    ("allocs -d 0.3", PATCH, None, "every"),
    ("copies -d 0.3", PATCH, None, "pid"),
    ("leaks --stacks -d 0.3", PATCH, None, "types"),
]


@pytest.fixture(scope="module")
def image(scratch):
    """Its files, and the path of its entry point."""
    buildah = ["buildah", "--root", scratch / "images", "--runroot", scratch / "run",
               "--storage-driver", "vfs"]
    output_of(*buildah, "build", "--pull-never", "--tag", "rcprobe", CHECKOUT)
    settings = json.loads(output_of(*buildah, "inspect", "rcprobe"))["OCIv1"]["config"]
    name = output_of(*buildah, "from", "--pull-never", "rcprobe").strip()
    return Path(output_of(*buildah, "mount", name).strip()), settings["Entrypoint"][0]


@pytest.fixture
def target(tmp_path):
    service = start_service(tmp_path, "busy")
    service.go()
    yield service
    os.kill(service.on_host, signal.SIGKILL)


@pytest.mark.parametrize("words, capabilities, profile, key", JOBS, ids=[job[0] for job in JOBS])
def test_as_a_sidecar(image, target, words, capabilities, profile, key):
    root, program = image

    def attempt(held):
        return run(*words.split(), "-p", 1, "--json", "-", program=program,
                   wrapper=container(root, held, profile, beside=target.on_host))

    for name in capabilities:
        refused = attempt([kept for kept in capabilities if kept != name])
        assert refused.status == 1 and "CAP_" in refused.stderr, (name, refused.stderr)
    assert attempt(capabilities).answer(0)[key]


def test_in_the_hosts_pid_namespace(image, target):
    root, program = image
    result = run("heap", "-p", target.on_host, program=program,
                 wrapper=container(root, READ, beside=os.getpid()))
    assert result.status == 0 and "server (pid" in result.stdout, result.stderr
