"""Names, against what the runtime's own _typeName says."""

import re
import signal

import pytest
from harness import PROGRAMS, SANITIZED, WORKLOAD, Target, Tracer, count_command, trace

LAST_MOMENT = (
    "App.Pair<Swift.Dictionary<Swift.String, Swift.Set<Swift.UInt8>>, "
    "(label: Swift.Optional<Swift.Set<Swift.UInt8>>, (Swift.Int) -> Swift.Error)>"
)

NOT_CLASSES = [
    "<closure context: App.Node, Swift.Dictionary<Swift.String, Swift.Array<App.Node>>>",
    "<closure context: (Swift.Int) throws -> FoundationEssentials.Date, "
    "(count: Swift.Int8, node: App.Node)>",
    "<closure context: var weak Swift.Optional<App.Node>, "
    "Swift.Dictionary<Swift.String, Swift.Array<App.Node>>>",
    "<closure context: unowned App.Node, Swift.Dictionary<Swift.String, Swift.Array<App.Node>>>",
    "<closure context: A, App.Node>",
    "<box or closure context: Swift.Int16>",
    "<box or closure context: (App.Tree, Swift.Int)>",
    "<box App.Large>",
    "<error App.Failure>",
    "<task>",
]


def trace_while_stopped(target, **options):
    """rcprobe gets no turn between the target's first use of a type and its exit."""
    tracer = Tracer("-p", target.pid, "--json", "-", **options)
    tracer.suspend()
    target.finish()
    return tracer.result(signal.SIGCONT).report()


def trace_while_alive(target, **options):
    tracer = Tracer("-p", target.pid, "--json", "-", **options)
    target.work()
    return tracer.result(signal.SIGINT).report()


@pytest.mark.parametrize("program", ["names", "names-debug"])
@pytest.mark.parametrize("follow", [trace_while_alive, trace_while_stopped])
def test_classes_are_named_as_the_runtime_names_them(program, follow):
    target = Target(PROGRAMS / program)
    expected = {}
    for line in target.preamble.splitlines()[:-1]:
        weight, name = line.split("\t")
        name = re.sub(r"\(unknown context at \$\w+\)\.", "", name)
        # With debug information, _typeName also shows which file a private type is in.
        name = re.sub(r"\((\w+) in _\w{32}\)", r"\1", name)
        # In an extension of a nested generic type, it gives all arguments to the inner one.
        expected[int(weight)] = name.replace("<A>.Inner<Swift.Bool, ", "<Swift.Bool>.Inner<")
    invalid = "<<< invalid type >>>"
    is_swift_6_0 = invalid in expected.values()
    assert len(expected) > (55 if is_swift_6_0 else 60)

    report = follow(target, program=SANITIZED)
    named = {row["retains"]: name for name, row in report.types.items() if row["retains"] >= 1000}
    # Swift 6.0's _typeName fails on constrained existentials, and leaves out @isolated(any).
    if is_swift_6_0:
        named = {weight: invalid if re.search("any .* == ", name)
                 else name.replace("@isolated(any) ", "") for weight, name in named.items()}
    assert named == expected
    report.assert_complete()


@pytest.mark.parametrize("follow", [trace_while_alive, trace_while_stopped])
def test_contexts_boxes_errors_and_tasks(follow):
    report = follow(Target(PROGRAMS / "names-debug"))
    assert [name for name in NOT_CLASSES if name not in report.types] == [], list(report.types)
    retains, releases, allocs, frees = report.counts("<error App.Failure>")
    assert (allocs, frees, releases) == (7, 7, retains + 7)
    assert report.types["<error App.Failure>"]["module"] == "App"
    assert report.types["App.Generic<App.Hidden>"]["module"] == "App"


def test_two_runs_give_the_same_names_without_addresses():
    first, second = (trace(Target(PROGRAMS / "names"), "--json", "-").report() for _ in range(2))
    assert first.types.keys() == second.types.keys()
    assert not [name for name in first.types if re.search(r"\$[0-9a-f]|0x", name)]


@pytest.mark.parametrize(
    "program", ["workload", "workload-fixed", "workload-static-executable-stripped"]
)
def test_a_generic_type_first_seen_just_before_the_exit(program):
    report = trace_while_stopped(Target(PROGRAMS / program, "last-moment"))
    assert report.counts(LAST_MOMENT)[0] >= 3
    assert "<error App.Failure>" in report.types
    assert [name for name in report.types if "?" in name or name == "<unknown>"] == []


def test_the_same_in_a_command():
    report = count_command(WORKLOAD, "last-moment")
    assert LAST_MOMENT in report.types
    report.assert_complete()
