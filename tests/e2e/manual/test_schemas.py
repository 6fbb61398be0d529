"""The JSON Schemas hold for real results, requests and policies, and refuse what is wrong."""

import json

import pytest
import yaml
from harness import PROJECT
from jsonschema import Draft7Validator, Draft202012Validator
from serving import INVALID_PARAMS, gated, sh


@pytest.fixture
def client(service):
    return service.start("--jobs", "1")


def validator(client, name):
    schema = client.ask("describe")["schemas"][name]
    Draft7Validator.check_schema(schema)
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_every_shipped_policy_fits_as_written_and_as_applied(service):
    client = service.start("--policies", PROJECT / "policies")
    policy = validator(client, "policy")
    files = list((PROJECT / "policies").glob("*.yaml"))
    effective = client.ask("describe")["policies"]
    assert len(files) == len(effective) > 0
    for document in [*(yaml.safe_load(file.read_text()) for file in files), *effective.values()]:
        policy.validate(document)


def test_the_schema_and_the_loader_agree_on_shapes(jail, client):
    policy = validator(client, "policy")
    good = [
        {"extends": ["default", "readonly"], "network": {"allow": "a.test", "publish": [8080]}},
        {"require": {"replace": []}, "limits": {"cpus": 1.5, "memory": "1G"}, "home": None, "syscalls": None},
        {"env": {"set": {"CI": 1}}, "audit": {"quiet": {"op": "read", "target": "/x"}}},
        {"secrets": {"T": {"from_env": "T", "hosts": "a.test"}}, "network": {"http": {"host": "*", "upgrade": True}}},
        {"network": {"mocks": [{"host": "a.test", "replies": [{"drop": True}, {"status": 201, "headers": {"A": 1}}]}]}},
        {"require": {"remove": "landlock", "add": ["audit"]}, "audit": {"quiet": {"remove": [{"op": "read"}]}}},
    ]
    bad = [
        {"require": {"remove": ["landlock"], "replace": []}},
        {"netwrok": {}},
        {"secrets": {"T": "value"}},
        {"limits": {"memory": ["1G"]}},
        {"workdir": {"mode": "rw"}},
        {"require": ["luck"]},
        {"network": {"allow": {"append": ["a.test"]}}},
        {"env": {"set": {"A": {"B": "c"}}}},
    ]
    for document in good + bad:
        loads = jail.cli("check", jail.policy(json.dumps(document))[1]).returncode == 0
        assert (policy.is_valid(document), loads) == (document in good, document in good), document


def test_the_schema_and_the_service_agree_on_requests(client):
    request = validator(client, "request")
    whole = sh("true", policy="default", workdir=".", cwd=".", stdin="", env={"A": "b"}, key="k", events=True)
    whole.update(limits={"wall_time": "1m", "processes": 100}, labels={"a": "b"})
    for params in (whole, sh("true", stdin_base64="", key=None)):
        request.validate(params)
        assert client.run(**params)["exit_code"] == 0
    wrong = [{"env": {"A": 1}}, {"key": ""}, {"stdin": "", "stdin_base64": ""}, {"argv": []}]
    for params in ({}, *({**sh("true"), **change} for change in wrong)):
        assert not request.is_valid(params) and client.refusal("run", **params)[0] == INVALID_PARAMS, params


def test_results_of_every_outcome_fit(jail, service, client):
    schema = validator(client, "result")
    results = [
        jail.sh("cat ~/.ssh/key; printf '\\377%2000s' ''; getent hosts a.test", policy="limits: {output: 1K}"),
        jail.sh("touch new; kill -USR1 $$", options=["-p", "review"]),
        jail.run("sleep", "100", options=["--timeout", "50ms"]),
        jail.sh("cat ~/.ssh/key; true", policy="audit: {on_violation: fail}"),
        jail.run("true", policy="approval: ask"),
        jail.run("no-such-program"),
        jail.run("true", options=["--no-such-option"]),
    ]
    assert [result["exit_status"] for result in results] == [result.status for result in results]
    client.send("run", **gated("first", key="first"))
    client.send("run", **sh("true", key="queued"))
    service.await_runs("first")
    results.append(client.ask("cancel", key="queued")["result"])
    service.kill()
    results.append(service.start().ask("get", key="first")["result"])
    assert [result["exit_status"] for result in results[-2:]] == [143, 125]

    assert sorted(result["outcome"] for result in results) == sorted(schema.schema["properties"]["outcome"]["enum"])
    assert results[1]["changes"]["files"]
    for result in results:
        schema.validate(result)
        schema.validate({**result, "from_a_later_release": 1})
    for change in ({"outcome": "fine"}, {"exit_code": "0"}, {"stdout": {}}, {"violations": [{}]}, {"changes": {}}):
        assert not schema.is_valid({**results[0], **change})
