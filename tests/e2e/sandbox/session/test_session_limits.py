"""Limits in a session: those of the whole, and those of each call. The guests run some under a cgroup."""

import json
import os
import time

import pytest
from flood import LONG_ENOUGH_TO_BE_SEEN, MIB, UNTIL_KILLED, assert_ended_by, assert_refused_by, flood_command, verdicts
from harness import IS_ROOT, wait_for
from processes import context_switches
from session_limits import await_file, finish, flood, late_verdicts, leave, limited, narrowed, on_host, owners, start

HELD_BY = os.environ.get("TOOLJAIL_LIMITS", "watchdog")
KERNEL_REFUSES_FORKS = HELD_BY == "cgroup" or not IS_ROOT


def why_restarted(result):
    (message,) = (notice["message"] for notice in result["notices"] if notice["kind"] == "session_restarted")
    return message


@pytest.mark.kernel
def test_past_memory_the_call_that_holds_the_most_is_ended_and_the_session_goes_on(jail, session):
    first = limited(session, "memory: 96M")
    assert first["enforcement"]["limits"] == HELD_BY
    small = leave(session, "heap 24")
    # Each of its processes is smaller than the other call's one.
    assert_ended_by(flood(session, f"parallel 6 heap 14 {UNTIL_KILLED}"), "memory")
    assert owners(session) == [small]
    large = leave(session, "heap 48")
    result = session.sh("./flood heap 32 forks 0 hold 60000 & while pgrep -f 'heap 4[8]'; do sleep 0.05; done; kill $!")
    result.clean()
    assert (late_verdicts(session, large), late_verdicts(session, small)) == (["memory"], [])
    assert result["session"] == first["session"] and small in owners(session)


@pytest.mark.kernel
def test_files_that_fill_the_memory_end_the_session(jail, session):
    first = limited(session, "memory: 32M")
    flood(session, "scratch 12").clean()
    result = flood(session, f"scratch 64 {UNTIL_KILLED}")
    assert_ended_by(result, "memory")
    again = session.run("ls", "/tmp", policy="limits: {memory: 32M}")
    assert "limits.memory" in why_restarted(again)
    assert again.clean() == "" and again["session"] != first["session"]


def test_calls_that_are_too_short_for_a_sample_cannot_fill_the_memory(jail, session):
    limited(session, "memory: 16M")
    outcomes = []
    while len(outcomes) < 24 and "limit" not in outcomes:
        outcomes.append(flood(session, "scratch 1")["outcome"])
    assert outcomes[-1] == "limit" and len(outcomes) >= 13


@pytest.mark.kernel
@pytest.mark.skipif(not KERNEL_REFUSES_FORKS, reason="root is exempt from RLIMIT_NPROC")
def test_processes_are_counted_together_and_each_refusal_is_told_to_its_call(jail, session):
    limited(session, "processes: 8")
    flood_command(jail, "")
    innocent = start(session, "sh", "-c", "echo >waiting; read go")
    await_file(jail, "waiting")
    for _ in range(2):
        result = flood(session, "threads 40 " + LONG_ENOUGH_TO_BE_SEEN)
        assert result.out == "6\n"
        assert_refused_by(result, "processes")
        assert flood(session, "threads 3").clean() == "3\n"
    innocent.stdin.write("\n")
    finish(innocent).clean()
    assert_refused_by(flood(session, "forks 40"), "processes")
    session.run("true").clean()
    assert_refused_by(session.sh("true | true"), "processes")


def test_a_full_session_starts_no_more_commands(jail, session):
    limited(session, "processes: 2")
    calls = [start(session, "sh", "-c", f"echo >{name}; read go") for name in "ab"]
    wait_for(lambda: len(on_host(jail)) == 2, "both")
    refused = session.run("touch", "ran")
    assert (refused.status, verdicts(refused)) == (125, [("resource", "processes")])
    assert "as many processes as limits.processes allows" in refused["error"] and not (jail.work / "ran").exists()
    for call in calls:
        call.stdin.write("\n")
        finish(call).clean()
    session.run("true").clean()


@pytest.mark.skipif(KERNEL_REFUSES_FORKS, reason="only for root under the watchdog")
def test_past_processes_roots_call_with_the_most_is_ended(jail, session):
    limited(session, "processes: 8")
    small = leave(session)
    assert_ended_by(flood(session, f"forks 7 {UNTIL_KILLED}"), "processes")
    assert owners(session) == [small]
    flood(session, "threads 6 hold 50").clean()


def test_full_scratch_space_is_told_to_the_calls_that_it_concerns(jail, session):
    limited(session, "disk: 4M")
    for _ in range(2):
        assert_refused_by(flood(session, "scratch 8"), "disk")
        session.run("true").clean()
        assert_refused_by(flood(session, "scratch 1"), "disk")
        session.sh("rm /tmp/flood.*").clean()
        assert session.run("false")["violations"] == []


def test_what_the_calls_write_to_a_disk_adds_up(jail, session):
    limited(session, "disk: 10M")
    for _ in range(2):
        flood(session, "disk 4").clean()
    assert_ended_by(flood(session, "disk 4"), "disk")
    assert "limits.disk" in why_restarted(session.run("true", policy="limits: {disk: 10M}"))


def test_a_staged_layer_counts_against_disk(jail, session):
    limited(session, "disk: 4M", "workdir: {mode: staged}")
    session.sh("fallocate -l 1M small; sleep 0.15").clean()
    assert_ended_by(session.sh("fallocate -l 8M large; sleep 60"), "disk")


def test_cpu_time_is_each_calls_with_its_background(jail, session):
    limited(session, "cpu_time: 250ms")
    sleeper = leave(session)
    for _ in range(3):
        result = flood(session, "spin 100")
        result.clean()
        assert 100 <= result["usage"]["cpu_ms"] < 200
    late = flood(session, "detach 1 hold 50 spin 20000")["id"]
    wait_for(lambda: owners(session) == [sleeper], "the limit")
    assert (late_verdicts(session, late), late_verdicts(session, sleeper)) == (["cpu_time"], [])


@pytest.mark.once
def test_cpu_time_counts_orphans_that_no_sample_sees(jail, session):
    limited(session, "cpu_time: 100ms")
    sleeper = leave(session)
    assert_ended_by(session.sh("./flood hop 20000; sleep 20"), "cpu_time")
    assert (owners(session), late_verdicts(session, sleeper)) == ([sleeper], [])


def test_open_files_is_each_calls(jail, session):
    limited(session, "open_files: 64")
    for limit in (64, 32, 64):
        options = narrowed(session, f"open_files: {limit}")
        result = session.python("import os\nwhile 1: os.open('/dev/null', 0)", options=options)
        assert_refused_by(result, "open_files")
        assert session.sh("ulimit -n", options=options).clean() == f"{limit}\n"


def test_a_calls_narrower_limits_hold_for_that_call_alone(jail, session):
    limited(session, "")
    large = leave(session, "heap 48 threads 8")
    assert_ended_by(flood(session, f"parallel 3 heap 14 {UNTIL_KILLED}", options=["--memory", "32M"]), "memory")
    assert_ended_by(flood(session, f"memfd 40 {UNTIL_KILLED}", options=["--memory", "32M"]), "memory")
    flood(session, "heap 20 parallel 3 hold 100", options=["--memory", "32M"]).clean()
    assert_ended_by(flood(session, f"forks 4 {UNTIL_KILLED}", options=narrowed(session, "processes: 4")), "processes")
    flood(session, "threads 3 hold 100", options=narrowed(session, "processes: 4")).clean()
    flood(session, "heap 40 threads 8").clean()
    assert (owners(session), late_verdicts(session, large)) == ([large], [])

    refused = session.run("touch", "ran", options=narrowed(session, "disk: 1M"))
    assert refused.status == 125 and "limits.disk cannot be lower for one call" in refused["error"]
    assert not (jail.work / "ran").exists()


@pytest.mark.parametrize("whose", ["session", "call"])
@pytest.mark.once
def test_cpus_throttles(jail, session, whose):
    limited(session, "cpus: 0.25" if whose == "session" else "")
    result = flood(session, "parallel 2 spin 150", options=narrowed(session, "cpus: 0.25"))
    result.clean()
    assert result["usage"]["wall_ms"] > 2 * result["usage"]["cpu_ms"] >= 600


def test_each_call_has_its_own_usage_also_while_it_runs(jail, session):
    limited(session, "")
    leave(session, "heap 64 spin 100")
    usage = session.run("true")["usage"]
    assert usage["cpu_ms"] < 50 and usage["peak_memory_bytes"] < 8 * MIB
    log = jail.base / "log"
    call = start(session, *flood_command(jail, f"heap 16 spin 100 {UNTIL_KILLED}"), options=["--log", log])

    def shows_it():
        lines = log.read_text().rpartition("\n")[0].splitlines() if log.exists() else []
        return [e for e in map(json.loads, lines) if e["type"] == "usage" and e["cpu_ms"] >= 80]

    event = wait_for(shows_it, "a usage event")[0]
    call.terminate()
    for usage in (event, finish(call)["usage"]):
        assert usage["cpu_ms"] < 190 and 15 * MIB < usage["peak_memory_bytes"] < 24 * MIB


@pytest.mark.once
def test_a_session_without_a_process_never_wakes(jail, session):
    limited(session, "memory: 64M, processes: 16, cpus: 0.5, disk: 8M, cpu_time: 5s, open_files: 64")
    session.sh("sleep 0.05 >/dev/null 2>&1 &").clean()

    def is_still():
        before = context_switches(session.pid)
        time.sleep(1.1)  # longer than any period of the watchdog's
        return context_switches(session.pid) == before

    time.sleep(0.2)
    assert any(is_still() for _ in range(5))
