"""A connection that cannot be made fails at connect(2), as it does outside, and a notice gives the cause."""

import json
import shutil
import socket

import pytest
from harness import TIMEOUT, wait_for
from servers import FAR, FAR_IPV6, allow, bound, curl, needs_ipv6, network, notices, sink
from terminal import Terminal

CONNECT = """import errno, select, socket, sys
def connect(host, port, blocking=True):
    family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    with socket.socket(family) as s:
        s.setblocking(blocking)
        code = s.connect_ex(address)
        if code == errno.EINPROGRESS:
            select.select([], [s], [])
            code = s.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        return errno.errorcode.get(code, "connected")
"""
INSPECTED = {"http": [{"host": "a.test", "methods": ["GET"], "paths": ["/a/*"]}]}


def failures(result):
    assert result["violations"] == [], result
    return notices(result, "connect_failed")


@pytest.fixture
def silent():
    """A port of the far host that answers no SYN, since its queue is full."""
    with bound(FAR, 0) as listener:
        listener.listen(0)
        with socket.create_connection(listener.getsockname()):
            yield listener


@pytest.mark.parametrize("audit", ["full", "off"])
@pytest.mark.parametrize(
    "rule, host, address",
    [
        ("a.test", "a.test", FAR),
        ("*.b.test", "x.b.test", FAR),
        ("*", FAR, FAR),
        ("127.0.0.1", "127.0.0.1", "127.0.0.1"),
        pytest.param("six.test", "six.test", FAR_IPV6, marks=needs_ipv6),
        pytest.param(f"[{FAR_IPV6}]", FAR_IPV6, FAR_IPV6, marks=needs_ipv6),
        pytest.param("[::1]", "::1", "::1", marks=needs_ipv6),
    ],
)
def test_a_closed_port_refuses_and_an_open_one_does_not(jail, serve, rule, host, address, audit):
    server = serve(address, 7001, sink)
    source = CONNECT + f"print([connect({host!r}, port, mode) for port in (7000, 7001) for mode in (True, False)])"
    result = jail.python(source, options=["--audit", audit, *allow(f"{rule}:7000-7001")])
    assert result.out == "['ECONNREFUSED', 'ECONNREFUSED', 'connected', 'connected']\n"
    target = f"[{host}]" if ":" in host else host
    assert failures(result) == [f"the connection to {target}:7000 failed: Connection refused at {address}"]
    assert len(server.seen()) == 2


@pytest.mark.parametrize("keys", [{}, INSPECTED], ids=["plain", "inspected"])
@pytest.mark.parametrize(
    "command",
    [
        "bash -c 'echo x >/dev/tcp/a.test/80'",
        "curl -qs a.test/a/b",
        "wget -q -t1 -O- a.test/a/b",
        "socat -u /dev/null TCP:a.test:80",
        "pg_isready -h a.test -p 80",
        "redis-cli -h a.test -p 80 ping",
        """node -e 'net.connect(80, "a.test").on("error", e => { console.log(e.code); process.exit(3) })'""",
    ],
    ids=lambda command: command.split()[0],
)
def test_real_clients_fail_as_they_do_outside(jail, command, keys):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"{command.split()[0]} is not installed")
    script = f"{command} 2>/dev/null || echo failed with $?"
    outside, result = jail.host(script), jail.sh(script, policy=network(allow="a.test", **keys))
    assert result.out == outside and "failed with" in outside
    assert notices(result, "connect_failed") == [f"the connection to a.test:80 failed: Connection refused at {FAR}"]


@pytest.mark.parametrize("address", ["198.51.100.1", pytest.param("2001:db8:1::1", marks=needs_ipv6)])
def test_an_address_with_no_route_is_unreachable(jail, address):
    source = CONNECT + f"print(connect({address!r}, 80), connect({address!r}, 80, False))"
    result = jail.python(source, options=allow("*"))
    assert result.out == "ENETUNREACH ENETUNREACH\n" and "Network is unreachable" in failures(result)[0]


def test_a_name_that_does_not_resolve_fails_just_as_a_private_one(jail):
    source = CONNECT + "print(connect('unknown.test', 80), connect('private.test', 80))"
    result = jail.python(source, options=allow("*"))
    assert result.out == "ECONNREFUSED ECONNREFUSED\n" and result.refused == [("network", "connect", "private.test:80")]
    assert notices(result, "connect_failed") == [
        "the connection to unknown.test:80 failed: the name does not resolve outside the jail"
    ]


def test_a_denied_host_is_refused_alike_whether_or_not_it_is_up(jail, serve):
    server = serve(port=7001)
    source = CONNECT + f"print(connect('{FAR}', 7000), connect('{FAR}', 7001))"
    result = jail.python(source, policy=network(allow="*:7000-7001", deny=FAR))
    assert result.out == "ECONNREFUSED ECONNREFUSED\n" and len(result.refused) == 2
    assert (result["notices"], server.seen()) == ([], [])


@pytest.mark.parametrize(
    "rules",
    [
        [{"host": "a.test", "action": "deny"}],
        [{"host": "a.test", "action": "ask"}],
        [{"host": "a.test", "methods": ["GET"]}, {"host": "*", "paths": ["/*"], "action": "deny"}],
        [{"host": "other.test"}, {"host": "a.test", "methods": ["POST"], "action": "ask"}],
    ],
)
def test_a_host_that_no_request_may_reach_unasked_is_not_dialled(jail, serve, rules):
    server = serve(port=80)
    assert curl(jail, "a.test", policy=network(allow="a.test", http=rules)).refused
    assert server.seen() == []


@pytest.mark.parametrize("rule, status", [({"host": "*"}, 7), ({"host": "*", "methods": ["GET"]}, 56)])
def test_a_name_of_the_tools_choice_waits_for_its_request_only_if_that_may_be_refused(jail, rule, status):
    result = curl(jail, "a.test", policy=network(allow="*", http=[rule]))
    assert result.status == status and "Connection refused" in failures(result)[0]


def test_a_host_that_is_also_mocked_need_not_be_up(jail):
    policy = network(allow="a.test", mocks=[{"host": "a.test", "path": "/mocked", "body": "mock"}])
    mocked, real = (curl(jail, f"a.test/{path}", policy=policy) for path in ("mocked", "real"))
    assert (mocked.clean(), mocked["notices"]) == ("mock", [])
    assert (real.status, real.out) == (56, "") and "Connection refused" in failures(real)[0]


def test_a_host_that_does_not_answer_times_out(jail, silent):
    target = f"a.test:{silent.getsockname()[1]}"
    result = curl(jail, "--connect-timeout", "2", target, options=allow(target))
    assert result.status == 28
    assert failures(result) == [f"the connection to {target} failed: it had not answered when the tool gave up"]


def test_a_host_that_answers_late_is_dialled_once(jail, silent):
    port = silent.getsockname()[1]
    source = f"""import select, socket
s = socket.socket(); s.setblocking(False); s.connect_ex(("a.test", {port}))
print(select.select([], [s], [], 1.2)[1], flush=True); open("waited", "w")
s.setblocking(True); s.sendall(b"late")"""
    runner = jail.start("run", *allow(f"a.test:{port}"), "--", "python3", "-c", source)
    wait_for((jail.work / "waited").exists, "the tool's kernel to send its SYN again")
    silent.listen(8)
    assert runner.communicate(timeout=TIMEOUT) == ("[]\n", "")
    with silent.accept()[0], silent.accept()[0] as late:
        assert late.recv(9) == b"late"
    silent.setblocking(False)
    with pytest.raises(BlockingIOError):
        silent.accept()


@pytest.mark.parametrize("host", ["a.test", "localhost"])
def test_a_loop_waits_for_its_port_and_then_has_no_notice(jail, serve, host):
    script = f"until echo x 2>/dev/null >/dev/tcp/{host}/7000; do echo >>tries; sleep .02; done"
    runner = jail.start("run", "--json", *allow(f"{host}:7000"), "--", "bash", "-c", script)
    wait_for(lambda: (jail.work / "tries").exists() and (jail.work / "tries").stat().st_size > 2, "three tries")
    server = serve(FAR if host == "a.test" else "127.0.0.1", 7000, sink)
    result = json.loads(runner.communicate(timeout=TIMEOUT)[0])
    assert (runner.returncode, result["notices"]) == (0, [])
    assert [visit.data for visit in server.seen()] == [b"x\n"]


@needs_ipv6
def test_one_loopback_address_that_refuses_is_no_news_if_the_other_answers(jail, serve):
    serve("127.0.0.1", 7000, sink)
    source = CONNECT + "print(connect('::1', 7000), connect('127.0.0.1', 7000))"
    result = jail.python(source, options=allow("[::1]:7000", "127.0.0.1:7000"))
    assert (result.clean(), result["notices"]) == ("ECONNREFUSED connected\n", [])


def test_a_scan_gets_few_notices_that_count_every_port(jail):
    source = CONNECT + "print({connect('a.test', port) for port in [*range(7000, 7100)] * 3})"
    result = jail.python(source, options=allow("a.test:7000-7099"))
    assert result.out == "{'ECONNREFUSED'}\n"
    assert failures(result)[9:] == ["connections failed to 91 more hosts or ports"]


def test_a_proxy_that_is_down_fails_the_connect(jail):
    result = curl(jail, "a.test", policy=network(allow="a.test", proxy="http://127.0.0.1:3128"))
    assert result.status == 7
    assert notices(result, "connect_failed") == ["the connection to a.test:80 failed: the proxy cannot be reached"]


NO_RAW_TCP = """import ctypes, errno, os, socket, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules, masked_equal, equal = ctypes.c_void_p(seccomp.seccomp_init(0x7FFF0000)), 7, 4
tests = (ctypes.c_uint64 * 6)(1 | masked_equal << 32, 15, socket.SOCK_RAW, 2 | equal << 32, socket.IPPROTO_TCP, 0)
call = seccomp.seccomp_syscall_resolve_name(b"socket")
assert seccomp.seccomp_rule_add_array(rules, 0x50000 | errno.EPERM, call, 2, tests) == seccomp.seccomp_load(rules) == 0
os.execv(sys.argv[1], sys.argv[1:])"""


def test_on_a_host_that_forbids_raw_sockets_the_connection_is_reset_and_that_is_said(jail, serve):
    serve(port=81)
    jail.prefix = ["python3", "-c", NO_RAW_TCP]
    result = curl(jail, "a.test:81", "a.test:80", options=allow("a.test:80-81"))
    assert (result.status, result.out) == (56, "hello\n") and "Connection refused" in failures(result)[0]


def test_a_failure_after_a_yes_is_said(jail):
    terminal = Terminal(jail, "curl", "-qs", "a.test", options=jail.policy(network(ask="a.test")))
    terminal.expect("[y/N] ")
    terminal.type("y\r")
    terminal.expect("note: the connection to a.test:80 failed: Connection refused")
    assert terminal.runner.wait(TIMEOUT) == 56


@pytest.mark.parametrize("listens", [False, True])
def test_a_published_port_is_news_only_if_the_tool_never_answers_there(jail, listens):
    source = f"""import os, socket, time
def wait(name):
    open("before-" + name, "w")
    while not os.path.exists(name): time.sleep(.01)
wait("first")
with socket.create_server(("127.0.0.1", 8090 if {listens} else 8091)) as server:
    if {listens}:
        open("before-second", "w")
        server.accept()[0].sendall(b"!")
    wait("second")
wait("third")"""
    runner = jail.start("run", "--json", *jail.policy(network(publish=8090)), "--", "python3", "-c", source)
    for step in ("first", "second", "third"):
        wait_for((jail.work / f"before-{step}").exists, "the tool")
        if step == "second" and listens:
            with socket.create_connection(("127.0.0.1", 8090), TIMEOUT) as client:
                assert client.recv(1) == b"!"
        else:
            with pytest.raises(ConnectionResetError), socket.create_connection(("127.0.0.1", 8090)) as client:
                client.recv(1)
        (jail.work / step).touch()
    said = failures(json.loads(runner.communicate(timeout=TIMEOUT)[0]))
    assert ["published port 8090" in message for message in said] == ([] if listens else [True])
