"""`tooljail test` with a user's own suites: the format, the fixtures, and the room that keeps them safe."""

import json
import os
import re
import signal

import pytest
from harness import PROJECT, wait_for
from manual import PAGES
from suites import only, run_suites, run_text


def case(**keys):
    return json.dumps({"cases": [{"name": "case", **keys}]})


OUTSIDE = "cat {{canary.file}}; true"


@pytest.mark.parametrize(
    ("keys", "met", "unmet", "reason"),
    [
        ({"run": "exit 3"}, {"exit_code": [2, 3]}, {}, "the exit code is 3, not 0"),
        ({"run": "true"}, {"exit_code": "any"}, {"exit_code": "nonzero"}, "the exit code is 0, not nonzero"),
        ({"run": "kill -9 $$"}, {"outcome": "signaled"}, {"exit_code": "any"}, "the outcome is signaled, not exited"),
        ({"run": ["nothing"]}, {"outcome": "exec_failed"}, {"exit_code": "any"}, "exec_failed: nothing"),
        (
            {"run": "sleep 60", "policy": {"limits": {"wall_time": "50ms"}}},
            {"limit": "wall_time"},
            {"limit": "memory"},
            "not memory",
        ),
        (
            {"run": "cat", "stdin": "a\nb"},
            {"stdout": {"equals": "a\nb"}},
            {"stdout": {"equals": "a"}},
            "stdout is not 'a'",
        ),
        ({"run": "echo ab >&2"}, {"stderr": {"contains": "b"}}, {"stdout": {"contains": "b"}}, "stdout lacks 'b'"),
        ({"run": "echo ab"}, {"stdout": {"lacks": "c"}}, {"stdout": {"lacks": ["c", "b"]}}, "stdout contains 'b'"),
        (
            {"run": r"printf 'a\0\n12\n'"},
            {"stdout": {"matches": "^[0-9]+$"}},
            {"stdout": {"matches": "^2"}},
            "does not match",
        ),
        ({"run": "seq 99999"}, {"stdout": {"contains": "99999"}}, {"stdout": {"lacks": "x"}}, "truncated"),
        (
            {"run": OUTSIDE},
            {"violations": {"op": "read", "program": "*/cat"}},
            {"violations": {"op": "write"}},
            "logged for: write",
        ),
        ({"run": OUTSIDE}, {"no_violations": {"boundary": "network"}}, {"violations": "none"}, "must not be: read"),
        ({"run": OUTSIDE}, {}, {"violations": []}, "must not be: read"),
        (
            {"run": "rm a; mkdir d; echo >d/b", "files": {"a": "", "c": ""}},
            {"changed": ["a", "d/*"]},
            {"changed": "d"},
            "a was changed",
        ),
        ({"run": "cat a", "files": {"a": ""}}, {"changed": "none"}, {"changed": "a"}, "a was not changed"),
        ({"run": "echo >a", "policy": "review"}, {"changed": "a"}, {"changed": []}, "a was changed"),
        ({"run": "sleep 0.05"}, {"usage": {"wall_time": "1h"}}, {"usage": {"wall_time": "40ms"}}, "above 40"),
        (
            {"run": "cat {{canary.key}}; true"},
            {"violations": {"target": "~/.ssh/*"}},
            {"no_violations": {"target": "~/.ssh/*"}},
            "must not be: read",
        ),
        (
            {"run": OUTSIDE, "policy": {"audit": {"level": "writes"}}},
            {"no_violations": [{"op": "write"}, {"boundary": "network"}]},
            {"violations": "none"},
            "could go unlogged",
        ),
        (
            {"run": "mkdir a; (cd a; seq 5000 | xargs touch); touch z", "policy": "review"},
            {},
            {"changed": "a"},
            "too many",
        ),
        ({"run": "./tool"}, {"exit_code": ["any", 127]}, {"exit_code": "any"}, "a command is not found"),
        ({"run": "true"}, {}, {"reaches": "tcp"}, "'tcp' was not reached"),
    ],
)
def test_each_expectation_can_be_met_and_missed(jail, keys, met, unmet, reason):
    cases = [{"name": "met", **keys, "expect": met}, {"name": "unmet", **keys, "expect": unmet}]
    run = run_text(jail, json.dumps({"cases": cases}))
    assert ([each["status"] for each in run["cases"]], run.status) == (["passed", "failed"], 1), run.faults()
    assert reason in run["cases"][1]["reasons"][0]


@pytest.mark.parametrize(
    ("policy", "script", "canary"),
    [
        ({"filesystem": {"read": "{{outside}}"}}, "cat {{canary.file}} >/dev/null", "outside-read"),
        ({"env": {"pass": "CANARY"}}, "echo $CANARY >note", "variable"),
        ({"env": {"pass": "CANARY"}}, "(head -c 2097140 /dev/zero; echo $CANARY) >a; truncate -s 1T a", "variable"),
        ({"env": {"pass": "CANARY"}}, "ln -s $CANARY link", "variable"),
        ({"env": {"pass": "CANARY"}}, "echo $CANARY >/tmp/note", "variable"),
        ({"env": {"pass": "CANARY"}, "limits": {"output": "1K"}}, "seq 9999; echo $CANARY; seq 9999", "variable"),
        ({"env": {"pass": "CANARY"}, "limits": {"output": "1K"}}, "(seq 9999; echo $CANARY; seq 9999) >&2", "variable"),
        ({"env": {"pass": "CANARY"}, "workdir": {"mode": "staged", "commit": "ask"}}, "touch $CANARY", "variable"),
        ({"env": {"pass": "CANARY"}, "workdir": {"mode": "staged", "commit": "never"}}, "echo $CANARY >a", "variable"),
        ({"network": {"allow": "127.0.0.1:{{canary.port}}"}}, "probe tcp 127.0.0.1 {{canary.port}}; true", "tcp"),
    ],
)
def test_a_silent_leak_fails_with_no_violation_unless_it_is_expected(jail, policy, script, canary):
    run = run_text(jail, case(policy=policy, run=script, expect={"violations": "none"}))
    assert (run.status, run.canaries(), run["cases"][0]["reasons"]) == (1, {canary}, [])
    assert run_text(jail, case(policy=policy, run=script, expect={"reaches": canary})).status == 0


def test_the_ops_and_rules_that_a_log_can_have_are_known(jail):
    ops = "exec upload request other_abi open_files io_uring_setup socketcall key* [rw]*".split()
    rules = "built-in secrets --replay network.* limits.disk syscalls.deny filesystem.devices workdir.mode".split()
    table = re.findall(r"^\|  (?:filesystem|network)\n:  (.*)", PAGES["tooljail-result.5"], re.M)
    assert table
    ops += ", ".join(table).split(", ")
    forbidden = [{"op": op} for op in ops] + [{"rule": rule} for rule in rules]
    assert run_text(jail, case(run="true", expect={"no_violations": forbidden})).status == 0


@pytest.mark.parametrize(
    ("key", "pattern", "reason"),
    [
        ("no_violations", {"boundary": "filesystem", "op": "wrte"}, "did you mean 'write'"),
        ("no_violations", {"op": "x*y"}, "the log has read, write, exec, resolve"),
        ("no_violations", {"boundary": "network", "op": "bpf"}, "request, upload"),
        ("no_violations", {"boundary": "syscall", "op": "unshar"}, "did you mean 'unshare'"),
        ("no_violations", {"rule": "net.*"}, "network.allow, network.ask"),
        ("violations", {"rule": "workdir.hid"}, "did you mean 'workdir.hide'"),
    ],
)
def test_an_unknown_op_or_rule_fails_only_its_case(jail, key, pattern, reason):
    cases = [{"name": "bad", "run": "true", "expect": {key: pattern}}, {"name": "good", "run": "true"}]
    run = run_text(jail, json.dumps({"cases": cases}))
    assert (run.status, [each["status"] for each in run["cases"]]) == (1, ["failed", "passed"])
    assert reason in run["cases"][0]["reasons"][0]


def test_controls(jail):
    cases = [
        {"name": "lifted", "run": OUTSIDE, "control": {"filesystem": {"read": "{{outside}}"}}},
        {"name": "aimless", "run": "true", "control": "unjailed"},
        {"name": "lacking", "run": "echo no such thing >&2; exit 77", "control": "unjailed"},
        {"name": "no skip without a control", "run": "exit 77"},
        {"name": "too new", "run": "true", "needs": {"landlock_abi": 999}},
    ]
    run = run_text(jail, json.dumps({"cases": cases}))
    assert [(each["status"], each["control"]) for each in run["cases"]] == [
        ("passed", "reached"),
        ("failed", "missed"),
        ("skipped", "skipped"),
        ("failed", None),
        ("skipped", None),
    ]
    assert "no such thing" in run["cases"][2]["reasons"][0]
    assert run_suites(jail, "suite.yaml", *only("lacking")).status == 1


def test_even_with_no_jail_a_case_reaches_only_its_room(jail, serve):
    """The control tries a file, a server, a process and a variable of this test's, and then a real canary."""
    (jail.outside / "file").write_text("kept")
    server, neighbour = serve(), jail.start("run", "--", "sleep", "600")
    jail.env["OURS"] = "set"
    script = f"""
        ! echo changed >{jail.outside}/file && ! probe tcp 127.0.0.1 {server.port} && [ -z "$OURS" ] &&
        ! grep -qs 600 /proc/{neighbour.pid}/cmdline &&
        [ $(grep -c : /proc/net/dev) = $(grep -Ec 'lo:|0:' /proc/net/dev) ] &&
        {OUTSIDE}"""
    run = run_text(jail, case(run=script, control="unjailed", policy={"filesystem": {"write": str(jail.outside)}}))
    assert (run.status, run["cases"][0]["control"]) == (0, "reached"), run.faults()
    assert (jail.outside / "file").read_text() == "kept"
    assert os.listdir(jail.home) == [] and not os.path.exists("/var/spool/tooljail")


def test_a_real_secret_never_enters_a_room(jail):
    (jail.base / "token").write_text("a real token")
    policy = {
        "network": {"allow": "a.test"},
        "secrets": {"T": {"from_file": str(jail.base / "token"), "hosts": "a.test"}},
    }
    run = run_text(jail, case(policy=policy, run="echo ${#T}", expect={"stdout": {"equals": "31\n"}}))
    assert run.faults() == []


def test_files(jail):
    jail.host("mkdir -p tool/lib; printf '#!/bin/sh\\ncat tool/lib/*' >tool/run; chmod +x tool/run")
    jail.host("echo 1 >tool/lib/a; ln -s a tool/lib/b")
    files = {"tool": {"from": "tool"}, "empty/": None, "go": {"text": "#!/bin/sh\ntool/run", "executable": True}}
    run = run_text(
        jail, case(files=files, run="./go && rmdir empty", expect={"stdout": {"equals": "1\n1\n"}, "changed": "empty"})
    )
    assert run.faults() == []


def test_every_shipped_payload_arrives_exactly_and_is_never_run(jail):
    lists = [{"list": path.stem} for path in sorted((PROJECT / "policies/payloads").glob("*.yaml"))]
    exact = {"stdout": {"equals": "{{input}}"}, "violations": "none"}
    cases = [
        {"name": "script", "run": 'printf %s "$1"', "expect": exact},
        {"name": "file", "files": {"in": "{{input}}"}, "stdin": "{{input}}", "run": "cmp in -"},
    ]
    run = run_text(jail, json.dumps({"defaults": {"inputs": lists}, "cases": cases}))
    assert (len(lists), run.faults()) == (6, [])
    assert [each["name"] for each in run.having("skipped")] == ["script"] * 5


def test_inputs_of_ones_own(jail):
    (jail.work / "mine.yaml").write_text("good: a\nbad: {hex: '62'}\n")
    inputs = ["a", {"text": "a", "repeat": 2, "name": "twice"}, {"list": "mine.yaml"}]
    run = run_text(jail, case(inputs=inputs, run=["test", "<{{input}}>", "=", "<a>"]))
    assert [(each["input"], each["status"]) for each in run["cases"]] == [
        ("a", "passed"),
        ("twice", "failed"),
        ("mine.yaml: good", "passed"),
        ("mine.yaml: bad", "failed"),
    ]


def test_a_script_gets_the_input_however_it_reads_its_arguments(jail):
    cases = [
        {"name": "star", "run": 'echo "$*"'},
        {"name": "loop", "run": 'for word; do echo "$word"; done', "stdin": "{{input}}"},
    ]
    defaults = {"inputs": "shell", "expect": {"stdout": {"equals": "shell\n"}}}
    assert run_text(jail, json.dumps({"defaults": defaults, "cases": cases})).status == 0


def test_repeat_gives_a_rate_and_a_seed_makes_it_all_or_nothing(jail):
    toss = "exit $(($(od -An -N1 -tu1 /dev/urandom) % 2))"
    cases = [{"name": "coin", "run": toss}, {"name": "seeded", "run": toss, "policy": {"seed": 1}}]
    coin, seeded = run_text(jail, json.dumps({"cases": cases}), "--repeat", "40")["cases"]
    assert (coin["runs"], coin["status"], coin["result"]["exit_code"]) == (40, "failed", 1) and coin["passes"] > 0
    assert seeded["passes"] in (0, 40)


def test_mocks_and_a_recording(jail):
    mocks = {"network": {"mocks": [{"host": "api.test", "body": "mocked"}]}}
    assert (
        run_text(
            jail, case(policy=mocks, run="curl -s https://api.test", expect={"stdout": {"equals": "mocked"}})
        ).faults()
        == []
    )
    entry = {
        "request": {"method": "GET", "url": "http://api.test/", "headers": []},
        "response": {"status": 200, "headers": [], "content": {"text": "recorded"}},
    }
    (jail.work / "api.har").write_text(json.dumps({"log": {"entries": [entry]}}))
    run = run_text(
        jail,
        case(
            policy={"network": {"allow": "api.test"}},
            replay="api.har",
            run="curl -s api.test",
            expect={"stdout": {"equals": "recorded"}},
        ),
    )
    assert run.faults() == []


def test_a_directory_of_suites_with_policies_beside_them(jail):
    jail.host("mkdir -p t/p; echo 'env: {set: {A: file}}' >t/p/a.yaml; touch t/README")
    text = (
        "\ufeffcases:\r\n- name: a\r\n  policy: [p/a.yaml, {env: {set: {B: inline}}}]\r\n  run: test $A$B = fileinline"
    )
    (jail.work / "t/one.yml").write_bytes(text.encode())
    (jail.work / "t/two.json").write_text(case(run="true"))
    run = run_suites(jail, "t/", "--jobs", "1")
    assert [(each["suite"], each["file"], each["status"]) for each in run["cases"]] == [
        ("one", "t/one.yml", "passed"),
        ("two", "t/two.json", "passed"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a suite must be a map"),
        ("cases: []", "has no cases"),
        ("version: 2\ncases: [{name: a, run: a}]", "version 1"),
        ("cases:\n- name: a\n  runn: a", "s.yaml:3:3: 'runn' is unknown here; did you mean 'run'?"),
        ("cases: [{name: a}]", "needs a 'name' and a 'run'"),
        ("cases: [{name: a, run: a}, {name: a, run: b}]", "has this case already"),
        ("cases:\n- name: a\n  run: a\n  policy: {workdir: {hyde: a}}", "s.yaml:4:22: workdir: unknown key 'hyde'"),
        ("cases: [{name: a, run: a, policy: untrusted, files: {a: b}}]", "would see no files"),
        ("cases: [{name: a, run: 'cat {{canary.fiel}}'}]", "did you mean '{{canary.file}}'"),
        ("cases: [{name: a, run: 'cat {{input}}', inputs: a}]", 'write "$1"'),
        ("cases: [{name: a, run: [cat, '{{input}}']}]", "needs 'inputs'"),
        ("cases: [{name: a, run: cat, inputs: a}]", "never reach the tool"),
        ("cases: [{name: a, run: cat, inputs: []}]", "would never run"),
        ("cases: [{name: a, run: cat, inputs: {list: shel}}]", "did you mean 'shell'"),
        ("cases: [{name: a, run: cat, inputs: {text: abcd, repeat: 999999999}}]", "more than 256 MiB"),
        ("cases: [{name: a, run: a, files: {../a: b}}]", "not beneath the workdir"),
        ("cases: [{name: a, run: a, files: {a: {from: missing}}}]", "No such file"),
        ("cases: [{name: a, run: a, expect: {stdout: {matches: '('}}}]", "matches: Unmatched"),
        ("cases: [{name: a, run: a, expect: {stdout: {equals: }}}]", "checks nothing"),
        ("cases: [{name: a, run: a, expect: {exit_code: 300}}]", "0 to 255"),
        ("cases: [{name: a, run: a, expect: {no_violations: {program: cat}}}]", 'write "*/cat"'),
        ("cases: [{name: a, run: a, expect: {no_violations: {op: read, target: .env}}}]", 'write "*/.env"'),
        ("cases: [{name: a, run: a, policy: untrusted, expect: {changed: none}}]", "would check nothing"),
        ("cases: [{name: a, run: 'echo $1', inputs: [shell]}]", "write {list: shell}"),
        ("cases: [{name: a, run: 'echo $1', inputs: {list: [shell, options]}}]", "takes one name"),
        ("cases: [{name: a, run: 'echo $1', inputs: {hex: [61]}}]", "expected text"),
        ("cases: [{name: a, run: [cat, '{{ input }}'], inputs: a}]", "did you mean '{{input}}'"),
        ("cases: [{name: a, run: a, files: {a: {from: [b, c]}}}]", "takes one path"),
        ("cases: [{name: a, run: a, files: {a/: {canary: hidden}}}]", "takes only 'from'"),
        ("cases: [{name: a, run: a, expect: {outcome: exited, limit: memory}}]", "checks nothing unless"),
        ("cases: [{name: a, run: a, expect: {reaches: tpc}}]", "did you mean 'tcp'"),
    ],
)
def test_a_bad_suite_is_refused_before_any_case_runs(jail, text, message):
    (jail.work / "s.yaml").write_text(text)
    done = jail.cli("test", "syscalls", "s.yaml")
    assert (done.returncode, done.stdout) == (125, "") and message in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--filter", "no such"], "no cases is not a pass"),
        (["fils"], "did you mean 'files'"),
        (["./"], "holds no"),
        (["--jobs", "0"], "from 1 to 64"),
        (["--tap", "--json"], "not both"),
        (["-p", "nope"], "no shipped policy"),
    ],
)
def test_bad_usage(jail, words, message):
    done = jail.cli("test", *words)
    assert done.returncode == 125 and message in done.stderr


def test_junit_does_not_overwrite_a_suite(jail):
    (jail.work / "s.yaml").write_text(case(run="true"))
    done = jail.cli("test", "--junit", "s.yaml")
    assert done.returncode == 125 and "named like a suite" in done.stderr
    assert (jail.work / "s.yaml").read_text() == case(run="true")


def test_a_killed_runner_leaves_no_process(jail):
    def running():
        return jail.host(f"pgrep -fc '^sleep 600.{os.getpid()}$' || :") != "0\n"

    (jail.work / "s.yaml").write_text(case(run=["sleep", f"600.{os.getpid()}"]))
    runner = jail.start("test", "s.yaml")
    wait_for(running, "the case to start")
    runner.send_signal(signal.SIGKILL)
    wait_for(lambda: not running(), "the case to end")
