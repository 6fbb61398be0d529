"""The service under kill -9 and under load."""

import collections
import contextlib
import os
import random
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import wait_for
from serving import FULL_SIZE, NOT_FOUND, SANITIZED, gated, replayed, sh


def survivors(service):
    """Supervisors have the service's command line, inits their own, and tools work in its root."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            command = (process / "cmdline").read_bytes()
            ours = bytes(service.root) in command or command.startswith(b"tooljail-init\0")
            if ours or (process / "cwd").readlink().is_relative_to(service.root):
                found.append(int(process.name))
    return found


def kill_supervisors(service):
    """And the processes that commit or discard."""
    for pid in service.supervisors():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("victim", ["service", "supervisor"])
def test_a_killed_call_is_interrupted_and_its_jail_is_gone(service, victim):
    client = service.start("--jobs", "1")
    call = sh("touch /usr/x; echo >>a.runs; sleep 600", key="k")
    client.send("run", **call)
    service.await_runs("a")
    wait_for(lambda: service.log()[0]["events"], "the violation to be stored")
    assert len(survivors(service)) >= 4
    if victim == "service":
        client.send("run", argv=["true"], key="queued")
        client.ask("stats")
        service.kill()
        wait_for(lambda: not survivors(service), "the jail to die")
        client = service.start()
    else:
        kill_supervisors(service)
        wait_for(lambda: survivors(service) == [service.process.pid], "the jail to die")
    result = client.run(**call)
    assert (result["outcome"], result.refused) == ("interrupted", [("filesystem", "write", "/usr/x")])
    assert victim in result["error"] and service.runs("a") == 1
    assert client.refusal("get", key="queued")[0] == NOT_FOUND


@pytest.mark.parametrize(
    ("more", "runs_again"),
    [("", True), ("network: {allow: [x.test]}", False), ("home: ~/kept", False), ("filesystem: {write: ~}", False)],
)
def test_only_a_call_without_effects_runs_again(service, more, runs_again):
    service.policy("workdir: {mode: read}\n" + more)
    service.start().send("run", **gated("a", key="k"))
    wait_for(service.supervisors, "the call to start")
    service.kill()
    service.release("a")
    outcome = service.start().ask("wait", key="k")["result"]["outcome"]
    attempts = [call["result"]["outcome"] for call in service.log()]
    assert (outcome, attempts) == (("exited", ["interrupted", "exited"]) if runs_again else ("interrupted", [outcome]))


def test_attempts_are_bounded(service):
    client = service.start()
    call = gated("a", key="k", policy="readonly")
    number = client.send("run", **call, events=True)
    for _ in range(3):
        while client.read()["params"]["type"] != "start":
            pass
        kill_supervisors(service)
    assert client.result(number)["outcome"] == "interrupted" and len(service.log()) == 3
    service.release("a")
    assert client.run(**call).out == "a\n"


def crash_round(service, chance, calls, longest):
    """Sends CALLS, kills something at a random moment, and returns the results that had come by then."""
    client = service.connect()
    numbers = {client.send("run", **call): call["key"] for call in calls}
    time.sleep(chance.uniform(0, longest))
    victim = chance.choice(["service", "supervisor", "client"])
    if victim == "service":
        service.kill()
        service.start().close()
    elif victim == "supervisor":
        kill_supervisors(service)
    acknowledged = {}
    with contextlib.suppress(ConnectionError):
        for _ in numbers if victim != "client" else ():
            reply = client.read()
            acknowledged[numbers[reply["id"]]] = reply["result"]
    client.close()
    return acknowledged


def crash_rounds(service, rounds, script, longest):
    """Returns each key's result, once it has seen that none was lost or changed, and that no process is left."""
    chance, results = random.Random(3), {}
    service.start()
    for turn in range(rounds):
        calls = [sh(script.format(key=key), key=key) for key in (f"{turn}a", f"{turn}b", f"{turn}c")]
        acknowledged = crash_round(service, chance, calls, longest)
        with contextlib.closing(service.connect()) as client:
            for call in calls:
                answer, stored = client.run(**call), client.ask("get", key=call["key"])["result"]
                assert answer in (stored, replayed(stored))
                results[call["key"]] = stored
        assert acknowledged == {key: results[key] for key in acknowledged}
    service.kill()
    wait_for(lambda: not survivors(service), "every process to die")
    client = service.start()
    assert {key: client.ask("get", key=key)["result"] for key in results} == results
    return results


def test_no_keyed_call_takes_effect_twice(service):
    results = crash_rounds(service, 200 if FULL_SIZE else 15, "echo {key} >>effects; sleep 0.01", 0.04)
    effects = collections.Counter((service.root / "effects").read_text().split())
    outcomes = {result["outcome"] for result in results.values()}
    assert set(effects.values()) == {1} and outcomes <= {"exited", "interrupted"}
    assert {key for key, result in results.items() if result["outcome"] == "exited"} <= effects.keys()


def test_a_keyed_staged_call_changes_the_workdir_exactly_once(service):
    service.policy("workdir: {mode: staged}")
    script = "echo >>{key}.first; echo >>{key}.second"
    results = crash_rounds(service, 60 if FULL_SIZE else 10, script, 0.08)
    assert {(result["outcome"], result["changes"]["state"]) for result in results.values()} == {("exited", "committed")}
    expected = {f"{key}.{part}": "\n" for key in results for part in ("first", "second")}
    assert {path.name: path.read_text() for path in service.root.iterdir()} == expected
    changes = service.jail.cli("changes", "--state", service.state)
    assert changes.returncode == 0 and "pending" not in changes.stdout


def resident_kib(service):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{service.process.pid}/status").read_text())[1])


@pytest.mark.long
def test_many_calls_leave_descriptors_and_memory_flat(service):
    service.policy("extends: none")
    clients = [service.start(), *(service.connect() for _ in range(63))]

    def load(count):
        def drive(index):
            for word in map(str, range(index, count, len(clients))):
                assert clients[index].run(argv=["echo", word]).out == word + "\n"

        with ThreadPoolExecutor(len(clients)) as pool:
            list(pool.map(drive, range(len(clients))))
        # A second answer to any call would have come before this one.
        assert all(client.ask("stats") and not client.replies for client in clients)
        return service.descriptors(), resident_kib(service)

    first, second = (2000, 8000) if FULL_SIZE else (64, 128)
    before, after = load(first), load(second)
    assert clients[0].ask("stats")["outcomes"] == {"exited": first + second}
    assert after[0] == before[0]
    if not SANITIZED:
        assert after[1] < min(32 << 10, before[1] + 1024)
