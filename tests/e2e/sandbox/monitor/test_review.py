"""workdir.review: the tool's copy behaves like the real files, and the host's wait for a yes."""

import json
import os
import shutil
import subprocess

import pytest
from harness import wait_for
from serving import NOT_PERMITTED, sh
from staged import STAGED, states, tree

NAMES = (".envrc", ".vscode", ".idea", ".claude", ".mcp.json")
SETTINGS = "echo host > .envrc; mkdir .vscode; echo host > .vscode/s.json; echo host > .vscode/t.json"
BRANCHES = f"""
git init -qb bare; echo code > code; git add -A; git commit -qm bare
git checkout -qb main; {SETTINGS}; git add -A; git commit -qm main
git checkout -qb feat; echo feat > .envrc; echo feat > .vscode/s.json; rm .vscode/t.json; chmod +x .envrc
mkdir -p .vscode/a/b .idea; echo deep > .vscode/a/b/c; echo feat > .idea/x; echo feat > .mcp.json
git add -A; git commit -qm feat
git checkout -qb link main; ln -sf code .envrc; git add -A; git commit -qm link
git checkout -qb swapped main; rm -r .envrc .vscode; mkdir .envrc; echo 1 > .envrc/a; echo 2 > .envrc/b
echo 3 > .vscode; git add -A; git commit -qm swapped
git checkout -qb linked main; rm -r .vscode; ln -s elsewhere .vscode; git add -A; git commit -qm linked
git checkout -qb side main; echo side > code; git commit -qam side
git checkout -q main
"""
LOOK = """
git status --porcelain --ignored; LC_ALL=C ls -A
for f in .envrc .envrc/a .vscode .vscode/s.json .vscode/t.json .vscode/a/b/c .idea .mcp.json; do
    stat -c '%n %A' $f 2>/dev/null || echo no $f
    if test -f $f; then cat $f; fi
done
"""


@pytest.fixture
def repository(jail):
    (jail.home / ".gitconfig").write_text("[user]\nname = A\nemail = a@example.test\n")
    jail.host(BRANCHES)


def reviewed(top, times=True):
    return {path: entry for path, entry in tree(top, times).items() if path.decode().split("/")[0] in NAMES}


def held(result):
    (notice,) = (notice for notice in result["notices"] if notice["kind"] == "held")
    return notice


def pending(jail):
    return [change for change, state in states(jail).items() if state == "pending"]


def quiet(result):
    assert result["notices"] == []
    return result.clean()


def commit(jail, change):
    done = jail.cli("commit", change)
    assert done.returncode == 0, done.stderr


def paused(jail, before, after="", name="go", options=()):
    """A call that has done BEFORE, and a function that lets it do AFTER and returns its result."""
    script = f"{before}; touch {name}.ready; read line; {after}"
    process = jail.start("run", "--json", *options, "--", "sh", "-ec", script, stdin=subprocess.PIPE)
    wait_for((jail.work / f"{name}.ready").exists, "the tool")
    return lambda: json.loads(process.communicate("\n")[0])


def same_as_outside(jail, start, script, options=()):
    jail.host(start)
    twin = jail.outside / "twin"
    shutil.copytree(jail.work, twin, symlinks=True)
    before = reviewed(jail.work)
    jail.host(script, cwd=twin)
    expected = jail.host(LOOK, cwd=twin)
    result = jail.run("sh", "-ec", f"{script}\n{LOOK}", options=options)
    assert result.clean() == expected, result.err
    assert reviewed(jail.work) == before
    assert quiet(jail.run("sh", "-ec", LOOK, options=options)) == expected
    assert reviewed(jail.work) == before and pending(jail) == [held(result)["id"]]
    commit(jail, held(result)["id"])
    assert reviewed(jail.work, times=False) == reviewed(twin, times=False)
    return result


@pytest.mark.parametrize(
    ("start", "script"),
    [
        ("true", "git checkout -q feat"),
        ("true", "git checkout -q bare"),
        ("git checkout -q bare", "git checkout -q feat"),
        ("git checkout -q feat", "git checkout -q main"),
        ("true", "git checkout -q link"),
        ("git checkout -q link", "git checkout -q main"),
        ("git checkout -q bare", "git checkout -q main; git checkout -q swapped"),
        ("git checkout -q side", "git merge -q --no-edit feat"),
        ("git checkout -q side", "git rebase -q feat"),
        ("echo edit > .envrc; echo edit > .vscode/s.json; echo new > .mcp.json", "git stash -qu"),
        ("echo edit > .envrc; rm -r .vscode; git stash -q", "git stash pop -q"),
        ("true", "git reset -q --hard feat"),
        ("mkdir -p .idea/a; touch .idea/a/b .mcp.json .vscode/extra", "git clean -qfdx"),
        ("true", "git mv .envrc env; git mv .vscode/s.json s.json; git mv code .mcp.json"),
        ("git checkout -q feat", "git mv .vscode editor; git mv editor/a .idea/a; git mv editor .claude"),
        ("true", "sed -i s/host/tool/ .envrc .vscode/s.json; chmod 600 .envrc"),
        ("true", "mv .envrc .envrc~; echo new > .envrc; rm .envrc~; echo more >> .envrc"),
        ("git checkout -q feat", "rm -r .vscode; find .idea -delete"),
        ("git checkout -q feat", "python3 -c 'import shutil; shutil.rmtree(\".vscode\")'"),
        ("true", "mkdir -p x/a/b; echo c > x/a/b/c; cp -r x/a .vscode/; mv x .idea"),
        ("true", "mv .vscode .idea; mv .envrc .mcp.json"),
        ("true", "(cd .vscode; echo tool > s.json; test $(cat s.json) = tool; rm t.json)"),
    ],
)
@pytest.mark.usefixtures("repository")
def test_work_is_whole_in_the_jail_and_waits_on_the_host(jail, start, script):
    same_as_outside(jail, start, script)


@pytest.mark.parametrize(
    "policy",
    ["audit: {level: writes}", "audit: {level: off}", "{seed: 1, audit: {level: off}}", "workdir: {mode: staged}"],
)
@pytest.mark.usefixtures("repository")
def test_it_holds_under_other_settings(jail, policy):
    same_as_outside(jail, "true", "git checkout -q feat; rm .envrc", jail.policy(policy))


@pytest.mark.parametrize("branch", ["swapped", "linked"])
@pytest.mark.parametrize("level", ["full", "off"])
@pytest.mark.usefixtures("repository")
def test_a_directory_and_a_file_change_places(jail, branch, level):
    script = f"git checkout -q {branch}; git checkout -q feat; git checkout -q {branch}"
    same_as_outside(jail, "true", script, jail.policy(f"audit: {{level: {level}}}"))


@pytest.mark.kernel
@pytest.mark.parametrize("mode", ["write", "staged"])
def test_names_vanish_appear_and_change_their_type(jail, mode):
    jail.host(SETTINGS)
    script = "rm -r .envrc .vscode; test ! -e .envrc; ln -s x .mcp.json; echo .[a-z]*; echo 1 > .vscode; cat .vscode"
    result = jail.run("sh", "-ec", f"{script}; test -f .vscode; ls -A", options=["--mode", mode])
    assert result.clean() == ".mcp.json\n1\n.mcp.json\n.vscode\n"
    assert jail.host("ls -A") == ".envrc\n.vscode\n"


def test_a_process_that_was_waiting_sees_that_too_and_is_not_disturbed(jail):
    jail.host(SETTINGS)
    source = """
import ctypes, os, select, subprocess
child = subprocess.Popen('sleep 0.1; rm -r .vscode; echo file > .vscode; echo', shell=True, stdout=subprocess.PIPE)
waiter = select.epoll()
waiter.register(child.stdout, select.EPOLLIN)
print(ctypes.CDLL(None).epoll_wait(waiter.fileno(), ctypes.create_string_buffer(16), 1, 60000))
print(os.path.isfile('.vscode'), open('.vscode').read(), end='')
"""
    assert jail.python(source).clean() == "1\nTrue file\n"


@pytest.mark.usefixtures("repository")
def test_a_clone_into_the_workdir(jail):
    empty = jail.base / "empty"
    empty.mkdir()
    options = [*jail.policy("workdir: {protect: {replace: []}}"), "--read", jail.work]
    result = jail.sh(
        f"git clone -qb feat {jail.work} . && git status --porcelain && cat .envrc", cwd=empty, options=options
    )
    assert result.clean() == "feat\n" and sorted(os.listdir(empty)) == [".git", "code"]
    commit(jail, held(result)["id"])
    assert jail.host("git status --porcelain; cat .vscode/a/b/c", cwd=empty) == "deep\n"


@pytest.mark.parametrize("branch", ["feat", "bare", "link", "swapped", "linked"])
@pytest.mark.usefixtures("repository")
def test_later_calls_do_not_revert_it_and_switching_back_drops_it(jail, branch):
    before = reviewed(jail.work)
    change = held(jail.sh(f"git checkout -q {branch}"))["id"]
    script = "echo more >> code; git commit -qam more; git show --format= --name-only; git reset -q --hard"
    assert quiet(jail.sh(script)) == "code\n" and pending(jail) == [change]
    assert quiet(jail.sh("git --no-optional-locks status --porcelain", options=["--mode", "read"])) == ""
    assert quiet(jail.sh("git checkout -q main; git status --porcelain")) == ""
    assert pending(jail) == [] and reviewed(jail.work) == before and jail.host("git status --porcelain") == ""


@pytest.mark.usefixtures("repository")
def test_an_ordinary_call_has_the_hosts_own_files_and_stores_nothing(jail):
    script = "stat -c '%i %z' .envrc .vscode/s.json; rm -f .mcp.json; mkdir -p .vscode"
    assert quiet(jail.run("sh", "-ec", script)) == jail.host(script)
    assert not (jail.home / ".local/state/tooljail/changes").exists()


@pytest.mark.usefixtures("either_state")
def test_the_notice_diff_discard_and_undo(jail):
    jail.host(SETTINGS)
    before = reviewed(jail.work, times=False)
    first = held(jail.sh("echo tool > .envrc"))
    assert first["paths"] == [str(jail.work / ".envrc")] and first["id"] in first["message"]
    assert "-host\n+tool\n" in jail.cli("diff", first["id"]).stdout
    # An id means what its diff showed, so more edits get another.
    second = held(jail.sh("echo evil > .envrc; rm .vscode/t.json"))
    assert jail.cli("commit", first["id"]).returncode == 125 and pending(jail) == [second["id"]]
    assert jail.cli("discard", second["id"]).returncode == 0
    assert quiet(jail.sh("cat .envrc .vscode/t.json")) == "host\nhost\n"
    third = held(jail.sh("echo tool > .envrc; rm -r .vscode"))["id"]
    commit(jail, third)
    assert os.listdir(jail.work) == [".envrc"] and quiet(jail.sh("cat .envrc")) == "tool\n"
    assert jail.cli("undo", third).returncode == 0 and reviewed(jail.work, times=False) == before


def test_a_host_edit_is_neither_lost_nor_shadowed(jail):
    jail.host(SETTINGS)
    first = held(jail.sh("echo tool | tee .envrc .vscode/s.json"))["id"]
    jail.host("echo other > .vscode/t.json")
    assert quiet(jail.sh("cat .vscode/*")) == "tool\nother\n"
    jail.host("echo mine > .envrc")
    result = jail.sh("cat .envrc .vscode/s.json")
    stale, rest = result["notices"]
    assert result.clean() == "mine\ntool\n" and (stale["id"], stale["paths"]) == (first, [str(jail.work / ".envrc")])
    assert jail.cli("commit", first).returncode == 125 and "+tool" in jail.cli("diff", first).stdout
    assert quiet(jail.sh("cat .envrc .vscode/s.json")) == "mine\ntool\n"
    commit(jail, rest["id"])
    assert jail.host("cat .envrc .vscode/*") == "mine\ntool\nother\n"


def test_the_same_edit_on_the_host_drops_it(jail):
    jail.host(SETTINGS)
    held(jail.sh("echo same > .envrc; rm .vscode/t.json"))
    jail.host("echo same > .envrc; rm .vscode/t.json")
    assert quiet(jail.sh("cat .envrc")) == "same\n" and pending(jail) == []


@pytest.mark.parametrize("edit", ["echo mine > .envrc", "echo mine > new; mv new .envrc"])
def test_a_host_edit_during_the_call_stays(jail, edit):
    jail.host(SETTINGS)
    finish = paused(jail, "echo tool > .envrc", "echo more >> .envrc; cat .envrc")
    jail.host(edit)
    result = finish()
    assert result["stdout"]["text"] == "tool\nmore\n" and "cannot be committed" in held(result)["message"]
    assert jail.cli("commit", held(result)["id"]).returncode == 125 and jail.host("cat .envrc") == "mine\n"


def test_concurrent_calls_lose_nothing(jail):
    jail.host(SETTINGS)
    first = paused(jail, "echo a > .vscode/s.json; mkdir .idea; echo a > .idea/a", name="a")
    second = paused(jail, "test ! -e .idea; mkdir .idea; echo b > .idea/b; echo b > .envrc", "cat .idea/b", name="b")
    assert quiet(jail.sh("ls -A | grep idea; true")) == ""
    assert first()["violations"] == []
    result = second()
    assert (result["stdout"]["text"], result["violations"]) == ("b\n", [])
    assert not (jail.work / ".idea").exists() and pending(jail) == [held(result)["id"]]
    commit(jail, held(result)["id"])
    assert jail.host("cat .vscode/s.json .idea/a .idea/b .envrc") == "a\na\nb\nb\n"


def test_of_two_concurrent_versions_both_are_kept(jail):
    finish = paused(jail, "echo late > .envrc")
    early = held(jail.sh("echo early > .envrc"))["id"]
    late = held(finish())
    assert early in late["message"] and sorted(pending(jail)) == [early, late["id"]]
    assert quiet(jail.sh("cat .envrc")) == "late\n" and "+early" in jail.cli("diff", early).stdout


def test_a_running_call_does_not_stand_in_a_commits_way(jail):
    change = held(jail.sh("echo tool > .envrc"))["id"]
    finish = paused(jail, "true", "cat .envrc")
    assert "new file" in jail.cli("diff", change).stdout
    commit(jail, change)
    assert finish()["stdout"]["text"] == "tool\n" and jail.host("cat .envrc") == "tool\n"


def test_a_crash_leaves_only_empty_names_and_the_next_call_removes_them(jail):
    paused(jail, "echo evil > .envrc; mkdir .vscode; echo evil > .vscode/tasks.json; ln -s code .mcp.json")
    jail.stop_all()
    assert {path: entry[1] for path, entry in reviewed(jail.work).items()} == {
        b".envrc": b"",
        b".mcp.json": b"",
        b".vscode": None,
    }
    assert quiet(jail.sh("ls -A")) == "go.ready\n" and os.listdir(jail.work) == ["go.ready"]


def test_a_directory_with_files_is_no_placeholder_whatever_its_time(jail):
    finish = paused(jail, "touch other")
    jail.host("mkdir .vscode; touch .vscode/tasks.json; touch -d @363636362 .vscode")
    assert [notice["kind"] for notice in finish()["notices"]] == ["appeared"]
    assert quiet(jail.sh("ls .vscode")) == "tasks.json\n"


def test_learning_holds_nothing(jail):
    jail.host(SETTINGS)
    done = jail.cli("learn", "--", "sh", "-c", "echo tool > .envrc && rm -r .vscode && mkdir .idea")
    assert done.returncode == 0, done.stderr
    assert pending(jail) == [] and jail.host("cat .envrc; ls -A") == "host\n.envrc\n.vscode\n"


def test_it_shares_a_staged_changes_fate(jail):
    jail.host(SETTINGS)
    earlier = held(jail.sh("echo 1 > .envrc"))["id"]
    failed = jail.sh("echo 2 > .envrc; touch other; exit 1", options=STAGED)
    assert failed["notices"] == [] and pending(jail) == [earlier]
    for verb, seen in (("discard", "1\n"), ("commit", "3\n")):
        asked = jail.sh("echo 3 > .envrc; touch other", options=["-p", "review"])
        assert [file["path"] for file in asked["changes"]["files"]] == ["other"]
        assert quiet(jail.sh("cat .envrc")) == "1\n"
        assert jail.cli(verb, asked["id"]).returncode == 0
        assert pending(jail) == [earlier if verb == "discard" else held(asked)["id"]]
        assert quiet(jail.sh("cat .envrc")) == seen and jail.host("cat .envrc") == "host\n"


def test_read_and_scratch_workdirs_hold_nothing(jail):
    jail.host(SETTINGS)
    change = held(jail.sh("echo tool | tee .envrc .mcp.json"))["id"]
    result = jail.sh("echo x > .envrc; rm .mcp.json; cat .envrc .mcp.json", options=["--mode", "read"])
    assert result.out == "tool\ntool\n" and {v["rule"] for v in result["violations"]} == {"workdir.mode"}
    assert quiet(jail.sh("ls -A; echo x > .envrc; cat .envrc", options=["--mode", "scratch"])) == "x\n"
    assert pending(jail) == [change] and sorted(os.listdir(jail.work)) == [".envrc", ".vscode"]


@pytest.mark.parametrize("script", ["echo x > .envrc", "rm .envrc", "echo x > .mcp.json", "echo x > .vscode/s.json"])
@pytest.mark.parametrize("start", [SETTINGS, f"{SETTINGS}; ln -sf .vscode/t.json .envrc"])
def test_protect_beats_review(jail, start, script):
    jail.host(start)
    policy = "workdir: {protect: [.envrc, .mcp.json, .vscode/s.json]}"
    result = jail.sh(f"echo x > .vscode/new; {script}", policy=policy)
    assert result.status != 0 and [v["rule"] for v in result["violations"]] == ["workdir.protect"]
    assert held(result)["paths"] == [str(jail.work / ".vscode/new")]


def test_a_hidden_file_stays_out_of_the_copy_and_of_the_change(jail):
    jail.host("mkdir -p .claude/sub; echo secret > .claude/sub/key; echo host > .claude/sub/other")
    script = (
        "echo x > .claude/new; cat .claude/sub/key; mv .claude/sub .claude/moved; cat .claude/moved/*; rm -r .claude"
    )
    result = jail.sh(script, policy="workdir: {hide: [.claude/sub/key]}")
    assert "secret" not in result.out and {v["rule"] for v in result["violations"]} == {"workdir.hide"}
    for change in pending(jail):
        commit(jail, change)
    assert jail.host("cat .claude/sub/key") == "secret\n"


@pytest.mark.parametrize(
    "script",
    [
        "mv .envrc .git/config",
        "mv .envrc .git/hooks/pre-push",
        "mv .git/config .envrc",
        "mv .git/config .mcp.json",
        "mv hidden .mcp.json",
        "mv .envrc HEAD",
        "mv .git .idea",
        "mv -T .vscode .git/hooks",
        "ln -s .git dir; mv .envrc dir/config",
    ],
)
def test_a_rename_lends_the_tool_no_rights(jail, script):
    jail.host(f"git init -q; {SETTINGS}; echo secret > hidden")
    before = tree(jail.work / ".git")
    result = jail.sh(f"{script}; cat .mcp.json", policy="workdir: {hide: [hidden]}")
    assert result["violations"] and "secret" not in result.out
    assert tree(jail.work / ".git") == before and jail.host("cat hidden; test ! -e HEAD") == "secret\n"


RACE = """
import ctypes, os, threading
libc = ctypes.CDLL(None)
name, done = ctypes.create_string_buffer(32), threading.Event()
def flip():
    while not done.is_set():
        for text in (b'decoy', b'.envrc', b'.vscode/s.json', b'way/s.json'):
            name.value = text
        for target in ('.vscode', '.'):
            os.symlink(target, 'next'); os.rename('next', 'way')
threading.Thread(target=flip).start()
for _ in range(40):
    os.system('echo evil > t; mv t .envrc; ln .envrc hard; echo evil > hard; rm hard')
    for call in (lambda: libc.unlink(name), lambda: libc.truncate(name, 0), lambda: libc.chmod(name, 0o777)):
        call()
        fd = libc.open(name, os.O_WRONLY | os.O_CREAT, 0o644)
        libc.write(fd, b'evil', 4); libc.close(fd)
done.set()
"""


def test_no_race_reaches_the_hosts_files(jail):
    jail.host(SETTINGS)
    stamps = "stat -c '%i %z %h' .envrc .vscode .vscode/*"
    before = jail.host(stamps)
    result = jail.python(RACE)
    assert result.status == 0 and str(jail.work / ".envrc") in held(result)["paths"]
    assert jail.host(stamps) == before


def test_what_a_link_leads_to_is_reviewed_too(jail):
    jail.host("mkdir conf; echo host > conf/env; ln -s conf/env .envrc; ln -s conf/absent .mcp.json")
    result = jail.sh("echo tool > .envrc; echo tool > .mcp.json; cat conf/*")
    assert result.clean() == "tool\ntool\n" and jail.host("cat conf/*") == "host\n"
    assert held(result)["paths"] == [str(jail.work / "conf" / name) for name in ("absent", "env")]


def test_closed_and_special_files(jail):
    result = jail.sh("mkdir -p .idea/a; echo x > .idea/a/b; mkfifo .idea/pipe; chmod 0 .idea/a/b .idea/a")
    assert result.refused == [("filesystem", "write", str(jail.work / ".idea/pipe"))]
    assert held(result)["paths"] == [str(jail.work / ".idea/a/b")] and quiet(jail.sh("cat .idea/a/b")) == "x\n"


def test_what_is_too_large_to_copy_stays_read_only_and_is_said(jail):
    jail.host("mkdir .claude; truncate -s 300M .claude/large")
    assert quiet(jail.sh("ls .claude")) == "large\n"
    result = jail.sh("echo x > .claude/new")
    assert [v["rule"] for v in result["violations"]] == ["workdir.review"]
    assert [notice["kind"] for notice in result["notices"]] == ["not_copied"] and pending(jail) == []


def test_a_grant_does_not_lift_it_and_the_line_in_the_notice_does(jail):
    jail.host(SETTINGS)
    result = jail.sh("echo tool > .vscode/s.json", options=["--write", ".vscode"])
    unused, _ = result["notices"]
    assert unused["kind"] == "grant_unused" and jail.host("cat .vscode/s.json") == "host\n"
    assert jail.cli("discard", held(result)["id"]).returncode == 0
    quiet(jail.sh("echo tool > .vscode/s.json", policy=unused["message"].partition("put in a policy: ")[2]))
    assert jail.host("cat .vscode/s.json") == "tool\n"


@pytest.mark.parametrize("mode", ["write", "staged"])
def test_under_the_service_only_an_approver_commits_it(service, mode):
    service.policy(f"workdir: {{mode: {mode}}}")
    (service.root / ".vscode").mkdir()
    client = service.start()
    change = held(client.run(**sh("echo tool > .envrc; touch other")))["id"]
    assert client.run(**sh("cat .envrc"))["stdout"]["text"] == "tool\n"
    assert client.refusal("run", **sh("true", workdir=".vscode"))[0] == NOT_PERMITTED
    assert client.refusal("commit", id=change)[0] == NOT_PERMITTED and "+tool" in client.ask("diff", id=change)["text"]
    assert not (service.root / ".envrc").exists()
    service.stop()
    assert service.start("--allow-approve").ask("commit", id=change)["state"] == "committed"
    assert (service.root / ".envrc").read_text() == "tool\n"
