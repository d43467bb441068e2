"""The tutorial and the guides, followed as written: each command, and what it is shown to print."""

import re
import subprocess

import pytest
from harness import BUILD, ENVIRONMENT, Result, read_until, run, spawn, swift_release
from test_docs import BLOCK, PAGES
from test_reference import CHECKOUT

# Another compiler makes other counts, and only the findings are the same.
SHOWN_RELEASE = (6, 3)
ON_ANY_RELEASE = r"swift:14|100 x Handler|No leaked|Connection.onClose ->|Cache.pages|GstBuffer"
TUTORIAL = (CHECKOUT / "docs/tutorial.md").read_text()
BLOCKS = [text for _, text in BLOCK.findall(TUTORIAL)]
BUILD_STORE = "$ swiftc -g -module-name Store contrib/Store.swift -o store\n"
# The exit statuses of each one's commands.
GUIDES = {"cpu-time": [0, 0], "memory": [0, 0, 0, 0, 0], "leaks": [3], "tasks": [0],
          "history": [0], "ci": [0, 3, 3], "production": [0, 0], "runtimes": [0],
          "troubleshooting": [0]}


def steps(block):
    for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, *shown = step.splitlines()
        yield command, [line.removesuffix("...") for line in shown if line.strip(". ")]


def steady(text, exact):
    """Without what depends on the terminal's width and on the run. Line numbers always stay."""
    text = re.sub(r"[#█-▏]|0x\w+|/\S*/", "", text)
    if not exact:
        text = re.sub(r"(swift:~?\d+)|\d[\d,.]*( [kMG]?B\b|[kM]\b)?",
                      lambda found: found[1] or "N", text)
    return " ".join(text.split())


def follow(block, directory, exact=True):
    """Returns the exit statuses of the commands, but for those that start or signal a service."""
    env = {"PATH": f"{BUILD}:{ENVIRONMENT['PATH']}", "LC_ALL": "C.UTF-8", "COLUMNS": "120"}
    statuses, service = [], None
    for command, shown in steps(block):
        if command.endswith(" &"):
            service = spawn(*command.split()[:-1], cwd=directory)
            read_until(service.stdout, *shown)
            continue
        command = command.removeprefix("sudo ").replace("$!", str(service and service.pid))
        result = Result(spawn("sh", "-c", command, cwd=directory, env=env,
                              stderr=subprocess.STDOUT))
        if command.startswith("kill "):
            assert result.status == 0, result.stdout
            for line in shown:
                read_until(service.stdout, line)
            continue
        if swift_release() != SHOWN_RELEASE:
            shown = [line for line in shown if re.search(ON_ANY_RELEASE, line)]
        printed = steady(result.stdout, exact)
        missing = [line for line in shown if steady(line, exact) not in printed]
        assert missing == [], result.stdout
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


def session(guide):
    text = (CHECKOUT / f"docs/{guide}.md").read_text()
    return "".join(block for _, block in BLOCK.findall(text) if block.startswith("$ "))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    directory = tmp_path_factory.mktemp("store")
    (directory / "contrib").symlink_to(CHECKOUT / "contrib")
    assert follow(BUILD_STORE, directory) == [0]
    return directory / "store"


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide(guide, store, tmp_path):
    (tmp_path / "store").symlink_to(store)
    assert follow(session(guide).removeprefix(BUILD_STORE), tmp_path, exact=False) == GUIDES[guide]


def test_a_stale_word_in_an_objects_padding_holds_nothing(store):
    answer = run("leaks", "--json", "-", "--", store, "--once").answer(3)
    lost = {row["name"]: row for row in answer["lost"]}
    assert (lost["Store.Session"]["count"], lost["Store.Session"]["bytes"]) == (100, 1600)
    assert lost["1000-byte block"]["count"] >= 98


def test_every_session_is_followed():
    assert session("cpu-time").startswith(BUILD_STORE)
    shown = {page.stem for page in PAGES if re.search(r"^\$ ", page.read_text(), re.MULTILINE)}
    assert shown == {"tutorial", *GUIDES}
