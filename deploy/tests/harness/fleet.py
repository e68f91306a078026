"""The chart installed on the cluster, with its pods running the real binary."""

import base64
import copy
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from harness import Json
from harness.cluster import Cluster
from harness.node import Node, start_node
from harness.programs import run, wait_for
from harness.web import request

NAMESPACE = "webhooks"
VALUES: Json = {
    "existingSecret": "carteiro",
    # The pods share one network here, so each binds its own address and not all of them.
    "extraEnv": [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
    "bindAddress": "$(POD_IP)",
    "settings": {"allow_http": True, "allow_networks": ["127.0.0.1/32"]},
    "relay": {"enabled": True},
    "metrics": {"podMonitor": {"enabled": True}, "prometheusRule": {"enabled": True}},
}


def encryption_key() -> str:
    return base64.b64encode(secrets.token_bytes(32)).decode()


def sql(url: str, statement: str) -> str:
    return run("psql", "--no-psqlrc", "--tuples-only", "--no-align", f"--command={statement}", url).strip()


class Fleet:
    def __init__(self, cluster: Cluster, node: Node) -> None:
        self.cluster, self.node, self.values = cluster, node, copy.deepcopy(VALUES)
        self.database_url = os.environ["CARTEIRO_DATABASE_URL"]
        self.outbox_url = urlsplit(self.database_url)._replace(path="/platform").geturl()
        self.secret = {
            "CARTEIRO_DATABASE_URL": self.database_url,
            "CARTEIRO_AMQP_URL": os.environ["CARTEIRO_AMQP_URL"],
            "CARTEIRO_ENCRYPTION_KEYS": encryption_key(),
            "CARTEIRO_OPERATOR_KEY": secrets.token_hex(32),
            "CARTEIRO_OUTBOX_SOURCE": self.outbox_url,
        }
        sql(self.database_url, "CREATE DATABASE platform")
        run(node.binary, "outbox", "install", "--source", self.outbox_url, env={})
        self.save_secret()
        cluster.helm(NAMESPACE, "install", self.values, "--wait")
        (self.service,) = cluster.get(NAMESPACE, "services")

    def save_secret(self) -> None:
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "carteiro"}, "stringData": self.secret}
        self.cluster.apply(NAMESPACE, [secret])

    def upgrade(self, values: Json) -> None:
        self.values |= values
        self.cluster.helm(NAMESPACE, "upgrade", self.values, "--wait")
        self.settle()

    def restart(self) -> None:
        self.cluster.kubectl(NAMESPACE, "rollout", "restart", "deployment", "-l", "app.kubernetes.io/instance=carteiro")
        self.settle()

    def settle(self) -> None:
        """Waits until every rollout has ended and the old pods have exited."""
        self.cluster.kubectl(NAMESPACE, "rollout", "status", "deployment", "--timeout=3m")
        wanted = sum(deployment["spec"]["replicas"] for deployment in self.cluster.get(NAMESPACE, "deployments"))
        wait_for("the old pods to exit", lambda: len(self.node.running()) == wanted)

    def exec(self, component: str, *arguments: str) -> str:
        """As `kubectl exec`: the binary again, in a running pod's environment."""
        return run(self.node.binary, *arguments, env=self.node.running(component)[0].variables)

    def call(self, method: str, path: str, body: Json | None = None, prefer: str | None = None) -> Json:
        headers = {"Authorization": f"Bearer {self.secret['CARTEIRO_OPERATOR_KEY']}"}
        if prefer:
            headers["Prefer"] = prefer
        return request(self.node.route(self.service), method, path, body, headers).json()


@contextmanager
def install_fleet(cluster: Cluster, folder: Path) -> Iterator[Fleet]:
    # A copy, as an image is: a build during the tests changes no pod.
    binary = Path(shutil.copy(os.environ["DEPLOY_BINARY"], folder))
    cluster.create_restricted_namespace(NAMESPACE)
    with start_node(cluster, NAMESPACE, binary, folder) as node:
        yield Fleet(cluster, node)
