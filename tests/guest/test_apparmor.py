"""The shipped AppArmor profile, loaded. The kernel is Debian's, which lacks Ubuntu's switch for user namespaces."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from calls import become_user
from harness import BIN, Jail

# What the jail's own walls would refuse first. With it, a tool has every capability in a namespace of its own.
MAY_NEST = "syscalls: {allow: [unshare]}"
USE_A_CAPABILITY = "import ctypes; call = ctypes.CDLL(None).unshare; print(call(0x10000000), call(0x04000000))"


def parse(action: str, profile: str) -> None:
    subprocess.run(["apparmor_parser", "--skip-cache", action], input=profile, text=True, check=True)


@pytest.fixture
def loaded() -> Iterator[None]:
    profile = subprocess.check_output([BIN / "tooljail", "doctor", "--apparmor-profile"], text=True)
    if not Path("/etc/apparmor.d/abi/4.0").exists():
        # AppArmor 3 neither knows nor restricts these three.
        profile = re.sub(r"  (userns|mqueue|io_uring),\n", "", profile).replace("abi/4.0", "abi/3.0")
    parse("--replace", profile)
    yield
    parse("--remove", profile)


def test_without_the_profile_a_tool_that_may_nest_has_capabilities(jail: Jail) -> None:
    become_user(jail)
    assert jail.run("python3", "-c", USE_A_CAPABILITY, policy=MAY_NEST).out == "0 0\n"


def test_with_it_neither_the_tool_nor_its_child_has_one(jail: Jail, loaded: None) -> None:
    become_user(jail)
    for start in ([], ["env"]):
        assert jail.run(*start, "python3", "-c", USE_A_CAPABILITY, policy=MAY_NEST).out == "0 -1\n"


def test_tooljail_and_its_helpers_work_under_it(jail: Jail, loaded: None) -> None:
    become_user(jail)
    checks = json.loads(jail.cli("doctor", "--json").stdout)["checks"]
    assert {check["name"] for check in checks if check["state"] != "ok"} <= {"landlock", "limits"}, checks
    done = jail.cli("test", "--filter", "files: read a file outside")
    assert done.returncode == 0, done.stdout
