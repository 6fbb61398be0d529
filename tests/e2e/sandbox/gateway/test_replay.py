"""Calls that need no network: `network.mocks`, and --record with --replay."""

import base64
import json
import os
import shutil

import pytest
from harness import PROJECT, Jail
from servers import FAR, Server, curl, network
from serving import NOT_PERMITTED, sh
from web import Site, rules_of

PYTHON = """
import random, uuid
from urllib.request import urlopen
for _ in range(2):
    print(urlopen(f"https://a.test/random?{uuid.uuid4()}", random.randbytes(99)).read().hex(), random.random())
"""
NODE = """
const get = n => new Promise(done => require("https").get(`https://a.test/random?${n}`, r => r.toArray().then(done)));
(async () => {
  for (const n of [Math.random(), crypto.randomUUID()])
    console.log(n, Buffer.concat(await get(n)).toString("hex"), Math.random());
})()
"""


def test_a_mocked_host_needs_no_network_and_no_allow(jail):
    (jail.work / "body").write_bytes(b"\0binary")
    price = {"method": "GET", "path": "/price", "status": 201, "headers": {"X-Unit": "eur"}, "body": "3"}
    others = [{"path": "/q?a=*", "body": "a"}, {"path": "/file/*", "file": str(jail.work / "body")}]
    policy = network(mocks=[{"host": "*.mock.test", **mock} for mock in (price, *others)])
    expected = "HTTP/1.1 201 Created\r\nX-Unit: eur\r\nContent-Length: 1\r\n\r\n3"
    assert curl(jail, "-i", "https://api.mock.test/price?any", policy=policy).clean() == expected
    upload = ["-d", "x", "-H", "Expect: 100-continue", "--expect100-timeout", 100]
    assert curl(jail, *upload, "x.mock.test/file/1", "x.mock.test/q?a=1", policy=policy).clean() == "\0binarya"
    result = jail.sh("curl -qsXPUT x.mock.test/price 'x.mock.test/q?b'; echo > body", policy=policy)
    assert sorted(rule for rule, _ in rules_of(result)) == ["built-in", "network.mocks", "network.mocks"]


def test_replies_come_in_turn_and_the_last_repeats(jail):
    replies = [{"drop": True}, {"status": 503, "delay": "300ms"}, {}]
    script = "for _ in 1 2 3 4; do curl -qsw '%{http_code} %{time_total}\n' https://m.test/; done"
    out = jail.sh(script, policy=network(mocks={"host": "m.test", "replies": replies})).clean().split()
    assert out[::2] == ["000", "503", "200", "200"] and float(out[3]) > 0.25


def test_what_no_mock_matches_goes_on_if_it_is_allowed(jail, site):
    mock = {"host": "a.test", "path": "/mocked", "body": "mock\n"}
    urls = [f"https://a.test/{path}" for path in ("real", "mocked", "real")]
    assert curl(jail, *urls, policy=site.policy(mocks=mock)).clean() == "GET /real\nmock\nGET /real\n"
    assert rules_of(curl(jail, urls[1], policy=site.policy(mocks=mock, deny="a.test")))[0] == ("network.deny", "a.test")
    assert site.lines() == ["GET /real"] * 2


@pytest.mark.parametrize("plant", [os.symlink, os.link, lambda _, path: os.mkfifo(path)], ids=["soft", "hard", "fifo"])
def test_no_file_is_reached_through_what_a_jail_could_have_left(jail, plant):
    canary, planted = jail.outside / "canary", str(jail.work / "planted")
    canary.write_text("the canary's text")
    plant(canary, planted)
    for settings in (
        {"policy": network(mocks={"host": "m.test", "file": planted})},
        {"policy": network(ca_file=planted)},
        {"policy": json.dumps({"secrets": {"T": {"from_file": planted, "hosts": "a.test"}}})},
        {"options": ["--record", planted]},
        {"options": ["--replay", planted]},
    ):
        error = jail.run("true", **settings)["error"]
        assert "a jail could have made" in error or "not a regular file" in error
    assert canary.read_text() == "the canary's text"


@pytest.mark.parametrize("command", [["python3", "-c", PYTHON], ["node", "-e", NODE]], ids=["python", "node"])
def test_a_seeded_call_replays_byte_for_byte_with_the_server_stopped(jail, pki, command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    site = Site(pki, jail.outside)
    policy = site.policy(top={"seed": 7})
    jail.env["SSL_CERT_FILE"] = site.pki.ca
    server = Server(FAR, 443, site.tls)
    try:
        recorded = jail.run(*command, policy=policy, options=["--record", "call.har"]).clean()
    finally:
        server.stop()
    assert len(site.requests) == 2 and len(recorded) > 1200
    assert {jail.run(*command, policy=policy, options=["--replay", "call.har"]).clean() for _ in range(20)} == {
        recorded
    }


def test_a_replay_gives_what_was_recorded_and_nothing_else(jail, site):
    script = """
        curl -qsi https://a.test/random https://a.test/random http://a.test/echo | od -c
        curl -qsI https://a.test/head; curl -qs -d one 'https://a.test/post?a=1&b'
        curl -qs --compressed https://a.test/gzip; curl -qs https://a.test/short; echo $?
    """
    recorded = jail.sh(script, policy=site.policy(), options=["--record", "call.har"]).clean()
    log = json.loads((jail.work / "call.har").read_text())["log"]
    post = log["entries"][4]["request"]
    assert log["version"] == "1.2" and len(log["entries"]) == 7 and post["postData"]["text"] == "one"
    assert post["queryString"] == [{"name": "a", "value": "1"}, {"name": "b", "value": ""}]
    assert (jail.work / "call.har").stat().st_mode & 0o777 == 0o600

    site.requests.clear()
    replay = {"policy": site.policy(), "options": ["--replay", "call.har"]}
    assert jail.sh(script, **replay).clean() == recorded and recorded.endswith("cut18\n")
    strays = "curl -qs a.test/new a.test/echo a.test/echo; curl -qs -d two 'https://a.test/post?a=1&b'; echo >call.har"
    result = jail.sh(strays, **replay)
    assert sorted(rule for rule, _ in rules_of(result)) == ["--replay"] * 3 + ["built-in"] and site.requests == []
    requests = [violation for violation in result["violations"] if violation["rule"] == "--replay"]
    for violation, why in zip(requests, ["no request", "this many times", "another body"], strict=True):
        assert why in violation["hint"]


SIGN_IN = """
    curl -qsL -b own=my-cookie -c jar -u me:my-password -H 'X-Api-Key: my-key' -H 'X-Note: kept' \\
        -e 'https://me:my-user@b.test/?next=%2F%3Ftoken%3Dmy-nested' -w '%{http_code}\\n' \\
        'https://a.test/login?access_token=my-token&password=my-word&v=kept'; awk '$6 == "id" { print $3, $6 }' jar
    curl -qs -d 'client_secret=my-form&scope=kept' https://a.test/page/ghp_my-0123456789abcdefghij
    curl -qs --json '{"a": [{"password": "my-json", "b": "kept"}]}' https://a.test/page
"""


def test_a_recording_keeps_no_credential_and_still_replays(jail: Jail, site: Site) -> None:
    recorded = jail.sh(SIGN_IN, policy=site.policy(), options=["--record", "call.har"]).clean()
    sent = "".join(request.line + str(request.headers) for request in site.requests)
    basic = base64.b64encode(b"me:my-password").decode()
    assert recorded.startswith("welcome\n200\n/ id\n") and basic in sent
    assert all(f"my-{name}" in sent for name in ("cookie", "key", "user", "nested", "token", "word", "0123"))
    text = (jail.work / "call.har").read_text()
    assert "my-" not in text and "given" not in text and basic not in text
    login, _, form, document = json.loads(text)["log"]["entries"]
    assert {"name": "X-Note", "value": "kept"} in login["request"]["headers"]
    assert {"name": "X-RateLimit-Tokens", "value": "7"} in login["response"]["headers"]
    assert login["request"]["url"].endswith("&password=tooljail-redacted&v=kept")
    assert all("kept" in entry["request"]["postData"]["text"] for entry in (form, document))
    site.requests.clear()
    assert jail.sh(SIGN_IN, policy=site.policy(), options=["--replay", "call.har"]).clean() == recorded
    assert site.requests == []


def test_a_replay_tells_requests_apart_that_differ_only_in_a_token(jail: Jail, site: Site) -> None:
    one, two, three = (f"https://a.test/page?pageToken=token-{number}" for number in range(3))
    recorded = curl(jail, one, two, policy=site.policy(), options=["--record", "call.har"]).clean().split()
    assert "token-" not in (jail.work / "call.har").read_text()
    replay = {"policy": site.policy(), "options": ["--replay", "call.har"]}
    assert curl(jail, two, one, **replay).clean().split() == recorded[::-1]
    assert [rule for rule, _ in rules_of(curl(jail, three, **replay))] == ["--replay"]


def test_a_recording_that_has_its_credentials_replays_with_them(jail: Jail) -> None:
    shutil.copy(PROJECT / "tests/e2e/fixtures/recording-0.1.0.har", jail.work / "call.har")
    result = jail.sh(SIGN_IN + "cat jar", policy=network(allow="a.test"), options=["--replay", "call.har"])
    assert result.clean().startswith("welcome\n200\n/ id\n") and "given-cookie" in result.out


def test_a_replay_needs_no_secret_and_takes_another_programs_recording(jail):
    headers = [{"name": name, "value": "9"} for name in (":status", "content-encoding", "content-length")]
    response = {"status": 200, "headers": headers, "content": {"text": "aG\r\nk=", "encoding": "base64"}}
    entry = {"request": {"method": "GET", "url": "https://a.test/"}, "response": response}
    (jail.work / "call.har").write_text(json.dumps({"log": {"entries": [entry]}}), encoding="utf-8-sig")
    policy = "{network: {allow: a.test}, secrets: {T: {from_env: T, hosts: a.test}}}"
    script = 'curl -qs --compressed -H "Key: ${T:?}" https://a.test/'
    assert jail.sh(script, policy=policy, options=["--replay", "call.har"]).clean() == "hi"


@pytest.mark.parametrize(
    "text, cause", [("{", "not JSON"), ("[]", "not HAR"), ('{"log": {"entries": [{}]}}', "entry 1: ")]
)
def test_a_bad_recording_refuses_the_call(jail, text, cause):
    (jail.work / "call.har").write_text(text)
    result = jail.run("true", options=["--replay", "call.har"])
    assert result.status == 125 and "call.har" in result["error"] and cause in result["error"]
    assert "not both" in jail.run("true", options=["--replay", "call.har", "--record", "call.har"])["error"]
    assert jail.run("true", options=["--record", "call.har", "--cwd", "missing"]).status == 125
    assert (jail.work / "call.har").read_text() == text


def test_a_recording_is_whole_after_the_runner_is_killed(jail, site):
    script = "curl -qs https://a.test/1 https://a.test/2; sleep 100"
    runner = jail.start("run", *jail.policy(site.policy()), "--record", "call.har", "--", "sh", "-c", script)
    assert [runner.stdout.readline() for _ in "12"] == ["GET /1\n", "GET /2\n"]
    runner.kill()
    runner.wait()
    assert len(json.loads((jail.work / "call.har").read_text())["log"]["entries"]) == 2


def test_a_socket_request_records_and_replays_beneath_the_root(service, site):
    service.policy(site.policy(top={"workdir": {"hide": "private"}}))
    (service.root / "link").symlink_to(site.root)
    client, fetch = service.start(), sh("curl -qs https://a.test/random | od -c")
    recorded = client.run(**fetch, record="call.har")
    assert client.run(**fetch, replay="call.har").out == recorded.out != "" and len(site.requests) == 1
    called = service.jail.cli("call", "--socket", service.socket, "--replay", "call.har", "--", *fetch["argv"])
    assert called.stdout == recorded.out
    for path in ("../call.har", str(site.root / "call.har"), "Makefile", ".git/hooks/x.har", "sub/private/x.har"):
        for name in ("record", "replay"):
            assert client.refusal("run", **fetch, **{name: path})[0] == NOT_PERMITTED
    assert "symbolic link" in client.run(**fetch, record="link/call.har")["error"] and os.listdir(site.root) == []
