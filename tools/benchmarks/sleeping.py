"""The memory and processor time that a jail costs while its tool sleeps."""

import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

from .processes import cpu_nanoseconds, own_processes, pss_mib
from .sampling import program, verdict

JAILS = 500
MEMORY_TARGET_MIB = 1.5
CPU_TARGET_PERCENT = 0.01  # a hundredth of a second, which is what ps and top count in, every 100 seconds
SETTLE_SECONDS = 3
WATCH_SECONDS = 5


@contextmanager
def sleeping_jails() -> Iterator[list[int]]:
    """Gives the supervisors. Each tool says that it runs, and then waits for the end of a pipe."""
    argv = [program("tooljail"), "run", "--", "sh", "-c", "echo; read line; true"]
    (gate, release), runners = os.pipe(), []
    try:
        for _ in range(JAILS):
            runners.append(runner := subprocess.Popen(argv, stdin=gate, stdout=subprocess.PIPE))
            if not (runner.stdout and runner.stdout.readline()):
                raise OSError(f"jail {len(runners)} of {JAILS} did not start")
        yield [runner.pid for runner in runners]
    finally:
        os.close(release)
        statuses = [runner.wait() for runner in runners]
    if any(statuses):
        raise OSError("a sleeping jail failed")


def sleeping() -> bool:
    print(f"{JAILS} sleeping jails, watched for {WATCH_SECONDS} s: each one's supervisor and init")
    with sleeping_jails() as supervisors:
        time.sleep(SETTLE_SECONDS)
        jails = [own_processes(pid) for pid in supervisors]
        before = [(time.perf_counter_ns(), sum(map(cpu_nanoseconds, jail))) for jail in jails]
        time.sleep(WATCH_SECONDS)
        cpu = [
            100 * (sum(map(cpu_nanoseconds, jail)) - used) / (time.perf_counter_ns() - then)
            for jail, (then, used) in zip(jails, before, strict=True)
        ]
        memory = [sum(map(pss_mib, jail)) for jail in jails]
    print(
        f"  PSS from {min(memory):.2f} to {max(memory):.2f} MiB; from {min(cpu):.4f} to {max(cpu):.4f}% of a processor"
    )
    small = verdict("mean PSS", statistics.mean(memory), MEMORY_TARGET_MIB, " MiB")
    return verdict("mean share of a processor", statistics.mean(cpu), CPU_TARGET_PERCENT, "%") and small
