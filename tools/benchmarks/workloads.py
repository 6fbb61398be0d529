"""Three ordinary jobs in the workdir, each with a check that it was done."""

import os
import shutil
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from .sampling import milliseconds

SOURCES = 30
TRACKED_FILES = 200
SAID = "../said"
HEADERS = "".join(f"#include <{name}.h>\n" for name in ("errno", "signal", "stdio", "stdlib", "string", "unistd"))
MAKEFILE = """\
out/program: $(patsubst %.c,out/%.o,$(wildcard *.c))
\t$(CC) -o $@ $^
out/%.o: %.c
\t$(CC) -O2 -c -o $@ $<
"""
GIT = """
cd tree && git init -q -b main && git add -A &&
git -c user.name=Bench -c user.email=bench@bench.test commit -q -m First && git clone -q . ../clone
"""


@dataclass
class Workload:
    name: str
    argv: list[str]
    outputs: list[str]  # directories, which are empty before each run
    is_done: Callable[[], bool]

    def time_in(self, jail: list[str], environment: Mapping[str, str] = os.environ) -> float:
        """The milliseconds of JAIL followed by the job. tooljail lists violations on stderr, so that must be empty."""
        for output in self.outputs:
            shutil.rmtree(output, ignore_errors=True)
            os.mkdir(output)
        elapsed = milliseconds([*jail, *self.argv], environment, SAID)
        if said := Path(SAID).read_text(errors="replace"):
            raise OSError(f"{self.name} should be silent, but said: {said[:300]}")
        if not self.is_done():
            raise OSError(f"{self.name} did not do its work in {jail[0]}")
        return elapsed


def prepare_make() -> Workload:
    os.mkdir("project")
    Path("project/Makefile").write_text(MAKEFILE)
    for number in range(SOURCES):
        Path(f"project/part{number}.c").write_text(f'{HEADERS}void part{number}(void) {{ puts("{number}"); }}\n')
    calls = "".join(f"void part{number}(void); part{number}();\n" for number in range(SOURCES))
    Path("project/main.c").write_text(f"int main(void) {{\n{calls}}}\n")

    def is_done() -> bool:
        return list(map(int, subprocess.check_output("project/out/program").split())) == list(range(SOURCES))

    return Workload("make", ["make", "-s", "-j2", "-C", "project"], ["project/out"], is_done)


def prepare_grep() -> Workload:
    search = "grep -r EOVERFLOW /usr/include"
    wanted = sorted(subprocess.check_output(search.split()).splitlines())

    def is_done() -> bool:
        return sorted(Path("found/lines").read_bytes().splitlines()) == wanted

    return Workload("grep", ["sh", "-c", f"exec {search} >found/lines"], ["found"], is_done)


def prepare_git() -> Workload:
    files = {f"{number % 10}/{number}.txt": f"line {number}\n" * 100 for number in range(TRACKED_FILES)}
    for name, text in files.items():
        Path("tree", name).parent.mkdir(parents=True, exist_ok=True)
        Path("tree", name).write_text(text)

    def is_done() -> bool:
        return all(Path("clone", name).read_text() == text for name, text in files.items())

    return Workload("git", ["sh", "-c", GIT], ["tree/.git", "clone"], is_done)


WORKLOADS = {"make": prepare_make, "grep": prepare_grep, "git": prepare_git}
