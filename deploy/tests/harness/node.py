"""Stands in for the scheduler, the kubelet and kube-proxy. Each pod gets a loopback address of its own."""

import ipaddress
import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from harness import Json
from harness.chart import selects
from harness.cluster import Cluster
from harness.pod import Pod

# A real Service goes on sending to a pod for a moment after its SIGTERM.
ENDPOINT_LAG_SECONDS = 2


class Node:
    def __init__(self, cluster: Cluster, namespace: str, binary: Path, logs: Path) -> None:
        self.cluster, self.namespace, self.binary, self.logs = cluster, namespace, binary, logs
        # Every pod that it ever ran, oldest first.
        self.pods: list[Pod] = []
        # At random, so that two runs on one machine keep apart.
        self.ips = ipaddress.ip_network(f"127.{random.randint(1, 254)}.{random.randint(0, 255)}.0/24").hosts()

    def running(self, component: str | None = None) -> list[Pod]:
        return [pod for pod in self.pods if pod.ended_at is None and component in (None, pod.component)]

    def route(self, service: Json) -> str:
        """Where one connection to the Service goes."""
        lagging = time.monotonic() - ENDPOINT_LAG_SECONDS
        backends = [
            pod
            for pod in self.pods
            if selects(service["spec"]["selector"], pod.manifest)
            and (pod.ready if pod.stopping_since is None else pod.stopping_since > lagging)
        ]
        assert backends, "the Service has no ready pod"
        return random.choice(backends).address(service["spec"]["ports"][0]["targetPort"])

    def sync_until(self, stop: threading.Event) -> None:
        known: dict[str, Pod] = {}
        while not stop.wait(0.25):
            for manifest in self.cluster.call("GET", f"/api/v1/namespaces/{self.namespace}/pods").json()["items"]:
                uid = manifest["metadata"]["uid"]
                if uid not in known:
                    known[uid] = Pod(self.cluster, manifest, str(next(self.ips)), self.binary, self.logs)
                    self.pods.append(known[uid])
                known[uid].sync(manifest)


@contextmanager
def start_node(cluster: Cluster, namespace: str, binary: Path, logs: Path) -> Iterator[Node]:
    node, stop = Node(cluster, namespace, binary, logs), threading.Event()
    try:
        with ThreadPoolExecutor() as threads:
            syncing = threads.submit(node.sync_until, stop)
            try:
                yield node
            finally:
                stop.set()
                syncing.result()
    finally:
        for pod in node.pods:
            pod.process.kill()
            print(f"--- {pod.log}, exit {pod.process.wait()}\n{pod.log.read_text()[-1500:]}")
