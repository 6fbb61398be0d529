"""All that the comparison overlooks. A case adds to it with `mask` and `varies`."""

import hashlib
import os
import re
import stat
import struct
from fnmatch import fnmatchcase
from pathlib import Path

from machine import HOME

# In output only.
MASKS = {
    r"\b\d+(\.\d+)? ?(ms|s|secs?|seconds)\b": "<duration>",
    r"\b\d{4}-\d\d-\d\d[T ]\d\d[:_]\d\d[:_]\d\d([._]\d+)?": "<time>",
    r"(?<=process )\d+|(?<===)\d+(?===)": "<pid>",
}

# Not compared, with all beneath them: caches and tools' own scratch files, which a jail never changes on the host.
IGNORED = """
~/.cache ~/.npm ~/.local/share/pnpm/store ~/.local/state/pnpm ~/.cargo/registry ~/.cargo/git ~/.cargo/.package-cache
~/.cargo/.global-cache ~/go/pkg ~/.config/go/telemetry ~/.m2/repository ~/.local/state/mise ~/.local/share/uv/*/.lock
~/.local/state/tooljail ~/.config/chromium/Crash* ~/.config/composer/.htaccess ~/.local/share/composer/.htaccess
/tmp/hsperfdata_ada /tmp/jest_* /tmp/v8-compile-cache-* /tmp/node-compile-cache /tmp/pytest-of-ada /tmp/yarn--*
/tmp/uv-*.lock
""".split()
IGNORED_PATTERN = re.compile(
    "(" + "|".join(re.escape(p.replace("~", HOME)).replace(r"\*", "[^/]*") for p in IGNORED) + ")(/|$)"
)
# These hold the time of their source. Only their presence and mode are compared.
VARYING = ["*.pyc"]
PROJECTS = f"{HOME}/work/"


def output(text, case):
    for pattern in case.mask:
        text = re.sub(pattern, "", text)
    for pattern, replacement in MASKS.items():
        text = re.sub(pattern, replacement, text)
    return text


def is_compared(path):
    """Elsewhere than in the projects, a directory counts only by what it holds, and bytecode is a cache."""
    if path.startswith(PROJECTS):
        return True
    return not (IGNORED_PATTERN.match(path) or "/__pycache__/" in path or stat.S_ISDIR(mode_of(path)))


def mode_of(path):
    return os.lstat(path).st_mode if os.path.lexists(path) else 0


def matches(path, patterns):
    """A pattern matches the path's last components, or those of a directory above it."""
    patterns = [p.replace("~", HOME, 1) if p.startswith(("~", "/")) else f"*/{p}" for p in patterns]
    return any(fnmatchcase(path, p) or fnmatchcase(path, f"{p}/*") for p in patterns)


def git_index(data):
    """The entries of versions 2 and 3, without their times and inode numbers."""
    lines, at = [], 12
    for _ in range(struct.unpack_from(">I", data, 8)[0]):
        mode, name_hash, flags = struct.unpack_from(">24xI12x20sH", data, at)
        start = at + (64 if flags & 0x4000 else 62)
        end = data.index(b"\0", start)
        lines.append(f"{mode:o} {name_hash.hex()} {data[at + 60 : start].hex()} {data[start:end]!r}\n")
        at += (end - at + 8) // 8 * 8
    return "".join(lines)


def file(path, case):
    """Describes the type, mode and content as text."""
    mode = mode_of(path)
    if not mode:
        return "absent\n"
    head = stat.filemode(mode) + "\n"
    if stat.S_ISLNK(mode):
        return head + os.readlink(path) + "\n"
    if not stat.S_ISREG(mode) or matches(path, VARYING + case.varies):
        return head
    data = Path(path).read_bytes()
    if data.startswith((b"DIRC\0\0\0\2", b"DIRC\0\0\0\3")):
        return head + git_index(data)
    if "/.git/logs/" in path:  # `git remote rename` signs these with the host's name, whatever user.email says.
        data = re.sub(rb"<ada@\w+\.\(none\)>", b"<ada@HOST>", data)
    if re.search(rb"[\0-\10\16-\32]", data) or len(data) > 100_000:
        return head + f"{len(data)} bytes, SHA-256 {hashlib.sha256(data).hexdigest()}\n"
    return head + data.decode(errors="backslashreplace")
