"""A commit, undo or redo that is killed, or runs out of space, at any step leaves the old tree or the new one."""

import itertools
import json
import shutil

import pytest
from staged import REVIEW, act, states, tree

START = "mkdir -p d/e open; echo a > a; echo b > b; echo c > d/e/c"
EDIT = "echo more >> a; rm b; rm -r d; echo d > d; mkdir n; ln -s ../a n/link; echo n > n/n; chmod 700 open"
VERBS = ["commit", "undo", "redo"]
# Every call by which a commit changes anything.
CALLS = ["renameat", "renameat2", "mkdirat", "mknodat", "unlinkat", "symlinkat", "fchmod", "write", "fsync"]


def prepare(jail, verb):
    """Returns a change that is ready for VERB, the tree as it is, and the tree as VERB should leave it."""
    jail.host(f"rm -rf ./* ${{XDG_STATE_HOME:-~/.local}}; {START}")
    old = tree(jail.work, times=False)
    result = jail.sh(EDIT, options=REVIEW)
    if not (jail.outside / "new").exists():
        shutil.copytree(jail.work, jail.outside / "new")
        jail.host(EDIT, cwd=jail.outside / "new")
    new = tree(jail.outside / "new", times=False)
    for earlier in VERBS[: VERBS.index(verb)]:
        act(jail, earlier, result)
    return (result, new, old) if verb == "undo" else (result, old, new)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("verb", "fault"),
    [
        ("commit", "signal=KILL"),
        ("commit", "error=ENOSPC"),
        ("undo", "signal=KILL"),
        pytest.param("redo", "signal=KILL", marks=pytest.mark.long),
    ],
)
def test_a_fault_at_every_step(jail, either_state, verb, fault):
    trace = jail.outside / "trace"
    endings = []
    for call in CALLS:
        for count in itertools.count(1):
            result, before, after = prepare(jail, verb)
            inject = ["-e", f"trace={call}", "-e", f"inject={call}:{fault}:when={count}"]
            jail.prefix = ["env", "ASAN_OPTIONS=detect_leaks=0", "strace", "-o", trace, *inject]
            jail.cli(verb, result["id"])
            jail.prefix = []
            if "INJECTED" not in trace.read_text() and "SIGKILL" not in trace.read_text():
                break
            # Any later use recovers: a listing, or a call that would otherwise see half of it.
            if count % 2:
                jail.run("true").clean()
            else:
                states(jail)
            found = tree(jail.work, times=False)
            assert found in (before, after), f"{call} {count}"
            endings.append(found == after)
            act(jail, verb, result)
            assert tree(jail.work, times=False) == after, f"{call} {count}"
            if verb != "undo":
                act(jail, "undo", result)
                assert tree(jail.work, times=False) == before, f"{call} {count}"
    assert len(endings) > 25 and set(endings) == {True, False}


def test_a_workdir_whose_disk_is_full_keeps_its_old_tree(jail):
    script = f"""
        mount -t tmpfs -o size=8M none {jail.work}; cd {jail.work}; echo old > a; fallocate -l 7M filler
        {jail.program} run --json --mode staged -- sh -c 'echo new > a; head -c 2M /dev/urandom > big' || :
        ls -A; cat a
        rm filler
        {jail.program} commit $({jail.program} changes | cut -c-26) >&2
        ls -A; cat a"""
    (jail.outside / "script").write_text(script)
    line, *rest = jail.host(f"unshare -Urm sh -e {jail.outside}/script").splitlines()
    result = json.loads(line)
    assert "No space left" in result["error"] and result["changes"]["state"] == "pending"
    assert rest == ["a", "filler", "old", "a", "big", "new"]


def cut_off(jail, rename):
    """A commit to the files a and b, killed at its RENAMEth rename; each file takes two."""
    jail.host("echo old > a; echo old > b")
    result = jail.sh("echo new > a; echo new > b", options=REVIEW)
    jail.prefix = ["strace", "-o", "/dev/null", "-e", f"inject=renameat2:signal=KILL:when={rename}"]
    assert jail.cli("commit", result["id"]).returncode == -9
    jail.prefix = []
    return result


def test_recovery_spares_a_file_that_was_edited_after_the_crash(jail):
    result = cut_off(jail, 3)
    jail.host("sleep .05; echo mine > b")  # past the tick of the clock that stamps files
    assert (states(jail), jail.host("cat a b")) == ({result["id"]: "pending"}, "old\nmine\n")
    assert "b" in act(jail, "commit", result, 125)["conflicts"]


def test_recovery_goes_back_for_a_file_that_was_opened_after_the_crash(jail):
    result = cut_off(jail, 3)
    with open(jail.work / "b", "a") as log:
        assert states(jail) == {result["id"]: "pending"}
        log.write("mine\n")
    assert jail.host("cat a b") == "old\nold\nmine\n"


@pytest.mark.parametrize("rename", [2, 4])
def test_recovery_keeps_an_edit_to_a_file_that_had_arrived(jail, rename):
    result = cut_off(jail, rename)
    jail.host("echo mine >> a")
    assert (states(jail), jail.host("cat a b")) == ({result["id"]: "committed"}, "new\nmine\nnew\n")


def test_a_commit_that_is_stuck_holds_up_only_its_own_workdir(jail):
    result = cut_off(jail, 3)
    jail.host("echo mine >> a; echo mine >> b")
    error = jail.run("true")["error"]
    assert "a has changed since" in error and "move aside" in error
    jail.run("true", options=["--mode", "staged", "-C", jail.outside]).clean()
    assert states(jail)[result["id"]] == "committing"
    assert "part way" in jail.cli("changes", "--drop", result["id"]).stderr
    jail.host("mv a mine")
    assert jail.sh("cat a b mine").clean().split() == ["old", "old", "mine", "new", "mine"]
    act(jail, "commit", result, 125)
