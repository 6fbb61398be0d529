"""Runs that are killed at random moments end as one that was left alone."""

import contextlib
import os
import random
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from flowing import command_of, descendants, processes_of_tests
from harness import TIMEOUT, wait_for
from serving import FULL_SIZE

KILLS = {"orchestrator": 34, "program": 33, "service": 33}
PROGRAM = r"""
    say() {
        curl -qsf "$OPENAI_BASE_URL/chat/completions" -H "authorization: Bearer $OPENAI_API_KEY" \
            -H 'content-type: application/json' -d "{\"messages\": [{\"content\": \"$TOOLJAIL_FLOW_RUN $1\"}]}"
    }
    say one
    tooljail call -- sh -c 'echo once >>left' &
    tooljail call -- sh -c 'echo once >>right; mv seed grown'
    wait $!
    say two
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


def start(flow, program, name):
    (flow.work / name).mkdir()
    (flow.work / name / "seed").write_text("seed")
    arguments = flow.arguments(program, "-C", name, name=name)
    return flow.start(*arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def files(flow, name):
    return {path.name: path.read_text() for path in (flow.work / name).iterdir()}


def kill_and_resume(flow, parrot, program, name, role, moment):
    """Returns whether the kill came in time."""
    owner = start(flow, program, name)
    hit = kill_at(owner, role, moment)
    status = owner.wait(TIMEOUT)
    bodies = [reply["result"]["body"] for reply in flow.records("reply", name) if "tokens" in reply]
    recorded = [prompt for prompt in (f"{name} one", f"{name} two") if any(prompt in body for body in bodies)]
    sent = Counter(list(parrot.heard))
    if status != 0 and flow.records("run", name):
        flow.cli("resume", name)
    elif status != 0:
        flow.run(program, "-C", name, name=name)
    assert files(flow, name) == files(flow, "calm"), name
    assert len(recorded) == len(bodies) and all(parrot.heard.count(prompt) == sent[prompt] for prompt in recorded), name
    assert len(flow.records("request", name)) == len(flow.records("reply", name)) == 4, name
    return hit


def test_runs_killed_at_random_end_as_an_undisturbed_one(flow, parrot):
    program, before = flow.script(PROGRAM), processes_of_tests()
    began = time.monotonic()
    assert start(flow, program, "calm").wait(TIMEOUT) == 0
    calm_span = time.monotonic() - began
    assert files(flow, "calm") == {"left": "once\n", "right": "once\n", "grown": "seed"}

    def hunt(role):
        """The machine's pace changes. A kill that comes too late does not count, and brings the next ones forward."""
        chance, span, hits, tries = random.Random(role), calm_span, 0, 0
        while hits < (KILLS[role] if FULL_SIZE else 3):
            tries += 1
            hit = kill_and_resume(flow, parrot, program, f"{role}{tries}", role, chance.random() * span)
            hits += hit
            span *= 1.04 if hit else 0.75

    with ThreadPoolExecutor() as pool:
        list(pool.map(hunt, KILLS))
    flow.cli("verify")
    wait_for(lambda: processes_of_tests() <= before, "every process to end")
