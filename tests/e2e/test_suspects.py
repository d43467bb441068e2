"""The suspects of `history`, above all where every object leaks and none shows what is normal."""

import json

import pytest
from harness import PROGRAMS, SANITIZED, Target, run, trace
from test_history import SAMPLE, line_of

TURNS = 50
SOURCES = {"suspects-gobject": "gobjects.c", "suspects-objc": "objects.m"}
STREAMS = ("suspects-gobject", "GMemoryInputStream")
PAGES = ("suspects-objc", "Page")


def suspects_of(program, name, scenario, *flags):
    return run("history", "--type", name, "--json", "-", *flags, "--", PROGRAMS / program, scenario,
               env={"GST_REGISTRY_FORK": "no"}).report()["suspects"]


def line(mark, program="suspects-gobject"):
    return line_of(mark, "suspects/" + SOURCES.get(program, "main.swift"))


def summary(suspects):
    return [(each["site"]["line"], each["objects"], each["certain"])
            for each in suspects if not each["alternative"]]


@pytest.mark.parametrize("program, name, scenario, mark", [
    (*STREAMS, "getter", "gets"),
    (*STREAMS, "getter_after_a_factory", "gets"),
    (*STREAMS, "between_pairs", "leaks"),
    (*STREAMS, "while_cached", "leaks"),
    (*STREAMS, "while_adopted", "leaks"),
    (*STREAMS, "in_the_maker", "leaks directly"),
    (*STREAMS, "birth", "makes"),
    ("suspects-gobject", "GstBin", "element", "looks up"),
    ("suspects-gobject", "GstBuffer", "buffer", "keeps"),
    (*PAGES, "pooled", "leaks"),
    (*PAGES, "listed", "leaks"),
    (*PAGES, "unreleased", "makes"),
    ("suspects-debug", "Job", "queued", "passes"),
    ("suspects-debug", "Job", "fetched", "passes"),
    ("suspects-debug", "Job", "iterated", "passes"),
    ("suspects-debug", "Job", "owned", "pins"),
    ("suspects", "Job", "owned", "pins")])
def test_the_first_suspect_is_the_fault(program, name, scenario, mark, tmp_path):
    """A later release could have been for it, so it is not certain."""
    suspects = suspects_of(program, name, scenario, "-o", tmp_path / "run.rcp")
    assert summary(suspects) == summary(suspects[:1]) == [(line(mark, program), TURNS, False)]
    assert suspects[0]["type"].endswith(name) and suspects[0]["site"] in suspects[0]["stack"]
    assert suspects[0]["event"] == ("alloc" if mark == "makes" else "retain")
    recorded = run("report", tmp_path / "run.rcp", "--json", "-", program=SANITIZED).report()
    assert recorded["suspects"] == suspects


def test_two_leaks_rank_by_their_references():
    assert summary(suspects_of(*STREAMS, "two_leaks")) \
        == [(line("gets"), TURNS, False), (line("leaks"), TURNS // 2, False)]


@pytest.mark.parametrize("scenario", ["queued", "fetched", "iterated"])
def test_in_optimised_swift_where_lines_are_approximate(scenario):
    first = suspects_of("suspects", "Job", scenario)[0]
    assert (first["site"]["function"], first["objects"]) == ("App.register(_:)", TURNS)


def test_two_leaks_around_a_pair_in_optimised_swift():
    assert {each["site"]["function"] for each in suspects_of("suspects", "Job", "twice")} \
        == {"App.register(_:)", "App.pin(_:)"}


def test_a_retain_that_no_release_follows_is_certain():
    assert summary(suspects_of(*STREAMS, "after_the_last_release")) \
        == [(line("leaks"), TURNS, True), (line("makes"), TURNS, False)]


def test_so_is_all_that_sets_a_survivor_apart_from_a_freed_object():
    [suspect] = run("report", SAMPLE, "--json", "-").report()["suspects"]
    assert (suspect["site"]["function"], suspect["objects"], suspect["certain"]) \
        == ("App.register(_:)", 1, True)


def test_the_other_pairing_is_listed_as_an_alternative():
    _, other = suspects_of(*STREAMS, "while_adopted")
    assert (other["site"]["line"], other["alternative"], other["certain"]) \
        == (line("adopts"), True, False)


def test_healthy_objects_are_charged_to_their_holders_and_not_accused(tmp_path):
    suspects = suspects_of(*STREAMS, "healthy", "-o", tmp_path / "run.rcp")
    assert summary(suspects) == [(line("makes"), 1, False), (line("adopts"), 1, False)]
    table = run("report", tmp_path / "run.rcp").stdout
    assert table.count("Possible:") == 2 and "49 others gave this reference back" in table


def test_the_report_of_a_running_process_leads_with_the_suspect(tmp_path):
    target = Target(PROGRAMS / STREAMS[0], "getter")
    table = trace(target, "history", "--type", STREAMS[1], "--json", tmp_path / "run.json").stdout
    heading, first, route = table.split("\n\n")[2].splitlines()
    assert heading.startswith("Suspects") and "g_object_get" in route
    assert first == f"1. Likely: 50 {STREAMS[1]} retained at gobjects.c:{line('gets')} forget_base"
    [suspect] = json.loads((tmp_path / "run.json").read_text())["suspects"]
    assert [frame["function"] for frame in suspect["stack"] if "tests/programs" in frame["file"]] \
        == ["forget_base", "getter", "main"]
