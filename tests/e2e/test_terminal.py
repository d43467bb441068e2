"""Every report opens with its finding, fits its width, and keeps long names apart."""

import json
import re

import pytest
from harness import PROGRAMS, SANITIZED, run
from test_memory_report import SAMPLES


def report(*arguments, command="report", **options):
    result = run(command, *arguments, program=SANITIZED, **options)
    assert result.status in (0, 3), result.stderr
    return result.stdout


def finding(text):
    return " ".join(text.split("\n\n")[0].split())


def sample(name):
    return SAMPLES / f"{name}.rcp"


@pytest.mark.parametrize("name, flags, expected", [
    ("counts-1.1", [], r"App\.Cache<Swift\.Int> has the most retains and releases: 12, .* at main"),
    ("counts-1.1", ["--type", "Nothing"], "No retains and releases were counted among the"),
    ("history-1.1", [], r"It is likely that main made 3 App\.Dog and never released them\.$"),
    ("heap-blocks-1.1", [], r"The largest part .* is held by global App\.cache -> Cache\.pages"),
    ("heap-blocks-1.1", ["--leaks"], r"69\.2 kB is leaked, .* cycles of Connection\.onClose ->"),
    ("heap-blocks-1.1", ["--why", "Cache"], r"Cache is held by global App\.cache -> Cache\.$"),
    ("heap-1.1", ["--leaks"], r"No leaks were found\.$"),
])
def test_a_report_opens_with_its_finding_and_fits(name, flags, expected):
    text = report(sample(name), *flags, "--top", "all", "--width", 40)
    assert re.match(expected, finding(text)), text
    assert max(map(len, text.splitlines())) <= 40


def test_a_diff_opens_with_the_largest_change():
    text = report(sample("counts-1.1"), sample("counts-1.0"), command="diff")
    assert finding(text).startswith("App.Node changed the most, with 10,000 more retains")


@pytest.mark.parametrize("width", ["39", "wide", "-1"])
def test_a_bad_width_is_refused(width):
    run("report", sample("heap-1.1"), "--width", width).assert_fails(2, "from 40 to 10000")


def test_a_pipe_has_whole_names_unless_a_width_is_given(tmp_path):
    recording = tmp_path / "names.rcp"
    assert run("--engine", "inline", "-o", recording, "--", PROGRAMS / "names").status == 0
    names = [row["name"] for row in json.loads(report(recording, "--json", "-"))["types"]]
    fitted = report(recording, "--top", "all", "--width", 120)
    whole = report(recording, "--top", "all", "--width", "ALL")

    assert max(map(len, fitted.splitlines())) <= 120 < max(map(len, whole.splitlines()))
    assert all(name in whole for name in names) and not all(name in fitted for name in names)
    assert report(recording, "--top", "all") == whole
    assert "--width all shows them whole" in fitted and "--width" not in whole
    assert max(map(len, report(recording, env={"COLUMNS": "70"}).splitlines())) <= 70
