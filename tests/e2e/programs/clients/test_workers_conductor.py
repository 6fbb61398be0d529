"""The Conductor worker, on the official SDK, against a stand-in for the server's task API."""

import json

import pytest
from conductor_server import Conductor, ended
from harness import PROJECT, TIMEOUT, wait_for
from json_server import json_server
from node import needs_sdks
from serving import gated, sh

pytestmark = [pytest.mark.once, needs_sdks]


@pytest.fixture
def conductor(service):
    made = Conductor(service)
    with json_server(made.answer) as made.url:
        yield made


def test_a_result_completes_its_task_and_a_refused_request_fails_it_for_good(conductor, service):
    service.policy("limits: {output: 4MiB}")
    service.policy("workdir: {mode: staged, commit: never}", "staged")
    service.start()
    conductor.start_worker()
    result = ended(conductor.schedule("failing", sh("cat ~/.ssh/key")))
    assert (result["exit_code"], result["violations"][0]["rule"]) == (1, "filesystem.hide")
    for iteration in (1, 2, 2):
        ended(conductor.schedule("long" * 100, sh("echo >>loop.runs"), iteration=iteration))
    assert service.runs("loop") == 2
    ended(conductor.schedule("long" * 100, sh("echo >>loop.runs", key="again"), iteration=2))
    assert service.runs("loop") == 3

    result = ended(conductor.schedule("loud", sh("printf head; head -c 3M /dev/zero; printf tail; echo kept >&2")))
    out = result["stdout"]
    assert len(json.dumps(result)) < 1 << 20 and result["stderr"]["text"] == "kept\n"
    assert (out["text"].replace("\0", ""), out["truncated"], out["bytes"]) == ("headtail", True, (3 << 20) + 8)
    deep = "d=$(printf %0250d/ 1 2 3 4); mkdir -p $d; cd $d; seq 1200 | xargs touch"
    result = ended(conductor.schedule("busy", sh(deep, policy="staged")))
    assert len(json.dumps(result)) < 1 << 20
    assert len(result["changes"]["files"]) + result["changes"]["files_omitted"] == 1200

    terminal = "FAILED_WITH_TERMINAL_ERROR"
    assert "--allow-approve" in ended(conductor.schedule("bold", sh("true", approved=True)), terminal)
    assert "external storage" in ended(conductor.schedule("big", {}, externalInputPayloadStoragePath="x"), terminal)


def test_a_retry_joins_the_call_of_a_killed_worker_and_a_cancel_ends_it(conductor, service):
    client = service.start()
    elsewhere = conductor.schedule("other", sh("true"), domain="b")
    first = conductor.schedule("tool", gated("tool"), domain="a")
    worker = conductor.start_worker("--domain", "a")
    wait_for(lambda: first.get("lease_extended"), "a heartbeat")
    worker.kill()
    first["status"] = "TIMED_OUT"
    retry = conductor.schedule("tool", gated("tool"), domain="a")
    conductor.start_worker("--domain", "a")
    wait_for(lambda: client.ask("stats")["repeated"], "the retry to join")
    service.release("tool")
    assert ended(retry)["stdout"]["text"] == "tool\n" and service.runs("tool") == 1

    doomed = conductor.schedule("doomed", gated("doomed"), domain="a")
    service.await_runs("doomed")
    doomed["status"] = "CANCELED"
    assert client.ask("wait", key="w:doomed:0")["result"]["outcome"] == "canceled"
    assert elsewhere["status"] == "SCHEDULED"


def test_an_agents_arguments_are_data_and_cannot_choose_the_jail(conductor, service):
    service.start("--allow-approve")
    conductor.start_worker("--policy", "readonly", "--tool", "echo=cat; touch made 2>&-", "--code", "ada")
    arguments = {"text": "$(touch made)", "policy": "default", "approved": True, "key": "k"}
    output = ended(conductor.schedule("t", arguments | {"_agent_state": {"secret": 1}, "method": "echo"}, "echo"))
    assert json.loads(output["stdout"]) == arguments and output["status"] == "error"
    assert "the policy refused write" in output["stderr"] and not (service.root / "made").exists()

    def code(name, **inputs):
        return conductor.schedule(name, inputs, "ada_execute_code")

    for language, text in {None: "print(6 * 7)", "JavaScript": "console.log(6 * 7)", "bash": "echo $((6*7))"}.items():
        output = ended(code(str(language), code=text, language=language))
        assert output == {"status": "success", "stdout": "42\n", "stderr": ""}
    assert "python, javascript or bash" in ended(code("odd", code="1", language="rm"), "FAILED_WITH_TERMINAL_ERROR")


def test_a_worker_with_no_service_takes_no_task(conductor):
    task = conductor.schedule("tool", sh("true"))
    assert conductor.start_worker().wait(TIMEOUT) == 125 and task["status"] == "SCHEDULED"


@pytest.mark.parametrize("engine", ["conductor", "temporal"])
def test_the_sdks_that_ship_are_those_that_are_tested(engine):
    shipped, tested = (PROJECT / place / "package.json" for place in (f"tools/workers/{engine}", "tests/node"))
    assert (
        json.loads(shipped.read_text())["dependencies"].items()
        <= json.loads(tested.read_text())["dependencies"].items()
    )
