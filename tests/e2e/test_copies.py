"""`rcprobe copies`, on a program whose copies are known."""

import json
import re
import signal

import pytest

from harness import PROGRAMS, Target, Tracer, is_patched, run, trace, wait_for
from test_allocs import BLOCKS, BUFFERS, line_of, under

ARRAY = "Swift._ContiguousArrayStorage<Swift.Int>"
DATA = "FoundationEssentials.__DataStorage"
EXPECTED = {
    "enum": (ARRAY, 8 * 1000 * 1001 // 2),
    "data": (DATA, 4_000_000),
    "own buffer": ("App.Pixels.Storage", 2_016_000),
    "dictionary": ("Swift._DictionaryStorage<Swift.Int, Swift.Int32>", 1_200_000),
    "array": (ARRAY, 800_000),
    "set": ("Swift._SetStorage<Swift.Int>", 800_000),
    "data slice": (DATA, 700_000),
    "string": ("Swift.__StringStorage", 300_000),
    "slice": (ARRAY, 80_000),
}


def assert_all_are_found(answer):
    found = {row["line"]: (row["type"], row["bytes"]) for row in answer["copies"]}
    assert found == {line_of(mark): expected for mark, expected in EXPECTED.items()}
    assert [row["count"] for row in answer["copies"]] == [1000] * len(EXPECTED)
    first = answer["copies"][0]
    assert first["function"].startswith("App.Queue.submit") and first["file"].endswith("main.swift")
    assert (answer["estimated"], answer["warnings"]) == (False, [])


def test_each_kind_of_buffer_and_no_growth(tmp_path):
    result = trace(Target(BUFFERS, "copy"), "copies", "--json", tmp_path / "json",
                   "-o", tmp_path / "run.rcp")
    answer = json.loads((tmp_path / "json").read_text())
    assert_all_are_found(answer)
    assert re.search(rf"1,000 +4.00 MB .* main.swift:{line_of('enum')} ", result.stdout)
    assert run("report", tmp_path / "run.rcp", "--json", "-").answer(0) == answer


def test_a_debug_build_as_a_command():
    program = PROGRAMS / "buffers-debug"
    assert_all_are_found(run("copies", "--json", "-", "--", program, "copy").answer(0))


def test_without_lines_an_inlined_remove_all_is_still_no_copy():
    answer = run("copies", "--json", "-", "--", PROGRAMS / "buffers-no-lines", "copy").answer(0)
    assert sorted((row["type"], row["bytes"]) for row in answer["copies"]) == sorted(
        EXPECTED.values())


def test_frequent_small_copies_are_all_counted():
    answer = trace(Target(BUFFERS, "often"), "copies", "--json", "-").answer(0)
    assert answer["total"] == {"count": 400_000, "bytes": 6_400_000}
    [seldom] = {frame["function"] for row in answer["stacks"] for frame in row["stack"]
                if "seldom" in frame["function"]}
    assert under(answer, seldom, ["count"])[0] == pytest.approx(100_000, rel=0.2)


def test_a_stripped_static_program():
    program = PROGRAMS / "workload-static-stripped"
    result = run("copies", "--json", "-", "--", program, "pairs", 1)
    assert result.answer(0)["warnings"] == [] and "Swift entry points" in result.stderr


def test_a_program_without_swift():
    answer = run("copies", "--json", "-", "--", BLOCKS, "each", 1).answer(1)
    assert "found no functions of Swift" in answer["incomplete"][0]


def test_kill_9_while_it_copies():
    target = Target(BUFFERS, "often")
    tracer = Tracer("copies", "-p", target.pid)
    target.go()
    tracer.result(signal.SIGKILL)
    wait_for(lambda: not is_patched(target.pid))
    target.finish()
