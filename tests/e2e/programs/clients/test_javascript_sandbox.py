"""The SandboxClient for the OpenAI Agents SDK: under a real SandboxAgent with a scripted model, and called directly."""

import re
import subprocess

import pytest
from harness import BIN, PROJECT
from model_server import ModelServer, Say
from node import needs_sdks, node

pytestmark = [needs_sdks, pytest.mark.once]

SETUP = """
    const { default: assert } = await import("node:assert/strict");
    const { RunState, run, setTracingDisabled, tool } = await import("@openai/agents");
    const { Manifest, SandboxAgent, filesystem, shell, ...sdk } = await import("@openai/agents/sandbox");
    const { JailSandboxClient } = await import("tooljail/openai-agents/sandbox");
    const { Client } = await import("tooljail");
    const out = async (session, cmd) => (await session.exec({ cmd, yieldTimeMs: 60_000 })).output;
    setTracingDisabled(true);
    process.chdir(work);
"""
RESTARTED = "[tooljail] note (session_restarted)"


def sdk(jail, script, env=(), **given):
    (jail.base / "tmp").mkdir(exist_ok=True)
    env = {**jail.env, "PATH": f"{BIN}:{jail.env['PATH']}", "TMPDIR": str(jail.base / "tmp"), **dict(env)}
    return node(SETUP + script, PROJECT / "tools/clients/javascript", env, work=jail.work, **given)


def command(cmd, **rest):
    return Say(calls=[("exec_command", {"cmd": cmd, "yield_time_ms": 60_000, **rest})])


def patch(*lines):
    return Say(calls=[("apply_patch", {"patch": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])})])


def heard(server):
    """What each tool call gave the model."""
    items = server.requests[-1].body["input"]
    return [item["output"] for item in items if item.get("type") == "function_call_output"]


def test_an_agent_edits_runs_types_and_is_told_what_was_refused(jail):
    (jail.work / "src").mkdir()
    (jail.work / "src/greet").write_text("echo $GREETING\n")
    (jail.work / "src/greet").chmod(0o755)
    answers = [
        command("pwd; echo 1 >&2; cat /workspace/notes/a.txt; bin/greet; echo kept >/tmp/f"),
        command("read x; echo got $x; cat /tmp/f; test -t 1 && exit 3", tty=True, yield_time_ms=0),
        Say(calls=[("write_stdin", {"session_id": 2, "chars": "it\n", "yield_time_ms": 60_000})]),
        command("cat ~/.ssh/key; seq 9999", max_output_tokens=20),
        command("cat b.txt", workdir="/workspace/notes"),
        Say("Done."),
    ]
    script = """
        const entries = { "notes/a.txt": sdk.file({ content: "one\\n" }), bin: sdk.localDir({ src: "src" }) };
        const defaultManifest = new Manifest({ entries, environment: { GREETING: "hello" } });
        const agent = new SandboxAgent({ name: "coder", model: "scripted", defaultManifest, capabilities: [shell()] });
        return (await run(agent, "Go.", { sandbox: { client: new JailSandboxClient() } })).finalOutput;
    """
    with ModelServer(answers) as server:
        assert sdk(jail, script, server.env) == "Done."
    first, started, typed, refused, failed = heard(server)
    assert re.search(r"code 0\nOutput:\n\S+/tmp/tooljail-workspace-\w+\n1\none\nhello\n$", first)
    assert "Process running with session ID 2" in started
    assert typed.endswith("Process exited with code 3\nOutput:\nit\r\ngot it\r\nkept\r\n")
    assert "tokens truncated" in refused
    assert refused.endswith(f'[tooljail] the policy refused read "{jail.home}/.ssh/key" (rule filesystem.hide)\n')
    assert "code 1" in failed and "b.txt: No such file" in failed
    assert list((jail.base / "tmp").iterdir()) == []


def test_an_agent_patches_a_workdir_within_the_policy(jail):
    (jail.work / "old").write_text("one\ntwo\n")
    (jail.work / "old").chmod(0o750)
    for name in ("gone", ".bashrc"):
        (jail.work / name).write_text("canary\n")
    answers = [
        patch("*** Add File: /workspace/d/new", "+text", "*** Delete File: gone"),
        patch("*** Update File: old", "*** Move to: d/moved", "@@", " one", "-two", "+three"),
        patch("*** Add File: d/new", "+other"),
        patch("*** Update File: .bashrc", "@@", "-canary", "+changed"),
        patch("*** Add File: ../outside/new", "+text"),
        Say("Done."),
    ]
    script = """
        const { OpenAIChatCompletionsModel } = await import("@openai/agents");
        const model = new OpenAIChatCompletionsModel(new (await import("openai")).default(), "scripted");
        const agent = new SandboxAgent({ name: "coder", model, capabilities: [filesystem()] });
        return (await run(agent, "Go.", { sandbox: { client: new JailSandboxClient({ workdir: "." }) } })).finalOutput;
    """
    with ModelServer(answers) as server:
        assert sdk(jail, script, server.env) == "Done."
    said = [each["content"] for each in server.requests[-1].body["messages"] if each["role"] == "tool"]
    assert said[:2] == ["Patch applied.\nPatch applied.", "Patch applied."] and "exists already" in said[2]
    assert f'"{jail.work}/.bashrc" (rule workdir.protect)' in said[3] and "must not escape" in said[4]
    files = {str(path.relative_to(jail.work)): path.read_text() for path in jail.work.rglob("*") if path.is_file()}
    assert files == {".bashrc": "canary\n", "d/new": "text", "d/moved": "one\nthree\n"}
    assert (jail.work / "d/moved").stat().st_mode & 0o777 == 0o750 and not list(jail.outside.iterdir())


@pytest.mark.parametrize("shared", [False, True])
def test_a_run_resumes_in_another_process_and_says_if_the_session_has_ended(jail, service, shared):
    answers = [command("echo a >f; echo b >/tmp/f"), Say(calls=[("ask", {})]), command("cat f /tmp/f"), Say("Done.")]
    script = """
        const parameters = { type: "object", properties: {}, required: [], additionalProperties: false };
        const tools = [tool({ name: "ask", description: "", parameters, needsApproval: true, execute: () => "yes" })];
        const agent = new SandboxAgent({ name: "coder", model: "scripted", tools, capabilities: [shell()] });
        const state = saved && (await RunState.fromString(agent, saved));
        state?.approve(state.getInterruptions()[0]);
        const result = await run(agent, state ?? "Go.", { sandbox: { client: new JailSandboxClient() } });
        return state ? result.finalOutput : result.state.toString();
    """
    if shared:
        service.start()
        jail.env["TOOLJAIL_SOCKET"] = str(service.socket)
    with ModelServer(answers) as server:
        assert sdk(jail, script, server.env, saved=sdk(jail, script, server.env, saved=None)) == "Done."
    output = heard(server)[-1].partition("Output:\n")[2]
    assert output == "a\nb\n" if shared else output.startswith("a\ncat: /tmp/f: No such") and RESTARTED in output
    assert [*jail.work.iterdir(), *(jail.base / "tmp").iterdir()] == []


def test_the_root_is_replaced_in_paths_and_never_in_text(jail):
    text = "WORKDIR /workspace\n/workspace/a\n"
    commands = f"""
cat >/workspace/here <<'END' && cp "/workspace/here" /workspace/edited\n{text}END
{{ echo WORKDIR /workspace; printf '%s\\n' $(cd /workspace && :) /workspace/a; }} 2>&1 >/workspace/printed
python3 -c 'print("WORKDIR /workspace")' >code; cat <<</workspace/a >>code
sed -i '/workspace/s/$//' /workspace/edited; grep -h /workspace /workspace/here >found
P=/workspace/here bash -c 'cp $P --target-directory=/workspace/d'; PATH=$PATH:/workspace/d command -v here
"""
    (jail.work / "d").mkdir()
    script = """
        const session = await new JailSandboxClient({ workdir: "." }).create();
        const said = [await out(session, commands), await out(session, "echo /workspace; pwd")];
        return [...said, String(await session.readFile({ path: `${work}/here` }))];
    """
    first, second, read = sdk(jail, script, commands=commands)
    assert first.startswith(f'{jail.work}/d/here\n[tooljail] the workspace is really "{jail.work}"; ')
    assert (second, read) == (f"/workspace\n{jail.work}\n", text)
    names = ["here", "edited", "printed", "code", "found", "d/here"]
    assert {name: (jail.work / name).read_text() for name in names} == dict.fromkeys(names, text)


def test_by_default_the_work_of_a_session_that_has_ended_can_be_resumed(jail, service):
    service.start()
    script = """
        const found = [];
        for (const client of [new JailSandboxClient(), new JailSandboxClient({ client: new Client(socket) })])
            for (const spoiler of ["", "; touch $'\\\\xff'"]) {
                const first = await client.create();
                await out(first, `echo work >f${spoiler}`);
                const saved = JSON.stringify(await client.serializeSessionState(first.state));
                await first.close();
                assert.equal(existsSync(first.state.workspaceRootPath), Boolean(spoiler));
                const second = await client.resume(await client.deserializeSessionState(JSON.parse(saved)));
                found.push(String(await second.readFile({ path: "f" })));
                await second.close();
            }
        const client = new JailSandboxClient({ policy: "review" }), staged = await client.create();
        await out(staged, "echo work >f");
        return [found, await client.serializeSessionState(staged.state)];
    """
    found, saved = sdk(jail, script, socket=service.socket)
    script = """
        const client = new JailSandboxClient({ policy: "review" });
        return String(await (await client.resume(await client.deserializeSessionState(saved))).readFile({ path: "f" }));
    """
    assert [*found, sdk(jail, script, saved=saved)] == ["work\n"] * 5


def test_the_death_of_a_private_service_is_said_and_the_session_goes_on_and_closes(jail):
    script = """
        const { readFileSync } = await import("node:fs");
        const kill = () => process.kill(parseInt(readFileSync("/proc/thread-self/children")), "SIGKILL");
        const session = await new JailSandboxClient().create();
        const { sessionId } = await session.exec({ cmd: "sleep 600", yieldTimeMs: 0 });
        kill();
        await assert.rejects(session.writeStdin({ sessionId, yieldTimeMs: 60_000 }), /the private service has ended/);
        const said = await out(session, "true");
        kill();
        await session.close();
        return said;
    """
    assert sdk(jail, script).startswith(RESTARTED) and list((jail.base / "tmp").iterdir()) == []


def test_a_server_is_reached_reports_while_it_runs_and_stops(jail):
    script = """
        const session = await new JailSandboxClient({ exposedPorts: [8000] }).create();
        const cmd = "echo hi >index.html; cat ~/.ssh/key 2>&-; exec python3 -um http.server 8000";
        let { sessionId, output } = await session.exec({ cmd, yieldTimeMs: 0 });
        await until(async () => /Serving/.test((output += await session.writeStdin({ sessionId, yieldTimeMs: 20 }))));
        output += await session.writeStdin({ sessionId, yieldTimeMs: 20 });
        assert.equal(output.match(/the policy refused read/g)?.length, 1, output);
        const url = sdk.urlForExposedPort(await session.resolveExposedPort(8000), "http");
        assert.equal(await (await fetch(url)).text(), "hi\\n");
        await assert.rejects(session.resolveExposedPort(8001), /exposedPorts/);
        const last = await session.writeStdin({ sessionId, chars: "\\x03", yieldTimeMs: 60_000 });
        assert.match(last, /Process exited[^]*Keyboard interrupt/);
        assert.doesNotMatch(last, /refused/);
        assert.match(await session.writeStdin({ sessionId }), /session not found/);

        const flooding = "head -c 3000000 /dev/zero; echo end; echo err >&2";
        const flood = await session.exec({ cmd: flooding, yieldTimeMs: 60_000 });
        assert.match(flood.stdout, /^\\[...1951428 characters truncated[^]*\\0end\\n$/);
        assert.equal(flood.stderr, "err\\n");
        await session.createEditor().updateFile({ path: "index.html", moveTo: "-$(d)\\n/'", diff: "@@\\n hi" });
        assert.equal(String(await session.readFile({ path: "-$(d)\\n/'" })), "hi\\n");
        await out(session, "sleep 600 &");
        await session.exec({ cmd: "sleep 601", yieldTimeMs: 0 });
        await session.stop();
        const { stdout: left } = await session.exec({ cmd: "pgrep -cx sleep", yieldTimeMs: 60_000 });
        assert.ok(await session.running());
        await session.close();
        return [left, await session.running()];
    """
    assert sdk(jail, script) == ["0\n", False]


def test_archives_and_snapshots_keep_a_workspace_and_cross_to_the_sdks_own_client(jail):
    script = """
        const snapshot = { type: "local", baseDir: `${work}/snapshots` }, client = new JailSandboxClient();
        const manifest = new Manifest({ entries: { key: sdk.file({ content: "secret", ephemeral: true }) } });
        const first = await client.create({ manifest, snapshot }), long = "é".repeat(80);
        await out(first, `mkdir d ${long}; echo text >d/f; chmod 500 d/f d`);
        await out(first, `ln -s ${long}/../d/f link; ln d/f ${long}/g`);
        const listing = "find . -mindepth 1 ! -name key -printf '%p %y %m %l\\\\n' | sort; cat link */g";
        const look = (session) => out(session, listing);
        const before = await look(first), archive = await first.persistWorkspace();
        assert.deepEqual(JSON.parse(Buffer.from(archive)).files.map(({ path }) => path).sort(), ["d/f", `${long}/g`]);
        assert.deepEqual(await first.listDir({ path: "/workspace/d" }), [{ name: "f", path: "d/f", type: "file" }]);
        assert.equal(String(await first.readFile({ path: "link", maxBytes: 2 })), "te");

        const bad = JSON.stringify({ version: 1, directories: [], files: [{ path: "../f", data: "" }] });
        await assert.rejects(first.hydrateWorkspace(bad), /not one within/);
        await assert.rejects(first.hydrateWorkspace(archive, { archiveLimits: { maxMembers: 2 } }), /member count/);
        await out(first, "touch extra");
        await first.hydrateWorkspace(archive);
        assert.equal(await look(first), before);

        const saved = JSON.parse(JSON.stringify(await client.serializeSessionState(first.state)));
        const resume = async (changes) => client.resume(await client.deserializeSessionState({ ...saved, ...changes }));
        assert.equal(await resume(), first);
        await first.close();
        await assert.rejects(resume({ snapshot: undefined }), /has ended/);
        await assert.rejects(resume({ snapshot: undefined, workspaceRootPath: work }), /has ended/);
        const second = await resume();
        assert.match(await out(second, "true"), /session_restarted/);
        assert.equal(await look(second), before);

        const theirs = await new (await import("@openai/agents/sandbox/local")).UnixLocalSandboxClient().create();
        await theirs.hydrateWorkspace(archive);
        await second.hydrateWorkspace(await theirs.persistWorkspace());
        await out(second, "git init -q; git add d");
        await assert.rejects(second.hydrateWorkspace(archive), /protected files/);
        const third = await client.create();
        await third.hydrateWorkspace(await second.persistWorkspace());
        const crossed = await out(third, "git show :d/f");
        await Promise.all([theirs.close(), client.delete(second.state), third.close()]);
        return [crossed, JSON.stringify(saved).includes("secret")];
    """
    assert sdk(jail, script) == ["text\n", False]
    assert list((jail.base / "tmp").iterdir()) == []


def test_a_manifest_is_honoured_or_refused(jail):
    repository = jail.outside / "repository"
    (repository / "d").mkdir(parents=True)
    (repository / "d/f").write_text("cloned\n")
    commit = "git init -qb main; git add .; git -c user.name=a -c user.email=a@b.test commit -qm first"
    subprocess.run(["sh", "-ec", commit], cwd=repository, env=jail.env, check=True)
    (jail.work / "link").symlink_to(repository)
    (jail.work / "with space").mkdir()
    _, policy = jail.policy(f"filesystem: {{read: [{repository}]}}")
    script = """
        const create = (manifest, options) => new JailSandboxClient(options).create({ manifest });
        const entries = { a: sdk.gitRepo({ repo: `file://${repository}`, ref: "main", subpath: "d" }) };
        const extraPathGrants = [{ path: repository, readOnly: true }];
        const session = await create({ entries, extraPathGrants }, { policy });
        await session.materializeEntry({ path: "/workspace/b/c", entry: sdk.file({ content: "added\\n" }) });
        const found = [await out(session, "cat a/f b/c")];
        found.push(await session.pathExists("b/d"), await session.directoryExists("b"));
        assert.equal(String(await session.readFile({ path: `${repository}/d/f` })), "cloned\\n");
        await assert.rejects(session.readFile({ path: "missing" }), { code: "ENOENT" });
        await assert.rejects(session.exec({ cmd: "true", runAs: "root" }), sdk.SandboxUnsupportedFeatureError);
        await session.close();

        await assert.rejects(create({ entries }), /the jail lacks/);
        await assert.rejects(create({ extraPathGrants }), /filesystem.read/);
        await assert.rejects(create({ users: [{ name: "other" }] }), /one user/);
        await assert.rejects(create({ entries: { m: sdk.mount({ source: repository }) } }), /the mount at m/);
        await assert.rejects(create({ entries: { l: sdk.localFile({ src: "link/d/f" }) } }), /symbolic links/);
        await assert.rejects(create({ entries: { l: sdk.localDir({ src: repository }) } }), /current directory/);
        await assert.rejects(create({}, { image: "debian" }), /the option image/);
        const mine = await create({ entries: { f: sdk.file({ content: "mine" }) } }, { workdir: "with space" });
        await assert.rejects(out(mine, "rm -r /workspace/f"), /relative/);
        await assert.rejects(mine.hydrateWorkspace(await mine.persistWorkspace()), /not empty/);
        await mine.close();
        await assert.rejects(new JailSandboxClient({ workdir: "." }).resume(mine.state), /not this client's workdir/);

        const staged = await create({}, { workdir: "with space", policy: "review" });
        const warned = (await import("node:events")).once(process, "warning");
        await out(staged, "rm f");
        await staged.close();
        assert.match(String(await warned), /not in the workdir \\(pending\\); see tooljail changes --state/);
        return found;
    """
    assert sdk(jail, script, repository=repository, policy=policy) == ["cloned\nadded\n", False, True]
    assert (jail.work / "with space/f").read_text() == "mine" and list((jail.base / "tmp").iterdir()) == []
