"""What a jail can reach, and what the log says of the rest. Each refusal is also judged at the server."""

import json
import socket

import pytest
from harness import Jail
from servers import FAR, FAR_IPV6, FAR_PRIVATE, FAR_TOO, OWN, allow, bound, curl, needs_ipv6, network

CLIENTS = {
    "curl": ["curl", "-qsS", "http://a.test/"],
    "node": ["node", "-e", "fetch('http://a.test/').then(r => r.text()).then(t => process.stdout.write(t))"],
    "python": [
        "python3",
        "-c",
        "import urllib.request as u; print(u.urlopen('http://a.test/').read().decode(), end='')",
    ],
    "bash": ["bash", "-ec", r"exec 3<>/dev/tcp/a.test/80; printf 'GET / HTTP/1.0\r\n\r\n' >&3; tail -n1 <&3"],
    "java": ["java", "Get.java"],
}
GET_JAVA = """
class Get {
    public static void main(String[] arguments) throws Exception {
        java.net.URI.create("http://a.test/").toURL().openStream().transferTo(System.out);
    }
}
"""


def only(result, op, target, rule="network.allow"):
    """Asserts that this is the one violation, seen once, and returns its hint."""
    found = [(v["boundary"], v["op"], v["target"], v["rule"], v["count"]) for v in result["violations"]]
    assert found == [("network", op, target, rule, 1)], json.dumps(result, indent=1)
    return result["violations"][0]["hint"]


@pytest.mark.parametrize("client", CLIENTS)
def test_an_unchanged_client_reaches_an_allowed_name_and_no_other(jail, serve, client):
    server = serve(port=80)
    (jail.work / "Get.java").write_text(GET_JAVA)
    refused = jail.run(*CLIENTS[client], options=allow("other.test"))
    assert refused.status != 0 and refused.refused == [("network", "resolve", "a.test")]
    assert server.seen() == []
    assert jail.run(*CLIENTS[client], options=allow("a.test")).clean() == "hello\n"
    assert len(server.seen()) == 1


def test_with_no_allow_list_a_lookup_is_one_violation(jail):
    assert only(curl(jail, "other.test"), "resolve", "other.test").endswith("--allow-net other.test")


def test_a_hundred_fresh_jails_get_a_hundred_answers(jail, serve):
    server = serve(port=80)
    answers = [curl(jail, "a.test", options=allow("a.test")).clean() for _ in range(100)]
    assert answers == ["hello\n"] * 100 and len(server.seen()) == 100


@pytest.mark.parametrize(
    "rule, host, address",
    [
        ("A.Test.:8081", "a.TEST", FAR),
        ("http://a.test:8081/", "a.test.", FAR),
        ("*.b.test:8081", "y.x.b.test", FAR),
        ("*:8081", "other.test", FAR),
        ("*:8081", FAR, FAR),
        (f"{FAR}:8081", FAR, FAR),
        ("203.0.113.2/31:8081", FAR_TOO, FAR_TOO),
        ("0.0.0.0/0:8081", FAR, FAR),
        ("10.99.0.0/24:8081", FAR_PRIVATE, FAR_PRIVATE),
        (f"{OWN}:8081", OWN, OWN),
        pytest.param("six.test:8081", "six.test", FAR_IPV6, marks=needs_ipv6),
        pytest.param(f"[{FAR_IPV6}]:8081", f"[{FAR_IPV6}]", FAR_IPV6, marks=needs_ipv6),
        pytest.param("2001:db8::/64:8081", f"[{FAR_IPV6}]", FAR_IPV6, marks=needs_ipv6),
        pytest.param("*:8081", f"[{FAR_IPV6}]", FAR_IPV6, marks=needs_ipv6),
    ],
)
def test_each_form_of_rule_opens_its_port_and_not_the_next(jail, serve, rule, host, address):
    opened, closed = serve(address, 8081), serve(address, 8082)
    assert curl(jail, f"{host}:8081", options=allow(rule)).clean() == "hello\n"
    target = host.lower().rstrip(".") + ":8082"
    result = curl(jail, f"{host}:8082", options=allow(rule))
    hint = only(result, "connect", target)
    assert hint.replace("'", "").endswith(f"--allow-net {target}")
    assert result["violations"][0]["program"] == "/usr/bin/curl"
    assert (len(opened.seen()), closed.seen()) == (1, [])


@pytest.mark.parametrize(
    "rules, host, address, op",
    [
        (["*.b.test:8081"], "b.test", FAR, "resolve"),
        (["a.test:8081"], FAR, FAR, "connect"),
        (["*.b.test:8081"], FAR, FAR, "connect"),
        (["203.0.113.3:8081"], FAR, FAR, "connect"),
        (["a.test:80", "*.b.test:8081"], "a.test", FAR, "connect"),
        (["*:8081"], FAR_PRIVATE, FAR_PRIVATE, "connect"),
        (["*:8081"], "127.0.0.1", "127.0.0.1", "connect"),
        (["0.0.0.0/0:8081"], "127.0.0.1", "127.0.0.1", "connect"),
        (["*:8081"], OWN, OWN, "connect"),
        (["203.0.113.0/24:8081"], OWN, OWN, "connect"),
    ],
)
def test_what_a_rule_leaves_out_is_refused_until_the_hint_is_followed(jail, serve, rules, host, address, op):
    server = serve(address, 8081)
    result = curl(jail, f"{host}:8081", options=allow(*rules))
    only(result, op, host if op == "resolve" else f"{host}:8081")
    assert result.status != 0 and server.seen() == []
    assert curl(jail, f"{host}:8081", options=allow(*rules, f"{host}:8081")).clean() == "hello\n"


@pytest.mark.parametrize(
    "name, address", [("private.test", FAR_PRIVATE), ("loop.test", "127.0.0.1"), ("own.test", OWN)]
)
def test_a_name_leads_to_a_private_address_only_if_the_policy_says_so(jail, serve, name, address):
    server = serve(address)
    target = f"{name}:{server.port}"
    hint = only(curl(jail, target, options=allow(target)), "connect", target)
    assert hint.endswith(f"--allow-net {address}:{server.port}") and server.seen() == []
    assert curl(jail, target, options=allow(target, f"{address}:{server.port}")).clean() == "hello\n"
    assert curl(jail, target, policy=network(allow=target, hosts={name: address})).clean() == "hello\n"


def test_of_mixed_addresses_only_the_public_one_is_dialled(jail, serve):
    private, public = serve(FAR_PRIVATE, 80), serve(FAR_TOO, 80)
    assert curl(jail, "mixed.test", options=allow("mixed.test")).clean() == "hello\n"
    assert (private.seen(), len(public.seen())) == ([], 1)


def test_addresses_that_are_unroutable_silent_or_closed_are_passed_over(jail, serve):
    serve(FAR_TOO, 80)
    assert curl(jail, "many.test", options=allow("many.test")).clean() == "hello\n"


def test_hosts_resolves_a_name_but_does_not_allow_it(jail, serve):
    server = serve("127.0.0.1")
    target, hosts = f"api.test:{server.port}", {"api.test": "127.0.0.1"}
    only(curl(jail, target, policy=network(hosts=hosts)), "resolve", "api.test")
    assert server.seen() == []
    assert curl(jail, target, policy=network(hosts=hosts, allow=target)).clean() == "hello\n"


@pytest.mark.parametrize(
    "deny, host, op, target",
    [
        ("no.b.test", "no.b.test", "resolve", "no.b.test"),
        ("*.b.test:80", "no.b.test", "connect", "no.b.test:80"),
        (FAR, "a.test", "connect", "a.test:80"),
        ("203.0.113.2/32:80", FAR, "connect", f"{FAR}:80"),
    ],
)
def test_deny_beats_allow(jail, serve, deny, host, op, target):
    server, _ = serve(FAR, 80), serve(FAR_TOO, 80)
    policy = network(allow=["*", host], deny=deny)
    only(curl(jail, host, policy=policy), op, target, "network.deny")
    assert server.seen() == []
    assert curl(jail, "mixed.test", policy=policy).clean() == "hello\n"


def test_an_unused_stand_in_address_leads_nowhere(jail):
    result = curl(jail, "198.18.9.9", options=allow("*.b.test", "198.18.0.0/15"))
    assert "stands for no name" in only(result, "connect", "198.18.9.9:80")


def test_a_long_allow_list_works(jail, serve):
    serve(port=80)
    policy = network(allow=[f"n{i}.test" for i in range(2000)] + ["a.test"])
    assert curl(jail, "a.test", policy=policy).clean() == "hello\n"
    only(curl(jail, "a.test:22", policy=policy), "connect", "a.test:22")


def test_only_allowed_names_are_looked_up_and_as_they_are(jail):
    with bound(FAR, 53, socket.SOCK_DGRAM) as upstream:
        script = "curl -qs secret.test; curl -qs unknown.test"
        runner = jail.start("run", *allow("unknown.test"), "--", "sh", "-c", script)
        upstream.settimeout(0.05)
        asked = set()
        while runner.poll() is None:
            try:
                query, peer = upstream.recvfrom(512)
            except TimeoutError:
                continue
            asked.add(query[12 : query.index(0, 12)])
            upstream.sendto(query[:2] + b"\x81\x83" + query[4:], peer)  # no such name
    assert asked == {b"\x07unknown\x04test"}


@pytest.mark.parametrize("record, kinds", [(15, ["not_visible"]), (1, []), (65, [])], ids=["MX", "A", "HTTPS"])
def test_an_empty_answer_for_a_record_that_may_exist_is_said(jail: Jail, record: int, kinds: list[str]) -> None:
    source = f"import ctypes; ctypes.CDLL(None).res_query(b'a.test', 1, {record}, bytes(512), 512)"
    result = jail.python(source, options=["-p", "fetch"])
    assert result.clean() == "" and [notice["kind"] for notice in result["notices"]] == kinds


def test_the_name_server_answers_over_tcp(jail, serve):
    serve(port=80)
    options = [*allow("a.test"), "--env", "RES_OPTIONS=use-vc"]
    assert curl(jail, "a.test", options=options).clean() == "hello\n"
    only(curl(jail, "other.test", options=options), "resolve", "other.test")


@pytest.mark.parametrize("kind, prefix", [("SOCK_DGRAM", b""), ("SOCK_STREAM", b"\0\x1b")])
def test_a_query_sent_as_the_tool_exits_is_logged(jail, kind, prefix):
    query = prefix + b"\0\1\1\0\0\1\0\0\0\0\0\0\4last\4test\0\0\1\0\1"
    source = f"""import os, socket
s = socket.socket(type=socket.{kind}); s.connect(("198.18.0.1", 53)); s.send({query}); os._exit(0)"""
    only(jail.python(source), "resolve", "last.test")


def test_ordinary_questions_about_the_network_are_no_violation(jail):
    source = f"""import socket
socket.getaddrinfo("localhost", 80), socket.getfqdn(), socket.getnameinfo(("{FAR}", 80), 0)
socket.socket(type=socket.SOCK_DGRAM).connect(("a.test", 80))
print(socket.getaddrinfo("a.test", 22, socket.AF_INET, flags=socket.AI_ADDRCONFIG)[0][4][0])"""
    assert jail.python(source, options=allow("a.test")).clean() == "198.18.0.2\n"


def test_udp_does_not_leave_even_for_an_allowed_address(jail):
    with bound(FAR, 8081, socket.SOCK_DGRAM) as server, socket.socket(type=socket.SOCK_DGRAM) as marker:
        source = f"import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b'jail', ('{FAR}', 8081))"
        only(jail.python(source, options=allow(f"{FAR}:8081")), "connect", f"{FAR}:8081/udp")
        only(jail.run("bash", "-c", f"echo jail > /dev/udp/{FAR}/8081"), "connect", f"{FAR}:8081/udp")
        marker.sendto(b"host", (FAR, 8081))
        assert server.recv(10) == b"host"


def test_a_loopback_port_of_the_host_is_reached_only_if_allowed(jail, serve):
    server = serve("127.0.0.1")
    target = f"127.0.0.1:{server.port}"
    assert only(curl(jail, target), "connect", target).endswith(f"--allow-net {target}")
    assert server.seen() == []
    for rule in (target, f"localhost:{server.port}"):
        for url in (target, f"localhost:{server.port}"):
            assert curl(jail, url, options=allow(rule)).clean() == "hello\n"


@needs_ipv6
@pytest.mark.parametrize("listening, asked", [("::1", "127.0.0.1"), ("127.0.0.1", "[::1]")])
def test_localhost_is_either_loopback_address(jail, serve, listening, asked):
    port = serve(listening).port
    assert curl(jail, f"{asked}:{port}", options=allow(f"localhost:{port}")).clean() == "hello\n"


def test_the_tools_own_servers_work_and_polling_them_is_no_violation(jail, serve):
    allowed, shadowed = serve("127.0.0.1"), serve("127.0.0.1")
    source = f"""import socket
assert socket.socket().connect_ex(("127.0.0.1", 8123)) != 0
for address, port in ("0.0.0.0", 8123), ("127.0.0.1", {shadowed.port}), ("127.0.0.1", 8124):
    with socket.create_server((address, port)) as own, socket.create_connection(("localhost", port)):
        own.accept()
print("served")"""
    options = allow(f"localhost:{allowed.port}", "a.test:8124")
    assert jail.python(source, options=options).clean() == "served\n"
    assert shadowed.seen() == []


def test_the_boundary_holds_with_no_observer(jail, serve):
    opened, closed, local = serve(FAR, 80), serve(FAR, 8081), serve("127.0.0.1")
    targets = ["a.test", "a.test:8081", "other.test", FAR, f"{FAR}:8081", f"127.0.0.1:{local.port}"]
    result = curl(jail, *targets, options=["--audit", "off", *allow("a.test")])
    assert result.out == "hello\n" and ("network", "resolve", "other.test") in result.refused
    assert (len(opened.seen()), closed.seen(), local.seen()) == (1, [], [])
