"""Hosts on which no jail can be built: the refusal gives the cause and the fix, and nothing runs."""

import os

import pytest
from harness import BIN, IS_ROOT


def refusal(jail):
    result = jail.sh("touch ran")
    assert (result.status, result["outcome"], os.listdir(jail.work)) == (125, "setup_failed", [])
    return result["error"]


def test_a_seccomp_profile_that_forbids_namespaces(jail):
    jail.prefix = [BIN / "tooljail-syscall", "block", "clone3"]
    assert "seccomp=unconfined" in refusal(jail)


def test_a_seccomp_profile_that_forbids_landlock(jail):
    jail.prefix = [BIN / "tooljail-syscall", "block", "landlock_create_ruleset"]
    assert "Landlock" in refusal(jail)
    assert jail.sh("true", policy="require: {replace: []}")["enforcement"]["landlock_abi"] == 0


def test_a_masked_proc(jail):
    jail.prefix = ["unshare", "-Urm", "sh", "-c", 'mount --bind /dev/null /proc/keys && exec "$@"', "sh"]
    assert "masked" in refusal(jail)


def test_a_step_that_fails_is_named(jail):
    for call, step in [("pivot_root", "root"), ("landlock_restrict_self", "landlock"), ("seccomp", "seccomp")]:
        jail.prefix = [BIN / "tooljail-syscall", "block", call]
        assert refusal(jail).startswith(f"{step}: ")


def test_the_proc_of_another_pid_namespace(jail):
    jail.prefix = ["unshare", "-Urpf"]
    assert "/proc belongs to another PID namespace" in refusal(jail)
    assert "another PID namespace" in jail.run("true", policy="audit: {level: off}")["error"]
    jail.prefix += ["--mount-proc"]
    jail.run("true").clean()


@pytest.mark.skipif(not IS_ROOT, reason="only root can change how /proc keeps times")
@pytest.mark.parametrize("times", ["noatime", "strictatime", "nodiratime"])
def test_a_proc_that_keeps_times_in_its_own_way_is_no_obstacle(jail, times):
    # Every /proc in the namespace counts, so the one that lies beneath goes.
    script = f'while umount -l /proc 2>/dev/null; do :; done; mount -t proc -o {times} proc /proc && exec "$@"'
    jail.prefix = ["unshare", "--mount", "--propagation", "private", "sh", "-c", script, "sh"]
    jail.run("true").clean()


@pytest.mark.skipif(not IS_ROOT, reason="only root's id needs a capability to be mapped")
def test_root_without_the_capability_to_map_itself(jail):
    jail.prefix = ["setpriv", "--bounding-set=-setfcap"]
    assert "root needs CAP_SETFCAP" in refusal(jail)


def test_a_sandbox_that_forbids_mounts(jail):
    jail.prefix = [BIN / "tooljail-syscall", "block", "mount"]
    assert "forbids mounts; start it outside" in refusal(jail)
