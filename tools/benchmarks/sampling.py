"""Takes interleaved samples, and prints them and their verdicts."""

import os
import random
import shutil
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

WARM_UP_ROUNDS = 10
Key = TypeVar("Key")
Sample = TypeVar("Sample")


def program(name: str) -> str:
    if not (path := shutil.which(name)):
        raise OSError(f"{name} is needed; tools/setup test installs it")
    return path


def milliseconds(argv: list[str], environment: Mapping[str, str] = os.environ, said: str = "") -> float:
    """From the spawn to the exit, which must be a success. Both streams go to the file SAID, if one is named."""
    variables = dict(environment)
    with open(said or os.devnull, "wb") as output:
        streams = [(os.POSIX_SPAWN_DUP2, output.fileno(), fd) for fd in (1, 2) if said]
        started = time.perf_counter()
        _, status = os.waitpid(os.posix_spawn(argv[0], argv, variables, file_actions=streams), 0)
        elapsed = time.perf_counter() - started
    if status:
        reason = " ".join(Path(said).read_text(errors="replace").split())[-300:] if said else "see above"
        raise OSError(f"{Path(argv[0]).name} ended with status {os.waitstatus_to_exitcode(status)}: {reason}")
    return elapsed * 1000


def interleave(
    ways: Mapping[Key, Callable[[], Sample]], rounds: int, warm_up: int = WARM_UP_ROUNDS
) -> dict[Key, list[Sample]]:
    """Each round is shuffled, because the kernel tears one run's namespaces down during the next."""
    samples: dict[Key, list[Sample]] = {name: [] for name in ways}
    for _ in range(warm_up + rounds):
        for name in random.sample(list(ways), len(ways)):
            samples[name].append(ways[name]())
    return {name: taken[warm_up:] for name, taken in samples.items()}


def print_times(samples: Mapping[str, list[float]], baseline: str) -> dict[str, float]:
    """Returns the ratio of each median to BASELINE's."""
    ratios = {}
    print(f"  {'':24}{'median':>10}{'least':>10}{'p10':>10}{'p90':>10}{'ratio':>8}")
    for name, taken in samples.items():
        deciles = statistics.quantiles(taken, n=10, method="inclusive")
        ratios[name] = deciles[4] / statistics.median(samples[baseline])
        figures = "".join(f"{figure:10.2f}" for figure in (deciles[4], min(taken), deciles[0], deciles[8]))
        print(f"  {name:24}{figures}{ratios[name]:8.2f}")
    return ratios


def verdict(what: str, figure: float, target: float, unit: str, at_least: bool = False) -> bool:
    met = figure >= target if at_least else figure <= target
    bound = "at least" if at_least else "at most"
    print(f"  {what}: {figure:.3g}{unit}; the target of {bound} {target}{unit} is {'met' if met else 'MISSED'}")
    return met
