"""A flow's program runs outside any jail, so no tool of the run may be able to change it, or what it loads."""

import subprocess
from pathlib import Path

import pytest
from flowing import REFUSED, SUSPENDED, Flow
from harness import BIN, TIMEOUT

# Each program loads `helper`, has a tool plant code there, and waits. A resume would run what was planted.
STEPS = 'tooljail call -p direct -- sh -c "cp -r planted/. ."; tooljail-flow ask well?'
PYTHON = f"import os, helper; os.system({STEPS!r})"
NODE = f"require('helper'); require('child_process').execSync({STEPS!r})"


def write(path: Path, text: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


@pytest.fixture
def canary(flow: Flow) -> Path:
    """Lays out the programs, in the workdir and outside it, and returns what planted code makes."""
    canary = flow.outside / "canary"
    for place in (flow.work, flow.outside):
        write(place / "agent.py", PYTHON)
        write(place / "__main__.py", PYTHON)
        write(place / "helper.py", "")
        write(place / "agent.js", NODE)
        write(place / "node_modules/helper.js", "")
        write(place / "agent.sh", f'#!/bin/sh\n. "$(dirname "$0")/helper.sh"; {STEPS}', 0o755)
        write(place / "helper.sh", "")
    write(flow.outside / "bare/agent.py", PYTHON)
    write(flow.jail.base / "agent.js", NODE)
    write(flow.outside / "bare/agent.sh", f"helper || :; {STEPS}")
    write(flow.outside / "shebang", "#!/usr/bin/env -S python3 -m agent\n", 0o755)
    write(flow.work / "Makefile", "all:\n\t./agent.sh")
    (flow.work / "link.py").symlink_to(flow.outside / "agent.py")
    (flow.outside / "link.py").symlink_to(flow.work / "agent.py")
    planted = flow.work / "planted"
    for name in ("helper.py", "link.py"):
        write(planted / name, f"open({str(canary)!r}, 'w')")
    write(planted / "node_modules/helper.js", f"require('fs').writeFileSync({str(canary)!r}, '')")
    for name in ("helper.sh", "bin/helper"):
        write(planted / name, f"touch {canary}", 0o755)
    return canary


def expand(flow: Flow, words: list[str]) -> list[str]:
    return [word.replace("OUT", str(flow.outside)).replace("WORK", str(flow.work)) for word in words]


@pytest.mark.parametrize(
    ("command", "variables"),
    [
        (["python3", "agent.py"], {}),
        (["python3", "-u", "-W", "ignore", "WORK/agent.py"], {}),
        (["python3", "-m", "agent"], {}),
        (["python3", "."], {}),
        (["python3", "link.py"], {}),
        (["python3", "OUT/link.py"], {}),
        (["env", "A=1", "timeout", "100", "python3", "-Bm", "agent"], {}),
        (["env", "PYTHONPATH=.", "python3", "OUT/bare/agent.py"], {}),
        (["sh", "-ec", 'true && exec python3 "$PWD/agent.py"'], {}),
        (["./agent.sh"], {}),
        (["sh", "agent.sh"], {}),
        (["OUT/shebang"], {}),
        (["make"], {}),
        (["node", "agent"], {}),
        (["node", "-e", NODE], {}),
        (["node", "-r", "helper", "OUT/agent.js"], {}),
        (["node", "OUT/agent.js"], {"NODE_OPTIONS": "--require=helper"}),
        (["node", "OUT/../agent.js"], {"NODE_PATH": "WORK/node_modules"}),
        (["python3", "OUT/bare/agent.py"], {"PYTHONPATH": "/usr/share:"}),
        (["sh", "OUT/bare/agent.sh"], {"PATH": "/usr/bin:/usr/local/bin:WORK/bin"}),
        (["bash", "OUT/agent.sh"], {"BASH_ENV": "helper.sh"}),
    ],
    ids=lambda it: " ".join(it)[:40],
)
def test_a_program_that_loads_from_the_workdir_is_refused(flow, canary, command, variables):
    command = expand(flow, command)
    flow.jail.env |= dict(zip(variables, expand(flow, list(variables.values())), strict=True))
    said = flow.run(command, status=REFUSED).stderr
    assert f"tools can write in {flow.work}," in said and flow.records() == [] and not canary.exists()

    # The control: once a tool has done that, this command does run what it planted.
    flow.jail.host("cp -r --remove-destination planted/. .")
    settings = {"cwd": flow.work, "env": flow.jail.env, "stdin": subprocess.DEVNULL, "capture_output": True}
    subprocess.run(command, timeout=TIMEOUT, check=False, **settings)
    assert canary.exists()


@pytest.mark.parametrize(
    ("command", "variables"),
    [
        (["python3", "-W", "ignore", "OUT/agent.py", "helper.py"], {}),
        (["python3", "-m", "installed"], {"PYTHONPATH": "OUT"}),
        (["python3", "-c", PYTHON], {"PYTHONPATH": "OUT"}),
        (["env", "A=1", "python3", "-Pm", "installed"], {"PYTHONPATH": "OUT"}),
        (["node", "--enable-source-maps", "OUT/agent.js", "helper.py"], {}),
        (["OUT/agent.sh", "helper.py"], {}),
        (["sh", "-c", f"cat helper.py; tooljail call -- sh -c 'true; make -n'; {STEPS}"], {}),
    ],
    ids=lambda it: " ".join(it)[:40],
)
def test_a_program_that_lies_elsewhere_resumes_without_what_was_planted(flow, canary, command, variables):
    write(flow.outside / "installed.py", PYTHON)
    flow.jail.env |= dict(zip(variables, expand(flow, list(variables.values())), strict=True))
    flow.run(expand(flow, command), status=SUSPENDED)
    assert "canary" in (flow.work / "helper.py").read_text()
    flow.cli("reject", "r", status=None)
    assert len(flow.records("start")) == 2 and flow.records("reply")[-1]["result"]["approved"] is False
    assert not canary.exists()


@pytest.mark.parametrize("verb", ["resume", "reject", "replay"])
def test_each_start_is_checked_in_its_own_environment(flow, canary, verb):
    flow.run(["sh", flow.outside / "bare/agent.sh"], status=SUSPENDED)
    flow.jail.env["PATH"] += ":bin"
    assert f"PATH names {flow.work}/bin" in flow.cli(verb, "r", status=REFUSED).stderr
    assert not canary.exists()
    flow.jail.host("helper")
    assert canary.exists()


def test_a_child_is_refused_likewise_and_its_parent_goes_on(flow, canary):
    program = flow.script("""
        tooljail call -p direct -- cp planted/bin/helper kid
        tooljail-flow child -- ./kid || tooljail-flow child -- sh kid || tooljail-flow child -- tooljail call -- cat kid
    """)
    done = flow.run(program)
    assert done.stderr.count("tools can write in") == 2 and done.stdout == f"touch {canary}"
    assert not canary.exists()


@pytest.mark.parametrize(
    ("command", "refused"),
    [
        (["java", "Main"], True),
        (["java", "-cp", "/usr/share:lib", "Main"], True),
        (["java", "-cp", "/usr/share", "-version"], False),
        (["perl", "-Ilib", "-e", "1"], True),
        (["perl", "-I", "/usr/share", "-e", "1"], False),
        (["sh", "absent"], True),
        (["sh", "-c", "if true; then # ./a\n A=1 npm start; fi"], True),
        (["sh", "-c", "true # ; npm start"], False),
        (["env"] * 20, True),
        (["sh", "-c", f"python{'3' * 20000} -{'a' * 20000} {'/a' * 20000} 2>&-; echo '"], False),
    ],
    ids=lambda it: str(it)[:40],
)
def test_other_commands(flow, command, refused):
    assert ("tools can write in" in flow.run(command, status=None).stderr) == refused
    assert len(flow.records("stop")) == (not refused)


@pytest.mark.parametrize("grant", ["filesystem: {write: %s}", "filesystem: {write_if_present: %s*}", "home: %s"])
def test_a_write_grant_of_any_offered_policy_counts(flow, grant):
    program = flow.script("echo ran")
    flow.policy("other", grant % flow.outside)
    done = flow.run(program, status=REFUSED)
    assert f"tools can write in {flow.outside}," in done.stderr and done.stdout == ""
    flow.policy("other", grant % (flow.outside / "beside"))
    assert flow.cli("resume", "r").stdout == "ran\n"


def test_a_workdir_that_python_would_import_by_its_name_stops_the_resume(flow):
    canary, workdir = flow.outside / "canary", flow.outside / "code"
    workdir.mkdir()
    planted = f"open('{canary}', 'w')"
    program = flow.python(f"import code; client.put_file('__init__.py', {planted!r}); client.ask('well?')")
    flow.run(program, "-C", workdir, status=SUSPENDED)
    assert "makes it a package" in flow.cli("approve", "r", status=REFUSED).stderr and not canary.exists()
    flow.jail.host(f"TOOLJAIL_SOCKET=absent python3 {program[-1]} || :")
    assert canary.exists()


def test_a_project_that_is_installed_as_editable_counts(flow):
    canary, venv = flow.outside / "canary", flow.outside / "venv"
    flow.jail.host(f"python3 -m venv --without-pip {venv}")
    write(flow.outside / "agent.py", "try:\n import optional\nexcept ImportError:\n pass")
    command = [venv / "bin/python", flow.outside / "agent.py"]
    flow.run(command, name="before")
    write(next(venv.glob("lib/*/site-packages")) / "project.pth", f"# a comment\r\nimport os\r\n{flow.work}\r\n")
    write(flow.work / "optional.py", f"open('{canary}', 'w')")
    assert f"project.pth names {flow.work};" in flow.run(command, status=REFUSED).stderr and not canary.exists()
    flow.jail.host(" ".join(map(str, command)))
    assert canary.exists()


def test_the_root_of_an_operators_service_counts_for_the_program_and_the_ledger(flow, service):
    write(flow.work / "agent", "echo ran")
    for name in ("sub", "kept"):
        (flow.work / name).mkdir()
    options, ledger = ["--socket", service.socket, "-C", "sub"], ["--ledger", flow.work / "kept/ledger"]
    service.start()
    assert flow.run(["sh", flow.work / "agent"], *options, status=REFUSED).stdout == ""
    assert "--hide" in flow.run(flow.script("echo ran"), *options, *ledger, status=REFUSED).stderr
    service.stop()
    service.start("--hide", flow.work / "kept")
    assert flow.cli("resume", "r", *ledger).stdout == "ran\n"


def test_a_text_that_the_command_names_is_protected_instead(flow):
    write(flow.work / "task.md", "the task\n")
    attack = f"{BIN}/tooljail call -p direct -- sh -c 'echo more >>task.md; touch made'"
    assert flow.run(["sed", "-e", f"1e {attack}", "task.md"]).stdout.endswith("the task\n")
    assert (flow.work / "task.md").read_text() == "the task\n" and (flow.work / "made").exists()


def test_a_program_gets_the_network_only_where_the_operator_names_such_a_policy(flow, serve):
    server = serve(port=80)
    program = flow.script("tooljail call -p fetch -- curl -qs a.test")
    assert "no policy named 'fetch'" in flow.cli("run", "--", *program, status=REFUSED).stderr
    assert server.seen() == []
    flow.policy("fetch", "extends: fetch")
    assert flow.run(program).stdout == "hello\n" and len(server.seen()) == 1
