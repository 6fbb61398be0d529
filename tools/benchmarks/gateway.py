"""What the gateway adds to plain TCP: to a long transfer, and to the first request of a call."""

import json
import socket
import statistics
import subprocess
import threading
from functools import partial
from pathlib import Path

from .sampling import interleave, print_times, verdict

THROUGHPUT_TARGET = 0.6
FIRST_REQUEST_TARGET_MS = 3
TRANSFER_MIB = 1024
TRANSFER_ROUNDS = 5
MIB = 1 << 20
# Prints the seconds of each exchange, from the lookup to the last byte. Its own first lookup is not the gateway's.
CLIENT = """
import socket, sys, time
host, (port, count, up, down) = sys.argv[1].encode(), map(int, sys.argv[2:])
block = bytearray(1 << 20 if up or down else 1)
socket.getaddrinfo(b"localhost", port)
for _ in range(count):
    started = time.perf_counter()
    with socket.create_connection((host, port)) as server:
        server.sendall(b"%08d%08d" % (up, down))
        for _ in range(up):
            server.sendall(block)
        assert sum(iter(lambda: server.recv_into(block), 0)) == (down << 20) + 1
    print(time.perf_counter() - started)
"""


def answer(listener: socket.socket) -> None:
    """Each connection brings two counts of MiB, then the first. It gets the second and one byte more."""
    block = bytearray(MIB)
    while True:
        with listener.accept()[0] as client:
            up, down = (int(client.recv(8, socket.MSG_WAITALL)) for _ in range(2))
            if sum(client.recv_into(block, MIB, socket.MSG_WAITALL) for _ in range(up)) == up * MIB:
                for _ in range(down):
                    client.sendall(block)
                client.sendall(b".")


def start_server() -> tuple[int, list[str]]:
    """Its port, and a jail that may reach it by address and as bench.test."""
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=answer, args=[listener], daemon=True).start()
    port = listener.getsockname()[1]
    network = {"allow": [f"127.0.0.1:{port}", f"bench.test:{port}"], "hosts": {"bench.test": "127.0.0.1"}}
    Path("../gateway.json").write_text(json.dumps({"network": network}))
    return port, ["tooljail", "run", "-p", "../gateway.json", "--"]


def exchanges(jail: list[str], host: str, port: int, count: int, up: int = 0, down: int = 0) -> list[float]:
    client = ["python3", "-IS", "-c", CLIENT, host, *map(str, (port, count, up, down))]
    return [float(line) for line in subprocess.check_output([*jail, *client]).split()]


def relay() -> bool:
    port, jail = start_server()

    def mib_a_second(prefix: list[str], up: int, down: int) -> float:
        return TRANSFER_MIB / exchanges(prefix, "127.0.0.1", port, 1, up, down)[0]

    print(f"1 GiB to and from a server on loopback, {TRANSFER_ROUNDS} interleaved rounds, in MiB/s")
    met = []
    for way, sizes in (("down", (0, TRANSFER_MIB)), ("up", (TRANSFER_MIB, 0))):
        through, direct = f"{way}, by the gateway", f"{way}, direct"
        ways = {through: partial(mib_a_second, jail, *sizes), direct: partial(mib_a_second, [], *sizes)}
        ratio = print_times(interleave(ways, TRANSFER_ROUNDS, warm_up=0), direct)[through]
        met.append(verdict("ratio", ratio, THROUGHPUT_TARGET, "x", at_least=True))
    return all(met)


def first_request(rounds: int) -> bool:
    """Each call makes the same request twice, and only the first finds no gateway."""
    port, jail = start_server()
    hosts = {"address": "127.0.0.1", "name": "bench.test"}
    print(f"A call's first and second request, to a server on loopback, {rounds} interleaved rounds, in ms")
    met = []
    for way, pairs in interleave(
        {way: partial(exchanges, jail, host, port, 2) for way, host in hosts.items()}, rounds, warm_up=2
    ).items():
        firsts, seconds = ([1000 * pair[place] for pair in pairs] for place in range(2))
        print_times({f"by {way}, first": firsts, f"by {way}, second": seconds}, f"by {way}, second")
        added = statistics.median(1000 * (first - second) for first, second in pairs)
        met.append(verdict("added by starting the gateway", added, FIRST_REQUEST_TARGET_MS, " ms"))
    return all(met)
