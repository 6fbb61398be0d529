"""The way out: `bandwidth`, `latency`, `max_upload` and `proxy`. Times have lower bounds only."""

import hashlib
import random
import socket
import struct

import pytest
from servers import FAR, FAR_PRIVATE, curl, http, network, sink

NOISE = random.Random(2).randbytes(1 << 20)
PROXY = "http://127.0.0.1:3128"
PRELUDE = """
import hashlib, random, socket, threading, time
NOISE = random.Random(2).randbytes(1 << 20)
def connect():
    return socket.create_connection(("127.0.0.1", 7000))
def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))
"""


def client(jail, source, **keys):
    return jail.python(PRELUDE + source, policy=network(allow="127.0.0.1:7000", **keys))


def echo(visit):
    while data := visit.socket.recv(1 << 16):
        visit.socket.sendall(data)


@pytest.mark.parametrize("up", [True, False])
def test_connections_share_the_bandwidth_and_lose_nothing(jail, serve, up):
    server = serve("127.0.0.1", 7000, sink if up else lambda visit: visit.socket.sendall(NOISE))
    source = f"""
def transfer():
    with connect() as connection:
        connection.sendall(NOISE if {up} else b"")
        connection.shutdown(socket.SHUT_WR)
        intact.append(read_all(connection) == (b"" if {up} else NOISE))
intact, threads, start = [], [threading.Thread(target=transfer) for _ in range(2)], time.monotonic()
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(intact, time.monotonic() - start >= 0.5)
"""
    assert client(jail, source, bandwidth="4MiB", latency="10ms").clean() == "[True, True] True\n"
    assert [visit.data == NOISE for visit in server.seen()] == [up, up]


def test_latency_delays_every_round_trip(jail, serve):
    serve("127.0.0.1", 7000, echo)
    source = """
connection = connect()
for byte in (b"a", b"b", b"c"):
    start = time.monotonic()
    connection.sendall(byte)
    print(connection.recv(1).decode(), time.monotonic() - start >= 0.1)
"""
    assert client(jail, source, latency="100ms").clean() == "a True\nb True\nc True\n"


def test_a_delayed_reset_follows_what_was_sent_before_it(jail, serve):
    def answer_and_reset(visit):
        visit.read(until=b"?")
        visit.socket.sendall(b"last words")
        visit.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    serve("127.0.0.1", 7000, answer_and_reset)
    result = client(jail, "c = connect(); c.send(b'?'); print(c.recv(99)); c.recv(1)", latency="100ms")
    assert result.out == "b'last words'\n" and "ConnectionResetError" in result.err


def test_a_slow_link_still_screens_the_host(jail, serve):
    server = serve(port=80)
    policy = network(allow="a.test", latency="5ms", bandwidth="2KiB")
    assert curl(jail, "a.test", policy=policy).clean() == "hello\n"
    assert curl(jail, "a.test", "-H", "Host: b.test", policy=policy).refused == [("network", "connect", "b.test:80")]
    assert [bool(visit.data) for visit in server.seen()] == [True, False]


def test_max_upload_holds_over_all_connections(jail, serve):
    server = serve("127.0.0.1", 7000, lambda visit: visit.read() or visit.socket.sendall(NOISE))
    source = """
for size in (600, 400, 1):
    connection = connect()
    connection.sendall(NOISE[:size])
    connection.shutdown(socket.SHUT_WR)
    print(hashlib.sha256(read_all(connection)).hexdigest())
"""
    result = client(jail, source, max_upload=1000)
    assert result.out.split() == [hashlib.sha256(NOISE).hexdigest()] * 2 and result.status == 1
    assert result.refused == [("network", "upload", "127.0.0.1:7000")]
    assert result["violations"][0]["rule"] == "network.max_upload"
    assert sum(len(visit.data) for visit in server.seen()) == result["usage"]["net_sent_bytes"] == 1000


def tunnel(visit):
    """A proxy that plays the far host itself."""
    visit.read(until=b"\r\n\r\n")
    visit.request, visit.data = visit.data.decode(), bytearray()
    visit.socket.sendall(b"HTTP/1.1 200 Connection established\r\nVia: test\r\n\r\n")
    http(visit)


@pytest.mark.parametrize(
    "host, keys, asked",
    [
        ("a.test", {}, "a.test:80"),
        (FAR, {"proxy": "http://localhost:3128"}, f"{FAR}:80"),
        ("pinned.test", {"hosts": {"pinned.test": FAR}}, f"{FAR}:80"),
        ("only-the-proxy-knows.test", {}, "only-the-proxy-knows.test:80"),
    ],
)
def test_connections_go_through_the_proxy(jail, serve, host, keys, asked):
    proxy, server = serve("127.0.0.1", 3128, tunnel), serve(port=80)
    assert curl(jail, host, policy=network(**{"allow": host, "proxy": PROXY, **keys})).clean() == "hello\n"
    assert [visit.request for visit in proxy.seen()] == [f"CONNECT {asked} HTTP/1.1\r\nHost: {asked}\r\n\r\n"]
    assert server.seen() == []


def test_a_server_that_speaks_first_is_heard_through_the_proxy(jail, serve):
    serve("127.0.0.1", 3128, lambda visit: visit.read(b"\r\n\r\n") and visit.socket.send(b"HTTP/1.0 200 OK\n\nSSH-2.0"))
    source = "import socket; print(socket.create_connection(('a.test', 22)).recv(99))"
    assert jail.python(source, policy=network(allow="a.test:22", proxy=PROXY)).clean() == "b'SSH-2.0'\n"


def test_the_proxy_opens_nothing_that_the_policy_refuses(jail, serve):
    proxy = serve("127.0.0.1", 3128, tunnel)
    serve(FAR_PRIVATE, 80)
    policy = network(allow=["private.test", "mixed.test"], proxy=PROXY)
    for target in ("private.test:80", "mixed.test:80", "127.0.0.1:3128"):
        assert curl(jail, target, policy=policy).refused == [("network", "connect", target)]
    assert curl(jail, FAR_PRIVATE, policy=network(allow=FAR_PRIVATE, proxy=PROXY)).clean() == "hello\n"
    assert proxy.seen() == []


@pytest.mark.parametrize(
    "answer, hint",
    [
        (b"HTTP/1.1 403 Not you\r\n\r\n", "answered HTTP/1.1 403 Not you"),
        (b"HTTP/1.1 2000\r\n\r\n", "answered HTTP/1.1 2000"),
        (b"HTTP/1.1 200 OK\r\n", "hung up"),
        (b"x" * 9000, "sent too long an answer"),
        (None, "cannot be reached"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_proxy_that_fails_is_named_and_not_bypassed(jail, serve, answer, hint):
    server = serve(port=80)
    if answer:
        serve("127.0.0.1", 3128, lambda visit: visit.read(b"\r\n\r\n") and visit.socket.sendall(answer))
    result = curl(jail, "a.test", policy=network(allow="a.test", proxy=PROXY))
    assert [(v["rule"], v["hint"]) for v in result["violations"]] == [("network.proxy", f"the proxy {hint}")]
    assert server.seen() == []


@pytest.mark.parametrize(
    "keys, cause",
    [
        ({"proxy": "http://ada:hunter2@proxy.test"}, "user name or password"),
        ({"proxy": "https://proxy.test"}, "not a proxy's URL"),
        ({"proxy": "http://*.test"}, "not a proxy's URL"),
        ({"bandwidth": 0}, "too small"),
        ({"latency": "soon"}, "network.latency"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(jail, keys, cause):
    result = jail.run("true", policy=network(**keys))
    assert result.status == 125 and cause in result["error"] and "hunter2" not in result["error"]


def test_the_settings_survive_check(jail):
    keys = {"proxy": "http://[2001:db8::2]:8080", "bandwidth": "5MiB", "latency": "50ms", "max_upload": "1KiB"}
    printed = jail.cli("check", "--json", jail.policy(network(**keys))[1]).stdout
    assert all(f'"{key}":"{value}"' in printed for key, value in keys.items())
