"""Under systemd, from a user's login session."""

import json
import os
from pathlib import Path

import pytest
from calls import CGROUPS, REQUIRE_CGROUP, call_cgroups, held_by, refusal
from flood import UNTIL_KILLED, assert_ended_by, assert_refused_by, flood
from harness import BIN, PROJECT, wait_for
from serving import Service, gated


@pytest.fixture(autouse=True)
def session(jail):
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


def test_a_suite_that_requires_a_cgroup_gets_one_for_its_rooms(jail):
    done = jail.cli("test", "--json", *jail.policy(REQUIRE_CGROUP), "--filter", "64 MiB of a memfd")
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
