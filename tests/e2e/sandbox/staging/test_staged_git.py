"""Staged calls, undo and redo in repositories that the host also works in."""

import json

import pytest
from real_work import GIT
from staged import REVIEW, STAGED, act, listed, tree, while_running

UPSTREAM = """
git init -q upstream; cd upstream; echo one > f; git add f; git commit -qm one; cd ..
git clone -q {} upstream {}
cd upstream; echo two > f; git commit -qam two; echo three > f; git commit -qam three; cd ..
"""
REPOSITORY = f"{GIT}git init -q; echo a > a; echo b > b; touch -d @5 a b; git add .; git commit -qm one\n"


def git(jail, script):
    result = jail.sh(f"set -e{GIT}{script}", options=STAGED)
    result.clean()
    return result


def host(jail, script):
    return jail.host(GIT + script)


def history(jail, where="."):
    """Fails if the repository is broken."""
    return host(jail, f"cd {where}; git fsck --no-dangling >&2; git log --format=%s").split()


@pytest.mark.parametrize(
    "later", ["staged", "git merge -q origin/main", "git merge -q origin/main; git repack -qad; git prune"]
)
@pytest.mark.parametrize("fetch", ["git fetch -q", "git -c fetch.unpackLimit=1 fetch -q"], ids=["loose", "packed"])
def test_undoing_a_fetch_keeps_what_was_merged(jail, either_state, fetch, later):
    host(jail, UPSTREAM.format("", "clone"))
    fetched = git(jail, f"cd clone; {fetch}")
    if later == "staged":
        git(jail, "cd clone; git merge -q origin/main")
    else:
        host(jail, f"cd clone; {later}")
    for verb, tip in [("undo", "one"), ("redo", "three")]:
        act(jail, verb, fetched)
        assert history(jail, "clone") == ["three", "two", "one"]
        assert host(jail, "git -C clone log -1 --format=%s origin/main") == f"{tip}\n"


def test_undoing_a_fetch_into_a_bare_repository(jail):
    host(jail, UPSTREAM.format("--bare", "bare.git"))
    fetched = git(jail, "cd bare.git; git fetch -q ../upstream main:refs/incoming/main")
    host(jail, "cd bare.git; git update-ref refs/heads/main refs/incoming/main")
    act(jail, "undo", fetched)
    assert history(jail, "bare.git") == ["three", "two", "one"]
    assert host(jail, "git -C bare.git for-each-ref refs/incoming") == ""


def test_undoing_a_shallow_fetch_keeps_its_boundary(jail):
    host(jail, UPSTREAM.format("", "clone"))
    fetched = git(jail, "cd clone; git fetch -q --depth 1")
    host(jail, "cd clone; git reset -q --hard origin/main")
    act(jail, "undo", fetched)
    assert history(jail, "clone") == ["three"]


def test_undoing_a_collection_brings_back_what_it_pruned(jail, either_state):
    host(jail, f"{REPOSITORY}git switch -qc side; git commit -q --allow-empty -m side; git switch -q main")
    collected = git(jail, "git branch -qD side; git reflog expire --expire=now --all; git gc -q --prune=now")
    for verb in ("undo", "redo", "undo"):
        act(jail, verb, collected)
        assert history(jail) == ["one"]
    assert host(jail, "git log --format=%s side") == "side\none\n"


@pytest.mark.parametrize("format", ["sha1", "sha256"])
@pytest.mark.parametrize("prunes", [True, False])
def test_an_undo_does_not_bring_back_a_branch_whose_commits_are_gone(jail, format, prunes):
    host(jail, REPOSITORY.replace("git init", f"git init --object-format={format}"))
    host(jail, "git update-ref refs/tags/side $(git commit-tree -m side HEAD^{tree}); git repack -qad")
    removed = git(jail, "git tag -d side")
    host(jail, "git repack -qad" if prunes else ":")
    answer = act(jail, "undo", removed, 125 if prunes else 0)
    assert history(jail) == ["one"] and host(jail, "git tag") == ("" if prunes else "side\n")
    assert not prunes or ("pruned" in answer["error"] and answer["conflicts"] == [".git/refs/tags/side"])


def test_a_redo_does_not_bring_back_an_index_whose_files_are_gone(jail):
    host(jail, f"{REPOSITORY}echo more >> a")
    added = git(jail, "git add a")
    act(jail, "undo", added)
    host(jail, "git prune")
    assert act(jail, "redo", added, 125)["conflicts"] == [".git/index"] and history(jail) == ["one"]


def test_an_undo_finds_borrowed_objects(jail):
    host(jail, UPSTREAM.format("--shared", "clone") + "git -C clone tag old")
    act(jail, "undo", git(jail, "git -C clone tag -d old"))
    assert host(jail, "git -C clone tag") == "old\n"


def test_an_undo_does_not_remove_the_branch_that_the_host_is_on(jail):
    host(jail, REPOSITORY)
    made = git(jail, "git branch side")
    host(jail, "git switch -q side")
    assert "switched to" in act(jail, "undo", made, 125)["error"] and history(jail) == ["one"]
    host(jail, "git switch -q main")
    act(jail, "undo", made)


LOOSE = "git commit-tree -m loose HEAD^{tree} > loose"
BREAKING = {
    "a tag of what is pruned": (LOOSE, "git tag keep $(cat loose)", "git prune", "since pruned"),
    "a prune of what is tagged": (LOOSE, "git prune", "git tag keep $(cat loose)", "come to name"),
    "a branch that is checked out": ("git branch side", "git branch -qD side", "git switch -q side", "switched to"),
    "a switch to what is deleted": ("git branch side", "git switch -q side", "git branch -qD side", "been deleted"),
}


@pytest.mark.parametrize("case", BREAKING.values(), ids=BREAKING)
@pytest.mark.parametrize("interferes", [True, False])
def test_a_delayed_commit_breaks_no_repository(jail, case, interferes):
    before, tool, later, cause = case
    host(jail, REPOSITORY + before)
    pending = jail.sh(f"set -e{GIT}{tool}", options=REVIEW)
    host(jail, later if interferes else "git tag other; git hash-object -w --stdin </dev/null")
    answer = act(jail, "commit", pending, 125 if interferes else 0)
    assert history(jail) == ["one"] and (not interferes or cause in answer["error"])


@pytest.mark.parametrize(
    ("tool", "later"),
    [("git switch -qc side", "git branch -qD main"), ("git branch side; git pack-refs --all", "git switch -q side")],
)
def test_an_undo_leaves_head_on_no_missing_branch(jail, tool, later):
    host(jail, REPOSITORY)
    result = git(jail, tool)
    act(jail, "undo", result)
    act(jail, "redo", result)
    host(jail, later)
    assert act(jail, "undo", result, 125)["conflicts"] == [".git/HEAD"] and history(jail) == ["one"]


def test_a_repository_can_be_walked_back_to_before_its_start_and_forward_again(jail, either_state):
    calls = ["git init -q", "git branch -m first", "echo a > f; git add f; git commit -qm a", "git switch -qc side"]
    calls += ["git checkout -q --orphan new", "git switch -q first", "git gc -q; git commit -q --allow-empty -m b"]
    results = [git(jail, script) for script in calls]
    for result in reversed(results):
        act(jail, "undo", result)
    assert jail.host("ls -A") == ""
    for result in results:
        act(jail, "redo", result)
    assert history(jail) == ["b", "a"]


def test_a_repository_that_only_the_tool_breaks_is_committed(jail):
    host(jail, REPOSITORY + "sleep 0.02")
    git(jail, f"echo {'1' * 40} > .git/refs/tags/broken")


def test_holes_in_a_log_are_not_read(jail):
    host(jail, REPOSITORY + "mkdir .git/logs/x; cd .git/logs/x; seq 8 | xargs truncate -s 250M")
    act(jail, "undo", git(jail, "rm -r .git/logs/x"))


@pytest.mark.parametrize("verb", ["commit", "undo"])
def test_a_database_is_not_replaced_beneath_a_log_that_the_host_left(jail, verb):
    jail.host("sqlite3 db 'pragma journal_mode = wal; create table t(x)'")
    result = jail.run("sqlite3", "db", "create table u(x)", options=REVIEW if verb == "commit" else STAGED)
    insert = "db = sqlite3.connect('db'); db.execute('insert into t values (1)'); db.commit()"
    jail.host(f'python3 -c "import os, sqlite3; {insert}; os._exit(0)"')
    assert "db-wal is the log" in act(jail, verb, result, 125)["error"]
    assert jail.host("sqlite3 db 'pragma integrity_check; select count(*) from t'") == "ok\n1\n"


def test_a_commit_waits_for_gits_lock(jail):
    host(jail, f"{REPOSITORY}echo more >> a")
    added = jail.run("git", "add", "a", options=REVIEW)
    jail.host("touch .git/index.lock")
    assert "locked by git: .git/index" in act(jail, "commit", added, 125)["error"]
    jail.host("rm .git/index.lock")
    act(jail, "commit", added)


def test_four_git_status_at_once(jail):
    host(jail, REPOSITORY)
    for round in range(4):
        jail.host(f"touch -d @{10 + round} a")
        runners = [jail.start("run", "--json", *STAGED, "--", "git", "status", "--porcelain") for _ in range(4)]
        results = [json.loads(runner.communicate()[0]) for runner in runners]
        assert [(result["exit_status"], result["changes"]["files"]) for result in results] == [(0, [])] * 4
        jail.sh("git diff-files --quiet", options=STAGED).clean()  # The refresh has arrived.


def refresh(jail):
    before = (jail.work / ".git/index").read_bytes()
    jail.host("touch -r b -d '+1 second' b; git status")
    assert (jail.work / ".git/index").read_bytes() != before


@pytest.mark.parametrize("script", ["echo more >> a; git commit -qam two", "echo more >> a; touch b; git status"])
def test_the_hosts_refresh_stops_no_commit_undo_or_redo(jail, either_state, script):
    host(jail, REPOSITORY)
    result = while_running(jail, f":{GIT}{script}", lambda: refresh(jail), options=REVIEW)
    for verb, lines in [("commit", 2), ("undo", 1), ("redo", 2)]:
        refresh(jail)
        act(jail, verb, result)
        assert len(jail.host("cat a").split()) == lines
        assert len(history(jail)) == (lines if "commit" in script else 1) and host(jail, "git diff --cached") == ""


@pytest.mark.parametrize("when", ["during the call", "before the commit", "before the undo"])
@pytest.mark.parametrize("command", ["status", "add a"])
def test_what_the_host_adds_to_the_index_stays(jail, when, command):
    def add(now):
        return jail.host("echo host >> b; git add b" if now == when else ":")

    host(jail, f"{REPOSITORY}touch -d @9 b")
    result = while_running(jail, f"echo more >> a; git {command}", lambda: add("during the call"), options=REVIEW)
    assert "a" in listed(result["changes"])
    add("before the commit")
    conflicts = command != "status"
    act(jail, "commit", result, 125 if conflicts and when != "before the undo" else 0)
    add("before the undo")
    before = tree(jail.work / ".git")
    act(jail, "undo", result, 125 if conflicts else 0)
    assert tree(jail.work / ".git")[b"index"] == before[b"index"]
    assert "b" in jail.host("git diff --cached --name-only").split()
