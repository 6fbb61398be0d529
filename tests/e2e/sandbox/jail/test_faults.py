"""The Nth operation fails, for every N: the tool is confined whole or does not start, and nothing stored is lost."""

import contextlib
import itertools
import os
import shutil
import sqlite3
import struct

import pytest
from flowing import REFUSED, SUSPENDED, processes_of_tests
from harness import BIN, wait_for
from serving import SANITIZED, replayed

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitizer must be the first library")

SET_UP, MEMORY, STORE, LEDGER = 1, 2, 3, 4
PLAN = struct.Struct("iii52s")

# The last is all that can be said when init has no means left to report.
CAUSES = ["Cannot allocate memory", "out of memory", "Out of memory", "temporarily", "the jail was killed"]

POLICY = """
workdir: {hide: [.env, "**/*.pem"]}
filesystem: {read: [outside], hide: [outside/key]}
network: {allow: [a.test]}
limits: {open_files: 99}
audit: {level: "off"}  # or the observer would make up for a missing mask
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


@pytest.mark.long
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
    wait_for(lambda: jail.host("pgrep -fc '^tooljail-init ' || :") == "0\n", "every init to exit")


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
        assert (result["stdout"]["text"], service.runs(str(number))) == (f"{number}\n", 1)
        assert client.run(**call) == replayed(result | {"notices": []})
    assert len(results) > 10


# The shell asks the model itself, for speed. Each answer that it gets is a line of its output.
AGENT = r"""
address=${OPENAI_BASE_URL#http://} body='{"messages": [{"content": "hi"}]}'
address=${address%%/*}
exec 3<>/dev/tcp/${address/://}
printf 'POST /openai/v1/chat/completions HTTP/1.0\nx-api-key: %s\ncontent-length: %s\n\n%s' \
    $OPENAI_API_KEY ${#body} "$body" >&3
read -r _ status _ <&3
echo model $status
tooljail call -- sh -c 'echo once >>first; echo called'
tooljail call -p careful -- sh -c 'echo once >>second; echo approved'
"""


class Agent:
    """A run of three steps, of which the last waits for a yes. It can be put back as it was."""

    def __init__(self, flow, parrot):
        self.flow, self.parrot, self.copy = flow, parrot, flow.jail.base / "copy"
        flow.policy("careful", "{approval: ask, workdir: {mode: staged, commit: on-success}}")
        (flow.outside / "reply").write_text("replaced\n")
        self.commands = {
            "run": flow.arguments(["bash", *flow.script(AGENT)[1:]]),
            "approve": ["approve", "r"],
            "fork": ["fork", "r", "--id", "f", "-C", self.copy, "--step", "3", "--output", flow.outside / "reply"],
        }

    def save(self):
        for place in (self.flow.jail.home, self.flow.work):
            shutil.copytree(place, f"{place}.saved", symlinks=True)

    def restore(self):
        self.parrot.heard.clear()
        shutil.rmtree(self.copy, ignore_errors=True)
        for place in (self.flow.jail.home, self.flow.work):
            for entry in place.iterdir():
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            shutil.copytree(f"{place}.saved", place, symlinks=True, dirs_exist_ok=True)

    def records(self, run):
        """There are none before the table is made."""
        with contextlib.suppress(sqlite3.OperationalError):
            return self.flow.records(run=run)
        return []

    def effects(self):
        files = [*self.flow.work.glob("*"), *self.copy.glob("*")]
        return {f"{file.parent.name}/{file.name}": file.read_text() for file in files}

    def course(self, run):
        """What a disturbed run has in common with a calm one."""
        records = self.records(run)
        steps = [(each["kind"], each["step"]) for each in records if "step" in each]
        return steps, records[-1].get("state"), self.effects()


@pytest.mark.long
@pytest.mark.once
@pytest.mark.parametrize("phase", ["run", "approve", "fork"])
def test_no_failed_write_of_the_ledger_loses_a_step_or_repeats_an_effect(flow, parrot, phase):
    agent, faults, before = Agent(flow, parrot), Faults(flow.jail), processes_of_tests()
    for earlier in itertools.takewhile(phase.__ne__, agent.commands):
        flow.cli(*agent.commands[earlier], status=None)
    agent.save()
    command, run, status = agent.commands[phase], "f" if phase == "fork" else "r", SUSPENDED if phase == "run" else 0
    calm = flow.cli(*command, status=status).stdout, agent.course(run)
    assert calm[0].startswith("model 200\ncalled\n") and set(agent.effects().values()) == {"once\n"}
    for number in itertools.count(1):
        agent.restore()
        faults.arm(LEDGER, number)
        done = flow.cli(*command, status=None)
        if not (failed := faults.disarm()):
            break
        left, heard = agent.records(run), len(parrot.heard)
        kinds = [each["kind"] for each in left]
        where = f"{number} {failed}: {kinds} {done.stderr}"
        assert calm[0].startswith(done.stdout) and done.stdout.count("\n") <= kinds.count("reply"), where
        assert heard <= kinds.count("request") and (kinds or not agent.copy.exists()), where
        assert "work/first" not in agent.effects() or len(flow.records("request")) > 1, where
        assert "work/second" not in agent.effects() or flow.records("decision"), where
        # A checkpoint may fail unnoticed: its records stay in the write-ahead log.
        if done.returncode != status:
            causes = (
                ["disk is full", "No space left"]
                if failed == "pwrite64" or "the key" in done.stderr
                else ["disk I/O error"]
            )
            assert done.returncode == REFUSED and f"the ledger {flow.ledger}: " in done.stderr, where
            assert any(cause in done.stderr for cause in causes) and "see that its disk has" in done.stderr, where
            done = flow.cli(*(["resume", run] if f"resume {run}" in done.stderr else command), status=status)
        assert (done.stdout, agent.course(run)) == calm and agent.records(run)[: len(left)] == left, where
        assert len(parrot.heard) == heard or "reply" not in kinds, where
        flow.cli("verify")
    assert number > 30
    wait_for(lambda: processes_of_tests() <= before, "every process to end")
