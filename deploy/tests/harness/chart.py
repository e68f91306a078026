"""Rendering the chart with no cluster, and reading the files that it carries."""

import json
from pathlib import Path

import yaml

from harness import CHART, Json
from harness.programs import run

PEER = {"podSelector": {"matchLabels": {"app": "platform"}}}

# Between them, these two turn on everything that the defaults leave off.
WITH_KEDA: Json = {
    "caSecret": {"name": "roots"},
    "settings": {
        "retention": "30d",
        "allow_networks": ["10.0.0.0/8", "fd00::/8"],
        "tenant_rate_limit": 1000000,
        "catch_up": "30s",
        "outage_notice_after": "10m",
        "mail_from": "Webhooks <webhooks@example.com>",
    },
    "extraEnv": [{"name": "RUST_LOG", "value": "debug"}],
    "imagePullSecrets": [{"name": "registry"}],
    "podAnnotations": {"example.com/team": "payments"},
    "podLabels": {"team": "payments"},
    "nodeSelector": {"kubernetes.io/os": "linux"},
    "tolerations": [{"key": "spot", "operator": "Exists"}],
    "relay": {"enabled": True},
    "service": {"annotations": {"example.com/team": "payments"}},
    "ingress": {
        "enabled": True,
        "host": "hooks.example.com",
        "className": "public",
        "tlsSecret": "tls",
        "annotations": {"example.com/team": "payments"},
    },
    "networkPolicy": {"enabled": True, "apiFrom": [PEER], "egress": [{"to": [PEER]}]},
    "worker": {
        "autoscaling": {
            "mode": "keda",
            "keda": {
                "prometheusUrl": "http://prometheus.monitoring:9090",
                "authenticationRef": {"name": "prometheus"},
                "metadata": {"authModes": "bearer"},
            },
        }
    },
    "metrics": {
        "serviceMonitor": {"enabled": True, "labels": {"release": "monitoring"}},
        "prometheusRule": {"enabled": True, "labels": {"release": "monitoring"}},
        "dashboards": {"enabled": True, "annotations": {"grafana_folder": "Webhooks"}},
    },
}
WITH_CPU: Json = {
    "api": {"maxUnavailable": "25%"},
    "extraVolumes": [{"name": "keys", "secret": {"secretName": "keys"}}],
    "extraVolumeMounts": [{"name": "keys", "mountPath": "/etc/keys", "readOnly": True}],
    "extraContainers": [{"name": "proxy", "image": "proxy:1"}],
    "worker": {"autoscaling": {"mode": "cpu"}},
    "networkPolicy": {"enabled": True, "metricsFrom": []},
    "metrics": {"podMonitor": {"enabled": True, "labels": {"release": "monitoring"}}},
}


def helm_offline(*arguments: str | Path, values: Json) -> str:
    return run("helm", *arguments, "--values=-", "--namespace=webhooks", stdin=json.dumps(values))


def render(values: Json, chart: Path = CHART, release: str = "carteiro") -> list[Json]:
    text = helm_offline("template", release, chart, values={"existingSecret": "carteiro", **values})
    return [manifest for manifest in yaml.safe_load_all(text) if manifest]


def of_kind(manifests: list[Json], *kinds: str) -> list[Json]:
    found = [manifest for manifest in manifests if manifest["kind"] in kinds]
    assert found, f"no {kinds}"
    return found


def containers(manifests: list[Json]) -> dict[str, Json]:
    pods = [workload["spec"]["template"]["spec"] for workload in of_kind(manifests, "Deployment", "Job")]
    return {container["name"]: container for pod in pods for container in pod["containers"]}


def selects(selector: Json, manifest: Json) -> bool:
    return bool(selector.items() <= manifest["metadata"]["labels"].items())


def keda_trigger() -> Json:
    trigger: Json = of_kind(render(WITH_KEDA), "ScaledObject")[0]["spec"]["triggers"][0]["metadata"]
    return trigger


def dashboard() -> Json:
    document: Json = json.loads((CHART / "files/carteiro.json").read_text())
    return document


def dashboard_queries() -> list[str]:
    return [target["expr"] for panel in dashboard()["panels"] for target in panel.get("targets", [])]


def alerts() -> list[Json]:
    groups = yaml.safe_load((CHART / "files/alerts.yml").read_text())["groups"]
    return [rule for group in groups for rule in group["rules"]]
