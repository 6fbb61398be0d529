"""What /proc says of tooljail's own processes."""

from pathlib import Path


def children(pid: int) -> list[int]:
    return [
        int(child) for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
    ]


def own_processes(pid: int) -> list[int]:
    """PID and those beneath it, but for the tools."""
    if not Path(f"/proc/{pid}/comm").read_text().startswith("tooljail"):
        return []
    return [pid, *(own for child in children(pid) for own in own_processes(child))]


def field_mib(path: str, field: str) -> float:
    return int(Path(path).read_text().split(f"\n{field}:")[1].split()[0]) / 1024


def pss_mib(pid: int) -> float:
    """Init is not dumpable, which hides its PSS. Its anonymous pages count in full instead, though many are shared."""
    try:
        return field_mib(f"/proc/{pid}/smaps_rollup", "Pss")
    except PermissionError:
        return field_mib(f"/proc/{pid}/status", "RssAnon")


def cpu_nanoseconds(pid: int) -> int:
    return sum(int((task / "schedstat").read_text().split()[0]) for task in Path(f"/proc/{pid}/task").iterdir())
