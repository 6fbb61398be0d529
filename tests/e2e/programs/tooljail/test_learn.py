"""tooljail learn: what it drafts, what it opens on the way, and what it leaves alone."""

import json
import signal
import socket

import pytest
from harness import TIMEOUT
from homes import put
from servers import network
from terminal import Terminal

NOTHING = ([], [], [])


def learn(jail, script, *options, **settings):
    return jail.cli("learn", *options, "--", "sh", "-c", script, **settings)


def grants(jail, draft):
    """What `tooljail check` finds that the text DRAFT reads, writes and reaches."""
    checked = jail.cli("check", "--json", jail.policy(draft, "checked.yaml")[1])
    assert checked.returncode == 0, checked.stderr + draft
    policy = json.loads(checked.stdout)
    return policy["filesystem"]["read"], policy["filesystem"]["write"], policy["network"]["allow"]


def make(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text("canary\n")


def test_a_build_with_an_outside_directory_and_a_local_server(jail, serve):
    server = f"127.0.0.1:{serve('127.0.0.1').port}"
    (jail.outside / "a.h").write_text('#include "b.h"\n')
    (jail.outside / "b.h").write_text("#define STATUS 0\n")
    (jail.work / "app.c").write_text("#include <a.h>\nint main(void) { return STATUS; }\n")
    (jail.work / "Makefile").write_text(f"all:\n\tcurl -qsSfo data {server}\n\tcc -I{jail.outside} -o app app.c\n")
    assert jail.run("make", options=["--mode", "staged"]).status != 0

    done = jail.cli("learn", "--yes", "-o", "draft.yaml", "--", "make")
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert "is real" in done.stderr
    assert sorted(path.name for path in jail.work.iterdir()) == ["Makefile", "app.c", "draft.yaml"]
    assert jail.cli("changes").stdout.count("pending") == 0
    assert grants(jail, (jail.work / "draft.yaml").read_text()) == ([str(jail.outside)], [], [server])
    jail.run("make", options=["-p", "draft.yaml"]).clean()
    assert (jail.work / "data").read_text() == "hello\n" and (jail.work / "app").exists()


def test_with_no_terminal_and_no_yes_nothing_is_opened(jail, serve):
    server = serve("127.0.0.1")
    done = learn(jail, f"curl -qs 127.0.0.1:{server.port}; touch {jail.outside}/made; true")
    assert done.returncode == 1 and "nothing was opened" in done.stderr and "round 2" not in done.stderr
    assert grants(jail, done.stdout) == NOTHING
    assert f"it needs {jail.outside} in filesystem.write" in done.stdout
    assert server.seen() == [] and not (jail.outside / "made").exists()


def test_each_proposal_is_a_question_at_a_terminal(jail):
    make(jail.outside, "a/file", "b/file")
    script = f"cat {jail.outside}/a/file; echo new > {jail.outside}/b/file"
    terminal = Terminal(jail, "sh", "-c", script, verb="learn", options=["-o", jail.base / "draft.yaml"])
    terminal.expect(f"read {jail.outside}/a/file ? [y/N] ")
    terminal.type("y\r")
    terminal.expect(f"write (for real, in each later round) {jail.outside}/b/file ? [y/N] ")
    terminal.type("n\r")
    assert "[y/N]" not in terminal.expect("the draft is in")
    assert terminal.runner.wait(TIMEOUT) == 1
    jail.prefix = []
    draft = (jail.base / "draft.yaml").read_text()
    assert grants(jail, draft) == ([f"{jail.outside}/a/file"], [], []) and "declined" in draft
    assert (jail.outside / "b/file").read_text() == "canary\n"


def test_a_look_is_drafted_only_if_the_command_fails_without_it(jail):
    make(jail.outside, "file")
    endings = ("; true", "; false", "")
    needless, vain, needed = (learn(jail, f"test -f {jail.outside}/file{rest}", "--yes") for rest in endings)
    assert vain.returncode == 1 and grants(jail, vain.stdout) == NOTHING and "failed with that too" in vain.stdout
    assert needless.returncode == 0 and grants(jail, needless.stdout) == NOTHING
    assert needed.returncode == 0 and grants(jail, needed.stdout) == ([f"{jail.outside}/file"], [], [])
    assert jail.sh(f"test -f {jail.outside}/file").refused == []


def test_a_command_on_the_callers_path_is_drafted_with_its_directory(jail):
    (jail.outside / "tool").write_text("#!/bin/sh\n")
    (jail.outside / "tool").chmod(0o755)
    jail.env["PATH"] += f":{jail.outside}"
    done = jail.cli("learn", "--yes", *jail.policy("inherit: {path: false}"), "--", "tool")
    assert done.returncode == 0 and grants(jail, done.stdout) == ([str(jail.outside)], [], []), done.stderr


def test_writes_and_paths_in_the_home(jail):
    make(jail.home, "sdk/version")
    done = learn(jail, f"cat ~/sdk/version && mkdir -p {jail.outside}/out && touch {jail.outside}/out/made", "-y")
    assert done.returncode == 0, done.stderr
    assert '- "~/sdk/version"' in done.stdout and "canary" not in done.stdout and "canary" in done.stderr
    assert grants(jail, done.stdout) == ([f"{jail.home}/sdk/version"], [str(jail.outside)], [])
    assert (jail.outside / "out/made").exists()


def test_the_port_of_a_name_is_learnt_before_anything_is_opened(jail, serve):
    server, web = serve("127.0.0.1"), serve("127.0.0.1")
    base = jail.policy(network(hosts={"db.test": "127.0.0.1"}))
    script = f"curl -qsS db.test:{server.port}"
    cut = learn(jail, f"{script}; curl -qs db.test:{web.port}", "--yes", "--rounds", "2", *base)
    assert cut.returncode == 1 and "raise --rounds" in cut.stderr and grants(jail, cut.stdout) == NOTHING
    assert server.seen() == web.seen() == []
    done = learn(jail, script, "--yes", *base)
    assert done.returncode == 0, done.stderr
    assert grants(jail, done.stdout) == ([], [], [f"db.test:{server.port}"]) and len(server.seen()) == 1


def test_a_name_that_is_only_looked_up_is_not_drafted(jail):
    done = learn(jail, "getent hosts idle.test; true", "--yes")
    assert done.returncode == 1 and "no port is known" in done.stdout and grants(jail, done.stdout) == NOTHING


@pytest.mark.parametrize("base", ["{}", "{extends: none}"])
def test_credentials_and_wide_directories_stay_shut(jail, base):
    make(jail.home, ".ssh/config", ".bash_history", ".config/gh/hosts.yml", "dotfiles/vault/data")
    make(jail.outside, "app/.env", "app/one", "app/two", "keys/deep/server.pem")
    (jail.home / ".aws").symlink_to("dotfiles/vault")
    (jail.outside / "innocent").symlink_to(jail.home / ".ssh/config")
    (jail.outside / "folder").symlink_to(jail.home)
    script = f"""cd; cat .ssh/config .bash_history .config/gh/hosts.yml dotfiles/vault/data
        ln -s ~/.ssh/config /tmp/link; cat /tmp/link; touch /made; ls {jail.outside}/keys
        for name in innocent folder app app/.env app/one app/two; do wc -c < {jail.outside}/$name; done
        cat {jail.outside}/innocent {jail.outside}/folder/.ssh/config {jail.outside}/app/.env"""
    done = learn(jail, script, "--yes", *jail.policy(base))
    assert done.returncode == 1 and "canary" not in done.stderr
    read, write, _ = grants(jail, done.stdout)
    ours = [path for path in read if not path.startswith("/etc/")]
    assert (ours, write) == ([f"{jail.outside}/app/one", f"{jail.outside}/app/two"], [])
    assert f"it holds {jail.outside}/keys/deep/server.pem" in done.stdout


def test_a_socket_is_opened_neither_itself_nor_with_its_directory(jail):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(jail.outside / "s"))
        listener.listen()
        done = learn(jail, f"ls {jail.outside}; curl -qsm 5 --unix-socket {jail.outside}/s a.test", "--yes")
    assert done.returncode == 1 and "a Unix socket" in done.stdout and grants(jail, done.stdout) == NOTHING


def test_names_that_the_tool_chose_stay_text(jail):
    odd = jail.outside / "a/--x\", '#: \x1b[2J\u2028- $HOME*"
    broken = jail.outside / "b/x\nseed: 1"
    make(jail.outside, odd, broken)
    done = jail.cli("learn", "--yes", "--", "sh", "-c", 'cat "$@" 2>/dev/null', "sh", odd, broken)
    assert grants(jail, done.stdout) == ([str(odd)], [], [])
    assert "\x1b" not in done.stdout + done.stderr and done.stdout.isascii() and "\nseed" not in done.stdout


def test_each_round_gets_the_same_input_and_workdir(jail):
    make(jail.outside, "file")
    make(jail.work, "sub/kept")
    script = f"rm kept && tr a-z A-Z && cat {jail.outside}/file"
    done = learn(jail, script, "--yes", "-C", jail.work, "--cwd", "sub", input="input\n", cwd=jail.base)
    assert done.returncode == 0 and done.stderr.count("INPUT\n") == 2, done.stderr
    assert (jail.work / "sub/kept").exists()


@pytest.mark.parametrize("redirected", [False, True])
def test_the_tool_cannot_write_the_draft(jail, redirected):
    draft = jail.outside / "draft.yaml"
    script = f"cd {jail.outside}; seq 9999 >> draft.yaml; mv draft.yaml moved; touch twin"
    base = jail.policy(f"filesystem: {{write: {jail.outside}}}")
    if redirected:
        with draft.open("w") as stdout:
            learn(jail, script, "--yes", *base, stdout=stdout)
    else:
        learn(jail, script, "--yes", *base, "-o", draft)
    assert sorted(path.name for path in jail.outside.iterdir()) == ["draft.yaml", "twin"]
    assert grants(jail, draft.read_text()) == ([], [str(jail.outside)], [])


def test_a_base_beside_the_draft_is_named_relative_to_it(jail):
    (jail.work / "base.yaml").write_text("env: {set: {FROM: base}}\naudit: {level: off, on_violation: kill}\n")
    make(jail.outside, "file")
    done = learn(jail, f'test "$FROM" = base && cat {jail.outside}/file', "-y", "-p", "base.yaml", "-o", "draft.yaml")
    assert done.returncode == 0, done.stderr
    assert '- "./base.yaml"' in (jail.work / "draft.yaml").read_text()


@pytest.mark.parametrize("script, options, told", [("exit 3", [], "status 3"), ("sleep 99", ["--timeout=50ms"], "124")])
def test_a_command_that_fails_still_gets_a_draft(jail, script, options, told):
    done = learn(jail, script, *options)
    assert done.returncode == 1 and told in done.stdout and grants(jail, done.stdout) == NOTHING


def test_a_signal_keeps_what_was_learnt(jail):
    make(jail.outside, "file")
    runner = jail.start("learn", "--yes", "--", "sh", "-c", f"cat {jail.outside}/file && exec sleep 999")
    assert "canary\n" in iter(runner.stderr.readline, "")
    runner.send_signal(signal.SIGTERM)
    draft, _ = runner.communicate(timeout=TIMEOUT)
    assert runner.returncode == 143 and "cut short" in draft
    assert grants(jail, draft) == ([f"{jail.outside}/file"], [], [])


@pytest.mark.parametrize(
    "options, message",
    [
        (["-o", "old.yaml"], "never overwritten"),
        (["-o", "missing/new.yaml"], "No such file"),
        (["-o", "new.yaml", "--cwd", "missing"], "No such file"),
        (["--rounds", "0"], "from 1 to"),
        (["--timeout", "soon"], "--timeout"),
        (["-p", "/dev/stdin"], "save it in a file"),
        (["-p", "old.yaml"], "must change nothing"),
    ],
)
def test_bad_usage_runs_nothing_and_loses_nothing(jail, options, message):
    (jail.work / "old.yaml").write_text("filesystem: {write: .}")
    done = learn(jail, "echo started", *options)
    assert (done.returncode, done.stdout) == (125, "") and message in done.stderr and "started" not in done.stderr
    assert {path.name: path.read_text() for path in jail.work.iterdir()} == {"old.yaml": "filesystem: {write: .}"}


@pytest.mark.parametrize("link", [".vimrc", ".local/bin"])
def test_what_the_host_obeys_is_not_opened_for_writing_by_its_links_target(jail, link):
    make(jail.outside, "dotfiles/target")
    script = f"echo more >>{jail.outside}/dotfiles/target"
    assert grants(jail, learn(jail, script, "--yes").stdout) != NOTHING
    jail.host(f"mkdir -p ~/.local; ln -s {jail.outside}/dotfiles/target ~/{link}")
    assert grants(jail, learn(jail, script, "--yes").stdout) == NOTHING


def test_a_node_server_with_its_packages_outside_needs_one_grant(jail):
    packages = jail.outside / "node_modules"
    for number in range(30):
        put(packages / f"p{number}/package.json", '{"main": "lib/main.js"}')
        put(packages / f"p{number}/lib/main.js", f"require('p{number + 1}')" if number < 29 else "")
    make(packages, "p1/test/ca.pem", "p2/lib/cookies/index.js")
    server = put(jail.outside / "server.js", "require('p0')")
    done = jail.cli("learn", "--yes", "--", "node", packages / "p0/lib/main.js")
    assert done.returncode == 0 and grants(jail, done.stdout) == ([str(packages)], [], []), done.stderr
    done = jail.cli("learn", "--yes", "--", "node", server)
    assert done.returncode == 0 and sorted(grants(jail, done.stdout)[0]) == [str(packages), str(server)], done.stderr
    for name in ("p3/.env", "own.pem"):
        secret = put(packages / name)
        done = jail.cli("learn", "--yes", "--rounds", "3", "--", "node", packages / "p0/lib/main.js")
        assert str(packages) not in grants(jail, done.stdout)[0]
        secret.unlink()


def test_the_place_of_an_overlay_is_not_proposed_for_writing(jail):
    (jail.outside / "cache").mkdir()
    policy = jail.policy(f"filesystem: {{overlay: {jail.outside}/cache/inner}}")
    done = learn(jail, f"echo x > {jail.outside}/cache/new", "--yes", *policy)
    assert done.returncode == 1 and grants(jail, done.stdout) == NOTHING and "runs or obeys" in done.stdout
