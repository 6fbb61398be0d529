"""Hosts on which no jail can be built: the refusal gives the cause and the fix, and nothing runs."""

import os

from harness import BIN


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
