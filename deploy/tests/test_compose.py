"""The compose file, as far as it can be checked with no Docker engine."""

import json
from pathlib import Path

import pytest
import yaml

from harness import CHART, DEPLOY
from harness.programs import ProgramFailed, run

REQUIRED = [
    "POSTGRES_PASSWORD",
    "RABBITMQ_PASSWORD",
    "GRAFANA_PASSWORD",
    "CARTEIRO_ENCRYPTION_KEYS",
    "CARTEIRO_OPERATOR_KEY",
]


@pytest.fixture
def services(tmp_path, monkeypatch):
    for name in REQUIRED:
        monkeypatch.delenv(name, raising=False)

    def resolve(names):
        env_file = tmp_path / ".env"
        env_file.write_text("".join(f"{name}=value\n" for name in names))
        text = run("docker-compose", "-f", DEPLOY / "compose.yaml", "--env-file", env_file, "config", "--format=json")
        return json.loads(text)["services"]

    return resolve


@pytest.mark.parametrize("missing", REQUIRED)
def test_no_password_or_key_has_a_default(services, missing):
    with pytest.raises(ProgramFailed, match=missing):
        services([name for name in REQUIRED if name != missing])


def test_the_charts_settings_pass_through_from_the_env_file(services):
    schema = json.loads((CHART / "values.schema.json").read_text())
    names = [f"CARTEIRO_{name.upper()}" for name in schema["properties"]["settings"]["properties"]]
    given = services(REQUIRED + names)["api"]["environment"]
    assert [name for name in names if given.get(name) != "value"] == []


def test_ports_are_published_on_loopback_and_the_ops_port_not_at_all(services):
    ports = [port for service in services(REQUIRED).values() for port in service.get("ports", [])]
    assert {(port["host_ip"], port["target"]) for port in ports} == {("127.0.0.1", n) for n in (8080, 9090, 3000)}


def test_prometheus_and_grafana_find_the_files_that_they_are_told_to_read(services):
    volumes = [volume for service in services(REQUIRED).values() for volume in service.get("volumes", [])]
    mounted = {volume["target"]: Path(volume["source"]) for volume in volumes if volume["type"] == "bind"}
    assert [source for source in mounted.values() if not source.is_file()] == []
    prometheus = mounted["/etc/prometheus/prometheus.yml"]
    assert "rules found" in run("promtool", "check", "config", prometheus)
    (rule_file,) = yaml.safe_load(prometheus.read_text())["rule_files"]
    assert mounted[f"/etc/prometheus/{rule_file}"].samefile(DEPLOY / "prometheus/alerts.yml")
    (provider,) = yaml.safe_load(mounted["/etc/grafana/provisioning/dashboards/carteiro.yml"].read_text())["providers"]
    assert mounted[f"{provider['options']['path']}/carteiro.json"].samefile(DEPLOY / "grafana/carteiro.json")
