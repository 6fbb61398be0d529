"""`tooljail call` gives all of the output, and uses stdin as `run` does: with a key and under a flow too."""

import contextlib
import hashlib
import os
import socket
import sqlite3
import struct
import subprocess
import threading

import pytest
from flowing import SUSPENDED
from harness import BIN, TIMEOUT, wait_for
from serving import BUSY, INVALID_PARAMS, KEY_REUSED, NOT_FOUND, gated

SEQ = "".join(f"{n}\n" for n in range(1, 200001))
KEY = ["--key", "k"]


@pytest.fixture(autouse=True)
def call_on_the_path(jail, service):
    jail.env |= {"TOOLJAIL_SOCKET": str(service.socket), "PATH": f"{BIN}:{jail.env['PATH']}"}


def shell(script, *options):
    return ["call", *options, "--", "sh", "-c", script]


def start_with_pipe(jail, *arguments):
    return jail.start(*arguments, stdin=subprocess.PIPE)


def send(process, text):
    process.stdin.write(text)
    process.stdin.flush()


def test_a_stored_call_prints_all_of_its_output_and_says_that_it_is_stored(jail, service):
    service.start()
    command = shell("echo >>a.runs; seq 200000; head -c 700000 /dev/urandom | tee errors >&2; exit 3", *KEY)
    first = jail.cli(*command, text=False)
    service.stop()
    service.start()
    again = jail.cli(*command, text=False)
    errors = (jail.work / "errors").read_bytes()
    assert (first.returncode, first.stdout, first.stderr) == (3, SEQ.encode(), errors)
    assert (again.returncode, again.stdout, service.runs("a")) == (3, SEQ.encode(), 1)
    assert again.stderr.removeprefix(errors).startswith(b"tooljail: note: this is the stored result")


def test_output_is_kept_for_a_call_that_began_with_no_events_and_only_where_it_is_needed(jail, service):
    service.start()
    for key, last in (("short", "20000"), ("long", "200000")):
        assert jail.cli("call", "--json", "--key", key, "--", "seq", last).returncode == 0
        assert jail.cli("call", "--key", key, "--", "seq", last).stdout == SEQ[: SEQ.index(last) + len(last) + 1]
    assert jail.cli("call", "--", "seq", "200000").stdout == SEQ
    assert [(path.suffix, path.stat().st_mode & 0o777) for path in (service.state / "output").iterdir()] == [
        (".stdout", 0o600)
    ]


def test_a_caller_that_joins_gets_what_it_missed_while_the_call_runs(jail, service):
    client = service.start()
    script = f"seq 200000; {gated('a')['argv'][2]}; {gated('b')['argv'][2]}"
    first = jail.start(*shell(script, *KEY), stdout=subprocess.DEVNULL)
    service.await_runs("a")
    first.kill()
    second = jail.start(*shell(script, *KEY))
    wait_for(lambda: client.ask("stats")["repeated"], "the second caller to join")
    service.release("a")
    assert second.stdout.read(len(SEQ) + 2) == SEQ + "a\n"
    service.release("b")
    assert (second.stdout.read(), second.stderr.read(), second.wait(TIMEOUT)) == ("b\n", "", 0)


def test_output_that_is_not_kept_fails_the_call_that_lacks_it(jail, service):
    service.start("--keep-output", "3M")
    for key, last in (("too long", 400000), ("dropped", 200000), ("a", 200000), ("b", 200000)):
        live = jail.cli("call", "--key", key, "--", "seq", last)
        assert (live.returncode, live.stdout.count("\n"), live.stderr) == (0, last, "")
    wait_for(lambda: len(os.listdir(service.state / "output")) == 2, "the oldest output to go")
    for key, last in (("too long", 400000), ("dropped", 200000)):
        again = jail.cli("call", "--key", key, "--", "seq", last)
        assert again.returncode == 125 and again.stdout.endswith(f"\n{last}\n")
        assert "bytes of stdout are left out" in again.stderr and "--keep-output" in again.stderr
    assert jail.cli("call", "--key", "a", "--", "seq", "200000").stdout == SEQ


def test_a_signal_that_cuts_stored_output_is_no_success(jail, service):
    service.start()
    jail.cli("call", *KEY, "--", "seq", "200000")
    caller = jail.start("call", *KEY, "--", "seq", "200000")
    assert caller.stdout.readline() == "1\n"
    caller.terminate()
    assert caller.wait(TIMEOUT) == 143


def test_a_slow_reader_that_is_cut_off_comes_back_for_its_own_call(jail, service):
    service.start("--patience", "200ms")
    caller = jail.start("call", *KEY, "--", "seq", "200000")
    wait_for(lambda: "dropped" in service.stderr() and service.log("--outcome", "exited"), "the call to end alone")
    assert caller.communicate(timeout=TIMEOUT) == (SEQ, "") and caller.returncode == 0


def test_kept_output_leaves_room_for_the_store(jail, service):
    service.state.mkdir()
    mount = f'mount -t tmpfs -o size=16m none {service.state} && exec "$@"'
    jail.prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    client = service.start()
    assert [client.run(argv=["seq", "500000"], key=str(n), limits={"output": 8})["exit_code"] for n in range(8)] == [
        0
    ] * 8
    assert client.ask("read_output", key="0", offset=4)["text"].startswith("3\n4\n")
    assert client.refusal("read_output", key="7", offset=4)[0] == NOT_FOUND


def test_read_output_goes_by_offset_and_splits_no_character(service):
    client = service.start()
    text = "€" * 200000
    call = gated("a", key="k")
    call["argv"][2] = 'python3 -c \'print("€" * 200000, end="")\' >&2;' + call["argv"][2]
    number = client.send("run", **call)

    def read_all():
        found, piece = "", {"next_offset": 0, "bytes": 1}
        while piece["next_offset"] < piece["bytes"]:
            piece = client.ask("read_output", key="k", stream="stderr", offset=piece["next_offset"])
            assert "base64" not in piece
            found += piece["text"]
        return found, piece["done"]

    service.await_runs("a")
    wait_for(lambda: client.ask("read_output", key="k", stream="stderr")["bytes"] == 600000, "the output")
    assert read_all() == (text, False)
    service.release("a")
    assert client.result(number)["stderr"]["truncated"] and read_all() == (text, True)
    assert client.ask("read_output", key="k")["text"] == "a\n"
    assert client.ask("read_output", key="k", offset=99)["text"] == ""
    plain = client.run(argv=["seq", "200000"])
    assert client.refusal("read_output", id=plain["id"], offset=500000)[0] == NOT_FOUND
    for bad in ({"stream": "../x"}, {"offset": -1}, {"offset": 1.5}):
        assert client.refusal("read_output", key="k", **bad)[0] == INVALID_PARAMS


def test_streams_that_go_to_one_place_keep_their_order(jail, service):
    service.start()
    script = "tooljail call -- sh -c 'for n in $(seq 200); do echo $n; echo $n >&2; done'"
    assert jail.host(script + " 2>&1").split() == [str(n) for n in range(1, 201) for _ in range(2)]
    assert jail.host(script + " 2>/dev/null").split() == [str(n) for n in range(1, 201)]


LOOPS = {
    "file": "while read x; do {call}; done <list",
    "pipe": "cat list | while read x; do {call}; done",
    "slow pipe": "(head -2 list; sleep 0.3; tail -n +3 list) | while read x; do {call}; done",
}


@pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)
@pytest.mark.parametrize("options", ["", "--key $x"])
def test_stdin_is_used_only_as_far_as_the_tool_reads_it(jail, service, loop, options):
    service.start()
    (jail.work / "list").write_text("a\nb\nc\nd\ne\nf\n")
    call = f"tooljail call -q {options} -- sh -c 'case $0 in b | e) read y;; esac; echo $0$y' $x"
    for _ in range(2):
        assert jail.host(loop.format(call=call)) == "a\nbc\nd\nef\n"
    assert len(service.log()) == (4 if options else 8)


@pytest.mark.parametrize("options", [[], ["--json"], KEY])
def test_stdin_that_stays_open_holds_nothing_up(jail, service, options):
    service.start()
    for _ in range(2):
        caller = start_with_pipe(jail, "call", *options, "--", "echo", "ran")
        assert caller.wait(TIMEOUT) == 0 and "ran" in caller.stdout.read()
    assert '"text":"fed"' in jail.cli("call", "--json", "--", "cat", input="fed").stdout.replace(" ", "")
    talker = start_with_pipe(jail, "call", "--", "cat")
    for line in ("one\n", "two\n"):
        send(talker, line)
        assert talker.stdout.readline() == line
    assert talker.communicate(timeout=TIMEOUT) == ("", "") and talker.returncode == 0


def test_endless_input_and_output_do_not_block_each_other(jail, service):
    service.start()
    script = "yes | tooljail call {} -- sh -c 'seq 1000000; head -c 20000000' | wc -c"
    assert [int(jail.host(script.format(options))) for options in ("", "--key k", "-q --key k")] == [26888896] * 3
    assert len(service.log()) == 2


def test_a_key_stands_for_the_input_however_it_came(jail, service):
    service.start()
    ways = {"at once": "printf {} |", "slowly": "(sleep 0.2; printf {}) |"}
    for key, first in ways.items():
        call = f" tooljail call --key '{key}' -- cat 2>said || echo $?"
        assert jail.host(first.format("same") + call) == "same"
        for again in ways.values():
            assert jail.host(again.format("same") + call) == "same"
            for other in ("else", "sam", "same+", "''"):
                assert jail.host(again.format(other) + call) == "125\n", (first, again, other)
                assert "another request" in (jail.work / "said").read_text()
    assert jail.cli("call", "--key", "none", "--", "echo", "ran").stdout == "ran\n"
    for late, status in (("", 0), ("late", 125)):
        caller = start_with_pipe(jail, "call", "--key", "none", "--", "echo", "ran")
        assert late or "waiting for the end of stdin" in caller.stderr.readline()
        caller.communicate(late, timeout=TIMEOUT)
        assert caller.returncode == status
    other_command = start_with_pipe(jail, "call", "--key", "at once", "--", "true")
    assert (other_command.wait(TIMEOUT), len(service.log())) == (125, 3)
    stored = b"".join(path.read_bytes() for path in service.state.glob("calls.db*"))
    assert hashlib.sha256(b"same").hexdigest().encode() not in stored


@pytest.mark.parametrize("verb", [["run"], ["call"], ["call", *KEY]])
def test_input_that_breaks_off_is_no_success(jail, service, verb):
    service.start()
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()) as stdin:
        with listener.accept()[0] as sender:
            caller = jail.start(*verb, "--", "cat", stdin=stdin)
            sender.sendall(b"half\n")
            assert caller.stdout.readline() == "half\n"
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        assert caller.wait(TIMEOUT) == 125 and "read stdin: Connection reset" in caller.stderr.read()


def test_the_same_command_brings_the_rest_of_the_input(jail, service):
    service.start()
    first = start_with_pipe(jail, "call", *KEY, "--", "cat")
    send(first, "one\n")
    assert first.stdout.readline() == "one\n"
    first.kill()
    other = jail.cli("call", *KEY, "--", "cat", input="two\nthree\n")
    assert (other.returncode, other.stdout) == (125, "") and "other input" in other.stderr
    same = jail.cli("call", *KEY, "--", "cat", input="one\ntwo\n")
    assert (same.returncode, same.stdout, len(service.log())) == (0, "one\ntwo\n", 1)


@pytest.mark.parametrize("victim", ["service", "supervisor"])
def test_a_call_that_runs_again_gets_its_input_from_the_start(jail, service, victim):
    service.start()
    caller = start_with_pipe(jail, "call", "-p", "readonly", *KEY, "--reconnect", "10m", "--", "cat")
    send(caller, "one\n")
    assert caller.stdout.readline() == "one\n"
    if victim == "service":
        service.kill()
        service.start()
    else:
        for pid in service.supervisors():
            os.kill(pid, 9)
    out, said = caller.communicate("two\n", timeout=TIMEOUT)
    assert (caller.returncode, out) == (0, "one\ntwo\n") and "starts over" in said


def test_write_stdin_answers_when_the_tool_has_read(service):
    client = service.start()
    call = gated("a", key="k", open_stdin=True)
    call["argv"][2] += "; head -c 3"
    running, writing = client.send("run", **call), client.send("write_stdin", key="k", text="abcdef")
    assert client.refusal("write_stdin", key="k", text="more")[0] == BUSY
    assert client.refusal("write_stdin", key="k", offset=0, sha256="0" * 64)[0] == KEY_REUSED
    assert client.refusal("write_stdin", key="k", text="x" * (257 << 10))[0] == INVALID_PARAMS
    assert client.ask("write_stdin", key="k", offset=4, text="x")["accepted"] is False and not client.replies
    service.release("a")
    result = client.result(running)
    assert (result["stdout"]["text"], result["stdin_bytes"]) == ("a\nabc", 3)
    assert client.result(writing) == {"id": result["id"], "bytes": 3, "accepted": True, "open": False, "ended": False}
    assert client.refusal("run", argv=["cat"], stdin="x", open_stdin=True)[0] == INVALID_PARAMS
    assert client.refusal("write_stdin", id=client.run(argv=["true"])["id"], text="x")[0] == INVALID_PARAMS


def test_calls_wait_for_a_service_that_restarts_and_each_runs_once(jail, service):
    client = service.start()
    client.send("run", **gated("holder", key="holder"))
    service.await_runs("holder")
    service.process.terminate()
    service.hear("finishing the calls")
    callers = [jail.start(*shell("echo >>early.runs; echo ran", *options)) for options in ([], KEY)]
    wait_for(lambda: client.ask("stats")["refused"] >= 4, "the callers to be turned away")
    impatient = jail.cli(*shell("echo >>early.runs", "--reconnect", "200ms"))
    assert impatient.returncode == 125 and "shutting down" in impatient.stderr
    service.release("holder")
    assert service.process.wait(TIMEOUT) == 0
    service.start()
    assert [(caller.stdout.read(), caller.wait(TIMEOUT)) for caller in callers] == [("ran\n", 0)] * 2
    assert service.runs("early") == 2

    outcomes = {}

    def make_calls(name):
        for number in range(30):
            word = f"{name}{number}"
            options = ["--key", word] if name == "keyed" else ["--reconnect", "1m"]
            done = jail.cli(*shell(f"echo >>{word}.runs; cat; seq 200000", *options), input=word)
            outcomes[word] = (done.returncode, done.stdout == word + SEQ, service.runs(word))

    threads = [threading.Thread(target=make_calls, args=[name]) for name in ("keyed", "plain")]
    for thread in threads:
        thread.start()
    for count in range(5, 60, 5):
        wait_for(lambda count=count: len(outcomes) >= count, "calls to end")
        service.process.terminate()
        assert service.process.wait(TIMEOUT) == 0
        service.start()
    for thread in threads:
        thread.join()
    assert list(outcomes.values()) == [(0, True, 1)] * 60


def test_a_flow_gives_all_of_the_output_at_each_start_from_the_ledger_alone(flow):
    program = flow.script("""
        tooljail call -- sh -c 'seq 200000; head -c 700000 /dev/urandom >&2' 2>$OUT/errors
        sha256sum <$OUT/errors >>$OUT/sums
        tooljail-flow ask well
    """)
    assert flow.run(program, status=SUSPENDED).stdout == SEQ
    assert flow.cli("approve", "r", "--answer", "yes").stdout == SEQ + "yes\n"
    subprocess.run(["rm", "-r", f"{flow.ledger}.runs"], check=True)
    assert flow.cli("replay", "r").stdout == SEQ + "yes\n"
    assert len(set((flow.outside / "sums").read_text().splitlines())) == 1
    assert (flow.outside / "errors").stat().st_size == 700000 and len(flow.records("request")) == 2
    with contextlib.closing(sqlite3.connect(flow.ledger)) as db, db:
        db.execute("UPDATE blobs SET bytes = CAST(replace(bytes, '123456', '654321') AS BLOB)")
    forged = flow.cli("replay", "r", status=125)
    assert "654321" not in forged.stdout and "output was edited" in (flow.outside / "errors").read_text("latin-1")


def test_a_flow_fails_a_call_whose_output_was_not_kept(flow, service):
    service.start("--keep-output", "1M")
    program = flow.script("tooljail call -- seq 200000 >/dev/null || echo $?")
    for done in (flow.run(program, "--socket", service.socket), flow.cli("replay", "r")):
        assert done.stdout == "125\n" and "output is incomplete" in done.stderr


@pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)
def test_a_flow_uses_stdin_as_far_as_the_tool_reads_it_at_each_start(flow, loop):
    (flow.work / "list").write_text("a\nb\nc\nd\ne\nf\n")
    call = "tooljail call -- sh -c 'case $0 in b | e) read y;; esac; echo $0$y' $x"
    assert flow.run(flow.script(loop.format(call=call))).stdout == flow.cli("replay", "r").stdout == "a\nbc\nd\nef\n"


def test_a_flow_says_what_it_cannot_do_with_stdin(flow):
    program = flow.script("""
        seq 400000 | tooljail call -- wc -l
        seq 400000 | tooljail call -- sh -c 'read x; echo $x' 2>$OUT/unread
        seq 2000000 | tooljail call -- touch ran 2>$OUT/long || echo $?
        (until [ -s $OUT/open ]; do sleep 0.05; done) | tooljail call -- echo ran 2>$OUT/open
    """)
    done = flow.run(program)
    assert done.stdout == "400000\n1\n125\nran\n" and "note" not in done.stderr and not (flow.work / "ran").exists()
    said = {name: (flow.outside / name).read_text() for name in ("unread", "long", "open")}
    assert "2688893 bytes of stdin that the tool did not read" in said["unread"]
    assert "over 8 MiB" in said["long"] and "waiting for the end of stdin" in said["open"]
