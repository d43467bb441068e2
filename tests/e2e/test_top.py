"""`rcprobe top` in a real terminal: a tmux server of the test's own."""

import json
import os
import re
import shlex
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest
from harness import (
    ENVIRONMENT, NOBODY, PATIENCE, PROGRAMS, RCPROBE, SANITIZED, WORKLOAD, Target, children,
    is_patched, run, wait_for,
)

SHOP = PROGRAMS / "shop"


class Terminal:
    def __init__(self, directory):
        self.directory = directory
        self.running = False

    def tmux(self, *words):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.directory / "socket", *words]
        return subprocess.check_output(list(map(str, command)), env=ENVIRONMENT, text=True)

    def start(self, *arguments, program=RCPROBE, env=(), after=""):
        top = ["env", "LC_ALL=C.UTF-8", f"TMPDIR={self.directory}", *env, program, "top"]
        script = (
            f"trap : INT; stty -g >before; {shlex.join(map(str, [*top, '-i', 0.1, *arguments]))} "
            f"{after}; status=$?; stty -g >after; echo Status $status; read line"
        )
        self.tmux("new", "-d", "-x", 110, "-y", 24, "-c", self.directory, "sh", "-c", script)
        self.running = True

    def pid(self):
        return children(int(self.tmux("display", "-p", "#{pane_pid}")))[0]

    def tty(self):
        return self.tmux("display", "-p", "#{pane_tty}").strip()

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def expect(self, pattern):
        deadline = time.monotonic() + PATIENCE
        while not re.search(pattern, screen := self.screen(), re.MULTILINE):
            assert time.monotonic() < deadline, f"no {pattern!r} in:\n{screen}"
            time.sleep(0.02)
        return screen

    def press(self, *keys, until):
        self.tmux("send-keys", *keys)
        return self.expect(until)

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)
        tty = self.tty()
        size = f"{lines} {columns}\n"
        wait_for(lambda: subprocess.check_output(["stty", "-F", tty, "size"], text=True) == size)

    def ended(self, status=0):
        """Checks that the terminal is as it was, and returns all that was printed."""
        self.expect(r"^Status \d+")
        text = self.screen("-J", "-S", "-")
        assert f"Status {status}" in text, text
        assert (self.directory / "before").read_text() == (self.directory / "after").read_text()
        modes = "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}"
        assert self.tmux("display", "-p", modes) == "0 1 0\n"
        assert "? help" not in text
        return text


@pytest.fixture
def terminal(public):
    terminal = Terminal(public)
    yield terminal
    if terminal.running:
        terminal.tmux("kill-server")


def names(screen):
    return re.findall(r"^[> ].*% [ ▁-▇]+ (\S.*?) *$", screen, re.MULTILINE)


def steady():
    target = Target(WORKLOAD, "steady")
    target.go()
    return target


def test_keys_sort_filter_pause_and_explain(terminal):
    terminal.start("--", SHOP, program=SANITIZED)
    screen = terminal.expect(r"^> +[\d.]+k? +[\d.]+k? +0 +0 +[\d.]+% .*[▁-▇]{3} Shop.Product")
    assert re.search(r"^Probe cost: .* of the target's CPU time", screen, re.MULTILINE)

    screen = terminal.press("p", until="^PAUSED")
    time.sleep(0.3)
    assert terminal.screen() == screen
    assert "ContiguousArray" in names(terminal.press("s", "s", "s", "s", until="by allocs"))[0]
    by_name = names(terminal.press("S", "S", "S", until="by name"))
    assert by_name[:4] == sorted(by_name[:4]) != names(screen)[:4]

    terminal.press("/", "quit", until="Nothing matches")
    screen = terminal.press("C-u", "shop.ord", "Enter", until="1/1 by name, with shop.ord")
    assert names(screen) == ["Shop.Order"]
    terminal.press("Escape", until=rf"1/{len(by_name)} by name \|")
    terminal.press("End", "Up", until=rf"{len(by_name) - 1}/{len(by_name)} by")
    terminal.press("?", until="pause the view")
    terminal.press("x", "p", until=r"^\d+/\d+ by name")
    terminal.press("q", until="^Status")
    assert "ENTRY POINT" in terminal.ended()


@pytest.mark.parametrize("engine", ["uprobe", "inline"])
def test_totals_and_sites_are_those_of_the_report(terminal, engine):
    target = Target(WORKLOAD, "pairs", 4321)
    terminal.start("-p", target.pid, "--engine", engine, "--json", "out.json", "-o", "out.rcp")
    terminal.expect("q quit")
    target.work()
    terminal.press("t", until=r"^> +4,321 +4,321 +0 +0 .* App.Counted")
    screen = terminal.press("Enter", until="SITES OF App.Counted")
    retains = re.findall(r"^[> ] +([\d,]+) .*% ", screen, re.MULTILINE)
    assert sum(int(count.replace(",", "")) for count in retains) == 4321
    assert "direct_pairs" in screen
    terminal.press("Left", until="TREND TYPE")
    target.finish()

    terminal.ended()
    live = json.loads((terminal.directory / "out.json").read_text())
    recorded = run("report", terminal.directory / "out.rcp", "--json", "-").report()
    assert recorded.counts("App.Counted") == (4321, 4321, 0, 0)
    assert (live["types"], "intervals" in live) == (recorded["types"], False)


@pytest.mark.parametrize("ending", ["q", "C-c", "SIGTERM", "SIGQUIT", "-d", "exit"])
def test_every_ending_restores_the_terminal_and_reports(terminal, ending):
    target = steady()
    terminal.start("-p", target.pid, *(("-d", 0.5) if ending == "-d" else ()))
    if ending != "-d":
        terminal.expect("App.Early")
    if ending.startswith("SIG"):
        os.kill(terminal.pid(), signal.Signals[ending])
    elif ending == "exit":
        target.process.kill()
    elif ending != "-d":
        terminal.press("C-z", "C-\\", "C-s", "t", until="In all")
        terminal.tmux("send-keys", ending)

    assert re.search(r"RETAINS RELEASES.*\n.*App.Early", terminal.ended())
    assert ending == "exit" or not is_patched(target.pid)


def test_closing_the_terminal_still_writes_the_exports(terminal):
    target = steady()
    terminal.start("-p", target.pid, "--csv", "out.csv")
    terminal.expect("App.Early")
    terminal.tmux("kill-server")
    terminal.running = False

    wait_for((terminal.directory / "out.csv").exists)
    assert "App.Early" in (terminal.directory / "out.csv").read_text()
    assert not is_patched(target.pid)


def test_a_stalled_terminal_does_not_keep_the_probes_in(terminal):
    target = steady()
    terminal.start("-p", target.pid)
    terminal.expect("App.Early")
    tty = os.open(terminal.tty(), os.O_RDWR | os.O_NOCTTY)
    termios.tcflow(tty, termios.TCOOFF)
    time.sleep(0.3)
    os.kill(terminal.pid(), signal.SIGTERM)

    wait_for(lambda: not is_patched(target.pid))
    termios.tcflow(tty, termios.TCOON)
    os.close(tty)
    terminal.ended()


def test_it_follows_the_size_and_the_locale(terminal):
    terminal.start("-p", steady().pid, env=["LC_ALL=C", "COLUMNS=200"], program=SANITIZED)
    assert terminal.expect(r"[_.=+*#-]{3} App.Early").isascii()
    terminal.resize(34, 5)
    terminal.expect(r"\AProbe cost.*\n +RETAIN/s TYPE *\n> +[\d.]+k? App.Early *\n(.*\n)1/1 by")
    terminal.resize(1, 1)
    terminal.press("t", "t", until=r"\A>?\n\Z")
    terminal.resize(22, 1)
    terminal.expect(r"\A> +[\d.]+k? App.Early *\n\Z")
    terminal.resize(130, 40)
    assert "q quit" in terminal.expect(r"FREE/s(.*\n){36}1/1").splitlines()[39]
    terminal.press("q", until="^Status")
    terminal.ended()


def test_messages_are_shown_and_then_printed(terminal):
    target = Target(WORKLOAD, "exec", "steady")
    terminal.start("-p", target.pid)
    terminal.expect("q quit")
    target.go()
    screen = terminal.expect(r"^\[m: \d+ messages?\]")
    assert screen.startswith("workload (pid")
    terminal.press("m", until=r"^Tracing workload")
    terminal.press("q", until="^Status")
    assert terminal.ended().count("Tracing workload") == 2


def test_a_command_keeps_off_the_terminal(terminal):
    script = f"cat; echo out; printf '\\033[2Jerr\\n' >&2; {WORKLOAD} steady; exit 7"
    terminal.start("--", "sh", "-c", script)
    terminal.expect("App.Early")
    os.kill(children(children(terminal.pid())[0])[0], signal.SIGKILL)

    assert "The command's output:\n  out\n  \\x1b[2Jerr\n" in terminal.ended(7)
    assert not list(terminal.directory.glob("rcprobe-output-*"))


def test_long_output_of_a_command_is_kept(terminal):
    terminal.start("--", "seq", 5000, program=SANITIZED)
    text = terminal.ended(1)

    assert "nothing was traced" in text
    assert "ends with:\n  4991\n" in text
    assert len(Path(re.search(r"All of it is in (\S+)", text)[1]).read_text().split()) == 5000


@pytest.mark.parametrize(
    "options, phrase",
    [
        (dict(env=["TERM=dumb"]), "type 'dumb'"),
        (dict(env=["TERM=no-such"]), "type 'no-such'"),
        (dict(after="</dev/null"), "standard input is not one"),
    ],
)
def test_an_unfit_terminal_is_refused_first(terminal, options, phrase):
    terminal.start("--", "touch", "ran", **options)

    assert phrase in terminal.ended(1)
    assert not (terminal.directory / "ran").exists()


def test_without_a_terminal_nothing_is_traced():
    result = run("top", "-p", steady().pid)

    result.assert_fails(1, "top needs a terminal", "rcprobe -i 1")
    assert "Tracing" not in result.stderr


def test_a_planted_link_is_refused(terminal):
    (terminal.directory / "link").symlink_to("victim")
    os.lchown(terminal.directory / "link", NOBODY, NOBODY)
    terminal.start("-p", steady().pid, "--csv", "link")

    assert "another user's symbolic link" in terminal.ended(1)
    assert not (terminal.directory / "victim").exists()
