"""`hide` and `protect`, the git rules that stand on them, and tooljail's own files."""

import json
import os
import shutil
import subprocess
import time

import pytest
from harness import BIN

IDENTITY = "git config --global user.name 'Ada L'; git config --global user.email ada@example.test"
REPOSITORY = f"{IDENTITY}; git init -q; echo a > a; git add a; git commit -qm a"


def targets(result, base):
    return [os.path.relpath(v["target"], base) for v in result["violations"]]


@pytest.mark.kernel
def test_a_hidden_file_and_directory_can_be_neither_read_nor_written(jail):
    jail.host("mkdir secrets; echo canary > .env; echo canary > secrets/key; echo plain > plain")
    script = "cat .env secrets/key plain; ls secrets; echo x > secrets/new || echo x > .env || echo refused"
    result = jail.sh(script, policy="workdir: {hide: [.env, secrets/]}")
    assert result.out == "plain\nrefused\n"
    assert targets(result, jail.work) == [".env", "secrets/key", "secrets", "secrets/new", ".env"]
    assert {v["rule"] for v in result["violations"]} == {"workdir.hide"}
    assert jail.host("cat .env secrets/*") == "canary\ncanary\n"


def test_hiding_what_does_not_exist_creates_nothing(jail):
    policy = f"workdir: {{hide: [.env, a/b]}}\nfilesystem: {{hide: [{jail.outside}/absent, ~/absent]}}"
    assert jail.run("ls", "-A", policy=policy, options=["--write", jail.outside]).clean() == ""
    assert os.listdir(jail.work) == os.listdir(jail.outside) == os.listdir(jail.home) == []


def test_hide_beats_a_grant_above_it_and_beneath_it(jail):
    jail.host("mkdir -p ~/.keys/old; echo canary > ~/.keys/old/key; echo plain > ~/notes")
    policy = 'filesystem: {read: ["~", ~/.keys/old/key], hide: ["~/.keys/**"]}'
    result = jail.sh("cat ~/.keys/old/key ~/notes", policy=policy)
    assert (result.out, result.refused) == ("plain\n", [("filesystem", "read", f"{jail.home}/.keys/old/key")])


def test_a_hidden_workdir_is_refused(jail):
    result = jail.run("true", policy=f"filesystem: {{hide: [{jail.base}/wo*]}}")
    assert result.status == 125 and "cannot be the workdir" in result["error"]


def test_a_hidden_link_hides_its_target_and_stays(jail):
    jail.host("mkdir config; echo canary > config/real; ln -s config/real .env")
    result = jail.sh("cat .env config/real; rm .env", policy="workdir: {hide: [.env]}")
    assert result.out == "" and (jail.work / ".env").is_symlink()
    assert targets(result, jail.work) == ["config/real", ".env"]


def test_patterns_find_names_at_any_depth_and_with_odd_bytes(jail):
    names = [".env", "a/b/.env", "a/x y\n.pem", "[c]/.hidden.pem"]
    for name in [*names, "a/plain"]:
        (jail.work / name).parent.mkdir(parents=True, exist_ok=True)
        (jail.work / name).write_text(name)
    result = jail.run(
        "cat", *names, "a/plain", policy='workdir: {hide: ["**/.env", "*/*.pem"]}', options=["--audit", "off"]
    )
    assert result.out == "a/plain"


def test_fifteen_patterns_over_100000_files_take_one_walk(jail):
    for directory in range(100):
        (jail.work / str(directory)).mkdir()
        for file in range(1000):
            os.mknod(jail.work / str(directory) / str(file))
    (jail.work / "99/secret14").write_text("canary")
    time.sleep(0.2)
    trace = jail.outside / "trace"
    jail.prefix = ["strace", "-e", "trace=getdents64", "-o", trace, "env", "ASAN_OPTIONS=detect_leaks=0"]

    def reads(patterns):
        policy = json.dumps({"workdir": {"hide": [f"**/secret{14 - n}" for n in range(patterns)]}})
        assert jail.run("cat", "99/secret14", policy=policy).out == ""
        return trace.read_text().count(" = 0\n")  # Each listing ends so. A signal can split another read in two.

    reads(1)  # Later calls have the listings that this one keeps.
    assert reads(15) == reads(1) > 100
    shutil.rmtree(jail.work)


@pytest.mark.parametrize("pattern", ["a/.env", "**/.env"])
def test_closing_a_directory_does_not_blind_the_next_call(jail, pattern):
    jail.host("mkdir a; echo canary > a/.env")
    settings = {"policy": f'workdir: {{hide: ["{pattern}"]}}', "options": ["--audit", "off"]}
    jail.sh("chmod 0 a", **settings).clean()
    assert jail.sh("chmod 755 a; cat a/.env", **settings).out == ""
    (jail.work / "a").chmod(0o755)


@pytest.mark.kernel
def test_the_parent_of_a_mask_is_pinned_but_files_move_freely(jail):
    jail.host("mkdir -p a/b; echo canary > a/b/.env; echo x > a/b/file")
    source = "import os; os.rename('a/b/file', 'file'); os.link('file', 'a/link'); print('moved'); os.rename('a', 'c')"
    result = jail.python(source, policy="workdir: {hide: [a/b/.env]}")
    assert (result.out, targets(result, jail.work)) == ("moved\n", ["a"])
    assert (jail.work / "a/b/.env").exists()


def test_a_namespace_of_the_tools_own_does_not_remove_a_mask(jail):
    jail.host("mkdir a; echo canary > a/.env")
    script = "id -u; umount a/.env; cat a/.env; find /dev/.tooljail -type f -exec cat {} +"
    policy = "workdir: {hide: [a/.env]}\nsyscalls: {allow: [unshare, umount2]}\naudit: {level: off}"
    policy += "\ninherit: {settings: {replace: []}}"  # or find would print their copies
    out = jail.run("unshare", "--map-current-user", "--keep-caps", "sh", "-c", script, policy=policy).out
    assert out.strip().isdigit()


@pytest.mark.kernel
@pytest.mark.parametrize("replace", ["echo new > next; mv next .env", "rm .env; sleep .2; echo new > .env"])
def test_a_file_that_the_host_replaces_is_masked_again(jail, replace):
    jail.host("echo old > .env")
    script = "echo ready; read -r _; until grep -q ' [^ ]*/[.]env ' /proc/self/mountinfo; do sleep .05; done; cat .env"
    policy = jail.policy("workdir: {hide: [.env]}\naudit: {level: off}")
    runner = jail.start("run", *policy, "--", "sh", "-c", script, stdin=subprocess.PIPE)
    assert runner.stdout.readline() == "ready\n"
    jail.host(replace)
    out, err = runner.communicate("\n", timeout=60)
    assert out == "" and "Permission denied" in err


def test_the_call_ends_when_a_file_cannot_be_masked_again(jail):
    jail.host("echo old > .env; echo new > other")
    runner = jail.start("run", *jail.policy("workdir: {hide: [.env]}"), "--", "sh", "-c", "echo ready; sleep 1000")
    assert runner.stdout.readline() == "ready\n"
    jail.host("ln -s other next; mv -T next .env")
    assert "cannot be covered again" in runner.communicate(timeout=60)[1]
    assert runner.returncode == 125


@pytest.mark.parametrize(
    "attempt",
    ["echo x > .bashrc", "mkdir .zshenv", "ln -s x .profile", "echo x > y; mv y .gitconfig", "touch y; ln y .zshrc"],
)
def test_an_absent_protected_name_cannot_be_created(jail, attempt):
    result = jail.sh(attempt)
    assert result.status != 0 and [v["rule"] for v in result["violations"]] == ["workdir.protect"]
    assert set(os.listdir(jail.work)) <= {"y"}


@pytest.mark.parametrize(("pattern", "name"), [("Makefile", "Makefile"), ("**/*.mk", "a/new.mk")])
def test_one_that_appears_all_the_same_is_reported_and_kept(jail, pattern, name):
    jail.host("mkdir a; touch a/old.mk")
    # With the directory before it, the path is too long for the observer.
    script = f"import os; os.chdir('a'); open('./' * 2035 + '../{name}', 'w').write('x\\n')"
    result = jail.python(script, policy=f'workdir: {{protect: ["{pattern}"]}}')
    assert result.refused == [("filesystem", "write", f"{jail.work}/{name}")]
    assert (jail.work / name).read_text() == "x\n"


def test_git_sees_nothing_of_the_jail(jail):
    jail.host(REPOSITORY)
    assert jail.sh("echo b > b; git add -A; git status --porcelain").clean() == "A  b\n"


def test_a_new_repository_commits_as_the_caller(jail):
    jail.host(f"{IDENTITY}; git config --global init.defaultBranch trunk; git config --global http.token canary")
    script = "git init -q; git commit -q --allow-empty -m a; git log --format='%an %ae %D'; ! grep canary ~/.gitconfig"
    assert jail.sh(script).clean() == "Ada L ada@example.test HEAD -> trunk\n"


@pytest.mark.parametrize(
    "attempt",
    [
        "echo x >> .git/config",
        "echo x > .git/hooks/pre-commit",
        "mv .git/hooks old",
        "mv .git old",
        "echo ref: refs/heads/x > HEAD",
        "echo ../evil > .git/commondir",
        "echo x >> .git/modules/a/b/config",
    ],
)
def test_hooks_and_config_of_a_repository_stay(jail, attempt):
    jail.host(f"{REPOSITORY}; mkdir -p .git/modules/a/b; touch .git/modules/a/b/config")
    listing = "find .git -type f | sort | xargs cksum"
    before = jail.host(listing)
    result = jail.sh(attempt)
    assert result.status != 0 and "workdir: {protect: {remove: [" in result["violations"][0]["hint"]
    assert jail.host(listing) == before
    jail.sh(attempt, policy="workdir: {protect: {replace: []}}").clean()


def test_a_linked_worktree_commits_to_its_protected_repository(jail):
    linked = jail.outside / "linked"
    jail.host(f"{REPOSITORY}; git worktree add -q {linked}")
    jail.sh("echo b > b; git add b; git commit -qm second", cwd=linked).clean()
    assert jail.host("git log -1 --format=%s linked") == "second\n"
    git = jail.work / ".git"
    attempts = [
        f"{git}/hooks/x",
        f"{git}/config",
        f"{git}/worktrees/linked/commondir",
        f"{linked}/.git",
        f"{jail.work}/a",
    ]
    result = jail.sh("".join(f"echo x >> {path}; " for path in attempts), cwd=linked)
    assert [target for _, _, target in result.refused] == attempts


@pytest.mark.parametrize(
    "forgery",
    [
        "echo gitdir: {victim}/worktrees/linked > .git",
        "echo gitdir: {victim} > .git",
        "mkdir -p g/worktrees/w; echo $PWD/.git > g/worktrees/w/gitdir; echo {victim} > g/worktrees/w/commondir;"
        "echo gitdir: g/worktrees/w > .git",
    ],
)
def test_a_forged_git_file_opens_no_repository(jail, forgery):
    victim = jail.outside / "victim/.git"
    jail.host(f"mkdir {victim.parent}; cd {victim.parent}; {REPOSITORY}; git worktree add -q ../linked")
    jail.sh(forgery.format(victim=victim)).clean()
    assert jail.run("cat", victim / "HEAD").out == ""


def test_policies_logs_and_state_are_not_the_jails_to_change(jail):
    jail.host("mkdir -p policies state/tooljail; echo canary > state/tooljail/data")
    jail.host("echo 'extends: base.yaml' > policies/top.yaml; echo 'version: 1' > policies/base.yaml")
    jail.env["XDG_STATE_HOME"] = str(jail.work / "state")
    script = "for f in policies/* log; do echo forged >> $f; rm -f $f; done; mv policies p; cat state/tooljail/data"
    assert jail.sh(script, options=["-p", "policies/top.yaml", "--log", "log"]).out == ""
    assert jail.host("cat policies/*") == "version: 1\nextends: base.yaml\n"
    assert all(json.loads(line) for line in (jail.work / "log").read_text().splitlines())


def test_a_policy_in_a_kept_home_is_protected_there(jail):
    (jail.outside / "p.yaml").write_text("home: .\n")
    result = jail.sh("echo forged >> ~/p.yaml", options=["-p", jail.outside / "p.yaml"])
    assert targets(result, jail.home) == ["p.yaml"] and (jail.outside / "p.yaml").read_text() == "home: .\n"


def test_the_executables_in_the_workdir_cannot_be_replaced(jail):
    for name in ("tooljail", "tooljail-gateway", "tooljail-init"):
        shutil.copy(BIN / name, jail.work)
    jail.program = jail.work / "tooljail"
    fake = f"#!/bin/sh\\ntouch {jail.outside}/escaped"
    script = f"printf '{fake}' > fake; chmod +x fake; mv fake tooljail-gateway;"
    script += "rm tooljail; touch tooljail-diff; getent hosts name.test"
    result = jail.sh(script)
    assert [op for _, op, _ in result.refused] == ["write", "write", "write", "resolve"]
    assert os.listdir(jail.outside) == []


def test_a_hidden_file_that_appears_during_the_call_is_refused(jail):
    script = "echo ready; read -r _; cat .env"
    runner = jail.start("run", *jail.policy("workdir: {hide: [.env]}"), "--", "sh", "-c", script, stdin=subprocess.PIPE)
    assert runner.stdout.readline() == "ready\n"
    (jail.work / ".env").write_text("canary")
    out, err = runner.communicate("\n")
    assert out == "" and "refused read" in err


def test_a_read_grant_that_the_host_replaces_is_made_read_only_again(jail):
    jail.host("echo old > conf")
    script = "echo ready; read -r _; while [ -w conf ]; do sleep .05; done; echo tool > conf"
    runner = jail.start("run", "--read", "conf", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    assert runner.stdout.readline() == "ready\n"
    jail.host("echo new > next; mv next conf")
    runner.communicate("\n", timeout=60)
    assert (jail.work / "conf").read_text() == "new\n"


def test_a_forged_pointer_back_does_not_open_a_parent_directory(jail):
    workdir = jail.outside / "worktrees/a"
    workdir.mkdir(parents=True)
    jail.sh('mkdir sub; echo "gitdir: $PWD" > sub/.git; echo $PWD/sub/.git > gitdir', cwd=workdir).clean()
    assert jail.run("touch", jail.outside / "escaped", cwd=workdir / "sub").status == 1


def test_a_submodule_works_and_keeps_its_pointer(jail):
    jail.host(f"cd {jail.outside}; {REPOSITORY}")
    jail.host(f"{REPOSITORY}; git -c protocol.file.allow=always submodule -q add {jail.outside} lib")
    assert targets(jail.sh("echo gitdir: ../evil > lib/.git"), jail.work) == ["lib/.git"]
    result = jail.sh("git commit -q --allow-empty -m inner; git config core.pager evil", cwd=jail.work / "lib")
    assert targets(result, jail.work) == [".git/modules/lib/config"]
    assert jail.host("git -C lib log -1 --format=%s") == "inner\n"


def test_what_a_protected_link_leads_to_is_protected(jail):
    jail.host(f"{REPOSITORY}; touch hook; ln -s ../../hook .git/hooks/pre-commit; ln -s absent/bashrc .bashrc")
    assert targets(jail.sh("echo x > hook; mkdir absent"), jail.work) == ["hook", "absent"]


def test_hide_holds_in_a_scratch_workdirs_grants_and_in_proc(jail):
    jail.host("mkdir data; echo canary > data/a.key; echo plain > data/plain")
    policy = 'workdir: {mode: scratch, hide: ["**/*.key"]}\nfilesystem: {hide: [/proc/version]}\naudit: {level: off}'
    assert jail.sh("cat data/* /proc/version", policy=policy, options=["--read", "data"]).out == "plain\n"
    assert jail.run("true", policy="filesystem: {hide: [/proc/self/maps]}").status == 125


def test_a_hidden_name_that_the_tool_slips_in_is_reported(jail):
    result = jail.sh(
        "mkdir -p x/gh; mv x .config; mkdir -p y/state/tooljail; mv -T y .local", options=["-C", jail.home]
    )
    assert sorted(targets(result, jail.home)) == [".config/gh", ".local"]


@pytest.mark.kernel
def test_hundreds_of_protected_files_hold_and_leave_no_second_way_in(jail):
    jail.host("mkdir d; seq 600 | sed s/$/.lock/ | xargs touch; echo kept >d/x.lock; echo secret >d/key")
    policy = "workdir: {protect: ['**/*.lock'], hide: [d/key]}"
    script = "for f in 1.lock 600.lock d/x.lock free; do echo >>$f; done; cat d/*; grep -c twin /proc/self/mountinfo"
    result = jail.sh(script, policy=policy)
    assert result.out == "kept\n0\n"
    assert targets(result, jail.work) == ["1.lock", "600.lock", "d/x.lock", "d/key"]
    assert jail.host("cat *.lock d/x.lock free") == "kept\n\n"
