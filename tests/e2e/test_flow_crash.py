"""Runs that are killed at random moments end as one that was left alone."""

import contextlib
import os
import random
import signal
import subprocess
import time
from collections import Counter

from flowing import command_of, descendants, processes_of_tests
from harness import PATIENCE, wait_for
from serving import FULL_SIZE

RUNS = 100 if FULL_SIZE else 9
PROGRAM = r"""
    say() {
        curl -qsf "$OPENAI_BASE_URL/chat/completions" -H "authorization: Bearer $OPENAI_API_KEY" \
            -H 'content-type: application/json' -d "{\"messages\": [{\"content\": \"$TOOLJAIL_FLOW_RUN $1\"}]}"
    }
    say one
    tooljail call -- sh -c 'echo once >>left' &
    tooljail call -- sh -c 'echo once >>right'
    wait $!
    say two
    tooljail call -- sh -c 'cat left right >>both; rm left'
"""


def victim_of(owner, role):
    if role == "orchestrator":
        return owner.pid
    word = "serve" if role == "service" else "-e"
    return next((pid for pid in descendants(owner.pid) if command_of(pid)[1:2] == [word]), None)


def kill_at(owner, role, moment):
    """At MOMENT, or when the victim is first there. Returns whether it was killed."""
    time.sleep(moment)
    while owner.poll() is None:
        if pid := victim_of(owner, role):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
                return True
        time.sleep(0.001)
    return False


def test_runs_killed_at_random_end_as_an_undisturbed_one(flow, parrot):
    chance, program, before = random.Random(7), flow.script(PROGRAM), processes_of_tests()

    def start(name):
        (flow.work / name).mkdir()
        arguments = flow.arguments(program, "-C", name, name=name)
        return flow.start(*arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def files(name):
        return {path.name: path.read_text() for path in (flow.work / name).iterdir()}

    began = time.monotonic()
    assert start("calm").wait(PATIENCE) == 0
    span = time.monotonic() - began
    assert files("calm") == {"right": "once\n", "both": "once\nonce\n"}

    killed, number = Counter(), 0
    while killed.total() < RUNS:
        name, role = f"r{number}", ["orchestrator", "program", "service"][killed.total() % 3]
        number += 1
        owner = start(name)
        hit = kill_at(owner, role, chance.uniform(0, span))
        status = owner.wait(PATIENCE)
        # The machine's pace changes. A kill that came too late does not count, and brings the next ones forward.
        killed[role] += hit
        span *= 1.02 if hit else 0.8
        recorded = {r["result"]["body"].split("#")[0].split()[-1] for r in flow.records("reply", name) if "tokens" in r}
        sent = Counter(parrot.heard)
        if status != 0 and flow.records("run", name):
            flow.cli("resume", name)
        elif status != 0:
            flow.run(program, "-C", name, name=name)
        assert files(name) == files("calm"), (name, role)
        assert all(parrot.heard.count(f"{name} {it}") == sent[f"{name} {it}"] for it in recorded), (name, role)
        assert len(flow.records("request", name)) == len(flow.records("reply", name)) == 5, (name, role)
    flow.cli("verify")
    wait_for(lambda: processes_of_tests() <= before, "every process to end")
