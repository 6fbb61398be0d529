"""A running `tooljail serve`, and a client of it."""

import json
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

from .sampling import program

SOCKET = "../socket"


@contextmanager
def running_service(*options: str) -> Iterator[int]:
    """Gives its process id, once it listens."""
    argv = [program("tooljail"), "serve", "--socket", SOCKET, "--root", ".", *options]
    with subprocess.Popen(argv, stderr=subprocess.PIPE) as service:
        try:
            if service.stderr and b"listening" not in (said := service.stderr.readline()):
                raise OSError(said.decode())
            yield service.pid
        finally:
            service.terminate()


class Client:
    def __enter__(self) -> "Client":
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(SOCKET)
        self.replies = self.socket.makefile("rb")
        self.sent = 0
        return self

    def __exit__(self, *_: object) -> None:
        self.replies.close()
        self.socket.close()

    def send(self, argv: list[str], key: str | None = None, session: str | None = None) -> None:
        self.sent += 1
        params = {"argv": argv, "key": key, "session": session}
        request = {"jsonrpc": "2.0", "id": self.sent, "method": "run", "params": params}
        self.socket.sendall(json.dumps(request).encode() + b"\n")

    def receive(self) -> None:
        """Reads one answer, which must be of a tool that succeeded."""
        if not (reply := self.replies.readline()) or json.loads(reply).get("result", {}).get("exit_code") != 0:
            raise OSError(f"the service answered {reply!r}")

    def milliseconds(self, argv: list[str], session: str | None = None) -> float:
        """From the request to its answer."""
        started = time.perf_counter()
        self.send(argv, session=session)
        self.receive()
        return (time.perf_counter() - started) * 1000
