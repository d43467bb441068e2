"""libobjc2's ways of changing a count, on stripped builds of the stand-in."""

import re

import pytest
from harness import ARM64, SANITIZED, Target, is_patched, run, trace
from test_runtimes import ENGINES, EVENTS, RUNTIMES, count, counts_of, lines_in, parsed

ARC = RUNTIMES / "arc"
BUILDS = {"clang": RUNTIMES, "debug": RUNTIMES / "arc-debug", "gcc": RUNTIMES / "arc-gcc"}
if ARM64:  # where those three call a function for each atomic
    BUILDS |= {form: RUNTIMES / f"arc-{form}" for form in ("exclusive", "lse")}
KNOWN = dict.fromkeys(["Stored", "Pooled", "Messaged", "Weak", "Contended"], (100, 101, 1, 1)) | {
    "Copied": (0, 101, 101, 101), "Shared": (20000, 20001, 1, 1),
    "Locked": (500, 1000, 500, 500), "AlsoLocked": (0, 500, 500, 500),
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("build", BUILDS)
def test_every_change_of_a_count_is_seen_once_under_the_visible_class(build, engine):
    report = count(ARC, "arc_indirect", "arc_hidden", flags=["--engine", engine],
                   env={"LD_LIBRARY_PATH": str(BUILDS[build])}, program=SANITIZED)
    assert counts_of(report) == KNOWN


@pytest.mark.parametrize("engine", ENGINES)
def test_a_weak_load_counts_only_if_it_wins_against_the_last_release(engine):
    result = run("--engine", engine, "--json", "-", "--", ARC, "arc_race")
    found = int(re.search(r"found (\d+)", result.stderr)[1])
    assert counts_of(parsed(result)) == {"Raced": (found, 20000 + found, 20000, 20000)}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("build", BUILDS)
def test_sites_are_the_callers_even_of_a_function_without_a_name(build, engine):
    lines = lines_in("arc_objects.c")
    report = count(ARC, "arc_indirect", flags=["--engine", engine, "--sites", "--type", "Pooled"],
                   env={"LD_LIBRARY_PATH": str(BUILDS[build])})
    sites = {site["line"]: tuple(site[event] for event in EVENTS) for site in report["sites"]}
    assert (sites[lines["pools"]], sites[lines["drains"]]) == ((100, 0, 0, 0), (0, 100, 0, 0))


@pytest.mark.parametrize("build", BUILDS)
def test_a_handover_among_the_swaps_is_exact(build):
    target = Target(ARC, "arc_threads", env={"LD_LIBRARY_PATH": str(BUILDS[build])})
    report = parsed(trace(target, "--json", "-"))
    assert report["engine"] == "inline"
    assert counts_of(report) == {"Shared": (1_000_000, 1_000_000, 1, 0)}


def test_all_the_jumps_come_out():
    target = Target(ARC, "arc_busy")
    target.go()
    assert run("-p", target.pid, "--engine", "inline", "-d", "0.1").status == 0
    assert not is_patched(target.pid) and target.process.poll() is None


def test_a_history_balances_what_stores_and_pools_did():
    report = parsed(run("history", "--type", "Node", "--json", "-", "--", ARC, "arc_leak"))
    [survivors] = report["survivors"]
    assert (survivors["count"], survivors["freed"], survivors["net"]) == (1, 9, 1)
    [kept] = survivors["objects"]
    assert (kept["retains"], kept["releases"], kept["count"]) == (2, 2, 1)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_build_that_counts_in_another_way_is_incomplete(engine):
    target = Target(ARC, "arc_counts", env={"LD_LIBRARY_PATH": str(RUNTIMES / "arc-no-swaps")})
    result = trace(target, "--engine", engine, "--json", "-")
    report = parsed(result, status=1)
    assert "only calls of objc_retain and objc_release are counted" in result.stderr
    assert [(row["retains"], row["releases"]) for row in report["types"]
            if row["name"] == "Node"] == [(3000, 4000)]
