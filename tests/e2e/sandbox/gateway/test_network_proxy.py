"""The caller's proxy variables, as the gateway's way out."""

import base64
import contextlib
import json
import select
import shutil
import socket
import struct
import urllib.parse

import pytest
from harness import wait_for
from mcp_client import Raw, text
from servers import FAR, FAR_PRIVATE, OWN, bound, curl, http, needs_ipv6, network, sink
from serving import sh
from web import send_raw

PASSWORD = "hunter2@:/ +é?>"
ESCAPED = urllib.parse.quote(PASSWORD, safe="")
BASIC = base64.b64encode(f"ada:{PASSWORD}".encode()).decode()
PROXY, WITH_PASSWORD = "http://127.0.0.1:3128", f"http://ada:{ESCAPED}@127.0.0.1:3128/"
A_TEST = network(allow="a.test")


def answer(visit, body, status="200 OK"):
    visit.socket.sendall(f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())


def squid(site=None):
    """Like Squid, it tunnels only to 443, and wants a whole URL otherwise. It plays the far host itself."""

    def handle(visit):
        if not visit.read(until=b"\r\n\r\n"):
            return
        method, target = visit.data.decode().split()[:2]
        if method == "CONNECT" and target.endswith("443"):
            visit.socket.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            site.tls(visit)
        elif target.startswith("http://"):
            answer(visit, "proxied\n")
            visit.read()
        else:
            answer(visit, "", "403 Forbidden")

    return handle


def lines(proxy):
    return [visit.data.decode().split(" HTTP/")[0] for visit in proxy.seen()]


def has_password(shown):
    return any(form in shown for form in ("hunter2", BASIC[4:16]))


def causes(result):
    return [v["hint"] for v in result["violations"] if v["rule"] == "network.proxy"]


@pytest.mark.parametrize(
    "variables, asked",
    [
        ({"http_proxy": PROXY}, ["GET http://a.test/x"]),
        ({"HTTPS_PROXY": "127.0.0.1:3128"}, ["CONNECT a.test:443"]),
        ({"ALL_PROXY": " HTTP://LocalHost:3128/ ", "http_proxy": ""}, ["GET http://a.test/x", "CONNECT a.test:443"]),
        ({"https_proxy": PROXY, "HTTPS_PROXY": "127.0.0.1:9", "no_proxy": "other.test"}, ["CONNECT a.test:443"]),
        ({"all_proxy": PROXY, "NO_PROXY": "x.test, .test:80"}, ["CONNECT a.test:443"]),
        ({"all_proxy": PROXY, "no_proxy": "*"}, []),
        ({"HTTP_PROXY": PROXY, "REQUEST_METHOD": "GET"}, []),
    ],
    ids=str,
)
@pytest.mark.parametrize("inspected", [False, True], ids=["plain", "inspected"])
def test_the_variables_choose_the_way(jail, site, serve, variables, asked, inspected):
    proxy = serve("127.0.0.1", 3128, squid(site))
    jail.env |= variables
    policy = site.policy(*[{"host": "a.test"}] * inspected)
    result = curl(jail, "http://a.test/x", "https://a.test/y", policy=policy)
    assert result.clean() == ("proxied\n" if "GET http://a.test/x" in asked else "GET /x\n") + "GET /y\n"
    assert lines(proxy) == asked and result["notices"] == []


@needs_ipv6
def test_a_proxy_may_have_an_ipv6_address(jail, serve):
    serve("::1", 3128, squid())
    jail.env["http_proxy"] = "http://ada:x@[::1]:3128"
    assert curl(jail, "a.test", policy=A_TEST).clean() == "proxied\n"


def name_server(request):
    """Knows only proxy.search.test, which is 127.0.0.1."""
    question = request[12 : request.index(b"\0", 12) + 5]
    is_known = question.startswith(b"\5proxy\6search\4test\0")
    records = [b"\xc0\x0c\0\1\0\1\0\0\0\1\0\4\x7f\0\0\1"] if is_known and question.endswith(b"\0\1\0\1") else []
    head = struct.pack(">2sHHHHH", request, 0x8180 if is_known else 0x8183, 1, len(records), 0, 0)
    return head + question + b"".join(records)


def test_only_the_proxys_name_is_looked_up_in_the_search_domains(jail, serve):
    serve("127.0.0.1", 3128, squid())
    serve("127.0.0.1", 7000)
    jail.env |= {"http_proxy": "proxy:3128", "no_proxy": "proxy"}
    script = "curl -qs a.test; curl -qs proxy:7000"
    with bound(FAR, 53, socket.SOCK_DGRAM) as dns:
        dns.settimeout(0.05)
        options = jail.policy(network(allow=["a.test", "proxy:7000", "127.0.0.1:7000"]))
        runner = jail.start("run", *options, "--", "sh", "-c", script)
        while runner.poll() is None:
            with contextlib.suppress(TimeoutError):
                request, client = dns.recvfrom(512)
                dns.sendto(name_server(request), client)
    assert runner.stdout.read() == "proxied\n"


def test_at_another_port_the_protocol_decides(jail, site, serve):
    for_http, for_tls = serve("127.0.0.1", 3128, squid()), serve("127.0.0.1", 3129, squid(site))
    direct = serve(FAR, 7443, lambda visit: visit.socket.sendall(b"direct\n") or visit.read())
    serve(FAR, 22, lambda visit: visit.socket.sendall(b"SSH-2.0\n"))
    jail.env |= {"http_proxy": PROXY, "https_proxy": "127.0.0.1:3129"}
    script = """
        curl -qsS http://a.test:7443/x https://a.test:7443/y
        exec 3<>/dev/tcp/a.test/7443 4<>/dev/tcp/a.test/7443 5<>/dev/tcp/a.test/22
        printf '\\0\\1' >&3; head -1 <&3; head -1 <&4; head -1 <&5
    """
    result = jail.run("bash", "-c", script, policy=site.policy(allow=["a.test:7443", "a.test:22"]))
    assert result.clean() == "proxied\nGET /y\ndirect\ndirect\nSSH-2.0\n" and len(direct.seen()) == 2
    assert (lines(for_http), lines(for_tls)) == (["GET http://a.test:7443/x"], ["CONNECT a.test:7443"])


def test_this_host_is_never_proxied_and_a_private_one_unless_it_is_excepted(jail, serve):
    proxy = serve("127.0.0.1", 3128, squid())
    targets = [f"{address}:{serve(address, 7000).port}" for address in ("127.0.0.1", OWN, FAR_PRIVATE)]
    jail.env["all_proxy"] = PROXY
    urls = [targets[0], "own.test:7000", targets[2]]
    assert curl(jail, *urls, policy=network(allow=[*targets, urls[1]])).clean() == "hello\nhello\nproxied\n"
    jail.env["no_proxy"] = "10.0.0.0/8"
    assert curl(jail, targets[2], policy=network(allow=targets)).clean() == "hello\n" and len(lines(proxy)) == 1


def test_the_proxy_opens_nothing_that_the_policy_refuses(jail, serve):
    proxy = serve("127.0.0.1", 3128, squid())
    jail.env["all_proxy"] = WITH_PASSWORD
    policy = network(allow=["private.test", "mixed.test", "a.test"])
    for target in ("private.test:80", "mixed.test:80", "127.0.0.1:3128"):
        assert curl(jail, target, policy=policy).refused == [("network", "connect", target)]
    assert curl(jail, "-H", "Host: other.test", "a.test", policy=policy).refused[0][2] == "other.test:80"
    assert not any(visit.data for visit in proxy.seen())


@pytest.mark.parametrize("host", ["a.test", FAR])
def test_the_proxy_gets_one_request_for_the_host_and_port_connected_to(jail, serve, host):
    proxy = serve("127.0.0.1", 3128, squid())
    jail.env["http_proxy"] = WITH_PASSWORD
    rest = "Transfer-Encoding: chunked\r\n{}\r\n2\r\nhi\r\n0\r\n\r\n"
    own = "Connection: keep-alive\r\nProxy-Authorization: mine\r\n"
    first = f"POST /@other.test HTTP/1.1\r\nHost: {host}:22\r\n" + rest.format(own)
    second = "GET http://other.test/ HTTP/1.1\r\nHost: other.test\r\n\r\n"
    result = send_raw(jail, (first + second).encode(), network(allow=host), host)
    assert result.clean() == "HTTP/1.1 200 OK\r\nContent-Length: 8\r\nConnection: close\r\n\r\nproxied\n"
    start = f"POST http://{host}/@other.test HTTP/1.1\r\nProxy-Authorization: Basic {BASIC}\r\nHost: {host}:22\r\n"
    assert [visit.data.decode() for visit in proxy.seen()] == [start + rest.format("Connection: close\r\n")]


@pytest.mark.parametrize(
    "line, header",
    [("TRACE /", "Max-Forwards: 0"), ("GET /", "Upgrade: websocket"), ("GET http://other.test/", "A: b")],
)
def test_any_other_request_needs_a_tunnel(jail, serve, line, header):
    proxy = serve("127.0.0.1", 3128, squid())
    jail.env["http_proxy"] = WITH_PASSWORD
    result = send_raw(jail, f"{line} HTTP/1.1\r\n{header}\r\n\r\n".encode(), network(allow=FAR), FAR)
    assert causes(result) == ["the proxy in $http_proxy answered HTTP/1.1 403"]
    assert lines(proxy) == [f"CONNECT {FAR}:80"]


@pytest.mark.parametrize("status", ["407 {}", "503 Down"])
def test_a_proxy_that_quotes_the_password_gives_it_to_nobody(service, serve, status):
    def quote_it(visit):
        if visit.read(until=b"\r\n\r\n"):
            head = visit.data.decode()
            said = status.format(BASIC) if head.startswith("GET") else f"{status[:3]} {BASIC}"
            answer(visit, head + urllib.parse.quote(head, safe=""), said)

    jail, proxy = service.jail, serve("127.0.0.1", 3128, quote_it)
    jail.env["all_proxy"] = WITH_PASSWORD
    service.policy(A_TEST)
    script = "curl -qsi a.test https://a.test; env; cat /proc/*/environ /proc/*/cmdline | tr -cd '[:print:]'"
    client = service.start()
    results = [client.run(**sh(script)), client.run(**sh(script), record="call.har")]
    for result in results:
        assert status[:3] in causes(result)[0] and ("Proxy-Authorization" in result.out) == (status == "503 Down")
    service.stop()
    stored = [path.read_bytes().decode("latin-1") for path in jail.base.glob("**/*") if path.is_file()]
    checked = jail.cli("check", "--json", jail.policy(A_TEST)[1])
    assert not has_password(json.dumps(results) + checked.stdout + checked.stderr + "".join(stored))
    assert [BASIC in visit.data.decode() for visit in proxy.seen()] == [True] * 4


def test_a_secret_may_be_the_proxys_password_too(jail, site, serve):
    proxy = serve("127.0.0.1", 3128, squid(site))
    jail.env |= {"https_proxy": "ada:one-password@127.0.0.1:3128", "T": "one-password"}
    policy = site.policy(top={"secrets": {"T": {"from_env": "T", "hosts": "a.test"}}})
    curl(jail, "https://a.test", policy=policy).clean()
    assert base64.b64encode(b"ada:one-password") in proxy.seen()[0].data


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize(
    "url, reply, cause",
    [
        (PROXY, b"HTTP/1.1 407 Who\r\n\r\n", "answered 407: it wants a user name and password"),
        (WITH_PASSWORD, b"HTTP/1.1 407 Who\r\n\r\n", "answered 407: it refused the user name and password"),
        (WITH_PASSWORD, b"SSH-2.0\r\n\r\n", "did not answer in HTTP"),
        (PROXY, b"", "hung up"),
        ("ada:hunter2@127.0.0.1:3129", b"", "cannot be reached"),
        ("https://ada:hunter2@127.0.0.1:3128", b"", "is an https:// one"),
        ("socks4://ada:hunter2@127.0.0.1:3128", b"", "is of a kind that the gateway cannot use"),
        ("http://ada:hunter2", b"", "has no URL of the form"),
    ],
    ids=lambda value: value[-12:] if isinstance(value, str) else "",
)
def test_a_proxy_that_fails_is_named_and_not_bypassed(jail, site, serve, scheme, url, reply, cause):
    serve("127.0.0.1", 3128, lambda visit: visit.read(b"\r\n\r\n") and visit.socket.sendall(reply))
    jail.env[f"{scheme}_proxy"] = url
    result = curl(jail, f"{scheme}://a.test", policy=A_TEST)
    said = f"the proxy in ${scheme}_proxy {cause}"
    assert result.status != 0 and causes(result)[0].startswith(said) and site.requests == []
    assert any(said in notice["message"] for notice in result["notices"]) and not has_password(json.dumps(result))


def test_a_proxy_that_is_no_use_is_no_matter_until_it_is_needed(jail, serve):
    jail.env["all_proxy"] = "gopher://absent.test"
    target = f"127.0.0.1:{serve('127.0.0.1').port}"
    result = curl(jail, target, policy=network(allow=["a.test", target]))
    assert result.clean() == "hello\n" and result["notices"] == []


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_silent_proxy_is_named(jail, serve, scheme):
    serve("127.0.0.1", 3128, sink)
    jail.env["all_proxy"] = PROXY
    (notice,) = curl(jail, "--max-time", 2, f"{scheme}://a.test", policy=A_TEST)["notices"]
    assert "the proxy in $all_proxy had not answered" in notice["message"]


@pytest.mark.parametrize(("status", "said"), [("200 OK", None), ("407 No", "407"), ("502 Down", "a server's error")])
def test_a_request_that_the_tool_does_not_wait_for_is_not_canceled_at_the_proxy(jail, serve, status, said):
    early_ends = []

    def proxy(visit):
        visit.read(until=b"\r\n\r\nhi")
        early_ends.extend(select.select([visit.socket], [], [], 0.3)[0])
        answer(visit, "", status)

    serve("127.0.0.1", 3128, proxy)
    jail.env["http_proxy"] = PROXY
    script = r"printf 'POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 2\r\n\r\nhi' >/dev/tcp/a.test/80"
    messages = [notice["message"] for notice in jail.run("bash", "-c", script, policy=A_TEST)["notices"]]
    assert not early_ends and [said in message for message in messages] == ([True] if said else [])


LOGIN = b"\5\2\0\2" + b"\1\3ada" + bytes([len(PASSWORD.encode())]) + PASSWORD.encode()


@pytest.mark.parametrize(
    "url, replies, sent",
    [
        ("socks5h://", [b"\5\0", b"\5\0\0\1" + bytes(6)], b"\5\1\0" + b"\5\1\0\3\6a.test\0P"),
        (f"socks5://ada:{ESCAPED}@", [b"\5\2", b"\1\0", b"\5\0\0\3\2ab\0\0"], LOGIN + b"\5\1\0\1\xcb\0q\2\0P"),
        ("socks5://", [b"\5\xff"], "wants a user name and password"),
        ("socks5://ada:x@", [b"\5\2", b"\1\1"], "refused the user name and password"),
        ("socks5://", [b"\5\0", b"\5\5\0\1" + bytes(6)], "answered: connection refused"),
    ],
    ids=["name", "address", "no password", "wrong password", "refused"],
)
def test_socks5(jail, serve, url, replies, sent):
    def socks(visit):
        for reply in replies:
            visit.data += visit.socket.recv(999)
            visit.socket.sendall(reply)
        http(visit)

    proxy = serve("127.0.0.1", 1080, socks)
    jail.env["ALL_PROXY"] = url + "127.0.0.1"
    result = curl(jail, "a.test", policy=A_TEST)
    if isinstance(sent, str):
        assert causes(result) == [f"the proxy in $ALL_PROXY {sent}"]
    else:
        assert result.clean() == "hello\n" and proxy.visits[0].data.startswith(sent + b"GET / ")


def test_the_policy_beats_the_variables_and_the_result_says_which_held(jail, site, serve):
    callers, policys = serve("127.0.0.1", 3129, squid(site)), serve("127.0.0.1", 3128, squid(site))
    jail.env |= {"SSL_CERT_FILE": site.pki.ca, "https_proxy": "127.0.0.1:3129", "http_proxy": WITH_PASSWORD}
    for proxy, said, counts in (("none", None, (0, 0)), (PROXY, "policy", (0, 1)), (None, "environment", (1, 1))):
        result = curl(jail, "https://a.test/x", policy=site.policy(proxy=proxy))
        assert result.clean() == "GET /x\n" and result["enforcement"].get("proxy") == said
        assert (len(callers.seen()), len(policys.seen())) == counts
    assert BASIC in policys.seen()[0].data.decode()
    assert '"proxy":"none"' in jail.cli("check", "--json", jail.policy(network(proxy="none"))[1]).stdout


def test_a_services_client_cannot_choose_the_proxy(service, serve):
    jail, own, clients = service.jail, serve("127.0.0.1", 3128, squid()), serve("127.0.0.1", 3129, squid())
    jail.env["http_proxy"] = PROXY
    service.policy(A_TEST)
    client, wanted = service.start(), {"all_proxy": "127.0.0.1:3129", "no_proxy": "*"}
    fetch = sh("curl -qs --noproxy '*' a.test")
    assert client.run(**fetch, env=wanted, caller_env=wanted).out == "proxied\n"
    jail.env |= {"http_proxy": "127.0.0.1:3129"}
    assert jail.cli("call", "--socket", service.socket, "--", *fetch["argv"]).stdout == "proxied\n"
    assert (len(own.seen()), clients.seen()) == (2, [])


def test_mcp_takes_its_own_variables(jail, serve):
    serve("127.0.0.1", 3128, squid())
    jail.env["http_proxy"] = WITH_PASSWORD
    client = Raw(jail, *jail.policy(A_TEST))
    client.send("tools/call", name="run_command", arguments={"command": "curl -qs a.test"})
    assert "proxied" in text(client.read()["result"])


def test_a_flow_takes_its_own_variables_and_its_ledger_has_no_password(flow, serve):
    proxy = serve("127.0.0.1", 3128, squid())
    flow.jail.env["http_proxy"] = WITH_PASSWORD
    flow.policy("default", A_TEST)
    assert flow.run(flow.script("no_proxy='*' tooljail call -- curl -qs a.test")).stdout == "proxied\n"
    recorded = json.dumps(flow.records())
    assert "proxied" in recorded and not has_password(recorded) and BASIC in proxy.seen()[0].data.decode()


def test_a_tool_that_is_given_the_variables_reaches_the_proxy_by_itself(jail, serve):
    proxy = serve(FAR, 3128, squid())
    jail.env["http_proxy"] = f"{FAR}:3128"
    assert curl(jail, "a.test", options=["--env", "http_proxy", "--allow-net", f"{FAR}:3128"]).clean() == "proxied\n"
    assert lines(proxy) == ["GET http://a.test/"]


@pytest.mark.skipif(not shutil.which("tinyproxy"), reason="tinyproxy is not installed")
@pytest.mark.parametrize("keys", [{}, {"bandwidth": "1GiB"}, {"http": {"host": "a.test"}}], ids=str)
def test_a_real_proxy_carries_bodies_both_ways(jail, site, keys):
    log, settings = jail.base / "log", jail.base / "tinyproxy.conf"
    settings.write_text(f'Port 3128\nListen 127.0.0.1\nConnectPort 443\nBasicAuth ada hunter2\nLogFile "{log}"\n')
    jail.spawn("tinyproxy", "-d", "-c", settings)
    wait_for(lambda: log.exists() and "Accepting connections" in log.read_text(), "tinyproxy to start")
    jail.env["all_proxy"] = "ada:hunter2@127.0.0.1:3128"
    jail.host("head -c 3000000 /dev/urandom > sent")
    script = """
        for url in http://a.test https://a.test; do
            curl -qsS $url/1 $url/2; curl -qsS --data-binary @sent $url/mirror | cmp - sent || exit
        done
    """
    result = jail.sh(script, policy=site.policy(**keys))
    assert result.clean() == "GET /1\nGET /2\n" * 2 and result["notices"] == []
    assert all(f"): {line} " in log.read_text() for line in ("GET http://a.test/2", "CONNECT a.test:443"))
    assert not any(request.headers["Proxy-Authorization"] for request in site.requests)
