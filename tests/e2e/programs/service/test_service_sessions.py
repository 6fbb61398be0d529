"""Sessions over the socket: their terms, their ends, their bounds and their record."""

import itertools
import os
import resource
import signal
import time
from pathlib import Path

import pytest
from harness import Result, wait_for
from processes import descendants, name_of
from serving import BUSY, INVALID_PARAMS, NOT_FOUND, NOT_PERMITTED, gated, replayed, sh, spare


def kinds(result):
    return [notice["kind"] for notice in result["notices"]]


def supervisor_of(service):
    (pid,) = [pid for pid in service.supervisors() if name_of(pid) == "tooljail-sessn"]
    return pid


def is_gone(pid):
    try:
        return "\nState:\tZ" in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_calls_of_one_session_share_a_jail_and_others_do_not(service):
    client = service.start()
    first = client.run(**sh("echo kept >/tmp/note", session="a"))
    second = client.run(**sh("cat note; pwd", session="a", cwd="/tmp"))
    assert second["stdout"]["text"] == "kept\n/tmp\n" and second["notices"] == second["violations"] == []
    assert first["session"] == second["session"] and first["session"]["name"] == "a"
    assert client.run(**sh("test -e /tmp/note", session="b"))["exit_code"] == 1
    alone = client.run(**sh("test -e /tmp/note"))
    assert alone["exit_code"] == 1 and "session" not in alone

    listed = client.ask("session_list")["sessions"]
    assert [(each["name"], each["calls"]) for each in listed] == [("a", 2), ("b", 1)] and "pid" not in listed[0]
    closed = client.ask("session_close", session="a")
    assert closed["id"] == closed["result"]["id"] == first["session"]["id"] and "files_left" in kinds(closed["result"])
    assert client.refusal("session_close", session="a")[0] == NOT_FOUND
    again = client.run(**sh("test -e /tmp/note", session="a"))
    assert (again["exit_code"], again["notices"]) == (1, []) and again["session"] != first["session"]


def test_a_later_request_can_only_narrow(service):
    service.policy("workdir: {mode: read}\nenv: {set: {FIXED: theirs}}", "strict")
    service.policy("{}", "loose")
    (service.root / "sub").mkdir()
    client = service.start()
    terms = {"session": "s", "policy": "strict", "workdir": "sub", "env": {"A": "1"}, "limits": {"open_files": 64}}
    opened = client.ask("session_open", **terms)
    assert (opened["created"], opened["notices"], opened["workdir"]) == (True, [], str(service.root / "sub"))
    assert client.ask("session_open", **terms)["created"] is False
    for other in ({"policy": "loose"}, {"workdir": "."}, {"limits": {"open_files": 65}}, {"env": {"FIXED": "x"}}):
        assert client.refusal("run", **sh("touch made", session="s", **other))[0] == NOT_PERMITTED
        assert client.refusal("session_open", session="s", **other)[0] == NOT_PERMITTED
    assert client.run(**sh("touch made", session="s"))["exit_code"] == 1 and not (service.root / "sub/made").exists()

    show = "echo $A $B $FIXED $(ulimit -n)"
    narrowed = client.run(**sh(show, session="s", env={"B": "2"}, limits={"open_files": 32}))
    assert narrowed["stdout"]["text"] == "1 2 theirs 32\n"
    assert client.run(**sh(show, session="s"))["stdout"]["text"] == "1 theirs 64\n"
    assert client.run(**sh(f"ls {service.state} || cat {service.policies}/loose.yaml", session="s"))["exit_code"]


def test_bad_requests_start_no_session(service):
    client = service.start()
    for params, code, cause in [
        ({"session": "../x"}, INVALID_PARAMS, "cannot name a session"),
        ({"session": "a@service"}, INVALID_PARAMS, "cannot name a session"),
        ({"tty": True}, INVALID_PARAMS, "needs the param 'session'"),
        ({"session_id": "x"}, INVALID_PARAMS, "needs the param 'session'"),
        ({"session": "s", "tty": {"rows": 0, "columns": 80}}, INVALID_PARAMS, "rows and columns"),
        ({"session": "s", "record": "a.har"}, INVALID_PARAMS, "jail of its own"),
        ({"session": "s", "background": True, "events": True}, INVALID_PARAMS, "read_output"),
        ({"session": "s", "session_id": "x"}, NOT_FOUND, "has ended"),
        ({"session": "s", "workdir": "a/../.."}, NOT_PERMITTED, "'..'"),
        ({"session": "s", "workdir": "/etc"}, NOT_PERMITTED, "not beneath"),
        ({"session": "s", "policy": "none"}, NOT_FOUND, "no policy"),
    ]:
        refusal = client.refusal("run", argv=["true"], **params)
        assert refusal[0] == code and cause in refusal[1], refusal
    assert client.refusal("session_open", fresh_workdir=True, policy="none")[0] == NOT_FOUND
    assert client.ask("stats")["sessions"] == 0 and not list(service.root.glob("session-*"))


def test_a_jail_that_cannot_be_built_says_why(service):
    service.policy(f"filesystem: {{read: [{service.jail.base}/missing]}}")
    client = service.start()
    assert "missing" in client.refusal("session_open", session="s", fresh_workdir=True)[1]
    failed = client.run(argv=["true"], session="s")
    assert failed["outcome"] == "setup_failed" and "missing" in failed["error"]
    assert not list(service.root.glob("session-*"))
    (service.jail.base / "missing").mkdir()
    assert (client.run(argv=["true"], session="s")["notices"]) == []


def test_only_a_fresh_workdir_is_removed(service):
    canary = service.root / "canary"
    canary.write_text("mine")
    client = service.start()
    opened = client.ask("session_open", fresh_workdir=True)
    name, workdir = opened["name"], Path(opened["workdir"])
    assert workdir.parent == service.root and not list(workdir.iterdir())
    client.run(**sh(f"mkdir -p a/b; ln -s {service.root} a/b/up; chmod 500 a/b a", session=name))
    client.ask("session_close", session=name, remove_workdir=True)
    assert not workdir.exists()

    client.ask("session_open", session="plain")
    assert client.refusal("session_close", session="plain", remove_workdir=True)[0] == NOT_PERMITTED
    opened = client.ask("session_open", session="swapped", fresh_workdir=True)
    workdir = Path(opened["workdir"])
    workdir.rename(service.root / "moved")
    workdir.mkdir()
    assert "no longer" in client.refusal("session_close", session="swapped", remove_workdir=True)[1]
    assert workdir.exists() and canary.read_text() == "mine"


def test_requests_that_do_not_wait_for_each_other(service):
    service.policy("workdir: {mode: read}", "only")
    client = service.start()
    first = client.send("run", argv=["true"], session="s", policy="only")
    second = client.send("run", argv=["touch", "made"], session="s")
    assert client.result(first)["session"] == client.result(second)["session"]

    opened = client.send("session_open", session="t", policy="only")
    overtaken = client.send("run", argv=["sleep", "600"], session="t")
    closed = client.send("session_close", session="t")
    reopened = client.send("session_open", session="t", policy="only")
    assert client.result(overtaken)["outcome"] == "canceled" and client.reply(opened)
    assert client.result(reopened)["id"] != client.result(closed)["id"]
    assert not (service.root / "made").exists()


def test_a_key_runs_once_in_a_session(service):
    client = service.start()
    call = sh("echo >>/tmp/runs; wc -l </tmp/runs", session="s", key="k")
    first = client.run(**call)
    assert client.run(**call) == replayed(first)
    assert client.ask("run", **call, background=True)["result"] == replayed(first)
    assert client.run(**call | {"key": "other"})["stdout"]["text"] == "2\n"


@pytest.mark.parametrize("victim", ["service", "supervisor"])
def test_a_crash_leaves_nothing_and_is_told(service, victim):
    service.policy("workdir: {mode: read}", "strict")  # under which a call of its own would be run again
    (service.root / "sub").mkdir()
    client = service.start()
    mounts = Path("/proc/self/mountinfo").read_text()
    old = client.ask("session_open", session="s", policy="strict", workdir="sub", env={"A": "1"})
    left = client.run(**sh("setsid sleep 600 >/dev/null 2>&1 &", session="s"))
    cut_off = sh("echo up; sleep 600", session="s", key="k")
    client.ask("run", **cut_off, background=True)
    assert client.ask("read_output", key="k", wait_ms=60000)["text"] == "up\n"
    supervisor = supervisor_of(service)
    processes = [supervisor, *descendants(supervisor)]
    assert len(processes) >= 4

    if victim == "service":
        service.kill()
    else:
        os.kill(supervisor, signal.SIGKILL)
    wait_for(lambda: all(map(is_gone, processes)), "the session's processes to die")
    assert Path("/proc/self/mountinfo").read_text() == mounts
    if victim == "service":
        client = service.start()

    interrupted = client.ask("wait", key="k")["result"]
    assert (interrupted["outcome"], interrupted["session"]["id"]) == ("interrupted", old["id"])
    assert client.run(**cut_off) == replayed(Result(interrupted))
    assert client.ask("read_output", key="k")["text"] == ("up\n" if victim == "supervisor" else "")
    assert client.ask("get", id=left["id"])["alive"] is False
    assert client.refusal("run", argv=["true"], session="s", session_id=old["id"])[0] == NOT_FOUND
    new = client.run(**sh("pwd; echo $A", session="s"))
    assert kinds(new) == ["session_restarted"] and f"{victim} was killed" in new["notices"][0]["message"]
    assert new["policy"] == "strict" and new["session"]["id"] != old["id"]
    assert new["stdout"]["text"] == f"{service.root}/sub\n" + ("1\n" if victim == "supervisor" else "\n")
    assert ("env" in new["notices"][0]["message"]) == (victim == "service")
    assert client.refusal("run", argv=["true"], session="s", session_id=old["id"])[0] == NOT_FOUND
    assert client.run(argv=["true"], session="s", session_id=new["session"]["id"])["notices"] == []
    assert client.ask("get", id=old["id"])["result"]["outcome"] == "interrupted"


def test_an_idle_end_is_told_and_loses_no_call(service):
    service.policy("session: {idle_timeout: 200ms}")
    client = service.start()
    old = client.run(**sh("echo kept >/tmp/note", session="s"))["session"]["id"]
    wait_for(lambda: client.ask("stats")["sessions"] == 0, "the idle end")
    assert "files_left" in kinds(client.ask("get", id=old)["result"])
    opened = client.ask("session_open", session="s")
    assert opened["created"] and "idle_timeout" in opened["notices"][0]["message"]


def test_a_call_that_meets_an_idle_end_runs_once(service):
    service.policy("session: {idle_timeout: 20ms}")
    client = service.start()
    results = []
    for pause in range(10, 40, 2):
        time.sleep(pause / 1000)
        results.append(client.run(**sh("echo >>a.runs", session="s")))
    # On a busy machine each new session may be idle for too long before it gets the call, which is then said.
    ran = [each for each in results if each["outcome"] != "setup_failed"]
    assert ran and all(each["exit_code"] == 0 for each in ran) and service.runs("a") == len(ran)
    for before, after in itertools.pairwise(results):
        if "session" in before and "session" in after:
            assert ("session_restarted" in kinds(after)) == (before["session"] != after["session"])


def test_a_question_reaches_the_client_of_its_call(service, serve):
    port = serve("127.0.0.1").port
    service.policy(f"network: {{ask: '127.0.0.1:{port}'}}")
    client = service.start("--allow-approve")
    call = client.send("run", argv=["curl", "-s", f"127.0.0.1:{port}"], session="s", events=True)
    asked = next(message["params"] for message in iter(client.read, None) if message["params"]["type"] == "ask")
    client.ask("answer", ask_id=asked["ask_id"], allow=True)
    assert client.result(call)["stdout"]["text"] == "hello\n"
    assert "".join(event["text"] for event in client.events if event["type"] == "output") == "hello\n"
    assert client.run(argv=["curl", "-s", f"127.0.0.1:{port}"], session="unfollowed")["exit_code"] != 0


def test_a_changed_policy_ends_its_sessions_only(service):
    service.policy("{}")
    service.policy("{}", "other")
    client = service.start()
    changed, same = (client.run(argv=["true"], session=name, policy=name) for name in ("default", "other"))
    service.policy("workdir: {mode: read}")
    service.policy("{}", "added")
    service.process.send_signal(signal.SIGHUP)
    service.hear("reloaded")
    after = client.run(argv=["touch", "made"], session="default")
    assert after["exit_code"] == 1 and not (service.root / "made").exists()
    assert "changed its policy" in after["notices"][0]["message"] and after["session"] != changed["session"]
    assert client.run(argv=["touch", "made"], session="other")["session"] == same["session"]
    assert (service.root / "made").exists()


def test_draining_finishes_calls_and_keeps_what_sessions_left(service):
    client = service.start()
    server = client.ask("run", **sh("echo kept >/tmp/note; echo up; sleep 600", session="s", background=True))
    client.ask("read_output", id=server["id"], wait_ms=60000)
    running = client.send("run", **gated("a", session="s"))
    service.await_runs("a")
    service.process.terminate()
    service.hear("finishing the calls")
    assert client.refusal("session_open")[0] == BUSY
    service.release("a")
    finished = client.result(running)
    assert finished["exit_code"] == 0 and service.process.wait(60) == 0

    client = service.start()
    canceled = client.ask("get", id=server["id"])["result"]
    assert canceled["outcome"] == "canceled" and "when the service stopped" in canceled["notices"][-1]["message"]
    assert "files_left" in kinds(client.ask("get", id=finished["session"]["id"])["result"])
    assert "the service stopped" in client.run(argv=["true"], session="s")["notices"][0]["message"]


def test_a_staged_session_is_one_change(service):
    service.policy("workdir: {mode: staged}")
    client = service.start("--allow-approve")
    client.run(**sh("echo one >a", session="good"))
    assert client.ask("get_file", path="absent", session="good")["file_error"] == "ENOENT"
    assert client.ask("put_file", path="a/b", base64="", session="good")["file_error"] == "ENOTDIR"
    assert client.run(**sh("cp a b", session="good"))["exit_code"] == 0 and not (service.root / "a").exists()
    good = client.ask("session_close", session="good")
    assert good["result"]["changes"]["state"] == "committed" and (service.root / "b").read_text() == "one\n"
    assert client.ask("undo", id=good["id"])["state"] == "undone" and not (service.root / "a").exists()

    bad = client.run(**sh("echo two >c; false", session="bad"))["session"]["id"]
    assert client.refusal("diff", id=bad)[0] == NOT_PERMITTED
    assert client.ask("session_close", session="bad")["result"]["changes"]["state"] == "pending"
    assert "+two" in client.ask("diff", id=bad)["text"] and not (service.root / "c").exists()
    assert client.ask("commit", id=bad)["state"] == "committed" and (service.root / "c").exists()


def test_each_call_needs_its_own_approval(service):
    service.policy("approval: ask")
    client = service.start("--allow-approve")
    assert client.run(argv=["touch", "a"], session="s", approved=True)["exit_code"] == 0
    assert client.run(argv=["touch", "b"], session="s")["outcome"] == "needs_approval"
    assert [path.name for path in service.root.glob("[ab]")] == ["a"]


def test_bounds_and_the_places_of_jobs(service):
    client = service.start("--jobs", "1", "--sessions", "2", "--background", "3")
    sleeper = {"argv": ["sleep", "600"], "background": True}
    started = [client.ask("run", **sleeper), client.ask("run", **sleeper, session="a", tty=True)]
    assert [each["state"] for each in started] == ["running", "running"]
    left = client.run(**sh("sleep 600 >/dev/null 2>&1 &", session="b"))
    assert client.run(argv=["true"])["exit_code"] == 0
    assert "--background" in client.refusal("run", **sleeper)[1]
    assert client.refusal("session_open")[0] == BUSY
    assert {"sessions": 2, "background": 3}.items() <= client.ask("stats").items()
    for each in (*started, left):
        assert not client.ask("cancel", id=each["id"]).get("alive")
    assert client.run(argv=["true"], session="a")["exit_code"] == 0


def test_sessions_hold_no_descriptor_and_tools_keep_their_limit(service):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    client = service.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard)))
    assert client.run(**sh("ulimit -n"))["stdout"]["text"] == "256\n"
    spare(service)
    before = service.descriptors()
    for name in "abc" * 5:
        assert client.run(**sh("cat; ulimit -n", session=name, stdin="x"))["stdout"]["text"] == "x256\n"
    wait_for(lambda: service.descriptors() <= before, "the calls' descriptors to close")


def test_the_log_has_a_session_and_what_came_late(service):
    client = service.start()
    opened = client.ask("session_open", session="s", env={"TOKEN": "made-up-value"}, labels={"task": "t"})
    script = "(until [ -e go ]; do sleep 0.02; done; touch /etc/planted) >/dev/null 2>&1 &"
    call = client.run(**sh(script, session="s"))
    assert call["violations"] == [] and client.ask("get", id=call["id"])["alive"]
    (service.root / "go").touch()
    wait_for(lambda: not client.ask("get", id=call["id"])["alive"], "the process to end")
    assert [each["target"] for each in client.ask("wait", id=call["id"])["late"]["violations"]] == ["/etc/planted"]
    client.ask("session_close", session="s")

    (session,) = service.log("--label", "task=t")
    assert (session["id"], session["method"], session["state"]) == (opened["id"], "session_open", "done")
    assert [(each["type"], each["uid"]) for each in session["events"]] == [("session_end", os.geteuid())]
    whole, record = service.log("--boundary", "filesystem")
    assert whole == session
    assert record["id"] == call["id"] and record["events"][0]["late"]
    assert record["effective_policy"] == session["effective_policy"]
    table = service.jail.cli("log", "--state", service.state).stdout
    assert "(session_open) s" in table and table.splitlines()[2].split()[5] == "1"
    assert not [path for path in service.state.rglob("*") if path.is_file() and b"made-up-value" in path.read_bytes()]


def test_a_client_s_path_opens_no_directory_of_the_host(service):
    private = service.jail.base / "private"
    private.mkdir()
    (private / "canary").write_text("mine")
    client = service.start()
    theirs = {"PATH": f"{private}:/usr/bin:/bin", "PYTHONPATH": str(private), "LANG": "C", "UNLISTED": "x"}
    client.ask("session_open", session="opened", caller_env=theirs)
    client.ask("session_open", session="later")
    for session, params in (("opened", {}), ("first", {"caller_env": theirs}), ("later", {"caller_env": theirs})):
        result = client.run(**sh(f"echo $LANG$UNLISTED; cat {private}/canary", session=session, **params))
        assert (result["stdout"]["text"], result["exit_code"]) == ("C\n", 1)
        assert client.run(argv=["cat", "canary"], session=session, cwd=str(private))["stdout"]["text"] == ""


def test_a_workdir_under_another_root_is_not_said_to_be_removed(service):
    workdir = Path(service.start().ask("session_open", session="s", fresh_workdir=True)["workdir"])
    service.stop()
    service.root /= "other"
    service.root.mkdir()
    assert "another --root" in service.start().refusal("session_close", session="s", remove_workdir=True)[1]
    assert workdir.exists()


@pytest.mark.once
def test_a_list_that_cannot_be_whole_is_refused(service):
    client = service.start()
    client.ask("session_open", session="s")
    pid, files = service.process.pid, resource.RLIMIT_NOFILE
    before = resource.prlimit(pid, files, (3, resource.prlimit(pid, files)[1]))
    code, message = client.refusal("session_list")
    resource.prlimit(pid, files, before)
    assert code == BUSY and "Too many open files" in message
    assert [each["name"] for each in client.ask("session_list")["sessions"]] == ["s"]
