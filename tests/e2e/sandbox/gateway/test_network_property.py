"""Random exchanges, direct and through the gateway: both ends see the same, or the result says why not.

For more of them: tests/e2e/run BUILD_DIR user sandbox/gateway/test_network_property.py --seeds FIRST-LAST
"""

import contextlib
import json
import random
import select
import shlex
import shutil
import socket
import ssl
import time

import pytest
from harness import PROJECT, TIMEOUT, wait_for
from network_client import digest, part_size, request_of
from servers import FAR, Server, notices, reset

FIRST_PORT, CASES = 7000, 24
ROUTES = {"plain": {}, "inspected": {"http": [{"host": "a.test"}]}, "slowed": {"latency": "4ms", "bandwidth": "64MiB"}}
# What a client can do with each server, such that a direct connection always ends the same way.
SERVERS = {
    "refuses": ["waits"],
    "answers": ["waits", "half-closes"],
    "reads slowly": ["waits", "half-closes", "leaves"],
    "answers first": ["waits"],
    "half-closes": ["waits"],
    "resets": ["waits", "half-closes"],
    "closes early": ["waits", "half-closes"],
    "stalls": ["waits", "resets"],
    "stops reading": ["leaves"],
}


def pytest_generate_tests(metafunc):
    first, last = map(int, metafunc.config.getoption("seeds").split("-"))
    later = [pytest.param(seed, marks=pytest.mark.long) for seed in range(first + 1, last + 1)]
    metafunc.parametrize("seed", [first, *later])


def make_case(chance, port):
    server = chance.choice(list(SERVERS))
    case = {
        "port": port,
        "server": server,
        "client": chance.choice(SERVERS[server]),
        "up": chance.choice([0, 1, 3000, 70_000, 900_000]),
        "down": chance.choice([1, 3000, 70_000, 900_000]),
        "framing": chance.choice(["length", "chunked", "none"]),
        "cut": chance.choice([0, 0.5, 1]),
    }
    case["tls"] = case["client"] != "half-closes" and server != "half-closes" and chance.random() < 0.4
    if server in ("answers first", "stalls"):
        case["down"] = min(case["down"], 3000)
    if server == "stalls" and case["client"] == "resets":
        case["cut"] = 0.5
    if server == "stops reading":
        case["up"] = chance.choice([900_000, 30_000_000])
    return case


def response_of(case, whole):
    """The head, and all of the body or a part."""
    body = random.Random(-case["port"]).randbytes(case["down"])
    part = body if whole else body[: part_size(case)]
    head = b"HTTP/1.1 200 OK\r\nConnection: close\r\n"
    if not whole and not case["cut"]:
        return b""
    if case["framing"] == "chunked":
        end = b"\r\n0\r\n\r\n" if whole else b""
        return head + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n" % len(body) + part + end
    return head + (b"Content-Length: %d\r\n\r\n" % len(body) if case["framing"] == "length" else b"\r\n") + part


def read_request(visit, case, pause=0):
    visit.read(until=b"\r\n\r\n")
    while len(visit.data.partition(b"\r\n\r\n")[2]) < case["up"] and (more := visit.socket.recv(1 << 16)):
        visit.data += more
        time.sleep(pause * len(more))


def await_acknowledgement(connection):
    """A reset drops what has not been sent."""
    wait_for(lambda: not connection.getsockopt(socket.SOL_TCP, socket.TCP_INFO, 148)[144:].strip(b"\0"), "the client")
    time.sleep(0.05)


def play(visit, case, context):
    if case["tls"]:
        visit.socket = context.wrap_socket(visit.socket, server_side=True, suppress_ragged_eofs=False)
    server, connection = case["server"], visit.socket
    if server == "stops reading":
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)  # or its kernel may take it all
        visit.read(until=b"\r\n\r\n")
        select.select([connection], [], [], TIMEOUT)  # With nothing unread yet, its close would be no reset.
        time.sleep(0.3)
        return
    if server in ("answers first", "half-closes"):
        visit.read(until=b"\r\n\r\n")
        connection.sendall(response_of(case, True) if server == "answers first" else b"")
    if server == "half-closes":
        connection.shutdown(socket.SHUT_WR)
    read_request(visit, case, pause=0 if server == "answers" else 4e-7)
    if server in ("answers", "reads slowly") and case["client"] != "leaves":
        connection.sendall(response_of(case, True))
    if server in ("resets", "closes early", "stalls"):
        connection.sendall(response_of(case, False))
    if server == "stalls":
        visit.read()
    elif server == "resets":
        await_acknowledgement(connection)
        reset(connection)
    elif case["tls"]:
        with contextlib.suppress(OSError):
            connection.unwrap()


@contextlib.contextmanager
def serving(cases, context):
    with contextlib.ExitStack() as stack:
        servers = {}
        for case in cases:
            if case["server"] != "refuses":
                servers[case["port"]] = Server(FAR, case["port"], lambda visit, case=case: play(visit, case, context))
                stack.callback(servers[case["port"]].stop)
        yield servers
        wait_for(lambda: all(s.visits and all(v.end for v in s.visits) for s in servers.values()), "the servers")


def views_of(cases, servers, output):
    """What the client saw of each case, and what its server did."""
    views = []
    for case, client in zip(cases, json.loads(output), strict=True):
        visits = servers[case["port"]].visits if case["port"] in servers else []
        bodies = [digest(visit.data.partition(b"\r\n\r\n")[2]) for visit in visits]
        views.append({"client": client, "bodies": None if case["server"] == "stops reading" else bodies})
        if case["client"] == "resets":
            views[-1]["ends"] = [visit.end for visit in visits]
    return views


def test_the_gateway_is_a_direct_connection_or_says_why_not(jail, pki, seed):
    chance = random.Random(seed)
    cases = [make_case(chance, FIRST_PORT + number) for number in range(CASES)]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pki.certificate, pki.key)
    context.num_tickets = 0  # unread, they would make a reset of the client's close
    shutil.copy(PROJECT / "tests/e2e/helpers/network_client.py", jail.work)
    command = ["python3", "network_client.py", json.dumps(cases), shutil.copy(pki.ca, jail.work)]
    with serving(cases, context) as servers:
        output = jail.host(shlex.join(map(str, command)))
    direct = views_of(cases, servers, output)
    for case, view in zip(cases, direct, strict=True):
        assert not view["bodies"] or view["bodies"] == [digest(request_of(case).partition(b"\r\n\r\n")[2])], case

    for route, keys in ROUTES.items():
        network = {"allow": f"a.test:{FIRST_PORT}-{FIRST_PORT + CASES}", **keys}
        if route == "inspected":
            network["ca_file"] = pki.ca
        with serving(cases, context) as servers:
            result = jail.run(*command, policy=json.dumps({"network": network}))
            assert result["exit_code"] == 0, (route, result.err)
        check(cases, direct, views_of(cases, servers, result.out), result, route)


def check(cases, direct, jailed, result, route):
    def ports_in(kind):
        return {case["port"] for case in cases if any(f":{case['port']}" in text for text in notices(result, kind))}

    lost = ports_in("not_delivered")
    assert ports_in("connect_failed") == {case["port"] for case in cases if case["server"] == "refuses"}, route
    assert lost <= {case["port"] for case in cases if case["server"] == "stops reading"}, (route, result["notices"])
    for case, outside, inside in zip(cases, direct, jailed, strict=True):
        if case["server"] == "stops reading":
            # How much fits in the buffers is chance. But if the client was not told, the result tells.
            assert inside["client"] == "could not send" or case["port"] in lost, (route, case)
        else:
            assert inside == outside, (route, case)
    assert result["violations"] == [] and (result.status == 0 or lost), (route, result)
