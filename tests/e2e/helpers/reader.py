"""Someone who tries the manual's examples, in a small project and a stand-in home."""

import json
import re
import subprocess

from harness import BIN, PROJECT, TIMEOUT

# Notes the status of each command that fails, and ends what the example left in the background.
SHELL = """
set -o pipefail
trap 'echo $? >>"$0"' ERR
trap 'for job in $(jobs -p); do kill $job; done; wait' EXIT
"""


class Reader:
    def __init__(self, jail):
        self.jail, self.home, self.work = jail, jail.home, jail.work
        jail.env |= {"PATH": f"{BIN}:{jail.env['PATH']}", "PYTHONDONTWRITEBYTECODE": "1"}
        (self.home / ".ssh").mkdir()
        (self.home / ".ssh/id_ed25519").write_text("a stand-in for a key")
        (self.work / "Makefile").write_text("all:\n\t@echo built\ntest:\n\t@echo tested\n")
        (self.work / "tools").symlink_to(PROJECT / "tools")

    def localize(self, text):
        return text.replace("/home/ada", str(self.home))

    def type(self, script, failures=None):
        """Each command must succeed, but for one with a comment such as `# 75: why`. Returns stdout and stderr."""
        noted = self.jail.base / "failures"
        noted.write_text("")
        argv = ["bash", "-c", SHELL + script, noted]
        pipes = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        done = subprocess.run(argv, cwd=self.work, env=self.jail.env, timeout=TIMEOUT, check=False, **pipes)
        expected = re.findall(r" # (\d+): ", script) if failures is None else failures
        assert noted.read_text().split() == expected and done.returncode in {0, *map(int, expected)}, done
        assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
        return done.stdout, done.stderr

    def start(self, script):
        """A script whose last command runs until the test ends."""
        *before, last = script.replace("\\\n", "").splitlines()
        argv = ["bash", "-ec", "\n".join([*before, f"exec {last.removesuffix('&')}"])]
        self.jail.started.append(subprocess.Popen(argv, cwd=self.work, env=self.jail.env, stdin=subprocess.DEVNULL))

    def repeat(self, transcript, failures=None):
        """Types the command after the `$`, which must print what follows it."""
        command, shown = re.fullmatch(r"\$ ((?:[^\n]*\\\n)*[^\n]*\n)(.*)", transcript, re.S).groups()
        self.assert_shown(shown, "".join(self.type(command, failures)))

    def assert_shown(self, shown, real):
        """In SHOWN, a word with three dots stands for the rest of a line, and a line may have been wrapped."""
        pieces = re.split(r"\w*\.\.\.", self.localize(shown).strip())
        pattern = ".+".join(map(re.escape, pieces)).replace("\\\n", "[\n ]")
        assert re.fullmatch(pattern, real.strip()), f"the manual shows:\n{shown}\nbut it is:\n{real}"

    def assert_same_json(self, shown, real, varying=()):
        """The same members and values, but for those named in VARYING, which need only have the same type."""
        self._compare(json.loads(shown), real, varying, None)

    def _compare(self, shown, real, varying, name):
        assert type(shown) is type(real) or {type(shown), type(real)} == {int, float}, (name, shown, real)
        if isinstance(shown, dict):
            assert shown.keys() == real.keys()
            for key in shown:
                self._compare(shown[key], real[key], varying, key)
        elif isinstance(shown, list):
            for pair in zip(shown, real, strict=True):
                self._compare(*pair, varying, name)
        elif isinstance(shown, str) and name not in varying:
            self.assert_shown(shown, real)
        else:
            assert name in varying or shown == real, (name, shown, real)
