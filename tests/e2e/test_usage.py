"""What people type first, and what they are told when it is wrong."""

import json
import re
from pathlib import Path

import pytest
from harness import AS_NOBODY, PROGRAMS, RCPROBE, SANITIZED, WORKLOAD, copy_of, run

COUNTS = Path(__file__).parent.parent / "recordings/counts-1.0.rcp"
HEAP = COUNTS.with_name("heap-1.0.rcp")


def output_of(*arguments, **options):
    result = run(*arguments, **options)
    assert (result.status, result.stderr) == (0, "")
    return result.stdout


def test_every_way_to_ask_for_help():
    assert output_of("-h") == output_of("help") == output_of("--help")
    assert output_of("version") == output_of("--version")
    leaks = output_of("help", "leaks")
    assert leaks == output_of("leaks", "--help") == output_of("leaks", "-h")
    assert "--suppress=" in leaks and "Heaps:" in leaks
    assert "--engine=" not in leaks and "--interval=" not in leaks


@pytest.mark.parametrize("arguments, status, phrase", [
    (["leaks", "heap.rcp"], 2, "rcprobe report heap.rcp --leaks"),
    (["run.rcp"], 2, "rcprobe report run.rcp\n"),
    (["leaks", "core.7"], 2, "--core"),
    (["report", COUNTS, "--leaks"], 2, "only report on heaps can"),
    (["diff", COUNTS, HEAP], 1, "but the first file holds counts"),
    (["history", "--type", "A", "-p", 1, "--buffer", 64], 2, "4k to 1G"),
    (["--max-types", "1k", "--max-stacks", "2M"], 2, "no target"),
    (["--max-types", "17M"], 2, "from 1 to"),
])
def test_the_remedy_fits(arguments, status, phrase):
    run(*arguments).assert_fails(status, phrase)


def test_a_recording_of_another_user(public):
    copy_of(HEAP, public / "heap.rcp").chmod(0o600)
    run("report", public / "heap.rcp", program=copy_of(RCPROBE, public / "rcprobe"),
        **AS_NOBODY).assert_fails(1, "owner")


def test_a_recording_on_standard_input(tmp_path):
    path = copy_of(HEAP, tmp_path / "heap.rcp")
    with path.open() as file:
        assert output_of("report", "-", stdin=file, program=SANITIZED) == output_of("report", HEAP)
    with path.open() as file:
        run("report", "-", "--csv", path, stdin=file).assert_fails(2, "also being read")
    run("report", "-").assert_fails(1, "standard input is empty")


def test_a_name_that_promises_another_format(tmp_path):
    assert "--csv writes that" in run("report", HEAP, "-o", tmp_path / "out.CSV").stderr
    output_of("report", HEAP, "--csv", tmp_path / "out.csv")


def test_globs_of_counts_may_leave_out_what_those_of_heaps_may(tmp_path):
    path = tmp_path / "run.rcp"
    names = run("-o", path, "--json", "-", "--", WORKLOAD, "types", 3).report().types
    generic = next(name for name in names if re.match(r"App\.\w+<", name))
    short = generic.removeprefix("App.").partition("<")[0]
    chosen = json.loads(output_of("report", path, "--type", short, "--json", "-"))["types"]
    assert {row["name"] for row in chosen} == {
        name for name in names if name.startswith(f"App.{short}<")}
    for glob, status in (short, 3), (f"{short}<*>", 3), (f"{short}<Tpyo>", 2):
        assert run("report", path, "--max", f"{glob}:retains=0").status == status
    # With a wildcard, it must match the name as it stands.
    assert run("report", path, "--max", f"*.{short}:retains=0").status == 2


def test_doctor_gives_a_short_cause_when_the_verifier_refuses():
    refusing = {"LD_PRELOAD": str(PROGRAMS / "bad_program.so")}
    result = run("doctor", env=refusing)
    assert (result.status, result.stderr) == (1, "")
    assert re.search(r"^FAIL .*the verifier says: R9 !read_ok$", result.stdout, re.MULTILINE)
    assert len(result.stdout.splitlines()) < 12 and "RCPROBE_BPF_LOG=1" in result.stdout
    assert "processed" in run("doctor", env=refusing | {"RCPROBE_BPF_LOG": "1"}).stderr
