"""`workdir.secrets`: what of a project is hidden unasked, and what is not."""

import os
import shlex
import time

import pytest
from homes import put, said, silent
from repositories import GITCONFIG

KEY = "-----BEGIN PRIVATE KEY-----\nHUSH\n-----END PRIVATE KEY-----\n"
OPEN = "workdir: {secrets: {files: {replace: []}, keys: {replace: []}, settings: {replace: []}}}"


@pytest.fixture(autouse=True)
def identity(jail):
    put(jail.home / ".gitconfig", GITCONFIG)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *[(name, "A=HUSH\n") for name in (".env", ".env.local", "api/.env", "a/b/c/prod.env", ".env~", ".env.swp")],
        *[(name, KEY) for name in ("tls/example.org.key", "id_ed25519", "deploy_key", "a.pem.bak", ".a.pem.swp")],
        ("service-account.json", '{"private_key": "-----BEGIN PRIVATE KEY-----\\nHUSH"}'),
    ],
)
def test_a_secret_is_hidden_and_the_hint_opens_it(jail, name, text):
    file = put(jail.work / name, text)
    result = jail.run("cat", name)
    assert "HUSH" not in result.out and result.refused == [("filesystem", "read", str(file))]
    assert "HUSH" in jail.run("cat", name, options=shlex.split(result["violations"][0]["hint"])[-2:]).clean()
    assert "HUSH" in jail.run("cat", name, policy=OPEN).clean()


def test_the_hint_for_a_write_opens_it_for_writing(jail):
    file = put(jail.work / ".env", "A=HUSH\n")
    result = jail.sh("echo B=1 >> .env")
    assert file.read_text() == "A=HUSH\n"
    jail.sh("echo B=1 >> .env; sed -i s/B/C/ .env", options=result["violations"][0]["hint"].split()[-2:]).clean()
    assert file.read_text() == "A=HUSH\nC=1\n"


@pytest.mark.parametrize("options", [["--mode", "read"], ["--mode", "staged"], ["--audit", "off"], ["-p", "fetch"]])
def test_it_is_a_wall_in_every_mode(jail, options):
    put(jail.work / ".env", "A=HUSH\n")
    put(jail.work / ".npmrc", "_authToken=HUSH\n")
    result = jail.sh("cat .npmrc .env", options=options)
    assert result.status == 1 and "HUSH" not in result.out
    assert ".env" in str(result["violations"] + result["notices"])


def test_what_only_looks_like_one_is_readable(jail):
    names = [".env.example", ".env.local.sample", "template.env", ".env.dist", "cert.pem", "id_map.py", "v/.env/a"]
    for name in names:
        put(jail.work / name, "x\n")
    put(jail.work / ".npmrc", "# strict\nengine-strict=true\n")
    (jail.work / ".env").symlink_to(".env.example")
    assert silent(jail.run("cat", ".env", ".npmrc", *names)) == "x\n# strict\nengine-strict=true\n" + "x\n" * len(names)


def test_a_link_and_a_fifo_are_hidden_too(jail):
    put(jail.work / "conf/values", "HUSH")
    (jail.work / ".env").symlink_to("conf/values")
    os.mkfifo(jail.work / ".env.local")
    result = jail.sh("cat .env conf/values .env.local", options=["--audit", "off"])
    assert result.out == "" and result.err.count("Permission denied") == 3


@pytest.mark.parametrize(
    ("name", "text", "kept"),
    [
        ("web/.npmrc", "registry=http://npm.test/\n//npm.test/:_authToken=HUSH\n", "registry=http://npm.test/"),
        (".envrc", "layout python\nexport API_TOKEN=HUSH\n", "layout python"),
        (".mcp.json", '{"mcpServers": {"a": {"command": "a-server", "env": {"API_KEY": "HUSH"}}}}', "a-server"),
    ],
)
def test_settings_lose_only_their_credentials(jail, name, text, kept):
    put(jail.work / name, text)
    shown = silent(jail.run("cat", name))
    assert kept in shown and "HUSH" not in shown
    assert "HUSH" in jail.run("cat", name, policy=OPEN).clean()


def test_git_neither_commits_a_filtered_copy_nor_stops_at_a_mask(jail):
    jail.host("git init -q; echo a=1 > .npmrc; echo .env > .gitignore; git add -A; git commit -qm a")
    put(jail.work / ".npmrc", "a=2\n_authToken=HUSH\n")
    put(jail.work / ".env", "A=HUSH\n")
    result = jail.sh("echo b > b; git add -A; git commit -qm b; git show --name-only --format=")
    assert result.clean() == "b\n" and ".npmrc" in said(result, "not_visible")[0]
    assert jail.host("git status --short") == " M .npmrc\n"


@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
def test_what_git_holds_is_not_hidden_until_it_differs(jail, hash_name):
    put(jail.work / "api/.env", "PORT=1\n")
    jail.host(f"git init -q --object-format={hash_name}; git add -A; git commit -qm a")
    assert silent(jail.sh("cat api/.env; git status --short")) == "PORT=1\n"
    put(jail.work / "api/.env", "PORT=1\nA=HUSH\n")
    assert "HUSH" not in jail.run("cat", "api/.env").out


def test_a_forged_index_opens_nothing(jail):
    put(jail.work / ".env", "A=HUSH\n")
    jail.host("git init -q")
    jail.sh("git update-index --add --cacheinfo 100644,$(echo A=x | git hash-object -w --stdin),.env; git commit -m a")
    assert jail.host("git ls-files") == ".env\n"
    assert "HUSH" not in jail.sh("cat .env; git show HEAD:.env").out


@pytest.mark.parametrize("mode", ["write", "staged"])
def test_what_a_tool_made_stays_its_own_until_the_host_changes_it(jail, mode):
    made = f"echo A=1 > .env; mkdir t; printf -- '{KEY}' > t/a.key; mv t tls; sleep 0.2; cat .env"
    assert silent(jail.sh(made, options=["--mode", mode])) == "A=1\n"
    assert silent(jail.sh("echo B=2 >> .env; cat tls/a.key")) == KEY
    assert silent(jail.sh("cat .env")) == "A=1\nB=2\n"
    jail.host("echo C=THEIRS >> .env")
    assert "THEIRS" not in jail.run("cat", ".env").out


def test_trying_a_hidden_file_does_not_make_it_the_tools(jail):
    put(jail.work / "api/.env", "A=HUSH\n")
    jail.sh("touch api/.env; echo > api/.env; mv api/.env x; mv api b; ln api/.env y; mkdir e; mv -T e api")
    assert "HUSH" not in jail.sh("grep -r A= .").out


def test_a_large_trees_listings_are_kept_but_never_stale(jail):
    for i in range(3000):
        put(jail.work / f"d{i % 30}/f{i}", "")
    time.sleep(0.2)
    jail.run("true").clean()
    (mark,) = (jail.home / ".local/state/tooljail/marks").iterdir()
    before = (jail.work / "d7").stat()
    put(jail.work / "d7/.env", "A=HUSH\n")
    os.utime(jail.work / "d7", ns=(before.st_atime_ns, before.st_mtime_ns))
    whole = mark.read_bytes()
    for stored in (whole, whole[: len(whole) // 2], bytes(len(whole))):
        mark.write_bytes(stored)
        assert "HUSH" not in jail.run("cat", "d7/.env", options=["--audit", "off"]).out


def test_a_path_is_no_name(jail):
    done = jail.cli("check", jail.policy("workdir: {secrets: {files: [conf/key]}}")[1])
    assert done.returncode == 125 and "workdir.hide" in done.stderr


@pytest.mark.parametrize("mode", ["000", "311", "600"])
@pytest.mark.parametrize("directory", ["api", "."])
def test_closing_a_directory_does_not_open_its_secret(jail, directory, mode):
    put(jail.work / "api/.env", "A=HUSH\n")
    jail.sh(f"chmod {mode} {directory}")
    script = f"chmod 755 {jail.work}/{directory}; cat {jail.work}/api/.env"
    done = jail.cli("run", "-C", jail.work, "--audit", "off", "--", "sh", "-c", script, cwd=jail.base)
    (jail.work / directory).chmod(0o755)
    assert done.returncode != 0 and "HUSH" not in done.stdout


def test_git_holds_a_file_that_it_checks_out_with_other_line_ends(jail):
    put(jail.work / ".env.test", "A=1\n")
    jail.host("git init -q; echo '* eol=crlf' > .gitattributes; git add -A; rm .env.test; git checkout .env.test")
    assert silent(jail.run("cat", ".env.test")) == "A=1\r\n"


def test_a_copy_of_filtered_settings_is_said(jail):
    put(jail.work / "web/.npmrc", "_authToken=HUSH\n")
    assert "without its credentials" in said(jail.sh("cp -a web backup"), "not_visible")[0]


def test_a_granted_toolchain_loses_its_credentials(jail):
    file = put(jail.outside / "node/etc/npmrc", "fund=false\n_authToken=HUSH\n")
    assert silent(jail.run("cat", file, options=["--read", jail.outside / "node"])) == "fund=false\n"
    assert "HUSH" in jail.run("cat", file, options=["--read", file]).clean()
