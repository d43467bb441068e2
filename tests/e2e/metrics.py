"""Metrics, as Prometheus's strict OpenMetrics parser and its linter read them."""

import subprocess

from harness import EVENTS, wait_for
from prometheus_client.openmetrics.parser import text_string_to_metric_families


class Metrics:
    def __init__(self, text):
        self.text = text
        self.samples = [sample for family in text_string_to_metric_families(text)
                        for sample in family.samples]
        assert len(self.samples) == len([line for line in text.splitlines() if line[0] != "#"])

    def linted(self):
        result = subprocess.run(["promtool", "check", "metrics"], input=self.text.encode(),
                                capture_output=True)
        assert (result.returncode, result.stdout + result.stderr) == (0, b"")
        return self

    def value(self, name, **labels):
        return sum(sample.value for sample in self.samples
                   if sample.name == f"rcprobe_{name}" and labels.items() <= sample.labels.items())

    def counts(self):
        types = {sample.labels["type"] for sample in self.samples if "type" in sample.labels}
        return {name: tuple(self.value(f"{event}_total", type=name) for event in EVENTS)
                for name in types}


def published(path, condition):
    """The first version of the file that meets the condition. Each that is read must be whole."""
    return wait_for(lambda: path.exists() and condition(now := Metrics(path.read_text())) and now)
