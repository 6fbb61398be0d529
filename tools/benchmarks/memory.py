"""The supervisor's memory under a flood of output."""

import json
import os
import subprocess
from pathlib import Path

from .sampling import verdict

MEMORY_TARGET_MIB = 8
STREAM_BYTES = 512 << 20
ENDLESS_OUTPUT = {
    "text": "yes 'a line of ordinary text'",
    "control bytes": "cat /dev/zero",
    "invalid UTF-8": r"""yes "$(printf '\377\001\376\033\300\002')" """,
}


def peak_mib(options: list[str], source: str) -> float:
    """An upper bound: the kernel gives the largest of the supervisor and the processes beneath it."""
    flood = f"{source} | head -c {STREAM_BYTES}"
    # Through time(1), since a process's peak starts from that of the one which forked it.
    timed = ["time", "--format=%M", "--output=../peak"]
    argv = [*timed, "tooljail", "run", *options, "--", "sh", "-c", f"{flood} >&2 & {flood}; wait"]
    with open("../result" if "--json" in options else os.devnull, "wb") as output:
        subprocess.run(argv, stdout=output, stderr=subprocess.DEVNULL, check=True)
    if options:
        result = json.loads(Path("../result").read_bytes())
        if not result["stdout"]["bytes"] == result["stderr"]["bytes"] == STREAM_BYTES:
            raise OSError(f"the output did not all arrive from: {flood}")
    return int(Path("../peak").read_text()) / 1024


def memory() -> bool:
    modes: dict[str, list[str]] = {"plain": [], "--json": ["--json"], "--result": ["--result", "../result"]}
    print("The supervisor's peak resident memory while the tool prints 1 GiB, half on each stream, in MiB")
    print(f"  {'':24}" + "".join(f"{mode:>10}" for mode in modes))
    peaks = []
    for kind, source in ENDLESS_OUTPUT.items():
        row = [peak_mib(options, source) for options in modes.values()]
        print(f"  {kind:24}" + "".join(f"{peak:10.2f}" for peak in row), flush=True)
        peaks += row
    return verdict("largest", max(peaks), MEMORY_TARGET_MIB, " MiB")
