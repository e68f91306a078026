"""A receiver that counts requests. The last part of the path says how it answers."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.closing = threading.Event()
        self.lock = threading.Lock()
        self.counts: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def url(self, path: str) -> str:
        return f"http://127.0.0.1:{self.server_port}{path}"

    def requests(self, path: str) -> Counter[str]:
        """How often each event came."""
        with self.lock:
            return self.counts[path].copy()

    def answer(self, path: str, event_id: str) -> int:
        with self.lock:
            self.counts[path][event_id] += 1
            first = self.counts[path][event_id] == 1
        behaviour = path.rsplit("/", 1)[1]
        # Never at once, so that a pod that is told to stop has attempts under way.
        self.closing.wait({"slow": 3, "hanging": 120}.get(behaviour, 0.3))
        return 500 if behaviour == "fails-once" and first else 200


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Receiver

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(self.server.answer(self.path, self.headers["webhook-id"]))
        self.send_header("Content-Length", "0")
        self.end_headers()

    def handle(self) -> None:
        # A sender that timed out has hung up.
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def start_receiver() -> Iterator[Receiver]:
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever).start()
        try:
            yield receiver
        finally:
            receiver.closing.set()
            receiver.shutdown()
