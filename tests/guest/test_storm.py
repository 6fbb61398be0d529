"""As root, on a clock that counts instructions: watched calls under a 1 kHz timer and a stream of SIGCHLD."""

from pathlib import Path

import pytest
from calls import become_user
from harness import BIN


def storm(jail, calls):
    result = jail.run(BIN / "tooljail-signals", "storm", calls, options=["--read", BIN])
    (jail.work / "fifo").unlink()
    return result


@pytest.mark.parametrize("caller", ["root", "user"])
@pytest.mark.parametrize("calls", [5000, 100_000])
def test_no_call_fails(jail, caller, calls):
    if caller == "user":
        become_user(jail)
    result = storm(jail, calls)
    assert (result.out, result["enforcement"]["audit"]) == ("0 failures, signals\n", "full")


def test_only_yamas_last_scope_forbids_the_tracer(jail):
    """It comes last, since that scope cannot be left."""
    become_user(jail)
    for scope, audit in ((1, "full"), (2, "full"), (3, "no-ptrace")):
        Path("/proc/sys/kernel/yama/ptrace_scope").write_text(str(scope))
        result = storm(jail, 200)
        *failures, count = result.out.splitlines()
        assert (count, result["enforcement"]["audit"]) == (f"{len(failures)} failures, signals", audit)
        # Untraced, a refused call may get EINTR in place of EPERM, and a connect is interrupted as it is outside.
        assert set(failures) <= ({"a refused call: EINTR", "connect: EINTR"} if scope == 3 else set())
