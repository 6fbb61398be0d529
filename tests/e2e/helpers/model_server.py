"""A scripted server for OpenAI's and Anthropic's APIs on loopback, which records what reached it.

    with ModelServer([Say(calls=[("shell", {"command": "ls"})]), Say("Done.")]) as server:
        subprocess.run(agent, env=server.env)

A script is a list of answers, or a function from a Request to one. An answer is a Say, which takes the form that
the request asks for, or a Raw.
"""

import contextlib
import dataclasses
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

OPENAI_KEY = "sk-made-up-openai/0123456789abcdef"
ANTHROPIC_KEY = "sk-made-up-anthropic-0123456789abcdef"


@dataclasses.dataclass
class Request:
    method: str
    path: str
    headers: dict
    data: bytes

    @property
    def body(self):
        return json.loads(self.data or "{}")


@dataclasses.dataclass
class Raw:
    """BODY is bytes, a value for JSON, or a generator of chunks. With CUT, the last chunk never comes."""

    status: int = 200
    body: object = b""
    headers: dict = dataclasses.field(default_factory=dict)
    content_type: str = "application/json"
    cut: bool = False


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]] if text else []


def event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()


def stream(chunks, cut=False):
    return Raw(body=(chunk for chunk in chunks), content_type="text/event-stream", cut=cut)


@dataclasses.dataclass
class Say:
    """The assistant's TEXT, and its CALLS as (name, arguments)."""

    text: str = ""
    calls: tuple = ()
    input_tokens: int = 10
    output_tokens: int = 5

    def answer(self, request, number=0):
        path = request.path.partition("?")[0]
        form = {"completions": self._chat, "responses": self._response, "messages": self._message}
        body, events = form[path.rpartition("/")[2]](request.body, number)
        return stream(events) if request.body.get("stream") else Raw(body=body)

    def _chat(self, asked, number):
        head = {"id": f"chatcmpl-{number}", "created": 1, "model": asked.get("model")}
        usage = {"prompt_tokens": self.input_tokens, "completion_tokens": self.output_tokens}
        usage["total_tokens"] = self.input_tokens + self.output_tokens
        message = {"role": "assistant", "content": self.text or None}
        deltas = [{"role": "assistant"}, *({"content": half} for half in halves(self.text))]
        for index, (name, arguments) in enumerate(self.calls):
            call, text = {"id": f"call_{number}_{index}", "type": "function"}, json.dumps(arguments)
            message.setdefault("tool_calls", []).append({**call, "function": {"name": name, "arguments": text}})
            deltas.append({"tool_calls": [{**call, "index": index, "function": {"name": name, "arguments": ""}}]})
            deltas += [{"tool_calls": [{"index": index, "function": {"arguments": half}}]} for half in halves(text)]
        end = {"index": 0, "finish_reason": "tool_calls" if self.calls else "stop"}
        chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
        chunks.append({"choices": [{**end, "delta": {}}]})
        if asked.get("stream_options", {}).get("include_usage"):
            chunks.append({"choices": [], "usage": usage})
        events = [event({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
        body = {**head, "object": "chat.completion", "choices": [{**end, "message": message}], "usage": usage}
        return body, [*events, b"data: [DONE]\n\n"]

    def _response(self, asked, number):
        output = []
        if self.text:
            content = [{"type": "output_text", "text": self.text, "annotations": []}]
            output.append({"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content})
        for index, (name, arguments) in enumerate(self.calls):
            ids = {"id": f"fc_{number}_{index}", "call_id": f"call_{number}_{index}"}
            output.append({"type": "function_call", **ids, "name": name, "arguments": json.dumps(arguments)})
        usage = {"input_tokens": self.input_tokens, "output_tokens": self.output_tokens}
        usage["total_tokens"] = self.input_tokens + self.output_tokens
        head = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": asked.get("model")}
        events = [{"type": "response.created", "response": {**head, "status": "in_progress", "output": []}}]
        for index, item in enumerate(output):
            item["status"] = "completed"
            events.append({"type": "response.output_item.added", "output_index": index, "item": item})
            place = {"output_index": index, "item_id": item["id"], "content_index": 0}
            for half in halves(self.text if item["type"] == "message" else ""):
                events.append({"type": "response.output_text.delta", **place, "delta": half})
            events.append({"type": "response.output_item.done", "output_index": index, "item": item})
        body = {**head, "status": "completed", "output": output, "usage": usage}
        return body, [*map(event, events), event({"type": "response.completed", "response": body})]

    def _message(self, asked, number):
        blocks = [{"type": "text", "text": self.text}] if self.text else []
        for index, (name, arguments) in enumerate(self.calls):
            blocks.append({"type": "tool_use", "id": f"toolu_{number}_{index}", "name": name, "input": arguments})
        head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": asked.get("model")}
        usage = {"input_tokens": self.input_tokens, "output_tokens": 1}
        events = [{"type": "message_start", "message": {**head, "content": [], "usage": usage}}]
        for index, block in enumerate(blocks):
            if block["type"] == "text":
                start, deltas = {"text": ""}, [{"type": "text_delta", "text": half} for half in halves(self.text)]
            else:
                pieces = halves(json.dumps(block["input"]))
                start, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in pieces]
            events.append({"type": "content_block_start", "index": index, "content_block": {**block, **start}})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        end, used = {"stop_reason": "tool_use" if self.calls else "end_turn"}, {"output_tokens": self.output_tokens}
        events += [{"type": "message_delta", "delta": end, "usage": used}, {"type": "message_stop"}]
        return {**head, "content": blocks, **end, "usage": {**usage, **used}}, [*map(event, events)]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.answer(Request(self.command, self.path, headers, data))
        chunks = answer.body
        if not hasattr(chunks, "__next__"):
            chunks = [chunks if isinstance(chunks, bytes) else json.dumps(chunks).encode()]
        self.close_connection = answer.cut
        with contextlib.suppress(ConnectionError):
            self.send_response(answer.status)
            for header in {
                "Content-Type": answer.content_type,
                "Transfer-Encoding": "chunked",
                **answer.headers,
            }.items():
                self.send_header(*header)
            self.end_headers()
            for chunk in filter(None, chunks):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            self.wfile.write(b"" if answer.cut else b"0\r\n\r\n")

    do_GET = do_POST = do_DELETE = serve

    def log_message(self, *_):
        pass


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, script=()):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.requests, self.lock = script, [], threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.env = {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": OPENAI_KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": ANTHROPIC_KEY,
        }
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def answer(self, request):
        with self.lock:
            number = len(self.requests)
            self.requests.append(request)
        if callable(self.script):
            answer = self.script(request)
        elif number < len(self.script):
            answer = self.script[number]
        else:
            answer = Raw(400, {"error": {"message": "the script has no more answers"}})
        return answer.answer(request, number) if isinstance(answer, Say) else answer

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
