"""PID 1 is tooljail-init: a small program of its own, which has nothing of its supervisor's."""

import os
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest
from harness import BIN, IS_ROOT
from serving import SANITIZED, spare

pytestmark = pytest.mark.kernel


def has_in_memory(pid, text):
    """A sanitizer's shadow is too large to read, and holds no data."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(number, 16) for number in line.split()[0].split("-"))
            is_data = line.split()[1].startswith("rw") and end - start < 64 << 20
            if is_data and text.encode() in os.pread(memory.fileno(), end - start, start):
                return True
    return False


def install(jail, directory, *programs):
    directory.mkdir(exist_ok=True)
    for program in programs:
        shutil.copy(BIN / program, directory)
    jail.program = directory / "tooljail"


def test_the_tool_sees_its_name_and_none_of_its_memory(jail):
    script = """
        cat /proc/1/comm; tr '\\0' '\\n' </proc/1/cmdline | head -1
        for file in /proc/1/exe /proc/1/environ /proc/1/mem /proc/1/fd/3 /proc/self/environ; do
            (: <$file) 2>&- && echo $file
        done
    """
    assert jail.sh(script).out.split() == ["tooljail-init", "tooljail-init", "/proc/self/environ"]


def test_it_keeps_three_capabilities_and_none_that_an_exec_would_pass_on(jail):
    lines = jail.run("grep", "-E", "^Cap(Inh|Prm|Eff|Amb)", "/proc/1/status").clean().split()
    dac_read_search_setpcap_sys_admin = 1 << 2 | 1 << 8 | 1 << 21
    assert [int(mask, 16) for mask in lines[1::2]] == [0, *[dac_read_search_setpcap_sys_admin] * 2, 0]


@pytest.mark.skipif(not IS_ROOT, reason="only root can read init's memory")
def test_it_has_no_copy_of_the_runners_environment(jail):
    jail.env["CANARY"], passed = uuid.uuid4().hex, uuid.uuid4().hex
    runner = jail.start("run", "--env", f"A={passed}", "--", "sh", "-c", "echo; read _", stdin=subprocess.PIPE)
    runner.stdout.readline()
    (init,) = Path(f"/proc/{runner.pid}/task/{runner.pid}/children").read_text().split()
    assert Path(f"/proc/{init}/exe").resolve() == BIN / "tooljail-init"
    assert Path(f"/proc/{init}/environ").read_bytes() == b""
    assert has_in_memory(runner.pid, jail.env["CANARY"]) and has_in_memory(init, passed)
    assert not has_in_memory(init, jail.env["CANARY"])


@pytest.mark.skipif(not IS_ROOT, reason="only root can read init's memory")
def test_it_has_no_copy_of_the_services_memory(service):
    canary = service.jail.env["CANARY"] = uuid.uuid4().hex
    client = service.start()
    client.run(argv=["true"])
    supervisor, init = spare(service)
    assert Path(f"/proc/{init}/exe").resolve() == BIN / "tooljail-init"
    for text in (canary, str(service.root)):
        assert has_in_memory(supervisor, text) and not has_in_memory(init, text)


@pytest.mark.skipif(SANITIZED, reason="a sanitizer brings libraries of its own")
def test_it_loads_no_parser(jail):
    needed = jail.host(f"readelf -d {BIN}/tooljail-init | grep -oP 'NEEDED.*\\[\\K[^.]*'").split()
    assert {name for name in needed if not name.startswith("ld-")} == {"libc", "libcap", "libnl-3"}


def test_its_messages_are_larger_than_a_socket_takes(jail):
    for number in range(700):
        (jail.work / f"{number:0200}").mkdir()
        (jail.work / f"{number:0200}/key").write_text("hidden")
    script = "cat ./*/key 2>&-; echo $# ${#1} ${#LONG}"
    word, policy = "x" * 100_000, "workdir: {hide: ['*/key']}"
    result = jail.run("sh", "-c", script, "sh", *[word] * 10, options=["--env", f"LONG={word}"], policy=policy)
    assert result.out == "10 100000 100000\n"


def test_it_does_nothing_unless_it_is_pid_1(jail):
    """In a jail, so that it could kill nothing else."""
    result = jail.sh(f"sleep 100 & {BIN}/tooljail-init; echo $?; kill $! && echo alive", options=["--read", BIN])
    assert result.out == "1\nalive\n" and "is for tooljail to start" in result.err


def test_one_that_is_missing_or_of_another_version_starts_no_tool(jail):
    install(jail, jail.base / "bin", "tooljail", "tooljail-gateway")
    result = jail.run("touch", "ran")
    assert result.status == 125 and "tooljail-init is neither in" in result["error"]
    version = jail.cli("--version").stdout.split()[1].encode()
    other = jail.base / "bin/tooljail-init"
    other.write_bytes((BIN / "tooljail-init").read_bytes().replace(version + b"-", version + b"+"))
    other.chmod(0o755)
    result = jail.run("touch", "ran")
    assert result.status == 125 and "another version" in result["error"]
    assert os.listdir(jail.work) == []
    shutil.copy(BIN / "tooljail-init", other)
    jail.run("touch", "ran").clean()


def test_a_tool_cannot_replace_it(jail):
    install(jail, jail.work, "tooljail", "tooljail-gateway", "tooljail-init")
    jail.sh("echo >fake; mv fake tooljail-init; echo >tooljail-init; rm tooljail-init")
    assert (jail.work / "tooljail-init").read_bytes() == (BIN / "tooljail-init").read_bytes()
    assert (jail.work / "fake").exists()


@pytest.mark.skipif(not IS_ROOT, reason="only root can reach what its jail cannot")
def test_it_starts_from_a_directory_that_the_jails_user_cannot_search(jail):
    install(jail, jail.base / "bin", "tooljail", "tooljail-gateway", "tooljail-init")
    jail.host(f"chown nobody: {jail.base}/bin; chmod 700 {jail.base}/bin")
    assert jail.run("echo", "ran").clean() == "ran\n"
