"""On random trees, policies and paths, an access is logged or counted as quiet exactly when the policy made it fail.

Each access is made twice on the same tree, built anew: with no jail, and in one. To replay a failure, or to try more:
tests/e2e/run BUILD_DIR user sandbox/monitor/test_audit_property.py --seeds FIRST-LAST
"""

import errno
import fnmatch
import json
import os
import random
import shutil

ACCESSES = 25
NAMES = ["a", "b", "c", "d"]
NEW = "-renamed"
READS = {
    "read": "os.close(os.open(path, os.O_RDONLY))",
    "enter": "os.chdir(path)",
}
WRITES = {
    "append": "os.close(os.open(path, os.O_WRONLY | os.O_APPEND))",
    "output": "os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC))",
    "create": "os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL))",
    "truncate": "os.truncate(path, 0)",
    "chmod": "os.chmod(path, 0o700)",
    "mkdir": "os.mkdir(path)",
    "symlink": "os.symlink('a', path)",
    "unlink": "os.unlink(path)",
    "rmdir": "os.rmdir(path)",
    "rename": f"os.rename(path, path + {NEW!r})",
}
CALLS = READS | WRITES
TOOL = "import posix as os, sys\npath = sys.argv[1]\ntry: {}\nexcept OSError as error: print(error.errno)"


class World:
    """A tree and a policy, which depend only on the seed."""

    def __init__(self, jail, seed):
        self.jail, self.chance = jail, random.Random(seed)
        self.tops = [str(jail.work), str(jail.outside)]
        self.directories, self.files, self.links = list(self.tops), [], {}
        for _ in range(24):
            self.grow()
        for link in self.links:
            self.links[link] = self.spell(self.some_path(), os.path.dirname(link))
        self.policy = self.some_policy()

    def grow(self):
        path = f"{self.chance.choice(self.directories)}/{self.chance.choice(NAMES)}"
        if path not in self.entries():
            kind = self.chance.choice([self.directories, self.directories, self.files, self.files, None])
            self.links.update({path: None}) if kind is None else kind.append(path)

    def entries(self):
        return [*self.directories[len(self.tops) :], *self.files, *self.links]

    def some_path(self):
        entry = self.chance.choice(self.entries())
        return entry if self.chance.random() < 0.7 else f"{entry}/{self.chance.choice(NAMES)}"

    def spell(self, path, start):
        """PATH, absolute or from START, and perhaps by way of some other entry."""
        chance = self.chance
        if chance.random() < 0.2:
            detour = chance.choice(self.directories)
            return f"{os.path.relpath(detour, start)}/{os.path.relpath(path, detour)}"
        return path if chance.random() < 0.5 else os.path.relpath(path, start)

    def some_policy(self):
        chance, work = self.chance, str(self.jail.work)

        def some(paths):
            return chance.sample(paths, min(len(paths), chance.randrange(3)))

        plain = [*self.directories[1:], *self.files]
        inside = [os.path.relpath(path, work) for path in plain if path.startswith(work)]
        quiet = [{"op": chance.choice(["read", "write"]), "target": f"{top}/**"} for top in some(self.directories)]
        return {
            "workdir": {
                "mode": chance.choice(["write", "write", "read"]),
                "hide": some([*inside, "d", "*/d"]),
                "protect": some([*inside, "c", "**/c"]),
            },
            "filesystem": {"read": some(plain), "write": some(plain), "hide": some(plain)},
            "audit": {"quiet": quiet},
        }

    def climbed(self, path):
        """The directories that a .. leaves, in PATH and in the links on its way."""
        at, names = str(self.jail.work), path.split("/")
        for _ in range(1000):  # links may form a loop
            if not names:
                return
            name = names.pop(0)
            if name == "..":
                yield at
            step = os.path.normpath(os.path.join(at, name or "/"))
            if step in self.links:
                names[:0] = self.links[step].split("/")
            else:
                at = step

    def build(self):
        for top in self.tops:
            shutil.rmtree(top)
        for path in self.directories:
            os.mkdir(path)
        for path in self.files:
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT))
        for path, target in self.links.items():
            os.symlink(target, path)

    def unjailed(self, call, path):
        """The access's errno, or 0."""
        self.build()
        os.chdir(self.jail.work)
        try:
            exec(CALLS[call], {"os": os, "path": path})
        except OSError as error:
            return error.errno
        return 0

    def jailed(self, call, path, quiet):
        self.build()
        sections = {name: {key: value for key, value in keys.items() if value} for name, keys in self.policy.items()}
        sections["audit"] = {"quiet": {"replace": quiet}}
        result = self.jail.run("/usr/bin/python3", "-ISc", TOOL.format(CALLS[call]), path, policy=json.dumps(sections))
        assert result.status == 0, json.dumps(result, indent=1)
        return int(result.out or 0), result


def is_quiet(violation, rules):
    return any(r["op"] == violation["op"] and fnmatch.fnmatch(violation["target"] + "/", r["target"]) for r in rules)


def violation_of(world, call, path):
    """The errno in the jail, and the violation, which a second call names if the first kept it quiet."""
    rules = world.policy["audit"]["quiet"]
    held, result = world.jailed(call, path, rules)
    was_quiet = result["violations_quiet"]
    assert len(result["violations"]) + was_quiet <= 1
    if was_quiet:
        again, result = world.jailed(call, path, [])
        assert again == held and result["violations"]
    violation = next(iter(result["violations"]), None)
    assert not violation or is_quiet(violation, rules) == bool(was_quiet)
    return held, violation


def fails_anyway(call, free, violation):
    """Whether the policy may refuse what fails alike with no jail."""
    return (
        violation["rule"].endswith(".hide")
        or violation["target"].endswith(NEW)
        or (call in ("unlink", "rmdir") and free in (errno.EISDIR, errno.ENOTDIR))
    )


def disagreement(world, call, path, free, held, violation):
    """What is wrong, going by tooljail-result(5), or None. FREE and HELD are the errnos without and with the jail."""
    if not violation:
        tidies = call == "rmdir" and os.path.realpath(world.jail.work / path) in world.policy["filesystem"]["write"]
        return "only the jail failed it, but it is not logged" if held and not free and not tidies else None
    if not held:
        return "it succeeded, but is logged"
    if violation["op"] == "read" and violation["target"] in world.climbed(path):
        return None
    if violation["op"] != ("read" if call in READS else "write"):
        return "the wrong op"
    if held == free and not fails_anyway(call, free, violation):
        return "it fails alike with no jail, but is logged"
    return None


def pytest_generate_tests(metafunc):
    first, last = map(int, metafunc.config.getoption("seeds").split("-"))
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(first, last + 1))


def test_the_log_agrees_with_the_kernel(jail, seed, monkeypatch):
    monkeypatch.chdir(jail.base)
    world, wrong, logged = World(jail, seed), [], 0
    for _ in range(ACCESSES):
        call = world.chance.choice([*READS, "read", "read", *WRITES])
        path = world.spell(world.some_path(), jail.work)
        free = world.unjailed(call, path)
        held, violation = violation_of(world, call, path)
        logged += bool(violation)
        if why := disagreement(world, call, path, free, held, violation):
            names = [errno.errorcode.get(code, "success") for code in (free, held)]
            wrong.append(f"{why}: {call} {path}: {names} {violation and (violation['rule'], violation['target'])}")
    told = "\n".join([*wrong, json.dumps([world.policy, world.directories, world.files, world.links])])
    assert not wrong, told.replace(str(jail.base), "")
    assert logged


def test_ways_that_only_the_jail_bars(jail):
    jail.host("mkdir hidden open; touch file; ln -s absent ../outside/dangling; ln -s ../outside/../work/file detour")
    script = "cat open/../file hidden/../file detour; unlink ../outside/dangling; rmdir ../outside/."
    assert jail.sh(script, policy="workdir: {hide: hidden}").refused == [
        ("filesystem", "read", f"{jail.work}/hidden"),
        ("filesystem", "read", f"{jail.outside}"),
        ("filesystem", "write", f"{jail.outside}/dangling"),
    ]
