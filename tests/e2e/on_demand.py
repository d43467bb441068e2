"""Builds each program when a test first names it: in a command, its environment, or a file opened.

An audit hook sees all three, so a test has no list of programs that could fall out of date.
"""

import fcntl
import os
import re
import subprocess
import sys

import pytest
from harness import BUILD, CHECKOUT

PROGRAM = re.compile(re.escape(f"{BUILD}/") + r"(rcprobe-sanitized|programs/[\w./-]+)")
built = set()


def make(*goals):
    # The compiler's lists of headers hold only under the spelling that `make` itself uses.
    build = BUILD.relative_to(CHECKOUT) if BUILD.is_relative_to(CHECKOUT) else BUILD
    BUILD.mkdir(parents=True, exist_ok=True)
    lock = os.open(BUILD, os.O_RDONLY)
    try:
        # Each worker of xdist runs a make of its own.
        fcntl.flock(lock, fcntl.LOCK_EX)
        result = subprocess.run(
            ["make", "-s", f"-j{os.cpu_count()}", f"BUILD={build}",
             *(goal.format(build=build) for goal in goals)],
            cwd=CHECKOUT, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if "SUDO_UID" in os.environ:
            subprocess.run(["chown", "-R", "{SUDO_UID}:{SUDO_GID}".format(**os.environ), BUILD])
    finally:
        os.close(lock)
    return result.stderr if result.returncode else None


def build_what_is_named(event, arguments):
    if event not in ("open", "subprocess.Popen"):
        return
    if names := set(PROGRAM.findall(repr(arguments))) - built:
        built.update(names)
        if errors := make(*("{build}/" + name for name in names)):
            built.difference_update(names)
            pytest.fail(errors, pytrace=False)


def start():
    if errors := make("all", "reference"):
        pytest.exit(errors, returncode=1)
    sys.addaudithook(build_what_is_named)
