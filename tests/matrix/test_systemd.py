"""contrib/rcprobe@.service under systemd, on a service that is confined as services are."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import RCPROBE, WORKLOAD, copy_of, is_patched, wait_for
from metrics import published

UNIT = Path(__file__).parents[2] / "contrib/rcprobe@.service"
UNITS = Path("/run/systemd/system")
METRICS = Path("/var/lib/prometheus/node-exporter/server.prom")
WATCHER = "rcprobe@server.service"
SERVER = """
[Service]
ExecStart=/srv/server {scenario}
Environment=PAUSE=1
StandardInput=file:/run/server.pipe
Restart=always
User=nobody
ProtectSystem=strict
PrivateTmp=yes
NoNewPrivileges=yes
MemoryDenyWriteExecute=yes
SystemCallFilter=@system-service
"""


def systemctl(*words):
    return subprocess.check_output(["systemctl", *words], text=True).strip()


def main_pid(unit):
    return int(systemctl("show", "--value", "-p", "MainPID", unit))


@pytest.fixture
def start():
    """Starts both units, and gives the pipe on which each line lets the service take a step."""
    assert Path("/guest").exists(), "this changes the system's units: make test-matrix"
    copy_of(WORKLOAD, Path("/srv/server"))
    METRICS.parent.mkdir(parents=True, exist_ok=True)
    (UNITS / UNIT.name).write_text(UNIT.read_text().replace("/usr/bin/rcprobe", str(RCPROBE)))
    (UNITS / f"{WATCHER}.d").mkdir(exist_ok=True)
    os.mkfifo("/run/server.pipe")

    def start_units(scenario, override=""):
        (UNITS / "server.service").write_text(SERVER.format(scenario=scenario))
        (UNITS / f"{WATCHER}.d/override.conf").write_text(f"[Service]\n{override}\n")
        systemctl("daemon-reload")
        systemctl("start", WATCHER, "server")
        published(METRICS, lambda now: now.value("targets") == 1)
        return pipe

    with open("/run/server.pipe", "r+b", buffering=0) as pipe:
        yield start_units
    systemctl("stop", WATCHER, "server")
    os.unlink("/run/server.pipe")
    subprocess.run(["journalctl", "--no-pager", "-u", WATCHER, "-u", "server"])


def test_as_installed_it_samples_across_a_restart_and_leaves_no_file(start):
    pipe = start("busy")
    pipe.write(b"\n")
    published(METRICS, lambda now: now.value("rc_samples_total", type="App.Early") > 0)
    systemctl("restart", "server")
    after = published(METRICS, lambda now: now.value("processes_total") == 2)
    assert after.value("rc_samples_total", type="App.Early") > 0 == after.value("warnings_total")
    systemctl("stop", WATCHER)
    assert systemctl("show", "--value", "-p", "Result", WATCHER) == "success"
    assert not list(METRICS.parent.iterdir())


def test_inline_counts_are_exact_across_restarts(start):
    pipe = start("pairs 1234", 'Environment="MODE=count --engine inline --type App.*"')
    for runs in (1, 2):
        pipe.write(b"\n\n")
        now = published(METRICS, lambda now: now.value("processes_total") == runs + 1)
        assert now.value("retains_total", type="App.Counted") == 1234 * runs
    server = main_pid("server")
    assert is_patched(server)
    systemctl("stop", WATCHER)
    assert not is_patched(server)


def test_when_rcprobe_is_killed_the_service_is_restored_and_then_traced_again(start):
    pipe = start("steady", 'Environment="MODE=count --engine inline"\nRestartSec=1d')
    pipe.write(b"\n")
    server = main_pid("server")
    assert is_patched(server)
    os.kill(main_pid(WATCHER), signal.SIGKILL)
    wait_for(lambda: not is_patched(server) and not METRICS.exists())
    wait_for(lambda: systemctl("show", "--value", "-p", "SubState", WATCHER) == "auto-restart")
    systemctl("restart", WATCHER)
    published(METRICS, lambda now: now.value("retains_total", type="App.Early") > 0)
    assert main_pid("server") == server
