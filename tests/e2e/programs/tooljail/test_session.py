"""`tooljail session`: list, ps, logs, stop, publish and allow."""

import json
import os
import signal
import socket

import pytest
from harness import TIMEOUT, wait_for
from terminal import Terminal
from verbs import AWAIT_GO


def sh(jail, script, *options, name="dev"):
    return jail.sh(script, options=["--session", name, *options])


def manage(jail, *words):
    done = jail.cli("session", *words)
    assert done.returncode == 0, done.stderr
    return done


def answer(jail, *words):
    return json.loads(manage(jail, *words, "--json").stdout)


def listed(jail):
    return {entry["name"]: entry for entry in map(json.loads, manage(jail, "list", "--json").stdout.splitlines())}


def test_list_and_ps(jail):
    assert manage(jail, "list").stdout == ""
    call = sh(jail, r"""bash -c "exec -a $(printf 'nap\033[2J') sleep 100" &""")
    wait_for(lambda: answer(jail, "ps", "dev")["processes"][0]["command"].startswith("nap"), "the exec")
    sh(jail, "true", name="gone")
    os.kill(listed(jail)["gone"]["pid"], signal.SIGKILL)
    wait_for(lambda: listed(jail)["gone"]["state"] == "ended", "the session to end")
    live, ended = manage(jail, "list").stdout.splitlines()
    assert live.split() == ["dev", "idle", "default", str(jail.work), "1", "call,", "1", "process"]
    assert ended.startswith("gone") and "ended when its supervisor was killed" in ended
    _, line = manage(jail, "ps", "dev").stdout.splitlines()
    assert line.split()[1] == call["id"] and line.endswith(r"nap\x1b[2J 100")
    refused = jail.cli("session", "ps", "gone")
    assert refused.returncode == 125 and "ended when its supervisor was killed" in refused.stderr


def test_logs_have_what_came_after_each_call(jail):
    late = r"printf 'a\033]52;c;cGxhbnRlZA==\ab\n'; echo complaint >&2; cat ~/.ssh/key 2>&-"
    call = sh(jail, f"echo early; ({AWAIT_GO}; {late}) &")
    (jail.work / "go").touch()
    wait_for(lambda: any(entry["violations"] for entry in answer(jail, "logs", "dev")["calls"]), "the late work")
    done = manage(jail, "logs", "dev")
    heading, complaint, violation = done.stderr.splitlines()
    assert done.stdout == "a\033]52;c;cGxhbnRlZA==\ab\n" and complaint == "complaint"
    assert call["id"] in heading and violation.startswith(f"tooljail: refused read {jail.home}/.ssh/key")

    terminal = Terminal(jail, "dev", verb="session", options=["logs"])
    shown = terminal.expect("the terminal's clipboard")
    assert "\nab\r\n" in shown and "\033]52" not in shown and terminal.runner.wait(TIMEOUT) == 0


def test_stop_says_what_was_left(jail):
    sh(jail, "echo notes >/tmp/notes; touch made", "-p", "review").clean()
    done = manage(jail, "stop", "dev")
    assert "/tmp/notes" in done.stderr and "the changes to 1 file are pending" in done.stderr
    assert listed(jail) == {} and os.listdir(jail.work) == []
    assert jail.cli("commit", done.stderr.split()[-1]).returncode == 0 and os.listdir(jail.work) == ["made"]
    again = sh(jail, "true")
    assert again["notices"] == [] and answer(jail, "stop", "dev")["id"] == again["session"]["id"]


def test_a_call_that_stop_cancels_says_so(jail):
    call = jail.start("run", "--session", "dev", "--", "sh", "-c", "echo up; exec sleep 100")
    assert call.stdout.readline() == "up\n" and listed(jail)["dev"]["state"] == "running"
    manage(jail, "stop", "dev")
    assert "the session 'dev' was stopped" in call.communicate(timeout=TIMEOUT)[1] and call.returncode == 143


def test_stop_forgets_a_session_that_has_ended(jail):
    sh(jail, "echo notes >/tmp/notes", *jail.policy("session: {idle_timeout: 50ms}")).clean()
    wait_for(lambda: listed(jail)["dev"]["state"] == "ended", "the session to end")
    assert "/tmp/notes" in manage(jail, "stop", "dev").stderr and listed(jail) == {}
    assert sh(jail, "true")["notices"] == []


@pytest.mark.parametrize("fault", ["socket", pytest.param("stopped", marks=pytest.mark.once)])
def test_stop_ends_a_session_that_does_not_answer(jail, fault):
    sh(jail, "echo notes >/tmp/notes; sleep 100 &").clean()
    state = jail.home / ".local/state/tooljail"
    if fault == "stopped":
        os.kill(listed(jail)["dev"]["pid"], signal.SIGSTOP)
    else:
        (state / "sessions/dev.sock").unlink()
        assert listed(jail)["dev"]["state"] == "unknown"
    manage(jail, "stop", "dev")
    assert listed(jail) == {} and [path.read_text() for path in state.glob("left/**/notes")] == ["notes\n"]


def test_stop_signals_no_process_that_has_the_number_of_a_dead_supervisor(jail):
    bystander = jail.start("run", "--", "sh", "-c", f"echo up; {AWAIT_GO}")
    assert bystander.stdout.readline() == "up\n"
    record = jail.home / ".local/state/tooljail/sessions/dev.json"
    record.parent.mkdir(parents=True)
    record.write_text(json.dumps({"name": "dev", "id": "old", "pid": bystander.pid}))
    assert "did not say what it left" in manage(jail, "stop", "dev").stderr and not record.exists()
    (jail.work / "go").touch()
    assert bystander.wait(TIMEOUT) == 0


def test_publish(jail):
    (jail.work / "index.html").write_text("served\n")
    sh(jail, "python3 -m http.server -b 127.0.0.1 8000 & until curl -s 127.0.0.1:8000; do sleep .05; done").clean()
    address = manage(jail, "publish", "dev", "8000").stdout.strip()
    assert address.startswith("127.0.0.1:") and jail.host(f"curl -qs {address}") == "served\n"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert jail.cli("session", "publish", "dev", f"{port}:8001").returncode == 125
    assert answer(jail, "publish", "dev", f"{port}:8001") == {"port": 8001, "host_port": port}


def test_allow(jail, serve):
    server = serve("127.0.0.1")
    target = f"127.0.0.1:{server.port}"
    assert sh(jail, f"curl -qs {target}").status == 7 and server.seen() == []
    assert manage(jail, "allow", "dev", target).stdout == ""
    assert sh(jail, f"curl -qs {target}").clean() == "hello\n"
    assert jail.cli("session", "allow", "dev", "a b").returncode == 125


MISTAKES = {
    "": "session takes list, ps",
    "kill dev": "session takes list, ps",
    "stop": "takes a session's name",
    "list dev": "takes only options",
    "stop absent": "there is no session 'absent'",
    "stop ../dev": "cannot name a session",
    "ps dev --jsno": "did you mean '--json'?",
    "list --state absent": "name the service's --state",
    "publish dev 0": "ports from 1 to 65535",
    "publish dev 65536:80": "ports from 1 to 65535",
    "publish dev 1:2:3": "ports from 1 to 65535",
}


def test_a_mistake_is_told_its_cause(jail):
    sh(jail, "true").clean()
    for line, cause in MISTAKES.items():
        done = jail.cli("session", *line.split())
        assert (done.returncode, done.stdout) == (125, "") and cause in done.stderr, line
