"""tooljail-tutorial(7), typed from its first line to its last."""

import json
import re

import pytest
from manual import examples_of
from mcp_client import Raw, text
from reader import Reader

pytestmark = pytest.mark.once


def test_each_step_prints_what_the_tutorial_shows(jail):
    reader, change, served = Reader(jail), "", ""
    for example in examples_of("tooljail-tutorial.7"):
        if example.text.startswith("$ "):
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", example.text, re.M):
                typed = command.replace("01JFX3...", change)
                printed = reader.type(f"cd ~/demo 2>/dev/null || :\n{{ {typed}; }} 2>&1 || :")[0]
                reader.assert_shown(shown, printed)
                change = "".join(re.findall(r"discard take (\w+)", printed)) or change
        elif example.text.startswith("{"):
            server = json.loads(reader.localize(example.text))["mcpServers"]["jail"]
            assert (server["command"], server["args"][0]) == ("tooljail", "mcp")
            call = Raw(jail, *server["args"][1:]).call("run_command", {"command": "cat greeting ~/notes/todo"})
            served = text(call["result"])
        else:
            (jail.home / "demo.yaml").write_text(example.text)
    assert change and "hello\nbuy milk\n" in served
