"""A loopback HTTP server that answers each request with what a function returns."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextlib.contextmanager
def json_server(answer, port=0):
    """Yields its URL. ANSWER(path, body) gives a document, a string for plain text, or None for no content."""

    class Handler(BaseHTTPRequestHandler):
        def pieces(self):
            yield self.rfile.read(int(self.headers["content-length"] or 0))
            while self.headers["transfer-encoding"] and (size := int(self.rfile.readline(), 16)):
                yield self.rfile.read(size)
                self.rfile.readline()

        def do_POST(self):
            reply = answer(self.path, json.loads(b"".join(self.pieces()) or "null"))
            body = b"" if reply is None else reply.encode() if isinstance(reply, str) else json.dumps(reply).encode()
            with contextlib.suppress(ConnectionError):
                self.send_response(200 if body else 204)
                self.send_header("content-type", "text/plain" if isinstance(reply, str) else "application/json")
                self.send_header("content-length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
