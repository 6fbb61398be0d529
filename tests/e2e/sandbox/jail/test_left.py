"""Nothing that a tool leaves vanishes unsaid: files in its private directories, and processes."""

import datetime
import json
import os
import re
import stat
import zipfile
from pathlib import Path

import pytest
from harness import wait_for
from homes import put, said, silent


def store(jail):
    return jail.home / ".local/state/tooljail/left"


def kept(result, path):
    """The copy of PATH, which the only notice names."""
    (notice,) = result["notices"]
    assert (notice["kind"], notice["paths"]) == ("files_left", [str(path)])
    return Path(re.search(r"kept in (\S+) for 7 days", notice["message"])[1] + str(path))


@pytest.mark.parametrize("audit", ["full", "off"])
@pytest.mark.parametrize("place", ["/tmp/backup", "/var/tmp/b", "/dev/shm/b", "~/b", "~/.local/share/b"])
def test_what_is_moved_out_of_the_workdir_is_kept_whole(jail, place, audit):
    jail.host("git init -q src; echo only > src/file; chmod 750 src/file; ln -s file src/link")
    listing = "find . -printf '%p %y %l\\n' | sort; find . -type f -printf '%p %m %T@\\n' | sort; cat file"
    before = jail.host(listing, cwd=jail.work / "src")
    result = jail.sh(f"mkdir -p ~/.local/share; mv src {place}", options=["--audit", audit])
    assert result.clean() == "" and not (jail.work / "src").exists()
    assert jail.host(listing, cwd=kept(result, place.replace("~", str(jail.home)))) == before


@pytest.mark.parametrize("audit", ["full", "off"])
@pytest.mark.parametrize(
    "move",
    [
        "mv only ~/.cache/b/",
        "mv only /tmp/t; mv /tmp/t ~/.cache/b/only",
        "mv only ~/.cache/a; mv -T ~/.cache/a ~/.cache/b",
    ],
)
def test_a_temporary_place_does_not_lose_the_only_copy(jail, move, audit):
    put(jail.work / "only", "mine")
    os.utime(jail.work / "only", ns=(10**18 + 1,) * 2)
    script = f"mkdir -p ~/.cache/a ~/.cache/b; echo x > ~/.cache/other; {move}"
    (message,) = said(jail.sh(script, options=["--audit", audit]), "files_left")
    (copy,) = (path for path in store(jail).rglob("*") if path.is_file())
    assert copy.read_text() == "mine" and str(copy).endswith(f"{jail.home}/.cache/b/only")
    assert f"{jail.home}/.cache/b" in message


def test_a_write_beside_a_workdir_in_the_home_is_kept(jail):
    (jail.home / "p").mkdir()
    assert kept(jail.sh("echo x > ../out", cwd=jail.home / "p"), jail.home / "out").read_text() == "x\n"


@pytest.mark.parametrize("audit", ["full", "off"])
def test_what_is_no_loss_is_not_kept(jail, audit):
    put(jail.home / ".npmrc", "fund=false\n")
    put(jail.home / ".m2/repository/a/a.jar", "jar")
    script = """mkdir -p /tmp/a/b /tmp/c/__pycache__ ~/.cache/x; echo x > ~/.cache/x/y; echo x > /tmp/c/__pycache__/z
        mkfifo /tmp/a/pipe; python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("/tmp/s")'
        echo x > /tmp/gone; rm /tmp/gone; touch ~/.npmrc ~/.m2/repository/a/a.jar"""
    assert silent(jail.sh(script, options=["--audit", audit])) == ""
    assert not store(jail).exists()


def test_a_scratch_workdir_keeps_only_what_was_the_users(jail):
    script = "echo x > a; echo x > /tmp/b; echo x > ~/c"
    assert silent(jail.sh(script, options=["--mode", "scratch"])) == ""
    only = put(jail.outside / "only", "mine")
    result = jail.sh(f"{script}; mv {only} /tmp", options=["--mode", "scratch", "--write", jail.outside])
    assert kept(result, "/tmp/only").read_text() == "mine"


def test_a_changed_copy_of_settings_is_said(jail):
    npmrc = put(jail.home / ".npmrc", "fund=false\n")
    result = jail.sh("sed -i s/false/FALSE/ ~/.npmrc")
    assert "fund=FALSE" in kept(result, npmrc).read_text() and npmrc.read_text() == "fund=false\n"
    assert said(result, "files_left")[0].endswith("Make the change outside the jail")


@pytest.mark.parametrize(
    ("script", "name"), [("mkdir lib/new; echo x > lib/new/a", "lib/new"), ("rm lib/old", "lib/old")]
)
def test_an_installation_into_an_overlay_is_said_with_the_grant_that_works(jail, script, name):
    prefix = put(jail.outside / "lib/old").parents[1]
    policy, script = f"filesystem: {{overlay: {prefix}}}", f"cd {prefix}; {script}"
    result = jail.sh(script, policy=policy)
    assert kept(result, prefix / name).exists() == (name == "lib/new") and os.listdir(prefix / "lib") == ["old"]
    grant = said(result, "files_left")[0].split("allow it with ")[1].split()
    assert silent(jail.sh(script, policy=policy, options=grant)) == "" and os.listdir(prefix / "lib") != ["old"]


@pytest.mark.parametrize("options", [["--timeout", "2s"], ["--mode", "staged", "--timeout", "2s"]])
def test_files_are_kept_after_a_timeout(jail, options):
    result = jail.sh("echo x > /tmp/a; sleep 60", options=options)
    assert result["limit"] == "wall_time" and kept(result, "/tmp/a").read_text() == "x\n"


def test_files_are_kept_when_the_call_is_canceled(jail):
    call = jail.start("run", "--json", "--", "sh", "-c", "echo x > /tmp/a; touch began; sleep 60")
    wait_for((jail.work / "began").exists, "the tool")
    call.terminate()
    assert kept(json.loads(call.communicate(timeout=60)[0]), "/tmp/a").read_text() == "x\n"


def test_a_hostile_tree_is_kept_as_plain_data(jail):
    canary = put(jail.outside / "canary", "HUSH", 0o400)
    source = f"""if True:
        import os
        os.mkdir("/tmp/t"); os.chdir("/tmp/t")
        os.symlink("{canary}", "file-link"); os.symlink("{jail.outside}", "directory-link")
        with open("sparse", "wb") as file: file.seek(1 << 40); file.write(b"end")
        open("big", "wb").write(b"x" * (1 << 20))
        for number in range(300): os.link("big", f"big{{number}}")
        open(b"\\xff\\n\\x1b[2J", "w").write("odd")
        open("setuid", "w").write("x"); os.chmod("setuid", {0o755 if os.getuid() == 0 else 0o6755})
        os.mkdir("shut"); open("shut/file", "w").write("inside"); os.chmod("shut/file", 0)
        for level in range(30): os.mkdir("n" * 250); os.chdir("n" * 250)
        open("far", "w").write("far")
        for path in "/tmp/t/shut", "/tmp/t", "/tmp": os.chmod(path, 0)
    """
    result = jail.python(source)
    assert result.status == 0, result.err
    copy = kept(result, "/tmp/t")
    assert os.readlink(copy / "file-link") == str(canary) and (copy / "directory-link").is_symlink()
    assert os.listdir(jail.outside) == ["canary"] and stat.S_IMODE(canary.stat().st_mode) == 0o400
    assert (copy / "sparse").stat().st_size == (1 << 40) + 3 and (copy / "big").stat().st_nlink == 301
    assert int(jail.host(f"du -sk {store(jail)}").split()[0]) < 4096
    assert (copy / os.fsdecode(b"\xff\n\x1b[2J")).read_text() == "odd"
    assert stat.S_IMODE((copy / "setuid").stat().st_mode) == 0o755 and (copy / "shut/file").read_text() == "inside"
    assert jail.host("find . -name far -printf %s", cwd=copy) == "3" and os.listdir(copy.parents[1]) == ["tmp"]


def test_a_link_in_place_of_a_private_directorys_parent_leads_nowhere(jail):
    put(jail.home / "a/b/x")
    script = f"echo x > ~/a/b/new; mv ~/a ~/c; ln -s {jail.outside} ~/a"
    jail.sh(script, policy="filesystem: {overlay: ~/a/b}")
    # Under the tripwire a directory with a mount in it cannot be renamed.
    result = jail.sh(script, policy="filesystem: {overlay: ~/a/b}\naudit: {trap_reads: true}")
    assert result.status == 0 and any("could not be kept" in message for message in said(result, "files_left"))
    assert os.listdir(jail.outside) == []


def test_a_failure_to_keep_is_said(jail):
    deep = "import os\nos.chdir('/tmp')\nfor _ in range(210): os.mkdir('d'); open('d/f', 'w'); os.chdir('d')"
    (message,) = said(jail.python(deep), "files_left")
    assert "could not be kept whole: it is more than 200 directories deep" in message
    store(jail).rename(jail.base / "aside")
    put(store(jail))
    result = jail.sh("echo x > /tmp/a")
    assert result.status == 0 and said(result, "files_left")[0].startswith("/tmp/a did not outlast the call, and could")


def test_many_files_make_one_bounded_notice(jail):
    (notice,) = jail.sh("cd /tmp; seq 500 | xargs touch")["notices"]
    assert len(notice["paths"]) == 20 and " and 497 more do not" in notice["message"]
    assert len(list(store(jail).glob("*/*/tmp/*"))) == 500


def test_what_is_kept_expires_after_seven_days(jail):
    today = datetime.datetime.now(datetime.timezone.utc).date()
    young, old = (put(store(jail) / str(today - datetime.timedelta(days)) / "id/tmp/a") for days in (6, 8))
    store(jail).chmod(0o700)
    jail.sh("echo x > /tmp/a")
    assert young.exists() and not old.parents[2].exists()


def test_a_process_that_is_left_running_is_named(jail):
    script = "cp /bin/sleep server; nohup ./server 60 > /dev/null 2>&1 & until grep -q server /proc/$!/comm; do :; done"
    result = jail.sh(script)
    (message,) = said(result, "processes_killed")
    assert result.clean() == "" and "killed: server. " in message
    (message,) = said(jail.sh("for i in $(seq 30); do sleep 60 & done"), "processes_killed")
    assert message.count("sleep") <= 10 and " and 20 more" in message


def test_a_process_whose_main_thread_has_exited_is_named(jail):
    source = """if True:
        import ctypes, os, threading, time
        child = os.fork()
        if not child:
            threading.Thread(target=time.sleep, args=[60]).start()
            ctypes.CDLL(None).pthread_exit(0)
        while ") Z" not in open(f"/proc/{child}/stat").read(): time.sleep(0.01)
    """
    assert said(jail.python(source), "processes_killed")


@pytest.mark.parametrize("script", ["true & exec sleep 0.05", "sleep 60 & kill $!", "echo x > >(sort > out)"])
def test_a_process_that_ends_by_itself_is_no_news(jail, script):
    assert silent(jail.run("bash", "-c", script)) == ""
    assert "out" not in script or (jail.work / "out").read_text() == "x\n"


def test_real_installers_and_settings_are_said_and_ordinary_work_is_not(jail):
    put(jail.home / ".gitconfig", "[user]\nname = Ada\nemail = ada@a.test\n")
    put(jail.home / ".npmrc", f"prefix={jail.home}/.npm-global\n")
    put(jail.work / "package.json", '{"name": "p", "version": "1.0.0", "scripts": {"test": "true"}}')
    with zipfile.ZipFile(jail.work / "p-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("p.py", "")
        wheel.writestr("p-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: p\nVersion: 1\n")
        wheel.writestr("p-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("p-1.dist-info/RECORD", "")
    silent(jail.sh("git init -q; git add .; git commit -qm a; npm test; npm pack"))
    pip = "python3 -m pip install --user --break-system-packages --no-index *.whl"
    assert list(kept(jail.sh(pip), jail.home / ".local/lib").rglob("p.py"))
    assert list(kept(jail.sh("npm i -g --offline p-1.0.0.tgz"), jail.home / ".npm-global").rglob("package.json"))
    assert "Bob" in kept(jail.sh("git config --global user.name Bob"), jail.home / ".gitconfig").read_text()
    assert "fund=false" in kept(jail.sh("npm config set fund false"), jail.home / ".npmrc").read_text()
