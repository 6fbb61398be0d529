"""What a call in a session costs, what an idle session holds, and whether a busy one grows."""

import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from .bubblewrap import BASELINE, plain_bubblewrap
from .processes import cpu_nanoseconds, own_processes, pss_mib
from .sampling import interleave, milliseconds, print_times, program, verdict
from .service import Client, running_service

RUN_TARGET = 0.6
SOCKET_TARGET = 0.4
IDLE_SESSIONS = 1000
IDLE_TARGET_MIB = 2
SETTLE_SECONDS = 3
CALLS = 10_000
WARM_UP_CALLS = 1000
GROWTH_TARGET_KIB = 100
# They leave files, output, a process for a moment, and refusals; one is not found, and one is ended.
MIXED_COMMANDS = [
    ["true"],
    ["sh", "-c", "echo $$ > /tmp/f$$; rm /tmp/f$$; echo x > out; seq 2000"],
    ["sh", "-c", "cat ~/.ssh/key$$; echo x > /usr/f$$"],
    ["sh", "-c", "(sleep 0.01; cat ~/.ssh/late$$) >/dev/null 2>&1 &"],
    ["no-such-command"],
    ["sh", "-c", "kill -9 $$"],
]


def in_session(name: str, *command: str) -> list[str]:
    return [program("tooljail"), "run", "--session", name, "--", *command]


def listed() -> list[dict[str, object]]:
    lines = subprocess.check_output(["tooljail", "session", "list", "--json"], text=True).splitlines()
    return [json.loads(line) for line in lines]


@contextmanager
def stopping_all() -> Iterator[None]:
    try:
        yield
    finally:
        for session in listed():
            subprocess.run(["tooljail", "session", "stop", str(session["name"])], check=True, capture_output=True)


def supervisors() -> list[int]:
    return [int(str(session["pid"])) for session in listed()]


def call_cost(rounds: int) -> bool:
    print(f"true in a session, {rounds} interleaved rounds, in ms")
    with stopping_all(), running_service(), Client() as client:
        subprocess.run(in_session("busy", "sh", "-c", "sleep 1000 >/dev/null 2>&1 &"), check=True)
        ways = {
            "run --session": partial(milliseconds, in_session("s", "true")),
            "over the socket": partial(client.milliseconds, ["true"], session="s"),
            "beside a server": partial(milliseconds, in_session("busy", "true")),
            "a bare exec": partial(milliseconds, [program("true")]),
            BASELINE: partial(milliseconds, [*plain_bubblewrap(), "true"]),
        }
        ratios = print_times(interleave(ways, rounds), BASELINE)
    met = verdict("from the command line", ratios["run --session"], RUN_TARGET, "x")
    return verdict("over the socket", ratios["over the socket"], SOCKET_TARGET, "x") and met


def idle_cost(whose: str) -> bool:
    time.sleep(SETTLE_SECONDS)
    sessions = [own_processes(pid) for pid in supervisors()]
    if len(sessions) != IDLE_SESSIONS:
        raise OSError(f"only {len(sessions)} sessions are there")
    before = sum(cpu_nanoseconds(pid) for session in sessions for pid in session)
    time.sleep(SETTLE_SECONDS)
    used = sum(cpu_nanoseconds(pid) for session in sessions for pid in session) - before
    memory = [sum(map(pss_mib, session)) for session in sessions]
    print(f"  {whose}: PSS from {min(memory):.2f} to {max(memory):.2f} MiB, mean {statistics.mean(memory):.2f}")
    print(f"  together they used {used / 1e6:.1f} ms of a processor in {SETTLE_SECONDS} s")
    return verdict("largest PSS", max(memory), IDLE_TARGET_MIB, " MiB")


def idle() -> bool:
    print(f"{IDLE_SESSIONS} idle sessions, each after one call: all of each one's processes")
    with stopping_all():
        for number in range(IDLE_SESSIONS):
            subprocess.run(in_session(f"s{number}", "true"), check=True)
        met = idle_cost("of run")
    with running_service() as service, Client() as client:
        for number in range(IDLE_SESSIONS):
            client.send(["true"], session=f"s{number}")
            client.receive()
        met &= idle_cost("of a service")
        print(f"  the service itself: {pss_mib(service):.1f} MiB")
    return met


def holdings_after(calls: int) -> tuple[float, int, int]:
    """KiB of the session's processes, the supervisor's descriptors, and the jail's mounts."""
    for number in range(calls):
        command = MIXED_COMMANDS[number % len(MIXED_COMMANDS)]
        if subprocess.run(in_session("s", *command), check=False, capture_output=True).returncode == 125:
            raise OSError(f"call {number} was refused: {command}")
    mounts = subprocess.check_output(in_session("s", "cat", "/proc/self/mountinfo")).count(b"\n")
    time.sleep(SETTLE_SECONDS)
    (supervisor,) = supervisors()
    memory = sum(map(pss_mib, own_processes(supervisor))) * 1024
    return memory, len(list(Path(f"/proc/{supervisor}/fd").iterdir())), mounts


def growth() -> bool:
    print(f"{CALLS} mixed calls in one session, after {WARM_UP_CALLS} that fill its bounded logs")
    with stopping_all():
        before, after = holdings_after(WARM_UP_CALLS), holdings_after(CALLS)
    for what, old, new in zip(("KiB (PSS)", "descriptors", "mounts"), before, after, strict=True):
        print(f"  {what}: {old:.0f}, then {new:.0f}")
    flat = verdict("new descriptors and mounts", sum(after[1:]) - sum(before[1:]), 0, "")
    return verdict("growth", after[0] - before[0], GROWTH_TARGET_KIB, " KiB") and flat
