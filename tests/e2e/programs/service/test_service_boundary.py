"""Only the operator sets the boundary: who may ask, and what a request and a jail can reach."""

import fnmatch
import json
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import IS_ROOT, PROJECT, TIMEOUT
from serving import INVALID_PARAMS, NOT_FOUND, NOT_PERMITTED, gated, sh


def test_the_socket_and_the_state_are_private(service):
    service.start().run(argv=["true"])
    modes = {path.name: path.stat().st_mode & 0o777 for path in (service.socket, service.state)}
    assert modes == {"s": 0o600, "state": 0o700}
    assert {path.stat().st_mode & 0o777 for path in service.state.glob("calls.db*")} == {0o600}


@pytest.mark.skipif(not IS_ROOT, reason="only root can connect as other users")
def test_peers_are_checked_by_uid(service):
    def ask_as(uid):
        socat = ["socat", "-t", str(TIMEOUT), "-", f"UNIX-CONNECT:{service.socket}"]
        # A stranger sends nothing, so that its write cannot fail before it has read the refusal.
        request = '{"jsonrpc": "2.0", "id": 1, "method": "run", "params": {"argv": ["true"]}}' if uid == 4001 else ""
        done = subprocess.run(socat, input=request, user=uid, capture_output=True, text=True, timeout=TIMEOUT)
        return json.loads(done.stdout)

    with tempfile.TemporaryDirectory(dir="/srv/tmp") as public:
        Path(public).chmod(0o755)
        service.socket = Path(public) / "s"
        service.start("--allow-uid", "4001")
        assert ask_as(4001)["result"]["exit_code"] == 0
        assert ask_as(4002)["error"]["code"] == NOT_PERMITTED
        assert [call["uid"] for call in service.log()] == [4001]


def test_a_request_can_name_only_the_operators_policies(service):
    service.policy("{}", "mine")
    (service.root / "wide.yaml").write_text("{}")
    client = service.start()
    for name in ("default", "readonly", "wide.yaml", str(service.root / "wide.yaml"), "../work/wide"):
        assert client.refusal("run", argv=["true"], policy=name)[0] == NOT_FOUND
    assert client.run(argv=["true"], policy="mine")["exit_code"] == 0


def test_a_request_can_only_lower_limits(service):
    service.policy("limits: {memory: 256M, output: 100}")
    client = service.start()
    for limits in ({"memory": "257M"}, {"memory": "unlimited"}, {"wall_time": 601}, {"output": 101}):
        assert client.refusal("run", argv=["true"], limits=limits)[0] == NOT_PERMITTED
    for limits in ({"memory": "lots"}, {"wall_time": 0}, {"wall_time": -1}, {"speed": 1}, {"memory": None}):
        assert client.refusal("run", argv=["true"], limits=limits)[0] == INVALID_PARAMS
    assert client.run(argv=["sleep", "600"], limits={"wall_time": 0.1})["limit"] == "wall_time"
    assert client.run(argv=["echo", "abcdef"], limits={"output": 4})["stdout"]["truncated"]
    assert client.run(argv=["echo", "abcdef"]).out == "abcdef\n"


def test_a_requests_environment_is_the_tools_alone(service):
    service.policy("env: {set: {MODE: strict}}")
    client = service.start()
    assert client.refusal("run", argv=["true"], env={"MODE": "lax"})[0] == NOT_PERMITTED
    assert client.refusal("run", argv=["true"], env={"MODE=lax": ""})[0] == INVALID_PARAMS
    (service.jail.outside / ".gitconfig").write_text("[user]\nname = canary\n")
    env = {"HOME": str(service.jail.outside), "XDG_STATE_HOME": "/nowhere"}
    result = client.run(**sh(f'echo "$HOME $MODE"; cat {service.jail.home}/.gitconfig', env=env))
    assert result.out == f"{service.jail.outside} strict\n"
    assert client.run(argv=["printenv", "HOME"]).out == f"{service.jail.home}\n"


@pytest.mark.parametrize("given", ["", "glibc.malloc.tcache_count=0"])
def test_a_tool_gets_the_tunables_of_the_services_caller_and_no_others(service, given):
    service.policy("env: {pass: [GLIBC_TUNABLES]}")
    client = service.start(env=service.jail.env | ({"GLIBC_TUNABLES": given} if given else {}))
    assert client.run(**sh('echo "$GLIBC_TUNABLES"')).out == f"{given}\n"


def test_paths_stay_beneath_the_root(service):
    outside = service.jail.outside
    (outside / "canary").write_text("canary")
    client = service.start()
    assert client.run(**sh(f"mkdir -p a/b; ln -s {outside} out; ln -s a in"))["exit_code"] == 0
    for workdir in ("..", "a/../a", str(outside), f"{service.root}x", "out", "in", "in/b"):
        assert client.refusal("run", **sh("touch ran"), workdir=workdir)[0] == NOT_PERMITTED, workdir
    assert client.refusal("run", argv=["true"], workdir="absent")[0] == NOT_FOUND
    assert client.refusal("run", argv=["true"], workdir="a", cwd="..")[0] == NOT_PERMITTED
    assert client.run(**sh("touch ran", cwd="out"))["outcome"] == "setup_failed"
    for path in ("../outside/canary", str(outside / "canary")):
        assert client.refusal("get_file", path=path)[0] == NOT_PERMITTED
    assert client.ask("get_file", path="out/canary")["base64"] is None
    assert client.ask("put_file", path="out/canary", base64="")["exit_code"] != 0
    assert [path.read_text() for path in outside.iterdir()] == ["canary"]
    assert client.run(argv=["pwd"], workdir=f"{service.root}/./a//b/").out == f"{service.root}/a/b\n"


def test_a_link_that_appears_while_the_call_is_queued_is_not_followed(service):
    for name in ("a", "b"):
        (service.root / name).mkdir()
    client = service.start("--jobs", "1")
    client.send("run", **gated("first"))
    number = client.send("run", **sh("touch ran", workdir="a"))
    client.ask("stats")
    (service.root / "a").rmdir()
    (service.root / "a").symlink_to("b")
    service.release("first")
    assert "symbolic link" in client.result(number)["error"]
    assert list((service.root / "b").iterdir()) == []


def test_a_subdirectory_does_not_slip_from_under_the_rules(service, jail):
    service.policy("workdir: {hide: [app/.env, vault, alias], protect: [app/ci, app/absent]}")
    jail.host("mkdir -p app/ci vault/deep real .git/hooks; ln -s real alias; echo canary | tee app/.env real/x")
    jail.host("echo open >app/readme; echo kept >.git/config")
    client = service.start()
    for workdir in ("vault", "vault/deep", "app/ci", ".git/hooks"):
        assert client.refusal("run", argv=["true"], workdir=workdir)[0] == NOT_PERMITTED
    assert client.run(argv=["cat", "x"], workdir="real")["outcome"] == "setup_failed"
    assert client.run(**sh("cat .env readme; touch ci/x absent fine", workdir="app")).out == "open\n"
    assert client.ask("get_file", workdir="app", path=".env")["base64"] is None
    assert client.ask("put_file", workdir=".git", path="config", base64="")["violations"] != []
    assert jail.host("ls app app/ci; cat .git/config").split() == ["app:", "ci", "fine", "readme", "app/ci:", "kept"]


CONNECT = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"


def test_no_jail_reaches_the_socket_the_policies_or_the_state(service, jail):
    own = service.root / "own"
    own.mkdir()
    service.socket, service.state, service.policies = own / "s", own / "state", own / "policies"
    service.policy("# canary\n{}")
    (own / "plain").write_text("plain\n")
    client = service.start()
    jail.host(f"python3 -c '{CONNECT}' own/s")
    assert client.run(argv=["python3", "-c", CONNECT, "own/s"])["exit_code"] == 1
    script = "cat own/plain own/policies/default.yaml own/state/calls.db; ls own/state own/policies | grep '[.]'"
    assert client.run(**sh(script)).out == "plain\n"
    client.run(**sh("rm own/s; echo {} >own/policies/new.yaml; mv own/state x; mv own y"))
    assert sorted(path.name for path in own.iterdir()) == ["plain", "policies", "s", "state"]
    assert service.socket.is_socket() and not (service.policies / "new.yaml").exists()
    for workdir in ("own/state", "own/policies"):
        assert client.run(argv=["ls"], workdir=workdir)["outcome"] == "setup_failed"


def test_no_jail_changes_a_file_that_another_policy_is_made_of(service):
    for name in ("base.yaml", "linked.yaml", "plain.yaml"):
        (service.root / name).write_text("{}")
    service.policy("{}")
    service.policy(f"extends: {service.root}/base.yaml", "strict")
    (service.policies / "other.yaml").symlink_to(service.root / "linked.yaml")
    service.start().run(**sh("for file in *.yaml; do echo changed >$file; done; true"))
    assert [path.name for path in service.root.iterdir() if path.read_text() != "{}"] == ["plain.yaml"]


def test_no_jail_makes_the_state_that_tooljail_run_would_trust(service, jail):
    service.root = jail.home
    script = "mkdir -p .local/state/tooljail; touch .local/state/tooljail/forged .local/state/plain"
    service.start().run(**sh(script))
    assert [path.name for path in jail.home.rglob("*") if path.is_file()] == ["plain"]


def test_what_the_service_holds_does_not_count_as_a_tools_memory(service):
    client = service.start()
    for _ in range(3):  # The fourth place for a long line is the call's own.
        service.connect().socket.sendall(b" " * (15 << 20))
    script = "for i in $(seq 300); do /bin/true; done"
    assert client.run(**sh(script, limits={"memory": "16M"}, stdin="x" * (8 << 20)))["outcome"] == "exited"
    greedy = ["python3", "-c", "import time; held = b'x' * (128 << 20); time.sleep(600)"]
    assert client.run(argv=greedy, limits={"memory": "16M"})["limit"] == "memory"


def test_rules_hold_from_every_directory_down_to_the_workdir(service):
    service.policy("workdir: {hide: [secrets/key]}")
    service.jail.host("git init -q repo; mkdir repo/secrets; echo canary > repo/secrets/key")
    client = service.start()
    assert client.refusal("run", argv=["true"], workdir="repo/.git/hooks")[0] == NOT_PERMITTED
    inside = client.run(**sh("touch description; touch hooks/new; echo x >> config", workdir="repo/.git"))
    assert [Path(target).name for _, _, target in inside.refused] == ["new", "config"]
    assert client.run(argv=["cat", "key"], workdir="repo/secrets").out == ""


def test_a_file_does_not_travel_through_a_link_out_of_the_workdir(service):
    service.jail.host("ln -s /tmp away; ln -s /etc/passwd users; mkdir real; ln -s real near")
    client = service.start()
    assert "leads out" in client.ask("put_file", path="away/x", base64="eA==")["stderr"]["text"]
    assert client.ask("get_file", path="users")["base64"] is None
    assert client.ask("put_file", path="near/x", base64="eA==")["exit_code"] == 0


def test_a_client_gets_the_network_only_where_the_operator_names_such_a_policy(service, jail, serve):
    server = serve(port=80)
    call = ["call", "--socket", service.socket, "-p", "fetch", "--", "curl", "-qs", "a.test"]
    service.start()
    done = jail.cli(*call)
    assert (done.returncode, server.seen()) == (125, []) and "--policies" in done.stderr
    service.stop()
    service.start("--policies", PROJECT / "policies")
    assert jail.cli(*call).stdout == "hello\n" and len(server.seen()) == 1


def widenings(policy: dict, default: dict) -> list[str]:
    """The keys in which POLICY differs from DEFAULT, but for those where it plainly allows less."""
    only_forbid = {"limits", "approval", "require", "workdir.mode", "workdir.commit"}
    forbidding = {"workdir.hide", "workdir.protect", "workdir.review", "filesystem.hide", "syscalls.deny"}
    found = []

    def compare(ours: object, theirs: object, key: str) -> None:
        if isinstance(ours, dict) and isinstance(theirs, dict) and key not in only_forbid:
            for name in ours.keys() | theirs.keys():
                compare(ours.get(name), theirs.get(name), f"{key}.{name}".lstrip("."))
        elif isinstance(ours, list) and isinstance(theirs, list) and key not in only_forbid:
            fewer, more = (theirs, ours) if key in forbidding else (ours, theirs)
            found.extend(key for item in fewer if item not in more and not covers(more, item))
        elif ours != theirs and key not in only_forbid:
            found.append(key)

    compare(policy, default, "")
    return found


def covers(patterns: list, item: object) -> bool:
    return isinstance(item, str) and any(isinstance(it, str) and fnmatch.fnmatchcase(item, it) for it in patterns)


def test_what_is_offered_unasked_is_no_wider_than_default(service, jail):
    offered = service.start().ask("describe")["policies"]
    default = offered["default"]
    assert {name: widenings(policy, default) for name, policy in offered.items()} == {name: [] for name in offered}
    assert "network.allow" in widenings(json.loads(jail.cli("check", "--json", "fetch").stdout), default)
    # tooljail-flow relies on this, where it does not ask its own service what tools can write.
    assert not (default.get("home") or default["filesystem"]["write"] or default["filesystem"].get("write_if_present"))
