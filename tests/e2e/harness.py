"""Starting targets and rcprobe, and reading what they print."""

import functools
import json
import os
import re
import select
import shutil
import subprocess
import time
from pathlib import Path
from signal import SIGSTOP

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["RCPROBE_BUILD"])
PROGRAMS = BUILD / "programs"
RCPROBE = BUILD / "rcprobe"
SANITIZED = BUILD / "rcprobe-sanitized"
WORKLOAD = PROGRAMS / "workload"
STATIC = PROGRAMS / "workload-static"
SELF_CONTAINED = PROGRAMS / "workload-static-executable"
HOST = PROGRAMS / "host"
PLUGIN = PROGRAMS / "libPlugin.so"
EVENTS = ("retains", "releases", "allocs", "frees")
ARM64 = os.uname().machine == "aarch64"
NOBODY = 65534
AS_NOBODY = dict(user=NOBODY, group=NOBODY, extra_groups=[])

# Only so that a hang ends; no test measures time.
PATIENCE = 180

# Tests that are about sudo set its variables themselves.
ENVIRONMENT = {k: v for k, v in os.environ.items()
               if not k.startswith(("SUDO_", "NO_COLOR", "COLUMNS"))}

started = []


def spawn(*command, env=None, **options):
    streams = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process = subprocess.Popen(
        [str(word) for word in command],
        env=ENVIRONMENT | (env or {}),
        bufsize=0,
        **(streams | {"start_new_session": True} | options),
    )
    started.append(process)
    return process


@functools.cache
def swift_release():
    """Of the toolchain that built the programs, as (6, 3)."""
    kept = BUILD / "swift-version"  # by a cross build, as the guest has no compiler
    text = kept.read_text() if kept.exists() else subprocess.check_output(
        ["swiftc", "--version"], stderr=subprocess.STDOUT, text=True)
    return tuple(map(int, re.search(r"Swift version (\d+)\.(\d+)", text).groups()))


def swift_format():
    """The command that formats its standard input."""
    return ["swift-format", *["-"] * (swift_release() > (6, 0))]


def library_of(program, name):
    [path] = re.findall(rf"=> (\S*/{name})", subprocess.check_output(["ldd", program], text=True))
    return Path(path)


def is_reading_its_input(pid):
    return Path(f"/proc/{pid}/syscall").read_text().startswith(f"{63 if ARM64 else 0} 0x0 ")


def read_until(stream, wanted):
    """Reads lines up to the first that contains `wanted`, and returns them all."""
    text = b""
    while not (text.endswith(b"\n") and wanted.encode() in text.splitlines()[-1]):
        assert select.select([stream], [], [], PATIENCE)[0], f"no {wanted!r} after {text!r}"
        byte = stream.read(1)
        assert byte, f"ended without {wanted!r}: {text!r}"
        text += byte
    return text.decode()


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


class Result:
    def __init__(self, process, earlier_stderr=""):
        stdout, stderr = process.communicate(timeout=PATIENCE)
        self.status = process.returncode
        self.stdout = (stdout or b"").decode()
        self.stderr = earlier_stderr + (stderr or b"").decode()

    def answer(self, status=None):
        """Its JSON. Unless another is given, the status must say whether that is complete."""
        assert self.stdout, self.stderr
        data = json.loads(self.stdout)
        expected = int(bool(data["incomplete"])) if status is None else status
        assert self.status == expected, self.stderr
        return data

    def report(self, status=None):
        return Report(self.answer(status))

    def assert_fails(self, status, *phrases):
        assert self.status == status, self.stderr
        errors = [
            line
            for line in self.stderr.splitlines()
            if line.startswith("rcprobe: ") and not line.startswith("rcprobe: notice")
        ]
        assert len(errors) == 1, self.stderr
        for phrase in phrases:
            assert phrase in self.stderr


class Report(dict):
    def __init__(self, data):
        super().__init__(data)
        self.types = {row["name"]: row for row in data["types"]}
        assert len(self.types) == len(data["types"])
        for event in EVENTS:
            assert data["global"][0][event] == sum(row[event] for row in data["types"])

    def counts(self, name):
        return tuple(self.types[name][event] for event in EVENTS)

    def all_counts(self):
        return {name: self.counts(name) for name in self.types}

    def process_names(self):
        return [process["name"] for process in self["processes"]]

    def assert_complete(self):
        assert (self["dropped"], self["unreadable"], self["warnings"]) == (0, 0, [])
        assert "<unknown>" not in self.types


def run(*arguments, program=RCPROBE, wrapper=(), **options):
    return Result(spawn(*wrapper, program, *arguments, **options))


def count_command(*command, flags=(), **options):
    return run("--json", "-", *flags, "--", *command, **options).report()


class Target:
    """A test program that has set itself up and waits to be told to work."""

    def __init__(self, *command, env=None, **options):
        self.process = spawn(*command, env={"PAUSE": "1"} | (env or {}), **options)
        self.pid = self.process.pid
        self.preamble = read_until(self.process.stdout, "ready")

    def go(self):
        self.process.stdin.write(b"\n")

    def work(self):
        self.go()
        return read_until(self.process.stdout, "done")

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(PATIENCE) == 0


class Tracer:
    """An rcprobe that has said that it is counting."""

    def __init__(self, *arguments, program=RCPROBE, wrapper=(), until="Tracing", **options):
        self.process = spawn(*wrapper, program, *arguments, **options)
        self.stderr = ""
        self.expect(until)

    def expect(self, text):
        self.stderr += read_until(self.process.stderr, text)

    def suspend(self):
        self.process.send_signal(SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def result(self, signal=None):
        if signal:
            self.process.send_signal(signal)
        return Result(self.process, self.stderr)


def trace(target, *flags, pid=None, **options):
    """Attaches, lets the target do its work and exit, and returns rcprobe's result."""
    tracer = Tracer("-p", pid or target.pid, *flags, **options)
    target.finish()
    return tracer.result()


def count_running(*command, flags=(), env=None, **options):
    target = Target(*command, env=env)
    return trace(target, "--json", "-", *flags, env=env, **options).report()


def copy_of(program, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(program, path))


def children(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def code_mappings(pid):
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, permissions, offset, _, inode, *path = line.split(maxsplit=5)
        if "x" in permissions and inode != "0":
            start, end = (int(address, 16) for address in span.split("-"))
            yield start, end, int(offset, 16), path[0]


def runtime_path(pid):
    return next(path for *_, path in code_mappings(pid) if path.endswith("libswiftCore.so"))


def is_patched(pid):
    """Whether any code in the process differs from its file, as it does under a uprobe."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end, offset, _ in code_mappings(pid):
            with open(f"/proc/{pid}/map_files/{start:x}-{end:x}", "rb") as file:
                original = os.pread(file.fileno(), end - start, offset)
            if os.pread(memory.fileno(), len(original), start) != original:
                return True
    return False
