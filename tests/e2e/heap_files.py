"""Writes heap recordings as docs/recording-format.md says, and reads exports with other tools."""

import json
import struct
import subprocess
import zlib

from harness import PATIENCE, PROGRAMS

VISUALVM_HEAP = "/usr/share/visualvm/visualvm/modules/org-graalvm-visualvm-lib-jfluid-heap.jar"
NONE = 2**32 - 1
INSTANCE, DICTIONARY, CLOSURE, BOX, TASK = 0, 3, 6, 7, 9
FIELD, VALUE = 0, 2
STRONG, WEAK = 0, 1
TEXT = 13


def sealed(data):
    return data + struct.pack("<I", zlib.crc32(data))


def chunk(tag, data):
    stored = zlib.compress(data)
    sizes = struct.pack("<III", len(stored), len(data), zlib.crc32(stored))
    return sealed(tag.encode() + sizes) + stored


class Recording:
    def __init__(self, process="made-up"):
        tags = "HTXT HWAR HTYP HOBJ HREF HVAL HROO HPRO".split()
        self.records = {tag: [] for tag in tags}
        self.texts = {"": 0}
        self.text_end = 1
        self.previous = {}
        self.add("HPRO", "III", 1, self.text(process), 0)

    def add(self, tag, layout, *fields):
        self.records[tag].append(struct.pack("<" + layout, *fields))
        return len(self.records[tag]) - 1

    def text(self, text):
        if text not in self.texts:
            data = text.encode()
            self.add("HTXT", f"I{len(data) + 1}s", len(data), data)
            self.texts[text] = self.text_end
            self.text_end += len(data) + 1
        return self.texts[text]

    def step(self, what, value):
        difference = (value - self.previous.get(what, 0)) % 2**32
        self.previous[what] = value
        return difference

    def warning(self, text):
        self.add("HWAR", "I", self.text(text))

    def type(self, name, kind=INSTANCE, file="", superclass=NONE):
        texts = [self.text(text) for text in ("swift", name, "App", "", file)]
        return self.add("HTYP", "8IB", *texts, 7, superclass, 0, kind)

    def object(self, type, strong=1, detail=""):
        return self.add("HOBJ", "QQIIIB", 4096, 32, type, strong, self.text(detail), 0)

    def reference(self, source, target, name="", key=None, strength=STRONG, guessed=False):
        ends = self.step("from", source), self.step("to", target)
        kind, key = FIELD if key is None else VALUE, self.step("key", self.text(key or ""))
        self.add("HREF", "4I3B", *ends, self.text(name), key, kind, strength, guessed)

    def string(self, node, name, data):
        head = self.step("valued", node), self.text(name), TEXT, True
        self.add("HVAL", f"IIBBQI{len(data)}s", *head, len(data), len(data), data)

    def root(self, node, name):
        self.add("HROO", "IIB", node, self.text(name), 0)

    def write(self, path):
        counts = len(self.records["HOBJ"]), len(self.records["HREF"])
        parts = [sealed(b"\x89RCP\r\n\x1a\n" + struct.pack("<HHIQII", 1, 0, 0, 0, 0, 2))]
        parts += [chunk(tag, b"".join(records)) for tag, records in self.records.items()]
        parts += [chunk("HSUM", struct.pack("<IIdQB", *counts, 0, 0, 2)), chunk("END ", b"")]
        path.write_bytes(b"".join(parts))
        return path


def output_of(*command):
    result = subprocess.run(command, capture_output=True, timeout=PATIENCE, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def read_hprof(path):
    """The static fields that stand for globals, and the instances by id, as VisualVM sees them."""
    # Compiling well would take the JVM longer than the work does.
    lines = output_of("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp",
                      f"{PROGRAMS}/read-hprof.jar:{VISUALVM_HEAP}", "ReadHprof", path).splitlines()
    statics, *instances = map(json.loads, lines)
    del statics["<classLoader>"]
    return statics, {instance["id"]: instance for instance in instances}


def read_dot(path):
    """The lines of text that Graphviz draws in each node, and its edges with theirs."""

    def lines(item):
        return [part["text"] for part in item.get("_ldraw_", []) if part["op"] == "T"]

    drawing = json.loads(output_of("dot", "-Tjson", path))
    nodes = [lines(node) for node in drawing.get("objects", [])]
    edges = [
        (nodes[edge["tail"]][0], "".join(lines(edge)), nodes[edge["head"]][0], edge.get("style"))
        for edge in drawing.get("edges", [])
    ]
    return nodes, edges
