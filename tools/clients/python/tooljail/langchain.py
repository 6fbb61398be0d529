"""An execution policy for LangChain's ShellToolMiddleware. See tooljail-python(7)."""

from __future__ import annotations

import os
import subprocess
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from langchain.agents.middleware._execution import BaseExecutionPolicy

from .adapter import AdapterSession, PathName, Service, resolve_policy
from .asynchronous import AsyncClient
from .blocking import Client
from .lasting_shell import LastingShell, Settings, Untold
from .shapes import ClosedSession


def _identity(directory: str) -> tuple[int, int] | None:
    try:
        status = os.stat(directory)
    except OSError:
        return None
    return status.st_dev, status.st_ino


@dataclass
class _Workspace:
    identity: tuple[int, int] | None
    session: AdapterSession
    untold: Untold


@dataclass
class JailExecutionPolicy(BaseExecutionPolicy):
    """Runs the shell in a session, whose workdir is the middleware's workspace_root. A restart keeps the session."""

    client: Client | AsyncClient | None = None
    policy: PathName | None = None
    session: str | None = None
    labels: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.policy = resolve_policy(self.policy)  # now, in case the program changes its directory
        self._workspaces: dict[str, _Workspace] = {}
        self._lock = threading.Lock()

    def spawn(self, *, workspace: Path, env: Mapping[str, str], command: Sequence[str]) -> subprocess.Popen[str]:
        found = self._workspace(os.path.abspath(workspace))
        settings = Settings(self.startup_timeout, self.max_output_lines, self.max_output_bytes)
        shell = LastingShell(found.session, command, env, found.untold, settings)
        return cast("subprocess.Popen[str]", shell)

    def _workspace(self, path: str) -> _Workspace:
        with self._lock:
            # Without a workspace_root each run has a new directory, and only its removal shows that the run is over.
            for gone in [known for known, each in self._workspaces.items() if _identity(known) != each.identity]:
                self._workspaces.pop(gone).session.close()
            if path not in self._workspaces:
                session = AdapterSession(Service(self.client, self.policy, path, {}), self.session, self.labels)
                self._workspaces[path] = _Workspace(_identity(path), session, Untold())
            return self._workspaces[path]

    def close(self) -> list[ClosedSession]:
        """Ends the session of each workspace, and says what each left."""
        with self._lock:
            ended = [self._workspaces.pop(path).session.close() for path in list(self._workspaces)]
        return [each for each in ended if each]

    def __enter__(self) -> JailExecutionPolicy:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
