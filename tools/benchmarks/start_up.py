"""The time that a call of true takes, by `tooljail run` and through the service."""

import os
import pwd
import time
from collections.abc import Callable
from functools import partial

from .bubblewrap import bubblewrap, like_root
from .sampling import interleave, milliseconds, print_times, program, verdict
from .service import Client, running_service

RUN_TARGET = 0.9
SERVICE_TARGET = 0.55
PAUSE_SECONDS = 0.02
BASELINE = "bwrap, a like root"


def start_up(rounds: int) -> bool:
    commands = {
        "tooljail run -- true": [program("tooljail"), "run", "--", "true"],
        BASELINE: [*bubblewrap(like_root()), "true"],
        "bwrap, only /usr": [*bubblewrap(["--ro-bind", "/usr", "/usr"]), "true"],
    }
    print(f"Start-up as {pwd.getpwuid(os.getuid()).pw_name}, {rounds} interleaved rounds, in ms")
    ratios = print_times(
        interleave({name: partial(milliseconds, argv) for name, argv in commands.items()}, rounds), BASELINE
    )
    return verdict("ratio to a like root", ratios["tooljail run -- true"], RUN_TARGET, "x")


def after_pause(sample: Callable[[], float]) -> float:
    time.sleep(PAUSE_SECONDS)
    return sample()


def request_milliseconds(client: Client) -> float:
    started = time.perf_counter()
    client.send(["true"])
    client.receive()
    return (time.perf_counter() - started) * 1000


def paced(rounds: int) -> bool:
    """From sending the request to reading its answer. An agent thinks between its calls, so the machine is idle."""
    print(f"true with no key, each after {PAUSE_SECONDS * 1000:.0f} ms of idleness, {rounds} interleaved rounds, in ms")
    with running_service(), Client() as client:
        ways = {
            "tooljail serve": partial(request_milliseconds, client),
            BASELINE: partial(milliseconds, [*bubblewrap(like_root()), "true"]),
        }
        samples = interleave({name: partial(after_pause, way) for name, way in ways.items()}, rounds)
    return verdict("ratio to a like root", print_times(samples, BASELINE)["tooljail serve"], SERVICE_TARGET, "x")
