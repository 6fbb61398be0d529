"""Real tools in a staged workdir, and the patch that a person reviews."""

import os
import pty
import shutil

import pytest
from real_work import GIT
from staged import REVIEW, STAGED, act, listed, tree


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.mark.kernel
@pytest.mark.parametrize("audit", ["full", "off"])
def test_git_moves_a_directory_rebases_and_collects(jail, audit):
    history = "git init -q; mkdir -p old/deep; seq 9 > old/deep/a; git add -A; git commit -qm one; git branch side"
    jail.host(f"{GIT}{history}; touch b; git add b; git commit -qm two")
    before = tree(jail.work, times=False)
    script = f"set -e{GIT}git switch -q side; git mv old new; git commit -qm three; git rebase -q main; git gc -q"
    result = jail.sh(script, options=[*STAGED, "--audit", audit])
    result.clean()
    assert listed(result["changes"]).items() >= {"old/deep/a": "deleted", "new/deep/a": "added"}.items()
    check = "git fsck --no-dangling; git --no-optional-locks status --porcelain; git log --format=%s; git ls-files"
    assert jail.host(check).split() == ["three", "two", "one", "b", "new/deep/a"]
    act(jail, "undo", result)
    after = tree(jail.work, times=False)
    assert after.items() >= before.items() and all(path.startswith(b".git/objects/") for path in after.keys() - before)
    jail.host("git fsck --no-dangling")


@pytest.mark.kernel
@needs("npm")
def test_npm_installs(jail):
    jail.host(
        """mkdir package; echo '{"name": "x", "version": "1.0.0"}' > package/package.json; tar czf x.tgz package"""
    )
    jail.host("echo {} > package.json; mkdir -p node_modules/x; echo stale > node_modules/x/stale")
    jail.sh("npm install --offline --no-update-notifier --silent ./x.tgz", options=STAGED).clean()
    assert os.listdir(jail.work / "node_modules/x") == ["package.json"]


@pytest.mark.kernel
def test_a_venv_works_after_its_commit(jail):
    """Installing pip into it takes an emulated guest minutes."""
    without_pip = ["--without-pip"] if "TOOLJAIL_EMULATED" in os.environ else []
    jail.run("python3", "-m", "venv", *without_pip, "venv", options=STAGED).clean()
    assert jail.host("venv/bin/python -c 'import sys; print(sys.prefix)'") == f"{jail.work}/venv\n"


def test_a_linked_worktrees_repository_is_read_only(jail):
    jail.host(f"{GIT}git init -q; git commit -q --allow-empty -m one; git worktree add -q ../linked")
    before = tree(jail.work)
    result = jail.sh("git log --format=%s; touch a; git add a", options=STAGED, cwd=jail.base / "linked")
    assert (result.out, result["violations"][0]["op"], tree(jail.work)) == ("one\n", "write", before)


def test_a_write_grant_around_the_workdir_does_not_unstage_it(jail):
    options = [*REVIEW, "-C", jail.outside / "inner", "--write", jail.outside]
    (jail.outside / "inner").mkdir()
    jail.sh("touch staged ../direct", options=options).clean()
    assert (os.listdir(jail.outside / "inner"), (jail.outside / "direct").exists()) == ([], True)


def test_the_patch_and_its_summary(jail):
    jail.host("seq 3 > a")
    change = jail.sh("seq 2 4 > a; printf '\\0' > b; mkdir empty .git; touch .git/x", options=REVIEW)["id"]
    notes = "# not in this patch, as it is git's own: .git/x\n# not in this patch, as it is a directory: empty/\n"
    patch = jail.cli("diff", change).stdout
    assert patch.startswith(f"{notes}diff --git a/a b/a\n")
    assert "--- a/a\n+++ b/a\n@@ -1,3 +1,3 @@\n-1\n 2\n 3\n+4\n" in patch and "GIT binary patch" in patch
    summary = jail.cli("diff", change, "--stat").stdout.removeprefix(notes)
    assert [line.split()[:3] for line in summary.splitlines()] == [
        ["1", "1", "a"],
        ["binary", "b"],
        ["1", "1", "lines"],
    ]


def test_on_a_terminal_the_patch_has_colours_and_no_escapes_of_the_tools(jail):
    change = jail.sh(r"printf 'a\033[2J\tb\r\n' > $(printf 'n\033c')", options=REVIEW)["id"]
    master, slave = pty.openpty()
    jail.cli("diff", change, stdout=slave)
    shown = b""
    while b"x0d" not in shown:
        shown += os.read(master, 4096)
    assert b"\x1b[32m+a\\x1b[2J\tb\\x0d" in shown and b"\x1bc" not in shown
    assert "\x1b" not in jail.cli("changes").stdout


def test_the_patch_names_the_new_mode_of_a_directory(jail):
    jail.host("mkdir opened entered")
    change = jail.sh("chmod 777 opened; chmod 711 .; touch entered/a", options=REVIEW)["id"]
    notes = [line for line in jail.cli("diff", change).stdout.splitlines() if "the mode" in line]
    assert notes == ["# not in this patch, the mode 711: ./", "# not in this patch, the mode 777: opened/"]


def test_the_largest_files_give_way_in_a_patch_that_is_too_large(jail):
    script = "for f in a b c d e; do printf '#!' > $f; truncate -s 205M $f; done; echo small > z"
    done = jail.cli("diff", "--stat", jail.sh(script, options=REVIEW)["id"])
    notes = [f"# not in this patch, as it is among the largest of over 1 GiB of files: {name}" for name in "abcde"]
    assert (done.returncode, done.stdout.splitlines()[:-1]) == (0, [*notes, "      1       0  z"])


def test_gits_own_files_count_against_the_rest_and_not_the_patch(jail):
    script = "mkdir .git; cd .git; truncate -s 205M a b c d e; echo small > ../z"
    change = jail.sh(script, options=REVIEW)["id"]
    rest = jail.cli("diff", "--rest", change)
    assert (rest.returncode, rest.stdout) == (125, "") and "over 1 GiB of git's own" in rest.stderr
    assert "+small" in jail.cli("diff", change).stdout


def test_a_file_of_too_many_lines_is_named_and_left_out(jail):
    change = jail.sh("yes '' | head -c 16000001 > a; echo small > z", options=REVIEW)["id"]
    assert jail.cli("diff", "--stat", change).stdout.splitlines()[:-1] == [
        "# not in this patch, as it has over 16 million lines: a",
        "      1       0  z",
    ]


def test_a_summary_beside_the_rest_draws_a_warning(jail):
    change = jail.run("mkdir", "d", options=REVIEW)["id"]
    alone, both = jail.cli("diff", "--rest", change), jail.cli("diff", "--stat", "--rest", change)
    assert (both.returncode, both.stdout, alone.stderr) == (0, alone.stdout, "")
    assert "--stat has no effect" in both.stderr


def test_the_patch_hides_nothing_without_saying_so(jail):
    jail.host("echo true > run.sh; touch key; mkfifo fifo")
    result = jail.sh(r"printf '#\0\nevil\n' >> run.sh; chmod 666 key; rm fifo; touch git~1", options=REVIEW)
    patch = jail.cli("diff", result["id"]).stdout
    assert all(part in patch for part in ("\n+evil\n", "the mode 666: key", "special file: fifo", "own: git~1"))
    jail.host("git apply --check", input=patch)
    act(jail, "commit", result)
    jail.host("echo later >> run.sh")
    patch = jail.cli("diff", result["id"]).stdout
    assert "later" not in patch and "changed again since: run.sh" in patch
