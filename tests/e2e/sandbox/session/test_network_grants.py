"""Ports and hosts that a session is given while it runs, and their record."""

import json
import socket
import subprocess
from pathlib import Path

import pytest
from harness import TIMEOUT, wait_for
from servers import FAR, FAR_IPV6, FAR_PRIVATE, allow, needs_ipv6, network, sink

ECHO = """import os, socket, sys
family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
server = socket.create_server((sys.argv[1], int(sys.argv[2])), family=family)
if os.fork() == 0:
    os.closerange(0, 3)
    while True:
        with server.accept()[0] as client:
            client.sendall(client.recv(99).upper())
"""


def listen(session, port, address="127.0.0.1", options=()):
    assert session.run("python3", "-c", ECHO, address, port, options=options)["exit_code"] == 0


def echo(port):
    with socket.create_connection(("127.0.0.1", port), TIMEOUT) as client:
        client.sendall(b"ping")
        return client.recv(99)


def get(session, url, **settings):
    return session.run("curl", "-qsg", "--max-time", TIMEOUT // 2, url, **settings)


def refusal(session, verb, argument):
    done = session.jail.cli("session", verb, session.name, argument)
    assert done.returncode != 0
    return done.stderr


def has_gateway(session):
    return (
        subprocess.run(["pgrep", "-P", str(session.pid), "-x", "tooljail-gatewa"], capture_output=True).returncode == 0
    )


def audit_file(session):
    return session.jail.home / ".local/state/tooljail/sessions/audit.jsonl"


@pytest.mark.parametrize("address", ["127.0.0.1", pytest.param("::1", marks=needs_ipv6)])
def test_a_port_is_published_before_the_gateway_runs_and_after(session, address):
    listen(session, 7000, address)
    listen(session, 7001, address)
    assert session.python(f"import socket; socket.create_connection(({address!r}, 7000)).send(b'x')")["exit_code"] == 0
    first = session.ask("publish", "7000")
    assert not has_gateway(session)
    assert echo(first["host_port"]) == b"PING" and has_gateway(session)
    with pytest.raises(ConnectionRefusedError):
        echo(7101)
    second = session.ask("publish", "7101:7001")
    assert (second, echo(7101)) == ({"port": 7001, "host_port": 7101}, b"PING")
    assert session.ask("publish", "7000") == first
    assert json.loads(session.jail.cli("session", "list", "--json").stdout)["ports"] == [first, second]
    session.stop()
    with pytest.raises(ConnectionRefusedError):
        echo(7101)


def test_a_port_is_published_beside_the_policys_and_waits_for_its_server(session):
    listen(session, 7000, options=["--publish", "7000", *allow("a.test", "localhost:7005")])
    assert echo(7000) == b"PING" and session.ask("publish", "7000")["host_port"] == 7000
    port = session.ask("publish", "7001")["host_port"]
    with pytest.raises(ConnectionResetError):
        echo(port)
    listen(session, 7001)
    assert echo(port) == b"PING"
    assert "network.allow takes port 7005" in refusal(session, "publish", "7005")
    assert "published already, at 127.0.0.1:7000" in refusal(session, "publish", "7002:7000")
    assert "Address already in use" in refusal(session, "publish", "7000:7003")
    assert "port 7001 is published" in refusal(session, "allow", "localhost:7001")
    assert session.stop()["result"]["notices"] == []


@pytest.mark.parametrize(
    "rule, host, address",
    [
        ("a.test:7000", "a.test", FAR),
        ("*.b.test:7000", "x.b.test", FAR),
        ("203.0.113.2/31:7000", FAR, FAR),
        ("localhost:7000", "127.0.0.1", "127.0.0.1"),
        pytest.param(f"[{FAR_IPV6}]:7000", f"[{FAR_IPV6}]", FAR_IPV6, marks=needs_ipv6),
    ],
)
def test_what_was_refused_a_moment_ago_works_once_it_is_allowed(session, serve, rule, host, address):
    server, other = serve(address, 7000), serve(address, 7001)
    assert get(session, "elsewhere.test")["exit_code"] == 6
    (violation,) = get(session, f"{host}:7000")["violations"]
    assert violation["hint"].startswith("allow it with tooljail session allow s ") and server.seen() == []
    assert session.ask("allow", rule) == {"rule": rule}
    result = get(session, f"{host}:7000")
    assert (result.out, result["violations"], result["notices"]) == ("hello\n", [], [])
    assert [violation["target"] for violation in get(session, f"{host}:7001")["violations"]] == [f"{host}:7001"]
    assert other.seen() == []


def test_rules_add_up_on_one_port_and_leave_an_open_connection_alone(session, serve):
    server, held = serve(port=80), serve(port=7000, handler=sink)
    script = "exec 3<>/dev/tcp/a.test/7000; touch open; read line; echo still >&3"
    holder = session.start("bash", "-c", script, options=allow("a.test:7000"), stdin=subprocess.PIPE)
    wait_for((session.jail.work / "open").exists, "the connection")
    for rule, host in ("a.test", "a.test"), ("*.b.test", "x.b.test"), ("other.test", "other.test"):
        assert get(session, host).out == ""
        session.ask("allow", rule)
        assert get(session, host).out == "hello\n"
    session.ask("allow", "*.b.test:7000")
    assert get(session, "a.test").out == "hello\n" and len(server.seen()) == 4
    holder.communicate("\n", timeout=TIMEOUT)
    assert [visit.data for visit in held.seen()] == [b"still\n"]


def test_a_rule_for_a_gateway_that_has_not_started_and_a_closed_port(session, serve):
    serve(port=80)
    session.run("true")
    session.ask("allow", "a.test:80-81")
    assert not has_gateway(session)
    assert get(session, "a.test").out == "hello\n"
    assert get(session, "a.test:81")["exit_code"] == 7


def test_deny_the_guard_and_http_rules_still_hold(session, serve):
    server, private = serve(port=80), serve(FAR_PRIVATE, 80)
    rules = [{"host": "a.test", "methods": ["GET"], "paths": ["/open"]}]
    session.run("true", policy=network(deny=["x.b.test"], http=rules))
    assert "deny beats allow" in refusal(session, "allow", "x.b.test")
    session.ask("allow", "*")
    for url, rule in ("x.b.test", "network.deny"), ("private.test", "network.allow"), ("a.test/shut", "network.http"):
        assert [violation["rule"] for violation in get(session, url)["violations"]] == [rule]
    assert all(not visit.data for visit in server.seen())
    assert private.seen() == []
    assert get(session, "a.test/open").out == "hello\n"
    session.ask("allow", FAR_PRIVATE)
    assert get(session, "private.test").out == "hello\n"


def test_a_rule_that_cannot_be_added_says_why_and_changes_nothing(session):
    listen(session, 7000)
    assert "a process of the session has that port" in refusal(session, "allow", "localhost:6999-7000")
    assert "more than 512 sockets" in refusal(session, "allow", "a.test:1-65535")
    assert "'a b'" in refusal(session, "allow", "a b")
    listen(session, 6999)
    assert not audit_file(session).exists() and session.ask("logs")["events"] == []


def test_a_rule_with_many_ports_reaches_a_running_gateway(session, serve):
    serve(port=7499)
    assert get(session, "a.test:7499")["exit_code"] == 6
    session.ask("allow", "a.test:7000-7499")
    assert get(session, "a.test:7499").out == "hello\n"


def test_each_is_on_record_and_nothing_is_granted_without_one(session, serve):
    server = serve(port=80)
    id = session.run("true")["session"]["id"]
    audit_file(session).mkdir()
    assert "audit.jsonl" in refusal(session, "allow", "a.test")
    assert "audit.jsonl" in refusal(session, "publish", "7100:7000")
    assert get(session, "a.test")["exit_code"] == 6 and server.seen() == []
    with pytest.raises(ConnectionRefusedError):
        echo(7100)

    audit_file(session).rmdir()
    for _ in range(2):
        session.ask("allow", "A.test")
        session.ask("publish", "7100:7000")
    assert get(session, "a.test").out == "hello\n"
    lines = [json.loads(line) for line in audit_file(session).read_text().splitlines()]
    for events in lines, session.ask("logs")["events"]:
        assert [(event["id"], event["name"], event["type"]) for event in events] == [
            (id, "s", "allow"),
            (id, "s", "publish"),
        ]
        assert (events[0]["rule"], events[1]["port"], events[1]["host_port"]) == ("a.test", 7000, 7100)
        assert events[0]["uid"] == Path(audit_file(session)).stat().st_uid
