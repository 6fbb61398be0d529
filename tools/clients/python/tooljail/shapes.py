"""The shapes of what the service returns. See tooljail-result(5); later releases may add fields and values."""

from __future__ import annotations

import base64
from typing import Any, Literal, TypedDict

Document = dict[str, Any]
Event = Document


class _Text(TypedDict):
    text: str


class Patch(_Text, total=False):
    base64: str  # the exact bytes, where they are not UTF-8


class Answer(TypedDict):
    approved: bool
    answer: str | None
    by: str
    why: str | None


class Child(TypedDict):
    run: str
    exit_status: int
    stdout: Patch


class _Counted(Patch):
    bytes: int
    truncated: bool


class Stream(_Counted, total=False):
    head_bytes: int


class Usage(TypedDict):
    wall_ms: float
    cpu_ms: float
    peak_memory_bytes: int
    net_sent_bytes: int
    net_received_bytes: int


class Violation(TypedDict):
    seq: int
    time: str
    boundary: str
    op: str
    target: str
    rule: str
    pid: int | None
    program: str | None
    count: int
    hint: str


class _Said(TypedDict):
    kind: str
    paths: list[str]
    message: str


class Notice(_Said, total=False):
    id: str  # of a held change


class ChangedFile(TypedDict):
    path: str
    kind: str


class _ListedChanges(TypedDict):
    id: str
    state: str
    files: list[ChangedFile]


class Changes(_ListedChanges, total=False):
    files_omitted: int
    conflicts: list[str]


class _Walls(TypedDict):
    landlock_abi: int
    limits: str | None
    audit: str | None


class Enforcement(_Walls, total=False):
    proxy: str  # "policy" or "environment"


class _Ended(TypedDict):
    version: int
    id: str
    policy: str | None
    policy_sha256: str | None
    outcome: str
    exit_code: int | None
    signal: int | None
    limit: str | None
    error: str | None
    exit_status: int
    stdout: Stream
    stderr: Stream
    usage: Usage
    violations: list[Violation]
    violations_quiet: int
    violations_dropped: int
    notices: list[Notice]
    changes: Changes | None
    enforcement: Enforcement


class SessionName(TypedDict):
    name: str
    id: str


class Result(_Ended, total=False):
    stdin_bytes: int
    session: SessionName
    file_error: str  # of a file that did not move: the errno's name, as in "ENOENT"


class Late(TypedDict):
    violations: list[Violation]
    notices: list[Notice]


class _State(TypedDict):
    state: Literal["queued", "running", "done"]
    id: str
    result: Result | None


class Status(_State, total=False):
    alive: bool  # in a session: the call has processes left
    late: Late


class _Gap(TypedDict, total=False):
    skipped: int  # so many bytes before next_offset are no longer kept; the part is then empty


class Output(Patch, _Gap):
    next_offset: int
    bytes: int
    done: bool


class Written(TypedDict):
    id: str
    bytes: int
    open: bool
    ended: bool


class File(TypedDict):
    name: str
    type: Literal["file", "directory", "symlink", "other"]
    size: int
    mode: int
    mtime_ms: int


class Session(SessionName):
    workdir: str
    policy: str
    policy_sha256: str
    mode: str
    started: str
    idle_ms: int
    calls: int
    running: int
    processes: int
    ports: list[Document]


class OpenedSession(Session):
    created: bool
    notices: list[Notice]


class ClosedSession(SessionName):
    reason: str
    result: Result


class Published(TypedDict):
    host: str
    port: int
    host_port: int


def output_bytes(stream: Patch) -> bytes:
    """The exact bytes of a patch, or of what was kept of a stream."""
    return base64.b64decode(stream["base64"]) if "base64" in stream else stream["text"].encode()
