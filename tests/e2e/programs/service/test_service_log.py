"""The audit store, and `tooljail log`."""

import contextlib
import hashlib
import json
import socket
import sqlite3

import pytest
from harness import wait_for
from serving import KEY_REUSED, NOT_FOUND, sh


def sha256_of(policy):
    return hashlib.sha256((json.dumps(policy, separators=(",", ":")) + "\n").encode()).hexdigest()


def test_a_record_has_the_request_the_policy_and_the_connections(service):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        service.policy(f"network: {{allow: ['127.0.0.1:{port}']}}")
        client = service.start()
        params = sh(f"socat -u TCP:127.0.0.1:{port} -; touch /usr/x", labels={"run": "7"}, limits={"memory": "1G"})
        number = client.send("run", **params)
        with server.accept()[0] as connection:
            connection.sendall(b"hello")
        result = client.result(number)
    [record] = service.log()
    assert (record["request"], record["labels"], record["result"]) == (params, {"run": "7"}, result)
    assert len(result["violations"]) == 1
    assert record["effective_policy"]["limits"]["memory"] == "1GiB"
    assert sha256_of(record["effective_policy"]) == record["policy_sha256"] == result["policy_sha256"]
    assert [(e["type"], e["target"], e["received_bytes"]) for e in record["events"]] == [
        ("connection", f"127.0.0.1:{port}", 5)
    ]


def test_the_recorded_policy_is_the_one_that_was_in_force(service):
    client = service.start()
    for narrowing in ({}, {"env": {"A": "1"}}, {"limits": {"output": 9}}):
        client.run(argv=["true"], **narrowing)
    client.ask("put_file", path="a", base64="")
    client.ask("get_file", path="a")
    hashes = [sha256_of(call["effective_policy"]) for call in service.log()]
    assert hashes == [call["result"]["policy_sha256"] for call in service.log()] and len(set(hashes)) == 5


def test_filters(service, jail):
    client = service.start()
    plain = client.run(argv=["true"], key="k", labels={"team": "a", "it's": '"x"=%'})["id"]
    refused = client.run(**sh("touch x", policy="readonly", labels={"team": "b"}))["id"]
    slow = client.run(argv=["sleep", "600"], limits={"wall_time": "50ms"})["id"]
    for filters, expected in [
        ([], [plain, refused, slow]),
        (["--policy", "readonly"], [refused]),
        (["--policy", "' OR 1 --"], []),
        (["--outcome", "limit"], [slow]),
        (["--boundary", "filesystem"], [refused]),
        (["--boundary", "resource"], [slow]),
        (["--label", "team"], [plain, refused]),
        (["--label", "team=a", "--label", 'it\'s="x"=%'], [plain]),
        (["--label", "team=b", "--label", "it's"], []),
        (["--key", "k"], [plain]),
        (["--id", slow], [slow]),
        (["--last", "2"], [refused, slow]),
        (["--since", "1h", "--until", "2999-01-01"], [plain, refused, slow]),
        (["--until", "1h"], []),
        (["--since", "2999-01-01T00:00:00Z"], []),
    ]:
        assert [call["id"] for call in service.log(*filters)] == expected, filters
    for option in ("--outcome", "--boundary", "--since", "--last"):
        done = jail.cli("log", "--state", service.state, option, "nonsense")
        assert (done.returncode, done.stdout) == (125, "") and option in done.stderr
    assert "--state" in jail.cli("log").stderr


def test_the_table_is_safe_on_a_terminal_and_needs_no_service(service, jail):
    client = service.start()
    client.run(argv=["false", "\x1b[2J\nforged row"])
    client.ask("put_file", path="a b", base64="")
    service.stop()
    heading, first, second = jail.cli("log", "--state", service.state).stdout.splitlines()
    assert heading.split() == ["ID", "STARTED", "POLICY", "OUTCOME", "VIOLATIONS", "NOTICES", "COMMAND"]
    assert first.split(maxsplit=7)[2:] == ["default", "exited", "1", "0", "0", r"false '\x1b[2J\x0aforged row'"]
    assert second.endswith("(put_file) 'a b'")


def test_a_log_that_waits_for_its_reader_does_not_hold_the_store(service, jail):
    client = service.start()
    client.run(argv=["true"], labels={"bulk": "x" * 2**19})
    log = jail.start("log", "--json", "--state", service.state)
    assert log.stdout.read(1) == "{"
    client.run(argv=["true"])
    with contextlib.closing(sqlite3.connect(service.state / "calls.db", timeout=0)) as store:
        wait_for(lambda: store.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0), "a checkpoint")
    assert json.loads("{" + log.stdout.read())["request"]["argv"] == ["true"]


def test_calls_are_forgotten_by_age(service):
    service.start().run(argv=["true"], key="k")
    service.stop()
    assert service.start("--keep-for", "1h").ask("get", key="k")["state"] == "done"
    service.stop()
    assert service.start("--keep-for", "1ms").refusal("get", key="k")[0] == NOT_FOUND


@pytest.mark.parametrize("bound", [["--keep-for", "1ms"], ["--keep-size", "1"]])
def test_the_key_of_a_forgotten_call_never_runs_again(service, bound):
    service.policy("{}")
    service.policy("approval: ask", "ask")
    ran, unapproved = sh("echo >>a.runs", key="a"), sh("echo >>b.runs", key="b", policy="ask")
    client = service.start(*bound)
    assert [client.run(**call)["outcome"] for call in (ran, unapproved)] == ["exited", "needs_approval"]
    wait_for(lambda: not service.log(), "the calls to go")
    service.stop()
    (service.state / "calls.key").unlink()
    client = service.start("--allow-approve")
    code, message = client.refusal("run", **ran)
    assert code == KEY_REUSED and "no longer keeps" in message
    assert client.run(**unapproved, approved=True)["exit_code"] == 0
    assert (service.runs("a"), service.runs("b")) == (1, 1)


def test_spent_keys_do_not_push_calls_out(service):
    service.start()
    service.stop()
    with contextlib.closing(sqlite3.connect(service.state / "calls.db")) as store, store:
        store.executemany("INSERT INTO spent_keys VALUES (randomblob(16))", [()] * 100_000)
    service.start().run(argv=["true"], key="k")
    service.stop()
    assert service.start("--keep-size", "1MiB").ask("get", key="k")["state"] == "done"


def test_the_oldest_calls_are_forgotten_by_size(service):
    client = service.start("--keep-size", "1MiB")
    # Each has an effective policy of its own, which goes with it.
    ids = [client.run(argv=["seq", "10000"], env={f"B{n}" + "x" * 70000: "1"})["id"] for n in range(12)]
    wait_for(lambda: len(service.log()) <= 5, "old calls to go")
    kept = service.log()
    assert len(kept) >= 3 and [call["id"] for call in kept] == ids[-len(kept) :]
    assert all(call["effective_policy"]["env"]["set"].keys() >= call["request"]["env"].keys() for call in kept)
