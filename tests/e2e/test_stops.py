"""A thread that is stopped, moved or made to run a system call goes on as if it had not been."""

import pytest
from harness import PROGRAMS, run


def check(scenario):
    result = run(scenario, program=PROGRAMS / "stops")
    assert (result.status, result.stdout) == (0, ""), result.stderr


@pytest.mark.parametrize("scenario", ["spin", "spin-far", "spin-scalable", "sleep-killed"])
def test_a_thread_recovers_from_a_kill_at_each_step(scenario):
    check(scenario)


@pytest.mark.parametrize("scenario", [
    "sleep-called", "pause-called", "read-called", "read-called-restarted", "epoll-called",
    "epoll", "epoll-timed", "epoll-alternate", "epoll-timed-alternate-again", "write",
    "write-unseen", "write-returning", "write-returning-alternate"
])
def test_only_a_handler_ends_a_call(scenario):
    check(scenario)


@pytest.mark.parametrize("scenario", ["move", "move-handler"])
def test_a_thread_is_moved_with_its_registers(scenario):
    check(scenario)
