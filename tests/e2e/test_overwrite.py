"""No output destroys an input, a program or a recording, or discloses the target's data."""

import os
import stat
from pathlib import Path

import pytest
from harness import HOST, PLUGIN, PROGRAMS, WORKLOAD, Target, copy_of, run, spawn
from rcp import Recording

SAMPLES = Path(__file__).parents[1] / "recordings"
COUNTS, HEAP = SAMPLES / "counts-1.0.rcp", SAMPLES / "heap-1.0.rcp"
COUNT_EXPORTS = ["--csv", "--json", "--flamegraph", "--folded", "--pprof", "--openmetrics"]
HEAP_EXPORTS = ["--csv", "--json", "--text", "--dot", "--hprof"]


def assert_refused(path, phrase, *arguments, **options):
    before = path.read_bytes()
    result = run(*arguments, **options)
    result.assert_fails(2, phrase)
    assert path.read_bytes() == before and "Tracing" not in result.stderr


@pytest.mark.parametrize("command, sample, flags", [
    ("report", COUNTS, COUNT_EXPORTS), ("report", HEAP, HEAP_EXPORTS),
    ("diff", COUNTS, ["--json", "--csv"]), ("diff", HEAP, ["--json", "--csv"]),
])
def test_an_export_replaces_no_recording(tmp_path, command, sample, flags):
    paths = [copy_of(sample, tmp_path / name) for name in "abc"[:2 + (command == "diff")]]
    for flag in flags:
        assert_refused(paths[0], "with another format", command, flag, *paths)


def test_a_merge_replaces_a_recording_only_if_that_is_meant(tmp_path):
    a, b, c = (copy_of(COUNTS, tmp_path / f"{name}.rcp") for name in "abc")
    for inputs in [b], [b, c]:
        assert_refused(a, "-o *.rcp", "report", "-o", a, *inputs)
    assert_refused(a, "-o *.rcp", "report", c, "--output", a, b)
    assert_refused(a, "being read", "report", a, b, "-o", a)
    assert run("report", "-o", tmp_path / "new.rcp", b, c).status == 0
    assert run("report", b, c, "-o", a).status == 0
    assert a.read_bytes() == (tmp_path / "new.rcp").read_bytes() != b.read_bytes()


def test_inputs(tmp_path):
    path = copy_of(COUNTS, tmp_path / "run.rcp")
    os.link(path, tmp_path / "hard")
    assert_refused(path, "being read", "report", path, "-o", tmp_path / "hard")
    with path.open("a") as stream:
        assert_refused(path, "being read", "report", path, stdout=stream)
    data = tmp_path / "data"
    data.write_text("precious")
    assert_refused(data, "being read", "heap", "--core", data, "-o", data)
    with data.open() as stream:
        assert_refused(data, "being read", "-o", data, "--", WORKLOAD, "pairs", 1, stdin=stream)


@pytest.mark.parametrize("command, flags", [
    (["count"], COUNT_EXPORTS), (["sample"], []), (["history", "--type", "*"], []),
    (["heap"], HEAP_EXPORTS), (["leaks"], []),
])
def test_a_command(tmp_path, command, flags):
    app = copy_of(WORKLOAD, tmp_path / "app")
    for flag in "-o", *flags:
        assert_refused(app, "a program", *command, flag, "app", "--", "./app", "pairs", 1,
                       cwd=tmp_path)


def test_a_running_program_and_a_library_through_links(tmp_path):
    app, library = copy_of(WORKLOAD, tmp_path / "unique-app"), copy_of(PLUGIN, tmp_path / "lib.so")
    target = Target(app, "pairs", 1)
    (tmp_path / "soft").symlink_to(app)
    os.link(app, tmp_path / "hard")
    assert_refused(app, "a program", "-p", target.pid, "-o", tmp_path / "soft")
    assert_refused(app, "a program", "heap", "--exe", app, "-o", tmp_path / "hard")
    assert_refused(library, "a library", "--json", library, "--", HOST, "late", library)


def test_scripts(tmp_path):
    script = tmp_path / "start"
    script.write_text(f"read _; {WORKLOAD} pairs 1\n")
    script.chmod(0o755)
    assert_refused(script, "command line", "-o", script, "--", "sh", script)
    assert_refused(script, "command line", "-o", script, "--", "start",
                   env={"PATH": f"/:{tmp_path}"})
    running = spawn("sh", "start", cwd=tmp_path)
    assert_refused(script, "command line", "-o", script, "-p", running.pid, "--wait")
    script.write_text("#!/bin/sh\n")
    assert_refused(script, "a program", "-o", script, "--", "sh", "-c", f"{script}; true")


def test_a_program_that_the_command_builds(tmp_path):
    script = f"cp {WORKLOAD} app && ./app pairs 1"
    result = run("--json", "app", "--", "sh", "-c", script, cwd=tmp_path)
    result.assert_fails(1, "will not replace app")
    assert (tmp_path / "app").read_bytes() == WORKLOAD.read_bytes() and "Counted" in result.stdout


def outputs_of(directory, *arguments):
    """Each output's mode and text. They replace files that anyone could read."""
    directory.mkdir()
    paths = {flag: directory / flag.strip("-") for flag in [*HEAP_EXPORTS, "-o", "table"]}
    for path in paths.values():
        path.touch()
        path.chmod(0o644)
    exports = [word for flag in [*HEAP_EXPORTS, "-o"] for word in (flag, paths[flag])]
    with paths["table"].open("w") as table:
        assert run(arguments[0], *exports, *arguments[1:], stdout=table).status == 0
    texts = {flag: path.read_bytes().replace(b"\0", b"") for flag, path in paths.items()}
    texts["-o"] = b"".join(data for _, data in Recording(paths["-o"]).chunks)
    return {flag: (stat.S_IMODE(paths[flag].stat().st_mode), texts[flag]) for flag in paths}


def holding(outputs, text):
    found = {flag for flag, (_, data) in outputs.items() if text in data}
    assert all(outputs[flag][0] == 0o600 for flag in found)
    return found


@pytest.mark.parametrize("command", ["heap", "leaks"])
def test_keys_appear_only_when_asked_for(tmp_path, command):
    key, field = b"51abcdef", b"7e570000"
    dumps = {"--text", "--hprof", "-o"}
    target = "--", PROGRAMS / "budgets", "secret"
    asked = outputs_of(tmp_path / "asked", command, "--values", *target)
    assert holding(asked, key) == dumps | {"--json", "--dot", "table"}
    assert all(b"token_%d" % number in asked["--text"][1] for number in (1, 2, 3))
    for source in [command, *target], ["report", tmp_path / "asked/o"]:
        for flags, with_fields in [([], dumps), (["--objects"], dumps | {"--json"}),
                                   (["--no-values"], set())]:
            plain = outputs_of(tmp_path / f"{source[0]}{flags}", source[0], *flags, *source[1:])
            assert (holding(plain, key), holding(plain, field)) == (set(), with_fields)
            assert b"App.sessions" in plain["table"][1] and plain["--csv"][0] == 0o644
    keyless = run("report", tmp_path / f"{command}[]/o", "--values")
    assert "has no dictionary keys" in keyless.stderr


def test_an_old_recording_keeps_its_keys_to_itself(tmp_path):
    empty = tmp_path / "empty.rcp"
    assert run("heap", "-o", empty, "--", WORKLOAD, "pairs", 1).status == 0
    for arguments in ["report", HEAP, "--why", "Entry"], ["diff", empty, HEAP, "--json", "-"]:
        assert "secret-key" in run(*arguments, "--values").stdout
        assert "Cache.entries[] -> Entry" in run(*arguments).stdout
        assert "secret" not in run(*arguments).stdout
    assert "secret-key" not in run("report", HEAP, "--text", "-").stdout
    run("report", HEAP, "--values", "--no-values").assert_fails(2, "cannot go with")
