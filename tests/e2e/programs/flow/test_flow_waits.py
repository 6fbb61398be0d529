"""tooljail-flow: suspension, decisions, child runs, and the guardrails."""

import os
import signal
import stat

import pytest
from flowing import MADE_UP_KEY, OVER_BUDGET, REFUSED, SUSPENDED, command_of, descendants, processes_of_tests
from harness import BIN, TIMEOUT, wait_for


@pytest.mark.parametrize(("policy", "reason"), [("publish", "approval"), ("review", "commit")])
@pytest.mark.parametrize("verb", ["approve", "reject"])
def test_a_call_that_needs_a_yes_suspends_the_run_with_no_process_left(flow, policy, reason, verb):
    before = processes_of_tests()
    program = flow.python(f"""
        os.system("setsid sleep 1000 &")
        result = sh("echo >>made", policy="{policy}")
        print(result["exit_status"], result["error"])
    """)
    done = flow.run(program, status=SUSPENDED)
    assert f"r, step 1, waits ({reason})" in done.stderr and "sh -c 'echo >>made'" in done.stderr
    assert processes_of_tests() <= before
    flow.cli("resume", "r", status=SUSPENDED)
    assert len(flow.records("wait")) == 1 and list(flow.work.iterdir()) == []

    done = flow.cli(verb, "r", "--by", "ada", "--why", "as I see it")
    assert done.stdout == ("0 None\n" if verb == "approve" else "125 rejected by ada: as I see it\n")
    assert [path.read_text() for path in flow.work.iterdir()] == ["\n"] * (verb == "approve")
    (decision,) = flow.records("decision")
    assert (decision["by"], decision["why"], decision["uid"]) == ("ada", "as I see it", os.getuid())


@pytest.mark.parametrize("verb", ["approve", "reject"])
def test_a_connection_that_needs_a_yes_suspends_the_run(flow, serve, verb):
    server = serve(port=80)
    flow.policy("asking", "workdir: {mode: staged, commit: on-success}\nnetwork: {ask: a.test}")
    program = flow.script("tooljail call -p asking -- sh -c 'echo >>tries; curl -qs a.test' || echo $?")
    assert "connect a.test:80" in flow.run(program, status=SUSPENDED).stderr
    assert server.seen() == [] and list(flow.work.iterdir()) == []
    assert flow.cli(verb, "r").stdout == ("hello\n" if verb == "approve" else "125\n")
    assert len(server.seen()) == len(list(flow.work.iterdir())) == (verb == "approve")


@pytest.mark.parametrize(("verb", "runs", "outcome"), [("approve", 2, "exited"), ("reject", 1, "interrupted")])
def test_a_call_whose_effect_is_unknown_waits_and_is_not_repeated(flow, verb, runs, outcome):
    program = flow.python("print(sh('echo >>runs; [ -e go ] || sleep 1000', policy='direct')['outcome'])")
    owner = flow.start(*flow.arguments(program))
    wait_for(lambda: (flow.work / "runs").exists() and (flow.work / "runs").read_text(), "the call")
    os.kill(next(pid for pid in descendants(owner.pid) if "serve" in command_of(pid)), signal.SIGKILL)
    assert owner.wait(TIMEOUT) == SUSPENDED and "waits (interrupted)" in owner.stderr.read()
    (flow.work / "go").touch()
    flow.cli("resume", "r", status=SUSPENDED)
    assert (flow.work / "runs").read_text() == "\n"
    assert flow.cli(verb, "r").stdout == f"{outcome}\n"
    assert (flow.work / "runs").read_text() == "\n" * runs


def test_steps_in_flight_are_settled_before_a_suspension(flow):
    program = flow.script("""
        tooljail call -p direct -- sh -c 'touch up; until [ -e go ]; do sleep 0.01; done' &
        until [ -e up ]; do sleep 0.01; done
        tooljail-flow ask well?
    """)
    owner = flow.start(*flow.arguments(program))
    wait_for(lambda: (flow.work / "up").exists() and flow.records("wait"), "the question")
    (flow.work / "go").touch()
    assert owner.wait(TIMEOUT) == SUSPENDED
    assert [reply["result"]["exit_status"] for reply in flow.records("reply")] == [0]


def test_several_questions_are_decided_one_by_one(flow):
    program = flow.python("""
        import socket
        link = socket.socket(socket.AF_UNIX)
        link.connect(os.environ["TOOLJAIL_SOCKET"])
        asks = [{"jsonrpc": "2.0", "id": it, "method": "ask", "params": {"question": it}} for it in "ab"]
        link.sendall("".join(json.dumps(ask) + "\\n" for ask in asks).encode())
        for _, line in zip(asks, link.makefile()):
            print(json.loads(line)["id"], *json.loads(line)["result"].values())
    """)
    flow.run(program, status=SUSPENDED)
    assert "name one of these" in flow.cli("approve", "r", status=REFUSED).stderr
    flow.cli("reject", "r", "--step", "2", "--by", "bo", status=SUSPENDED)
    done = flow.cli("approve", "r", "--answer", "yes", "--by", "al", "--why", "so")
    assert done.stdout == "b False None bo None\na True yes al so\n"


def test_a_long_sleep_suspends_and_is_resumed_only_when_due(flow):
    assert flow.cli("resume", "--due").stderr == ""
    flow.run(flow.script("tooljail-flow sleep 10ms; tooljail-flow sleep 2h; echo late"), name="late", status=SUSPENDED)
    program = flow.script("tooljail-flow sleep 1s; echo soon", "soon")
    if flow.run(program, "--longest-sleep", "0", status=None).returncode != SUSPENDED:
        pytest.skip("recording the request took the whole second")
    assert wait_for(lambda: flow.cli("resume", "--due").stdout, "the sleep's end") == "soon\n"
    assert flow.records("reply")[0]["result"] == {} and len(flow.records("start", run="late")) == 1
    assert "cannot be rejected" in flow.cli("reject", "late", status=REFUSED).stderr
    assert flow.cli("approve", "late").stdout == "late\n"


def test_a_child_waits_with_its_parent_and_is_not_run_again_once_done(flow):
    flow.script('echo >>"$OUT/starts"; cat; tooljail call -- sh -c "echo >>log"; tooljail-flow ask ok?; exit 3', "kid")
    program = flow.script('echo task | tooljail-flow child -- sh "$OUT/kid" || echo $?; tooljail-flow ask more?')
    assert "r.1, step 2, waits (ask): ok?" in flow.run(program, status=SUSPENDED).stderr
    assert flow.cli("approve", "r", "--answer", "ok", status=SUSPENDED).stdout == "task\nok\n3\n"
    assert flow.cli("approve", "r").stdout == "task\nok\n3\n"
    assert ((flow.outside / "starts").read_text(), (flow.work / "log").read_text()) == ("\n\n", "\n")
    assert flow.records("run", run="r.1")[0]["parent"] == {"run": "r", "step": 1}


def test_a_child_that_is_killed_is_resumed_and_children_have_a_bottom(flow):
    flow.script('[ -e "$OUT/once" ] || { touch "$OUT/once"; kill -9 $$; }; echo alive', "kid")
    assert "its child r.1" in flow.run(flow.script('tooljail-flow child sh "$OUT/kid"'), status=137).stderr
    assert flow.cli("resume", "r").stdout == "alive\n"
    assert "8 deep" in flow.run(flow.script('tooljail-flow child sh "$0"'), name="deep", status=REFUSED).stderr


@pytest.mark.parametrize(
    ("budget", "first", "second"),
    [("--max-steps", 6, 12), ("--max-tokens", 20, 50), ("--max-violations", 1, 4)],
)
def test_a_budget_stops_a_loop_counts_children_and_outlives_a_resume(flow, parrot, budget, first, second):
    flow.python("for _ in range(20): model('again'); sh('touch /usr/x')", "kid")
    program = flow.python("client.step('own', 1); client.child([sys.executable, os.environ['OUT'] + '/kid'])")
    assert budget in flow.run(program, budget, str(first), status=OVER_BUDGET).stderr
    flow.cli("resume", "r", status=OVER_BUDGET)
    assert len(parrot.heard) == 2
    flow.cli("resume", "r", budget, str(second), status=OVER_BUDGET)
    assert len(parrot.heard) == 5 and flow.records("stop")[-1]["state"] == "over_budget"


def test_the_programs_socket_takes_no_approval(flow):
    program = flow.python("""
        import glob, socket, subprocess
        done = sh("touch allowed")
        for attempt in (
            lambda: sh("touch made", policy="publish", approved=True),
            lambda: client.put_file("made", "", policy="publish", approved=True),
            lambda: client.request("run", {"argv": ["touch", "made"], "policy": "publish", "approved": 1}),
            lambda: client.commit(done["id"]),
            lambda: client.answer("any", True),
        ):
            try:
                attempt()
            except tooljail.ServiceError as error:
                print(error.code)
        print(client.describe()["allow_approve"], subprocess.call(["tooljail-flow", "approve", "r"]))
        beside = glob.glob(os.path.dirname(os.path.realpath(client.path)) + "/*")
        print([os.path.basename(path) for path in beside if os.stat(path).st_mode >> 12 == 0o14])
        print([fd for fd in range(3, 100) if os.path.exists(f"/proc/self/fd/{fd}")])
    """)
    assert flow.run(program).stdout.splitlines() == [*["-32004"] * 5, "False 125", "['socket.flow']", "[]"]
    assert [path.name for path in flow.work.iterdir()] == ["allowed"]


def test_no_jail_reaches_the_ledger_the_sockets_or_the_program(flow):
    shared = flow.outside / "shared"
    shared.mkdir()
    flow.ledger = shared / "ledger"
    flow.policy("default", f"filesystem: {{write: [{shared}, {BIN}]}}")
    program = flow.python(f"""
        for script in (
            "touch {shared}/allowed", "grep -q SQLite {shared}/ledger", "echo >>{shared}/ledger",
            "echo >>{shared}/ledger-wal", "touch {shared}/ledger-journal", "rm {shared}/ledger",
            "test -S {shared}/ledger.runs/r/socket.flow", "test -w {BIN}/tooljail-flow",
        ):
            print(int(sh(script)["exit_status"] == 0), end="")
    """)
    assert flow.run(program, "--ledger", flow.ledger).stdout == "10000000"
    flow.cli("verify", "--ledger", flow.ledger)


def test_keys_and_the_environment_stay_out_of_the_ledger(flow, parrot):
    flow.jail.env["CANARY"] = "canary-in-the-environment"
    program = flow.python("print(model('hi'), os.environ, sh('env'))")
    done = flow.run(program, "--label", "version=2")
    assert parrot.keys == {f"Bearer {MADE_UP_KEY}"}
    assert "canary-in-the" in done.stdout and MADE_UP_KEY not in done.stdout + done.stderr
    kept = b"".join(path.read_bytes() for path in flow.ledger.parent.rglob("*") if path.is_file())
    assert b"hi#1" in kept and MADE_UP_KEY.encode() not in kept and b"canary-in-the" not in kept
    assert stat.S_IMODE(flow.ledger.stat().st_mode) == 0o600
    assert flow.records("run")[0]["labels"] == {"version": "2"}
