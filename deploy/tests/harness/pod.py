"""A pod as a local process, given the arguments and the environment of its manifest and nothing else."""

import base64
import re
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

from harness import Json
from harness.cluster import Cluster
from harness.web import request


class Pod:
    def __init__(self, cluster: Cluster, manifest: Json, ip: str, binary: Path, logs: Path) -> None:
        self.cluster, self.manifest, self.ip = cluster, manifest, ip
        (self.container,) = manifest["spec"]["containers"]
        assert "command" not in self.container and "volumeMounts" not in self.container, "not modelled here"
        self.name: str = manifest["metadata"]["name"]
        self.component: str = self.container["name"]
        self.namespace_path = f"/api/v1/namespaces/{manifest['metadata']['namespace']}"
        self.path = f"{self.namespace_path}/pods/{self.name}"
        self.log = logs / f"{self.name}.log"
        self.ready = False
        self.stopping_since: float | None = None
        self.ended_at: float | None = None
        cluster.call("POST", f"{self.path}/binding", {"metadata": {"name": self.name}, "target": {"name": "local"}})
        self.variables = self.environment()
        self.started_at = time.monotonic()
        with self.log.open("w") as log:
            command = [binary, *self.container["args"]]
            self.process = subprocess.Popen(command, env=self.variables, cwd="/", stdout=log, stderr=log)

    def environment(self) -> dict[str, str]:
        variables: dict[str, str] = {}
        for variable in self.container["env"]:
            match variable:
                case {"value": text}:
                    value = re.sub(r"\$\((\w+)\)", lambda name: variables.get(name[1], name[0]), text)
                case {"valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}:
                    value = self.ip
                case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                    secret = self.cluster.call("GET", f"{self.namespace_path}/secrets/{name}").json()
                    value = base64.b64decode(secret["data"][key]).decode()
                case _:
                    raise NotImplementedError(variable)
            variables[variable["name"]] = value
        return variables

    def address(self, port_name: str) -> str:
        (port,) = [port["containerPort"] for port in self.container["ports"] if port["name"] == port_name]
        return f"{self.ip}:{port}"

    def passes(self, probe: str) -> bool:
        get = self.container[probe]["httpGet"]
        try:
            return request(self.address(get["port"]), "GET", get["path"]).status == 200
        except OSError:
            return False

    def sync(self, manifest: Json) -> None:
        """One step of what a kubelet does, except that nothing is restarted: an exit is there to be seen."""
        deleted = "deletionTimestamp" in manifest["metadata"]
        if self.process.poll() is not None:
            if self.ended_at is None:
                self.ended_at = time.monotonic()
                self.report("Succeeded" if self.process.returncode == 0 else "Failed", ready=False)
            if deleted:
                self.cluster.call("DELETE", f"{self.path}?gracePeriodSeconds=0")
        elif deleted:
            self.stop()
        elif not self.ready and "readinessProbe" in self.container and self.passes("readinessProbe"):
            self.report("Running", ready=True)

    def stop(self) -> None:
        if self.stopping_since is None:
            self.stopping_since = time.monotonic()
            self.process.terminate()
        elif time.monotonic() - self.stopping_since > self.manifest["spec"]["terminationGracePeriodSeconds"]:
            self.process.kill()

    def report(self, phase: str, ready: bool) -> None:
        self.ready = ready
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": now}
        status = {"phase": phase, "conditions": [condition]}
        self.cluster.call("PATCH", f"{self.path}/status", {"status": status}).json()
