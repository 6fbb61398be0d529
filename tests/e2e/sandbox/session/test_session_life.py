"""What the calls of a session share, what each has for itself, and how a session ends."""

import contextlib
import json
import os
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import BIN, TIMEOUT, wait_for
from processes import descendants, name_of, read_proc
from sessions import LEAVE_SLEEP, Session
from terminal import Terminal


def kinds(result):
    return [notice["kind"] for notice in result["notices"]]


def late(session, call):
    return next((each for each in session.ask("logs")["calls"] if each["id"] == call["id"]), None)


@pytest.mark.kernel
def test_calls_share_the_home_tmp_sockets_and_processes(session):
    server = (
        "import socket, os\n"
        "listeners = [socket.create_server(('127.0.0.1', 8123)),\n"
        "             socket.create_server('\\0name', family=socket.AF_UNIX)]\n"
        "open('/tmp/ready', 'w')\n"
        "for listener in listeners: listener.accept()[0].sendall(b'here')\n"
        "os.execvp('sleep', ['sleep', '1000'])\n"
    )
    (session.jail.work / "server.py").write_text(server)
    first = session.sh(
        "echo a > ~/note; python3 server.py & echo $! > /tmp/pid; until test -e /tmp/ready; do sleep .01; done"
    )
    assert (first.clean(), first["notices"]) == ("", [])
    client = (
        "import socket\n"
        "print(socket.create_connection(('127.0.0.1', 8123)).recv(9))\n"
        "local = socket.socket(socket.AF_UNIX); local.connect('\\0name'); print(local.recv(9))\n"
    )
    assert session.python(client).clean() == "b'here'\nb'here'\n"
    # lsof and fuser find a port's owner by its descriptors.
    second = session.sh("cat ~/note; readlink /proc/$(cat /tmp/pid)/fd/0; kill $(cat /tmp/pid)")
    assert second.clean() == "a\n/dev/null\n" and second["session"] == first["session"] and second["id"] != first["id"]
    wait_for(lambda: not session.ask("ps")["processes"], "the server's end")
    assert session.jail.sh("cat ~/note /tmp/pid").out == ""


def test_a_process_that_was_made_ahead_and_not_used_leaves_no_thread(session):
    def threads_after_a_call():
        assert session.sh("echo used").clean() == "used\n"
        time.sleep(1.2)  # It is kept for a second.
        return len(os.listdir(f"/proc/{session.pid}/task"))

    first = threads_after_a_call()
    wait_for(lambda: threads_after_a_call() <= first, "as few threads as after the first call")


def test_calls_at_once_have_their_own_streams_and_violations(session):
    (session.jail.outside / "a").touch()
    (session.jail.outside / "b").touch()
    script = "touch /tmp/$1; until test -e /tmp/$2; do sleep .01; done; cat; echo $1 >&2; cat $0/$1 2>&-; exit $3"
    calls = {
        name: session.start(
            "sh", "-c", script, session.jail.outside, name, other, status, options=["--json"], stdin=subprocess.PIPE
        )
        for name, other, status in (("a", "b", 3), ("b", "a", 4))
    }
    for name, call in calls.items():
        call.stdin.write(f"to {name}")
        call.stdin.close()
    for (name, call), status in zip(calls.items(), (3, 4), strict=True):
        result = json.loads(call.stdout.read())
        assert (result["stdout"]["text"], result["stderr"]["text"], result["exit_code"]) == (
            f"to {name}",
            f"{name}\n",
            status,
        )
        assert [violation["target"] for violation in result["violations"]] == [str(session.jail.outside / name)]


def test_what_comes_after_a_result_stays_with_its_call_within_a_bound(session):
    (session.jail.outside / "file").touch()
    script = f"echo own; (until test -e /tmp/go; do sleep .01; done; seq 500000; cat {session.jail.outside}/file) &"
    first = session.sh(script)
    assert first.clean() == "own\n"
    assert session.sh("touch /tmp/go; while pgrep -f 'seq 50000[0]' >/dev/null; do sleep .01; done").clean() == ""
    record = wait_for(lambda: (found := late(session, first)) and not found["processes"] and found, "its end")
    output = record["stdout"]
    assert output["text"].startswith("1\n2\n") and output["text"].endswith("499999\n500000\n")
    assert output["truncated"] and len(output["text"]) <= 256 << 10 < output["bytes"]
    assert [violation["target"] for violation in record["violations"]] == [str(session.jail.outside / "file")]


def test_a_slow_reader_gets_all_of_the_output_and_holds_up_no_other_call(session):
    slow = session.start("sh", "-c", "touch /tmp/began; seq 300000")
    wait_for(lambda: session.run("test", "-e", "/tmp/began").status == 0, "its start")
    assert session.run("sleep", "1000", options=["--timeout", "100ms"])["limit"] == "wall_time"
    assert slow.communicate(timeout=TIMEOUT)[0] == "".join(f"{number}\n" for number in range(1, 300001))


def test_a_command_that_cannot_start_fails_alone(session):
    began = session.sh("mkdir /tmp/d; touch plain")["session"]
    assert session.run("no-such-command").status == 127
    assert session.run("./plain").status == 126
    missing = session.run("true", options=["--cwd", "/tmp/missing"])
    assert missing.status == 125 and "/tmp/missing" in missing["error"]
    last = session.run("pwd", options=["--cwd", "/tmp/d"])
    assert (last.clean(), last["session"]) == ("/tmp/d\n", began)


def test_the_process_that_waits_for_the_next_call_is_not_seen_and_does_not_stay(session):
    for _ in range(3):
        assert session.run("ps", "-eo", "comm=").clean().split() == ["tooljail-init", "ps"]
    assert session.ask("ps")["processes"] == []
    wait_for(lambda: "\nThreads:\t2" in read_proc(f"/proc/{descendants(session.pid)[-1]}/status"), "its end")
    assert session.run("true").clean() == "" and session.stop()["result"]["notices"] == []


def test_each_call_has_its_callers_umask(session):
    assert [session.sh("umask", umask=mask).clean() for mask in (0o077, 0o002)] == ["0077\n", "0002\n"]


def test_each_call_has_its_callers_soft_limit_on_open_files(session):
    for limit in (100, 500):
        session.jail.prefix = ["prlimit", f"--nofile={limit}:"]
        assert session.sh("ulimit -n").clean() == f"{limit}\n"


def test_a_server_outlives_the_terminal_of_its_call(session):
    script = "(until test -e /tmp/go; do sleep .01; done; echo alive) & echo ready; read line; kill -USR1 $$"
    terminal = Terminal(session.jail, "sh", "-c", script, options=["--session", session.name])
    terminal.expect("ready")
    terminal.type("\x1a\r")  # Ctrl-Z has no prompt to return to.
    assert terminal.runner.wait(TIMEOUT) == 128 + signal.SIGUSR1
    session.jail.prefix = []
    session.run("touch", "/tmp/go").clean()
    wait_for(lambda: any("alive" in call["stdout"]["text"] for call in session.ask("logs")["calls"]), "its output")


def test_a_violation_that_kills_ends_only_its_call(session):
    (session.jail.outside / "file").touch()
    session.sh(LEAVE_SLEEP, policy="audit: {on_violation: kill}").clean()
    ended = session.sh(f"sleep 2000 & cat {session.jail.outside}/file; touch after")
    assert (ended["outcome"], ended.status) == ("violation", 137) and not (session.jail.work / "after").exists()
    assert session.run("pgrep", "-a", "sleep").clean().split()[1:] == ["sleep", "1000"]


def test_a_stop_lets_servers_end_and_keeps_what_is_left(session):
    script = (
        "mv report /tmp; (trap 'echo bye > ended; exit' TERM; touch /tmp/ready; sleep 1000 & wait) >/dev/null 2>&1 &"
    )
    (session.jail.work / "report").write_text("the only copy")
    assert session.sh(f"{script} until test -e /tmp/ready; do sleep .01; done")["notices"] == []
    (notice,) = session.stop()["result"]["notices"]
    assert (
        notice["kind"] == "files_left"
        and "/tmp/report" in notice["paths"]
        and "outlast the session" in notice["message"]
    )
    assert [path.read_text() for path in session.jail.home.rglob("left/**/report")] == ["the only copy"]
    assert (session.jail.work / "ended").read_text() == "bye\n"
    assert session.run("true")["notices"] == []


def test_an_idle_session_ends_and_the_next_call_is_told(session):
    policy = "session: {idle_timeout: 300ms}"
    first = session.sh(f"echo x > /tmp/kept; {LEAVE_SLEEP}; sleep 0.6", policy=policy)
    assert first["outcome"] == "exited"
    wait_for(lambda: '"ended"' in session.jail.cli("session", "list", "--json").stdout, "its end")
    second = session.run("cat", "/tmp/kept", policy=policy)
    assert second.status == 1 and second["session"]["id"] != first["session"]["id"]
    assert kinds(second) == ["session_restarted"]
    assert all(word in second["notices"][0]["message"] for word in ("idle_timeout", "/tmp/kept", "sleep"))


@pytest.mark.parametrize("victim", ["supervisor", "init"])
@pytest.mark.kernel
def test_kill_9_leaves_no_process_or_mount(session, victim):
    mounts = Path("/proc/self/mountinfo").read_text()
    first = session.sh("setsid sleep 1000 >/dev/null 2>&1 & touch /tmp/mark")
    running = session.start("sh", "-c", "echo began; sleep 2000", options=["--result", "../result"])
    assert running.stdout.readline() == "began\n"
    pids = [session.pid, *descendants(session.pid)]
    init = next(pid for pid in pids if name_of(pid) == "tooljail-init")
    processes = [os.pidfd_open(pid) for pid in pids]
    assert len(processes) >= 4
    os.kill(init if victim == "init" else session.pid, signal.SIGKILL)
    assert running.wait(TIMEOUT) == 125
    assert json.loads((session.jail.base / "result").read_text())["outcome"] in ("interrupted", "setup_failed")
    for process in processes:
        assert select.select([process], [], [], TIMEOUT)[0]
        os.close(process)
    assert Path("/proc/self/mountinfo").read_text() == mounts
    after = session.run("test", "-e", "/tmp/mark")
    assert after.status == 1 and kinds(after) == ["session_restarted"] and after["session"] != first["session"]


def test_a_staged_session_is_one_transaction(session):
    work = session.jail.work
    (work / "old").write_text("old\n")
    assert session.sh("echo 1 > a; rm old", options=["--mode", "staged"])["changes"] is None
    assert session.sh("cat a > b; ls").clean() == "a\nb\n"
    assert [path.name for path in work.iterdir()] == ["old"]
    changes = session.stop()["result"]["changes"]
    assert changes["state"] == "committed" and sorted(path.name for path in work.iterdir()) == ["a", "b"]
    assert session.jail.cli("undo", changes["id"]).returncode == 0
    assert [path.name for path in work.iterdir()] == ["old"]


def test_a_staged_session_with_a_failed_call_is_neither_committed_nor_lost(session):
    assert session.sh("echo half > a; false", options=["--mode", "staged"]).status == 1
    session.run("true").clean()
    changes = session.stop()["result"]["changes"]
    assert changes["state"] == "pending" and not (session.jail.work / "a").exists()
    assert session.jail.cli("commit", changes["id"]).returncode == 0
    assert (session.jail.work / "a").read_text() == "half\n"


def test_a_jail_that_cannot_be_built_is_the_first_calls_failure(session):
    failed = session.run("true", options=["--read", session.jail.outside / "missing"])
    assert failed["outcome"] == "setup_failed" and "missing" in failed["error"]
    assert session.run("true")["notices"] == []


def test_calls_leave_no_descriptor_or_thread_behind(session):
    def holdings():
        wait_for(lambda: not session.ask("ps")["processes"], "the last process")
        time.sleep(1.2)  # The process that is made ahead is kept for a second.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # On a busy host it is ending only now.
            pids = [session.pid, *descendants(session.pid)]
            threads = sum(len(os.listdir(f"/proc/{pid}/task")) for pid in pids)
            return len(os.listdir(f"/proc/{session.pid}/fd")), len(pids), threads
        return holdings()

    def round_of_calls():
        for script in ("true", "echo x > f", "sleep 0.2 >/dev/null 2>&1 &", "cat ~/.ssh/id", "kill -9 $$"):
            session.sh(script)
        session.run("no-such-command")

    round_of_calls()
    before = holdings()
    for _ in range(3):
        round_of_calls()
    wait_for(lambda: all(now <= then for now, then in zip(holdings(), before, strict=True)), f"a return to {before}")


@pytest.mark.parametrize(("prefix", "audit"), [(["listen"], "no-listener"), (["block", "ptrace"], "no-ptrace")])
def test_where_less_can_be_watched_a_session_still_keeps_its_calls_apart(session, prefix, audit):
    session.jail.prefix = ["env", "ASAN_OPTIONS=detect_leaks=0", BIN / "tooljail-syscall", *prefix]
    (session.jail.outside / "canary").write_text("canary")
    first = session.sh(f"{LEAVE_SLEEP}; echo began")
    assert (first.clean(), first["enforcement"]["audit"]) == ("began\n", audit)
    ended = session.sh("setsid sleep 2000 & sleep 3000", options=["--timeout", "500ms"])
    assert ended["limit"] == "wall_time"
    last = session.sh(f"cat {session.jail.outside}/canary; pgrep -a sleep")
    assert last.out.split()[1:] == ["sleep", "1000"] and last["session"] == first["session"]


def test_two_sessions_share_nothing(session):
    other = Session(session.jail, "other")
    session.sh(f"touch /tmp/mine ~/mine; {LEAVE_SLEEP}").clean()
    look = "ls /tmp/mine ~/mine 2>/dev/null | wc -l; pgrep -c sleep"
    assert (session.sh(look).out, other.sh(look).out) == ("2\n1\n", "0\n0\n")
