"""The blocking client."""

from __future__ import annotations

import base64
import contextlib
import socket
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, cast

from .exchange import RETRY_SECONDS, Endpoint, Exchange, encode, run_params, transferred
from .shapes import Answer, Changes, Child, Document, Event, Patch, Result, Status


class Client(Endpoint):
    """Each request has a connection of its own, so threads can share a client and there is nothing to close."""

    def run(
        self,
        argv: Sequence[str],
        *,
        policy: str | None = None,
        workdir: str | None = None,
        cwd: str | None = None,
        stdin: str | bytes | None = None,
        env: Mapping[str, str] | None = None,
        limits: Mapping[str, str | float] | None = None,
        key: str | None = None,
        labels: Mapping[str, str] | None = None,
        record: str | None = None,
        replay: str | None = None,
        approved: bool = False,
        on_event: Callable[[Event], object] | None = None,
    ) -> Result:
        """Runs one call. With a KEY it runs at most once, and outlives this client; without, an exception ends it."""
        rest = {"policy": policy, "workdir": workdir, "cwd": cwd, "env": env, "limits": limits, "labels": labels}
        rest.update(record=record, replay=replay)
        params = run_params(argv, stdin, on_event is not None, key=key, approved=approved, **rest)
        return cast(Result, self.request("run", params, on_event))

    def get(self, *, key: str | None = None, id: str | None = None) -> Status:
        return cast(Status, self.request("get", {"key": key, "id": id}))

    def wait(self, *, key: str | None = None, id: str | None = None) -> Status:
        return cast(Status, self.request("wait", {"key": key, "id": id}))

    def cancel(self, *, key: str | None = None, id: str | None = None) -> Status:
        return cast(Status, self.request("cancel", {"key": key, "id": id}))

    def answer(self, ask_id: str, allow: bool) -> None:
        self.request("answer", {"ask_id": ask_id, "allow": allow})

    def diff(self, id: str) -> Patch:
        return cast(Patch, self.request("diff", {"id": id}))

    def commit(self, id: str) -> Changes:
        return cast(Changes, self.request("commit", {"id": id}))

    def discard(self, id: str) -> Changes:
        return cast(Changes, self.request("discard", {"id": id}))

    def undo(self, id: str) -> Changes:
        return cast(Changes, self.request("undo", {"id": id}))

    def redo(self, id: str) -> Changes:
        return cast(Changes, self.request("redo", {"id": id}))

    def put_file(
        self,
        path: str,
        data: str | bytes,
        *,
        workdir: str | None = None,
        policy: str | None = None,
        approved: bool = False,
    ) -> Result:
        params = {"path": path, "base64": encode(data), "workdir": workdir, "policy": policy, "approved": approved}
        return transferred(path, self.request("put_file", params))

    def get_file(
        self,
        path: str,
        *,
        offset: int | None = None,
        length: int | None = None,
        workdir: str | None = None,
        policy: str | None = None,
        approved: bool = False,
    ) -> bytes:
        params = {
            "path": path,
            "offset": offset,
            "length": length,
            "workdir": workdir,
            "policy": policy,
            "approved": approved,
        }
        reply = self.request("get_file", params)
        transferred(path, reply)
        return base64.b64decode(reply["base64"])

    def describe(self) -> Document:
        return cast(Document, self.request("describe", {}))

    def stats(self) -> Document:
        return cast(Document, self.request("stats", {}))

    # These four are methods of tooljail-flow(1) alone.
    def ask(self, question: str) -> Answer:
        return cast(Answer, self.request("ask", {"question": question}))

    def sleep(self, duration: str | float) -> None:
        self.request("sleep", {"duration": duration})

    def step(self, name: str, value: Any) -> Any:
        return self.request("step", {"name": name, "value": value})["value"]

    def child(self, argv: Sequence[str], *, stdin: str | None = None) -> Child:
        return cast(Child, self.request("child", {"argv": list(argv), "stdin": stdin}))

    def request(self, method: str, params: Mapping[str, Any], on_event: Callable[[Event], object] | None = None) -> Any:
        """Any method of tooljail-protocol(7). A param that is None is left out."""
        exchange = Exchange(self, method, params)
        with contextlib.closing(self._events(exchange)) as events:
            for event in events:
                if on_event:
                    on_event(event)
        return exchange.result

    # A generator, so that an OSError from the caller's callback is not taken for a lost connection.
    def _events(self, exchange: Exchange) -> Generator[Event, None, None]:
        while True:
            cause = None
            try:
                with socket.socket(socket.AF_UNIX) as connection:
                    connection.settimeout(None)
                    connection.connect(self.path)
                    exchange.connected()
                    # A service that refuses and hangs up has still said why.
                    with contextlib.suppress(ConnectionError):
                        connection.sendall(exchange.line, socket.MSG_NOSIGNAL)
                    while not exchange.done and (data := connection.recv(1 << 16)):
                        yield from exchange.receive(data)
            except OSError as error:
                cause = error
            if exchange.done:
                return
            exchange.lost(cause)
            time.sleep(RETRY_SECONDS)
