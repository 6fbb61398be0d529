"""Staged work over the socket, and at each moment at which a crash leaves it half done."""

import contextlib
import fcntl
import json
import os
import sqlite3

import pytest
from harness import wait_for
from serving import NOT_FOUND, NOT_PERMITTED, replayed, sh


def test_a_change_is_in_place_when_it_is_answered(service):
    service.policy("workdir: {mode: staged}")
    client = service.start()
    assert client.run(**sh("echo a >a; exit 1"))["changes"]["state"] == "discarded"
    assert client.run(**sh("echo b >b"))["changes"]["state"] == "committed"
    assert client.ask("put_file", path="d/c", base64="Yw==")["changes"]["state"] == "committed"
    assert {p.name: p.read_text() for p in service.root.rglob("*") if p.is_file()} == {"b": "b\n", "c": "c"}
    assert client.ask("get_file", path="d/c")["base64"] == "Yw=="


def test_diff_commit_undo_and_discard(service):
    client = service.start()
    kept, dropped = (client.run(**sh(f"echo new >{name}", policy="review"))["id"] for name in ("kept", "dropped"))
    assert "+new" in client.ask("diff", id=kept)["text"]
    assert list(client.ask("diff", id=kept, rest=False)) == ["text"]
    assert {entry["side"] for entry in client.ask("diff", id=kept, rest=True)["rest"]} == {"old"}
    code, message = client.refusal("commit", id=kept)
    assert code == NOT_PERMITTED and "--allow-approve" in message and os.listdir(service.root) == []
    assert client.ask("discard", id=dropped)["state"] == "discarded"
    service.stop()

    client = service.start("--allow-approve")
    assert client.refusal("commit", id=dropped)[0] == NOT_PERMITTED
    assert [client.ask("commit", id=kept)["state"] for _ in range(2)] == ["committed"] * 2
    assert os.listdir(service.root) == ["kept"]
    assert client.ask("undo", id=kept)["state"] == "undone" and os.listdir(service.root) == []
    assert client.refusal("redo", id=dropped)[0] == NOT_PERMITTED
    assert client.ask("redo", id=kept)["state"] == "committed" and os.listdir(service.root) == ["kept"]


def test_a_redo_needs_a_yes_only_if_its_commit_did(service, jail):
    service.policy("workdir: {mode: staged}")
    plain = service.start().run(**sh("touch plain"))["id"]
    service.stop()
    service.policy("workdir: {mode: staged, commit: ask}")
    client = service.start()
    asked = client.run(**sh("touch asked"))["id"]
    assert jail.cli("commit", "--state", service.state, asked).returncode == 0
    assert [client.ask("undo", id=change)["state"] for change in (plain, asked)] == ["undone"] * 2
    code, message = client.refusal("redo", id=asked)
    assert code == NOT_PERMITTED and "--allow-approve" in message
    assert client.ask("redo", id=plain)["state"] == "committed" and os.listdir(service.root) == ["plain"]


def test_a_conflict_names_its_files_and_changes_nothing(service):
    client = service.start("--allow-approve")
    staged = client.run(**sh("echo tool >a; echo tool >b", policy="review"))["id"]
    (service.root / "a").write_text("host")
    error = client.reply(client.send("commit", id=staged))["error"]
    assert (error["code"], error["data"]["changes"]["conflicts"]) == (NOT_PERMITTED, ["a"])
    assert {path.name: path.read_text() for path in service.root.iterdir()} == {"a": "host"}


def test_a_change_from_outside_the_service_is_out_of_reach(service, jail):
    service.state = jail.home / ".local/state/tooljail"
    client = service.start("--allow-approve")
    other = jail.sh("echo x >x", options=["-p", "review", "-C", jail.outside])["id"]
    for method in ("diff", "commit", "discard", "undo", "redo"):
        assert client.refusal(method, id=other)[0] == NOT_FOUND
    assert jail.cli("commit", other).returncode == 0 and (jail.outside / "x").exists()


@contextlib.contextmanager
def commits_held(service):
    """A commit waits for the lock on its workdir."""
    directory = os.open(service.root, os.O_RDONLY)
    fcntl.flock(directory, fcntl.LOCK_EX)
    yield
    os.close(directory)


def test_a_commit_that_was_due_is_finished_at_the_next_start(service):
    service.policy("workdir: {mode: staged}")
    client = service.start()
    with commits_held(service):
        client.send("run", **sh("echo >>a", key="k"))
        wait_for(lambda: [call for call in service.log() if call["state"] == "committing"], "the result to be stored")
        assert client.ask("get", key="k")["state"] == "running"
        service.kill()
        assert os.listdir(service.root) == []
    result = service.start().ask("wait", key="k")["result"]
    assert (result["changes"]["state"], (service.root / "a").read_text()) == ("committed", "\n")
    assert [call["result"] for call in service.log()] == [result]


@pytest.mark.parametrize("committed_by_hand", [False, True])
def test_a_change_whose_result_was_never_stored_does_not_count_twice(service, jail, committed_by_hand):
    call = sh("echo >>a", key="k", policy="review")
    first = service.start().run(**call)["id"]
    service.stop()
    # As a crash leaves it between the tool's end and the storing of its result.
    with contextlib.closing(sqlite3.connect(service.state / "calls.db")) as database, database:
        database.execute("UPDATE calls SET state = 'running', outcome = NULL, result = NULL, repeatable = 1")
    if committed_by_hand:
        assert jail.cli("commit", "--state", service.state, first).returncode == 0
    client = service.start()
    result = client.run(**call)
    listed = map(json.loads, jail.cli("changes", "--json", "--state", service.state).stdout.splitlines())
    state = "committed" if committed_by_hand else "pending"
    assert [(change["id"], change["state"]) for change in listed] == [(result["id"], state)]
    assert (result["outcome"], result["changes"]["state"]) == ("interrupted" if committed_by_hand else "exited", state)
    assert client.run(**call) == replayed(client.ask("get", id=result["id"])["result"])
