"""The gateway as a process: when it starts, what it is left with, and how it and its supervisor end."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BIN, TIMEOUT, wait_for
from servers import allow, curl


def status(pid):
    return dict(line.split(":\t", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines() if ":\t" in line)


def is_running(pid):
    try:
        return not status(pid)["State"].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return False


def gateway_beneath(parent):
    return int(subprocess.check_output(["pgrep", "-P", str(parent), "-x", "tooljail-gatewa"]))


@pytest.fixture
def call(jail, serve):
    """A call that has used its gateway, and uses it again after a line on stdin."""
    serve(port=80)
    jail.env["SECRET"] = "canary"
    script = "trap '' INT; curl -qs a.test >first; touch ready; read line; curl -qs a.test"
    with open(jail.outside / "stray", "w") as stray:
        settings = {"stdin": subprocess.PIPE, "pass_fds": [stray.fileno()], "start_new_session": True}
        runner = jail.start("run", "--json", *allow("a.test"), "--", "sh", "-c", script, **settings)
    wait_for((jail.work / "ready").exists, "the first request")
    runner.gateway = gateway_beneath(runner.pid)
    runner.resolver = gateway_beneath(runner.gateway)
    return runner


def finish(runner):
    return json.loads(runner.communicate("\n", timeout=TIMEOUT)[0])


def test_it_is_confined_and_has_nothing_of_the_callers(call):
    assert int(status(call.gateway)["Seccomp_filters"]) == int(status(call.pid)["Seccomp_filters"]) + 1
    for pid in (call.gateway, call.resolver):
        assert (status(pid)["NoNewPrivs"], int(status(pid)["CapPrm"], 16)) == ("1", 0)
        assert Path(f"/proc/{pid}/environ").read_bytes() == b"" and os.readlink(f"/proc/{pid}/cwd") == "/"
        files = {os.path.realpath(fd) for fd in Path(f"/proc/{pid}/fd").iterdir()}
        assert {file for file in files if not file.startswith("/proc/")} == {"/dev/null"}
    assert sorted(os.listdir(f"/proc/{call.resolver}/fd")) == ["0", "1", "2", "3"]
    assert finish(call)["stdout"]["text"] == "hello\n"
    assert not os.path.exists(f"/proc/{call.gateway}") and not os.path.exists(f"/proc/{call.resolver}")


def test_a_syn_that_it_reads_when_the_connection_is_over_begins_no_other(jail):
    """The gateway falls behind, with the SYNs for a server of the tool's between a SYN and its retransmission."""
    source = """import select, socket, sys
socket.gethostbyname("a.test"); open("ready", "w"); sys.stdin.readline()
s = socket.socket(); s.setblocking(False); s.connect_ex(("127.0.0.1", 7000))
for _ in range(50): socket.socket().connect_ex(("127.0.0.1", 9))
select.select([], [s], [], 1.2); open("waited", "w"); select.select([], [s], [])"""
    log = jail.outside / "events"
    runner = jail.start(
        "run", "--log", log, *allow("a.test", "localhost:7000"), "--", "python3", "-c", source, stdin=subprocess.PIPE
    )
    wait_for((jail.work / "ready").exists, "the lookup")
    os.kill(gateway := gateway_beneath(runner.pid), signal.SIGSTOP)
    print(file=runner.stdin, flush=True)
    wait_for((jail.work / "waited").exists, "the tool's kernel to send its SYN again")
    os.kill(gateway, signal.SIGCONT)
    runner.communicate(timeout=TIMEOUT)
    events = [json.loads(line) for line in log.read_text().splitlines()]
    assert [event["target"] for event in events if event["type"] == "connection"] == ["127.0.0.1:7000"]


def test_ctrl_c_is_not_for_it(call):
    os.killpg(call.pid, signal.SIGINT)
    assert finish(call)["stdout"]["text"] == "hello\n"


def test_it_dies_with_its_supervisor_even_if_it_does_not_cooperate(call):
    os.kill(call.gateway, signal.SIGSTOP)
    os.kill(call.resolver, signal.SIGSTOP)
    call.kill()
    wait_for(lambda: not is_running(call.gateway) and not is_running(call.resolver), "the gateway to die")


@pytest.mark.parametrize("victim, cause", [("gateway", "gateway died of signal 9"), ("resolver", "resolver")])
def test_its_death_ends_the_call(call, victim, cause):
    os.kill(getattr(call, victim), signal.SIGKILL)
    assert call.wait(TIMEOUT) == 125
    assert cause in json.dumps(json.loads(call.stdout.read())["error"])


def install_stand_in(jail, source):
    """Makes JAIL use a copy of tooljail, whose gateway is this Python program."""
    jail.program = shutil.copy(BIN / "tooljail", jail.outside)
    shutil.copy(BIN / "tooljail-init", jail.outside)
    gateway = jail.outside / "tooljail-gateway"
    gateway.write_text(f"#!/usr/bin/python3\nimport os, struct, time\nwhile os.read(3, 999)[0] != 8: pass\n{source}\n")
    gateway.chmod(0o755)


def test_it_starts_on_the_first_packet_and_not_before(jail):
    started = jail.outside / "started"
    install_stand_in(jail, f"open('{started}', 'w')")
    jail.run("true", options=allow("a.test", "*.b.test")).clean()
    assert not started.exists()
    assert curl(jail, "a.test").status == 125 and started.exists()


@pytest.mark.parametrize("report", ["b'short'", "bytes(5000)", "b'\\xff' * 1048"])
def test_a_malformed_report_ends_the_call(jail, report):
    install_stand_in(jail, f"os.write(3, {report}); time.sleep(100)")
    result = curl(jail, "a.test")
    assert result.status == 125 and "the gateway sent a report" in json.dumps(result["error"])


def test_a_question_with_a_place_out_of_range_ends_the_call(jail):
    install_stand_in(jail, "os.write(3, struct.pack('4Q', 5, 0, 0, 32).ljust(1048, b'x')); time.sleep(100)")
    result = curl(jail, "a.test")
    assert result.status == 125 and "a question out of turn" in result["error"]


def test_a_report_of_endless_control_characters_is_cut_and_escaped(jail):
    install_stand_in(jail, "for kind in 0, 1, 3: os.write(3, struct.pack('Q', kind).ljust(1048, b'\\x1b'))")
    done = jail.cli("run", "--log", jail.outside / "log", "--", "curl", "-qs", "a.test")
    assert done.returncode == 125 and "\\x1b" in done.stderr
    assert "\x1b" not in done.stderr + (jail.outside / "log").read_text()
