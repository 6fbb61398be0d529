"""Over the socket, real programs that one call starts and later ones use; their streams, and a session's files."""

import base64
import hashlib
import http.client
import os
from pathlib import Path

import pytest
from harness import IS_ROOT, wait_for
from serving import INVALID_PARAMS, NOT_FOUND, NOT_PERMITTED, sh


class Output:
    """Follows one stream of a call."""

    def __init__(self, client, call, stream="stdout"):
        self.client, self.params = client, {"id": call["id"], "stream": stream, "wait_ms": 60000}
        self.text, self.offset, self.done = "", 0, False

    def read(self):
        piece = self.client.ask("read_output", offset=self.offset, **self.params)
        self.text, self.offset, self.done = self.text + piece["text"], piece["next_offset"], piece["done"]

    def until(self, text):
        while text not in self.text:
            assert not self.done, self.text
            self.read()

    def whole(self):
        while not self.done:
            self.read()
        return self.text


def encode(data):
    return base64.b64encode(data).decode()


def test_a_dev_server_is_used_published_and_stopped(service):
    (service.root / "index.html").write_text("hello")
    starter = service.start()
    argv = ["python3", "-u", "-m", "http.server", "--bind", "127.0.0.1", "8123"]
    server = starter.ask("run", argv=argv, session="s", background=True, join_stderr=True)
    assert (server["state"], server["result"]) == ("running", None)
    starter.close()
    client = service.connect()
    output = Output(client, server)
    output.until("Serving HTTP")
    fetch = ["curl", "-sS", "http://127.0.0.1:8123/index.html"]
    assert client.run(argv=fetch, session="s")["stdout"]["text"] == "hello"
    assert client.run(argv=fetch, session="other")["exit_code"] == 7
    output.until("GET /index.html")

    published = client.ask("publish", session="s", port=8123)
    assert published == client.ask("publish", session="s", port=8123) and published["port"] == 8123
    outside = http.client.HTTPConnection(published["host"], published["host_port"], timeout=60)
    outside.request("GET", "/index.html")
    assert outside.getresponse().read() == b"hello"
    outside.close()
    assert client.refusal("publish", session="none", port=8123)[0] == NOT_FOUND
    assert client.refusal("publish", session="s", port=65536)[0] == INVALID_PARAMS

    client.ask("signal", id=server["id"], signal="SIGINT")
    ended = client.ask("wait", id=server["id"])
    assert (ended["result"]["exit_code"], ended["alive"]) == (0, False) and "Keyboard interrupt" in output.whole()
    assert client.refusal("signal", id=server["id"], signal=2)[0] == NOT_FOUND
    closed = client.ask("session_close", session="s")
    with pytest.raises(ConnectionRefusedError):
        outside.connect()
    (record,) = service.log("--id", closed["id"])
    assert {"type": "publish", "uid": os.geteuid(), **published}.items() <= record["events"][0].items()


@pytest.mark.once
@pytest.mark.skipif(IS_ROOT, reason="PostgreSQL refuses to run as root")
def test_postgresql_is_started_queried_and_stopped(service):
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"))
    client = service.start()

    def run(script):
        result = client.run(**sh(f"PATH={tools}:$PATH; {script}", session="db"))
        assert (result["exit_code"], result["violations"], result["notices"]) == (0, [], []), result
        return result

    run("initdb --no-sync -A trust -U app /tmp/data")
    started = run("pg_ctl -w -D /tmp/data -o '-k /tmp -c fsync=off' start")
    psql = "psql -h 127.0.0.1 -U app -At postgres -c"
    run(f"{psql} 'create table t as select 42 as n'")
    assert run(f"{psql} 'select n from t'")["stdout"]["text"] == "42\n"
    assert client.ask("get", id=started["id"])["alive"]
    run("pg_ctl -w -D /tmp/data stop")
    assert "database system is shut down" in Output(client, started).whole()
    status = client.ask("get", id=started["id"])
    assert (status["alive"], status["late"]) == (False, {"violations": [], "notices": []})


def test_a_repl_on_a_terminal(service):
    client = service.start()
    repl = client.ask("run", argv=["python3", "-q"], session="s", background=True, tty={"rows": 30, "columns": 100})
    output = Output(client, repl)
    output.until(">>> ")

    def enter(line, expected):
        assert client.ask("write_stdin", id=repl["id"], text=line)["open"]
        output.until(expected)

    enter("import os, time; n = 6 * 7; os.get_terminal_size()\n", "columns=100, lines=30")
    client.ask("resize", id=repl["id"], rows=10, columns=120)
    client.ask("session_list")  # which the supervisor answers after the resize
    enter("os.get_terminal_size()\n", "columns=120, lines=10")
    enter("print('a' + 'sleep'); time.sleep(600)\n", "asleep")
    enter("\x03", "KeyboardInterrupt\r\n>>> ")
    enter("import sys; print('re' + 'ading'); len(sys.stdin.read()) + 1000\n", "reading")
    assert client.ask("write_stdin", id=repl["id"], text="abc\n", eof=True)["open"]
    output.until("1004\r\n>>> ")
    enter("print(n + 1)\n", "43\r\n>>> ")
    client.ask("write_stdin", id=repl["id"], eof=True)
    assert client.ask("wait", id=repl["id"])["result"]["exit_code"] == 0 and output.whole()


def test_live_input_through_a_pipe(service):
    client = service.start()
    call = client.ask("run", argv=["wc", "-c"], session="s", background=True, open_stdin=True)
    assert client.refusal("resize", id=call["id"], rows=1, columns=1)[0] == INVALID_PARAMS
    assert client.refusal("signal", id=call["id"], signal="NONE")[0] == INVALID_PARAMS
    assert client.ask("write_stdin", id=call["id"], text="x" * 100000, eof=True)["bytes"] == 100000
    result = client.ask("wait", id=call["id"])["result"]
    assert (result["stdout"]["text"], result["stdin_bytes"]) == ("100000\n", 100000)


def test_late_output_follows_the_result_and_cancel_ends_one_call(service):
    client = service.start()
    other = client.run(**sh("sleep 600 &", session="s"))
    script = "echo early; (until [ -e go ]; do sleep 0.02; done; seq 30000; exec sleep 600) &"
    call = client.run(**sh(script, session="s"))
    assert call["stdout"]["text"] == "early\n"
    quiet = client.ask("read_output", id=call["id"], offset=6, wait_ms=20)
    assert (quiet["text"], quiet["done"]) == ("", False)
    (service.root / "go").touch()
    output = Output(client, call)
    output.until("\n30000\n")
    canceled = client.ask("cancel", id=call["id"])
    assert (canceled["alive"], canceled["result"]) == (False, call)
    assert client.ask("get", id=other["id"])["alive"]
    expected = "early\n" + "".join(f"{n}\n" for n in range(1, 30001))
    assert output.whole() == expected
    service.stop()
    assert Output(service.start(), call).whole() == expected


def test_a_background_call_needs_no_session(service):
    starter = service.start()
    call = starter.ask("run", **sh("echo one; until [ -e go ]; do sleep 0.02; done; echo two", background=True))
    starter.close()
    client = service.connect()
    output = Output(client, call)
    output.until("one\n")
    assert client.refusal("signal", id=call["id"], signal="INT")[0] == INVALID_PARAMS
    (service.root / "go").touch()
    assert output.whole() == "one\ntwo\n" and client.ask("wait", id=call["id"])["result"]["exit_code"] == 0


def test_a_call_that_is_not_in_the_background_ends_with_its_connection(service):
    starter = service.start()
    left = starter.run(**sh("sleep 600 &", session="s"))
    starter.send("run", **sh("echo >a.runs; sleep 600", session="s"))
    service.await_runs("a")
    starter.close()
    client = service.connect()
    wait_for(lambda: client.ask("stats")["outcomes"].get("canceled"), "the cancel")
    assert client.ask("get", id=left["id"])["alive"]


def test_a_large_file_moves_in_parts(service):
    client = service.start()
    data, part = os.urandom(30_000_000), 10_000_000
    where = {"session": "s", "path": "/tmp/new/large"}
    for offset in range(0, len(data), part):
        put = client.ask("put_file", base64=encode(data[offset : offset + part]), offset=offset, **where)
        assert put["exit_code"] == 0 and "file_error" not in put
    digest = client.run(argv=["sha256sum", "/tmp/new/large"], session="s")["stdout"]["text"]
    assert digest.split()[0] == hashlib.sha256(data).hexdigest()
    parts = [client.ask("get_file", offset=offset, length=part, **where) for offset in range(0, len(data), part)]
    assert b"".join(base64.b64decode(each["base64"]) for each in parts) == data and parts[0]["size"] == len(data)
    assert client.ask("get_file", **where)["file_error"] == "EFBIG"
    client.ask("put_file", base64=encode(b"short"), **where)
    assert client.ask("get_file", **where)["size"] == 5


def test_files_of_a_session_are_those_of_its_tools(service):
    canary = service.jail.base / "canary"
    canary.write_text("secret")
    (service.root / ".env").write_text("TOKEN=secret")
    client = service.start()
    script = f"echo hi >/tmp/a; chmod 640 /tmp/a; ln -s /tmp/a in; ln -s {canary} out"
    script += "; mkdir d; mkfifo d/p d/$(printf '\\377')"
    assert client.run(**sh(script, session="s"))["exit_code"] == 0
    assert client.ask("get_file", path="d/../in", session="s")["base64"] == encode(b"hi\n")
    for path in ("out", str(canary), ".env", str(service.state / "calls.key")):
        assert not client.ask("get_file", path=path, session="s")["base64"]
    assert client.ask("put_file", path="/etc/planted", base64="", session="s")["violations"]
    for method, path, error in [
        ("get_file", "d", "EISDIR"),
        ("list_files", "in", "ENOTDIR"),
        ("get_file", "x", "ENOENT"),
    ]:
        failed = client.ask(method, path=path, session="s")
        assert (failed["file_error"], failed["exit_code"], failed["exit_status"]) == (error, 1, 1)

    (entry,) = [each for each in client.ask("list_files", path="/tmp", session="s")["files"] if each["name"] == "a"]
    assert (entry["type"], entry["size"], entry["mode"]) == ("file", 3, 0o640)
    listed = {each["name"]: each for each in client.ask("list_files", path=".", session="s")["files"]}
    assert (listed["d"]["type"], listed["in"]["type"]) == ("directory", "symlink")
    assert listed["d"]["mtime_ms"] == (service.root / "d").stat().st_mtime_ns // 1000000
    odd = client.ask("list_files", path="d")["files"]
    assert [(each["type"], each.get("name_base64")) for each in odd] == [("other", None), ("other", encode(b"\xff"))]
    assert client.refusal("list_files", path="/tmp")[0] == NOT_PERMITTED
    assert client.ask("get_file", path="in")["file_error"] == "EACCES"


@pytest.mark.parametrize("place", [{}, {"session": "s"}], ids=["alone", "session"])
def test_the_newest_output_of_a_flood_stays_readable(service, place):
    service.policy("limits: {output: 1000}")
    client = service.start("--keep-output", "1M")
    printed = "".join(f"{n}\n" for n in range(1, 300001))
    call = client.ask("run", **sh("seq 300000; exec sleep 600", background=True, **place))
    wait_for(lambda: client.ask("read_output", id=call["id"])["bytes"] == len(printed), "the flood")

    def after_the_gap():
        gap = client.ask("read_output", id=call["id"], offset=1000)
        assert (gap["text"], gap["done"], gap["next_offset"]) == ("", False, 1000 + gap["skipped"])
        assert 400_000 < len(printed) - gap["next_offset"] <= 512 << 10
        output = Output(client, call)
        output.offset = gap["next_offset"]
        output.until("\n300000\n")
        return output.text == printed[gap["next_offset"] :]

    assert after_the_gap()
    (file,) = (service.state / "output").iterdir()
    assert file.stat().st_blocks * 512 < 600_000
    service.process.terminate()
    assert service.process.wait(60) == 0
    client = service.start("--keep-output", "1M")
    result = client.ask("get", id=call["id"])["result"]
    assert result["outcome"] == "canceled" and "the service stopped" in result["notices"][-1]["message"]
    assert after_the_gap()


def test_only_a_lasting_call_is_free_of_the_default_time_limit(service):
    service.policy("{}")
    service.policy("limits: {wall_time: 10m}", "set")
    client = service.start()
    client.ask("session_open", session="short", limits={"wall_time": "1m"})
    hour = {"argv": ["true"], "limits": {"wall_time": "1h"}}
    for lasting in ({"background": True}, {"background": True, "session": "s"}, {"tty": True, "session": "s"}):
        assert client.ask("wait", id=client.ask("run", **hour, **lasting)["id"])["result"]["exit_code"] == 0
    for held in (
        {"open_stdin": True},
        {"session": "s"},
        {"background": True, "policy": "set"},
        {"background": True, "policy": "set", "session": "t"},
        {"background": True, "session": "short"},
    ):
        assert client.refusal("run", **hour, **held)[0] == NOT_PERMITTED
    for place in ({}, {"session": "s"}):
        (record,) = service.log("--id", client.ask("run", argv=["true"], background=True, **place)["id"])
        assert record["effective_policy"]["limits"]["wall_time"] == "unlimited"
