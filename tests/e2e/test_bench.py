"""The verdict of `make bench`, with made-up figures in place of its measurements."""

import sys
from pathlib import Path

import pytest
from harness import run

SCRIPT = """
import inspect, bench, history, measure
for _, module in inspect.getmembers(bench, inspect.ismodule):
    for name in vars(module):
        if name.startswith("report"):
            setattr(module, name, lambda rounds: None)
bench.report_counting = lambda _: measure.check("first", {}, "x", at_most=2)
history.report = lambda _: measure.check("last", 1, "x", at_least=1)
bench.main()
"""


@pytest.mark.parametrize("figure, status", [(2, 0), (2.1, 1)])
def test_a_missed_target_fails_once_all_is_printed(figure, status):
    result = run("-c", SCRIPT.format(figure), program=sys.executable,
                 cwd=Path(__file__).parent.parent / "bench")
    assert result.status == status, result.stderr
    assert result.stdout.endswith("at least 1: met\n")
    assert ("MISSED" in result.stdout) == ("first" in result.stderr) == bool(status)
