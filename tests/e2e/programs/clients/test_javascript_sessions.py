"""Sessions through the JavaScript client and its shell and deepagents adapters, and their private service."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BIN, PROJECT, TIMEOUT, wait_for
from node import needs_sdks, node

CLIENT = PROJECT / "tools/clients/javascript"
SETUP = """
    const { default: assert } = await import("node:assert/strict");
    const { Client, ServiceError, TransferError } = await import("tooljail");
    const { JailShell } = await import("tooljail/openai-agents");
    const say = async (shell, command) => (await shell.run({ commands: [command] })).output[0];
"""
RESTARTED = "[tooljail] note (session_restarted)"


def served(service, script, **given):
    return node(SETUP + "const client = new Client(socket);" + script, CLIENT, socket=service.socket, **given)


def private_env(jail):
    return {**jail.env, "PATH": f"{BIN}:{jail.env['PATH']}"}


def private(jail, script, **given):
    return node(SETUP + "process.chdir(work);" + script, CLIENT, private_env(jail), work=jail.work, **given)


def state(jail, number=0):
    return jail.home / f".local/state/tooljail/adapters/js-{number}"


def test_the_client_drives_a_terminal_and_files_in_a_session(service):
    service.start()
    script = """
        const { name: session, id: sessionId } = await client.sessionOpen({ freshWorkdir: true, env: { A: "a" } });
        assert.deepEqual((await client.sessionList()).map(({ id }) => id), [sessionId]);
        const argv = ["sh", "-c", "read x; echo $A$x; stty size; sleep 600"];
        const { id } = await client.run(argv, { session, sessionId, tty: true, openStdin: true, background: true });
        await client.resize({ id }, 11, 33);
        await client.writeStdin({ id }, "b\\n");
        const read = () => client.readOutput({ id }, { waitMs: 50 });
        await until(async () => (await read()).text?.endsWith("ab\\r\\n11 33\\r\\n"));
        await client.signal({ id }, "TERM");
        assert.equal((await client.wait({ id })).result.signal, 15);

        const counting = await client.run(["wc", "-c"], { session, openStdin: true, background: true });
        await client.writeStdin({ id: counting.id }, Buffer.alloc(600_000), { eof: true });
        assert.equal((await client.wait({ id: counting.id })).result.stdout.text, "600000\\n");

        await client.putFile("/tmp/d/f", "text", { session });
        await client.putFile("/tmp/d/f", "s", { session, offset: 2 });
        assert.equal(String(await client.getFile("/tmp/d/f", { session })), "test");
        const [{ name, type, size }] = await client.listFiles("/tmp/d", { session });
        assert.deepEqual([name, type, size], ["f", "file", 4]);
        await assert.rejects(client.listFiles("/tmp/e", { session }), { name: "TransferError", code: "ENOENT" });
        await client.sessionClose(session, { removeWorkdir: true });
        await assert.rejects(client.run(["true"], { session, sessionId }), { code: ServiceError.NOT_FOUND });
        return client.sessionList();
    """
    assert served(service, script) == [] and list(service.root.iterdir()) == []


@pytest.mark.once
def test_a_large_file_moves_in_parts_or_not_at_all(service):
    service.start()
    script = """
        const bytes = (await import("node:crypto")).randomBytes(13 << 20);
        const { name: session } = await client.sessionOpen();
        await client.putFile("large", bytes, { session });
        assert.ok(bytes.equals(await client.getFile("large")));
        const part = await client.getFile("large", { session, offset: 5, length: bytes.length - 9 });
        assert.ok(bytes.subarray(5, -4).equals(part));
        await assert.rejects(client.putFile("held", bytes, { policy: "review" }), /in a session/);
        return bytes.subarray(-8).toString("hex");
    """
    assert served(service, script) == (service.root / "large").read_bytes()[-8:].hex()
    assert not (service.root / "held").exists()


def test_the_shell_keeps_a_session_if_asked_and_tells_the_model_what_came_between(service):
    service.start()
    script = """
        const options = { client, policy: "readonly" };
        const [fresh, lasting] = [new JailShell(options), new JailShell({ ...options, session: "mine" })];
        const seen = [];
        for (const shell of [fresh, lasting]) {
            await say(shell, "echo kept >/tmp/f");
            seen.push((await say(shell, "cat /tmp/f 2>&-")).stdout);
        }
        await say(lasting, "(until [ -e /tmp/go ]; do sleep 0.01; done; cat ~/.ssh/key) 2>&- &");
        let told;
        await until(async () => (told = (await say(lasting, "touch /tmp/go")).stderr));
        seen.push(told, (await say(lasting, "true")).stderr);
        await client.sessionClose("mine");
        seen.push(await say(lasting, "cat /tmp/f 2>&-; touch made 2>&-"));
        await lasting.close();
        await assert.rejects(say(lasting, "true"), /closed/);
        return [...seen, await client.sessionList()];
    """
    fresh, lasting, told, next_time, after, left = served(service, script)
    assert (fresh, lasting, next_time, left) == ("", "kept\n", "", [])
    refusal = f'the policy refused read "{service.jail.home}/.ssh/key" (rule filesystem.hide)'
    assert told == f"[tooljail] in the background, {refusal}\n"
    assert after["stdout"] == "" and after["stderr"].count(RESTARTED) == 1
    assert not (service.root / "made").exists()


@needs_sdks
@pytest.mark.once
def test_deepagents_has_any_path_of_a_session_and_stops_at_its_walls(jail):
    (jail.outside / "file").write_text("canary")
    script = """
        const { JailSandbox } = await import("tooljail/deepagents");
        const box = await JailSandbox.create({ initialFiles: { "/tmp/d/a.txt": "one\\ntwo\\n" } });
        await box.edit("/tmp/d/a.txt", "two", "three");
        await box.write("made", "text");
        const ran = await box.execute("cat /tmp/d/*");
        assert.deepEqual(ran, { output: "one\\nthree\\n", exitCode: 0, truncated: false });
        assert.deepEqual((await box.ls("/tmp/d")).files.map(({ path }) => path), ["/tmp/d/a.txt"]);
        const down = await box.downloadFiles(["/tmp/missing", "/tmp/d", outside]);
        const [up] = await box.uploadFiles([[outside, Buffer.from("new")]]);
        assert.ok(box.isRunning);
        const { notices } = (await box.close()).result;
        return [[...down, up].map(({ error }) => error), box.isRunning, notices.map(({ kind }) => kind)];
    """
    causes, is_running, notices = private(jail, script, outside=jail.outside / "file")
    assert causes == ["file_not_found", "is_directory", "permission_denied", "permission_denied"]
    assert (is_running, notices) == (False, ["files_left"])
    assert (jail.work / "made").read_text() == "text" and (jail.outside / "file").read_text() == "canary"


def test_a_private_service_takes_a_policy_file_and_keeps_its_record(jail):
    jail.env["MADE_UP_TOKEN"] = "passed"
    jail.policy("workdir: {mode: read}\nenv: {pass: [MADE_UP_TOKEN]}")
    script = """
        const shells = [new JailShell({ policy: "../policy.yaml", labels: { by: "me" } }), new JailShell()];
        process.chdir("/");
        const denied = await say(shells[0], "echo $MADE_UP_TOKEN; touch denied");
        await say(shells[1], "touch allowed; echo kept >/tmp/f");
        return [denied.stdout, await say(shells[1], `cat /tmp/f; ls ${state} 2>&-`)];
    """
    passed, kept = private(jail, script, state=state(jail))
    assert passed == "passed\n" and kept["stdout"] == "kept\n"
    assert [path.name for path in jail.work.iterdir()] == ["allowed"]
    *_, call = map(
        json.loads, jail.cli("log", "--json", "--state", state(jail), "--label", "by=me").stdout.splitlines()
    )
    assert call["result"]["violations"][0]["target"] == f"{jail.work}/denied"
    wait_for(lambda: not list(state(jail).parent.glob("*/*.socket")), "both services to end")
    assert [path.read_text() for path in state(jail, 1).glob("left/**/f")] == ["kept\n"]


def test_a_program_that_does_not_close_ends_its_own_sessions_and_names_held_work(jail, service):
    client = service.start()
    jail.policy("workdir: {mode: staged}")
    script = """
        process.on("warning", ({ message }) => writeFileSync(warned, message));
        await say(new JailShell({ policy: "../policy.yaml" }), "touch held; false");
        for (const session of [true, "named"]) await say(new JailShell({ client: new Client(socket), session }), ":");
        return (await new JailShell({ policy: "../policy.yaml" }).run({ commands: [">made", "\\0", ">never"] })).output;
    """
    made, refused = private(jail, script, socket=service.socket, warned=jail.outside / "warned")
    assert made["outcome"]["exitCode"] == 0 and "no later command was run" in refused["stderr"]
    assert (jail.work / "made").exists() and not {"held", "never"} & set(os.listdir(jail.work))
    assert (jail.outside / "warned").read_text().endswith(f"(pending); see tooljail changes --state {state(jail)}")
    assert [each["name"] for each in client.ask("session_list")["sessions"]] == ["named"]


def test_a_private_service_that_cannot_start_says_why(jail):
    script = """
        const failure = async (options) => (async () => say(new JailShell(options), "true"))().catch((e) => e.message);
        const said = [await failure({ policy: "missing.yaml" }), await failure({ workdir: "missing" })];
        process.env.PATH = "/missing";
        said.push(await failure({}));
        process.chdir(process.env.HOME);
        return [...said, await failure({})];
    """
    policy, workdir, program, home = private(jail, script)
    assert f"{jail.work}/missing.yaml" in policy and f"{jail.work}/missing" in workdir
    assert program.startswith("tooljail is not on PATH") and "is your home" in home


def descendants(pid):
    children = Path(f"/proc/{pid}/task").glob("*/children")
    found = [int(child) for listing in children for child in listing.read_text().split()]
    return found + [later for child in found for later in descendants(child)]


def test_a_private_service_starts_again_after_a_crash_and_ends_with_a_killed_program(jail):
    script = f"""{SETUP}
        const shell = new JailShell({{ workdir: process.argv[1] }});
        for await (const line of (await import("node:readline")).createInterface(process.stdin))
            console.log(JSON.stringify(await say(shell, line).catch((error) => error.name)));
    """
    argv = ["node", "--input-type=module", "-e", script, jail.work]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(argv, cwd=CLIENT, env=private_env(jail), **pipes) as program:

        def say(command):
            print(command, file=program.stdin, flush=True)
            return json.loads(program.stdout.readline())

        assert say("true")["stderr"] == ""
        first = descendants(program.pid)[0]
        os.kill(first, signal.SIGKILL)
        wait_for(lambda: not os.path.exists(f"/proc/{first}"), "the program to see that")
        assert say("sleep 600 >&- 2>&- &")["stderr"].count(RESTARTED) == 1
        processes = descendants(program.pid)
        program.kill()
    assert len(processes) >= 4
    wait_for(lambda: not any(os.path.exists(f"/proc/{pid}") for pid in processes), "every process to end")


@needs_sdks
@pytest.mark.once
def test_the_tarball_installs_and_types_a_program(jail):
    def run(*command):
        done = subprocess.run(
            command,
            cwd=jail.work,
            env=private_env(jail),
            capture_output=True,
            timeout=4 * TIMEOUT,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    (jail.work / "package.json").write_text('{"type": "module"}')
    (jail.work / "program.ts").write_text("""
        import { Client, type Result, type Status } from "tooljail";
        import { JailShell } from "tooljail/openai-agents";
        import { JailSandboxClient } from "tooljail/openai-agents/sandbox";
        import type { SandboxRunConfig } from "@openai/agents-core/sandbox";

        export const calls = (client: Client): [Promise<Result>, Promise<Status>] =>
            [client.run(["true"]), client.run(["true"], { session: "s", background: true })];
        // @ts-expect-error: a name, or a boolean
        export const wrong = () => new JailShell({ session: 1 });
        const client = new JailSandboxClient();
        export const options: SandboxRunConfig = { client };
        const session = await client.create();
        console.log((await session.exec({ cmd: "echo ran", yieldTimeMs: 60_000 })).stdout);
        await session.close();
    """)
    offline = ["--offline", "--no-update-notifier"]
    run("npm", "install", *offline, "--no-audit", run("npm", "pack", *offline, CLIENT).strip())
    assert [path.name for path in (jail.work / "node_modules").glob("[!.]*")] == ["tooljail"]
    assert {"deepagents.js", "deepagents.d.ts"} <= set(os.listdir(jail.work / "node_modules/tooljail"))
    compiler = PROJECT / "node_modules/typescript/bin/tsc"
    run(
        "node",
        compiler,
        "--strict",
        "--skipLibCheck",
        "--module",
        "nodenext",
        "--types",
        "node",
        "--lib",
        "es2022",
        "program.ts",
    )
    assert run("node", "program.js") == "ran\n\n"
