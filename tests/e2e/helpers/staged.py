"""What the tests of staged workdirs share."""

import json
import os
import shutil
import stat
import subprocess
import tempfile
import time

import pytest
from harness import PROJECT, TIMEOUT, Result, wait_for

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


def stages(jail):
    return jail.home / ".local/state/tooljail/changes"


def while_running(jail, script, meanwhile, then=":", options=STAGED):
    """The result of a staged call that runs SCRIPT, is held until MEANWHILE is done, and runs THEN."""
    ready = jail.outside / "ready"
    whole = f"set -e; {script}\n: > {ready}; read -r _; {then}"
    runner = jail.start(
        "run", "--json", *options, "--write", jail.outside, "--", "sh", "-c", whole, stdin=subprocess.PIPE
    )
    wait_for(lambda: ready.exists() or runner.poll() is not None, "the tool")
    assert ready.exists(), runner.communicate()
    ready.unlink()
    meanwhile()
    result = Result(json.loads(runner.communicate("\n", timeout=TIMEOUT)[0]))
    result.status = runner.returncode
    return result


def states(jail, *options):
    done = jail.cli("changes", "--json", *options)
    assert done.returncode == 0, done.stderr
    return {change["id"]: change["state"] for change in map(json.loads, done.stdout.splitlines())}


def copy_change_of_version_1(jail, stage):
    """Makes STAGE a pending change of 0.1.0's, and the workdir as that found it."""
    jail.host("echo old >kept; echo old >gone")
    shutil.copytree(PROJECT / "tests/e2e/fixtures/change-1", stage)
    (stage / "old").mkdir()

    # A record is tied to its workdir, by path, inodes and time. Only those are changed.
    record = json.loads((stage / "record.json").read_text())
    record.update(workdir=str(jail.work), workdir_inode=jail.work.stat().st_ino, began=divmod(time.time_ns(), 10**9))
    for swap in record["swaps"][:2]:
        swap[3] = (jail.work / swap[0][1:]).stat().st_ino
    (stage / "record.json").write_text(json.dumps(record))
    (stage / "checked").touch()
    return {"id": "01MAPWSKG3YGHVEEWJ5Z1AST4K"}


def need_tmpfs_attributes():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        try:
            os.setxattr(directory, "user.test", b"")
        except OSError:
            pytest.skip("this kernel's tmpfs has no user attributes")


@pytest.fixture(params=["same file system", "another file system"])
def either_state(request, jail):
    """The state directory beside the workdir, or on a tmpfs, from which no rename leads."""
    if request.param == "same file system":
        yield
        return
    need_tmpfs_attributes()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as state:
        jail.env["XDG_STATE_HOME"] = state
        yield
