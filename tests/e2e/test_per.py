"""`--per`: budgets and diffs for each unit of work."""

import pytest
from harness import SANITIZED, WORKLOAD, run

UNIT = "App.Counted"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Recordings of 100 and of 430 retains, each of one object."""
    paths = [tmp_path_factory.mktemp("per") / "run.rcp" for _ in range(2)]
    for path, pairs in zip(paths, (100, 430)):
        assert run("-o", path, "--", WORKLOAD, "pairs", pairs).status == 0
    return paths


def diff(runs, *flags):
    return run("diff", *runs, "--type", UNIT, "--max-growth", "5%", *flags, program=SANITIZED)


def test_more_work_is_no_growth(runs):
    assert diff(runs).status == 3
    answer = diff(runs, "--per", "100,430", "--json", "-").answer(0)
    assert answer["per"] == {"old": 100, "new": 430}
    assert [row["retains"] for row in answer["types"]] in ([], [0])


def test_more_for_each_unit_is_growth(runs):
    diff(runs, "--per", "1k,4k").assert_fails(3, "grew from 400 to 430 for the same work")
    diff(runs, "--per", UNIT).assert_fails(3, "grew from 100 to 430")


@pytest.mark.parametrize("per, cap, status", [
    ("1,000", "0.43", 0), ("1,000", "0.42", 3), ("43", "10", 0), ("43", "9", 3),
    (UNIT, "430", 0), ("Counted", "429", 3),
])
def test_a_budget_for_each_unit(runs, per, cap, status):
    assert run("report", runs[1], "--max", f"{UNIT}:retains={cap}", "--per", per).status == status


@pytest.mark.parametrize("per, phrase", [
    ("5", "each run's work"), ("1,000,4,300", "no other comma"), ("0,5", "more than 0"),
    ("App.Countd", "no such object was made"),
])
def test_unusable_work_is_refused(runs, per, phrase):
    diff(runs, "--per", per).assert_fails(2, phrase)


def test_per_and_budgets_need_each_other(runs):
    run("report", runs[0], "--per", "5").assert_fails(2, "needs a budget")
    run("report", runs[0], "--max", f"{UNIT}:retains=1.5").assert_fails(2, "--per")
