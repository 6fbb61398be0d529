"""What a release has stored opens in every later one. The fixtures were made by that release, and never change."""

import contextlib
import sqlite3

from harness import PROJECT
from staged import act, copy_change_of_version_1, listed, stages, states, tree

FIXTURES = PROJECT / "tests/e2e/fixtures"


def test_a_call_store_of_version_1(service):
    service.state.mkdir(mode=0o700)
    with contextlib.closing(sqlite3.connect(service.state / "calls.db")) as database:
        database.executescript((FIXTURES / "calls-1.sql").read_text())
    (call,) = service.log("--label", "job=fixture", "--boundary", "filesystem")
    assert call["effective_policy"]["workdir"]["mode"] == "write"
    client = service.start("--keep-for", "9999d")
    result = client.run(**call["request"])
    assert (result["id"], result.out) == (call["id"], "hello\n") and not (service.root / "runs").exists()
    assert result.refused == [("filesystem", "read", "/srv/home/.ssh/key")]
    assert client.run(argv=["echo", "new"], key="second").out == "new\n" and len(service.log()) == 2


def test_a_staged_change_of_version_1(jail):
    stage = jail.outside / "stage"
    change = copy_change_of_version_1(jail, stage)
    before = tree(jail.work, times=False)
    (stages(jail) / "pending").mkdir(parents=True)
    stage.rename(stages(jail) / "pending" / change["id"])

    assert states(jail) == {change["id"]: "pending"} and "+new" in jail.cli("diff", change["id"]).stdout
    assert listed(act(jail, "commit", change)) == {"gone": "deleted", "kept": "modified", "made/a file": "added"}
    assert jail.host("ls; cat kept made/*") == "kept\nmade\nnew\nnew\n"
    act(jail, "undo", change)
    assert tree(jail.work, times=False) == before
