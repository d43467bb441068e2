"""What `heap`, `leaks`, `report` and `diff` say about a service that grows in four ways."""

import csv
import io
import json
import re
import stat
import zlib
from pathlib import Path

import pytest
from harness import (AS_NOBODY, PROGRAMS, RCPROBE, SANITIZED, Target, copy_of, read_until, run,
                     swift_release)
from heap_files import read_dot, read_hprof

SERVICE = PROGRAMS / "service"
SOURCE = Path(__file__).parent.parent / "programs/service/main.swift"
RING = "Handler.timer -> Timer.callback -> Handler"
EXPORTS = ("json", "csv", "dot", "text", "hprof")


class Service(Target):
    def __init__(self, connections):
        super().__init__(SERVICE)
        self.serve(connections)

    def serve(self, connections):
        self.process.stdin.write(b"%d\n" % connections)
        read_until(self.process.stdout, "done")


def succeed(*arguments, status=0, **options):
    result = run(*arguments, **options)
    assert result.status == status, result.stderr
    return result.stdout


def as_json(*arguments, **options):
    return json.loads(succeed(*arguments, "--json", "-", **options))


def as_csv(*arguments, **options):
    return list(csv.DictReader(io.StringIO(succeed(*arguments, "--csv", "-", **options))))


def by_name(rows):
    return {row["name"]: row for row in rows}


def export_flags(directory):
    directory.mkdir()
    return [word for kind in EXPORTS for word in (f"--{kind}", directory / f"heap.{kind}")]


@pytest.fixture(scope="module")
def snapshots(tmp_path_factory):
    """After 40 connections and after 100."""
    directory = tmp_path_factory.mktemp("heaps")
    service = Service(40)
    succeed("heap", "-p", service.pid, "-o", directory / "early.rcp")
    service.serve(60)
    succeed("heap", "-p", service.pid, "--values", "-o", directory / "late.rcp")
    return directory / "early.rcp", directory / "late.rcp"


@pytest.fixture
def late(snapshots):
    return snapshots[1]


@pytest.fixture
def nodes(late):
    return as_json("report", late, "--objects")["nodes"]


def holder_of(report, name):
    holders = [item for item in report["holders"] if name in by_name(item["holds"])]
    assert [by_name(holder["holds"])[name]["count"] for holder in holders] == [100]
    return holders[0]


def test_leaks_names_all_four_causes():
    service = Service(100)
    report = as_json("leaks", "-p", service.pid, status=3)
    (leak,) = report["leaks"]
    assert (leak["count"], leak["certainty"], leak["cycle"]) == (100, "certain", RING)
    assert (leak["types"], leak["fields"]) == (["App.Handler", "App.Timer"], ["timer", "callback"])
    types = by_name(report["types"])
    assert leak["bytes"] == types["App.Handler"]["bytes"] + types["App.Timer"]["bytes"]
    assert report["pid"] == service.pid and report["pause_ms"] > 0
    assert leak["bytes"] < report["bytes"] / 20 and report["bytes"] < report["resident_bytes"]

    start = "global App.service -> Service."
    cache = holder_of(report, "App.Entry")["path"]["text"]
    assert cache == start + "cache -> Cache.entries -> Dictionary<String, App.Entry>"
    registry = holder_of(report, "App.Subscriber")["path"]["text"]
    assert registry.startswith(start + "registry -> Registry.callbacks -> Array<")
    assert holder_of(report, "App.Session")["path"]["root"]["kind"] == "task"
    (tasks,) = report["tasks"]
    assert tasks["count"] == by_name(tasks["holds"])["App.Session"]["count"] == 100
    assert re.search(r"Service\.serve|Session\.listen", tasks["function"])
    parts = [*report["holders"], leak, *report["lost"]]
    assert sum(item["bytes"] for item in parts) == report["bytes"] + report["block_bytes"]


def test_the_table_of_leaks_has_source_lines_and_ends_with_the_holders(late):
    table = succeed("report", late, "--leaks", status=3)
    assert re.search(rf"^100 x {RING} \([\d.]+ kB, certain\)$", table, re.M)
    # Swift 6.0 merges Handler's deinit with another, which leaves it no line.
    owner, field = ("Handler", "timer") if swift_release() > (6, 0) else ("Timer", "callback")
    line = int(re.search(rf"App\.{owner}\.{field} at \S*main\.swift:(\d+)", table)[1])
    assert f"class {owner}" in SOURCE.read_text().splitlines()[line - 1]
    tasks, holders = table.split("Suspended tasks\n")[1].split("Biggest reachable holders\n")
    assert "100 Session" in tasks
    assert "100 Entry" in holders and "100 Subscriber" in holders


def test_the_census_adds_up_in_every_form(late, nodes):
    report = as_json("report", late)
    assert report["objects"] == sum(row["count"] for row in report["types"])
    assert report["objects"] + sum(row["count"] for row in report["blocks"]) == len(nodes)
    for row, line in zip(report["types"], as_csv("report", late)):
        sizes = [node["size"] for node in nodes if node["type"] == row["name"]]
        assert (row["count"], row["bytes"]) == (len(sizes), sum(sizes))
        assert line["type"] == row["name"]
        assert all(int(line[key]) == row[key] for key in ("count", "bytes", "retained", "leaked"))
    entry = by_name(report["types"])["App.Entry"]
    assert (entry["superclass"], entry["instance_size"]) == ("App.Record", entry["bytes"] / 100)
    assert entry["retained"] > entry["bytes"] + 100 * 800
    assert re.search(r"^ +100 .* App\.Handler \(leaked\)$", succeed("report", late, "-n0"), re.M)
    (row,) = as_csv("report", late, "--leaks", status=3)
    assert (row["cycle"], row["count"], row["certainty"]) == (RING, "100", "certain")


def test_sorting_and_choosing(late):
    for key in ("bytes", "retained", "count"):
        values = [row[key] for row in as_json("report", late, "--sort", key)["types"]]
        assert values == sorted(values, reverse=True)
    chosen = as_json("report", late, "--type", "S*n", "--type", "App.Timer", "--sort", "name")
    assert [row["name"] for row in chosen["types"]][:2] == ["App.Session", "App.Timer"]
    modules = by_name(as_json("report", late, "--by", "module")["types"])
    assert modules["App"]["count"] == 5 * 100 + 3
    assert "more; --top all shows them" in succeed("report", late, "--top", 2)


def test_why(late, nodes):
    (route,) = as_json("report", late, "--why", "Subscriber")["why"]
    assert route["count"] == 100
    assert route["path"]["root"] == {"kind": "global", "name": "App.service"}
    names = [step["name"] for step in route["path"]["steps"]]
    assert names == ["registry", "callbacks", "[0]", "capture 0"]

    entry = next(node for node in nodes if {"name": "id", "value": 57} in node["values"])
    inside = hex(int(entry["address"], 16) + 20)
    for address in (entry["address"], inside):
        table = succeed("report", late, "--values", "--why", address)
        assert 'Cache.entries["secret-key-57"] -> Entry' in table
    cache = next(node for node in nodes if node["type"] == "App.Cache")
    assert succeed("report", late, "--why", cache["address"], "-n0").count("cache (weak)") == 100
    assert "leaked cycle -> Handler.timer -> Timer" in succeed("report", late, "--why", "Timer")
    assert "Nothing alive matches Spare" in succeed("report", late, "--why", "Spare")
    run("report", late, "--why", "0x10").assert_fails(2, "no object is at 0x10")


def test_suppression(late):
    report = as_json("report", late, "--leaks", "--suppress", "App.Tim*")
    assert report["leaks"] == [] and report["suppressed"][0]["count"] == 100
    assert "Suppressed: 100 cycles" in succeed("report", late, "--leaks", "--suppress", "Handler")
    succeed("report", late, "--leaks", "--suppress", "Entry", status=3)


def test_budgets(late):
    succeed("report", late, "--max-live", "App.Session=100", "--max-live", "Spare=0")
    run("report", late, "--max-live", "Session=99").assert_fails(3, "100 of Session alive")
    run("report", late, "--max-live", "AsyncStream._Storage=9").assert_fails(3, "100 of")
    run("report", late, "--max-live", "App.Sesion=1k").assert_fails(2, "names no type")
    run("report", late, "--max-live", "Session<=5").assert_fails(2, "names no type")


@pytest.mark.parametrize("glob, status", [
    ("AsyncStream<Itn>._Storage", 2), ("Spare<Int>", 2), ("Sesion<*>", 2), ("Spare<*>", 0),
    ("Spare<*, *>", 0), (" Spare ", 0), ("AsyncStream<*>._Storage", 3), ("Record", 3),
])
def test_generic_arguments_and_superclasses_in_a_budget(late, glob, status):
    assert run("report", late, "--max-live", f"{glob}=0").status == status


@pytest.mark.parametrize("name, alive", [
    ("AsyncStream<Int>._Storage", 100), ("Array<Int32>", 100), ("task", 100),
    ("Dictionary<String, App.Entry>", 1), ("Dictionary<String, Entry>", 1),
])
def test_a_type_can_be_named_as_the_reports_name_it(late, name, alive):
    run("report", late, "--max-live", f"{name}=0").assert_fails(3, f": {alive} of {name} alive")
    assert sum(route["count"] for route in as_json("report", late, "--why", name)["why"]) == alive
    assert [row["count"] for row in as_json("report", late, "--type", name)["types"]] == [alive]


def test_a_typo_does_not_cost_the_snapshot(tmp_path):
    result = run("heap", "-p", Service(1).pid, "--why", "Nope", "-o", tmp_path / "kept.rcp")
    result.assert_fails(2, "'Nope' names no type")
    assert by_name(as_json("report", tmp_path / "kept.rcp")["types"])["App.Entry"]["count"] == 1


@pytest.mark.parametrize(
    "arguments, phrase",
    [
        (["--max-live", "Session"], "a type and a number"),
        (["--max-live", "Session=many"], "cannot use"),
        (["--why", "0xZZ"], "an address such as"),
        (["--why", "Entry", "--leaks"], "one at a time"),
        (["--sort", "retains"], "choose from: bytes"),
        (["--objects"], "needs --json or --dot"),
    ],
)
def test_usage(late, arguments, phrase):
    run("report", late, *arguments).assert_fails(2, phrase)


@pytest.mark.parametrize("command, flags, status", [("heap", [], 0), ("leaks", ["--leaks"], 3)])
def test_report_equals_live(tmp_path, command, flags, status):
    recording = tmp_path / "heap.rcp"
    live = [command, "-p", Service(20).pid, "-o", recording, *export_flags(tmp_path / "live")]
    again = ["report", recording, *flags, *export_flags(tmp_path / "again")]
    table = succeed(*live, status=status)
    assert succeed(*again, status=status, program=SANITIZED) == table
    for file in (tmp_path / "live").iterdir():
        assert file.read_bytes() == (tmp_path / "again" / file.name).read_bytes()
    for secret in (recording, tmp_path / "live/heap.text", tmp_path / "live/heap.hprof"):
        assert stat.S_IMODE(secret.stat().st_mode) == 0o600


def test_report_needs_no_root(late, public):
    copy_of(late, public / "heap.rcp").chmod(0o644)
    program = copy_of(RCPROBE, public / "rcprobe")
    assert RING in succeed("report", public / "heap.rcp", program=program, **AS_NOBODY)


def unpacked(recording):
    data, whole = recording.read_bytes()[36:], b""
    while data:
        end = 20 + int.from_bytes(data[4:8], "little")
        whole, data = whole + zlib.decompress(data[20:end]), data[end:]
    return whole


@pytest.mark.parametrize("live", [True, False])
def test_no_values_lets_nothing_out(tmp_path, late, live):
    source = ["heap", "-p", Service(3).pid] if live else ["report", late]
    outputs = [*export_flags(tmp_path / "out"), "-o", tmp_path / "bare.rcp"]
    table = succeed(*source, "--no-values", "--objects", "--why", "Entry", *outputs)
    assert "Cache.entries[] -> Entry" in table
    assert b"secret" in unpacked(late) and b"secret" not in unpacked(tmp_path / "bare.rcp")
    for file in (tmp_path / "out").iterdir():
        assert not re.search(b"secret|s\0e\0c\0r\0e\0t", file.read_bytes())
    assert " = " not in (tmp_path / "out/heap.text").read_text()


def test_diff_says_what_grew_and_what_holds_it(snapshots):
    types = by_name(as_json("diff", *snapshots)["types"])
    assert "App.Cache" not in types
    for name, phrase in {
        "App.Entry": "Cache.entries[",
        "App.Subscriber": "Registry.callbacks[",
        "App.Session": "task in ",
        "App.Handler": "leaked cycle",
    }.items():
        row = types[name]
        assert (row["before"]["count"], row["after"]["count"], row["count"]) == (40, 100, 60)
        assert sum(route["count"] for route in row["held_by"]) == 60
        assert phrase in row["held_by"][0]["path"]["text"]
    (row,) = as_csv("diff", *snapshots, "--type", "Entry")
    assert (row["count_before"], row["count_after"]) == ("40", "100")
    assert "Cache.entries[" in row["held_by"]
    holders = succeed("diff", *snapshots).split("What holds the growth\n")[1]
    assert re.search(r"\+60 .*Cache\.entries\[.* -> Entry$", holders, flags=re.M)
    shrunk = by_name(as_json("diff", *reversed(snapshots))["types"])["App.Entry"]
    assert (shrunk["count"], shrunk["held_by"]) == (-60, [])
    assert "No type changed" in succeed("diff", snapshots[0], snapshots[0])


def test_diff_as_a_gate(snapshots):
    gate = ["diff", *snapshots, "--type", "Entry", "--max-growth"]
    run(*gate, "149%").assert_fails(3, "App.Entry grew from 40 to 100")
    succeed(*gate, "150%")
    succeed(*gate, "0", "--min-delta", 61)
    run(*gate, "5%", "--type", "Entyr").assert_fails(2, "names no type")


def test_text_shows_fields_and_references(late):
    text = succeed("report", late, "--text", "-", "--type", "Entry", "--type", "*Int32*")
    entry = next(block for block in re.split(r"^(?=0x)", text, flags=re.M) if "id = 7\n" in block)
    assert re.match(r"0x\w+ App\.Entry : App\.Record size=\d+ strong=1 retained=\d+\n", entry)
    for line in ("score = 7.5", "isFresh = true", "offset = -3", "App.Cache (weak)"):
        assert line + "\n" in entry
    assert 'title = "the secret title of entry 7, déjà vu 🐦"' in entry
    body = re.search(r"body -> (0x\w+)", entry)[1]
    assert re.search(rf"^{body} .*\n  contents = \[7, 8, 9, .*\(200 in all\)$", text, re.M)


@pytest.mark.formats
def test_the_drawing_is_small_and_shows_the_causes(late, tmp_path):
    succeed("report", late, "--dot", tmp_path / "heap.dot")
    nodes, edges = read_dot(tmp_path / "heap.dot")
    assert len(nodes) < 40
    assert ("App.Handler", "timer", "App.Timer", None) in edges
    assert ("App.Timer", "callback", "App.Handler", None) in edges
    assert ("global App.service", "", "App.Service", None) in edges
    assert ("App.Entry", "cache (weak)", "App.Cache", "dashed") in edges
    assert {"App.Subscriber", "App.Session"} <= {lines[0] for lines in nodes}


@pytest.mark.formats
def test_visualvm_reads_the_hprof(late, nodes, tmp_path):
    succeed("report", late, "--hprof", tmp_path / "heap.hprof")
    statics, instances = read_hprof(tmp_path / "heap.hprof")
    ours = {int(node["address"], 16): node for node in nodes}
    assert {key: item["class"] for key, item in instances.items()} == {
        key: node["type"] for key, node in ours.items()
    }
    assert instances[statics["App.service"]]["class"] == "App.Service"
    for key, node in ours.items():
        fields = instances[key]["fields"]
        found = [*fields.values(), *(fields.get("elements") or [])]
        for edge in node["edges"]:
            target = int(edge["to"], 16)
            assert target in found or {"weak": target} in found

    entries = [item for item in instances.values() if item["class"] == "App.Entry"]
    entry = next(item for item in entries if item["fields"]["id"] == "7")
    fields = entry["fields"]
    assert entry["super"] == "App.Record"
    assert (fields["score"], fields["isFresh"], fields["offset"]) == ("7.5", "true", "-3")
    title = "".join(fields["title.contents"]["text"])
    title = title.encode("utf-16", "surrogatepass").decode("utf-16")
    assert title == "the secret title of entry 7, déjà vu 🐦"
    assert instances[fields["body"]]["fields"]["contents"] == [str(n) for n in range(7, 207)]
    cache = instances[fields["cache"]["weak"]]
    assert cache["retained"] > sum(item["retained"] for item in entries) > 100 * 800


@pytest.mark.formats
def test_the_processes_of_a_command_are_answered_together(tmp_path):
    script = f"echo 2 | {SERVICE}; echo 3 | {SERVICE}"
    outputs = ["-o", tmp_path / "both.rcp", "--hprof", tmp_path / "both.hprof"]
    report = json.loads(succeed("leaks", *outputs, "--json=-", "--", "sh", "-c", script, status=3))
    assert [process["name"] for process in report["processes"]] == ["service", "service"]
    assert [leak["count"] for leak in report["leaks"]] == [5]
    assert as_json("report", tmp_path / "both.rcp") == report
    assert len(read_hprof(tmp_path / "both.hprof")[1]) == report["objects"] + sum(
        row["count"] for row in report["blocks"])
