"""The call store, the ledger and reports keep no value of a call's variables or input. Judged by their raw bytes."""

import base64
import contextlib
import hashlib
import hmac
import json
import shutil
import sqlite3
from pathlib import Path

import pytest
from flowing import REFUSED, SUSPENDED, Flow
from harness import PROJECT, wait_for
from model_server import Say
from serving import KEY_REUSED, Service, gated, replayed, sh

FIXTURES = PROJECT / "tests/e2e/fixtures"
SECRET = "made-up-secret-value"
# It shows that the tool got both, and prints neither.
COUNT = 'printf %s "$TOKEN" | wc -c; wc -c'
COUNTED = f"{len(SECRET)}\n" * 2


def encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def leaks(data: bytes | str) -> bool:
    data = data.encode() if isinstance(data, str) else data
    return SECRET.encode() in data or encoded(SECRET).encode() in data


def holders(directory: Path) -> list[str]:
    """The files with the secret in them: databases, their logs and free pages, and all else."""
    found = []
    for path in directory.rglob("*"):
        with contextlib.suppress(OSError):
            found += [str(path.relative_to(directory))] * (path.is_file() and leaks(path.read_bytes()))
    return found


def load(database: Path, fixture: str) -> None:
    database.parent.mkdir(parents=True, mode=0o700)
    with contextlib.closing(sqlite3.connect(database)) as db:
        db.executescript("PRAGMA journal_mode = WAL;" + (FIXTURES / fixture).read_text())


def stored(service: Service, digests: set[bytes]) -> set[bytes]:
    return {it for path in service.state.glob("calls.db*") for it in digests if it in path.read_bytes()}


def test_the_store_never_has_a_value_and_keys_still_tell_requests_apart(service):
    service.policy(f"env: {{set: {{API_TOKEN: {SECRET}, INDEX: 'https://me:{SECRET}@a.test', PLAIN: shown}}}}")
    client = service.start()
    call = sh(COUNT, env={"TOKEN": SECRET}, stdin=SECRET, caller_env={"CFLAGS": SECRET}, key="k")
    result = client.run(**call)
    assert result.out == client.run(**sh(COUNT, env={"TOKEN": SECRET}, stdin_base64=encoded(SECRET))).out == COUNTED
    client.ask("put_file", path="file", base64=encoded(SECRET), key="file")
    assert holders(service.state) == [] and holders(service.root) == ["file"]
    record = service.log()[0]
    assert record["request"]["env"] == {"TOKEN": {"withheld": True}} and not leaks(json.dumps(service.log()))
    assert record["effective_policy"]["env"]["set"]["PLAIN"] == "shown"
    assert not leaks(json.dumps(client.ask("describe")))

    service.kill()
    client = service.start()
    assert client.run(**call) == replayed(result)
    for other in ({"env": {"TOKEN": "other"}}, {"stdin": "other"}):
        assert client.refusal("run", **call | other)[0] == KEY_REUSED
    client.run(argv=["true", SECRET])
    assert holders(service.state) != []


def fingerprints(service: Service) -> list[str]:
    with contextlib.closing(sqlite3.connect(service.state / "calls.db")) as db:
        return [it for (it,) in db.execute("SELECT fingerprint FROM calls ORDER BY seq")]


def test_no_digest_in_the_store_confirms_a_guess_without_the_key_file(service):
    client = service.start()
    calls = [sh("true", env={"PIN": pin}, stdin=pin) for pin in ("1234", "4321")]
    results = [client.run(**calls[0], key="k"), client.run(**calls[1])]
    assert results[0]["policy_sha256"] == results[1]["policy_sha256"]
    guess = hashlib.sha256(json.dumps(calls[0] | {"method": "run"}, sort_keys=True).encode()).hexdigest().encode()
    key = service.state / "calls.key"
    assert not stored(service, {guess}) and key.stat().st_mode & 0o777 == 0o600
    assert fingerprints(service) == [hmac.new(key.read_bytes(), guess, "sha256").hexdigest(), ""]


@pytest.mark.parametrize("kept", [True, False])
def test_a_call_that_runs_again_after_a_crash_has_its_values_until_it_ends(service, kept):
    call = gated("a", policy="readonly", key="k", env={"TOKEN": SECRET}, stdin=SECRET)
    call["argv"][-1] += f"; {COUNT}"
    service.start().send("run", **call)
    wait_for(service.log, "the call to start")
    service.kill()
    (holder,) = holders(service.state)
    assert holder.startswith("reruns/") and (service.state / holder).stat().st_mode & 0o777 == 0o600
    if not kept:
        (service.state / holder).write_text(json.dumps(call | {"stdin": SECRET * 2}))
    service.release("a")
    client = service.start()
    assert client.ask("wait", key="k")["result"]["outcome"] == ("exited" if kept else "interrupted")
    assert holders(service.state) == [] and client.run(**call).out == "a\n" + COUNTED
    assert holders(service.state) == []


def test_a_store_of_the_release_loses_its_values_and_nothing_else(service):
    load(service.state / "calls.db", "calls-1-secrets.sql")
    before = service.log()
    assert holders(service.state) == ["calls.db"] and not leaks(json.dumps(before))
    old = {call["policy_sha256"].encode() for call in before} | set(map(str.encode, fingerprints(service)))
    assert len(old) == 5 and stored(service, old) == old

    service.release("a")
    client = service.start("--keep-for", "9999d")
    assert client.ask("wait", key="cut")["result"]["stdout"]["text"] == COUNTED
    assert holders(service.state) == [] and not stored(service, old)
    call = sh(COUNT, env={"TOKEN": SECRET}, stdin=SECRET, key="done")
    assert client.run(**call)["id"] == before[0]["id"]
    assert client.refusal("run", **call | {"stdin": "other"})[0] == KEY_REUSED
    for was, now in zip(before[:2], service.log(), strict=False):
        document = json.dumps(now["effective_policy"], separators=(",", ":")) + "\n"
        assert hashlib.sha256(document.encode()).hexdigest() == now["policy_sha256"]
        assert json.dumps(was).replace(was["policy_sha256"], now["policy_sha256"]) == json.dumps(now)


def views(flow: Flow, run: str = "r") -> str:
    commands = [["show"], ["show", "--full"], ["show", "--json"], ["report"]]
    return "".join(flow.cli(*command, run).stdout for command in commands)


def test_a_run_resumes_replays_and_forks_with_no_value_in_its_files_or_views(flow):
    flow.jail.env |= {"TOKEN": SECRET, "CFLAGS": SECRET}
    flow.script(f"printf %s \"$TOKEN\" | tooljail call --env TOKEN --env HERE=$PWD -- sh -c '{COUNT}'; wc -c", "kid")
    program = flow.script('wc -c; printf %s "$TOKEN" | tooljail-flow child sh "$OUT/kid"; tooljail-flow ask well?')
    printed = flow.run(program, "--stdin", "-", input=SECRET, status=SUSPENDED).stdout
    assert printed == COUNTED * 2 and holders(flow.ledger.parent) == []
    assert flow.cli("approve", "r").stdout.split() == flow.cli("replay", "r").stdout.split() == printed.split()
    assert flow.cli("replay", "r.1").stdout.split() == printed.split()[1:]
    forked = flow.cli("fork", "r", "--id", "f", "--step", "2", "--output", "-", input="yes")
    assert forked.stdout == printed + "yes\n"
    assert holders(flow.ledger.parent) == [] and not leaks(views(flow) + views(flow, "r.1") + views(flow, "f"))
    flow.cli("verify")
    flow.run(["true", SECRET], name="control")
    assert holders(flow.ledger.parent) != [] and leaks(views(flow, "control"))


def test_a_fork_matches_values_that_name_the_workdir(flow):
    flow.run(flow.python("sh('true', env={'HERE': os.getcwd()}); print(client.step('a', 1))"))
    assert flow.cli("fork", "r", "--step", "2", "--output", "-", input="2").stdout == "2\n"


def test_another_value_diverges_and_differs_and_neither_is_told(flow):
    program = flow.script('printf %s "$TOKEN" | tooljail call -- true; exit 3')
    flow.jail.env["TOKEN"] = SECRET
    for name in ("r", "same"):
        flow.run(program, name=name, status=3)
    flow.cli("diff", "r", "same")
    flow.jail.env["TOKEN"] = SECRET + "-rotated"
    flow.run(program, name="other", status=3)
    assert "stdin" in flow.cli("diff", "r", "other", status=1).stdout
    said = flow.cli("resume", "r", "--patience", "50ms", status=REFUSED).stderr
    assert "request.stdin_base64" in said and not leaks(said) and holders(flow.ledger.parent) == []


def test_a_copy_of_the_ledger_confirms_no_guess_and_names_the_key_that_it_lacks(flow):
    program = flow.script("tooljail call --env PIN=1234 -- true")
    other = flow.outside / "other"
    flow.run(program)
    flow.run(program, "--ledger", other)
    (ours,) = flow.records("request")
    theirs = json.loads(flow.cli("show", "--json", "--step", "1", "--ledger", other, "r").stdout)["records"][0]
    assert ours["digest"] != theirs["digest"] and ours["request"]["env"] != theirs["request"]["env"]
    copy = flow.outside / "copy"
    shutil.copy(other, copy)
    assert f"{copy}.key is missing" in flow.cli("replay", "--ledger", copy, "r", status=REFUSED).stderr
    shutil.copy(f"{other}.key", f"{copy}.key")
    flow.cli("replay", "--ledger", copy, "r")


@pytest.mark.parametrize("verb", ["approve", "reject"])
def test_whoever_is_to_approve_a_call_can_read_its_values_until_then(flow, verb):
    program = flow.python(f"print(sh({COUNT!r}, policy='publish', env={{'TOKEN': '{SECRET}'}}, stdin='{SECRET}'))")
    assert "show --step 1 r" in flow.run(program, status=SUSPENDED).stderr
    assert flow.cli("show", "--step", "1", "r").stdout.count(SECRET) == 2
    assert not leaks(flow.cli("show", "r").stdout + flow.cli("report", "r").stdout)
    assert holders(flow.ledger.parent) == ["ledger.db.runs/r/r.1.request"]
    assert (repr(COUNTED) in flow.cli(verb, "r").stdout) == (verb == "approve")
    assert holders(flow.ledger.parent) == [] and not leaks(views(flow))


def test_a_request_that_the_service_refuses_is_withheld_too(flow):
    program = flow.python(f"""
        for env in ("TOKEN={SECRET}", ["{SECRET}"], {{"": "{SECRET}"}}, {{"A B": "{SECRET}", "A": ["{SECRET}"]}}):
            try:
                client.request("run", {{"argv": ["true"], "env": env}})
            except tooljail.ServiceError as error:
                print(error.code)
    """)
    assert flow.run(program).stdout.split() == ["-32602"] * 4 and holders(flow.ledger.parent) == []


def test_a_remote_servers_credentials_reach_the_model_and_not_the_ledger(model_flow):
    tool = {"type": "mcp", "server_label": "notes", "authorization": SECRET, "headers": {"Cookie": SECRET}}
    servers = [{"type": "url", "name": "notes", "authorization_token": SECRET}]
    model_flow.server.script = [Say("one")]
    printed = model_flow.agent(f"call(CHAT, prompt(CHAT, 'hi', tools=[{tool}], mcp_servers={servers}))").stdout
    assert json.dumps(model_flow.server.requests[0].body).count(SECRET) == 3
    assert holders(model_flow.ledger.parent) == [] and "notes" in views(model_flow, "a")
    assert "one" in printed and "one" in model_flow.cli("replay", "a").stdout


def test_a_ledger_of_the_release_resumes_and_its_report_withholds_its_values(flow):
    load(flow.ledger, "ledger-1-secrets.sql")
    flow.jail.env["TOKEN"] = SECRET
    old = flow.records()
    assert leaks(json.dumps(old)) and not leaks(flow.cli("report", "r").stdout)
    assert flow.cli("approve", "r").stdout.split() == [str(len(SECRET))] * 5
    assert flow.records()[: len(old)] == old and not leaks(json.dumps(flow.records()[len(old) :]))
    assert flow.cli("replay", "r").stdout.split() == [str(len(SECRET))] * 5
    flow.cli("verify")
