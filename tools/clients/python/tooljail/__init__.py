"""A client for tooljail's socket service. See tooljail-clients(7)."""

from .asynchronous import AsyncClient
from .blocking import Client
from .exchange import Disconnected, Error, ServiceError, TransferError
from .shapes import Changes, Event, Patch, Result, Status, Stream, Violation, output_bytes

__all__ = [
    "AsyncClient",
    "Changes",
    "Client",
    "Disconnected",
    "Error",
    "Event",
    "Patch",
    "Result",
    "ServiceError",
    "Status",
    "Stream",
    "TransferError",
    "Violation",
    "output_bytes",
]
