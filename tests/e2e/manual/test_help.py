"""Every command has --help, which agrees with the manual; and a newcomer's mistakes are told their fix."""

import json
import os
import re
import shlex
import subprocess

import pytest
from harness import BIN, PROJECT, TIMEOUT
from manual import PAGES, prose
from node import needs_sdks

pytestmark = pytest.mark.once

OPTION = r"(?<![\w-])--?[a-zA-Z][a-z-]*"
# Where each command's options are described: a page, and perhaps one section of it.
HOMES = {
    "run": ("tooljail.1", "OPTIONS OF RUN"),
    "check": ("tooljail.1", "SYNOPSIS"),
    "doctor": ("tooljail.1", "SYNOPSIS"),
    **{command: ("tooljail.1", command.upper()) for command in ("learn", "serve", "log", "call")},
    **dict.fromkeys(("changes", "diff", "commit", "discard", "undo", "redo"), ("tooljail-staging.7",)),
    "session": ("tooljail-sessions.7", "MANAGING SESSIONS"),
    "mcp": ("tooljail-mcp.1",),
    "test": ("tooljail-test.5",),
}
WORKERS = sorted(path for path in PROJECT.glob("tools/workers/*/**/*.js") if path.read_text().startswith("#!"))
# Of docker, npm, bubblewrap, and the tests.
OTHER_PROGRAMS = {"--security-opt", "--no-audit", "--ignore-scripts", "--unshare-all", "--soak"}


def help_of(jail, *argv):
    pipes = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    done = subprocess.run([*argv, "--help"], cwd=jail.work, env=jail.env, timeout=TIMEOUT, check=False, **pipes)
    assert (done.returncode, done.stderr) == (0, "") and done.stdout.startswith("usage: "), done
    assert not [*jail.home.iterdir(), *jail.work.iterdir()], f"{argv} --help made a file"
    return done.stdout


def options_in(help_text):
    """For each option, its spellings."""
    rows = re.findall(r"^ +(?:(-\w), )?(--[a-z-]+)", help_text, re.M)
    return [set(filter(None, row)) for row in rows if "--help" not in row]


def commands_of(jail, program):
    names = re.findall(r"^  (\w+)", help_of(jail, BIN / program), re.M)
    helps = {name: help_of(jail, BIN / program, name) for name in names}
    assert len(helps) > 10 and all(text.startswith(f"usage: {program} {name}") for name, text in helps.items())
    return {name: options_in(text) for name, text in helps.items()}


def assert_agree(options, text):
    """The text names each option, and has an entry for no other."""
    named = set(re.findall(OPTION, text))
    assert [spellings for spellings in options if not spellings & named] == []
    entries = " ".join(re.findall(r"^(\*-.*)\n\t", text, re.M))
    assert set(re.findall(OPTION, entries)) <= set().union(*options)


def test_the_commands_options_are_those_of_the_manual(jail):
    commands, flows = commands_of(jail, "tooljail"), commands_of(jail, "tooljail-flow")
    assert commands.keys() == HOMES.keys()
    for name, options in commands.items():
        assert_agree(options, prose(*HOMES[name]))
    assert_agree(sum(flows.values(), []), prose("tooljail-flow.1"))
    assert [name for name in flows if not re.search(rf"\b{name}\*", prose("tooljail-flow.1", "SYNOPSIS"))] == []

    known = {"--help", "--version"}.union(OTHER_PROGRAMS, *sum([*commands.values(), *flows.values()], []))
    for page in PAGES.keys() - {"tooljail-workers.7"}:
        assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", prose(page))) <= known, page


@needs_sdks
def test_the_workers_options_are_those_of_the_manual(jail):
    assert len(WORKERS) == 3
    options = set().union(*(each for worker in WORKERS for each in options_in(help_of(jail, worker))))
    named = set(re.findall(OPTION, prose("tooljail-workers.7")))
    assert named - OTHER_PROGRAMS - {"--help", "--allow-approve"} == options


def test_the_flow_demo_only_explains_itself(jail):
    assert "$ tooljail-flow" not in help_of(jail, PROJECT / "tools/examples/flow/demo")


@pytest.mark.parametrize("line", ["help run", "run --bad --help", "learn --bad -h", "check --bad -h", "undo 1 -h"])
def test_other_ways_to_ask(jail, line):
    done = jail.cli(*line.split())
    assert done.returncode == 0 and re.match(r"usage: tooljail [a-z]", done.stdout)


MISTAKES = {
    "rnu -- true": "did you mean 'run'?",
    "make test": "put tooljail run -- before it",
    "--json run -- true": "options go after the command",
    "flow list": "tooljail-flow is a program of its own",
    "run --allow-nte=a.test -- true": "did you mean '--allow-net'?",
    "run -- 'ls -l'": "or use sh -c",
    "run -- CI=1 true": "with --env",
    "run -- absent": "check its name",
    "run -- ./missing.yaml": "make it executable",
    "run --result absent/file -- true": "a directory that exists",
    "learn -o absent/file -- true": "a directory that exists",
    "check missing.yaml": "read_if_present",
    "check default --help": "--help goes before",
    "commit --state absent 1": "name the service's --state",
    "diff --state absent 1": "name the service's --state",
    "run -p absent.yaml -- true": "or a shipped policy",
    "test absent.yaml": "by its path from /",
    "run --record absent/file -- true": "a directory that exists",
    "run --replay absent -- true": "make one with --record",
    "call --socket absent -- true": "start tooljail serve",
    "call --socket absent --read . -- true": "or use tooljail run",
    "call --socket absent --log log -- true": "name a file outside it",
}


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_is_told_its_fix_and_makes_nothing(jail, line):
    policy = jail.work / "missing.yaml"
    policy.write_text("filesystem: {read: absent}")
    done = jail.cli(*shlex.split(line))
    assert done.returncode >= 125 and MISTAKES[line] in done.stderr, done
    assert list(jail.work.iterdir()) == [policy]


def test_a_state_directory_that_is_missing_has_no_changes(jail):
    done = jail.cli("changes", "--state", "absent", "--json")
    assert (done.returncode, done.stdout) == (0, "") and "warning: --state" in done.stderr
    done = jail.cli("undo", "--state", "absent", "--json", "1")
    assert done.returncode == 125 and json.loads(done.stdout)["not_found"]
    assert list(jail.work.iterdir()) == []


def test_a_client_with_no_service_is_told_to_start_one(jail):
    scripts = [
        "PYTHONPATH=python python3 -Bc 'import tooljail; tooljail.Client().stats()'",
        "node -e 'import(`./javascript/index.js`).then(({ Client }) => new Client().stats())'",
    ]
    for script in scripts:
        said = jail.host(f"! TOOLJAIL_SOCKET=~/absent {script} 2>&1", cwd=PROJECT / "tools/clients")
        assert re.search(r"Disconnected: .*; start tooljail serve", said), said


def test_each_script_of_the_project_has_help():
    scripts = [path for path in (PROJECT / "tools").iterdir() if path.is_file() and os.access(path, os.X_OK)]
    assert len(scripts) >= 10
    for script in scripts:
        done = subprocess.run([script, "--help"], capture_output=True, text=True, timeout=TIMEOUT, check=False)
        assert (done.returncode, done.stderr) == (0, "") and "usage: " in done.stdout, done
