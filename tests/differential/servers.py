"""The far host: git over HTTP and ssh, LFS, and the files of /srv/www/HOST as registries.

usage: servers.py PID ADDRESS UID OWNER, as root in a new network namespace, which it joins to that of PID.
"""

import ctypes
import http.server
import json
import os
import socketserver
import subprocess
import sys
import threading
from pathlib import Path

CLONE_NEWUSER = 0x10000000
LFS_OBJECTS = Path("/srv/lfs")


class Http(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def translate_path(self, path):
        self.directory = "/srv/www/" + self.headers["Host"]
        return super().translate_path(path)

    def guess_type(self, path):
        return super().guess_type(path) if Path(path).suffix else "application/json"

    def end_headers(self):
        self.send_header("Cache-Control", "max-age=315360000")
        super().end_headers()

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return data

    def reply(self, data, content_type="application/json"):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def git(self):
        path, _, query = self.path.partition("?")
        variables = {
            "PATH": os.defpath,
            "GIT_PROJECT_ROOT": "/srv/git",
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "ada",
        }
        variables |= {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
        for name in ("Content-Encoding", "Git-Protocol"):
            variables["HTTP_" + name.upper().replace("-", "_")] = self.headers.get(name, "")
        variables["CONTENT_TYPE"] = self.headers.get("Content-Type", "")
        answer = subprocess.run(["git", "http-backend"], input=self.body(), env=variables, capture_output=True).stdout
        status = b"404 Not Found" if answer.startswith(b"Status: 404") else b"200 OK"
        self.wfile.write(b"HTTP/1.0 " + status + b"\r\n" + answer)

    def lfs_batch(self):
        request = json.loads(self.body())
        for item in request["objects"]:
            item["actions"] = {request["operation"]: {"href": f"http://git.test/lfs/{item['oid']}"}}
        self.reply(json.dumps({"objects": request["objects"]}).encode(), "application/vnd.git-lfs+json")

    def do_GET(self):
        if self.headers["Host"] != "git.test":
            super().do_GET()
        elif self.path.startswith("/lfs/"):
            self.reply((LFS_OBJECTS / Path(self.path).name).read_bytes(), "application/octet-stream")
        else:
            self.git()

    def do_PUT(self):
        (LFS_OBJECTS / Path(self.path).name).write_bytes(self.body())
        self.reply(b"")

    def do_POST(self):
        if self.path.endswith("/objects/batch"):
            self.lfs_batch()
        elif self.headers["Host"] == "git.test" and "/info/lfs/" not in self.path:
            self.git()
        else:  # npm's audit, and LFS's locks
            self.body()
            self.reply(b"{}")


class Ssh(socketserver.BaseRequestHandler):
    def handle(self):
        subprocess.run(["dropbear", "-i", "-s", "-r", "/srv/ssh/host_key"], stdin=self.request, stdout=self.request)


def main(pid, address, uid, owner):
    steps = f"link add far type veth peer name near netns {pid}\naddress add {address}/24 dev far\nlink set far up\n"
    subprocess.run(["ip", "-batch", "-"], input=steps.encode(), check=True)
    socketserver.TCPServer.request_queue_size = 128
    web, ssh = socketserver.ThreadingTCPServer((address, 80), Http), socketserver.ThreadingTCPServer((address, 22), Ssh)
    os.setgroups([])
    os.setgid(int(owner))
    os.setuid(int(owner))
    if owner != uid:
        if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWUSER):
            raise OSError(ctypes.get_errno(), "unshare")
        for name, text in {"setgroups": "deny", "uid_map": f"{uid} {owner} 1", "gid_map": f"{uid} {owner} 1"}.items():
            Path("/proc/self", name).write_text(text)
    print("ready", flush=True)
    threading.Thread(target=ssh.serve_forever).start()
    web.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
