"""`network.http`: which requests pass, how they stream, and TLS on both sides of the gateway."""

import hashlib
import json
import random
import re
from pathlib import Path

import pytest
from harness import wait_for
from servers import FAR, curl
from terminal import Terminal
from web import rules_of, send_raw

READ = {"host": "a.test", "methods": "GET", "paths": "/open/*"}
ANY = {"host": "a.test"}


def statuses(result):
    return re.findall(r"^HTTP/1.1 (\d+)", result.out, re.MULTILINE)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_each_request_on_a_connection_is_judged(jail, site, scheme):
    urls = [f"{scheme}://a.test/{path}" for path in ("open/1", "open/2?q", "closed?token=1")]
    result = curl(jail, "-w", "%{num_connects} %{http_code}\n", *urls, policy=site.policy(READ))
    assert result.refused == [("network", "request", f"GET {scheme}://a.test/closed")]
    lines = result.out.splitlines()
    assert lines[:4] + lines[5:] == ["GET /open/1", "1 200", "GET /open/2?q", "0 200", "0 403"]
    assert "(network.http)" in lines[4] and result["violations"][0]["hint"] in lines[4]
    assert site.lines() == ["GET /open/1", "GET /open/2?q"]


def test_deny_beats_allow_and_other_hosts_are_left_alone(jail, site):
    policy = site.policy(ANY, {"host": "a.test", "methods": "DELETE", "action": "deny"})
    assert "rule 2 of network.http denies it" in curl(jail, "-XDELETE", "https://a.test/x", policy=policy).out
    assert site.lines() == []
    result = curl(jail, "-vXDELETE", "https://other.test/x", policy=policy)
    assert result.clean() == "DELETE /x\n" and "tooljail," not in result.err


def test_rules_do_not_allow_a_host(jail, site):
    result = curl(jail, f"http://{FAR}/", "http://b.test/", policy=site.policy({"host": "*"}))
    assert [rule for rule, _ in rules_of(result)] == ["network.allow"] * 2 and site.lines() == []


def test_pipelined_requests_are_judged_one_by_one(jail, site):
    requests = b"".join(b"GET %s HTTP/1.1\r\nHost: a.test\r\n\r\n" % p for p in (b"/open/1", b"/open/2", b"/no"))
    assert statuses(send_raw(jail, requests, site.policy(READ))) == ["200", "200", "403"]
    assert site.lines() == ["GET /open/1", "GET /open/2"]


@pytest.mark.parametrize(
    "head, status",
    [
        (b"POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 5\r\nTransfer-Encoding: chunked", "400"),
        (b"SSH-2.0-client", "400"),
        (b"PRI * HTTP/2.0", "400"),
        (b"GET / HTTP/1.1\r\nHost: other.test", "403"),
        (b"GET / HTTP/1.1\r\nHost: a.test:81", "403"),
        (b"GET / HTTP/1.1\r\nHost: a.test\r\nHost: other.test", "403"),
        (b"GET / HTTP/1.1", "403"),
        (b"GET http://other.test/ HTTP/1.1\r\nHost: a.test", "403"),
        (b"CONNECT other.test:80 HTTP/1.1\r\nHost: a.test", "403"),
        (b"GET /open/%2e%2e/x HTTP/1.1\r\nHost: a.test", "403"),
        (b"GET / HTTP/1.1\r\nHost: a.test\r\nX-HTTP-Method-Override: DELETE", "403"),
        (b"GET / HTTP/1.1\r\nHost: a.test\r\nx_http_method_override: DELETE", "403"),
    ],
)
def test_an_ambiguous_request_is_refused(jail, site, head, status):
    result = send_raw(jail, head + b"\r\n\r\n", site.policy(ANY))
    assert statuses(result) == [status] and [rule for rule, _ in rules_of(result)] == ["network.http"]
    assert site.lines() == []


def test_a_host_with_rules_cannot_be_named_on_a_connection_to_its_address(jail, site):
    policy = site.policy(READ, allow=["a.test", FAR])
    result = curl(jail, "--resolve", f"a.test:443:{FAR}", "https://a.test/closed", policy=policy)
    assert rules_of(result) == [("network.http", "a.test:443")] and site.lines() == []
    assert curl(jail, "--resolve", f"other.test:443:{FAR}", "https://other.test/", policy=policy).clean()


@pytest.mark.parametrize("header", ["Expect: 100-continue", "Transfer-Encoding: chunked"])
def test_large_bodies_pass_both_ways(jail, site, header):
    body = random.randbytes(5 << 20)
    (jail.work / "up").write_bytes(body)
    upload = ["-v", "-T", "up", "-H", header, "--expect100-timeout", 100]
    result = curl(jail, *upload, "-o", "down", "https://a.test/mirror", policy=site.policy(ANY))
    assert result.clean() == "" and "< HTTP/1.1 100 Continue" in result.err
    assert hashlib.sha256((jail.work / "down").read_bytes()).digest() == hashlib.sha256(body).digest()
    assert result["usage"]["net_sent_bytes"] > len(body) < result["usage"]["net_received_bytes"]


def test_a_client_that_sends_its_whole_body_first_still_reads_the_refusal(jail, site):
    source = """
import http.client
connection = http.client.HTTPSConnection("a.test")
connection.request("PUT", "/open/x", bytes(8 << 20))
print(connection.getresponse().status)
"""
    assert jail.python(source, policy=site.policy(READ)).out == "403\n" and site.lines() == []


def test_events_arrive_as_they_are_sent(jail, site):
    source = """
from urllib.request import urlopen
events = urlopen("https://a.test/events", timeout=60)
first = events.readline()
urlopen("https://a.test/next")
print(first + events.read())
"""
    assert jail.python(source, policy=site.policy(ANY)).clean() == "b'data: one\\n\\ndata: two\\n\\n'\n"


def test_many_connections_at_once_each_get_their_own_bytes(jail, site):
    source = """
import os, ssl
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen
context = ssl.create_default_context()
def mirrored(size):
    body = os.urandom(size)
    return urlopen("https://a.test/mirror", body, context=context).read() == body
print(sum(ThreadPoolExecutor(50).map(mirrored, range(1, 200_000, 2000))))
"""
    assert jail.python(source, policy=site.policy(ANY)).clean() == "100\n"


def test_a_tool_may_exit_in_the_middle_of_a_response(jail, site):
    source = "from urllib.request import urlopen; print(urlopen('https://a.test/events').readline())"
    assert jail.python(source, policy=site.policy(), options=["--record", "call.har"]).clean() == "b'data: one\\n'\n"
    (entry,) = json.loads((jail.work / "call.har").read_text())["log"]["entries"]
    assert entry["response"]["_cut"] and entry["response"]["content"]["text"] == "data: one\n\n"


def test_damaged_requests_neither_pass_the_rules_nor_end_the_gateway(jail, site):
    source = """
import random, socket
random.seed(1)
whole = b"POST /no HTTP/1.1\\r\\nHost: a.test\\r\\nTransfer-Encoding: chunked\\r\\n\\r\\n1\\r\\nx\\r\\n0\\r\\n\\r\\n"
for _ in range(500):
    damaged, at = bytearray(whole), random.randrange(len(whole))
    damaged[at : at + random.randrange(4)] = random.choices(b"\\0\\t\\n\\r %/:;0\\xff", k=random.randrange(4))
    with socket.create_connection(("a.test", 80)) as client:
        client.sendall(damaged)
        client.shutdown(socket.SHUT_WR)
        assert client.makefile("rb").read()[:10] in (b"", b"HTTP/1.1 4")
"""
    result = jail.python(source, policy=site.policy(READ))
    assert (result.status, result["error"], site.lines()) == (0, None, []) and result["violations"]


def test_every_framing_of_a_response_keeps_its_meaning(jail, site):
    policy = site.policy(ANY)
    assert curl(jail, "https://a.test/unframed", policy=policy).clean() == "to the end\n"
    assert statuses(curl(jail, "-I", "https://a.test/1", "https://a.test/2", policy=policy)) == ["200", "200"]
    assert curl(jail, "--http1.0", "--no-alpn", "https://a.test/echo", policy=policy).clean().startswith("Host:")
    assert curl(jail, "https://a.test/short", policy=policy).status == 18


def test_the_gateway_vouches_for_the_end_of_an_unframed_response_only_if_the_host_did(jail, site):
    source = """
import socket, ssl
context = ssl.create_default_context()
context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
for path in (b"/unframed", b"/unframed/cut"):
    plain = socket.create_connection(("a.test", 443))
    tls = context.wrap_socket(plain, server_hostname="a.test", suppress_ragged_eofs=False)
    tls.sendall(b"GET %s HTTP/1.1\\r\\nHost: a.test\\r\\n\\r\\n" % path)
    lines = tls.makefile("rb")
    assert b"to the end\\n" in lines
    try:
        print(lines.read())
    except ssl.SSLError:
        print("cut")
"""
    assert jail.python(source, policy=site.policy(ANY)).clean() == "b''\ncut\n"


def test_an_upgrade_needs_a_rule_that_allows_it(jail, site):
    request = b"GET /upgrade HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nraw\n"
    refused = send_raw(jail, request, site.policy(ANY))
    assert statuses(refused) == ["403"] and "upgrade: true" in refused.out and site.lines() == []
    assert send_raw(jail, request, site.policy({**ANY, "upgrade": True})).clean().endswith("\r\n\r\nRAW\n")
    assert curl(jail, "--http2", "http://a.test/h2c", policy=site.policy(ANY)).clean() == "GET /h2c\n"
    assert site.requests[-1].headers["Upgrade"] is None


@pytest.mark.parametrize("host, keys", [("a.test", {"ca_file": None}), ("b.test", {"allow": "b.test"})])
def test_the_hosts_certificate_is_verified_whatever_the_tool_does(jail, site, host, keys):
    result = curl(jail, "-k", f"https://{host}/", policy=site.policy({"host": host}, **keys))
    assert rules_of(result) == [("network.ca_file", f"GET https://{host}/")]
    assert "certificate was rejected" in result.out and site.lines() == []


def test_a_tool_that_distrusts_the_calls_ca_is_told_why(jail, site):
    (jail.work / "ca.pem").write_text(Path(site.pki.ca).read_text())
    result = curl(jail, "--cacert", "ca.pem", "https://a.test/", policy=site.policy(ANY))
    assert result.status == 60 and "SSL_CERT_FILE" in result["violations"][0]["hint"]


def test_each_call_has_a_ca_of_its_own_and_no_key(jail, site):
    bundles = [jail.sh("cat $SSL_CERT_FILE", policy=site.policy(ANY, top={"limits": {"output": "4M"}})) for _ in "12"]
    first, second = (set(result.clean().split("-----BEGIN ")[1:]) for result in bundles)
    assert len(first ^ second) == 2 and all(block.startswith("CERTIFICATE-") for block in first)
    assert jail.sh("echo ${SSL_CERT_FILE-none}; ls /etc | grep -c tooljail; true").clean() == "none\n0\n"


def test_rules_hold_for_the_hosts_loopback(jail, site, serve):
    port = serve("127.0.0.1", 0, site.tls).port
    policy = site.policy({**READ, "host": "127.0.0.1"}, allow=f"localhost:{port}")
    urls = [f"https://{host}:{port}/{path}" for path in ("open/", "no") for host in ("localhost", "127.0.0.1")]
    assert len(curl(jail, *urls, policy=policy)["violations"]) == 2 and site.lines() == ["GET /open/"] * 2


def test_the_way_out_is_guarded_metered_and_proxied_as_any_other(jail, site, serve):
    private = curl(jail, "https://private.test/", policy=site.policy({"host": "*"}, allow="private.test"))
    assert private.refused == [("network", "connect", "private.test:443")] and private.status == 7
    (jail.work / "up").write_bytes(bytes(1 << 20))
    upload = curl(jail, "-T", "up", "https://a.test/", policy=site.policy(ANY, max_upload="64K"))
    assert upload.refused == [("network", "upload", "a.test:443")]
    proxy = serve("127.0.0.1", 0, lambda visit: visit.read(b"\r\n\r\n"))
    curl(jail, "https://a.test/proxied", policy=site.policy(ANY, proxy=f"http://127.0.0.1:{proxy.port}"))
    assert proxy.seen()[0].data.startswith(b"CONNECT a.test:443 ") and "GET /proxied" not in site.lines()


def test_a_request_that_needs_a_yes_is_held(jail, site):
    policy = site.policy(ANY, {"host": "a.test", "methods": "POST", "action": "ask"})
    result = curl(jail, "-d", "x", "https://a.test/publish", policy=policy)
    assert rules_of(result) == [("network.http", "POST https://a.test/publish")] and "needs a yes" in result.out
    terminal = Terminal(jail, "curl", "-qsXPOST", "https://a.test/publish", options=jail.policy(policy))
    terminal.expect("[y/N] ")
    assert site.lines() == []
    terminal.type("y\r")
    terminal.expect("POST /publish")


def test_the_inspecting_gateway_is_confined(jail, site):
    runner = jail.start("run", *jail.policy(site.policy(ANY)), "--", "sh", "-c", "curl -qs https://a.test; sleep 100")
    wait_for(site.lines, "the request")
    children = Path(f"/proc/{runner.pid}/task/{runner.pid}/children").read_text().split()
    (status,) = [text for pid in children if "tooljail-gatew" in (text := Path(f"/proc/{pid}/status").read_text())]
    assert "\nSeccomp:\t2" in status and "\nNoNewPrivs:\t1" in status and "\nCapEff:\t0000000000000000" in status


def test_only_the_inspecting_gateway_loads_tls(jail):
    loads = {
        name: "libcrypto" in jail.host(f"ldd {jail.program.parent / name}")
        for name in ("tooljail", "tooljail-gateway", "tooljail-gateway-http")
    }
    assert [name for name in loads if loads[name]] == ["tooljail-gateway-http"]


def test_the_ca_file_is_checked_and_kept_from_the_tool(jail, site):
    policy = site.policy(ca_file=str(jail.work / "ca.pem"))
    assert "network.ca_file" in jail.run("true", policy=policy)["error"]
    (jail.work / "ca.pem").write_text("none")
    assert "holds no certificate" in jail.run("true", policy=policy)["error"]
    (jail.work / "ca.pem").write_text(Path(site.pki.ca).read_text())
    result = jail.sh("curl -qs https://a.test/; echo >> ca.pem", policy=policy)
    assert result.out == "GET /\n" and result.refused == [("filesystem", "write", str(jail.work / "ca.pem"))]


@pytest.mark.parametrize(
    "policy, cause",
    [
        ("network: {http: {methods: GET}}", "'host' is missing"),
        ("network: {http: {host: a.test, methods: DELTE}}", "DELETE"),
        ("network: {http: {host: a.test, methods: []}}", "none or all"),
        ("network: {http: {host: a.test, paths: v1/*}}", "starts with /"),
        ("network: {http: {host: a.test, paths: '/a?b'}}", "a query"),
        ("network: {mocks: {host: a.test, body: x, file: y}}", "not both"),
        ("network: {mocks: {host: a.test, status: 99}}", "200 to 599"),
        ('network: {mocks: {host: a.test, headers: {A: "x\\r\\nB: y"}}}', "line break"),
        ("network: {mocks: {host: a.test, body: x, replies: {body: y}}}", "in each reply"),
        ("secrets: {T: {hosts: a.test}}", "either 'from_env' or 'from_file'"),
        ("secrets: {T: {from_env: T}}", "needs 'hosts'"),
        ("secrets: {T: {from_env: T, hosts: '*'}}", "a host of its own"),
    ],
)
def test_a_bad_policy_names_its_fault(jail, policy, cause):
    result = jail.run("true", policy=policy)
    assert result.status == 125 and "policy.yaml:1:" in result["error"] and cause in result["error"]


def test_the_printed_policy_loads_to_itself(jail):
    replies = [{"status": 503, "headers": {"A": "1"}, "delay": "1s"}, {"drop": True}, {"file": "body"}]
    network = {"http": [READ, {**ANY, "upgrade": True}], "mocks": {"host": "m.test", "replies": replies}}
    text = json.dumps({"network": network, "secrets": {"T": {"from_file": "t", "hosts": "a.test"}}})
    printed = jail.cli("check", "--json", jail.policy(text)[1]).stdout
    assert json.loads(printed)["network"]["mocks"][0]["replies"][:2] == replies[:2]
    assert jail.cli("check", "--json", jail.policy(printed)[1]).stdout == printed
