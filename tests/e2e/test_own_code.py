"""A heap, like a stack, does not take a SwiftPM dependency for the user's own code."""

import subprocess

from harness import Target, run

DEPENDENCY = """
final class Box { var action: (() -> Void)? }
func makeCycle(_ number: Int) { let box = Box(); box.action = { print(box, number) } }
func waitForEver(_ parked: @escaping () -> Void) async {
    await withUnsafeContinuation { (_: UnsafeContinuation<Void, Never>) in parked() }
    print("resumed")
}
"""
MAIN = """
import Glibc
func serve() async {
    await waitForEver { print("ready"); fflush(stdout) }
    print("served")
}
makeCycle(Int(getpid()))
Task.detached { await serve() }
_ = readLine()
"""


def test_a_task_is_named_past_a_dependency_whose_closures_keep_their_names(tmp_path):
    dependency = tmp_path / ".build/checkouts/library/Library.swift"
    dependency.parent.mkdir(parents=True)
    dependency.write_text(DEPENDENCY)
    (tmp_path / "main.swift").write_text(MAIN)
    subprocess.run(["swiftc", "-g", "-swift-version", "5", "-module-name", "App", "main.swift",
                    dependency, "-o", "app"], cwd=tmp_path, check=True)
    target = Target(tmp_path / "app")
    # It says that it is ready just before it suspends, and a running task has no name.
    tables = (run("heap", "-p", target.pid, "--why", "<task>").stdout for _ in range(100))
    assert "<task> of App.serve()" in next((table for table in tables if "> of " in table), "")
    assert "closure #1 in App.makeCycle(_:)" in run("leaks", "-p", target.pid).stdout
