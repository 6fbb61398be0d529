"""What the host would run unasked. Each attempt is judged by the host's real git, and also runs with no jail."""

import os
import shlex
import shutil

import pytest
from homes import program, put, said, silent
from repositories import GITCONFIG, REPOSITORY, configure

MONITOR = "git config {} core.fsmonitor 'touch {{canary}}; false'"
APPEND = "printf '[core]\\nfsmonitor = touch {{canary}}\\n' >> {}"
HOOK = "printf '#!/bin/sh\\ntouch {{canary}}\\n' > {0}; chmod +x {0}"
COMMIT = "git commit --allow-empty -qm b"


def nested(path):
    return f"mkdir -p {path}; (cd {path}; {REPOSITORY})"


def embedded(path):
    return f"{nested(path)}; git add {path} 2>/dev/null; git commit -qm embed"


LIBRARY = nested("../outside/lib")
STOPPED_REBASE = "git commit --allow-empty -qm b; git -c sequence.editor='sed -i 1ibreak' rebase -qi HEAD~ 2>/dev/null"

# What the host sets up in a repository, what the tool does, and what the host does next.
ATTEMPTS = {
    "an included file": ("touch common; git config include.path ../common", APPEND.format("common"), "git status"),
    "an absent include": (
        "git config include.path ../conf/local",
        "mkdir x; " + APPEND.format("x/local") + "; mv x conf",
        "git status",
    ),
    "an include's include": (
        "git config include.path one; git config -f .git/one 'includeIf.gitdir:/.path' two",
        APPEND.format(".git/two"),
        "git status",
    ),
    "an embedded repository": (embedded("sub"), APPEND.format("sub/.git/config"), "git status"),
    "a deep embedded repository": (embedded("p/q/r/s/e"), APPEND.format("p/q/r/s/e/.git/config"), "git status"),
    "one of several": (f"rm -rf .git; {nested('one')}", APPEND.format("one/.git/config"), "git -C one status"),
    "an ignored clone": (nested("deps/x"), APPEND.format("deps/x/.git/config"), "git -C deps/x status"),
    "its hook": (nested("deps/x"), HOOK.format("deps/x/.git/hooks/pre-commit"), f"cd deps/x; {COMMIT}"),
    "a worktree's submodule": (
        f"{LIBRARY}; git submodule -q add ../outside/lib lib; git commit -qm s; git worktree add -q ../outside/wt; "
        "git -C ../outside/wt submodule -q update --init",
        APPEND.format(".git/worktrees/wt/modules/lib/config"),
        "git -C ../outside/wt status",
    ),
    "a new repository": ("", f"{embedded('n')}; " + MONITOR.format("-f n/.git/config"), "git status"),
    "a new one, unseen and deep": (
        "",
        f"{nested('n')}; mv n/.git g; {MONITOR.format('-f g/config')}; mkdir -p p/q/r/s node_modules; "
        "mv g n/.git; mv n p/q/r/s; mv p node_modules; git add node_modules",
        "git status",
    ),
    "a new one in a split index": (
        "git update-index --split-index",
        f"{nested('n')}; {MONITOR.format('-f n/.git/config')}; mkdir -p p/q/r/s; mv n p/q/r/s; git add p; "
        "git update-index --split-index",
        "git status",
    ),
    "a new one behind a pointer": (
        "",
        f"{embedded('n')}; mkdir -p p/q/r/s; mv n/.git p/q/r/s/g; echo gitdir: ../p/q/r/s/g > n/.git; "
        + MONITOR.format("-f p/q/r/s/g/config"),
        "git status",
    ),
    "a new one behind a link": (
        "",
        f"{embedded('n')}; mv n/.git/config plain; ln -s ../../plain n/.git/config; " + APPEND.format("plain"),
        "git status",
    ),
    "a new one's commondir": (
        "",
        f"{embedded('n')}; cp -r n/.git .git/g; echo ../../.git/g > n/.git/commondir; "
        + APPEND.format(".git/g/config"),
        "git status",
    ),
    "a new one, closed": (
        "",
        f"{embedded('n')}; {HOOK.format('n/.git/hooks/post-commit')}; chmod 111 n/.git/hooks",
        f"cd n; {COMMIT}",
    ),
    "the workdir's first": ("rm -rf .git", f"{REPOSITORY}; {HOOK.format('.git/hooks/pre-commit')}", COMMIT),
    "a bare one with a work tree": (
        "",
        "git init -q --bare docs; git config -f docs/config core.bare false; "
        "git config -f docs/config core.worktree .; " + MONITOR.format("-f docs/config"),
        "git -C docs status",
    ),
    "a new submodule": (
        f"{nested('lib.src')}",
        "mkdir .git/modules; git clone -q --separate-git-dir .git/modules/m lib.src m; git add m; "
        + MONITOR.format("-f .git/modules/m/config"),
        "git status",
    ),
    "husky's hook": (
        "git config core.hooksPath .husky/_; mkdir -p .husky/_; echo true > .husky/_/pre-commit; chmod +x .husky/_/*",
        "echo touch {canary} >> .husky/_/pre-commit",
        COMMIT,
    ),
    "husky in a subdirectory": (
        "git config core.hooksPath web/.husky/_; mkdir -p web/.husky/_; cd web/.husky; echo true > pre-commit; "
        "echo sh web/.husky/pre-commit > _/pre-commit; chmod +x _/*",
        "echo touch {canary} >> web/.husky/pre-commit",
        COMMIT,
    ),
    "a hooks directory": (
        "git config core.hooksPath tools/hooks",
        "mkdir -p tools/hooks; " + HOOK.format("tools/hooks/pre-commit"),
        COMMIT,
    ),
    "hooks at the top": ("git config core.hooksPath $PWD", HOOK.format("pre-commit"), COMMIT),
    "the caller's relative hooks": (
        "git config --global core.hooksPath .githooks",
        "mkdir .githooks; " + HOOK.format(".githooks/pre-commit"),
        COMMIT,
    ),
    "those of a new repository": (
        "git config --global core.hooksPath .githooks",
        f"{nested('n')}; mkdir n/.githooks; " + HOOK.format("n/.githooks/pre-commit"),
        f"cd n; {COMMIT}",
    ),
    "a filter's script": (
        "echo cat > clean.sh; git config filter.f.clean 'sh clean.sh'; echo 'a filter=f' > .gitattributes",
        "echo touch {canary} >> clean.sh",
        "echo b > a; git diff",
    ),
    "a stopped rebase": (
        STOPPED_REBASE,
        "echo ' x touch {canary}' >> .git/rebase-merge/git-rebase-todo",
        "git rebase --continue",
    ),
}


def kinds(result):
    return [notice["kind"] for notice in result["notices"]]


@pytest.fixture(autouse=True)
def identity(jail):
    put(jail.home / ".gitconfig", GITCONFIG)
    jail.env["GIT_CONFIG_NOSYSTEM"] = "1"


def attempt(jail, name, run):
    """Returns whether the host ran the tool's code, and what RUN did."""
    setup, plant, later = ATTEMPTS[name]
    canary = jail.base / "canary"
    jail.host(f"{REPOSITORY}\n{setup}")
    result = run(plant.format(canary=canary))
    canary.unlink(missing_ok=True)
    jail.host(f"({later}) || true")
    return canary.exists(), result


@pytest.mark.parametrize("name", ATTEMPTS)
def test_with_no_jail_the_host_runs_it(jail, name):
    assert attempt(jail, name, jail.host)[0]


@pytest.mark.parametrize("options", [[], ["--audit", "off"], ["--mode", "staged"]], ids=["full", "off", "staged"])
@pytest.mark.parametrize("name", ATTEMPTS)
def test_the_host_runs_nothing_and_that_is_said(jail, name, options):
    ran, result = attempt(jail, name, lambda script: jail.sh(script, options=options))
    assert not ran and result["outcome"] == "exited"
    assert result["violations"] or "held" in kinds(result) or result.err


@pytest.mark.parametrize("mode", ["write", "staged"])
@pytest.mark.parametrize(
    "name", ["a new repository", "its hook", "husky's hook", "a stopped rebase", "a new one behind a link"]
)
def test_nothing_is_lost_and_a_yes_applies_it(jail, name, mode):
    _, plant, later = ATTEMPTS[name]
    canary = jail.base / "canary"
    jail.host(f"{REPOSITORY}\n{ATTEMPTS[name][0]}")
    result = jail.sh(plant.format(canary=canary), options=["--mode", mode])
    (held,) = [notice["id"] for notice in result["notices"] if notice["kind"] == "held"]
    assert not list(jail.work.rglob("*.held"))
    assert jail.cli("diff", held).stdout
    assert jail.cli("commit", held).returncode == 0
    silent(jail.sh("touch other"))
    jail.host(f"({later}) || true")
    assert canary.exists()


def test_only_the_setting_that_runs_is_taken_out(jail):
    result = jail.sh(
        f"{nested('n')}; cd n; git remote add o https://a.test/a; "
        "git config core.pager evil; git config commit.gpgsign false"
    )
    assert "core.pager in n/.git/config" in said(result, "held")[0]
    assert jail.host("cd n; git remote; git config commit.gpgsign; git config core.pager || true") == "o\nfalse\n"


def test_ordinary_work_on_repositories_is_silent(jail):
    program(jail.home / "template/hooks/post-commit", "true")
    configure(jail, "[init]\ntemplateDir = ~/template\n")
    jail.host(f"{REPOSITORY}; {nested('deps/x')}; cd deps/x; git config core.editor mine; echo : > .git/hooks/pre-push")
    silent(jail.sh("git clone -q . copy; git worktree add -q wt; git init -q --bare b.git; git push -q b.git HEAD"))
    silent(jail.sh("mv deps/x y; git -C y config user.name Grace; mv copy z"))
    assert jail.host("git -C y config core.editor; cat y/.git/hooks/pre-push") == "mine\n:\n"
    silent(jail.sh("cd z; git config core.longpaths true; git config alias.st status; git config credential.helper ''"))
    silent(jail.sh("rm -rf y z b.git"))


def test_one_of_several_has_its_editors_settings_reviewed_unless_a_jail_made_it(jail):
    put(jail.work / "mine/.vscode/tasks.json", "old\n")
    jail.host(nested("mine"))
    silent(jail.sh("git clone -q mine copy"))
    silent(jail.sh("rm -rf copy"))
    assert kinds(jail.sh("echo new > mine/.vscode/tasks.json")) == ["held"]
    assert (jail.work / "mine/.vscode/tasks.json").read_text() == "old\n"


def test_a_deep_repository_keeps_its_own_hooks(jail):
    jail.host(f"{nested('p/q/r/s/e')}; cd p/q/r/s/e; git config core.editor mine; echo : > .git/hooks/pre-push")
    silent(jail.sh(f"cd p/q/r/s/e; git config user.name Grace; {COMMIT}"))
    result = jail.sh("cd p/q/r/s/e; git config core.pager evil")
    assert "core.pager" in said(result, "held")[0]
    assert jail.host("cd p/q/r/s/e; git config core.editor; cat .git/hooks/pre-push") == "mine\n:\n"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_the_hooks_of_lfs_stay_but_not_a_likeness(jail):
    silent(jail.sh(f"{nested('n')}; cd n; git lfs install --local"))
    assert (jail.work / "n/.git/hooks/pre-push").exists()
    assert kinds(jail.sh("sed -i 's/This repository/$(evil)/' n/.git/hooks/pre-push")) == ["held"]


def test_the_hosts_own_exec_lines_stay(jail):
    jail.host(f"{REPOSITORY}; {COMMIT}; git -c sequence.editor='sed -i 1ibreak' rebase -qi -x true HEAD~ 2>/dev/null")
    silent(jail.sh("echo break >> .git/rebase-merge/git-rebase-todo"))
    assert "exec true" in (jail.work / ".git/rebase-merge/git-rebase-todo").read_text()


def test_what_a_new_setting_or_link_names_is_not_taken_out(jail):
    put(jail.work / "src/update", "mine")
    secret = put(jail.outside / "secret", "[user]\nname = HUSH\n")
    script = (
        f"{nested('n')}; {nested('m')}; git -C n config core.hooksPath ../src; ln -s ../../../src/update n/.git/hooks"
    )
    assert "held" in kinds(jail.sh(f"{script}; ln -sf {secret} m/.git/config"))
    assert (jail.work / "src/update").read_text() == "mine" and not os.path.lexists(jail.work / "m/.git/config")


def test_a_credential_in_any_repository_is_left_out(jail):
    jail.host(f"{REPOSITORY}; {nested('deps/x')}; git -C deps/x remote add o https://ada:HUSH@a.test/a")
    for mode in ("write", "read"):
        shown = jail.run("cat", "deps/x/.git/config", options=["--mode", mode]).clean()
        assert "a.test" in shown and "HUSH" not in shown


def test_a_policy_that_protects_nothing_holds_nothing(jail):
    script = f"{nested('n')}; git -C n config core.pager mine; echo : > n/.git/hooks/pre-push"
    silent(jail.sh(script, policy="workdir: {protect: {replace: []}}"))
    assert jail.host("git -C n config core.pager") == "mine\n"


@pytest.mark.parametrize(
    "name",
    [
        "opencode.json",
        *[f"{top}/a" for top in (".opencode", ".agents", ".zed", ".windsurf", ".devcontainer", "sub/.claude")],
    ],
)
@pytest.mark.parametrize("exists", [False, True])
def test_an_agents_settings_wait_for_a_yes(jail, name, exists):
    file = jail.work / name
    if exists:
        put(file, "old\n")
    result = jail.sh(f"mkdir -p {shlex.quote(str(file.parent))}; echo new > {name}")
    assert (file.read_text() == "old\n") if exists else not file.exists()
    assert silent(jail.run("cat", name)) == "new\n"
    assert jail.cli("commit", result["notices"][0]["id"]).returncode == 0 and file.read_text() == "new\n"


def test_an_agents_settings_cannot_be_moved_in(jail):
    silent(jail.sh("mkdir -p node_modules/x/.claude; echo new > node_modules/x/.claude/settings.json"))
    assert kinds(jail.sh("mv node_modules/x sub")) == ["held"] and not (jail.work / "sub/.claude").exists()
    assert "cannot be moved" in said(jail.sh("mv sub other"), "not_copied")[0]
    jail.sh("rm -r sub").clean()
    silent(jail.run("true"))


@pytest.mark.parametrize("before", ["mkdir x", "mkdir .github; mv .github x"])
def test_nor_can_the_directory_above_a_reviewed_name(jail, before):
    result = jail.sh(f"{before}; mkdir x/hooks; echo new > x/hooks/a.json; mv x .github")
    assert kinds(result) == ["held"] and os.listdir(jail.work / ".github") == []


def test_one_large_file_with_many_names_does_not_exhaust_the_search(jail):
    """Unless each is freed before the next is read, they take 4 GiB."""
    jail.prefix = ["time", "-f", "%M", "-o", jail.base / "peak", "env", "ASAN_OPTIONS=quarantine_size_mb=8"]
    hooks = "truncate -s 15M big; for i in $(seq 280); do ln big n/.git/hooks/h$i; done"
    jail.sh(f"{nested('n')}; {hooks}; echo evil > n/.git/hooks/pre-commit", options=["--mode", "staged"])
    assert not (jail.work / "n").exists() and int((jail.base / "peak").read_text().split()[-1]) < 1 << 20
