"""The package and the static executable, as they are cross-built for arm64."""

import re
import subprocess
import tarfile

import pytest
from elftools.elf.elffile import ELFFile
from harness import BUILD, PROGRAMS, WORKLOAD, Target, trace

STATIC = BUILD / "static/rcprobe-static"


@pytest.fixture(scope="module")
def packaged(tmp_path_factory):
    root = tmp_path_factory.mktemp("package")
    [package] = BUILD.glob("rcprobe_*_arm64.deb")
    subprocess.run(["ar", "x", package], cwd=root, check=True)
    with tarfile.open(root / "data.tar.xz") as files:
        files.extractall(root, filter="tar")
    return root


def assert_counts(program, engine):
    target = Target(WORKLOAD, "pairs", 250)
    report = trace(target, "--engine", engine, "--json", "-", program=program).report()
    report.assert_complete()
    assert report.counts("App.Counted")[:2] == (250, 250)


@pytest.mark.parametrize("engine", ["uprobe", "inline"])
def test_the_package_counts(packaged, engine):
    assert (packaged / "usr/share/man/man1/rcprobe-heap.1.gz").stat().st_size
    assert_counts(packaged / "usr/bin/rcprobe", engine)


@pytest.mark.parametrize("engine", ["uprobe", "inline"])
def test_the_static_build_needs_no_library_and_counts(engine):
    with STATIC.open("rb") as file:
        assert not list(ELFFile(file).iter_segments("PT_INTERP"))
    assert_counts(STATIC, engine)


def test_its_older_libdw_unwinds_through_signed_return_addresses():
    target = Target(PROGRAMS / "sites-bare", "libc", 100)
    result = trace(target, "--engine", "uprobe", "--folded", "-", program=STATIC)
    [stack] = [line for line in result.stdout.splitlines() if "App.hot(_:)" in line]
    assert re.search("_start;.*;App.sortInLibc.*;qsort_r;", stack), stack
