"""A tenant of the fleet, with endpoints at the receiver, and the ways to publish to it."""

import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from harness import Json
from harness.fleet import Fleet, sql
from harness.programs import wait_for
from harness.receiver import Receiver


class Tenant:
    def __init__(self, fleet: Fleet, receiver: Receiver, *behaviours: str, timeout_seconds: int = 30) -> None:
        self.fleet, self.receiver, self.key = fleet, receiver, str(uuid.uuid4())
        self.acknowledged: list[str] = []
        profile = {"name": f"quick-{self.key}", "timeout_seconds": timeout_seconds, "gaps_seconds": [1] * 20}
        fleet.call("POST", "/v1/profiles", profile)
        fleet.call("POST", "/v1/tenants", {"tenant_key": self.key, "name": self.key, "profile": profile["name"]})
        self.endpoints = {behaviour: self.create_endpoint(behaviour) for behaviour in behaviours}

    def create_endpoint(self, behaviour: str) -> str:
        endpoint = {"tenant_key": self.key, "url": self.receiver.url(f"/{self.key}/{behaviour}")}
        return str(self.fleet.call("POST", "/v1/endpoints", endpoint)["endpoint_key"])

    def disable_endpoints(self) -> None:
        for key in self.endpoints.values():
            self.fleet.call("PATCH", f"/v1/endpoints/{key}", {"disabled": True})

    def event(self) -> Json:
        return {"tenant_key": self.key, "event_type": "invoice.paid", "event_data": {"cents": 1250}}

    def publish(self, prefer: str | None = None) -> Json:
        answer = self.fleet.call("POST", "/v1/events", self.event(), prefer)
        self.acknowledged.append(answer["event_id"])
        return answer

    def publish_async(self) -> None:
        self.publish("respond-async")

    def publish_batch(self, count: int) -> None:
        answer = self.fleet.call("POST", "/v1/events/batch", {"events": [self.event()] * count})
        self.acknowledged += [event["event_id"] for event in answer["data"]]

    def publish_through_outbox(self) -> None:
        event_id = str(uuid.uuid4())
        row = f"('{self.key}', 'invoice.paid', '{{}}', '{event_id}')"
        sql(
            self.fleet.outbox_url,
            f"INSERT INTO carteiro_outbox (tenant_key, event_type, event_data, event_id) VALUES {row}",
        )
        self.acknowledged.append(event_id)

    @contextmanager
    def under_load(self) -> Iterator[None]:
        """Publishes in every way until the block ends. Nothing is tried twice: one refusal fails the test."""
        stop = threading.Event()

        def repeat(publish: Callable[[], object], pause: float) -> None:
            while not stop.wait(pause):
                publish()

        ways = [(self.publish, 0.01)] * 4 + [(self.publish_async, 0.05), (self.publish_through_outbox, 0.5)]
        with ThreadPoolExecutor(len(ways)) as threads:
            publishers = [threads.submit(repeat, *way) for way in ways]
            try:
                yield
            finally:
                stop.set()
            for publisher in publishers:
                publisher.result()

    def requests(self, behaviour: str) -> Counter[str]:
        return self.receiver.requests(f"/{self.key}/{behaviour}")

    def wait_until_all_sent(self) -> None:
        expected = len(self.acknowledged) * len(self.endpoints)
        path = f"/v1/webhooks?tenant_key={self.key}&status=sent&page_size=1"
        wait_for(f"{expected} sent", lambda: self.fleet.call("GET", path)["pagination"]["total_rows"] == expected)
