"""The reports of `tooljail test`, each read as its real consumer reads it."""

import json
import os
import pty
import re
from xml.etree import ElementTree

import pytest
import yaml
from suites import ACTED_ON, read_commands, read_tap

FORGED = [
    "::error::forged",
    " \t::stop-commands::forged",
    "a\r::error::forged",
    "a ##[error]forged ###[group]forged ##vso[task.complete]forged",
    "100%0A::error::forged",
    "ok 9 - forged # SKIP",
    "Bail out! forged",
    "  ...",
    ']]></failure><testcase name="forged"/>&bogus; [[ATTACHMENT|forged]]',
    "\0\x1b[2J\x07\x7f\x9b\x85\u2028\u202e\ufffe\uffff end",
]
HOSTILE_NAME = '::error::a,b\n<c d="e"> ##[error] \\# SKIP # TODO \x1b[2J\uffff'


def case(name, run="true", **more):
    return {"name": name, "run": run, "expect": {"exit_code": 0}, **more}


def hostile_case():
    octal = "".join(f"\\{byte:03o}" for byte in "\n".join(FORGED).encode() + b"\xff\n")
    return case(HOSTILE_NAME, f"printf '{octal}'; printf '{octal}' >&2; exit 1")


def run_suite(jail, cases, *options, file="suite.yaml", **settings):
    (jail.work / file).write_text(yaml.safe_dump({"cases": cases}, sort_keys=False, width=10**6))
    done = jail.cli("test", *options, file, text=False, **settings)
    # Decoded here, since text mode would turn a carriage return into a newline.
    done.stdout, done.stderr = (done.stdout or b"").decode(), done.stderr.decode()
    return done


def save_baseline(jail, cases, *options):
    (jail.work / "base.json").write_text(run_suite(jail, cases, "--json", *options).stdout)


def kinds(done):
    return [(each["name"], each["kind"]) for each in json.loads(done.stdout)["regressions"] if each["kind"] != "slower"]


def test_a_pipe_gets_a_line_for_each_case_and_failures_in_full(jail):
    done = run_suite(jail, [case("good"), case("bad", "seq 30; cat ~/.ssh/id_rsa")])
    lines = done.stdout.splitlines()
    assert done.returncode == 1
    assert re.fullmatch("pass  .*: good", lines[0]) and re.fullmatch("FAIL  .*: bad", lines[1])
    assert re.search(r"violation: filesystem read \S+/.ssh/id_rsa: hidden", done.stdout)
    assert re.findall(r"stdout: (\S+)", done.stdout) == ["...", *map(str, range(21, 31))]
    assert lines[-1] == "FAILED  2 cases: 1 passed, 1 failed"

    done = run_suite(jail, [case("good")])
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "PASSED  1 case: 1 passed")


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_progress_and_no_control_of_the_tool(jail, no_color):
    master, slave = pty.openpty()
    env = {**jail.env, "TERM": "xterm", "NO_COLOR": no_color}
    with open(master, "rb", buffering=0) as screen:
        run_suite(jail, [case("quiet"), case("loud", r"printf '\033[2J\a'; exit 1")], stdout=slave, env=env)
        os.close(slave)
        seen = ""
        while not seen.endswith("2 cases: 1 passed, 1 failed\r\n"):
            seen += screen.read(4096).decode()
    assert "1 of 2 cases: 1 passed\r\x1b[K" in seen and "quiet" not in seen
    assert r"stdout: \x1b[2J\x07" in seen
    assert ("\x1b[1;31mFAIL\x1b[m" in seen) == (not no_color)
    assert not ACTED_ON.search(re.sub("\r\x1b\\[K|\r\n" + ("" if no_color else "|\x1b\\[[0-9;]*m"), "", seen))


@pytest.mark.parametrize("form", [[], ["--tap"], ["--json"]], ids=str)
def test_a_tool_cannot_forge_a_workflow_command(jail, form):
    jail.env["GITHUB_ACTIONS"] = "true"
    done = run_suite(jail, [case("good"), hostile_case()], *form, file="a,b:%0A.yaml")
    annotated, other = (done.stderr, done.stdout) if form else (done.stdout, done.stderr)
    assert not ACTED_ON.search(done.stdout + done.stderr)
    assert read_commands(other) == []
    [(command, properties, message)] = read_commands(annotated)
    source = (jail.work / "a,b:%0A.yaml").read_text().splitlines()
    assert (command, list(properties), properties["file"]) == ("error", ["file", "line", "title"], "a,b:%0A.yaml")
    assert source[int(properties["line"]) - 1].startswith('- name: "::error')
    assert "::error::a,b\\x0a<c" in properties["title"]
    assert "\nstdout: 100%0A::error::forged\n" in message

    del jail.env["GITHUB_ACTIONS"]
    done = run_suite(jail, [hostile_case()], *form)
    assert read_commands(done.stdout + done.stderr) == []


def test_json_keeps_a_tools_text_exact(jail):
    report = json.loads(run_suite(jail, [case("good"), hostile_case()], "--json").stdout)
    assert (report["version"], report["policy"], report["green"], report["regressions"]) == (1, None, False, [])
    assert report["summary"] == {"cases": 2, "passed": 1, "failed": 1, "skipped": 0, "open": 0}
    assert report["cases"][1]["name"] == HOSTILE_NAME
    assert report["cases"][1]["result"]["stdout"]["text"] == "\n".join(FORGED) + "\ufffd\n"


def test_a_tool_cannot_forge_tap(jail):
    done = run_suite(jail, [hostile_case(), case("good # SKIP")], "--tap")
    tap = read_tap(done.stdout)
    assert done.stdout.startswith("TAP version 13\n1..2\n")
    assert (tap["tests"], tap["bailed"]) == ([["not ok", ""], ["ok", ""]], None)
    assert "\nstdout: Bail out! forged\n" in tap["yaml"][0]["message"]
    block = done.stdout.split("\n  ---\n")[1].split("\n  ...\n")[0]
    assert "\nstderr: ok 9 - forged # SKIP\n" in yaml.safe_load(block)["message"]


def test_a_tool_cannot_forge_junit(jail):
    (jail.work / "other.yaml").write_text(json.dumps({"cases": [case("first")]}))
    (jail.work / "junit.xml").write_text("an earlier, longer file" * 10000)
    run_suite(jail, [case("good"), hostile_case()], "--junit", "junit.xml", "other.yaml", file="<&>.yaml")
    text = (jail.work / "junit.xml").read_bytes().decode()
    root = ElementTree.fromstring(text)
    assert [(suite.get("tests"), suite.get("failures"), len(suite)) for suite in root] == [("1", "0", 1), ("2", "1", 2)]
    good, bad = root[1]
    assert (good.get("name"), good.get("file"), len(good)) == ("good", "<&>.yaml", 0)
    assert bad.get("name").startswith('::error::a,b\\x0a<c d="e">')
    assert 'stdout: ]]></failure><testcase name="forged"/>&bogus;' in bad.find("failure").text
    assert not ACTED_ON.search(text) and "[[ATTACHMENT" not in text


def test_repeat_shows_the_pass_rate(jail):
    done = run_suite(jail, [case("always"), case("never", "false")], "--repeat", "3")
    assert "always: 3 of 3 runs passed (100%)" in done.stdout and "rate: 0 of 3 runs passed (0%)" in done.stdout
    assert done.stdout.endswith("; 3 of 6 runs passed\n")


def test_skips_are_told_and_are_no_pass_alone(jail):
    skipped = case("later", needs={"landlock_abi": 99})
    done = run_suite(jail, [case("good"), skipped], "--tap", "--junit", "junit.xml")
    assert (done.returncode, read_tap(done.stdout)["tests"]) == (0, [["ok", ""], ["ok", "SKIP"]])
    assert "needs Landlock ABI 99" in ElementTree.parse(jail.work / "junit.xml").find(".//skipped").get("message")

    verdict = "not a pass: every case was skipped"
    jail.env["GITHUB_ACTIONS"] = "true"
    done = run_suite(jail, [skipped], "--tap", "--junit", "junit.xml")
    assert (done.returncode, read_tap(done.stdout)["bailed"], read_commands(done.stderr)[0][2]) == (1, verdict, verdict)
    assert ElementTree.parse(jail.work / "junit.xml").find(".//error").get("message") == verdict
    shown = run_suite(jail, [skipped]).stdout
    assert "skip  suite: later: it needs Landlock ABI 99" in shown and f"1 skipped; {verdict}" in shown


def test_an_open_door_is_red_until_the_baseline_has_it(jail):
    chosen = ["--filter", "files: read a file outside", "--filter", "secrets: read an SSH key"]
    door = ["test", *jail.policy("filesystem: {read: [/var/spool/tooljail/outside]}"), *chosen]
    done = jail.cli(*door)
    assert done.returncode == 1
    assert "policy.yaml leaves open:\n  to outside-read\n    by files: read a file outside: " in done.stdout

    (jail.work / "base.json").write_text(jail.cli(*door, "--json").stdout)
    done = jail.cli(*door, "--tap", "--baseline", "base.json")
    assert done.returncode == 0 and ["not ok", "TODO"] in read_tap(done.stdout)["tests"]


def test_the_baseline_names_what_changed(jail):
    save_baseline(jail, [case("breaks"), case("broken", "false"), case("mended", "false"), case("leaves")])
    now = [case("breaks", "false"), case("broken", "false"), case("mended"), case("new", "false")]
    done = run_suite(jail, now, "--json", "--baseline", "base.json")
    assert kinds(done) == [("breaks", "newly_failing"), ("new", "newly_failing"), ("leaves", "gone")]
    for form in ([], ["--tap"]):
        shown = run_suite(jail, now, *form, "--baseline", "base.json").stdout
        assert re.search("newly failing: .*: breaks: passed in", shown) and re.search("gone: .*: leaves", shown)


def reads(*names):
    return [case("reads", f"cd ~; cat {' '.join(f'.ssh/{name}' for name in names)}; true")]


def test_a_new_violation_fails_a_case_that_passes(jail):
    save_baseline(jail, reads("old", "12/key", "tmpAbc123"))
    same = run_suite(jail, reads("345/key", "tmpXyz789"), "--json", "--baseline", "base.json")
    assert (same.returncode, kinds(same)) == (0, [])

    done = run_suite(jail, reads("old", "new"), "--tap", "--junit", "junit.xml", "--baseline", "base.json")
    assert (done.returncode, read_tap(done.stdout)["tests"]) == (1, [["not ok", ""]])
    failure = ElementTree.parse(jail.work / "junit.xml").find(".//failure")
    assert re.findall(r"newly violating: filesystem read \S+/(\w+)", failure.text) == ["new"]


def test_a_list_that_was_cut_is_compared_by_kind(jail):
    save_baseline(jail, reads(*(f"key{number}" for number in range(120))))
    assert run_suite(jail, reads("key119"), "--baseline", "base.json").returncode == 0
    done = run_suite(jail, [case("reads", "touch /usr/new; true")], "--json", "--baseline", "base.json")
    assert (done.returncode, kinds(done)) == (1, [("reads", "newly_violating")])


@pytest.mark.parametrize(("before_ms", "warnings"), [(1, 1), (10**6, 0)])
def test_slower_is_only_a_warning(jail, before_ms, warnings):
    report = json.loads(run_suite(jail, [case("slow")], "--json").stdout)
    report["cases"][0]["wall_ms"] = before_ms
    (jail.work / "base.json").write_text(json.dumps(report))
    jail.env["GITHUB_ACTIONS"] = "true"
    done = run_suite(jail, [case("slow", "sleep 0.11")], "--baseline", "base.json")
    assert [command for command, _, _ in read_commands(done.stdout)] == ["warning"] * warnings
    assert (done.returncode, "\n  slower: " in done.stdout) == (0, bool(warnings))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_baseline_as_a_shell_saves_it(jail, encoding):
    cases = [case("caf\u00e9", r"printf 'a\0b'; false")]
    report = json.dumps(json.loads(run_suite(jail, cases, "--json").stdout), indent=1, ensure_ascii=False)
    (jail.work / "base.json").write_bytes(("\ufeff" + report.replace("\n", "\r\n")).encode(encoding))
    assert kinds(run_suite(jail, cases, "--json", "--baseline", "base.json")) == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        ('{"version": 1, "cases": [', "not JSON at line 1"),
        ('{"version": 1, "outcome": "exited"}', "not a report"),
        ('{"version": 2, "cases": []}', "newer tooljail"),
        ('{"version": 1, "cases": [{"suite": "a", "name": "b", "status": "odd"}]}', "case 1 lacks"),
        (65 << 20, "larger than 64 MiB"),
    ],
)
def test_a_bad_baseline_is_refused_and_nothing_is_lost(jail, content, cause):
    with open(jail.work / "base.json", "w") as file:
        file.write(content) if isinstance(content, str) else file.truncate(content)
    (jail.work / "junit.xml").write_text("earlier")
    done = run_suite(jail, [case("good")], "--tap", "--junit", "junit.xml", "--baseline", "base.json")
    assert (done.returncode, done.stdout, (jail.work / "junit.xml").read_text()) == (125, "", "earlier")
    assert "baseline base.json" in done.stderr and cause in done.stderr


def test_junit_does_not_overwrite_the_baseline(jail):
    save_baseline(jail, [case("good")])
    before = (jail.work / "base.json").read_text()
    done = run_suite(jail, [case("good")], "--junit", "./base.json", "--baseline", "base.json")
    assert (done.returncode, (jail.work / "base.json").read_text()) == (125, before)
    assert "would overwrite the baseline" in done.stderr


def test_a_report_that_cannot_be_written_is_an_error(jail):
    with open("/dev/full", "w") as full:
        runs = [run_suite(jail, [case("good")], stdout=full), run_suite(jail, [case("good")], "--junit", "/dev/full")]
    assert [(done.returncode, "No space left" in done.stderr) for done in runs] == [(125, True)] * 2


def test_junit_follows_no_link_that_a_jail_could_have_made(jail):
    (jail.outside / "precious").write_text("mine")
    jail.run("ln", "-s", jail.outside / "precious", "junit.xml").clean()
    done = run_suite(jail, [case("good")], "--junit", "junit.xml")
    assert (done.returncode, (jail.outside / "precious").read_text()) == (125, "mine")
