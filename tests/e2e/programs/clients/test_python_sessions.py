"""The Python library in sessions, its summary for a model, and the private service of its adapters."""

import json
import os
import signal
from pathlib import Path

import pytest
from harness import PROJECT, TIMEOUT, wait_for
from node import node
from python_sdks import private_log, python, start_python

pytestmark = pytest.mark.once

CLIENTS = {
    "blocking": "import tooljail; client = tooljail.Client(socket)",
    "asyncio": """
import tooljail
class Awaited:
    def __getattr__(self, name):
        return lambda *words, **named: asyncio.run(getattr(tooljail.AsyncClient(socket), name)(*words, **named))
client = Awaited()""",
}
ADAPTER = """
from tooljail.adapter import AdapterSession, Service

def adapter(policy=None, workdir=None, session=None):
    return AdapterSession(Service(None, policy, workdir, {}), session, {"by": "test"})

def sh(session, script):
    return session.service.client.request("run", session.run_params(["sh", "-c", script]))
"""


@pytest.mark.parametrize("kind", CLIENTS)
def test_a_terminal_a_server_and_files_in_a_session(service, kind):
    service.start()
    source = """
import urllib.request
def read_until(call, wanted):
    text, offset = "", 0
    while wanted not in text:
        piece = client.read_output(id=call, offset=offset, wait_ms=60_000)
        text, offset = text + piece["text"], piece["next_offset"]
        assert wanted in text or not piece["done"], text

opened = client.session_open(fresh_workdir=True, env={"WORD": "all"})
name, shell = opened["name"], "echo $WORD; read line; stty size; echo got $line; exec sleep 600"
assert [each["id"] for each in client.session_list()] == [opened["id"]] and opened["created"]
call = client.run(["sh", "-c", shell], session=name, tty={"rows": 5, "columns": 6}, background=True)["id"]
read_until(call, "all")
client.resize(7, 8, id=call)
client.write_stdin("typed\\n", id=call)
read_until(call, "7 8\\r\\ngot typed")
client.signal("SIGUSR1", id=call)
tell(client.wait(id=call)["result"]["signal"])

client.put_file("/tmp/site/page", "hello", session=name)
client.put_file("/tmp/site/page", "p!", offset=3, session=name, session_id=opened["id"])
tell([[each["name"], each["type"], each["size"]] for each in client.list_files("/tmp/site", session=name)])
server = client.run(["python3", "-um", "http.server", "8000"], cwd="/tmp/site", session=name, background=True)
read_until(server["id"], "Serving")
tell(urllib.request.urlopen("http://{host}:{host_port}/page".format(**client.publish(name, 8000))).read().decode())
try:
    client.list_files("missing", session=name)
except tooljail.TransferError as error:
    tell(error.result["file_error"])
assert client.session_close(name, remove_workdir=True)["id"] == opened["id"] and not client.session_list()
"""
    told = python(service.jail, CLIENTS[kind] + source, socket=service.socket)
    assert told == [signal.SIGUSR1, [["page", "file", 5]], "help!", "ENOENT"] and not os.listdir(service.root)


def test_files_and_input_move_in_parts(service):
    service.start()
    source = """
data = os.urandom(12 << 20)
client.put_file("large", data)
assert open("large", "rb").read() == client.get_file("large") == data
tooljail.parts.FILE_PART_BYTES, data = 250_000, data[:600_000]  # The real size has been shown to fit.
assert client.get_file("large", offset=5, length=len(data) - 9) == data[5:-4]
call = client.run(["cmp", "-n", "600000", "-", "large"], open_stdin=True, background=True, session="s")["id"]
client.write_stdin(data, id=call, eof=True)
tell(client.wait(id=call)["result"]["exit_status"])
try:
    client.put_file("held", data, policy="review")
except tooljail.TransferError as error:
    tell(str(error))
"""
    status, refusal = python(service.jail, CLIENTS["blocking"] + source, socket=service.socket)
    assert status == 0 and "in a session" in refusal and os.listdir(service.root) == ["large"]


def test_under_a_flow_the_shell_needs_no_option_and_a_file_is_the_step_that_it_was(flow):
    program = """
        from types import SimpleNamespace as Plain
        import asyncio
        shapes = ["ShellCallOutcome", "ShellCommandOutput", "ShellCommandRequest", "ShellResult"]
        sys.modules["agents"] = Plain(**dict.fromkeys(shapes, lambda *fields: fields))
        from tooljail.openai_agents import JailShell
        action = Plain(commands=["printf made | tee f"], timeout_ms=None, max_output_length=None)
        with JailShell() as shell:
            print(asyncio.run(shell(Plain(data=Plain(action=action))))[0][0][0])
        if os.path.exists(os.environ["OUT"] + "/upgraded"):
            print(client.get_file("f").decode())
        else:
            client.request("get_file", {"path": "f"})  # as 0.1.0 sent it
    """
    assert flow.run(flow.python(program)).stdout == "made\n"
    (flow.outside / "upgraded").touch()
    assert flow.cli("replay", "r").stdout == "made\nmade\n"


def test_both_libraries_tell_a_model_the_same(jail):
    def notice(kind, message):
        return {"kind": kind, "paths": [], "message": message}

    plain = dict(jail.sh("true"))
    refused = jail.sh("for n in 1 2 3 4 5 6 7; do cat ~/.ssh/$n; done; touch /tmp/left; seq 99999")
    odd = ["x" * 199 + "😀", "😀" * 101, 'a"\\\n\x1b\x7f\u2028é', "é01JFX3AAAAAAAAAAAAAAAAAAAA /left/2026-01-05/ " * 30]
    violation = refused["violations"][0]
    outcomes = "violation canceled interrupted needs_approval exec_failed setup_failed new_one".split()
    results = [
        plain,
        refused,
        jail.sh("kill -9 $$"),
        jail.sh("sleep 600", options=["--timeout", "10ms"]),
        jail.sh("touch made", options=["-p", "review"]),
        {name: value for name, value in plain.items() if name != "notices"},
        plain | {"violations": [violation | {"target": text} for text in odd], "violations_dropped": 3},
        plain | {"notices": [notice(kind, text) for text in odd for kind in ("held", "not_visible")]},
        plain | {"notices": [notice("files_left", odd[-1])]},
        *(plain | {"outcome": outcome, "error": error} for outcome in outcomes for error in (None, odd[2])),
    ]
    (jail.outside / "results").write_text(json.dumps(results))
    in_python = """
        from tooljail import stream_text, summary
        results = json.load(open(path))
        tell([*map(summary, results), *(stream_text(results[1]["stdout"], most) for most in (None, 0, 7))])
    """
    in_javascript = """
        const { streamText, summary } = await import("./summary.js");
        const results = JSON.parse((await import("node:fs")).readFileSync(path));
        const cut = [Infinity, 0, 7].map((most) => streamText(results[1].stdout, most));
        return [...results.map((each) => summary(each)), ...cut];
    """
    (texts,) = python(jail, in_python, path=jail.outside / "results")
    assert texts == node(in_javascript, PROJECT / "tools/clients/javascript", path=jail.outside / "results")
    assert texts[0] == "" and "refused 2 more" in texts[1] and "/left/DAY/" in texts[1] and "the middle" in texts[-3]


def test_a_private_service_takes_a_policy_file_and_keeps_its_state(jail):
    (jail.work / "policy.yaml").write_text("{workdir: {mode: staged}, env: {pass: [MY_TOKEN]}}")
    jail.env |= {"MY_TOKEN": "made-up", "OTHER_TOKEN": "canary"}
    source = """
first, second = adapter("policy.yaml"), adapter("readonly")
sh(first, "echo $MY_TOKEN $OTHER_TOKEN >/tmp/kept; cp /tmp/kept made; (: >policy.yaml); true")
tell(sh(first, "cat /tmp/kept")["stdout"]["text"])
tell(sh(second, f"cat /tmp/kept || touch other || ls {first.service.private.state}")["exit_status"])
"""
    seen, status = python(jail, ADAPTER + source)
    assert seen == (jail.work / "made").read_text() == "made-up\n" and status != 0
    assert (jail.work / "policy.yaml").read_text() and not (jail.work / "other").exists()
    assert [call["labels"] for call in private_log(jail, 1)] == [{"by": "test"}]
    assert list(jail.home.glob(".local/state/tooljail/adapters/python-0/left/**/kept"))


def test_work_that_is_held_when_the_program_ends_is_named(jail):
    program = start_python(jail, ADAPTER + 'kept = adapter("review")\nsh(kept, "touch held")')
    said = program.communicate(timeout=TIMEOUT)[1]
    state = jail.home / ".local/state/tooljail/adapters/python-0"
    assert said.endswith(f"is not in the workdir (pending); see tooljail changes --state {state}\n")
    assert said.split()[3] in jail.cli("changes", "--state", state).stdout and not os.listdir(jail.work)


def test_a_private_service_ends_with_a_program_that_is_killed_though_a_fork_lives_on(jail):
    source = """
session = adapter()
sh(session, "sleep 600 & until grep -qx sleep /proc/$!/comm; do :; done")
for lingers in (False, True):
    if not (child := os.fork()):
        sys.exit(lingers and sys.stdin.read() and 0)
    lingers or os.waitpid(child, 0)
assert sh(session, "pgrep -x sleep")["exit_status"] == 0
tell(session.service.private._process.pid)
sys.stdin.read()
"""

    def family(pid):
        children = [
            child for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()
        ]
        return [pid, *(each for child in children for each in family(child))]

    program = start_python(jail, ADAPTER + source)
    line = program.stdout.readline()
    assert line, program.stderr.read()
    started = family(json.loads(line))
    assert len(started) >= 4
    program.kill()
    wait_for(lambda: not any(Path(f"/proc/{pid}").exists() for pid in started), "the service and its jail to end")


def test_a_private_service_that_was_killed_starts_again_and_says_so(jail):
    source = """
session = adapter()
sh(session, "touch /tmp/lost")
session.service.private._process.kill()
session.service.private._process.wait()
tell(sh(session, "test -e /tmp/lost"))
session.service.private._process.kill()
session.service.private._process.wait()
assert session.close() is None
"""
    (result,) = python(jail, ADAPTER + source)
    assert result["exit_status"] == 1 and [notice["kind"] for notice in result["notices"]] == ["session_restarted"]


def test_what_keeps_a_private_service_from_starting_is_said(jail):
    (jail.work / "bad.yaml").write_text("workdir: {hyde: x}")
    source = """
from tooljail import StartError
def refusal(**options):
    try:
        adapter(**options)
    except (StartError, ValueError) as error:
        tell(str(error))
refusal(policy="bad.yaml")
refusal(workdir="missing")
os.chdir(os.environ["HOME"])
refusal()
os.environ["PATH"] = "/nowhere"
refusal(workdir=work)
os.environ["TOOLJAIL_SOCKET"] = "unused"
refusal(policy="bad.yaml")
"""
    said = python(jail, ADAPTER + source, work=jail.work)
    causes = ["hyde", "missing", "your home", "tooljail is not on PATH", "takes the name of a policy"]
    assert [cause in text for cause, text in zip(causes, said, strict=True)] == [True] * 5, said


def test_on_anothers_service_only_a_named_session_outlasts_the_program(service):
    client = service.start()
    service.jail.env["TOOLJAIL_SOCKET"] = str(service.socket)
    source = """
kept = [adapter(session=name) for name in (None, "ours", False)]
tell(["session" in sh(each, "true") for each in kept])
"""
    assert python(service.jail, ADAPTER + source) == [[True, True, False]]
    assert [each["name"] for each in client.ask("session_list")["sessions"]] == ["ours"]
    assert not (service.jail.home / ".local/state/tooljail/adapters").exists()
