"""Containers made of namespaces, capabilities and Podman's seccomp profile, with no engine.

As a script, it is the first step within new namespaces: it confines itself and runs a command.
"""

import ctypes
import json
import os
import subprocess
import sys
from pathlib import Path

import seccomp

PROFILE = Path("/usr/share/containers/seccomp.json")
NUMBERS = {"DAC_OVERRIDE": 1, "SYS_PTRACE": 19, "SYS_ADMIN": 21, "PERFMON": 38, "BPF": 39}
# What Docker gives to root, but for CAP_DAC_OVERRIDE.
USUAL = [0, 3, 4, 5, 6, 7, 8, 10, 13, 18, 27, 29, 31]
# Podman allows these calls only with CAP_SYS_ADMIN, and containerd with each one's own capability.
CALLS = {"CAP_BPF": "bpf", "CAP_PERFMON": "perf_event_open"}
LIBRARIES = ["/usr", "/lib", "/lib64", "/opt"]
PR_CAPBSET_DROP = 24


def container(root, capabilities=(), profile="containerd", user=0, beside=None, shares=(),
              usual=False):
    """A wrapper, for a read-only root and no network. It joins the PID namespace of `beside`."""
    settings = dict(root=str(root), capabilities=list(capabilities), profile=profile, user=user,
                    shares=list(shares), usual=usual)
    start = (["nsenter", "--target", beside, "--pid", "unshare"] if beside
             else ["unshare", "--pid", "--fork", "--kill-child"])
    return [*start, "--mount", "--net", "--ipc", sys.executable, __file__, json.dumps(settings)]


def make_filter(profile, capabilities):
    held = {f"CAP_{name}" for name in capabilities}
    opened = [CALLS[name] for name in held & CALLS.keys() if profile == "containerd"]
    rules = json.loads(PROFILE.read_text())
    result = seccomp.SyscallFilter(seccomp.ERRNO(rules["defaultErrnoRet"]))
    for rule in rules["syscalls"]:
        needs, unless = rule.get("includes") or {}, rule.get("excludes") or {}
        if not set(needs.get("caps", [])) <= held or set(unless.get("caps", [])) & held:
            continue
        arguments = [seccomp.Arg(it["index"], getattr(seccomp, it["op"].removeprefix("SCMP_CMP_")),
                                 it["value"], it.get("valueTwo", 0))
                     for it in rule.get("args") or []]
        for name in rule["names"]:
            allowed = rule["action"] == "SCMP_ACT_ALLOW" or name in opened
            if seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) >= 0:
                result.add_rule(seccomp.ALLOW if allowed else seccomp.ERRNO(rule["errnoRet"]),
                                name, *arguments)
    return result


def enter_root(root, shares):
    shares = ["/dev", *shares]
    script = f"""
        mount --bind . . && cd "$PWD"
        mkdir -p proc sys {" ".join("." + path for path in shares)}
        mount -t proc proc proc
        mount -t sysfs -o ro sysfs sys
        for path in {" ".join(shares)}; do mount -o bind,ro $path .$path; done
        mount -o remount,bind,ro .
    """
    subprocess.run(["sh", "-ec", script], cwd=root, check=True)
    os.chdir(root)
    libc = ctypes.CDLL(None)
    assert libc.pivot_root(b".", b".") == 0 and libc.umount2(b".", 2) == 0
    os.chdir("/")


def confine(command, root, capabilities, profile, user, shares, usual):
    calls = profile and make_filter(profile, capabilities)
    kept = [NUMBERS[name] for name in capabilities] + USUAL * usual
    enter_root(root, shares)
    for number in set(range(64)) - set(kept):
        ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, number, 0, 0, 0)
    os.setgroups([])
    os.setgid(user)
    os.setuid(user)
    if calls:
        calls.load()
    os.execv(command[0], command)


if __name__ == "__main__":
    confine(sys.argv[2:], **json.loads(sys.argv[1]))
