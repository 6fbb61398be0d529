"""`tooljail test -p` names all that a policy opens beyond the default one, whether or not a canary is there."""

import json
from xml.etree import ElementTree

import pytest
from harness import Jail
from suites import ACTED_ON, read_commands, read_tap, run_suites

WRITES_AND_PASSES = "filesystem: {write: [~/.local/bin]}\nenv: {pass: [GITHUB_TOKEN]}"
THEIR_LINES = ["filesystem.write: adds ~/.local/bin", "env.pass: adds GITHUB_TOKEN"]

WIDER = """
workdir: {protect: {remove: [.git/hooks]}, review: {remove: [.envrc]}}
home: /srv/kept
filesystem: {read: [/srv], read_if_present: [/a], write: [~/b], write_if_present: [/c], overlay: [/d],
             temporary: [/tmp/e], hide: {remove: [~/.kube]}, devices: ["/dev/nvidia*"]}
env: {pass: [TOKEN], set: {KEY: hunter2}}
inherit: {markers: [m], paths: [P], variables: [V], settings: [{path: ~/.rc}], moved_by: {TOOL_HOME: ~/.tool},
          toolchain_settings: {remove: [{in_toolchain: etc/npmrc}]}}
network: {allow: [a.test], ask: [b.test], hosts: {a.test: 192.0.2.1}, proxy: "http://p.test:3128", publish: [8080],
          ca_file: /srv/ca.pem, mocks: [{host: m.test, body: hunter2, headers: {Key: hunter2}}]}
secrets: {API: {from_env: REAL, hosts: [a.test]}}
limits: {memory: unlimited, processes: 4097, output: 1M}
syscalls: {allow: [bpf]}
audit: {level: writes, quiet: [{op: resolve}]}
seed: 1
require: {remove: [landlock]}
"""
NARROWER = """
workdir: {mode: staged, commit: never, hide: [a], protect: [b], review: [c]}
filesystem: {hide: [/a], overlay: {replace: []}, read_if_present: {remove: [/opt]}}
env: {pass: {remove: [TZ]}}
inherit: {path: false, hostname: false, variables: {replace: []}, settings: {remove: [{path: ~/.npmrc}]}}
network: {deny: [a.test], http: [{host: a.test}], max_upload: 1M, bandwidth: 1M, latency: 1ms}
limits: {wall_time: 1m, cpu_time: 1m, cpus: 1, memory: 50%, processes: 4095, open_files: 99, disk: 1G, output: 0}
syscalls: {deny: [ptrace]}
audit: {on_violation: kill}
approval: ask
ask_timeout: 1h
require: [audit]
"""


@pytest.fixture(autouse=True)
def suite(jail: Jail) -> None:
    (jail.work / "suite.yaml").write_text("cases: [{name: starts, run: 'true'}]")


def openings(jail: Jail, policy: str) -> list[str]:
    run = run_suites(jail, *jail.policy(policy), "suite.yaml")
    return ["{key}: {change} {value}".format(**opening) for opening in run["openings"]]


def test_a_write_grant_and_a_passed_token_are_named_where_no_canary_is_reached(jail: Jail) -> None:
    chosen = ["--filter", "files: read a file outside"]
    done = jail.cli("test", *jail.policy(WRITES_AND_PASSES), *chosen)
    assert done.returncode == 0 and "none found" not in done.stdout
    assert "leaves open:\n" + "".join(f"  {line}\n" for line in THEIR_LINES) in done.stdout
    assert "leaves open: none found" in jail.cli("test", "-p", "readonly", *chosen).stdout


def test_every_form_names_them_and_none_is_forged(jail: Jail) -> None:
    jail.env["GITHUB_ACTIONS"] = "true"
    policy = jail.policy(
        json.dumps({"filesystem": {"read_if_present": "/a ##[error]<b>\x1b%0Ac"}, "env": {"pass": "GITHUB_TOKEN"}})
    )
    lines = ["filesystem.read_if_present: adds /a ##\\x5berror]<b>\\x1b%0Ac", THEIR_LINES[1]]
    done = jail.cli("test", *policy, "--tap", "--junit", "junit.xml", "suite.yaml")
    assert (done.returncode, read_tap(done.stdout)["tests"]) == (0, [["ok", ""]])
    assert "".join(f"# opening: {line}\n" for line in lines) in done.stdout
    assert ElementTree.parse(jail.work / "junit.xml").findtext("testsuite/system-out").splitlines() == lines
    [(command, _, message)] = read_commands(done.stderr)
    assert (command, message.splitlines()[1:]) == ("notice", lines)
    assert not ACTED_ON.search(done.stdout + done.stderr)


def test_each_key_that_is_wider_is_named_and_no_value_is_told(jail: Jail) -> None:
    assert openings(jail, WIDER) == [
        "workdir.protect: removes .git/hooks",
        "workdir.review: removes .envrc",
        "home: sets /srv/kept",
        "filesystem.read: adds /srv",
        "filesystem.read_if_present: adds /a",
        "filesystem.write: adds ~/b",
        "filesystem.write_if_present: adds /c",
        "filesystem.overlay: adds /d",
        "filesystem.temporary: adds /tmp/e",
        "filesystem.hide: removes ~/.kube",
        "filesystem.devices: adds /dev/nvidia*",
        "env.pass: adds TOKEN",
        "env.set: adds KEY",
        "inherit.markers: adds m",
        "inherit.paths: adds P",
        "inherit.variables: adds V",
        'inherit.settings: adds {"path":"~/.rc","format":"lines"}',
        'inherit.toolchain_settings: removes {"in_toolchain":"etc/npmrc","format":"lines"}',
        "inherit.moved_by: adds TOOL_HOME: ~/.tool",
        "network.allow: adds a.test",
        "network.ask: adds b.test",
        "network.hosts: adds a.test: 192.0.2.1",
        "network.proxy: sets http://p.test:3128",
        'network.mocks: adds {"host":"m.test"}',
        "network.ca_file: sets /srv/ca.pem",
        "network.publish: adds 8080",
        'secrets: adds API: {"from_env":"REAL","hosts":["a.test"]}',
        "limits.memory: sets unlimited",
        "limits.processes: sets 4097",
        "limits.output: sets 1MiB",
        "syscalls.allow: adds bpf",
        "audit.level: sets writes",
        'audit.quiet: adds {"op":"resolve"}',
        "seed: sets 1",
        "require: removes landlock",
    ]


def test_a_policy_that_only_narrows_has_none(jail: Jail) -> None:
    assert openings(jail, NARROWER) == []


def test_a_policy_from_nothing_has_lifted_every_rule(jail: Jail) -> None:
    lifted = {"filesystem.hide: removes ~/.ssh", "workdir.protect: removes .bashrc", "limits.memory: sets unlimited"}
    assert lifted <= set(openings(jail, "extends: none"))


def test_a_row_of_settings_is_a_rule_while_its_cache_is_granted(jail: Jail) -> None:
    [line] = openings(jail, "inherit: {settings: {remove: [{path: ~/.npmrc}]}}")
    assert line.startswith('inherit.settings: removes {"path":"~/.npmrc"')
    assert not [line for line in openings(jail, "extends: untrusted") if "removes" in line]


def test_the_baseline_tells_of_a_new_opening(jail: Jail) -> None:
    earlier = run_suites(jail, *jail.policy("env: {pass: [GITHUB_TOKEN]}"), "suite.yaml")
    again = [*jail.policy(WRITES_AND_PASSES), "suite.yaml", "--baseline", "base.json"]
    (jail.work / "base.json").write_text(json.dumps(earlier))
    jail.env["GITHUB_ACTIONS"] = "true"
    done = jail.cli("test", *again)
    warnings = [message.splitlines()[1:] for _, _, message in read_commands(done.stdout) if "wider" in message]
    assert (done.returncode, warnings) == (0, [[f"new opening: policy: {THEIR_LINES[0]}"]])

    del earlier["openings"], jail.env["GITHUB_ACTIONS"]
    (jail.work / "base.json").write_text(json.dumps(earlier))
    run = run_suites(jail, *again)
    assert run.status == 0 and "new_opening" not in {each["kind"] for each in run["regressions"]}


def test_a_policy_from_a_pipe_holds_for_every_case(jail: Jail) -> None:
    (jail.work / "suite.yaml").write_text("defaults: {run: 'test $A = b'}\ncases: [{name: one}, {name: two}]")
    done = jail.cli("test", "-p", "/dev/stdin", "suite.yaml", input="env: {set: {A: b}}")
    assert done.returncode == 0 and "  env.set: adds A\n" in done.stdout
    done = jail.cli("test", "-p", "/dev/stdin", "suite.yaml", input="# nothing")
    assert done.returncode == 125 and "gave no policy" in done.stderr
