"""Other sandboxes, where they are installed, on the same work. There is no target."""

import json
import os
import pwd
import shlex
import shutil
import statistics
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path

from .bubblewrap import plain_bubblewrap, plain_root
from .sampling import interleave, program
from .workloads import Workload, workloads

PEERS = ("srt", "runc", "runsc")
TRUE_ROUNDS = 11
WORKLOAD_ROUNDS = 3
SLOW_MS = 2000
# What each one runs: sh takes the job from this file, since a container's command is fixed in its bundle.
JOB = ["sh", "job"]


def write_bundle(path: Path, own_user_namespace: bool) -> None:
    """The baseline's root as an OCI bundle. It asks for no limit and no seccomp filter."""
    (path / "root").mkdir(parents=True)
    mounts: list[dict[str, object]] = []
    options = iter(plain_root())
    for option in options:
        first = next(options)
        if option == "--symlink":
            link = path / "root" / next(options).lstrip("/")
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(first)
        elif option.endswith("bind"):
            flags = ["rbind", "rw" if option == "--bind" else "ro"]
            mounts.append({"type": "bind", "source": first, "destination": next(options), "options": flags})
        else:
            kind = "proc" if option == "--proc" else "tmpfs"
            mounts.append({"type": kind, "source": kind, "destination": first})
    config = {
        "ociVersion": "1.0.2",
        "root": {"path": "root", "readonly": True},
        "mounts": mounts,
        "process": {
            "args": JOB,
            "cwd": os.getcwd(),
            "env": [f"{name}={value}" for name, value in os.environ.items()],
            "user": {"uid": 0, "gid": 0},
        },
        "linux": namespaces(own_user_namespace),
    }
    (path / "config.json").write_text(json.dumps(config))


def namespaces(with_user: bool) -> dict[str, object]:
    kinds = [{"type": kind} for kind in ("mount", "pid", "network", "ipc", "uts")]
    if not with_user:
        return {"namespaces": kinds}
    return {
        "namespaces": [*kinds, {"type": "user"}],
        "uidMappings": [{"containerID": 0, "hostID": os.getuid(), "size": 1}],
        "gidMappings": [{"containerID": 0, "hostID": os.getgid(), "size": 1}],
    }


def prepare_peer(name: str, path: str) -> list[str]:
    """The command line that runs JOB."""
    own = Path("..", name).resolve()
    if name == "srt":
        network: dict[str, list[str]] = {"allowedDomains": [], "deniedDomains": []}
        files = {"denyRead": [], "allowWrite": [os.getcwd()], "denyWrite": []}
        own.write_text(json.dumps({"network": network, "filesystem": files}))
        return [path, "--settings", str(own), *JOB]
    write_bundle(own, own_user_namespace=name == "runc")  # runsc makes one for itself
    rootless = ["--rootless=true"] + (["--network=none", "--ignore-cgroups"] if name == "runsc" else [])
    return [path, "--root", str(own / "state"), *rootless, "run", "--bundle", str(own), "bench"]


def print_row(workload: Workload, jails: dict[str, list[str]], environment: dict[str, str], rounds: int) -> None:
    Path(JOB[1]).write_text(f"exec {shlex.join(workload.argv)}\n")
    job = replace(workload, argv=[])
    samples, failures = {}, []
    for name, argv in jails.items():
        try:
            samples[name] = [job.time_in(argv, environment)]
        except (OSError, subprocess.CalledProcessError) as failure:
            if name not in PEERS:
                raise
            failures.append(f"    {name} cannot run it: {failure}")
    quick = {name: partial(job.time_in, jails[name], environment) for name in samples if samples[name][0] < SLOW_MS}
    samples |= interleave(quick, rounds, warm_up=0)
    medians = {name: statistics.median(taken) for name, taken in samples.items()}
    cells = [
        f"{medians[name]:.1f} ({medians[name] / medians['bwrap']:.2f}x)" if name in medians else "-" for name in jails
    ]
    print(f"  {workload.name:10}" + "".join(f"{cell:>18}" for cell in cells), *failures, sep="\n")


def peers(search_path: str) -> bool:
    """SEARCH_PATH is the caller's PATH, on which srt also finds its own needs."""
    print(
        f"Other sandboxes: medians in ms, of {TRUE_ROUNDS} interleaved rounds of true and {WORKLOAD_ROUNDS} of the rest"
    )
    installed = {}
    for name in PEERS:
        if path := shutil.which(name, path=search_path):
            installed[name] = prepare_peer(name, path)
        else:
            print(f"  {name} is not measured: it is not on PATH for the user {pwd.getpwuid(os.getuid()).pw_name}")
    if not installed:
        return True
    jails = {
        "bwrap": [*plain_bubblewrap(), *JOB],
        "tooljail": [program("tooljail"), "run", "--", *JOB],
    } | installed
    environment = dict(os.environ, PATH=f"{os.environ['PATH']}:{search_path}")
    print(f"  What takes over {SLOW_MS} ms is run once.")
    print(f"  {'':10}" + "".join(f"{name:>18}" for name in jails))
    for job in workloads():
        print_row(job, jails, environment, TRUE_ROUNDS if job.name == "true" else WORKLOAD_ROUNDS)
    return True
