"""Bad clients, a full disk and a second service each get a clear error, and other clients carry on."""

import contextlib
import json
import socket
import sqlite3
from pathlib import Path

import pytest
from harness import wait_for
from serving import (
    INVALID_PARAMS,
    INVALID_REQUEST,
    NOT_FOUND,
    PARSE_ERROR,
    STORAGE_FAILED,
    UNKNOWN_METHOD,
    gated,
    replayed,
    sh,
)


def request(method="run", **params):
    return json.dumps({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}).encode()


MALFORMED = [
    (b"{", PARSE_ERROR, "not JSON"),
    (b"\xff\0", PARSE_ERROR, "not JSON"),
    (b"[" * 100000, PARSE_ERROR, "depth"),
    (b'{"id": 1, "id": 2}', PARSE_ERROR, "duplicate"),
    (b"[" + request("stats") + b"]", INVALID_REQUEST, "batch"),
    (b"3", INVALID_REQUEST, "object"),
    (b'{"id": 7, "method": "stats"}', INVALID_REQUEST, "2.0"),
    (b'{"jsonrpc": "2.0", "id": 7}', INVALID_REQUEST, "method"),
    (b'{"jsonrpc": "2.0", "id": {}, "method": "stats"}', INVALID_REQUEST, "id"),
    (b'{"jsonrpc": "2.0", "id": 7, "method": "run", "params": ["true"]}', INVALID_PARAMS, "object"),
    (request("frobnicate"), UNKNOWN_METHOD, "frobnicate"),
    (request(), INVALID_PARAMS, "argv"),
    (request(argv=[]), INVALID_PARAMS, "argv"),
    (request(argv="true"), INVALID_PARAMS, "argv"),
    (request(argv=["tr\0ue"]), INVALID_PARAMS, "NUL"),
    (request(argv=["true"], wokdir="."), INVALID_PARAMS, "workdir"),
    (request(argv=["true"], workdir="x" * 5000), INVALID_PARAMS, "longer"),
    (request(argv=["true"], key=""), INVALID_PARAMS, "key"),
    (request(argv=["true"], labels={"a": 1}), INVALID_PARAMS, "labels"),
    (request(argv=["true"], stdin_base64="%"), INVALID_PARAMS, "base64"),
    (request(argv=["true"], stdin="", stdin_base64=""), INVALID_PARAMS, "not both"),
    (request("get"), INVALID_PARAMS, "key"),
    (request("wait", key="' OR 1 --"), NOT_FOUND, "OR 1"),
]


def test_malformed_requests(service):
    client = service.start()
    for line, code, cause in MALFORMED:
        client.socket.sendall(line + b"\n\r\n")
        error = client.read()["error"]
        assert error["code"] == code and cause in error["message"], (line[:80], error)
    assert client.run(argv=["true"], policy=None)["exit_code"] == 0
    assert len(service.log()) == 1


def test_a_notification_is_not_answered(service):
    client = service.start()
    client.socket.sendall(b'{"jsonrpc": "2.0", "method": "stats"}\n' + request("stats") + b"\n")
    assert client.read()["id"] == 7


def test_a_line_may_have_16_mib_and_no_more(service):
    client = service.start()
    client.socket.sendall(request("stats").ljust(16 << 20) + b"\n")
    assert "result" in client.read()
    client.socket.sendall(request("stats").ljust((16 << 20) + 1))
    reply = client.read()
    assert (reply["id"], reply["error"]["code"]) == (None, INVALID_REQUEST) and "16 MiB" in reply["error"]["message"]
    assert service.connect().run(argv=["true"])["exit_code"] == 0
    client.socket.sendall(request(**sh("touch ran")) + b"\n")
    assert client.ask("stats")["calls"] == 1 and not (service.root / "ran").exists()


def test_a_half_close_within_a_line_is_told_so(service):
    client = service.start()
    client.socket.sendall(request(argv=["true"])[:-5])
    client.socket.shutdown(socket.SHUT_WR)
    assert client.read()["error"]["code"] == PARSE_ERROR
    assert client.lines.read() == b""


def test_a_client_that_never_reads_holds_up_only_its_own_tool(service):
    deaf = service.start("--patience", "1h")
    deaf.send("run", **sh("echo >>flood.runs; head -c 200000000 /dev/zero; touch ended", events=True))
    service.await_runs("flood")
    other = service.connect()
    assert other.run(argv=["sleep", "0.5"])["exit_code"] == 0
    assert other.ask("stats")["dropped"] == 0 and not (service.root / "ended").exists()


def test_a_client_that_never_reads_is_dropped_and_its_keyed_result_kept(service):
    deaf = service.start("--patience", "300ms")
    deaf.send("run", argv=["seq", "1000000"], events=True, key="k")
    with contextlib.suppress(ConnectionError):
        deaf.socket.sendall((request("describe") + b"\n") * 100000)
    service.hear("it has read none of its answers")
    other = service.connect()
    assert other.ask("stats")["dropped"] == 1
    assert other.run(argv=["echo"]).out == "\n"
    wait_for(lambda: service.log("--key", "k", "--outcome", "exited"), "the keyed call to end")


def test_a_full_disk_starts_nothing_and_loses_nothing(service, jail):
    service.state.mkdir()
    mount = f'mount -t tmpfs -o size=8m none {service.state} && exec "$@"'
    jail.prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    client = service.start()
    earlier = client.run(argv=["echo", "earlier"], key="earlier")
    number = client.send("run", **gated("a", key="a"))
    service.await_runs("a")
    filler = Path(f"/proc/{service.process.pid}/root{service.state}/filler")
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(8 << 20))

    code, message = client.refusal("run", **sh("touch ran"))
    assert code == STORAGE_FAILED and "not started" in message and "full" in message
    service.release("a")
    error = client.reply(number)["error"]
    assert (error["code"], error["data"]["result"]["stdout"]["text"]) == (STORAGE_FAILED, "a\n")
    assert client.refusal("run", **gated("a", key="a"))[0] == STORAGE_FAILED
    assert service.connect().ask("get", key="earlier")["result"] == earlier

    filler.unlink()
    wait_for(lambda: "result" in client.reply(client.send("get", key="a")), "the result to be stored")
    assert client.run(**gated("a", key="a")) == replayed(error["data"]["result"])
    assert client.run(argv=["true"])["exit_code"] == 0
    assert service.runs("a") == 1 and not (service.root / "ran").exists()


@pytest.mark.parametrize(("option", "cause"), [("--state", "another service listens"), ("--socket", "service holds")])
def test_a_second_service_is_refused(service, jail, option, cause):
    service.start()
    done = jail.cli(*service.arguments(option, jail.base / "other"))
    assert done.returncode == 125 and cause in done.stderr
    assert service.connect().run(argv=["true"])["exit_code"] == 0


def test_bad_options_are_named(service, jail):
    (jail.base / "file").write_text("kept")
    (service.root / "link").symlink_to(jail.outside)
    for options, cause in [
        (["--jobs", "0"], "--jobs"),
        (["--keep-for", "soon"], "--keep-for"),
        (["--allow-uid", "ada"], "--allow-uid"),
        (["--root", "/"], "--root"),
        (["--root", jail.base / "absent"], "No such file or directory; make it first"),
        (["--policies", jail.outside], "holds no policy"),
        (["--state", service.root / "link/state"], "symbolic link"),
        (["--state", service.root], "--root cannot be within"),
        (["--socket", jail.base / "file"], "not a socket"),
        (["--socket", "x" * 200], "at most"),
        (["extra"], "only options"),
    ]:
        done = jail.cli(*service.arguments(*options))
        assert done.returncode == 125 and cause in done.stderr, (options, done.stderr)
    assert (jail.base / "file").read_text() == "kept"


def test_a_store_of_another_version_is_left_alone(service, jail):
    service.state.mkdir()
    with contextlib.closing(sqlite3.connect(service.state / "calls.db")) as database:
        database.execute("PRAGMA user_version = 99")
    before = (service.state / "calls.db").read_bytes()
    for arguments in (service.arguments(), ["log", "--state", service.state]):
        done = jail.cli(*arguments)
        assert done.returncode == 125 and "schema version 99" in done.stderr
    assert (service.state / "calls.db").read_bytes() == before
