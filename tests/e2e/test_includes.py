"""The check of includes that `make lint` runs."""

import subprocess
from pathlib import Path

import pytest

CHECK = Path(__file__).resolve().parents[2] / "contrib/check-includes.sh"
SOUND = {"base/a.c": "base/a.h", "model/b.h": "base/a.h", "model/sub/c.c": "model/b.h"}


def check(directory, includes):
    for name, header in includes.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(f'#include "{header}"\n')
    return subprocess.run([CHECK, directory], text=True, capture_output=True)


def test_includes_that_lead_downwards_pass(tmp_path):
    result = check(tmp_path, SOUND)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize("more, named", [
    ({"model/b.c": "model/sub/c.h"}, ["model/b", "model/sub/c"]),
    ({"model/b.c": "model/d.h", "model/d.h": "model/sub/c.h"}, ["model/b", "model/d"]),
    ({"base/e.c": "model/b.h"}, ["base/e.c"]),
], ids=["circle-of-two", "circle-of-three", "upwards"])
def test_a_circle_or_an_include_of_a_higher_folder_is_named(tmp_path, more, named):
    result = check(tmp_path, SOUND | more)
    assert result.returncode == 1
    assert all(name in result.stdout + result.stderr for name in named)
