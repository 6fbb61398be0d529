"""Turns this process's view into a developer's machine: namespaces, /etc, a user, and a host with servers."""

import ctypes
import glob
import os
import shutil
import socket
import subprocess
from pathlib import Path

UID = 4321  # Not nobody's, as in a jail root's files seem to be that user's.
OWNER = UID  # Who that is to the kernel; see be_root_inside.
HOME = "/home/ada"
FAR_ADDRESS = "203.0.113.2"
FAR_NAMES = "git.test npm.test pypi.test crates.test go.test maven.test www.test"

RUN = Path("/run/differential")
TREE = RUN / "private/tree"  # holds the WRITABLE directories
CACHE = RUN / "private/cache"
WRITABLE = ("var/tmp", "tmp", "home", "srv", "opt")

ETC = {
    "passwd": f"root:x:0:0::/root:/bin/sh\nada:x:{UID}:{UID}::{HOME}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n",
    "group": f"root:x:0:\ntty:x:5:\nada:x:{UID}:\nnogroup:x:65534:\n",
    "hosts": f"127.0.0.1 localhost\n127.0.1.1 laptop\n{FAR_ADDRESS} {FAR_NAMES}\n",
    "hostname": "laptop\n",
    "resolv.conf": "nameserver 127.0.0.1\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    "gitconfig": "[core]\n\tabbrev = 9\n",
    "maven/settings.xml": "<settings/>\n",
}
# Where the real machine may have settings or programs of its own.
ETC_REMOVED = "npmrc pip.conf uv gemrc conda mise environment profile.d/* ssh/ssh_config.d/* chromium/policies shadow"
EMPTIED = "/root /usr/etc /usr/local/etc /usr/local/lib/python3*"
EMPTIED_FOR_ALL = "/dev/shm /var/lib/php/sessions"

ENVIRONMENT = {
    "HOME": HOME,
    "USER": "ada",
    "LOGNAME": "ada",
    "SHELL": "/bin/bash",
    "PATH": "/usr/local/bin:/usr/bin:/bin",
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    "XDG_RUNTIME_DIR": f"/run/user/{UID}",
    "GIT_AUTHOR_DATE": "2024-01-01T00:00:00Z",
    "GIT_COMMITTER_DATE": "2024-01-01T00:00:00Z",
}

CLONE_NEWNS, CLONE_NEWUTS, CLONE_NEWNET = 0x20000, 0x4000000, 0x40000000


def be_root_inside():
    """Where only root may open /dev/fuse, that is how a call gets the tripwire. Programs still see UID."""
    global OWNER
    OWNER = 0


def system(*words, **options):
    subprocess.run(words, check=True, **options)


def bind(source, target, *options):
    system("mount", "--mkdir", "--bind", *options, source, target)


def mount_etc(scratch):
    for name in ("upper", "work"):
        (scratch / name).mkdir(parents=True)
    system(
        "mount", "-t", "overlay", "etc", "/etc", "-o", f"lowerdir=/etc,upperdir={scratch}/upper,workdir={scratch}/work"
    )
    paths = [path for pattern in [*ETC_REMOVED.split(), *ETC] for path in glob.glob(f"/etc/{pattern}")]
    system("rm", "-rf", *paths)
    for name, text in ETC.items():
        Path("/etc", name).parent.mkdir(exist_ok=True)
        Path("/etc", name).write_text(text)


def start_servers():
    command = ["unshare", "--net", "/usr/bin/python3", "-B", RUN / "project/tests/differential/servers.py"]
    server = subprocess.Popen([*command, str(os.getpid()), FAR_ADDRESS, str(UID), str(OWNER)], stdout=subprocess.PIPE)
    if not server.stdout.readline():
        raise RuntimeError("the servers did not start")
    system("ip", "-batch", "-", input=b"link set lo up\naddress add 203.0.113.1/24 dev near\nlink set near up\n")


def enter(stage, installed):
    """STAGE has bin and project. INSTALLED has what tools/setup fetched, and the cache of the home."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "unshare")
    os.umask(0o022)
    socket.sethostname("laptop")
    own = stage / str(os.getpid())
    for name in WRITABLE:
        (own / name).mkdir(parents=True)
        os.chown(own / name, *[0 if name.endswith("tmp") else OWNER] * 2)
        (own / name).chmod(0o1777 if name.endswith("tmp") else 0o755)
    system("mount", "-t", "tmpfs", "-o", "mode=755", "run", "/run")
    (RUN / "private").mkdir(0o700, parents=True)
    bind(own, TREE)
    bind(installed, CACHE)
    for name in ("bin", "project"):
        bind(stage / name, RUN / name, "-o", "ro")
    for name in ("node_modules", "conda"):
        if (installed / name).exists():
            bind(installed / name, RUN / name, "-o", "ro")
    os.chdir("/")
    mount_etc(RUN / "private/etc")
    for name in WRITABLE:
        bind(TREE / name, f"/{name}")
    for patterns, mode in ((EMPTIED, "755"), (EMPTIED_FOR_ALL, "1777")):
        for path in [path for pattern in patterns.split() for path in glob.glob(pattern)]:
            system("mount", "-t", "tmpfs", "-o", f"mode={mode}", "empty", path)
    if OWNER == 0:  # It owns the system's files too.
        for path in ("/", "/etc"):
            system("mount", "-o", "remount,bind,ro", path)
    start_servers()


def run_as_user(script, seconds):
    """Runs a bash script, and ends all that it started. Returns its status, or None if it took too long."""
    for directory in (RUN / "out", Path(ENVIRONMENT["XDG_RUNTIME_DIR"])):
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(0o700, parents=True)
        os.chown(directory, OWNER, OWNER)
    (RUN / "script").write_text(script)
    command = ["unshare", "--pid", "--ipc", "--fork", "--kill-child", "--mount-proc"]
    command += ["setpriv", f"--reuid={OWNER}", f"--regid={OWNER}", "--clear-groups", "--pdeathsig=KILL"]
    if OWNER != UID:
        command += ["unshare", f"--map-user={UID}", f"--map-group={UID}"]
    with (RUN / "out/log").open("wb") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        try:
            command += ["bash", RUN / "script"]
            return subprocess.run(
                command, env=ENVIRONMENT, timeout=seconds, start_new_session=True, **streams
            ).returncode
        except subprocess.TimeoutExpired:
            return None


def output(name):
    """What the last script wrote to RUN/out/NAME, or None."""
    path = RUN / "out" / name
    return path.read_text(errors="backslashreplace") if path.exists() else None
