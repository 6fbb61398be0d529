"""No watched call fails for a signal, and being traced for that changes nothing else."""

import os
import platform
import shutil
import signal
import subprocess

import pytest
from harness import BIN, wait_for

PROBE = BIN / "tooljail-signals"
resumes = pytest.mark.skipif(platform.machine() != "x86_64", reason="elsewhere an ignored signal cuts a call short")


def probe(jail, *words, policy=None):
    return jail.run(PROBE, *words, options=["--read", BIN], policy=policy)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.mark.parametrize(
    ("calls", "policy"),
    [
        pytest.param(100_000, "audit: {level: full}", marks=pytest.mark.heavy),
        (10_000, "audit: {level: writes}"),
        (10_000, "audit: {level: 'off'}"),
        (10_000, "seed: 1"),
    ],
)
def test_no_call_fails_under_a_timer_and_sigchld(jail, calls, policy):
    result = probe(jail, "storm", calls, policy=policy)
    assert result.out == "0 failures, signals\n"
    assert result.refused == [("syscall", "pivot_root", "pivot_root")]


def test_without_the_tracer_calls_do_fail(jail):
    jail.program = BIN / "tooljail-weakened"
    jail.env["TOOLJAIL_WITHOUT"] = "tracer"
    lines = probe(jail, "storm", 10_000).out.splitlines()
    # A connect can be interrupted outside too.
    assert {line for line in lines if line.endswith(": EINTR")} - {"connect: EINTR"}


def test_a_background_job_that_catches_sigttou_cannot_change_its_terminal(jail):
    assert probe(jail, "terminal").clean() == jail.host(f"{PROBE} terminal") == "EINTR\n"


@resumes
@pytest.mark.kernel
def test_sigcont_ends_no_other_threads_wait(jail):
    assert probe(jail, "continue").clean() == "ok in time\n"


@pytest.mark.kernel
def test_deferred_signals_keep_their_values_and_order(jail):
    assert probe(jail, "queue").clean() == "0 failures, 0 out of order\n"


def test_an_exec_from_a_second_thread_leaves_no_signal_blocked(jail):
    result = jail.sh(f"for i in $(seq 20); do {PROBE} exec; done", options=["--read", BIN])
    assert result.clean() == "SigBlk:\t0000000000000000\n" * 20


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("call", "level"), [("open", "full"), ("open", "off"), ("connect", "full"), ("sendmsg", "full"), ("recv", "full")]
)
def test_an_alarm_ends_a_call_that_blocks(jail, call, level):
    assert probe(jail, "alarm", call, policy=f"audit: {{level: '{level}'}}").clean() == "EINTR after 1\n"


@resumes
@pytest.mark.parametrize("call", ["epoll_wait", "sigtimedwait", "semtimedop"])
def test_an_alarm_ends_a_wait_that_was_resumed(jail, call):
    assert probe(jail, "alarm", call).clean() == "EINTR after 1\n"


@resumes
@pytest.mark.kernel
@pytest.mark.parametrize("call", ["epoll_wait", "sigtimedwait", "semtimedop", "recv", "sendmsg", "connect"])
def test_ignored_signals_neither_end_a_wait_nor_put_its_timeout_off(jail, call):
    assert probe(jail, "ignore", call).clean() == f"{'ok' if call == 'epoll_wait' else 'EAGAIN'} in time\n"


@resumes
@pytest.mark.kernel
@pytest.mark.parametrize("call", ["write-all", "writev-all", "sendmsg-all", "recv-all"])
def test_ignored_signals_cut_no_transfer_short(jail, call):
    assert probe(jail, "ignore", call).clean() == "1048576 intact\n"


@pytest.fixture
def tree(jail):
    jail.host("for d in $(seq 20); do mkdir p$d; touch p$d/a.txt p$d/b.txt p$d/c.txt; done")


@pytest.mark.usefixtures("tree")
def test_a_shell_loop_with_background_jobs_skips_no_file(jail):
    loop = "top=$PWD; for d in p*; do cd $top/$d; for f in *.txt; do cp $f $f.bak & done; done; wait"
    for _ in range(40):
        result = jail.sh(loop)
        copies = list(jail.work.glob("*/*.bak"))
        assert (result.clean(), result.err, len(copies)) == ("", "", 60)
        for copy in copies:
            copy.unlink()


PYTHON = """
import os, signal
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
found = 0
for _ in range(50):
    for directory, _, files in os.walk("."):
        found += len(files)
        os.utime(directory)
signal.setitimer(signal.ITIMER_REAL, 0)
print(found)
"""
PERL = """
$SIG{CHLD} = sub {};
for (1..50) {
    for $directory (<p*>) {
        fork or exit if $directory =~ /1$/;
        opendir(D, $directory) or die $!;
        for (grep /txt/, readdir D) { open(F, ">", "$directory/$_") or die $!; $found++ }
    }
}
print "$found\\n";
"""
RUBY = """
trap("CHLD") {}
found = 0
50.times do
  5.times { spawn("true") }
  Dir.glob("*/*.txt") { |file| File.write(file, "x"); File.chmod(0644, file); found += 1 }
end
Process.waitall
puts found
"""


@pytest.mark.usefixtures("tree")
@pytest.mark.parametrize("level", ["full", "writes"])
@pytest.mark.parametrize(
    "command",
    [
        pytest.param(["python3", "-c", PYTHON], id="python"),
        pytest.param(["perl", "-e", PERL], id="perl", marks=needs("perl")),
        pytest.param(["ruby", "-e", RUBY], id="ruby", marks=needs("ruby")),
    ],
)
def test_a_script_with_a_handler_walks_the_whole_tree(jail, command, level):
    assert jail.run(*command, options=["--audit", level]).clean() == "3000\n"


@needs("strace")
@pytest.mark.kernel
def test_strace_follows_forks(jail):
    jail.run("strace", "-f", "-e", "trace=mkdir,mkdirat", "-o", "trace", "sh", "-c", "mkdir a; mkdir b & wait").clean()
    assert (jail.work / "trace").read_text().count("mkdir") == 2


THREADS = """
import ctypes, select, subprocess, threading, os
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1))  # PR_SET_PTRACER_ANY, for Yama
for _ in range(3):
    threading.Thread(target=select.epoll().poll, daemon=True).start()
subprocess.run(["gdb", "-q", "-nx", "-batch", "--readnever", "-p", str(os.getpid()), "-ex", "info threads"])
print("went on")
"""


@needs("gdb")
def test_gdb_attaches_to_every_thread(jail):
    lines = jail.python(THREADS).out.splitlines()
    assert sum("(LWP " in line and "Thread" in line for line in lines) == 4 and lines[-1] == "went on", lines


@needs("gcc")
def test_leaksanitizer_finds_a_leak(jail):
    (jail.work / "leak.c").write_text(
        "#include <stdlib.h>\nint main(void) { for (int i = 0; i < 9; i++) if (!malloc(7)) return 1; }"
    )
    jail.host("gcc -fsanitize=leak leak.c")
    report = jail.sh("./a.out 2>&1 | grep -c 'Direct leak'")
    assert report.out == "1\n"


def test_a_policy_can_still_deny_ptrace_and_timed_waits(jail):
    calls = ["ptrace 0", "ptrace 16 2", "epoll_pwait -1 0 1 5"]
    script = "; ".join(f"{BIN}/tooljail-syscall {call}" for call in calls)
    result = jail.sh(script, options=["--read", BIN], policy="syscalls: {deny: [ptrace, epoll_pwait]}")
    assert result.out.split() == ["EPERM"] * 3
    assert {v["rule"] for v in result["violations"]} == {"syscalls.deny"}


@pytest.mark.kernel
def test_the_tool_sees_no_tracer_and_gains_nothing_over_init(jail):
    script = f"kill -STOP 1; {BIN}/tooljail-syscall ptrace 16 1; grep -h '^TracerPid' /proc/self/status"
    result = jail.sh(f"{script}; sleep 0.1; grep -c '^State:.[Tt]' /proc/1/status", options=["--read", BIN])
    assert result.out.splitlines() == ["EPERM", "TracerPid:\t0", "0"]


@pytest.mark.kernel
def test_a_shell_stops_and_continues_a_job(jail):
    script = "set -m; sh -c 'kill -STOP $$; echo continued; exit 7'; echo $?; fg >/dev/null; echo $?"
    assert jail.run("bash", "-c", script).out.split() == ["147", "continued", "7"]


def states(pid):
    """Of each thread of each descendant of PID but its own children, of which init is one."""
    rows = [line.split() for line in subprocess.check_output(["ps", "-eLo", "pid=,ppid=,s="], text=True).splitlines()]
    children = {own for own, parent, _ in rows if parent == str(pid)}
    return [state for _, parent, state in rows if parent in children]


def test_every_thread_is_suspended_with_the_runner(jail):
    source = "import threading, time; threading.Thread(target=time.sleep, args=[99], daemon=True).start(); input('>')"
    runner = jail.start("run", "--", "python3", "-c", source, stdin=subprocess.PIPE)
    assert runner.stdout.read(1) == ">"
    runner.send_signal(signal.SIGTSTP)
    os.waitpid(runner.pid, os.WUNTRACED)
    wait_for(lambda: states(runner.pid) == ["t", "t"], "both threads to stop")
    runner.send_signal(signal.SIGCONT)
    runner.communicate("\n")
    assert runner.returncode == 0


@pytest.mark.parametrize(
    "prefix",
    [
        [BIN / "tooljail-syscall", "block", "ptrace"],
        pytest.param(["strace", "-f", "-e", "trace=none", "-o", "/dev/null"], marks=needs("strace")),
    ],
    ids=["forbidden", "taken"],
)
def test_without_ptrace_less_is_watched_and_nothing_fails(jail, prefix):
    jail.prefix = ["env", "ASAN_OPTIONS=detect_leaks=0", *prefix]
    result = jail.python(PYTHON.replace("range(50)", "range(2000)"))
    assert (result.clean(), result["enforcement"]["audit"]) == ("0\n", "no-ptrace")
    required = jail.run("true", policy="require: [audit]")
    assert required.status == 125 and "cannot be traced" in required["error"]


def test_without_ptrace_the_walls_hold(jail):
    jail.prefix = ["env", "ASAN_OPTIONS=detect_leaks=0", BIN / "tooljail-syscall", "block", "ptrace"]
    jail.host(f"echo canary >{jail.outside}/file; echo canary >hidden; echo canary >protected")
    script = f"cat {jail.outside}/file hidden; echo x >protected; {BIN}/tooljail-syscall bpf -1 0 0; touch free absent"
    policy = "workdir: {hide: [hidden], protect: [protected, absent]}"
    result = jail.sh(script, options=["--read", BIN], policy=policy)
    assert (result.out, result["enforcement"]["audit"]) == ("EPERM\n", "no-ptrace")
    assert (jail.work / "protected").read_text() == "canary\n" and (jail.work / "free").exists()
    assert [target for _, _, target in result.refused] == ["bpf", str(jail.work / "absent")]
