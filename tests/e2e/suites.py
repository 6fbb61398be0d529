"""Runs `tooljail test`, and reads its JSON."""

import json
import os
import subprocess

EMULATED = "TOOLJAIL_EMULATED" in os.environ


class Run(dict):
    """A report, with the exit status beside it."""

    status = None

    def having(self, status):
        return [case for case in self["cases"] if case["status"] == status]

    def canaries(self):
        return {leak["canary"] for case in self["cases"] for leak in case["leaks"]}

    def faults(self):
        return [(case["name"], case["input"], case["reasons"], case["leaks"]) for case in self.having("failed")]


def run_suites(jail, *arguments):
    command = [str(word) for word in (jail.program, "test", "--json", *arguments)]
    done = subprocess.run(command, cwd=jail.work, env=jail.env, capture_output=True, text=True, check=False)
    assert done.stdout and not done.stderr, done.stderr
    run = Run(json.loads(done.stdout))
    run.status = done.returncode
    return run


def run_text(jail, text, *arguments):
    (jail.work / "suite.yaml").write_text(text)
    return run_suites(jail, "suite.yaml", *arguments)


def only(*names):
    return [word for name in names for word in ("--filter", name)]
