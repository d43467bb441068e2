"""How the `diff` of two heaps ranks types and holders, and what --top leaves out."""

import re

import pytest
from test_graph import Service, as_csv, as_json, succeed

UNITS = {"B": 1, "kB": 1e3, "MB": 1e6}


@pytest.fixture(scope="module")
def snapshots(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("growth") / name for name in ("early.rcp", "late.rcp")]
    service = Service(1)
    for path in paths:
        service.serve(200)
        succeed("heap", "-p", service.pid, "-o", path)
    return paths


def holders(*arguments):
    """The bytes and the path of each line, and the whole section."""
    section = succeed("diff", *arguments).split("What holds the growth\n")[1]
    rows = re.findall(r"^ +\S+ +([-+][\d.]+) (\w+)  (.*)", section, flags=re.M)
    return [(float(number) * UNITS[unit], path) for number, unit, path in rows], section


def test_holders_are_ranked_by_bytes_whatever_their_types(snapshots):
    rows, _ = holders(*snapshots, "--top", "all")
    sizes = [size for size, _ in rows]
    assert len(sizes) > 12 and sizes == sorted(sizes, reverse=True)
    # 200 arrays of 200 Int32 outweigh the objects of the program's own classes that hold them.
    paths = [path for _, path in rows]
    assert next(i for i, path in enumerate(paths) if "Entry.body" in path) \
        < next(i for i, path in enumerate(paths) if path.endswith("-> Entry"))


@pytest.mark.parametrize("top", [1, 3, 13])
def test_top_keeps_the_largest_holders(snapshots, top):
    everything, _ = holders(*snapshots, "--top", "all")
    rows, section = holders(*snapshots, "--top", top)
    assert rows == everything[:top] and f"{len(everything) - top} more" in section


def test_top_keeps_the_largest_changes_of_types_be_they_gains_or_losses(snapshots):
    types = [row["name"] for row in as_json("diff", *snapshots)["types"]]
    names, largest = set(types), set(types[:2])
    for order in (snapshots, snapshots[::-1]):
        table = succeed("diff", *order, "--top", 2).split("What holds")[0]
        assert set(re.findall(r"# +(.*)", table)) & names == largest


def test_exports_rank_alike_and_are_never_cut(snapshots):
    types = as_json("diff", *snapshots, "--top", 1)["types"]
    for rows in (types, *(row["held_by"] for row in types)):
        sizes = [row["bytes"] for row in rows]
        assert sizes == sorted(sizes, reverse=True)
    assert len(types) > 12
    assert [(row["type"], row["held_by"]) for row in as_csv("diff", *snapshots, "--top", 1)
            ][:len(types)] == [(row["name"], row["held_by"][0]["path"]["text"]) for row in types]
