"""Under sudo, no output goes through what another user has planted."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import NOBODY, PROGRAMS, RCPROBE, WORKLOAD, Target, Tracer, run, wait_for

CALLER = 1234
SUDO = {"SUDO_UID": str(CALLER), "SUDO_GID": str(CALLER)}
COUNT_EXPORTS = ["--csv", "--json", "--folded", "--flamegraph", "--pprof", "--openmetrics", "-o"]
HEAP_EXPORTS = ["--csv", "--json", "--dot", "--text", "--hprof", "-o"]
EXPORTS = [("count", flag) for flag in COUNT_EXPORTS] + [("heap", flag) for flag in HEAP_EXPORTS]
RECORDINGS = Path(__file__).parent.parent / "recordings"


def plant(path, target, owner=NOBODY):
    path.symlink_to(target)
    os.lchown(path, owner, owner)
    return path


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.fixture
def victim(tmp_path):
    """A directory that must be as it was when the test ends."""
    directory = tmp_path / "victim"
    directory.mkdir()
    (directory / "0").write_text("precious")
    yield directory
    assert contents(directory) == {"0": b"precious"}


@pytest.mark.parametrize("command, flag", EXPORTS)
def test_a_planted_link_is_refused_wherever_it_is_in_the_path(tmp_path, victim, command, flag):
    for path in [
        plant(tmp_path / "file", victim / "0"),
        plant(tmp_path / "dangling", victim / "new"),
        plant(tmp_path / "null", "/dev/null"),
        plant(tmp_path / "output", "/dev/stdout"),
        plant(tmp_path / "directory", victim) / "0",
        plant(tmp_path / "above", tmp_path) / "victim/new",
        tmp_path / "directory/../victim/0",
        plant(tmp_path / "own", "file", CALLER),
        plant(tmp_path / "root's", "directory", 0) / "new",
    ]:
        run(command, flag, path, "--", PROGRAMS / "heap", "list", 1, env=SUDO).assert_fails(
            1, "another user's symbolic link")


@pytest.mark.parametrize("command", ["sample", "history", "leaks", "report", "diff"])
def test_every_file_that_a_command_writes_is_guarded(tmp_path, victim, command):
    """The flags come from the help, so that a new one cannot be missed."""
    link = plant(tmp_path / "link", victim / "0")
    flags = set(re.findall(r"(--[\w-]+)=FILE", run(command, "--help").stdout)) - {"--core"}
    counts, heap = RECORDINGS / "counts-1.0.rcp", RECORDINGS / "heap-1.0.rcp"
    sources = {"report": [[counts], [heap]], "diff": [[counts, counts], [heap, heap]]}
    refused = set()
    for source in sources.get(command, [["--type", "*", "--", "true"]]):
        for flag in flags:
            result = run(command, flag, link, *source, env=SUDO)
            if "does not take" not in result.stderr:
                result.assert_fails(1, "another user's symbolic link")
                refused.add(flag)
    assert refused == flags >= {"--csv", "--json"}


@pytest.mark.parametrize("what", ["files", "directory"])
def test_a_link_that_is_planted_during_the_run_is_not_followed(tmp_path, victim, what):
    out = tmp_path / "out"
    out.mkdir()
    target = Target(WORKLOAD, "pairs", 1)
    exports = [word for number, flag in enumerate(COUNT_EXPORTS)
               for word in (flag, out / str(number))]
    tracer = Tracer("-p", target.pid, *exports, env=SUDO)
    if what == "directory":
        out = out.rename(tmp_path / "moved")
        plant(tmp_path / "out", victim)
    else:
        for number in range(len(COUNT_EXPORTS)):
            plant(tmp_path / "link", victim / "0").rename(out / str(number))
    target.finish()
    assert tracer.result().status == 0
    assert b"App.Counted" in contents(out)["0"] and len(contents(out)) == len(COUNT_EXPORTS)


def test_metrics_go_on_replacing_the_file_and_not_a_link_s_target(tmp_path, victim):
    path = tmp_path / "out.prom"
    tracer = Tracer("-p", Target(WORKLOAD, "pairs", 1).pid, "-i", "5ms", "--openmetrics", path,
                    env=SUDO, stdout=subprocess.DEVNULL)
    for _ in range(20):
        plant(tmp_path / "link", victim / "0").rename(path)
        wait_for(lambda: not path.is_symlink())
    assert tracer.result(signal.SIGINT).status == 0 and path.stat().st_mode & 0o022 == 0


def test_a_directory_that_is_made_anew_is_found_anew_and_as_safely(tmp_path, victim):
    out = tmp_path / "out"
    for remake, status in [("mkdir out", 0), (f"ln -s {victim} out; chown -h {NOBODY} out", 1)]:
        out.mkdir(exist_ok=True)
        script = f"rm -r out; {remake}; {WORKLOAD} pairs 1"
        result = run("--csv", out / "0", "--", "sh", "-c", script, cwd=tmp_path)
        assert result.status == status
        assert ("another user's" in result.stderr if status
                else "App.Counted" in (out / "0").read_text())


def test_another_user_gains_nothing_from_a_planted_pipe_or_file(public):
    os.mkfifo(public / "pipe")
    (public / "file").touch()
    (public / "file").chmod(0o666)
    for name in ("pipe", "file"):
        os.chown(public / name, NOBODY, NOBODY)
    run("--csv", public / "pipe", "--", WORKLOAD, "pairs", 1).assert_fails(1, "another user's pipe")
    assert run("--csv", public / "file", "--", WORKLOAD, "pairs", 1, umask=0o027).status == 0
    status = (public / "file").stat()
    assert (status.st_uid, status.st_mode & 0o777) == (0, 0o640)


def test_the_caller_s_links_and_the_shell_s_descriptors_work(tmp_path):
    (tmp_path / "real").mkdir()
    plant(tmp_path / "own", "real", CALLER)
    plant(tmp_path / "loop", "loop", CALLER)
    script = (f"{RCPROBE} --user root --csv own/../own//a --json >(cat >b) --folded /dev/fd/3 "
              f"--pprof /proc/self/cwd/d --flamegraph /dev/null -- {WORKLOAD} pairs 1 3>c")
    assert run("-c", script, program="bash", cwd=tmp_path, env=SUDO).status == 0
    assert all(b"App.Counted" in (tmp_path / name).read_bytes() for name in ("real/a", "b", "c"))
    assert (tmp_path / "d").stat().st_size
    for path, phrase in [("loop", "Too many levels"), ("c/", "Not a directory"),
                         ("absent/", "create its directory"), ("own/", "Is a directory")]:
        run("--csv", path, "--", "true", cwd=tmp_path, env=SUDO).assert_fails(1, phrase)
    run("--csv", "own/a", "--json", "real/a", "--", "true", cwd=tmp_path, env=SUDO).assert_fails(
        2, "two exports")
