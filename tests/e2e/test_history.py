"""`rcprobe history`, against lines that the programs mark with comments."""

import json
import random
import signal
from collections import Counter
from pathlib import Path

import pytest
from harness import (AS_NOBODY, PROGRAMS, RCPROBE, SANITIZED, Target, Tracer, copy_of, is_patched,
                     run, state_of, trace, wait_for)
from rcp import Recording
from test_output import Terminal, width

SOURCES = Path(__file__).resolve().parents[1] / "programs"
SAMPLE = SOURCES.parent / "recordings/history-1.0.rcp"
FAST, DEBUG = PROGRAMS / "history", PROGRAMS / "history-debug"
CONNECTIONS = ("--type", "Connection")
TURNS = 3000


def line_of(mark, source="history/main.swift"):
    lines = (SOURCES / source).read_text().splitlines()
    [number] = [i + 1 for i, line in enumerate(lines)
                if line.endswith((f"// {mark}", f"/* {mark} */"))]
    return number


def history_of(*command, flags=CONNECTIONS, env=None, **options):
    target = Target(*command)
    return trace(target, "history", "--json", "-", *flags, env=env, **options).report()


def report_of(path, *flags):
    return run("report", path, "--json", "-", *flags, program=SANITIZED).report()


def blamed(group):
    return [(site["line"], site["net"]) for site in group["unbalanced"]]


def assert_pinned(report, type_name, made, leaked):
    """One of TURNS objects survives, and one line answers for it."""
    report.assert_complete()
    [group] = report["survivors"]
    assert (group["type"], group["count"], group["freed"]) == (type_name, 1, TURNS - 1)
    assert (group["site"]["line"], blamed(group)) == (made, [(leaked, 1)])
    assert group["unbalanced"][0]["never_released"] == 1
    assert [node["net"] for node in group["tree"]] == [1] * len(group["tree"])
    [survivor] = group["objects"]
    assert (survivor["count"], survivor["older"], survivor["unsure"]) == (1, False, False)
    assert report["object_counts"]["seen"] == TURNS
    assert (report["events"], report["lost_events"]) == (sum(report.counts(type_name)), 0)


@pytest.fixture(scope="module")
def leak(tmp_path_factory):
    """The recording of a leak, and what the live run said."""
    path = tmp_path_factory.mktemp("history") / "leak.rcp"
    result = trace(Target(DEBUG, "leak"), "history", *CONNECTIONS, "-o", path,
                   "--json", path.with_suffix(".json"), program=SANITIZED)
    assert result.status == 0, result.stderr
    return path, result.stdout


def test_a_pass_retained_with_no_release_is_pinned_to_its_line(leak):
    report = report_of(leak[0])
    assert_pinned(report, "App.Connection", line_of("accept"), line_of("register"))
    assert list(report.types) == ["App.Connection"]
    assert {site["line"] for site in report["sites"] if site["retains"] == 1} \
        == {line_of("register")}
    [marked] = [line for line in leak[1].splitlines() if "<-" in line]
    assert f"main.swift:{line_of('register')} App.register" in marked and "+1" in marked
    assert "adopt" not in leak[1] and "submit" not in leak[1]


def test_and_in_an_optimised_build(kernel):
    assert_pinned(history_of(FAST, "leak", env=kernel), "App.Connection", line_of("accept"),
                  line_of("register"))


@pytest.mark.parametrize("program, scenario, name, source", [
    ("history-objc", "extra_retain", "Document", "runtimes/history_objects.m"),
    ("history-gobject", "extra_ref", "Widget", "runtimes/history_gobjects.c")])
@pytest.mark.parametrize("engine", ["uprobe", "inline"])
def test_an_extra_retain_of_another_runtime_is_pinned(program, scenario, name, source, engine):
    report = history_of(PROGRAMS / program, scenario, flags=["--type", name, "--engine", engine])
    assert_pinned(report, name, line_of("makes", source), line_of("leaks", source))


@pytest.mark.parametrize("program, name, source", [
    ("history-objc", "Document", "runtimes/history_objects.m"),
    ("history-gobject", "Widget", "runtimes/history_gobjects.c")])
@pytest.mark.parametrize("engine", ["uprobe", "inline"])
def test_an_object_that_changes_its_class_is_followed(program, name, source, engine, tmp_path):
    command, path = (PROGRAMS / program, "changed_class"), tmp_path / "all.rcp"
    history_of(*command, flags=["--type", "*", "-o", path, "--engine", engine])
    for report in (history_of(*command, flags=["--type", name, "--engine", engine]),
                   report_of(path, "--type", name)):
        counts = report["object_counts"]
        assert (counts["seen"], counts["freed"], counts["alive"]) == (TURNS, TURNS - 1, 1)
        [group] = report["survivors"]
        assert not group["unsure"]
        # A Button's alloc is not a Widget's, so its last release passes for that of the leak.
        assert blamed(group) == ([] if name == "Widget" else [(line_of("leaks", source), 1)])


def test_a_change_of_class_is_followed_across_a_handover():
    target = Target(PROGRAMS / "history-objc", "changed_in_handover")
    tracer = Tracer("history", "--type", "Document", "--json", "-", "-p", target.pid)
    target.go()
    tracer.expect("inline engine")
    target.finish()
    counts = tracer.result().report(0)["object_counts"]
    assert (counts["made"], counts["freed"], counts["alive"]) == (100, 100, 0)


@pytest.mark.parametrize("program", ["history-gobject", "history-gobject-framed"])
def test_an_exception_passes_through_a_patched_allocator(program, public):
    rcprobe, app = copy_of(RCPROBE, public / "rcprobe"), copy_of(PROGRAMS / program, public / "app")
    flags = ["--type", "Gadget", "--engine", "inline"]
    for report in (history_of(app, "throwing_init", flags=flags),
                   run("history", *flags, "--json", "-", "--", app, "throwing_init",
                       program=rcprobe, cwd=public, **AS_NOBODY).report(0)):
        assert (report["object_counts"]["made"], report["object_counts"]["freed"]) == (50, 50)


def test_mini_objects_of_a_real_pipeline_are_followed_from_alloc_to_free():
    pipeline = "gst-launch-1.0 -q fakesrc num-buffers=500 ! queue ! fakesink".split()
    report = run("history", "--type", "GstBuffer", "--json", "-", "--", *pipeline,
                 env={"GST_REGISTRY_FORK": "no"}).report()
    counts = report["object_counts"]
    assert (counts["seen"], counts["made"], counts["freed"], counts["alive"]) == (500, 500, 500, 0)


def test_a_forgotten_release_is_charged_to_the_retain_that_it_would_have_given_back():
    [group] = history_of(DEBUG, "forget")["survivors"]
    assert blamed(group) == [(line_of("submit"), 1)]
    assert [site["line"] for site in group["missed_releases"]] == [line_of("complete")]


def test_when_every_object_leaks():
    [group] = history_of(DEBUG, "all-leak")["survivors"]
    assert blamed(group) == [(line_of("register"), TURNS)]
    assert len({survivor["address"] for survivor in group["objects"]}) == TURNS


def test_an_object_older_than_the_attach_is_marked_and_still_explained():
    report = history_of(DEBUG, "elder")
    [group] = report["survivors"]
    assert group["site"] is None and blamed(group) == [(line_of("register"), 1)]
    assert [(each["older"], each["count"]) for each in group["objects"]] == [(True, 2)]
    assert (report["object_counts"]["older"], report["object_counts"]["made"]) == (1, 0)


def test_a_command_is_followed_from_its_first_instruction_and_errors_by_their_type():
    report = run("history", "--type", "*Failure*", "--json", "-", "--", FAST, "errors").report()
    [group] = report["survivors"]
    assert (group["type"], group["site"]["line"]) == ("<error App.Failure>", line_of("fail"))
    assert (group["count"], group["freed"], group["unsure"]) == (1, TURNS - 1, 0)


def test_objects_on_the_stack_are_no_survivors():
    report = history_of(FAST, "stack", flags=["--type", "Bystander"])
    assert report["object_counts"]["on_stack"] == TURNS and report["survivors"] == []


def test_storage_that_eight_threads_copy_ranks_first(tmp_path):
    report = history_of(FAST, "share", 500, flags=["--type", "*", "-o", tmp_path / "run.rcp"])
    first, second = report["shared"][:2]
    assert first["type"] == second["type"] == "Swift._ContiguousArrayStorage<Swift.Int>"
    assert [len({thread["id"] for thread in each["threads"]}) for each in (first, second)] == [8, 2]
    assert {"line": line_of("copy"), "retains": 8 * 500} in \
        [{key: site[key] for key in ("line", "retains")} for site in first["sites"]]
    assert first["contended"] == first["retains"] * 7 // 8
    assert report_of(tmp_path / "run.rcp") == report
    table = run("report", tmp_path / "run.rcp").stdout
    handle = f"{first['address']}@{first['id']}"
    assert next(line for line in table.splitlines() if handle in line).split()[0] == "8"
    timeline = report_of(tmp_path / "run.rcp", "--object", handle)["timeline"]
    assert Counter(event["thread"] for event in timeline["events"] if event["event"] == "retain") \
        == {thread["id"]: thread["retains"] for thread in first["threads"]}


def test_a_timeline_has_times_threads_counts_and_stacks(tmp_path):
    """Its counts are in a side table, as the object has a weak reference."""
    target = Target(DEBUG, "weak")
    assert trace(target, "history", *CONNECTIONS, "-o", tmp_path / "run.rcp").status == 0
    [survivor] = report_of(tmp_path / "run.rcp")["survivors"][0]["objects"]
    report = report_of(tmp_path / "run.rcp", "--object", survivor["address"])
    events, stacks = report["timeline"]["events"], report["timeline"]["stacks"]
    assert events[0]["event"] == "alloc" and len(events) == report["events"] > 8
    count = 0
    for event in events:
        count += -event["weight"] if event["event"] == "release" else event["weight"]
        assert (event["count"], event["thread"]) == (count, target.pid)
    times = [event["time_s"] for event in events]
    assert count == 1 and times == sorted(times) and 0 <= times[0] < times[-1]
    [extra] = [event for event in events if event["line"] == line_of("register")]
    functions = [frame["function"].partition("(")[0] for frame in stacks[extra["stack"]]]
    assert [name for name in functions if name.startswith("App.")] \
        == ["App.register", "App.close", "App.serve", "App.run"]
    table = run("report", tmp_path / "run.rcp", "--object", survivor["address"]).stdout
    assert table.count(f" {target.pid} ") == len(events)


def test_a_live_timeline():
    """Without randomisation a program has the same addresses in each run."""
    command = ("setarch", "-R", FAST, "leak", 10)
    [survivor] = history_of(*command)["survivors"][0]["objects"]
    report = history_of(*command, flags=[*CONNECTIONS, "--object", survivor["address"]])
    assert report["timeline"]["id"] == survivor["id"]
    assert len(report["timeline"]["events"]) == 1 + survivor["retains"] + survivor["releases"]


def test_a_reused_address_is_a_new_object(leak):
    allocs = Counter(event[4] for event in Recording(leak[0]).records(b"LEVT") if event[1] == 2)
    [(address, uses)] = allocs.most_common(1)
    last = report_of(leak[0], "--object", hex(address))["timeline"]
    assert last["objects_at_address"] == uses > 1
    before = report_of(leak[0], "--object", f"{address:x}@{last['previous_id']}")["timeline"]
    assert before["id"] == last["previous_id"] and not before["alive"]
    kinds = [event["event"] for event in before["events"]]
    assert (kinds[0], kinds[-1], kinds.count("alloc"), kinds.count("free")) \
        == ("alloc", "free", 1, 1)
    assert before["events"][-1]["time_s"] < last["events"][0]["time_s"]


def test_lost_events_are_counted_and_their_objects_never_blamed(tmp_path):
    target = Target(FAST, "balanced")
    tracer = Tracer("history", "-p", target.pid, *CONNECTIONS, "--buffer", "4k", "--json", "-",
                    "-o", tmp_path / "run.rcp")
    # Nothing drains the buffer, so it fills in the middle of some object's life.
    tracer.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: state_of(tracer.process.pid) == "T")
    target.work()
    tracer.process.send_signal(signal.SIGCONT)
    target.finish()
    report = tracer.result().report()
    assert report["events"] + report["lost_events"] == sum(report.counts("App.Connection"))
    assert report["lost_events"] > report["events"] > 0
    assert "events were lost" in report["warnings"][0]
    [group] = report["survivors"]
    assert (group["count"], group["unsure"], group["unbalanced"], group["tree"]) == (1, 1, [], [])
    assert report_of(tmp_path / "run.rcp") == report
    table = run("report", tmp_path / "run.rcp").stdout
    assert "Unsure" in table and "<-" not in table


def test_losses_all_through_a_run_blame_no_innocent_line():
    report = history_of(DEBUG, "keep", 10000,
                        flags=[*CONNECTIONS, "--buffer", "4k", "--engine", "uprobe"])
    assert report["events"] + report["lost_events"] == sum(report.counts("App.Connection"))
    assert report["lost_events"] > 0
    for group in report["survivors"]:
        assert {line for line, _ in blamed(group)} <= {line_of("keep"), line_of("register")}
        assert all(each["unsure"] or (each["count"], each["older"]) == (1, False)
                   for each in group["objects"])


def test_types_outside_the_filter_send_no_events():
    """Or they would overflow a buffer that holds 39."""
    target = Target(FAST, "timed-pairs", 5000)
    tracer = Tracer("history", "-p", target.pid, "--type", "Bystander", "--buffer", "4k",
                    "--engine", "uprobe")
    target.go()
    target.go()
    wait_for(lambda: kernel_globals(tracer)["traffic_entries"])
    target.process.stdout.readline()

    def offered_by_a_turn():
        before = kernel_globals(tracer)["events_offered"]
        target.go()
        assert float(target.process.stdout.readline())
        return kernel_globals(tracer)["events_offered"] - before

    wait_for(lambda: offered_by_a_turn() == 0)
    assert kernel_globals(tracer)["events_offered"] > 0
    result = tracer.result(signal.SIGINT)
    assert "0 events, none lost" in result.stdout and "matches none" in result.stderr
    wait_for(lambda: not is_patched(target.pid))


def kernel_globals(tracer):
    """The variables of that rcprobe's own BPF programs, by bpftool."""
    for info in Path(f"/proc/{tracer.process.pid}/fdinfo").iterdir():
        try:
            fields = dict(line.split(":\t", 1) for line in info.read_text().splitlines()
                          if ":\t" in line)
        except FileNotFoundError:
            continue
        if (fields.get("map_type"), fields.get("max_entries"), fields.get("frozen")) \
                == ("2", "1", "0"):
            dump = run("map", "dump", "id", fields["map_id"], program="/usr/sbin/bpftool").stdout
            if ".bss" in dump:
                return {name: value for each in json.loads(dump)[0]["value"][".bss"]
                        for name, value in each.items()}
    raise AssertionError("it has no variables")


def test_objects_beyond_the_limit_are_counted():
    report = history_of(FAST, "all-leak", 100, flags=[*CONNECTIONS, "--max-objects", "10"])
    assert report["object_counts"]["alive"] == 10 and report["untracked_events"] == 90 * 3
    assert "raise --max-objects" in report["warnings"][0]


def test_a_report_gives_the_same_answers_without_root(leak, public):
    path, table = leak
    assert report_of(path) == json.loads(path.with_suffix(".json").read_text())
    copy = copy_of(path, public / "run.rcp")
    result = run("report", copy, program=copy_of(RCPROBE, public / "rcprobe"), **AS_NOBODY)
    assert (result.status, result.stdout) == (0, table)


@pytest.mark.parametrize("columns", [40, 80])
def test_the_tables_fit_the_terminal(columns):
    address = report_of(SAMPLE)["survivors"][0]["objects"][0]["address"]
    for flags in ((), ("--object", address)):
        screen = Terminal("report", SAMPLE, *flags, columns=columns).screen()
        assert max(width(line) for line in screen.splitlines()) <= columns
        assert "NEVER RELEASED" in screen


def test_the_sample_of_format_1_0_opens_whole():
    report = report_of(SAMPLE)
    assert (report["events"], report["warnings"]) == (140, [])
    [group] = report["survivors"]
    assert (group["freed"], group["site"]["function"]) == (19, "App.accept()")
    assert [(site["function"], site["net"]) for site in group["unbalanced"]] \
        == [("App.register(_:)", 1)]
    assert len(list(Recording(SAMPLE).records(b"LEVT"))) == 140


def test_a_cut_recording_opens_with_a_warning(tmp_path):
    (tmp_path / "cut.rcp").write_bytes(SAMPLE.read_bytes()[:-5])
    report = report_of(tmp_path / "cut.rcp")
    assert report["events"] == 140 and "cut short" in report["warnings"][0]


def test_a_damaged_recording_gets_one_clear_error(tmp_path):
    recording = Recording(SAMPLE)
    [index] = [i for i, (tag, _) in enumerate(recording.chunks) if tag == b"LEVT"]
    data = bytearray(SAMPLE.read_bytes())
    data[recording.ends[index] - 10] ^= 1
    (tmp_path / "flipped.rcp").write_bytes(data)
    run("report", tmp_path / "flipped.rcp").assert_fails(1, "damaged", "checksum")
    for tag in (b"LIFE", b"LGLB", b"LTHR", b"STAK", b"TYPE"):
        recording = Recording(SAMPLE)
        recording.chunks = [each for each in recording.chunks if each[0] != tag]
        run("report", recording.write(tmp_path / "gap.rcp")).assert_fails(1, "damaged")


def test_damage_under_right_checksums_never_crashes(tmp_path):
    seeded = random.Random(6)
    address = report_of(SAMPLE)["survivors"][0]["objects"][0]["address"]
    statuses = Counter()
    for turn in range(40):
        recording = Recording(SAMPLE)
        [index] = [i for i, (tag, _) in enumerate(recording.chunks) if tag == b"LEVT"]
        events = bytearray(recording.chunks[index][1])
        for _ in range(seeded.choice((1, 2, 4))):
            events[seeded.randrange(len(events))] = seeded.choice((0, 1, 2, 3, 4, 255))
        recording.chunks[index] = (b"LEVT", bytes(events))
        result = run("report", recording.write(tmp_path / "odd.rcp"), "--json", "/dev/null",
                     *(("--object", address) if turn % 2 else ()), program=SANITIZED)
        assert result.status == 0 or "damaged" in result.stderr, result.stderr
        statuses[result.status] += 1
    assert set(statuses) == {0, 1}


def test_a_report_says_when_asked_of_types_that_were_not_followed():
    report = report_of(SAMPLE, "--type", "*")
    assert report["events"] == 140 and "did not follow" in report["warnings"][0]


@pytest.mark.parametrize("arguments, status, phrase", [
    (["history", "-p", "1"], 2, "--type '*'"),
    (["history", "--type", "A", "-p", "1", "-i", "1"], 2, "does not take --interval"),
    (["history", "--type", "A", "-p", "1", "--buffer", "2GiB"], 2, "4k to 1G"),
    (["report", SAMPLE, "--object", "0x12@"], 2, "as the report prints it"),
    (["report", SAMPLE, "--object", "-1"], 2, "as the report prints it"),
    (["report", SAMPLE, "--object", "0x10"], 1, "no object"),
    (["report", SAMPLE.with_name("counts-1.0.rcp"), "--object", "0x10"], 2, "does not take"),
    (["report", SAMPLE, SAMPLE], 2, "merged"), (["diff", SAMPLE, SAMPLE], 2, "cannot be compared")])
def test_errors(arguments, status, phrase):
    run(*arguments).assert_fails(status, phrase)
