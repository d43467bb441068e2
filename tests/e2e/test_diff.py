"""`rcprobe diff` on counts, and the tutorial that is built on it."""

import csv
import io
import json
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, PROGRAMS, SANITIZED, run

SITES = PROGRAMS / "sites-framed"
EXAMPLE = Path(__file__).resolve().parents[2] / "contrib/Ledger.swift"


def record(path, *command, flags=("--sites",)):
    result = run("-o", path, *flags, "--", *command, wrapper=["taskset", "-c", "0"],
                 env={"SWIFT_DETERMINISTIC_HASHING": "1"})
    assert result.status == 0, result.stderr
    return path


def diff(*arguments):
    return json.loads(run("diff", "--json", "-", *arguments, program=SANITIZED).stdout)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("diff")
    return [record(directory / f"{count}.rcp", SITES, "two", count) for count in (1000, 1100)]


@pytest.mark.parametrize("flags", [["--stacks"], ["--sites", "--engine", "inline"]], ids=" ".join)
def test_two_runs_of_a_deterministic_program_do_not_differ(tmp_path, flags):
    paths = [record(tmp_path / name, SITES, "encode", 50, flags=flags) for name in "ab"]
    result = run("diff", *paths, "--max-growth", "0")
    assert (result.status, result.stdout) == (0, "No differences.\n")


def test_changes_are_ranked_by_type_and_site(runs):
    changes = diff(*runs)
    assert [(row["name"], row["retains"], row["old"]["retains"]) for row in changes["types"]] == [
        ("App.Node", 1000, 10000)]
    assert [(row["function"], row["retains"]) for row in changes["sites"] if row["retains"]] == [
        ("App.hot(_:)", 900), ("App.cold(_:)", 100)]
    assert diff(*reversed(runs))["total"]["retains"] == -1000
    assert {row["function"] for row in diff(*runs, "--min-delta", "101")["sites"]} == {
        "App.hot(_:)"}
    [row, *_] = csv.DictReader(io.StringIO(run("diff", *runs, "--csv", "-").stdout))
    assert (row["type"], row["old_retains"], row["new_retains"]) == ("App.Node", "10000", "11000")


@pytest.mark.parametrize("flags, status", [
    ([], 0), (["--max-growth", "5%"], 3), (["--max-growth", "10.1"], 0),
    (["--max-growth", "5%", "--min-delta", "1001"], 0),
    (["--max-growth", "5%", "--min-delta", "1k"], 3),
    (["--max-growth", "5%", "--type", "App.Leaf"], 0),
    (["--max-growth", "5%", "--type", "App.Laef"], 2), (["--max-growth", "0.05"], 2),
])
def test_a_cap_on_growth(runs, flags, status):
    assert run("diff", *runs, *flags).status == status


def test_shrinking_passes_and_a_new_type_is_growth(runs, tmp_path):
    assert run("diff", *reversed(runs), "--max-growth", "0").status == 0
    other = record(tmp_path / "other.rcp", SITES, "shapes")
    result = run("diff", runs[0], other, "--max-growth", "1000%")
    assert result.status == 3 and "App.Leaf" in result.stderr


def test_the_tutorials_fix_shows_in_a_diff_and_moved_lines_do_not(tmp_path):
    def build_and_record(name, text):
        (tmp_path / name).mkdir()
        source, program = tmp_path / name / "Ledger.swift", tmp_path / name / "ledger"
        source.write_text(text)
        subprocess.run(["swiftc", "-O", "-g", "-module-name", "Ledger", "-module-cache-path",
                        BUILD / "swift-cache", source, "-o", program], check=True)
        return record(tmp_path / f"{name}.rcp", program)

    text = EXAMPLE.read_text()
    slow = "var entries = account.entries\n  entries.append(entry)\n  account.entries = entries"
    assert slow in text
    before = build_and_record("before", text)
    after = build_and_record("after", "\n\n" + text.replace(slow, "account.entries.append(entry)"))
    changes = diff(before, after, "--min-delta", "1")
    assert changes["types"][0]["name"] == "Ledger.Entry"
    assert changes["types"][0]["new"]["retains"] < changes["types"][0]["old"]["retains"] / 100
    assert changes["sites"][0]["function"] == "Ledger.post(_:to:)"
    assert not [site for site in changes["sites"] if site["function"] == "Ledger.largest(in:)"]
    assert run("diff", after, before, "--max-growth", "5%").status == 3
