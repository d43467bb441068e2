"""The fixtures of tests/e2e hold here too."""

import runpy
from pathlib import Path

SHARED = runpy.run_path(str(Path(__file__).resolve().parents[1] / "e2e/conftest.py"))
globals().update({name: value for name, value in SHARED.items() if not name.startswith("__")})
