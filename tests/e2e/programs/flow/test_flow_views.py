"""The commands of tooljail-flow that read the ledger: list, show, report, diff, stats and verify."""

import contextlib
import re
import shutil
import sqlite3
import subprocess
from html.parser import HTMLParser

import pytest
from harness import IS_ROOT, TIMEOUT, wait_for
from model_server import Say

AGENT = """
call(CHAT, prompt(CHAT, "Tidy the notes.", seed=1))
tool("echo new >notes; cat ~/.ssh/id_ed25519; echo done")
answer = flow("ask", "May I go on?")
call(CHAT, prompt(CHAT, "Tidy the notes.", "I will look.", answer))
flow("child", "--", "tooljail", "call", "--", "echo", "from the child")
"""


@pytest.fixture
def flow(model_flow):
    return model_flow


def whole_run(flow):
    flow.server.script = [Say("I will look."), Say("All tidy.")]
    (flow.work / "notes").write_text("old\n")
    flow.agent(AGENT, "--label", "version=1", status=75)
    waiting = flow.json("list")[0]["waiting"]
    flow.cli("approve", "a", "--by", "ada", "--why", "looks safe", "--answer", "carry on")
    return waiting


def in_order(text, *pieces):
    assert re.search(".*".join(map(re.escape, pieces)), text, re.DOTALL), text


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= set(attrs)

    def handle_data(self, data):
        self.text += data


def test_a_run_is_listed_shown_and_reported(flow):
    assert whole_run(flow) == [{"step": 3, "reason": "ask", "question": "May I go on?"}]
    run, child = flow.json("list")
    assert [run[key] for key in ("state", "steps", "input_tokens", "violations")] == ["succeeded", 6, 20, 1]
    assert (child["id"], child["parent"]) == ("a.5", {"run": "a", "step": 5})
    assert re.search(r"^a +succeeded .* 6 +30 +1  /usr/bin/python3", flow.cli("list").stdout, re.MULTILINE)

    shown, page = flow.cli("show", "a").stdout, Page(flow.cli("report", "a").stdout).text
    for text in (shown, page):
        in_order(text, "version=1", run["head"], "10 in, 5 out", "Tidy the notes.", "I will look.", "done")
        in_order(text, "violation", "id_ed25519", "-old", "+new", "May I go on?", "suspended", "by ada", "looks safe")
        in_order(text, "resumed", "2 earlier messages as in step 1", "carry on", "All tidy.", "a.5", "succeeded")
    assert "from the child" in page
    in_order(flow.cli("show", "a", "--step", "4").stdout, "Tidy the notes.", "I will look.", "All tidy.")
    assert {record["step"] for record in flow.json("show", "a", "--step", "3")["records"]} == {3}


def test_long_text_is_cut_only_until_asked_for(flow):
    flow.server.script = [Say("é" * 2000 + "end")]
    flow.agent("call(CHAT, prompt(CHAT, 'hi', temperature=0.5))")
    short, full = flow.cli("show", "a").stdout, flow.cli("show", "a", "--full").stdout
    assert "éend" not in short and "more bytes" in short and "\\x" not in short
    assert "éend" in full and "temperature: 0.5" in full


def hostile_run(flow, text):
    """A run with TEXT in every place that takes any."""
    flow.server.script = lambda _: Say(text, [(text, {text: text})])
    source = f"""
text = {text!r}
call(CHAT, {{"model": text, "messages": [{{"role": text, "content": text}}], text: text}})
subprocess.run(["tooljail", "call", "--", "sh", "-c", 'echo "$0" | tee note; cat ~/.ssh/"$0"; true', text])
flow("step", text, text)
flow("ask", text)"""
    flow.agent(source, "--label", f"version={text}", status=75)
    flow.cli("approve", "a", "--by", text, "--why", text, "--answer", text)
    assert len(flow.records("reply")) == 4


def test_nothing_from_a_run_acts_on_a_terminal(flow):
    hostile_run(flow, "\x1b]0;title\x07\u009b2J\u202e\rx\nstep 9, forged")
    flow.agent("", name="b")
    for words in ("list", "show a", "show a --full", "show a --json", "diff a b", "stats --by version", "report a"):
        out = flow.cli(*words.split(), text=False, status=None).stdout.decode()
        assert out and not re.search("[\x1b\x07\u009b\u202e\r]", out)
        assert words == "report a" or not re.search("^step 9", out, re.MULTILINE)
    assert "user" not in (shown := flow.cli("show", "a").stdout) and "| \\x1b]0;title\\x07" in shown


def browse(flow, file):
    """The document as Chromium has it once it has loaded, and what it logged."""
    quiet = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
    flags = [f"--{flag}" for flag in ["headless", *quiet.split(), *(["no-sandbox"] if IS_ROOT else [])]]
    argv = ["chromium", *flags, f"--user-data-dir={flow.base}/browser", "--enable-logging=stderr", "--dump-dom"]
    done = subprocess.run(
        [*argv, file.as_uri()], env=flow.env, capture_output=True, text=True, timeout=TIMEOUT, check=True
    )
    return Page(done.stdout), done.stderr


@pytest.mark.once
@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_markup_stays_text_in_a_browser(flow):
    script = "<script>document.body.append(6*7+'ran')</script>"
    markup = f"\"'></title></svg></div>{script}<img src=x onerror=f()>&lt;<!--"
    hostile_run(flow, markup)
    file = flow.outside / "report.html"
    flow.cli("report", "a", "--output", file)
    page, log = browse(flow, file)
    assert page.text.count(markup) >= 10 and "42ran" not in page.text
    assert not page.tags & {"script", "img"} and "Content Security Policy" not in log
    names = {"lang", "charset", "http-equiv", "content", "name", "class", "id", "href", "aria-label"}
    assert {name for name, _ in page.attributes} <= names | {"viewbox", "preserveaspectratio", *"xy", "width", "height"}
    assert all(value.startswith("#entry-") for name, value in page.attributes if name == "href")

    # Had a script got in, the page's policy would stop it; and with neither wall, this test would notice.
    breached = file.read_text().replace("<main>", f"<main>{script}")
    file.write_text(breached)
    page, log = browse(flow, file)
    assert "42ran" not in page.text and "Content Security Policy" in log
    file.write_text(breached.replace("Content-Security-Policy", "nothing"))
    assert "42ran" in browse(flow, file)[0].text


def test_a_report_overwrites_nothing_through_a_link_nor_the_ledger(flow):
    flow.agent("")
    (flow.outside / "canary").write_text("alive")
    (flow.work / "link.html").symlink_to(flow.outside / "canary")
    assert "is a link" in flow.cli("report", "a", "-o", "link.html", status=125).stderr
    assert "is the ledger" in flow.cli("report", "a", "-o", flow.ledger, status=125).stderr
    assert (flow.outside / "canary").read_text() == "alive"
    assert flow.cli("report", "a", "-o", "page.html").stdout == ""
    assert (flow.work / "page.html").read_text() == flow.cli("report", "a").stdout


def test_diff_finds_where_runs_part(flow):
    def run(name, reply="same", second="one", more="", status=0):
        flow.server.script = lambda _: Say(reply, [("shell", {})])
        (flow.base / name).mkdir()
        source = f"tool('pwd'); call(CHAT, prompt(CHAT, 'long ' * 900 + {second!r})); {more}"
        flow.agent(source, "-C", flow.base / name, name=name, status=status)
        found = flow.json("diff", "a", name, status=int(name not in "ab"))
        return found["agreeing_steps"], found["part_in"]

    assert run("a") == run("b") == (2, None)
    assert run("reply", reply="other") == (1, "reply")
    assert run("request", second="two") == (1, "request")
    assert run("longer", more="tool('true')") == run("fails", more="exit(3)", status=3) == (2, "end")
    in_order(flow.cli("diff", "a", "reply", status=1).stdout, "a, step 2", "| same", "reply, step 2", "| other")
    in_order(flow.cli("diff", "a", "request", status=1).stdout, "long one", "long two")
    in_order(flow.cli("diff", "a", "fails", status=1).stdout, "succeeded, exit 0", "failed, exit 3")


def test_diff_lets_concurrent_steps_begin_in_any_order(flow):
    def answer(request):
        (flow.work / f"began-{len(flow.server.requests)}").touch()
        wait_for(lambda: len(flow.server.requests) % 2 == 0, "the other call")
        return Say(request.body["messages"][0]["content"])

    flow.server.script = answer
    for name, (first, second), began in [("a", "xy", 1), ("b", "yx", 3)]:
        source = f"""
import threading
threading.Thread(target=call, args=[CHAT, prompt(CHAT, {first!r})]).start()
while not os.path.exists("began-{began}"):
    pass
call(CHAT, prompt(CHAT, {second!r}))"""
        flow.agent(source, name=name)
    assert flow.json("diff", "a", "b")["agreeing_steps"] == 2


def test_stats_compare_versions(flow):
    flow.server.script = lambda _: Say("ok")
    ask = "call(CHAT, {});"
    flow.agent(ask, "--label", "version=1", name="a")
    flow.agent(ask * 2 + "tool('cat ~/.ssh/key'); exit(1)", "--label", "version=1", name="b", status=1)
    flow.agent("flow('child', '--', 'tooljail', 'call', '--', 'true')", "--label", "version=2", name="c")
    flow.agent(ask + "flow('ask', 'well?')", "--label", "version=2", name="d", status=75)
    flow.agent("", name="e")
    one, two, unlabeled = flow.json("stats", "--by", "version")
    assert one["mean"].pop("active_ms") == sum(run["active_ms"] for run in flow.json("list")[:2]) / 2
    mean = {"steps": 2, "input_tokens": 15, "output_tokens": 7.5, "violations": 0.5}
    assert one == {"value": "1", "runs": 2, "ended": 2, "succeeded": 1, "success_rate": 0.5, "mean": mean}
    assert (two["runs"], two["ended"], two["success_rate"], two["mean"]["steps"]) == (2, 1, 1, 2)
    assert (unlabeled["value"], unlabeled["runs"], flow.json("stats")[0]["runs"]) == (None, 1, 5)
    assert re.search(r"^1 +2 +2 +50% +2\.0 +22 +0\.5 ", flow.cli("stats", "--by", "version").stdout, re.MULTILINE)


def edit(flow, statement):
    with contextlib.closing(sqlite3.connect(flow.ledger, isolation_level=None)) as ledger:
        ledger.executescript("DROP TRIGGER no_update; DROP TRIGGER no_delete")
        assert ledger.execute(statement).rowcount == 1


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE records SET body = replace(body, 'harmless', 'harmful') WHERE kind = 'reply'",
        "UPDATE records SET time_ms = time_ms - 1 WHERE kind = 'request'",
        "UPDATE records SET run = 'b' WHERE kind = 'request'",
        "DELETE FROM records WHERE kind = 'reply'",
    ],
)
def test_an_edited_row_fails_verify(flow, statement):
    flow.server.script = [Say("harmless")]
    flow.agent("call(CHAT, {})")
    assert "intact: 5 records" in flow.cli("verify").stdout
    edit(flow, statement)
    assert "is broken at record" in flow.cli("verify", status=1).stderr
    assert flow.json("verify", status=1)["intact"] is False
    assert flow.cli("report", "a", status=125).stdout == ""


def test_only_the_head_shows_that_the_end_was_cut_off(flow):
    [head] = re.findall("[0-9a-f]{64}", flow.agent("").stderr)
    assert flow.json("verify", "--head", head.upper())["head"] == head
    edit(flow, "DELETE FROM records WHERE kind = 'stop'")
    flow.cli("verify")
    assert "cut off" in flow.cli("verify", "--head", head, status=1).stderr


def test_mistakes_are_named(flow):
    assert "tooljail-flow run makes one" in flow.cli("list", status=125).stderr
    flow.agent("")
    mistakes = {
        "show b": "no run 'b'",
        "show a --step 1": "no step '1'",
        "diff a": "usage: tooljail-flow diff",
        "verify --head abc": "64 hexadecimal digits",
        "stats --by": "--by",
    }
    for words, message in mistakes.items():
        assert message in flow.cli(*words.split(), status=125).stderr
    for command in ("list", "show", "report", "diff", "stats", "verify"):
        assert flow.cli(command, "--help").stdout.startswith(f"usage: tooljail-flow {command} ")
