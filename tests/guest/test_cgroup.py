"""Which subtree a call uses, and what it leaves there. The user owns DELEGATED and runs in a leaf of it."""

import os
import signal

import pytest
from calls import CGROUPS, DELEGATED, REQUIRE_CGROUP, call_cgroups, held_by, refusal, start_in
from flood import LONG_ENOUGH_TO_BE_SEEN, UNTIL_KILLED, assert_ended_by, flood
from harness import wait_for
from serving import Service, gated

pytestmark = pytest.mark.kernel


@pytest.fixture
def spare():
    """An empty cgroup of the user's."""
    path = DELEGATED / "spare"
    path.mkdir()
    yield path
    # The anchor of a request to systemd ends just after tooljail.
    wait_for(lambda: "populated 0" in (path / "cgroup.events").read_text(), "the cgroup to be empty")
    for child in sorted(path.glob("**/"), reverse=True):
        child.rmdir()


def start_sleeper(jail, *options):
    """Returns a call whose tool runs, and its cgroup."""
    before = set(call_cgroups())
    call = jail.start("run", *options, "--", "sh", "-c", "echo up; exec sleep 100")
    assert call.stdout.readline() == "up\n"
    (cgroup,) = set(call_cgroups()) - before
    return call, cgroup


def test_the_limits_are_the_kernels_and_the_cgroup_goes_with_the_call(jail):
    call, cgroup = start_sleeper(jail, *jail.policy("limits: {memory: 64M, processes: 9, cpus: 1.5}"))
    expected = {
        "memory.max": str(64 << 20),
        "memory.swap.max": "0",
        "memory.oom.group": "1",
        "pids.max": "10",
        "cpu.max": "150000 100000",
    }
    assert {name: (cgroup / name).read_text().strip() for name in expected} == expected
    assert str(call.pid) not in (cgroup / "cgroup.procs").read_text().split()
    call.terminate()
    call.wait()
    assert not cgroup.exists()


def test_the_next_call_removes_what_a_killed_one_left_and_nothing_else(jail, spare):
    _, living = start_sleeper(jail)
    killed, abandoned = start_sleeper(jail)
    killed.kill()
    wait_for(lambda: "populated 0" in (abandoned / "cgroup.events").read_text(), "the jail to die")
    assert held_by(jail) == "cgroup"
    assert call_cgroups() == [living] and spare.exists()


def test_many_calls_start_at_once(jail):
    options = jail.policy(REQUIRE_CGROUP)
    calls = [jail.start("run", *options, "--", "true") for _ in range(12)]
    assert [(call.communicate()[1], call.returncode) for call in calls] == [("", 0)] * 12


def test_values_at_the_kernels_bounds(jail):
    assert held_by(jail, policy="limits: {processes: 5000000, memory: 1024T, cpus: 4096}") == "cgroup"


def test_too_little_memory_for_the_set_up(jail):
    assert "limits.memory is 16384 bytes, too little to set up the jail" in refusal(jail, options=["--memory", "16K"])
    assert held_by(jail, options=["--memory", "8M"]) == "cgroup"


def test_a_given_directory_is_used(jail, spare):
    assert_ended_by(flood(jail, "memory: 32M", f"heap 64 {UNTIL_KILLED}", options=["--cgroup", spare]), "memory")
    assert "oom 0" not in (spare / "memory.events").read_text()
    assert not any(child.is_dir() for child in spare.iterdir())


def test_a_given_directory_that_holds_processes_is_refused_and_unharmed(jail):
    busy = DELEGATED / "main"
    assert f"{busy} holds processes" in refusal(jail, options=["--cgroup", busy])
    assert (busy / "cgroup.subtree_control").read_text() == ""
    assert (busy / "cgroup.type").read_text() == "domain\n"


def test_other_unusable_directories_are_refused(jail, spare):
    (spare / "bare").mkdir()
    causes = {
        CGROUPS: "Permission denied",
        spare / "bare": "was not given the memory controller",
        spare / "missing": "No such file or directory",
    }
    for directory, cause in causes.items():
        assert f"{cause}; name an empty cgroup v2 directory" in refusal(jail, options=["--cgroup", directory])


def test_a_call_does_not_escape_the_limits_of_its_caller(jail, spare):
    jail.prefix = start_in(spare)
    assert held_by(jail) == "cgroup"
    (spare / "pids.max").write_text("100")
    assert held_by(jail) == "watchdog"


def test_with_no_subtree_and_no_systemd_a_required_cgroup_is_refused(jail, spare):
    (spare / "deeper").mkdir()
    jail.prefix = start_in(spare / "deeper")
    message = refusal(jail, policy=REQUIRE_CGROUP)
    assert "the policy requires a cgroup: ask systemd for a scope" in message
    assert "loginctl enable-linger" in message and "--cgroup DIR" in message


def test_the_watchdog_holds_on_this_kernel_too(jail, spare):
    (spare / "deeper").mkdir()
    jail.prefix = start_in(spare / "deeper")
    assert held_by(jail) == "watchdog"
    for hoard in ("heap 64", "dumpable 0 memfd 64", "main-thread 0 heap 64", "segments 64"):
        assert_ended_by(flood(jail, "memory: 32M", f"{hoard} {UNTIL_KILLED}"), "memory")
    flood(jail, "memory: 32M", f"mapped-memfd 10 heap 10 lend-memory 300 parallel 3 {LONG_ENOUGH_TO_BE_SEEN}").clean()
    assert flood(jail, "processes: 8", "forks 40").out == "7\n"


def processes_beside():
    """Those of the user's that are in no call's cgroup."""
    return set((DELEGATED / "main/cgroup.procs").read_text().split())


def test_a_killed_session_leaves_no_cgroup(jail, session):
    before = processes_beside()
    session.sh("sleep 100 >/dev/null 2>&1 &", policy="limits: {memory: 64M, processes: 9}").clean()
    (cgroup,) = call_cgroups()
    expected = {"memory.high": str(64 << 20), "memory.max": str(84 << 20), "pids.max": "11"}
    assert {name: (cgroup / name).read_text().strip() for name in expected} == expected
    os.killpg(session.pid, signal.SIGKILL)
    wait_for(lambda: not call_cgroups() and processes_beside() <= before, "the cgroup and its cleaner to go")


def test_a_killed_service_leaves_no_cgroup(jail):
    service = Service(jail)
    client = service.start()
    client.run(argv=["sh", "-c", "sleep 100 >/dev/null 2>&1 &"], session="s")
    client.send("run", **gated("plain"))
    service.await_runs("plain")
    assert len(call_cgroups()) >= 2
    service.process.kill()
    wait_for(lambda: not call_cgroups(), "the cgroups to go")
