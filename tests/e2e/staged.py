"""What the tests of staged workdirs share."""

import json
import os
import stat
import tempfile

import pytest

STAGED = ["--mode", "staged"]
REVIEW = ["-p", "review"]


def tree(top, times=True):
    """All that a commit carries: type, mode, contents and, if asked, the time of modification."""
    found = {}
    for directory, subdirectories, files in os.walk(os.fsencode(top)):
        for name in [b".", *subdirectories, *files]:
            path = os.path.normpath(os.path.join(directory, name))
            status = os.lstat(path)
            content = os.readlink(path) if stat.S_ISLNK(status.st_mode) else None
            if stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK):
                with open(path, "rb") as file:
                    content = file.read()
            found[os.path.relpath(path, os.fsencode(top))] = (status.st_mode, content, times and status.st_mtime_ns)
    return found


def listed(changes):
    return {file["path"]: file["kind"] for file in changes["files"]}


def act(jail, verb, result, status=0):
    """tooljail VERB on the change of RESULT."""
    done = jail.cli(verb, "--json", result["id"])
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def states(jail):
    done = jail.cli("changes", "--json")
    assert done.returncode == 0, done.stderr
    return {change["id"]: change["state"] for change in map(json.loads, done.stdout.splitlines())}


@pytest.fixture(params=["same file system", "another file system"])
def either_state(request, jail):
    """The state directory beside the workdir, or on a tmpfs, from which no rename leads."""
    if request.param == "same file system":
        yield
        return
    with tempfile.TemporaryDirectory(dir="/dev/shm") as state:
        try:
            os.setxattr(state, "user.test", b"")
        except OSError:
            pytest.skip("this kernel's tmpfs has no user attributes")
        jail.env["XDG_STATE_HOME"] = state
        yield
