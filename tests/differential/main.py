"""Chooses the cases, spreads them over machines, and counts the verdicts. Start it through `run`."""

import argparse
import multiprocessing
import os
import shutil
import sys
import textwrap
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cases
import judge
import machine
from tree import Tree

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent.parent
LEAST_SAME = 0.9
tree = None  # of this worker


def parse_arguments():
    parser = argparse.ArgumentParser("tests/differential/run")
    parser.add_argument("stage", type=Path)
    parser.add_argument("build", type=Path)
    parser.add_argument("-j", type=int, default=min(len(os.sched_getaffinity(0)), 4), dest="jobs")
    parser.add_argument("-v", action="store_true", dest="verbose")
    parser.add_argument("--root-inside", action="store_true")
    parser.add_argument("choices", nargs="*")
    return parser.parse_intermixed_args()


def choose(choices):
    def known():
        files = [HERE / "harness.yaml", *sorted(HERE.glob("cases/*.yaml")), HERE / "unseen.yaml"]
        return [case for path in files for case in cases.load(path)]

    chosen = {}
    for choice in choices or [""]:
        found = cases.load(Path(choice)) if Path(choice).is_file() else [c for c in known() if choice in c.name]
        if not found:
            raise cases.BadCase(f"'{choice}' is no file, and is in no case's name")
        chosen |= {case.name: case for case in found}
    return list(chosen.values())


def fill_stage(stage, build):
    """Copies, as the user may be unable to read the checkout."""
    (stage / "bin").mkdir()
    for path in build.rglob("tooljail*"):
        if path.is_file() and os.access(path, os.X_OK):
            shutil.copy(path, stage / "bin")
    if not (stage / "bin/tooljail").exists():
        raise cases.BadCase(f"there is no tooljail in {build}")
    shutil.copytree(PROJECT, stage / "project", symlinks=True, ignore=shutil.ignore_patterns("build", ".*", "corpus"))
    machine.system("chmod", "-R", "a+rX", stage / "bin", stage / "project")


def start_worker(stage, installed):
    global tree
    machine.enter(stage, installed)
    tree = Tree()


def run_case(case):
    start = time.monotonic()
    outcome = judge.judge(case, tree)
    if case.verdict:
        outcome.passed = case.verdict == outcome.verdict + ("" if outcome.passed else ", fails")
    return outcome, time.monotonic() - start


def show(case, outcome, seconds, verbose):
    """Returns the word under which tools/test counts the case."""
    if outcome.verdict == judge.SKIPPED and not case.verdict and os.environ["CI"] != "true":
        print(f"SKIPPED {case.name}: {outcome.report}", flush=True)
        return "skipped"
    if not outcome.passed or verbose:
        print(f"{'ok' if outcome.passed else 'FAILED'} {case.name}: {outcome.verdict} ({seconds:.1f} s)")
        print(textwrap.indent(outcome.report, "    "), flush=True)
    elif outcome.verdict == judge.SAID and not case.verdict:
        print(f"said {case.name}: {case.boundary}", flush=True)
    return "passed" if outcome.passed else "failed"


def show_counts(verdicts, what):
    if judged := sum(verdicts[verdict] for verdict in judge.VERDICTS):
        print(f"Of {judged} {what}:", "; ".join(f"{verdicts[verdict]} {verdict}" for verdict in judge.VERDICTS))


def main():
    start, arguments = time.monotonic(), parse_arguments()
    try:
        chosen = choose(arguments.choices)
        fill_stage(arguments.stage, arguments.build)
    except cases.BadCase as error:
        sys.exit(str(error))
    installed = (PROJECT / "build/differential").resolve()
    installed.mkdir(parents=True, exist_ok=True)
    if arguments.root_inside:
        machine.be_root_inside()
    verdicts, unseen, tally = Counter(), Counter(), Counter()
    context, jobs = multiprocessing.get_context("fork"), min(arguments.jobs, len(chosen))
    with ProcessPoolExecutor(jobs, context, start_worker, (arguments.stage, installed)) as pool:
        for case, (outcome, seconds) in zip(chosen, pool.map(run_case, chosen), strict=True):
            tally[show(case, outcome, seconds, arguments.verbose)] += 1
            if not case.verdict:
                (unseen if case.name.startswith("unseen: ") else verdicts)[outcome.verdict] += 1
    show_counts(verdicts, "cases")
    show_counts(unseen, "cases of unseen.yaml")
    is_whole = not arguments.choices and not tally["skipped"]
    if is_whole and verdicts[judge.SAME] < LEAST_SAME * verdicts.total():
        print(f"FAILED: under {LEAST_SAME:.0%} are the same")
        tally["failed"] += 1
    counts = ", ".join(f"{tally[word]} {word}" for word in ("passed", "failed", "skipped"))
    print(f"{counts} in {time.monotonic() - start:.1f}s")
    return 1 if tally["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
