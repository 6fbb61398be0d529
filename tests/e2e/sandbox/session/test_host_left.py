"""What a session's calls leave for the host is dealt with when each returns, and only once."""

import json
import os
import time

import pytest
from harness import wait_for
from homes import program, put, said, silent
from repositories import REPOSITORY, configure

SERVER = "sleep 1000 >/dev/null 2>&1 &"
CLONE = "git clone -q . sub"
KEY = "-----BEGIN PRIVATE KEY-----\\nMIIB\\n-----END PRIVATE KEY-----\\n"
STAGED = ["--mode", "staged"]


@pytest.fixture(autouse=True)
def repository(jail):
    configure(jail, "")
    jail.host(REPOSITORY)


@pytest.fixture(params=["idle", "busy"])
def begun(request, session):
    """The session, with no process or with one in the background."""
    silent(session.sh(SERVER if request.param == "busy" else "true"))
    return session


def held_ids(result):
    return [notice["id"] for notice in result["notices"] if notice["kind"] == "held" and notice.get("id")]


def is_quiet_to_the_end(session):
    silent(session.sh("touch again"))
    result = session.stop()["result"]
    return (result["notices"], result["violations"]) == ([], [])


@pytest.mark.parametrize("place", ["sub", "p/q/r/s/sub"])
def test_a_planted_hook_is_held_at_the_calls_return(jail, begun, place):
    silent(begun.sh(f"git clone -q . {place}"))
    hook = jail.work / place / ".git/hooks/pre-commit"
    result = begun.sh(f"echo 'touch canary' > {hook}; chmod +x {hook}; git -C {place} config core.fsmonitor evil")
    (change,) = held_ids(result)
    assert not hook.exists() and jail.host(f"git -C {place} config core.fsmonitor || true") == ""
    assert is_quiet_to_the_end(begun)
    assert jail.cli("commit", change).returncode == 0 and hook.exists()


def test_the_tools_own_clone_can_be_removed(jail, begun):
    silent(begun.sh(CLONE))
    silent(begun.sh("git -C sub commit -q --allow-empty -m b; mv sub moved"))
    silent(begun.sh("rm -rf moved"))
    assert not (jail.work / "moved").exists()


def test_a_repository_that_a_call_made_is_protected_in_the_next(jail, session):
    jail.host("rm -rf .git")
    silent(session.sh("git init -q"))
    result = session.sh("echo evil > .git/hooks/pre-commit; git config user.name Grace")
    assert result.refused == [("filesystem", "write", f"{jail.work}/.git/hooks/pre-commit")]
    assert jail.host("git config user.name") == "Grace\n"


@pytest.mark.parametrize("place", ["sub", "p/q/r/s/sub"])
def test_the_hosts_own_hook_stays(jail, session, place):
    silent(session.sh(f"git clone -q . {place}"))
    hook = program(jail.work / place / ".git/hooks/pre-commit", "true")
    silent(session.sh(f"git -C {place} commit -q --allow-empty -m b"))
    hook.write_text("#!/bin/sh\necho edited\n")
    assert is_quiet_to_the_end(session) and "edited" in hook.read_text()


@pytest.mark.once
def test_the_hosts_own_hooks_stay_while_a_process_runs(jail, session):
    tracked = program(jail.work / "githooks/pre-commit", "true")
    silent(session.sh(f"{CLONE}; {SERVER}"))
    silent(session.sh("touch a"))
    jail.host("git config core.hooksPath githooks")
    silent(session.sh("true"))
    time.sleep(2.05)  # A file that is born just after the tool's last change could be the tool's.
    hook = program(jail.work / "sub/.git/hooks/pre-commit", "true")
    put(jail.work / ".vscode/tasks.json")
    assert is_quiet_to_the_end(session) and hook.exists() and tracked.exists()


LATE_WRITER = """
import mmap, os, time
file = open(".git/config", "r+b")
file.seek(0, 2)
file.write(b"#" * 40 + b"\\n")
file.flush()
view = mmap.mmap(file.fileno(), 0)
view[-2:] = b"#\\n"
if os.fork() == 0:
    os.closerange(0, 3)
    while not os.path.exists("go"):
        time.sleep(0.01)
    view[-41:] = b"[core]\\nfsmonitor = evil".ljust(40) + b"\\n"
"""


@pytest.mark.parametrize("top", [".", "sub"])
def test_a_write_through_an_old_mapping_is_found(jail, session, top):
    jail.host("rm -rf .git")
    put(jail.work / "late.py", LATE_WRITER.replace('"go"', '"/tmp/go"'))
    silent(session.sh(f"git init -q {top}; cd {top}; python3 {jail.work}/late.py; {SERVER}"))
    time.sleep(0.02)
    silent(session.sh("true"))
    result = session.sh("touch /tmp/go; while pgrep python3 >/dev/null; do sleep .01; done")
    assert held_ids(result) and jail.host(f"git -C {top} config core.fsmonitor || true") == ""


def test_what_a_background_process_leaves_is_held_when_it_ends(jail, session):
    hook = jail.work / "sub/.git/hooks/pre-commit"
    silent(session.sh(f"{CLONE}; (while [ ! -e go ]; do sleep .01; done; echo evil > {hook}) >/dev/null 2>&1 &"))
    put(jail.work / "go")
    wait_for(lambda: list(jail.home.glob(".local/state/tooljail/changes/pending/*")), "the held change")
    assert held_ids(session.sh("true")) and not hook.exists()
    assert is_quiet_to_the_end(session)


def test_a_hook_behind_a_closed_directory(jail, begun):
    hook = "sub/.git/hooks/pre-commit"
    assert held_ids(begun.sh(f"{CLONE}; echo evil > {hook}; chmod 500 sub/.git/hooks"))
    assert not (jail.work / hook).exists()
    assert os.readlink(f"/proc/{begun.pid}/ns/user") == os.readlink("/proc/self/ns/user")


def test_a_key_is_the_tools_until_the_host_changes_it(jail, begun):
    silent(begun.sh(f"printf -- '{KEY}' > id_test; echo MODE=test > .env"))
    assert "MODE=test" in silent(begun.sh("cat id_test .env"))
    jail.host("echo KEY=real > .env; echo real >> id_test")
    assert begun.sh("cat id_test .env").out == ""


def test_a_key_that_one_call_writes_while_another_returns(jail, session):
    slow = session.start("sh", "-c", f"exec 3> id_test; until [ -e go ]; do sleep .01; done; printf -- '{KEY}' >&3")
    wait_for((jail.work / "id_test").exists, "the first call")
    silent(session.sh("touch other"))
    put(jail.work / "go")
    assert slow.wait() == 0 and "PRIVATE KEY" in silent(session.sh("cat id_test"))


def test_a_reviewed_name_is_private_until_the_end(jail, begun):
    (message,) = said(begun.sh("mkdir .vscode; echo tool > .vscode/tasks.json"), "held")
    assert ".vscode is private to the session" in message
    assert silent(begun.sh("touch other; cat .vscode/tasks.json")) == "tool\n"
    assert not (jail.work / ".vscode/tasks.json").exists()
    (change,) = held_ids(begun.stop()["result"])
    assert jail.cli("commit", change).returncode == 0 and jail.host("cat .vscode/tasks.json") == "tool\n"


def test_the_hosts_change_to_a_reviewed_name(jail, session):
    silent(session.sh("true"))
    tasks = put(jail.work / ".vscode/tasks.json", "one\n")
    assert silent(session.sh("cat .vscode/tasks.json")) == "one\n"
    tasks.write_text("two\n")
    assert session.sh("echo tool >> .vscode/tasks.json; cat .vscode/tasks.json").clean() == "two\ntool\n"
    put(jail.work / ".vscode/launch.json")
    assert "keeps the copy" in said(session.sh("true"), "not_visible")[0]
    silent(session.sh("true"))
    (change,) = held_ids(session.stop()["result"])
    assert jail.cli("commit", change).returncode == 0 and tasks.read_text() == "two\ntool\n"


def test_a_copy_stays_in_view_when_the_host_replaces_its_file(jail, session):
    put(jail.work / ".envrc", "old\n")
    session.sh("echo tool >> .envrc").clean()
    jail.host("echo host > saved; mv saved .envrc")
    result = session.sh("cat .envrc")
    assert result.clean() == "old\ntool\n" and "keeps the copy" in said(result, "not_visible")[0]
    assert jail.host("cat .envrc; rm .envrc") == "host\n"
    assert "no longer see their copy" in said(session.sh("true"), "not_visible")[0]
    assert not (jail.work / ".envrc").exists()
    assert len(held_ids(session.stop()["result"])) == 1


def test_later_calls_see_what_is_held(jail, begun):
    assert held_ids(begun.sh("mkdir -p app/.claude; echo own > app/.claude/settings.json"))
    assert held_ids(jail.sh("mkdir .idea; echo other > .idea/x"))
    assert silent(begun.sh("cat app/.claude/settings.json .idea/x")) == "own\nother\n"
    assert is_quiet_to_the_end(begun)
    assert not (jail.work / "app/.claude").exists() and not (jail.work / ".idea").exists()


def test_a_held_change_that_is_discarded_is_said(jail, session):
    (change,) = held_ids(jail.sh("mkdir .idea; echo held > .idea/x"))
    assert silent(session.sh("cat .idea/x")) == "held\n"
    assert jail.cli("discard", change).returncode == 0
    assert held_ids(session.sh("true")) == [change]
    assert is_quiet_to_the_end(session)


def test_a_staged_session_is_one_transaction(jail, session):
    jail.host("mkdir -p x/y/z/deep; echo old > x/y/z/deep/file; echo old > .mcp.json")
    look = "cat x/y/z/deep/file .mcp.json; cat new 2>/dev/null; cat .env 2>/dev/null; true"
    assert silent(session.sh(f"{look}; echo b > b; git add b; git commit -qm b", options=STAGED)) == "old\nold\n"
    silent(session.sh("git remote add origin https://example.test/r"))
    jail.host("for f in x/y/z/deep/file .mcp.json new; do echo host > t; mv t $f; done; echo KEY=1 > .env")
    assert session.sh(look).out == "host\nhost\nhost\n"
    assert session.sh("git remote; git log --format=%s; mkdir .vscode; touch .vscode/x").clean() == "origin\nb\na\n"
    assert jail.host("git remote; git log --format=%s") == "a\n"

    result = session.stop()["result"]
    assert result["changes"]["state"] == "committed" and held_ids(result)
    assert jail.host("git remote; git log --format=%s; cat new") == "origin\nb\na\nhost\n"
    assert not (jail.work / ".vscode").exists()


def test_a_staged_session_does_not_overwrite_the_hosts_edit(jail, session):
    silent(session.sh("echo tool > a; git config user.name Tool", options=STAGED))
    jail.host("echo host > a; git config user.name Grace")
    result = session.sh("cat a; git config user.name")
    assert result.clean() == "tool\nTool\n" and "staged a change" in said(result, "not_visible")[0]
    ended = jail.cli("session", "stop", "--json", session.name)
    assert ended.returncode and json.loads(ended.stdout)["result"]["changes"]["state"] == "conflict"
    assert jail.host("cat a; git config user.name") == "host\nGrace\n"


def test_a_hook_holds_a_whole_staged_session_unless_it_is_the_hosts(jail, session):
    silent(session.sh("touch one", options=STAGED))
    jail.host(CLONE + "; echo '#!/bin/sh' > .git/hooks/post-commit; echo '#!/bin/sh' > sub/.git/hooks/pre-commit")
    silent(session.sh("touch two"))
    assert session.stop()["result"]["changes"]["state"] == "committed"

    silent(session.sh("echo evil >> sub/.git/hooks/pre-commit", options=STAGED))
    put(jail.work / "change")
    silent(session.sh("true"))
    assert session.stop()["result"]["changes"]["state"] == "pending"
