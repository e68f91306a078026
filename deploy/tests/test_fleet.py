"""The installed chart, with Kubernetes' own controllers starting and stopping the real binary."""

from collections import Counter

from harness.fleet import encryption_key, sql
from harness.programs import wait_for
from harness.tenant import Tenant


def assert_nothing_lost_or_repeated(tenant):
    tenant.wait_until_all_sent()
    print(f"{len(tenant.acknowledged)} events acknowledged")
    assert tenant.requests("healthy") == Counter(tenant.acknowledged)
    assert tenant.requests("fails-once") == Counter(tenant.acknowledged * 2)
    ended = [pod for pod in tenant.fleet.node.pods if pod.ended_at]
    assert {pod.name: pod.process.returncode for pod in ended} == {pod.name: 0 for pod in ended}


def assert_migrated_first(pods):
    migration, *others = pods
    assert (migration.component, migration.process.returncode) == ("migrate", 0)
    assert migration.ended_at <= min(pod.started_at for pod in others)


def wait_for_more_traffic(tenant):
    target = len(tenant.requests("healthy")) + 100
    wait_for("more deliveries", lambda: len(tenant.requests("healthy")) >= target)


def test_an_install_migrates_and_then_starts_healthy_pods(fleet):
    assert_migrated_first(fleet.node.pods)
    assert {pod.component for pod in fleet.node.running()} == {"api", "worker", "relay"}
    for pod in fleet.node.running():
        assert pod.passes("livenessProbe")
        assert pod.passes("readinessProbe")
    assert "Postgres" in fleet.exec("api", "doctor")


def test_the_api_the_workers_and_the_relay_all_deliver(fleet, receiver):
    tenant = Tenant(fleet, receiver, "healthy", "fails-once")
    assert sorted(webhook["status"] for webhook in tenant.publish()["webhooks"]) == ["pending_shipment", "sent"]
    tenant.publish_async()
    tenant.publish_through_outbox()
    assert_nothing_lost_or_repeated(tenant)


def test_an_upgrade_under_load_replaces_every_pod_and_loses_and_repeats_nothing(fleet, receiver):
    tenant = Tenant(fleet, receiver, "healthy", "fails-once")
    old, already_run = fleet.node.running(), len(fleet.node.pods)
    with tenant.under_load():
        wait_for_more_traffic(tenant)
        fleet.upgrade({"image": {"tag": "next"}})
        wait_for_more_traffic(tenant)
    assert [pod.name for pod in old if pod.ended_at is None] == []
    assert_migrated_first(fleet.node.pods[already_run:])
    assert_nothing_lost_or_repeated(tenant)


def test_scaling_workers_from_one_to_three_and_back_loses_and_repeats_nothing(fleet, receiver):
    tenant = Tenant(fleet, receiver, "healthy", "fails-once")
    with tenant.under_load():
        for replicas in (1, 3, 1):
            fleet.upgrade({"worker": {"replicas": replicas}})
            assert len(fleet.node.running("worker")) == replicas
            wait_for_more_traffic(tenant)
            budget = sum({"api": 11, "worker": 8, "relay": 5}[pod.component] for pod in fleet.node.running())
            connections = sql(fleet.outbox_url, "SELECT numbackends FROM pg_stat_database WHERE datname = 'carteiro'")
            assert 0 < int(connections) <= budget
    assert_nothing_lost_or_repeated(tenant)


def test_the_documented_rotation_of_the_encryption_key_loses_and_repeats_nothing(fleet, receiver):
    tenant = Tenant(fleet, receiver, "healthy", "fails-once")
    old, new = fleet.secret["CARTEIRO_ENCRYPTION_KEYS"], encryption_key()

    def restart_with(*keys):
        fleet.secret["CARTEIRO_ENCRYPTION_KEYS"] = ",".join(keys)
        fleet.save_secret()
        fleet.restart()
        assert {pod.variables["CARTEIRO_ENCRYPTION_KEYS"] for pod in fleet.node.running()} == {",".join(keys)}

    with tenant.under_load():
        restart_with(old, new)
        restart_with(new, old)
        fleet.exec("worker", "rekey")
        restart_with(new)
        wait_for_more_traffic(tenant)
    assert_nothing_lost_or_repeated(tenant)
