"""rcprobe in one container and its target in another, with what docs/containers.md grants."""

import os
import signal

import pytest
from containers import LIBRARIES, container
from harness import RCPROBE, WORKLOAD, Target, Tracer, children, copy_of, run

SERVICE_USER = 1000
READ = ["SYS_PTRACE", "DAC_OVERRIDE"]
KERNEL = [*READ, "BPF", "PERFMON"]
PATCH = [*READ, "SYS_ADMIN"]


def start_service(directory, *arguments):
    """It is process 1 of its namespace, with no capabilities, under the default seccomp profile."""
    copy_of(WORKLOAD, directory / "service/server")
    (directory / "service").chmod(0o755)
    confined = container(directory / "service", user=SERVICE_USER, shares=LIBRARIES)
    target = Target(*confined, "/server", *arguments)
    target.on_host = children(target.pid)[0]
    return target


@pytest.fixture
def sidecar(tmp_path):
    copy_of(RCPROBE, tmp_path / "sidecar/rcprobe")
    (tmp_path / "sidecar").chmod(0o755)
    return lambda target, *arguments, **options: dict(program="/rcprobe", wrapper=container(
        tmp_path / "sidecar", *arguments, beside=target.on_host, shares=LIBRARIES, **options))


def counted(result):
    return next(row for row in result.answer(0)["types"] if row["name"] == "App.Counted")


def test_a_heap_needs_ptrace_or_the_same_user(tmp_path, sidecar):
    target = start_service(tmp_path, "pairs", 7)
    words = ["heap", "--exe", "server", "--json", "-"]

    assert counted(run(*words, **sidecar(target, READ)))["count"] == 1
    assert counted(run(*words, **sidecar(target, user=SERVICE_USER)))["count"] == 1
    refused = run("heap", "-p", 1, **sidecar(target, ["DAC_OVERRIDE"], usual=True))
    refused.assert_fails(1, "grant CAP_SYS_PTRACE", "--cap-add")
    target.finish()


@pytest.mark.parametrize("engine, capabilities, profile",
                         [("uprobe", KERNEL, "containerd"), ("inline", PATCH, None)])
def test_counting_needs_a_profile_that_allows_it(tmp_path, sidecar, engine, capabilities, profile):
    target = start_service(tmp_path, "pairs", 7)
    words = ["--engine", engine, "-p", 1, "--json", "-"]

    run(*words, **sidecar(target, capabilities, "podman")).assert_fails(1, "seccomp=unconfined")
    tracer = Tracer(*words, **sidecar(target, capabilities, profile))
    target.work()
    os.kill(children(tracer.process.pid)[0], signal.SIGINT)
    assert counted(tracer.result())["retains"] == 7
    target.finish()
