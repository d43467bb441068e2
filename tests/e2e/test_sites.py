"""--sites, --stacks and provenance, against lines that the programs mark with comments."""

import csv
import io
import json
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import (EVENTS, PROGRAMS, SANITIZED, Target, copy_of, count_command, count_running,
                     library_of, run, swift_release, trace)
from test_sample import SLOWER

SOURCES = Path(__file__).resolve().parents[1] / "programs"
SOURCE = SOURCES / "sites/main.swift"
BARE, FRAMED, DEBUG, STATIC = (PROGRAMS / f"sites-{way}"
                               for way in ("bare", "framed", "debug", "static"))
ENGINES = ["uprobe", "inline"]
RATE = ["-F", 5000 // SLOWER]
UPROBE = ["--engine", "uprobe"]


def line_of(mark, source=SOURCE):
    lines = source.read_text().splitlines()
    [number] = [i + 1 for i, line in enumerate(lines) if line.endswith(f"// {mark}")]
    return number


def by_function(report, type_name, event, key="sites"):
    totals = Counter()
    for site in report[key]:
        if site["type"] == type_name:
            totals[site["function"]] += site[event]
    return dict(+totals)


def is_foundation_stripped():
    """As Debian's is. Its closures' destructors then have neither symbols nor unwind rules."""
    return b".symtab" not in library_of(BARE, "libFoundationEssentials.so").read_bytes()


def sites_in(report, function, event):
    return [site for site in report["sites"] if site["function"] == function and site[event]]


def assert_sites_add_up(report, events=EVENTS):
    for row in report["types"]:
        for event in events:
            assert sum(by_function(report, row["name"], event).values()) == row[event]


def stacks_of(*command, mode=(), flags=()):
    result = run(*mode, "--stacks", "--folded", "-", *flags, "--", *command)
    assert result.status == 0, result.stderr
    rows = (line.rpartition(" ") for line in result.stdout.splitlines())
    return {tuple(stack.split(";")): int(count) for stack, _, count in rows}


def has_in_order(stack, *functions):
    frames = iter(stack)
    return all(function in frames for function in functions)


@pytest.mark.parametrize("program", [BARE, FRAMED, DEBUG, STATIC], ids=lambda path: path.name)
@pytest.mark.parametrize("engine", ENGINES)
def test_two_functions_get_their_own_counts_and_lines(program, engine):
    report = count_running(program, "two", flags=["--sites", "--engine", engine])
    report.assert_complete()
    assert_sites_add_up(report)
    retains = by_function(report, "App.Node", "retains")
    assert (retains["App.hot(_:)"], retains["App.cold(_:)"]) == (9000, 1000)
    # Its line table gives a retain that ends a function to the function's last statement.
    swift_6_0 = b"Swift version 6.0" in program.read_bytes()
    for name in ("hot", "cold"):
        for site in sites_in(report, f"App.{name}(_:)", "retains"):
            assert site["file"] == str(SOURCE)
            assert 0 <= site["line"] - line_of(name) <= (site["approximate"] or swift_6_0)


@pytest.fixture(scope="module")
def shapes():
    return count_command(BARE, "shapes", flags=["--sites"], program=SANITIZED)


def test_a_site_is_the_inlined_function_and_names_where_it_is_inlined(shapes):
    [site] = sites_in(shapes, "App.inlined(_:)", "retains")
    assert (site["line"], site["retains"]) == (line_of("inlined"), 100)
    assert [(outer["function"], outer["line"]) for outer in site["inlined_in"]] == [
        ("App.inlining(_:)", line_of("inlining"))]


def test_a_tail_jump_does_not_hide_its_function(shapes):
    [site] = sites_in(shapes, "App.tail(_:)", "releases")
    assert site["releases"] == 100 and line_of("tail") - site["line"] in (0, site["approximate"])


def test_forwarders_and_outlined_copies_are_looked_through(shapes):
    retains = by_function(shapes, "Swift.__StringStorage", "retains")
    assert (retains["App.copyText(_:)"], retains["App.copyRecord(_:)"]) == (200, 300)
    assert {site["line"] for site in sites_in(shapes, "App.copyRecord(_:)", "retains")} == {
        line_of("record")}
    assert by_function(shapes, "App.Node", "retains")["App.load(_:)"] == 400
    assert not [site for site in shapes["sites"]
                if re.search("^swift_(bridge|re|dealloc)|outlined", site["function"])]


@pytest.mark.parametrize("scenario", ["shapes", "encode"])
def test_the_engines_and_whole_stacks_agree_on_sites(scenario):
    def sites(*flags):
        report = count_command(BARE, scenario, 50, flags=flags,
                               env={"SWIFT_DETERMINISTIC_HASHING": "1"})
        totals = Counter()
        for site in report["sites"]:
            for event in EVENTS:
                totals[site["type"], site["function"], site["line"], event] += site[event]
        return +totals

    expected = sites("--sites")
    assert sites("--sites", "--engine", "inline") == expected
    # A whole stack also sees through glue that has no rule, which is rare.
    assert sum((expected - sites("--stacks")).values()) <= sum(expected.values()) / 100


@pytest.mark.parametrize("runtime", ["as it is", "stripped"])
@pytest.mark.parametrize("engine", ENGINES)
def test_filter_and_map_in_a_swiftpm_release_build_get_their_lines(engine, runtime, tmp_path):
    source = SOURCES / "pipeline/Sources/Pipeline/main.swift"
    if runtime == "stripped":
        library = library_of(PROGRAMS / "Pipeline", "libswiftCore.so")
        subprocess.run(["strip", "-o", tmp_path / library.name, library], check=True)
    report = count_command(PROGRAMS / "Pipeline", flags=["--sites", "--engine", engine],
                           env={"LD_LIBRARY_PATH": str(tmp_path)})
    lines = {event: Counter() for event in ("retains", "releases")}
    for site in report["sites"]:
        for event, totals in lines.items():
            if site["type"] == "Pipeline.Item" and site[event]:
                totals[site["file"], site["line"]] += site[event]
    at = {mark: (str(source), line_of(mark, source)) for mark in ("filter", "map", "both")}
    assert lines["retains"] == {at["map"]: 20000, at["filter"]: 10000}
    assert lines["releases"] == {at["both"]: 30000}


def test_sites_on_a_kernel_without_the_newer_features(kernel):
    report = count_running(BARE, "two", flags=["--stacks", *UPROBE], env=kernel)
    assert by_function(report, "App.Node", "retains")["App.hot(_:)"] == 9000


@pytest.mark.parametrize("program", [BARE, FRAMED], ids=lambda path: path.name)
def test_stacks_are_whole_through_code_without_frame_pointers(program):
    stacks = stacks_of(program, "libc", 100, flags=["--sort", "retains"])
    [(stack, count)] = [item for item in stacks.items() if "App.hot(_:)" in item[0]]
    assert count == 100
    assert has_in_order(stack, "_start", "main", "App.sortInLibc()", "qsort_r", "App.hot(_:)")
    assert stack[-2:] == ("App.hot(_:)", "App.Node")


@pytest.mark.parametrize("program", [BARE, FRAMED, DEBUG], ids=lambda path: path.name)
def test_async_functions_show_who_awaits_them(program):
    chain = [f"App.{name}Async(_:_:)" for name in ("outer", "middle", "inner")]
    stacks = stacks_of(program, "async", 300)
    for function in ("App.hot(_:)", "App.encode(_:)"):
        through = [stack for stack in stacks if function in stack]
        assert through and all(has_in_order(stack, *chain, function) for stack in through)


def test_events_in_libraries_are_charged_to_the_users_own_code():
    report = count_running(BARE, "encode", 20, flags=["--stacks", *UPROBE])
    encoder = "FoundationEssentials.__JSONEncoder"
    # Swift 6.0 never retains it.
    event = "retains" if swift_release() > (6, 0) else "allocs"
    assert not [name for name in by_function(report, encoder, event) if name.startswith("App.")]
    assert by_function(report, encoder, event, "own_sites") == {
        "App.encode(_:)": report.types[encoder][event]}
    assert report["lost_stack_events"] == 0
    assert report["cut_stack_events"] == 0 or is_foundation_stripped()


def test_a_stack_that_is_too_deep_says_that_it_is_cut_short():
    stacks = stacks_of(FRAMED, "deep", 1000)
    [stack] = [stack for stack in stacks if "App.hot(_:)" in stack]
    assert stack[0] == "<cut short>" and stack.count("App.descend(_:_:)") > 200
    assert "cut short" in run("--stacks", "--", FRAMED, "deep", 1000).stdout


def test_stacks_with_no_room_are_counted_as_lost():
    roomy = count_running(FRAMED, "paths", 3000, flags=["--stacks", *UPROBE])
    assert roomy["lost_stack_events"] == 0
    report = count_running(FRAMED, "paths", 3000,
                           flags=[*UPROBE, "--stacks", "--max-stacks", "100"])
    assert report.counts("App.Node") == roomy.counts("App.Node")
    assert_sites_add_up(report)
    # Each path takes one for its retain and one for its release.
    assert 2950 <= by_function(report, "App.Node", "retains")["<lost stack>"] <= 2960
    assert "--max-stacks" in report["warnings"][0]


def test_inline_sites_that_find_no_room_are_counted():
    flags = ["--engine", "inline", "--sites", "--max-stacks", "2"]
    report = count_running(BARE, "shapes", flags=flags)
    assert report["dropped"] and "--max-stacks" in report["warnings"][0]
    assert_sites_add_up(report)


def test_samples_have_sites_and_get_through_foundation():
    report = json.loads(run("sample", *RATE, "--stacks", "--json", "-", "--", BARE, "encode",
                            150_000 // SLOWER).stdout)
    assert_sites_add_up(report, ["samples"])
    own = sum(site["samples"] for site in report["own_sites"] if site["file"] == str(SOURCE))
    assert report["rc_samples"] > 100
    assert own >= (0.8 if is_foundation_stripped() else 0.97) * report["rc_samples"]
    assert not [site for site in report["sites"] if site["function"].startswith("swift_re")]


def test_sampled_sites_follow_a_known_mix():
    report = json.loads(run("sample", *RATE, "--sites", "--json", "-", "--", BARE, "two",
                            5_000_000).stdout)
    samples = by_function(report, "App.Node", "samples")
    assert 5 < samples["App.hot(_:)"] / samples["App.cold(_:)"] < 16
    assert samples["App.hot(_:)"] > 0.8 * sum(samples.values())


def test_sampled_async_functions_show_who_awaits_them():
    stacks = stacks_of(BARE, "async", 3_000_000 // SLOWER, mode=["sample"], flags=RATE)
    through = [stack for stack in stacks if "App.hot(_:)" in stack]
    assert through and all("App.outerAsync(_:_:)" in stack for stack in through)


def test_the_rules_of_an_unloaded_library_do_not_crash_the_target():
    report = count_command(PROGRAMS / "reload", PROGRAMS / "libdeep.so", PROGRAMS / "libflat.so",
                           flags=["--sites", "--engine", "inline"])
    assert report.counts("Swift.__EmptyArrayStorage")[0] == 200


def test_functions_whose_local_symbols_are_stripped_are_not_taken_for_glue(tmp_path):
    program = copy_of(BARE, tmp_path / "app")
    subprocess.run(["strip", "-x", program], check=True)
    releases = by_function(count_running(program, "two", flags=["--sites"]), "App.Node", "releases")
    assert sorted(releases.values()) == [1000, 8999]


def split_debug(program, directory):
    stripped = copy_of(program, directory / "bin/app")
    notes = subprocess.check_output(["readelf", "-n", program], text=True)
    [build_id] = re.findall(r"Build ID: (\w+)", notes)
    debug = directory / f"debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    debug.parent.mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", "--compress-debug-sections", stripped, debug],
                   check=True)
    subprocess.run(["strip", stripped], check=True)
    return stripped, debug


def test_a_debug_file_is_found_by_build_id_and_only_if_that_matches(tmp_path):
    def functions(*flags):
        return by_function(count_running(stripped, "two", flags=["--sites", *flags]),
                           "App.Node", "releases")

    stripped, debug = split_debug(BARE, tmp_path)
    assert all(name.startswith("app+0x") for name in functions())
    assert "App.hot(_:)" in functions("--debug-dir", tmp_path / "debug")
    copy_of(debug, tmp_path / "bin/app.debug")
    assert "App.hot(_:)" in functions()
    copy_of(split_debug(FRAMED, tmp_path / "other")[1], tmp_path / "bin/app.debug")
    assert all(name.startswith("app+0x") for name in functions())


def test_a_containers_own_debug_files_are_found_without_a_toolchain_in_sight(tmp_path):
    stripped, _ = split_debug(STATIC, tmp_path)
    script = (f"mkdir -p {tmp_path}/empty && mount -t overlay -o lowerdir={tmp_path}:/usr/lib "
              f"overlay /usr/lib && exec {stripped} shapes")
    target = Target("unshare", "--mount", "sh", "-c", script)
    report = trace(target, "--sites", "--json", "-", env={"PATH": "/nonexistent"}).report()
    assert by_function(report, "Swift.__StringStorage", "retains")["App.copyText(_:)"] == 200


@pytest.mark.parametrize("program", [BARE, DEBUG], ids=lambda path: path.name)
@pytest.mark.parametrize("engine", ENGINES)
def test_provenance_says_where_classes_and_closure_contexts_came_from(program, engine, tmp_path):
    recording = tmp_path / "run.rcp"
    report = count_command(program, "shapes", flags=["-o", recording, "--engine", engine])
    assert report.types["App.Node"]["location"] == f"{SOURCE}:{line_of('class Node')}"
    table = run("report", recording, "--provenance", "--csv", "-").stdout
    rows = {row["name"]: row for row in csv.DictReader(io.StringIO(table))}
    assert set(rows) >= set(report.types)
    node = rows["App.Node"]
    assert (node["kind"], node["module"], node["binary"]) == ("class", "App", str(program))
    [closure] = [row for name, row in rows.items() if "context: App.Node, Swift.Int" in name]
    assert closure["label"] == (
        f"closure context made in App.makeCallback(_:_:_:) at main.swift:{line_of('closure')}")
    assert "App.makeCallback" in run("report", recording, "--provenance").stdout


def test_mangled_names_demangle_to_the_types_names(tmp_path):
    count_command(PROGRAMS / "names", flags=["-o", tmp_path / "names.rcp"])
    count_command(BARE, "encode", 1, flags=["-o", tmp_path / "encode.rcp"])
    result = run("report", *tmp_path.glob("*.rcp"), "--provenance", "--json", "-")
    classes = [row for row in json.loads(result.stdout)["provenance"] if row["kind"] == "class"]
    mangled = [row for row in classes if row["mangled"]]
    demangled = subprocess.check_output(
        ["swift-demangle", "--compact", "--no-sugar", *(row["mangled"] for row in mangled)],
        text=True)
    assert demangled.splitlines() == [row["name"] for row in mangled]
    assert len(mangled) > 40


def test_csv_has_module_location_and_sites():
    table = run("--sites", "--csv", "-", "--", BARE, "two").stdout
    rows = [row for row in csv.DictReader(io.StringIO(table)) if row["type"] == "App.Node"]
    assert (rows[0]["scope"], rows[0]["module"]) == ("type", "App")
    assert rows[0]["location"] == f"{SOURCE}:{line_of('class Node')}"
    assert (rows[1]["scope"], rows[1]["function"], rows[1]["retains"]) == (
        "site", "App.hot(_:)", "9000")


@pytest.mark.parametrize("flags", [["--sites"], ["--by", "site"]])
def test_the_table_shows_sites(flags):
    assert re.search(r"9,000 .* main.swift:~?\d+ App.hot\(_:\)",
                     run(*flags, "--", BARE, "two").stdout)
