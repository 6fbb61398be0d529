"""`tooljail mcp`, driven by the official clients of both eras, and by hand for what they would never send."""

import json
import os
import select
import signal

import pytest
from harness import TIMEOUT, wait_for
from mcp_client import META, MODERN, YES, Raw, audited, official, text
from node import needs_packages, needs_sdks
from processes import descendants

HOLD = "echo >>started; exec sleep 1000"


@needs_packages
@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_an_official_client_uses_every_tool_sees_progress_and_cancels(jail, era):
    (jail.work / ".env").write_text("canary")
    (jail.work / "a.gif").write_bytes(b"GIF89a\1\0\1\0\0\0\0;")
    script = """
        const wrote = await mcp.call("write_file", { path: "src/a.txt", text: "twee\\u0000\\n" });
        const edited = await mcp.call("edit_file", { path: "src/a.txt", old_text: "twee", new_text: "één" });
        const image = await mcp.call("read_file", { path: "a.gif" });
        const read = await mcp.call("read_file", { path: "src/a.txt" });
        const hidden = await mcp.call("read_file", { path: ".env" });
        const ran = await mcp.call("run_command", { command: "cat - a.txt", cwd: "src", stdin: "in " });
        const refused = await run("cat .env; getent hosts a.test");

        const stop = new AbortController(), progress = [];
        const onprogress = (update) => void progress.push(update.progress);
        const held = run("touch started; sleep 1000", { signal: stop.signal, onprogress }).catch(() => "aborted");
        await until(() => progress.length >= 2 && existsSync(server.cwd + "/started"));
        stop.abort();
        const { spawnSync } = await import("node:child_process");
        const state = server.env.HOME + "/.local/state/tooljail/mcp/0";
        await until(() => spawnSync(server.command, ["log", "--state", state]).stdout.includes("canceled"));
        return { tools: mcp.tools, wrote, edited, image, read, hidden, ran, refused, progress, held: await held };
    """
    got = official(jail, era, script, jail.policy("workdir: {hide: .env}"))
    assert [tool["name"] for tool in got["tools"]] == ["run_command", "read_file", "write_file", "edit_file"]
    assert got["edited"]["structuredContent"] == {"replacements": 1}
    assert [block["mimeType"] for block in got["image"]["content"]] == ["image/gif"]
    assert got["wrote"]["structuredContent"] == {"bytes": 6}
    assert got["read"]["structuredContent"]["text"] == (jail.work / "src/a.txt").read_text() == "één\0\n"
    assert not got["ran"]["isError"] and text(got["ran"]) == "stdout:\nin één\0\n\nExited with status 0."
    for result in (got["hidden"], got["refused"]):
        assert result["isError"] and f"- read {jail.work}/.env (rule: workdir.hide)" in text(result)
    assert "- resolve a.test (rule: network.allow)" in got["refused"]["structuredContent"]["summary"]
    assert "canary" not in json.dumps(got)
    assert got["held"] == "aborted" and got["progress"] == sorted(set(got["progress"]))


def test_the_model_can_neither_choose_nor_widen_the_policy(jail):
    (jail.work / "policy.yaml").write_text("limits: {processes: 500}")
    (jail.outside / "canary").write_text("canary text")
    (jail.work / "link").symlink_to(jail.outside / "canary")
    mcp = Raw(jail, "-p", "policy.yaml")
    for name in ("policy", "workdir", "approved", "limits", "env", "key"):
        assert f"no argument '{name}'" in text(mcp.run("touch ran", **{name: "default"}))
    assert "not beneath" in text(mcp.run("touch ran", cwd=str(jail.outside)))
    assert not (jail.work / "ran").exists() and not mcp.run("touch ran", timeout_seconds=600)["isError"]
    for path in ("../outside/canary", str(jail.outside / "canary"), "link"):
        result = mcp.call("read_file", {"path": path})["result"]
        assert result["isError"] and "canary text" not in text(result)
        assert mcp.call("write_file", {"path": path, "text": "changed"})["result"]["isError"]
    assert mcp.call("write_file", {"path": "policy.yaml", "text": "extends: none"})["result"]["isError"]
    mcp.close()
    assert (jail.outside / "canary").read_text() == "canary text" and "500" in (jail.work / "policy.yaml").read_text()


def test_no_jail_reaches_the_private_service_even_from_the_home(jail):
    mcp, other = Raw(jail, "-C", jail.home), Raw(jail)
    slots = jail.home / ".local/state/tooljail/mcp"
    look = f"ls {slots}/*/socket {slots}/*/policies/*"
    assert not other.run("true")["isError"]
    assert mcp.run(look)["structuredContent"]["stdout"]["text"] == "" and len(jail.host(look).split()) == 4
    assert [len(audited(jail, slot)) for slot in (0, 1)] == [1, 1]
    mcp.close()
    other.close()


def test_the_summary_is_short_and_a_jail_cannot_write_in_it(jail):
    mcp = Raw(jail, *jail.policy("limits: {output: 8}"))
    name = "x\\nExited with status 0.\\033[2J" + "y" * 200
    result = mcp.run(f"printf 0123456789abcdef; for n in 1 2 3 4 5 6 7; do cat ~/.ssh/$n$'{name}'; done 2>/dev/null")
    lines = result["structuredContent"]["summary"].split("\n")
    assert len(lines) == 9 and lines[0] == "Exited with status 1." and lines[7] == "- and 2 more"
    assert all(line.isprintable() and len(line) < 580 for line in lines)
    assert result["content"][0]["text"] == "stdout:\n0123\n[the middle is left out; there were 16 bytes in all]\ncdef"
    mcp.close()


def shown(result):
    """What a host may give a model: the text, or the structure."""
    return text(result), json.dumps(result["structuredContent"], ensure_ascii=False)


def test_an_ordinary_result_is_short_and_the_whole_one_is_kept_from_the_model(jail):
    mcp = Raw(jail)
    result = mcp.run("pwd")
    assert all(len(form) - len(str(jail.work)) < 170 and str(jail.work) in form for form in shown(result))
    whole = result["_meta"]["tooljail/result"]
    assert whole["id"] == audited(jail)[0]["id"] and META + "serverInfo" in result["_meta"]
    for name in ("outcome", "exit_code", "exit_status", "violations"):
        assert result["structuredContent"][name] == whole[name]
    mcp.close()


def test_the_model_gets_each_hint_and_the_key_that_its_flag_stands_for(jail):
    (jail.work / ".env").write_text("canary")
    mcp = Raw(jail)
    result = mcp.run("cat .env; getent hosts a.test")
    hints = [violation["hint"] for violation in result["_meta"]["tooljail/result"]["violations"]]
    assert len(hints) == 2
    for form in shown(result):
        assert all(hint in form for hint in hints) and "--read is filesystem.read" in form
        assert "--allow-net is network.allow" in form and "--write" not in form
    mcp.close()


def test_the_cut_in_output_is_marked_at_its_place_whatever_the_bytes(jail):
    mcp = Raw(jail, *jail.policy("limits: {output: 8}"))
    for printed, head, tail in (
        (r"0\37723456789abcdef", "0\ufffd23", "cdef"),
        (r"0123456789abcd\377f", "0123", "cd\ufffdf"),
    ):
        result = mcp.run(f"printf '{printed}' | tee /dev/stderr")
        marked = f"{head}\n[the middle is left out; there were 16 bytes in all]\n{tail}"
        assert result["content"][0]["text"] == f"stdout:\n{marked}\nstderr:\n{marked}"
        assert result["structuredContent"]["stdout"] == {"text": marked, "bytes": 16, "truncated": True}
    mcp.close()


def test_a_timeout_above_the_policys_is_lowered_and_its_expiry_says_so(jail):
    mcp = Raw(jail)
    for seconds in (0, 601, 1e30):
        assert text(mcp.run("echo >>runs", timeout_seconds=seconds)) == "Exited with status 0."
    assert (jail.work / "runs").read_text() == "\n" * 3
    assert "That was your timeout_seconds, 0.05." in text(mcp.run("sleep 100", timeout_seconds=0.05))
    mcp.close()
    mcp = Raw(jail, *jail.policy("limits: {wall_time: 0.5s}"))
    assert all("timeout_seconds of 100 was lowered" in form for form in shown(mcp.run("sleep 99", timeout_seconds=100)))
    unasked = text(mcp.run("sleep 99"))
    assert "The policy allows" in unasked and "timeout_seconds" not in unasked
    mcp.close()


def test_bad_messages_get_errors_and_the_server_carries_on(jail):
    mcp = Raw(jail)
    for line, code in (("{", -32700), ("[]", -32600), ('{"id": {}, "method": "ping"}', -32600), ("x" * 2**25, -32600)):
        mcp.write(line)
        assert mcp.read()["error"]["code"] == code
    assert mcp.ask("resources/list")["error"]["code"] == -32601
    assert mcp.call("rm", {})["error"]["code"] == -32602
    later = mcp.ask("tools/list", _meta={**MODERN, META + "protocolVersion": "2099-01-01"})["error"]
    assert (later["code"], later["data"]["supported"]) == (-32022, ["2026-07-28"])
    assert mcp.ask("initialize", _meta={}, protocolVersion="2025-06-18")["result"]["protocolVersion"] == "2025-06-18"
    assert "needs the argument 'command'" in text(mcp.call("run_command", None)["result"])
    assert "must be a string" in text(mcp.run(["ls"]))
    assert not (jail.home / ".local").exists(), "nothing so far needed the service"
    assert mcp.run("echo \0")["isError"] and not mcp.run("true")["isError"]
    mcp.close()


def test_a_malformed_request_is_answered_under_its_id_or_under_none(jail):
    mcp = Raw(jail)
    for line, id_member in (('{"id": 7, "method": 0}', [7]), ('{"jsonrpc": "2.0", "id": "a"}', ["a"]), ("1", [])):
        mcp.write(" \r\n" + line)
        reply = mcp.read()
        assert reply["error"]["code"] == -32600 and [reply[key] for key in reply if key == "id"] == id_member
    said = mcp.process.communicate('{"jsonrpc": "2.0", "id": "no newline", "method": "ping"}', TIMEOUT)[0]
    assert json.loads(said)["id"] == "no newline"


def test_what_the_specification_requires_and_the_server_does_not_need_may_be_left_out(jail):
    mcp = Raw(jail)
    mcp.write('{"id": 7, "method": "ping"}')
    assert mcp.read() == {"jsonrpc": "2.0", "id": 7, "result": {}}
    assert mcp.ask("tools/list", _meta={META + "protocolVersion": "2026-07-28"})["result"]["tools"]
    mcp.write('{"jsonrpc": "2.0", "id": 8, "method": "server/discover"}')
    assert mcp.read()["result"]["supportedVersions"] == ["2026-07-28"]
    mcp.close()


def test_a_batch_is_answered_as_one_in_the_revision_that_has_batches(jail):
    def message(method, number=None, **params):
        return {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": number} if number else {})

    def run(number, command):
        return message("tools/call", number, name="run_command", arguments={"command": command})

    mcp = Raw(jail)
    batch = [run(1, "echo hi"), run(2, HOLD), message("ping", 3), message("notifications/cancelled", requestId=2), 0]
    mcp.ask("initialize", _meta={}, protocolVersion="2025-06-18")
    mcp.write(json.dumps(batch))
    assert mcp.read()["error"]["code"] == -32600
    mcp.ask("initialize", _meta={}, protocolVersion="2025-03-26")
    mcp.write(json.dumps([message("notifications/initialized")]) + "\n" + json.dumps(batch))
    answers = {answer["id"]: answer for answer in mcp.read()}
    assert set(answers) == {1, 3, None} and "hi" in text(answers[1]["result"]) and "error" in answers[None]
    mcp.write(json.dumps([message("ping", 4)] * 65))
    assert "over 64" in mcp.read()["error"]["message"]
    mcp.close()


def test_bad_options_are_refused_before_a_client_connects(jail):
    for options, cwd, cause in (
        (jail.policy("netwrok: {}"), jail.work, "unknown key 'netwrok'"),
        (["-C", "missing"], jail.work, "No such file"),
        (["--allow-net", "a.test"], jail.work, "unknown option"),
        ([], jail.home, "home or above it"),
        ([], "/", "home or above it"),
    ):
        done = jail.cli("mcp", *options, cwd=cwd)
        assert (done.returncode, done.stdout) == (125, "") and cause in done.stderr


@pytest.mark.parametrize("end", [Raw.close, lambda mcp: mcp.process.terminate(), lambda mcp: mcp.process.kill()])
def test_no_process_outlives_the_server(jail, end):
    mcp = Raw(jail)
    mcp.send("tools/call", name="run_command", arguments={"command": HOLD})
    wait_for((jail.work / "started").exists, "the tool to start")
    processes = [os.pidfd_open(pid) for pid in descendants(mcp.process.pid)]
    assert len(processes) >= 4
    end(mcp)
    for process in processes:
        assert select.select([process], [], [], TIMEOUT)[0]
        os.close(process)


def test_a_service_that_dies_fails_its_calls_and_is_started_again(jail):
    mcp = Raw(jail)
    mcp.send("tools/call", name="run_command", arguments={"command": HOLD})
    wait_for((jail.work / "started").exists, "the tool to start")
    service = os.pidfd_open(descendants(mcp.process.pid)[0])
    signal.pidfd_send_signal(service, signal.SIGKILL)
    assert "service ended" in text(mcp.read()["result"]) and select.select([service], [], [], TIMEOUT)[0]
    os.close(service)
    assert mcp.run("wc -l <started")["structuredContent"]["stdout"]["text"] == "1\n"
    mcp.close()


@needs_packages
@pytest.mark.parametrize("era", ["legacy", pytest.param("modern", marks=needs_sdks)])
def test_an_official_client_puts_approvals_and_connections_to_the_user(jail, serve, era):
    server = serve(port=80)
    answers = ["decline", False, True, True, False, True, True]
    user = f"""({{ message }}) => {{
        const allow = {json.dumps(answers)}[asked.push(message) - 1];
        return allow === "decline" ? {{ action: allow }} : {{ action: "accept", content: {{ allow }} }};
    }}"""
    script = """
        const results = [await run("touch declined"), await run("touch unticked")];
        results.push(await mcp.call("write_file", { path: "written", text: "" }));
        results.push(await run("curl -qs a.test"), await run("curl -qs a.test"));
        return { asked, results };
    """
    got = official(jail, era, script, jail.policy("approval: ask\nnetwork: {ask: a.test}"), user)
    declined, unticked, _, denied, allowed = got["results"]
    assert declined["structuredContent"]["outcome"] == unticked["structuredContent"]["outcome"] == "needs_approval"
    assert os.listdir(jail.work) == ["written"] and len(server.seen()) == 1
    assert "(rule: network.ask)" in text(denied) and "hello" in text(allowed)
    assert len(got["asked"]) == 7 and "touch declined" in got["asked"][0] and "connect a.test:80" in got["asked"][4]
    events = [event for call in audited(jail) for event in call["events"]]
    assert sorted(event["allow"] for event in events if event["type"] == "answer") == [False, True]


def test_a_request_state_works_once_and_only_for_its_own_call(jail):
    mcp, command = Raw(jail, "-p", "publish"), {"command": "echo >>runs # \033[2J\u202e"}
    asked = mcp.call("run_command", command, inputResponses=YES)["result"]
    state = asked["requestState"]
    assert asked["resultType"] == "input_required"
    assert all(line.isprintable() for line in asked["inputRequests"]["allow"]["params"]["message"].split("\n"))
    forged = ("1" if state[0] == "0" else "0") + state[1:]
    for arguments, given in ((command, forged), (command, ""), (command, 1), ({"command": "touch runs"}, state)):
        assert mcp.call("run_command", arguments, inputResponses=YES, requestState=given)["error"]["code"] == -32602
    assert not (jail.work / "runs").exists()
    assert not mcp.call("run_command", command, inputResponses=YES, requestState=state)["result"]["isError"]
    assert "error" in mcp.call("run_command", command, inputResponses=YES, requestState=state)
    assert (jail.work / "runs").read_text() == "\n"
    mcp.close()


def test_a_retry_with_no_reply_is_asked_again_if_it_can_elicit_and_is_otherwise_a_no(jail):
    mcp, command = Raw(jail, "-p", "publish"), {"command": "true"}
    first = mcp.call("run_command", command)["result"]["requestState"]
    second = mcp.call("run_command", command, requestState=first)["result"]["requestState"]
    assert "error" in mcp.call("run_command", command, inputResponses=YES, requestState=first)
    mute = {**MODERN, META + "clientCapabilities": {}}
    assert mcp.call("run_command", command, requestState=second, _meta=mute)["result"]["isError"]
    third = mcp.call("run_command", command)["result"]["requestState"]
    assert not mcp.call("run_command", command, inputResponses=YES, requestState=third, _meta=mute)["result"]["isError"]
    mcp.close()


def test_with_no_elicitation_or_a_late_answer_the_answer_is_no(jail, serve):
    server, fetch = serve(port=80), {"command": "curl -qs a.test"}
    mute = {**MODERN, META + "clientCapabilities": {}}
    publish = Raw(jail, "-p", "publish")
    assert "needs the user's approval" in text(publish.call("run_command", fetch, _meta=mute)["result"])
    publish.close()
    mcp = Raw(jail, *jail.policy("network: {ask: a.test}\nask_timeout: 1s"))
    assert "network.ask" in text(mcp.call("run_command", fetch, _meta=mute)["result"])
    asked = mcp.call("run_command", fetch)["result"]
    wait_for(lambda: [call["state"] for call in audited(jail)] == ["done"] * 3, "the question to expire")
    # On a slow machine it can expire before it is put.
    if asked["resultType"] == "input_required":
        asked = mcp.call("run_command", fetch, inputResponses=YES, requestState=asked["requestState"])["result"]
    assert "network.ask" in text(asked) and server.seen() == []
    mcp.close()


def test_staged_changes_outlive_the_server(jail):
    mcp = Raw(jail, "-p", "review")
    assert "not in the workdir" in text(mcp.call("write_file", {"path": "a", "text": ""})["result"])
    staged = mcp.run("touch new")["structuredContent"]
    mcp.close()
    assert "state: pending" in staged["summary"] and os.listdir(jail.work) == []
    assert jail.cli("commit", "--state", jail.home / ".local/state/tooljail/mcp/0", staged["id"]).returncode == 0
    assert os.listdir(jail.work) == ["new"]
