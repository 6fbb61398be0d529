"""What each audit level adds to a workload."""

import json
import subprocess
from functools import partial

from .bubblewrap import bubblewrap, like_root
from .sampling import interleave, print_times, program, verdict
from .workloads import WORKLOADS

LEVELS = ("full", "writes", "off")
TRAPPING_TARGETS = {"make": 1.35, "grep": 1.8, "git": 1.6}
TRIPWIRE_TARGETS = {"make": 1.08, "grep": 1.08, "git": 1.3}
OFF_TARGET = 1.03
BASELINE = "bwrap, a like root"


def jail_at(level: str) -> list[str]:
    """A host that thins the audit would flatter it."""
    run = [program("tooljail"), "run", "--audit", level]
    in_force = json.loads(subprocess.check_output([*run, "--json", "--", "true"]))["enforcement"]["audit"]
    if in_force != level:
        raise OSError(f"this host audits at the level '{in_force}' when asked for '{level}'; see tooljail doctor")
    return [*run, "--"]


def audit_cost(name: str, rounds: int) -> bool:
    workload = WORKLOADS[name]()
    jails = {f"audit: {level}": jail_at(level) for level in LEVELS} | {BASELINE: bubblewrap(like_root())}
    print(f"The {name} workload, {rounds} interleaved rounds, in ms")
    ways = {way: partial(workload.time_in, jail) for way, jail in jails.items()}
    ratios = print_times(interleave(ways, rounds, warm_up=1), BASELINE)
    full = verdict("full, trapping each open", ratios["audit: full"], TRAPPING_TARGETS[name], "x")
    verdict("(not counted) full, as with a tripwire", ratios["audit: full"], TRIPWIRE_TARGETS[name], "x")
    return verdict("off", ratios["audit: off"], OFF_TARGET, "x") and full
