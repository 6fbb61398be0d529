"""Policies as a user meets them: `tooljail check`, files in every form, pipes, and the flags of `run`."""

import hashlib
import json
import socket

import pytest
from harness import PROJECT

CLEAN = """\
workdir:
  mode: read
  hide: [.env, "**/*.pem"]
  protect: [.env, "**/*.pem"]
env:
  set:
    GREETING: "hi/\U0001f600"
limits:
  memory: 512MiB
  wall_time: 90s
"""
AS_DATA = {
    "limits": {"wall_time": 90, "memory": 512 << 20},
    "env": {"set": {"GREETING": "hi/\U0001f600"}},
    "workdir": {"mode": "read", "hide": [".env", "**/*.pem"], "protect": [".env", "**/*.pem"]},
}
FORMS = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "comments": ("--- # start\n" + CLEAN.replace("\n", " # why\n") + "...\n").encode(),
    "json": json.dumps(AS_DATA).encode(),
    "json with tabs": json.dumps(AS_DATA, indent="\t").replace("/", "\\/").encode("utf-8-sig"),
    "aliases and flow": b"""{workdir: {<<: {mode: read}, hide: &both [.env, '**/*.pem'], protect: *both},
        env: {set: {GREETING: "hi/\\U0001F600"}}, limits: {memory: 0.5g, wall_time: 1m30s}}""",
}


def check(jail, *arguments, **settings):
    done = jail.cli("check", *arguments, **settings)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def effective(jail, *arguments, **settings):
    return json.loads(check(jail, "--json", *arguments, **settings))


def refusal(jail, *arguments, **settings):
    done = jail.cli("check", *arguments, **settings)
    assert (done.returncode, done.stdout) == (125, "")
    return done.stderr


def saved(jail, text, name="policy.yaml"):
    return jail.policy(text, name)[1]


@pytest.mark.parametrize("form", FORMS)
def test_a_policy_reads_the_same_however_it_was_saved(jail, form):
    (jail.work / "variant.yaml").write_bytes(FORMS[form])
    policy = effective(jail, "variant.yaml")
    assert policy == effective(jail, saved(jail, CLEAN))
    assert policy["env"]["set"] == effective(jail, "default")["env"]["set"] | {"GREETING": "hi/\U0001f600"}


@pytest.mark.parametrize("file", sorted((PROJECT / "policies").glob("*.yaml")), ids=lambda file: file.stem)
def test_a_built_in_policy_is_its_file(jail, file):
    assert effective(jail, file.stem) == effective(jail, file)


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_the_output_loads_to_the_same_policy(jail, options):
    policy = saved(jail, CLEAN)
    printed = saved(jail, check(jail, *options, policy), "printed.yaml")
    assert check(jail, "--json", printed) == check(jail, "--json", policy)


def test_several_policies_are_applied_in_order(jail):
    assert effective(jail, "untrusted", "readonly")["workdir"]["mode"] == "read"
    assert effective(jail, "readonly", "untrusted")["workdir"]["mode"] == "scratch"


def test_a_policy_comes_through_a_pipe_or_a_socket(jail):
    text = "filesystem: {read: .}"
    assert effective(jail, "/dev/stdin", input=text)["filesystem"]["read"] == [str(jail.work)]

    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(text.encode())
        ours.shutdown(socket.SHUT_WR)
        assert effective(jail, "/dev/stdin", stdin=theirs)["filesystem"]["read"] == [str(jail.work)]

    jail.prefix = ["bash", "-c", f'exec "$@" <(echo "{text}")', "bash"]
    assert effective(jail)["filesystem"]["read"] == [str(jail.work)]


def test_an_empty_file_is_the_default_but_an_empty_pipe_is_refused(jail):
    assert effective(jail, saved(jail, "")) == effective(jail, "default")
    assert "/dev/stdin gave no policy" in refusal(jail, "/dev/stdin", input="")


def test_a_misspelled_key_is_named_with_its_line_and_the_nearest(jail):
    policy = saved(jail, "workdir:\n  hyde: [.env]\n")
    assert f"{policy}:2:3: workdir: unknown key 'hyde'; did you mean 'hide'?" in refusal(jail, policy)


@pytest.mark.parametrize("key", ["read", "write"])
def test_a_missing_grant_is_an_error(jail, key):
    policy = saved(jail, f"filesystem: {{{key}: data, read_if_present: absent}}")
    assert f"filesystem.{key}: {jail.base}/data: No such file" in refusal(jail, policy)
    (jail.base / "data").mkdir()
    assert effective(jail, policy)["filesystem"][key] == [f"{jail.base}/data"]


def test_what_is_no_policy_file_is_refused(jail):
    assert "larger than 1 MiB" in refusal(jail, "/dev/zero")
    assert "Is a directory" in refusal(jail, jail.outside)
    assert "No such file" in refusal(jail, "absent.yaml")
    (jail.work / "mine").write_text("{}")
    assert "write ./mine" in refusal(jail, "mine")
    assert effective(jail, "./mine") == effective(jail, "default")


def test_control_characters_of_a_policy_do_not_reach_the_terminal(jail):
    assert "\\x1b[2J" in refusal(jail, saved(jail, '"\\e[2J": 1'))
    printed = check(jail, saved(jail, 'env: {set: {A: "\\e[2J\\u202e"}}'))
    assert 'A: "\\e[2J\\u202E"' in printed


def test_usage(jail):
    assert check(jail, "--help").startswith("usage: tooljail check")
    assert "name a policy" in refusal(jail)
    assert "--json goes before" in refusal(jail, "default", "--json")
    assert "--help" in refusal(jail, "--yaml", "default")


def test_a_result_carries_the_hash_of_what_check_prints(jail):
    line = check(jail, "--json", "readonly")
    result = jail.run("true", options=["-p", "readonly"])
    assert (result["policy"], result["policy_sha256"]) == ("readonly", hashlib.sha256(line.encode()).hexdigest())


def test_a_bad_flag_is_named_and_nothing_runs(jail):
    result = jail.run("touch", "ran", options=["--memory", "lots"])
    assert (result.status, result["outcome"]) == (125, "setup_failed")
    assert "--memory: 'lots' is not a size" in result["error"]
    assert not (jail.work / "ran").exists()
