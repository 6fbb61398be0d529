"""A time limit or a cancel ends all of that call's processes, and no others."""

import shutil

import pytest
from flood import UNTIL_KILLED, flood_command
from harness import wait_for
from session_limits import await_file, finish, leave, limited, on_host, owners, start

MAY_UNSHARE = "syscalls: {allow: [unshare]}"
ESCAPES = f"""
trap '' TERM
./flood detach 1 {UNTIL_KILLED}
./flood detach 1 main-thread 0 {UNTIL_KILLED}
./flood dumpable 0 detach 1 {UNTIL_KILLED}
./unreadable detach 1 {UNTIL_KILLED}
setsid strace -o /dev/null -f ./flood {UNTIL_KILLED} &
setsid sh -c 'kill -STOP $$; sleep 60' &
touch started; sleep 60
"""


def cancel(call):
    call.terminate()
    result = finish(call)
    assert result["outcome"] == "canceled", result
    return result


def test_a_cancel_ends_every_kind_of_process_of_its_call_and_no_other(jail, session):
    bystander = leave(session)
    session.sh("sh -c 'kill -STOP $$' >/dev/null 2>&1 & sleep 0.05").clean()
    wait_for(lambda: len(on_host(jail)) == 2 and {"t", "T"} & set(on_host(jail).values()), "a process to stop")
    before = on_host(jail)
    shutil.copy(jail.work / "flood", jail.work / "unreadable")
    (jail.work / "unreadable").chmod(0o111)
    call = start(session, "sh", "-c", ESCAPES)
    wait_for(lambda: len(on_host(jail)) == len(before) + 9, "them all to start")
    assert "None" not in owners(session)
    cancel(call)
    assert on_host(jail) == before
    assert bystander in owners(session)


@pytest.mark.kernel
def test_a_time_limit_ends_processes_that_fork_and_exit_in_a_loop(jail, session):
    leave(session)
    before = on_host(jail)
    script = "trap '' TERM; for i in 1 2 3; do ./flood hop 20000; done; exec sleep 60"
    result = session.sh(script, options=["--timeout", "2s"])
    assert (result["outcome"], result["limit"]) == ("limit", "wall_time")
    hops = (jail.work / "hops").stat().st_size
    later = session.run("sleep", "0.2")
    assert (later["session"], later["notices"]) == (result["session"], [])
    assert (jail.work / "hops").stat().st_size == hops > 0
    assert on_host(jail).keys() == before.keys()


def test_a_process_that_another_calls_debugger_holds_is_ended_and_the_debugger_is_not(jail, session):
    call = start(session, "sh", "-c", "echo $$ >pid.new; mv pid.new pid; exec sleep 60")
    await_file(jail, "pid")
    debugger = start(session, "sh", "-c", "strace -o /dev/null -p $(cat pid) 2>said; echo survived")
    wait_for(lambda: (jail.work / "said").exists() and "attached" in (jail.work / "said").read_text(), "strace")
    cancel(call)
    assert finish(debugger).clean() == "survived\n"
    assert on_host(jail) == {}


@pytest.mark.kernel
@pytest.mark.once
def test_a_debugger_that_never_lets_go_does_not_hold_up_a_cancel(jail, session):
    call = start(session, "sh", "-c", "echo $$ >pid.new; mv pid.new pid; exec sleep 60")
    await_file(jail, "pid")
    seize = "assert ctypes.CDLL(None).ptrace(0x4206, int(open('pid').read()), 0, 0) == 0"
    start(session, "python3", "-c", f"import ctypes, time; {seize}; open('seized', 'w'); time.sleep(100)")
    await_file(jail, "seized")
    first = cancel(call)
    assert [name for name, _ in on_host(jail)] == ["python3"]
    assert session.run("true")["session"] == first["session"]


def test_a_process_that_has_left_its_marker_is_still_ended_with_its_call(jail, session):
    limited(session, "", MAY_UNSHARE)
    leave(session, "leave-marker 1")
    before = on_host(jail)
    script = f"./flood leave-marker 1 {UNTIL_KILLED} & ./flood leave-marker 1 detach 1 {UNTIL_KILLED}; sleep 60"
    call = start(session, "sh", "-c", script)
    wait_for(lambda: len(on_host(jail)) == len(before) + 4, "them all to start")
    first = cancel(call)
    assert on_host(jail).keys() == before.keys()
    assert session.run("true")["session"] == first["session"]


@pytest.mark.once
def test_where_it_cannot_be_told_whose_a_process_is_the_session_ends(jail, session):
    limited(session, "", MAY_UNSHARE)
    flood_command(jail, "")
    script = f"touch $0; read go; ./flood detach 1 leave-marker 1 detach 1 {UNTIL_KILLED}; exec sleep 60"
    calls = [start(session, "sh", "-c", script, name) for name in "ab"]
    for name in "ab":
        await_file(jail, name)
    for call in calls:
        call.stdin.write("\n")
        call.stdin.flush()
    wait_for(lambda: sorted(name for name, _ in on_host(jail)) == ["flood"] * 2 + ["sleep"] * 2, "both daemons")
    ended = cancel(calls[0])
    other = finish(calls[1])
    assert f"the processes of the call {ended['id']} could not be ended" in other["error"]
    assert on_host(jail) == {}


def test_ps_gives_each_process_with_its_call(jail, session):
    first = leave(session, "heap 16 spin 50")
    second = session.run("sh", "-c", "sh -c 'sleep 60; :' 'a b' \"$(printf '\\377\\033')\" >/dev/null 2>&1 &")["id"]
    wait_for(lambda: [p["state"] for p in session.ask("ps")["processes"]] == ["S"] * 3, "them to sleep")
    holder, shell, sleeper = session.ask("ps")["processes"]
    assert (holder["call"], holder["command"]) == (first, f"./flood heap 16 spin 50 forks 0 {UNTIL_KILLED}")
    assert 16 << 20 < holder["memory_bytes"] < 32 << 20 and holder["cpu_ms"] >= 30
    assert (shell["call"], shell["command"]) == (second, "sh -c sleep 60; : a b \ufffd\x1b")
    assert session.run("cat", f"/proc/{sleeper['pid']}/comm").clean() == "sleep\n"
    session.run("pkill", "sleep|flood").clean()
    wait_for(lambda: session.ask("ps")["processes"] == [], "them to exit")
