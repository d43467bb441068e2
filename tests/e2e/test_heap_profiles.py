"""A heap as bytes by retaining path and as metrics, each opened by a reader that is not ours."""

import json
from collections import Counter

import pytest
from harness import SANITIZED, Target, run
from metrics import Metrics
from test_memory_report import BUFFER, LOST, PAGE, POINTER, ROWS, SAMPLES, SERVICE, about
from test_pictures import flamegraph_pl, pprof, read_folded, stacks_in_svg, sum_leaves
from test_tasks import start as start_tasks

FORMS = ["json", "folded", "flamegraph", "pprof", "openmetrics"]


def export(directory, *arguments, status=0):
    paths = {form: directory / form for form in FORMS}
    flags = [word for form in FORMS for word in (f"--{form}", paths[form])]
    result = run(*arguments, *flags, program=SANITIZED)
    assert result.status == status, result.stderr
    return paths, json.loads(paths["json"].read_text())


def by_name(heap, key):
    return {row["name"]: row[key] for row in heap["types"] + heap["blocks"]}


def under(stacks, start):
    return sum(size for stack, size in stacks.items() if stack.startswith(start))


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("service") / "heap.rcp"
    target = Target(SERVICE, "cache=50", "cycles=40", "pointers=300", "serve=10")
    assert run("heap", "-p", target.pid, "-o", path).status == 0
    target.finish()
    return path


def test_each_byte_is_under_what_retains_it(recording, tmp_path):
    paths, heap = export(tmp_path, "report", recording)
    stacks = read_folded(paths["folded"])

    assert sum_leaves(stacks) == +Counter(by_name(heap, "bytes"))
    assert under(stacks, "global App.cache;") == by_name(heap, "retained")["App.Cache"]
    assert about(under(stacks, "global App.cache;Cache.pages;"), 50 * PAGE)
    assert under(stacks, "leaked cycles;") == heap["leaks"][0]["bytes"]
    assert about(under(stacks, "leaked cycles;Connection.input;Buffer.bytes;"), 40 * BUFFER)
    assert about(stacks[f"lost;{LOST}"], 300 * POINTER)
    assert stacks_in_svg(paths["flamegraph"]) == stacks


@pytest.mark.formats
def test_outside_readers_have_the_same_totals(recording, tmp_path):
    paths, heap = export(tmp_path, "report", recording)
    total = heap["bytes"] + heap["block_bytes"]

    assert flamegraph_pl(paths["folded"])["all"] == total
    top = pprof(paths["pprof"], "-top", "-unit=byte", "-cum")
    assert "Type: inuse_space" in top and f"of {total}B total" in top and "Cache.pages" in top
    objects = pprof(paths["pprof"], "-top", "-sample_index=inuse_objects")
    assert f"of {sum(by_name(heap, 'count').values())} total" in objects


def test_leaks_and_type_choose_what_is_shown(recording, tmp_path):
    paths, _ = export(tmp_path, "report", recording, "--leaks", "--suppress", "Connection")
    assert {stack.split(";")[0] for stack in read_folded(paths["folded"])} == {"lost"}
    assert Metrics(paths["openmetrics"].read_text()).value("heap_leaks", kind="cycle") == 0

    paths, _ = export(tmp_path, "report", recording, "--type", "Buffer", "--sort", "count")
    assert read_folded(paths["folded"]) == {"leaked cycles;Connection.input;App.Buffer": 40}


@pytest.mark.formats
def test_metrics_have_memory_leaks_and_types(recording, tmp_path):
    paths, heap = export(tmp_path, "report", recording, "--metric-types", 3)
    metrics = Metrics(paths["openmetrics"].read_text()).linted()

    for row in ROWS:
        assert metrics.value("heap_resident_bytes", kind=row) == heap["memory"][row]
    assert metrics.value("heap_leaks", kind="cycle") == 40
    assert metrics.value("heap_leaked_bytes", kind="cycle") == heap["leaks"][0]["bytes"]
    assert about(metrics.value("heap_leaks", kind="lost_block"), 300)
    assert metrics.value("heap_objects", type="bytes of Data") == 50
    assert metrics.value("heap_bytes") == heap["bytes"] + heap["block_bytes"]
    assert len({it.labels.get("type") for it in metrics.samples} - {None, "<other>"}) == 3


@pytest.mark.formats
def test_counts_and_a_heap_share_a_file_of_metrics(recording):
    text = run("report", SAMPLES / "counts-1.1.rcp", recording, "--openmetrics", "-").stdout
    metrics = Metrics(text).linted()
    assert metrics.value("retains_total") > 0 and metrics.value("heap_leaks", kind="cycle") == 40


@pytest.mark.formats
def test_metrics_have_tasks_by_state(tmp_path):
    paths, answer = export(tmp_path, "tasks", "-p", start_tasks("abandoned").pid)
    metrics = Metrics(paths["openmetrics"].read_text()).linted()
    groups = answer["task_groups"]

    for state in "running", "ready", "suspended", "finished":
        assert metrics.value("heap_tasks", state=state) == sum(
            group["count"] for group in groups if group["state"] == state)
    assert metrics.value("heap_leaks", kind="abandoned_task") == sum(
        group["count"] for group in groups if group["abandoned"]) > 0
