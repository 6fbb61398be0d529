"""Whether a staged call's time depends on the size of the tree."""

import os
from functools import partial
from pathlib import Path

from .sampling import interleave, milliseconds, print_times, program, verdict

STAGED_TARGET = 1.5


def staged_cost(rounds: int) -> bool:
    """Changes one file and commits that, in a small tree and in a large one."""
    run = [program("tooljail"), "run", "--mode", "staged"]
    ways = {}
    for files in (100, 100_000):
        for number in range(files):
            os.makedirs(f"{files}/{number // 100}", exist_ok=True)
            Path(f"{files}/{number // 100}/{number}").write_text("a line\n")
        ways[f"among {files:,} files"] = partial(
            milliseconds, [*run, "-C", str(files), "--", "sh", "-c", "echo more >> 0/0"]
        )
    os.sync()
    print(f"A staged call that changes one file, with its commit, {rounds} interleaved rounds, in ms")
    small, large = ways
    return verdict("ratio", print_times(interleave(ways, rounds), small)[large], STAGED_TARGET, "x")
