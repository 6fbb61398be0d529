"""`tooljail call` behaves as `tooljail run` does, can only narrow, and collects by key."""

import json
import signal
import termios

import pytest
from harness import TIMEOUT, wait_for
from serving import gated
from terminal import Terminal


@pytest.fixture(autouse=True)
def socket_in_the_environment(jail, service):
    jail.env["TOOLJAIL_SOCKET"] = str(service.socket)


def shell(script, *options):
    return ["call", *options, "--", "sh", "-c", script]


def start_gated(jail, service, *options):
    caller = jail.start(*shell("echo early; " + gated("tool")["argv"][2], *options))
    assert caller.stdout.readline() == "early\n"
    service.await_runs("tool")
    return caller


def test_output_violations_and_statuses_are_those_of_run(jail, service):
    service.policy("")
    service.policy("audit: {on_violation: fail}", "fail")
    service.start()
    jail.env["MINE"] = "passed"
    (jail.work / "sub").mkdir()
    cases = [
        (3, [], ["sh", "-c", "echo out; cat ~/.ssh/key; exit 3"]),
        (1, ["-q"], ["cat", jail.home / ".ssh/key"]),
        (0, ["--env", "MI*", "--env", "SET=a=b", "--cwd", "sub"], ["sh", "-c", "echo $MINE $SET; pwd"]),
        (0, ["-C", "sub/../sub"], ["pwd"]),
        (138, [], ["sh", "-c", "kill -USR1 $$"]),
        (124, ["--timeout", "2s"], ["sleep", "100"]),  # The limit counts set-up, and says so if it ends that.
        (126, [], ["/etc/passwd"]),
        (127, [], ["no-such-program"]),
    ]
    for status, options, command in cases:
        run, call = (jail.cli(verb, *options, "--", *command) for verb in ("run", "call"))
        assert (call.returncode, call.stdout, call.stderr) == (status, run.stdout, run.stderr)
        assert run.returncode == status
    failed = jail.cli(*shell("cat ~/.ssh/key; true", "-p", "fail"))
    assert failed.returncode == 123 and "refused read" in failed.stderr and "the call fails" in failed.stderr


def test_bytes_pass_exactly_both_ways_whatever_the_output_limit(jail, service):
    service.start()
    data = bytes(range(256)) * 4096 * 9
    done = jail.cli("call", "--", "cat", input=data, text=False)
    assert (done.returncode, done.stdout == data, done.stderr) == (0, True, b"")


def test_what_would_widen_is_refused_with_its_cause(jail, service):
    service.start()
    refused = {
        ("--read", "/"): "filesystem.read",
        ("--write", "/"): "filesystem.write",
        ("--home", "h"): "can only narrow",
        ("--allow-net", "a.test"): "network.allow",
        ("--mode", "write"): "workdir.mode",
        ("--audit", "off"): "audit.level",
        ("--cgroup", "/"): "can only narrow",
        ("-p", "readonly", "-p", "default"): "combining",
        tuple(jail.policy("")): "no policy named",
        ("--timeout", "unlimited"): "only lower",
        ("-C", jail.outside): "is not beneath",
        ("--socket", jail.base / "none"): "No such file",
        ("--label", "bare"): "NAME=VALUE",
        ("--log", "log"): "the tool could rewrite it",
        ("--env", "A=\udcff"): "not UTF-8",
    }
    for options, cause in refused.items():
        done = jail.cli(*shell("touch ran", "--json", *options))
        result = json.loads(done.stdout)
        assert (done.returncode, result["outcome"]) == (125, "setup_failed") and cause in result["error"], options
    assert service.log() == []
    assert jail.cli(*shell("touch ran", "--timeout", "1m", "--label", "a=b")).returncode == 0
    assert len(service.log("--label", "a=b")) == 1 and (jail.work / "ran").exists()


def test_the_result_file_and_the_log_are_not_the_tools_to_forge(jail, service):
    service.start()
    log, canary = jail.base / "log", jail.outside / "canary"
    done = jail.cli(*shell("rm result; echo forged >result; echo hi; cat ~/.ssh/k", "--result", "result", "--log", log))
    result = json.loads((jail.work / "result").read_text())
    events = [event for event in map(json.loads, log.read_text().splitlines()) if event["type"] != "usage"]
    assert (done.stdout, result["stdout"]["text"], result["exit_code"]) == ("hi\n", "hi\n", 1)
    assert [(event["type"], event["id"]) for event in events] == [
        (kind, result["id"]) for kind in ("start", "violation", "result")
    ]
    assert events[-1]["stdout"] == {"bytes": 3, "truncated": False}
    canary.write_text("whole")
    linked = jail.cli(*shell(f"ln -sf {canary} result", "--result", "result"))
    assert linked.returncode == 125 and "symbolic link" in linked.stderr and canary.read_text() == "whole"


@pytest.mark.parametrize(
    "options, sent, status",
    [([], signal.SIGTERM, 143), (["--key", "k"], signal.SIGTERM, 143), (["--key", "k"], signal.SIGINT, -2)],
)
def test_a_signal_cancels_the_call(jail, service, options, sent, status):
    service.start()
    caller = start_gated(jail, service, *options)
    caller.send_signal(sent)
    assert caller.wait(TIMEOUT) == status
    assert [call["result"]["outcome"] for call in service.log()] == ["canceled"]


def test_a_reader_that_leaves_or_stalls_does_not_keep_the_call(jail, service):
    service.start()
    left, stalled = jail.start("call", "--", "yes"), jail.start("call", "--", "yes")
    assert left.stdout.readline() == stalled.stdout.readline() == "y\n"
    left.stdout.close()
    stalled.terminate()
    assert (left.wait(TIMEOUT), stalled.wait(TIMEOUT)) == (141, 143)


def test_a_key_collects_after_the_caller_was_killed(jail, service):
    client = service.start()
    first = start_gated(jail, service, "--key", "k")
    first.kill()
    second = jail.start(*first.args[1:])
    wait_for(lambda: client.ask("stats")["repeated"], "the second caller to join")
    service.release("tool")
    assert (second.communicate(timeout=TIMEOUT), second.returncode) == (("early\ntool\n", ""), 0)
    assert jail.cli(*first.args[1:]).stdout == "early\ntool\n" and service.runs("tool") == 1
    assert "another request" in jail.cli(*shell("true", "--key", "k")).stderr


def test_only_a_keyed_call_waits_for_the_service_to_come_back(jail, service):
    service.start()
    keyed, plain = start_gated(jail, service, "--key", "k", "--reconnect", "10m"), start_gated(jail, service)
    service.await_runs("tool", 2)
    service.kill()
    assert "went away" in plain.communicate(timeout=TIMEOUT)[1] and plain.returncode == 125
    impatient = jail.cli(*shell("true", "--key", "other", "--reconnect", "200ms"))
    assert impatient.returncode == 125 and "collects the result later" in impatient.stderr
    service.start()
    assert "interrupted" in keyed.communicate(timeout=TIMEOUT)[1] and keyed.returncode == 125
    assert service.runs("tool") == 2


def test_the_output_of_a_call_that_ran_again_starts_over(jail, service):
    service.start()
    script = "echo early; until [ -e go ]; do sleep 0.02; done; echo late"
    caller = jail.start(*shell(script, "-p", "readonly", "--key", "k", "--reconnect", "10m"))
    assert caller.stdout.readline() == "early\n"
    service.kill()
    (jail.work / "go").touch()
    service.start()
    out, said = caller.communicate(timeout=TIMEOUT)
    assert (caller.returncode, out) == (0, "early\nlate\n") and "starts over" in said


def test_a_staged_call_says_that_its_changes_wait(jail, service):
    service.start()
    done = jail.cli(*shell("touch new", "-p", "review"))
    assert "1 file are pending" in done.stderr and not (jail.work / "new").exists()
    assert jail.cli("commit", "--state", service.state, done.stderr.split()[-1]).returncode == 0
    assert (jail.work / "new").exists()


def test_approval_comes_from_the_flag_or_the_terminal(jail, service):
    service.policy("approval: ask")
    service.start()
    assert "--allow-approve" in jail.cli(*shell("touch ran", "--approve")).stderr
    service.stop()
    service.start("--allow-approve")
    unasked = jail.cli(*shell("touch ran"))
    assert unasked.returncode == 75 and "needs a yes" in unasked.stderr and not (jail.work / "ran").exists()
    assert jail.cli(*shell("touch ran", "--approve")).returncode == 0 and (jail.work / "ran").exists()
    for answer, status in (("n", 75), ("y", 0)):
        terminal = Terminal(jail, "touch", "a b\033", verb="call", options=["--key", "k"])
        assert "run touch 'a b\\x1b' ?" in terminal.expect("[y/N] ")
        terminal.type(answer + "\r")
        assert (terminal.runner.wait(TIMEOUT), (jail.work / "a b\033").exists()) == (status, answer == "y")


def test_a_held_connection_is_put_to_the_terminal_and_output_waits(jail, service, serve):
    server = serve(port=80)
    service.policy("network: {ask: a.test}")
    service.start("--allow-approve")
    assert jail.cli("call", "--", "curl", "-qs", "a.test").returncode not in (0, 124)
    script = "(until [ -e go ]; do sleep 0.02; done; echo FORGED; touch went) & curl -qs a.test; echo status $?; wait"
    for answer in "ny":
        terminal = Terminal(jail, "sh", "-c", script, verb="call")
        assert "connect a.test:80" in terminal.expect("[y/N] ") and server.seen() == []
        (jail.work / "go").touch()
        wait_for((jail.work / "went").exists, "the tool to print")
        terminal.type(answer + "\r")
        assert terminal.expect("FORGED").strip() == answer
        assert ("hello" in terminal.expect("status ")) == (answer == "y") and terminal.runner.wait(TIMEOUT) == 0
        jail.host("rm go went")


def test_a_question_that_nobody_answers_gives_the_terminal_back(jail, service, serve):
    server = serve(port=80)
    service.policy("network: {ask: a.test}\nask_timeout: 1s")
    service.start("--allow-approve")
    terminal = Terminal(jail, "curl", "-qs", "a.test", verb="call")
    terminal.expect("no answer came")
    assert terminal.runner.wait(TIMEOUT) != 0 and server.seen() == []
    assert termios.tcgetattr(terminal.slave) == terminal.modes
