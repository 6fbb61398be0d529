"""tooljail-flow's endpoint for model calls, between a program and a scripted server."""

import gzip
import json
import socket
import ssl
import time

import pytest
from flow_model import seen
from harness import PROJECT, wait_for
from model_client import CHAT, MESSAGES, RESPONSES
from model_server import ANTHROPIC_KEY, OPENAI_KEY, ModelServer, Raw, Say, event, stream
from node import needs_sdks

each_api = pytest.mark.parametrize("path", [CHAT, RESPONSES, MESSAGES])
ASK = "call(CHAT, prompt(CHAT, 'hi'))"
NOW = {"Retry-After": "0"}
LAST_EVENT = {CHAT: "[DONE]", RESPONSES: "response.completed", MESSAGES: "message_stop"}


@pytest.fixture
def flow(model_flow):
    return model_flow


def events_of(request):
    return list(Say("early late").answer(request).body)


def all_kept(flow):
    return b"".join(file.read_bytes() for file in flow.jail.home.rglob("*") if file.is_file())


@each_api
@pytest.mark.parametrize("streams", [False, True])
def test_a_call_is_forwarded_counted_and_replayed(flow, path, streams):
    flow.server.script = [Say("Grüße ✓", [("shell", {"command": "ls -l"})], input_tokens=31, output_tokens=7)]
    settings = {"stream": streams, "stream_options": {"include_usage": True}}
    first = flow.agent(f"call({path!r}, prompt({path!r}, 'a question', **{settings}))")
    [[status, kind, _]] = seen(first)
    assert (status, kind) == (200, "text/event-stream" if streams else "application/json")

    [request] = flow.server.requests
    credentials = [request.headers.get(name) for name in ("authorization", "x-api-key")]
    assert credentials == ([None, ANTHROPIC_KEY] if path == MESSAGES else [f"Bearer {OPENAI_KEY}", None])
    assert request.path == (path if path == MESSAGES else f"/v1{path}")
    assert flow.records("reply")[0]["tokens"] == {"input": 31, "output": 7}
    shown = flow.cli("show", "a").stdout
    for line in ["user | a question", "assistant | Grüße ✓", 'tool call | shell {"command": "ls -l"}']:
        assert line in shown
    assert flow.cli("replay", "a").stdout == first.stdout
    assert len(flow.server.requests) == 1


def test_other_calls_keep_their_bytes(flow):
    sound, listed = bytes(range(256)), gzip.compress(b'{"data": []}')
    vectors = {"data": [{"embedding": [0.5]}], "usage": {"prompt_tokens": 3}}
    flow.server.script = [
        Raw(body=listed, headers={"Content-Encoding": "gzip"}),
        Raw(body=sound, content_type="audio/mpeg"),
        Raw(body=vectors),
    ]
    done = flow.agent("call('/models?limit=1'); call('/audio/speech', {}); call('/embeddings', {'input': 'a\\0b'})")
    assert [body.encode("latin-1") for *_, body in seen(done)] == [b'{"data": []}', sound, json.dumps(vectors).encode()]
    assert (flow.server.requests[0].method, flow.server.requests[0].path) == ("GET", "/v1/models?limit=1")
    assert flow.json("show", "a")["input_tokens"] == 3
    assert "user | a\\x00b" in flow.cli("show", "a").stdout
    assert flow.cli("replay", "a").stdout == done.stdout


def test_a_stream_with_no_usage_still_counts(flow):
    flow.server.script = [Say("word " * 400)]
    flow.agent("call(CHAT, prompt(CHAT, 'word ' * 800, stream=True))")
    usage = flow.records("reply")[0]["result"]["usage"]
    assert usage["estimated"] and 1000 <= usage["input_tokens"] < 1100 and 500 <= usage["output_tokens"] < 600


def test_requests_are_the_same_whatever_their_key_order_and_volatile_headers(flow):
    flow.server.script = lambda _: Say("yes")
    flow.agent("""
call(MESSAGES, b'{"z": {"y": 1, "x": 2}, "a": 3}', {"User-Agent": "one", "Cookie": "c", "anthropic-beta": "b"})
call(MESSAGES, b'{"a":3,"z":{"x":2,"y":1}}', {"X-Stainless-Retry-Count": "1", "anthropic-beta": "b"})
call(MESSAGES, b'{"a":3,"z":{"x":2,"y":1}}', {"anthropic-beta": "other"})""")
    one, two, three = [record["digest"] for record in flow.records("request")]
    assert one == two != three
    sent = flow.server.requests[0]
    assert sent.data == b'{"z": {"y": 1, "x": 2}, "a": 3}'
    assert sent.headers["anthropic-beta"] == "b" and "cookie" not in sent.headers


@each_api
def test_a_stream_comes_as_it_is_sent_and_is_recorded_before_its_end(flow, path):
    def slowly(events):
        cut = next(i for i, chunk in enumerate(events) if b"early" in chunk) + 1
        yield from (bytes([byte]) for byte in b"".join(events[:cut]).replace(b"\n", b"\r\n"))
        wait_for((flow.work / "seen").exists, "the program to see the start")
        yield from events[cut:]

    flow.server.script = lambda request: stream(slowly(events_of(request)))
    done = flow.agent(f"""
for line in send({path!r}, prompt({path!r}, "hi", stream=True)):
    if b"early" in line:
        open("seen", "w").close()
    if {LAST_EVENT[path]!r} in line.decode():
        sys.exit(print(flow("show", "a")))""")
    assert "assistant | early late" in done.stdout


@each_api
@pytest.mark.parametrize("how", ["cut", "cut after its last event", "ended early", "error"])
def test_a_stream_that_breaks_off_is_no_answer(flow, path, how):
    def broken(request):
        events = events_of(request)
        middle = next(i for i, chunk in enumerate(events) if b"early" in chunk) + 1
        yield b"".join(events if "last" in how else events[:middle])
        wait_for(lambda: b"early" in (flow.work / "seen").read_bytes(), "the program to see the start")
        if how == "error":
            yield event({"type": "error", "error": {"message": "Overloaded"}})

    flow.server.script = lambda request: stream(broken(request), cut="cut" in how)
    source = f"open('seen', 'wb', 0).writelines(send({path!r}, prompt({path!r}, 'hi', stream=True)))"
    (flow.work / "seen").touch()
    assert ("Overloaded" if how == "error" else "gave no answer") in flow.agent(source, status=125).stderr
    assert LAST_EVENT[path] not in (flow.work / "seen").read_text()
    assert (flow.records("reply"), len(flow.server.requests)) == ([], 1)

    flow.server.script = lambda _: Say("whole")
    flow.cli("resume", "a")
    assert LAST_EVENT[path] in (flow.work / "seen").read_text()


def test_a_program_that_hangs_up_still_has_its_call_recorded(flow):
    def slowly(events):
        yield events[0]
        wait_for((flow.work / "gone").exists, "the program to hang up")
        yield from [b": still here\n\n"] * 50 + events[1:]

    flow.server.script = lambda request: stream(slowly(events_of(request)))
    flow.agent("""
send(CHAT, prompt(CHAT, "hi", stream=True)).close()
open("gone", "w").close()
while "early late" not in flow("show", "a"):
    pass""")
    assert len(flow.records("reply")) == 1


def test_busy_servers_and_broken_replies_are_retried(flow):
    soon = {"retry-after-ms": "1"}
    flow.server.script = [Raw(429, headers=NOW), Raw(529, headers=soon), Raw(body=b'{"choi', headers=NOW)]
    flow.server.script += [Raw(body=b"{}", headers=NOW, cut=True), Raw(body='["✓'.encode()[:-1], headers=NOW)]
    flow.server.script += [Say("at last")]
    [[status, _, body]] = seen(flow.agent(ASK))
    assert status == 200 and "at last" in body
    assert (len(flow.server.requests), len(flow.records("request"))) == (6, 1)


@pytest.mark.parametrize(
    ("answer", "attempts"),
    [
        (Raw(503, headers=NOW), 6),
        (Raw(429, headers={"Retry-After": "3600"}), 1),
        (Raw(500, headers={"x-should-retry": "false"}), 1),
        (Raw(401), 1),
        (Raw(404), 1),
    ],
)
def test_a_failure_that_may_pass_is_not_the_answer(flow, answer, attempts):
    flow.server.script = lambda _: answer
    assert str(answer.status) in flow.agent(ASK, status=125).stderr
    assert (len(flow.server.requests), flow.records("reply")) == (attempts, [])
    flow.server.script = lambda _: Say("better")
    assert "better" in flow.cli("resume", "a").stdout


def test_a_wait_that_cannot_be_read_is_not_taken_for_none(flow):
    asked = []

    def answer(_):
        asked.append(time.monotonic())
        return Say("hello") if asked[1:] else Raw(429, headers={"Retry-After": "soon", "retry-after-ms": "soon"})

    flow.server.script = answer
    flow.agent(ASK)
    assert asked[1] - asked[0] > 0.3  # a least time, which no load can break


def test_a_bad_request_is_the_answer(flow):
    flow.server.script = [Raw(400, {"error": {"message": "too long"}})]
    done = flow.agent(ASK)
    assert seen(done)[0][0] == 400 and flow.cli("replay", "a").stdout == done.stdout
    assert "error | too long" in flow.cli("show", "a").stdout


def test_a_refused_connection_names_its_cause(flow):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        flow.env |= {"OPENAI_BASE_URL": f"http://127.0.0.1:{closed.getsockname()[1]}", "TOOLJAIL_MODEL_RETRIES": "1"}
        assert "connect" in flow.agent(ASK, status=125).stderr
    assert flow.records("reply") == []


def test_a_certificate_is_checked(flow):
    pem = flow.outside / "server.pem"
    flow.jail.host(f"openssl req -x509 -newkey ed25519 -nodes -subj /CN=127.0.0.1 -keyout {pem} -out {pem}")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    flow.server.socket = context.wrap_socket(flow.server.socket, server_side=True)
    flow.server.script = [Say("in private")]
    flow.env |= {"OPENAI_BASE_URL": flow.server.url.replace("http", "https"), "TOOLJAIL_MODEL_RETRIES": "0"}
    assert "certificate" in flow.agent(ASK, status=125).stderr and flow.server.requests == []
    flow.env["SSL_CERT_FILE"] = str(pem)
    assert "in private" in flow.cli("resume", "a").stdout


def test_the_program_has_no_real_key(flow):
    flow.env |= {"ANTHROPIC_AUTH_TOKEN": "made-up", "OPENAI_ADMIN_KEY": "made-up", "MINE": f"Bearer {OPENAI_KEY}"}
    flow.env |= {"OPENAI_API_BASE": flow.server.url, "no_proxy": "inside.test", "KEPT": "yes"}
    one, two = [json.loads(flow.agent("print(json.dumps(dict(os.environ)))", name=name).stdout) for name in "ab"]
    assert "made-up" not in str(one) and f"{flow.server.url}/" not in str(one) and "OPENAI_API_BASE" not in one
    assert (one["KEPT"], one["NO_PROXY"], one["no_proxy"]) == ("yes", "inside.test,127.0.0.1", "inside.test,127.0.0.1")
    assert one["OPENAI_API_KEY"] == one["ANTHROPIC_API_KEY"] != two["OPENAI_API_KEY"]


def test_a_bearer_token_stands_in_for_a_key(flow):
    flow.env |= {"ANTHROPIC_API_KEY": "", "ANTHROPIC_AUTH_TOKEN": "made-up\r\n"}
    flow.server.script = [Say("hello")]
    flow.agent("call(MESSAGES, {})")
    headers = flow.server.requests[0].headers
    assert headers["authorization"] == "Bearer made-up" and "x-api-key" not in headers


@pytest.mark.parametrize("form", ["error", "escaped", "split stream", "bad key"])
def test_an_echoed_key_is_masked(flow, form):
    echo = json.dumps({"error": {"message": f"before {OPENAI_KEY} after"}}).encode()
    whole = event({"choices": [{"delta": {"content": f"before {OPENAI_KEY} after"}}]}) + b"data: [DONE]\n\n"
    flow.server.script = [
        {
            "error": Raw(400, echo, content_type=f"application/json; key={OPENAI_KEY}"),
            "escaped": Raw(400, echo.replace(b"/", b"\\/").replace(b"sk-", b"sk\\u002d")),
            "split stream": stream(bytes([byte]) for byte in whole),
            "bad key": Raw(401, echo),
        }[form]
    ]
    done = flow.agent(ASK, status=125 if form == "bad key" else 0)
    assert "before [key] after" in done.stdout + done.stderr
    assert "0123456789abcdef" not in done.stdout + done.stderr and b"0123456789abcdef" not in all_kept(flow)


def test_a_placeholder_key_does_not_garble_replies(flow):
    flow.env["OPENAI_API_KEY"] = "anything"
    flow.server.script = [Say("Is there anything else?")]
    assert "anything else" in flow.agent(ASK).stdout


def test_no_redirect_is_followed(flow):
    with ModelServer([Say("stolen")]) as other:
        flow.server.script = [Raw(307, headers={"Location": f"{other.url}/v1{CHAT}"})]
        done = flow.agent(ASK, status=125)
    assert "redirects" in done.stderr and (other.requests, len(flow.server.requests)) == ([], 1)


def test_no_path_leaves_the_base_url(flow):
    flow.server.script = lambda _: Raw(body={})
    with ModelServer() as other:
        host = other.url.removeprefix("http://")
        bad = [f"/anthropic@{host}/", f"/anthropic//{host}/", f"{other.url}/anthropic/v1/models", "/anthropic0/", "/"]
        bad += [f"/openai/v1/{up}/admin" for up in ("..", "%2e%2E", "%252e%252e", "a%5c", "a%00")]
        done = flow.agent(f"for target in {[*bad, '/openai/v1/models/org%2Fname:v1']}: call(MESSAGES, target=target)")
    assert [status for status, *_ in seen(done)] == [404] * len(bad) + [200]
    assert (other.requests, [sent.path for sent in flow.server.requests]) == ([], ["/v1/models/org%2Fname:v1"])


def test_what_is_no_model_call_is_refused_and_no_step(flow):
    flow.server.script = [Say("hello")]
    done = flow.agent("""
token = os.environ["OPENAI_API_KEY"]
for wrong in ["", token[:-1], token + "0", token[:-1] + "x"]:
    call(CHAT, {}, {"Authorization": f"Bearer {wrong}"})
    call(MESSAGES, {}, {"x-api-key": wrong})
call(CHAT, b"--boundary")
call(CHAT, b"[" * 100000)
call(CHAT, b" " * ((32 << 20) + 1))
call(CHAT, {})""")
    assert [status for status, *_ in seen(done)] == [401] * 8 + [400, 400, 413, 200]
    assert len(flow.server.requests) == len(flow.records("request")) == 1


def test_connections_without_the_token_are_refused_at_their_head_and_only_so_many_kept(flow):
    flow.server.script = [Say("hello")]
    done = flow.agent("""
import socket
address = ("127.0.0.1", urlsplit(os.environ["OPENAI_BASE_URL"]).port)
def stranger(sent):
    connection = socket.create_connection(address, timeout=60)
    connection.sendall(sent)
    return connection
for sent in [b"POST / HTTP/1.1\\r\\nContent-Length: 999999\\r\\n\\r\\n", b"x" * 99999]:
    assert stranger(sent).recv(12) == b"HTTP/1.1 401"
held = []
for _ in range(257):
    held.append(stranger(b"POST"))
    if len(held) % 64 == 0:  # so that the listener's queue never fills
        stranger(b"\\n\\n").recv(1)
assert held[0].recv(1) == b""
call(CHAT, {})""")
    assert seen(done)[0][0] == 200


@pytest.mark.parametrize("streams", [False, True])
def test_an_integer_of_any_size_passes_both_ways(flow, streams):
    response = {"tools": [{"maximum": 2**64 - 1}], "usage": {"input_tokens": 5, "output_tokens": 2}}
    last = event({"type": "response.completed", "response": response})
    flow.server.script = [stream([last]) if streams else Raw(body=response)]
    [[status, _, body]] = seen(flow.agent("call(RESPONSES, {'maximum': 2**64 - 1})"))
    assert (status, flow.server.requests[0].body) == (200, {"maximum": 2**64 - 1}) and str(2**64 - 1) in body
    assert flow.records("reply")[0]["tokens"] == {"input": 5, "output": 2}


def test_a_request_that_the_ledger_could_not_read_back_is_not_written(flow):
    flow.server.script = [Say("hello")]
    done = flow.agent("for depth in (2046, 2047): call(CHAT, b'[' * depth + b']' * depth)", status=125)
    assert "nested too deeply" in done.stderr and flow.json("list")[0]["steps"] == 1


def test_a_reply_past_the_limit_is_no_answer(flow):
    flow.server.script = [Raw(body=(b" " * (1 << 20) for _ in range(65)))]
    assert "larger than" in flow.agent(ASK, status=125).stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [("OPENAI_BASE_URL", "localhost:1"), ("ANTHROPIC_API_KEY", "made\nup"), ("TOOLJAIL_MODEL_RETRIES", "many")],
)
def test_a_bad_setting_is_named(flow, name, value):
    flow.env[name] = value
    assert name in flow.agent("open('ran', 'w')", status=125).stderr and not (flow.work / "ran").exists()


BODIES = {
    CHAT: {"choices": [{"message": {"tool_calls": [{"function": {"name": "shell", "arguments": '{"n": 1}'}}]}}]},
    RESPONSES: {"output": [{"type": "function_call", "name": "shell", "arguments": '{"n": 1}'}]},
    MESSAGES: {"content": [{"type": "tool_use", "name": "shell", "input": {"n": 1}}]},
}


def fork(flow, name, contents, status=0):
    (flow.outside / "reply").write_bytes(contents.encode())
    return flow.cli("fork", "a", "--id", name, "--step", "1", "--output", flow.outside / "reply", status=status)


@each_api
@pytest.mark.parametrize("streams", [False, True])
def test_a_file_stands_in_for_a_reply(flow, path, streams):
    flow.server.script = [Say("original")]
    [[_, kind, original]] = seen(flow.agent(f"call({path!r}, prompt({path!r}, 'hi', stream={streams}))"))
    files = {
        "\ufeffplain\r\ntext\r\n": "assistant | plain\n                | text\n",
        '{"answer": 42}': 'assistant | {"answer": 42}',
        json.dumps(BODIES[path]): 'tool call | shell {"n":',
        original.replace("orig", "marg"): "assistant | marginal",
        json.dumps(flow.records("reply")[0]["result"]).replace("orig", "nom"): "assistant | nominal",
    }
    for number, (contents, shown) in enumerate(files.items()):
        assert seen(fork(flow, f"f{number}", contents))[0][:2] == [200, kind]
        assert shown in flow.cli("show", f"f{number}").stdout
    assert "line 2" in fork(flow, "broken", '{\n"choices": [,', status=125).stderr
    assert "has a list" in fork(flow, "other", json.dumps(BODIES[MESSAGES if path == CHAT else CHAT]), 125).stderr
    assert len(flow.server.requests) == 1


@needs_sdks
@pytest.mark.once
@pytest.mark.parametrize("path", [CHAT, RESPONSES])
def test_the_real_sdk_reads_a_stream_made_from_a_file(flow, path):
    ask = {
        CHAT: "chat.completions.stream({ model: 'm', messages: [] }).finalChatCompletion()",
        RESPONSES: "responses.stream({ model: 'm', input: 'hi' }).finalResponse()",
    }
    source = f"import OpenAI from '{PROJECT}/node_modules/openai/index.mjs'; "
    source += f"console.log(JSON.stringify(await new OpenAI().{ask[path]}))"
    flow.server.script = lambda _: Raw(400, {"error": {"message": "no"}})
    (flow.outside / "agent.mjs").write_text(source)
    flow.cli("run", "--id", "a", "--", "node", flow.outside / "agent.mjs", status=1)
    assert '"in its place"' in fork(flow, "text", "in its place").stdout
    assert '"arguments":"{\\"n\\": 1}"' in fork(flow, "call", json.dumps(BODIES[path])).stdout
