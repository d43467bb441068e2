"""The fuzzers' first inputs, made from real programs. Each function yields those of one target."""

import os
import random
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "e2e"))
from harness import PROGRAMS, RCPROBE, WORKLOAD, Target, runtime_path  # noqa: E402
from rcp import Recording  # noqa: E402

REPLAY = PROGRAMS / "fuzz-replay"
HEAP = PROGRAMS / "heap"
SITES = PROGRAMS / "sites-framed"
SEPARATOR = b"\xfe|\xfd"
COMMANDS = len(re.findall(r'^\t"(?:report|diff) ',
                          Path(__file__).with_name("recording.c").read_text(), re.MULTILINE))
PAGE, PT_NOTE, PF_W = 4096, 4, 2
OBJECT = 0x555555559000  # the one whose timeline recording.c asks for
# Loops that change the word before an object, as libobjc2's do.
ARM64_COUNTING = bytes.fromhex(
    "082000d10901fff82a050091eb0309aa0afdebc87f0109ebe9030baa61ffff5409805ff8"
    "2a0500d10bfd5fc87f0109eb810000540afd0cc88cffff35c0035fd6e9030baaf8ffff17")


def variants(path):
    """In the form that recording.c takes, once for each command; and once as it is."""
    recording = Recording(path)
    # The classes that the libraries declare would be most of it.
    chunks = SEPARATOR.join(tag + payload for tag, payload in recording.chunks[:-1]
                            if tag != b"DECL")
    table = subprocess.run([RCPROBE, "report", path], capture_output=True, text=True).stdout
    for address in re.findall(r"0x[0-9a-f]{12}", table)[:1]:
        chunks = chunks.replace(struct.pack("<Q", int(address, 16)), struct.pack("<Q", OBJECT))
    for choice in range(COMMANDS):
        yield bytes([choice, recording.header[-1]]) + chunks
    yield b"\0\0" + path.read_bytes()


def recordings(*runs):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "seed.rcp")
        for command, *arguments in runs:
            subprocess.run([RCPROBE, command, "-o", path, *arguments], check=True,
                           capture_output=True)
            yield from variants(path)


def counts():
    return recordings(
        ("count", "-i", "1ms", "--", WORKLOAD, "pairs", "100"),
        ("count", "--stacks", "--", SITES, "shapes"),
        ("allocs", "--every", "1", "--", PROGRAMS / "blocks", "each", "2"),
        ("copies", "--", PROGRAMS / "buffers", "copy"),
        ("sample", "--sites", "-d", "0.2", "--", WORKLOAD, "busy"))


def heap():
    return recordings(*(("heap", "--", HEAP, *words.split())
                        for words in ("leaks 1", "keepers", "rings 2 weak")),
                      ("leaks", "--stacks", "--", PROGRAMS / "blocks", "each", "2"))


def history():
    return recordings(*(("history", "--type", "App.*", "--", PROGRAMS / "history", scenario, "12")
                        for scenario in ("keep", "weak", "elder", "share")))


def shrunk(data, pages):
    """A core file with only the first pages of each segment, and only the notes that are read."""
    header = struct.Struct("<IIQQQQQQ")
    [table], [count] = struct.unpack_from("<Q", data, 32), struct.unpack_from("<H", data, 56)
    table_end = 64 + count * header.size
    headers, contents = b"", b""
    for kind, flags, offset, address, _, size, span, _ in header.iter_unpack(
            data[table:table + count * header.size]):
        kept = data[offset:offset + size]
        if kind == PT_NOTE:
            kept = b"".join(core_notes(kept))
        else:
            kept = kept[:pages * PAGE] if flags & PF_W else b""
        at = table_end + len(contents)
        headers += header.pack(kind, flags, at, address, 0, len(kept), span, 1)
        contents += kept
    return data[:32] + struct.pack("<Q", 64) + data[40:64] + headers + contents


def core_notes(notes):
    while notes:
        name, body, _ = struct.unpack_from("<III", notes)
        size = 12 + (name + 3) // 4 * 4 + (body + 3) // 4 * 4
        if notes[12:12 + name] == b"CORE\0":
            yield notes[:size]
        notes = notes[size:]


def core():
    target = Target(HEAP, "leaks", 1)
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(["gcore", "-o", f"{directory}/core", str(target.pid)], check=True,
                       capture_output=True)
        data = Path(f"{directory}/core.{target.pid}").read_bytes()
    target.finish()
    return shrunk(data, 0), shrunk(data, 1), shrunk(data, 3)


def metadata():
    for command in ([PROGRAMS / "names"], [HEAP, "leaks", "1"], [HEAP, "keepers"]):
        with tempfile.TemporaryDirectory() as directory:
            subprocess.run([REPLAY, "--seed", directory, *command], check=True)
            yield from (Path(directory, name).read_bytes() for name in os.listdir(directory))


def mangling():
    target = Target(WORKLOAD, "pairs", 1)
    files = [runtime_path(target.pid), PROGRAMS / "names", HEAP, SITES]
    target.finish()
    for file in files:
        symbols = re.findall(rb"\$s\S+", subprocess.check_output(["nm", file]))
        yield from random.Random(1).sample(symbols, min(len(symbols), 1000))


def scanner():
    """The real input is the program's memory; these are changes to it, of 18 bytes each."""
    choose = random.Random(1)
    for count in (0, 1, 4, 16, 64, 200):
        for _ in range(3):
            yield b"".join(choose.randbytes(7) + struct.pack("b", choose.randrange(-4, 24))
                           + choose.randbytes(10) for _ in range(count))


def allocators():
    """A byte that chooses the allocator, then changes to its memory, of 14 bytes each."""
    choose = random.Random(1)
    for heap in range(5):
        for count in (0, 1, 8, 64, 256):
            yield bytes([heap]) + choose.randbytes(14 * count)


def binary():
    return [(PROGRAMS / name).read_bytes() for name in (
        "libflat.so", "libPlugin.so", "shop", "runtimes/libarc.so", "runtimes/mini",
        "runtimes/objc-stripped")]


def arm64():
    """Functions of the real libraries: those that count or allocate, and a sample of the rest."""
    root = Path(os.environ["ARM64_LIBRARIES"])
    for library in ("usr/libexec/swift/lib/swift/linux/libswiftCore.so",
                    "usr/lib/aarch64-linux-gnu/libc.so.6"):
        data = (root / library).read_bytes()
        table = subprocess.check_output(["readelf", "-W", "--dyn-syms", root / library], text=True)
        functions = re.findall(r": (\w+) +(\d+) FUNC .* \d+ (\w\S*)", table)
        for number, (address, size, name) in enumerate(functions):
            if int(size) <= 1024 and (number % 20 == 0 or re.search(
                    "[rR]etain|[rR]elease|alloc|free|search|lfind|pthread_spin|sem_", name)):
                # Both have their code at addresses equal to its offsets.
                yield data[int(address, 16):][:int(size)]
    yield ARM64_COUNTING


TARGETS = {seeds.__name__: seeds
           for seeds in (counts, heap, history, core, metadata, mangling, scanner, allocators,
                         binary, arm64)}
