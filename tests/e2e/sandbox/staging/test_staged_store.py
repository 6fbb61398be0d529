"""The store of changes: what it keeps and for how long, its locks, a full disk, and what 0.1.0 left in it."""

import fcntl
import json
import os
import time

import pytest
from harness import wait_for
from staged import REVIEW, STAGED, act, copy_change_of_version_1, need_tmpfs_attributes, stages, states, tree

HOUR = 3600


def age(jail, phase, result, seconds):
    os.utime(stages(jail) / phase / result["id"], (0, time.time() - seconds))


def make_large(jail, result):
    """Pruning goes by the size that was noted."""
    link = stages(jail) / "committed" / result["id"] / "bytes"
    link.unlink()
    link.symlink_to(str(1100 << 20))


def test_snapshots_expire_and_pending_changes_do_not(jail):
    pending = jail.run("touch", "a", options=REVIEW)
    old, recent = (jail.run("touch", name, options=STAGED) for name in "bc")
    age(jail, "pending", pending, 8 * 24 * HOUR)
    age(jail, "committed", old, 8 * 24 * HOUR)
    assert states(jail) == {pending["id"]: "pending", recent["id"]: "committed"}
    assert "expired" in act(jail, "undo", old, 125)["error"]


def test_a_call_prunes_too(jail):
    old = jail.run("touch", "a", options=STAGED)
    age(jail, "committed", old, 8 * 24 * HOUR)
    os.utime(stages(jail), (0, time.time() - HOUR))
    recent = jail.run("touch", "b", options=STAGED)
    assert os.listdir(stages(jail) / "committed") == [recent["id"]]


def test_a_large_snapshot_pushes_out_only_old_ones_of_its_own_workdir(jail):
    others = [jail.run("touch", name, options=[*STAGED, "-C", jail.outside]) for name in "ab"]
    old, young, large = (jail.run("touch", name, options=STAGED) for name in "abc")
    make_large(jail, large)
    for result, seconds in [(others[0], 9 * HOUR), (others[1], 8 * HOUR), (old, 2 * HOUR), (young, HOUR / 2)]:
        age(jail, "committed", result, seconds)
    assert set(states(jail)) == {result["id"] for result in (*others, young, large)}
    age(jail, "committed", young, 3 * HOUR)
    age(jail, "committed", large, 2 * HOUR)
    assert set(states(jail)) == {result["id"] for result in (*others, large)}


def test_a_commit_that_waits_holds_up_only_its_own_workdir(jail):
    (jail.work / "inner").mkdir()
    waiting = jail.run("touch", "a", options=REVIEW)
    inner = jail.run("touch", "a", options=[*REVIEW, "-C", "inner"])
    lock = os.open(jail.work, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    commits = [jail.start("commit", waiting["id"])]
    wait_for(lambda: f" {commits[0].pid} " in jail.host("cat /proc/locks"), "its wait")
    commits.append(jail.start("commit", inner["id"]))

    other = jail.run("touch", "b", options=[*STAGED, "-C", jail.outside])
    act(jail, "undo", other)
    assert states(jail) == {waiting["id"]: "pending", inner["id"]: "pending"}
    assert [commit.poll() for commit in commits] == [None, None]
    os.close(lock)
    assert [commit.wait() for commit in commits] == [0, 0]


def test_drop_frees_a_snapshot_and_nothing_else(jail):
    jail.host("head -c 1M /dev/zero > big")
    pending = jail.run("touch", "a", options=REVIEW)
    committed, undone, damaged = (jail.sh(script, options=STAGED) for script in ("rm big", "touch b", "touch c"))
    act(jail, "undo", undone)
    sizes = {row["id"]: row["bytes"] for row in map(json.loads, jail.cli("changes", "--json").stdout.splitlines())}
    assert sizes[committed["id"]] > 1 << 20 > sizes[damaged["id"]]
    (stages(jail) / "committed" / damaged["id"] / "record.json").write_text("{")
    before = tree(jail.work)
    for result in (committed, undone, damaged):
        assert jail.cli("changes", "--drop", result["id"]).stdout == f"{result['id']} is dropped\n"
    for name, cause in [(pending["id"], "discard"), (committed["id"], "no change"), ("..", "not the id")]:
        done = jail.cli("changes", "--drop", name)
        assert done.returncode == 125 and cause in done.stderr
    assert (states(jail, "--undone"), tree(jail.work)) == ({pending["id"]: "pending"}, before)
    assert os.listdir(stages(jail) / "running") == []


@pytest.mark.parametrize("verb", ["changes --drop", "discard"])
@pytest.mark.parametrize("renames", [True, False], ids=["", "renames fail too"])
def test_space_can_be_freed_on_a_full_disk(jail, verb, renames):
    call = "--mode staged -- rm big" if verb != "discard" else "-p review -- sh -c 'head -c 2M /dev/urandom > new'"
    failing = "" if renames else "strace -o /dev/null -e inject=renameat:error=ENOSPC"
    script = f"""
        mount -t tmpfs -o size=8M,nr_inodes=200 none {jail.outside}; cd {jail.outside}; mkdir work; cd work
        export XDG_STATE_HOME={jail.outside}/state ASAN_OPTIONS=detect_leaks=0
        head -c 2M /dev/urandom > big
        {jail.program} run {call}
        rm ../state/tooljail/changes/locks || :
        cat /dev/zero > filler || :
        for i in $(seq 999); do true > $i || break; done
        df --output=avail . | tail -1
        {failing} {jail.program} {verb} $({jail.program} changes | cut -c-26) >&2
        df --output=avail . | tail -1
        {jail.program} changes"""
    need_tmpfs_attributes()
    (jail.base / "script").write_text(script)
    before, after = map(int, jail.host(f"unshare -Urm sh -e {jail.base}/script").split())
    assert before == 0 and after >= 2048


def test_an_undo_works_on_a_full_disk(jail):
    script = f"""
        mount -t tmpfs -o size=8M none {jail.outside}; cd {jail.outside}; mkdir work; cd work
        export XDG_STATE_HOME={jail.outside}/state
        echo old > f
        {jail.program} run --mode staged -- sh -c 'echo new > f'
        cat /dev/zero > filler || :
        id=$({jail.program} changes | cut -c-26)
        for verb in undo redo; do {jail.program} $verb $id >&2; cat f; done"""
    need_tmpfs_attributes()
    (jail.base / "script").write_text(script)
    assert jail.host(f"unshare -Urm sh -e {jail.base}/script") == "old\nnew\n"


# The renames of the change-1 fixture's commit, in 0.1.0's order. An undo makes those of each swap in reverse.
SWAPS = [[("gone", "old/0")], [("kept", "old/1"), ("new/1", "kept")], [("new/2", "made")]]
COMMIT = [rename for swap in SWAPS for rename in swap]
UNDO = [rename[::-1] for swap in SWAPS for rename in reversed(swap)]
OLD, NEW = "gone\nkept\nold\nold\n", "kept\nmade\nnew\nnew\n"


@pytest.mark.parametrize(
    ("phase", "renames"),
    [
        ("pending", []),
        *[("committing", COMMIT[:count]) for count in range(5)],
        ("committed", COMMIT),
        *[("undoing", COMMIT + UNDO[:count]) for count in range(5)],
        ("undone", COMMIT + UNDO),
    ],
)
def test_a_change_as_0_1_0_left_it_goes_on(jail, phase, renames):
    stage = jail.outside / "stage"
    change = copy_change_of_version_1(jail, stage)
    for index, ends in enumerate([*renames, None]):
        if index in (0, len(COMMIT)):
            (stage / "checked").touch()
        if ends:
            (stage / ("to-new.local" if index < len(COMMIT) else "to-old.local")).touch()
            os.rename(*((stage if "/" in end else jail.work) / end for end in ends))
    (stages(jail) / phase).mkdir(parents=True)
    stage.rename(stages(jail) / phase / change["id"])

    state = {"committing": "committed", "undoing": "undone"}.get(phase, phase)
    assert states(jail, "--undone") == {change["id"]: state}
    verbs = {"pending": ["commit", "undo", "redo"], "committed": ["undo", "redo", "undo"], "undone": ["redo", "undo"]}
    for verb in verbs[state]:
        act(jail, verb, change)
        assert jail.host("ls; find . -type f -exec cat {} +") == (OLD if verb == "undo" else NEW)
