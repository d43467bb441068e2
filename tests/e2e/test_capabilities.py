"""The least capabilities, as docs/install.md lists them: each set works, and no smaller one does.

The programs are linked statically and copied, so that any user can run them.
"""

import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import (
    NOBODY, PROGRAMS, RCPROBE, SELF_CONTAINED, Target, Tracer, children, copy_of, run, trace,
)
from test_top import Terminal

OTHER = 1
KERNEL = ["bpf", "perfmon"]
READ = ["sys_ptrace", "dac_read_search"]
WRITE = ["sys_ptrace", "dac_override"]

# For each job: its words, what it always needs, and what it also needs for another user's process.
JOBS = {
    "uprobe": (["count"], KERNEL, READ),
    "inline": (["count", "--engine", "inline"], [], WRITE),
    "sample": (["sample"], KERNEL, READ),
    "history": (["history", "--type", "App.*"], KERNEL, READ),
    "heap": (["heap"], [], READ),
    "leaks": (["leaks"], [], READ),
}


@pytest.fixture(scope="module")
def files():
    with tempfile.TemporaryDirectory(prefix="rcprobe-test-") as name:
        os.chmod(name, 0o755)
        for program in RCPROBE, SELF_CONTAINED, PROGRAMS / "old_kernel.so":
            copy_of(program, Path(name, "app" if program == SELF_CONTAINED else program.name))
        yield Path(name)


def holding(capabilities):
    """A wrapper. setpriv is still privileged when it execs, so env comes between."""
    listed = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups",
            f"--inh-caps={listed}", f"--ambient-caps={listed}", "env"]


def user(files, capabilities):
    return dict(program=files / "rcprobe", wrapper=holding(capabilities))


def owned_by(owner, *command):
    return Target(*command, user=owner, group=owner, extra_groups=[])


def without_each(capabilities):
    for name in capabilities:
        yield f"CAP_{name.upper()}", [kept for kept in capabilities if kept != name]


def assert_each_is_needed(files, capabilities, *arguments, **options):
    for name, rest in without_each(capabilities):
        result = run(*arguments, **user(files, rest), **options)
        assert result.status == 1 and name in result.stderr, (name, result.stderr)
        assert not any(f"grant CAP_{held.upper()}" in result.stderr for held in rest)


def assert_did(job, result):
    assert result.status == 0 and "warning" not in result.stderr, result.stderr
    report = json.loads(result.stdout)
    if job == "sample":
        assert report["rc_samples"] > 0
        return
    counted = next(row for row in report["types"] if row["name"] == "App.Counted")
    if job in ("heap", "leaks"):
        assert counted["count"] == 1
    else:
        assert counted["retains"] >= pairs_for(job)


def pairs_for(job):
    return 5_000_000 if job == "sample" else 7


def cases(usual_owner, other_owner):
    """Loading BPF programs is slow, so of the jobs that do, only one is tried with both owners."""
    both = ["uprobe", "inline", "heap", "leaks"]
    return [(job, usual_owner) for job in JOBS] + [(job, other_owner) for job in both]


@pytest.mark.parametrize("job, owner", cases(OTHER, NOBODY))
def test_a_running_process(files, job, owner):
    words, always, foreign = JOBS[job]
    needed = always + foreign * (owner == OTHER)
    target = owned_by(owner, files / "app", "pairs", pairs_for(job))
    arguments = [*words, "--json", "-"]
    assert_each_is_needed(files, needed, *arguments, "-p", target.pid)
    if job in ("heap", "leaks"):
        assert_did(job, run(*arguments, "-p", target.pid, **user(files, needed)))
    elif job == "inline" and not needed:
        # Without CAP_SYS_PTRACE, the last types can be named only while the target lives.
        tracer = Tracer(*arguments, "-p", target.pid, **user(files, needed))
        target.work()
        assert_did(job, tracer.result(signal.SIGINT))
    else:
        assert_did(job, trace(target, *arguments, **user(files, needed)))


@pytest.mark.parametrize("job, owner", cases(NOBODY, OTHER))
def test_a_command(files, job, owner):
    words, always, foreign = JOBS[job]
    needed = always + (foreign + ["setuid", "setgid"]) * (owner == OTHER)
    arguments = [*words, "--json", "-", "--user", owner, "--", files / "app", "pairs"]
    assert_each_is_needed(files, needed, *arguments, 1)
    assert_did(job, run(*arguments, pairs_for(job), **user(files, needed)))


@pytest.mark.parametrize("job, attach", [("uprobe", False), ("inline", True)])
def test_top(files, public, job, attach):
    _, always, foreign = JOBS[job]
    needed = always + foreign * attach
    arguments = ["--engine", job, "--", files / "app", "steady"]
    if attach:
        target = owned_by(OTHER, files / "app", "steady")
        target.go()
        arguments[2:] = ["-p", target.pid]
    for wanted, held in [*without_each(needed), (r"App\.Early", needed)]:
        terminal = Terminal(Path(tempfile.mkdtemp(dir=public)))
        terminal.directory.chmod(0o777)
        terminal.start(*arguments, program=files / "rcprobe", env=holding(held))
        try:
            terminal.expect(wanted)
            if held == needed:
                terminal.tmux("send-keys", "q")
            terminal.ended(0 if held == needed else 1)
        finally:
            terminal.tmux("kill-server")


def test_doctor(files):
    target = owned_by(OTHER, files / "app", "pairs", 1)
    for needed, arguments in (KERNEL, []), (KERNEL + READ, ["-p", target.pid]):
        assert run("doctor", *arguments, **user(files, needed)).status == 0
        for name, rest in without_each(needed):
            result = run("doctor", *arguments, **user(files, rest))
            assert result.status == 1 and name in result.stdout, result.stdout


@pytest.mark.parametrize("job", ["inline", "heap"])
def test_report_and_diff_need_none(files, public, job):
    recording = public / "run.rcp"
    plain = user(files, [])
    assert run(*JOBS[job][0], "-o", recording, "--", files / "app", "pairs", 7, **plain).status == 0
    assert_did(job, run("report", recording, "--json", "-", **plain))
    assert run("diff", recording, recording, **plain).status == 0


def test_perf_event_uprobes(files):
    old = {"LD_PRELOAD": str(files / "old_kernel.so")}
    run("--", files / "app", env=old, **user(files, KERNEL)).assert_fails(1, "CAP_SYS_ADMIN")
    # doctor sees one fire. A whole run's would take seconds to remove.
    result = run("doctor", env=old, **user(files, ["sys_admin"]))
    assert result.status == 0 and "perf-event uprobes" in result.stdout, result.stdout


def test_a_deleted_executable(files, public):
    target = owned_by(NOBODY, copy_of(files / "app", public / "app"), "pairs", 7)
    (public / "app").unlink()
    arguments = ["heap", "--json", "-", "-p", target.pid]
    assert_each_is_needed(files, ["checkpoint_restore"], *arguments)
    assert_did("heap", run(*arguments, **user(files, ["checkpoint_restore"])))


def test_inline_under_seccomp(files):
    target = owned_by(NOBODY, files / "app", "confined")
    assert_each_is_needed(files, ["sys_admin"], "--engine", "inline", "-p", target.pid)
    result = trace(target, "--engine", "inline", "--json", "-", **user(files, ["sys_admin"]))
    assert result.report().counts("App.Early")[0] == 40


def test_finding_another_users_process_by_name(files, public):
    owned_by(OTHER, copy_of(files / "app", public / "app"), "pairs", 7)
    arguments = ["heap", "--json", "-", "--exe", public / "app"]
    assert_each_is_needed(files, READ, *arguments)
    assert_did("heap", run(*arguments, **user(files, READ)))


@pytest.mark.parametrize("may_kill", [True, False])
def test_ending_another_users_command(files, may_kill):
    needed = WRITE + ["setuid", "setgid"] + ["kill"] * may_kill
    tracer = Tracer("--engine", "inline", "--user", OTHER, "--", files / "app", "steady",
                    **user(files, needed))
    command = os.pidfd_open(children(tracer.process.pid)[0])
    tracer.process.terminate()
    if not may_kill:
        tracer.expect("CAP_KILL")
        signal.pidfd_send_signal(command, signal.SIGTERM)
    os.close(command)
    assert "still running" not in tracer.result().stderr


def test_the_command_keeps_only_what_is_not_ours(files):
    script = f"grep ^Cap[IPEA] /proc/self/status; {files / 'app'} pairs 1"
    result = run("--", "sh", "-c", script, **user(files, KERNEL + READ + ["net_bind_service"]))
    assert result.status == 0, result.stderr
    assert [int(line.split()[1], 16) for line in result.stdout.splitlines()[:4]] == [1 << 10] * 4


def test_capabilities_on_the_file(files, public):
    program = copy_of(RCPROBE, public / "rcprobe")
    os.chown(program, 0, NOBODY)
    program.chmod(0o750)
    subprocess.run(["/usr/sbin/setcap", "cap_bpf,cap_perfmon=ep", program], check=True)
    arguments = ["--json", "-", "--", files / "app", "pairs", 7]
    assert_did("uprobe", run(*arguments, program=program, wrapper=holding([])))
