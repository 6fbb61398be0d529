"""The JavaScript client's adapters for agent frameworks, called as the frameworks call them."""

import json
import shutil
import tempfile

import pytest
from harness import PROJECT
from node import needs_sdks, node

CLIENT = PROJECT / "tools/clients/javascript"
SETUP = """
    const { Client } = await import("tooljail"), client = new Client(socket);
"""


def shell(service, *actions, cwd=CLIENT, **options):
    script = """
        const shell = new (await import("tooljail/openai-agents")).JailShell({ client, ...options }), outputs = [];
        for (const action of actions) outputs.push(...(await shell.run(action)).output);
        return outputs;
    """
    return node(SETUP + script, cwd, socket=service.socket, actions=actions, options=options)


def test_the_shell_reports_each_command_in_the_same_words_each_time(service):
    service.start()
    action = {"commands": ["echo out; printf err >&2; exit 3", "cat ~/.ssh/key 2>&-", "kill -9 $$", "touch made"]}
    with tempfile.TemporaryDirectory() as bare:  # No framework is installed above it.
        outputs = shell(service, action, action, cwd=shutil.copytree(CLIENT, f"{bare}/client"))
    refusal = f'[tooljail] the policy refused read "{service.jail.home}/.ssh/key" (rule filesystem.hide)\n'
    said = [("out\n", "err", 3), ("", refusal, 1), ("", "[tooljail] ended by signal 9\n", 137), ("", "", 0)]
    assert [(each["stdout"], each["stderr"], each["outcome"]["exitCode"]) for each in outputs] == said * 2
    assert (service.root / "made").exists()


def test_the_model_can_lower_the_shells_limits_and_not_raise_them(service):
    service.policy("limits: {wall_time: 1h, output: 1000}")
    service.start()
    short, long, cut, capped = shell(
        service,
        {"commands": ["sleep 600"], "timeoutMs": 100},
        {"commands": ["echo ran | tee -a runs"], "timeoutMs": 7_200_000},
        {"commands": ["printf 'ab😀--😀yz'"], "maxOutputLength": 6},
        {"commands": ["seq 9999"]},
    )
    assert (
        short["outcome"] == {"type": "timeout"} and short["stderr"] == "[tooljail] stopped at the limit on wall_time\n"
    )
    assert long["stdout"] == (service.root / "runs").read_text() == "ran\n"
    assert cut["stdout"] == "ab\ufffd\n[the middle is left out; there were 14 bytes in all]\n\ufffdyz"
    head, tail = capped["stdout"].split("\n[the middle is left out; there were 48888 bytes in all]\n")
    assert head.startswith("1\n2\n") and tail.endswith("9999\n") and len(head + tail) == 1000


def test_the_model_is_told_of_work_that_is_held_and_a_jail_cannot_add_a_line(service):
    service.start()
    (unapproved,) = shell(service, {"commands": ["touch made"]}, policy="publish")
    assert unapproved["stderr"] == "[tooljail] not run; it needs a person's approval\n"
    command = "touch made; for n in {1..7}; do cat ~/.ssh/$'\\n'$n; done 2>&-; true"
    (staged,) = shell(service, {"commands": [command]}, policy="review")
    *listed, more, held = staged["stderr"].splitlines()
    assert [json.loads(line.split()[5])[-2:] for line in listed] == [f"\n{n}" for n in range(1, 6)]
    assert more == "[tooljail] the policy refused 2 more"
    assert held == "[tooljail] its changes to files are not in the workdir (pending)"
    assert not (service.root / "made").exists()


@needs_sdks
@pytest.mark.once
def test_the_file_tools_of_deepagents_work_in_the_sandbox_and_stop_at_its_walls(service):
    (service.root / ".env").write_text("canary")
    (service.jail.outside / "file").write_text("canary")
    service.policy("workdir: {hide: .env}")
    service.start()
    script = """
        const box = new (await import("tooljail/deepagents")).JailSandbox({ client }), file = `${root}/d/a.txt`;
        const causes = (responses) => responses.map(({ error }) => error);
        await box.write(file, "one\\ntwo\\n");
        await box.edit("d/a.txt", "two", "three");
        return {
            read: (await box.read(file)).content,
            listed: (await box.ls(`${root}/d`)).files.map(({ path }) => path),
            found: (await box.grep("three", `${root}/d`)).matches.map(({ line }) => line),
            down: causes(await box.downloadFiles([file, "missing", "d", ".env", outside, "../outside/file"])),
            up: causes(await box.uploadFiles(["b", ".env", outside].map((path) => [path, Buffer.from("new")]))),
            ran: await box.execute("printf out; cat .env"),
        };
    """
    got = node(SETUP + script, CLIENT, socket=service.socket, root=service.root, outside=service.jail.outside / "file")
    assert (service.root / "d/a.txt").read_text() == "one\nthree\n" and "three" in got["read"]
    assert (got["listed"], got["found"]) == ([f"{service.root}/d/a.txt"], [2])
    assert got["down"] == [None, "file_not_found", "is_directory", "permission_denied", "invalid_path", "invalid_path"]
    assert got["up"] == [None, "permission_denied", "invalid_path"]
    assert (service.root / ".env").read_text() == (service.jail.outside / "file").read_text() == "canary"
    refusal = f'[tooljail] the policy refused read "{service.root}/.env" (rule workdir.hide)\n'
    assert got["ran"] == {"output": f"out\ncat: .env: Permission denied\n{refusal}", "exitCode": 1, "truncated": False}


def test_a_second_cut_does_not_leave_the_first_unmarked():
    stream = {"text": "éé" + "z" * 8, "bytes": 99, "truncated": True, "head_bytes": 4}
    source = """return (await import("../../../tools/clients/javascript/summary.js")).streamText(stream, 8);"""
    assert node(source, stream=stream) == "éé\n[the middle is left out; there were 99 bytes in all]\nzzzz"
