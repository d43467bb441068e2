"""A budget covers subclasses, and its name must be one that a type of the program can have."""

import json
from pathlib import Path
from signal import SIGCONT

import pytest
from harness import PROGRAMS, SANITIZED, Target, Tracer, run

BUDGETS = PROGRAMS / "budgets"
SAMPLES = Path(__file__).parents[1] / "recordings"
TYPO = None

# How many are made for each that the program is asked for.
NAMES = {
    "Animal": 4, "App.Dog": 3, "Puppy": 2, "Fish": 0, "Anmal": TYPO, "Point": TYPO,
    "Store": 3, "Store<*>": 3, "Cache<Cat>": 1, "App.Cache<Int>": 2, "Puppy<*>": 2,
    "Store<String, Array<Int>>": 2, "App.Store<Swift.String,Array<App.Cat>>": 1,
    "Store<String, *>": 3, "Store<*, Array<Cat>>": 1,
    "Cache<Fish>": 0, "Cache<App.Point>": 0, "Cache<Mode>": 0, "Cache<Shape>": 0, "Cache<Fi*>": 0,
    "Cache<Swift.Dictionary<Double, Cache<Any>>>": 0, "Cache<(x: Int, y: Point.Type)>": 0,
    "Cache<@Sendable (Int) async throws -> ()>": 0,
    "Cache<Fsh>": TYPO, "Cache<Swift.Fish>": TYPO, "Cache<Array<App.Sesion>>": TYPO,
    "Cache<Fsh*>": TYPO, "Store<*, Fsh>": TYPO, "*<Fsh>": TYPO, "Cahce<Int>": TYPO,
    "Cache<Int, Int>": TYPO, "Store<Int>": TYPO, "Cache<Array>": TYPO, "Fish<Int>": TYPO,
    "Cache<[Int]>": TYPO, "Cache<Cat?>": TYPO, "Cache<Int": TYPO, "Cache<>": TYPO,
    # An array of a class is named after AnyObject, but one of anything else after that.
    "_ContiguousArrayStorage<Fish>": TYPO, "Swift._ContiguousArrayStorage<Cache<Int>>": TYPO,
    "_ContiguousArrayStorage<Point>": 0, "_ContiguousArrayStorage<Optional<Fish>>": 0,
    "_ContiguousArrayStorage<Fish.Type>": 0, "Cache<Array<Fish>>": 0,
}
ONLY_IN_HEAPS = {
    "Swift.Array<App.Session>": TYPO, "Array<Point>": 0, "Dictionary<Int, Fish>": 0,
    "Swift.Array<App.Sesion>": TYPO, "Dictionary<Int>": TYPO, "closure<Int>": TYPO,
}


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    paths = {}
    for command in "count", "heap":
        for number in 5, 10:
            path = paths[command, number] = tmp_path_factory.mktemp(command) / "run.rcp"
            assert run(command, "-o", path, "--", BUDGETS, number).status == 0
    return paths


def assert_verdict(result, number, phrase):
    if number is TYPO:
        result.assert_fails(2, "names no type of the program")
    elif number:
        result.assert_fails(3, phrase.format(10 * number))
    else:
        assert (result.status, result.stderr) == (0, "")


def test_counts(recordings):
    for glob, number in NAMES.items():
        result = run("report", recordings["count", 10], "--max", f"{glob}:allocs=0")
        print(glob)
        assert_verdict(result, number, "has {} allocs")


def test_heaps(recordings):
    for glob, number in (NAMES | ONLY_IN_HEAPS).items():
        result = run("report", recordings["heap", 10], "--max-live", f"{glob}=0")
        print(glob)
        assert_verdict(result, number, ": {} of")


def test_why_finds_subclasses_and_refuses_a_typo(recordings):
    asked = "report", recordings["heap", 10], "--json", "-", "--why"
    why = run(*asked, "Dog", program=SANITIZED).answer(0)["why"]
    assert {each["path"]["type"]: each["count"] for each in why} == {"App.Dog": 10, "App.Puppy": 20}
    run(*asked, "Cache<Fsh>", program=SANITIZED).assert_fails(2, "none called Fsh")


@pytest.mark.parametrize("command", ["count", "heap"])
def test_a_cap_on_growth(recordings, command):
    capped = "diff", recordings[command, 5], recordings[command, 10], "--max-growth", "5%", "--type"
    grown = run(*capped, "Animal", "--json", "-", program=SANITIZED).answer(3)["types"]
    assert {row["name"] for row in grown} == {"App.Dog", "App.Puppy", "App.Cat"}
    assert run(*capped, "Cache<Fish>", program=SANITIZED).status == 0
    run(*capped, "Cache<Fsh>").assert_fails(2, "none called Fsh")


def test_a_live_heap():
    target = Target(BUDGETS, 10)
    target.work()
    for glob, number in ("Animal", 4), ("Array<Point>", 0), ("Swift.Array<App.Sesion>", TYPO):
        assert_verdict(run("leaks", "-p", target.pid, "--max-live", f"{glob}=0"), number, ": {} of")


def unwatched(*command, flags):
    """rcprobe is stopped while the target works and exits, so it can ask the target nothing."""
    target = Target(*command)
    tracer = Tracer("-p", target.pid, "--engine", "uprobe", *flags)
    tracer.suspend()
    target.finish()
    return tracer.result(SIGCONT)


def test_a_target_that_is_gone():
    result = unwatched(BUDGETS, 10, flags=["--max", "Store<String, Array<Int>>:allocs=0"])
    result.assert_fails(3, "has 20 allocs")


@pytest.mark.parametrize("program, root, leaf", [("gobject", "GObject", "AppNode"),
                                                 ("objc", "NSObject", "Node")])
def test_other_runtimes(program, root, leaf):
    result = unwatched(PROGRAMS / "runtimes" / program, f"{program}_counts",
                       flags=["--json", "-", "--max", f"{root}:allocs=0"])
    allocs = {row["name"]: row["allocs"] for row in json.loads(result.stdout)["types"]}
    others = [name for name in allocs if name.startswith("GParam") or name == "Stand"]
    assert allocs[leaf]
    covered = sum(allocs.values()) - sum(map(allocs.get, others))
    assert result.status == 3 and f"has {covered:,} allocs" in result.stderr


def test_recordings_of_the_first_format():
    for glob, status in ("Record", 3), ("Set<Entry>", 0), ("Set<Enty>", 2):
        assert run("report", SAMPLES / "heap-1.0.rcp", "--max-live", f"{glob}=0").status == status


@pytest.mark.parametrize("name, flag, budget", [("counts-1.1.rcp", "--max", "{}:allocs=0"),
                                                ("heap-1.1.rcp", "--max-live", "{}=0")])
def test_the_samples_keep_their_definitions(name, flag, budget):
    for glob, status in ("Animal", 3), ("Cache<Point>", 0), ("Cache<Piont>", 2):
        assert run("report", SAMPLES / name, flag, budget.format(glob)).status == status
