"""A real Kubernetes control plane: etcd, the API server and the workload controllers."""

import json
import secrets
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import CHART, Json
from harness.programs import free_ports, run, server, wait_for
from harness.web import Answer, request

# Accepted with any fields here. test_schemas.py checks them against their operators' types.
CUSTOM_KINDS = {
    "ScaledObject": "keda.sh/v1alpha1",
    "ServiceMonitor": "monitoring.coreos.com/v1",
    "PodMonitor": "monitoring.coreos.com/v1",
    "PrometheusRule": "monitoring.coreos.com/v1",
}


class Cluster:
    def __init__(self, folder: Path, port: int) -> None:
        self.address = f"127.0.0.1:{port}"
        self.token = secrets.token_hex()
        self.key, self.certificate, self.kubeconfig = folder / "key.pem", folder / "cert.pem", folder / "kubeconfig"
        run(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=kubernetes"),
            *("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", self.key, "-out", self.certificate),
        )
        self.tls = ssl.create_default_context(cafile=self.certificate)
        cluster = {"server": f"https://{self.address}", "certificate-authority": str(self.certificate)}
        config = {
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        self.kubeconfig.write_text(json.dumps(config))

    def call(self, method: str, path: str, body: Json | None = None) -> Answer:
        headers = {"Authorization": f"Bearer {self.token}"}
        if method == "PATCH":
            headers["Content-Type"] = "application/merge-patch+json"
        return request(self.address, method, path, body, headers, self.tls)

    def kubectl(self, namespace: str, *arguments: str, stdin: str = "") -> str:
        return run("kubectl", *arguments, f"--kubeconfig={self.kubeconfig}", "-n", namespace, stdin=stdin)

    def get(self, namespace: str, kind: str) -> list[Json]:
        return list(json.loads(self.kubectl(namespace, "get", kind, "--output=json"))["items"])

    def apply(self, namespace: str, manifests: list[Json], *options: str) -> str:
        """The restricted standard only warns about a Deployment or a Job, so a warning is an error."""
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
        return self.kubectl(
            namespace, "apply", "-f-", "--validate=strict", "--warnings-as-errors", *options, stdin=text
        )

    def helm(self, namespace: str, action: str, values: Json, *options: str) -> str:
        where = (f"--kubeconfig={self.kubeconfig}", f"--namespace={namespace}")
        arguments = (action, "carteiro", str(CHART), "--values=-", "--timeout=3m", *where, *options)
        return run("helm", *arguments, stdin=json.dumps(values))

    def create_restricted_namespace(self, name: str) -> None:
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}}).json()
        account = f"/api/v1/namespaces/{name}/serviceaccounts/default"
        wait_for("the controllers", lambda: self.call("GET", account).status == 200)


def definition(kind: str, api_version: str) -> Json:
    group, version = api_version.split("/")
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


@contextmanager
def start_cluster(folder: Path) -> Iterator[Cluster]:
    port, etcd_port, peer_port = free_ports(3)
    cluster = Cluster(folder, port)
    etcd, peer = f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{peer_port}"
    (folder / "tokens.csv").write_text(f"{cluster.token},admin,admin,system:masters\n")
    with ExitStack() as servers:

        def start(program: str, flags: str, *paths: str) -> None:
            servers.enter_context(server(folder / f"{program}.log", program, *flags.split(), *paths))

        start(
            "etcd",
            f"""--listen-client-urls={etcd} --advertise-client-urls={etcd} --listen-peer-urls={peer}
            --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}""",
            f"--data-dir={folder / 'etcd'}",
        )
        start(
            "kube-apiserver",
            f"""--etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
            --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24 --authorization-mode=RBAC
            --service-account-issuer=https://{cluster.address}""",
            f"--token-auth-file={folder / 'tokens.csv'}",
            f"--tls-cert-file={cluster.certificate}",
            f"--tls-private-key-file={cluster.key}",
            f"--service-account-key-file={cluster.key}",
            f"--service-account-signing-key-file={cluster.key}",
        )
        wait_for("the API server", lambda: cluster.call("GET", "/readyz").status == 200)
        cluster.apply("default", [definition(*custom) for custom in CUSTOM_KINDS.items()])
        cluster.kubectl("default", "wait", "crd", "--all", "--for=condition=Established")
        start(
            "kube-controller-manager",
            """--secure-port=0 --leader-elect=false
            --controllers=deployment,replicaset,job,disruption,serviceaccount,garbagecollector""",
            f"--kubeconfig={cluster.kubeconfig}",
            f"--flex-volume-plugin-dir={folder}",
        )
        yield cluster
