"""Everyday jobs on real files, each with a check that it was done. The workdir is a repository."""

import os
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from .sampling import milliseconds

PROJECT = Path(__file__).resolve().parents[2]
# What the workdir starts with: tooljail's own sources, and the packages of tests/node.
MATERIALS = {"src": PROJECT / "src", "node_modules": PROJECT / "build/node/node_modules"}
SAID = "../said"
COMPILED = "backup buffer clock error fd glob loop memory path process resolve tree".split()
MAKEFILE = f"""\
all: $(patsubst %,out/%.o,{" ".join(COMPILED)})
out/%.o: src/lib/base/%.c
\t$(CC) -O2 -D_GNU_SOURCE -Isrc -c -o $@ $<
"""
PYTHON = "import jsonschema, pip._internal.commands.install, pytest, requests; print(1)"
NODE = "for (const name of ['typescript', 'eslint', 'webpack']) require(name); console.log(1)"
PACKAGE = "node_modules/@langchain"
PIPELINES = 200
IDENTITY = "-c user.name=Bench -c user.email=bench@bench.test"


@dataclass
class Workload:
    name: str
    argv: list[str]
    is_done: Callable[[], bool]

    @staticmethod
    def clean_up() -> None:
        subprocess.run(["find", "out", "-mindepth", "1", "-delete"], check=True)

    def time_in(self, jail: list[str], environment: Mapping[str, str] = os.environ) -> float:
        """The milliseconds of JAIL followed by the job. tooljail lists violations on stderr, so that must be empty."""
        self.clean_up()
        elapsed = milliseconds([*jail, *self.argv], environment, SAID)
        if said := Path(SAID).read_text(errors="replace"):
            raise OSError(f"{self.name} should be silent, but said: {said[:300]}")
        if not self.is_done():
            raise OSError(f"{self.name} did not do its work in {jail[0]}")
        return elapsed


def make_repository() -> None:
    """Tracks whatever the workdir has, but for packages and output."""
    os.mkdir("out")
    Path(".gitignore").write_text("node_modules\nout\n")
    Path("Makefile").write_text(MAKEFILE)
    subprocess.run(f"git init -q -b main && git add -A && git {IDENTITY} commit -q -m First", shell=True, check=True)


def printing(name: str, script: str, wanted: bytes | None = None) -> Workload:
    """A job whose lines, in any order, are WANTED; by default those that it prints outside a jail."""
    lines = sorted((wanted or subprocess.check_output(script, shell=True)).splitlines())
    argv = ["sh", "-c", f"exec >out/lines; {script}"]
    return Workload(name, argv, lambda: sorted(Path("out/lines").read_bytes().splitlines()) == lines)


def workloads() -> list[Workload]:
    make_repository()
    objects = [f"{name}.o" for name in COMPILED]
    # `filesystem.temporary` has that name, so the copy is not kept when the call ends.
    copy = f"cp -a {PACKAGE} /tmp/update-check && echo copied"
    return [
        Workload("compile", ["make", "-s", "-j2"], lambda: sorted(os.listdir("out")) == objects),
        printing("python", f'exec python3 -B -c "{PYTHON}"'),
        printing("node", f'exec node -e "{NODE}"'),
        printing("ripgrep", "exec rg -l EOVERFLOW node_modules"),
        printing("cp -a", copy, b"copied"),
        printing("pipelines", f"for n in $(seq {PIPELINES}); do echo $n | tr 0-9 a-j | cut -c 2-; done"),
        printing("git", "git status -s && git clone -q . out/clone && git -C out/clone ls-files", tracked()),
        Workload("true", ["true"], lambda: True),
    ]


def tracked() -> bytes:
    return subprocess.check_output(["git", "ls-files"])
