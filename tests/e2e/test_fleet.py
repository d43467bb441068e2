"""--openmetrics and the systemd unit, against Prometheus's own programs."""

import configparser
import json
import os
import re
import signal
import socket
import subprocess
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
from harness import (EVENTS, RCPROBE, SANITIZED, WORKLOAD, Report, Target, Tracer, copy_of,
                     read_until, run, spawn, wait_for)
from metrics import Metrics, published

UNIT = Path(__file__).parents[2] / "contrib/rcprobe@.service"


@pytest.mark.formats
def test_metrics_agree_with_json_and_with_a_report(tmp_path):
    result = run("--openmetrics", "-", "--json", tmp_path / "out.json", "-o", tmp_path / "run.rcp",
                 "-i", "1ms", "--", WORKLOAD, "entry-points", program=SANITIZED)
    report = Report(json.loads((tmp_path / "out.json").read_text()))
    metrics = Metrics(result.stdout).linted()
    assert metrics.counts() == report.all_counts() | {"<other>": (0, 0, 0, 0)}
    assert metrics.value("calls_total") == report["overhead"]["probe_hits"]
    assert (metrics.value("processes_total"), metrics.value("targets")) == (1, 0)
    assert Metrics(run("report", tmp_path / "run.rcp", "--openmetrics", "-").stdout).counts() == (
        metrics.counts())


@pytest.mark.formats
def test_samples(tmp_path):
    result = run("sample", "--openmetrics", "-", "--json", tmp_path / "out.json", "-d", "0.5",
                 "--", WORKLOAD, "busy")
    report = json.loads((tmp_path / "out.json").read_text())
    metrics = Metrics(result.stdout).linted()
    assert metrics.value("samples_total") == report["samples"]
    assert metrics.value("rc_samples_total") == report["rc_samples"]
    assert metrics.value("rc_samples_total", type="App.Early", activity="retain") == next(
        row["retain"] for row in report["types"] if row["name"] == "App.Early") > 0


def test_losses_are_metrics(tmp_path):
    result = run("--openmetrics", "-", "--json", tmp_path / "out.json", "--max-types", 10, "--",
                 WORKLOAD, "types", 50)
    report = json.loads((tmp_path / "out.json").read_text())
    metrics = Metrics(result.stdout)
    assert metrics.value("losses_total", reason="dropped") == report["dropped"] > 0
    assert metrics.value("warnings_total") == len(report["warnings"]) > 0


@pytest.mark.formats
def test_series_are_bounded_and_never_fall_across_restarts(tmp_path):
    service = copy_of(WORKLOAD, tmp_path / f"fleet-{os.getpid()}")
    path = tmp_path / "out.prom"
    tracer = Tracer("--exe", service.name, "--wait", "-i", "20ms", "--openmetrics", path,
                    "--metric-types", 8, "--json", tmp_path / "out.json", until="Waiting",
                    stdout=subprocess.DEVNULL)
    before = published(path, lambda now: now.value("targets") == 0).linted()
    # Many idle types come first, and a busy one last.
    for scenario in (["types", 100], ["types", 200], ["pairs", 5000]):
        target = Target(service, *scenario)
        published(path, lambda now: now.value("targets") == 1)
        target.finish()
        after = published(path, lambda now: now.value("targets") == 0)
        for name, counts in before.counts().items():
            assert all(new >= old for new, old in zip(after.counts()[name], counts))
        before = after
    assert tracer.result(signal.SIGTERM).status == 0
    report = Report(json.loads((tmp_path / "out.json").read_text()))
    last = Metrics(path.read_text())
    # The workload's own array is busy too, and is among the first six only if it comes in time.
    own = len(last.counts().keys() - {"<other>"})
    assert own in (7, 8) and last.value("processes_total") == 3
    assert last.counts()["App.Counted"][0] > 4900
    assert last.value("other_types") == len(report.types) - own
    for event in EVENTS:
        assert last.value(f"{event}_total") == report["global"][0][event]
    assert sorted(os.listdir(tmp_path)) == [service.name, "out.json", "out.prom"]


def test_a_reader_keeps_the_version_that_it_opened(tmp_path):
    path = tmp_path / "out.prom"
    target = Target(WORKLOAD, "steady")
    target.go()
    Tracer("-p", target.pid, "-i", "5ms", "--openmetrics", path, stdout=subprocess.DEVNULL)
    wait_for(path.exists)
    with path.open() as file:
        first = file.read()
        published(path, lambda now: now.value("calls_total") > Metrics(first).value("calls_total"))
        file.seek(0)
        assert file.read() == first


def test_a_service_s_earlier_builds_are_let_go(tmp_path):
    service = tmp_path / f"fleet-{os.getpid()}"
    path = tmp_path / "out.prom"
    tracer = Tracer("--exe", service.name, "--wait", "--sites", "-i", "20ms", "--openmetrics", path,
                    until="Waiting", stdout=subprocess.DEVNULL)
    for build in range(1, 5):
        target = Target(copy_of(WORKLOAD, service), "pairs", 1)
        tracer.expect("Tracing")
        service.unlink()
        target.finish()
        published(path, lambda now: now.value("processes_total") == build
                  and not now.value("targets"))
    held = subprocess.run(["find", f"/proc/{tracer.process.pid}/fd", "-lname", f"{service} *"],
                          capture_output=True).stdout
    assert len(held.splitlines()) == 1


@pytest.mark.formats
def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "rcprobe@server.service"
    unit.write_text(UNIT.read_text().replace("/usr/bin/rcprobe", str(RCPROBE)))
    result = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, b"")


def unit_arguments(instance, **variables):
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read(UNIT)
    line = re.sub("%[iI]", instance, unit["Service"]["ExecStart"])
    return re.sub(r"\$\{?(\w+)\}?", lambda name: str(variables[name[1]]), line).split()[1:]


@pytest.fixture
def addresses():
    any_port = ("127.0.0.1", 0)
    with socket.create_server(any_port) as one, socket.create_server(any_port) as two:
        return [f"127.0.0.1:{each.getsockname()[1]}" for each in (one, two)]


def query(server, expression):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    url = f"http://{server}/api/v1/query?" + urllib.parse.urlencode({"query": expression})
    with direct.open(url) as answer:
        return [float(series["value"][1]) for series in json.load(answer)["data"]["result"]]


@pytest.mark.formats
def test_the_unit_s_counts_reach_prometheus_through_a_restart(tmp_path, addresses):
    exporter, server = addresses
    service = copy_of(WORKLOAD, tmp_path / f"fleet-{os.getpid()}")
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [
        {"job_name": "node", "scrape_interval": "200ms",
         "static_configs": [{"targets": [exporter]}]}
    ]}))
    collector = spawn("prometheus-node-exporter", "--collector.disable-defaults",
                      "--collector.textfile", f"--collector.textfile.directory={tmp_path}",
                      f"--web.listen-address={exporter}")
    read_until(collector.stderr, "Listening on")
    prometheus = spawn("prometheus", f"--config.file={tmp_path}/prometheus.yml",
                       f"--storage.tsdb.path={tmp_path}/data", f"--web.listen-address={server}")
    arguments = unit_arguments(service.name, MODE="count --engine inline", DIRECTORY=tmp_path)
    tracer = Tracer(*arguments, "-i", "50ms", until="Waiting", stdout=subprocess.DEVNULL)
    for pairs in (1000, 234):
        target = Target(service, "pairs", pairs)
        tracer.expect("Tracing")
        target.finish()
    # Another service's file, with the same types, must not clash with it.
    run("--openmetrics", tmp_path / "other.prom", "--", WORKLOAD, "pairs", 5)
    read_until(prometheus.stderr, "ready to receive")
    known = f'rcprobe_retains_total{{service="{service.name}",type="App.Counted"}}'
    wait_for(lambda: query(server, known) == [1234] and query(server, "count(rcprobe_info)") == [2])
    assert query(server, 'sum(rcprobe_retains_total{type="App.Counted"})') == [1239]
    assert query(server, "node_textfile_scrape_error") == [0]
