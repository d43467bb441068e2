"""docs/tutorial.md, followed as it is written: each command, and what it is shown to print."""

import re
import subprocess

from harness import BUILD, ENVIRONMENT, Result, spawn, swift_release
from test_docs import BLOCK
from test_reference import CHECKOUT

# Another compiler makes other counts, and only the findings are the same.
SHOWN_RELEASE = (6, 3)
TUTORIAL = (CHECKOUT / "docs/tutorial.md").read_text()
BLOCKS = [text for _, text in BLOCK.findall(TUTORIAL)]


def steps(block):
    for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, *shown = step.splitlines()
        yield command, [line for line in shown if line.strip() not in ("", "...")]


def steady(line):
    """Without what depends on the terminal's width and on the run."""
    return " ".join(re.sub(r"[#█-▏]|0x\w+|/\S*/", "", line).split())


def follow(block, directory):
    """Returns the commands' exit statuses."""
    env = {"PATH": f"{BUILD}:{ENVIRONMENT['PATH']}", "LC_ALL": "C.UTF-8"}
    statuses = []
    for command, shown in steps(block):
        result = Result(spawn("sh", "-c", command.removeprefix("sudo "), cwd=directory, env=env,
                              stderr=subprocess.STDOUT))
        printed = set(map(steady, result.stdout.splitlines()))
        if swift_release() != SHOWN_RELEASE:
            shown = [line for line in shown if re.search("swift:14|leaked cycles", line)]
        assert [line for line in shown if steady(line) not in printed] == [], result.stdout
        statuses.append(result.status)
    return statuses


def edit(path, old, new):
    assert f"`{new}`" in TUTORIAL and old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_hot_retain(tmp_path):
    build, find, quoted, fix, prove, budgets = BLOCKS[:6]
    (tmp_path / "contrib").symlink_to(CHECKOUT / "contrib")
    assert follow(build + find, tmp_path) == [0, 0, 0]
    lines = quoted.replace("  // line 14", "").splitlines()
    edit(tmp_path / "Ledger.swift", "\n  ".join(lines), "account.entries.append(entry)")
    assert follow(fix + prove + budgets, tmp_path) == [0, 0, 0, 3, 3]


def test_the_leak(tmp_path):
    program, find, fix = BLOCKS[6:]
    (tmp_path / "Ticker.swift").write_text(program)
    assert follow(find, tmp_path) == [0, 3]
    edit(tmp_path / "Ticker.swift", "{ self.ticks += 1 }", "{ [weak self] in self?.ticks += 1 }")
    assert follow(fix, tmp_path) == [0, 0]


def test_the_readme_shows_the_tutorials_output():
    _, first = BLOCK.findall((CHECKOUT / "README.md").read_text())[0]
    shown = [line for _, lines in steps(first) for line in lines]
    assert shown and [line for line in shown if line not in TUTORIAL] == []
