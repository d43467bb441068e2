"""What `--html` puts in its file. test_browser_report.py looks at the page."""

import json
import re
import stat
from pathlib import Path

import pytest
from harness import SANITIZED, run
from test_graph import Service

SAMPLES = Path(__file__).parent.parent / "recordings"
COUNTS, HEAP, HISTORY = (SAMPLES / f"{kind}-1.0.rcp" for kind in ("counts", "heap", "history"))


def documents(path):
    return [json.loads(text) for text in
            re.findall(r'^<script type="application/json">(.*)</script>$', path.read_text(), re.M)]


def report(path, *arguments, status=0):
    result = run("report", "--html", path, *arguments, program=SANITIZED)
    assert result.status == status, result.stderr
    return documents(path)


def test_values_only_on_request(tmp_path):
    page, recording = tmp_path / "page.html", tmp_path / "heap.rcp"
    service = Service(50)
    assert run("heap", "-p", service.pid, "--values", "-o", recording).status == 0
    for flags in [], ["--objects", "--json", tmp_path / "json", "--text", tmp_path / "text"]:
        [heap] = report(page, recording, *flags)
        assert "secret" not in page.read_text() and "Cache.entries[]" in json.dumps(heap["paths"])
    report(page, recording, "--values")
    assert "secret-key-" in page.read_text() and stat.S_IMODE(page.stat().st_mode) == 0o600


def test_counts_add_up_and_other_recordings_stay_apart(tmp_path):
    page = tmp_path / "page.html"
    [once] = report(page, COUNTS)
    heap, twice = report(page, COUNTS, HEAP, COUNTS)
    assert twice["total"]["values"] == [2 * value for value in once["total"]["values"]]

    apart = report(page, HISTORY, HEAP, COUNTS, HEAP)
    assert apart[1:] == [heap, once, heap] and "suspects" in apart[0]
    assert page.read_text().count("<!DOCTYPE") == 1


def test_a_bad_recording_among_several_leaves_the_old_page(tmp_path):
    page, bad = tmp_path / "page.html", tmp_path / "bad.rcp"
    page.write_text("old")
    bad.write_bytes(HEAP.read_bytes() + b"more")
    run("report", "--html", page, HISTORY, HEAP, bad).assert_fails(1, "bad.rcp")
    run("report", "--html", page, *[HEAP] * 33).assert_fails(2, "holds 32 recordings")
    assert page.read_text() == "old"


def test_leaks_in_one_of_several_recordings_set_the_status(tmp_path):
    assert len(report(tmp_path / "page.html", HEAP, HISTORY, COUNTS, "--leaks", status=3)) == 3


@pytest.mark.slow
def test_100000_stacks_fit_and_keep_their_weight(made_up):
    path = made_up("html", 100_000)
    [profile] = documents(path)
    tree = profile["measures"]["retains"]["tree"]
    boxes = list(zip(*[iter(tree["boxes"])] * 4))
    leaves = [box for box, after in zip(boxes, boxes[1:] + [(0,)]) if after[0] <= box[0]]

    assert path.stat().st_size < 10e6
    assert sum(weight for _, _, weight, _ in leaves) == profile["total"]["values"][0]
    assert tree["left_out"] == sum(weight for _, label, weight, _ in leaves
                                   if tree["labels"][label]["kind"] == "rest") > 0
