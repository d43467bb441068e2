"""What `heap`, `leaks` and `diff` say of a service whose memory is in plain blocks."""

import csv
import json
import re
import struct
from pathlib import Path

import pytest
from harness import PROGRAMS, SANITIZED, Target, read_until, run
from heap_files import Recording, read_dot, read_hprof

SERVICE = PROGRAMS / "cache-service"
SAMPLES = Path(__file__).parent.parent / "recordings"
ROWS = ["objects", "blocks", "free", "stacks", "files", "other"]
PAGE, BUFFER, POINTER = 64_000, 32_000, 1000
LOST = "1000-byte block"


def rcprobe(*arguments, status=0):
    result = run(*arguments, program=SANITIZED)
    assert result.status == status, result.stderr
    return result.stdout


def answer(*arguments, status=0):
    return json.loads(rcprobe(*arguments, "--json", "-", status=status))


def named(rows, name):
    (row,) = (row for row in rows if row["name"] == name)
    return row


def record(directory, *phases):
    """A recording of one process after each phase, and the table of the last live run."""
    target = Target(SERVICE, *" wait ".join(phases).split())
    paths = [directory / f"{index}.rcp" for index in range(len(phases))]
    for index, path in enumerate(paths):
        if index:
            target.go()
            read_until(target.process.stdout, "ready")
        table = run("heap", "-p", target.pid, "-o", path).stdout
    target.finish()
    return paths, table


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    return record(tmp_path_factory.mktemp("service"), "cache=20 pointers=100 serve=10",
                  "cache=180 cycles=200 pointers=1900 serve=10")


@pytest.fixture
def old(service):
    return service[0][0]


@pytest.fixture
def new(service):
    return service[0][1]


def about(value, expected):
    """A stale word may keep one or two, and a block may be a little larger than was asked."""
    return 0.97 * expected <= value <= 1.03 * expected


def test_the_three_faults_lead_the_report(service, new):
    table = service[1]
    assert table == rcprobe("report", new)
    assert "mostly in use" in table and "Part of it is a leak" in table
    assert "fragmentation" not in table
    assert table.index("kept by the allocator") < table.index("Largest") < table.index("OBJECTS")
    cache, cycles, lost = table.split("Largest parts\n")[1].split("\n\n")[0].splitlines()
    assert re.search(r"12\.\d MB .* in use +global App.cache -> Cache.pages", cache)
    assert re.search(r"6\.4\d MB .* cycle +200 x Connection.onClose -> Connection", cycles)
    assert re.search(rf"[12]\.\d+ MB .* lost +[\d,]+ x {LOST}", lost)


def test_blocks_are_listed_apart_and_count_toward_what_holds_them(new):
    heap = answer("report", new, "--why", "Data")
    assert heap["allocator"] == "glibc" and heap["diagnosis"] == ["in use", "leak"]
    assert sum(heap["memory"][row] for row in ROWS) == heap["memory"]["resident"]
    assert heap["objects"] == sum(row["count"] for row in heap["types"])
    assert heap["bytes"] == sum(row["bytes"] for row in heap["types"]) < 200_000
    assert heap["block_bytes"] == sum(row["bytes"] for row in heap["blocks"])
    assert about(heap["memory"]["blocks"], heap["block_bytes"])

    data = named(heap["blocks"], "bytes of Data")
    assert data["count"] == 200 and about(data["bytes"], 200 * PAGE)
    assert named(heap["types"], "App.Cache")["retained"] > data["bytes"]
    # A stale word in the cache's storage may point to a lost block.
    assert heap["why"][0]["count"] == 200 <= heap["holders"][0]["blocks"] <= 205
    (leak,) = heap["leaks"]
    assert (leak["objects"], leak["blocks"]) == (400, 200) and about(leak["bytes"], 200 * BUFFER)
    lost = named(heap["lost"], LOST)
    assert lost["runtime"] is None and about(lost["count"], 2000)
    assert lost["bytes"] == lost["count"] * POINTER


def test_type_chooses_among_blocks_but_hides_no_leak(new):
    heap = answer("report", new, "--leaks", "--type", "Data", status=3)
    assert (heap["types"], [row["name"] for row in heap["blocks"]]) == ([], ["bytes of Data"])
    assert heap["leaks"] and named(heap["lost"], LOST)


@pytest.mark.parametrize("flags, status", [
    ([], 0), (["--max-lost", "1MB"], 0), (["--max-lost", "64KiB"], 3), (["--max-lost", "lots"], 2),
    (["--max-lost", "64k", "--suppress", LOST], 0),
    (["--max-live", "Data=20"], 0), (["--max-live", "bytes of Data=19"], 3),
    (["--max-live", "123456-byte block=0"], 0), (["--max-live", "bytes of Dta=0"], 2)])
def test_lost_blocks_are_listed_and_fail_only_through_a_budget(old, flags, status):
    table = rcprobe("report", old, "--leaks", *flags, status=status)
    assert (f" x {LOST}" in table) == (LOST not in flags and "lots" not in flags)


def test_a_limit_on_every_type_counts_no_blocks(old):
    rcprobe("report", old, "--max-live", f"*={answer('report', old)['objects']}")


def test_a_lost_object_fails_unless_it_is_suppressed(tmp_path):
    (path,), _ = record(tmp_path, "requests=50 serve=10")
    lost = named(answer("report", path, "--leaks", status=3)["lost"], "App.Request")
    assert lost["runtime"] == "swift" and 49 <= lost["count"] <= 50
    assert "lost objects, never released" in rcprobe("report", path, "--leaks", status=3)
    accepted = answer("report", path, "--leaks", "--suppress", "Request")
    assert named(accepted["suppressed_lost"], "App.Request")
    paths = [row["path"] for row in answer("report", path, "--why", "Request")["why"]]
    assert (paths[0]["text"], paths[0]["root"]["kind"]) == ("lost -> Request", "lost")


def test_fragmentation_and_a_leak_read_differently(tmp_path):
    paths, _ = record(tmp_path, "serve=1", "fragment=8000", "pointers=30000")
    assert "mostly fragmentation" in rcprobe("report", paths[1])
    assert "mostly fragmentation" in rcprobe("diff", *paths[:2])
    assert "mostly a leak" in rcprobe("report", paths[2])
    assert [answer("diff", *paths[index:index + 2])["diagnosis"][0] for index in (0, 1)] == [
        "fragmentation", "leak"]


def test_diff_shows_the_growth_of_rows_blocks_and_what_is_lost(old, new):
    growth = answer("diff", old, new)
    assert growth["memory"] == {row: growth["after"]["memory"][row] - size
                                for row, size in growth["before"]["memory"].items()}
    data = growth["blocks"][0]
    assert (data["name"], data["count"], data["runtime"]) == ("bytes of Data", 180, None)
    assert data["held_by"][0]["path"]["text"].startswith("global App.cache")
    assert growth["blocks"][1]["held_by"][0]["path"]["text"] == (
        "leaked cycle -> Connection.input -> Buffer.bytes")
    assert about(named(growth["lost"], LOST)["count"], 1900)
    assert all(row["runtime"] for row in growth["types"])
    table = rcprobe("diff", old, new)
    assert "mostly growth in use" in table and re.search(rf"LOST .*\n.* {LOST}", table)
    rows = csv.DictReader(rcprobe("diff", old, new, "--csv", "-").splitlines())
    assert {("block", "bytes of Data"), ("lost", LOST)} <= {(r["scope"], r["type"]) for r in rows}
    rcprobe("diff", old, new, "--type", "Data", "--max-growth", "100%", status=3)
    rcprobe("diff", old, new, "--type", "Data", "--max-growth", "900%")


def test_a_recording_without_blocks_is_compared_by_its_objects(new):
    first = SAMPLES / "heap-1.0.rcp"
    for pair, side in (((first, new), "first"), ((new, first), "second")):
        assert f"the {side} recording has no blocks" in rcprobe("diff", *pair)
        growth = answer("diff", *pair)
        assert (growth["memory"], growth["blocks"], growth["lost"]) == (None, [], [])
        assert abs(named(growth["types"], "App.Connection")["count"]) == 200
    run("report", first, "--max-lost", "0").assert_fails(2, "the recording has none")


def test_csv_has_blocks_and_what_is_lost(new):
    census = csv.DictReader(rcprobe("report", new, "--csv", "-").splitlines())
    assert ("block", "", "bytes of Data", "200") in {tuple(row.values())[:4] for row in census}
    leaks = csv.DictReader(rcprobe("report", new, "--leaks", "--csv", "-", status=3).splitlines())
    assert ("lost", "", LOST) in {tuple(row.values())[:3] for row in leaks}


def test_no_export_has_the_contents_of_a_block(tmp_path):
    target = Target(SERVICE, "cache=3")
    files = {flag: tmp_path / flag for flag in ("json", "text", "hprof")}
    rcprobe("heap", "-p", target.pid, "--values", "--objects",
            *(word for flag, path in files.items() for word in (f"--{flag}", path)))
    blocks = [node for node in json.loads(files["json"].read_text())["nodes"]
              if node["kind"] == "block"]
    assert len(blocks) > 3 and not any(block["values"] for block in blocks)
    assert not any(b"page contents private" in path.read_bytes() for path in files.values())


@pytest.mark.formats
def test_other_programs_see_the_blocks(new, tmp_path):
    rcprobe("report", new, "--dot", tmp_path / "dot", "--hprof", tmp_path / "hprof")
    nodes, edges = read_dot(tmp_path / "dot")
    assert "bytes of Data" in [lines[0] for lines in nodes]
    assert ("lost", LOST) in [(source, target) for source, _, target, _ in edges]
    _, instances = read_hprof(tmp_path / "hprof")
    assert sum(instance["class"] == "bytes of Data" for instance in instances.values()) == 200


def test_the_sample_with_blocks_still_opens():
    heap = answer("report", SAMPLES / "heap-blocks-1.1.rcp", "--leaks", status=3)
    assert heap["allocator"] == "glibc" and heap["memory"]["blocks"] > 3 * PAGE
    assert named(heap["blocks"], "bytes of Data")["count"] == 3
    assert {row["name"]: row["count"] for row in heap["lost"]} == {LOST: 5, "App.Request": 4}
    assert [leak["blocks"] for leak in heap["leaks"]] == [2]


@pytest.mark.parametrize("tag, layout, fields", [
    ("HTKI", "IB", (1, 11)), ("HTKI", "IB", (0, 200)), ("HRKI", "IB", (0, 5)),
    ("HMEM", "I6Q", (9999, 1, 1, 1, 1, 1, 1)), ("HMEM", "I6Q", (1, 2**63, 2**63, 1, 1, 1, 1))])
def test_a_number_out_of_range_in_the_new_chunks_is_refused(tag, layout, fields, tmp_path):
    heap = Recording()
    heap.object(heap.type("App.Thing"))
    rcprobe("report", heap.write(tmp_path / "sound.rcp"))
    heap.records[tag] = [struct.pack("<" + layout, *fields)]
    run("report", heap.write(tmp_path / "bad.rcp"), program=SANITIZED).assert_fails(1, "damaged")
