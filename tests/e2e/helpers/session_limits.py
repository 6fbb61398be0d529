"""Floods in a session, and its processes as the host sees them."""

import contextlib
import json
import subprocess
from pathlib import Path

from flood import UNTIL_KILLED, flood_command
from harness import Result, wait_for

PF_EXITING = 0x4


def limited(session, limits, policy=""):
    """Starts the session. LIMITS is the inside of the policy's `limits` map."""
    result = session.run("true", policy=f"limits: {{{limits}}}\n{policy}")
    result.clean()
    return result


def flood(session, steps, **settings):
    return session.run(*flood_command(session.jail, steps), **settings)


def narrowed(session, limits):
    """The options of a call whose policy is the session's, with these LIMITS."""
    return session.jail.policy(f"limits: {{{limits}}}\n")


def leave(session, steps="", **settings):
    """A call that returns, and leaves one process of the flood running, which has done STEPS. Returns its id."""
    flood_command(session.jail, "")
    script = f"./flood {steps} forks 0 {UNTIL_KILLED} >ready 2>&1 & until [ -s ready ]; do sleep 0.01; done; rm ready"
    result = session.sh(script, **settings)
    result.clean()
    return result["id"]


def start(session, *command, options=()):
    """A call whose result `finish` gives."""
    return session.start(*command, options=["--json", *options], stdin=subprocess.PIPE)


def finish(call):
    output, errors = call.communicate(timeout=60)
    assert output, errors
    result = Result(json.loads(output))
    result.status = call.returncode
    return result


def owners(session):
    """The id of the call of each live process."""
    return sorted(str(p["call"]) for p in session.ask("ps")["processes"] if p["state"] != "Z")


def late_verdicts(session, call):
    return [v["op"] for c in session.ask("logs")["calls"] if c["id"] == call for v in c["violations"]]


def on_host(jail):
    """The state of each live process of the tools in the sessions of JAIL, by its name and pid."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            status = dict(line.partition(":\t")[::2] for line in (process / "status").read_text().splitlines())
            is_jailed = "\t" in status["NSpid"] and not status["NSpid"].endswith("\t1")
            # The process that waits for the next call is no tool's yet.
            if is_jailed and status["Name"] != "tooljail-init" and is_live(process) and is_beneath(process, jail):
                found[status["Name"], int(process.name)] = status["State"][0]
    return found


def is_live(process):
    flags = (int(path.read_text().rpartition(")")[2].split()[6]) for path in process.glob("task/*/stat"))
    return any(not value & PF_EXITING for value in flags)


def is_beneath(process, jail):
    """Whether it descends from a supervisor of this test's."""
    records = jail.home.glob(".local/state/tooljail/sessions/*.json")
    supervisors = {str(json.loads(path.read_text())["pid"]) for path in records}
    while process.name != "0" and process.name not in supervisors:
        process = Path("/proc", (process / "stat").read_text().rpartition(")")[2].split()[1])
    return process.name != "0"


def await_file(jail, name):
    wait_for((jail.work / name).exists, name)
