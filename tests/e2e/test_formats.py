"""What a release has stored opens in every later one. The fixtures were made by that release, and never change."""

import contextlib
import json
import shutil
import sqlite3
import time

from harness import PROJECT
from staged import act, listed, states, tree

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
    change = {"id": "01MAPWSKG3YGHVEEWJ5Z1AST4K"}
    jail.host("echo old >kept; echo old >gone")
    before = tree(jail.work, times=False)
    stage = jail.home / ".local/state/tooljail/changes/pending" / change["id"]
    shutil.copytree(FIXTURES / "change-1", stage)
    (stage / "old").mkdir()

    # A record is tied to its workdir, by path, inodes and time. Only those are changed.
    record = json.loads((stage / "record.json").read_text())
    record.update(workdir=str(jail.work), workdir_inode=jail.work.stat().st_ino, began=divmod(time.time_ns(), 10**9))
    for swap in record["swaps"][:2]:
        swap[3] = (jail.work / swap[0][1:]).stat().st_ino
    (stage / "record.json").write_text(json.dumps(record))
    (stage / "checked").touch()

    assert states(jail) == {change["id"]: "pending"} and "+new" in jail.cli("diff", change["id"]).stdout
    assert listed(act(jail, "commit", change)) == {"gone": "deleted", "kept": "modified", "made/a file": "added"}
    assert jail.host("ls; cat kept made/*") == "kept\nmade\nnew\nnew\n"
    act(jail, "undo", change)
    assert tree(jail.work, times=False) == before
