"""Under inspection, and in a recording, a connection ends as the host or the tool ended it."""

import json
import socket

import pytest
from harness import wait_for
from servers import curl, network, notices, reset

INSPECTED = network(allow="a.test", http=[{"host": "a.test", "upgrade": True}])
OK = b"HTTP/1.1 200 OK\r\n"
ANSWERS = {
    "nothing": b"",
    "unframed": OK + b"\r\npart",
    "length": OK + b"Content-Length: 9\r\n\r\npart",
    "chunked": OK + b"Transfer-Encoding: chunked\r\n\r\n4\r\npart\r\n",
}


def answering(answer, resets, context=None):
    def handler(visit):
        visit.socket.setsockopt(socket.SOL_TCP, socket.TCP_NODELAY, 1)  # or the reset may overtake the answer
        if context:
            visit.socket = context.wrap_socket(visit.socket, server_side=True)
        visit.read(until=b"\r\n\r\n")
        visit.socket.sendall(answer)
        if resets:
            reset(visit.socket)

    return handler


@pytest.mark.parametrize("resets", [True, False], ids=["reset", "closed"])
@pytest.mark.parametrize("answer", ANSWERS)
def test_curl_ends_as_it_does_outside_also_in_a_recording_and_its_replay(jail, serve, answer, resets):
    server = serve(port=80, handler=answering(ANSWERS[answer], resets))
    script, har = "curl -qs a.test || echo $?", jail.outside / "har"
    outside = jail.host(script)
    assert outside.endswith("56\n") == resets
    for options in ([], ["--record", har], ["--replay", har]):
        assert jail.sh(script, policy=INSPECTED, options=options).clean() == outside, options
    (response,) = (entry["response"] for entry in json.loads(har.read_text())["log"]["entries"])
    assert response.get("_cut", False) == (resets or answer != "unframed") and response.get("_reset", False) == resets
    assert len(server.seen()) == 3


def test_a_reset_under_tls_stays_one(jail, serve, site):
    serve(port=8443, handler=answering(ANSWERS["unframed"], True, site.context))
    policy, har = site.policy({"host": "a.test"}, allow=["a.test:8443"]), jail.outside / "har"
    for options in (["--record", har], ["--replay", har]):
        result = curl(jail, "https://a.test:8443", policy=policy, options=options)
        assert (result.status, result.out) == (56, "part")


SWITCH = b"HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n"
TUNNEL = r"""import socket, struct
s = socket.create_connection(("a.test", 80))
s.sendall(b"GET / HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n")
while not s.recv(999).endswith(b"\r\n\r\n"): pass
s.sendall(b"ping")
"""


def test_a_hosts_reset_passes_through_an_upgraded_connection(jail, serve):
    def handler(visit):
        answering(SWITCH, True)(visit)
        visit.read(until=b"ping")
        visit.socket.sendall(b"pong")

    serve(port=80, handler=handler)
    result = jail.python(TUNNEL + "print(s.recv(4)); s.recv(1)", policy=INSPECTED)
    assert result.out == "b'pong'\n" and "ConnectionResetError" in result.err


@pytest.mark.parametrize("resets", [True, False])
def test_the_tools_end_passes_through_an_upgraded_connection(jail, serve, resets):
    server = serve(port=80, handler=lambda visit: (answering(SWITCH, False)(visit), visit.read()))
    ending = f"s.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack('ii', {resets}, 0)); s.close()"
    jail.python(TUNNEL + ending, policy=INSPECTED).clean()
    assert [(v.data[-4:], v.end) for v in server.seen()] == [(b"ping", "reset" if resets else "closed")]


def test_the_reset_of_an_idle_connection_stays_one(jail, serve):
    def handler(visit):
        answering(OK + b"Content-Length: 0\r\n\r\n", True)(visit)
        wait_for((jail.work / "answered").exists, "the tool")

    serve(port=80, handler=handler)
    source = r"""import socket
s = socket.create_connection(("a.test", 80)); s.sendall(b"GET / HTTP/1.1\r\nHost: a.test\r\n\r\n")
s.recv(999); open("answered", "w"); s.recv(1)"""
    assert "ConnectionResetError" in jail.python(source, policy=INSPECTED).err


@pytest.mark.parametrize("answer", [OK, b""])
def test_a_host_that_speaks_no_tls_fails_the_client(jail, serve, answer):
    serve(port=443, handler=lambda visit: visit.socket.recv(9999) and visit.socket.sendall(answer))
    result = curl(jail, "https://a.test", policy=INSPECTED)
    assert result.status == 56 and "TLS with the host failed" in notices(result, "connect_failed")[0]


def test_a_502_of_the_gateways_own_is_said(jail, serve):
    serve(port=80, handler=answering(OK + b"Content-Length: 1\r\nContent-Length: 1\r\n\r\nx", False))
    result = curl(jail, "a.test", policy=INSPECTED)
    assert "could not pass on" in result.out and "malformed" in notices(result, "connect_failed")[0]
