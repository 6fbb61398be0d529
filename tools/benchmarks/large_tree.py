"""What the look for secrets and repositories adds to a call in a large work tree."""

import itertools
import os
import statistics
import subprocess
from functools import partial
from pathlib import Path

from .sampling import interleave, milliseconds, program, verdict

TARGET_MS = 10
# The directories at each level, and the files in each of the last.
SHAPES = {"small": ((2,), 10), "wide": ((100, 20), 100), "deep": ((10, 10, 10, 20), 10)}
COMMANDS = {"true": ["true"], "a write in 0.1 s": ["sh", "-c", "touch new; sleep 0.1"]}


def make_repository(top: Path, levels: tuple[int, ...], files: int) -> None:
    for names in itertools.product(*map(range, levels)):
        directory = top.joinpath(*(f"part{name}" for name in names))
        directory.mkdir(parents=True)
        for number in range(files):
            os.mknod(directory / f"file{number}.js")
    for arguments in (["init", "-q"], ["add", "-A"]):
        subprocess.run(["git", "-C", top, *arguments], check=True)
    (top / ".env").write_text("TOKEN=made-up\n")


def large_tree(rounds: int) -> bool:
    print(f"A call in a repository of 200,000 files, over one in a repository of 20; {rounds} interleaved rounds")
    for shape, (levels, files) in SHAPES.items():
        make_repository(Path(shape), levels, files)
    os.sync()
    run = [program("tooljail"), "run", "-C"]
    for shape in SHAPES:
        print(f"  the first call, {shape}: {milliseconds([*run, shape, '--', 'true']):.0f} ms")
    met = True
    for name, command in COMMANDS.items():
        samples = interleave({shape: partial(milliseconds, [*run, shape, "--", *command]) for shape in SHAPES}, rounds)
        small = statistics.median(samples.pop("small"))
        for shape, times in samples.items():
            met &= verdict(f"{name}, {shape}, over {small:.1f} ms", statistics.median(times) - small, TARGET_MS, " ms")
    return met
