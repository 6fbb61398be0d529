"""The ledger as a stored format, and the shipped example."""

import contextlib
import sqlite3

import pytest
from flowing import REFUSED
from harness import BIN, PROJECT


def execute(flow, script):
    flow.ledger.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(flow.ledger)) as db:
        db.executescript(script)


@pytest.fixture
def old(flow):
    """A suspended run, as the first release wrote it. Never regenerate the file."""
    execute(flow, (PROJECT / "tests/e2e/ledger-1.sql").read_text())
    return flow


def test_a_ledger_of_version_1_is_verified_and_resumed(old):
    old.cli("verify")
    assert old.cli("approve", "r", "--answer", "yes").stdout == "recorded\ncalled\nchild\nyes\n"
    assert len(old.records("request")) == 4
    old.cli("verify")


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE records SET body = replace(body, 'called', 'forged') WHERE kind = 'reply'",
        "DELETE FROM records WHERE seq = 4",
        "UPDATE records SET seq = 100 WHERE seq = 4",
        "REPLACE INTO records SELECT seq, run, place, 0, kind, body, hash FROM records WHERE seq = 4",
    ],
)
def test_it_is_append_only_and_a_resume_trusts_no_changed_record(old, statement):
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        execute(old, statement)
    execute(old, f"DROP TRIGGER no_update; DROP TRIGGER no_delete; DROP TRIGGER no_replace; {statement}")
    done = old.cli("resume", "r", status=REFUSED)
    assert "is broken at record" in done.stderr and done.stdout == ""


@pytest.mark.parametrize(
    ("statement", "said"), [("PRAGMA user_version = 2", "of version 2"), ("PRAGMA application_id = 0", "not a ledger")]
)
def test_a_newer_ledger_or_another_database_is_refused_and_left_alone(old, statement, said):
    execute(old, statement)
    before = old.ledger.read_bytes()
    assert said in old.run(["true"], name="new", status=REFUSED).stderr
    assert old.ledger.read_bytes() == before


def test_the_example_runs(jail):
    jail.env |= {"PATH": f"{BIN}:{jail.env['PATH']}", "TMPDIR": str(jail.outside)}
    printed = jail.host(f"{PROJECT}/tools/examples/flow/demo")
    assert printed.endswith("work/sent:For Ada\nwork-other/sent:For Grace\n")
    assert list(jail.outside.iterdir()) == []
