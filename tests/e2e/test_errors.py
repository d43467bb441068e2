"""Bad input and faults: one message, with its remedy, and a failing status."""

import os
import subprocess

import pytest
from harness import (AS_NOBODY, NOBODY, PROGRAMS, RCPROBE, SELF_CONTAINED, WORKLOAD, Target, Tracer,
                     children, copy_of, run, spawn, trace)

OLD_KERNEL = {"LD_PRELOAD": str(PROGRAMS / "old_kernel.so")}
NO_RUNTIME = "no Swift, Objective-C or GObject runtime"


def with_mount(mount):
    return ["unshare", "--mount", "sh", "-c", f'{mount} && exec "$@"', "sh"]


@pytest.mark.parametrize(
    "arguments, phrase",
    [
        ([], "-p PID"),
        (["-p", "server"], "--exe"),
        (["-p", "0"], "process id"),
        (["-p", "12 34"], "one process id"),
        (["-p", "12", "-p", "34"], "only once"),
        (["1234"], "put -p before"),
        (["./app"], "put -- before"),
        (["-p", "9", "-d", "ten"], "1.5m"),
        (["-p", "9", "-d", "1,5"], "comma"),
        (["-p", "9", "-i", "0"], "between"),
        (["-p", "9", "--sort", "size"], "retains, releases"),
        (["-p", "9", "--by", "colour"], "type, module"),
        (["-p", "9", "--engine", "steam"], "uprobe"),
        (["-p", "9", "--top", "-1"], "whole number"),
        (["-p", "9", "--csv", "--json"], "looks like a flag"),
        (["-p", "9", "--csv", "-", "--json", "/dev/stdout"], "of its own"),
        (["-p", "9", "--csv", "x", "--json", "./x"], "of its own"),
        (["-p", "9", "--user", "root"], "COMMAND"),
        (["-p", "9", "--", "true"], "either"),
        (["doctor", "-d", "1"], "--duration"),
    ],
)
def test_usage(arguments, phrase, tmp_path):
    run(*arguments, cwd=tmp_path).assert_fails(2, phrase)


def test_an_unknown_flag_and_help():
    assert run("--frobnicate").status == 2
    help_text = run("--help")
    assert help_text.status == 0 and "Examples:\n  sudo rcprobe -p" in help_text.stdout


def test_no_such_process():
    run("-p", 2**31 - 1).assert_fails(1, "No such process", "pgrep")
    run("--exe", f"absent-{os.getpid()}").assert_fails(1, "--wait")


def test_a_remedy_offers_only_flags_that_the_command_has():
    result = run("leaks", "--exe", f"absent-{os.getpid()}")
    result.assert_fails(1, "found no process")
    assert "--wait" not in result.stderr


def test_a_command_that_is_quoted_as_one_word():
    run("--", f"{WORKLOAD} pairs 5").assert_fails(1, "separate words")


def test_a_zombie():
    zombie = spawn("true")
    os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
    run("-p", zombie.pid).assert_fails(1, "No such process")


def test_no_runtime():
    run("-p", spawn("sleep", "100").pid).assert_fails(1, NO_RUNTIME, "(sleep)")
    run("--", "true").assert_fails(1, "nothing was traced")
    run("--", "sh", "-c", "exit 7").assert_fails(7, "nothing was traced")


def test_no_privilege(public):
    rcprobe = copy_of(RCPROBE, public / "rcprobe")
    target = Target(copy_of(SELF_CONTAINED, public / "app"), "pairs", 1, **AS_NOBODY)
    run("-p", target.pid, program=rcprobe, **AS_NOBODY).assert_fails(1, "sudo")
    doctor = run("doctor", program=rcprobe, **AS_NOBODY)
    assert doctor.status == 1 and "FAIL" in doctor.stdout and "sudo" in doctor.stdout


def test_a_command_that_sudo_hides_and_the_remedy(tmp_path):
    copy_of(WORKLOAD, tmp_path / "hidden")
    path = f"{tmp_path}:{os.environ['PATH']}"
    command = ["--", "hidden", "pairs", "1"]
    run(*command, wrapper=["sudo"], env={"PATH": path}).assert_fails(1, 'sudo env "PATH=$PATH"')
    assert run(*command, wrapper=["sudo", "env", f"PATH={path}"]).status == 0


def test_commands_and_users_that_do_not_exist(tmp_path):
    (tmp_path / "data").touch()
    run("--", tmp_path / "data").assert_fails(1, "Permission denied")
    run("--", tmp_path / "absent").assert_fails(1, "No such file")
    run("--user", "no such user", "--", "true").assert_fails(1, "no user")


def test_a_kernel_without_uprobes():
    hide = with_mount("mount -t tmpfs none /sys/bus/event_source/devices")
    target = Target(WORKLOAD, "pairs", 1)
    run("-p", target.pid, wrapper=hide, env=OLD_KERNEL).assert_fails(1, "CONFIG_UPROBE_EVENTS")


def test_an_unwritable_output_is_found_before_anything_starts(tmp_path):
    (tmp_path / "planted").symlink_to(tmp_path / "victim")
    os.lchown(tmp_path / "planted", NOBODY, NOBODY)
    for path, phrase in [
        (tmp_path / "absent/out.csv", "create its directory"),
        (tmp_path, "Is a directory"),
        ("/proc/version", "cannot write"),
        (tmp_path / "planted", "another user's symbolic link"),
    ]:
        run("--csv", path, "--", "touch", tmp_path / "ran").assert_fails(1, phrase)
    assert os.listdir(tmp_path) == ["planted"]


@pytest.fixture
def small_disk(tmp_path):
    """32 kB with a good export on it, mounted only for a process that we keep alive."""
    holder = spawn(*with_mount(f"mount -t tmpfs -o size=32k none {tmp_path}"), "sh", "-c",
                   f"echo good > {tmp_path}/out.csv; echo; read _")
    holder.stdout.read(1)
    holder.enter = ["nsenter", "--mount", "--target", holder.pid]
    holder.view = f"/proc/{holder.pid}/root{tmp_path}"
    return holder


def test_a_disk_that_fills_keeps_the_good_export_and_still_prints_the_table(small_disk, tmp_path):
    result = trace(Target(WORKLOAD, "types", 2000), "--csv", tmp_path / "out.csv",
                   wrapper=small_disk.enter)
    result.assert_fails(1, "No space left", "free some space")
    assert "RETAINS" in result.stdout
    assert os.listdir(small_disk.view) == ["out.csv"]
    with open(f"{small_disk.view}/out.csv") as export:
        assert export.read() == "good\n"


def test_a_disk_that_is_already_full(small_disk, tmp_path):
    subprocess.run(["cp", WORKLOAD, small_disk.view], stderr=subprocess.DEVNULL)
    result = run("--csv", tmp_path / "out.csv", "--", WORKLOAD, "busy", wrapper=small_disk.enter)
    result.assert_fails(1, "No space left")
    assert "Tracing" not in result.stderr


def test_a_full_standard_output():
    with open("/dev/full", "w") as full:
        trace(Target(WORKLOAD, "pairs", 1), stdout=full).assert_fails(1, "No space left")


def test_a_closed_pipe_ends_the_run_and_the_export_is_kept(tmp_path):
    target = Target(WORKLOAD, "steady")
    target.go()
    reader, writer = os.pipe()
    tracer = Tracer("-p", target.pid, "-i", "0.1", "--csv", tmp_path / "out.csv", stdout=writer)
    os.close(reader)
    os.close(writer)
    tracer.result().assert_fails(1, "Broken pipe", "reader")
    assert "App.Early" in (tmp_path / "out.csv").read_text()


def test_doctor(kernel):
    target = Target("sh", "-c", f"{WORKLOAD} pairs 1; true")
    result = run("doctor", "-p", target.pid, env=kernel)
    assert result.status == 0, result.stdout
    assert f"(pid {children(target.pid)[0]})" in result.stdout
    assert "27 of 27 entry points" in result.stdout
    assert not kernel or "perf-event uprobes, reading only resident pages" in result.stdout


def test_doctor_on_a_target_without_a_runtime():
    result = run("doctor", "-p", spawn("sleep", "100").pid)
    assert result.status == 1 and NO_RUNTIME in result.stdout
