"""The table in pipes and terminals, and the exports, each read by an independent reader."""

import csv
import fcntl
import io
import json
import os
import pty
import re
import struct
import termios
import unicodedata

import pytest
from harness import (EVENTS, NOBODY, PROGRAMS, RCPROBE, WORKLOAD, Report, Target, Tracer, copy_of,
                     count_running, is_patched, run, spawn, trace, wait_for)

ESCAPES = re.compile(r"\x1b\[\d+m")


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text, newline=""), strict=True))


class Terminal:
    """rcprobe with a terminal for all three streams, as its foreground process."""

    def __init__(self, *arguments, columns=80, env=None):
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
        self.process = spawn(
            RCPROBE, *arguments, stdin=slave, stdout=slave, stderr=slave,
            env={"TERM": "xterm", "LC_ALL": "C.UTF-8"} | (env or {}),
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)
        self.seen = b""

    def expect(self, text):
        while text.encode() not in self.seen:
            self.seen += os.read(self.master, 4096)

    def screen(self):
        with pytest.raises(OSError):
            self.expect("\0")
        os.close(self.master)
        assert self.process.wait() == 0
        return self.seen.decode()

    def table(self):
        text = self.screen()
        return text[re.search(r"\n.*\(pid \d+\),", text).start():]


def width(line):
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in ESCAPES.sub("", line))


def names_table(**options):
    target = Target(PROGRAMS / "names")
    terminal = Terminal("-p", target.pid, "--top", "all", **options)
    terminal.expect("Tracing")
    target.finish()
    return terminal.table()


@pytest.mark.parametrize("columns", [40, 60, 80, 132])
def test_the_table_fits_the_terminal(columns):
    table = names_table(columns=columns)
    assert max(width(line) for line in table.splitlines()) <= columns
    assert "█" in table and "\x1b[" in table and "App.猫<" in table


@pytest.mark.parametrize("env", [{"NO_COLOR": "1"}, {"TERM": "dumb"}])
def test_no_colour(env):
    assert "\x1b" not in names_table(env=env)


def test_bars_are_ascii_in_an_ascii_locale():
    table = names_table(env={"LC_ALL": "C"})
    assert "#" in table and "█" not in table


def test_progress_notice_and_ctrl_c_on_a_terminal():
    terminal = Terminal("-d", "100", "--", WORKLOAD, "busy")
    # Ctrl-C discards what the terminal has yet to show, so wait for the end of the notice.
    terminal.expect("next to nothing")
    terminal.expect(" s of 100.00 s")
    os.write(terminal.master, b"\x03")
    screen = " ".join(terminal.screen().split())
    assert "App.Early" in screen and "which slows it" in screen
    assert "notice:" in screen and "--engine inline" in screen and "rcprobe sample" in screen
    assert "SIGTERM" not in screen


def test_a_quiet_target_gets_no_notice():
    result = run("-p", Target(WORKLOAD, "pairs", 1).pid, "-d", "0.6")
    assert result.status == 0 and "notice" not in result.stderr and "\r" not in result.stderr
    assert "No object was retained" in result.stdout and "Probe cost: none" in result.stdout


def type_rows(table):
    return re.findall(r"^ *([\d,]+) +([\d,]+) +([\d,]+) +([\d,]+) +([\d.]+)% +\S+ #* +(.*)$",
                      table, re.MULTILINE)


def test_the_piped_table_is_plain_and_agrees_with_the_exports(tmp_path):
    files = ["--csv", tmp_path / "out.csv", "--json", tmp_path / "out.json"]
    result = trace(Target(WORKLOAD, "entry-points"), "--top", "2", *files)
    report = Report(json.loads((tmp_path / "out.json").read_text()))
    total = report["global"][0]["retains"] + report["global"][0]["releases"]
    assert result.stdout.isascii() and "\x1b" not in result.stdout
    assert type_rows(result.stdout)[0] == (
        "1,000", "1,000", "0", "0", f"{200000 / total:.1f}", "App.Counted"
    )
    assert len(type_rows(result.stdout)) == 2 and f"{len(report.types) - 2} more" in result.stdout
    assert re.search(rf"{report['calls']['swift_retain']:,} .*#+ +swift_retain\n", result.stdout)
    assert f"({report['overhead']['probe_hits']:,} calls at" in result.stdout

    raw = (tmp_path / "out.csv").read_bytes().decode()
    assert raw.startswith(
        "scope,runtime,type,retains,releases,allocs,frees,module,location\r\nglobal,swift,,")
    overall, *rows = read_csv(raw)
    assert {r["type"]: tuple(int(r[e]) for e in EVENTS) for r in rows} == report.all_counts()
    assert [int(overall[e]) for e in EVENTS] == [report["global"][0][e] for e in EVENTS]
    assert sorted(os.listdir(tmp_path)) == ["out.csv", "out.json"]


def test_json_keys():
    report = count_running(WORKLOAD, "pairs", 1)
    assert report.keys() >= {"version", "pid", "engine", "duration_s", "dropped", "calls",
                             "ignored", "types"}
    assert run("--version").stdout == f"rcprobe {report['version']}\n"
    assert report["engine"] == "uprobe" and report["types"][0]["runtime"] == "swift"


def test_csv_round_trips_real_names(tmp_path):
    result = trace(Target(PROGRAMS / "names"), "--csv", "-", "--json", tmp_path / "out.json")
    names = [row["name"] for row in json.loads((tmp_path / "out.json").read_text())["types"]]
    assert [row["type"] for row in read_csv(result.stdout)[1:]] == names


def test_hostile_names_stay_text(tmp_path):
    program = copy_of(WORKLOAD, tmp_path / "a\x1b[2J\nb")
    code = program.read_bytes()
    program.write_bytes(code.replace(b"App\0", b"=1+\0").replace(b"Counted\0", b'"\n\x1b[m,\xff\0'))
    files = ["--csv", tmp_path / "out.csv", "--json", tmp_path / "out.json"]
    result = trace(Target(program, "pairs", 5), *files)
    assert "\x1b" not in result.stdout + result.stderr
    assert r'=1+."\x0a\x1b[m,\xff' in result.stdout
    assert read_csv((tmp_path / "out.csv").read_text())[1]["type"] == r"""'=1+."\x0a\x1b[m,\xff"""
    assert json.loads((tmp_path / "out.json").read_text())["types"][0]["name"] == (
        '=1+."\n\x1b[m,\\xff'
    )


@pytest.mark.parametrize("key, column", [("Allocs", 2), ("free", 3), ("RETAINS", 0)])
def test_sort(key, column):
    table = trace(Target(WORKLOAD, "entry-points"), "--sort", key).stdout
    values = [int(row[column].replace(",", "")) for row in type_rows(table)]
    assert len(set(values)) > 2 and values == sorted(values, reverse=True)


def test_type_selects_in_exports_too():
    flags = ["--type", "App.Var*", "--type", "Loaded", "--type", "nothing"]
    report = count_running(WORKLOAD, "entry-points", flags=flags)
    assert list(report.types) == ["App.Variants", "App.Loaded"]
    assert len(report["warnings"]) == 1 and "'nothing' matches none" in report["warnings"][0]


def test_by_module_groups_the_table(tmp_path):
    result = trace(Target(PROGRAMS / "names"), "--by", "module", "--json", tmp_path / "out.json")
    types = json.loads((tmp_path / "out.json").read_text())["types"]
    modules = {row[5]: int(row[0].replace(",", "")) for row in type_rows(result.stdout)}
    assert modules.keys() >= {"App", "Swift", "Foundation", "<no module>"}
    assert modules["App"] == sum(row["retains"] for row in types if row["module"] == "App")


def test_intervals_add_up_to_the_run(tmp_path):
    target = Target(WORKLOAD, "steady")
    target.go()
    files = ["--csv", tmp_path / "out.csv", "--json", tmp_path / "out.json"]
    result = run("-p", target.pid, "-i", "200MS", "-d", "1", *files)
    report = Report(json.loads((tmp_path / "out.json").read_text()))
    retains = [Report(interval)["global"][0]["retains"] for interval in report["intervals"]]
    rows = [row for row in read_csv((tmp_path / "out.csv").read_text()) if row["scope"] == "global"]
    assert 2 <= len(retains) <= 5 and sum(retains) == report.counts("App.Early")[0] > 0
    assert [int(row["retains"]) for row in rows] == retains
    assert float(rows[-1]["time_s"]) == pytest.approx(report["duration_s"], abs=0.001)
    assert result.stdout.count("From ") == len(retains) and " in all" in result.stdout


def test_an_export_under_sudo_belongs_to_the_caller(tmp_path):
    (tmp_path / "kept.csv").write_text("old")
    (tmp_path / "kept.csv").chmod(0o640)
    (tmp_path / "link.csv").symlink_to("kept.csv")
    trace(Target(WORKLOAD, "pairs", 1), "--csv", tmp_path / "link.csv", "--json",
          tmp_path / "new.json", env={"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)})
    for name in ("kept.csv", "new.json"):
        status = (tmp_path / name).stat()
        assert (status.st_uid, status.st_gid) == (NOBODY, NOBODY)
    assert (tmp_path / "link.csv").is_symlink()
    assert "App.Counted" in (tmp_path / "link.csv").read_text()
    assert (tmp_path / "kept.csv").stat().st_mode & 0o777 == 0o640


def test_a_killed_run_leaves_the_old_export_and_nothing_else(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    target = Target(WORKLOAD, "steady")
    target.go()
    tracer = Tracer("-p", target.pid, "-i", "10ms", "--csv", tmp_path / "out.csv")
    tracer.process.stdout.read(1)
    tracer.result(9)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


def test_a_stalled_reader_keeps_no_probe_in_and_loses_no_count():
    target = Target(WORKLOAD, "steady")
    target.go()
    tracer = Tracer("-p", target.pid, "-i", "1ms", "-d", "1", "--json", "-")
    wait_for(lambda: not is_patched(target.pid))
    assert tracer.process.poll() is None
    report = tracer.result().report()
    assert report.counts("App.Early")[0] == sum(
        interval["global"][0]["retains"] for interval in report["intervals"])


def test_a_stalled_reader_does_not_block_sigterm_or_the_files(tmp_path):
    target = Target(WORKLOAD, "types", 2000)
    tracer = Tracer("-p", target.pid, "--csv", "-", "--json", tmp_path / "out.json")
    target.finish()
    wait_for((tmp_path / "out.json").exists)
    tracer.process.terminate()
    assert tracer.process.wait(120) == -15


def test_closed_streams_and_a_dangling_link(tmp_path):
    (tmp_path / "link.csv").symlink_to("real.csv")
    closing = ["sh", "-c", 'exec "$@" <&- 2>&-', "sh"]
    run("--csv", tmp_path / "link.csv", "--", WORKLOAD, "pairs", 1, wrapper=closing)
    assert (tmp_path / "real.csv").read_text().startswith("scope,")
    closing[2] = 'exec "$@" >&-'
    run("--", WORKLOAD, "pairs", 1, wrapper=closing).assert_fails(1, "standard output")
