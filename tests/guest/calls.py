"""Where the cgroups of a guest are, and the calls that its tests make again and again."""

from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
DELEGATED = CGROUPS / "delegated"
REQUIRE_CGROUP = "require: [cgroup]\n"


def call_cgroups():
    return sorted(CGROUPS.rglob("tooljail-call-*"))


def start_in(cgroup):
    """A prefix for a command that is to start in CGROUP."""
    return ["sh", "-c", f'echo 0 >{cgroup}/cgroup.procs && exec "$@"', "sh"]


def held_by(jail, **settings):
    result = jail.run("true", **settings)
    result.clean()
    return result["enforcement"]["limits"]


def refusal(jail, **settings):
    """Asserts that a call is refused before anything runs, and returns the message."""
    result = jail.run("touch", "ran", **settings)
    assert (result.status, result["outcome"]) == (125, "setup_failed"), result
    assert not (jail.work / "ran").exists()
    return result["error"]
