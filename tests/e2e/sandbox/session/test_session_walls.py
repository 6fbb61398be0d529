"""A call cannot use init, or a command that is just starting, to get more than it has."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import BIN, TIMEOUT, wait_for

# The limit on processes counts init's second thread; test_session_limits.py has what a tool gets of it.
STATUS = """
grep -E '^(Cap|NoNewPrivs|Seccomp|SigBlk|SigIgn|Uid|Groups)' /proc/self/status
ls /proc/self/fd
ulimit -a | grep -v '(-u)'
"""

# Takes what it can from every process that is still init's program, until it is told to stop.
THIEF = """
import ctypes, glob, os
libc = ctypes.CDLL(None)
seen, taken = set(), set()
def rob(task):
    pidfd = os.pidfd_open(int(task.split("/")[2]))
    copies = [fd for fd in (libc.syscall(438, pidfd, number, 0) for number in range(12)) if fd >= 0]
    for fd in (pidfd, *copies):
        os.close(fd)
    return copies or any(os.path.exists(f"{task}/fd/{number}") for number in range(12))
open("/tmp/ready", "w")
while not os.path.exists("/tmp/stop"):
    for task in glob.glob("/proc/[0-9]*/task/*"):
        try:
            seen.add(open(f"{task}/comm").read().strip())
            if rob(task):
                taken.add(open(f"{task}/cmdline").read().partition("\\0")[0])
        except OSError:
            pass
print("tooljail-init" in seen, "tooljail-init" in taken, "sleep" in taken)
"""

PESTER = """
import ctypes, os, signal
libc = ctypes.CDLL(None)
threads = [int(tid) for tid in os.listdir("/proc/1/task")]
print(len(threads), [libc.ptrace(0x4206, tid, 0, 0) for tid in threads])
for _ in range(200):
    for tid in threads:
        for number in (signal.SIGSTOP, signal.SIGTERM, signal.SIGKILL):
            libc.kill(tid, number)
            libc.tgkill(1, tid, number)
"""


@pytest.mark.kernel
def test_a_later_call_is_confined_as_a_fresh_one_is(session):
    session.sh("sleep 1000 &").clean()
    assert session.run("bash", "-c", STATUS).clean() == session.jail.run("bash", "-c", STATUS).clean()


def test_landlock_holds_in_a_session_where_the_mounts_do_not(session):
    """The weakened runner mounts each read grant writable."""
    jail = session.jail
    jail.program = BIN / "tooljail-weakened"
    for walls, is_written in (("read-only-mounts", False), ("read-only-mounts,landlock", True)):
        jail.env["TOOLJAIL_WITHOUT"] = walls
        session.run("true", options=["--read", jail.outside]).clean()
        session.sh(f"echo x > {jail.outside}/canary")
        session.stop()
        assert (jail.outside / "canary").exists() == is_written


@pytest.mark.kernel
def test_no_call_gets_a_descriptor_from_init_or_from_a_command_that_is_starting(session):
    session.sh("sleep 1000 >/dev/null 2>&1 &").clean()
    thief = session.start("python3", "-c", THIEF)
    wait_for(lambda: session.run("test", "-e", "/tmp/ready").status == 0, "its start")
    for _ in range(30):
        assert session.run("cat", input="for cat").clean() == "for cat"
    session.run("touch", "/tmp/stop")
    assert thief.communicate(timeout=TIMEOUT)[0] == "True False True\n"


@pytest.mark.kernel
def test_no_call_can_stop_kill_or_trace_either_thread_of_init(session):
    first = session.python(PESTER)
    assert first.out == "2 [-1, -1]\n"
    assert session.run("kill", "-9", "-1")["session"] == first["session"]
    after = session.sh("cat /proc/1/task/*/stat | cut -d' ' -f3")
    assert set(after.clean().split()) <= {"S", "R"} and after["session"] == first["session"]


def test_a_calls_pipes_end_with_it_although_init_has_held_them(session):
    session.sh("sleep 1000 >/dev/null 2>&1 &").clean()
    call = session.start("true", stdin=subprocess.PIPE)
    assert call.wait(TIMEOUT) == 0
    with pytest.raises(BrokenPipeError):
        os.write(call.stdin.fileno(), b"x")


def test_a_jail_that_can_see_the_socket_cannot_use_it(session):
    """Its own state directory is another, so nothing hides the session's, and the socket is granted by name."""
    jail = session.jail
    session.run("true").clean()
    state = jail.home / ".local/state"
    socket = state / "tooljail/sessions/s.sock"
    assert socket.stat().st_mode & 0o777 == 0o600
    command = ["env", f"XDG_STATE_HOME={state}", jail.program, "run", "--session", "s", "--", "touch", "/tmp/reached"]
    options = ["--read", BIN, "--read", state, "--write", socket]
    inside = jail.run(*command, options=options, env={**jail.env, "XDG_STATE_HOME": str(jail.outside)})
    assert inside.status == 125 and "no request from a jail" in inside.err
    assert session.run("test", "-e", "/tmp/reached").status == 1
    subprocess.run(command, cwd=jail.work, env=jail.env, stdin=subprocess.DEVNULL, check=True, timeout=TIMEOUT)
    assert session.run("test", "-e", "/tmp/reached").status == 0


def test_the_supervisor_keeps_none_of_its_starters_descriptors(session):
    with open(session.jail.outside / "canary", "w") as canary:
        session.run("true", pass_fds=[canary.fileno()]).clean()
    assert canary.name not in [os.path.realpath(fd) for fd in Path(f"/proc/{session.pid}/fd").iterdir()]
    assert session.sh("ls /proc/self/fd").clean().split() == ["0", "1", "2", "3"]
