"""Looks at processes and threads, any of which may end meanwhile."""

from pathlib import Path


def read_proc(path):
    """The text of a file beneath /proc, which is empty once its process or thread is gone."""
    try:
        return Path(path).read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def name_of(pid):
    return read_proc(f"/proc/{pid}/comm").removesuffix("\n")


def of_each_thread(pid, file):
    try:
        tasks = list(Path(f"/proc/{pid}/task").iterdir())
    except (FileNotFoundError, ProcessLookupError):
        return ""
    return "".join(read_proc(task / file) for task in tasks)


def descendants(pid):
    """The children first."""
    children = [int(child) for child in of_each_thread(pid, "children").split()]
    return children + [each for child in children for each in descendants(child)]


def context_switches(pid):
    return [line for line in of_each_thread(pid, "status").splitlines() if "ctxt_switches" in line]
