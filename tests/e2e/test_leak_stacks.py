"""`rcprobe leaks --stacks`: each leak with the stack that allocated it."""

import signal

import pytest

from harness import AS_NOBODY, RCPROBE, Target, Tracer, copy_of, is_patched, run
from test_allocs import ALLOCATORS, BLOCKS, BUFFERS, line_of


def own_line(leak):
    return next((frame["line"] for frame in leak["stack"] if frame["file"].endswith("main.swift")),
                None)


def assert_leaks_have_their_lines(answer):
    assert sorted((own_line(leak), leak["count"]) for leak in answer["leaks"]) == [
        (line_of("cycle"), 7), (line_of("other cycle"), 3)]
    lost = {own_line(group): group["count"] for group in answer["lost"]}
    # A stale word may still point to the last.
    assert lost[line_of("lost block")] in (19, 20)


def test_a_command_without_root(public):
    result = run("leaks", "--stacks", "--json", "-", "-o", public / "run.rcp", "--",
                 copy_of(BUFFERS, public / "buffers"), "leak",
                 program=copy_of(RCPROBE, public / "rcprobe"), **AS_NOBODY)
    answer = result.answer(3)
    assert answer["incomplete"] == []
    assert_leaks_have_their_lines(answer)
    assert run("report", public / "run.rcp", "--leaks", "--json", "-").answer(3) == answer
    table = run("report", public / "run.rcp", "--leaks").stdout
    assert f"main.swift:{line_of('cycle')} App.leak()" in table


def test_a_running_process():
    """The cycles that it leaked before have no stack, and are not given another's."""
    target = Target(BUFFERS, "leak-twice")
    tracer = Tracer("leaks", "--stacks", "--json", "-", "-p", target.pid)
    target.work()
    answer = tracer.result(signal.SIGINT).answer(3)
    [earlier] = [leak for leak in answer["leaks"] if not leak["stack"]]
    assert earlier["count"] == 10
    answer["leaks"].remove(earlier)
    assert_leaks_have_their_lines(answer)
    assert not is_patched(target.pid)
    target.finish()


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_blocks_of_one_size_are_told_apart(allocator):
    target = Target(BLOCKS, "each", 1000, env={"LD_PRELOAD": ALLOCATORS[allocator]})
    tracer = Tracer("leaks", "--stacks", "--json", "-", "-p", target.pid)
    target.work()
    lost = tracer.result(signal.SIGINT).answer(0)["lost"]
    found = {frame["function"] for group in lost for frame in group["stack"][:2]}
    assert found >= {"by_malloc", "by_malloc_too", "by_calloc", "by_memalign", "by_new"}
    assert all(group["stack"] and group["count"] <= 200 for group in lost)


def test_a_signal_is_passed_on_to_the_command():
    tracer = Tracer("leaks", "--stacks", "--json", "-", "--", BUFFERS, "leak-twice",
                    env={"PAUSE": "1"}, until="ready")
    tracer.process.send_signal(signal.SIGTERM)
    tracer.process.wait()
    answer = tracer.result().answer(128 + signal.SIGTERM)
    lines = {own_line(leak) for leak in answer["leaks"]}
    assert lines == {line_of("cycle"), line_of("other cycle")}


@pytest.mark.parametrize("words, phrase", [
    (["-d", "1", "-p", "1"], "needs --stacks"),
    (["--stacks", "-d", "1", "--", "true"], "needs --stacks, with -p"),
    (["--stacks", "--core", "core"], "core file"),
])
def test_flags_that_do_not_go_together(words, phrase):
    run("leaks", *words).assert_fails(2, phrase)
