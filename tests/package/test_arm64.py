"""The seccomp filters inside a runner that was built for arm64, run by a small BPF interpreter."""

import errno
import operator
import os
import re
import struct
import subprocess
from pathlib import Path

import pytest

RUNNER = Path(os.environ["TOOLJAIL_ARM64"])
IMAGE = RUNNER.read_bytes()
AARCH64, ARM, X86_64 = 0xC00000B7, 0x40000028, 0xC000003E
ALLOW, NOTIFY, EPERM, ENOSYS = 0x7FFF0000, 0x7FC00000, 0x50000 | errno.EPERM, 0x50000 | errno.ENOSYS
# enum watch_level
NOTHING, REFUSALS, NETWORK, WRITES, READS, LOOKS = LEVELS = range(6)
LOAD, AND, JUMP, JUMP_IF_EQUAL, RETURN = 0x20, 0x54, 0x05, 0x15, 0x06
TESTS = {JUMP_IF_EQUAL: operator.eq, 0x25: operator.gt, 0x35: operator.ge, 0x45: operator.and_}


def tool(name, *arguments, text=""):
    return subprocess.check_output([f"aarch64-linux-gnu-{name}", *arguments], input=text, text=True)


def call_numbers():
    """From the kernel's headers for arm64, so that libseccomp's table is not its own judge."""
    macros = dict(re.findall(r"#define (\w+) (\w+)", tool("gcc", "-E", "-dM", "-", text="#include <asm/unistd.h>")))
    return {name[5:]: int(macros.get(value, value)) for name, value in macros.items() if name.startswith("__NR_")}


def read(address, layout):
    (headers,), (size, count) = struct.unpack_from("<Q", IMAGE, 32), struct.unpack_from("<HH", IMAGE, 54)
    for at in range(headers, headers + size * count, size):
        kind, _, offset, start, _, length = struct.unpack_from("<IIQQQQ", IMAGE, at)
        if kind == 1 and start <= address < start + length:
            return struct.unpack_from(layout, IMAGE, offset + address - start)
    raise LookupError(hex(address))


def program(symbol, index=0):
    """The struct sock_fprog at SYMBOL[INDEX]."""
    length, first = read(int(SYMBOLS[symbol], 16) + 16 * index, "<H6xQ")
    return [read(first + 8 * step, "<HBBI") for step in range(length)]


NUMBERS = call_numbers()
SYMBOLS = {name: address for address, name in re.findall(r"(\w+) \w (filter_standard_\w+)", tool("nm", RUNNER))}
ALLOWLIST = program("filter_standard_allowlist")
RULES = [[program("filter_standard_rules", root * len(LEVELS) + level) for level in LEVELS] for root in (0, 1)]


def interpret(steps, data):
    value = at = 0
    while True:
        code, if_true, if_false, constant = steps[at]
        at += 1
        if code == RETURN:
            return constant
        if code == LOAD:
            (value,) = struct.unpack_from("<I", data, constant)
        elif code == AND:
            value &= constant
        elif code == JUMP:
            at += constant
        else:
            at += if_true if TESTS[code](value, constant) else if_false


def verdict(call, *arguments, level=READS, root=False, architecture=AARCH64):
    data = struct.pack("<IIQ6Q", NUMBERS.get(call, call), architecture, 0, *arguments, *[0] * (6 - len(arguments)))
    # As in the kernel: the lowest action wins, and of two alike that of the filter which was loaded last.
    return min(interpret(RULES[root][level], data), interpret(ALLOWLIST, data), key=lambda it: it >> 16)


def test_the_runner_is_for_arm64_and_so_is_the_first_test_of_each_filter():
    assert struct.unpack_from("<H", IMAGE, 18) == (183,)
    assert (NUMBERS["openat"], NUMBERS["mount"], "open" in NUMBERS) == (56, 40, False)
    for steps in [ALLOWLIST, *RULES[0], *RULES[1]]:
        assert [(code, constant) for code, _, _, constant in steps[:2]] == [(LOAD, 4), (JUMP_IF_EQUAL, AARCH64)]


@pytest.mark.parametrize("architecture", [ARM, X86_64])
def test_every_call_of_another_architecture_is_refused(architecture):
    assert {verdict(number, architecture=architecture, level=NOTHING) for number in range(512)} == {EPERM}
    assert {verdict(number, architecture=architecture) for number in range(512)} == {NOTIFY}


def test_each_number_gets_what_the_source_says_of_its_name():
    source = (Path(__file__).parents[2] / "src/sandbox/seccomp/syscalls.c").read_text()
    allowed, refused = (
        " ".join(re.findall(r'"(.*)"', re.search(rf'{name}\[\] =(.*?");', source, re.S)[1])).split()
        for name in ("syscalls_allowed", "syscalls_refused")
    )
    assert "read" in allowed and "mount" in refused
    names = {number: name for name, number in NUMBERS.items() if name != "syscalls"}
    for number in range(NUMBERS["syscalls"]):
        expected = ALLOW if names.get(number) in allowed else EPERM if names.get(number) in refused else ENOSYS
        # The first argument is AF_UNIX to socket and socketpair.
        assert verdict(number, 1, level=NOTHING) == expected, names.get(number, number)
        assert verdict(number, 1, level=REFUSALS) == (NOTIFY if expected == EPERM else expected), number
    assert {verdict(number) for number in ("clone3", "io_uring_setup", 1000)} == {ENOSYS}


@pytest.mark.parametrize(
    ("call", "refused", "allowed"),
    [
        ("clone", [0x10000000], [17]),  # CLONE_NEWUSER, SIGCHLD
        ("unshare", [0x40000000], [0x400]),  # CLONE_NEWNET, CLONE_FILES
        ("ioctl", [0, 1 << 32 | 0x5412], [0, 0x5401]),  # TIOCSTI, TCGETS
        ("socket", [17], [2]),  # AF_PACKET, AF_INET
        ("fchmodat", [0, 0, 0o4755], [0, 0, 0o755]),
        ("openat", [0, 0, 0o100, 0o2755], [0, 0, 0o100, 0o755]),  # O_CREAT
    ],
)
def test_arguments_are_refused(call, refused, allowed):
    assert verdict(call, *refused, level=NOTHING, root=True) == EPERM
    assert verdict(call, *allowed, level=NOTHING, root=True) == ALLOW


@pytest.mark.parametrize(
    ("call", "flags", "first"),
    [
        ("connect", 0, NETWORK),
        ("unlinkat", 0, WRITES),
        ("renameat2", 0, WRITES),
        ("execve", 0, WRITES),
        ("openat", 1, WRITES),  # O_WRONLY
        ("openat", 0, READS),
        ("newfstatat", 0, READS),
        ("newfstatat", 0x100, LOOKS),  # AT_SYMLINK_NOFOLLOW
    ],
)
def test_a_watched_call_traps_from_its_level_on(call, flags, first):
    verdicts = [verdict(call, 0, 0, flags, flags, level=level) for level in LEVELS]
    assert verdicts == [NOTIFY if level >= first else ALLOW for level in LEVELS]
