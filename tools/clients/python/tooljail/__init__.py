"""A client for tooljail's socket service. See tooljail-clients(7)."""

from .asynchronous import AsyncClient
from .blocking import Client
from .exchange import Disconnected, Error, ServiceError, TransferError
from .shapes import Answer, Changes, Child, Event, Notice, Patch, Result, Status, Stream, Violation, output_bytes

__all__ = [
    "Answer",
    "AsyncClient",
    "Changes",
    "Child",
    "Client",
    "Disconnected",
    "Error",
    "Event",
    "Notice",
    "Patch",
    "Result",
    "ServiceError",
    "Status",
    "Stream",
    "TransferError",
    "Violation",
    "output_bytes",
]
