"""Staged calls beside a host that has files open, renames them, builds, or sets its clock."""

import contextlib
import mmap
import os
import shutil
import signal
import sqlite3
import subprocess
import threading
import time

import pytest
from harness import IS_ROOT, PROJECT, wait_for
from staged import REVIEW, STAGED, act, listed, states, tree, while_running

SQL = "python3 -c 'import sqlite3, sys; c = sqlite3.connect(sys.argv[1], uri=True, isolation_level=None); {}' {}"
SELECT = 'print(*c.execute("SELECT count(*) FROM t").fetchone())'
INSERT = 'c.execute("INSERT INTO t VALUES (0)")'


@pytest.fixture(scope="module")
def preload(tmp_path_factory):
    """The start of a command line that runs tooljail with staged_preload.c; its settings follow."""
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    library = tmp_path_factory.mktemp("preload") / "preload.so"
    source = PROJECT / "tests/e2e/helpers/staged_preload.c"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source], check=True)
    return ["env", f"LD_PRELOAD={library}", "ASAN_OPTIONS=verify_asan_link_order=0"]


def open_database(jail):
    database = sqlite3.connect(jail.work / "db", isolation_level=None, check_same_thread=False)
    database.executescript("PRAGMA journal_mode=wal; PRAGMA synchronous=off; CREATE TABLE t(x);")
    add_rows(database, 100)
    return contextlib.closing(database)


def add_rows(database, count):
    for _ in range(count):
        database.execute("INSERT INTO t VALUES (1)")


def count_rows(jail):
    return int(
        jail.host(SQL.format(f'{SELECT}; assert c.execute("PRAGMA integrity_check").fetchone() == ("ok",)', "db"))
    )


@contextlib.contextmanager
def repeating(step):
    stopping = threading.Event()

    def repeat():
        while not stopping.wait(0.0005):
            step()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


@pytest.mark.kernel
@pytest.mark.parametrize("name", ["db", "file:db?mode=ro"])
def test_a_select_leaves_an_open_database_alone(jail, name):
    with open_database(jail) as database:
        result = jail.sh(f"{SQL.format(SELECT, name)} > count; {SQL.format(SELECT, name)}", options=STAGED)
        assert (result.clean(), listed(result["changes"])) == ("100\n", {"count": "added"})
        add_rows(database, 100)
        assert count_rows(jail) == 200


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="sqlite3 is not installed")
def test_readers_of_several_kinds_in_one_call(jail):
    pooled = SQL.format(f'd = sqlite3.connect("db"); {SELECT}; c = d; {SELECT}', "db")
    with open_database(jail):
        for script in (pooled, "sqlite3 -readonly db 'SELECT count(*) FROM t'; sqlite3 db 'SELECT count(*) FROM t'"):
            result = jail.sh(script, options=STAGED)
            assert (result.clean(), result["changes"]["files"]) == ("100\n100\n", [])


def test_a_reader_gets_a_database_and_its_log_of_one_moment(jail):
    def grow():
        database.executemany("INSERT INTO t VALUES (zeroblob(1000))", [()] * 100)
        database.execute("PRAGMA wal_checkpoint(RESTART)")
        add_rows(database, 1)

    wait = f'open("{jail.outside}/ready", "w"); input()'
    with open_database(jail) as database:
        result = while_running(jail, SQL.format(f"{wait}; {SELECT}", "db") + "; exit", grow)
        assert (result.clean(), result["changes"]["files"]) == ("100\n", [])


def test_a_select_succeeds_beside_a_writer_at_work(jail):
    with open_database(jail) as database:
        database.execute("PRAGMA wal_autocheckpoint=50")
        with repeating(lambda: add_rows(database, 1)):
            for _ in range(5):
                result = jail.sh(SQL.format(SELECT, "db"), options=STAGED)
                assert int(result.clean()) >= 100 and result["changes"]["files"] == []
        assert count_rows(jail) == database.total_changes


@pytest.mark.parametrize(
    "script",
    [
        SQL.format(INSERT, "db"),
        SQL.format(f"{INSERT}; import os; os._exit(0)", "db"),
        f"{SQL.format(SELECT, 'db')}; {SQL.format(INSERT, 'db')}",
        f"{SQL.format(SELECT, 'db')}; {SQL.format(f'{INSERT}; import os; os._exit(0)', 'db')}",
        f"{SQL.format(SELECT, 'db')}; rm db",
        f"{SQL.format(SELECT, 'file:db?mode=ro')}; rm db-wal",
    ],
)
def test_a_change_to_an_open_database_is_a_conflict(jail, script):
    with open_database(jail) as database:
        result = jail.sh(script, options=STAGED)
        assert (result.status, result["changes"]["state"]) == (125, "conflict") and "open for writing" in result[
            "error"
        ]
        add_rows(database, 100)
        assert count_rows(jail) == 200


@pytest.mark.parametrize("script", [": >> log", "touch log", "sed -i s/absent/x/ log", "cp log new; mv new log"])
def test_a_log_whose_contents_stay_is_left_alone(jail, script):
    with open(jail.work / "log", "a", buffering=1) as log:
        log.write("one\n")
        os.utime(log.fileno(), (0, 0))
        result = jail.sh(script, options=STAGED)
        result.clean()
        assert os.path.samestat(os.fstat(log.fileno()), os.stat(jail.work / "log"))
        assert (os.stat(jail.work / "log").st_mtime > 0) == (script != ": >> log")
        act(jail, "undo", result)
        assert os.stat(jail.work / "log").st_mtime == 0
        log.write("two\n")
    assert jail.host("cat log") == "one\ntwo\n"


def test_opening_a_log_that_the_host_is_writing_is_no_conflict(jail):
    with open(jail.work / "log", "a", buffering=1) as log, repeating(lambda: log.write("line\n")):
        for _ in range(10):
            result = jail.sh(": >> log", options=STAGED)
            assert (result.clean(), result["changes"]["files"]) == ("", [])
        assert os.path.samestat(os.fstat(log.fileno()), os.stat(jail.work / "log"))


@pytest.mark.kernel
@pytest.mark.parametrize("script", ["echo tool >> d/log", "rm d/log", "mv d e", "rm -r d"])
def test_a_file_that_is_open_for_writing_is_a_conflict_until_it_is_closed(jail, script):
    jail.host("mkdir d; echo one > d/log")
    before = tree(jail.work)
    with open(jail.work / "d/log") as reader:
        with open(jail.work / "d/log", "a"):
            result = jail.sh(script, options=STAGED)
            assert (result.status, result["changes"]["conflicts"]) == (125, ["d/log"])
            assert "open for writing" in result["error"] and tree(jail.work) == before
        assert act(jail, "commit", result)["state"] == "committed" and reader.read() == "one\n"


def hold_mapped(path):
    """Only a mapping is left: mmap keeps a descriptor of its own, which this replaces."""
    with open(path, "r+b") as file:
        spare = os.dup(0)
        os.close(spare)
        mapping = mmap.mmap(file.fileno(), 0)
    assert os.path.samestat(os.fstat(spare), os.stat(path))
    os.dup2(0, spare, inheritable=False)
    return mapping


@pytest.mark.parametrize("hold", [lambda path: open(path, "a"), hold_mapped], ids=["open", "mapped"])
@pytest.mark.parametrize("leases", [True, False], ids=["leases", "no leases"])
def test_commit_undo_and_redo_all_refuse_a_writer(jail, preload, hold, leases):
    jail.host("echo one > f")
    if not leases:
        jail.prefix = [*preload, "NO_LEASES=1"]
    with hold(jail.work / "f"):
        result = jail.sh("echo two > f", options=STAGED)
    assert result["changes"]["conflicts"] == ["f"]
    for verb in ("commit", "undo", "redo"):
        with hold(jail.work / "f"):
            assert "open for writing" in act(jail, verb, result, 125)["error"]
        act(jail, verb, result)


@pytest.mark.skipif(not IS_ROOT, reason="only root can make a file of another user")
def test_a_file_that_takes_no_lease_is_not_removed(jail):
    jail.host("touch theirs; chown nobody theirs")
    result = jail.run("rm", "-f", "theirs", options=REVIEW)
    jail.prefix = ["setpriv", "--bounding-set=-lease"]
    assert "another user's" in act(jail, "commit", result, 125)["error"] and os.listdir(jail.work) == ["theirs"]


@contextlib.contextmanager
def stopped_at(jail, preload, rename, *arguments):
    """tooljail ARGUMENTS..., stopped just before its RENAMEth renameat2 until the block ends."""
    jail.prefix = [*preload, f"STOP_AT_RENAME={rename}"]
    command = jail.start(*arguments)
    jail.prefix = []
    os.waitid(os.P_PID, command.pid, os.WSTOPPED)
    yield command
    command.send_signal(signal.SIGCONT)
    command.wait()


def append_in_background(jail, name):
    """Returns once that is done, or waits for a lease."""
    writer = subprocess.Popen(["sh", "-c", f"echo host >> {name}"], cwd=jail.work)
    inode = (jail.work / name).stat().st_ino
    with open("/proc/locks") as locks:

        def is_waiting():
            locks.seek(0)
            return any("BREAKING" in line and f":{inode} " in line for line in locks)

        wait_for(lambda: writer.poll() is not None or is_waiting(), "the writer")
    return writer


@pytest.mark.parametrize("rename", [1, 2, 3, 4])
def test_a_writer_that_comes_during_the_renames_loses_nothing(jail, either_state, preload, rename):
    jail.host("echo old > a; echo old > b")
    result = jail.sh("echo new > a; echo new > b", options=REVIEW)
    with stopped_at(jail, preload, rename, "commit", result["id"]) as commit:
        assert jail.host("ls") == "a\nb\n"
        writer = append_in_background(jail, "b")
    assert writer.wait() == 0
    expected = (0, "new\nnew\nhost\n") if rename == 4 else (125, "old\nold\nhost\n")
    assert (commit.returncode, jail.host("cat a b")) == expected


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("echo host > t; mv t b", {b"a": b"old\n", b"b": b"host\n"}),
        ("mv b moved", {b"a": b"old\n", b"moved": b"old\n"}),
        ("echo host > c", {b"a": b"old\n", b"b": b"old\n", b"c": b"host\n"}),
        ("echo host > d/f", {b"a": b"old\n", b"b": b"old\n", b"d/f": b"host\n"}),
    ],
)
def test_a_name_that_changes_during_the_renames_is_a_conflict(jail, preload, host, expected):
    jail.host("echo old > a; echo old > b; mkdir d")
    result = jail.sh("echo new > a; echo new > b; echo new > c; rmdir d", options=REVIEW)
    with stopped_at(jail, preload, 2, "commit", result["id"]) as commit:
        jail.host(host)
    assert commit.returncode == 125 and "changed since the call began" in commit.stderr.read()
    assert {path: content for path, (_, content, _) in tree(jail.work).items() if content} == expected
    assert states(jail) == {result["id"]: "pending"}


def test_a_process_in_a_removed_directory_cannot_write_into_the_snapshot(jail, either_state):
    jail.host("mkdir -p d/e; echo old > d/e/f")
    before = tree(jail.work, times=False)
    standing = os.open(jail.work / "d/e", os.O_RDONLY)
    result = jail.run("rm", "-r", "d", options=STAGED)
    with pytest.raises(FileNotFoundError):
        os.open("new", os.O_WRONLY | os.O_CREAT, dir_fd=standing)
    os.close(standing)
    act(jail, "undo", result)
    assert tree(jail.work, times=False) == before


@pytest.mark.parametrize("host", ["rm d/f", "mv d/f d/g", "mv d e"])
@pytest.mark.parametrize(
    ("script", "then"),
    [
        ("sed -i s/a/b/ d/f", ":"),
        ("sed s/a/b/ d/f > new", "mv new d/f"),
        ("rm d/f; echo b > d/f", ":"),
        ("mv d/f d/h", ":"),
        ("rm other; echo b >> d/f", ":"),
    ],
)
def test_a_file_that_the_host_removed_or_renamed_does_not_come_back(jail, host, script, then):
    jail.host("mkdir d; echo a > d/f; touch other")
    seen = []
    options = [*STAGED, "--audit", "off"]
    result = while_running(jail, script, lambda: seen.append((jail.host(host), tree(jail.work))), then, options)
    assert (result.status, result["changes"]["state"]) == (125, "conflict") and tree(jail.work) == seen[0][1]


def test_the_hosts_other_work_in_a_directory_is_no_conflict(jail):
    jail.host("echo a > f; touch rotated gone")
    script = "sed -i s/a/b/ f; echo new > t; mv t new; : >> rotated"
    result = while_running(jail, script, lambda: jail.host("mv rotated rotated.1; rm gone; touch made"))
    assert (result.clean(), jail.host("ls; cat f").split()) == ("", ["f", "made", "new", "rotated.1", "b"])


@pytest.fixture
def set_clock_back(jail, preload):
    """From its call on, tooljail finds the clock, and the stamps of later changes, an hour behind."""
    jail.prefix = [*preload, f"CLOCK_SET_BACK={jail.base}/clock"]

    def step():
        (jail.base / "clock").touch()
        time.sleep(0.02)  # past the tick of the clock that stamps files

    return step


@pytest.mark.parametrize("when", ["before the tool writes", "after it writes", "after the call"])
@pytest.mark.parametrize("edits", [True, False], ids=["host edit", "none"])
def test_a_clock_that_is_set_back_changes_no_verdict(jail, set_clock_back, when, edits):
    def meanwhile():
        set_clock_back()
        jail.host("echo host > f" if edits else ":")

    jail.host("echo old. > f")
    if when == "after the call":
        result = jail.sh("echo tool > f", options=REVIEW)
        meanwhile()
    elif when == "after it writes":
        result = while_running(jail, "echo tool > f", meanwhile, options=REVIEW)
    else:
        result = while_running(jail, "cat f", meanwhile, "echo tool > f", options=REVIEW)
    act(jail, "commit", result, 125 if edits else 0)
    assert jail.host("cat f") == ("host\n" if edits else "tool\n")


def test_a_file_from_before_the_clock_was_set_back_is_no_conflict(jail, set_clock_back):
    jail.host("echo old > f; sleep .02")
    set_clock_back()
    jail.sh("echo tool > f", options=STAGED).clean()


needs_make = pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
SOURCES = r"printf 'out: src\n\tcp src out\n' > Makefile; echo old > src; touch -d '1 hour ago' src"


def built(jail):
    return jail.host("make -s; make -q; cat out")


@needs_make
def test_make_sees_a_delayed_commit_an_undo_and_a_redo(jail, either_state):
    jail.host(SOURCES)
    result = jail.sh("echo new > src", options=REVIEW)
    assert built(jail) == "old\n"
    for verb, expected in [("commit", "new\n"), ("undo", "old\n"), ("redo", "new\n")]:
        act(jail, verb, result)
        assert built(jail) == expected


@needs_make
def test_make_sees_the_undo_of_what_it_did_to_a_tracked_source(jail):
    jail.host(f"{SOURCES}; printf 'format:\\n\\techo new > src\\n' >> Makefile; git init -q; git add src")
    result = jail.run("make", "format", options=STAGED)
    assert built(jail) == "new\n"
    act(jail, "undo", result)
    assert built(jail) == "old\n"


@needs_make
def test_make_sees_a_commit_after_a_build_during_the_call(jail):
    jail.host(SOURCES)
    while_running(jail, "echo new > src", lambda: built(jail)).clean()
    assert built(jail) == "new\n"


@needs_make
def test_what_make_wrote_does_not_come_to_look_newer_than_its_source(jail):
    jail.host(f"{SOURCES}; make -s; touch -d '1 minute ago' out; echo new > src")
    act(jail, "undo", jail.run("make", options=STAGED))
    pending = jail.run("make", options=REVIEW)
    assert listed(pending["changes"]) == {"out": "modified"}
    jail.host("sleep .02; echo newer > src")
    act(jail, "commit", pending)
    assert built(jail) == "newer\n"


@needs_make
def test_an_edit_and_its_build_arrive_up_to_date(jail):
    jail.host(SOURCES)
    result = jail.sh("echo new > src; make -s; stat -c %y src out", options=STAGED)
    assert jail.host("make -q; stat -c %y src out") == result.clean()


def test_new_times_keep_their_order(jail):
    jail.host("touch a b c")
    result = jail.sh("for f in b c a; do echo x > $f; sleep .02; done; touch -d @5 dated", options=REVIEW)
    jail.host("touch host")
    act(jail, "commit", result)
    assert jail.host("ls -rt").split() == ["dated", "host", "b", "c", "a"]
