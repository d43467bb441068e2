"""`-- COMMAND`: the target as users start it."""

import os
import pwd
import signal
import time
from pathlib import Path

import pytest
from harness import (HOST, NOBODY, PLUGIN, PROGRAMS, SANITIZED, SELF_CONTAINED, WORKLOAD, Result,
                     Tracer, children, copy_of, count_command, is_patched, read_until, run, spawn,
                     state_of, wait_for)

AS_IF_SUDO = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}


@pytest.mark.parametrize("program", ["workload", "workload-static-executable-stripped"])
def test_counts_from_the_first_instruction(program, kernel):
    report = count_command(PROGRAMS / program, "pairs", 500, env=kernel)
    assert report.counts("App.Early")[2] == 1
    assert report.counts("App.Counted")[2:] == (1, 0)
    assert report.counts("App.Counted")[1] in (500, 501)
    report.assert_complete()


def test_through_wrapper_scripts_and_children():
    once = count_command(WORKLOAD, "pairs", 0).counts("App.Counted")[0]
    script = "$0 pairs 1; ($0 pairs 20 & wait) | cat; exec env $0 pairs 300"
    report = count_command("sh", "-c", script, WORKLOAD, program=SANITIZED)
    assert report.process_names() == ["workload"] * 3
    assert report.counts("App.Counted")[0] == 321 + 3 * once


@pytest.mark.parametrize("scenario", ["exec", "exec-from-thread"])
def test_through_an_exec(scenario, kernel):
    report = count_command(WORKLOAD, scenario, "pairs", 55, env=kernel)
    alone = count_command(WORKLOAD, "pairs", 55)
    assert report.counts("App.Counted") == alone.counts("App.Counted")
    assert report.counts("App.Early")[2] == 2
    report.assert_complete()


def test_through_a_fork():
    report = count_command(WORKLOAD, "fork")
    assert len(report["processes"]) == 2
    assert report.counts("App.Early")[1] - count_command(WORKLOAD, "status", 0).counts(
        "App.Early")[1] == 530


def test_a_runtime_that_is_loaded_later(kernel):
    report = count_command(HOST, "late", PLUGIN, env=kernel)
    assert report.counts("Plugin.Plugged")[2] == 1
    assert report.counts("Plugin.Plugged")[0] >= 700


@pytest.mark.parametrize("mode", ["timeout", "ignored-signal"])
def test_waits_neither_fail_nor_starve(mode):
    assert "Plugin.Plugged" in count_command(HOST, mode, PLUGIN).types


def test_a_command_that_has_run_nothing_to_count_is_said():
    Tracer("-d", "1", "--", "cat", until="nothing to count yet")


def test_a_service_that_outlives_its_script():
    report = count_command("sh", "-c", f"(sleep 0.2; {WORKLOAD} pairs 5) &")
    assert report.process_names() == ["workload"]


def test_many_short_processes():
    report = count_command("sh", "-c", f"for i in $(seq 40); do {WORKLOAD} pairs 1 & done; wait",
                           flags=["--max-types", "1000"])
    assert report.counts("App.Counted")[2] == 40
    report.assert_complete()


def test_exe_chooses_among_the_processes(tmp_path):
    chosen = copy_of(WORKLOAD, tmp_path / "chosen")
    script = f"{WORKLOAD} pairs 1; {chosen} pairs 1"
    assert count_command("sh", "-c", script, flags=["--exe", "cho*"]).process_names() == ["chosen"]


@pytest.mark.parametrize("engine", ["uprobe", "inline"])
def test_swift_run_counts_the_program_and_not_swiftpm(package, engine):
    report = count_command("swift", "run", flags=["--engine", engine], cwd=package)
    assert report.process_names() == ["App"]
    assert report.counts("Library.Made<Swift.Int>")[2] == 123
    assert {row["module"] for row in report["types"]} <= {"Library", "Swift", ""}


@pytest.mark.parametrize("engine", ["uprobe", "inline"])
def test_swift_test_counts_the_tests_and_not_swiftpm(package, engine):
    report = count_command("swift", "test", flags=["--engine", engine], cwd=package)
    assert set(report.process_names()) == {"SamplePackageTests.xctest"}
    assert report.counts("Library.Made<Swift.Bool>")[2:] == (45, 45)
    assert report.counts("Library.Made<Swift.String>")[2:] == (67, 67)
    modules = {row["module"] for row in report["types"]}
    assert "XCTest" in modules and not modules & {"Basics", "PackageModel", "SwiftDriver"}


def test_swift_build_alone_traces_nothing(package):
    run("--", "swift", "build", cwd=package).assert_fails(1, "nothing was traced", "--exe")


@pytest.mark.parametrize("flags, env", [([], AS_IF_SUDO), (["--user", "nobody"], {})])
def test_runs_as_the_user(public, flags, env):
    program = copy_of(SELF_CONTAINED, public / "app")
    result = run(*flags, "--", "sh", "-c", f"id -G; {program} identity", env=env, cwd=public)
    assert result.status == 0, result.stderr
    assert result.stdout.splitlines()[:2] == [
        str(NOBODY), f"{NOBODY} {NOBODY} {pwd.getpwuid(NOBODY).pw_dir}"
    ]


def test_the_command_inherits_nothing_of_ours():
    # Of the masks, only signals 1 to 28: the C library has its own uses for some later ones.
    show = "sed -En 's/^Sig(Blk|Ign):.*(.{7})$/\\2/p' /proc/self/status"
    show += "; ls /proc/self/fd; ulimit -n"
    limited = ["prlimit", "--nofile=500:1000"]
    plain = Result(spawn(*limited, "sh", "-c", show)).stdout
    assert plain.startswith("0000000\n")
    assert run("--", "sh", "-c", show, wrapper=limited).stdout == plain


def test_its_output_stays_out_of_an_export_on_standard_output():
    result = run("--json", "-", "--", WORKLOAD, "identity")
    assert result.report() and "\n0 0 " in result.stderr


def test_a_failing_status_is_passed_on_with_the_report():
    assert "App.Early" in run("--json", "-", "--", WORKLOAD, "status", 42).report(42).types
    killed = run("--json", "-", "--", "sh", "-c", f"{WORKLOAD} pairs 1; kill -USR1 $$")
    assert killed.report(128 + signal.SIGUSR1)


@pytest.mark.parametrize("flags, ending", [(["-d", "0.2"], None), ([], signal.SIGTERM)])
def test_the_command_is_ended_with_the_run(flags, ending):
    tracer = Tracer("--json", "-", *flags, "--", "sh", "-c", f"{WORKLOAD} steady; true")
    service = children(children(tracer.process.pid)[0])[0]
    result = tracer.result(ending)
    assert result.report()["pid"] == service and "SIGTERM" in result.stderr
    wait_for(lambda: not Path(f"/proc/{service}/exe").exists())


def test_job_control_still_works():
    script = f"{WORKLOAD} pairs 1; echo stopping; kill -STOP $$; echo on"
    tracer = Tracer("--json", "-", "--", "sh", "-c", script)
    shell = children(tracer.process.pid)[0]
    tracer.expect("stopping")
    time.sleep(0.5)
    assert state_of(shell) == "t"
    os.kill(shell, signal.SIGCONT)
    assert tracer.result().stderr.endswith("on\n")


def test_ctrl_z_lets_a_handler_run_and_fg_resumes():
    # A process group whose parent is in another session ignores SIGTSTP.
    tracer = Tracer("--", HOST, "suspend", PLUGIN, start_new_session=False, process_group=0)
    read_until(tracer.process.stdout, "ready")
    os.killpg(tracer.process.pid, signal.SIGTSTP)
    read_until(tracer.process.stdout, "tidying")
    wait_for(lambda: state_of(tracer.process.pid) == "T")
    os.killpg(tracer.process.pid, signal.SIGCONT)
    assert tracer.result().status == 0


def test_after_kill_9_the_command_runs_on_and_can_load_libraries():
    script = f"{WORKLOAD} pairs 1; {HOST} late {PLUGIN}; echo survived $?"
    tracer = Tracer("--", "sh", "-c", script, env={"PAUSE": "1"})
    read_until(tracer.process.stdout, "ready")
    service = children(children(tracer.process.pid)[0])[0]
    tracer.process.kill()
    tracer.process.wait()
    wait_for(lambda: not is_patched(service))
    assert tracer.result().stdout.endswith("survived 0\n")
