"""Signals, survivors, and what is left when a call ends badly."""

import json
import os
import signal
import subprocess
import uuid
from pathlib import Path

import pytest
from harness import TIMEOUT, wait_for

pytestmark = pytest.mark.kernel


def processes_with(word):
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if word in (entry / "cmdline").read_text(errors="replace"):
                found.append(int(entry.name))
        except OSError:
            continue
    return found


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def start(jail, script, *options, **settings):
    """Starts SCRIPT, and returns once it has said that it is ready."""
    process = jail.start("run", *options, "--", "sh", "-c", script, **settings)
    assert process.stdout.readline() == "ready\n"
    return process


def test_killing_the_runner_leaves_nothing(jail):
    mark, mounts = uuid.uuid4().hex, Path("/proc/self/mountinfo").read_text()
    policy = jail.policy("workdir: {hide: [.env, secrets/]}")
    runner = start(jail, f"setsid sh -c 'sleep 100; : {mark}' & echo ready; sleep 100", *policy)
    (init,) = Path(f"/proc/{runner.pid}/task/{runner.pid}/children").read_text().split()
    assert int(init) in processes_with("tooljail-init")
    wait_for(lambda: len(processes_with(mark)) >= 3, "the second shell")
    assert os.listdir(jail.work) == []
    runner.kill()
    runner.wait()
    wait_for(lambda: not processes_with(mark) and int(init) not in processes_with("tooljail-init"), "the jail to die")
    assert os.listdir(jail.work) == []
    assert Path("/proc/self/mountinfo").read_text() == mounts


@pytest.mark.parametrize("trap", ["echo got; exit 0", "echo got"])
def test_sigterm_reaches_the_tool_and_cancels_the_call(jail, trap):
    record = jail.outside / "result"
    runner = start(jail, f"trap '{trap}' TERM; echo ready; while :; do sleep .1; done", "--result", record)
    runner.terminate()
    assert runner.stdout.read() == "got\n"
    assert runner.wait() == 143
    assert json.loads(record.read_text())["outcome"] == "canceled"


@pytest.mark.parametrize("name", ["INT", "QUIT", "USR1"])
def test_other_signals_are_the_tools_to_handle(jail, name):
    number = signal.Signals[f"SIG{name}"]
    script = f"trap 'exit 7' {name}; echo ready; while :; do sleep .1; done"
    runner = start(jail, script, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    runner.send_signal(number)
    assert runner.wait() == 7


def test_a_signal_that_the_caller_ignores_stays_ignored(jail):
    jail.prefix = ["nohup"]
    runner = start(jail, "echo ready; read -r line; echo $line", stdin=subprocess.PIPE)
    runner.send_signal(signal.SIGHUP)
    assert runner.communicate("alive\n")[0] == "alive\n" and runner.returncode == 0


def test_the_tool_is_suspended_with_the_runner(jail):
    mark = uuid.uuid4().hex
    runner = start(jail, f"echo ready; read -r line; : {mark}", stdin=subprocess.PIPE)
    runner.send_signal(signal.SIGTSTP)
    wait_for(lambda: [state_of(pid).upper() for pid in processes_with(mark)].count("T") == 2, "both to stop")
    runner.send_signal(signal.SIGCONT)
    runner.communicate("\n")
    assert runner.returncode == 0


def test_no_signal_to_the_process_group_leaves_the_jail(jail):
    """The canary shares a new session with the runner and nothing else, and is then killed by its id."""
    jail.prefix = ["sh", "-c", 'sleep 100 >/dev/null 2>&1 & "$@"; kill -KILL $!; wait $!; echo $? >&2', "sh"]
    done = jail.cli("run", "--json", "--", "sh", "-c", "kill -TERM 0", start_new_session=True)
    assert done.stderr.split()[-1] == "137"
    assert json.loads(done.stdout)["signal"] == 15


def test_the_call_ends_with_the_tool(jail):
    mark = uuid.uuid4().hex
    assert jail.sh(f"(sleep 100; touch late; : {mark}) & echo done").clean() == "done\n"
    wait_for(lambda: not processes_with(mark) + processes_with("tooljail-init\0"), "init to exit")
    assert os.listdir(jail.work) == []


def test_wall_time_ends_a_tool_that_resists(jail):
    script = 'setsid sleep 1000 & trap "" TERM; sleep 1000'
    result = jail.sh(script, options=["--timeout", "1s"])
    assert (result.status, result["outcome"], result["limit"]) == (124, "limit", "wall_time")
    assert result.refused == [("resource", "wall_time", "wall_time")]
    assert jail.cli("run", "--timeout", "1s", "--", "sh", "-c", script).returncode == 124


def test_wall_time_holds_while_nobody_reads_the_output(jail):
    mark = uuid.uuid4().hex
    runner = jail.start("run", "--timeout", "2s", "--", "sh", "-c", f"touch began; exec yes {mark}x")
    wait_for((jail.work / "began").exists, "the tool to start")
    wait_for(lambda: not processes_with(f"yes\0{mark}"), "the tool to be ended")
    assert runner.wait(TIMEOUT) == 124


def test_orphans_are_reaped(jail):
    script = (
        "(true & true & true &); for i in $(seq 500); do grep -qs ') Z' /proc/*/stat || exit 0; sleep .1; done; exit 1"
    )
    jail.sh(script).clean()


def test_init_cannot_be_killed_or_traced(jail):
    result = jail.sh("kill -KILL 1; kill -STOP 1; cat /proc/1/maps || ls /proc/1/root/ || echo alive")
    assert (result.status, result.out) == (0, "alive\n")


def test_init_takes_no_signal_on_account_of_the_caller(jail):
    jail.prefix = ["env", "--block-signal=USR1", "--ignore-signal=USR2"]
    masks = jail.run("grep", "-E", "^Sig(Blk|Ign)", "/proc/1/status").clean().split()[1::2]
    assert [int(mask, 16) for mask in masks] == [1 << signal.SIGCHLD - 1, 0]
