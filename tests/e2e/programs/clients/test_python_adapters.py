"""The Python adapters: two under their frameworks with scripted models, and Inspect's called as Inspect calls it."""

import os

import pytest
from harness import PROJECT
from model_server import ModelServer
from python_sdks import LANGCHAIN_MODEL, needs_sdk, private_log, python, shell_calls, shell_outputs

pytestmark = pytest.mark.once


def refusal(jail, name):
    return f'the policy refused read "{jail.home}/.ssh/{name}" (rule filesystem.hide)\n'


@needs_sdk("openai-agents")
def test_the_shell_tool_of_the_openai_agents_sdk(jail):
    source = """
        from agents import Agent, Runner, ShellTool
        from tooljail.openai_agents import JailShell

        with JailShell(policy=policy, labels={"agent": "a"}) as shell:
            tell(Runner.run_sync(Agent(name="a", model="scripted", tools=[ShellTool(shell)]), "Go.").final_output)
    """
    waiter = "mkfifo /tmp/{go,went}; (cat /tmp/go ~/.ssh/late; : >/tmp/went; exec sleep 600) &>/dev/null &"
    script = shell_calls(
        {"commands": ["echo parked >/tmp/file; printf err >&2; exit 3", "cat /tmp/file", waiter]},
        {"commands": ["echo; sleep 600"], "timeout_ms": 200},
        {"commands": [": >/tmp/go; cat /tmp/went", "echo ran >>runs"], "timeout_ms": 7_200_000},
        {"commands": ["seq 99999", "seq 9999 >&2; cat ~/.ssh/key", "echo short"], "max_output_length": 600},
        {"commands": ["echo first", "echo \0", "touch never"]},
    )
    with ModelServer(script) as server:
        jail.env |= server.env
        assert python(jail, source, "openai-agents", policy=jail.policy("limits: {wall_time: 1h}")[1]) == ["Done."]
    plain, (timed,), late, cut, broken = shell_outputs(server)

    said = [(each["stdout"], each["stderr"], each["outcome"]["exit_code"]) for each in plain]
    assert said == [("", "err", 3), ("parked\n", "", 0), ("", "", 0)]
    assert (timed["outcome"]["type"], timed["stderr"]) == ("timeout", "[tooljail] stopped at the limit on wall_time\n")
    assert "".join(each["stderr"] for each in late) == f"[tooljail] in the background, {refusal(jail, 'late')}"
    assert (jail.work / "runs").read_text() == "ran\n"
    assert cut[0]["stdout"].startswith("1\n2\n") and cut[0]["stdout"].endswith("\n99999\n")
    assert cut[1]["stderr"].endswith(f"[tooljail] {refusal(jail, 'key')}") and cut[2]["stdout"] == "short\n"
    assert broken[0]["stdout"] == "first\n" and "no later command" in broken[1]["stderr"]
    assert os.listdir(jail.work) == ["runs"] and {call["labels"]["agent"] for call in private_log(jail)} == {"a"}


LANGCHAIN = """
from langchain.agents import create_agent
from langchain.agents.middleware import ShellToolMiddleware
from tooljail.langchain import JailExecutionPolicy

def run(policy, *workspace, **options):
    middleware = ShellToolMiddleware(*workspace, execution_policy=policy, **options)
    create_agent(model, middleware=[middleware]).invoke({"messages": ["Go."]})
"""


@needs_sdk("langchain")
def test_the_shell_middleware_of_langchain(jail):
    steps = [
        "echo parked >/tmp/file; f() { echo $1 $GIVEN $FIRST $PWD; }; mkdir d; cd d",
        "f lasts; (exit 3)",
        "cat ~/.ssh/key 2>&-",
        "seq 500; cat ~/.ssh/behind 2>&-; true",
        None,
        "cat /tmp/file; touch made",
        "echo x >.envrc",
    ]
    source = """
run(JailExecutionPolicy(max_output_lines=3), ".", env={"GIVEN": "given"}, startup_commands="FIRST=first")

steps = ["cat ~/.ssh/slow 2>&-; touch /tmp/began; sleep 600", "ls /tmp/began; pgrep -x sleep; true"]
with JailExecutionPolicy(command_timeout=3, termination_timeout=0.1) as policy:
    run(policy)
    steps = ["test -e /tmp/began || pwd"]
    run(policy)
    tell(len(policy.close()))
try:
    run(JailExecutionPolicy(), ".", shell_command="/no/shell")
except Exception as error:
    tell(str(error))
"""
    first, timed, (fresh,), live, unstarted = python(
        jail, LANGCHAIN_MODEL + LANGCHAIN + source, "langchain", steps=steps
    )
    assert first[:2] == ["<no output>", f"lasts given first {jail.work}/d\n\nExit code: 3"]
    assert first[2] == f"[stderr] [tooljail] {refusal(jail, 'key')}\nExit code: 1"
    assert first[3].startswith(f"1\n2\n3\n[stderr] [tooljail] {refusal(jail, 'behind')}") and "observed 500" in first[3]
    assert first[4:6] == ["Shell session restarted.", "parked\n"] and (jail.work / "made").exists()
    assert "[tooljail] note (held)" in first[6] and not (jail.work / ".envrc").exists()
    assert [call["result"]["exit_code"] for call in private_log(jail) if steps[1] in call["request"]["argv"]] == [3]
    assert "timed out" in timed[0] and timed[1] == f"/tmp/began\n[stderr] [tooljail] {refusal(jail, 'slow')}"
    assert "langchain-shell-" in fresh and live == 1 and "did not start" in unstarted and "/no/shell" in unstarted


INSPECT = """
sys.path.append(helpers)
import inspect_stand_in, tooljail.inspect_ai
provider = inspect_stand_in.providers["tooljail"]

async def outcome(awaited):
    try:
        return await awaited
    except Exception as error:
        return [type(error).__name__, str(error), getattr(error, "truncated_output", None)]

async def main():
    await provider.task_init("t", config)
    samples = [await provider.sample_init("t", config, {}) for _ in range(2)]
    box, other = (sample["default"] for sample in samples)
    tell({name: await outcome(eval(step, {"box": box, "other": other})) for name, step in steps.items()})
    for sample in samples:
        await provider.sample_cleanup("t", config, sample, False)
    tell([await outcome(box.exec(["true"])), os.path.exists(box.workdir)])
    await provider.task_cleanup("shutdown", config, True)
    tell(os.path.exists(os.path.dirname(box.workdir)))

asyncio.run(main())
"""


def test_the_sandbox_provider_for_inspect(jail):
    (jail.home / ".ssh").mkdir()
    (jail.home / ".ssh/key").write_text("canary")
    own_user = jail.sh("id -u").clean().strip()
    steps = {
        "written": r"box.write_file('d/text', 'é\r\n')",
        "read": "box.read_file('d/text')",
        "run": "box.exec(['sh', '-c', 'cat text -; echo $A >&2; touch /tmp/t; exit 3'], 'in', 'd', {'A': 'a'})",
        "apart": "other.exec(['sh', '-c', 'ls -A; test -e /tmp/t'])",
        "input": "box.exec(['wc', '-c'], b'x' * (5 << 20))",
        "output": "box.exec(['sh', '-c', 'seq 99999 | tee /tmp/seq'])",
        "own user": f"box.exec(['true'], user='{own_user}')",
        "other user": "box.exec(['touch', 'never'], user='daemon')",
        "no program": "box.exec(['no-such-program'])",
        "no cwd": "box.exec(['true'], cwd='nowhere')",
        "refused": "box.exec(['sh', '-c', 'cat ~/.ssh/key 2>&-'])",
        "FileNotFoundError": "box.read_file('never')",
        "IsADirectoryError": "box.write_file('/tmp', '')",
        "FileNotFoundError hidden": f"box.read_file('{jail.home}/.ssh/key')",
        "PermissionError read-only": "box.write_file('/usr/new', '')",
        "PermissionError exec": "box.exec(['./d/text'])",
        "TimeoutError": "box.exec(['sh', '-c', 'echo so far; sleep 600'], timeout=1)",
        "ValueError": r"box.exec(['echo', '\0'])",
        "OutputLimitExceededError exec": "box.exec(['sh', '-c', 'seq 400000 | tee large'])",
        "OutputLimitExceededError file": "box.read_file('large')",
    }
    given = {"helpers": PROJECT / "tests/e2e/helpers", "config": "/the/task/default"}
    got, (closed, has_workdir), has_root = python(jail, INSPECT, steps=steps, **given)

    assert (got["read"], got["run"], got["apart"]) == ("é\r\n", [False, 3, "é\r\nin", "a\n"], [False, 1, "", ""])
    assert got["input"][2] == f"{5 << 20}\n" and got["output"][2] == "".join(f"{n}\n" for n in range(1, 100000))
    assert got["own user"] == [True, 0, "", ""] and got["other user"][0] is False and "daemon" in got["other user"][3]
    assert got["no program"][:2] == [False, 127] and got["no cwd"][0] is False and "nowhere" in got["no cwd"][3]
    assert got["refused"] == [False, 1, "", f"[tooljail] {refusal(jail, 'key')}"]
    errors = [name for name in steps if "Error" in name]
    assert [got[name][0] for name in errors] == [name.split()[0] for name in errors]
    assert "filesystem.hide" in got["FileNotFoundError hidden"][1] and "wall_time" in got["TimeoutError"][2]
    assert closed[0] == "SandboxUnavailableError" and not has_workdir and not has_root
    assert {call["labels"]["task"] for call in private_log(jail)} == {"t"}
