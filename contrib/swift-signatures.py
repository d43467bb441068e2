#!/usr/bin/python3
"""Print the signatures by which rcprobe finds a toolchain's entry points in stripped programs.

Usage: swift-signatures.py TOOLCHAIN/usr/lib/swift_static/linux/libswiftCore.a TITLE

Append the output to loader/arch/CPU/swift_signatures.inc, for the CPU of that library. Needs ar
and python3-pyelftools.
"""

import io
import re
import subprocess
import sys
from pathlib import Path
from typing import Iterator

from elftools.elf.elffile import ELFFile  # type: ignore

LOADER = Path(__file__).resolve().parent.parent / "loader"
ENTRY_TABLE = LOADER / "runtime/swift/swift.c"
FOLDERS = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64"}
MEMBERS = ["HeapObject.cpp.o", "ErrorObjectNative.cpp.o", "SwiftObject.mm.o"]
PREFIX_BYTES = 64
# R_X86_64_GOTPCRELX and R_X86_64_REX_GOTPCRELX let the linker rewrite the opcode too. On
# arm64, a relocation is of one whole instruction.
OPCODE_BYTES = {41: 2, 42: 3}


def fnv1a(data: bytes) -> int:
    value = 0xCBF29CE484222325
    for byte in data:
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


def relocated_offsets(elf: ELFFile, section_index: int) -> set[int]:
    return {
        offset
        for table in elf.iter_sections("SHT_RELA")
        if table["sh_info"] == section_index
        for entry in table.iter_relocations()
        for offset in range(
            entry["r_offset"] - OPCODE_BYTES.get(entry["r_info_type"], 0), entry["r_offset"] + 4
        )
    }


def signatures(elf: ELFFile, names: list[str]) -> Iterator[tuple[str, str]]:
    for symbol in elf.get_section_by_name(".symtab").iter_symbols():
        if symbol.name not in names or symbol["st_shndx"] == "SHN_UNDEF":
            continue
        start, size = symbol["st_value"], symbol["st_size"]
        code = elf.get_section(symbol["st_shndx"]).data()[start:start + min(size, PREFIX_BYTES)]
        relocated = relocated_offsets(elf, symbol["st_shndx"])
        mask = sum(1 << i for i in range(len(code)) if start + i in relocated)
        fixed = bytes(0 if mask >> i & 1 else byte for i, byte in enumerate(code))
        yield symbol.name, f'{{ "{symbol.name}", {size}, {mask:#x}, {fnv1a(fixed):#x} }},'


def is_known(row: str, known: str) -> bool:
    """A function may be longer than its signature says. A second row would pass for a twin."""
    pattern = r'"(\w+)", (\d+), (.*) }'
    return any(
        (name, prefix) == (known_name, known_prefix) and 0 <= int(size) - int(known_size) < 16
        for name, size, prefix in re.findall(pattern, row)
        for known_name, known_size, known_prefix in re.findall(pattern, known)
    )


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    archive, title = sys.argv[1:]
    names = re.findall(r'\{ "(swift_\w+)",\s+\.point', ENTRY_TABLE.read_text())
    names.append("swift_isUniquelyReferenced_nonNull_native")
    rows: dict[str, str] = {}
    for member in MEMBERS:
        elf = ELFFile(io.BytesIO(subprocess.check_output(["ar", "p", archive, member])))
        rows.update(signatures(elf, names))
    known = (LOADER / "arch" / FOLDERS[elf["e_machine"]] / "swift_signatures.inc").read_text()
    print(f"/* {title} */")
    for name in names:
        row = rows.get(name, f"/* no {name} */")
        print(f"/* {name} as above */" if is_known(row, known) else row)


if __name__ == "__main__":
    main()
