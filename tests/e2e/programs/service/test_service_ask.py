"""Questions on the socket: `ask` events, `answer` and `approved`, and their record in the store."""

import os

import pytest
from serving import INVALID_PARAMS, NOT_FOUND, NOT_PERMITTED, replayed, sh

FETCH = sh("curl -qs a.test")


@pytest.fixture
def asking(service):
    service.policy("network: {ask: a.test}")
    service.policy("network: {ask: a.test}\nask_timeout: 100ms", "hasty")
    service.policy("extends: publish", "publish")
    return service


def next_question(client):
    while (event := client.read()["params"])["type"] != "ask":
        pass
    return event


def decisions(service):
    events = [event for call in service.log() for event in call["events"]]
    return [(event["allow"], event["by"], event["uid"]) for event in events if event["type"] == "decision"]


@pytest.mark.parametrize("allow", [True, False])
def test_a_connection_is_held_until_a_client_answers(asking, serve, allow):
    server = serve(port=80)
    client, person = asking.start("--allow-approve"), asking.connect()
    call = client.send("run", **FETCH, events=True)
    question = next_question(client)
    assert (question["op"], question["target"], question["rule"]) == ("connect", "a.test:80", "network.ask")
    assert server.seen() == []
    assert person.refusal("answer", ask_id=question["ask_id"])[0] == INVALID_PARAMS
    assert person.refusal("answer", ask_id=question["ask_id"] + "0", allow=True)[0] == NOT_FOUND
    assert person.ask("answer", ask_id=question["ask_id"], allow=allow) == {}
    assert person.refusal("answer", ask_id=question["ask_id"], allow=True)[0] == NOT_FOUND
    result = client.result(call)
    assert (result["stdout"]["text"], len(result["violations"])) == (("hello\n", 0) if allow else ("", 1))
    assert len(server.seen()) == allow and decisions(asking) == [(allow, "socket", os.getuid())]
    assert [event["type"] for event in asking.log()[0]["events"]][:3] == ["ask", "answer", "decision"]


@pytest.mark.parametrize(
    "options, params, by",
    [
        ([], {"events": True}, "nobody"),
        (["--allow-approve"], {}, "nobody"),
        (["--allow-approve"], {"events": True, "policy": "hasty"}, "timeout"),
    ],
)
def test_a_question_that_gets_no_answer_is_denied(asking, serve, options, params, by):
    server = serve(port=80)
    assert asking.start(*options).run(**FETCH, **params).refused == [("network", "connect", "a.test:80")]
    assert decisions(asking) == [(False, by, None)] and server.seen() == []


def test_a_client_that_rejoins_a_call_hears_of_its_open_question(asking, serve):
    serve(port=80)
    first, second = asking.start("--allow-approve"), asking.connect()
    first.send("run", **FETCH, events=True, key="k")
    ask_id = next_question(first)["ask_id"]
    first.close()
    call = second.send("run", **FETCH, events=True, key="k")
    assert next_question(second)["ask_id"] == ask_id
    second.ask("answer", ask_id=ask_id, allow=True)
    assert second.result(call)["stdout"]["text"] == "hello\n"


def test_a_yes_needs_the_operators_leave(asking):
    client = asking.start()
    for method, params in [
        ("run", sh("touch ran", policy="publish", approved=True)),
        ("put_file", {"path": "ran", "base64": "", "policy": "publish", "approved": True}),
        ("answer", {"ask_id": "x.1", "allow": True}),
    ]:
        code, message = client.refusal(method, **params)
        assert code == NOT_PERMITTED and "--allow-approve" in message
    assert client.run(**sh("touch ran", policy="publish", approved=False))["outcome"] == "needs_approval"
    assert os.listdir(asking.root) == []


def test_a_keyed_call_runs_once_when_it_is_approved(asking):
    client = asking.start("--allow-approve")
    call = sh("echo >>a.runs", policy="publish", key="k")
    assert client.run(**call)["outcome"] == "needs_approval" and asking.runs("a") == 0
    done = client.run(**call, approved=True)
    assert done["exit_code"] == 0 and client.run(**call, approved=True) == client.run(**call) == replayed(done)
    assert asking.runs("a") == 1
    assert decisions(asking) == [(False, "nobody", None), (True, "socket", os.getuid())]
