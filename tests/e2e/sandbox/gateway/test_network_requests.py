"""Every plain HTTP request of a connection is for that connection's host, as the server sees it."""

import hashlib
import os
import socket
from collections.abc import Callable

import pytest
from harness import TIMEOUT, Jail
from servers import FAR, Server, Visit, allow, curl, network, sink, talk
from web import Site

GET = b"GET / HTTP/1.1\r\nHost: %s\r\n"
POST = b"POST / HTTP/1.1\r\nHost: a.test\r\n"
FIRST_REQUESTS = {
    "plain": GET % b"a.test" + b"\r\n",
    "length": POST + b"Content-Length: 300000\r\n\r\n" + bytes(300_000),
    "chunked": POST + b"Transfer-Encoding: chunked\r\n\r\n" + b"20000\r\n%s\r\n" % bytes(0x20000) * 3 + b"0\r\n\r\n",
    "expect": POST + b"Expect: 100-continue\r\nContent-Length: 2\r\n\r\nhi",
    "declined upgrade": GET % b"a.test" + b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
}
SEND = """
try:
    s.sendall(open("first", "rb").read())
    answers = b""
    while {waits} and b"200 OK" not in answers:
        answers += s.recv(1 << 16)
    s.sendall(open("second", "rb").read()), s.shutdown(1), read()
except OSError:
    pass"""


def hosts_of(site: Site) -> list[str]:
    return [request.headers["Host"] for request in site.requests]


@pytest.mark.parametrize("waits", [True, False], ids=["keep-alive", "pipelined"])
@pytest.mark.parametrize("first", FIRST_REQUESTS)
def test_a_second_request_cannot_name_another_host(jail: Jail, site: Site, first: str, waits: bool) -> None:
    (jail.work / "first").write_bytes(FIRST_REQUESTS[first])
    (jail.work / "second").write_bytes(GET % b"a.test" + b"\r\n")
    talk(jail, SEND.format(waits=waits)).clean()
    assert hosts_of(site) == ["a.test", "a.test"]
    (jail.work / "second").write_bytes(GET % b"other.test" + b"\r\n")
    assert talk(jail, SEND.format(waits=waits)).refused == [("network", "connect", "other.test:80")]
    assert "other.test" not in hosts_of(site)
    with socket.create_connection((FAR, 80), TIMEOUT) as direct:
        direct.sendall(FIRST_REQUESTS[first] + GET % b"other.test" + b"Connection: close\r\n\r\n")
        direct.makefile("rb").read()
    assert hosts_of(site)[-1] == "other.test"


@pytest.mark.parametrize("link", [{}, {"latency": "2ms"}], ids=["direct", "slowed"])
def test_a_denied_name_is_not_served_later_on_a_connection_to_an_address(jail: Jail, site: Site, link: dict) -> None:
    def fetch(host: str) -> list[str]:
        return ["-d", "@body", FAR, "--next", "-H", f"Host: {host}", "-w", "%{num_connects}", FAR]

    (jail.work / "body").write_text("x" * 200_000)
    policy = network(allow=FAR, deny="no.b.test", **link)
    assert curl(jail, *fetch("other.test"), policy=policy).clean().endswith("GET /\n0")
    result = curl(jail, *fetch("no.b.test"), policy=policy)
    assert [(v["target"], v["rule"]) for v in result["violations"]] == [("no.b.test:80", "network.deny")]
    assert hosts_of(site) == [FAR, "other.test", FAR]


def test_a_request_with_two_ends_is_not_passed_on(jail: Jail, serve: Callable[..., Server]) -> None:
    server = serve(port=80, handler=sink)
    data = POST + b"Content-Length: 41\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n" + GET % b"other.test" + b"\r\n"
    assert talk(jail, f"s.sendall({data!r})").refused == [("network", "connect", "a.test:80")]
    assert [visit.data for visit in server.seen()] == [b""]


def test_uploads_share_one_connection_and_arrive_whole(jail: Jail, site: Site) -> None:
    body = GET % b"other.test" + b"\r\n" + os.urandom(500_000)
    large = os.urandom(8_000_000)
    (jail.work / "body").write_bytes(body)
    (jail.work / "large").write_bytes(large)
    ways = [["--data-binary", "@body"], ["-T", "large"], ["-T", "large", "-H", "Transfer-Encoding: chunked"], []]
    words = [word for way in ways for word in (*way, "-w", "%{num_connects}\n", "a.test/x", "--next")]
    small, big = (hashlib.sha256(data).hexdigest() for data in (body, large))
    expected = f"POST /x {small}\n1\nPUT /x {big}\n0\nPUT /x {big}\n0\nGET /x\n0\n"
    assert curl(jail, *words[:-1], options=allow("a.test")).clean() == expected


@pytest.mark.parametrize(
    "opening",
    [
        FIRST_REQUESTS["plain"] + FIRST_REQUESTS["declined upgrade"] + b"\x82\xff",
        b"CONNECT a.test:22 HTTP/1.1\r\n\r\nSSH-2.0-x\r\n",
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    ],
    ids=["websocket", "tunnel", "h2c"],
)
def test_another_protocol_goes_on_unchanged(jail: Jail, serve: Callable[..., Server], opening: bytes) -> None:
    def echo(visit: Visit) -> None:
        visit.read()
        visit.socket.sendall(visit.data)

    serve(port=80, handler=echo)
    source = f"data = {opening!r} + os.urandom(1_000_000); s.sendall(data); s.shutdown(1); assert read() == data"
    talk(jail, source).clean()
