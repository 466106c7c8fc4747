"""The queries of the alerts, the dashboard and the autoscaler, and a Prometheus to ask them of."""

import json
import re
import signal
from collections import defaultdict
from urllib.parse import urlencode

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.asking import fetch
from tests.support.servers import HOST, Server

from .tools import DEPLOY, require

ALERTS = DEPLOY / "monitoring/alerts.yaml"
DASHBOARD = json.loads((DEPLOY / "monitoring/dashboard.json").read_text())


def rules():
    return [
        rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]
    ]


def charted():
    """Each query as Grafana would fill it in, with its legend."""
    for panel in DASHBOARD["panels"]:
        for target in panel["targets"]:
            query = target["expr"].replace("$__rate_interval", "1m").replace("$definition", ".*")
            yield query, target["legendFormat"]


def scaled_by():
    scaler = yaml.safe_load((DEPLOY / "kubernetes/autoscaling/backlog.yaml").read_text())
    return scaler["spec"]["triggers"][0]["metadata"]["query"]


def exported(scrape):
    """The values of each label of each metric."""
    metrics = defaultdict(lambda: defaultdict(set))
    for family in text_string_to_metric_families(scrape):
        for sample in family.samples:
            labels = metrics[sample.name]
            for label, value in sample.labels.items():
                labels[label].add(value)
    return {name: dict(labels) for name, labels in metrics.items()}


def unknown_in(query, metrics):
    """The metrics, labels and label values that a query names and that are not exported."""
    selectors = re.findall(r"(stepwell_\w+)(?:\{(.*?)\})?", query)
    assert selectors, query
    unknown = {name for name, _ in selectors} - metrics.keys()
    for name, matchers in selectors:
        labels = metrics.get(name, {})
        for label, operator, value in re.findall(r'(\w+)(=~|!~|!=|=)"(.*?)"', matchers):
            if label not in labels or ("~" not in operator and value not in labels[label]):
                unknown.add(f"{label}={value}")
    grouped = re.findall(r"\w+", " ".join(re.findall(r"\b(?:by|on) ?\((.*?)\)", query)))
    return unknown | set(grouped).difference(*(metrics.get(name, {}) for name, _ in selectors))


class Prometheus(Server):
    program = "prometheus"
    ready_line = "Server is ready to receive web requests"
    abort_signal = signal.SIGKILL

    def __init__(self, target_port):
        self.program = require(self.program)
        super().__init__()
        job = {"job_name": "stepwell", "static_configs": [{"targets": [f"{HOST}:{target_port}"]}]}
        settings = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
        (self._folder / "prometheus.yml").write_text(yaml.safe_dump(settings))

    def ask(self, query):
        status, text = fetch(self.port, f"/api/v1/query?{urlencode({'query': query})}")
        assert status == 200, f"{query}: {text}"
        return json.loads(text)["data"]["result"]

    def _arguments(self):
        return [
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={HOST}:{self.port}",
        ]
