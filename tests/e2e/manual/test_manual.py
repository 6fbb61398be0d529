"""Every example of the README and the man pages runs, from the page's own text."""

import json
import re
from http.server import SimpleHTTPRequestHandler
from xml.etree import ElementTree

import pytest
from conductor_server import Conductor, ended
from flowing import PRELUDE
from harness import PROJECT, wait_for
from json_server import json_server
from jsonschema import validate
from manual import PAGES, examples_of, find, runs
from mcp_client import Raw, text
from model_server import ModelServer, Say
from node import needs_sdks
from python_sdks import LANGCHAIN_MODEL, needs_sdk, python, shell_calls, shell_outputs
from reader import Reader
from serving import gated, sh
from temporal_server import TEMPORAL, temporal_server
from terminal import Terminal

pytestmark = pytest.mark.once

NOT_RUN_HERE = {
    ("README", "tools/demo"): "tools/test runs tools/demo and replays the fuzzers' corpus, and cannot run itself",
    ("README", "meson install"): "it installs: tests/package/clone does",
    ("README", "apt-get install"): "it installs: tests/package/deb does",
    ("tooljail-clients.7", "pip install"): "it installs: test_clients.py does, offline",
    ("tooljail-python.7", "inspect eval"): "neither Debian nor conda-forge has Inspect; see test_python_adapters.py",
    ("tooljail.1", "systemctl"): "it needs systemd: tests/guest/test_systemd.py starts the socket",
    ("tooljail-flow.1", "systemctl"): "it needs systemd; tests/install checks only that the units are there",
    ("tooljail-architecture.7", "--clone3, exec-->"): "a diagram",
}


def test_no_example_is_left_out():
    places = [place for test in globals().values() for place in getattr(test, "places", ())]
    covered = {find(*place) for place in [*places, *NOT_RUN_HERE]}
    covered |= set(examples_of("tooljail-tutorial.7"))  # test_tutorial.py types them all
    assert [example for page in PAGES for example in examples_of(page) if example not in covered] == []


@pytest.fixture
def reader(jail):
    return Reader(jail)


@pytest.fixture
def client(reader, service):
    """Of a service where the examples look for one."""
    service.socket = reader.home / "tooljail.socket"
    reader.jail.env["TOOLJAIL_SOCKET"] = str(service.socket)
    return service.start("--allow-approve", "--jobs", "1")


def files_in(directory):
    return lambda visit: SimpleHTTPRequestHandler(visit.socket, visit.peer, None, directory=directory)


@runs(first=("README", "id_ed25519"), opened=("README", "--memory 256M"), second=("tooljail.1", "$ tooljail run"))
def test_the_first_calls(reader, serve, first, opened, second):
    (reader.work / "hello.c").write_text("int main(void) { return 0; }\n")
    (reader.work / "Makefile").write_text("hello:\n")
    (reader.jail.outside / "index.html").write_text("hello from the allowed server\n")
    serve("127.0.0.1", 8000, files_in(reader.jail.outside))
    reader.repeat(first, failures=["6"])  # curl's, for a name that does not resolve
    reader.repeat(opened)
    reader.repeat(second)


@runs(policy=("README", "read_if_present"), call=("README", "--json -- make test"))
def test_a_policy_and_a_call_under_it(reader, policy, call):
    (reader.work / "policy.yaml").write_text(policy)
    (reader.work / ".env").write_text("canary")
    (reader.work / "Makefile").write_text("test:\n\t@cat .env || echo tested\n")
    (line,) = reader.type(call)[0].splitlines()
    result = json.loads(line)
    assert (result["stdout"]["text"], result["violations"][0]["rule"]) == ("tested\n", "workdir.secrets")


@runs(short=("README", "tooljail learn"), whole=("tooljail.1", "tooljail learn"))
def test_learning(reader, short, whole):
    assert "tested" in reader.type(short)[1] and (reader.work / "policy.yaml").stat().st_size
    assert reader.type(whole)[0] == "built\n"


@runs(policy=("tooljail-policy.5", "env:"), replacing=("tooljail-policy.5", "replace:"))
def test_the_policies_of_the_reference(reader, policy, replacing):
    reader.type("mkdir -p ~/.cache/pip ~/data; echo data >~/data/file")
    assert reader.jail.sh("cat ~/data/file; echo $CI; : >~/.cache/pip/x", policy=policy).clean() == "data\n1\n"
    effective = json.loads(reader.jail.cli("check", "--json", reader.jail.policy(replacing)[1]).stdout)
    assert (effective["workdir"]["protect"], effective["require"]) == ([".git/hooks"], [])


@runs(message=("tooljail-policy.5", "hyde"))
def test_a_mistake_in_a_policy(reader, message):
    (reader.work / "ci.yaml").write_text("workdir:\n  hyde: .env\n")
    reader.assert_shown(message, reader.type("tooljail check ci.yaml", failures=["125"])[1])


@runs(policy=("tooljail-http.7", "mocks:"))
def test_http_rules_a_mock_and_a_secret(reader, policy):
    reader.jail.env["API_TOKEN"] = "made-up-0123456789"
    result = reader.jail.sh("curl -s https://prices.test/v1/price; echo; echo $API_TOKEN", policy=policy)
    price, stand_in = result.clean().splitlines()
    assert json.loads(price) == {"eur": 3} and len(stand_in) == 18 and "made-up" not in stand_in


@runs(question=("tooljail.1", "[y/N]"))
def test_a_question(reader, question):
    options = reader.jail.policy("network: {ask: 'git.test:22'}")
    terminal = Terminal(reader.jail, "curl", "-s", "git.test:22", options=options)
    terminal.expect(question.strip())


@runs(script=("tooljail.1", "npm install"))
def test_installing_from_the_registry_that_npm_is_set_up_for(reader, serve, script):
    registry = f"http://127.0.0.1:{serve('127.0.0.1', 0, files_in(reader.jail.outside)).port}/"
    (reader.home / ".npmrc").write_text(f"registry={registry}\n")
    version = {"name": "one", "version": "1.0.0", "dist": {"tarball": f"{registry}one.tgz"}}
    (reader.jail.outside / "one").write_text(json.dumps({"versions": {"1.0.0": version}}))
    (reader.work / "package.json").write_text('{"dependencies": {"one": "1.0.0"}}')
    reader.type(f"cd ../outside; mkdir package; echo '{json.dumps(version)}' >package/package.json; tar czf one.tgz p*")
    reader.type(script)
    assert json.loads((reader.work / "node_modules/one/package.json").read_text()) == version


@runs(script=("tooljail.1", "5432"))
def test_a_suite_that_needs_a_database(reader, serve, script):
    serve("127.0.0.1", 5432)
    (reader.work / "Makefile").write_text("test:\n\t@curl -s 127.0.0.1:5432\n")
    assert reader.type(script) == ("hello\n", "")
    assert json.loads((reader.work / "result.json").read_text())["usage"]["net_received_bytes"] > 0


@runs(transcript=("tooljail-staging.7", "-p review"))
def test_a_change_for_review(reader, transcript):
    (reader.work / "notes").write_text("a\n")
    reader.repeat(transcript)
    assert (reader.work / "notes").read_text() == "a\n"


@runs(shown=("tooljail-result.5", "policy_sha256"))
def test_a_result(reader, shown):
    result = dict(reader.jail.run("cat", reader.home / ".ssh/id_ed25519"))
    varying = {"time", "bytes", "landlock_abi", "limits", "reads", *result["usage"]}
    reader.assert_same_json(shown, result, varying)


@runs(script=("tooljail-sessions.7", "http.server"))
def test_a_server_in_a_session(reader, script):
    out, errors = reader.type(script)
    assert out.startswith((reader.work / "Makefile").read_text()) and '"GET /Makefile HTTP/1.1" 200' in errors
    assert reader.type("tooljail session list") == ("", "")


@runs(script=("README", "--session dev"))
def test_the_readmes_session(reader, script):
    assert reader.type(script)[0] == (reader.work / "Makefile").read_text()


@runs(script=("README", "tooljail serve"))
def test_the_service(reader, script):
    built, reply, _, logged = reader.type(script)[0].splitlines()
    result = json.loads(reply)["result"]["result"]
    assert (built, result["stdout"]["text"], logged.split()[0]) == ("built", "built\n", result["id"])


@runs(script=("tooljail-protocol.7", "socat"), event=("tooljail-protocol.7", '"event"'))
def test_a_request_and_an_event(reader, client, script, event):
    result = json.loads(reader.type(script)[0])["result"]
    validate(result, client.ask("describe")["schemas"]["result"])
    assert result["stdout"]["text"] == "tested\n"
    client.ids = iter([1])
    client.send("run", argv=["echo", "hello"], events=True)
    output = next(message for message in iter(client.read, None) if message["params"]["type"] == "output")
    reader.assert_same_json(event, output, {"time"})


@runs(status=("tooljail-protocol.7", '"queued"'))
def test_the_status_of_a_queued_call(reader, client, service, status):
    client.send("run", **gated("first"))
    client.send("run", **sh("true", key="second"))
    reader.assert_same_json(status, client.ask("get", key="second"))
    service.release("first")


@runs(requests=("tooljail-protocol.7", '"session_close"'))
def test_a_session_on_the_socket(client, requests):
    answers = []
    for line in requests.replace("\n ", " ").splitlines():
        client.socket.sendall(line.encode() + b"\n")
        answers.append(client.result(json.loads(line)["id"]))
    started, published, closed = answers
    assert (started["state"], published["port"], closed["name"]) == ("running", 8000, "dev")


@runs(answer=("tooljail-protocol.7", '"answer"'))
def test_an_answer(reader, service, serve, answer):
    port = serve("127.0.0.1").port
    service.policy(f"network: {{ask: '127.0.0.1:{port}'}}")
    client = service.start("--allow-approve")
    call = client.send("run", argv=["curl", "-s", f"127.0.0.1:{port}"], events=True)
    asked = next(message["params"] for message in iter(client.read, None) if message["params"]["type"] == "ask")
    client.socket.sendall(answer.replace("01JFX3...", asked["id"]).replace("\n", "").encode() + b"\n")
    assert client.result(json.loads(answer)["id"]) == {} and client.result(call)["stdout"]["text"] == "hello\n"


@runs(settings=("README", "mcpServers"), summary=("tooljail-mcp.1", "Exited with"))
def test_mcp(reader, settings, summary):
    reader.type("mkdir ~/project; touch ~/project/.env")
    server = json.loads(reader.localize(settings))["mcpServers"]["jail"]
    command, *options = server["args"]
    assert (server["command"], command) == ("tooljail", "mcp")
    assert ".env" in text(Raw(reader.jail, *options).call("run_command", {"command": "ls -A"})["result"])
    hiding = Raw(reader.jail, *options, *reader.jail.policy("workdir: {hide: .env}"))
    reader.assert_shown(summary, text(hiding.call("run_command", {"command": "cat .env 2>&-"})["result"]))


@runs(script=("README", "tooljail-flow run"))
def test_a_durable_run(reader, parrot, script):
    agent = "model('plan')\nsh('ls')\nsh('echo fixed >fix', policy='review')\nprint(model('sum up'))\n"
    (reader.home / "agent.py").write_text(PRELUDE + agent)
    (reader.work / "project").mkdir()
    (reader.work / "other-reply.txt").write_text("another reply")
    reader.jail.env["PYTHONPATH"] = str(PROJECT / "tools/clients/python")
    assert reader.type(script)[0] == "sum up#1\nanother reply\n" and parrot.heard == ["plan", "sum up"]
    assert [path.read_text() for path in reader.work.glob("project*/fix")] == ["fixed\n"] * 2


@runs(script=("README", "tooljail test"), policy=("README", "read_if_present"))
def test_the_shipped_suites(reader, script, policy):
    (reader.work / "policy.yaml").write_text(policy)
    assert int(re.search(r"(\d+) passed", reader.type(script)[0])[1]) > 100
    failed = ElementTree.parse(reader.work / "report.xml").findall(".//testcase[failure]")
    assert failed and all("broken" in case.get("name") for case in failed)


@runs(suite=("tooljail-test.5", "cases:"))
def test_a_suite_of_ones_own(reader, suite):
    (reader.work / "suite.yaml").write_text(suite)
    summary = json.loads(reader.type("tooljail test --json suite.yaml")[0])["summary"]
    assert summary["passed"] == summary["cases"] > 1


@runs(doors=("tooljail-test.5", "doors that"))
def test_the_openings_of_a_policy(reader, doors):
    (reader.work / "ci.yaml").write_text(
        "filesystem: {write: [~/.local/bin], hide: {remove: [~/.kube]}}\n"
        "env: {pass: [GITHUB_TOKEN]}\nlimits: {memory: unlimited}"
    )
    assert doors in reader.type("tooljail test -p ci.yaml --filter bpf")[0]


def javascript(reader, source):
    """As in a project that has installed the client."""
    (reader.work / "node_modules").mkdir()
    (reader.work / "node_modules/tooljail").symlink_to(PROJECT / "tools/clients/javascript")
    (reader.work / "example.mjs").write_text(source)
    return reader.type("node example.mjs")[0]


@runs(source=("tooljail-clients.7", "from tooljail import"))
def test_the_python_client(reader, client, source):
    (reader.work / "example.py").write_text(source)
    assert reader.type("PYTHONPATH=tools/clients/python python3 example.py")[0] == "0 []\n"
    assert client.ask("get", key="build-1")["result"]["stdout"]["text"] == "tested\n"


@runs(source=("tooljail-python.7", "stream_text"))
def test_a_summary_in_python(reader, client, source):
    (reader.work / "example.py").write_text(source)
    assert reader.type("PYTHONPATH=tools/clients/python python3 example.py")[0].startswith("built\n[tooljail] the")


@needs_sdk("openai-agents")
@runs(source=("tooljail-python.7", "JailShell"), log=("tooljail-python.7", "tooljail log"))
def test_the_shell_tool_in_python(reader, source, log):
    with ModelServer(shell_calls({"commands": ["make"]})) as server:
        reader.jail.env |= server.env
        python(reader.jail, source + "import agents; agents.Runner.run_sync(agent, 'Build it.')", "openai-agents")
    assert shell_outputs(server)[0][0]["stdout"] == "built\n" and "make" in reader.type(log)[0]


@needs_sdk("langchain")
@runs(source=("tooljail-python.7", "JailExecutionPolicy"))
def test_langchains_shell(reader, source):
    use = "agent.invoke({'messages': ['Build it.']})"
    assert python(reader.jail, LANGCHAIN_MODEL + source + use, "langchain", steps=["make"]) == [["built\n"]]


@runs(source=("tooljail-clients.7", "{ key: "))
def test_the_javascript_client(reader, client, source):
    assert javascript(reader, source) == "0 []\n"
    assert client.ask("get", key="build-1")["result"]["stdout"]["text"] == "tested\n"


@runs(source=("tooljail-clients.7", "sessionOpen"))
def test_a_server_in_a_session_of_the_javascript_client(reader, client, source):
    assert javascript(reader, source) == "hello\n" and client.ask("session_list") == {"sessions": []}


@needs_sdks
@runs(source=("tooljail-javascript.7", "SandboxAgent"))
def test_a_sandbox_agent(reader, source):
    with ModelServer([Say(calls=[("exec_command", {"cmd": "make"})]), Say("Done.")]) as server:
        reader.jail.env |= server.env | {"OPENAI_AGENTS_DISABLE_TRACING": "1"}
        assert javascript(reader, source + "console.log(result.finalOutput);") == "Done.\n"
    assert server.requests[1].body["input"][-1]["output"].endswith("code 0\nOutput:\nbuilt\n")


@needs_sdks
@runs(source=("tooljail-javascript.7", "JailShell"))
def test_the_openai_agents_sdk(reader, client, source):
    use = "console.log((await agent.tools[0].shell.run({ commands: ['make'] })).output[0].stdout);"
    assert javascript(reader, source + use) == "built\n\n" and client.ask("stats")["calls"] == 1


@needs_sdks
@runs(source=("tooljail-javascript.7", "createDeepAgent"))
def test_deepagents(reader, client, source):
    model = "const model = new (await import('@langchain/openai')).ChatOpenAI({ model: 'scripted' });\n"
    with ModelServer([Say(calls=[("execute", {"command": "make"})]), Say("Done.")]) as server:
        reader.jail.env |= server.env
        javascript(reader, model + source + "await agent.invoke({ messages: ['Build it.'] });")
    assert "built" in str(server.requests[1].body["messages"][-1]) and client.ask("stats")["calls"] == 1


@needs_sdks
@runs(plain=("tooljail-workers.7", "CONDUCTOR_SERVER_URL"), agentspan=("tooljail-workers.7", "count_words"))
def test_conductor_and_agentspan(reader, client, service, plain, agentspan):
    conductor = Conductor(service)
    with json_server(conductor.answer, port=8080) as url:
        reader.start(plain)
        assert ended(conductor.schedule("a", {"argv": ["make"]}, domain="host-1"))["stdout"]["text"] == "built\n"
        reader.jail.env["CONDUCTOR_SERVER_URL"] = f"{url}/api"
        reader.start(agentspan)
        assert ended(conductor.schedule("b", {"text": "one two three"}, "count_words"))["stdout"] == "3\n"
        assert ended(conductor.schedule("c", {"code": "print(6 * 7)"}, "analyst_execute_code"))["stdout"] == "42\n"


@needs_sdks
@runs(worker=("tooljail-workers.7", "temporal/worker.js"), session=("tooljail-workers.7", "temporal workflow"))
def test_temporal(reader, client, worker, session):
    agent, start, query, *rest = session.splitlines()
    script = [Say(calls=[("change", {"command": "make >made"})]), Say("It is fixed.")]
    with temporal_server(reader.home) as cluster, ModelServer(script) as models:
        path = f"{TEMPORAL.parent}:{reader.jail.env['PATH']}"
        reader.jail.env |= cluster.env | models.env | {"OPENAI_MODEL": "m", "PATH": path}
        reader.start(worker)
        reader.start(agent)
        reader.type(start)
        wait_for(lambda: models.requests, "the agent to start")
        wait_for(lambda: "make" in reader.type(query)[0], "its question")
        assert "It is fixed." in reader.type("\n".join(rest))[0]
    assert (reader.work / "made").read_text() == "built\n"


@runs(notice=("tooljail-result.5", '"kind": "files_left"'), line=("tooljail.1", "does not outlast"))
def test_the_notice_of_files_that_were_left(jail, notice, line):
    shown, script = json.loads(notice), "mkdir -p src; touch src/a; mv src /tmp/backup"
    (real,) = jail.sh(script)["notices"]
    assert real["message"].startswith(shown["message"].removesuffix("..."))
    assert {**real, "message": ""} == {**shown, "message": ""}
    start = " ".join(line.split()).split("2026")[0].replace("/home/ada", str(jail.home))
    assert jail.cli("run", "--", "sh", "-c", script).stderr.startswith(start)
