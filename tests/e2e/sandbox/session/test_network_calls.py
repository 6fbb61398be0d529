"""What the gateway has to say goes to the call whose process caused it, and in time."""

import json
import os
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest
from harness import TIMEOUT, wait_for
from servers import allow, network, notices
from terminal import Terminal

HEAD = b"POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 1500000\r\n\r\n"
SIZE = len(HEAD) + 1_500_000  # more than a server's kernel takes for it, and less than the jail's holds
UPLOAD = f"""import socket
with socket.create_connection(("a.test", 80)) as s:
    s.sendall({HEAD} + bytes(1500000))
open("sent", "w").close()
"""
ROUTES = {"plain": {}, "inspected": {"http": [{"host": "a.test"}]}}
AWAIT_GO = "until [ -e go ]; do sleep .01; done"


def targets(log):
    return sorted(violation["target"] for violation in log["violations"])


def connections(log):
    events = map(json.loads, log.read_text().split("\n")[:-1])
    return [event for event in events if event["type"] == "connection"]


def result_of(runner):
    return json.loads(runner.communicate(timeout=TIMEOUT)[0])


def late(session, result):
    """What the call has logged since its result, once it has no process."""

    def find():
        return [call for call in session.ask("logs")["calls"] if call["id"] == result["id"] and not call["processes"]]

    wait_for(lambda: any(call["violations"] or call["notices"] for call in find()), "the call's late log")
    return find()[0]


def gateway_of(session):
    return int(subprocess.check_output(["pgrep", "-P", str(session.pid), "-x", "tooljail-gatewa"]))


@pytest.fixture
def hung(serve):
    """A server that reads nothing until `wake` is set, and then all, or with `leaves` nothing."""
    wake = threading.Event()

    def handler(visit):
        visit.socket.recv(1, socket.MSG_PEEK)  # With nothing unread yet, its close would be no reset.
        wake.wait(TIMEOUT)
        if not server.leaves:
            visit.read()

    server = serve(port=80, handler=handler)
    server.wake, server.leaves = wake, False
    yield server
    wake.set()


@pytest.mark.parametrize("route", ROUTES)
def test_two_calls_at_once_each_get_their_own(session, serve, route):
    serve(port=80)
    session.run("true", policy=network(allow=["a.test:80-82", "other.test"], **ROUTES[route]))
    script = f"""touch ready$0; {AWAIT_GO}
        for _ in $(seq $0); do curl -qs a.test no$0.test a.test:8$0; curl -qs -H "Host: x$0.test" other.test; done
        touch done$0; until [ -e done1 -a -e done2 ]; do sleep .01; done"""
    logs = {n: session.jail.base / f"log{n}" for n in (1, 2)}
    runners = {n: session.start("sh", "-c", script, n, options=["--json", "--log", logs[n]]) for n in logs}
    wait_for(lambda: len(list(session.jail.work.glob("ready*"))) == 2, "both calls")
    (session.jail.work / "go").touch()
    for n, runner in runners.items():
        result = result_of(runner)
        assert targets(result) == [f"no{n}.test", f"x{n}.test:80"]
        assert [violation["count"] for violation in result["violations"]] == [n, n]
        assert {message.split()[3] for message in notices(result, "connect_failed")} == {f"a.test:8{n}"}
        made = connections(logs[n])
        assert sorted(event["target"] for event in made) == n * ["a.test:80"] + n * [f"a.test:8{n}"] + n * [
            "other.test:80"
        ]
        assert all(
            result["usage"][f"net_{key}"] == sum(event[key] for event in made)
            for key in ("sent_bytes", "received_bytes")
        )
        assert result["usage"]["net_received_bytes"] > 0


def test_a_background_process_logs_to_its_own_call_while_another_runs(session):
    script = f"({AWAIT_GO}; curl -qs no.test a.test:81; touch done) >/dev/null 2>&1 &"
    first = session.sh(script, options=allow("a.test:81"))
    second = session.sh("touch go; until [ -e done ]; do sleep .01; done")
    assert [(result["violations"], result["notices"]) for result in (first, second)] == [([], [])] * 2
    wait_for(lambda: late(session, first)["notices"], "the failure to be reported")
    assert targets(late(session, first)) == ["no.test"]
    assert "a.test:81 failed: Connection refused" in notices(late(session, first), "connect_failed")[0]


def test_a_published_connection_is_the_call_that_listens(session):
    log = session.jail.base / "log"
    source = """import socket, sys
server = socket.create_server(("", 7000)); open("ready", "w")
with server.accept()[0] as client: client.sendall(b"hello")"""
    server = session.start("python3", "-c", source, options=["--json", "--log", log])
    wait_for((session.jail.work / "ready").exists, "the server")
    newer = session.start("sh", "-c", f"touch newer; {AWAIT_GO}", options=["--json"])
    wait_for((session.jail.work / "newer").exists, "the other call")
    with socket.create_connection(("127.0.0.1", session.ask("publish", "7000")["host_port"]), TIMEOUT) as client:
        assert client.recv(9) == b"hello"
    assert result_of(server)["usage"]["net_sent_bytes"] == 5
    assert [event["address"] for event in connections(log)] == ["published"]
    (session.jail.work / "go").touch()
    assert result_of(newer)["usage"]["net_sent_bytes"] == 0


def test_a_refusal_that_the_command_did_not_wait_for_is_in_its_result_each_time(session):
    source = r"""import socket
socket.socket(type=socket.SOCK_DGRAM).sendto(b"id\1\0\0\1\0\0\0\0\0\0\2no\4test\0\0\1\0\1", ("198.18.0.1", 53))
socket.socket().connect_ex(("a.test", 81))"""
    for _ in range(3):
        result = session.python(source, options=allow("a.test:81"))
        assert targets(result) == ["no.test"] and len(notices(result, "connect_failed")) == 1


@pytest.mark.once
def test_many_calls_leave_the_gateway_and_the_supervisor_as_they_were(session, serve):
    serve(port=80)

    def use(count):
        for _ in range(count):
            result = session.run("curl", "-qs", "a.test", "no.test", "a.test:81", options=allow("a.test:80-81"))
            assert (result.out, targets(result), len(result["notices"])) == ("hello\n", ["no.test"], 1)
        session.ask("ps")

    def descriptors():
        return [len(os.listdir(f"/proc/{pid}/fd")) for pid in (session.pid, gateway_of(session))]

    def switches():
        return Path(f"/proc/{gateway_of(session)}/status").read_text().split("voluntary_ctxt_switches")[1]

    def sleeps_through_a_tick():
        asleep = switches()
        time.sleep(1.1)
        return switches() == asleep

    use(3)
    time.sleep(1.2)  # The process that is made ahead is kept for a second.
    before = descriptors()
    use(30)
    wait_for(lambda: all(now <= then + 1 for now, then in zip(descriptors(), before, strict=True)), f"{before} again")
    wait_for(sleeps_through_a_tick, "the idle gateway to have no timer")


@pytest.mark.parametrize("route", ROUTES)
def test_a_result_waits_for_its_own_bytes_and_for_no_others(session, hung, route):
    session.run("true", policy=network(allow="a.test", **ROUTES[route]))
    runner = session.start("python3", "-c", UPLOAD, options=["--json"])
    wait_for((session.jail.work / "sent").exists, "the tool to send")
    assert targets(session.sh("sleep .2; curl -qs no.test")) == ["no.test"]
    assert runner.poll() is None
    hung.wake.set()
    result = result_of(runner)
    assert (runner.returncode, result["notices"], result["usage"]["net_sent_bytes"]) == (0, [], SIZE)
    assert [len(visit.data) for visit in hung.seen()] == [SIZE]


def test_lost_bytes_fail_that_call_only(session, hung):
    hung.leaves = True
    runner = session.start("python3", "-c", UPLOAD, options=["--json", *allow("a.test")])
    wait_for((session.jail.work / "sent").exists, "the tool to send")
    hung.wake.set()
    result = result_of(runner)
    assert runner.returncode == 125 and "did not reach a.test:80" in result["error"]
    after = session.sh("curl -qs no.test; true")
    assert (after.status, after["notices"], after["session"]) == (0, [], result["session"])


def test_bytes_that_are_lost_after_the_time_limit_are_reported_late(session, hung):
    hung.leaves = True
    result = session.python(UPLOAD, options=["--timeout", "3s", *allow("a.test")])
    assert "still on their way" in notices(result, "not_delivered")[0]
    hung.wake.set()
    assert "did not reach a.test:80" in notices(late(session, result), "not_delivered")[0]


def test_a_question_goes_to_its_own_calls_terminal_and_without_one_is_denied(session, serve):
    server = serve(port=80)
    first = session.sh(f"({AWAIT_GO}; curl -qs a.test) >/dev/null 2>&1 &", policy=network(ask="a.test"))
    fetch = "curl -qs a.test; echo status $?"
    terminal = Terminal(session.jail, "sh", "-c", f"{fetch}; {fetch}", options=["--session", "s"])
    session.jail.prefix = []
    assert "connect a.test:80" in terminal.expect("[y/N] ")
    for log in session.sh(f"touch go; {fetch}"), late(session, first):
        assert [violation["hint"] for violation in log["violations"]] == [
            "it needed a yes, and there was nobody to ask"
        ]
    assert server.seen() == []
    terminal.type("y\r")
    assert "hello" in terminal.expect("status 0")
    terminal.expect("[y/N] ")
    terminal.type("n\r")
    terminal.expect("the answer was no")
    assert len(server.seen()) == 1


def test_secrets_and_mocks_serve_every_call(session, site):
    session.jail.env |= {"REAL": "the real value", "COPY": "user:the real value"}
    top = {"secrets": {"TOKEN": {"from_env": "REAL", "hosts": "a.test"}}, "env": {"pass": "*"}}
    mocks = {"host": "m.test", "replies": [{"body": "first"}, {"body": "second"}]}
    script = 'curl -qs -H "Authorization: $TOKEN" https://a.test/a >/dev/null; curl -qs https://m.test; env >>seen'
    assert session.sh(script, policy=site.policy(mocks=mocks, top=top)).clean() == "first"
    assert session.sh(script).clean() == "second"
    session.ask("allow", "b.test")
    misdirected = session.sh('curl -qs -H "Authorization: $TOKEN" b.test')
    assert [violation["rule"] for violation in misdirected["violations"]] == ["secrets"]
    assert [request.headers["Authorization"] for request in site.requests] == ["the real value"] * 2
    assert "its value is in the command" in session.run("echo", "a the real value")["error"]
    assert "also given to a variable" in session.run("true", options=["--env", "A=the real value"])["error"]
    session.jail.env |= {"REAL": "a newer value", "NEW": "a newer value, a newer value"}
    later = session.sh("env >>seen")
    assert later.clean() == "" and "secrets.TOKEN has changed" in later["notices"][0]["message"]
    seen = (session.jail.work / "seen").read_text()
    assert "real value" not in seen and "newer value" not in seen and seen.count("COPY=user:tj") == 3


def test_a_call_is_told_that_a_secrets_file_has_changed(session, site):
    token = session.jail.outside / "token"
    token.write_text("the real value")
    policy = site.policy(top={"secrets": {"TOKEN": {"from_file": str(token), "hosts": "a.test"}}})
    assert session.run("true", policy=policy)["notices"] == session.run("true")["notices"] == []
    token.write_text("a newer value")
    assert any("secrets.TOKEN has changed" in notice["message"] for notice in session.run("true")["notices"])


def test_a_recording_covers_all_calls_and_no_restart_drops_a_replay(session, site):
    har, policy = session.jail.base / "a.har", site.policy()

    def fetch(*options):
        first = session.run("curl", "-qs", "https://a.test/one", options=options, policy=policy)
        return first.clean() + session.run("curl", "-qs", "https://a.test/two").clean()

    assert fetch("--record", har) == "GET /one\nGET /two\n"
    session.stop()
    assert fetch("--replay", har) == "GET /one\nGET /two\n" and len(site.requests) == 2
    assert session.run("true", options=["--replay", har]).status == 0
    os.kill(session.pid, signal.SIGTERM)
    wait_for(lambda: json.loads(session.jail.cli("session", "list", "--json").stdout)["state"] == "ended", "its end")
    assert f"had --replay {har}" in session.run("true", policy=policy)["error"]
    assert fetch("--replay", har) == "GET /one\nGET /two\n" and len(site.requests) == 2


def test_a_gateway_that_dies_fails_the_running_calls_and_ends_the_session(session):
    runner = session.start("sh", "-c", "curl -qs no.test; touch ready; sleep 100", options=["--json"])
    wait_for((session.jail.work / "ready").exists, "the lookup")
    os.kill(gateway_of(session), signal.SIGKILL)
    assert "the gateway died of signal 9" in result_of(runner)["error"]
    assert "the gateway died of signal 9" in notices(session.run("true"), "session_restarted")[0]


def test_the_tool_has_none_of_the_capabilities_that_init_keeps_and_cannot_pass_for_another_call(session):
    source = """import socket
print([line.split()[1] for line in open("/proc/self/status") if line.startswith("Cap")])
try: socket.socket().setsockopt(socket.SOL_SOCKET, socket.SO_MARK, 2)
except PermissionError: print("refused")"""
    assert session.python(source).out == f"{['0' * 16] * 5}\nrefused\n"
