"""How closely `bandwidth` and `latency` are kept."""

import json
import socket
import statistics
import subprocess
import threading
from pathlib import Path

from .sampling import verdict

LINK_TARGET_PERCENT = 15
LINK_CLIENT = """
import socket, sys, time
port, rounds, up, down = map(int, sys.argv[1:])
server = socket.create_connection(("127.0.0.1", port))
request, replies = f"{up} {down}\\n".encode() + bytes(up), server.makefile("rb")
for _ in range(rounds):
    started = time.perf_counter()
    server.sendall(request)
    assert len(replies.read(down)) == down
    print(time.perf_counter() - started)
"""


def answer_exchanges(listener: socket.socket) -> None:
    """Each is a line with two sizes, that many bytes in, and that many out."""
    while True:
        with listener.accept()[0] as client, client.makefile("rb") as requests:
            for line in requests:
                up, down = map(int, line.split())
                requests.read(up)
                client.sendall(bytes(down))


def exchange_seconds(port: int, keys: dict[str, str], rounds: int, up: int, down: int) -> float:
    Path("../link.json").write_text(json.dumps({"network": {"allow": f"127.0.0.1:{port}", **keys}}))
    client = ["python3", "-c", LINK_CLIENT, *map(str, (port, rounds, up, down))]
    times = subprocess.check_output(["tooljail", "run", "-p", "../link.json", "--", *client])
    return statistics.median(map(float, times.split()))


def link() -> bool:
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=answer_exchanges, args=[listener], daemon=True).start()
    port = listener.getsockname()[1]
    errors = []

    def row(name: str, wanted: float, measured: float) -> None:
        errors.append(100 * (measured / wanted - 1))
        print(f"  {name:32}{wanted:10.2f}{measured:10.2f}{errors[-1]:+9.1f}%", flush=True)

    print("A slowed link to a server on loopback; medians of 3 one-second transfers, or of 15 round trips")
    print(f"  {'':32}{'policy':>10}{'measured':>10}{'error':>10}")
    for mib in (1, 50):
        for way, up, down in (("down", 1, mib << 20), ("up", mib << 20, 1)):
            row(f"bandwidth {way}, MiB/s", mib, mib / exchange_seconds(port, {"bandwidth": f"{mib}MiB"}, 3, up, down))
    for ms in (10, 50, 200):
        row("latency, ms", ms, 1000 * exchange_seconds(port, {"latency": f"{ms}ms"}, 15, 1, 1))
    both = exchange_seconds(port, {"bandwidth": "5MiB", "latency": "50ms"}, 3, 1, 5 << 20)
    row("5 MiB at 5MiB and 50ms, ms", 1050, 1000 * both)
    return verdict("largest error", max(abs(error) for error in errors), LINK_TARGET_PERCENT, "%")
