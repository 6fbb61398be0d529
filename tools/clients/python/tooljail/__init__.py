"""A client for tooljail's socket service. See tooljail-clients(7) and tooljail-python(7)."""

from .asynchronous import AsyncClient
from .blocking import Client
from .exchange import Disconnected, Error, ServiceError, StartError, TransferError
from .model_text import stream_text, summary
from .shapes import (
    Answer,
    Changes,
    Child,
    ClosedSession,
    Event,
    File,
    Notice,
    OpenedSession,
    Output,
    Patch,
    Published,
    Result,
    Session,
    Status,
    Stream,
    Violation,
    Written,
    output_bytes,
)

__all__ = [
    "Answer",
    "AsyncClient",
    "Changes",
    "Child",
    "Client",
    "ClosedSession",
    "Disconnected",
    "Error",
    "Event",
    "File",
    "Notice",
    "OpenedSession",
    "Output",
    "Patch",
    "Published",
    "Result",
    "ServiceError",
    "Session",
    "StartError",
    "Status",
    "Stream",
    "TransferError",
    "Violation",
    "Written",
    "output_bytes",
    "stream_text",
    "summary",
]
