"""tooljail-diff confines itself, and still shows every change."""

import select
from pathlib import Path

import pytest
from harness import BIN, TIMEOUT
from staged import REVIEW

CAP_DAC_READ_SEARCH = 1 << 2


def status(pid):
    return dict(line.split(":\t", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines() if ":\t" in line)


def test_it_is_confined_by_the_time_that_it_prints(jail):
    diff = jail.start("diff", jail.sh("seq 100000 > big", options=REVIEW)["id"])
    assert select.select([diff.stdout], [], [], TIMEOUT)[0]
    seen = status(diff.pid)
    assert int(seen["Seccomp_filters"]) == int(status("self")["Seccomp_filters"]) + 1
    assert seen["NoNewPrivs"] == "1" and int(seen["CapPrm"], 16) == CAP_DAC_READ_SEARCH
    assert diff.communicate(timeout=TIMEOUT)[0].endswith("+100000\n") and diff.returncode == 0


@pytest.mark.parametrize("landlock", [True, False], ids=["", "no Landlock"])
def test_it_reads_files_of_mode_000(jail, landlock):
    change = jail.sh("mkdir d; echo unseen > d/f; chmod 0 d/f d", options=REVIEW)["id"]
    if not landlock:
        jail.prefix = [BIN / "tooljail-syscall", "block", "landlock_create_ruleset"]
    done = jail.cli("diff", change)
    assert done.returncode == 0 and "\n+unseen\n" in done.stdout
