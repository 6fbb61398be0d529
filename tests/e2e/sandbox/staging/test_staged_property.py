"""Random work gives the same tree staged as done directly, its patch applies, and undo gives the old tree.

Beside a host that is at work in the same files, no write of the host's is lost.
"""

import collections
import contextlib
import json
import os
import random
import re
import shutil
import subprocess
import threading

import pytest
from harness import IS_ROOT
from staged import REVIEW, STAGED, act, tree

# Each step depends only on the seed and on the tree, so the two runs agree exactly if the trees do.
WORK = r"""
import os, random, shutil, sys
chance = random.Random(sys.argv[1])
NAMES = [b"a", b"b", b"c", b"with space", b"new\nline", b"\xff\xfe", b"-dash", b"caf\xc3\xa9", b'q"\\%41']

def entries(top=b"."):
    for name in sorted(os.listdir(top)):
        yield (path := top + b"/" + name)
        if is_directory(path):
            yield from entries(path)

def is_directory(path): return os.path.isdir(path) and not os.path.islink(path)
def pick(wanted=lambda path: True): return chance.choice([path for path in entries() if wanted(path)] or [b"absent"])
def a_file(): return pick(lambda path: os.path.isfile(path) and not os.path.islink(path))
def a_name(): return chance.choice([b".", pick(is_directory), pick(is_directory)]) + b"/" + chance.choice(NAMES)
def some_bytes(): return chance.choice([b"", b"line\n" * chance.randrange(9), b"no end\r", chance.randbytes(9000)])
def write(path, flags): os.write(os.open(path, os.O_WRONLY | os.O_NOFOLLOW | flags, 0o644), some_bytes())
def remove(path): shutil.rmtree(path) if is_directory(path) else os.unlink(path)

STEPS = [
    *[lambda: write(a_name(), os.O_CREAT | os.O_TRUNC), lambda: os.mkdir(a_name())] * 3,
    lambda: write(a_file(), os.O_APPEND),
    lambda: os.truncate(a_file(), chance.randrange(20000)),
    lambda: os.chmod(a_file(), chance.choice([0o600, 0o755, 0o444, 0o640])),
    lambda: os.chmod(pick(is_directory), chance.choice([0o700, 0o755, 0o750])),
    lambda: os.symlink(chance.choice([b"a", b"../b", b"/absent", b"\xff\n"]), a_name()),
    lambda: os.rename(pick(), a_name()),
    lambda: os.rename(pick(is_directory), a_name()),
    lambda: os.utime(a_file(), ns=(0, chance.randrange(10**18))),
    lambda: remove(pick()),
]
for _ in range(int(sys.argv[2])):
    try:
        chance.choice(STEPS)()
    except OSError as error:
        print(error.errno)
"""
POWERLESS = ["setpriv", "--bounding-set=-all"] if IS_ROOT else []  # as root is in a jail
RECENT = 10**18  # times past this come from the clock, and so differ between two runs


def comparable(top):
    return {path: (mode, content, min(time, RECENT)) for path, (mode, content, time) in tree(top).items()}


def as_git_sees(top):
    return {path: (mode & 0o170100, content) for path, (mode, content, _) in tree(top).items() if content is not None}


@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.kernel), *range(1, 15)])
def test_staged_work_equals_direct_work(jail, either_state, seed):
    def work(directory, label, steps):
        argv = [*POWERLESS, "python3", "-c", WORK, f"{label} {seed}", str(steps)]
        return subprocess.run(argv, cwd=directory, check=True, capture_output=True, text=True).stdout

    direct, patched = jail.outside / "direct", jail.outside / "patched"
    work(jail.work, "start", 80)
    for copy in (direct, patched):
        shutil.copytree(jail.work, copy, symlinks=True)
    before = tree(jail.work)

    errors = work(direct, "change", 60)
    options = [*REVIEW, "--audit", ["full", "writes", "off"][seed % 3]]
    result = jail.run("python3", "-c", WORK, f"change {seed}", "60", options=options)
    assert result.clean() == errors and tree(jail.work) == before
    patch = jail.cli("diff", result["id"], text=False).stdout
    act(jail, "commit", result)
    assert comparable(jail.work) == comparable(direct) != comparable(patched)
    assert not any(
        os.listxattr(os.path.join(os.fsencode(jail.work), path), follow_symlinks=False) for path in tree(jail.work)
    )

    assert jail.cli("diff", result["id"], text=False).stdout == patch
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch, cwd=patched, env=jail.env, check=True)
    assert as_git_sees(patched) == as_git_sees(direct)

    act(jail, "undo", result)
    assert tree(jail.work, times=False) == {path: (mode, content, False) for path, (mode, content, _) in before.items()}
    act(jail, "redo", result)
    assert tree(jail.work, times=False) == tree(direct, times=False)


# Its files are a0 to b3. It never drops a line: it appends, rewrites a file with one more, or moves one.
LINES = r"""
import os, random, sys
chance = random.Random(sys.argv[1])
for step in range(chance.randint(1, 3)):
    path = chance.choice("ab") + "/" + chance.choice("0123")
    line, kind = f"tool {sys.argv[1]} {step}\n", chance.randrange(6)
    try:
        if kind == 0:
            open(path, "a").write(line)
        elif kind == 1:
            open(path + ".tool", "w").write(open(path).read() + line)
            os.rename(path + ".tool", path)
        elif kind == 2:
            os.rename(path, f"{path}.{sys.argv[1]}.{step}")
        elif kind == 3:
            open(path, "r+").read()
        elif kind == 4:
            text = open(path).read()
            os.unlink(path)
            open(path, "w").write(text + line)
        else:
            open(f"{path}.{sys.argv[1]}.new{step}", "w").write(line)
    except OSError:
        sys.exit(1)
"""


class Host(threading.Thread):
    """Reads, appends, saves by rename, renames, and holds files open, until it is stopped."""

    def __init__(self, work, seed):
        super().__init__()
        self.work, self.chance = work, random.Random(seed)
        self.calls = 0  # that have ended
        self.stopping, self.written, self.held = threading.Event(), [], []

    def append(self, fd):
        line = f"host {len(self.written)}\n".encode()
        os.write(fd, line)
        self.written.append(line)

    def step(self):
        path = self.work / self.chance.choice("ab") / self.chance.choice("0123")
        kind = self.chance.randrange(10)
        if kind < 2:
            with open(path, "ab", buffering=0) as file:
                self.append(file.fileno())
        elif kind == 2 and len(self.held) < 3:
            self.held.append((os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT), self.calls + 3))
        elif kind in (3, 4) and self.held and self.held[0][1] <= self.calls:
            self.append(self.held[0][0])
            os.close(self.held.pop(0)[0])
        elif kind == 5:
            path.rename(f"{path}.host{self.chance.random()}")
            open(path, "a").close()
        elif kind == 6:
            # As an editor with a backup does it, so that this itself drops no line.
            with open(f"{path}.host", "wb", buffering=0) as file:
                self.append(file.fileno())
            with contextlib.suppress(FileNotFoundError):
                path.rename(f"{path}.backup{self.chance.random()}")
            os.rename(f"{path}.host", path)
        else:
            path.read_bytes()

    def run(self):
        while not self.stopping.wait(self.chance.choice([0, 0.001, 0.01, 0.04])):
            with contextlib.suppress(FileNotFoundError):
                self.step()
        for fd, _ in self.held:
            self.append(fd)
            os.close(fd)


@pytest.mark.parametrize("seed", range(2))
def test_no_write_of_a_live_host_is_lost(jail, either_state, seed):
    jail.host("mkdir a b; for i in 0 1 2 3; do echo start > a/$i; echo start > b/$i; done")
    host, chance, ends = Host(jail.work, seed), random.Random(seed), collections.Counter()

    def count(verb, changes, error):
        ends[verb, changes["state"]] += 1
        # The host has written to both sides within the renames. Each write is under its name, or this says so.
        if "part way" in error:
            for name in re.findall(r"failed too: ([ab]/[^ :]+)", error):
                with contextlib.suppress(FileNotFoundError):
                    (jail.work / name).rename(jail.work / f"aside{chance.random()}")
        return changes["state"] in ("committed", "undone") and not error

    host.start()
    try:
        while ends.total() < 80 or not (ends["run", "conflict"] and ends["redo", "committed"]):
            assert ends.total() < 2000 and host.is_alive(), ends
            is_delayed = chance.random() < 0.3
            result = jail.run(
                "python3", "-Sc", LINES, f"{seed}-{ends.total()}", options=REVIEW if is_delayed else STAGED
            )
            host.calls += 1
            count("run", result.get("changes") or {"state": "refused"}, result.get("error") or "")
            for verb in ["commit", "undo", "redo"][: chance.choice([1, 3])]:
                changes = json.loads(jail.cli(verb, "--json", result["id"]).stdout)
                if "state" not in changes or not count(verb, changes, changes.get("error", "")):
                    break
    finally:
        host.stopping.set()
        host.join()
    found = {line for _, content, _ in tree(jail.work).values() for line in (content or b"").splitlines(True)}
    assert [line for line in host.written if line not in found] == []
    assert len(host.written) > 10 and any(line.startswith(b"tool") for line in found)
