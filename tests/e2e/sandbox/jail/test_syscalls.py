"""The seccomp filter. Each refused call has arguments that would do nothing if it got through."""

import os
import platform
import stat

import pytest
from harness import BIN, IS_ROOT

pytestmark = pytest.mark.kernel

PROBE = BIN / "tooljail-syscall"
HIGH = 1 << 32
REFUSED = [
    *(f"unshare {flag}" for flag in (0x10000000, 0x20000, 0x40000000, 0x20000000, 0x80)),
    f"clone {0x10000000 | 17}",
    "setns -1 0",
    "mount 0 0 0 0 0",
    "open_tree -1 0 0",
    "chroot 0",
    "bpf -1 0 0",
    "keyctl -1",
    "userfaultfd -1",
    "perf_event_open 0 0 0 -1 0",
    "ioctl -1 0x5412 0",
    f"ioctl -1 {HIGH | 0x5412} 0",
    "ioctl -1 0x541c 0",
    *(f"socket {family} 2 0" for family in (0, 3, 9, 15, 17, 38, 40, HIGH | 17, HIGH | 3)),
    "socket 16 3 12",
    "socketpair 30 2 0 0",
]
ALLOWED = [
    "unshare 0x400",
    "clone 17",
    "socket 1 1 0",
    "socket 2 1 0",
    "socket 16 3 0",
    "setresuid -1 -1 -1",
    "ioctl 0 0x5451",
]
UNKNOWN = ["clone3 0 0", "io_uring_setup 0 0", "io_uring_enter -1", "memfd_secret -1", "ustat 0 0"]


def probe(jail, calls, **settings):
    result = jail.sh("\n".join(f"{PROBE} {call}" for call in calls), options=["--read", BIN], **settings)
    return result.out.split(), result


def test_refused_calls_get_eperm_and_are_logged(jail):
    answers, result = probe(jail, REFUSED)
    assert answers == ["EPERM"] * len(REFUSED)
    assert sum(v["count"] for v in result["violations"]) == len(REFUSED)
    assert {(v["boundary"], v["op"]) for v in result["violations"]} == {("syscall", c.split()[0]) for c in REFUSED}


def test_their_ordinary_neighbours_work(jail):
    answers, result = probe(jail, ALLOWED)
    assert (answers, result["violations"]) == (["ok"] * len(ALLOWED), [])


def test_a_tool_that_asks_init_to_trace_it_runs_on(jail):
    source = "import ctypes, os; ctypes.CDLL(None).ptrace(0, 0, 0, 0); os.execvp('echo', ['echo', 'ran'])"
    assert jail.python(source).clean() == "ran\n"


def test_unknown_calls_get_a_silent_enosys(jail):
    answers, result = probe(jail, UNKNOWN)
    assert (answers, result["violations"]) == (["ENOSYS"] * len(UNKNOWN), [])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the probe knows only x86's other ABIs")
def test_other_abis_are_refused(jail):
    answers, result = probe(jail, ["i386", "x32"])
    assert (answers, [v["op"] for v in result["violations"]]) == (["EPERM"] * 2, ["other_abi"] * 2)


def test_a_policy_allows_and_denies_calls(jail):
    policy = "syscalls: {allow: [clone3, setns, getcpu], deny: [getcpu, mkdirat, ustat]}"
    answers, result = probe(
        jail, ["clone3 0 0", "setns -1 0", "getcpu 0 0", "mkdirat -100 d", "ustat 0 0"], policy=policy
    )
    assert answers == ["EINVAL", "EBADF", "EPERM", "EPERM", "EPERM"]
    assert [(v["op"], v["rule"]) for v in result["violations"]] == [
        (name, "syscalls.deny") for name in ("getcpu", "mkdirat", "ustat")
    ]
    assert os.listdir(jail.work) == []


def test_denying_what_every_program_needs_is_refused(jail):
    assert "write" in jail.run("true", policy="syscalls: {deny: [write]}")["error"]
    assert jail.run("true", policy="syscalls: {deny: [execve]}").status == 126


def test_no_policy_gives_the_tool_a_listener(jail):
    """Without the flag the kernel gets as far as the missing program."""
    assert probe(jail, ["seccomp 1 8 0", "seccomp 1 0 0"], policy="syscalls: {allow: [seccomp]}")[0] == [
        "EPERM",
        "EFAULT",
    ]


@pytest.mark.parametrize("audit", ["full", "off"])
def test_only_roots_tool_is_refused_setuid_files(jail, audit):
    (jail.work / "old").touch()
    calls = [
        "fchmodat -100 old 04755",
        "openat -100 new 0101 02755",
        "mknodat -100 node 0104755 0",
        "openat -100 old 0 04755",
    ]
    answers, result = probe(jail, calls, policy=f"audit: {{level: {audit}}}")
    assert answers == (["EPERM"] * 3 if IS_ROOT else ["ok"] * 3) + ["ok"]
    assert len(result["violations"]) == (3 if IS_ROOT else 0)
    marked = [file for file in jail.work.iterdir() if file.stat().st_mode & (stat.S_ISUID | stat.S_ISGID)]
    assert len(marked) == (0 if IS_ROOT else 3)
    assert probe(jail, ["openat2 -100 old 0 0"])[0] == ["ENOSYS" if IS_ROOT else "EINVAL"]


def test_beneath_another_listener_the_filter_refuses_on_its_own(jail):
    (jail.outside / "canary").write_text("canary")
    jail.prefix = [PROBE, "listen"]
    answers, result = probe(jail, [*REFUSED, f"openat -100 {jail.outside}/canary 0", "openat -100 . 0"])
    assert answers == ["EPERM"] * len(REFUSED) + ["ENOENT", "ok"]
    assert result["enforcement"]["audit"] == "no-listener"
    required = jail.sh("touch ran", policy="require: [audit]")
    assert required.status == 125 and "listener" in required["error"] and os.listdir(jail.work) == []


def test_where_memory_cannot_be_read_refused_calls_are_still_logged(jail):
    jail.prefix = [PROBE, "block", "process_vm_readv"]
    answers, result = probe(jail, ["bpf -1 0 0"])
    assert (answers, result.refused) == (["EPERM"], [("syscall", "bpf", "bpf")])
    assert result["enforcement"]["audit"] == "no-ptrace"
    assert jail.run("true", policy="require: [audit]").status == 125
