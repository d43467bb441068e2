"""Seeds and runs the fuzzers in turn. Their corpora, logs and findings stay in build/fuzz."""

import argparse
import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path

from seeds import RCPROBE, TARGETS

FOUND = Path(__file__).with_name("found")
SECONDS_PER_INPUT = 120
# With the defaults, page faults take most of the time.
ASAN = "quarantine_size_mb=8:allocator_release_to_os_interval_ms=-1:malloc_context_size=8"
LSAN = "print_suppressions=0"


def fuzz(target, seconds):
    directory = RCPROBE.with_name("fuzz") / target
    corpus = directory / "corpus"
    fuzzer = RCPROBE.with_name("fuzzer-arm64" if target == "arm64" else "fuzzer")
    if not corpus.exists():
        seeds = list(TARGETS[target]())
        corpus.mkdir(parents=True)
        for seed in seeds:
            (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    with (directory / "log").open("w") as log:
        status = subprocess.call(
            [fuzzer, corpus, *FOUND.glob(target), "-close_fd_mask=3",
             f"-max_total_time={seconds}", f"-timeout={SECONDS_PER_INPUT}", "-print_final_stats=1",
             f"-artifact_prefix={directory}/"],
            stderr=log, env=os.environ | {"FUZZ_TARGET": target, "ASAN_OPTIONS": ASAN,
                                          "LSAN_OPTIONS": LSAN})
    text = (directory / "log").read_text(errors="replace")
    runs = re.findall(r"number_of_executed_units: (\d+)", text) or [0]
    edges = re.findall(r" cov: (\d+)", text) or [0]
    verdict = f"FAILED: see {directory}/log" if status else "nothing found"
    print(f"{target:<9}{int(runs[0]):>12,} runs{int(edges[-1]):>8,} edges  {verdict}", flush=True)
    return not status


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    parser.add_argument("--target", action="append", choices=list(TARGETS))
    options = parser.parse_args()
    return 0 if all([fuzz(target, options.seconds) for target in options.target or TARGETS]) else 1


if __name__ == "__main__":
    sys.exit(main())
