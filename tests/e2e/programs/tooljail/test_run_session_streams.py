"""A call in a session has the streams, signals, terminal, records and questions of one in a fresh jail."""

import json
import os
import random
import signal
import subprocess
import termios
import time

import pytest
from harness import TIMEOUT, wait_for
from terminal import Terminal
from verbs import AWAIT_GO

DEV = ["--session", "dev"]
RUN = ["run", *DEV]
REFUSED = "cat ~/.ssh/key 2>&-"
QUESTION = "[y/N] "


def events(path, kind):
    return [event for event in map(json.loads, path.read_text().split("\n")[:-1]) if event["type"] == kind]


def started(jail, script, *options):
    call = jail.start(*RUN, *options, "--", "sh", "-c", script)
    assert call.stdout.readline() == "up\n"
    return call


def test_bytes_pass_unchanged_and_in_order(jail):
    noise = random.Random(1).randbytes(3_000_000)
    assert jail.cli(*RUN, "--", "cat", input=noise, text=False).stdout == noise
    script = "for i in $(seq 200); do echo $i; echo e$i >&2; done"
    assert jail.cli(*RUN, "--", "sh", "-c", script, stderr=subprocess.STDOUT).stdout == jail.host(f"({script}) 2>&1")
    done = jail.cli(*RUN, "--", "sh", "-c", "echo out; echo err >&2; exit 3")
    assert (done.returncode, done.stdout, done.stderr) == (3, "out\n", "err\n")


@pytest.mark.parametrize("feed", ["seq 4 | {}", "seq 4 > input; {} < input"])
def test_input_that_the_tool_does_not_read_stays_the_callers(jail, feed):
    run = f"{jail.program} run --session dev"
    group = f"{{ {run} -- true; {run} -p readonly -- cat 2>&- || :; {run} -- sh -c 'read -r l; echo tool $l'; cat; }}"
    assert jail.host(feed.format(group)) == "tool 1\n2\n3\n4\n"


def test_statuses_and_messages_are_those_of_run(jail):
    (jail.work / "plain").touch()
    for command in (["absent"], ["./plain"], ["sh", "-c", "kill -USR1 $$"], ["sh", "-c", REFUSED]):
        for options in ([], ["-q"]):
            fresh, joined = (jail.cli(*run, *options, "--", *command) for run in (["run"], RUN))
            assert (joined.returncode, joined.stderr) == (fresh.returncode, fresh.stderr) and fresh.returncode


def test_output_that_nobody_takes(jail):
    call = jail.start(*RUN, "--", "yes")
    call.stdout.read(10)
    call.stdout.close()
    assert call.wait(TIMEOUT) == 141
    with open("/dev/full", "w") as full:
        done = jail.cli(*RUN, "--", "echo", "lost", stdout=full)
    assert done.returncode == 125 and "No space left" in done.stderr


def test_a_violation_prints_while_the_call_runs_and_only_once(jail):
    call = started(jail, f"echo up; {REFUSED}; {AWAIT_GO}")
    assert call.stderr.readline().startswith("tooljail: refused read")
    (jail.work / "go").touch()
    assert call.communicate(timeout=TIMEOUT) == ("", "") and call.returncode == 0


def test_the_records_are_out_of_the_tools_reach_and_the_log_goes_on(jail):
    jail.cli(*RUN, "--", "true")
    log, script = jail.work / "log", f"echo text; echo forged >>log; ({AWAIT_GO}; {REFUSED}) &"
    done = jail.cli(*RUN, "--log", "log", "--result", "result", "--", "sh", "-c", script)
    result = json.loads((jail.work / "result").read_text())
    assert done.stdout == result["stdout"]["text"] == "text\n"
    (logged,) = events(log, "result")
    assert logged["stdout"] == {"bytes": 5, "truncated": False} and logged["session"] == result["session"]
    assert [event["id"] for event in events(log, "start")] == [result["id"]]
    (jail.work / "go").touch()
    (late,) = wait_for(lambda: [event for event in events(log, "violation") if event.get("late")], "a late event")
    assert (late["id"], late["target"]) == (result["id"], f"{jail.home}/.ssh/key")


def test_a_log_that_cannot_be_written_ends_the_call(jail):
    done = jail.cli(*RUN, "--log", "/dev/full", "--", "sleep", "100")
    assert done.returncode == 125 and "write the log" in done.stderr


def test_signals_reach_this_call_alone(jail):
    other = started(jail, f"echo up; {AWAIT_GO}")
    call = started(jail, "trap 'echo got' USR1; trap 'echo ending; exit' TERM; echo up; while :; do sleep .05; done")
    call.send_signal(signal.SIGUSR1)
    assert call.stdout.readline() == "got\n"
    call.terminate()
    assert (call.stdout.read(), call.wait(TIMEOUT)) == ("ending\n", 143) and "tooljail" not in call.stderr.read()
    (jail.work / "go").touch()
    assert other.wait(TIMEOUT) == 0


@pytest.mark.once
def test_a_stalled_reader_cannot_hold_up_a_cancel_or_a_limit(jail):
    canceled, limited = started(jail, "echo up; yes"), jail.start(*RUN, "--timeout", "300ms", "--", "yes")
    canceled.terminate()
    assert (canceled.wait(TIMEOUT), limited.wait(TIMEOUT)) == (143, 124)


def test_the_tool_is_suspended_with_its_caller(jail):
    call = started(jail, "echo up; while :; do echo >>ticks; sleep .01; done")
    call.send_signal(signal.SIGTSTP)
    assert os.WIFSTOPPED(os.waitpid(call.pid, os.WUNTRACED)[1])

    def is_still():
        before = jail.host("cat ticks 2>&- || :")
        time.sleep(0.2)
        return jail.host("cat ticks 2>&- || :") == before

    wait_for(is_still, "the tool to stop")
    call.send_signal(signal.SIGCONT)
    wait_for(lambda: not is_still(), "the tool to go on")


def test_an_interactive_shell_has_job_control(jail):
    terminal = Terminal(jail, "env", "PS1=prompt:", "bash", "--norc", "-i", options=DEV)
    terminal.expect("prompt:")
    for key, status in (("\x03", 130), ("\x1a", 148)):
        terminal.type("sh -c 'echo run$0; exec sleep 1000' ning\n")
        terminal.expect("running")
        terminal.type(key)
        terminal.expect("prompt:")
        terminal.type("echo status $?\n")
        terminal.expect(f"status {status}")
    terminal.type("kill -KILL %1; stty size\n")
    terminal.expect("24 80")
    terminal.resize(50, 132)
    terminal.type("until [ \"$(stty size)\" = '50 132' ]; do sleep .1; done; echo re$((1))sized\n")
    terminal.expect("re1sized")
    terminal.type("exit 5\n")
    assert terminal.runner.wait(TIMEOUT) == 5
    assert termios.tcgetattr(terminal.slave) == terminal.modes


def test_what_a_call_at_a_terminal_leaves_running_lives_on(jail):
    terminal = Terminal(jail, "sh", "-c", f"({AWAIT_GO}; echo late) &", options=DEV)
    assert terminal.runner.wait(TIMEOUT) == 0
    jail.prefix = []
    (jail.work / "go").touch()
    wait_for(lambda: jail.cli("session", "logs", "dev").stdout == "late\n", "its output")


def test_a_terminal_gets_filtered_output_and_stderr_may_go_elsewhere(jail):
    script = r"test -t 1 && printf 'a\033]52;c;cGxhbnRlZA==\ab\n'; echo apart >&2"
    terminal = Terminal(jail, "sh", "-c", script, options=DEV, script='exec "$@" 2>../outside/errors')
    assert terminal.expect("\r\n") == "ab" and terminal.runner.wait(TIMEOUT) == 0
    assert (jail.outside / "errors").read_text().startswith("apart\ntooljail: note: the tool tried to set or read")


def test_ctrl_c_stops_the_calling_script_too(jail):
    script = '"$@" >/dev/null; touch went-on'
    terminal = Terminal(jail, "sh", "-c", "echo ready >&2; exec sleep 1000", options=DEV, script=script)
    terminal.expect("ready")
    terminal.type("\x03")
    terminal.runner.wait(TIMEOUT)
    assert os.listdir(jail.work) == []


@pytest.mark.once
def test_each_call_needs_its_own_approval(jail):
    policy, log = jail.policy("approval: ask"), jail.base / "log"
    assert jail.run("touch", "first", options=[*DEV, *policy]).status == 75
    assert jail.cli("session", "list").stdout == ""
    for name, options, answer, status in (("second", policy, "y", 0), ("third", [], "n", 75), ("fourth", [], "y", 0)):
        terminal = Terminal(jail, "touch", name, options=[*DEV, *options, "--log", log])
        assert f"run touch {name} ?" in terminal.expect(QUESTION)
        terminal.type(f"{answer}\r")
        assert terminal.runner.wait(TIMEOUT) == status
    jail.prefix = []
    assert [jail.run("true", options=[*DEV, *options]).status for options in ([], ["--approve"])] == [75, 0]
    assert sorted(os.listdir(jail.work)) == ["fourth", "second"] and len(events(log, "ask")) == 3
    decisions = [(event["allow"], event["by"]) for event in events(log, "decision")]
    assert decisions == [(True, "terminal"), (False, "terminal"), (True, "terminal")]


@pytest.mark.once
def test_a_connection_is_asked_about_at_the_terminal_of_its_call(jail, serve):
    server, log = serve("127.0.0.1"), jail.base / "log"
    target = f"127.0.0.1:{server.port}"
    unasked = jail.run("curl", "-qs", target, options=[*DEV, *jail.policy(f"network: {{ask: '{target}'}}")])
    assert unasked.refused == [("network", "connect", target)] and server.seen() == []
    for answer, seen in (("n", "the answer was no"), ("y", "hello")):
        terminal = Terminal(jail, "curl", "-qs", target, options=[*DEV, "--log", log])
        assert f"connect {target} ?" in terminal.expect(QUESTION)
        terminal.type(f"{answer}\r")
        terminal.expect(seen)
        assert (terminal.runner.wait(TIMEOUT) == 0) == (answer == "y")
    decisions = [(event["allow"], event["by"]) for event in events(log, "decision")]
    assert decisions == [(False, "terminal"), (True, "terminal")] and len(server.seen()) == 1
