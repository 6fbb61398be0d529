"""Agents on the real OpenAI Agents SDK and on real LangGraph, with a scripted model, alone and under tooljail-flow."""

import json
import subprocess

import pytest
from flowing import SUSPENDED, processes_of_tests
from harness import PROJECT, TIMEOUT
from model_server import ModelServer, Raw, Say
from node import needs_sdks

pytestmark = [pytest.mark.once, needs_sdks]
QUIET = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}
COMMANDS = ["cat fruit; cat ~/.ssh/key 2>&-", "echo noted | tee -a notes"]


def ask_for(request, number, command):
    """The Responses API has an item of its own for the shell tool."""
    reply = Say(calls=[("execute", {"command": command})]).answer(request, number).body
    if "output" in reply:
        ids = {"id": f"sh_{number}", "call_id": f"call_{number}"}
        reply["output"] = [{"type": "shell_call", **ids, "status": "completed", "action": {"commands": [command]}}]
    return reply


def model(request):
    """Asks for each command in turn, and then says all that it was told of them."""
    body = request.body
    if "input" in body:
        outputs = [item["output"][0] for item in body["input"] if item.get("type") == "shell_call_output"]
        told = [output["stdout"] + output["stderr"] for output in outputs]
    else:
        told = [message["content"] for message in body["messages"] if message["role"] == "tool"]
    if len(told) == len(COMMANDS):
        return Say("".join(told))
    return Raw(body=ask_for(request, len(told), COMMANDS[len(told)]))


@pytest.fixture(params=["openai", "langgraph"])
def agent(request):
    return ["node", PROJECT / f"tests/e2e/helpers/agent_{request.param}.mjs", "Take notes."]


@pytest.fixture
def models(jail):
    (jail.work / "fruit").write_text("apple\n")
    with ModelServer(model) as server:
        jail.env |= server.env | QUIET
        yield server


def test_an_agent_calls_its_tools_in_jails(agent, models, service):
    service.start()
    env = service.jail.env | {"TOOLJAIL_SOCKET": service.socket}
    said = subprocess.run(agent, env=env, stdout=subprocess.PIPE, text=True, timeout=TIMEOUT, check=True).stdout
    assert "apple\n[tooljail] the policy refused read" in said and (service.root / "notes").exists()
    assert len(service.log()) == 2 and len(models.requests) == 3


def test_the_same_agent_suspends_resumes_replays_and_forks(agent, models, flow):
    flow.policy("default", "workdir: {mode: staged, commit: ask}")
    notes, before = flow.work / "notes", processes_of_tests()
    assert flow.run(agent, status=SUSPENDED).stdout == ""
    assert processes_of_tests() <= before and not notes.exists() and len(models.requests) == 2

    said = flow.cli("approve", "r").stdout
    assert "apple\n[tooljail] the policy refused read" in said and "noted\n" in said and "not in the" not in said
    assert notes.read_text() == "noted\n" and len(models.requests) == 3
    assert [each["type"] for each in flow.records("request")] == ["model", "tool", "model", "tool", "model"]

    original = flow.records()
    (flow.work / "fruit").rename(flow.outside / "fruit")  # A tool that ran again would say so.
    assert flow.cli("replay", "r").stdout == said and len(models.requests) == 3
    (flow.outside / "fruit").rename(flow.work / "fruit")

    # What if the model had asked for something else at step 3, before there were notes?
    other = json.dumps(ask_for(models.requests[1], 1, "echo $PWD: *"))
    copy = flow.jail.base / "copy"
    forked = flow.cli("fork", "--step", "3", "--output", "-", "--id", "f", "-C", copy, "r", input=other).stdout
    assert "apple\n" in forked and f"{copy}: fruit\n" in forked and len(models.requests) == 4
    assert notes.read_text() == "noted\n" and flow.records() == original
