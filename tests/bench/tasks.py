"""`rcprobe tasks` on many tasks, and on the toolchain's own programs at work."""

import json
import subprocess
import tempfile
from pathlib import Path
from statistics import median
from typing import Any, Iterator

from heap import run
from measure import BUILD, RCPROBE, Workload, check

PROGRAM = BUILD / "programs/tasks"
FEW = 100_000
MANIFEST = """// swift-tools-version:5.9
import PackageDescription
let package = Package(name: "Shop", targets: [.executableTarget(name: "Shop")])
"""
SOURCE = "let prices = [1, 2, 3]\nprint(prices.count)\n"
SNAPSHOTS = 15


def take(command: str, pid: int, count: int) -> tuple[float, float]:
    """The seconds to the answer, and the pause in milliseconds."""
    result = run(RCPROBE, command, "--json", "-", "-p", pid)
    answer = json.loads(result.output)
    groups = answer["task_groups"]
    if sum(group["count"] for group in groups) != count + 1 or answer["findings"]:
        raise RuntimeError(f"a wrong answer:\n{result.output}")
    return result.seconds, answer["pause_ms"]


def report_speed(rounds: int) -> None:
    with Workload("many", FEW, program=PROGRAM, go=False) as target:
        turns = [(*take("tasks", target.pid, FEW), take("heap", target.pid, FEW)[1])
                 for _ in range(min(rounds, 5))]
    with Workload("many", 10 * FEW, program=PROGRAM, go=False) as target:
        many = median(take("tasks", target.pid, 10 * FEW)[0] for _ in range(min(rounds, 3)))
    seconds, pauses, heap_pauses = zip(*turns)
    check("tasks, 100,000: answer", median(seconds), "s", at_most=2)
    check("tasks, 100,000: pause", median(pauses), "ms")
    # They share the code that pauses, so this allows only for noise.
    check("tasks, 100,000: shortest pause, to heap's", min(pauses) / min(heap_pauses), "x", 1.1)
    check("tasks, 1 million: answer, to 100,000's", many / median(seconds), "x", at_most=12)


def groups_of(process: "subprocess.Popen[bytes]") -> list[Any]:
    """Empty once the process has ended."""
    command = [str(RCPROBE), "tasks", "--no-follow", "--json", "-", "-p", str(process.pid)]
    result = subprocess.run(command, capture_output=True, check=False)
    return list(json.loads(result.stdout)["task_groups"]) if result.stdout else []


def while_building(package: Path) -> Iterator[list[Any]]:
    with subprocess.Popen(["swift-build"], cwd=package, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            yield groups_of(process)


def while_editing(package: Path) -> Iterator[list[Any]]:
    document = {"uri": (package / "Sources/Shop/main.swift").as_uri()}
    with subprocess.Popen(["sourcekit-lsp"], cwd=package, stdin=subprocess.PIPE,
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        def send(method: str, parameters: object, **identity: int) -> None:
            assert process.stdin
            body = json.dumps({"jsonrpc": "2.0", "method": method, "params": parameters} | identity)
            process.stdin.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
            process.stdin.flush()

        send("initialize", {"rootUri": package.as_uri(), "capabilities": {}}, id=0)
        send("initialized", {})
        send("textDocument/didOpen",
             {"textDocument": document | {"languageId": "swift", "version": 1, "text": SOURCE}})
        for number in range(1, SNAPSHOTS + 1):
            send(f"textDocument/{'hover' if number % 2 else 'completion'}",
                 {"textDocument": document, "position": {"line": 1, "character": 13}}, id=number)
            yield groups_of(process)
        process.terminate()


def report_toolchain() -> None:
    with tempfile.TemporaryDirectory(prefix="rcprobe-bench-") as directory:
        package = Path(directory)
        (package / "Sources/Shop").mkdir(parents=True)
        (package / "Sources/Shop/main.swift").write_text(SOURCE)
        (package / "Package.swift").write_text(MANIFEST)
        for name, snapshots in ("swift-build", while_building), ("sourcekit-lsp", while_editing):
            groups = [group for snapshot in snapshots(package) for group in snapshot]
            check(f"tasks, {name}: listed, in all snapshots",
                  sum(group["count"] for group in groups), "", at_least=1)
            check(f"tasks, {name}: called abandoned",
                  sum(group["count"] for group in groups if group["abandoned"]), "", at_most=0)


def report(rounds: int) -> None:
    report_speed(rounds)
    report_toolchain()
