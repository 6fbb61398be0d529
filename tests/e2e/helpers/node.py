"""Runs JavaScript with the packages of tests/node, which tests/e2e/run has put beside the project."""

import json
import os
import subprocess

import pytest
from harness import PROJECT, TIMEOUT

needs_packages = pytest.mark.skipif(
    not (PROJECT / "node_modules").exists(), reason="tools/setup test has not installed the packages of tests/node"
)
needs_sdks = pytest.mark.skipif(
    not (PROJECT / "node_modules").exists()
    or int(subprocess.check_output(["node", "--version"])[1:].split(b".")[0]) < 20,
    reason="the SDKs need Node 20, and the packages of tests/node that tools/setup test installs",
)


def node(source, cwd=PROJECT / "tests/e2e/helpers", env=None, **given):
    """Runs SOURCE as the body of a function, with each of GIVEN as a constant, and returns what it returns."""
    module = f"""
        import {{ existsSync, writeFileSync }} from "node:fs";
        const {{ {", ".join(given)} }} = JSON.parse(process.argv[1]);
        const until = async (holds) => {{ while (!(await holds())) await new Promise((r) => setTimeout(r, 10)); }};
        console.log(JSON.stringify(await (async () => {{ {source} }})()));
    """
    argv = ["node", "--input-type=module", "-e", module, json.dumps(given, default=os.fspath)]
    done = subprocess.run(argv, cwd=cwd, env=env, capture_output=True, text=True, timeout=TIMEOUT, check=False)
    assert done.returncode == 0 and "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
    return json.loads(done.stdout)
