"""A session's jail follows what the host does between two calls."""

import os
import shutil
import time
from pathlib import Path

import pytest
from harness import wait_for
from homes import put, said, silent
from processes import context_switches, descendants
from repositories import REPOSITORY, configure
from sessions import LEAVE_SLEEP

TOKEN = "ghp_" + "a1B2" * 9
SERVER = "sleep 1000 >/dev/null 2>&1 &"


@pytest.fixture(params=["idle", "busy"])
def begun(request, jail, session):
    """The session, in a repository, with no process or with one in the background."""
    configure(jail, "")
    jail.host(REPOSITORY)
    silent(session.sh(SERVER if request.param == "busy" else "true"))
    return session


def test_a_secret_that_the_host_makes_replaces_and_moves(jail, begun):
    jail.host("mkdir -p new/app; echo KEY=one > new/app/.env; echo open > new/app/notes")
    result = begun.sh("cat new/app/notes new/app/.env")
    assert (result.out, result.refused) == ("open\n", [("filesystem", "read", f"{jail.work}/new/app/.env")])
    jail.host("echo KEY=two > next; mv next new/app/.env")
    assert begun.sh("cat new/app/.env; mv new/app elsewhere; cat elsewhere/.env").out == ""
    assert silent(begun.sh("stat -c '%a %s' new/app/.env")) == "0 0\n"

    jail.host("mv new/app/.env new/app/plain")
    assert silent(begun.sh("cat new/app/plain; rm -r new")) == "KEY=two\n"
    assert not (jail.work / "new").exists()


def test_the_mask_itself_follows_where_nothing_is_watched(jail, session):
    put(jail.work / ".bashrc", "KEY=secret\n")
    assert session.sh("cat .bashrc", policy="audit: {level: 'off'}\nworkdir: {hide: ['**/*.private']}").clean()
    # The mask that only protected the file has moved with it.
    jail.host("mv .bashrc .env; mkdir -p a/b/c/d/e; echo deep > a/b/c/d/e/x.private; echo open > a/b/c/d/e/x")
    assert session.sh("cat .env a/b/c/d/e/x.private a/b/c/d/e/x").out == "open\n"


def test_a_process_inside_a_directory_that_it_has_closed(jail, session):
    put(jail.work / "app/.env", "KEY=1\n")
    reader = "until [ -e $0/go ]; do sleep .02; done; chmod 755 /proc/self/cwd; cat .env >$0/seen; touch $0/done"
    session.sh(f"cd app; chmod 0 .; sh -c '{reader}' {jail.work} 2>/dev/null &", options=["--audit", "off"]).clean()
    result = session.sh("true")
    # Root's planner can search any directory, so it keeps the file's own mask.
    assert result.status == 0 if os.geteuid() == 0 else f"{jail.work}/app must now be masked whole" in result["error"]
    put(jail.work / "go")
    wait_for((jail.work / "done").exists, "the background process")
    assert (jail.work / "seen").read_text() == ""
    assert session.sh("cat app/.env; ls -A app").out == ".env\n"


def test_a_protected_file_is_never_bare_while_a_process_runs(jail, session):
    npmrc = put(jail.work / ".npmrc", f"_authToken={TOKEN}\n")
    silent(session.sh(LEAVE_SLEEP, policy="workdir: {protect: [.npmrc]}"))
    npmrc.write_text("fund=false\n")
    assert "stays masked" in said(session.sh("pkill sleep; while pgrep sleep; do :; done"), "not_visible")[0]
    wait_for(lambda: session.sh("cat .npmrc").out == "fund=false\n", "the host's file")


def test_a_secret_that_git_comes_to_hold_is_shown(jail, begun):
    put(jail.work / ".env", "MODE=test\n")
    assert begun.sh("cat .env").out == ""
    jail.host("git add .env; git commit -qm defaults")
    assert silent(begun.sh("cat .env; git status --short")) == "MODE=test\n"


def test_a_credential_that_is_added_in_place(jail, begun):
    npmrc = put(jail.work / ".npmrc", "fund=false\n")
    assert silent(begun.sh("cat .npmrc")) == "fund=false\n"
    for setting in ("audit=false", "save-exact=true"):
        with npmrc.open("a") as file:
            file.write(f"//registry.test/:_authToken={TOKEN}\n{setting}\n")
        shown = begun.sh("cat .npmrc").clean()
        assert setting in shown and TOKEN not in shown


def test_protected_and_reviewed_names_that_the_host_makes(jail, begun):
    jail.host("echo mine > .bashrc; mkdir .vscode; echo mine > .vscode/tasks.json")
    result = begun.sh("cat .bashrc; echo evil >> .bashrc; echo tool > .vscode/tasks.json; cat .vscode/tasks.json")
    assert (result.out, result.refused) == ("mine\ntool\n", [("filesystem", "write", f"{jail.work}/.bashrc")])
    assert jail.host("cat .bashrc .vscode/tasks.json") == "mine\nmine\n"


def test_a_repository_that_the_host_makes(jail, session):
    configure(jail, "")
    silent(session.sh("true", options=["--audit", "off"]))
    jail.host(f"{REPOSITORY}; echo KEY=1 > .env")
    assert session.sh("echo evil > .git/hooks/pre-commit || mv .git x || git config core.fsmonitor evil").status
    assert not (jail.work / ".git/hooks/pre-commit").exists()
    session.sh("git remote add origin https://example.test/r && echo b > b && git add -A && git commit -qm b").clean()
    assert jail.host("git remote; git ls-files; git config core.fsmonitor || true") == "origin\na\nb\n"


def test_the_hosts_changes_to_the_repositorys_settings(jail, begun):
    begun.sh("(while [ ! -e go ]; do sleep .02; done; cat .git/config > seen; touch done) >/dev/null 2>&1 &")
    jail.host(f"git remote add origin https://ada:{TOKEN}@example.test/r; touch go")
    wait_for((jail.work / "done").exists, "the background process")
    assert TOKEN not in (jail.work / "seen").read_text()
    assert silent(begun.sh("git remote get-url origin")) == "https://example.test/r\n"

    jail.host("git config user.name Grace")
    assert silent(begun.sh("git config user.name; git remote add fork https://example.test/f")) == "Grace\n"
    assert jail.host("git remote; git config user.name; git remote get-url origin").split() == [
        *("fork", "origin", "Grace"),
        f"https://ada:{TOKEN}@example.test/r",
    ]


@pytest.mark.once
@pytest.mark.parametrize(
    ("repository", "damage"),
    [
        (".git", "mv HEAD gone"),
        (".git/modules/lib", "mv HEAD gone"),
        ("clone/.git", "echo ../../.git > commondir"),
        ("clone/.git", "echo nowhere > commondir"),
    ],
)
def test_a_repository_that_a_call_has_damaged_keeps_its_credentials(jail, session, repository, damage):
    configure(jail, "")
    jail.host(f"{REPOSITORY}; git clone -q . clone; git -c protocol.file.allow=always submodule -q add ./clone lib")
    jail.host(f"git config -f {repository}/config remote.x.url https://ada:{TOKEN}@example.test/r")
    session.sh(f"cd {repository}; {damage}").clean()
    for shown in (session.sh(f"cat {repository}/config").out, jail.sh(f"cat {repository}/config").out):
        assert "https://example.test/r" in shown and TOKEN not in shown


def test_the_hosts_changes_to_the_callers_settings(jail, begun):
    jail.host(f"git config --global user.name Grace; git config --global http.extraHeader 'Authorization: {TOKEN}'")
    put(jail.home / ".npmrc", f"fund=false\n//registry.test/:_authToken={TOKEN}\n")
    shown = silent(begun.sh("git config user.name; cat ~/.gitconfig ~/.npmrc"))
    assert shown.startswith("Grace\n") and "fund=false" in shown and TOKEN not in shown

    (jail.home / ".gitconfig").unlink()
    assert silent(begun.sh("test ! -e ~/.gitconfig && echo gone")) == "gone\n"
    put(jail.home / ".config/git/config", "[user]\nname = Edith\n")
    assert silent(begun.sh("git config user.name")) == "Edith\n"
    assert said(begun.stop()["result"], "files_left") == []


def test_settings_that_both_have_changed(jail, begun):
    silent(begun.sh("git config --global user.name Tool"))
    jail.host("git config --global user.name Grace")
    result = begun.sh("git config user.name")
    assert result.clean() == "Tool\n"
    assert ["a call has changed that too" in message for message in said(result, "not_visible")] == [True]
    silent(begun.sh("true"))


def test_a_worktree_that_the_host_adds_is_not_pruned(jail, session):
    configure(jail, "")
    jail.host(REPOSITORY)
    silent(session.sh("true"))
    jail.host("git worktree add -q ../other")
    session.sh("git worktree prune").clean()
    assert jail.host("git -C ../other branch --show-current") == "other\n"


def test_a_calls_own_files(jail, begun):
    result = begun.sh("echo forged >> calls.log; echo ok > other", options=["--log", "calls.log"])
    assert result.refused == [("filesystem", "write", f"{jail.work}/calls.log")]
    assert "\nforged\n" not in (jail.work / "calls.log").read_text() and (jail.work / "other").exists()
    silent(begun.sh("rm calls.log"))


def test_a_replaced_workdir_is_refused(jail, begun):
    jail.work.rename(jail.base / "old")
    jail.work.mkdir()
    result = begun.sh("touch lost")
    assert result.status == 125 and "replaced since the session began" in result["error"]
    assert not (jail.base / "old/lost").exists()


def test_a_mount_cannot_be_moved_from_under_the_plan(jail, session):
    work = jail.home / "code/org/app"
    work.mkdir(parents=True)
    assert session.sh("mv ~/code ~/moved", cwd=work).status
    put(work / ".env", "KEY=1\n")
    put(work / "notes", "open\n")
    assert session.sh("cat .env notes", cwd=work).out == "open\n"


def test_a_secret_that_becomes_a_link_while_nothing_runs(jail, session):
    put(jail.work / ".env", "KEY=1\n")
    first = session.sh("true")["session"]
    jail.host("mv .env real; ln -s real .env")
    result = session.sh("cat .env real")
    assert (result.out, result["session"]) == ("", first)


def test_a_grant_that_appears_or_is_replaced_is_said_once(jail, session):
    ignore = put(jail.home / ".config/git/ignore", "old\n")
    silent(session.sh("true"))
    put(jail.home / ".cargo/bin/cargo")
    os.replace(put(jail.base / "next", "new\n"), ignore)
    paths = [notice["paths"] for notice in session.sh("true")["notices"]]
    assert paths == [[f"{jail.home}/.cargo/bin"], [str(ignore)]]
    put(jail.work / "change")
    silent(session.sh("true"))


def test_an_overlay_shows_what_the_host_has_installed_since(jail, session):
    package = put(jail.home / ".local/lib/package/module", "old\n").parent
    assert session.sh(f"cat {package}/module; test -e {package}/extra").out == "old\n"
    shutil.rmtree(package)
    put(package / "module", "new\n")
    put(package / "extra", "more\n")
    assert silent(session.sh(f"cat {package}/module {package}/extra")) == "new\nmore\n"


def test_a_hard_link_that_the_host_moves_out(jail, begun):
    jail.host("mkdir store; echo shared > store/x; ln store/x y; sleep .02")
    silent(begun.sh("true >> y"))
    jail.host("mv store ../outside")
    assert said(begun.sh("echo changed > y"), "link_separated")
    assert (jail.outside / "store/x").read_text() == "shared\n"


SHAPES = {
    "read": "workdir: {mode: read}",
    "staged": "workdir: {mode: staged}",
    "kept home": "home: ../kept",
    "limits": "limits: {memory: 256MiB}",
    "own CA": "network: {allow: [api.test]}\nsecrets: {API_KEY: {from_env: REAL, hosts: [api.test]}}",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_new_plan_leaves_the_rest_of_the_jail_as_it_was(jail, session, shape):
    configure(jail, "")
    work = jail.base / "linked tree"
    jail.host(f"{REPOSITORY}; git worktree add -qb linked '{work}'")
    jail.env["REAL"] = TOKEN
    look = (
        "git diff-files; git branch; env; head -1 /proc/meminfo; cksum ~/.gitconfig /etc/ssl/certs/ca-certificates.crt"
    )
    policy = SHAPES[shape].replace("..", str(jail.base))
    first = session.sh(look, policy=policy, cwd=work).clean()
    put(work / "a b/.env", "KEY=1\n")
    assert session.sh(f"cat 'a b/.env'; echo evil > {jail.work}/.git/hooks/pre-commit", cwd=work).out == ""
    os.rename(work / "a b/.env", work / "a b/plain")
    assert silent(session.sh("cat 'a b/plain'", cwd=work)) == "KEY=1\n"
    shutil.rmtree(work / "a b")
    assert silent(session.sh(look, cwd=work)) == first and TOKEN not in first
    assert not (jail.work / ".git/hooks/pre-commit").exists()


def test_mounts_do_not_add_up(jail, session):
    def count_after_replacing():
        for _ in range(10):
            os.replace(put(jail.base / "next", "KEY=1\n"), jail.work / "app/.env")
            count = int(session.sh("wc -l < /proc/self/mountinfo").clean())
        return count

    put(jail.work / "app/.env", "KEY=0\n")
    first = int(session.sh(f"wc -l < /proc/self/mountinfo; {SERVER}").clean())
    assert max(count_after_replacing() for _ in range(3)) < first + 60


def wakeups(pid):
    """Of the process and its children."""
    return [context_switches(each) for each in (pid, *descendants(pid))]


def test_an_idle_session_watches_nothing(jail, session):
    def has_inotify():
        return any("inotify" in os.path.realpath(fd) for fd in Path(f"/proc/{session.pid}/fd").iterdir())

    def is_still():
        before = wakeups(session.pid)
        time.sleep(0.1)
        return wakeups(session.pid) == before

    put(jail.work / ".env", "KEY=1\n")
    session.sh(LEAVE_SLEEP, options=["--audit", "off"]).clean()
    wait_for(has_inotify, "the watch")
    session.sh("pkill sleep").clean()
    wait_for(lambda: not has_inotify(), "the watch's end")
    (jail.work / ".env").unlink()
    wait_for(is_still, "a pause in which nothing wakes")
