"""What differs on arm64."""

import platform

import pytest
from harness import WORKLOAD, Target, run


@pytest.mark.parametrize("words", [["sample"]], ids=" ".join)
def test_an_engine_that_is_not_ported_is_refused(words):
    target = Target(WORKLOAD, "entry-points")
    run(*words, "-p", target.pid).assert_fails(2, "not available on arm64")
    target.finish()


def test_doctor_passes_and_names_what_is_missing():
    assert platform.machine() == "aarch64"
    result = run("doctor")
    assert result.status == 0, result.stdout + result.stderr
    assert result.stdout.count("not available on arm64") == 1
