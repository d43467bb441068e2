"""Folded stacks, flame graphs and pprof profiles, each opened by a reader that is not ours."""

import json
import re
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest
from harness import EVENTS, PATIENCE, PROGRAMS, WORKLOAD, Report, run

FLAMEGRAPH_PL = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = [
    "a;b",
    "line\\x0abreak 7",
    "</text><script>window.ran=1</script>",
    "]]>&amp;'\"",
    "Größe（型）",
    "ends in 12",
]


def output_of(*command):
    done = subprocess.run([str(word) for word in command], capture_output=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done


def read_folded(path):
    pairs = [line.rpartition(" ")[::2] for line in path.read_text().splitlines()]
    assert len(dict(pairs)) == len(pairs)
    return {stack: int(count) for stack, count in pairs}


def sum_leaves(stacks):
    sums = Counter()
    for stack, count in stacks.items():
        sums[stack.rpartition(";")[2]] += count
    return sums


def flamegraph_pl(path):
    """The weight of each name in its picture, where angle brackets have become round."""
    done = output_of("perl", FLAMEGRAPH_PL, "--minwidth", 0, path)
    assert not done.stderr
    sums = Counter()
    for name, count in re.findall(r"<title>(.*?) \(([\d,]+) samples", done.stdout.decode()):
        sums[name] += int(count.replace(",", ""))
    return sums


def pprof(path, *flags):
    done = output_of("go", "tool", "pprof", *flags, path)
    assert not done.stderr
    return done.stdout.decode()


def pprof_flat(path, *flags):
    text = pprof(path, "-top", "-nodefraction=0", "-nodecount=100000", *flags)
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +\d+ +\S+% +(.*)$", text, re.MULTILINE)
    return {name: int(flat) for flat, name in rows if int(flat)}


def stacks_in_svg(path):
    """From the data that the script reads. Every box must be the sum of those under it."""
    data = {node.get("id"): node.text for node in ElementTree.parse(path).iter(SVG + "metadata")}
    names = [line.split(" ", 1)[1] for line in data["names"].split("\n")]
    boxes = [tuple(map(int, line.split())) for line in data["tree"].split("\n")]
    stacks, way = {}, []
    for (depth, name, weight), following in zip(boxes, boxes[1:] + [(0,)]):
        assert all(left == 0 for _, left in way[depth:])
        way[depth:] = [[names[name], weight]]
        if depth:
            way[-2][1] -= weight
        if following[0] <= depth:
            stacks[";".join(name for name, _ in way[1:])] = weight
            way[-1][1] = 0
    assert all(left == 0 for _, left in way)
    return stacks


def export_all(directory, *arguments):
    paths = {form: directory / form for form in ("json", "folded", "flamegraph", "pprof")}
    flags = [word for form, path in paths.items() for word in (f"--{form}", path)]
    result = run(arguments[0], *flags, *arguments[1:])
    assert result.status == 0, result.stderr
    return paths


@pytest.mark.parametrize("engine", ["uprobe", "inline"])
@pytest.mark.formats
def test_every_export_of_a_run_has_its_totals(tmp_path, engine):
    paths = export_all(tmp_path, "count", "--engine", engine, "--", WORKLOAD, "lifetimes")
    types = Report(json.loads(paths["json"].read_text())).types
    traffic = +Counter({name: row["retains"] + row["releases"] for name, row in types.items()})
    folded = read_folded(paths["folded"])
    drawn = flamegraph_pl(paths["folded"])

    assert len(traffic) > 2
    assert sum_leaves(folded) == traffic
    assert drawn["all"] == sum(traffic.values())
    assert {name: drawn[name.replace("<", "(").replace(">", ")")] for name in traffic} == traffic
    assert stacks_in_svg(paths["flamegraph"]) == folded
    assert pprof_flat(paths["pprof"]) == traffic
    for event in EVENTS:
        counts = {name: row[event] for name, row in types.items() if row[event]}
        assert pprof_flat(paths["pprof"], f"-sample_index={event}") == counts


@pytest.mark.formats
def test_a_recording_gives_the_pictures_of_its_run(tmp_path):
    (tmp_path / "later").mkdir()
    recording = tmp_path / "run.rcp"
    live = export_all(tmp_path, "count", "-o", recording, "--", PROGRAMS / "sites-framed", "two")
    later = export_all(tmp_path / "later", "report", recording)

    assert re.search(r";main;.*App\..*;App\.\w+ \d+$", live["folded"].read_text(), re.MULTILINE)
    assert "main.swift:" in pprof(live["pprof"], "-traces", "-lines")
    for form in ("folded", "flamegraph", "pprof"):
        assert later[form].read_bytes() == live[form].read_bytes(), form


@pytest.mark.formats
def test_samples_are_exported_by_activity(tmp_path):
    paths = export_all(tmp_path, "sample", "-d", 0.5, "--", WORKLOAD, "busy")
    report = json.loads(paths["json"].read_text())
    samples = {row["name"]: row["samples"] for row in report["types"]}

    assert sum(samples.values()) == report["rc_samples"] > 0
    assert sum_leaves(read_folded(paths["folded"])) == samples
    assert pprof_flat(paths["pprof"]) == samples
    assert "retain/count release/count allocation/count weak/count" in pprof(paths["pprof"], "-raw")


@pytest.mark.formats
def test_sort_and_type_choose_what_is_weighed(tmp_path):
    flags = ("--sort", "retains", "--type", "Counted")
    paths = export_all(tmp_path, "count", *flags, "--", WORKLOAD, "pairs", 300)
    retains = Report(json.loads(paths["json"].read_text())).types["App.Counted"]["retains"]

    assert sum_leaves(read_folded(paths["folded"])) == {"App.Counted": retains}
    assert pprof_flat(paths["pprof"]) == {"App.Counted": retains}
    assert f"{retains} retains in" in paths["flamegraph"].read_text()


def test_lines_merge_and_lost_stacks_stay_apart(made_up):
    assert made_up("folded", "shop").read_text().splitlines() == [
        "<cut short>;Swift.sort(by:);App.Item 150",
        "<lost stack>;App.Item 50",
        "main;App.sell(to:);App.Order 500",
        "main;App.sell(to:);App.price();Swift.sort(by:);Swift.Array<App.Order> 300",
    ]


@pytest.mark.formats
def test_pprof_keeps_files_lines_and_inlined_frames(made_up):
    path = made_up("pprof", "shop")
    traces = [
        " ".join(trace.split())
        for trace in re.split(r"-+\+-+\n", pprof(path, "-traces", "-lines"))[1:]
    ]
    file = "/src/shop.swift"

    assert f"200 App.Order App.sell(to:) {file}:10 main {file}:3" in traces
    assert f"300 App.Order App.sell(to:) {file}:11 main {file}:3" in traces
    assert (
        f"300 Swift.Array<App.Order> Swift.sort(by:) App.price() {file}:30 (inline) "
        f"App.sell(to:) {file}:12 main {file}:3"
    ) in traces
    assert "50 App.Item <lost stack>" in traces
    assert pprof_flat(path, "-sample_index=allocs") == {"App.Order": 7, "App.OnlyMade": 9}


@pytest.mark.parametrize("form", ["folded", "flamegraph", "pprof"])
def test_the_order_of_first_sight_changes_nothing(made_up, form):
    assert made_up(form, "shop").read_bytes() == made_up(form, "backwards").read_bytes()


@pytest.mark.formats
def test_hostile_names_stay_text_in_folded_and_pprof(made_up):
    drawn = flamegraph_pl(made_up("folded", "hostile"))
    path = made_up("pprof", "hostile")
    flat = pprof_flat(path)

    assert drawn["all"] == 70
    assert (drawn["a\\x3bb"], drawn["ends in 12"], drawn["ends in\\x2012"]) == (20, 10, 10)
    assert [flat[name] for name in HOSTILE] == [10] * len(HOSTILE)
    assert "Warning: \\x01\\x1b[2J" in pprof(path, "-comments")


@pytest.mark.formats
def test_many_stacks_add_up_everywhere(made_up):
    report = json.loads(made_up("json", 3000).read_text())
    traffic = {row["name"]: row["retains"] + row["releases"] for row in report["types"]}
    folded = read_folded(made_up("folded", 3000))

    assert sum_leaves(folded) == traffic
    assert stacks_in_svg(made_up("flamegraph", 3000)) == folded
    assert pprof_flat(made_up("pprof", 3000)) == traffic
