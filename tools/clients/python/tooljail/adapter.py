"""What the adapters for agent frameworks share: their service, their session, and what a model is told of a call."""

from __future__ import annotations

import contextlib
import logging
import os
import uuid
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Union, cast

from .asynchronous import AsyncClient
from .blocking import Client
from .exchange import Disconnected, Endpoint, Error, ServiceError, StartError, run_params
from .model_text import marked, notes, refusals, summary
from .private_service import PrivateService, names_a_file
from .shapes import ClosedSession, Document, Event, Result

PathName = Union[str, "os.PathLike[str]"]
WATCHED_CALLS = 16


def has_service(client: Endpoint | None) -> bool:
    return client is not None or bool(os.environ.get("TOOLJAIL_SOCKET"))


def resolve_policy(policy: PathName | None) -> str | None:
    """A name as it is, and a file by its whole path."""
    if policy is None or (isinstance(policy, str) and not names_a_file(policy)):
        return policy
    return os.path.abspath(policy)


def _private_root(workdir: PathName | None) -> str:
    if workdir is not None:
        return os.path.abspath(workdir)
    if Path.home().resolve().is_relative_to(Path.cwd()):
        raise StartError(f"{Path.cwd()} is your home or above it; give a project's directory as workdir")
    return os.getcwd()


class Service:
    """That of CLIENT, or of $TOOLJAIL_SOCKET, or else a private one whose root is WORKDIR."""

    def __init__(
        self, client: Endpoint | None, policy: PathName | None, workdir: PathName | None, defaults: Document
    ) -> None:
        name = resolve_policy(policy)
        self.private: PrivateService | None = None
        if not has_service(client):
            self.private = PrivateService(_private_root(workdir), name, defaults)
            client, name, workdir = Endpoint(self.private.socket, reconnect=0), self.private.policy, None
        elif name and names_a_file(name):
            raise ValueError(f"{name} is a file, and a service that is already running takes the name of a policy")
        endpoint = client or Endpoint()
        self.client = Client(endpoint.path, reconnect=endpoint.reconnect)
        self.async_client = AsyncClient(endpoint.path, reconnect=endpoint.reconnect)
        self.place: Document = {"policy": name, "workdir": None if workdir is None else os.fspath(workdir)}

    def prepare(self, params: Document) -> Document:
        """For a request that may start a session."""
        if self.private:
            self.private.keep_running()
            # It has this program's whole environment, so the policy can pass a variable that a client withholds.
            del params["caller_env"]
        return params

    def close_session(self, name: str, remove_workdir: bool | None = None) -> ClosedSession | None:
        try:
            return self.client.session_close(name, remove_workdir=remove_workdir)
        except ServiceError as error:
            if error.code != ServiceError.NOT_FOUND:
                raise
            return None

    def stop(self) -> None:
        if self.private:
            self.private.stop()


def _warn_of_held_work(result: Result, service: Service) -> None:
    """The model has gone by now, so the user is told."""
    log, changes = logging.getLogger("tooljail"), result["changes"]
    for notice in result["notices"]:
        if notice["kind"] == "held":
            log.warning("tooljail: %s", notice["message"])
    if changes and changes["files"] and changes["state"] != "committed":
        where = f"tooljail changes --state {service.private.state}" if service.private else "tooljail changes"
        log.warning(
            "tooljail: the change %s is not in the workdir (%s); see %s", changes["id"], changes["state"], where
        )


def _end(service: Service, session: str | None) -> ClosedSession | None:
    try:
        closed = service.close_session(session) if session else None
    except Disconnected:
        if not service.private:
            raise
        return None  # It has died, and its session with it.
    finally:
        service.stop()
    if closed and closed["result"]:
        _warn_of_held_work(closed["result"], service)
    return closed


def _release(service: Service, session: str | None, owner: int) -> None:
    if os.getpid() == owner:
        with contextlib.suppress(Disconnected):
            _end(service, session)


class AdapterSession:
    """A session that its first call starts. It ends with close(), with this object, or with the program.

    But one that was named, on a service that others may use, ends only with close(). With False for a NAME
    there is none, and each call has a jail of its own.
    """

    def __init__(self, service: Service, name: str | bool | None, labels: Mapping[str, str] | None) -> None:
        self.service = service
        self.name = name if isinstance(name, str) else None if name is False else uuid.uuid4().hex
        self._place: Document = {**service.place, "session": self.name, "labels": labels}
        is_shared = isinstance(name, str) and not service.private
        self._release = weakref.finalize(self, _release, service, None if is_shared else self.name, os.getpid())

    def run_params(self, argv: Sequence[str], events: bool = False, **options: Any) -> Document:
        if not self._release.alive:
            raise Error("the adapter is closed")
        return self.service.prepare(run_params(argv, events, **self._place, **options))

    def close(self) -> ClosedSession | None:
        return _end(self.service, self.name) if self._release.detach() else None


async def send_within(
    client: AsyncClient, params: Document, timeout_ms: int | None, on_event: Callable[[Event], object] | None = None
) -> Result:
    """Runs the call for at most that long, or as long as the policy allows if that is less."""
    if timeout_ms:
        try:
            limits = {"wall_time": f"{timeout_ms}ms"}
            return cast(Result, await client.request("run", {**params, "limits": limits}, on_event))
        except ServiceError as error:
            # Nothing ran. If more time was not what it refused, the service refuses again.
            if error.code != ServiceError.NOT_PERMITTED:
                raise
    return cast(Result, await client.request("run", params, on_event))


class Reporter:
    """The summary of each call in a session, and with it what the processes that earlier calls left have met since."""

    def __init__(self, client: AsyncClient) -> None:
        self._client = client
        self._told: dict[str, tuple[int, int]] = {}  # by call: how many late violations and notices

    async def report(self, result: Result) -> str:
        lines = [line for call in list(self._told) for line in await self._news_of(call)]
        if "session" in result:
            self._told[result["id"]] = (0, 0)
        for call in list(self._told)[:-WATCHED_CALLS]:
            del self._told[call]
        return summary(result) + marked(f"in the background, {line}" for line in lines)

    async def _news_of(self, call: str) -> list[str]:
        try:
            status = await self._client.get(id=call)
        except Error:
            # The service has forgotten that call, or is gone. That must not cost the model the result at hand.
            self._told.pop(call, None)
            return []
        told, late = self._told.pop(call, None), status.get("late")
        if told is None or not late:
            return []
        if status.get("alive"):
            self._told[call] = (len(late["violations"]), len(late["notices"]))
        return refusals(late["violations"][told[0] :]) + notes(late["notices"][told[1] :])
