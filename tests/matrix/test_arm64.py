"""That the guest is arm64, and that nothing is missing there."""

import platform

from harness import run


def test_doctor_passes():
    assert platform.machine() == "aarch64"
    result = run("doctor")
    assert result.status == 0, result.stdout + result.stderr
    assert "not available" not in result.stdout
