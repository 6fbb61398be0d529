"""The ledger as a stored format, and the shipped example."""

import contextlib
import fcntl
import hashlib
import json
import re
import sqlite3
from pathlib import Path

import pytest
from flowing import REFUSED
from harness import BIN, PROJECT, TIMEOUT, wait_for


def execute(flow, script):
    flow.ledger.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(flow.ledger)) as db:
        db.executescript(script)


@pytest.fixture
def old(flow):
    """A suspended run, as the first release wrote it. Never regenerate the file."""
    execute(flow, (PROJECT / "tests/e2e/fixtures/ledger-1.sql").read_text())
    return flow


def test_a_ledger_of_version_1_is_verified_and_resumed(old):
    old.cli("verify")
    assert old.cli("approve", "r", "--answer", "yes").stdout == "recorded\ncalled\nchild\nyes\n"
    assert len(old.records("request")) == 4
    old.cli("verify")


def test_a_run_of_version_1_has_the_gap_and_the_input_that_it_had(flow):
    execute(flow, (PROJECT / "tests/e2e/fixtures/ledger-1-long-output.sql").read_text())
    done = flow.cli("approve", "r", "--answer", "yes")
    assert done.stdout == "0123cdefa\nyes\n" and "8 bytes of stdout are left out" in done.stderr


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


def test_a_writer_waits_until_the_last_one_has_finished_its_checkpoint(flow):
    flow.run(["true"], name="first")
    wal = Path(f"{flow.ledger}-wal")
    with contextlib.closing(sqlite3.connect(flow.ledger)) as db:
        db.execute("SELECT count(*) FROM records").fetchall()
        with wal.open() as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            process = flow.start(*flow.arguments(["true"]))
            status = Path(f"/proc/{process.pid}/status")
            naps = re.compile(r"^voluntary_ctxt_switches:\s\d{3}", re.M)
            wait_for(lambda: naps.search(status.read_text()), "it to ask for its turn a hundred times")
            assert flow.records() == []
        assert process.wait(TIMEOUT) == 0 and flow.records("stop")


def append(flow, kind, **body):
    with contextlib.closing(sqlite3.connect(flow.ledger)) as db, db:
        previous, seq, place = db.execute("SELECT hash, seq, place FROM records ORDER BY seq DESC").fetchone()
        row = [seq + 1, "r", place + 1, 0, kind, json.dumps(body)]
        digest = hashlib.sha256("".join(f"{column}\0" for column in [previous, *row]).encode()).hexdigest()
        db.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?)", [*row, digest])


def test_an_approver_sees_one_row_for_each_change_and_how_many_are_left_out(flow):
    flow.run(["true"])
    changes = {"state": "pending", "files": [{"kind": "added", "path": "a\ndeleted b"}], "files_omitted": 7}
    append(flow, "request", step=1, type="tool", method="run", digest="", request={"argv": ["true"]})
    append(flow, "wait", step=1, reason="commit", question="Commit?", result={"changes": changes})
    shown = flow.cli("show", "r").stdout
    assert "added a\\x0adeleted b" in shown and "7 more are not listed" in shown


def test_the_example_runs(jail):
    jail.env |= {"PATH": f"{BIN}:{jail.env['PATH']}", "TMPDIR": str(jail.outside)}
    printed = jail.host(f"{PROJECT}/tools/examples/flow/demo")
    assert printed.endswith("work/sent:For Ada\nwork-other/sent:For Grace\n")
    assert list(jail.outside.iterdir()) == []
