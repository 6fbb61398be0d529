"""The spare jail that the service keeps ready: used once, and never out of date."""

import errno
import os
import signal
from pathlib import Path

import pytest
from harness import IS_ROOT, wait_for
from serving import spare

NAMESPACES = "cd /proc/self/ns; readlink user net pid ipc uts"


def test_a_call_takes_the_spare_and_the_next_one_another(service):
    client = service.start()
    client.run(argv=["true"])
    for _ in range(3):
        _, init = spare(service)
        prepared = [os.readlink(f"/proc/{init}/ns/{name}") for name in ("user", "net", "pid", "ipc", "uts")]
        result = client.run(argv=["sh", "-c", f"ipcs -m | grep -c 0x; ls /tmp; ipcmk -M 1 >/tmp/left; {NAMESPACES}"])
        assert result.out.split() == ["0", *prepared]


def test_a_spare_sees_files_and_policies_as_they_are_when_the_call_comes(service):
    service.policy("{}")
    client = service.start()
    client.run(argv=["true"])
    spare(service)
    (service.root / "new").write_text("made since")
    assert client.run(argv=["cat", "new"]).out == "made since"
    spare(service)
    service.policy("workdir: {hide: new}")
    service.process.send_signal(signal.SIGHUP)
    service.hear("reloaded")
    assert client.run(argv=["cat", "new"]).refused == [("filesystem", "read", f"{service.root}/new")]


@pytest.mark.skipif(not IS_ROOT, reason="only root can mount")
def test_a_spare_sees_a_mount_that_does_not_propagate(service):
    client = service.start()
    service.jail.host("mkdir place; echo beneath >place/file")
    assert client.run(argv=["cat", "place/file"]).out == "beneath\n"
    spare(service)
    service.jail.host("mount -t tmpfs tmpfs place; echo on top >place/file")
    try:
        assert client.run(argv=["cat", "place/file"]).out == "on top\n"
    finally:
        service.jail.host("umount place")


def test_a_spare_made_for_a_looser_policy_is_not_used(service):
    service.policy("{}")
    service.policy("syscalls: {allow: [process_madvise]}", "loose")
    client = service.start()
    source = "from ctypes import *; CDLL(None, use_errno=True).syscall(440, -1, 0, 0, 0, 1); print(get_errno())"
    errors = [client.run(argv=["python3", "-c", source], policy=name).out for name in ("default", "loose", "default")]
    assert list(map(int, errors)) == [errno.ENOSYS, errno.EINVAL, errno.ENOSYS]
    filled = client.run(
        argv=["python3", "-c", "import time; x = b'x' * 2**27; time.sleep(60)"], limits={"memory": "32M"}
    )
    assert filled["limit"] == "memory"


@pytest.mark.parametrize(("victim", "number"), [(0, signal.SIGKILL), (0, signal.SIGTERM), (1, signal.SIGKILL)])
def test_a_dead_spare_costs_no_call(service, victim, number):
    client = service.start()
    client.run(argv=["true"])
    pid = spare(service)[victim]
    os.kill(pid, number)
    wait_for(lambda: Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z", "it to die")
    assert client.run(argv=["echo", "ran"]).out == "ran\n"


def test_a_spare_that_dies_as_it_is_taken_costs_no_call(jail, service):
    """strace keeps the service from seeing the death beforehand."""
    jail.prefix = ["strace", "-D", "-o", "/dev/null", "-e", "trace=/^p?poll$", "-e", "inject=/^p?poll$:retval=0"]
    jail.env["ASAN_OPTIONS"] = "detect_leaks=0"  # which needs ptrace for itself
    client = service.start()
    client.run(argv=["true"])
    pid = spare(service)[0]
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z", "it to die")
    assert client.run(argv=["echo", "ran"], key="k").out == "ran\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_spare_ends_with_the_service(service, number):
    service.start().run(argv=["true"])
    pids = spare(service)
    service.process.send_signal(number)
    wait_for(lambda: not any(Path(f"/proc/{pid}").exists() for pid in pids), "the spare to end")
