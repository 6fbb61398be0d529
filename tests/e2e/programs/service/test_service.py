"""The socket's methods, events and queue, and the service's life."""

import base64
import json
import os
import signal
import socket
import subprocess

import pytest
from harness import PROJECT, TIMEOUT, wait_for
from serving import BUSY, KEY_REUSED, NOT_FOUND, gated, replayed, sh


def encoded(data):
    return base64.b64encode(data).decode()


def test_socat_gets_its_answer_after_it_has_half_closed(service):
    service.start()
    request = {"jsonrpc": "2.0", "id": "a", "method": "run", "params": sh("sleep 0.2; echo hello; exit 3")}
    socat = ["socat", "-t", str(TIMEOUT * 2), "-", f"UNIX-CONNECT:{service.socket}"]
    done = subprocess.run(socat, input=json.dumps(request) + "\n", capture_output=True, text=True, timeout=TIMEOUT)
    reply = json.loads(done.stdout)
    assert (reply["id"], reply["result"]["exit_code"], reply["result"]["stdout"]["text"]) == ("a", 3, "hello\n")


def test_a_result_is_the_one_that_run_gives(service, jail):
    service.policy("workdir: {hide: [secret]}\nlimits: {wall_time: 1h}", "mine")
    (service.root / "secret").write_text("canary")
    served = service.start().run(argv=["cat", "secret"], policy="mine")
    direct = jail.run("cat", "secret", options=["-p", service.policies / "mine.yaml"])
    assert served["policy"] == "mine" and served.keys() == direct.keys()
    for member in ("policy_sha256", "outcome", "exit_code", "stdout", "stderr", "enforcement"):
        assert served[member] == direct[member]
    assert [v["hint"] for v in served["violations"]] == [v["hint"] for v in direct["violations"]] != []


def test_input_environment_and_directories_reach_the_tool(service):
    (service.root / "a/b").mkdir(parents=True)
    client = service.start()
    result = client.run(**sh('pwd; echo "$X"; cat', workdir="a", cwd="b", env={"X": "1 2"}, stdin="é\0z"))
    assert result.out == f"{service.root}/a/b\n1 2\né\0z"
    assert client.run(argv=["cat"], stdin_base64=encoded(b"\xff\0"))["stdout"]["base64"] == encoded(b"\xff\0")
    assert client.run(**sh('cat; echo "[$X]"; ls /proc/self/fd')).out == "[]\n0\n1\n2\n3\n"
    assert client.run(argv=["no-such-program"])["outcome"] == "exec_failed"


def test_events_go_only_to_the_request_that_asked(service):
    client = service.start()
    script = r"printf '\303'; sleep 0.1; printf '\251'; printf '\377' >&2; touch /usr/x 2>/dev/null"
    client.run(**sh(script))
    assert client.events == []
    number = client.send("run", **sh(script, events=True))
    result = client.result(number)
    assert {(event["request"], event["id"]) for event in client.events} == {(number, result["id"])}
    kinds = [event["type"] for event in client.events]
    assert (kinds[0], kinds[-1], kinds.count("violation")) == ("start", "result", 1)
    output = {e["stream"]: (e["text"], e.get("base64")) for e in client.events if e["type"] == "output"}
    assert output == {"stdout": ("é", None), "stderr": ("\ufffd", encoded(b"\xff"))}


def test_output_events_have_all_that_the_result_truncates(service):
    client = service.start()
    result = client.run(argv=["seq", "500000"], events=True)
    assert result["stdout"]["truncated"]
    streamed = "".join(event["text"] for event in client.events if event["type"] == "output")
    assert streamed == "".join(f"{n}\n" for n in range(1, 500001))


def test_files_go_in_and_out(service):
    client = service.start()
    for name, data in {"new dir/-x\n$(y)": os.urandom(1 << 20), "empty": b""}.items():
        assert client.ask("put_file", path=name, base64=encoded(data))["exit_code"] == 0
        assert (service.root / name).read_bytes() == data
        assert client.ask("get_file", path=name)["base64"] == encoded(data)
    os.mkfifo(service.root / "pipe")
    for name, cause in {"absent": "No such file", "pipe": "named pipe", "new dir": "Is a directory"}.items():
        result = client.ask("get_file", path=name)
        assert (result["exit_code"], result["base64"]) == (1, None) and cause in result["stderr"]["text"]


def test_a_file_that_is_too_large_is_not_given_in_part(service):
    (service.root / "large").touch()
    os.truncate(service.root / "large", (12 << 20) + 1)
    result = service.start().ask("get_file", path="large")
    assert (result["outcome"], result["limit"], result["base64"]) == ("limit", "output", None)


def test_a_key_joins_the_running_call_and_then_gives_its_result(service):
    first = service.start()
    second = service.connect()
    started = first.send("run", **gated("a", key="k"))
    service.await_runs("a")
    joined = second.send("run", **gated("a", key="k", labels={"try": "2"}, events=True))
    waiting = second.send("wait", key="k")
    status = second.ask("get", key="k")
    assert (status["state"], status["result"]) == ("running", None)
    assert second.refusal("run", **gated("b", key="k"))[0] == KEY_REUSED
    service.release("a")
    result = first.result(started)
    assert result == second.result(joined) == second.result(waiting)["result"]
    assert second.run(**gated("a", key="k")) == replayed(result)
    assert second.ask("get", id=status["id"]) == {"state": "done", "id": result["id"], "result": result}
    assert second.refusal("run", **gated("a", key="k", stdin="x"))[0] == KEY_REUSED
    assert second.refusal("get", key="other")[0] == NOT_FOUND
    assert (service.runs("a"), service.runs("b")) == (1, 0)


@pytest.mark.parametrize("half_closes_first", [False, True])
def test_only_a_keyed_call_outlives_its_connection(service, half_closes_first):
    watcher = service.start("--jobs", "3")
    client = service.connect()
    client.send("run", **gated("keyed", key="k"))
    client.send("run", **gated("unkeyed"))
    service.await_runs("keyed")
    service.await_runs("unkeyed")
    if half_closes_first:
        client.socket.shutdown(socket.SHUT_WR)
        assert watcher.run(argv=["true"])["exit_code"] == 0 and watcher.ask("stats")["running"] == 2
    client.close()
    wait_for(lambda: service.log("--outcome", "canceled"), "the unkeyed call to be canceled")
    service.release("keyed")
    assert watcher.ask("wait", key="k")["result"]["stdout"]["text"] == "keyed\n"


def test_cancel_ends_a_running_call_and_a_queued_one(service):
    client = service.start("--jobs", "1")
    numbers = {name: client.send("run", **gated(name, key=name)) for name in ("running", "queued")}
    service.await_runs("running")
    assert client.ask("get", key="queued")["state"] == "queued"
    for name in ("queued", "running"):
        status = client.ask("cancel", key=name)
        assert (status["state"], status["result"]["outcome"]) == ("done", "canceled")
        assert client.result(numbers[name]) == status["result"] == client.ask("cancel", key=name)["result"]
    assert service.runs("queued") == 0


def test_the_queue_is_bounded_and_connections_take_turns(service):
    greedy = service.start("--jobs", "1", "--queue", "8")
    modest = service.connect()
    greedy.send("run", **gated("a"))
    service.await_runs("a")
    numbers = [greedy.send("run", **sh("printf g >>order")) for _ in range(4)]
    code, message = greedy.refusal("run", **sh("printf x >>order"))
    assert code == BUSY and message.startswith("busy")
    theirs = [modest.send("run", **sh("printf m >>order")) for _ in range(2)]
    stats = modest.ask("stats")
    assert (stats["running"], stats["queued"]) == (1, 6)
    service.release("a")
    greedy.result(numbers[-1])
    modest.result(theirs[-1])
    assert (service.root / "order").read_text() == "gmgmgg"


def test_describe_and_stats(service):
    service.policy("{}")
    service.policy("limits: {wall_time: unlimited}", "long")
    client = service.start()
    about = client.ask("describe")
    times = {name: policy["limits"]["wall_time"] for name, policy in about["policies"].items()}
    assert times == {"default": "10m", "long": "unlimited"}
    enforcement = client.run(argv=["true"])["enforcement"]
    assert about["host"] == {name: enforcement[name] for name in ("landlock_abi", "limits")}
    manual = (PROJECT / "man/tooljail-protocol.7.scd").read_text()
    assert [method for method in about["methods"] if f"*{method}*" not in manual] == []
    stats = client.ask("stats")
    assert (stats["calls"], stats["outcomes"], stats["connections"]) == (1, {"exited": 1}, 1)
    assert stats["call_ms"]["p50"] > 0


def test_sigterm_drains(service):
    client = service.start("--jobs", "1")
    numbers = [client.send("run", **gated("a")) for _ in range(2)]
    assert client.ask("stats")["connections"] == 1
    service.process.terminate()
    service.hear("finishing")
    code, message = client.refusal("run", argv=["true"])
    assert code == BUSY and message.startswith("busy: the service is shutting down")
    service.release("a")
    assert [client.result(number)["exit_code"] for number in numbers] == [0, 0]
    assert service.process.wait(TIMEOUT) == 0 and not service.socket.exists()


def test_connections_that_close_as_it_drains_are_freed(service):
    """It is the sanitized build that would exit with an error."""
    service.start()
    for _ in range(100):
        service.connect().ask("stats")
    service.process.send_signal(signal.SIGSTOP)
    for client in service.clients[1:]:
        client.close()
    service.process.terminate()
    service.clients[0].close()
    service.process.send_signal(signal.SIGCONT)
    assert service.process.wait(TIMEOUT) == 0


def test_a_second_sigterm_cancels(service):
    client = service.start()
    number = client.send("run", **gated("a", key="k"))
    service.await_runs("a")
    service.process.terminate()
    service.hear("finishing")
    service.process.terminate()
    assert client.result(number)["outcome"] == "canceled"
    assert service.process.wait(TIMEOUT) == 0


def test_policies_change_only_at_sighup_and_only_if_all_are_good(service):
    service.policy("env: {set: {V: old}}")
    client = service.start()
    service.policy("env: {set: {V: new}}")
    service.policy("nonsense: 1", "broken")
    service.process.send_signal(signal.SIGHUP)
    service.hear("broken.yaml:1:1")
    assert client.run(argv=["printenv", "V"]).out == "old\n"
    service.policy("{}", "broken")
    service.process.send_signal(signal.SIGHUP)
    service.hear("reloaded")
    assert client.run(argv=["printenv", "V"]).out == "new\n"


def test_socket_activation(service, jail):
    service.socket = service.root / "s"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(service.socket))
        listener.listen()
        client = service.connect()
        number = client.send("run", **sh("test -S s"))
        jail.prefix = ["bash", "-c", f'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&{listener.fileno()}', "bash"]
        process = jail.start("serve", "--root", service.root, pass_fds=[listener.fileno()])
        assert client.result(number)["exit_code"] == 1
        process.terminate()
        assert process.wait(TIMEOUT) == 0 and service.socket.is_socket()
