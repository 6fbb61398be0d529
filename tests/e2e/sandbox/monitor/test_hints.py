"""Each hint is the narrowest grant that then works, and what no violation can tell is a notice."""

import shlex

import pytest
from homes import put, said, silent


@pytest.mark.parametrize(
    ("script", "grant"),
    [
        ("mkdir -p {outside}/a/b/new/deep", "--write {outside}/a/b"),
        ("echo x >> {outside}/a/b/file", "--write {outside}/a/b/file"),
        ("echo x > {outside}/a/b/new", "--write {outside}/a/b"),
        ("cat {outside}/a/b/file", "--read {outside}/a/b/file"),
        ("cat {outside}/node_modules/p/x && cat {outside}/node_modules/q/x", "--read {outside}/node_modules"),
        ("cat ~/.tool/cache/1/x && cat ~/.tool/cache/2/x", "--read {home}/.tool/cache"),
    ],
)
def test_the_hint_is_narrow_and_works(jail, script, grant):
    for name in (
        "a/b/file",
        "node_modules/p/x",
        "node_modules/q/x",
        "../home/.tool/cache/1/x",
        "../home/.tool/cache/2/x",
    ):
        put(jail.outside / name)
    script, grant = (text.format(outside=jail.outside, home=jail.home) for text in (script, grant))
    assert [violation["hint"] for violation in jail.sh(script)["violations"]] == [f"allow it with {grant}"]
    assert silent(jail.sh(script, options=shlex.split(grant))) == ""


@pytest.mark.parametrize(
    "script", ["mkdir /var/new", "touch /etc/new", "echo x > ~/Documents/new", "touch /usr/bin/new"]
)
def test_no_hint_opens_a_shared_directory_for_writing(jail, script):
    (jail.home / "Documents").mkdir()
    hints = [violation["hint"] for violation in jail.sh(script)["violations"]]
    assert hints and not any("--write" in hint for hint in hints)


@pytest.mark.parametrize(
    ("grant", "script"),
    [
        ("--write ~/.gnupg", "echo x > ~/.gnupg/new"),
        ("--read ~/.ssh/known_hosts", "cat ~/.ssh/known_hosts"),
        ("--write .vscode", "echo x > .vscode/new"),
        ("--write .git/hooks/pre-commit", "echo x > .git/hooks/pre-commit"),
    ],
)
def test_a_useless_grant_names_the_line_that_lifts_the_rule(jail, grant, script):
    for name in ("../home/.gnupg/x", "../home/.ssh/known_hosts", ".vscode/x", ".git/hooks/pre-commit"):
        put(jail.work / name)
    (message,) = said(jail.run("true", options=grant.split()), "grant_unused")
    assert silent(jail.sh(script, options=grant.split(), policy=message.split("put in a policy: ")[1])) == ""


def test_check_names_a_useless_grant_too(jail):
    put(jail.home / ".kube/config")
    done = jail.cli("check", jail.policy("filesystem: {read: ~/.kube/config}")[1])
    assert done.returncode == 0 and done.stderr.endswith("filesystem: {hide: {remove: [~/.kube]}}\n")
    assert jail.cli("check", "default", "untrusted").stderr == ""


def test_a_failed_call_shows_the_quieted_refusals_that_may_be_why(jail):
    put(jail.home / ".cache/models/a/weights")
    put(jail.home / ".cache/go-build/x")
    put(jail.work / "load", "cat ~/.cache/go-build/x ~/.cache/absent ~/.cache/models/a/weights; exit $1")
    assert silent(jail.run("sh", "load", "0")) == ""
    (message,) = said(jail.run("sh", "load", "1"), "quieted")
    assert message.endswith(f"--read {jail.home}/.cache/models")


def test_a_temporary_file_that_may_hold_a_secret_is_quiet_only_for_its_own_program(jail):
    history = put(jail.home / ".python_history")
    assert jail.python(f"open('{history}')").refused == []
    assert jail.run("cat", history).refused == [("filesystem", "read", str(history))]


@pytest.mark.parametrize(
    "script", ["cp ../outside/data .", "[ -f ~/data ] || true", "ls ~", "echo ~/d*", "find .. -name data"]
)
def test_a_file_that_was_only_looked_for_is_said(jail, script):
    put(jail.outside / "data")
    put(jail.home / "data")
    assert said(jail.sh(script), "not_visible")


@pytest.mark.parametrize(
    ("source", "grant"),
    [
        ("import os; print(os.path.isfile(os.path.expanduser('~/.toolrc')))", "{home}/.toolrc"),
        ("import os; print(os.path.exists('link/data'))", "{outside}/data"),
        ("import site; site.addsitedir('.'); import linked; print(True)", "{outside}"),
    ],
)
def test_a_program_that_looks_and_gives_up_gets_the_grant_that_works(jail, source, grant):
    for path in (jail.home / ".toolrc", jail.outside / "data", jail.outside / "linked.py"):
        put(path)
    (jail.work / "link").symlink_to(jail.outside)
    put(jail.work / "editable.pth", f"{jail.outside}\n")
    grant = grant.format(home=jail.home, outside=jail.outside)
    (message,) = said(jail.python(source), "not_visible")
    assert message.endswith(f"--read {grant}")
    assert silent(jail.python(source, options=["--read", grant])) == "True\n"


def test_a_virtual_environment_is_hinted_at_whole(jail):
    venv = jail.outside / "venv"
    put(venv / "pyvenv.cfg", "ran\n")
    put(venv / "bin/python", f"#!/bin/sh\ncat {venv}/pyvenv.cfg", 0o755)
    put(jail.work / "script", f"#!{venv}/bin/python\n", 0o755)
    assert [violation["hint"] for violation in jail.run("./script")["violations"]] == [f"allow it with --read {venv}"]
    assert silent(jail.run("./script", options=["--read", venv])) == "ran\n"
    (message,) = said(jail.sh(f"test -w {venv}/bin", options=["--read", venv]), "not_visible")
    assert message.endswith(f"--write {venv}")
    assert jail.sh("test -w /proc/version")["notices"] == []


def test_a_missing_credential_is_said_when_a_call_fails_that_reached_a_server(jail, serve):
    put(jail.home / ".npmrc", "_authToken=HUSH\n")
    server = f"127.0.0.1:{serve('127.0.0.1').port}"
    options = ["--allow-net", server]
    assert jail.sh("cat ~/.npmrc; false", options=options)["notices"] == []
    assert jail.sh(f"cat ~/.npmrc; curl -s {server}", options=options)["notices"] == []
    (message,) = said(jail.sh(f"cat ~/.npmrc; curl -s {server}; false", options=options), "not_visible")
    assert ".npmrc without its credentials" in message


@pytest.mark.parametrize("script", ["pgrep pytest || echo none", "ps ax 2>&1 | wc -l", "ss -ltn"])
def test_a_report_on_the_jail_in_place_of_the_host_is_said(jail, script):
    assert len(said(jail.sh(script), "not_visible")) == 1


@pytest.mark.parametrize("script", ["sleep 9 & pgrep sleep; kill $!; wait", "ps -p $$", "echo ps"])
def test_a_report_on_the_calls_own_processes_is_not(jail, script):
    assert jail.sh(script)["notices"] == []


@pytest.mark.parametrize("script", ["echo ~/data", "rm -f ~/data", "cd ~ && ls /usr", "false"])
def test_a_path_that_made_no_difference_is_not(jail, script):
    put(jail.home / "data")
    assert jail.sh(script)["notices"] == []
