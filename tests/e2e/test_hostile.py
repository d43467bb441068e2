"""A real program whose every name is hostile, through every command into every output."""

import csv
import io
import json
import re
from xml.etree import ElementTree

import pytest
from harness import PROGRAMS, SANITIZED, Target, copy_of, run
from heap_files import read_dot, read_hprof
from metrics import Metrics
from test_pictures import SVG, pprof_flat, read_folded
from test_top import terminal  # noqa: F401

TEXT = "=1\",;\\\n\r\x1b[2J</text><b>&'\u202e]]>@+".encode()  # 32 bytes
MODULE = "=1+1"
TYPE = f"{MODULE}.{TEXT.decode()}"
MARK = "[2J"
# What a terminal obeys. Lines end in \n, and those of CSV in \r\n.
CONTROLS = re.compile("[\0-\t\x0b\x0c\x0e-\x1f\x7f-\x9f\u202e]|\r(?!\n)")


def shown(text):
    return re.sub("[\n\r\x1b\u202e]",
                  lambda found: "".join(f"\\x{byte:02x}" for byte in found[0].encode()), text)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = copy_of(PROGRAMS / "hostile",
                   tmp_path_factory.mktemp("hostile") / TEXT.decode().replace("/", ""))
    path.write_bytes(path.read_bytes().replace(b"Q" * 32, TEXT).replace(b"Zzzz", MODULE.encode()))
    return path


def check_text(text):
    """Each copy of the name has its newline escaped, in one way or another."""
    assert MARK in text and not CONTROLS.search(text)
    assert ",;\\\n" not in text and ",;\\\\\n" not in text


def check_csv(text):
    header, *rows = csv.reader(io.StringIO(text, newline=""), strict=True)
    assert {len(row) for row in rows} == {len(header)}
    assert any(field.startswith("'=") for row in rows for field in row)
    assert not [field for row in rows for field in row if re.match(r"[=@]|[-+]\D", field)]


def check_json(text):
    assert json.dumps(TYPE)[1:-1] in json.dumps(json.loads(text))


def check_svg(path):
    tree = ElementTree.parse(path)
    assert len(list(tree.iter(SVG + "script"))) == 1 and not list(tree.iter(SVG + "b"))
    assert shown(TYPE) in "".join(tree.getroot().itertext())


def check_folded(path):
    leaves = {stack.split(";")[-1] for stack in read_folded(path)}
    assert shown(TYPE).replace(";", "\\x3b") in leaves


def check_metrics(text):
    assert shown(TYPE) in {sample.labels.get("type") for sample in Metrics(text).linted().samples}


def check_pprof(path):
    assert shown(TYPE) in pprof_flat(path)


def check_dot(path):
    nodes, _ = read_dot(path)
    assert any(line.startswith(shown(TYPE)[:20]) for node in nodes for line in node)


def check_hprof(path):
    _, instances = read_hprof(path)
    # A JVM's tools show a slash as a dot.
    assert TYPE.replace("/", ".") in {instance["class"] for instance in instances.values()}


TEXTS = {"csv": check_csv, "json": check_json, "openmetrics": check_metrics, "text": check_text}
FILES = {"flamegraph": check_svg, "folded": check_folded, "pprof": check_pprof, "dot": check_dot,
         "hprof": check_hprof}


def check(directory, command, *arguments, formats="csv json", status=0):
    paths = {form: directory / f"{TEXT[:10].decode()}.{form}" for form in formats.split()}
    exports = [word for form, path in paths.items() for word in (f"--{form}", path)]
    result = run(command, *exports, *arguments, program=SANITIZED)
    assert result.status == status, result.stderr
    check_text(result.stdout + result.stderr)
    for form, path in paths.items():
        # JSON holds names as they are, within the limits of its syntax.
        if form not in ("pprof", "hprof", "json"):
            check_text(path.read_bytes().decode())
        if form in TEXTS:
            TEXTS[form](path.read_bytes().decode())
        else:
            FILES[form](path)
    return result.stdout


@pytest.mark.formats
def test_counts_and_their_recordings(program, tmp_path):
    old, new = tmp_path / "old.rcp", tmp_path / "new.rcp"
    table = check(tmp_path, "count", "--stacks", "--width", "all", "-o", old, "--", program, 5,
                  formats="csv json folded flamegraph pprof openmetrics")
    assert shown(f"c{TEXT.decode()}") in table and "]]>@+.swift:10" in table
    check(tmp_path, "count", "--engine", "inline", "--by", "site", "-i", "1", "-o", new, "--",
          program, 50)
    check(tmp_path, "report", old, new, "--by", "module", formats="openmetrics")
    check(tmp_path, "report", old, "--provenance")
    check(tmp_path, "count", "--stacks", "-o", new, "--", program, 50, formats="")
    check(tmp_path, "diff", old, new, "--max-growth", "1%", status=3)


@pytest.mark.formats
def test_samples(program, tmp_path):
    check(tmp_path, "sample", "--stacks", "--", program, 3_000_000,
          formats="csv json folded flamegraph pprof openmetrics")


@pytest.mark.formats
def test_history(program, tmp_path):
    recording = tmp_path / "history.rcp"
    table = check(tmp_path, "history", "--type", "=*", "-o", recording, "--", program, 5,
                  formats="csv json folded flamegraph pprof")
    check(tmp_path, "report", recording, "--object", re.search(r"0x\w{8,}", table)[0])


@pytest.mark.formats
def test_heaps(program, tmp_path):
    old, new = tmp_path / "old.rcp", tmp_path / "new.rcp"
    target = Target(program, 1)
    check(tmp_path, "heap", "-p", target.pid, "-o", old, formats="")
    target.work()
    check(tmp_path, "leaks", "-p", target.pid, "-o", new, "--objects", status=3,
          formats="csv json text dot hprof")
    assert shown(f"b{TEXT.decode()}") in check(tmp_path, "report", new, "--why", "=*",
                                               "--width", "all", formats="csv json dot")
    check(tmp_path, "diff", old, new)
    check(tmp_path, "doctor", "-p", target.pid, formats="")


@pytest.mark.formats
def test_warnings_and_errors(program, tmp_path):
    recording, text = tmp_path / "run.rcp", TEXT.decode()
    # A glob that matches nothing is quoted in a warning, which every output carries.
    check(tmp_path, "count", "--stacks", "--type", "=*", "--type", f"x{text}", "-o", recording,
          "--", program, 5, formats="csv json folded flamegraph pprof openmetrics")
    for arguments in [[recording, "--max", f"x{text}:retains=0"], [recording, "--sort", text],
                      [tmp_path / text], [recording, "--csv", tmp_path / text]]:
        result = run("report", *arguments, program=SANITIZED)
        assert result.status in (1, 2)
        check_text(result.stderr)


def test_top(program, terminal):  # noqa: F811
    terminal.start("--", program, 10**12)
    terminal.expect(re.escape(shown(TYPE)[:20]))
    terminal.press("Enter", until=r"(?s)SITES OF =1\+1.*\\xe2\\x80\\xae]]>@\+\(_:\)")
    terminal.press("q", until="^Status")
    assert "ENTRY POINT" in terminal.ended()


def test_names_that_print_alike_share_a_series(tmp_path):
    """Two series with the same labels would make node_exporter refuse them all."""
    for name, text in (("one", b"\n"), ("two", b"\\x0a")):
        path = copy_of(PROGRAMS / "hostile", tmp_path / name)
        path.write_bytes(re.sub(b"(?<=\0)Q{32}(?=\0)", lambda _: text.ljust(32, b"\0"),
                                path.read_bytes()))
    result = run("--openmetrics", "-", "--", "sh", "-c", "./one 1; ./two 1", cwd=tmp_path)
    assert Metrics(result.stdout).value("allocs_total", type="Zzzz.\\x0a") == 4
