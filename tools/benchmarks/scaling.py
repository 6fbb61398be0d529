"""Whether ten times the grants, matches, hosts, violations or concurrent calls cost more than ten times as much."""

import fcntl
import json
import os
import select
import statistics
import time
from functools import partial
from pathlib import Path

from .processes import own_processes, pss_mib
from .sampling import interleave, milliseconds, print_times, program, verdict
from .service import Client, running_service

FACTOR = 10
ROUNDS = 5
Cost = tuple[float, float]  # ms and MiB


def call_cost(policy: dict[str, object], script: str, violations: int = 0, workdir: str = ".") -> Cost:
    """The memory is the peak of the call's largest process. See peak_mib in memory.py for the use of time(1)."""
    Path("../scale.json").write_text(json.dumps(policy))
    timed = [program("time"), "--format=%M", "--output=../peak"]
    run = ["tooljail", "run", "-p", "../scale.json", "-C", workdir, "--json"]
    elapsed = milliseconds([*timed, *run, "--", "bash", "-c", script], said="../result")
    result = json.loads(Path("../result").read_bytes())
    seen = sum(violation["count"] for violation in result["violations"]) + result["violations_dropped"]
    if seen != violations:
        raise OSError(f"{seen} violations were counted, not {violations}, for: {script}")
    return elapsed, int(Path("../peak").read_text()) / 1024


def grants(count: int) -> Cost:
    """The tool opens a file in each."""
    directories = [Path("../granted", str(number)).resolve() for number in range(count)]
    for directory in directories:
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "file").touch()
    script = f"set -e; for n in {{0..{count - 1}}}; do : <../granted/$n/file; done"
    return call_cost({"filesystem": {"read": list(map(str, directories))}}, script)


def tree_with(name: str, count: int) -> str:
    """Each file is in a directory of its own, which needs a pin."""
    top = Path(f"../{count}{name}")
    if not top.exists():
        for number in range(count):
            directory = top / str(number // 100) / str(number)
            directory.mkdir(parents=True)
            (directory / name).write_text("made up")
    return str(top)


def hidden_matches(count: int) -> Cost:
    return call_cost({"workdir": {"hide": ["**/*.gen"]}}, "true", workdir=tree_with("a.gen", count))


def protected_matches(count: int) -> Cost:
    """The write is for the look at absent names, when the call ends."""
    return call_cost({"workdir": {"protect": ["**/*.gen"]}}, "touch new", workdir=tree_with("a.gen", count))


def secrets(count: int) -> Cost:
    """The tool opens each directory, and the observer asks the plan about each."""
    return call_cost({}, "ls -R >/dev/null", workdir=tree_with(".env", count))


def hosts(count: int) -> Cost:
    """The tool resolves each, at the gateway. Nothing is looked up outside until it connects."""
    names = [f"host{number}.bench.test" for number in range(count)]
    return call_cost({"network": {"allow": names}}, f"getent ahostsv4 host{{0..{count - 1}}}.bench.test >/dev/null")


def violations(count: int) -> Cost:
    """Each is of another file."""
    return call_cost({}, f"for n in {{1..{count}}}; do true >/usr/bench$n; done 2>/dev/null; true", count)


def concurrent_calls(count: int) -> Cost:
    """A service starts, has COUNT tools waiting at a lock, and answers for each. The memory is the PSS of all ours."""
    Path("ready").unlink(missing_ok=True)
    os.mkfifo("ready")
    started = time.perf_counter()
    with (
        open("gate", "w") as gate,
        open("ready", "r+b", buffering=0) as ready,
        running_service("--jobs", str(count)) as service,
        Client() as client,
    ):
        fcntl.flock(gate, fcntl.LOCK_EX)
        for _ in range(count):
            client.send(["sh", "-c", "echo >ready; exec flock -s gate true"])
        for _ in range(count):
            if ready not in select.select([ready, client.socket], [], [])[0]:
                raise OSError(f"a call did not wait: {client.replies.readline()!r}")
            ready.read(1)
        paused = time.perf_counter()
        memory = sum(map(pss_mib, own_processes(service)))
        started += time.perf_counter() - paused
        fcntl.flock(gate, fcntl.LOCK_UN)
        for _ in range(count):
            client.receive()
        return (time.perf_counter() - started) * 1000, memory


def scaling() -> bool:
    sizes = {
        grants: 200,
        hidden_matches: 1500,
        protected_matches: 1500,
        secrets: 1500,
        hosts: 500,
        violations: 2000,
        concurrent_calls: 10,
    }
    print(f"{FACTOR} times as many, {ROUNDS} interleaved rounds, in ms")
    met = []
    for cost, size in sizes.items():
        ways = {f"{count:,} {cost.__name__.replace('_', ' ')}": partial(cost, count) for count in (size, FACTOR * size)}
        few, many = ways
        costs = interleave(ways, ROUNDS, warm_up=0)
        ratios = print_times({way: [ms for ms, _ in taken] for way, taken in costs.items()}, few)
        small, large = (statistics.median(mib for _, mib in taken) for taken in costs.values())
        met.append(verdict("time", ratios[many], FACTOR, "x"))
        met.append(verdict(f"memory, {small:.1f} and {large:.1f} MiB", large / small, FACTOR, "x"))
    return all(met)
