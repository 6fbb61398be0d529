"""`tooljail run --session`: which session a call finds, what its options mean there, and ordinary work."""

import glob
import json
import os
import signal
import subprocess

import pytest
from harness import TIMEOUT, Result, wait_for
from homes import said, silent

DEV = ["--session", "dev"]
POSTGRES = max(glob.glob("/usr/lib/postgresql/*/bin"), default=None)


def sh(jail, script, *options, **settings):
    return jail.sh(script, options=[*DEV, *options], **settings)


def listed(jail):
    return [json.loads(line) for line in jail.cli("session", "list", "--json").stdout.splitlines()]


def refusal(result):
    assert (result.status, result["outcome"]) == (125, "setup_failed"), result
    return result["error"]


def kill_supervisor(jail):
    os.kill(listed(jail)[0]["pid"], signal.SIGKILL)
    wait_for(lambda: listed(jail)[0]["state"] == "ended", "the session to end")


def test_a_dev_server(jail):
    (jail.work / "index.html").write_text("first\n")
    fetch = "until curl -s 127.0.0.1:8000; do sleep .05; done"
    assert silent(sh(jail, "python3 -m http.server -b 127.0.0.1 8000 & echo $! >/tmp/pid")) == ""
    assert silent(sh(jail, fetch)) == "first\n"
    assert silent(sh(jail, f"echo second >index.html; {fetch}")) == "second\n"
    assert jail.sh("curl -s 127.0.0.1:8000").status == 7
    assert jail.cli("session", "logs", "dev").stderr.count('"GET / HTTP/1.1" 200') == 2
    assert silent(sh(jail, "kill $(cat /tmp/pid); while pgrep python3 >/dev/null; do sleep .02; done")) == ""
    assert sh(jail, "curl -s 127.0.0.1:8000").status == 7


@pytest.mark.once
@pytest.mark.skipif(not POSTGRES, reason="PostgreSQL is not installed")
def test_postgresql(jail):
    jail.env["PATH"] += f":{POSTGRES}"
    psql = "psql -qAt -h 127.0.0.1 postgres -c"
    sh(jail, "initdb -N -A trust /tmp/db && pg_ctl -D /tmp/db -o '-k /tmp' start").clean()
    assert silent(sh(jail, f"{psql} 'create table t as select generate_series(1, 9) n'")) == ""
    assert silent(sh(jail, f"{psql} 'select sum(n) from t'")) == "45\n"
    assert "server stopped" in silent(sh(jail, "pg_ctl -D /tmp/db stop"))
    assert "Connection refused" in sh(jail, f"{psql} 'select 1'").err
    assert "database system is shut down" in jail.cli("session", "logs", "dev").stdout


def test_a_python_repl(jail):
    silent(sh(jail, "mkfifo /tmp/in /tmp/out; python3 -qui <>/tmp/in 1<>/tmp/out &"))
    silent(sh(jail, "echo 'x = 6' >/tmp/in"))
    assert silent(sh(jail, "echo 'x * 7' >/tmp/in; head -1 /tmp/out")) == "42\n"
    silent(sh(jail, "echo 'exit()' >/tmp/in; while pgrep python3 >/dev/null; do sleep .02; done"))
    assert json.loads(jail.cli("session", "ps", "dev", "--json").stdout) == {"processes": []}


def test_twenty_first_calls_at_once_have_one_session(jail):
    calls = [jail.start("run", "--json", *DEV, "--", "sh", "-c", f"echo {n} >>/tmp/all") for n in range(20)]
    results = [Result(json.loads(call.communicate(timeout=TIMEOUT)[0])) for call in calls]
    assert [(result["exit_status"], result["error"], result["notices"]) for result in results] == [(0, None, [])] * 20
    assert {result["session"]["id"] for result in results} == {listed(jail)[0]["id"]}
    assert sorted(map(int, sh(jail, "cat /tmp/all").out.split())) == list(range(20))


@pytest.mark.once
def test_a_call_that_meets_a_sessions_end_runs_once_with_all_of_its_input(jail):
    run = " ".join([str(jail.program), "run -q", *DEV, *jail.policy("session: {idle_timeout: 20ms}")])
    jail.host(f"for n in $(seq 10 40); do echo $n | {run} -- sh -c 'cat >>all'; sleep .0$n; done")
    assert (jail.work / "all").read_text() == jail.host("seq 10 40")


def test_a_session_waits_for_the_call_that_started_it(jail):
    slowly = ["strace", "-o", "/dev/null", "-e", "inject=sendmsg:delay_enter=300ms"]
    jail.prefix = ["env", "ASAN_OPTIONS=detect_leaks=0", *slowly]
    assert sh(jail, "echo ran", *jail.policy("session: {idle_timeout: 20ms}")).out == "ran\n"


def test_a_later_call_joins_or_names_the_same_policy(jail):
    (jail.outside / "file").write_text("granted\n")
    grant, cat = ["--read", jail.outside], f"cat {jail.outside}/file"
    assert [sh(jail, cat, *options).clean() for options in (grant, [], grant)] == ["granted\n"] * 3
    for other in (["-p", "default"], ["--write", jail.outside], [*grant, "--env", "HOME"]):
        assert "policy" in refusal(sh(jail, "touch ran", *other))
    assert os.listdir(jail.work) == []


def test_a_later_call_loads_no_policy(jail):
    sh(jail, "true", *jail.policy("env: {set: {A: kept}}")).clean()
    (jail.base / "policy.yaml").write_text("{")
    assert sh(jail, "echo $A").clean() == "kept\n"


def test_a_variable_and_a_lower_timeout_are_one_calls(jail):
    assert sh(jail, "sleep 100", "--env", "A=b", "--timeout", "100ms").status == 124
    assert sh(jail, "sleep .2; echo [$A]").clean() == "[]\n"
    assert sh(jail, "echo $A", "--env", "A=c=d").clean() == "c=d\n"
    jail.env["LANG"] = "C"
    assert sh(jail, "echo $LANG").clean() == "C\n"


def test_a_later_callers_ulimit_and_nice_are_said_not_to_apply(jail):
    call = f"ulimit -t 1234; nice {jail.program} run --session dev -- sh -c 'ulimit -t' 2>&1"
    assert jail.host(call) + jail.host(call) == "1234\n" * 2
    assert "own setting of ulimit -t," in said(sh(jail, "true"), "not_visible")[0]
    assert "own setting of nice," in jail.host(call.replace("nice", "nice nice"))


def test_only_the_first_call_can_raise_the_timeout(jail):
    policy = jail.policy("limits: {wall_time: 1ms}")
    sh(jail, "sleep .05", *policy, "--timeout", "1m").clean()
    sh(jail, "sleep .05").clean()
    sh(jail, "sleep .05", *policy, "--timeout", "1m").clean()
    assert "wall_time" in refusal(sh(jail, "true", "--timeout", "2m"))


def test_a_call_starts_where_its_caller_is_and_never_in_another_project(jail):
    below = jail.work / "below"
    below.mkdir()
    assert sh(jail, "pwd", "--cwd", "below").clean() == f"{below}\n"
    assert sh(jail, "pwd", cwd=below).clean() == f"{below}\n"
    assert sh(jail, "pwd", "-C", "../work", cwd=jail.outside).clean() == f"{jail.work}\n"
    assert sh(jail, "pwd", "--cwd", "/tmp").clean() == "/tmp\n"
    assert f"works in {jail.work}" in refusal(sh(jail, "touch ran", cwd=jail.outside))
    for elsewhere in (jail.outside, below):
        assert str(jail.work) in refusal(sh(jail, "touch ran", "-C", elsewhere))
    assert "absent" in sh(jail, "touch ran", "--cwd", "absent")["error"]
    assert not list(jail.base.rglob("ran"))
    jail.host("git init -q")
    assert sh(jail, "pwd", "--repo", cwd=below).clean() == f"{below}\n"


def test_the_home_is_no_workdir_unless_it_is_named(jail):
    assert "is your home" in refusal(sh(jail, "true", cwd=jail.home))
    wait_for(lambda: listed(jail) == [], "the failed session to go")
    assert silent(sh(jail, "pwd", "-C", ".", cwd=jail.home)) == f"{jail.home}\n"


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--session", "../x"], "cannot name a session"),
        (["--replay", "a.har"], "a.har: No such file"),
        (["--timeout", "soon"], "--timeout"),
        (["--env", "=1"], "--env"),
        (["-C", "absent"], "absent"),
    ],
)
def test_bad_options_start_nothing(jail, options, cause):
    assert cause in refusal(sh(jail, "true", *options))
    wait_for(lambda: listed(jail) == [], "no session to be left")


@pytest.mark.parametrize("option", ["--cgroup", "--record", "--replay"])
def test_an_option_of_the_start_is_refused_once_the_session_runs(jail, option):
    sh(jail, "true").clean()
    assert f"{option} is for the call that starts" in refusal(sh(jail, "true", option, jail.outside))


@pytest.mark.parametrize("place", ["work", "outside"])
def test_a_record_is_not_written_through_a_link_that_the_session_made(jail, place):
    canary, planted = jail.home / "canary", getattr(jail, place) / "result"
    canary.write_text("whole")
    sh(jail, f"mkdir below; ln -s {canary} {planted}", "--write", jail.outside).clean()
    for option in ("--result", "--log"):
        assert "a jail could have made" in refusal(sh(jail, "true", option, planted, cwd=jail.work / "below"))
    assert canary.read_text() == "whole"
    sh(jail, "true", "--result", planted.with_name("plain")).clean()
    assert json.loads(planted.with_name("plain").read_text())["session"]["name"] == "dev"


def test_a_supervisor_that_dies_interrupts_the_call_and_the_next_is_told(jail):
    first = sh(jail, "touch /tmp/old")["session"]
    call = jail.start("run", *DEV, "--result", jail.outside / "result", "--", "sh", "-c", "echo up; exec sleep 100")
    assert call.stdout.readline() == "up\n"
    kill_supervisor(jail)
    assert "the session 'dev' died during the call" in call.communicate(timeout=TIMEOUT)[1] and call.returncode == 125
    result = json.loads((jail.outside / "result").read_text())
    assert (result["outcome"], result["session"]) == ("interrupted", first)

    (jail.work / "below").mkdir()
    again = sh(jail, "ls /tmp/old 2>&-; pwd", cwd=jail.work / "below")
    assert again.clean() == f"{jail.work}/below\n" and again["session"]["id"] != first["id"]
    assert "'dev' had ended when its supervisor was killed" in said(again, "session_restarted")[0]
    assert silent(sh(jail, "pwd")) == f"{jail.work}\n"


def test_an_ended_session_does_not_start_again_under_another_policy(jail):
    policy = jail.policy("workdir: {mode: read}\nsession: {idle_timeout: 100ms}")
    sh(jail, "echo kept >/tmp/notes", *policy).clean()
    wait_for(lambda: listed(jail)[0]["state"] == "ended", "the session to end")
    for _ in range(2):
        assert "give those again" in refusal(sh(jail, "touch ran"))
    assert os.listdir(jail.work) == []
    (message,) = said(sh(jail, "true", *policy), "session_restarted")
    assert "idle" in message and "/tmp/notes" in message


def test_a_new_start_keeps_the_memory_limit_and_says_what_was_lost(jail):
    sh(jail, "true", "--memory", "200MiB").clean()
    for _ in range(2):
        kill_supervisor(jail)
        assert "any staged change" in said(sh(jail, "true"), "session_restarted")[0]
        assert "limits.memory is above" in refusal(sh(jail, "true", "--memory", "201MiB"))
    kill_supervisor(jail)
    sh(jail, "true", "--memory", "300MiB").clean()
    sh(jail, "true", "--memory", "201MiB").clean()


def test_a_new_start_tells_of_violations_that_nobody_has_read(jail):
    sh(jail, "mkfifo /tmp/go; (cat /tmp/go; touch /usr/late) &").clean()
    sh(jail, "echo >/tmp/go").clean()
    wait_for(lambda: "refused write" in jail.cli("session", "logs", "dev").stderr, "the late violation")
    os.kill(listed(jail)[0]["pid"], signal.SIGTERM)
    wait_for(lambda: listed(jail)[0]["state"] == "ended", "the session to end")
    assert "write /usr/late" in said(sh(jail, "true"), "session_restarted")[0]


def test_a_first_call_does_not_keep_its_callers_pipes_open(jail):
    script = f"echo $({jail.program} run --session dev -- sh -c 'sleep 100 & echo back' 2>&1)"
    assert jail.host(script, stdin=subprocess.PIPE) == "back\n"


def test_through_the_service(jail, service):
    service.start()
    jail.env["TOOLJAIL_SOCKET"] = str(service.socket)
    below, other = service.root / "project/below", service.root / "other"
    below.mkdir(parents=True)
    other.mkdir()

    def call(script, directory):
        return jail.cli("call", *DEV, "--", "sh", "-c", script, cwd=directory)

    assert call("echo parked >/tmp/file; sleep 100 &", below.parent).returncode == 0
    done = call("cat /tmp/file; pwd", below)
    assert (done.returncode, done.stdout, done.stderr) == (0, f"parked\n{below}\n", "")
    refused = call("touch ran", other)
    assert refused.returncode == 125 and "workdir" in refused.stderr and not list(service.root.rglob("ran"))

    state = ["--state", service.state]
    assert jail.cli("session", "list", *state).stdout.startswith("dev@service ")
    assert "sleep 100" in jail.cli("session", "ps", "dev", *state).stdout
    assert "/tmp/file" in jail.cli("session", "stop", "dev@service", *state).stderr
