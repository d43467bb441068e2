"""The size of `--html` for a big heap and for many stacks, and how long Chromium takes to open it.

That time is the time to a screenshot of the slowest view, less that of an empty page.
"""

import tempfile
from pathlib import Path

from heap import MILLION, run, start
from measure import BUILD, RCPROBE, check

MOST_ROUNDS = 3


def screenshot_seconds(address: str, directory: str, rounds: int) -> float:
    return min(run("chromium", "--headless", "--no-sandbox", "--disable-background-networking",
                   "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1200,800",
                   f"--user-data-dir={directory}/profile", f"--screenshot={directory}/page.png",
                   address).seconds for _ in range(rounds))


def report(rounds: int) -> None:
    rounds = min(rounds, MOST_ROUNDS)
    with tempfile.TemporaryDirectory(prefix="rcprobe-bench-") as directory:
        heap, stacks = Path(directory, "heap.html"), Path(directory, "stacks.html")
        with start("tangle", 10 * MILLION) as target:
            run(RCPROBE, "heap", "-p", target.pid, "--html", heap)
        stacks.write_text(run(BUILD / "programs/made-up", "html", 100_000).output)
        empty = screenshot_seconds("about:blank", directory, rounds)

        for title, path, view in (("10 million objects", heap, "memory"),
                                  ("100,000 stacks", stacks, "counts")):
            seconds = max(screenshot_seconds(f"{path.as_uri()}#{name}", directory, rounds)
                          for name in ("findings", view))
            check(f"page of {title}: size", path.stat().st_size / 1e6, "MB", at_most=10)
            check(f"page of {title}: opens in", seconds - empty, "s", at_most=2)
