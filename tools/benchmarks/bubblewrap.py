"""The baseline: bubblewrap as a user would call it, with no seccomp, Landlock, limits or log."""

import os
from pathlib import Path

from .sampling import program

BASELINE = "plain bwrap"


def plain_root() -> list[str]:
    """bubblewrap's options for /usr with its links, /etc, /proc, /dev, /tmp and the workdir."""
    links = [link for link in Path("/").iterdir() if link.is_symlink() and link.resolve().is_relative_to("/usr")]
    return [
        *("--ro-bind", "/usr", "/usr", "--ro-bind", "/etc", "/etc"),
        *(word for link in links for word in ("--symlink", os.readlink(link), str(link))),
        *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--bind", os.getcwd(), os.getcwd()),
    ]


def plain_bubblewrap() -> list[str]:
    return [program("bwrap"), "--unshare-all", "--die-with-parent", "--new-session", *plain_root()]
