"""What the programs under tooljail-flow in the tests call models with. It adds nothing to a request."""

import http.client
import json
import os
from urllib.parse import urlsplit

CHAT, RESPONSES, MESSAGES = "/chat/completions", "/responses", "/v1/messages"


def send(path, body=None, headers=None, target=None):
    """Returns the response, unread. BODY is bytes, or a value for JSON. TARGET replaces the whole path."""
    api = "ANTHROPIC" if path.startswith("/v1/") else "OPENAI"
    base, token = urlsplit(os.environ[f"{api}_BASE_URL"]), os.environ[f"{api}_API_KEY"]
    credential = {"x-api-key": token} if api == "ANTHROPIC" else {"Authorization": f"Bearer {token}"}
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    connection = http.client.HTTPConnection(base.netloc)
    headers = {"Connection": "close", **credential, **(headers or {})}
    connection.request("GET" if body is None else "POST", target or base.path + path, data, headers)
    return connection.getresponse()


def call(*arguments, **settings):
    """Prints the status, content type and body as a line of JSON, and returns the body."""
    with send(*arguments, **settings) as response:
        text = response.read().decode("latin-1")
    print(json.dumps([response.status, response.headers["Content-Type"], text]), flush=True)
    return text


def prompt(path, *texts, **settings):
    """A request's body, in which the user and the assistant take turns."""
    messages = [{"role": ["user", "assistant"][i % 2], "content": text} for i, text in enumerate(texts)]
    return {"model": "scripted", "input" if path == RESPONSES else "messages": messages, **settings}
