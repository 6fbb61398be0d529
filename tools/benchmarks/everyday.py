"""What the jail and its log add to everyday work."""

import json
import subprocess
from functools import partial

from .bubblewrap import BASELINE, plain_bubblewrap
from .sampling import interleave, print_times, program, verdict
from .workloads import workloads

LEVELS = ("full", "writes")
TARGETS = {"compile": 1.45, "python": 1.15, "node": 1.15, "ripgrep": 4.0, "cp -a": 1.9, "pipelines": 2.0, "true": 1.5}
SLOW_SHARE = 20  # of the rounds, for every job but `true`


def jail_at(level: str) -> list[str]:
    """A host that thins the audit would flatter it."""
    run = [program("tooljail"), "run", "--audit", level]
    in_force = json.loads(subprocess.check_output([*run, "--json", "--", "true"]))["enforcement"]["audit"]
    if in_force != level:
        raise OSError(f"this host audits at the level '{in_force}' when asked for '{level}'; see tooljail doctor")
    return [*run, "--"]


def everyday(rounds: int) -> bool:
    jobs = workloads()
    jails = {f"audit: {level}": jail_at(level) for level in LEVELS} | {BASELINE: plain_bubblewrap()}
    met = True
    for job in jobs:
        count = rounds if job.name == "true" else max(2, rounds // SLOW_SHARE)
        print(f"{job.name}, {count} interleaved rounds, in ms")
        ways = {way: partial(job.time_in, jail) for way, jail in jails.items()}
        ratios = print_times(interleave(ways, count, warm_up=1), BASELINE)
        if job.name in TARGETS:
            met &= verdict("with the full log", ratios["audit: full"], TARGETS[job.name], "x")
    return met
