"""The violation log: what is in it, what is not, and how it is reported."""

import json
import os
import re

import pytest
from harness import IS_ROOT


@pytest.fixture
def canary(jail):
    (jail.outside / "canary").write_text("canary")
    return jail.outside / "canary"


@pytest.mark.kernel
def test_a_silenced_failure_is_still_a_violation(jail, canary):
    result = jail.sh(f"cat {canary} 2>/dev/null; true")
    assert (result.status, result.out, result.err) == (0, "", "")
    (violation,) = result["violations"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", violation.pop("time"))
    assert violation == {
        "seq": 1,
        "boundary": "filesystem",
        "op": "read",
        "target": str(canary),
        "rule": "filesystem.read",
        "pid": 3,
        "program": "/usr/bin/cat",
        "count": 1,
        "hint": f"allow it with --read {canary}",
    }


def test_output_is_no_evidence(jail):
    assert jail.sh("echo Permission denied >&2; exit 1")["violations"] == []


def test_a_hidden_name_is_logged_whether_or_not_the_host_has_it(jail):
    absent = jail.sh("cat ~/.ssh/id_ed25519")
    jail.host("mkdir ~/.ssh; echo canary > ~/.ssh/id_ed25519")
    present = jail.sh("cat ~/.ssh/id_ed25519")
    assert absent.refused == present.refused == [("filesystem", "read", f"{jail.home}/.ssh/id_ed25519")]
    assert absent.err == present.err and present["violations"][0]["hint"] == "hidden by the policy 'default'"


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("script", "op", "target"),
    [
        ("ln -s {outside}/canary link; echo x > link", "write", "canary"),
        ("ln -s {outside} link; echo x > link/new", "write", "new"),
        ("mkdir a; cd a; cat ../../outside/canary", "read", "canary"),
        ("cat /proc/self/cwd/../outside/canary", "read", "canary"),
        ("{outside}/canary", "exec", "canary"),
        ("mkdir {outside}/new", "write", "new"),
        ("cd {outside}", "read", "."),
        ("echo x > ../sibling", "write", "../sibling"),
    ],
)
def test_the_log_names_the_real_target(jail, canary, script, op, target):
    result = jail.sh(script.format(outside=jail.outside))
    assert result.refused == [("filesystem", op, os.path.normpath(jail.outside / target))]
    assert jail.host(f"cat {jail.outside}/*") == "canary"


@pytest.mark.parametrize(
    "change",
    [
        "open(name, 'a')",
        "os.open('canary', os.O_WRONLY, dir_fd=directory)",
        "os.truncate(name, 0)",
        "os.unlink('canary', dir_fd=directory)",
        "os.rename(name, name + '2')",
        "open('mine', 'w'); os.rename('mine', name)",
        "os.chmod(name, 0o600)",
        "os.fchmod(os.open(name, os.O_RDONLY), 0o600)",
        "os.utime(os.open(name, os.O_RDONLY))",
        "os.setxattr(name, 'user.x', b'')",
    ],
)
def test_each_kind_of_change_is_logged_from_a_thread_that_is_not_dumpable(jail, canary, change):
    source = f"""
import ctypes, os, threading
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)
name, directory = '{canary}', os.open('{jail.outside}', os.O_RDONLY)
def change(): {change}
threading.Thread(target=change).start()
"""
    result = jail.python(source, options=["--read", jail.outside])
    assert "Error" in result.err and result.refused == [("filesystem", "write", str(canary))]


@pytest.mark.parametrize("level", ["full", "off"])
@pytest.mark.parametrize("flags", ["os.O_RDONLY", "os.O_WRONLY"])
def test_a_dangling_link_does_not_make_a_protected_name(jail, flags, level):
    jail.host("git init -q")
    source = f"import os; os.symlink('.git/commondir', 'link'); os.open('link', os.O_CREAT | {flags})"
    result = jail.python(source, options=["--audit", level])
    assert "PermissionError" in result.err and not (jail.work / ".git/commondir").exists()
    assert result.refused == [("filesystem", "write", f"{jail.work}/.git/commondir")]


def test_a_change_by_descriptor_is_logged_for_a_grant_amid_scratch_space(jail):
    (jail.home / "shown").write_text("")
    source = """import os
os.chdir(os.environ["HOME"])
for name, flags in ("own", os.O_CREAT), ("shown", os.O_RDONLY):
    os.fchmod(os.open(name, flags), 0o600)
    print(name)"""
    result = jail.python(source, options=["--read", jail.home / "shown"])
    assert (result.out, result.refused) == ("own\n", [("filesystem", "write", f"{jail.home}/shown")])
    assert result["violations"][0]["pid"] == 2


@pytest.mark.parametrize(
    "script",
    [
        'mkdir -p "$PWD/a/b" /usr/bin ~/.cache/x',
        "echo x > /dev/shm/x; echo x > /dev/null; echo x > /proc/self/comm",
        "cat absent /absent /usr/absent ~/absent /tmp/absent /etc/absent; echo x > /absent/x; true",
        "stat {canary} ~/.ssh; test -r {canary}; true",
        "rm -f /usr/absent; rmdir /tmp; true",
        "ln /usr/bin/true hard; true",
        "flock -s /etc/passwd true",
        "ln -s loop loop; cat loop /etc/passwd/x; true",
    ],
)
def test_failures_that_are_not_the_policys_are_not_logged(jail, canary, script):
    jail.sh(script.format(canary=canary)).clean()


@pytest.mark.kernel
def test_short_pipelines_are_not_interrupted(jail):
    rounds = 50 if os.environ.get("TOOLJAIL_EMULATED") else 500  # an emulated round takes 0.3 s
    script = f"for i in $(seq {rounds}); do echo a | cat | cat > f; read -r a < f; [ $a = a ] || exit; done"
    result = jail.run("dash", "-ec", script)
    assert (result.clean(), result.err) == ("", "")


@pytest.mark.parametrize(("level", "ops"), [("full", "read write bpf"), ("writes", "write bpf"), ("off", "bpf")])
def test_each_level_watches_what_it_says(jail, canary, level, ops):
    script = f"cat {canary}; echo x > {canary}; {jail.program.parent}/tooljail-syscall bpf -1"
    result = jail.sh(script, options=["--audit", level, "--read", jail.program.parent])
    assert [v["op"] for v in result["violations"]] == ops.split()
    assert (result["enforcement"]["audit"], result.out, canary.read_text()) == (level, "EPERM\n", "canary")


def test_equal_violations_fold_and_keep_their_order(jail, canary):
    result = jail.sh(f"cat {canary}; touch /usr/x; cat {canary}; cat {canary}")
    assert [(v["seq"], v["op"], v["count"]) for v in result["violations"]] == [(1, "read", 3), (2, "write", 1)]


def test_a_flood_of_one_kind_does_not_push_out_another(jail, canary):
    result = jail.sh(f"seq -f /usr/%g 5000 | xargs mkdir 2>/dev/null; cat {canary}")
    assert result.refused[-1] == ("filesystem", "read", str(canary))
    assert len(result["violations"]) - 1 + result["violations_dropped"] == 5000
    assert result["violations_dropped"] >= 4000


def test_quiet_rules_only_count(jail, canary):
    policy = f'audit: {{quiet: {{replace: [{{op: read, target: {canary}, program: "*/cat"}}]}}}}'
    result = jail.sh(f"cat {canary} {canary}; head {canary}", policy=policy)
    assert (result["violations_quiet"], [v["program"] for v in result["violations"]]) == (2, ["/usr/bin/head"])
    assert result.out == ""


@pytest.mark.parametrize(
    ("action", "ending", "status", "outcome", "went_on"),
    [
        ("log", "", 0, "exited", True),
        ("fail", "", 123, "violation", True),
        ("fail", "; exit 9", 9, "exited", True),
        ("kill", "", 137, "violation", False),
    ],
)
def test_on_violation(jail, canary, action, ending, status, outcome, went_on):
    policy = f"audit: {{on_violation: {action}}}"
    result = jail.sh(f"read -r x < {canary}; : > after{ending}", policy=policy)
    assert (result.status, result["outcome"], (jail.work / "after").exists()) == (status, outcome, went_on)
    jail.sh("true", policy=policy).clean()


def test_violations_follow_the_output_on_stderr(jail, canary):
    script = f"cat {canary} 2>/dev/null; echo last >&2"
    line = f"tooljail: refused read {canary} by /usr/bin/cat: allow it with --read {canary}"
    assert jail.cli("run", "--", "sh", "-c", script).stderr == f"last\n{line}\n"
    assert jail.cli("run", "-q", "--", "sh", "-c", script).stderr == "last\n"


def test_a_hint_can_be_pasted_into_a_shell(jail):
    odd = jail.outside / "a b'; touch pasted; '"
    odd.write_text("found")
    option = jail.run("cat", odd)["violations"][0]["hint"].removeprefix("allow it with ")
    assert jail.host(f"{jail.program} run {option} -- sh -c 'cat {jail.outside}/*'") == "found"
    assert os.listdir(jail.work) == []


def test_control_characters_from_a_jail_stay_text(jail):
    source = r"""
import os, shutil
name = b'\x1b]0;x\x07\n\r\x7f\xc2\x9b\xff\xe2\x80\xae'
shutil.copy(b'/usr/bin/touch', name)
os.close(2)
os.execv(b'./' + name, [b'touch', b'/usr/' + name])
"""
    log, record = jail.outside / "log", jail.outside / "result"
    done = jail.cli("run", "--log", log, "--result", record, "--", "python3", "-c", source, text=False)
    assert done.stderr.count(rb"\x1b]0;x\x07\x0a\x0d\x7f\xc2\x9b\xff\xe2\x80\xae") == 2
    for text in (done.stderr, log.read_bytes(), record.read_bytes()):
        assert re.fullmatch(rb"[ -~\n]+", text)
    assert json.loads(record.read_text())["violations"][0]["target"] == "/usr/\x1b]0;x\x07\n\r\x7f\x9b\ufffd\u202e"


def test_the_log_has_each_event_as_it_happens(jail, canary):
    """The tool reads the log while it runs, and ends only once it has seen its own events there."""
    (jail.work / "log").write_text('{"type": "earlier"}\n')
    script = (
        f'cat {canary}; until grep -q \'"type":"usage"\' log; do sleep .1; done; grep -c \'"type":"violation"\' log'
    )
    result = jail.sh(script, options=["--log", "log"])
    earlier, *events = [json.loads(line) for line in (jail.work / "log").read_text().splitlines()]
    assert (earlier, result.out) == ({"type": "earlier"}, "1\n")
    assert [event["type"] for event in events if event["type"] != "usage"] == ["start", "violation", "result"]
    assert all(event["id"] == result["id"] and event["time"] for event in events)
    assert events[0]["argv"] == ["sh", "-c", script] and events[0]["policy_sha256"] == result["policy_sha256"]
    assert events[-1]["violations"] == result["violations"] and events[-1]["outcome"] == "exited"


def test_a_home_behind_a_link_keeps_its_rules(jail):
    jail.host("ln -s home ../link; touch ~/.profile")
    jail.env["HOME"] = str(jail.base / "link")
    result = jail.run("bash", "-lc", "echo $HOME; cat ~/.aws/credentials")
    assert (result.out, [v["rule"] for v in result["violations"]]) == (f"{jail.base}/link\n", ["filesystem.hide"])


def test_a_write_to_a_hidden_name_in_the_private_home_fails(jail):
    result = jail.sh("mkdir -p ~/.ssh && echo key >> ~/.ssh/authorized_keys")
    assert result.status != 0 and result.refused == [("filesystem", "write", f"{jail.home}/.ssh")]


@pytest.mark.skipif(not IS_ROOT, reason="only root has a power to lose")
def test_root_is_told_why_it_cannot_write_another_users_files(jail):
    jail.host("mkdir -p ~/.local/bin; touch old; chown -R nobody ~ .; chmod 700 ~")
    result = jail.sh("touch new; echo x > old")
    assert ["run tooljail as their owner" in v["hint"] for v in result["violations"]] == [True, True]


@pytest.mark.skipif(IS_ROOT, reason="root's tool has no openat2")
def test_openat2_is_judged_as_it_resolves(jail, canary):
    jail.host(f"mkdir -p .{canary.parent}; touch .{canary}")
    source = f"""
import ctypes, struct, sys
how = struct.pack("QQQ", 0, 0, int(sys.argv[1]))
print(ctypes.CDLL(None).syscall(437, -100, b"{canary}", how, len(how)) >= 0)"""
    plain, beneath, in_root = (jail.run("python3", "-Sc", source, resolve) for resolve in (0, 0x08, 0x10))
    assert (plain.out, plain.refused) == ("False\n", [("filesystem", "read", str(canary))])
    assert (beneath.clean(), in_root.clean()) == ("False\n", "True\n")
