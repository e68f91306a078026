"""Running other programs, and waiting for what they do."""

import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


class ProgramFailed(Exception):
    """Carries what the program printed."""


def run(*command: str | Path, stdin: str = "", env: Mapping[str, str] | None = None, seconds: float = 300) -> str:
    done = subprocess.run(command, input=stdin, env=env, text=True, capture_output=True, timeout=seconds)
    if done.returncode != 0:
        raise ProgramFailed(f"{command[0]} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


@contextmanager
def server(log: Path, *command: str | Path) -> Iterator[None]:
    """Its data is thrown away, so it is killed and not asked to stop."""
    with log.open("w") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        yield
    finally:
        process.kill()
        process.wait()
        print(f"--- the end of {log}\n{log.read_text()[-2000:]}")


def free_ports(count: int) -> list[int]:
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


def wait_for[T](what: str, probe: Callable[[], T | None], seconds: float = 120) -> T:
    """Returns the probe's first true result. A server that is not listening yet is a false one."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if result := probe():
                return result
        except ConnectionError:
            pass
        time.sleep(0.2)
    raise TimeoutError(f"waited {seconds} s for {what}")
