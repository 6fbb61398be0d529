"""Web servers for the HTTP tests, with a private CA: one in Python that keeps what it got, and nginx."""

import contextlib
import gzip
import hashlib
import http.server
import json
import os
import random
import shutil
import ssl
import subprocess
import threading
from types import SimpleNamespace

import pytest
from harness import TIMEOUT, wait_for
from servers import FAR, bound

NAMES = "DNS:a.test,DNS:other.test,DNS:localhost,IP:127.0.0.1"


def make_certificate(directory, name, *options):
    key, certificate = directory / f"{name}.key", directory / f"{name}.pem"
    request = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    where = ["-subj", f"/CN={name}", "-keyout", key, "-out", certificate]
    subprocess.run([*request, *where, *options], check=True, capture_output=True)
    return certificate, key


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pki")
    ca, ca_key = make_certificate(directory, "ca", "-addext", "keyUsage=critical,keyCertSign")
    extensions = ["-addext", f"subjectAltName={NAMES}", "-addext", "basicConstraints=CA:FALSE"]
    certificate, key = make_certificate(directory, "host", "-CA", ca, "-CAkey", ca_key, *extensions)
    return SimpleNamespace(ca=str(ca), certificate=certificate, key=key)


class Handler(http.server.BaseHTTPRequestHandler):
    """Each route is a method. Any other path gets the request line, and the hash of a body."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def read_body(self):
        if not self.headers["Transfer-Encoding"]:
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = bytearray()
        while size := int(self.rfile.readline() or b"0", 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return bytes(body)

    def answer(self):
        self.body = self.read_body()
        self.server.requests.append(SimpleNamespace(line=f"{self.command} {self.path}", headers=self.headers))
        getattr(self, "route_" + self.path.split("?")[0].split("/")[1], self.route_)()

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    def start(self, headers, status=200):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, body, headers=(), status=200):
        self.start({**dict(headers), "Content-Length": len(body)}, status)
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def route_(self):
        digest = f" {hashlib.sha256(self.body).hexdigest()}" if self.body else ""
        self.reply(f"{self.command} {self.path}{digest}\n".encode())

    def route_mirror(self):
        self.reply(self.body)

    def route_random(self):
        self.reply(random.randbytes(300))

    def route_echo(self):
        """Every header that any request has had, a byte at a time."""
        self.start({"Transfer-Encoding": "chunked", "X-Echo": self.headers["Authorization"]})
        for byte in "".join(str(request.headers) for request in self.server.requests).encode():
            self.chunk(bytes([byte]))
        self.chunk(b"")

    def route_login(self) -> None:
        """Gives out credentials: in a cookie, in a header, and in the URL that it redirects to."""
        given = {"Set-Cookie": "id=given-cookie; Path=/", "X-Auth-Token": "given-token", "X-RateLimit-Tokens": "7"}
        self.reply(b"", {**given, "Location": "/inside?lang=en&X-Amz-Signature=given%2Fsignature"}, 302)

    def route_inside(self) -> None:
        self.reply(b"welcome\n" if "id=given-cookie" in self.headers.get("Cookie", "") else b"who?\n")

    def route_page(self) -> None:
        self.reply(hashlib.sha256(self.path.encode()).hexdigest().encode() + b"\n")

    def route_gzip(self):
        self.reply(gzip.compress(str(self.headers).encode()), {"Content-Encoding": "gzip"})

    def route_events(self):
        """The second event waits for a request to /next, which the client makes once it has the first."""
        self.start({"Transfer-Encoding": "chunked", "Content-Type": "text/event-stream"})
        self.chunk(b"data: one\n\n")
        self.server.next.wait(TIMEOUT)
        self.chunk(b"data: two\n\n")
        self.chunk(b"")

    def route_next(self):
        self.server.next.set()
        self.reply(b"")

    def route_unframed(self):
        self.start({"Connection": "close"})
        self.wfile.write(b"to the end\n")
        if self.path == "/unframed" and isinstance(self.connection, ssl.SSLSocket):
            with contextlib.suppress(OSError):
                self.connection.unwrap()  # TLS's notice of the end, which /unframed/cut goes without

    def route_short(self):
        self.start({"Content-Length": 100, "Connection": "close"})
        self.wfile.write(b"cut")

    def route_upgrade(self):
        self.start({"Connection": "Upgrade", "Upgrade": self.headers["Upgrade"]}, 101)
        self.wfile.write(self.rfile.readline().upper())
        self.close_connection = True

    def route_git(self):
        path, _, query = self.path.removeprefix("/git").partition("?")
        cgi = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "anyone",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
            "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
        }
        done = subprocess.run(["git", "http-backend"], env=cgi, input=self.body, capture_output=True, check=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        self.reply(body, dict(line.split(": ", 1) for line in head.decode().split("\r\n")))


class Site:
    def __init__(self, pki, root):
        self.pki, self.root, self.requests, self.next = pki, root, [], threading.Event()
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(pki.certificate, pki.key)

    def plain(self, visit):
        Handler(visit.socket, visit.peer, self)

    def tls(self, visit):
        with self.context.wrap_socket(visit.socket, server_side=True) as wrapped:
            Handler(wrapped, visit.peer, self)

    def lines(self):
        return [request.line for request in self.requests]

    def policy(self, *rules, top=(), **keys):
        """The text of a policy that trusts this site's CA, with these HTTP rules and other keys of `network`."""
        network = {"allow": ["a.test", "other.test"], "ca_file": self.pki.ca, "http": rules, **keys}
        return json.dumps({"network": {key: value for key, value in network.items() if value}, **dict(top)})


@pytest.fixture
def site(jail, pki, serve):
    """a.test and other.test, at 80 and 443."""
    made = Site(pki, jail.outside)
    serve(FAR, 80, made.plain)
    serve(FAR, 443, made.tls)
    yield made
    made.next.set()


NGINX = """
daemon off; user root; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log off; client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    types {{ text/html html; application/json json; }}
    server {{
        listen {address}:443 ssl http2; ssl_certificate {pki.certificate}; ssl_certificate_key {pki.key};
        root {root}; gzip on; gzip_min_length 0; gzip_types *;
        location /git/ {{ proxy_pass http://127.0.0.1:{backend}; }}
    }}
}}
"""


@pytest.fixture
def nginx(jail, pki, serve):
    """a.test at 443: the files in `jail.outside`, and its repositories beneath /git."""
    if not shutil.which("nginx"):
        pytest.skip("nginx is not installed")
    made = Site(pki, jail.outside)
    backend = serve("127.0.0.1", 0, made.plain).port
    (jail.base / "nginx.conf").write_text(NGINX.format(address=FAR, pki=pki, root=jail.outside, backend=backend))
    # nginx takes over the sockets in $NGINX. This one is of the far host, and is listening already.
    with bound(FAR, 443) as listener:
        listener.listen()
        listener.setblocking(False)
        argv = [shutil.which("nginx"), "-p", jail.base, "-c", "nginx.conf", "-e", "stderr"]
        process = subprocess.Popen(argv, env={"NGINX": f"{listener.fileno()};"}, pass_fds=[listener.fileno()])
    with process:
        wait_for((jail.base / "nginx.pid").exists, "nginx to start")
        yield made
        process.terminate()


def rules_of(result):
    return [(violation["rule"], violation["target"]) for violation in result["violations"]]


def send_raw(jail, data, policy, host="a.test"):
    """Sends DATA to port 80 from a jail. The output is all that comes back."""
    source = (
        f"import socket, sys; s = socket.create_connection(({host!r}, 80)); s.sendall({data!r})\n"
        "s.shutdown(socket.SHUT_WR); sys.stdout.buffer.write(s.makefile('rb').read())"
    )
    return jail.python(source, policy=policy)
