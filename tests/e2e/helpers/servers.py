"""Servers for the network tests, which record what reached them. The file `hosts` has their names."""

import contextlib
import json
import os
import socket
import struct
import threading

import pytest
from harness import BIN, TIMEOUT, wait_for

FAR, FAR_TOO, FAR_IPV6, FAR_PRIVATE = "203.0.113.2", "203.0.113.3", "2001:db8::2", "10.99.0.2"
OWN = "203.0.113.1"
FAR_SOCKET = BIN.parent / "far.socket"

needs_ipv6 = pytest.mark.skipif(not os.path.exists("/proc/net/if_inet6"), reason="this kernel has no IPv6")


def bound(address, port, kind=socket.SOCK_STREAM):
    """A socket bound to ADDRESS, on whichever of the two hosts has it."""
    if address not in ("127.0.0.1", "::1") and not FAR_SOCKET.exists():
        pytest.skip("this kernel has no veth devices, so there is no second host")
    if address not in (FAR, FAR_TOO, FAR_IPV6, FAR_PRIVATE):
        made = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        made.bind((address, port))
        return made
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as far:
        far.connect(str(FAR_SOCKET))
        far.send(json.dumps([address, port, kind]).encode())
        answer, fds, _, _ = socket.recv_fds(far, 1000, 1)
    assert fds, answer
    return socket.socket(fileno=fds[0])


class Visit:
    """One connection, as the server saw it."""

    def __init__(self, connection, peer):
        self.socket, self.peer = connection, peer[:2]
        self.data = bytearray()
        self.end = None  # "closed" or "reset", once the handler is done

    def read(self, until=None):
        """Reads until the data holds UNTIL, or to the end. Returns whether it holds UNTIL."""
        while until is None or until not in self.data:
            if not (more := self.socket.recv(1 << 16)):
                return False
            self.data += more
        return True


def http(visit):
    if visit.read(until=b"\r\n\r\n"):
        visit.socket.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\nConnection: close\r\n\r\nhello\n")


def sink(visit):
    visit.read()


def reset(connection):
    """Makes the closing of CONNECTION a reset."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def notices(result, kind):
    return [notice["message"] for notice in result["notices"] if notice["kind"] == kind]


class Server:
    def __init__(self, address, port, handler):
        self.listener = bound(address, port)
        self.listener.listen(2048)
        self.port = self.listener.getsockname()[1]
        self.visits = []
        self.thread = threading.Thread(target=self._accept, args=[handler])
        self.thread.start()

    def _accept(self, handler):
        with contextlib.suppress(OSError):
            while True:
                visit = Visit(*self.listener.accept())
                self.visits.append(visit)
                threading.Thread(target=self._serve, args=[visit, handler], daemon=True).start()

    @staticmethod
    def _serve(visit, handler):
        try:
            visit.socket.settimeout(TIMEOUT)
            handler(visit)
            visit.end = "closed"
        except OSError:
            visit.end = "reset"
        visit.socket.close()

    def seen(self):
        """Every visit so far, once each has ended. A visit of our own marks the end of the accept queue."""
        with socket.create_connection(self.listener.getsockname()[:2]) as marker:
            marker.shutdown(socket.SHUT_WR)
            ours = marker.getsockname()[:2]
            wait_for(lambda: self.visits and self.visits[-1].peer == ours, "the server's queue to empty")
            self.visits.pop()
        wait_for(lambda: all(visit.end for visit in self.visits), "the server's connections to end")
        return list(self.visits)

    def stop(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.listener.close()


@pytest.fixture
def serve():
    """serve(ADDRESS, PORT, HANDLER) starts a server for the length of the test."""
    servers = []

    def start(address=FAR, port=0, handler=http):
        servers.append(Server(address, port, handler))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


def allow(*rules):
    return [word for rule in rules for word in ("--allow-net", rule)]


def network(**keys):
    """The text of a policy with this network section."""
    return json.dumps({"network": keys})


def curl(jail, *arguments, **settings):
    return jail.run("curl", "-qsSg", "--max-time", TIMEOUT // 2, *arguments, **settings)


CONNECT = """import os, socket, sys, time
s = socket.create_connection(("a.test", 80))
s.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
def read():
    return b"".join(iter(lambda: s.recv(1 << 16), b""))
"""


def talk(jail, source, options=(), **settings):
    """Runs SOURCE with `s` connected to a.test."""
    return jail.python(CONNECT + source, options=[*allow("a.test"), *options], **settings)
