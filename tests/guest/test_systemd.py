"""Under systemd, from a user's login session."""

import json
import os
import signal
from pathlib import Path

import pytest
from calls import CGROUPS, OWN_LIMITS, REQUIRE_CGROUP, call_cgroups, held_by, refusal
from flood import UNTIL_KILLED, assert_ended_by, assert_refused_by, flood
from harness import BIN, PROJECT, wait_for
from serving import Service, gated


@pytest.fixture(autouse=True)
def runtime_dir(jail):
    jail.env["XDG_RUNTIME_DIR"] = os.environ["XDG_RUNTIME_DIR"]


def scopes():
    return list(CGROUPS.glob("*/*/*/*/tooljail-*.scope"))


def test_a_login_session_has_no_subtree(jail):
    assert held_by(jail) == "watchdog"


def test_a_required_cgroup_comes_from_systemd(jail):
    result = flood(jail, "memory: 32M", f"heap 64 {UNTIL_KILLED}", REQUIRE_CGROUP)
    assert result["enforcement"]["limits"] == "cgroup"
    assert_ended_by(result, "memory")
    assert_refused_by(flood(jail, "processes: 8, cpus: 1", "forks 40", REQUIRE_CGROUP), "processes")
    flood(jail, "memory: 32M, processes: 8", "heap 8 forks 6", REQUIRE_CGROUP).clean()


def test_stdio_status_and_a_policy_from_a_pipe_are_kept(jail):
    reader, writer = os.pipe()
    os.write(writer, REQUIRE_CGROUP.encode())
    os.close(writer)
    result = jail.sh("cat; exit 7", options=["-p", f"/dev/fd/{reader}"], input="$HOME", pass_fds=[reader])
    os.close(reader)
    assert (result.status, result.out, result["enforcement"]["limits"]) == (7, "$HOME", "cgroup")


def test_concurrent_calls_get_a_scope_each_which_outlives_no_kill(jail):
    wait_for(lambda: not scopes(), "earlier scopes to go")
    options = jail.policy(REQUIRE_CGROUP)
    calls = [jail.start("run", *options, "--", "sh", "-c", "echo up; sleep 100") for _ in range(3)]
    assert [call.stdout.readline() for call in calls] == ["up\n"] * 3
    assert len(scopes()) == len(call_cgroups()) == 3
    jail.stop_all()
    wait_for(lambda: not scopes(), "systemd to remove the scopes")


def test_a_scope_that_the_user_owns_is_still_systemds(jail):
    jail.prefix = ["systemd-run", "--quiet", "--user", "--scope"]
    assert held_by(jail) == "watchdog"
    assert held_by(jail, policy=REQUIRE_CGROUP) == "cgroup"


def test_with_no_session_bus_the_call_is_refused(jail):
    del jail.env["XDG_RUNTIME_DIR"]
    message = refusal(jail, policy=REQUIRE_CGROUP)
    assert "ask systemd for a scope: busctl:" in message and "set XDG_RUNTIME_DIR" in message


def test_the_shipped_units_start_a_service_that_gives_each_call_a_cgroup(jail):
    units, root = Path.home() / ".config/systemd/user", Path.home() / "tooljail"
    units.mkdir(parents=True)
    root.mkdir()
    service = (PROJECT / "tooljail.service.in").read_text().replace("@RUNNER@", str(BIN / "tooljail"))
    (units / "tooljail.service").write_text(service)
    (units / "tooljail.socket").write_text((PROJECT / "tooljail.socket").read_text())
    jail.host("systemctl --user daemon-reload; systemctl --user start tooljail.socket")
    jail.env["TOOLJAIL_SOCKET"] = f"{os.environ['XDG_RUNTIME_DIR']}/tooljail.socket"
    for script, outcome in [("head -c 200M /dev/zero > /tmp/flood", "limit"), ("true", "exited")]:
        result = json.loads(jail.cli("call", "--json", "--memory", "32M", "--", "sh", "-c", script, cwd=root).stdout)
        assert (result["outcome"], result["enforcement"]["limits"]) == (outcome, "cgroup")
    jail.host("systemctl --user reload tooljail.service; systemctl --user stop tooljail.socket tooljail.service")
    assert jail.host("systemctl --user show -P Result tooljail.service") == "success\n"


@pytest.mark.parametrize("policy", [REQUIRE_CGROUP, OWN_LIMITS])
def test_a_suite_that_requires_or_wants_a_cgroup_gets_one_for_its_rooms(jail, policy):
    done = jail.cli("test", "--json", *jail.policy(policy), "--filter", "64 MiB of a memfd")
    (case,) = json.loads(done.stdout)["cases"]
    assert (case["status"], case["result"]["enforcement"]["limits"]) == ("passed", "cgroup"), case


def test_a_spare_that_took_a_scope_serves_no_call_that_needs_none(jail):
    service = Service(jail)
    service.policy("{}")
    service.policy(REQUIRE_CGROUP, "scoped")
    client = service.start()
    assert client.run(argv=["true"], policy="scoped")["enforcement"]["limits"] == "cgroup"
    client.send("run", **gated("plain"))
    service.await_runs("plain")
    wait_for(lambda: not scopes(), "every supervisor to be back in the service's unit")
    service.release("plain")
    service.stop()


def test_limits_of_ones_own_get_a_cgroup_unasked_and_with_no_environment(jail):
    del jail.env["XDG_RUNTIME_DIR"]
    result = flood(jail, "memory: 32M", f"heap 64 {UNTIL_KILLED}")
    assert result["enforcement"]["limits"] == "cgroup"
    assert_ended_by(result, "memory")
    assert held_by(jail, options=["-p", "untrusted"]) == "cgroup"
    assert held_by(jail, options=["--timeout", "1m"]) == "watchdog"
    assert "limits of its own gets a cgroup from systemd" in jail.cli("doctor").stdout


def test_the_limits_of_the_callers_unit_are_not_escaped_unasked(jail):
    scope = ["systemd-run", "--quiet", "--user", "--scope"]
    for limit, means in ((None, "cgroup"), ("MemoryMax=300M", "watchdog"), ("TasksMax=50", "watchdog")):
        jail.prefix = [*scope, "--property", limit] if limit else scope
        assert held_by(jail, policy=OWN_LIMITS) == means


def test_the_unit_that_a_call_left_lives_on_and_ends_the_call_when_it_is_stopped(jail):
    jail.prefix = ["systemd-run", "--quiet", "--user", "--scope", "--unit=agent"]
    call = jail.start("run", *jail.policy(OWN_LIMITS), "--", "sh", "-c", "echo up; sleep 100")
    assert call.stdout.readline() == "up\n"
    assert "/tooljail-" in Path(f"/proc/{call.pid}/cgroup").read_text()
    jail.host("systemctl --user is-active agent.scope; systemctl --user stop agent.scope")
    assert call.wait(timeout=30) == 143


def test_a_manager_that_hangs_delays_one_call_and_refuses_none(jail):
    manager = int(jail.host(f"systemctl show -P MainPID user@{os.getuid()}.service"))
    stalled = Path(os.environ["XDG_RUNTIME_DIR"], "tooljail-systemd-stalled")
    os.kill(manager, signal.SIGSTOP)
    try:
        assert held_by(jail, policy=OWN_LIMITS) == "watchdog"
        recorded = stalled.stat().st_mtime
        result = flood(jail, "memory: 32M", f"heap 64 {UNTIL_KILLED}")
        assert (result["enforcement"]["limits"], stalled.stat().st_mtime) == ("watchdog", recorded)
        assert_ended_by(result, "memory")
    finally:
        os.kill(manager, signal.SIGCONT)
    os.utime(stalled, (recorded - 30, recorded - 30))
    assert held_by(jail, policy=OWN_LIMITS) == "cgroup"


def test_a_session_gets_a_scope_which_outlives_its_starters_unit_and_no_kill(jail, session):
    wait_for(lambda: not scopes(), "earlier scopes to go")
    jail.prefix = ["systemd-run", "--quiet", "--user", "--scope", "--unit=terminal"]
    first = session.sh("sleep 100 >/dev/null 2>&1 &")
    assert first["enforcement"]["limits"] == "cgroup" and len(scopes()) == 1
    jail.prefix = []
    jail.host("systemctl --user is-active terminal.scope; systemctl --user stop terminal.scope")
    later = session.run("pgrep", "sleep")
    assert (later.status, later["session"]) == (0, first["session"])
    os.kill(session.pid, signal.SIGKILL)
    wait_for(lambda: not scopes(), "systemd to remove the scope")


def test_a_services_session_gets_a_scope_and_still_dies_with_the_service(jail):
    service = Service(jail)
    result = service.start().run(argv=["sh", "-c", "sleep 100 >/dev/null 2>&1 &"], session="s")
    assert result["enforcement"]["limits"] == "cgroup" and len(scopes()) == 1
    service.process.kill()
    wait_for(lambda: not scopes(), "systemd to remove the scope")
