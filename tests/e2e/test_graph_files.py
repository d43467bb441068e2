"""Heap recordings that rcprobe did not just write: old ones, hostile ones and damaged ones."""

import csv
import fcntl
import json
import os
import pty
import struct
import termios
from pathlib import Path

import pytest
from harness import SANITIZED, run, spawn
from heap_files import BOX, CLOSURE, DICTIONARY, TASK, WEAK, Recording, read_dot, read_hprof

SAMPLE = Path(__file__).parent.parent / "recordings/heap-1.0.rcp"
HOSTILE = '=a"];\\N&lt;<b>,\x1b[2J\n\u202e'
SHOWN = '=a"];\\N&lt;<b>,\\x1b[2J\\x0a\\xe2\\x80\\xae'


def report(*arguments, status=0):
    result = run("report", "--values", *arguments, program=SANITIZED)
    assert result.status == status, result.stderr
    return result


def test_the_first_format_still_opens():
    answer = json.loads(report(SAMPLE, "--json", "-", "--objects", "--why", "Entry").stdout)
    assert [(leak["count"], leak["fields"]) for leak in answer["leaks"]] == [
        (3, ["timer", "callback"])
    ]
    assert [group["count"] for group in answer["tasks"]] == [3]
    assert 'Cache.entries["secret-key-' in answer["why"][0]["path"]["text"]
    values = [value for node in answer["nodes"] for value in node["values"]]
    assert {"name": "score", "value": 2.5} in values
    assert {"name": "", "value": list(range(1, 201)), "length": 200} in values
    report(SAMPLE, "--max-live", "Spare=0")


@pytest.fixture
def hostile(tmp_path):
    """Every text that a target controls is HOSTILE."""
    heap = Recording(HOSTILE)
    heap.warning(HOSTILE)
    kind = heap.type(HOSTILE, file=HOSTILE)
    leaked, held = heap.object(kind), heap.object(kind)
    table = heap.object(heap.type("App.Table", DICTIONARY))
    heap.object(heap.type("<task>", TASK), detail=HOSTILE)
    heap.reference(leaked, leaked, HOSTILE)
    heap.reference(held, table, "back", strength=WEAK)
    heap.reference(table, held, key=HOSTILE)
    heap.string(held, HOSTILE, HOSTILE.encode() + b"\0\xff")
    heap.root(table, HOSTILE)
    return heap.write(tmp_path / "hostile.rcp")


@pytest.mark.parametrize("flags", [[], ["--leaks"], ["--why", "=*"], ["--text", "-"]])
def test_hostile_names_stay_text_for_people(hostile, flags):
    result = report(hostile, *flags, status=3 if "--leaks" in flags else 0)
    assert SHOWN in result.stdout and f"rcprobe: warning: {SHOWN}" in result.stderr
    assert not set(result.stdout + result.stderr) & set("\x1b\u202e\0")


@pytest.mark.formats
def test_hostile_names_stay_text_in_exports(hostile, tmp_path):
    paths = {kind: tmp_path / f"heap.{kind}" for kind in ("json", "csv", "dot", "hprof")}
    report(hostile, "--objects", *(word for kind in paths for word in (f"--{kind}", paths[kind])))
    answer = json.loads(paths["json"].read_text())
    assert answer["leaks"][0]["types"] == answer["leaks"][0]["fields"] == [HOSTILE]
    assert answer["nodes"][1]["values"][0]["value"] == HOSTILE + "\\x00\\xff"
    with paths["csv"].open(newline="") as file:
        assert next(csv.DictReader(file))["type"] == "'" + SHOWN
    nodes, edges = read_dot(paths["dot"])
    assert len(nodes) == 5 and (SHOWN, SHOWN, SHOWN, None) in edges
    assert (SHOWN, "back (weak)", "Dictionary", "dashed") in edges
    statics, instances = read_hprof(paths["hprof"])
    assert list(statics) == [HOSTILE] and instances[4096]["class"] == HOSTILE


def test_a_guessed_edge_makes_a_leak_probable(tmp_path):
    heap = Recording()
    kind = heap.type("App.Node")
    for guessed in (True, False, False):
        node = heap.object(kind)
        heap.reference(node, node, "next", guessed=guessed)
    table = report(heap.write(tmp_path / "heap.rcp"), "--leaks", status=3).stdout
    assert "2 x Node.next -> Node (64 B, certain)" in table
    assert "1 x Node.next -> Node (32 B, probable)\n    App.Node.next (guessed)" in table


@pytest.mark.formats
def test_hprof_puts_inherited_fields_in_the_superclass(tmp_path):
    heap = Recording()
    base = heap.type("App.Base")
    first, second = heap.object(base), heap.object(heap.type("App.Derived", superclass=base))
    heap.reference(first, second, "peer")
    heap.reference(second, first, "peer", strength=WEAK)
    heap.reference(second, second, "own", strength=WEAK)
    report(heap.write(tmp_path / "heap.rcp"), "--hprof", tmp_path / "heap.hprof")
    _, instances = read_hprof(tmp_path / "heap.hprof")
    assert instances[4096]["fields"] == {"peer": 8192}
    assert instances[8192]["fields"] == {"peer": {"weak": 4096}, "own": {"weak": 8192}}
    assert instances[8192]["size"] == instances[4096]["size"] + 8


@pytest.mark.formats
def test_an_empty_heap_has_every_output(tmp_path):
    empty = Recording().write(tmp_path / "empty.rcp")
    flags = [word for kind in ("dot", "hprof", "text") for word in (f"--{kind}", tmp_path / kind)]
    assert "0 objects" in report(empty, *flags).stdout
    assert read_dot(tmp_path / "dot") == ([], []) and read_hprof(tmp_path / "hprof") == ({}, {})
    assert "App.Entry" in run("diff", empty, SAMPLE, program=SANITIZED).stdout


def test_damage_is_refused(tmp_path):
    path = tmp_path / "heap.rcp"
    whole = SAMPLE.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    report(path, status=1).assert_fails(1, "is damaged", "cut short")
    heap = Recording()
    heap.reference(heap.object(heap.type("App.Node")), 2**31)
    report(heap.write(path), status=1).assert_fails(1, "is damaged", "HREF")


def on_terminal(stream, columns, *arguments):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    spawn(SANITIZED, "report", *arguments, env={"NO_COLOR": "1"}, **{stream: theirs})
    os.close(theirs)
    text = b""
    with open(ours, "rb", buffering=0) as screen, pytest.raises(OSError):
        while True:
            text += screen.read(4096)
    return text.decode()


@pytest.mark.parametrize("columns", [40, 80])
@pytest.mark.parametrize("flags", [[], ["--leaks"], ["--why", "Session"]])
def test_reports_fit_the_terminal(columns, flags):
    text = on_terminal("stdout", columns, SAMPLE, *flags)
    assert "Session" in text
    assert max(map(len, text.splitlines())) <= columns


def test_long_work_shows_progress(tmp_path):
    heap = Recording()
    heap.object(heap.type("App.Node"))
    heap.records["HOBJ"] *= 200_000
    text = on_terminal("stderr", 80, heap.write(tmp_path / "heap.rcp"), "--hprof", os.devnull)
    assert "200,000 objects: finding retained sizes" in text and "Writing HPROF: 66%" in text
    assert "\n" not in text


def test_a_summary_names_closures_once_and_boxes_briefly(tmp_path):
    recording = Recording()
    types = [("App.Ring",), ("<closure context: A>", CLOSURE), ("<closure context: B>", CLOSURE),
             ("<box or closure context: C>", BOX)]
    for node in [recording.object(recording.type(*type)) for type in types]:
        recording.reference(node, (node + 1) % len(types), "next")
    result = run("report", recording.write(tmp_path / "ring.rcp"), "--leaks")
    assert "1 Ring, 1 box of C, 2 closure;" in result.stdout


def test_type_hides_no_cycle_from_a_gate_and_says_so(tmp_path):
    heap = Recording()
    ring, _ = (heap.object(heap.type(f"App.{name}")) for name in ("Ring", "Alive"))
    heap.reference(ring, ring, "next")
    result = report(heap.write(tmp_path / "heap.rcp"), "--leaks", "--type", "Alive", "--json", "-",
                    status=3)
    assert [leak["types"] for leak in json.loads(result.stdout)["leaks"]] == [["App.Ring"]]
    assert "--suppress" in result.stderr


def test_a_budget_on_a_kind_holds_when_there_is_none(tmp_path):
    empty = Recording().write(tmp_path / "empty.rcp")
    report(empty, "--max-live", "task=0", "--max-live", "closure=0", "--max-live", "Array<*>=0")
    report(empty, "--max-live", "tasks=0", status=2)


def test_text_escapes_quotes_in_strings_and_keys(tmp_path):
    heap = Recording()
    table = heap.object(heap.type("App.Table", DICTIONARY))
    heap.reference(table, table, "owner", key='"a"] -> \\"')
    heap.string(table, "title", b'say "hi" \\\0')
    text = report(heap.write(tmp_path / "heap.rcp"), "--text", "-").stdout
    assert r'title = "say \"hi\" \\\x00"' in text
    assert r'["a\"] -> \\"].owner -> 0x1000' in text


def test_a_reader_that_has_gone_does_not_cost_the_files(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    result = run("report", SAMPLE, "-o", tmp_path / "kept.rcp", stdout=writer)
    os.close(writer)
    result.assert_fails(1, "Broken pipe")
    assert "App.Entry" in report(tmp_path / "kept.rcp").stdout
