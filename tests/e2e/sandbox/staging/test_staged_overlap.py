"""A staged call and the host, or two calls, at the same files in ways that stamps and contents do not show."""

import contextlib
import json
import mmap
import os
import pathlib
import shlex
import sqlite3
import subprocess
import tempfile

import pytest
from harness import BIN, TIMEOUT, wait_for
from real_work import GIT
from staged import REVIEW, STAGED, act, listed, tree, while_running


@pytest.fixture(params=[[], ["listen"], ["block", "process_vm_readv"]], ids=["watched", "no-listener", "no-ptrace"])
def is_watched(request, jail):
    """Whether the supervisor sees the tool's calls."""
    if request.param:
        jail.prefix = [BIN / "tooljail-syscall", *request.param]
    return not request.param


def refused(jail, script, host, then=":"):
    """The conflicts of a call beside HOST, a script or a function. The workdir stays as that left it."""
    seen = []

    def meanwhile():
        host() if callable(host) else jail.host(host)
        seen.append(tree(jail.work, times=False))

    result = while_running(jail, script, meanwhile, then)
    assert (result.status, result["changes"]["state"]) == (125, "conflict")
    assert tree(jail.work, times=False) == seen[0] and result["violations"] == []
    return result["changes"]["conflicts"]


def together(jail, scripts):
    """The exit statuses of calls that have all run their scripts before the first ends."""
    runners = []
    for number, script in enumerate(scripts):
        whole = f"set -e; {script}\n: > {jail.outside}/{number}; read -r _"
        arguments = ["run", "--json", *STAGED, "--write", jail.outside, "--", "sh", "-c", whole]
        runners.append(jail.start(*arguments, stdin=subprocess.PIPE))
    wait_for(lambda: all((jail.outside / str(number)).exists() for number in range(len(scripts))), "the tools")
    return [json.loads(runner.communicate("\n", timeout=TIMEOUT)[0])["exit_status"] for runner in runners]


def python(code):
    return f"python3 -Sc {shlex.quote(code)}"


def sql(*statements):
    return python(f"import sqlite3; sqlite3.connect('db').executescript({';'.join(statements)!r})")


@pytest.mark.parametrize(
    ("before", "update"),
    [
        ("echo start > f", "echo tick >> f"),
        (":", "echo tick >> f"),
        ("echo 0 > f", "n=$(cat f); echo $((n + 1)) > new; mv new f"),
        (sql("CREATE TABLE t(n)", "INSERT INTO t VALUES (0)"), sql("UPDATE t SET n = n + 1")),
    ],
    ids=["append", "first line", "counter", "sqlite"],
)
def test_equal_updates_do_not_collapse_into_one(jail, before, update):
    jail.host(before)
    assert together(jail, [update] * 3) == [0, 125, 125]


def test_the_hosts_equal_update_is_a_conflict(jail, is_watched):
    jail.host("echo start > f")
    assert refused(jail, "echo tick >> f", "echo tick >> f") == ["f"]


def test_an_equal_update_between_the_tools_read_and_its_write_is_a_conflict(jail):
    jail.host("echo 0 > f")
    assert refused(jail, "n=$(cat f)", "echo 1 > f", "echo $((n + 1)) > f") == ["f"]


@pytest.mark.parametrize(
    "script",
    [
        "touch f",
        "sed -i s/absent/x/ f",
        "git hash-object -w f",
        "git add f",
        "env -u PYTHONDONTWRITEBYTECODE -u PYTHONPYCACHEPREFIX python3 -Sc 'import module'",
    ],
)
def test_equal_results_that_are_no_updates_do_not_conflict(jail, script):
    jail.host(f"{GIT}git init -q; echo one > f; echo x = 1 > module.py")
    before = tree(jail.work)
    assert together(jail, [script] * 2) == [0, 0]
    assert tree(jail.work) != before and jail.host("git fsck --no-dangling; cat f") == "one\n"


@pytest.mark.parametrize(
    ("before", "script", "conflicts"),
    [
        (":", "mkdir n; echo tool > n/f", ["n/f"]),
        (":", "mkdir -p t/s; echo tool > t/s/f; mv t n", ["n/f", "n/s/f"]),
        (":", "mkdir -p n; mkdir -m 700 n/s", ["n/s"]),
        ("mkdir n; touch n/old", "rm -r n; mkdir n", ["n/f", "n/s", "n/s/f"]),
    ],
)
def test_files_of_a_directory_that_the_host_moved_in_stay(jail, is_watched, before, script, conflicts):
    jail.host(f"{before}; cd {jail.outside}; mkdir -p n/s; echo host | tee n/f n/s/f")
    assert refused(jail, script, f"rm -rf n; mv {jail.outside}/n n") == conflicts


@pytest.mark.parametrize(
    ("script", "then"),
    [
        ("echo tool >> d/s/f", ":"),
        ("cat d/s/f", "echo tool >> d/s/f"),
        ("echo tool > d/s/other", ":"),
        ("rm -r d/s", ":"),
        ("mv d/s d/t", ":"),
    ],
)
def test_directories_that_the_host_exchanged_are_a_conflict(jail, script, then):
    jail.host("mkdir -p d/s n/s; touch n/s/other")
    for _ in range(100):
        (jail.work / "d/s/f").write_text("one\n")
        (jail.work / "n/s/f").write_text("two\n")
        os.utime(jail.work / "d/s/f")
        if (jail.work / "d/s/f").stat().st_ctime_ns == (jail.work / "n/s/f").stat().st_ctime_ns:
            break
    assert refused(jail, script, "mv d o; mv n d", then)


def test_the_hosts_rename_of_a_directory_in_use_is_only_a_conflict(jail):
    jail.host("git init -q; mkdir d; echo one > d/f")
    assert refused(jail, "echo tool >> d/f", "mv d e") == ["d"]


def test_two_calls_make_one_directory(jail):
    assert together(jail, [f"mkdir -p build/s; echo x > build/s/{name}" for name in "ab"]) == [0, 0]
    assert jail.host("ls build/s") == "a\nb\n"


def test_a_directory_that_the_host_only_works_in_is_not_taken_for_moved(jail, is_watched):
    jail.host("mkdir -p d/gone/s d/from/s d/mode; git init -q; cd d; touch a b c e gone/s/f from/s/f; ln -s a link")
    jail.host(f"echo shared > {jail.outside}/store; ln {jail.outside}/store d/linked")
    script = "cd d; echo x >> a; ln b b2; chmod 700 c mode; mv e e2; rm -r gone link; mv from to; echo x >> linked"
    if is_watched:
        script += "; git config user.name tool"
    while_running(jail, script, lambda: jail.host("touch host d/host .git/host")).clean()
    assert jail.host("ls d").split() == ["a", "b", "b2", "c", "e2", "host", "linked", "mode", "to"]


@pytest.fixture(params=["disk", "tmpfs"])
def either_workdir(request, jail):
    if request.param == "disk":
        yield
        return
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        jail.work = pathlib.Path(directory)
        yield


def mapped(path):
    with open(path, "r+b") as file:
        return mmap.mmap(file.fileno(), 0)


EDIT = "printf T | dd of=d/m bs=1 seek=8 conv=notrunc status=none"


@pytest.mark.parametrize("script", [EDIT, "sed -i s/8/T/ d/m", "rm d/m", "mv d e"])
@pytest.mark.parametrize("when", ["during the call", "before the commit"])
def test_the_hosts_write_to_a_dirty_page_is_a_conflict(jail, either_workdir, script, when):
    def write():
        mapping[1] = ord("B")
        mapping.close()

    jail.host("mkdir d; echo 0123456789 > d/m")
    mapping = mapped(jail.work / "d/m")
    mapping[0] = ord("A")
    if when == "during the call":
        assert refused(jail, script, write) == ["d/m"]
    else:
        result = jail.sh(script, options=REVIEW)
        write()
        assert act(jail, "commit", result, 125)["conflicts"] == ["d/m"]
    assert jail.host("cat d/m") == "AB23456789\n"


def test_a_mapping_that_the_host_closes_unwritten_is_no_conflict(jail, either_workdir):
    jail.host("mkdir d; echo 0123456789 > d/m")
    mapping = mapped(jail.work / "d/m")
    mapping[0] = ord("A")
    result = while_running(jail, EDIT, mapping.close)
    assert (result.clean(), jail.host("cat d/m")) == ("", "A1234567T9\n")
    act(jail, "undo", result)
    assert jail.host("cat d/m") == "A123456789\n"


@pytest.mark.parametrize("size", [10, 2 << 20])
def test_the_tools_write_to_a_mapping_is_not_dropped(jail, either_state, size):
    reads = "import mmap; file = open('m', 'r+b'); m = mmap.mmap(file.fileno(), 0); m[8]"
    (jail.work / "m").write_bytes(b"0" * size)
    assert refused(jail, python(f"{reads}; m[8:9] = b'T'"), "echo host >> m") == ["m"]
    result = while_running(jail, python(reads), lambda: jail.host("echo host >> m"))
    assert (result.clean(), result["changes"]["files"]) == ("", [])


def connect(jail):
    database = sqlite3.connect(jail.work / "db", isolation_level=None)
    database.execute("SELECT * FROM t").fetchall()
    return database


def beside_a_later_connection(jail, stack, address, statement):
    """The tool connects, then the host, and then the tool runs STATEMENT and closes."""
    jail.host(sql("PRAGMA journal_mode=wal", "CREATE TABLE t(n)", "INSERT INTO t VALUES (0)"))
    code = f"""import sqlite3
c = sqlite3.connect({address!r}, uri=True, isolation_level=None); c.execute("SELECT * FROM t").fetchall()
open("{jail.outside}/ready", "w"); input(); c.execute({statement!r}).fetchall(); c.close()"""

    def meanwhile():
        stack.enter_context(contextlib.closing(connect(jail))).execute("INSERT INTO t VALUES (1)")

    return while_running(jail, python(code) + "; exit", meanwhile)


@pytest.mark.parametrize("address", ["db", "file:db?mode=ro"])
def test_a_select_succeeds_if_the_host_connects_later(jail, either_state, address):
    with contextlib.ExitStack() as stack:
        result = beside_a_later_connection(jail, stack, address, "SELECT * FROM t")
        assert (result.clean(), result["changes"]["files"]) == ("", [])
        assert jail.host("ls") == "db\ndb-shm\ndb-wal\n"


def test_a_write_is_a_conflict_if_the_host_connects_later(jail):
    with contextlib.ExitStack() as stack:
        result = beside_a_later_connection(jail, stack, "db", "UPDATE t SET n = 5")
        assert (result.status, result["changes"]["state"]) == (125, "conflict")


def test_a_change_of_journal_mode_is_not_taken_for_reading(jail):
    jail.host(sql("CREATE TABLE t(n)"))
    script = sql("INSERT INTO t VALUES (0)", "PRAGMA journal_mode=wal", "SELECT * FROM t")
    assert refused(jail, script, sql("INSERT INTO t VALUES (1)")) == ["db"]


@pytest.mark.parametrize(
    ("make", "remove"), [("touch lock", "rm lock"), ("mkdir lock", "rmdir lock"), ("touch lock", "mv lock g")]
)
def test_removing_its_own_file_leaves_the_hosts(jail, make, remove):
    result = while_running(jail, make, lambda: jail.host(make), f"{remove}; touch g")
    assert (result.clean(), listed(result["changes"]), jail.host("ls")) == ("", {"g": "added"}, "g\nlock\n")


@pytest.mark.parametrize("name", ["f-wal", "f-journal", "f.lock"])
def test_a_file_is_not_replaced_beside_the_hosts_log_or_lock(jail, name):
    jail.host("echo old > f")
    assert refused(jail, f"touch {name}; echo new > f", f"echo host > {name}", f"rm {name}") == [name]


def test_removing_the_hosts_file_after_its_own_is_not_dropped(jail):
    assert refused(jail, "touch f; rm f", "echo host > f", "rm f") == ["f"]


@pytest.mark.parametrize("source", ["up", "up.git"], ids=["loose", "packed"])
def test_a_local_clone_within_the_workdir(jail, source):
    jail.host(
        f"{GIT}git init -q up; git -C up commit -q --allow-empty -m one; git clone -q --bare --no-local up up.git"
    )
    result = jail.run("git", "clone", "-q", source, "c", options=STAGED)
    assert result.clean() == "" and all(path.startswith("c/") for path in listed(result["changes"]))
    assert jail.host("cd c; git fsck; git log --format=%s") == "one\n"
