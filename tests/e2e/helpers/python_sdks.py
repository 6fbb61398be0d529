"""Runs Python with the library, and with an SDK that tests/e2e/run has put beside the project."""

import json
import os
import subprocess
import sys
import textwrap

import pytest
from harness import BIN, PROJECT, TIMEOUT
from model_server import Raw, Say


def needs_sdk(name):
    return pytest.mark.skipif(not (PROJECT / "python" / name).exists(), reason=f"tools/setup test installs {name}")


def start_python(jail, source, sdk=None, **given):
    """Starts SOURCE in the workdir, with each of GIVEN as a variable, and `tell`, which prints a line of JSON."""
    prelude = "import asyncio, json, os, sys\nglobals().update(json.loads(sys.argv[1]))\n"
    prelude += "def tell(value): print(json.dumps(value), flush=True)\n"
    program = PROJECT / "python" / sdk / "bin/python" if sdk else sys.executable
    library = f"{PROJECT}/tools/clients/python"
    env = jail.env | {"PATH": f"{BIN}:{jail.env['PATH']}", "PYTHONPATH": library, "OPENAI_AGENTS_DISABLE_TRACING": "1"}
    argv = [program, "-B", "-c", prelude + textwrap.dedent(source), json.dumps(given, default=os.fspath)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    jail.started.append(subprocess.Popen(argv, cwd=jail.work, env=env, text=True, **pipes))
    return jail.started[-1]


def python(jail, source, sdk=None, **given):
    """As start_python, to its end. Returns all that it told."""
    process = start_python(jail, source, sdk, **given)
    out, err = process.communicate(timeout=TIMEOUT)
    assert process.returncode == 0 and "Exception ignored" not in err and "Exception in thread" not in err, err
    for said in jail.home.glob(".local/state/tooljail/adapters/*/stderr"):
        assert "Sanitizer" not in said.read_text() and "runtime error" not in said.read_text(), said.read_text()
    return [json.loads(line) for line in out.splitlines()]


def private_log(jail, number=0):
    done = jail.cli("log", "--json", "--state", jail.home / f".local/state/tooljail/adapters/python-{number}")
    assert done.returncode == 0, done.stderr
    return [call for call in map(json.loads, done.stdout.splitlines()) if "argv" in call["request"]]


def shell_calls(*actions):
    """A script for ModelServer: a call of OpenAI's shell tool for each action, and then a last word."""
    head = {"object": "response", "created_at": 1, "model": "scripted", "status": "completed"}
    calls = [
        {"type": "shell_call", "id": f"sh_{at}", "call_id": f"call_{at}", "status": "completed", "action": action}
        for at, action in enumerate(actions)
    ]
    return [*(Raw(body={**head, "id": f"resp_{call['id']}", "output": [call]}) for call in calls), Say("Done.")]


def shell_outputs(server):
    """What the model has read of each of those calls, by the end."""
    return [item["output"] for item in server.requests[-1].body["input"] if item.get("type") == "shell_call_output"]


# A LangChain `model`, which calls the shell tool with each of `steps`, and tells what it has read by the end.
LANGCHAIN_MODEL = """
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

class Scripted(BaseChatModel):
    _llm_type = property(lambda self: "scripted")

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, **_):
        read = [message.content for message in messages if message.type == "tool"]
        calls = [
            {"name": "shell", "id": str(len(read)), "args": {"command": step} if step else {"restart": True}}
            for step in steps[len(read) :][:1]
        ]
        if not calls:
            tell(read)
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])

model = Scripted()
"""
