"""tooljail doctor, on this host and on hosts that lack a layer."""

import json
import os
import shlex
import shutil
import subprocess

import pytest
from harness import BIN, NO_TRIPWIRE

LAYERS = ["install", "namespaces", "mounts", "landlock", "seccomp", "audit", "tripwire", "gateway", "default", "limits"]
PROBE = BIN / "tooljail-syscall"


def diagnose(jail):
    done = jail.cli("doctor", "--json")
    report = json.loads(done.stdout)
    checks = {check["name"]: check for check in report["checks"]}
    assert list(checks) == LAYERS
    # Its verdict is only of use if it is that of a real call.
    call = jail.run("true")
    assert (done.returncode, report["usable"]) == (call.status, call.status == 0)
    assert report["enforcement"] == (call["enforcement"] if report["usable"] else None)
    return checks


def named(checks, state):
    return [name for name, check in checks.items() if check["state"] == state]


def copy_runner(jail, directory, programs=("tooljail", "tooljail-gateway", "tooljail-init")):
    (jail.base / directory).mkdir()
    for program in programs:
        shutil.copy(BIN / program, jail.base / directory)
    jail.program = jail.base / directory / "tooljail"


@pytest.mark.kernel
def test_a_working_host(jail):
    checks = diagnose(jail)
    assert set(LAYERS) - set(named(checks, "ok")) <= {"landlock", "tripwire", "limits"}
    assert (checks["tripwire"]["state"] == "ok") == (NO_TRIPWIRE is None)
    assert named(checks, "failed") == named(checks, "skipped") == []
    enforcement = jail.run("true")["enforcement"]
    assert f"ABI {enforcement['landlock_abi']}" in checks["landlock"]["detail"]
    assert (checks["limits"]["state"] == "ok") == (enforcement["limits"] == "cgroup")


def test_the_text_has_a_line_for_each_layer_and_leaves_the_input_alone(jail):
    jail.prefix = ["sh", "-c", '"$@" && cat', "sh"]
    lines = jail.cli("doctor", input="unread", cwd=jail.home).stdout.splitlines()
    assert [line.split()[0] for line in lines[:-3]] == LAYERS
    assert lines[-2:] == ["This host can run the default policy.", "unread"]
    assert os.listdir(jail.home) == []


@pytest.mark.parametrize(
    "call, layer, words",
    [
        ("clone3", "namespaces", "create namespaces"),
        ("pivot_root", "mounts", "root: "),
        ("landlock_create_ruleset", "landlock", "CONFIG_SECURITY_LANDLOCK"),
        ("landlock_restrict_self", "landlock", "landlock: "),
        ("seccomp", "seccomp", "seccomp: "),
    ],
)
def test_a_blocked_call_fails_its_own_layer(jail, call, layer, words):
    jail.prefix = [PROBE, "block", call]
    checks = diagnose(jail)
    assert named(checks, "failed")[0] == layer and words in checks[layer]["detail"]
    assert checks["default"]["state"] != "ok"


@pytest.mark.parametrize("prefix, words", [(["listen"], "listener"), (["block", "process_vm_readv"], "ptrace_scope")])
def test_a_thinner_audit_is_no_failure(jail, prefix, words):
    jail.prefix = [PROBE, *prefix]
    checks = diagnose(jail)
    assert named(checks, "failed") == []
    assert checks["audit"]["state"] == "reduced" and words in checks["audit"]["detail"]


def test_a_masked_proc(jail):
    jail.prefix = ["unshare", "-Urm", "sh", "-c", 'mount --bind /dev/null /proc/keys && exec "$@"', "sh"]
    checks = diagnose(jail)
    assert named(checks, "failed") == ["mounts"] and "systempaths=unconfined" in checks["mounts"]["detail"]


def test_a_gateway_that_does_not_start(jail):
    copy_runner(jail, "bin", ["tooljail", "tooljail-init"])
    shutil.copy(shutil.which("false"), jail.base / "bin/tooljail-gateway")
    assert named(diagnose(jail), "failed") == ["gateway"]


def test_under_apparmors_restriction_it_gives_the_commands_for_this_executable(jail):
    copy_runner(jail, "ada's bin")
    # A stand-in for that host: the setting reads as on Ubuntu, and making namespaces fails.
    setting = "mount -t tmpfs none /proc/sys/kernel; echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
    jail.prefix = ["unshare", "-Urm", "sh", "-ec", setting + '; exec "$@"', "sh", PROBE, "block", "clone3"]
    check = diagnose(jail)["namespaces"]
    assert "AppArmor" in check["detail"]
    assert all(command in jail.cli("doctor").stdout for command in check["commands"])

    save, load = (shlex.split(command) for command in check["commands"])
    assert save[:-1] == [str(jail.program), "doctor", "--apparmor-profile", "|", "sudo", "tee"]
    assert os.path.dirname(save[-1]) == "/etc/apparmor.d"
    assert load == ["sudo", "apparmor_parser", "--replace", save[-1]]
    profile = jail.cli("doctor", "--apparmor-profile").stdout
    assert f'\nprofile {os.path.basename(save[-1])} "{jail.program}" flags=' in profile
    assert f'"{jail.program.parent}/tooljail-{{' in profile and "@" not in profile


def test_no_profile_for_a_path_that_is_a_pattern(jail):
    copy_runner(jail, "**")
    done = jail.cli("doctor", "--apparmor-profile")
    assert (done.returncode, done.stdout) == (125, "") and "pattern" in done.stderr


@pytest.mark.skipif(not os.path.exists("/etc/apparmor.d/abi/4.0"), reason="AppArmor 4 is not installed")
def test_apparmor_takes_the_profile(jail):
    profile = jail.cli("doctor", "--apparmor-profile").stdout
    subprocess.run(["apparmor_parser", "--skip-kernel-load", "--skip-cache"], input=profile, text=True, check=True)


@pytest.mark.parametrize("arguments", [["--jsno"], ["extra"], ["--json", "--apparmor-profile"]])
def test_usage(jail, arguments):
    done = jail.cli("doctor", *arguments)
    assert (done.returncode, done.stdout) == (125, "") and "tooljail doctor --help" in done.stderr
