"""Masks while the host changes the workdir, and writes through hard links."""

import json
import os

import pytest
from harness import Result
from homes import put, said, silent
from repositories import LEVELS

HIDE = "workdir: {hide: [secret, absent]}"


def meanwhile(jail, host, tool, options, masked=None, first=""):
    """Runs HOST while a tool waits, and then TOOL. The log's traps stand in at once; a mount takes a moment."""
    for name in ("ready", "go"):
        os.mkfifo(jail.work / name)
    wait = f"until grep -q ' {jail.work}/{masked} ' /proc/self/mountinfo; do sleep 0.01; done; " if masked else ""
    call = jail.start(
        "run",
        "--json",
        "--timeout",
        "20s",
        *options,
        "--",
        "sh",
        "-c",
        f"{first}echo > ready; read x < go; {wait}{tool}",
    )
    jail.host(f"cat ready; {host}; echo > go")
    result = Result(json.loads(call.communicate()[0]))
    result.status = call.returncode
    assert result["outcome"] == "exited"
    return result


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("host", "name"),
    [
        ("sed -i.bak s/A/B/ secret", "secret"),
        ("mv secret secret~; echo HUSH > secret", "secret"),
        ("cp secret secret.orig", "secret.orig"),
        ("echo HUSH > absent", "absent"),
        ("sed -i.bak s/A/B/ .env", ".env"),
        ("cp .env .env.bak", ".env.bak"),
        ("echo HUSH > api/.env", "api/.env"),
        ("echo HUSH PRIVATE KEY----- > a.pem", "a.pem"),
        ("sed -i.bak s/A/B/ .npmrc", ".npmrc"),
    ],
)
def test_a_mask_holds_whatever_way_the_host_saves(jail, host, name, level):
    for file in ("secret", ".env", ".npmrc"):
        put(jail.work / file, "A=1\ntoken=HUSH\n")
    (jail.work / "api").mkdir()
    options = [*jail.policy(HIDE), "--audit", level]
    result = meanwhile(
        jail, host, f"cat {name} {name}.bak; echo x >> {name}", options, None if level == "full" else name
    )
    assert "HUSH" not in result.out and "HUSH" in (jail.work / name).read_text()
    assert name != "api/.env" or name in str(result["violations"] + result["notices"])
    assert "x\n" not in (jail.work / name).read_text()
    assert "HUSH" not in jail.sh("cat .env* secret* .npmrc* absent a.pem api/.env", options=options).out


@pytest.mark.parametrize("first", ["rm -f .env; ", "echo A= > .env; "])
def test_what_the_host_fills_in_does_not_become_the_tools(jail, first):
    meanwhile(jail, "sleep 1.2; echo A=HUSH > .env", "true", [], first=first)
    assert "HUSH" not in jail.run("cat", ".env").out


@pytest.mark.parametrize("pause", [0, 1.2])
def test_the_mask_is_a_mount_again_in_short_calls_and_long(jail, pause):
    put(jail.work / ".env", "A=HUSH\n")
    result = meanwhile(jail, f"sleep {pause}; sed -i.bak s/A/B/ .env", "stat -c %a.%s .env", [], masked=".env")
    assert result.out == "0.0\n"


def test_with_no_rule_the_tool_reads_what_the_host_saves(jail):
    assert meanwhile(jail, "echo HUSH > absent", "cat absent", []).out == "HUSH\n"


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", [".bashrc", ".claude/settings.json", "sub/.claude/settings.json"])
def test_what_the_host_makes_is_kept_and_not_blamed_on_the_tool(jail, name, level):
    jail.host("git init -q --template=")
    host = f"mkdir -p $(dirname {name}); echo mine > {name}"
    result = meanwhile(jail, host, f"cat {name}; touch other", ["--audit", level])
    assert (result.out, result["violations"]) == ("mine\n", []) and (jail.work / name).read_text() == "mine\n"


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", [".bashrc", ".claude/settings.json", "sub/.claude/settings.json", ".git/remotes/a"])
def test_the_tool_cannot_change_what_the_host_makes(jail, name, level):
    jail.host("git init -q --template=")
    meanwhile(
        jail, f"mkdir -p $(dirname {name}); echo mine > {name}", f"echo x >> {name}; rm {name}", ["--audit", level]
    )
    assert (jail.work / name).read_text() == "mine\n"


def test_a_hook_that_the_host_installs_beside_an_idle_tool_stays(jail):
    host = "sleep 2; git init -q new; echo : > new/.git/hooks/pre-commit"
    silent(meanwhile(jail, host, "true", []))
    assert (jail.work / "new/.git/hooks/pre-commit").exists()


@pytest.mark.parametrize(
    "policy", ["audit: {level: 'off'}", "{audit: {level: 'off'}, workdir: {review: {replace: []}}}"]
)
def test_the_logs_level_does_not_weaken_protect(jail, policy):
    result = jail.sh("echo x > .bashrc; echo x > other", policy=policy)
    assert os.listdir(jail.work) == ["other"] and result.refused == [("filesystem", "write", f"{jail.work}/.bashrc")]


@pytest.fixture
def store(jail):
    """A file outside, and a hard link to it in the workdir."""
    file = put(jail.outside / "store", "old\n")
    (jail.work / "node_modules").mkdir()
    os.link(file, jail.work / "node_modules/a")
    return file


@pytest.mark.parametrize("level", ["full", "off"])
@pytest.mark.parametrize(
    "change",
    [
        "echo new >> node_modules/a",
        "truncate -s 1 node_modules/a",
        "chmod 700 node_modules/a",
        "ln node_modules/a b; echo new > b",
        "ln node_modules/a b; echo 1 > p; ln p q; ln p r; echo 2 >> p; rm b; echo new >> node_modules/a",
    ],
)
def test_a_write_through_a_hard_link_stays_inside(jail, store, change, level):
    before = store.stat()
    result = jail.sh(change, options=["--audit", level])
    assert result.clean() == "" and "hard link" in said(result, "link_separated")[0]
    assert (store.read_text(), store.stat().st_mode) == ("old\n", before.st_mode)


def test_the_tools_own_file_gets_the_write(jail, store):
    assert jail.sh("echo new >> node_modules/a; cat node_modules/a; ls -A node_modules").clean() == "old\nnew\na\n"


def test_links_that_the_tool_may_all_write_stay_links(jail, store):
    silent(jail.sh("echo new >> node_modules/a", options=["--write", jail.outside]))
    assert store.read_text() == "old\nnew\n"
    assert silent(jail.sh("echo 1 > a; ln a b; echo 2 >> a; ln a c; echo 3 >> c; cat b")) == "1\n2\n3\n"


def test_a_hard_link_does_not_reach_a_protected_file(jail):
    os.link(put(jail.work / ".bashrc", "old\n"), jail.work / "other")
    jail.sh("echo new >> other")
    assert (jail.work / ".bashrc").read_text() == "old\n"


def test_a_change_by_descriptor_is_refused(jail, store):
    result = jail.python("import os; os.fchmod(os.open('node_modules/a', os.O_RDONLY), 0o777)")
    assert result.refused and store.stat().st_mode & 0o111 == 0
