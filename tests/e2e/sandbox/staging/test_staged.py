"""Staged workdirs: what is committed and when, conflicts, undo, and what is kept for how long."""

import os
import shutil
import stat
import subprocess

import pytest
from harness import IS_ROOT
from staged import REVIEW, STAGED, act, listed, stages, states, tree, while_running

START = "mkdir -p a/b; echo one > a/b/file; echo two > kept; echo three > gone"
EDIT = "echo more >> kept; rm gone; mkdir new; echo four > new/file"
EDITED = {"gone": "deleted", "kept": "modified", "new/file": "added"}


@pytest.mark.kernel
def test_success_commits_and_undo_restores(jail, either_state):
    jail.host(START)
    before = tree(jail.work, times=False)
    result = jail.sh(EDIT, options=STAGED)
    after = tree(jail.work, times=False)
    result.clean()
    assert (result["changes"]["id"], result["changes"]["state"]) == (result["id"], "committed")
    assert listed(result["changes"]) == EDITED
    assert jail.host("ls; cat kept new/file") == "a\nkept\nnew\ntwo\nmore\nfour\n"
    assert act(jail, "undo", result)["state"] == act(jail, "undo", result)["state"] == "undone"
    assert tree(jail.work, times=False) == before
    assert (states(jail), states(jail, "--undone")) == ({}, {result["id"]: "undone"})
    for _ in range(2):
        assert act(jail, "redo", result)["state"] == act(jail, "redo", result)["state"] == "committed"
        assert tree(jail.work, times=False) == after and "+more" in jail.cli("diff", result["id"]).stdout
        act(jail, "undo", result)
        assert tree(jail.work, times=False) == before


@pytest.mark.parametrize(
    ("ending", "policy"),
    [
        ("exit 1", ""),
        ("kill -KILL $$", ""),
        ("sleep 100", "limits: {wall_time: 2s}"),
        ("head -c 2M /dev/zero > /tmp/full; true", "limits: {disk: 1M}"),
        ("touch /usr/x; true", "audit: {on_violation: fail}"),
        ("true", "workdir: {commit: never}"),
    ],
)
def test_anything_but_success_changes_nothing(jail, ending, policy):
    jail.host(START)
    before = tree(jail.work)
    changes = jail.sh(f"{EDIT}; {ending}", options=STAGED, policy=policy)["changes"]
    assert (changes["state"], listed(changes)) == ("discarded", EDITED)
    assert tree(jail.work) == before and os.listdir(stages(jail) / "running") == []


@pytest.mark.kernel
def test_removing_everything_can_be_discarded(jail):
    jail.host(START)
    before = tree(jail.work)
    result = jail.sh("rm -rf ./*; ls", options=REVIEW)
    assert (result.clean(), states(jail)) == ("", {result["id"]: "pending"})
    assert tree(jail.work) == before
    assert act(jail, "discard", result)["state"] == "discarded"
    assert (tree(jail.work), states(jail)) == (before, {})
    assert "discarded" in act(jail, "commit", result, 125)["error"]


def test_a_review_tells_a_person_what_to_do_next(jail):
    done = jail.cli("run", *REVIEW, "--", "touch", "new")
    change = done.stderr.split()[-1]
    assert (done.returncode, os.listdir(jail.work)) == (0, [])
    assert jail.cli("changes").stdout.split()[:2] == [change, "pending"]
    assert jail.cli("commit", change).stdout == f"{change} is committed: 1 file\n"
    assert jail.cli("commit", change).returncode == 0 and os.listdir(jail.work) == ["new"]
    assert jail.cli("discard", change).returncode == 125


@pytest.mark.parametrize("verb", ["diff", "commit", "discard", "undo", "redo"])
def test_a_wrong_id_is_refused(jail, verb):
    for words, cause in [([], "one id"), (["../pending"], "not the id"), (["0" * 26], "no change")]:
        done = jail.cli(verb, *words)
        assert done.returncode == 125 and cause in done.stderr


def test_the_real_directory_is_untouched_while_the_tool_runs(jail):
    runner = jail.start("run", *STAGED, "--", "sh", "-c", "touch new; echo ready; sleep 100")
    assert runner.stdout.readline() == "ready\n" and os.listdir(jail.work) == []
    runner.kill()
    runner.wait()
    assert states(jail) == {} and os.listdir(jail.work) == []


def test_undoing_in_reverse_walks_back(jail, either_state):
    jail.host(START)
    history = []
    for script in (EDIT, "mv a z; echo again >> kept", "rm -r z new; chmod 600 kept", "true"):
        history.append((tree(jail.work, times=False), jail.sh(script, options=STAGED)))
    assert "kept" in act(jail, "undo", history[0][1], 125)["conflicts"]
    for before, result in reversed(history):
        act(jail, "undo", result)
        assert tree(jail.work, times=False) == before
    assert "kept" in act(jail, "redo", history[1][1], 125)["conflicts"]
    for before, result in history:
        assert tree(jail.work, times=False) == before
        act(jail, "redo", result)


def test_a_redo_refuses_what_has_changed_and_what_was_never_committed(jail):
    jail.host(START)
    result = jail.sh(EDIT, options=REVIEW)
    assert "it is pending, not undone" in act(jail, "redo", result, 125)["error"]
    act(jail, "commit", result)
    act(jail, "undo", result)
    assert "it is undone, not pending" in act(jail, "commit", result, 125)["error"]
    jail.host("touch -r gone ../t; echo THREE > gone; touch -r ../t gone; mkdir new")
    before = tree(jail.work)
    assert act(jail, "redo", result, 125)["conflicts"] == ["gone", "new"]
    assert tree(jail.work) == before


@pytest.mark.parametrize(
    ("tool", "host", "conflict"),
    [
        ("echo tool >> kept", "touch -r kept ../time; echo TWO > kept; touch -r ../time kept", "kept"),
        ("echo tool >> kept", "rm kept", "kept"),
        ("echo tool > new", "echo host > new", "new"),
        ("rm -r a", "echo host >> a/b/file", "a/b/file"),
        ("chmod 700 a", "chmod 750 a", "a"),
    ],
)
@pytest.mark.parametrize("when", ["during", "after"])
def test_a_commit_refuses_what_has_changed(jail, tool, host, conflict, when):
    jail.host(START)
    script = f"touch other; {tool}; echo ready; read -r _"
    runner = jail.start(
        "run", *(STAGED if when == "during" else REVIEW), "--", "sh", "-c", script, stdin=subprocess.PIPE
    )
    assert runner.stdout.readline() == "ready\n"
    if when == "during":
        jail.host(host)
    err = runner.communicate("\n")[1]
    if when == "during":
        assert runner.returncode == 125 and f"changed since the call began: {conflict}" in err
    else:
        jail.host(host)
    before = tree(jail.work)
    refusal = act(jail, "commit", {"id": err.split()[-1]}, 125)
    assert refusal["state"] == "conflict" and conflict in refusal["conflicts"]
    assert tree(jail.work) == before and list(states(jail).values()) == ["pending"]


@pytest.mark.parametrize(
    ("host", "conflict"),
    [
        ("touch -r new/file ../t; echo FOUR > new/file; touch -r ../t new/file", "new/file"),
        ("touch new/more", "new/more"),
        ("touch gone", "gone"),
    ],
)
def test_an_undo_refuses_what_has_changed(jail, host, conflict):
    jail.host(START)
    result = jail.sh(EDIT, options=STAGED)
    jail.host(host)
    before = tree(jail.work)
    assert act(jail, "undo", result, 125)["conflicts"] == [conflict]
    assert tree(jail.work) == before


def test_of_commits_that_race_for_the_same_files_one_wins_whole(jail):
    results = []
    for number in range(6):
        jail.env["XDG_STATE_HOME"] = str(jail.outside / str(number % 3))
        results.append(jail.sh(f"for i in $(seq 100); do echo {number} > $i; done", options=REVIEW))
    racers = [
        jail.start("commit", result["id"], "--state", jail.outside / f"{number % 3}/tooljail")
        for number, result in enumerate(results)
    ]
    statuses = [racer.wait() for racer in racers]
    assert sorted(statuses) == [0] + [125] * 5
    assert jail.host("cat *") == f"{statuses.index(0)}\n" * 100


def test_calls_that_touch_different_files_both_commit(jail):
    first, second = (jail.run("touch", name, options=REVIEW) for name in "ab")
    assert act(jail, "commit", second)["state"] == act(jail, "commit", first)["state"] == "committed"


@pytest.mark.kernel
def test_special_files_and_protected_names_are_skipped_with_a_violation(jail):
    jail.host("mkdir config")
    script = (
        "mkfifo fifo; mkdir d; mkfifo d/fifo; echo x > .bashrc; echo x > .env; rmdir config; ln -s d config; touch ok"
    )
    policy = "workdir: {hide: [.env], protect: [config/prod]}\naudit: {level: off}"
    result = jail.sh(script, options=STAGED, policy=policy)
    assert sorted(os.path.relpath(target, jail.work) for _, _, target in result.refused) == [
        ".bashrc",
        ".env",
        "config",
        "d/fifo",
        "fifo",
    ]
    assert jail.host("find . -mindepth 1 -printf '%y %P\\n' | sort") == "d config\nd d\nf ok\n"


def test_hide_and_protect_hold_in_the_layer(jail):
    jail.host("mkdir a; echo canary > a/.env; echo kept > .bashrc")
    result = jail.sh(
        "cat a/.env; echo x > .bashrc; mv a b; cat b/.env; true", options=STAGED, policy="workdir: {hide: [a/.env]}"
    )
    assert (result.out, result["changes"]["files"], len(result["violations"])) == ("", [], 3)


@pytest.mark.skipif(IS_ROOT, reason="root's tool cannot set the bit at all")
def test_setuid_bits_are_dropped(jail):
    jail.sh("touch program; chmod 6755 program; test -u program", options=STAGED).clean()
    assert stat.S_IMODE((jail.work / "program").stat().st_mode) == 0o755


def test_no_link_is_followed(jail, either_state):
    (jail.outside / "file").write_text("canary")
    jail.host(f"{START}; ln -s {jail.outside} link")
    before = tree(jail.outside)
    result = jail.sh(f"rm link; mkdir link; echo x > link/file; rm -r a; ln -s {jail.outside} a", options=STAGED)
    assert (jail.work / "a").is_symlink() and not (jail.work / "link").is_symlink()
    act(jail, "undo", result)
    pending = jail.sh("echo x > a/b/file", options=REVIEW)
    jail.host(f"rm -r a/b; ln -s {jail.outside} a/b")
    act(jail, "commit", pending, 125)
    assert tree(jail.outside) == before


def test_closed_directories_holes_and_deep_trees(jail, either_state):
    script = "mkdir -p d/e; echo x > d/e/f; chmod 0 d/e/f d/e; chmod 500 d; truncate -s 1T hole"
    act(jail, "undo", jail.sh(script, options=STAGED))
    descend = "import os\nfor _ in range(3000): os.mkdir('d'); os.chdir('d')"
    deep = jail.python(descend, options=STAGED, policy="audit: {level: off}")
    assert deep.status == 125 and "too long" in deep["error"]
    assert os.listdir(jail.work) == []
    assert jail.host("ls -A ${XDG_STATE_HOME:-~/.local/state}/tooljail/changes/running") == ""


@pytest.mark.parametrize(
    "flood", ["head -c 32M /dev/zero > big", "fallocate -l 32M big", "fallocate -l 32M big; sleep 100"]
)
def test_the_disk_limit_bounds_the_layer(jail, flood):
    result = jail.sh(flood, options=REVIEW, policy="limits: {disk: 8M}")
    assert (result.status, result["limit"], result["changes"]["state"]) == (137, "disk", "discarded")
    assert (
        jail.sh(flood.split(";")[0], options=STAGED, policy="limits: {disk: 128M}")["changes"]["state"] == "committed"
    )


def test_a_record_from_a_newer_release_is_refused_and_kept(jail):
    result = jail.run("touch", "a", options=REVIEW)
    record = stages(jail) / "pending" / result["id"] / "record.json"
    record.write_text(record.read_text().replace('"version":1', '"version":2'))
    assert "newer tooljail" in act(jail, "commit", result, 125)["error"]
    assert jail.cli("changes").returncode == 125 and record.exists()


def test_a_damaged_record_is_named(jail):
    result = jail.run("touch", "a", options=REVIEW)
    (stages(jail) / "pending" / result["id"] / "record.json").write_text("{")
    assert "record.json is damaged; remove" in act(jail, "commit", result, 125)["error"]


def test_an_undo_tells_files_with_hard_links_apart(jail):
    result = jail.sh("echo 1 > a; echo 2 > c; ln a b; ln c d", options=STAGED)
    jail.host("echo 3 > d")
    assert act(jail, "undo", result, 125)["conflicts"] == ["c", "d"]
    jail.host("echo 2 > d")
    assert act(jail, "undo", result)["state"] == "undone"


def test_a_workdir_that_was_replaced_takes_no_commit(jail):
    result = jail.run("touch", "a", options=REVIEW)
    shutil.move(jail.work, jail.base / "moved")
    jail.work.mkdir()
    assert "replaced" in act(jail, "commit", result, 125)["error"]


def test_what_cannot_be_staged_is_explained(jail):
    assert "holds the state directory" in jail.run("true", options=[*STAGED, "-C", jail.home])["error"]
    (jail.work / "mounted").mkdir()
    jail.prefix = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs none mounted && exec "$@"', "sh"]
    assert "mounts beneath it" in jail.run("true", options=STAGED)["error"]


@pytest.mark.skipif(not IS_ROOT, reason="only root can make a file of another group")
def test_a_file_that_cannot_be_copied_up_is_explained(jail):
    jail.host("touch theirs; chgrp nogroup theirs; mkdir d; touch d/a d/b d/c; chgrp nogroup d/b")
    result = jail.sh("echo x > theirs", options=STAGED)
    assert result.status != 0 and "primary group" in result["violations"][0]["hint"]
    source = "import os\ntry: os.rename('d', 'e')\nexcept OSError: print(sorted(os.listdir()), sorted(os.listdir('d')))"
    assert jail.python(source, options=STAGED).out == "['d', 'theirs'] ['a', 'b', 'c']\n"


def test_moving_a_file_into_a_directory_leaves_that_alone(jail):
    jail.host("mkdir big; head -c 8M /dev/zero > big/data; touch x")
    result = jail.sh("cd big; mv ../x .; ls", options=STAGED, policy="limits: {disk: 2M}")
    assert (result.clean(), listed(result["changes"])) == ("data\nx\n", {"big/x": "added", "x": "deleted"})


def test_directory_times_attributes_and_hard_links_arrive(jail):
    jail.host("mkdir d; touch a")
    os.setxattr(jail.work / "d", "user.note", b"kept")
    jail.sh("mv d e; ln a b", options=STAGED).clean()
    jail.sh("touch -d @5 e", options=STAGED).clean()
    assert (jail.work / "a").samefile(jail.work / "b")
    assert (os.getxattr(jail.work / "e", "user.note"), (jail.work / "e").stat().st_mtime) == (b"kept", 5)


def test_a_directory_that_another_commit_brings_is_a_conflict(jail):
    other = jail.sh("mkdir d; echo other > d/f", options=REVIEW)
    assert while_running(jail, "mkdir d; echo mine > d/f", lambda: act(jail, "commit", other)).status == 125
    assert jail.host("cat d/f") == "other\n"


def test_a_backup_copy_is_no_conflict(jail):
    jail.host("echo a > f")
    assert while_running(jail, "sed -i.bak s/a/b/ f", lambda: jail.host("touch unrelated")).status == 0
