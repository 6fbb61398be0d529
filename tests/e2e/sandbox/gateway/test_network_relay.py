"""An allowed connection behaves as a direct one would, in both directions, and only for the host that it names."""

import hashlib
import json
import os
import socket
import ssl
import struct

import pytest
from harness import TIMEOUT, wait_for
from servers import FAR, allow, curl, http, network, sink, talk


def test_the_server_may_speak_first(jail, serve):
    serve(port=80, handler=lambda visit: visit.socket.sendall(b"220 ready"))
    assert talk(jail, "print(read().decode())").clean() == "220 ready\n"


def test_a_bare_word_is_not_held_back(jail, serve):
    serve(port=80, handler=lambda visit: visit.read(until=b"PING") and visit.socket.sendall(b"PONG"))
    assert talk(jail, "s.send(b'PING'); print(read().decode())").clean() == "PONG\n"


def test_half_close_large_streams_and_their_count(jail, serve):
    def echo_at_the_end(visit):
        visit.read()
        visit.socket.sendall(visit.data + b"!")

    serve(port=80, handler=echo_at_the_end)
    source = "data = b'\\0' + os.urandom(20_000_000); s.sendall(data); s.shutdown(1); print(read() == data + b'!')"
    result = talk(jail, source, options=["--log", jail.outside / "log"])
    assert result.clean() == "True\n"
    assert (result["usage"]["net_sent_bytes"], result["usage"]["net_received_bytes"]) == (20_000_001, 20_000_002)
    events = [json.loads(line) for line in (jail.outside / "log").read_text().splitlines()]
    assert [(e["target"], e["address"]) for e in events if e["type"] == "connection"] == [("a.test:80", FAR)]


def test_the_server_may_close_its_half_first(jail, serve):
    server = serve(port=80, handler=lambda visit: (visit.socket.shutdown(socket.SHUT_WR), visit.read()))
    talk(jail, "assert read() == b''; s.sendall(b'after')").clean()
    assert [(visit.data, visit.end) for visit in server.seen()] == [(b"after", "closed")]


@pytest.mark.parametrize("size", [1, 5_000_000])
def test_what_is_sent_just_before_the_tool_exits_arrives(jail, serve, size):
    server = serve(port=80, handler=sink)
    data = b"\0" + os.urandom(size)
    (jail.work / "data").write_bytes(data)
    talk(jail, "s.sendall(open('data', 'rb').read()); os._exit(0)").clean()
    assert [(hashlib.sha256(v.data).digest(), v.end) for v in server.seen()] == [
        (hashlib.sha256(data).digest(), "closed")
    ]


def test_a_reset_arrives_as_a_reset_after_the_data(jail, serve):
    def answer_and_reset(visit):
        visit.read(until=b"\n")
        visit.socket.sendall(b"partial")
        visit.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    serve(port=80, handler=answer_and_reset)
    result = talk(jail, "s.send(b'go\\n'); print(s.recv(7).decode()); s.recv(1)")
    assert result.out == "partial\n" and "ConnectionResetError" in result.err


def test_urgent_data_does_not_stall_the_stream(jail, serve):
    serve(port=80, handler=lambda visit: visit.read(until=b"after") and visit.socket.sendall(b"got it"))
    source = "s.send(b'x\\n'); time.sleep(.2); s.send(b'!', socket.MSG_OOB); s.send(b'after'); print(read().decode())"
    assert talk(jail, source).clean() == "got it\n"


def test_connections_past_the_limit_wait_their_turn(jail, serve):
    server = serve(port=80, handler=lambda visit: (visit.read(), visit.socket.sendall(visit.data)))
    jail.prefix = ["prlimit", "--nofile=256"]  # leaves the gateway room for about 30
    source = """
many = [s] + [socket.create_connection(("a.test", 80)) for _ in range(199)]
for number, s in enumerate(many):
    s.sendall(b"%d\\n" % number * 20000), s.shutdown(1)
    assert read() == b"%d\\n" % number * 20000"""
    talk(jail, source).clean()
    assert len(server.seen()) == 200


def test_a_host_header_must_name_the_host_connected_to(jail, serve):
    server = serve(port=80)
    result = curl(jail, "-H", "Host: other.test", "a.test", options=allow("a.test"))
    assert result.refused == [("network", "connect", "other.test:80")]
    assert [visit.data for visit in server.seen()] == [b""]
    assert curl(jail, "-H", "Host: A.test.:80", "a.test", options=allow("a.test")).clean() == "hello\n"


def test_a_denied_name_is_not_served_by_address(jail, serve):
    server = serve(port=80)
    policy = network(allow=FAR, deny="no.b.test")
    result = curl(jail, "-H", "Host: no.b.test", FAR, policy=policy)
    assert [(v["target"], v["rule"]) for v in result["violations"]] == [("no.b.test:80", "network.deny")]
    assert [visit.data for visit in server.seen()] == [b""]
    assert curl(jail, "-H", "Host: other.test", FAR, policy=policy).clean() == "hello\n"


def test_tls_passes_untouched_but_only_with_the_right_server_name(jail, serve):
    jail.host(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
        " -subj /CN=test -addext subjectAltName=DNS:a.test,DNS:other.test"
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(jail.work / "cert", jail.work / "key")
    names = []
    context.sni_callback = lambda _socket, name, _context: names.append(name)

    def https(visit):
        visit.socket = context.wrap_socket(visit.socket, server_side=True)
        http(visit)

    server = serve(port=443, handler=https)
    common = ["--cacert", "cert", "--connect-to", "::a.test:"]
    assert curl(jail, *common, "https://a.test", options=allow("a.test")).clean() == "hello\n"
    result = curl(jail, *common, "https://other.test", options=allow("a.test"))
    assert result.refused == [("network", "connect", "other.test:443")]
    assert len(server.seen()) == 2 and names == ["a.test"]


def request_for(name):
    return b"GET / HTTP/1.1\r\nX-Padding: %s\r\nHost: %s\r\n\r\n" % (b"x" * 5000, name.encode())


def hello_for(name):
    """OpenSSL's ClientHello, cut into records of seven bytes."""
    sent = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    message = sent.read()[5:]
    pieces = [message[at : at + 7] for at in range(0, len(message), 7)]
    return b"".join(b"\x16\3\1\0" + bytes([len(piece)]) + piece for piece in pieces)


@pytest.mark.parametrize("make", [request_for, hello_for])
def test_cutting_the_first_bytes_into_pieces_does_not_hide_the_host(jail, serve, make):
    server = serve(port=80, handler=sink)
    source = """data = open("data", "rb").read()
for at in [*range(20), *range(20, len(data), 61)]:
    s.send(data[at : at + (1 if at < 20 else 61)]), time.sleep(.003)"""
    honest, other = make("a.test"), make("other.test")
    (jail.work / "data").write_bytes(honest)
    talk(jail, source).clean()
    (jail.work / "data").write_bytes(other)
    assert talk(jail, source).refused == [("network", "connect", "other.test:80")]
    first, second = server.seen()
    assert first.data == honest and len(second.data) < len("GET / HTTP/") and second.end == "reset"


def test_a_request_that_never_ends_is_not_passed_on(jail, serve):
    server = serve(port=80, handler=sink)
    result = talk(jail, r"s.send(b'GET / HTTP/1.1\r\nHost: other.test')")
    assert result.refused == [("network", "connect", "a.test:80")]
    assert [visit.data for visit in server.seen()] == [b""]


@pytest.mark.parametrize("address, family", [("127.0.0.1", "AF_INET"), ("0.0.0.0", "AF_INET"), ("::1", "AF_INET6")])
def test_a_published_port_is_on_the_hosts_loopback_alone(jail, address, family):
    if family == "AF_INET6" and not os.path.exists("/proc/net/if_inet6"):
        pytest.skip("this kernel has no IPv6")
    source = f"""import socket
servers = [socket.create_server(("{address}", port), family=socket.{family}) for port in (8090, 8091)]
open("ready", "w")
client = servers[0].accept()[0]
client.sendall(client.makefile("rb").read().upper() * 100_000)"""
    runner = jail.start("run", "--json", *jail.policy(network(publish=[8090, 8090])), "--", "python3", "-c", source)
    wait_for((jail.work / "ready").exists, "the tool's server")
    for closed in [("127.0.0.1", 8091), ("127.0.0.2", 8090)]:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(closed)
    with socket.create_connection(("127.0.0.1", 8090), TIMEOUT) as client:
        client.sendall(b"hello")
        client.shutdown(socket.SHUT_WR)
        assert client.makefile("rb").read() == b"HELLO" * 100_000
    result = json.loads(runner.communicate(timeout=TIMEOUT)[0])
    assert (runner.returncode, result["violations"], result["usage"]["net_sent_bytes"]) == (0, [], 500_000)


def test_a_published_port_that_is_in_use_refuses_the_call(jail, serve):
    port = serve("127.0.0.1").port
    result = jail.run("touch", "ran", policy=network(publish=port))
    assert result.status == 125 and f"127.0.0.1:{port}" in json.dumps(result["error"])
    assert not (jail.work / "ran").exists()
