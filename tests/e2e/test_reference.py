"""The installed man pages and completions, in man, bash and zsh, against what rcprobe accepts."""

import functools
import os
import pty
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, ENVIRONMENT, RCPROBE, read_until, spawn

CHECKOUT = Path(__file__).resolve().parents[2]
GENERAL = {"--help", "--usage", "--version"}
SOME_VALUES = ["1", ".", "A=1", "A:retains=1", "5%", "4k", "80"]


def call(*command, **env):
    return subprocess.run(list(map(str, command)), env=ENVIRONMENT | env, text=True,
                          stdin=subprocess.DEVNULL, capture_output=True)


def make(*words):
    # The tests' own make has built everything, with whatever flags it was given.
    result = call("make", "-C", CHECKOUT, "-o", "all", "-o", "reference", f"BUILD={BUILD}", *words,
                  MAKEFLAGS="")
    assert result.returncode == 0, result.stderr


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={prefix}")
    return prefix


@functools.cache
def commands():
    return re.search(r"the commands are ([^;]+);", call(RCPROBE, "?!").stderr)[1].split(", ")


def takers(flag, values):
    """Asks through doctor and diff, which stop at a usage error here whatever the flag."""
    for value in values:
        for command, *rest in ["doctor", "--", "true"], ["diff"]:
            error = call(RCPROBE, command, flag + value, *rest).stderr
            if found := re.search(r"only (.*) can take it", error):
                return found[1].split(", ")
        if found := re.search(r"choose from: (\w+)", error):
            return takers(flag, [f"={found[1]}"])
    raise AssertionError(f"none of {values} suits {flag}: {error}")


def flags_in_help(command):
    return set(re.findall(r"^  (?:-., |    )(--[\w-]+)(=?)", call(RCPROBE, command, "-?").stdout,
                          re.MULTILINE))


@functools.cache
def accepted():
    """The flags of each command, as the executable tells it."""
    flags = {command: set(GENERAL) for command in commands()}
    for flag, equals in set().union(*map(flags_in_help, commands())):
        if flag not in GENERAL:
            for command in takers(flag, [f"={v}" for v in SOME_VALUES] if equals else [""]):
                flags[command].add(flag)
    assert "--csv" in flags["count"] - flags["doctor"]
    return flags


def test_uninstall_removes_what_install_added_and_no_more(tmp_path):
    stage = tmp_path / "a stage"
    others = {stage / "opt/x/share/man/man1/other.1", stage / "opt/x/share/doc/rcprobe/notes"}
    make("install", f"DESTDIR={stage}", "PREFIX=/opt/x")
    assert call(stage / "opt/x/bin/rcprobe", "--version").stdout.startswith("rcprobe ")
    unit = stage / "opt/x/lib/systemd/system/rcprobe@.service"
    assert "ExecStart=/opt/x/bin/rcprobe " in unit.read_text()
    for path in others:
        path.touch()
    make("uninstall", f"DESTDIR={stage}", "PREFIX=/opt/x")
    assert {path for path in stage.rglob("*") if not path.is_dir()} == others


def test_man_pages(prefix):
    pages = {f"rcprobe-{command}": flags for command, flags in accepted().items()}
    pages["rcprobe"] = GENERAL
    lint = call("mandoc", "-T", "lint", "-W", "warning", *(prefix / "share/man/man1").iterdir())
    assert (lint.returncode, lint.stdout) == (0, "")
    for name, flags in pages.items():
        page = call("man", "--warnings=w", "-M", prefix / "share/man", name, MANWIDTH="80",
                    LC_ALL="C.UTF-8")
        assert (page.returncode, page.stderr) == (0, "")
        options = page.stdout.partition("\nOPTIONS")[2]
        assert set(re.findall(r"^ {7}(?:-., )?(--[\w-]+)", options, re.MULTILINE)) == flags
        assert re.search(rf"SYNOPSIS\n +{name.replace('-', ' ')} ", page.stdout)
        assert re.search(r"\nEXAMPLES\n.*rcprobe", page.stdout)


def test_the_help_of_a_command_is_about_it_alone():
    overview = call(RCPROBE, "--help").stdout
    assert len(overview.splitlines()) < 35
    for command, flags in accepted().items():
        assert f"\n  {command} " in overview
        assert {flag for flag, _ in flags_in_help(command)} == flags
        usage, _, examples = call(RCPROBE, command, "--help").stdout.partition("\nExamples:\n")
        assert set(re.findall(r"^(?:Usage|  or): +rcprobe (\S+)", usage, re.MULTILINE)) == {command}
        lines = re.findall(r"rcprobe (.*?)(?: -- .*)?$", examples, re.MULTILINE)
        assert len(lines) in (2, 3)
        for line in lines:
            assert line.split()[0] == command
            assert set(re.findall(r" (--[\w-]+)", line)) <= flags


# In both, Ctrl-T inserts every match.
SHELLS = {
    "bash": (["bash", "--norc", "-i"], """
        XDG_DATA_DIRS={prefix}/share; . /usr/share/bash-completion/bash_completion
        bind '"\\C-t": insert-completions'"""),
    "zsh": (["zsh", "-f", "-i"], """
        fpath=({prefix}/share/zsh/site-functions $fpath); autoload compinit; compinit -uD
        bindkey -e; zle -C all complete-word _generic; bindkey '^T' all
        zstyle ':completion:all:*' completer _all_matches _complete
        zstyle ':completion:all:*' insert true"""),
}


@pytest.fixture(params=SHELLS)
def complete(request, prefix, tmp_path):
    """Types a line into an interactive shell, and returns the matches for its last word."""
    (tmp_path / "run.rcp").touch()
    (tmp_path / "reports").mkdir()
    command, setup = SHELLS[request.param]
    ours, theirs = pty.openpty()
    env = {"TERM": "dumb", "HOME": str(tmp_path), "PATH": f"{prefix}/bin:/usr/bin:/bin"}
    shell = spawn("setsid", "--ctty", "--wait", *command, stdin=theirs, stdout=theirs,
                  stderr=theirs, cwd=tmp_path, env=env, start_new_session=False)
    os.close(theirs)

    with open(ours, "r+b", buffering=0) as terminal:
        def enter(keys):
            terminal.write(f"{keys}\n".encode())
            return read_until(terminal, "GOT=")

        def matches(line):
            text = enter(f"{line}\x14\x01echo GOT''=")
            words = shlex.split(re.search(r"GOT=(.*)", text)[1])[len(line.split(" ")) - 1:]
            return {word.rstrip("=/") for word in words}

        enter(setup.format(prefix=prefix).strip().replace("\n", ";") + "; echo GOT''=")
        yield matches
    shell.wait()


def test_completions(complete):
    assert complete("rcprobe ") == set(commands())
    assert complete("rcprobe --") == accepted()["count"]
    for command, flags in accepted().items():
        assert complete(f"rcprobe {command} --") == flags, command
    for line, wanted in {
        "--engine ": "auto uprobe inline",
        "--engine=i": "--engine=inline",
        "--sort re": "retains releases",
        "sample --sort re": "retain release",
        "-p 1 heap --sort ": "bytes retained count name",
        "--type heap --sort fr": "frees",
        "heap --by ": "type module",
        "heap -o ru": "run.rcp",
        "--debug-dir r": "reports",
        "--user nobod": "nobody",
        "-d ": "",
        "diff run.rcp ru": "run.rcp",
        "--engine=inline -- mando": "mandoc",
        "top -- cat ru": "run.rcp",
    }.items():
        assert complete(f"rcprobe {line}") - {"mandocd"} == set(wanted.split()), line
    assert str(os.getpid()) in complete(f"rcprobe -p {os.getpid() // 10}")
