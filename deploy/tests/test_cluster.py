"""The chart before a real API server, under strict validation and the restricted standard."""

import re

import pytest

from harness.chart import WITH_CPU, WITH_KEDA, of_kind, render
from harness.programs import ProgramFailed


@pytest.fixture(scope="module")
def namespace(cluster):
    cluster.create_restricted_namespace("validation")
    return "validation"


def submit(cluster, namespace, manifests):
    for manifest in manifests:
        manifest["metadata"]["namespace"] = namespace
    return cluster.apply(namespace, manifests, "--dry-run=server")


@pytest.mark.parametrize("release", ["carteiro", "n" * 53])
@pytest.mark.parametrize("values", [{}, WITH_KEDA, WITH_CPU])
def test_the_api_server_accepts_every_manifest(cluster, namespace, values, release):
    manifests = render(values, release=release)
    assert submit(cluster, namespace, manifests).count("created") == len(manifests)


def test_the_api_server_would_refuse_an_unknown_field(cluster, namespace):
    with pytest.raises(ProgramFailed, match="runAsNonroot"):
        submit(cluster, namespace, render({"podSecurityContext": {"runAsNonroot": True}}))


@pytest.mark.parametrize("kind", ["Deployment", "Job"])
def test_the_api_server_would_refuse_a_pod_that_may_be_root(cluster, namespace, kind):
    with pytest.raises(ProgramFailed, match="restricted"):
        submit(cluster, namespace, of_kind(render({"podSecurityContext": {"runAsNonRoot": False}}), kind))


def notes(cluster, namespace, values):
    output = cluster.helm(namespace, "install", {"existingSecret": "carteiro", **values}, "--dry-run=server")
    return output.split("\nNOTES:\n")[1]


def test_the_largest_default_fleet_fits_a_default_postgres(cluster, namespace):
    text = notes(cluster, namespace, WITH_KEDA)
    connections = re.search(r"(\d+) Postgres connections", text).group(1)
    assert int(connections) <= 97
    assert "WARNING" not in text


def test_a_fleet_too_large_for_postgres_is_told_what_to_raise(cluster, namespace):
    text = notes(cluster, namespace, {"worker": {"autoscaling": {"mode": "cpu", "maxReplicas": 4}}})
    assert "max_connections" in text
