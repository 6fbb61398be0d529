"""The baseline: bubblewrap with a real jail's mounts, but no seccomp, Landlock, limits or log."""

import os
import subprocess

from .sampling import program

WITH_LINKS = ("/", "/etc")


def in_jail(*command: str) -> list[str]:
    return subprocess.check_output(["tooljail", "run", "-q", "--", *command], text=True).splitlines()


def links(directories: tuple[str, ...] = WITH_LINKS) -> list[str]:
    found = in_jail("find", *directories, "-maxdepth", "1", "-type", "l", "-printf", r"--symlink\n%l\n%p\n")
    return [*found, "--proc", "/proc", "--dev", "/dev"]


def like_root() -> list[str]:
    """The options that give bubblewrap each mount of a real jail. It is spared the generated files."""
    options = []
    for line in in_jail("cat", "/proc/self/mountinfo"):
        path, flags = line.split()[4:6]
        if path == "/" or path.split("/")[1] in ("proc", "dev"):
            continue
        if path == os.getcwd():
            options += ["--bind", path, path]
        else:
            options += ["--tmpfs", path] if flags.startswith("rw") else ["--ro-bind", path, path]
    return options


def bubblewrap(mounts: list[str], with_links_of: tuple[str, ...] = WITH_LINKS) -> list[str]:
    return [program("bwrap"), "--unshare-all", "--die-with-parent", "--new-session", *mounts, *links(with_links_of)]
