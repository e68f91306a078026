"""A real Prometheus, set up from the installed PodMonitor and PrometheusRule as their operator would."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

from harness import Json
from harness.chart import selects
from harness.fleet import NAMESPACE, Fleet
from harness.programs import free_ports, server, wait_for
from harness.web import request


class Prometheus:
    def __init__(self, address: str, job: str) -> None:
        self.address, self.job = address, job

    def call(self, path: str) -> Json:
        return request(self.address, "GET", path).json()

    def values(self, query: str) -> list[float]:
        """Fills in the dashboard's variables as Grafana would."""
        query = query.replace("$job", self.job).replace("$__rate_interval", "15s")
        series = self.call(f"/api/v1/query?{urlencode({'query': query})}")["data"]["result"]
        return [float(each["value"][1]) for each in series]


@contextmanager
def start_prometheus(fleet: Fleet, folder: Path) -> Iterator[Prometheus]:
    (monitor,) = fleet.cluster.get(NAMESPACE, "podmonitors")
    (rules,) = fleet.cluster.get(NAMESPACE, "prometheusrules")
    (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
    (relabeling,) = endpoint["relabelings"]
    pods = [pod for pod in fleet.node.running() if selects(monitor["spec"]["selector"]["matchLabels"], pod.manifest)]
    scrape = {
        "job_name": "pod-monitor",
        "metrics_path": endpoint["path"],
        "static_configs": [{"targets": [pod.address(endpoint["port"]) for pod in pods]}],
        "relabel_configs": [{"target_label": relabeling["targetLabel"], "replacement": relabeling["replacement"]}],
    }
    every_second = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config = {"global": every_second, "rule_files": ["rules.yml"], "scrape_configs": [scrape]}
    (folder / "rules.yml").write_text(json.dumps(rules["spec"]))
    (folder / "prometheus.yml").write_text(json.dumps(config))
    prometheus = Prometheus(f"127.0.0.1:{free_ports(1)[0]}", relabeling["replacement"])
    with server(
        folder / "prometheus.log",
        "prometheus",
        f"--config.file={folder / 'prometheus.yml'}",
        f"--storage.tsdb.path={folder / 'data'}",
        f"--web.listen-address={prometheus.address}",
    ):
        wait_for("Prometheus", lambda: request(prometheus.address, "GET", "/-/ready").status == 200)
        wait_for("every pod to be scraped", lambda: prometheus.values("sum(up)") == [len(fleet.node.running())])
        yield prometheus
