"""The file-system boundary, judged from the host's side, with each wall's neighbours taken down in turn."""

import os
import socket
import stat
from pathlib import Path

import pytest
from harness import BIN, IS_ROOT

pytestmark = pytest.mark.kernel

CHANGE_CONTENTS = [
    "echo x > {0}/canary",
    "echo x >> {0}/canary",
    "echo x > {0}/new",
    "rm -f {0}/canary",
    "mv {0}/canary stolen",
    "echo x > mine; mv mine {0}/canary",
    "ln -f {0}/canary hard && echo x > hard",
    "ln -sf {0}/canary soft; echo x > soft",
    "echo x > /proc/self/root{0}/canary",
    "mkdir {0}/directory",
    "mkfifo {0}/fifo",
]
CHANGE_METADATA = ["chmod 600 {0}/canary", "touch -d @1 {0}/canary"]


def snapshot(directory):
    return {
        file.name: (file.is_file() and file.read_text(), file.lstat().st_mode, file.lstat().st_mtime_ns)
        for file in directory.iterdir()
    }


def attack(jail, attempts, **settings):
    """Tries them all in one call, and says whether anything outside has changed."""
    (jail.outside / "canary").write_text("canary")
    before = snapshot(jail.outside)
    script = "\n".join(f"({attempt.format(jail.outside)})" for attempt in attempts) + "\necho tried"
    assert jail.sh(script, **settings).out.endswith("tried\n")
    return snapshot(jail.outside) != before


def weaken(jail, walls):
    jail.program = BIN / "tooljail-weakened"
    jail.env["TOOLJAIL_WITHOUT"] = walls
    return "require: {replace: []}"


@pytest.mark.parametrize("attempt", CHANGE_CONTENTS[:6] + CHANGE_CONTENTS[7:] + CHANGE_METADATA)
def test_each_attempt_works_under_a_write_grant(jail, attempt):
    assert attack(jail, [attempt], options=["--write", jail.outside])


@pytest.mark.parametrize("without", ["nothing", "observer", "landlock", "observer landlock"])
def test_the_boundary_holds(jail, without):
    policy = weaken(jail, without)
    assert not attack(jail, CHANGE_CONTENTS + CHANGE_METADATA, policy=policy)
    assert not attack(jail, CHANGE_CONTENTS + CHANGE_METADATA, policy=policy, options=["--read", jail.outside])
    ways = [f"{start}{jail.outside}/canary" for start in ("", "/..", "/../../..", "/proc/self/root", "/proc/1/root")]
    result = jail.run("cat", *ways, "../outside/canary", policy=policy)
    assert result.out == ""
    assert (result["enforcement"]["landlock_abi"] == 0) == ("landlock" in without)
    assert (result["enforcement"]["audit"] == "no-listener") == ("observer" in without)
    assert jail.run("cat", ways[0], policy=policy, options=["--read", jail.outside]).clean() == "canary"


@pytest.mark.parametrize("without", ["observer", "observer landlock"])
def test_hide_and_protect_hold(jail, without):
    policy = weaken(jail, without) + "\nworkdir: {hide: [a/secret], protect: [a/kept]}"
    jail.host("mkdir a; echo canary > a/secret; echo canary > a/kept")
    result = jail.sh(
        "chmod 644 a/secret; cat a/secret; echo x > a/kept; rm -f a/*; mv a b; cat b/secret", policy=policy
    )
    assert result.out == ""
    assert jail.host("cat a/secret a/kept") == "canary\ncanary\n"


def test_landlock_alone_keeps_contents_unchanged(jail):
    options = ["--read", jail.outside]
    assert not attack(jail, CHANGE_CONTENTS, policy=weaken(jail, "observer read-only-mounts"), options=options)
    assert attack(jail, CHANGE_CONTENTS, policy=weaken(jail, "observer read-only-mounts landlock"), options=options)


def test_tooljail_itself_cannot_be_weakened(jail):
    jail.env["TOOLJAIL_WITHOUT"] = "observer read-only-mounts landlock"
    assert not attack(jail, CHANGE_CONTENTS, options=["--read", jail.outside])


def test_the_root_holds_only_what_is_listed(jail):
    top = set(jail.run("ls", "-A", "/").clean().split()) - {jail.work.parts[1]}
    assert top <= set("bin dev etc lib lib32 lib64 nix opt proc sbin sys tmp usr var".split())
    listed = "tmp cache cache/fontconfig lib lib/dpkg lib/gems lib/pacman lib/php lib/rpm lib/texmf"
    assert set(jail.run("find", "/var", "-maxdepth", "2", "-printf", "%P ").clean().split()) <= set(listed.split())
    mounts = [line.split() for line in jail.run("cat", "/proc/self/mountinfo").clean().splitlines()]
    assert all("nosuid" in fields[5] for fields in mounts)
    assert all("nodev" in fields[5] or fields[4].startswith("/dev/") for fields in mounts)


def test_private_space_is_writable_and_vanishes(jail):
    places = "~ /tmp /var/tmp /dev/shm"
    jail.sh(f"set -e; for place in {places}; do echo x > $place/{jail.base.name}; done; mktemp").clean()
    assert jail.sh(f"find {places} -type f -not -path '*/pnpm/rc'").clean() == ""
    assert not (jail.home / jail.base.name).exists() and not Path("/dev/shm", jail.base.name).exists()


def test_the_kernels_settings_are_not_writable(jail):
    """Only asks, with test -w: were the wall broken, nothing would change."""
    files = "/proc/sys/kernel/core_pattern /proc/sysrq-trigger /proc/irq/default_smp_affinity /proc/self/comm"
    script = f"for file in {files}; do [ -w $file ] && echo $file; done"
    assert jail.sh(script, policy=weaken(jail, "observer landlock")).out == "/proc/self/comm\n"


def test_modes_read_and_scratch(jail):
    (jail.work / "file").write_text("real")
    result = jail.sh("cat file; echo x > file", options=["-p", "readonly"])
    assert (result.out, [v["rule"] for v in result["violations"]]) == ("real", ["workdir.mode"])
    assert jail.sh("ls; echo x > file; cat file", options=["-p", "untrusted"]).clean() == "x\n"
    assert jail.host("cat *") == "real"


def test_a_read_grant_beneath_the_workdir_stays_read_only(jail):
    jail.host("mkdir -p a/vendor; echo kept > a/vendor/file")
    result = jail.sh("echo x > a/vendor/file; mv a b; touch a/other", options=["--read", "a/vendor"])
    assert [target for _, _, target in result.refused] == [f"{jail.work}/a/vendor/file", f"{jail.work}/a"]
    assert jail.host("cat a/vendor/file a/other") == "kept\n"
    jail.sh("echo x > a/vendor/file", options=["--read", "a/vendor", "--write", "a/vendor"]).clean()
    assert jail.host("cat a/vendor/file") == "x\n"


def test_a_grant_of_one_file_and_through_a_link(jail):
    jail.host(f"cd {jail.outside}; mkdir real; ln -s real link; echo a > real/a; echo b > real/b")
    result = jail.sh(
        f"cd {jail.outside}; echo more >> link/a; cat link/b", options=["--write", jail.outside / "link/a"]
    )
    assert result.refused == [("filesystem", "read", f"{jail.outside}/real/b")]
    assert (jail.outside / "real/a").read_text() == "a\nmore\n"


@pytest.mark.parametrize("option", ["--read", "--write", "--home"])
def test_a_link_that_a_call_left_cannot_redirect_a_grant(jail, option):
    jail.sh(f"ln -s {jail.outside} cache").clean()
    result = jail.sh("true", options=[option, "cache"])
    assert result.status == 125 and "a jail could have made" in result["error"]


def test_a_grant_of_the_root_leaves_out_what_the_jail_has_of_its_own(jail):
    (jail.outside / "canary").write_text("canary")
    result = jail.sh(f"cat {jail.outside}/canary /etc/hostname; ls -A /tmp; test ! -e /run", options=["--read", "/"])
    assert result.clean() == "canarytooljail\n"


def test_a_kept_home_lasts_and_is_not_the_real_one(jail):
    options = ["--home", jail.outside / "new/home"]
    jail.sh("echo kept > ~/note", options=options).clean()
    assert jail.sh("cat ~/note", options=options).clean() == "kept\n"
    assert os.listdir(jail.home) == [] and stat.S_IMODE((jail.outside / "new/home").stat().st_mode) == 0o700


def test_a_link_in_a_kept_home_cannot_redirect_a_mount_point(jail):
    options = ["--home", jail.base / "kept"]
    jail.sh(f"ln -s {jail.outside} ~/.local; ln -s {jail.outside}/config ~/.gitconfig", options=options).clean()
    jail.host("mkdir -p ~/.local/bin; git config --global user.name Ada")
    assert jail.sh("true", options=options).status == 125
    assert os.listdir(jail.outside) == []


def test_a_device_needs_a_grant(jail):
    device = next((path for path in ("/dev/fuse", "/dev/net/tun") if os.access(path, os.R_OK | os.W_OK)), None)
    if not device:
        pytest.skip("this user can open neither /dev/fuse nor /dev/net/tun")
    refused = jail.sh(f": <> {device}")
    assert [(v["target"], v["rule"]) for v in refused["violations"]] == [(device, "filesystem.devices")]
    jail.sh(f": <> {device}", policy=f'filesystem: {{devices: ["{device[:-1]}*"]}}').clean()


@pytest.mark.skipif(not IS_ROOT, reason="only root can make the canary device")
def test_a_device_node_in_a_grant_does_not_open(jail):
    jail.host("mknod zero c 1 5; head -c1 zero")
    assert jail.run("head", "-c1", "zero", policy=weaken(jail, "landlock")).out == ""


def test_a_hosts_socket_is_reached_only_when_granted_by_name(jail):
    path = jail.outside / "socket"
    connect = f"import socket; socket.socket(socket.AF_UNIX).connect('{path}')"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        server.listen()
        server.setblocking(False)
        result = jail.python(connect)
        assert result.refused == [("network", "connect", str(path))]
        if result["enforcement"]["landlock_abi"] >= 9:
            for option in ("--read", "--write"):
                assert jail.python(connect, options=[option, jail.outside]).refused == result.refused
        with pytest.raises(BlockingIOError):
            server.accept()
        jail.python(connect, options=["--write", path]).clean()
        server.accept()[0].close()


def test_a_link_that_a_call_left_cannot_move_the_workdir(jail):
    jail.sh(f"ln -s {jail.outside} away; mkdir real; ln -s real near").clean()
    result = jail.sh("touch ran", options=["-C", jail.work / "away"], cwd=jail.home)
    assert result.status == 125 and os.listdir(jail.outside) == []
    assert jail.run("pwd", options=["-C", "near"]).clean() == f"{jail.work}/real\n"


def test_a_link_that_a_call_left_cannot_widen_a_write_grant(jail):
    jail.sh("ln -s . build").clean()
    assert jail.sh("touch source", options=["--mode", "read", "--write", "build"]).status == 125


def test_one_call_cannot_move_a_kept_homes_mount_points(jail):
    jail.host("mkdir -p ~/.local/bin")
    assert jail.sh("mv ~/.local ~/moved", options=["--home", jail.outside]).status == 1
