"""As root under systemd: root's own cgroups, and hosts that only root can set up."""

import re
import shutil
from pathlib import Path

import pytest
from calls import CGROUPS, OWN_LIMITS, REQUIRE_CGROUP, become_user, give_to_user, held_by, refusal, start_in
from flood import UNTIL_KILLED, assert_refused_by, flood
from harness import BIN, wait_for
from session_limits import finish, on_host, start

SCOPE = ["systemd-run", "--quiet", "--scope"]
DELEGATE = "--property=Delegate=yes"


def test_root_does_not_write_to_a_cgroup_just_because_it_can(jail):
    leaf = CGROUPS / "foreign" / "leaf"
    leaf.mkdir(parents=True)
    for prefix in ([], start_in(leaf), start_in(CGROUPS)):
        jail.prefix = prefix
        assert held_by(jail) == "watchdog"
    assert (leaf.parent / "cgroup.subtree_control").read_text() == ""


def test_a_required_cgroup_comes_from_the_systems_manager(jail):
    result = flood(jail, "processes: 8", "forks 40", REQUIRE_CGROUP)
    assert (result.out, result["enforcement"]["limits"]) == ("7\n", "cgroup")
    assert_refused_by(result, "processes")


def test_unasked_root_gets_a_scope_in_its_login_and_leaves_no_unit_of_the_system(jail):
    jail.start("run", *jail.policy(OWN_LIMITS), "--", "sh", "-c", "echo up; sleep 100").stdout.readline()
    assert len(list(CGROUPS.glob("user.slice/user-0.slice/tooljail-*.scope/tooljail-call-*"))) == 1
    jail.stop_all()
    jail.prefix = SCOPE
    assert held_by(jail, policy=OWN_LIMITS) == "watchdog"


def test_only_a_delegated_scope_is_used(jail):
    jail.prefix = SCOPE
    assert held_by(jail) == "watchdog"
    jail.prefix = [*SCOPE, DELEGATE]
    assert held_by(jail) == "cgroup"


def test_a_shell_that_shares_the_scope_is_not_moved(jail):
    jail.prefix = [*SCOPE, DELEGATE, "sh", "-c", '"$@"; cat /proc/$$/cgroup >where', "sh"]
    for policy, means in ((None, "watchdog"), (REQUIRE_CGROUP, "cgroup")):
        assert held_by(jail, policy=policy) == means
        assert re.fullmatch(r"0::/system.slice/run-\w+.scope\n", (jail.work / "where").read_text())


def test_a_users_delegated_service_is_used(jail):
    become_user(jail)
    jail.prefix = ["systemd-run", "--quiet", "--pipe", "--same-dir", "--uid=user", DELEGATE]
    assert held_by(jail) == "cgroup"


def test_a_cgroup_that_the_user_owns_but_cannot_reach_is_refused(jail):
    remote = CGROUPS / "remote"
    remote.mkdir()
    give_to_user(remote, remote / "cgroup.procs", remote / "cgroup.subtree_control")
    become_user(jail)
    message = refusal(jail, options=["--cgroup", remote])
    assert "start a process there: Permission denied" in message and "within the same delegated subtree" in message
    assert not any(child.is_dir() for child in remote.iterdir())


@pytest.mark.parametrize("sysctl", ["user.max_user_namespaces", "kernel.unprivileged_userns_clone"])
def test_without_user_namespaces_the_call_is_refused(jail, sysctl):
    become_user(jail)
    jail.run("true").clean()
    setting = Path("/proc/sys", *sysctl.split("."))
    before = setting.read_text()
    setting.write_text("0")
    try:
        message = refusal(jail)
    finally:
        setting.write_text(before)
    assert "user namespace" in message and f"{sysctl}=" in message


def test_systemd_is_not_given_a_pid_of_another_namespace(jail):
    jail.prefix = ["unshare", "--pid", "--fork", "--mount-proc"]
    assert held_by(jail, policy=OWN_LIMITS) == "watchdog"
    assert "no systemd runs in this PID namespace" in refusal(jail, policy=REQUIRE_CGROUP)


def test_half_a_delegation_is_left_to_the_watchdog(jail):
    leaf = CGROUPS / "half" / "leaf"
    leaf.mkdir(parents=True)
    give_to_user(leaf.parent, leaf.parent / "cgroup.subtree_control")
    jail.prefix = start_in(leaf)
    become_user(jail)
    assert held_by(jail) == "watchdog"
    give_to_user(leaf.parent / "cgroup.procs")
    assert held_by(jail) == "cgroup"


def test_the_tool_of_a_real_time_caller_has_no_such_priority(jail):
    jail.prefix = ["prlimit", "--rtprio=10", "chrt", "--fifo", "1"]
    result = jail.sh("chrt --pid $$; chrt --fifo 1 true || echo refused; chrt --batch 0 echo allowed")
    assert "SCHED_OTHER" in result.out and result.out.endswith("refused\nallowed\n")


def test_a_cancel_ends_the_processes_of_a_program_that_only_root_may_read(jail, session):
    """The kernel hides the marker of such a process from the supervisor too."""
    become_user(jail)
    shutil.copy(BIN / "tooljail-flood", jail.work / "unreadable")
    (jail.work / "unreadable").chmod(0o711)
    first = session.sh(f"./unreadable {UNTIL_KILLED} >/dev/null 2>&1 &")
    wait_for(lambda: [name for name, _ in on_host(jail)] == ["unreadable"], "the bystander")
    before = on_host(jail)
    call = start(session, "sh", "-c", f"./unreadable detach 1 {UNTIL_KILLED}; exec ./unreadable {UNTIL_KILLED}")
    wait_for(lambda: [name for name, _ in on_host(jail)] == ["unreadable"] * 3, "the call's two")
    call.terminate()
    assert finish(call)["outcome"] == "canceled"
    assert on_host(jail).keys() == before.keys() and session.run("true")["session"] == first["session"]
