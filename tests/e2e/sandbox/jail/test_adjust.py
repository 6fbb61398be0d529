"""Policies that are adjusted in a line: `remove`, ranges of ports, and --publish."""

import json
import socket

import pytest
from harness import wait_for
from homes import put, said


def effective(jail, *texts):
    files = [jail.policy(text, f"{number}.yaml")[1] for number, text in enumerate(texts)]
    done = jail.cli("check", "--json", *files)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_removing_a_hidden_path_lets_a_grant_work(jail):
    (jail.home / ".kube").mkdir()
    (jail.home / ".kube/config").write_text("canary")
    assert "canary" not in jail.sh("cat ~/.kube/config", policy="filesystem: {read: ~/.kube}").out
    lifted = "filesystem: {read: ~/.kube, hide: {remove: [~/.kube/]}}"
    assert jail.sh("cat ~/.kube/config", policy=lifted).clean() == "canary"


def test_any_list_loses_just_what_is_named(jail):
    base = """
        extends: none
        filesystem: {hide: [~/a, ~/b, ~/a]}
        network: {allow: [a.test:443, b.test], publish: [80, 81], http: [{host: a.test, action: deny}, {host: b.test}]}
        audit: {quiet: [{op: read, target: ~/a}, {op: write, target: ~/a}, {op: read, target: ~/b}]}
        inherit: {settings: [{path: ~/a, drop: [x]}, {path: ~/b}]}
        require: [landlock, audit]
    """
    change = f"""
        extends: none
        filesystem: {{hide: {{add: ~/c, remove: [{jail.home}/x/../a]}}}}
        network: {{allow: {{remove: "https://A.test./"}}, publish: {{remove: [80.0]}},
                   http: {{remove: {{action: deny}}}}}}
        audit: {{quiet: {{remove: [{{target: ~/a}}]}}}}
        inherit: {{settings: {{remove: [{{path: ~/a}}]}}}}
        require: {{remove: audit, add: cgroup}}
    """
    policy = effective(jail, base, change)
    assert policy["filesystem"]["hide"] == [f"{jail.home}/b", f"{jail.home}/c"]
    network = policy["network"]
    assert (network["allow"], network["publish"]) == (["b.test"], [81])
    assert [rule["host"] for rule in network["http"]] == ["b.test"]
    assert policy["audit"]["quiet"] == [{"op": "read", "target": f"{jail.home}/b"}]
    assert [row["path"] for row in policy["inherit"]["settings"]] == [f"{jail.home}/b"]
    assert policy["require"] == ["landlock", "cgroup"]


def test_two_policies_may_lift_the_same_rule(jail):
    lift = "{filesystem: {hide: {remove: ~/.kube}}, require: {remove: landlock}}"
    assert effective(jail, lift, lift) == effective(jail, lift) != effective(jail, "{}")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("filesystem: {hide: {remove: [~/.kueb]}}", ":1:30: filesystem.hide: '~/.kueb' is not inherited"),
        ("filesystem: {hide: {remove: [~/.kueb]}}", "did you mean '~/.kube'?"),
        ("filesystem: {hide: {remove: [~/.ssh/known_hosts]}}", "only a whole entry can, as '~/.ssh'"),
        ("filesystem: {write: {remove: [/a]}}", "tooljail check prints"),
        ("inherit: {settings: {remove: [{path: ~/.nmprc}]}}", "did you mean '{path: ~/.npmrc}'?"),
        ("inherit: {settings: {remove: [{paht: ~/.npmrc}]}}", "did you mean 'path'?"),
        ("audit: {quiet: {remove: [{}]}}", "would remove all"),
        ("audit: {quiet: {remove: [{op: read}], op: read}}", "must be the only keys"),
        ("require: {remove: cgroup}", "'cgroup' is not inherited"),
        ("network: {allow: ['localhost:3000-4000']}", "more than 512 sockets"),
    ],
)
def test_a_slip_refuses_the_call(jail, text, said):
    result = jail.run("true", policy=text)
    assert result.status == 125 and said in result["error"]


def neighbours(count):
    """Listeners on COUNT ports in a row."""
    for first in range(20000, 30000, count):
        servers = [socket.socket() for _ in range(count)]
        try:
            for offset, server in enumerate(servers):
                server.bind(("127.0.0.1", first + offset))
                server.listen()
            return first, servers
        except OSError:
            for server in servers:
                server.close()
    raise AssertionError("no free ports")


def test_a_range_of_ports_reaches_those_and_no_others(jail):
    first, servers = neighbours(6)
    script = f"""if True:
        import socket, sys
        for port in range({first}, {first + 6}):
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    print(port - {first}, flush=True)
                    try: client.recv(1)
                    except OSError: pass
    """
    denial = jail.policy(f"network: {{deny: ['127.0.0.1:{first + 2}-{first + 3}']}}")
    allowed = ["--allow-net", f"127.0.0.1:{first + 1}-{first + 4}"]
    call = jail.start("run", *denial, *allowed, "--", "python3", "-c", script)
    for offset in (1, 4):
        servers[offset].settimeout(60)
        servers[offset].accept()[0].close()
    assert call.communicate(timeout=60)[1].count("refused connect") == 4
    for server in servers:
        with server, pytest.raises(BlockingIOError):
            server.setblocking(False)
            server.accept()


def test_publish_offers_the_tools_server(jail):
    port, (holder,) = neighbours(1)
    holder.close()
    script = f"import socket; s = socket.create_server(('127.0.0.1', {port})); s.accept()[0].sendall(b'hi'); input()"
    jail.start("run", "--publish", port, "--", "python3", "-c", script, stdin=-1)

    def greeting():
        try:
            with socket.create_connection(("127.0.0.1", port), timeout=60) as client:
                return client.recv(2)
        except OSError:
            return None

    assert wait_for(greeting, "the published port") == b"hi"
    assert "--publish" in jail.run("true", options=["--publish", "0"])["error"]


def test_the_hint_for_a_protected_path_is_the_line_that_lifts_it(jail):
    put(jail.work / ".git/hooks/x")
    (violation,) = jail.sh("echo y > .git/hooks/x")["violations"]
    jail.sh("echo y > .git/hooks/x", policy=violation["hint"].split("put in a policy: ")[1]).clean()
    assert (jail.work / ".git/hooks/x").read_text() == "y\n"


@pytest.mark.parametrize(
    ("denied", "useless", "useful"),
    [
        ("*.a.test", "x.a.test:22", "a.test"),
        ("*.a.test", "*.b.a.test", "*.test"),
        ("a.test:80-443", "a.test", "a.test:443-444"),
        ("a.test:80", "a.test:80", "a.test"),
        ("127.0.0.0/24", "127.0.0.8/30:9", "127.0.0.0/23:9"),
        ("localhost", "127.0.0.1:9", "a.test"),
    ],
)
def test_a_host_that_is_allowed_in_vain_is_said(jail, denied, useless, useful):
    def check(*texts):
        files = [jail.policy(text, f"{number}.yaml")[1] for number, text in enumerate(texts)]
        return jail.cli("check", jail.policy(f"extends: {json.dumps([str(f) for f in files])}")[1]).stderr

    denial, grant = f"network: {{deny: '{denied}'}}", f"network: {{allow: '{useless}'}}"
    (message,) = said(jail.run("true", policy=denial, options=["--allow-net", useless]), "grant_unused")
    assert message.split("put in a policy: ")[1] in check(denial, grant)
    assert check(denial, grant, message.split("put in a policy: ")[1]) == ""
    assert check(denial, f"network: {{allow: '{useful}'}}") == ""
    assert check(grant, denial) == ""
