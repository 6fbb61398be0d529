"""What the tool sent is delivered while the far side takes it. Otherwise the call does not succeed."""

import contextlib
import json
import re
import signal
import socket
import threading
import time

import pytest
from harness import TIMEOUT, wait_for
from processes import descendants, read_proc
from servers import FAR, bound, network, notices
from terminal import Terminal

ROUTES = {"plain": {}, "inspected": {"http": [{"host": "a.test"}]}, "slowed": {"bandwidth": "8MiB"}}
HEAD = b"POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: %d\r\n\r\n"
SIZE = 1_500_000  # more than a server's kernel takes for it, and less than the jail's holds
TIME_TO_SEND = "3s"  # a limit that leaves a busy host the time to start the jail, Python and the gateway


def upload(size=SIZE, then=""):
    """The source of a tool that sends a request, and exits without its answer."""
    return f"""import socket
with socket.create_connection(("a.test", 80)) as s:
    s.sendall({HEAD % size} + bytes({size}))
open("sent", "w").write("x")
{then}"""


def policy(route="plain", **top):
    return json.dumps({"network": {"allow": ["a.test", "a.test:81"], **ROUTES[route]}, **top})


@pytest.fixture
def hung(serve):
    """A server that reads nothing until `wake` is set."""
    wake = threading.Event()
    server = serve(port=80, handler=lambda visit: (wake.wait(TIMEOUT), visit.read()))
    server.wake = wake
    yield server
    wake.set()


def await_end_of_tool(jail):
    """Returns once the jail is dead, or soon before."""
    wait_for((jail.work / "sent").exists, "the tool to send")
    time.sleep(0.3)


def has_live_init(runner):
    return any(re.search(r"\(tooljail-init\) [^Z]", read_proc(f"/proc/{pid}/stat")) for pid in descendants(runner.pid))


def test_a_slow_server_gets_all_of_twelve_megabytes(jail, serve):
    def read_slowly(visit):
        while more := visit.socket.recv(1 << 16):
            visit.data += more
            time.sleep(len(more) / 1e6 if (jail.work / "sent").exists() else len(more) / 2e7)

    server = serve(port=80, handler=read_slowly)
    result = jail.python(upload(12_000_000), policy=policy())
    assert (result.clean(), result["notices"]) == ("", [])
    assert [(len(visit.data), visit.end) for visit in server.seen()] == [
        (len(HEAD % 12_000_000) + 12_000_000, "closed")
    ]


@pytest.mark.parametrize("route", ROUTES)
def test_the_call_waits_for_a_server_that_reads_only_after_the_tool_has_exited(jail, hung, route):
    runner = jail.start("run", *jail.policy(policy(route)), "--", "python3", "-c", upload())
    await_end_of_tool(jail)
    assert runner.poll() is None
    hung.wake.set()
    assert (runner.communicate(timeout=TIMEOUT), runner.returncode) == (("", ""), 0)
    assert [(len(visit.data), visit.end) for visit in hung.seen()] == [(len(HEAD % SIZE) + SIZE, "closed")]


@pytest.mark.parametrize("route", ROUTES)
def test_wall_time_ends_the_wait_and_fails_the_call(jail, hung, route):
    result = jail.python(upload(), policy=policy(route, limits={"wall_time": TIME_TO_SEND}))
    assert (result.status, result["limit"], result["exit_code"]) == (124, "wall_time", 0)
    assert "did not reach a.test:80: the call ended first" in notices(result, "not_delivered")[0]
    hung.wake.set()
    assert [visit.end for visit in hung.seen()] == ["reset"]


def test_wall_time_also_ends_the_wait_for_a_slow_link(jail, hung):
    hung.wake.set()
    slow = json.dumps({"network": {"allow": "a.test", "bandwidth": "10KiB"}, "limits": {"wall_time": TIME_TO_SEND}})
    result = jail.python(upload(200_000), policy=slow)
    assert (result.status, result["exit_code"]) == (124, 0) and notices(result, "not_delivered")


@pytest.mark.long
def test_with_no_wall_time_a_server_that_never_reads_is_given_up(jail, hung):
    result = jail.python(upload(), policy=policy())
    assert result.status == 125 and "a.test:80: it took nothing for 30 s" in result["error"]


@pytest.fixture
def quitter(jail, serve):
    """A server that closes with the request unread, once the tool has sent it."""

    def leave(visit):
        visit.socket.recv(1, socket.MSG_PEEK)  # With nothing unread yet, its close would be no reset.
        wait_for(lambda: any(jail.base.rglob("sent")), "the tool to send")

    return serve(port=80, handler=leave)


@pytest.mark.parametrize("route", ROUTES)
def test_a_server_that_leaves_after_the_tool_fails_the_call(jail, quitter, route):
    done = jail.cli("run", *jail.policy(policy(route)), "--", "python3", "-c", upload())
    assert done.returncode == 125 and "did not reach a.test:80: it closed the connection first" in done.stderr


def test_a_tools_own_failure_stays(jail, quitter):
    result = jail.python(upload(then="exit(3)"), policy=policy())
    assert (result.status, result["outcome"]) == (3, "exited") and notices(result, "not_delivered")


def test_a_reset_that_the_tool_could_have_seen_is_only_a_notice(jail, quitter):
    source = upload().replace('\nopen("sent", "w").write("x")', '\n    open("sent", "w"); select.select([s], [], [])')
    result = jail.python("import select\n" + source, policy=policy())
    assert result.status == 0 and "it reset the connection" in notices(result, "not_delivered")[0]


@pytest.mark.parametrize("route", ["plain", "inspected"])
def test_an_upload_that_the_server_turns_down_early_does_not_fail_the_call(jail, serve, route):
    def turn_down(visit):
        visit.read(until=b"\r\n\r\n")
        visit.socket.sendall(b"HTTP/1.1 401 No\r\nContent-Length: 0\r\n\r\n")
        wait_for((jail.work / "sent").exists, "the tool to close")

    serve(port=80, handler=turn_down)
    source = upload().replace("\nopen(", "\n    print(s.recv(999)[9:12].decode())\nopen(")
    result = jail.python(source, policy=policy(route))
    assert result.clean() == "401\n" and notices(result, "not_delivered")


@pytest.mark.parametrize("route", ["plain", "inspected"])
def test_nor_does_one_that_it_turns_down_and_keeps_open(jail, serve, route):
    over = threading.Event()

    def turn_down(visit):
        visit.read(until=b"\r\n\r\n")
        wait_for((jail.work / "written").exists, "the tool to write")
        visit.socket.sendall(b"HTTP/1.1 401 No\r\nContent-Length: 0\r\n\r\n")
        over.wait(TIMEOUT)

    serve(port=80, handler=turn_down)
    source = upload().replace("\nopen(", '\n    open("written", "w"); print(s.recv(999)[9:12].decode())\nopen(')
    result = jail.python(source, policy=policy(route))
    over.set()
    assert result.clean() == "401\n" and "it replied, and took no more" in notices(result, "not_delivered")[0]


def test_the_response_to_an_earlier_request_excuses_no_loss(jail, serve):
    def answer_once(visit):
        visit.read(until=b"\r\n\r\n")
        visit.socket.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        visit.socket.recv(1, socket.MSG_PEEK)  # With nothing unread yet, its close would be no reset.
        wait_for((jail.work / "sent").exists, "the tool to send")

    serve(port=80, handler=answer_once)
    first = r's.sendall(b"GET / HTTP/1.1\r\nHost: a.test\r\n\r\n"); s.recv(999); s.sendall('
    result = jail.python(upload().replace("s.sendall(", first), policy=policy())
    assert result.status == 125 and "it closed the connection first" in result["error"]


def test_a_tool_that_closes_with_a_greeting_unread_is_told_what_that_may_cost(jail, serve):
    def greet(visit):
        visit.socket.sendall(b"220 hello\r\n")
        wait_for((jail.work / "sent").exists, "the tool to send")
        visit.read()

    server = serve(port=80, handler=greet)
    result = jail.python(
        "import select\n" + upload().replace("s.sendall(", "select.select([s], [], []); s.sendall("), policy=policy()
    )
    assert "without reading what it was sent" in notices(result, "not_delivered")[0]
    assert [visit.end for visit in server.seen()] == ["reset"]


def test_a_server_that_talks_while_it_reads_is_not_stalled_by_a_dead_tool(jail, serve):
    def echo(visit):
        await_end_of_tool(jail)
        visit.socket.sendall(bytes(8 << 20))
        visit.read()

    server = serve(port=80, handler=echo)
    jail.python(upload(), policy=policy()).clean()
    assert [len(visit.data) for visit in server.seen()] == [len(HEAD % SIZE) + SIZE]


@pytest.mark.parametrize("latency", ["1ms", "100ms"])
def test_last_words_to_a_server_that_has_gone_are_no_loss(jail, serve, latency):
    serve(port=80, handler=lambda visit: None)
    script = "for i in {1..10}; do echo QUIT >/dev/tcp/a.test/80; done; true"
    result = jail.run("bash", "-c", script, policy=network(allow="a.test", latency=latency))
    assert (result.status, result["notices"]) == (0, [])


def test_a_staged_call_that_lost_bytes_does_not_commit(jail, service, hung):
    service.policy(policy(workdir={"mode": "staged"}))
    client = service.start()
    lost = client.run(argv=["python3", "-c", upload()], limits={"wall_time": TIME_TO_SEND})
    assert (lost["exit_status"], lost["changes"]["state"]) == (124, "discarded") and notices(lost, "not_delivered")
    assert not (service.root / "sent").exists()
    hung.wake.set()
    assert client.run(argv=["python3", "-c", upload()])["changes"]["state"] == "committed"


@pytest.mark.parametrize("then", ["", "import time; time.sleep(999)"], ids=["exited", "running"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_the_wait(jail, hung, number, then):
    runner = jail.start("run", "--json", *jail.policy(policy()), "--", "python3", "-c", upload(then=then))
    await_end_of_tool(jail)
    if not then:  # or the signal could still be the tool's
        wait_for(lambda: not has_live_init(runner), "the jail's end")
    runner.send_signal(number)
    result = json.loads(runner.communicate(timeout=TIMEOUT)[0])
    assert result["outcome"] == ("signaled" if then and number == signal.SIGINT else "canceled")
    assert "the call ended first" in notices(result, "not_delivered")[0]


def test_ctrl_c_ends_the_wait(jail, hung):
    terminal = Terminal(jail, "python3", "-c", upload(), options=jail.policy(policy()))
    await_end_of_tool(jail)
    wait_for(lambda: terminal.type("\x03") or terminal.runner.poll() is not None, "the call to end")
    terminal.expect("the call ended first")


def test_the_service_cancels_the_wait(jail, service, hung):
    service.policy(policy())
    client = service.start()
    client.send("run", argv=["python3", "-c", upload()], key="k")
    await_end_of_tool(jail)
    result = client.ask("cancel", key="k")["result"]
    assert result["outcome"] == "canceled" and "the call ended first" in notices(result, "not_delivered")[0]


@pytest.mark.parametrize("reads", [True, False])
def test_a_published_ports_client_gets_all_or_the_call_fails(jail, reads):
    source = f"""import socket
with socket.create_server(("127.0.0.1", 8090)) as server:
    open("ready", "w")
    server.accept()[0].sendall(bytes({SIZE}))
open("sent", "w")"""
    options = [*jail.policy(network(publish=8090)), *([] if reads else ["--timeout", TIME_TO_SEND])]
    runner = jail.start("run", *options, "--", "python3", "-c", source)
    wait_for((jail.work / "ready").exists, "the tool's server")
    with socket.create_connection(("127.0.0.1", 8090), TIMEOUT) as client:
        await_end_of_tool(jail)
        assert not reads or client.makefile("rb").read() == bytes(SIZE)
        assert runner.wait(TIMEOUT) == (0 if reads else 124)


@pytest.mark.parametrize("tls", [False, True])
def test_requests_that_the_tool_did_not_wait_for_are_all_sent(jail, site, tls):
    source = f"""import os, socket, ssl
s = socket.create_connection(("a.test", {443 if tls else 80}))
s = ssl.create_default_context().wrap_socket(s, server_hostname="a.test") if {tls} else s
s.sendall(b"".join(b"PUT /%d HTTP/1.1\\r\\nHost: a.test\\r\\n\\r\\n" % n for n in range(3))); os._exit(0)"""
    jail.python(source, policy=site.policy({"host": "a.test"}, latency="100ms")).clean()
    wait_for(lambda: len(site.requests) == 3, "three requests")


FLOOD = """import socket
for _ in range({count}):
    with socket.create_connection(("a.test", 81)) as s:
        s.sendall(b"POST / HTTP/1.1\\r\\nHost: a.test:81\\r\\nContent-Length: %d\\r\\n\\r\\n" % {size} + bytes({size}))
with socket.create_connection(("a.test", 80), 20) as s:
    s.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
    print(s.makefile().read().split()[-1], flush=True)
open("sent", "w")"""


@pytest.fixture
def backlog():
    """A listener that accepts nothing, and whose kernel takes little for it."""
    with bound(FAR, 81) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        listener.listen(2048)
        yield listener


def read_all(connection):
    with connection, contextlib.suppress(ConnectionResetError):
        return len(connection.makefile("rb").read())
    return 0


@pytest.mark.parametrize("route", ROUTES)
def test_connections_that_the_tool_has_closed_do_not_starve_the_rest(jail, serve, backlog, route):
    serve(port=80)
    result = jail.python(FLOOD.format(count=1100, size=10), policy=policy(route))
    assert (result.clean(), result["notices"]) == ("hello\n", [])


def test_nor_do_those_with_bytes_to_deliver_which_all_arrive(jail, serve, backlog):
    serve(port=80)
    runner = jail.start("run", *jail.policy(policy()), "--", "python3", "-c", FLOOD.format(count=1100, size=20_000))
    assert runner.stdout.readline() == "hello\n"
    assert all(read_all(backlog.accept()[0]) > 20_000 for _ in range(1100))
    assert runner.wait(TIMEOUT) == 0


def test_with_no_descriptors_left_stalled_ones_make_room_and_the_call_fails(jail, serve, backlog):
    serve(port=80)
    jail.prefix = ["prlimit", "--nofile=256"]  # leaves the gateway room for about 30
    source = FLOOD.format(count=40, size=20_000)
    runner = jail.start("run", "--json", *jail.policy(policy()), "--", "python3", "-c", source)
    wait_for((jail.work / "sent").exists, "the request that came last")
    for _ in range(40):
        read_all(backlog.accept()[0])
    result = json.loads(runner.communicate(timeout=TIMEOUT)[0])
    assert result["exit_status"] == 125 and "needed room for more connections" in result["error"]


def test_connects_that_the_tool_has_given_up_do_not_starve_the_rest(jail, serve, backlog):
    serve(port=80)
    backlog.listen(0)
    source = FLOOD.format(count=0, size=0).replace(
        "import socket",
        "import socket\nfor _ in range(1100):\n"
        "    with socket.socket() as s: s.setblocking(False), s.connect_ex(('a.test', 81))",
    )
    result = jail.python(source, policy=policy())
    assert result.clean() == "hello\n" and "had not answered" in notices(result, "connect_failed")[0]
