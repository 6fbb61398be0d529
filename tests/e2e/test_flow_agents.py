"""Agents on the real OpenAI Agents SDK and on real LangGraph, with a scripted model, alone and under tooljail-flow."""

import subprocess

import pytest
from harness import PATIENCE, PROJECT
from model_server import ModelServer, Raw, Say
from node import needs_sdks

pytestmark = [pytest.mark.once, needs_sdks]
QUIET = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}
COMMANDS = ["echo first >>notes; cat ~/.ssh/key 2>&-; echo apple", "echo second >>notes; cat notes"]


def shell_call(request, number, command):
    """The Responses API has an item of its own for the shell tool."""
    reply = Say().answer(request, number).body
    ids = {"id": f"sh_{number}", "call_id": f"call_{number}"}
    reply["output"] = [{"type": "shell_call", **ids, "status": "completed", "action": {"commands": [command]}}]
    return Raw(body=reply)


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
    command = COMMANDS[len(told)]
    return (
        shell_call(request, len(told), command) if "input" in body else Say(calls=[("execute", {"command": command})])
    )


@pytest.fixture(params=["openai", "langgraph"])
def agent(request):
    return ["node", PROJECT / f"tests/e2e/agent_{request.param}.mjs", "Take notes."]


@pytest.fixture
def models(jail):
    with ModelServer(model) as server:
        jail.env |= server.env | QUIET
        yield server


def test_an_agent_calls_its_tools_in_jails(agent, models, service):
    service.start()
    env = service.jail.env | {"TOOLJAIL_SOCKET": service.socket}
    said = subprocess.run(agent, env=env, stdout=subprocess.PIPE, text=True, timeout=PATIENCE, check=True).stdout
    assert "apple\n[tooljail] the policy refused read" in said and "first\nsecond\n" in said
    assert len(service.log()) == 2 and len(models.requests) == 3
