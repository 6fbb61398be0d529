"""`seed`: what repeats, at every audit level, and where it cannot be had."""

import errno
import os
import shutil

import pytest
from harness import BIN

PROBE = BIN / "tooljail-syscall"
PYTHON = """
import os, random, secrets, ssl, uuid
print(random.random(), secrets.token_hex(), uuid.uuid4(), hash("a"), ssl.RAND_bytes(8).hex(), sep="\\n")
print(open("/dev/urandom", "rb").read(8).hex(), open("/dev/random", "rb").read(8).hex(), sep="\\n")
"""
NODE = """
const crypto = require("crypto");
console.log([Math.random(), crypto.randomBytes(8).toString("hex"), crypto.randomUUID()].join("\\n"));
"""
PERL = 'my %keys = map { $_ => 1 } 1..30; print rand(), "\\n", join(",", keys %keys), "\\n"'
SHELL = "for i in 1 2; do head -c 300000 /dev/urandom | sha256sum; done; ln -sf /dev/urandom l; od -N8 -An l"


@pytest.mark.parametrize(
    "command",
    [("python3", "-c", PYTHON), ("node", "-e", NODE), ("perl", "-e", PERL), ("sh", "-c", SHELL)],
    ids=lambda command: command[0],
)
def test_randomness_repeats_under_one_seed_at_every_audit_level(jail, command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")

    def lines(seed, level="full"):
        return jail.run(*command, policy=f"seed: {seed}", options=["--audit", level]).clean().splitlines()

    first = lines(42)
    assert lines(42) == lines(42, "writes") == lines(42, "off") == first
    assert len(set(first)) == len(first) > 1
    assert set(first).isdisjoint(lines(43)) and set(first).isdisjoint(lines("null"))


def test_threads_draw_the_same_in_any_order(jail):
    source = """
import os, sys, threading
turns, drawn = [threading.Event(), threading.Event()], {}
def draw(number):
    turns[number].wait()
    drawn[number] = os.urandom(8)
threads = [threading.Thread(target=draw, args=[number]) for number in (0, 1)]
[thread.start() for thread in threads]
for number in map(int, sys.argv[1]):
    turns[number].set()
    threads[number].join()
print(sorted(drawn.items()), drawn[0] != drawn[1])
"""
    runs = {jail.run("python3", "-c", source, order, policy="seed: 0").clean() for order in ("01", "10")}
    assert len(runs) == 1 and runs.pop().endswith("True\n")


def test_addresses_are_fixed(jail):
    stacks = {jail.sh("grep -F '[stack]' /proc/self/maps", policy="seed: 1").clean() for _ in range(2)}
    assert len(stacks) == 1


def test_the_calls_behave_as_the_real_ones(jail):
    source = """
import ctypes, os
libc = ctypes.CDLL(None, use_errno=True)
print(libc.getrandom(None, 8, 0), ctypes.get_errno(), libc.getrandom(None, 8, 99), ctypes.get_errno())
print(len(os.getrandom(100000)), len(os.read(os.open("/dev/urandom", os.O_RDONLY), 1 << 20)))
print(os.get_inheritable(libc.open(b"/dev/random", os.O_CLOEXEC)), os.get_inheritable(libc.open(b"/dev/random", 0)))
both = os.open("/dev/urandom", os.O_RDWR)
print(os.write(both, bytes(1 << 20)), len(os.read(both, 5)))
for _ in range(600):
    open("/dev/urandom", "rb").read(1)
"""
    expected = f"-1 {errno.EFAULT} -1 {errno.EINVAL}\n100000 1048576\nFalse True\n1048576 5\n"
    assert jail.python(source, policy="seed: 1").clean() == jail.python(source).clean() == expected


def test_a_seeded_device_is_no_socket_of_the_hosts_network(jail):
    source = """
import os, socket
device = socket.socket(fileno=os.open("/dev/urandom", os.O_RDONLY))
SO_NETNS_COOKIE = 71
print(len({each.getsockopt(socket.SOL_SOCKET, SO_NETNS_COOKIE, 8) for each in (device, socket.socket())}))
"""
    assert jail.python(source, policy="seed: 1").clean() == "1\n"


def test_the_vdso_gets_no_memory_for_its_getrandom(jail):
    source = "import mmap; mmap.mmap(-1, 4096, flags=0x08 | mmap.MAP_ANONYMOUS)"
    if jail.python(source).status:
        pytest.skip("this kernel has no MAP_DROPPABLE, and so no getrandom in its vDSO")
    assert "Invalid argument" in jail.python(source, policy="seed: 1").err


def test_a_seed_changes_neither_the_walls_nor_the_log(jail):
    script = "touch /usr/x; head -c1 /dev/urandom | wc -c"
    assert jail.sh(script, policy="seed: 1").refused == jail.sh(script).refused != []
    assert jail.sh(script, policy="seed: 1", options=["--audit", "off"]).clean() == "1\n"
    denied = jail.python("import os; os.getrandom(1)", policy="seed: 1\nsyscalls: {deny: getrandom}")
    assert "PermissionError" in denied.err and denied.refused == [("syscall", "getrandom", "getrandom")]


@pytest.mark.parametrize("host, cause", [(["listen"], "listener"), (["block", "process_vm_readv"], "memory")])
def test_where_a_seed_cannot_hold_nothing_runs(jail, host, cause):
    jail.prefix = [PROBE, *host]
    result = jail.sh("touch ran", policy="seed: 1")
    assert result.status == 125 and "seed" in result["error"] and cause in result["error"]
    assert os.listdir(jail.work) == []


@pytest.mark.parametrize("seed", ["-1", "4294967296", "1.5", "abc"])
def test_a_seed_is_a_whole_number(jail, seed):
    assert "not a whole number" in jail.run("true", policy=f"seed: {seed}")["error"]
