"""Runs tooljail-flood (flood.c) in a jail, and checks a result's verdicts."""

import json
import shutil

from harness import BIN

MIB = 1 << 20
UNTIL_KILLED = "hold 60000"  # bounded, so that a limit which does not hold fails the test
LONG_ENOUGH_TO_BE_SEEN = "hold 400"


def flood_command(jail, steps):
    if not (jail.work / "flood").exists():
        shutil.copy(BIN / "tooljail-flood", jail.work / "flood")
    return ["./flood", *steps.split()]


def flood(jail, limits, steps, policy="", **settings):
    """LIMITS is the inside of the policy's `limits` map."""
    return jail.run(*flood_command(jail, steps), policy=f"limits: {{{limits}}}\n{policy}", **settings)


def verdicts(result):
    return [(v["boundary"], v["op"]) for v in result["violations"]]


def assert_ended_by(result, key):
    found = (result.status, result["outcome"], result["limit"], verdicts(result))
    assert found == (137, "limit", key, [("resource", key)]), json.dumps(result, indent=1)


def assert_refused_by(result, key):
    """The kernel refused the tool more, and it went on."""
    found = (result["outcome"], result["limit"], verdicts(result))
    assert found == ("exited", None, [("resource", key)]), json.dumps(result, indent=1)
