"""The clients for Python and JavaScript, as pip and npm install them; and a JSON-RPC client that is not ours."""

import asyncio
import importlib
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import PROJECT, TIMEOUT, wait_for
from node import needs_packages, node
from serving import gated

EVERY_BYTE = bytes(range(256)) * 1024
TOOL = gated("tool")["argv"]


def install(place, *command):
    done = subprocess.run(command, cwd=place, env={"PATH": "/usr/local/bin:/usr/bin", "HOME": place}, check=False)
    assert done.returncode == 0


@pytest.fixture(scope="module")
def tooljail(tmp_path_factory):
    place = tmp_path_factory.mktemp("pip")
    shutil.copytree(PROJECT / "tools/clients/python", place / "source")
    offline = ["--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    install(place, sys.executable, "-m", "pip", "install", "-q", *offline, "--target", "site", "./source")
    assert (place / "site/tooljail/py.typed").exists()
    sys.path.append(str(place / "site"))
    return importlib.import_module("tooljail")


@pytest.fixture(scope="module")
def npm_project(tmp_path_factory):
    place = tmp_path_factory.mktemp("npm")
    (place / "package.json").write_text("{}")
    offline = ["--offline", "--no-audit", "--no-update-notifier"]
    install(place, "npm", "install", *offline, "--install-links", PROJECT / "tools/clients/javascript")
    assert (place / "node_modules/tooljail/index.d.ts").exists()
    return place


class Awaited:
    """An asyncio client with the manners of the blocking one."""

    def __init__(self, client):
        self.client = client

    def __getattr__(self, name):
        return lambda *arguments, **named: asyncio.run(getattr(self.client, name)(*arguments, **named))


@pytest.fixture(params=["blocking", "asyncio"])
def connect(request, tooljail, service):
    if request.param == "blocking":
        return lambda **options: tooljail.Client(service.socket, **options)
    return lambda **options: Awaited(tooljail.AsyncClient(service.socket, **options))


def test_python_runs_moves_files_and_raises(tooljail, connect, service):
    service.start()
    client, events = connect(), []
    script = "cat; echo $WORD >&2; cat ~/.ssh/key 2>/dev/null"
    result = client.run(["sh", "-c", script], stdin=EVERY_BYTE, env={"WORD": "é"}, key="k", on_event=events.append)
    assert tooljail.output_bytes(result["stdout"]) == EVERY_BYTE and result["stderr"]["text"] == "é\n"
    assert set(tooljail.Result.__annotations__) - set(result) == {"session", "file_error"}
    assert result["violations"][0]["op"] == "read"
    assert {event["type"] for event in events} >= {"start", "output", "violation", "result"}
    assert client.get(id=result["id"])["result"] == client.wait(key="k")["result"] == result
    assert client.stats()["calls"] == 1 and client.describe()["root"] == str(service.root)

    client.put_file("a/b", EVERY_BYTE)
    assert (service.root / "a/b").read_bytes() == client.get_file("b", workdir="a") == EVERY_BYTE
    assert client.get_file("a/b", offset=300, length=5) == EVERY_BYTE[300:305]
    with pytest.raises(tooljail.TransferError, match="Read-only") as failed:
        client.put_file("c", "text", policy="readonly")
    assert failed.value.result["violations"][0]["op"] == "write"
    with pytest.raises(tooljail.TransferError, match="No such file"):
        client.get_file("c")
    with pytest.raises(tooljail.ServiceError, match="another request") as refused:
        client.run(["true"], key="k")
    assert refused.value.code == tooljail.ServiceError.KEY_REUSED
    with pytest.raises(TypeError, match="list of words"):
        client.run("echo hello")


def test_python_repeats_only_a_keyed_call(tooljail, connect, service):
    service.start()
    with ThreadPoolExecutor() as pool:
        keyed, plain = (pool.submit(connect(reconnect=TIMEOUT).run, TOOL, key=key) for key in ("k", None))
        service.await_runs("tool", 2)
        service.kill()
        assert isinstance(plain.exception(TIMEOUT), tooljail.Disconnected)
        with pytest.raises(tooljail.Disconnected, match="refused"):
            connect(reconnect=0.2).run(["true"], key="other")
        service.start()
        assert keyed.result(TIMEOUT)["outcome"] == "interrupted" and service.runs("tool") == 2


def test_python_leaves_a_keyed_call_running_and_ends_a_plain_one(connect, service):
    def leave(event):
        raise BrokenPipeError(event["id"])

    service.start()
    client, ids = connect(), []
    for key in ("k", None):
        with pytest.raises(BrokenPipeError) as left:
            client.run(TOOL, key=key, on_event=leave)
        ids.append(str(left.value))
    assert client.wait(id=ids[1])["result"]["outcome"] == "canceled"
    assert client.get(key="k")["state"] == "running"
    assert client.cancel(key="k")["result"]["outcome"] == "canceled"


def test_python_answers_approves_and_decides_on_staged_work(connect, service, serve):
    def answer(event):
        if event["type"] == "ask":
            with ThreadPoolExecutor() as pool:
                pool.submit(client.answer, event["ask_id"], True).result()

    serve(port=80)
    service.policy("extends: review\napproval: ask\nnetwork: {ask: a.test}")
    service.start("--allow-approve")
    client, page = connect(), service.root / "page"
    assert client.run(["true"])["outcome"] == "needs_approval"
    fetched = client.run(["curl", "-qso", "page", "a.test"], approved=True, on_event=answer)["id"]
    assert "+hello" in client.diff(fetched)["text"] and not page.exists()
    assert client.commit(fetched)["state"] == "committed" and client.get_file("page", approved=True) == b"hello\n"
    assert client.undo(fetched)["state"] == "undone" and not page.exists()
    assert client.redo(fetched)["state"] == "committed" and page.exists()
    client.undo(fetched)
    assert client.discard(client.put_file("page", "", approved=True)["id"])["state"] == "discarded"


def test_asyncio_runs_calls_side_by_side_and_cancels_with_the_task(tooljail, service):
    async def main():
        client, events = tooljail.AsyncClient(service.socket), asyncio.Queue()
        held = asyncio.create_task(client.run(TOOL, on_event=events.put))
        started = await events.get()
        results = await asyncio.gather(*(client.run(["echo", str(number)]) for number in range(8)))
        assert [int(result["stdout"]["text"]) for result in results] == list(range(8))
        held.cancel()
        assert (await client.wait(id=started["id"]))["result"]["outcome"] == "canceled"

    service.start()
    asyncio.run(asyncio.wait_for(main(), TIMEOUT))


def test_javascript_runs_moves_files_rejects_and_aborts(npm_project, service):
    service.start()
    script = """
        const { default: assert } = await import("node:assert/strict");
        const { Client, ServiceError, TransferError, outputBytes } = await import("tooljail");
        const client = new Client(socket), types = new Set();
        const bytes = Buffer.from(Array.from({ length: 1 << 17 }, (_, i) => i & 255));
        const result = await client.run(["cat"], { stdin: bytes, key: "k", onEvent: (event) => types.add(event.type) });
        assert.deepEqual(outputBytes(result.stdout), bytes);
        assert.ok(types.has("start") && types.has("output"));
        assert.deepEqual((await client.get({ key: "k" })).result, result);
        await assert.rejects(client.run(["true"], { key: "k" }), { code: ServiceError.KEY_REUSED });
        await client.putFile("a/b", bytes);
        assert.deepEqual(await client.getFile("b", { workdir: "a" }), bytes);
        await assert.rejects(client.putFile("c", "text", { policy: "readonly" }), TransferError);
        await assert.rejects(client.getFile("c"), /No such file/);
        await assert.rejects(client.run(tool, { onEvent: async () => assert.fail("mine") }), /mine/);

        let id;
        const stop = new AbortController(), onEvent = (event) => ((id = event.id), stop.abort());
        await assert.rejects(client.run(tool, { signal: stop.signal, onEvent }), { name: "AbortError" });
        return (await client.wait({ id })).result.outcome;
    """
    assert node(script, npm_project, socket=service.socket, tool=TOOL) == "canceled"
    assert (service.root / "a/b").read_bytes() == EVERY_BYTE[: 1 << 17]


def test_javascript_repeats_only_a_keyed_call(npm_project, service):
    script = """
        const { Client } = await import("tooljail");
        const client = new Client(socket, { reconnectMs: 600000 }), named = (error) => error.name;
        const keyed = client.run(tool, { key: "k" });
        const plain = await client.run(tool).catch(named);
        const impatient = await new Client(socket, { reconnectMs: 200 }).run(["true"], { key: "other" }).catch(named);
        writeFileSync(gave_up, "");
        return [plain, impatient, (await keyed).outcome];
    """
    service.start()
    gave_up = service.root / "gave-up"
    with ThreadPoolExecutor() as pool:
        outcomes = pool.submit(node, script, npm_project, socket=service.socket, tool=TOOL, gave_up=gave_up)
        service.await_runs("tool", 2)
        service.kill()
        wait_for(lambda: gave_up.exists() or outcomes.done(), "the other two calls to fail")
        service.start()
        assert outcomes.result() == ["Disconnected", "Disconnected", "interrupted"] and service.runs("tool") == 2


def test_a_keyed_call_of_either_client_waits_for_a_restart(tooljail, connect, npm_project, service):
    script = """
        const client = new (await import("tooljail")).Client(socket);
        const plain = await client.run(["true"]).catch((error) => error.code);
        return [plain, (await client.run(["echo", "ran"], { key: "javascript" })).stdout.text];
    """
    own = service.start()
    own.send("run", argv=TOOL)
    service.await_runs("tool")
    service.process.terminate()
    service.hear("finishing the calls")
    with ThreadPoolExecutor() as pool:
        javascript = pool.submit(node, script, npm_project, socket=service.socket)
        wait_for(lambda: own.ask("stats")["refused"] >= 3, "a repeat")
        python = pool.submit(connect().run, ["echo", "ran"], key="python")
        before = own.ask("stats")["refused"]
        wait_for(lambda: own.ask("stats")["refused"] >= before + 8, "more repeats")
        service.release("tool")
        assert service.process.wait(TIMEOUT) == 0
        service.start()
        assert python.result()["stdout"]["text"] == "ran\n"
        assert javascript.result() == [tooljail.ServiceError.BUSY, "ran\n"]


def test_javascript_answers_approves_and_decides_on_staged_work(npm_project, service, serve):
    script = """
        const client = new (await import("tooljail")).Client(socket);
        const onEvent = (event) => event.type === "ask" && client.answer(event.ask_id, true);
        const { id } = await client.run(["curl", "-qso", "page", "a.test"], { approved: true, onEvent });
        const patch = (await client.diff(id)).text, steps = [await client.commit(id), await client.undo(id)];
        steps.push(await client.redo(id), await client.undo(id));
        steps.push(await client.discard((await client.putFile("page", "", { approved: true })).id));
        return [patch.includes("+hello"), ...steps.map(({ state }) => state)];
    """
    serve(port=80)
    service.policy("extends: review\napproval: ask\nnetwork: {ask: a.test}")
    service.start("--allow-approve")
    assert node(script, npm_project, socket=service.socket) == [True, *["committed", "undone"] * 2, "discarded"]


@needs_packages
def test_the_npm_package_json_rpc_drives_the_service(service):
    script = """
        const { JSONRPCClient, JSONRPCServer, JSONRPCServerAndClient } = await import("json-rpc-2.0");
        const stream = (await import("node:net")).createConnection(socket), printed = [];
        const send = (message) => void stream.write(JSON.stringify(message) + "\\n");
        const peer = new JSONRPCServerAndClient(new JSONRPCServer(), new JSONRPCClient(send));
        peer.addMethod("event", (event) => void (event.type === "output" && printed.push(event.text)));
        (await import("node:readline")).createInterface(stream).on("line", (l) => peer.receiveAndSend(JSON.parse(l)));

        const slow = peer.request("run", { argv: tool, key: "k", events: true });
        const quick = await peer.request("run", { argv: ["sh", "-c", "cat ~/.ssh/key; touch tool.go"] });
        const code = await peer.request("run", { argv: ["true"], key: "k" }).then(null, (error) => error.code);
        const text = (await slow).stdout.text;
        stream.end();
        return [quick.violations.map(({ rule }) => rule), code, text, printed.join("")];
    """
    service.start()
    assert node(script, socket=service.socket, tool=TOOL) == [["filesystem.hide"], -32002, "tool\n", "tool\n"]
