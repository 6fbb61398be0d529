"""`tooljail mcp --session`: the shell's state, the file tools, and the session's start and end."""

import contextlib
import json
import os
import select
import signal

import pytest
from harness import TIMEOUT, wait_for
from mcp_client import Raw, audited, text
from processes import descendants, name_of


@pytest.fixture
def mcp(jail):
    client = Raw(jail, "--session")
    yield client
    if client.process.returncode is None:
        client.close()


def printed(result):
    assert result["structuredContent"]["stderr"]["text"] == "", result
    return result["structuredContent"]["stdout"]["text"]


def test_only_a_session_has_job_tools_and_each_mode_describes_itself(jail):
    listed = []
    for options in ([], ["--session", "-C", jail.work], ["--session", "dev"], ["--session=dev"]):
        client = Raw(jail, *options)
        listed.append({tool["name"]: json.dumps(tool) for tool in client.ask("tools/list")["result"]["tools"]})
        assert ("error" in client.call("read_job", {})) == (not options)
        client.close()
    plain, session, *named = listed
    assert (
        session.keys() - plain.keys() == {"start_job", "read_job", "write_job", "stop_job"} and named == [session] * 2
    )
    assert "fresh jail" in plain["run_command"] and "carry over" in session["run_command"]
    assert "absolute" in session["read_file"] and "absolute" not in plain["read_file"]
    for options, env, cause in (
        (["--session", "../x"], {}, "cannot name a session"),
        (["--session="], {}, "needs a value"),
        (["--session"], {"TOOLJAIL_SOCKET": "/none/run.flow"}, "cannot be used under tooljail-flow"),
    ):
        done = jail.cli("mcp", *options, env=jail.env | env)
        assert (done.returncode, done.stdout) == (125, "") and cause in done.stderr


def test_a_series_of_commands_does_what_it_does_in_one_shell(jail, mcp):
    jail.host("python3 -m venv --without-pip venv; mkdir -p 'a b/c'")
    commands = [
        "source venv/bin/activate; cd 'a b'; export TEXT=$'two\\nlines \"$(x)\" \\xff'; unset LANG; umask 027",
        'plain=1; list=([2]=x y); declare -A map; shopt -s extglob; cd() { builtin cd "$@" && echo moved; }; false',
        "cd c; map[key]=v; command -v python; printenv TEXT | od -c; echo ${LANG-unset} $plain ${list[3]}; umask",
        "cd -; deactivate; echo ${!map[@]} ${VIRTUAL_ENV-none}; unset -f cd; PATH=/none",
        "cd c; pwd; echo $PATH; type -t deactivate",
    ]
    (jail.base / "script").write_text("\n".join(commands))
    assert "".join(printed(mcp.run(command)) for command in commands) == jail.host(f"bash {jail.base}/script || true")


@pytest.mark.parametrize(
    ("ending", "status", "output"),
    [
        ("exit 3", 3, ""),
        ("trap 'echo own' EXIT", 0, "own\n"),
        ("trap 'echo own' EXIT; false; exit", 1, "own\n"),
        ("trap 'echo own' EXIT; set -eu; false; echo on", 1, "own\n"),
        ("fail() { local unset=local; exit 4; }; fail", 4, ""),
        ("(cd /; kept=subshell; exit 5)", 5, ""),
        ("set -o posix", 0, ""),
        ("kill $$", 143, ""),
    ],
)
def test_the_state_lasts_however_the_command_ends(mcp, ending, status, output):
    result = mcp.run(f"cd /tmp; kept=yes; {ending}")
    assert (result["structuredContent"]["exit_status"], printed(result)) == (status, output)
    assert printed(mcp.run("false; echo $PWD $kept $unset")) == "/tmp yes\n"


def test_the_bookkeeping_shows_nowhere(jail, mcp):
    assert not mcp.run("export TOKEN=$(cat); cd /tmp", stdin="canary value")["isError"]
    looked = mcp.run("env | grep -i -e tooljail_shell -e tooljail_command; ls -A /tmp; ls /dev/shm; echo ${#TOKEN} $#")
    assert printed(looked) == "12 0\n" and text(mcp.run("cd /; export A=1")) == "Exited with status 0."
    assert mcp.run("\nnone")["structuredContent"]["stderr"]["text"] == "bash: line 2: none: command not found\n"
    assert mcp.run("pkill -f 'no such proces[s]|own-pattern'")["structuredContent"]["exit_code"] == 1
    assert "note:" not in mcp.close() and os.listdir(jail.work) == []
    assert "TOOLJAIL_COMMAND=\nnone" in [word for call in audited(jail) for word in call["request"].get("argv", [])]
    assert not [path for path in jail.home.rglob("*") if path.is_file() and b"canary value" in path.read_bytes()]


def test_commands_that_run_at_once_keep_each_others_changes(jail, mcp):
    slow = "slow=1; touch started; until test -e go; do sleep 0.01; done"
    mcp.send("tools/call", name="run_command", arguments={"command": slow})
    wait_for((jail.work / "started").exists, "the slow command to start")
    for number in range(6):
        mcp.send("tools/call", name="run_command", arguments={"command": f"export V{number}={number}; cd /tmp"})
    (jail.work / "go").touch()
    assert not any(json.loads(mcp.process.stdout.readline())["result"]["isError"] for _ in range(7))
    assert printed(mcp.run("echo $PWD $slow $V0$V1$V2$V3$V4$V5")) == "/tmp 1 012345\n"


def test_a_command_is_not_run_in_another_directory_than_its_own(jail, mcp):
    mcp.run("mkdir sub /tmp/gone; cd /tmp/gone")
    assert printed(mcp.run("pwd", cwd="sub")) + printed(mcp.run("pwd; rmdir $PWD")) == f"{jail.work}/sub\n/tmp/gone\n"
    refused = mcp.run("touch ran")
    assert refused["isError"] and "/tmp/gone, is gone" in text(refused) and not (jail.work / "ran").exists()
    assert printed(mcp.run("pwd")) == f"{jail.work}\n"


def test_the_file_tools_reach_what_a_command_could_and_no_more(jail, mcp):
    (jail.outside / "canary").write_text("canary text")
    (jail.work / ".env").write_text("canary text")
    mcp.run(f"cd /tmp; echo one >note; ln -s {jail.outside}/canary link")
    assert "Replaced" in text(mcp.tool("edit_file", path="/tmp/note", old_text="one", new_text="two"))
    assert text(mcp.tool("read_file", path="/tmp/note")) == "two\n"
    mcp.tool("write_file", path="relative", text="in the workdir")
    assert (jail.work / "relative").read_text() == "in the workdir"
    for path in (str(jail.outside / "canary"), "/tmp/link", ".env"):
        result = mcp.tool("read_file", path=path)
        assert result["isError"] and "canary text" not in text(result)
        assert mcp.tool("write_file", path=path, text="changed")["isError"]
    assert (jail.outside / "canary").read_text() == (jail.work / ".env").read_text() == "canary text"
    assert "/tmp/note" in mcp.close()
    assert [path.read_text() for path in jail.home.rglob("note")] == ["two\n"]


def supervisor_of(jail):
    state = jail.home / ".local/state/tooljail/mcp/0"
    return json.loads(jail.cli("session", "list", "--json", "--state", state).stdout)["pid"]


@pytest.mark.parametrize("killed", ["supervisor", "service"])
def test_a_new_session_never_passes_for_the_old_one(jail, mcp, killed):
    job = mcp.run("cd /tmp; export OLD=1; sleep 1000 &")["structuredContent"]["job"]
    process = os.pidfd_open(supervisor_of(jail) if killed == "supervisor" else descendants(mcp.process.pid)[0])
    signal.pidfd_send_signal(process, signal.SIGKILL)
    assert select.select([process], [], [], TIMEOUT)[0]
    os.close(process)
    told = mcp.run("touch ran")
    assert told["isError"] and "session_restarted" in text(told) and "directory and variables, all jobs" in text(told)
    assert printed(mcp.run("echo $PWD $OLD; ls")) == f"{jail.work}\n"
    assert "is gone" in text(mcp.tool("read_job", job=job))


def test_what_an_idle_session_left_is_told_to_the_model_and_the_user(jail):
    mcp = Raw(jail, "--session", *jail.policy("session: {idle_timeout: 0.5s}"))
    mcp.run("echo kept >/tmp/note")
    wait_for(lambda: audited(jail)[0]["state"] == "done", "the session to end")
    told = text(mcp.tool("read_file", path="/tmp/note"))
    assert "session.idle_timeout" in told and "Note (files_left): '/tmp/note" in told and "/tmp/note" in mcp.close()


@pytest.mark.parametrize("end", [Raw.close, lambda mcp: mcp.process.terminate(), lambda mcp: mcp.process.kill()])
def test_the_session_ends_with_the_server(mcp, end):
    mcp.run("setsid sleep 1000 &")
    mcp.tool("start_job", command="sleep 1000", wait_seconds=0)
    wait_for(lambda: [name_of(pid) for pid in descendants(mcp.process.pid)].count("sleep") == 2, "both to sleep")
    processes = []
    for pid in descendants(mcp.process.pid):
        with contextlib.suppress(ProcessLookupError):  # The one that is made ahead for the next call does not stay.
            processes.append(os.pidfd_open(pid))
    end(mcp)
    for process in processes:
        assert select.select([process], [], [], TIMEOUT)[0]
        os.close(process)
    mcp.process.wait(TIMEOUT)


def test_staged_changes_are_one_transaction_that_the_end_names(jail):
    mcp = Raw(jail, "--session", "-p", "review")
    mcp.tool("write_file", path="a", text="one")
    assert printed(mcp.run("cp a b; cat b")) == "one"
    said = mcp.close()
    state = jail.home / ".local/state/tooljail/mcp/0"
    (change,) = os.listdir(state / "changes/pending")
    assert change in said and os.listdir(jail.work) == []
    assert jail.cli("commit", "--state", state, change).returncode == 0 and sorted(os.listdir(jail.work)) == ["a", "b"]
