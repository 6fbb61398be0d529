"""Clients of `tooljail mcp`: the official ones, and one that speaks raw JSON-RPC."""

import itertools
import json
import select
import subprocess

from harness import TIMEOUT
from node import node

META = "io.modelcontextprotocol/"
MODERN = {META + "protocolVersion": "2026-07-28", META + "clientCapabilities": {"elicitation": {}}}
YES = {"allow": {"action": "accept", "content": {"allow": True}}}


def text(result):
    return "\n".join(block["text"] for block in result["content"])


def official(jail, era, script, options=(), user="undefined"):
    """Runs SCRIPT with `mcp` connected. USER is a function that answers elicitations."""
    server = {"command": jail.program, "args": ["mcp", *options], "cwd": jail.work, "env": jail.env}
    source = f"""
        const asked = [], mcp = await (await import("./mcp_clients.mjs")).connect(era, server, {user});
        const run = (command, options) => mcp.call("run_command", {{ command }}, options);
        try {{ {script} }} finally {{ await mcp.close(); }}
    """
    return node(source, era=era, server=server)


def audited(jail, slot=0):
    done = jail.cli("log", "--json", "--state", jail.home / f".local/state/tooljail/mcp/{slot}")
    return [json.loads(line) for line in done.stdout.splitlines()]


class Raw:
    """A client of the modern era that sends whatever it is told to."""

    def __init__(self, jail, *options):
        self.process, self.ids = jail.start("mcp", *options, stdin=subprocess.PIPE), itertools.count(1)

    def write(self, line):
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()

    def read(self):
        assert select.select([self.process.stdout], [], [], TIMEOUT)[0]
        return json.loads(self.process.stdout.readline())

    def send(self, method, **params):
        params = {"_meta": MODERN, **params}
        self.write(json.dumps({"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params}))

    def ask(self, method, **params):
        self.send(method, **params)
        return self.read()

    def call(self, name, arguments, **params):
        return self.ask("tools/call", name=name, arguments=arguments, **params)

    def tool(self, name, **arguments):
        return self.call(name, arguments)["result"]

    def run(self, command, **arguments):
        return self.call("run_command", {"command": command, **arguments})["result"]

    def close(self):
        said = self.process.communicate(timeout=TIMEOUT)[1]
        assert self.process.returncode == 0 and "Sanitizer" not in said and "runtime error" not in said, said
        return said
