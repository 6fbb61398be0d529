"""Files and input of any size, as several requests. Each generator yields a request, and is sent its reply."""

from __future__ import annotations

import base64
from collections.abc import Generator, Mapping
from typing import Any, TypeVar, cast

from .exchange import TransferError, encode, transferred
from .shapes import Document, Notice, Result, Written

T = TypeVar("T")
Parts = Generator[tuple[str, Document], Any, T]

FILE_PART_BYTES = (12 << 20) - (16 << 10)  # As base64 it leaves room in a message of 16 MiB for the other params.
INPUT_PART_BYTES = 256 << 10


def place_params(
    workdir: str | None,
    policy: str | None,
    session: str | None,
    session_id: str | None,
    labels: Mapping[str, str] | None,
    approved: bool,
) -> Document:
    jail = {"workdir": workdir, "policy": policy, "session": session, "session_id": session_id}
    return {**jail, "labels": labels, "approved": approved}


def _same_session(place: Document, result: Result) -> Document:
    """A session that started again would have lost the earlier parts."""
    return {**place, "session_id": result["session"]["id"]} if "session" in result else place


def _is_withheld(result: Result) -> bool:
    """Whether the next call, in a jail of its own, would find the file without what this one wrote."""
    changes = result["changes"]
    is_pending = changes is not None and bool(changes["files"]) and changes["state"] != "committed"
    return "session" not in result and (is_pending or any(notice["kind"] == "held" for notice in result["notices"]))


def upload(place: Document, path: str, data: str | bytes, offset: int | None) -> Parts[Result]:
    content = data.encode() if isinstance(data, str) else data
    notices: list[Notice] = []
    for start in range(0, len(content) or 1, FILE_PART_BYTES):
        end = start + FILE_PART_BYTES
        part = {"path": path, "base64": encode(content[start:end]), "offset": (offset or 0) + start or None}
        result = transferred(path, (yield "put_file", {**place, **part}))
        if end < len(content) and _is_withheld(result):
            raise TransferError(
                f"{path!r}: its first part is held for review; write so large a file in a session", result
            )
        place = _same_session(place, result)
        notices += [notice for notice in result["notices"] if notice not in notices]
    result["notices"] = notices
    return result


def download(place: Document, path: str, offset: int | None, length: int | None) -> Parts[bytes]:
    if place["session"] is None and length is None:
        # A flow's ledger knows the step by these very params.
        whole = yield "get_file", {**place, "path": path, "offset": offset}
        if whole["limit"] != "output":
            transferred(path, whole)
            return base64.b64decode(whole["base64"])
    content = bytearray()
    while True:
        wanted = FILE_PART_BYTES if length is None else min(FILE_PART_BYTES, length - len(content))
        reply = yield "get_file", {**place, "path": path, "offset": (offset or 0) + len(content), "length": wanted}
        place = _same_session(place, transferred(path, reply))
        part = base64.b64decode(reply["base64"])
        content += part
        if len(part) < wanted or len(content) == length:
            return bytes(content)
        # Only a regular file has a size. A device may never end.
        if length is None and len(content) > reply["size"]:
            raise TransferError(f"{path!r}: it is longer than its size says; give a length", reply)


def feed(call: Document, data: str | bytes, eof: bool) -> Parts[Written]:
    content = data.encode() if isinstance(data, str) else data
    for start in range(0, len(content) or 1, INPUT_PART_BYTES):
        end = start + INPUT_PART_BYTES
        reply = yield "write_stdin", {**call, "base64": encode(content[start:end]), "eof": eof and end >= len(content)}
        if not reply["open"]:
            break
    return cast(Written, reply)
