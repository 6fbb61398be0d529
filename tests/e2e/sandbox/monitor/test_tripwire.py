"""The tripwire logs what a trap of each read does, and changes nothing that the tool can see."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import IS_ROOT, NO_TRIPWIRE, TIMEOUT, Result, wait_for
from homes import put
from processes import descendants

needs_tripwire = pytest.mark.skipif(NO_TRIPWIRE is not None, reason=str(NO_TRIPWIRE))
TRAP = "audit: {trap_reads: true}"


@pytest.fixture(params=[pytest.param("tripwire", marks=needs_tripwire), "trap"])
def run(request, jail):
    """As jail.run, under each trigger, in a home that has been lived in."""
    for name in (".ssh/a", ".ssh/b", ".gem/credentials", ".config/app/settings", "notes", "project/main.c"):
        put(jail.home / name, "canary\n")

    def under_trigger(*command, policy="", **settings):
        result = jail.run(*command, policy=f"{policy}\n{TRAP if request.param == 'trap' else ''}".strip(), **settings)
        assert result["enforcement"]["reads"] == request.param and "canary" not in result.out
        return result

    return under_trigger


def counts(result):
    return {(v["target"], Path(v["program"]).name): v["count"] for v in result["violations"]}


@pytest.mark.kernel
def test_each_refused_read_of_a_hidden_path_is_logged_with_its_path_and_program(jail, run):
    put(jail.outside / "shown/key", "canary\n")
    put(jail.outside / "shown/keys/one", "canary\n")
    policy = f"filesystem: {{read: [{jail.outside}/shown], hide: ['{jail.outside}/shown/key*']}}"
    script = (
        "test -e ~/.ssh/a; cat ~/.ssh/a ~/.ssh/b ~/.ssh/a ~/.netrc /etc/shadow; cd; head .ssh/a .gem/credentials;"
        f"mkdir .gem; head .gem/credentials; cd {jail.outside}/shown; cat key key keys/one"
    )
    result = run("sh", "-c", script, policy=policy)
    assert counts(result) == {
        (f"{jail.home}/.ssh/a", "cat"): 2,
        (f"{jail.home}/.ssh/b", "cat"): 1,
        (f"{jail.home}/.netrc", "cat"): 1,
        ("/etc/shadow", "cat"): 1,
        (f"{jail.home}/.ssh/a", "head"): 1,
        (f"{jail.home}/.gem/credentials", "head"): 2,
        (f"{jail.outside}/shown/key", "cat"): 2,
        (f"{jail.outside}/shown/keys/one", "cat"): 1,
    }
    assert (result.err.count("No such file"), result.err.count("Permission denied")) == (8, 3)


THREADS = """
import collections, ctypes, os, signal, threading
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
errors = []
def read(name):
    for _ in range(200):
        try:
            os.open(os.path.expanduser("~/.ssh/") + name, os.O_RDONLY | os.O_NOFOLLOW)
        except OSError as error:
            errors.append(error.errno)
threads = [threading.Thread(target=read, args=name) for name in "abcd"]
[thread.start() for thread in threads], [thread.join() for thread in threads]
signal.setitimer(signal.ITIMER_REAL, 0)
print(dict(collections.Counter(errors)))
"""


def test_none_is_lost_among_threads_and_signals_of_a_process_that_is_not_dumpable(jail, run):
    result = run("python3", "-ISc", THREADS)
    assert result.out == "{2: 800}\n"
    assert {v["target"]: v["count"] for v in result["violations"]} == {f"{jail.home}/.ssh/{n}": 200 for n in "abcd"}


def test_a_read_under_a_debugger_is_logged(jail, run):
    result = run("strace", "-o", "/dev/null", "cat", jail.home / ".ssh/a")
    assert "No such file" in result.err and counts(result) == {(f"{jail.home}/.ssh/a", "cat"): 1}


def test_a_violation_that_kills_lets_the_tool_do_no_more(jail):
    result = jail.sh("true <~/.ssh/a; echo > went-on", policy="audit: {on_violation: kill}")
    assert result["outcome"] == "violation" and os.listdir(jail.work) == []


def test_what_the_host_has_in_a_directory_that_the_tool_makes_is_missed_aloud(jail, run):
    result = run("sh", "-c", "umask 027; mkdir -p ~/.config/app; stat -c %a ~/.config/app; cat ~/.config/app/settings")
    assert (result.out, result.refused) == ("750\n", [("filesystem", "read", f"{jail.home}/.config/app/settings")])


OWN_NAMES = """
import os, socket, tempfile
os.chdir(os.environ["HOME"])
before = os.listdir()
makers = [
    lambda name: open(name, "x").close(),
    os.mkfifo,
    lambda name: os.symlink("x", name),
    lambda name: socket.socket(socket.AF_UNIX).bind(name),
    lambda name: os.rename(tempfile.mkstemp(dir=".")[1], name),
]
for number, make in enumerate(makers):
    name = f"name{number}"
    assert not os.path.lexists(name)
    make(name)
    assert name in os.listdir()
    os.unlink(name)
listing = os.scandir()
next(listing)
os.mkdir("project")
assert "project" in os.listdir()
listing.close()
open("project/own", "x").close()
assert len({os.stat(name).st_dev for name in (".", "project", "project/own")}) == 1
os.rename("project", "moved")
assert os.listdir("moved") == ["own"] and not os.path.exists("project")
os.unlink("moved/own"), os.rmdir("moved")
os.close(os.open(".", os.O_TMPFILE | os.O_RDWR))
assert os.listdir() == before
"""


@pytest.mark.kernel
def test_a_name_that_the_host_has_too_is_the_tools_to_make_move_and_remove(jail, run):
    for number in range(5):
        (jail.home / f"name{number}").touch()
    result = run("python3", "-ISc", OWN_NAMES)
    assert result.clean() == "" and "files_left" not in [notice["kind"] for notice in result["notices"]]


SAME = {
    "a lock file": ("flock notes echo ok; flock notes echo again", "ok\nagain\n"),
    "a read-only directory": (
        "mkdir -p project/ro; touch project/ro/f; chmod 555 project/ro project; rename project moved; find moved",
        "moved\nmoved/ro\nmoved/ro/f\n",
    ),
    "a directory in use": ("mkdir project; cd project; touch f; rename ../project ../moved; ls ../moved", "f\n"),
    "a rename that fails": (
        "mkdir -p project full/x; cd project; for to in full project none/x; do rename $PWD ../$to; done; touch g; ls",
        "Directory not empty\nNo such file or directory\ng\n",
    ),
    "a rename that is not permitted": (
        "mkdir -p project ro/a/x; chmod 555 ro; cd project; rename $PWD ../ro/x; rename $PWD ../ro/a; touch g; ls",
        "Permission denied\nPermission denied\ng\n",
    ),
    "the read-only root": ("mkdir /srv/tests /srv/bin 2>&1 | grep -c Read-only", "2\n"),
    "tail": (
        "echo x >log; strace -e inotify_add_watch tail -f log 2>&1 | { grep -om1 inotify_add_watch; pkill -x tail; }",
        "inotify_add_watch\n",
    ),
}
RENAME = """cd; rename() { perl -e 'rename shift, shift or print "$!\\n"' "$@"; }; """


@pytest.mark.parametrize("case", SAME)
def test_the_jails_own_directories_work_as_plain_ones(run, case):
    script, printed = SAME[case]
    assert run("sh", "-c", RENAME + script, options=["--timeout", "30s"]).out == printed


def test_a_generated_file_can_be_made_again(jail, run):
    put(jail.home / ".gitconfig", "[user]\nname = a\n")
    script = "cd; mv .gitconfig g && mv g .gitconfig && rm .gitconfig && echo x >.gitconfig && cat .gitconfig"
    assert run("sh", "-c", script).clean() == "x\n"


WATCHER = """
import ctypes, os, threading
libc = ctypes.CDLL(None)
os.chdir(os.environ["HOME"]), os.mkdir("many")
events, names = libc.inotify_init(), [f"many/{number}".encode() for number in range(50)]
watch = lambda name: libc.inotify_add_watch(events, name, 0x100)  # IN_CREATE
watch(b"many")
maker = threading.Thread(target=lambda: [os.mkdir(name) for name in names])
maker.start()
watches = [os.read(events, 32) and watch(name) for name in names]
maker.join()
print(watches == [watch(name) for name in names])
"""


def test_a_watch_on_a_directory_that_was_just_made_lasts(jail, run):
    for number in range(50):
        (jail.home / f"many/{number}").mkdir(parents=True)
    assert run("python3", "-ISc", WATCHER).out == "True\n"


def test_a_miss_in_a_kept_home_is_logged(jail):
    result = jail.sh("cat ~/.ssh/a", options=["--home", jail.outside / "kept"])
    assert result.refused == [("filesystem", "read", f"{jail.home}/.ssh/a")]


def test_a_directory_can_be_removed_when_no_inode_is_left(run):
    script = "cd; mkdir -p .config/app full; n=0; while true >full/$((n += 1)); do :; done; rm -r .config && echo gone"
    assert run("sh", "-c", script, policy="limits: {disk: 1M}").out == "gone\n"


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("before", "name"),
    [
        ("mkdir .gem; rm -r .gem", ".gem/credentials"),
        ("mkdir .gem; mv .gem other", ".gem/credentials"),
        ("mkdir new; mv new .gem", ".gem/credentials"),
        ("mkdir .gem new; mv -T new .gem", ".gem/credentials"),
        ("mkdir -p new/gh; mv new .config", ".config/gh/hosts.yml"),
        ("touch notes; rm notes", "notes"),
        ("touch notes; mv notes other", "notes"),
        ("touch $OLDPWD/f; ln $OLDPWD/f notes", "notes"),
        ("rename none notes", "notes"),
    ],
)
def test_a_name_that_the_tool_has_changed_is_still_heard(jail, run, before, name):
    result = run("sh", "-c", f"{RENAME}{before}; head {name} {name}")
    assert counts(result).get((f"{jail.home}/{name}", "head")) == 2


def test_so_is_one_beneath_a_directory_that_the_jail_came_with(jail, run):
    put(jail.home / ".config/git/config", "[user]\nname = a\n")
    result = run("sh", "-c", "cd; rm -r .config && head .config/gh/hosts.yml")
    assert counts(result) == {(f"{jail.home}/.config/gh/hosts.yml", "head"): 1}


def test_moving_a_directory_above_a_write_grant_takes_nothing_from_the_host(jail, run):
    result = run("mv", jail.home / ".config", jail.home / "old", options=["--write", jail.home / ".config/app"])
    assert (jail.home / ".config/app/settings").exists()
    assert result.status == 0 or result.refused == [("filesystem", "write", f"{jail.home}/.config")]


PROBES = """
import os, sys
flags = (os.O_RDONLY, os.O_NOFOLLOW, os.O_PATH | os.O_NOFOLLOW, os.O_DIRECTORY | os.O_NOFOLLOW)
calls = [os.lstat, os.readlink, os.listxattr, os.statvfs, os.chdir, os.rmdir, os.unlink, lambda p: os.execv(p, ["x"])]
for call in calls + [lambda path, flag=flag: os.open(path, flag) for flag in flags]:
    for name in ("notes", "project", ".ssh", ".gem", "absent", "project/main.c"):
        try:
            call(os.path.expanduser("~/") + name)
        except FileNotFoundError:
            continue
        except OSError as error:
            print(call, error)
        else:
            print(call, name)
"""


def test_the_tool_cannot_tell_which_names_the_host_has(run):
    assert run("python3", "-ISc", PROBES).out == ""


def test_nothing_lies_above_the_root(run):
    assert len(set(run("stat", "-c", "%d.%i", "/", "/..", "/tmp/../..").clean().split())) == 1


@needs_tripwire
@pytest.mark.parametrize("fails", [True, False])
def test_a_failure_names_what_the_tool_only_glanced_at(jail, fails):
    put(jail.outside / "settings", "")
    source = f"import os, sys; os.path.lexists(sys.stdin.read()); sys.exit({int(fails)})"
    notices = jail.run("python3", "-ISc", source, input=str(jail.outside / "settings"))["notices"]
    assert [(n["kind"], n["paths"]) for n in notices] == [("not_visible", [f"{jail.outside}/settings"])] * fails


@needs_tripwire
@pytest.mark.parametrize(
    ("files", "command", "reads"),
    [
        ("app.py", "grep -r x app.py | sort", "tripwire"),
        ("app.c", "python3 -c pass", "tripwire"),
        ("app.py", "timeout 9 python3 -c pass", "trap"),
        ("app.py", "echo true | sh", "trap"),
        ("app.py tool", "./tool", "trap"),
        (".env", "true", "trap"),
    ],
)
def test_reads_are_trapped_where_the_tripwire_would_hear_less(jail, session, files, command, reads):
    for name in files.split():
        put(jail.work / name, "KEY=value\n")
    assert session.sh("true")["enforcement"]["reads"] == ("trap" if files == ".env" else "tripwire")
    assert [way.sh(command)["enforcement"]["reads"] for way in (jail, session)] == [reads, reads]


def test_the_script_of_an_interpreter_that_was_not_foreseen_is_read_for_its_variables(jail, run):
    put(jail.work / "job.py", "import os; os.getenv('DATABASE_URL')\n")
    jail.env["DATABASE_URL"] = "x"
    result = run("xargs", "env", input="python3 -B job.py")
    assert result.clean() == "" and ["DATABASE_URL" in notice["message"] for notice in result["notices"]] == [True]


@pytest.mark.parametrize("pause", [0, 0.1])
def test_a_program_never_sees_a_secret_that_the_host_made_before_it_started(jail, pause):
    script = f"sleep {pause}; while echo ready && read -r name; do grep -s HUSH $name; done"
    call = jail.start("run", "-q", "--", "sh", "-c", script, stdin=subprocess.PIPE, bufsize=1)
    for number in range(30):
        assert call.stdout.readline() == "ready\n"
        name = [f"{number}.env", f"new{number}/.env", "again/deep/.env"][number % 3]
        shutil.rmtree(jail.work / "again", ignore_errors=True)
        put(jail.work / name, f"KEY=HUSH{number}\n")
        call.stdin.write(f"{name}\n")
    assert call.communicate(timeout=TIMEOUT)[0] == "ready\n"


POLLS = """import os, sys, time
for number in range(int(sys.argv[1])):
    os.path.exists(f"/opt/absent{number}"), os.path.exists(os.path.expanduser(f"~/absent{number}"))
while True:
    try:
        open(os.path.expanduser("~/late"))
    except FileNotFoundError:
        open("missed", "w").close()
        time.sleep(0.01)
"""


@pytest.mark.parametrize("other_misses", [0, 100])
def test_a_program_that_waits_for_a_name_is_heard_once_the_host_has_it(jail, other_misses):
    options = ["--json", *jail.policy("audit: {on_violation: kill}")]
    call = jail.start("run", *options, "--", "python3", "-ISc", POLLS, other_misses)
    wait_for((jail.work / "missed").exists, "the first miss")
    put(jail.home / "late", "")
    result = Result(json.loads(call.communicate(timeout=TIMEOUT)[0]))
    assert result.refused == [("filesystem", "read", f"{jail.home}/late")]


def test_a_new_program_is_heard_at_once_on_a_name_that_the_host_has_just_made(jail):
    script = "cat ~/late; touch missed; read -r _; cat ~/late"
    call = jail.start("run", "--json", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    wait_for((jail.work / "missed").exists, "the first miss")
    put(jail.home / "late", "")
    result = Result(json.loads(call.communicate("\n", timeout=TIMEOUT)[0]))
    assert counts(result) == {(f"{jail.home}/late", "cat"): 1}


def test_in_a_session_each_call_gets_its_own_and_a_name_that_the_host_has_since_made(jail, session):
    waits = "until test -e go; do sleep .01; done; cat ~/.ssh/a"
    first = session.start("sh", "-c", f"touch began; {waits}", options=["--json"])
    wait_for((jail.work / "began").exists, "the first call")
    assert session.sh("cat ~/late ~/.ssh/b").refused == [("filesystem", "read", f"{jail.home}/.ssh/b")]
    put(jail.home / "late", "")
    assert session.sh("cat ~/late; touch go").refused == [("filesystem", "read", f"{jail.home}/late")]
    assert Result(json.loads(first.communicate()[0])).refused == [("filesystem", "read", f"{jail.home}/.ssh/a")]


def is_gone(pid):
    try:
        return all("zombie" in (task / "status").read_text() for task in Path(f"/proc/{pid}/task").iterdir())
    except (FileNotFoundError, ProcessLookupError):
        return True


def start_storm(jail):
    """Both the tool and the observer are mostly waiting for the tripwire."""
    script = "for n in 1 2 3; do while :; do true <~/.ssh/a; true >~/.ssh/b; done 2>&- & done; echo began; read -r _"
    call = jail.start("run", "-q", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    assert call.stdout.readline() == "began\n"
    return call


@needs_tripwire
@pytest.mark.kernel
@pytest.mark.parametrize("first", [None, signal.SIGSTOP])
def test_a_supervisor_that_is_killed_leaves_nothing_stuck(jail, first):
    for attempt in range(2 if os.environ.get("TOOLJAIL_EMULATED") else 15):
        call = start_storm(jail)
        processes = descendants(call.pid)
        time.sleep(0.002 * attempt)
        if first:
            call.send_signal(first)
            time.sleep(0.01)
        call.kill()
        call.wait(TIMEOUT)
        wait_for(lambda processes=processes: all(map(is_gone, processes)), "the end of the jail's processes")


@needs_tripwire
@pytest.mark.parametrize("stop", [signal.SIGSTOP, signal.SIGTSTP])
def test_a_supervisor_that_is_stopped_goes_on(jail, stop):
    call = start_storm(jail)
    for _ in range(10):
        call.send_signal(stop)
        if stop == signal.SIGTSTP:
            wait_for(lambda: os.waitid(os.P_PID, call.pid, os.WSTOPPED | os.WNOHANG), "the stop, as a shell sees it")
        time.sleep(0.01)
        call.send_signal(signal.SIGCONT)
        time.sleep(0.01)
    call.communicate("\n", timeout=TIMEOUT)
    assert call.returncode == 0


@pytest.mark.skipif(not IS_ROOT, reason="only root can mount")
def test_a_device_that_cannot_be_mounted_leaves_the_trap(jail):
    jail.prefix = ["unshare", "--mount", "sh", "-c", 'mount --bind /dev/null /dev/fuse; exec "$@"', "-"]
    result = jail.sh("cat ~/.ssh/a")
    assert (result["enforcement"]["reads"], result.refused) == ("trap", [("filesystem", "read", f"{jail.home}/.ssh/a")])
