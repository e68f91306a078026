"""The image, built from the real Dockerfile and run on Postgres alone."""

import os
import secrets
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from harness import CHART
from harness.fleet import encryption_key, sql
from harness.image import build_image
from harness.programs import free_ports, wait_for
from harness.web import request

USER = yaml.safe_load((CHART / "values.yaml").read_text())["podSecurityContext"]["runAsUser"]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    with build_image(tmp_path_factory.mktemp("image")) as builder:
        yield builder


def user_who_listens_on(port):
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    (user,) = [int(fields[7]) for fields in sockets if fields[1].endswith(f":{port:04X}") and fields[3] == "0A"]
    return user


def test_the_image_has_the_charts_user_and_listens_on_the_ports_that_it_exposes(image):
    configuration = image.configuration()
    assert configuration["User"] == f"{USER}:{USER}"
    assert set(configuration["ExposedPorts"]) == {"8080/tcp", "9464/tcp"}
    assert {"CARTEIRO_LISTEN=0.0.0.0:8080", "CARTEIRO_OPS_LISTEN=0.0.0.0:9464"} <= set(configuration["Env"])


def test_the_image_migrates_and_delivers_as_its_own_user(image, receiver):
    server, key, (port, ops_port) = os.environ["CARTEIRO_DATABASE_URL"], secrets.token_hex(32), free_ports(2)
    sql(server, "CREATE DATABASE image")
    settings = {
        "CARTEIRO_DATABASE_URL": urlsplit(server)._replace(path="/image").geturl(),
        "CARTEIRO_ENCRYPTION_KEYS": encryption_key(),
        "CARTEIRO_OPERATOR_KEY": key,
        "CARTEIRO_LISTEN": f"127.0.0.1:{port}",
        "CARTEIRO_OPS_LISTEN": f"127.0.0.1:{ops_port}",
        "CARTEIRO_ALLOW_HTTP": "true",
        "CARTEIRO_ALLOW_NETWORKS": "127.0.0.1/32",
    }

    def post(path, body):
        return request(f"127.0.0.1:{port}", "POST", path, body, {"Authorization": f"Bearer {key}"}).json()

    with image.container(settings):
        wait_for("the container", lambda: request(f"127.0.0.1:{ops_port}", "GET", "/readyz").status == 200, seconds=60)
        tenant = {"tenant_key": post("/v1/tenants", {"name": "Acme"})["tenant_key"]}
        post("/v1/endpoints", {**tenant, "url": receiver.url("/image/healthy")})
        event = post("/v1/events", {**tenant, "event_type": "order.paid", "event_data": {}})
        user = user_who_listens_on(port)

    assert [webhook["status"] for webhook in event["webhooks"]] == ["sent"]
    assert receiver.requests("/image/healthy").total() == 1
    # Without root, buildah maps the image's user to one of the caller's subordinate ids.
    assert user == USER if os.geteuid() == 0 else user != os.geteuid()
