"""Everyday git: the caller's configuration, changes to a repository's, other worktrees, hidden files, --repo."""

import shutil

import pytest
from harness import wait_for
from homes import program, put, said, silent
from repositories import GITCONFIG, LEVELS, REPOSITORY, configure


@pytest.fixture(autouse=True)
def identity(jail):
    put(jail.home / ".gitconfig", GITCONFIG)
    jail.env["GIT_CONFIG_NOSYSTEM"] = "1"


def config_of(jail):
    return (jail.work / ".git/config").read_text()


@pytest.fixture
def origin(jail):
    """The workdir is a clone of it. Returns the options that grant it."""
    bare = jail.outside / "origin.git"
    jail.host(f"mkdir ../seed; cd ../seed; {REPOSITORY}; git branch feature; git clone -q --bare . {bare}")
    jail.host(f"git clone -q {bare} .")
    return ["--write", bare]


def test_includes_and_what_the_settings_name_come_too(jail):
    configure(jail, f'[include]\npath = dot/more\n[includeIf "gitdir:{jail.work}/"]\npath = ~/work.inc\n')
    put(jail.home / "work.inc", '\ufeff[User] ; mine\r\n\temail = "ada@"\\\r\nwork.test # at work\r\n')
    put(jail.home / "dot/more", "[include]\npath = ../last\n[alias]\nwho = log --show-signature -1 --format=%ae\n")
    put(jail.home / "last", "[core]\nexcludesFile = ~/ignored\nhooksPath = ~/hooks\n")
    put(jail.home / "ignored", "*.secret\n")
    (jail.home / "hooks").mkdir()
    (jail.home / "hooks/pre-commit").symlink_to(program(jail.home / "dot/hook", "touch hooked"))
    result = jail.sh(f"touch x.secret; {REPOSITORY}; git who; git ls-files; ls hooked")
    assert silent(result) == "ada@work.test\na\nhooked\n"


@pytest.mark.parametrize("variable", ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "XDG_CONFIG_HOME"])
def test_a_variable_moves_the_configuration(jail, variable):
    file = put(jail.outside / "git/config", "[some]\nthing = moved\ntoken = HUSH\n")
    jail.env[variable] = str(jail.outside if variable == "XDG_CONFIG_HOME" else file)
    del jail.env["GIT_CONFIG_NOSYSTEM"]
    assert silent(jail.run("git", "config", "--get-regexp", "^some")) == "some.thing moved\n"


def test_gits_variables_are_passed_without_credentials(jail):
    jail.env |= {"GIT_AUTHOR_NAME": "Grace", "GIT_CONFIG_COUNT": "2"}
    jail.env |= {"GIT_CONFIG_KEY_0": "http.extraHeader", "GIT_CONFIG_VALUE_0": "X: HUSH"}
    jail.env |= {"GIT_CONFIG_KEY_1": "user.email", "GIT_CONFIG_VALUE_1": "grace@example.test"}
    result = jail.sh(f"{REPOSITORY}; git log --format='%an %ae'; ! env | grep HUSH")
    assert silent(result) == "Grace grace@example.test\n"


CREDENTIALS = """
[credential]
helper = "!f() { echo password=HUSH; }; f"
[http "https://host.test/"]
extraHeader = X-Private: HUSH
cookieFile = ~/HUSH
proxy = http://proxy.test/HUSH
[url "https://HUSH@host.test/"]
insteadOf = short:
[remote "origin"]
url = https://ada:HUSH@host.test/t/a.git
pushurl = ssh://git@host.test/a.git
# url = https://ada:HUSH@old.test/a.git
[github]
oauthToken = HUSH
[sendemail]
smtpPass = HUSH
[alias]
publish = !curl --token HUSH
"""


@pytest.mark.parametrize("place", ["~/.gitconfig", "~/included", ".git/config", ".git/included"])
@pytest.mark.parametrize("options", [[], ["--read", "~"], ["--mode", "read"], ["--mode", "staged"]])
def test_no_credential_is_readable(jail, place, options):
    jail.host("git init -q; git config include.path included; git config --global include.path included")
    jail.host(f"cat >> {place}", input=CREDENTIALS)
    script = (
        "git config --get-regexp '^(url|remote)'; ! git publish && ! git config -l | grep HUSH && ! grep -rs HUSH ~ ."
    )
    result = jail.sh(script, options=options)
    assert result.status == 0 and "holds a credential" in result.err
    assert result.out.splitlines() == [
        "url.https://host.test/.insteadof short:",
        "remote.origin.url https://host.test/t/a.git",
        "remote.origin.pushurl ssh://git@host.test/a.git",
    ]


def test_a_setting_that_goes_for_its_value_is_said_when_git_runs(jail):
    configure(jail, '[filter "crypt"]\nclean = crypt --password HUSH\n')
    program(jail.work / "script", "git --version")
    assert "filter.crypt.clean" in said(jail.run("./script"), "not_visible")[0]
    silent(jail.run("true"))


def test_a_script_that_a_setting_runs_comes_too_and_a_credential_helper_does_not(jail):
    program(jail.home / "dot/greet", "echo hello $1")
    helper = program(jail.home / "dot/helper", "echo password=HUSH")
    configure(jail, f"[alias]\ngreet = !~/dot/greet you\n[credential]\nhelper = {helper}\n")
    assert silent(jail.run("git", "greet")) == "hello you\n"
    assert jail.run("cat", helper).status == 1


def test_call_takes_repo_and_the_settings_in_variables(jail, service):
    service.start()
    jail.host(f"mkdir sub; touch sub/b; {REPOSITORY}")
    jail.env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "alias.files", "GIT_CONFIG_VALUE_0": "ls-files"}
    done = jail.cli("call", "--socket", service.socket, "--repo", "--", "git", "files", cwd=jail.work / "sub")
    assert (done.stdout, done.stderr) == ("b\n", "")


def test_a_change_to_the_global_configuration_is_said_not_to_last(jail):
    result = jail.run("git", "config", "--global", "user.name", "Me")
    assert f"{jail.home}/.gitconfig" in said(result, "files_left")[0]
    assert (jail.home / ".gitconfig").read_text() == GITCONFIG


def test_untrusted_has_no_settings(jail):
    put(jail.home / ".config/git/ignore")
    assert jail.sh("test -e ~/.gitconfig || test -e ~/.config/git", options=["-p", "untrusted"]).status == 1


@pytest.mark.parametrize("key", ["include.path", "core.excludesFile", "core.hooksPath", "user.signingKey"])
def test_a_repositorys_configuration_opens_nothing(jail, key):
    private = put(jail.outside / "private.pub", "[ssh-ed25519]\nb = canary\n")
    jail.host(f"git init -q; git config {key} {private}")
    result = jail.sh(f"git status; cat {private}")
    assert result.status == 1 and "canary" not in result.out
    assert key == "user.signingKey" or said(result, "not_visible")[0].endswith(f"--read {private}")


def test_lfs_gives_a_pointer(jail):
    jail.host("git init -q; git lfs install")
    script = "git lfs install; git lfs track '*.bin'; echo large > n.bin; git add -A; git commit -qm a; git show :n.bin"
    assert "\noid sha256:" in silent(jail.sh(script))


def test_a_commit_is_signed_through_sshs_agent_or_fails_with_the_hint(jail):
    socket = jail.outside / "agent"
    jail.env["SSH_AUTH_SOCK"] = str(socket)
    jail.host("git init -q; mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519")
    jail.host('echo "ada@example.test $(cat ~/.ssh/id_ed25519.pub)" > ~/.ssh/signers')
    signing = '[commit]\ngpgSign\n[gpg]\nformat = ssh\n[gpg "ssh"]\nallowedSignersFile = ~/.ssh/signers\n'
    jail.spawn("ssh-agent", "-D", "-a", socket)
    wait_for(socket.exists, "ssh-agent")
    jail.host("ssh-add -q ~/.ssh/id_ed25519")
    script = "git commit -q --allow-empty -m a && git log -1 --format=%G? && ! test -e ~/.ssh/id_ed25519"
    for key in ("id_ed25519.pub", "id_ed25519"):
        configure(jail, f"{signing}[user]\nsigningKey = ~/.ssh/{key}\n")
        failed = jail.sh(script)
        assert failed.status == 128 and said(failed, "not_visible")[0].endswith("--env SSH_AUTH_SOCK")
        assert silent(jail.sh(script, options=["--write", socket, "--env", "SSH_AUTH_SOCK"])) == "G\n"


def test_a_commit_is_signed_through_gnupgs_agent_with_the_policy_of_the_hint(jail):
    (jail.home / ".gnupg").mkdir(mode=0o700)
    configure(jail, "[commit]\ngpgSign = true\n")
    try:
        jail.host("git init -q; gpg -q --batch --passphrase '' --quick-gen-key 'Ada <ada@example.test>' ed25519")
        script = "git commit -q --allow-empty -m a"
        failed = jail.sh(script)
        assert failed.status == 128
        policy = said(failed, "not_visible")[0].partition("in a policy: ")[2]
        silent(jail.sh(script, policy=policy))
        assert "private" in jail.host("ls ~/.gnupg") and "private" not in jail.sh("ls ~/.gnupg", policy=policy).out
        assert jail.host("git log --format=%G?") == "G\n"
    finally:
        jail.host("gpgconf --kill gpg-agent")


EVERYDAY = """
git checkout -q feature
git checkout -q -b topic; git push -q -u origin topic
git branch -m topic renamed; git branch -c renamed copied
git checkout -q main; git branch -q -d copied
git remote add up git@host.test:a/b.git; git remote set-url up https://host.test/a/b.git
git remote set-url --push up ssh://git@host.test:22/b; git remote rename up upstream
git remote add gone ../outside/origin.git; git remote remove gone
git config user.name ' Zoë "Z" #1'; git config pull.rebase true; git config --unset pull.rebase
git submodule -q add "$(git remote get-url origin)" lib
git worktree add -q --track -b other inner origin/feature; git worktree remove inner
git sparse-checkout set docs; git sparse-checkout disable
git init -q; git gc -q
"""


@pytest.mark.parametrize(
    "options", [["--audit", level] for level in LEVELS] + [["--mode", "staged"], ["--mode", "staged", "--audit", "off"]]
)
def test_everyday_commands_leave_the_configuration_that_they_leave_outside(jail, origin, options):
    jail.host("git config branch.feature.vscode-merge-base origin/main; echo '# a note' >> .git/config")
    twin = shutil.copytree(jail.work, jail.base / "twin")
    silent(jail.sh(f"set -e{EVERYDAY}", options=origin + options))
    jail.host(EVERYDAY, cwd=twin)
    for name in ("config", "config.worktree"):
        assert (jail.work / ".git" / name).read_text() == (twin / ".git" / name).read_text()
    assert (jail.work / ".git/config").stat().st_mode == (twin / ".git/config").stat().st_mode
    assert not (jail.work / ".git/config.lock").exists()


def test_submodules_and_linked_worktrees_have_their_configuration_written(jail, origin):
    jail.host(f"git submodule -q add {origin[1]} lib; git commit -qm lib; git clone -q . ../fresh")
    silent(jail.run("git", "submodule", "update", "--init", options=origin, cwd=jail.base / "fresh"))
    assert jail.host("git submodule status", cwd=jail.base / "fresh").startswith(" ")
    silent(jail.sh("git submodule update --init; git -C lib checkout -q feature", options=origin))
    silent(jail.run("git", "config", "user.name", "Inner", cwd=jail.work / "lib"))
    assert jail.host("cd lib; git config branch.feature.remote; git config user.name") == "origin\nInner\n"
    jail.host("git worktree add -q ../linked")
    silent(jail.sh("git checkout -q feature; git sparse-checkout set x", cwd=jail.base / "linked"))
    assert (
        jail.host("cd ../linked; git config branch.feature.remote; git config core.sparseCheckout") == "origin\ntrue\n"
    )


def test_a_clone_into_the_workdir_is_clean(jail):
    jail.host(REPOSITORY, cwd=jail.outside)
    silent(jail.sh(f"git clone -q {jail.outside} .; git remote rename origin up", options=["--read", jail.outside]))
    assert jail.host("git remote") == "up\n"


HARMFUL = {
    "git config core.fsmonitor ./evil": "core.fsmonitor",
    "git config include.path ../evil": "include.path",
    "git config --unset core.hooksPath": "core.hooksPath",
    "git config --rename-section core branch.x": "core.",
    "git config remote.origin.uploadpack ./evil": "remote.origin.uploadpack",
    "git config submodule.a.update '!./evil'": "submodule.a.update",
    "git config submodule.../a.url https://host.test/a": "submodule.../a",
    "git config branch.main.remote evil": "branch.main.remote",
    "git remote add x 'ext::sh -c ./evil'": "remote.x.url",
    "git remote add x evil://host.test/": "remote.x.url",
    "git remote add x ssh://-oProxyCommand=evil/a": "remote.x.url",
    "git remote add x 'ssh://`evil`/a'": "remote.x.url",
    "git remote add x 'ssh://host.test/a@[`evil`]/a'": "remote.x.url",
    "git remote add x 'host.test:a@[`evil`]:a'": "remote.x.url",
    "git remote add x 'ssh://host.test/a%40%5B`evil`%5D/a'": "remote.x.url",
    "git config remote.evil::a.url https://host.test/a": "remote.evil::a",
    "git config remote./evil.url https://host.test/a": "remote./evil",
    "git config remote.evil.promisor true": "remote.evil.promisor",
    "git config remote.evil.partialCloneFilter blob:none": "remote.evil.partialCloneFilter",
    "git config -- remote.x.url --upload-pack=evil": "remote.x.url",
    "git remote add x evil.git": "remote.x.url",
    "git remote add x ../work/evil.git": "remote.x.url",
    "git remote add x file://$PWD/evil": "remote.x.url",
    "git remote add x /proc/self/cwd/evil": "remote.x.url",
    "ln -s /srv link; git remote add x $PWD/link/a": "remote.x.url",
    "git config -f .git/config.worktree core.pager ./evil": "core.pager",
    r"cd .git; { cat config; printf '[user] name = a\r\n[core] pager = evil'; } > config.lock; ../rename": "core.pager",
    r"cd .git; { cat config; printf '[user]\nname = a\0'; } > config.lock; ../rename": "NUL",
    "cd .git; mkfifo config.lock; ../rename": "read the new text",
    "cd .git; ln -s ../a config.lock; ../rename": "read the new text",
}


@pytest.mark.parametrize("level", ["full", "off"])
def test_any_other_change_is_refused_by_name(jail, level):
    jail.host(f"{REPOSITORY}; git config core.hooksPath /dev/null; git remote add origin https://host.test/a")
    program(jail.work / "rename", "perl -e 'rename q(config.lock), q(config) or die'")
    before = config_of(jail)
    for script, named in HARMFUL.items():
        result = jail.sh(script, options=["--audit", level])
        assert result.status != 0 and named in result["violations"][0]["hint"], script
        assert config_of(jail) == before and not (jail.work / ".git/config.worktree").exists()
        jail.host("rm -f .git/config.lock")


@pytest.mark.parametrize("mode", ["write", "staged"])
def test_credentials_are_kept_and_stay_with_their_url(jail, mode):
    jail.host("git init -q; git remote add a https://ada:HUSH1@host.test/a; git remote add b https://HUSH2@host.test/b")
    jail.host("git config http.https://host.test/.extraHeader 'X: HUSH3'; chmod 600 .git/config")
    script = """set -e; git remote rename a renamed; git remote set-url b https://other.test/b
        git remote add copy https://host.test/a; git remote add own https://me:mine@other.test/
        git config user.name Me; git remote get-url own; ! grep -r HUSH .git"""
    assert silent(jail.sh(script, options=["--mode", mode])) == "https://me:mine@other.test/\n"
    assert jail.host("git config --get-regexp '(url|extraheader)$'").splitlines() == [
        "remote.renamed.url https://ada:HUSH1@host.test/a",
        "remote.b.url https://other.test/b",
        "http.https://host.test/.extraheader X: HUSH3",
        "remote.copy.url https://host.test/a",
        "remote.own.url https://me:mine@other.test/",
    ]
    assert (jail.work / ".git/config").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("scope", ["--local", "--global"])
def test_a_credential_for_any_host_gets_no_new_host(jail, scope):
    jail.host(f"git init -q; git remote add origin https://host.test/a; git config {scope} http.extraHeader 'X: HUSH'")
    silent(jail.sh("git remote add fork https://host.test/b"))
    assert "any host" in jail.sh("git remote set-url origin https://other.test/a")["violations"][0]["hint"]
    assert "other.test" not in config_of(jail)


def test_a_promisor_remote_keeps_a_url(jail):
    jail.host("git init -q")
    silent(jail.sh("git remote add a 'ssh://git@[::1]/my%20a' && git config remote.a.promisor true"))
    assert "promisor" in jail.sh("git config --unset remote.a.url")["violations"][0]["hint"]
    assert "url" in config_of(jail)
    silent(jail.sh("git remote set-url a https://host.test/a && git remote rename a b && git remote remove b"))
    assert "remote" not in config_of(jail)


def test_what_the_host_changes_meanwhile_is_kept(jail):
    jail.host("git init -q; git remote add origin https://HUSH@host.test/a")
    script = "touch ready; until test -e go; do sleep 0.01; done; git config user.name Me"
    call = jail.start("run", "--", "sh", "-c", script)
    wait_for((jail.work / "ready").exists, "the tool")
    jail.host("printf '[core]\\npager = less\\n' >> .git/config; touch go")
    assert call.wait() == 0
    assert jail.host("git config core.pager; git config user.name") == "less\nMe\n"


def test_the_file_is_not_written_under_a_reader_or_through_a_hard_link(jail):
    jail.host("git init -q")
    with open(jail.work / ".git/config"):
        assert "keeps it open" in jail.sh("git config user.name Me")["violations"][0]["hint"]
    jail.host("ln .git/config ../twin")
    assert "hard link" in jail.sh("git config user.name Me")["violations"][0]["hint"]
    assert "Me" not in config_of(jail)


def test_a_link_makes_no_other_protected_file_a_configuration(jail):
    jail.host("git init -q; touch .bashrc")
    jail.sh("mkdir -p .git/modules/a; touch .git/modules/a/HEAD; ln -s ../../../.bashrc .git/modules/a/config")
    assert jail.sh("git config -f .git/modules/a/config user.name '$(evil)'").status != 0
    assert (jail.work / ".bashrc").read_text() == ""


def test_a_config_worktree_that_the_tool_has_altered_is_reported(jail):
    jail.host(REPOSITORY)
    script = "git sparse-checkout init; printf '[core]\\npager = evil\\n' >> .git/config.worktree"
    assert jail.sh(script, options=["--audit", "off"]).refused == [
        ("filesystem", "write", f"{jail.work}/.git/config.worktree")
    ]


def test_the_other_modes_and_a_protected_lock_leave_the_file_alone(jail):
    jail.host("git init -q")
    before = config_of(jail)
    assert jail.sh("git config user.name Me", options=["--mode", "read"]).status != 0
    policy = "workdir: {protect: [.git/config.lock]}"
    assert jail.sh("git config user.name Me", options=["--audit", "off"], policy=policy).status != 0
    assert jail.sh("git config user.name Me && exit 3", options=["--mode", "staged"]).status == 3
    change = jail.sh("git config user.name Me", options=["-p", "review"])["id"]
    assert config_of(jail) == before
    assert jail.cli("commit", change).returncode == 0 and "name = Me" in config_of(jail)
    assert jail.cli("undo", change).returncode == 0 and config_of(jail) == before


@pytest.mark.parametrize("place", ["../linked", "~/deep/linked", "../outside/a/linked"])
def test_another_worktree_is_not_prunable_and_stays_out(jail, place):
    jail.host(f"{REPOSITORY}; git worktree add -q {place}; git worktree add -q ../gone; rm -r ../gone")
    listed = silent(jail.sh("git worktree prune; git -c gc.worktreePruneExpire=now gc -q; git worktree list"))
    assert listed == jail.host("git worktree list") and "linked" in listed and "gone" not in listed
    for script in (f"git -C {place} status", f"git worktree remove --force {place}"):
        result = jail.sh(script)
        assert result.status != 0 and "another worktree; allow it with --write" in result["violations"][0]["hint"]
    assert jail.host(f"git -C {place} status --porcelain") == ""


@pytest.mark.parametrize("level", ["full", "off"])
def test_only_the_record_of_a_worktree_that_is_gone_can_be_removed(jail, level):
    options = ["--audit", level]
    jail.host(f"{REPOSITORY}; git worktree add -q inner; git worktree add -q ../moved")
    assert jail.sh("rm .git/worktrees/moved/commondir", options=options).status == 1
    silent(jail.sh("git worktree remove inner && git branch -q -d inner", options=options))
    assert jail.host("ls .git/worktrees; mv ../moved ../elsewhere") == "moved\n"
    result = jail.sh("git worktree prune; mkdir -p .git/worktrees/moved", options=options)
    assert result.refused == [("filesystem", "write", f"{jail.work}/.git/worktrees/moved")]


def test_a_separate_git_directory_gets_the_hint_that_makes_it_work(jail):
    separate = jail.outside / "repository"
    jail.host(f"git init -q --separate-git-dir {separate}")
    assert said(jail.run("git", "status"), "not_visible")[0].endswith(f"--write {separate}")
    silent(jail.sh("git commit -q --allow-empty -m a; git config user.name Me", options=["--write", separate]))
    assert jail.host("git log --format=%s; git config user.name") == "a\nMe\n"
    assert jail.sh(f"touch {separate}/hooks/pre-commit", options=["--write", separate]).status == 1


HIDING = "workdir: {hide: [tracked, 'un tracked*', keys]}"


@pytest.mark.parametrize(
    "init, options",
    [
        ("git init -q", []),
        ("git init -q --template=", ["--audit", "off"]),
        ("git init -q; git config index.version 4; git config index.threads 2", ["--audit", "writes"]),
        ("git init -q --object-format=sha256", ["--mode", "staged"]),
    ],
)
def test_git_leaves_hidden_files_alone(jail, init, options):
    jail.host(f"{init}; mkdir keys; echo old | tee tracked keys/a keys/b a; git add -A; git commit -qm a")
    jail.host("git update-index --skip-worktree keys/b; echo canary | tee tracked keys/new 'un tracked*'")
    script = """set -e; echo new > a; touch b; git status --porcelain; git diff --name-only
        git stash -q -u; git stash pop -q; git add -A; git commit -qam b; git reset -q --hard; git clean -fd
        git show --format= --name-only; ! git grep canary"""
    result = jail.sh(script, policy=HIDING, options=options)
    assert result.clean() == " M a\n?? b\na\na\nb\n"
    assert [(notice["paths"], "git's objects" in notice["message"]) for notice in result["notices"]] == [
        ([f"{jail.work}/keys"], True),
        ([f"{jail.work}/tracked"], True),
        ([f"{jail.work}/un tracked*"], False),
    ]
    assert jail.host("git fsck --no-dangling; git ls-files -t; git status --porcelain").splitlines() == [
        *["H a", "H b", "H keys/a", "S keys/b", "H tracked"],
        *[" M tracked", "?? keys/new", '?? "un tracked*"'],
    ]


@pytest.mark.parametrize("place", [".gitignore", "sub/.gitignore", ".git/info/exclude", "~/.config/git/ignore"])
def test_a_hidden_file_that_is_untracked_is_said_unless_git_ignores_it(jail, place):
    jail.host(f"git init -q; mkdir -p sub ~/.config/git; printf '*.key\\n!kept.key\\n' > {place}; touch sub/a.key")
    policy = "workdir: {hide: ['sub/*.key']}"
    silent(jail.run("git", "add", "-A", policy=policy))
    jail.host("touch sub/kept.key")
    result = jail.sh("git add -A; git ls-files '*.key'", policy=policy)
    assert result.clean() == "" and [n["paths"] for n in result["notices"]] == [[f"{jail.work}/sub/kept.key"]]
    assert jail.host("git diff") == ""


@pytest.mark.parametrize("level", ["full", "off"])
def test_below_the_top_git_is_told_of_repo_and_works_with_it(jail, level):
    jail.host(f"mkdir sub; touch sub/b; {REPOSITORY}")
    inner = {"cwd": jail.work / "sub"}
    silent(jail.run("ls", "-l", options=["--audit", level], **inner))
    (message,) = said(jail.run("git", "status", options=["--audit", level], **inner), "not_visible")
    assert message.endswith(f"{jail.work} the workdir with --repo")
    assert silent(jail.sh("pwd; git ls-files", options=["--repo"], **inner)) == f"{jail.work}/sub\nb\n"
    assert silent(jail.run("pwd", options=["--repo", "-C", "sub"])) == f"{jail.work}/sub\n"


def test_a_look_above_the_workdir_is_said_only_if_it_would_find_something(jail):
    jail.host(f"mkdir sub; touch Cargo.toml; {REPOSITORY}")
    look = "import os; os.path.exists(os.path.dirname(os.getcwd()) + '/{}')"
    silent(jail.python(look.format("absent"), cwd=jail.work / "sub"))
    assert "--repo" in said(jail.python(look.format("Cargo.toml"), cwd=jail.work / "sub"), "not_visible")[0]


def test_repo_needs_a_repository_that_is_not_the_home(jail):
    assert "not in a git repository" in jail.cli("run", "--repo", "--", "true").stderr
    jail.host("git init -q ~; mkdir ~/project")
    assert "whole home" in jail.cli("run", "--repo", "--", "true", cwd=jail.home / "project").stderr
    silent(jail.sh("! git status", cwd=jail.home / "project"))
