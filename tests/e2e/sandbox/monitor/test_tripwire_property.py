"""Random changes in the private home, among names that the host has too, end alike under both triggers."""

import pytest
from harness import NO_TRIPWIRE
from homes import put

pytestmark = pytest.mark.skipif(NO_TRIPWIRE is not None, reason=str(NO_TRIPWIRE))

STEPS = 3000
HOST_FILES = ["a/a/a", "a/b", "a/.gem/c", "b", ".gem/a/b", ".gem/credentials"]
TOOL = """
import ctypes, errno, os, random, shutil, stat, subprocess, sys
libc = ctypes.CDLL(None, use_errno=True)
def rename(old, new, flags):
    if libc.renameat2(-100, old.encode(), -100, new.encode(), flags):
        raise OSError(ctypes.get_errno(), "")
def opener(flags):
    return lambda path, _: os.close(os.open(path, flags, 0o644))
steps = {
    "mkdir": lambda path, _: os.mkdir(path),
    "makedirs": lambda path, _: os.makedirs(path),
    "rmdir": lambda path, _: os.rmdir(path),
    "rmtree": lambda path, _: shutil.rmtree(path),
    "unlink": lambda path, _: os.unlink(path),
    "rename": lambda old, new: rename(old, new, 0),
    "rename onto nothing": lambda old, new: rename(old, new, 1),
    "exchange": lambda old, new: rename(old, new, 2),
    "link": lambda old, new: os.link(old, new, follow_symlinks=False),
    "symlink": lambda old, new: os.symlink(old, new),
    "read": opener(os.O_RDONLY),
    "lock": opener(os.O_CREAT),
    "write": opener(os.O_CREAT | os.O_WRONLY),
    "make": opener(os.O_CREAT | os.O_EXCL | os.O_WRONLY),
    "list": lambda path, _: sorted(os.listdir(path)),
    "mode": lambda path, _: stat.filemode(os.lstat(path).st_mode),
    "exec": lambda *_: subprocess.call("true"),
}
os.chdir(os.environ["HOME"])
chance = random.Random(sys.argv[1])
def choose_path():
    return "/".join(chance.choices(["a", "b", "c", ".gem"], [4, 2, 1, 2], k=chance.choice([1, 1, 2, 2, 3])))
for _ in range(int(sys.argv[2])):
    name, paths = chance.choice(list(steps)), (choose_path(), choose_path())
    try:
        print(name, paths, steps[name](*paths))
    except OSError as error:
        print(name, paths, errno.errorcode.get(error.errno))
"""


def pytest_generate_tests(metafunc):
    first, last = map(int, metafunc.config.getoption("seeds").split("-"))
    metafunc.parametrize("seed", range(first, last + 1))


def test_each_step_has_the_same_result(jail, seed):
    for name in HOST_FILES:
        put(jail.home / name, "")
    printed = {}
    for trigger, policy in ("tripwire", ""), ("trap", "audit: {trap_reads: true}"):
        result = jail.run("python3", "-ISc", TOOL, seed, STEPS, policy=policy)
        assert (result.status, result["enforcement"]["reads"]) == (0, trigger), result.err
        printed[trigger] = result.out.splitlines()
    for number, (heard, trapped) in enumerate(zip(*printed.values(), strict=True)):
        assert heard == trapped, printed["trap"][max(0, number - 20) : number]
    assert len(printed["trap"]) == STEPS
