"""The time that a call of true takes, by `tooljail run` and through the service."""

import os
import pwd
import time
from collections.abc import Callable
from functools import partial

from .bubblewrap import BASELINE, plain_bubblewrap
from .sampling import interleave, milliseconds, print_times, program, verdict
from .service import Client, running_service

TARGET = 1.5
PAUSE_SECONDS = 0.02


def start_up(rounds: int) -> bool:
    commands = {
        "tooljail run -- true": [program("tooljail"), "run", "--", "true"],
        BASELINE: [*plain_bubblewrap(), "true"],
    }
    print(f"Start-up as {pwd.getpwuid(os.getuid()).pw_name}, {rounds} interleaved rounds, in ms")
    ratios = print_times(
        interleave({name: partial(milliseconds, argv) for name, argv in commands.items()}, rounds), BASELINE
    )
    return verdict("ratio", ratios["tooljail run -- true"], TARGET, "x")


def after_pause(sample: Callable[[], float]) -> float:
    time.sleep(PAUSE_SECONDS)
    return sample()


def paced(rounds: int) -> bool:
    """From sending the request to reading its answer. An agent thinks between its calls, so the machine is idle."""
    print(f"true with no key, each after {PAUSE_SECONDS * 1000:.0f} ms of idleness, {rounds} interleaved rounds, in ms")
    with running_service(), Client() as client:
        ways = {
            "tooljail serve": partial(client.milliseconds, ["true"]),
            BASELINE: partial(milliseconds, [*plain_bubblewrap(), "true"]),
        }
        samples = interleave({name: partial(after_pause, way) for name, way in ways.items()}, rounds)
    return verdict("ratio", print_times(samples, BASELINE)["tooljail serve"], TARGET, "x")
