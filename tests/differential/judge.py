"""Runs both twins of a case, compares them, and gives the verdict."""

import difflib
import functools
import re
import shlex
from dataclasses import dataclass

import machine
import normalize
import twin

SAME, SAID, SILENT, NOISY = VERDICTS = ("same", "different and said", "different and silent", "same but noisy")
BROKEN, SKIPPED = "broken", "skipped"
MOST_LINES, MOST_DIFFERENCES = 24, 8
HINT = re.compile(r"--repo\b|--(?:read|write|allow-net|env) [^\s,;]+")


@dataclass
class Difference:
    step: int  # or, for a file, the number of steps
    subject: str  # the command, or the file's path
    text: str


@dataclass
class Outcome:
    verdict: str
    passed: bool
    report: str


def diff(title, outside, inside):
    lines = list(difflib.unified_diff(outside.splitlines(True), inside.splitlines(True), n=1))[2:]
    lines = [line.rstrip("\n")[:240] for line in lines if not line.startswith("@@")]
    if len(lines) > MOST_LINES:
        lines[MOST_LINES:] = [f"and {len(lines) - MOST_LINES} more lines"]
    return "\n    ".join([title, *lines])


def differences(case, outside, inside):
    found = []
    for number, (command, ours, theirs) in enumerate(zip(case.run, outside.steps, inside.steps, strict=False)):
        for part in ("status", "stdout", "stderr"):
            one, other = str(getattr(ours, part)), str(getattr(theirs, part))
            if one != other:
                found.append(Difference(number, command.text, diff(f"{part} of `{command.text[:100]}`", one, other)))
    # What differs in git's own files mostly follows from the rest, so it is listed last.
    for path in sorted(outside.files.keys() | inside.files.keys(), key=lambda p: ("git/objects" in p, ".git/" in p, p)):
        # The tree is as at the start again, which is how a twin that did not touch the path left it.
        one, other = (side.files.get(path) or normalize.file(path, case) for side in (outside, inside))
        if one != other:
            found.append(Difference(len(case.run), path, diff(f"file {path}", one, other)))
    return found


def listing(found):
    lines = [difference.text for difference in found[:MOST_DIFFERENCES]]
    if len(found) > MOST_DIFFERENCES:
        lines.append(f"and {len(found) - MOST_DIFFERENCES} more differences")
    return lines


def transcript(case, side):
    pairs = zip(case.run, side.steps, strict=False)
    return [f"$ {command.text}\n{(step.stdout + step.stderr)[-1500:]}".rstrip() for command, step in pairs]


def said(inside):
    return [f"said at command {number + 1}: {line}" for number, step in enumerate(inside.steps) for line in step.said]


def fault_of_case(case, outside):
    """Why the twin outside did not do what the case is about, or nothing."""
    if outside.error:
        return outside.error
    for command, step in zip(case.run, outside.steps, strict=True):
        if bool(step.status) != command.fails:
            return f"`{command.text}` exits with {step.status} outside"
    printed = "".join(step.stdout + step.stderr for step in outside.steps)
    for text in case.expect:
        if text not in printed:
            return f"nothing prints {text!r} outside"
    return ""


def may_differ(case, difference):
    if not case.only:
        return bool(case.boundary)
    if difference.step < len(case.run):
        return difference.subject in case.only
    return normalize.matches(difference.subject, case.only)


def verdict_of(case, found, inside):
    if not found:
        return NOISY if said(inside) else SAME
    if not all(may_differ(case, difference) for difference in found):
        return SILENT
    in_time = inside.steps[: found[0].step + 1]
    return SAID if any(re.search(case.says, line) for step in in_time for line in step.said) else SILENT


def fault_of_hint(case, tree, outside, inside):
    hints = dict.fromkeys(hint for line in said(inside) for hint in HINT.findall(line))
    flags = " ".join(shlex.join(hint.split(" ", 1)) for hint in hints)
    again = twin.run(case, tree, jailed=True, flags=flags)
    lines = listing(differences(case, outside, again)) + said(again)
    return [f"with the hints ({flags or 'there are none'}) it is not yet the same:", *lines] if lines else []


@functools.cache
def is_present(name):
    return machine.run_as_user(f"source ~/.bashrc; command -v {name} || test -e {name}", twin.SECONDS) == 0


def judge(case, tree):
    if lacking := [name for name in case.needs.split() if not is_present(name)]:
        return Outcome(SKIPPED, False, "needs " + " ".join(lacking))
    outside = twin.run(case, tree, jailed=False)
    if fault := fault_of_case(case, outside):
        return Outcome(BROKEN, False, "\n".join([*transcript(case, outside), fault]))
    inside = twin.run(case, tree, jailed=True)
    found = differences(case, outside, inside)
    verdict = verdict_of(case, found, inside)
    if verdict == SILENT and (unstable := differences(case, outside, twin.run(case, tree, jailed=False))):
        return Outcome(BROKEN, False, "\n".join(["two runs outside differ:", *listing(unstable), *said(inside)]))
    faults = [inside.error] if inside.error else []
    if verdict == SILENT and case.boundary:
        faults.append(f"it may differ{f' in {case.only}' if case.only else ''}, once this is said: {case.says}")
    if verdict == SAID and case.hint_works:
        faults += fault_of_hint(case, tree, outside, inside)
    passed = verdict in (SAME, SAID) and not faults
    lines = (transcript(case, outside) if passed else []) + listing(found) + said(inside)[:20] + faults
    return Outcome(verdict, passed, "\n".join(lines))
