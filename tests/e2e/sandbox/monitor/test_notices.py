"""Notices reach every reader of a result, and a long call's violations print as they happen."""

import json
import os
import sqlite3
import subprocess
import sys

import jsonschema
import pytest
from harness import PROJECT, TIMEOUT, wait_for
from homes import installation, on_path, put, said
from node import node
from serving import replayed, sh
from terminal import Terminal
from verbs import AWAIT_GO

LEAVES = "echo x > /tmp/left"
PYTHON = PROJECT / "tools/clients/python"
JAVASCRIPT = PROJECT / "tools/clients/javascript"


def test_a_notice_is_printed_logged_and_in_the_result(jail, verb):
    log, saved = jail.outside / "log", jail.outside / "result"
    done = jail.cli(verb, "--log", log, "--result", saved, "--", "sh", "-c", "touch /tmp/\"$(printf '\\033[2J')\"")
    (notice,) = json.loads(saved.read_text())["notices"]
    assert done.stderr == "tooljail: note: " + notice["message"].replace("\x1b", "\\x1b") + "\n"
    (event,) = (event for event in map(json.loads, log.read_text().splitlines()) if event["type"] == "notice")
    assert notice.items() <= event.items()
    assert jail.cli(verb, "-q", "--", "sh", "-c", LEAVES).stderr == ""


def test_the_event_of_a_held_change_keeps_the_calls_id(jail):
    put(jail.work / ".vscode/settings.json")
    result = jail.sh("echo x > .vscode/settings.json", options=["--log", jail.outside / "log"])
    events = list(map(json.loads, (jail.outside / "log").read_text().splitlines()))
    assert {event["id"] for event in events} == {result["id"]}
    assert [event["change"] for event in events if event["type"] == "notice"] == [result["notices"][0]["id"]]


def test_the_service_stores_notices_and_opens_a_result_without(jail, service):
    client = service.start()
    result = client.run(**sh(LEAVES, key="k"))
    schema = client.ask("describe")["schemas"]["result"]
    jsonschema.validate(result, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**result, "notices": [{"kind": "files_left"}]}, schema)
    (record,) = service.log()
    assert record["result"]["notices"] == result["notices"] != [] and record["events"] == []
    heading, row = jail.cli("log", "--state", service.state).stdout.splitlines()
    assert row[heading.index("NOTICES") :].split()[0] == "1"
    service.stop()
    with sqlite3.connect(service.state / "calls.db") as database:
        database.execute("UPDATE calls SET result = json_remove(result, '$.notices')")
    database.close()
    assert service.start().run(**sh(LEAVES, key="k")) == replayed({**result, "notices": []})


def test_an_interrupted_call_keeps_the_notices_that_it_had(jail, service):
    jail.env["UNSEEN"] = "1"
    client = service.start()
    client.send("run", **sh(f"touch began$UNSEEN; {AWAIT_GO}", key="k"))
    wait_for(lambda: any(record["events"] for record in service.log()), "the notice")
    service.kill()
    (notice,) = service.start().ask("get", key="k")["result"]["notices"]
    assert sorted(notice) == ["kind", "message", "paths"] and "UNSEEN" in notice["message"]


def test_a_models_summary_has_the_notices_and_is_the_same_each_time(jail):
    script = "touch '/tmp/a\nb'; sleep 60 & until grep -q sleep /proc/$!/comm; do :; done"
    results = [jail.sh(script), jail.sh(script)]
    source = "const { summary } = await import(module); return results.map(summary);"
    first, second, old = node(
        source,
        module=JAVASCRIPT / "summary.js",
        results=[*results, {key: value for key, value in results[0].items() if key != "notices"}],
    )
    assert (first, old) == (second, "") and "left/DAY/ID" in first
    assert [line.split(":")[0] for line in first.splitlines()] == [
        "[tooljail] note (processes_killed)",
        "[tooljail] note (files_left)",
    ]


def test_mcp_tells_the_model(jail):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    call = {"name": "run_command", "arguments": {"command": "touch '/tmp/a\nb'"}}
    server = jail.start("mcp", stdin=subprocess.PIPE)
    for number, (method, params) in enumerate([("initialize", hello), ("tools/call", call)]):
        print(
            json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}),
            file=server.stdin,
            flush=True,
        )
        reply = json.loads(server.stdout.readline())
    note = reply["result"]["content"][-1]["text"].splitlines()[1]
    assert note.startswith("Note (files_left): '/tmp/a\\x0ab does not outlast the call")
    server.communicate(timeout=TIMEOUT)


def client_command(language, argv):
    if language == "python":
        source = f"import sys; sys.path[:0] = [{str(PYTHON)!r}]; import json, tooljail"
        return [sys.executable, "-B", "-c", f"{source}; print(json.dumps(tooljail.Client().run({argv!r})))"]
    source = f"import {{ Client }} from '{JAVASCRIPT}/index.js';"
    return [
        "node",
        "--input-type=module",
        "-e",
        f"{source} console.log(JSON.stringify(await new Client().run({json.dumps(argv)})))",
    ]


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_a_client_sends_the_environment_that_call_sends(jail, service, language):
    service.start()
    tap, sent = jail.base / "tap", jail.base / "sent"
    jail.spawn("socat", "-r", sent, f"UNIX-LISTEN:{tap},fork", f"UNIX-CONNECT:{service.socket}")
    wait_for(tap.exists, "the tap")
    on_path(jail, installation(jail.outside / "venv").parent)
    policy = json.loads(jail.cli("check", "--json", "default").stdout)
    names = policy["env"]["pass"] + policy["inherit"]["paths"] + policy["inherit"]["variables"]
    jail.env.update({name.replace("*", "X"): "" for name in names}, LANG="C.UTF-8", TOOLJAIL_SOCKET=str(tap))
    jail.env.update(
        OTHER="HUSH",
        USED="HUSH",
        NODE_AUTH_TOKEN="HUSH",
        npm_config__authToken="HUSH",
        CFLAGS="-O2 -DAPI_KEY=HUSH",
        PIP_INDEX_URL="https://me:HUSH@index.test/simple",
        UV_X="ghp_HUSH" + "a" * 16,
        MAVEN_OPTS="--password HUSH",
        CARGO_X="https://a.test/?token=HUSH",
        PYTHONPATH="/a/lib:/b",
        GIT_AUTHOR_NAME="Ada",
        UV_Y="https://a:HUSH/x@b.test",
    )
    argv = ["sh", "-c", "tool; echo $USED$GIT_AUTHOR_NAME $PIP_INDEX_URL"]
    result = json.loads(subprocess.check_output(client_command(language, argv), env=jail.env, timeout=TIMEOUT))
    assert result["stdout"]["text"] == "installed\nAda https://index.test/simple\n"
    assert "USED" in said(result, "not_visible")[0]
    jail.cli("call", "--", *argv)
    clients, calls = (json.loads(line)["params"]["caller_env"] for line in sent.read_text().splitlines())
    assert "HUSH" not in json.dumps(clients)
    # Where `call` cuts a credential out of these, a client leaves the variable out.
    assert clients == {name: value for name, value in calls.items() if name not in ("CARGO_X", "UV_Y", "CFLAGS")}


def test_a_flow_shows_notices_and_replays_under_another_path(jail):
    flow = [jail.program.with_name("tooljail-flow")]
    program = client_command("python", ["sh", "-c", LEAVES])
    jail.program = flow[0]
    assert jail.cli("run", "--id", "r", "--", *program).returncode == 0
    assert "/tmp/left does not outlast the call" in jail.cli("show", "r").stdout
    jail.env["CFLAGS"] = "-O1"
    on_path(jail, jail.outside)
    replayed = jail.cli("replay", "r")
    assert replayed.returncode == 0, replayed.stderr


def test_a_failed_case_of_a_suite_shows_its_notices(jail):
    suite = put(jail.outside / "suite.yaml", f"cases: [{{name: a, run: [sh, -c, '{LEAVES}; exit 3']}}]")
    done = jail.cli("test", suite)
    assert done.returncode == 1 and "/tmp/left does not outlast the call" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("options", [[], ["--result", "../outside/result"]])
@pytest.mark.parametrize("talk", ["", "printf 'b\\na'; "])
def test_a_violation_prints_once_between_lines_while_the_call_runs(jail, verb, talk, options):
    """The talking tool is never at the start of a line."""
    script = f"""printf a; cat ~/.ssh/one 2> /dev/null; {"" if talk else "echo b"}
        until [ -e go ]; do {talk}sleep 0.02; done; {"echo b" if talk else ""}
        cat ~/.ssh/two 2> /dev/null"""
    call = jail.start(verb, *options, "--", "sh", "-c", script, stderr=subprocess.STDOUT)
    lines = []
    while not lines or lines[-1] == "ab\n":
        lines.append(call.stdout.readline())
    assert lines[-1].startswith(f"tooljail: refused read {jail.home}/.ssh/one by")
    put(jail.work / "go")
    (last,) = (line for line in call.stdout.readlines() if line != "ab\n")
    assert last.startswith(f"tooljail: refused read {jail.home}/.ssh/two by")


def test_a_violation_waits_for_the_end_of_a_line_and_quiet_prints_none(jail, verb):
    script = "printf a >&2; cat ~/.ssh/key 2> /dev/null; sleep 1; echo b >&2"
    calls = [jail.start(verb, *options, "--", "sh", "-c", script) for options in ([], ["-q"])]
    loud, quiet = (call.communicate(timeout=TIMEOUT)[1] for call in calls)
    assert loud.startswith("ab\ntooljail: refused read") and (loud.count("\n"), quiet) == (2, "ab\n")


def test_a_violation_prints_on_a_terminal(jail):
    terminal = Terminal(jail, "sh", "-c", f"cat ~/.ssh/key 2> /dev/null; {AWAIT_GO}; echo end")
    assert terminal.expect("\r\n").startswith("tooljail: refused read")
    put(jail.work / "go")
    assert terminal.expect("end") == "" and terminal.runner.wait(TIMEOUT) == 0
    os.close(terminal.master)
    os.close(terminal.slave)
