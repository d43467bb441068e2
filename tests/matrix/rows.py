"""A pytest plugin that fits the tests of tests/e2e to a row of the matrix."""

from pathlib import Path

import harness

ENTER = Path(__file__).with_name("enter.sh")


def pytest_addoption(parser):
    parser.addoption("--tracer", default=harness.RCPROBE, help="the rcprobe to test")
    parser.addoption("--container", help="a root that each target runs in, while rcprobe does not")


def pytest_configure(config):
    spawn, root = harness.spawn, config.getoption("container")

    def spawn_in_row(program, *arguments, env=None, **options):
        # The sanitized build is too slow under emulation, and `make test` runs it.
        program, *arguments = (config.getoption("tracer")
                               if word in (harness.RCPROBE, harness.SANITIZED) else word
                               for word in (program, *arguments))
        if root and harness.PROGRAMS in Path(program).parents:
            program, arguments = ENTER, (root, program, *arguments)
            env = (env or {}) | {"SHARED": str(harness.BUILD)}
        return spawn(program, *arguments, env=env, **options)

    harness.spawn = spawn_in_row
    harness.PATIENCE *= 10
