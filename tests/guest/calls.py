"""Where the cgroups of a guest are, and the calls that its tests make again and again."""

import os
import pwd
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
DELEGATED = CGROUPS / "delegated"
AS_USER = ["setpriv", "--reuid=user", "--regid=user", "--clear-groups"]
REQUIRE_CGROUP = "require: [cgroup]\n"
OWN_LIMITS = "limits: {processes: 32}\n"


def call_cgroups():
    """Unlike rglob, os.walk passes over a cgroup that is removed meanwhile."""
    found = (Path(parent, name) for parent, names, _ in os.walk(CGROUPS) for name in names)
    return sorted(path for path in found if path.name.startswith("tooljail-call-"))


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


def give_to_user(*paths):
    for path in paths:
        os.chown(path, pwd.getpwnam("user").pw_uid, -1)


def become_user(jail):
    for directory in (jail.base.parent, jail.base):
        directory.chmod(0o755)
    give_to_user(jail.home, jail.work)
    jail.prefix += AS_USER
