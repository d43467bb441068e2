"""A recording gives the same report on each CPU. Run as a program, it saves this machine's."""

import hashlib
import json
import sys
from pathlib import Path

import pytest
from harness import BUILD, CHECKOUT, run

SAVED = "reports-on-this-cpu.json"
RECORDINGS = sorted((CHECKOUT / "tests/recordings").glob("*.rcp"))


def digests(recording):
    results = [run("report", recording, *flags) for flags in ([], ["--json", "-"])]
    assert all(result.stdout for result in results), results[0].stderr
    return [[each.status, hashlib.sha256(each.stdout.encode()).hexdigest()] for each in results]


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.stem)
def test_the_text_and_the_json_are_the_same(recording):
    assert digests(recording) == json.loads((BUILD / SAVED).read_text())[recording.name]


if __name__ == "__main__":
    Path(sys.argv[1], SAVED).write_text(json.dumps({r.name: digests(r) for r in RECORDINGS}))
