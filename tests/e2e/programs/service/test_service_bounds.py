"""What one client or one tool cannot do to the others, and what a restart must not forget."""

import contextlib
import json
import select

from harness import wait_for
from serving import INVALID_REQUEST, gated, sh


def test_a_long_id_and_a_line_of_tiny_values_are_refused(service):
    client = service.start()
    for request, cause in [({"id": "x" * 257}, "256 bytes"), ({"id": 1, "params": [{}] * 100_001}, "100000 values")]:
        client.socket.sendall(json.dumps({"jsonrpc": "2.0", "method": "stats", **request}).encode() + b"\n")
        error = client.read()["error"]
        assert error["code"] == INVALID_REQUEST and cause in error["message"]
    assert client.run(argv=["wc", "-c"], stdin=',"' * 200_000).out == "400000\n"


def test_an_id_with_a_fraction_comes_back_as_it_was(service):
    client = service.start()
    client.ids = iter([1766000000000.0625])
    client.send("run", argv=["true"], events=True)
    assert client.read()["params"]["request"] == 1766000000000.0625 and "result" in client.reply(1766000000000.0625)


def test_only_four_long_lines_are_held_at_once_and_short_ones_pass_them(service):
    other = service.start("--patience", "1h")
    holders, fifth = [service.connect() for _ in range(4)], service.connect()
    for holder in holders:
        holder.socket.sendall(b" " * 2**20)  # more than a socket holds, so the service has read most
    fifth.socket.sendall(b" " * 70_000)
    waiting = fifth.send("stats")
    for _ in range(100):  # each takes a turn of the loop, in which the fifth would have been read on
        other.ask("stats")
    assert not select.select([fifth.socket], [], [], 0)[0]
    holders[0].close()
    assert fifth.result(waiting) and holders[1].ask("stats")


def test_a_client_that_stops_in_a_long_line_is_dropped(service):
    idle, stalled = service.start("--patience", "100ms"), service.connect()
    idle.socket.sendall(b" ")
    stalled.socket.sendall(b" " * 70_000)
    service.hear("left a long line unfinished")
    assert idle.ask("stats")["dropped"] == 1


def test_a_long_line_has_one_deadline_which_ends_with_it(service):
    prompt, slow = service.start("--patience", "300ms"), service.connect()
    prompt.socket.sendall(b" " * 70_000 + b"\n")
    assert prompt.ask("stats")["dropped"] == 0
    slow.socket.sendall(b" " * 70_000)

    def trickle():
        with contextlib.suppress(ConnectionError):
            slow.socket.sendall(b" ")
        return "left a long line unfinished" in service.stderr()

    wait_for(trickle, "the slow client to be dropped")
    assert prompt.ask("stats")["dropped"] == 1


def test_a_client_that_does_not_read_cannot_hold_up_a_cancel(service):
    other = service.start("--patience", "1h")
    service.connect().send("run", **sh("echo > y.runs; exec yes", key="y", events=True))
    service.await_runs("y")
    assert other.ask("cancel", key="y")["result"]["outcome"] == "canceled"


def test_a_tool_cannot_fill_the_store_with_questions(service):
    service.policy('network: {ask: ["127.0.0.1:9"]}')
    source = """import contextlib, socket
for _ in range(5100):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", 9)) as held: held.recv(1)"""
    assert service.start().run(argv=["python3", "-c", source])["events_dropped"] == 200
    assert len(service.log()[0]["events"]) == 10_000


def test_a_yes_that_joins_a_queued_call_counts(service):
    service.policy("{}")
    service.policy("approval: ask", "careful")
    client = service.start("--jobs", "1", "--allow-approve")
    client.send("run", **gated("first"))
    request = {"argv": ["true"], "policy": "careful", "key": "k"}
    numbers = [client.send("run", **request), client.send("run", **request, approved=True)]
    assert client.ask("get", key="k")["state"] == "queued"
    service.release("first")
    assert [client.result(number)["outcome"] for number in numbers] == ["exited", "exited"]


def start_a_repeatable_call(service, script, **params):
    service.policy("workdir: {mode: read}")
    client = service.start()
    request = sh(f"{script}; echo began; until [ -e k.go ]; do sleep .02; done", key="k", **params)
    client.send("run", **request, events=True)
    wait_for(lambda: client.read()["params"].get("text") == "began\n", "the tool's first words")
    return client, request


def test_a_canceled_call_does_not_run_again_after_a_crash(service):
    client, _ = start_a_repeatable_call(service, "trap '' TERM")
    client.send("cancel", key="k")
    client.ask("stats")
    service.kill()
    service.release("k")
    assert service.start().ask("wait", key="k")["result"]["outcome"] in ("interrupted", "canceled")


def test_a_request_with_a_long_fraction_is_the_same_after_a_crash(service):
    _, request = start_a_repeatable_call(service, "true", limits={"wall_time": 299.99873161315918})
    service.kill()
    service.release("k")
    assert service.start().run(**request)["exit_code"] == 0
