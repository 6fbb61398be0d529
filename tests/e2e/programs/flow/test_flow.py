"""tooljail-flow: recording, resuming and divergence."""

import json
import signal

import pytest
from flowing import REFUSED, SUSPENDED, processes_of_tests
from harness import PROJECT, TIMEOUT, wait_for

CRASH_ONCE = '[ -e "$OUT/crashed" ] || { touch "$OUT/crashed"; kill -9 $$; }'


def test_a_resumed_script_gets_its_recorded_steps_and_goes_on(flow):
    program = flow.script(f"""
        tooljail-flow step now "$(date +%N)"
        tooljail call --key "$(date +%N)" --label "at=$(date +%N)" -- sh -c 'echo same >>log; date +%N'
        tooljail call -- sh -c 'echo same >>log; date +%N'
        {CRASH_ONCE}
        tooljail call -- sh -c 'echo last >>log'
    """)
    first = flow.run(program, status=137)
    assert len(set(first.stdout.split())) == 3
    second = flow.cli("resume", "r")
    assert second.stdout == first.stdout
    assert (flow.work / "log").read_text() == "same\nsame\nlast\n"
    assert f"ledger head {flow.records()[-1]['hash']}" in second.stderr
    assert [stop["state"] for stop in flow.records("stop")] == ["failed", "succeeded"]
    again = flow.cli("resume", "r")
    assert again.stdout == "" and "succeeded already" in again.stderr


def test_replay_needs_no_model_no_service_and_writes_nothing(flow, parrot):
    program = flow.python("print(model('hi'), sh('date +%N | tee made')['stdout']['text'], client.describe()['root'])")
    first = flow.run(program)
    before = flow.records()
    (flow.work / "made").unlink()
    flow.policy("default", "no: such policy")
    assert flow.cli("replay", "r").stdout == first.stdout
    assert (parrot.heard, flow.records(), list(flow.work.iterdir())) == (["hi"], before, [])
    flow.python("print(model('hi'), sh('date +%N | tee made'), client.describe()); sh('touch more')")
    assert "had ended, and now asks for run" in flow.cli("replay", "r", status=REFUSED).stderr


def test_the_replay_of_a_suspended_run_stops_where_its_record_ends(flow):
    flow.run(flow.script("tooljail-flow step a 1; tooljail-flow ask go; echo after"), status=SUSPENDED)
    done = flow.cli("replay", "r", status=SUSPENDED)
    assert done.stdout == "1\n" and "its record ends here" in done.stderr


@pytest.mark.parametrize(
    ("changed", "said"),
    [
        ("tooljail call -- touch b", 'at step 1, run: request.argv[1] was "a" and is now "b"'),
        ("tooljail-flow step x 1", 'and now asks for step {"name":"x"}'),
        ("true", "has now ended without it"),
    ],
)
def test_a_program_that_asks_for_something_else_stops_with_the_difference(flow, changed, said):
    flow.run(flow.script("tooljail call -- touch a; exit 3"), status=3)
    flow.script(changed)
    assert said in flow.cli("resume", "r", "--patience", "50ms", status=REFUSED).stderr
    assert (flow.records("stop")[-1]["state"], len(flow.records("request"))) == ("diverged", 1)
    assert not (flow.work / "b").exists()
    flow.script("tooljail call -- touch a; tooljail call -- touch b")
    flow.cli("resume", "r")
    assert (flow.work / "b").exists()


def test_concurrent_steps_may_come_in_another_order_and_are_answered_in_the_first(flow):
    source = """
        import socket
        link = socket.socket(socket.AF_UNIX)
        link.connect(os.environ["TOOLJAIL_SOCKET"])
        lines = link.makefile()
        for name in {}:
            params = {{"argv": ["sh", "-c", f"echo >>{{name}}"]}}
            request = {{"jsonrpc": "2.0", "id": name, "method": "run", "params": params}}
            link.sendall(json.dumps(request).encode() + b"\\n")
        print(*(json.loads(lines.readline())["id"] for _ in {}))
        sys.exit(3)
    """
    first = flow.run(flow.python(source.format("'abcd'", "'abcd'")), status=3).stdout.split()
    order = ["new", *reversed(first)]
    flow.python(source.format(order, order))
    assert flow.cli("resume", "r", "--patience", "2m", status=3).stdout.split() == [*first, "new"]
    assert {path.name: path.read_text() for path in flow.work.iterdir()} == dict.fromkeys(order, "\n")


def test_a_key_joins_follows_and_cancels_within_a_run(flow):
    program = flow.python("""
        import threading
        first, again = sh("date +%N", key="k"), sh("date +%N", key="k")
        assert again["notices"].pop()["kind"] == "replayed" and first == again == client.get(key="k")["result"]
        try:
            sh("true", key="k")
        except tooljail.ServiceError as error:
            print(error.code)
        thread = threading.Thread(target=lambda: sh("touch up; sleep 100", key="long", policy="direct"))
        thread.start()
        while not os.path.exists("up"):
            time.sleep(0.01)
        print(client.get(key="long")["state"], client.cancel(key="long")["result"]["outcome"])
        sh("echo out", on_event=lambda event: print(event["type"], event.get("text", "").strip()))
        print(client.step("exact", 1766674930.123456), client.step("nested", {"a": [None]}))
    """)
    expected = ["-32002", "running canceled", "output out", "result ", "1766674930.123456 {'a': [None]}"]
    assert flow.run(program).stdout.splitlines() == expected


def test_the_mcp_server_and_the_javascript_client_are_durable(flow):
    arguments = {"name": "run_command", "arguments": {"command": "echo mcp >>log"}}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": arguments}
    (flow.outside / "client.mjs").write_text(f"""
        import {{ Client }} from "{PROJECT}/tools/clients/javascript/index.js";
        const client = new Client();
        await client.run(["sh", "-c", "echo js >>log"], {{ key: `${{Math.random()}}` }});
        await client.sleep(0);
        console.log(await client.step("luck", Math.random()), (await client.child(["echo", "kid"])).stdout.text);
        console.log((await client.ask("well?")).answer);
    """)
    program = flow.python(f"""
        import subprocess
        server = subprocess.Popen(["tooljail", "mcp"], stdin=-1, stdout=-1, text=True)
        print(json.dumps({call!r}), file=server.stdin, flush=True)
        assert not json.loads(server.stdout.readline())["result"].get("isError")
        subprocess.run(["node", os.environ["OUT"] + "/client.mjs"], check=True)
    """)
    first = flow.run(program, status=SUSPENDED)
    assert "kid" in first.stdout
    assert flow.cli("approve", "r", "--answer", "fine").stdout == first.stdout + "fine\n"
    assert (flow.work / "log").read_text() == "mcp\njs\n"


def test_a_model_that_fails_stops_the_run_and_is_asked_again(flow, parrot):
    parrot.status = 401
    done = flow.run(flow.python("print(model('hi'))"), status=REFUSED)
    assert "status 401" in done.stderr and "Traceback" not in done.stderr
    parrot.status = 200
    assert flow.cli("resume", "r").stdout == "hi#2\n"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_one_owner_whose_end_takes_every_process_and_interrupts_no_call(flow, how):
    before = processes_of_tests()
    program = flow.script("""
        (setsid sleep 1000 &)
        tooljail call -p direct -- sh -c 'echo >>runs; until [ -e go ]; do sleep 0.01; done; echo whole'
    """)
    owner = flow.start(*flow.arguments(program))
    wait_for((flow.work / "runs").exists, "the call")
    for command in ("resume", "approve"):
        assert f"is running, in process {owner.pid}" in flow.cli(command, "r", status=REFUSED).stderr
    owner.send_signal(how)
    wait_for(lambda: [name for _, name in processes_of_tests() - before].count("tooljail-keeper") == 1, "one keeper")
    (flow.work / "go").touch()
    assert owner.wait(TIMEOUT) == (-how if how == signal.SIGKILL else 128 + how)
    wait_for(lambda: processes_of_tests() <= before, "every process to end")
    assert flow.cli("resume", "r").stdout == "whole\n"
    assert (flow.work / "runs").read_text() == "\n"
    assert processes_of_tests() <= before


def test_an_operators_service_is_used_with_a_stable_key(flow, service):
    service.start()
    (flow.work / "sub").mkdir()
    flow.run(flow.python("sh('touch made', policy='direct')"), "--socket", service.socket, "-C", "sub")
    (call,) = service.log()
    assert (call["key"], call["labels"]) == (f"flow-{flow.records('request')[0]['hash']}-0", {"flow": "r"})
    assert (flow.work / "sub/made").exists()


def test_labels_and_a_childs_argv_may_hold_any_strings_and_nothing_else(flow):
    program = flow.python("""
        import json, socket
        link = socket.socket(socket.AF_UNIX)
        link.connect(os.environ["TOOLJAIL_SOCKET"])
        lines = link.makefile()
        for method, params in [
            ("step", {"name": "many", "labels": {str(n): "" for n in range(1025)}}),
            ("child", {"argv": ["true", "a" + chr(0)], "labels": {"a": chr(0)}}),
            ("step", {"name": "none", "labels": None}),
            ("step", {"name": "number", "labels": {"a": 1}}),
            ("step", {"name": "list", "labels": []}),
            ("child", {"argv": []}),
            ("child", {"argv": ["true", 1]}),
        ]:
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            link.sendall(json.dumps(request).encode() + bytes([10]))
            print(json.loads(lines.readline()).get("error", {}).get("code"))
    """)
    expected = ["None"] * 3 + ["-32602"] * 4
    assert flow.run(program).stdout.split() == expected
    assert flow.cli("replay", "r").stdout.split() == expected


def test_stdin_is_recorded_for_every_start(flow):
    flow.run(flow.script("cat; exit 1"), "--stdin", "-", input="task\n", status=1)
    assert flow.cli("resume", "r", input="other\n", status=1).stdout == "task\n"


def test_a_ledger_with_a_long_path_still_has_a_socket(flow):
    ledger = flow.outside / ("deep" * 40) / "ledger"
    assert flow.run(flow.script("tooljail call -- echo hi"), "--ledger", ledger).stdout == "hi\n"


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["run"], REFUSED, "no program given"),
        (["run", "--nonsense", "true"], REFUSED, "see tooljail-flow run --help"),
        (["run", "--id", "../up", "true"], REFUSED, "--id takes"),
        (["run", "--id", "r", "true"], REFUSED, "there is a run 'r' already"),
        (["run", "--max-steps", "many", "true"], REFUSED, "--max-steps"),
        (["run", "--label", "bare", "true"], REFUSED, "NAME=VALUE"),
        (["run", "-C", "absent", "true"], REFUSED, "No such file or directory; make the directory"),
        (["run", "--stdin", "absent", "true"], REFUSED, "or - for stdin"),
        (["run", "--lable", "a=b", "true"], REFUSED, "see tooljail-flow run --help; did you mean '--label'?"),
        (["fork", "r", "--step", "1", "--output", "-"], REFUSED, "has no steps"),
        (["run", "--ledger", "here.db", "true"], REFUSED, "is in the workdir"),
        (["run", "absent-program"], 127, "start absent-program"),
        (["resume", "absent"], REFUSED, "has no run 'absent'"),
        (["resume"], REFUSED, "name one run"),
        (["approve", "r"], REFUSED, "waits for no decision"),
        (["ask", "well?"], REFUSED, "that tooljail-flow run has started"),
    ],
)
def test_bad_input_is_explained(flow, arguments, status, said):
    flow.run(["true"])
    assert said in flow.cli(*arguments, status=status).stderr
    assert list(flow.work.iterdir()) == []


def test_a_bad_policy_stops_the_run_and_is_not_recorded_as_a_reply(flow):
    flow.policy("default", "wrokdir: {}")
    assert "wrokdir" in flow.run(flow.script("tooljail call -- echo hi"), status=REFUSED).stderr
    flow.policy("default", "{}")
    assert flow.cli("resume", "r").stdout == "hi\n"


def test_bad_requests_are_refused_and_a_half_closed_client_is_answered(flow):
    def request(method, **params):
        return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})

    lines = ["{", "[]", request("nope"), request("sleep", duration="soon"), request("child", argv=[]), request("ask")]
    (flow.outside / "lines").write_text("\r\n".join([*lines, "", request("run", argv=7)]))
    done = flow.run(flow.script('socat -t 100 - "UNIX-CONNECT:$TOOLJAIL_SOCKET" <"$OUT/lines"'))
    codes = [json.loads(line)["error"]["code"] for line in done.stdout.splitlines()]
    assert codes == [-32700, -32600, -32601, -32602, -32602, -32602, -32602]


def test_every_command_has_help(flow):
    names = [line.split()[0] for line in flow.cli("--help").stdout.splitlines() if line.startswith("  ")]
    assert len(names) > 10
    for name in names:
        assert flow.cli(name, "--help").stdout.startswith(f"usage: tooljail-flow {name}")
