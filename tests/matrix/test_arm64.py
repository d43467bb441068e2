"""That the guest is arm64, that nothing is missing there, and what its emulator would forgive."""

import ctypes
import os
import platform
import re
import struct
from pathlib import Path

from harness import WORKLOAD, Target, Tracer, run

SYS_BPF, PROG_GET_FD_BY_ID, OBJ_GET_INFO_BY_FD = 280, 13, 15
ATOMIC_ON_32_BITS, ADD_AND_FETCH = 0xc3, 1


def test_doctor_passes():
    assert platform.machine() == "aarch64"
    result = run("doctor")
    assert result.status == 0, result.stdout + result.stderr
    assert "not available" not in result.stdout


def bpf(command, attributes):
    result = ctypes.CDLL(None).syscall(SYS_BPF, command, attributes, len(attributes))
    assert result >= 0
    return result


def verified_instructions(program_id):
    """Each one's opcode and constant, once the verifier has removed dead code."""
    fd = bpf(PROG_GET_FD_BY_ID, struct.pack("I", program_id))
    code = ctypes.create_string_buffer(1 << 20)
    info = (ctypes.c_char * 40)()
    struct.pack_into("20xI8xQ", info, 0, len(code), ctypes.addressof(code))
    bpf(OBJ_GET_INFO_BY_FD, struct.pack("IIQ", fd, len(info), ctypes.addressof(info)))
    os.close(fd)
    [size] = struct.unpack_from("20xI", info)
    return set(struct.iter_unpack("B3xi", code[:size]))


def text_if_open(descriptor):
    try:
        return descriptor.read_text()
    except FileNotFoundError:
        return ""


def test_a_stack_walker_is_released_with_a_barrier():
    target = Target(WORKLOAD, "pairs", 1)
    tracer = Tracer("--engine", "uprobe", "--sites", "-p", target.pid)
    descriptors = Path(f"/proc/{tracer.process.pid}/fdinfo").iterdir()
    programs = re.findall(r"prog_id:\s+(\d+)", "".join(map(text_if_open, descriptors)))
    assert any((ATOMIC_ON_32_BITS, ADD_AND_FETCH) in verified_instructions(int(program))
               for program in set(programs))
    target.finish()
    assert tracer.result().status == 0
