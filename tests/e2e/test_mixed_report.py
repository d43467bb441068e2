"""`report` on a heap together with counts or a history."""

import json
from pathlib import Path

import pytest
from harness import SANITIZED, run

RECORDINGS = Path(__file__).parent.parent / "recordings"
COUNTS, HEAP, HISTORY = (RECORDINGS / f"{kind}-1.1.rcp" for kind in ("counts", "heap", "history"))


def report(*arguments, status=0):
    result = run("report", *arguments, program=SANITIZED)
    assert result.status == status, result.stderr
    return result.stdout


def document(*arguments, **options):
    return json.loads(report(*arguments, "--json", "-", **options))


def test_the_table_shows_each_in_turn():
    assert report(HISTORY, HEAP) == report(HISTORY) + "\n" + report(HEAP)
    assert report(COUNTS, HEAP, COUNTS) == report(COUNTS, COUNTS) + "\n" + report(HEAP)


@pytest.mark.parametrize("profile", [[COUNTS, COUNTS], [HISTORY]])
def test_json_has_the_heap_under_a_key(profile):
    assert document(HEAP, *profile) == document(*profile) | {"heap": document(HEAP)}


def test_an_export_of_one_part_takes_that_part(tmp_path):
    report(COUNTS, HEAP, "--text", tmp_path / "text")
    run("report", COUNTS, HEAP, "--folded", "-").assert_fails(2, "one at a time")
    assert (tmp_path / "text").read_text() == report(HEAP, "--text", "-")
    assert (tmp_path / "text").stat().st_mode & 0o777 == 0o600


def test_a_key_sorts_the_part_that_has_it():
    assert report(COUNTS, HEAP, "--sort", "count").endswith(report(HEAP, "--sort", "count"))
    assert "bars are of frees" in report(COUNTS, HEAP, "--sort", "frees")


def test_the_budgets_of_both_are_checked():
    result = run("report", COUNTS, HEAP, "--max", "*:retains=0", "--max-live", "*=0")
    assert (result.status, result.stderr.count("over budget")) == (3, 2)


def test_an_incomplete_part_makes_the_report_incomplete(tmp_path):
    (tmp_path / "cut.rcp").write_bytes(COUNTS.read_bytes()[:-1])
    [reason] = document(HEAP, tmp_path / "cut.rcp", status=1)["incomplete"]
    assert "cut short" in reason


@pytest.mark.parametrize("arguments, phrase", [
    ([COUNTS, HEAP, "--csv", "-"], "--csv cannot hold"),
    ([HEAP, COUNTS, "-o", "-"], "--output cannot hold"),
    ([COUNTS, HEAP, "--provenance"], "does not take --provenance"),
    ([COUNTS, HEAP, "--object", "0x10"], "only history, report on histories"),
    ([COUNTS, HEAP, "--sort", "size"], "choose from"),
    ([HEAP, COUNTS, HEAP], "only recordings of counts can be merged"),
    ([HEAP, COUNTS, HISTORY], "only recordings of counts can be merged"),
])
def test_what_cannot_hold_both_is_refused(arguments, phrase):
    run("report", *arguments).assert_fails(2, phrase)
