"""How many calls a second the service runs, against `tooljail run`."""

import os
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .sampling import interleave, print_times, program, verdict
from .service import Client, running_service

SERVICE_ROUNDS = 9
SERVICE_TARGET = 1.11  # 0.9 of the throughput


def by_run(runner: str, count: int) -> None:
    for _ in range(count):
        subprocess.run([runner, "run", "--json", "--", "true"], capture_output=True, check=True)


def by_socket(keyed: bool, count: int) -> None:
    with Client() as client:
        for _ in range(count):
            client.send(["true"], os.urandom(16).hex() if keyed else None)
            client.receive()


def serving(calls: int) -> bool:
    """Both sides are driven by as many threads as there are jobs, and each call's result is read."""
    jobs = 2 * (os.cpu_count() or 1)
    share = max(1, calls // jobs)

    def rate(way: Callable[[int], None]) -> float:
        started = time.perf_counter()
        list(pool.map(way, [share] * jobs))
        return share * jobs / (time.perf_counter() - started)

    ways = {
        "tooljail run": partial(by_run, program("tooljail")),
        "serve": partial(by_socket, False),
        "serve, with keys": partial(by_socket, True),
    }
    print(f"Calls of true a second, {jobs} at a time, {SERVICE_ROUNDS} interleaved rounds")
    with running_service("--jobs", str(jobs)), ThreadPoolExecutor(jobs) as pool:
        rates = interleave({name: partial(rate, way) for name, way in ways.items()}, SERVICE_ROUNDS, warm_up=0)
    _, *served = print_times(rates, "tooljail run").values()
    return verdict("the service's time for a call, to run's", 1 / min(served), SERVICE_TARGET, "x")
