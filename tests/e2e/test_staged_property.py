"""Random work gives the same tree staged as done directly, its patch applies, and undo gives the old tree."""

import os
import shutil
import subprocess

import pytest
from harness import IS_ROOT
from staged import REVIEW, act, tree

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
    assert tree(jail.work) == before
