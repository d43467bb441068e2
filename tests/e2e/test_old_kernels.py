"""Linux 5.15 to 6.0, as tests/programs/old_kernel.c plays them: it aborts where they would warn."""

import json

import pytest
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from harness import BUILD, PROGRAMS, Target, run, trace

OLD_KERNEL = {"LD_PRELOAD": str(PROGRAMS / "old_kernel.so")}
PROGRAM = PROGRAMS / "runtimes/gobject"
ATOMIC_OPCODES = 0xc3, 0xdb
PLAIN_ADD = 0


@pytest.mark.parametrize("flags", [[], ["--stacks"], ["history", "--type", "AppNode"]],
                         ids=["count", "stacks", "history"])
def test_no_program_raises_a_warning_or_needs_a_newer_atomic(flags):
    target = Target(PROGRAM, "gobject_sites")
    target.work()
    result = run(*flags, "-p", target.pid, "-d", "0.1", env=OLD_KERNEL)
    assert result.status == 0, result.stderr


def test_a_busy_type_keeps_its_counts_when_threads_move_it_to_a_slot():
    result = trace(Target(PROGRAM, "gobject_counts"), "--engine", "uprobe", "--sites", "--json",
                   "-", env=OLD_KERNEL)
    assert result.status == 0, result.stderr
    [shared] = [row for row in json.loads(result.stdout)["types"] if row["name"] == "AppShared"]
    assert (shared["retains"], shared["releases"]) == (20000, 20000)


def test_the_only_atomic_instruction_is_the_add():
    operations = set()
    for path in BUILD.glob("*.bpf.o"):
        with path.open("rb") as file:
            code = b"".join(section.data() for section in ELFFile(file).iter_sections()
                            if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR)
        operations |= {code[at + 4] for at in range(0, len(code), 8) if code[at] in ATOMIC_OPCODES}
    assert operations == {PLAIN_ADD}
