"""Runs one side of a case, as a user's shell would, and collects what it printed and left."""

import json
import shlex
from dataclasses import dataclass

import machine
import normalize
from machine import RUN

SECONDS = 300
OUT = RUN / "out"
# The harness fixes git's clock, so that commits get the same ids.
OPTIONS = "-q --env GIT_AUTHOR_DATE --env GIT_COMMITTER_DATE"
STRICT = """set -e; trap 'echo "this failed: $BASH_COMMAND"' ERR"""


@dataclass
class Step:
    status: int
    stdout: str
    stderr: str
    said: list  # a line for each violation and notice


@dataclass
class Twin:
    steps: list
    files: dict  # of each changed path, its description
    error: str  # why the script did not reach its end


def shell_path(path):
    if path.startswith("~/"):
        return "~/" + shlex.quote(path[2:])
    return shlex.quote(path)


def words(text):
    """A command that needs no shell gets none."""
    if set(text) & set("|&;<>()$`*?[]{}~!#\\\n") or "=" in text.split()[0] or text.split()[0] in ("cd", "command"):
        return f"bash -c {shlex.quote(text)}"
    return text


def script(case, jailed, flags):
    lines = [f'tooljail() {{ {RUN}/bin/tooljail "$@"; }}', "source ~/.bashrc", STRICT]
    lines += [f"mkdir -p {shell_path(case.directory)}", f"cd {shell_path(case.directory)}"]
    # The files were unpacked since git last saw them.
    lines += ["[[ ! -d .git ]] || git update-index -q --refresh"]
    for name, text in case.files.items():
        path = shell_path(name)
        lines += [f'mkdir -p "$(dirname {path})"', f"printf %s {shlex.quote(text)} >{path}"]
        lines += [f"chmod +x {path}"] * text.startswith("#!")
    lines += [case.setup, "set +e; trap - ERR"]
    for number, command in enumerate(case.run):
        if command.on_host:
            line = f"eval {shlex.quote(command.text)}"
        elif jailed:
            line = f"tooljail {case.through} {OPTIONS} --result {OUT}/{number}.json {case.flags} {flags}"
            line += f" -- {words(command.text)}"
        else:
            line = f"env -- {words(command.text)}"
        lines += [f"{line} >>{OUT}/{number}.out 2>>{OUT}/{number}.err", f"echo $? >{OUT}/{number}.status"]
    if jailed and case.afterwards:
        lines += [STRICT, case.afterwards]
    return "\n".join(lines) + "\n"


def messages(result):
    lines = [
        f"refused {v['op']} {v['target']} by {v.get('program')}: {v['hint']}" for v in result.get("violations", [])
    ]
    return lines + [f"{notice['kind']}: {notice['message']}" for notice in result.get("notices", [])]


def collect_steps(case):
    steps = []
    while status := machine.output(f"{len(steps)}.status"):
        out, err, result = (machine.output(f"{len(steps)}.{suffix}") for suffix in ("out", "err", "json"))
        said = messages(json.loads(result or "{}"))
        steps.append(Step(int(status), normalize.output(out, case), normalize.output(err, case), said))
    return steps


def run(case, tree, jailed, flags=""):
    status = machine.run_as_user(script(case, jailed, flags), SECONDS)
    steps, error = collect_steps(case), ""
    if status is None:
        error = f"command {len(steps) + 1}, or the setup, took over {SECONDS} s"
    elif status or len(steps) < len(case.run):
        error = f"{'afterwards' if steps else 'setup'} failed:\n{machine.output('log')[-3000:]}"
    changed = tree.changed()
    files = {path: normalize.file(path, case) for path in changed if normalize.is_compared(path)}
    tree.restore(changed)
    return Twin(steps, files, error)
