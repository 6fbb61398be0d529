"""What the jail and its log add to everyday work."""

import json
import subprocess
from functools import partial
from pathlib import Path

from .bubblewrap import BASELINE, plain_bubblewrap
from .sampling import interleave, print_times, program, verdict
from .workloads import workloads

TRIPWIRE, TRAP = "full, tripwire", "full, trap"
# Under each of those two.
TARGETS = {
    "compile": (1.1, 1.45),
    "python": (1.05, 1.15),
    "node": (1.05, 1.15),
    "ripgrep": (1.25, 4.0),
    "cp -a": (1.6, 1.9),
    "pipelines": (1.5, 2.0),
    "true": (1.5, 1.5),
}
SLOW_SHARE = 20  # of the rounds, for every job but `true`


def jail_with(*options: str) -> list[str]:
    return [program("tooljail"), "run", *options, "--"]


def in_force(jail: list[str], argv: list[str]) -> str:
    """A host that thins the audit would flatter it."""
    enforcement = json.loads(subprocess.check_output([*jail[:-1], "--json", "--", *argv]))["enforcement"]
    return ", ".join(filter(None, [enforcement["audit"], enforcement.get("reads")]))


def everyday(rounds: int) -> bool:
    jobs = workloads()
    Path("../trap.yaml").write_text("audit: {trap_reads: true}")
    jails = {TRIPWIRE: jail_with(), TRAP: jail_with("-p", "../trap.yaml"), "writes": jail_with("--audit", "writes")}
    met = True
    if in_force(jails[TRIPWIRE], ["true"]) == TRAP:
        print("Skipped the tripwire, which this user cannot have; see tooljail doctor")
        del jails[TRIPWIRE]
    for job in jobs:
        for way, jail in jails.items():
            job.clean_up()
            if (found := in_force(jail, job.argv)) != way:
                raise OSError(f"{job.name} is audited as '{found}' in place of '{way}'; see tooljail doctor")
        count = rounds if job.name == "true" else max(2, rounds // SLOW_SHARE)
        print(f"{job.name}, {count} interleaved rounds, in ms")
        ways = {way: partial(job.time_in, jail) for way, jail in (jails | {BASELINE: plain_bubblewrap()}).items()}
        ratios = print_times(interleave(ways, count, warm_up=1), BASELINE)
        for way, target in zip((TRIPWIRE, TRAP), TARGETS.get(job.name, ()), strict=False):
            if way in ratios:
                met &= verdict(way, ratios[way], target, "x")
    return met
