"""`network.ask` and `approval: ask`: who may answer, what is held meanwhile, and what is logged."""

import json
import os
import termios

import pytest
from harness import IS_ROOT, PROJECT, TIMEOUT, wait_for
from servers import FAR, allow, curl, network
from terminal import Terminal

QUESTION = "[y/N] "
FETCH = "curl -qs a.test; echo status $?"


def events(jail, kind):
    lines = (jail.base / "log").read_text().split("\n")[:-1]
    return [event for event in map(json.loads, lines) if event["type"] == kind]


def decisions(jail):
    return [(event["target"], event["allow"], event["by"], event["uid"]) for event in events(jail, "decision")]


def logged(jail):
    return ["--log", jail.base / "log"]


def at_terminal(jail, tool, policy="network: {ask: a.test}", **settings):
    return Terminal(jail, "sh", "-c", tool, options=[*jail.policy(policy), *logged(jail)], **settings)


def test_with_nobody_to_ask_the_connection_is_denied_and_logged(jail, serve):
    server = serve(port=80)
    result = curl(jail, "a.test", policy=network(ask="a.test", allow="a.test"), options=logged(jail))
    assert result.refused == [("network", "connect", "a.test:80")] and result.status != 0
    assert result["violations"][0]["rule"] == "network.ask" and "nobody" in result["violations"][0]["hint"]
    assert [event["ask_id"] for event in events(jail, "ask")] == [result["id"] + ".1"]
    assert decisions(jail) == [("a.test:80", False, "nobody", None)]
    assert server.seen() == []
    assert curl(jail, "other.test", policy=network(ask="a.test", allow="other.test")).clean() == "hello\n"


@pytest.mark.parametrize(
    "keys, arguments, rule",
    [
        ({"ask": "a.test", "deny": "a.test:80"}, ["a.test"], "network.deny"),
        ({"ask": "a.test", "allow": "a.test:81"}, ["a.test:81"], "network.ask"),
        ({"ask": FAR}, [FAR], "network.ask"),
        ({"ask": "203.0.113.0/24", "allow": "a.test"}, ["a.test"], "network.ask"),
        ({"ask": "a.test", "allow": FAR}, [FAR, "-H", "Host: a.test"], "network.allow"),
    ],
)
def test_deny_beats_ask_and_ask_beats_allow(jail, serve, keys, arguments, rule):
    servers = [serve(port=80), serve(port=81)]
    result = curl(jail, *arguments, policy=network(**keys))
    assert [violation["rule"] for violation in result["violations"]] == [rule]
    assert not any(visit.data for server in servers for visit in server.seen())


def test_more_questions_than_can_be_open_all_get_a_decision(jail):
    script = "import socket; held = [socket.socket() for _ in range(100)]; [s.connect_ex(('a.test', 80)) for s in held]"
    result = jail.python(script, policy=network(ask="a.test"), options=logged(jail))
    assert sum(violation["count"] for violation in result["violations"]) == 100
    assert len({event["ask_id"] for event in events(jail, "decision")}) == 100


@pytest.mark.parametrize("script", ['exec "$@"', '"$@" </dev/null | cat'])
def test_each_connection_waits_for_its_own_answer(jail, serve, script):
    server = serve(port=80)
    terminal = at_terminal(jail, f"{FETCH}; {FETCH}", script=script)
    assert "allow the tool to connect a.test:80" in terminal.expect(QUESTION)
    assert server.seen() == []
    terminal.type("yex\x7fs\r")
    terminal.expect(QUESTION)
    terminal.type("\r")
    terminal.expect("refused connect a.test:80: it needed a yes, and the answer was no")
    assert terminal.runner.wait(TIMEOUT) == 0 and len(server.seen()) == 1
    assert decisions(jail) == [("a.test:80", allowed, "terminal", os.getuid()) for allowed in (True, False)]
    assert termios.tcgetattr(terminal.slave) == terminal.modes


def test_the_tool_can_neither_draw_over_the_question_nor_read_the_answer(jail, serve):
    serve(port=80)
    noise = "until [ -e shown ]; do sleep .05; done; echo forged; touch drawn; read -r line; echo read $line"
    terminal = at_terminal(
        jail, rf"printf '\033[8m\033]0;'; read -r go; curl -qs a.test >page & {noise}; wait; cat page"
    )
    terminal.expect("\x1b[8m")
    terminal.type("\r")
    before = terminal.expect(QUESTION)
    assert before.index("\x18") < before.index("\x1b[0m") < before.index("tooljail:")
    (jail.work / "shown").touch()
    wait_for((jail.work / "drawn").exists, "the tool to print")
    terminal.type("y\r")
    assert terminal.expect("forged") == "y\r\n"
    terminal.type("mine\r")
    terminal.expect("read mine")
    terminal.expect("hello")


def test_neither_type_ahead_nor_a_reply_of_the_terminal_is_an_answer(jail, serve):
    server = serve(port=80)
    script = f"echo ready >&2; until [ -e typed ]; do sleep .05; done; {FETCH}"
    terminal = at_terminal(jail, script, script='exec "$@" </dev/null')
    terminal.expect("ready")
    terminal.type("y\ry\r")
    (jail.work / "typed").touch()
    terminal.expect(QUESTION)
    terminal.type("\x1b]l\ry\r\x1b\\")
    terminal.expect(QUESTION)
    terminal.type("n\r")
    terminal.runner.wait(TIMEOUT)
    assert decisions(jail) == [("a.test:80", False, "terminal", os.getuid())] and server.seen() == []


def test_an_unanswered_question_is_a_no(jail, serve):
    server = serve(port=80)
    terminal = at_terminal(jail, FETCH, "network: {ask: a.test}\nask_timeout: 600ms")
    assert terminal.runner.wait(TIMEOUT) == 0
    assert decisions(jail) == [("a.test:80", False, "timeout", None)] and server.seen() == []
    assert termios.tcgetattr(terminal.slave) == terminal.modes


def test_the_limits_keep_running_while_a_question_shows(jail, serve):
    server = serve(port=80)
    tool = "curl -qs a.test & until [ -e shown ]; do sleep .05; done; head -c 128M /dev/zero >/tmp/big; wait"
    terminal = at_terminal(jail, tool, "network: {ask: a.test}\nlimits: {memory: 64M}")
    terminal.expect(QUESTION)
    (jail.work / "shown").touch()
    assert terminal.runner.wait(TIMEOUT) == 137
    assert decisions(jail) == [("a.test:80", False, "end", None)] and server.seen() == []
    assert termios.tcgetattr(terminal.slave) == terminal.modes


def test_ctrl_c_at_a_question_cancels_the_call(jail):
    terminal = at_terminal(jail, f"{FETCH}; sleep 1000")
    terminal.expect(QUESTION)
    terminal.type("\x03")
    assert terminal.runner.wait(TIMEOUT) == 143
    assert decisions(jail) == [("a.test:80", False, "terminal", os.getuid())]


def test_a_call_that_needs_approval_starts_only_with_it(jail):
    options = ["-p", "publish", *logged(jail)]
    result = jail.run("touch", "a b", options=options, input="y\n")
    assert (result.status, result["outcome"], result["exit_code"]) == (75, "needs_approval", None)
    assert "--approve" in jail.cli("run", "-p", "publish", "--", "true").stderr
    assert os.listdir(jail.work) == [] and events(jail, "start") == []
    jail.run("touch", "a b", options=[*options, "--approve"]).clean()
    assert os.listdir(jail.work) == ["a b"]
    assert decisions(jail) == [("touch 'a b'", False, "nobody", None), ("touch 'a b'", True, "flag", os.getuid())]


def test_an_approval_that_cannot_be_logged_starts_nothing(jail):
    result = jail.run("touch", "ran", options=["-p", "publish", "--approve", "--log", "/dev/full"])
    assert result.status == 125 and os.listdir(jail.work) == []


def test_approval_does_not_answer_for_a_connection(jail):
    result = curl(jail, "a.test", policy=network(ask="a.test"), options=["--approve", *allow("a.test")])
    assert result.refused == [("network", "connect", "a.test:80")]


@pytest.mark.parametrize("keys, status", [("y\r", 0), ("no\r", 75), ("y\x04", 75)])
def test_approval_at_the_terminal_shows_the_command_escaped(jail, keys, status):
    terminal = at_terminal(jail, "touch ran # \x1b[2K\r", "approval: ask")
    assert r"run sh -c 'touch ran # \x1b[2K\x0d'" in terminal.expect(QUESTION)
    terminal.type(keys)
    assert terminal.runner.wait(TIMEOUT) == status
    assert (jail.work / "ran").exists() == (status == 0)
    assert termios.tcgetattr(terminal.slave) == terminal.modes


def test_a_signal_at_the_approval_gives_the_terminal_back(jail):
    terminal = at_terminal(jail, "touch ran", "approval: ask")
    terminal.expect(QUESTION)
    terminal.runner.terminate()
    assert terminal.runner.wait(TIMEOUT) == -15 and os.listdir(jail.work) == []
    assert termios.tcgetattr(terminal.slave) == terminal.modes


@pytest.mark.skipif(not IS_ROOT, reason="only root can change the tests' hosts file")
def test_a_yes_is_for_the_address_that_caused_the_question(jail, serve):
    first, second = serve(port=80), serve("203.0.113.3", 80)
    hosts = PROJECT / "tests/e2e/helpers/hosts"
    usual = hosts.read_text()
    terminal = at_terminal(jail, FETCH, network(allow="a.test", ask="203.0.113.0/24"))
    terminal.expect(QUESTION)
    try:
        hosts.write_text("203.0.113.3 a.test\n")
        terminal.type("y\n")
        terminal.expect("status 0")
    finally:
        hosts.write_text(usual)
    assert first.seen() and not second.seen()
