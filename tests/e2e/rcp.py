"""A second reader and writer of recordings, from docs/recording-format.md alone."""

import struct
import zlib

HEADER = struct.Struct("<8sHHIQII")
CHUNK = struct.Struct("<4sIII")

# B is 8 bits, I is 32, Q is 64, d is a double, and t is a text.
RECORDS = {b"RUN ": "ttIIdd", b"RUNT": "t", b"PROC": "It", b"THRD": "IIt", b"MODL": "tt",
           b"DECL": "tt", b"TYPE": "ttt", b"PROV": "QQIIIItttttI", b"FRAM": "tttII", b"STAK": "II",
           b"WARN": "t", b"CNTS": "IIQQQQQQ", b"CALL": "ttIQQ", b"TICK": "ddQQQQI",
           b"GAP ": "t", b"DEFN": "tt", b"FRM2": "tttIIIt", b"VARI": "Id",
           b"LIFE": "I", b"LGLB": "t", b"LTHR": "IIt", b"LOST": "Q", b"LEVT": "QBBIQIIIIII"}


def sealed(fields):
    return fields + struct.pack("<I", zlib.crc32(fields))


def chunk(tag, payload, size=None):
    stored = zlib.compress(payload)
    return sealed(CHUNK.pack(tag, len(stored), size or len(payload), zlib.crc32(stored))) + stored


class Recording:
    def __init__(self, path):
        data = path.read_bytes()
        self.header = list(HEADER.unpack_from(data))
        assert data.startswith(sealed(data[:HEADER.size]))
        self.chunks, self.ends = [], []
        at = HEADER.size + 4
        while at < len(data):
            tag, stored_size, size, checksum = CHUNK.unpack_from(data, at)
            assert data.startswith(sealed(data[at:at + CHUNK.size]), at)
            at += CHUNK.size + 4 + stored_size
            stored = data[at - stored_size:at]
            assert (zlib.crc32(stored), len(zlib.decompress(stored))) == (checksum, size)
            self.chunks.append((tag, zlib.decompress(stored)))
            self.ends.append(at)

    def records(self, tag):
        data = b"".join(payload for found, payload in self.chunks if found == tag)
        at = 0
        while at < len(data):
            record = []
            for kind in RECORDS[tag]:
                layout = "<" + kind.replace("t", "I")
                [value] = struct.unpack_from(layout, data, at)
                at += struct.calcsize(layout)
                if kind == "t":
                    value, at = data[at:at + value].decode(), at + value + 1
                record.append(value)
            yield record

    def write(self, path):
        path.write_bytes(sealed(HEADER.pack(*self.header))
                         + b"".join(chunk(*each) for each in self.chunks))
        return path
