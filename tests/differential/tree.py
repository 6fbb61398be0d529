"""The machine's writable files: built once by the scripts in home/, and put back after each twin."""

import fcntl
import hashlib
import os
import shutil
import stat
import time
from pathlib import Path

import machine
from machine import CACHE, RUN, TREE, system

SCRIPTS = RUN / "project/tests/differential/home"
ARCHIVES_KEPT = 3


def archive_path():
    """Named after all that the home is made from."""
    digest = hashlib.sha256()
    sources = [*sorted(SCRIPTS.iterdir()), Path("/var/lib/dpkg/status"), CACHE / "installed"]
    for path in [*sources, *sorted(CACHE.glob("conda/conda-meta/history"))]:
        digest.update(path.read_bytes() if path.exists() else b"")
    return CACHE / f"home-{digest.hexdigest()[:16]}.tar"


def build(archive):
    for script in sorted(SCRIPTS.glob("[0-9]*.sh")):
        start = time.monotonic()
        status = machine.run_as_user(f"set -e; source {SCRIPTS}/common.sh; source {script}", 600)
        if status != 0:
            raise RuntimeError(f"home/{script.name} failed:\n{machine.output('log')[-4000:]}")
        print(f"built home/{script.name} ({time.monotonic() - start:.0f} s)", flush=True)
        system("find", "/tmp", "/var/tmp", "-mindepth", "1", "-delete")
    for old in sorted(CACHE.glob("home-*.tar"), key=os.path.getmtime, reverse=True)[ARCHIVES_KEPT - 1 :]:
        old.unlink()
    system("tar", "-cf", CACHE / "home.part", "--format=posix", "--hard-dereference", "-C", TREE, *machine.WRITABLE)
    (CACHE / "home.part").rename(archive)


def scan(directory, found):
    with os.scandir(directory) as entries:
        for entry in entries:
            status = entry.stat(follow_symlinks=False)
            if stat.S_ISDIR(status.st_mode):
                found[entry.path] = (status.st_mode,)
                scan(entry.path, found)
            else:
                found[entry.path] = (status.st_mode, status.st_ino, status.st_ctime_ns)
    return found


def scan_all():
    found = {}
    for name in machine.WRITABLE:
        scan(f"/{name}", found)
    return found


class Tree:
    def __init__(self):
        archive = archive_path()
        if not archive.exists() and machine.OWNER == 0:
            raise RuntimeError("the home is built by a run without --root-inside")
        if not archive.exists():
            with (CACHE / "home.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not archive.exists():
                    build(archive)
        self.archive = archive.open("rb")  # Another run may remove it.
        self.extract()
        self.start = scan_all()

    def extract(self, *options, **streams):
        descriptor = self.archive.fileno()
        command = ["tar", "-xpf", f"/dev/fd/{descriptor}", "--numeric-owner", "-C", TREE, *options]
        command += [] if machine.OWNER else ["--no-same-owner"]
        system(*command, pass_fds=[descriptor], **streams)

    def changed(self):
        """The paths that were made, removed or touched since the start."""
        return sorted({path for path, _ in scan_all().items() ^ self.start.items()})

    def restore(self, changed):
        for path in changed:
            if os.path.islink(path) or (os.path.lexists(path) and not os.path.isdir(path)):
                os.unlink(path)
            elif os.path.isdir(path) and not stat.S_ISDIR(self.start.get(path, [0])[0]):
                shutil.rmtree(path)
        lost = [path for path in changed if path in self.start]
        if lost:
            self.extract("--no-recursion", "--null", "-T", "-", input=b"\0".join(os.fsencode(p[1:]) for p in lost))
        for path in lost:
            status = os.lstat(path)
            if not stat.S_ISDIR(status.st_mode):
                self.start[path] = (status.st_mode, status.st_ino, status.st_ctime_ns)
