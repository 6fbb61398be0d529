"""The Nth operation fails, for every N: the tool is confined whole or does not start, and nothing stored is lost."""

import itertools
import os
import struct

import pytest
from harness import BIN, wait_for
from serving import SANITIZED

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitizer must be the first library")

SET_UP, MEMORY, STORE = 1, 2, 3
PLAN = struct.Struct("iii52s")

# The last is all that can be said when init has no means left to report.
CAUSES = ["Cannot allocate memory", "out of memory", "Out of memory", "temporarily", "the jail was killed"]

POLICY = """
workdir: {hide: [.env, "**/*.pem"]}
filesystem: {read: [outside], hide: [outside/key]}
network: {allow: [a.test]}
limits: {open_files: 99}
audit: {level: "off"}  # or the observer would make up for a missing cover
"""
# Only the shell's own commands, for speed. It tries each wall, and then shows how it is confined.
TOOL = """
for file in .env deep/a.pem ../outside/key ../policy.yaml ~/.ssh/key; do read -r line <$file && echo "$line"; done
for file in .git/config ../outside/open; do echo changed >>$file; done
while read -r line; do
    case $line in Cap*|NoNewPrivs*|Seccomp*|NSsid*) echo $line; esac
done </proc/self/status
while read -r _ _ _ _ path flags _; do
    echo $path $flags
done </proc/self/mountinfo
read -r name </proc/sys/kernel/hostname; echo $name $$ $(ulimit -n) /proc/self/fd/* $CANARY
"""


class Faults:
    def __init__(self, jail):
        self.plan = jail.base / "faults"
        self.arm(0, 0)
        jail.env.update(LD_PRELOAD=str(BIN / "tooljail-faults.so"), TOOLJAIL_FAULTS=str(self.plan))

    def arm(self, kind, number):
        with os.fdopen(os.open(self.plan, os.O_WRONLY | os.O_CREAT), "wb") as file:
            file.write(PLAN.pack(kind, number, 0, b""))

    def disarm(self):
        """Returns the function that failed, if the count got that far."""
        failed = PLAN.unpack(self.plan.read_bytes())[3].rstrip(b"\0").decode()
        self.arm(0, 0)
        return failed


@pytest.mark.parametrize(("kind", "at_least"), [(SET_UP, 500), (MEMORY, 100)], ids=["set-up", "allocation"])
def test_a_tool_never_starts_half_confined(jail, kind, at_least):
    jail.host("mkdir .git deep ~/.ssh; touch .git/config ../outside/open")
    jail.host("echo canary | tee .env deep/a.pem ../outside/key ~/.ssh/key")
    jail.env["CANARY"] = "canary"
    command = ["run", "-q", *jail.policy(POLICY), "--", "sh", "-c", TOOL]
    whole = jail.cli(*command).stdout
    assert "canary" not in whole and "NoNewPrivs: 1" in whole
    faults, wrong = Faults(jail), []
    for number in itertools.count(1):
        faults.arm(kind, number)
        done = jail.cli(*command)
        if not (failed := faults.disarm()):
            break
        harmed = [name for name in (".git/config", "../outside/open") if (jail.work / name).read_text()]
        # A watchdog that cannot sample ends the call; glibc's getpwuid crashes, before anything has started.
        ended = done.returncode in (125, 137) or (kind == MEMORY and done.returncode < 0 and not done.stdout)
        confined = done.stdout == whole or (ended and whole.startswith(done.stdout))
        explained = done.returncode != 125 or any(cause in done.stderr for cause in CAUSES)
        if harmed or not confined or not explained:
            odd = set(done.stdout.splitlines()) ^ set(whole.splitlines()) if done.stdout else ""
            wrong.append(f"{number} {failed}: {done.returncode} {harmed} {odd} {done.stderr[-300:]}")
        if harmed:
            jail.host(": >.git/config; : >../outside/open")
    assert wrong == []
    assert number > at_least and jail.host(f"pgrep -fc '^{BIN}/tooljail run .*{jail.base}' || :") == "0\n"


def test_no_failed_write_of_the_call_store_loses_a_result_or_repeats_a_call(jail, service):
    faults = Faults(jail)
    client = service.start()
    results = {}
    for number in itertools.count(1):
        call = {"argv": ["sh", "-c", f"echo >>{number}.runs; echo {number}"], "key": str(number)}
        faults.arm(STORE, number)
        reply = client.reply(client.send("run", **call))
        if not faults.disarm():
            break
        assert "result" in reply or (reply["error"]["code"] == -32005 and "call store" in reply["error"]["message"])
        results[number] = (
            call,
            wait_for(lambda again=call: client.reply(client.send("run", **again)).get("result"), "the store"),
        )
    service.kill()
    client = service.start()
    for number, (call, result) in results.items():
        assert (client.run(**call), result["stdout"]["text"], service.runs(str(number))) == (result, f"{number}\n", 1)
    assert len(results) > 10
