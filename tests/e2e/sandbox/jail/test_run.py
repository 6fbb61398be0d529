"""The command line, the exit statuses, the environment and the result."""

import json
import os
import re
import stat

import pytest
from harness import BIN, IS_ROOT


def test_the_result_has_every_field(jail):
    result = jail.sh("echo out; echo error >&2; exit 3")
    assert result.status == 3
    assert re.fullmatch("[0-9A-Z]{26}", result.pop("id"))
    assert re.fullmatch("[0-9a-f]{64}", result.pop("policy_sha256"))
    usage, enforcement = result.pop("usage"), result.pop("enforcement")
    assert list(usage) == ["wall_ms", "cpu_ms", "peak_memory_bytes", "net_sent_bytes", "net_received_bytes"]
    assert usage["wall_ms"] > 0 and usage["peak_memory_bytes"] > 0
    assert enforcement["landlock_abi"] >= 2 and enforcement["audit"] == "full"
    assert result == {
        "version": 1,
        "policy": "default",
        "outcome": "exited",
        "exit_code": 3,
        "signal": None,
        "limit": None,
        "error": None,
        "exit_status": 3,
        "stdout": {"text": "out\n", "bytes": 4, "truncated": False},
        "stderr": {"text": "error\n", "bytes": 6, "truncated": False},
        "violations": [],
        "violations_quiet": result["violations_quiet"],
        "violations_dropped": 0,
        "notices": [],
        "changes": None,
    }


def test_a_signal_and_the_same_exit_code_are_told_apart(jail):
    killed, exited = jail.sh("kill -ABRT $$"), jail.sh("exit 134")
    assert (killed.status, killed["outcome"], killed["signal"], killed["exit_code"]) == (134, "signaled", 6, None)
    assert (exited.status, exited["outcome"], exited["signal"], exited["exit_code"]) == (134, "exited", None, 134)


@pytest.mark.parametrize(("command", "status"), [("no-such-command", 127), ("./plain", 126), ("/usr", 126)])
def test_a_command_that_cannot_start(jail, command, status):
    (jail.work / "plain").write_text("true\n")
    result = jail.run(command)
    assert (result.status, result["outcome"], result["violations"]) == (status, "exec_failed", [])
    assert command in result["error"]
    assert command in jail.cli("run", "-q", "--", command).stderr


def test_a_command_on_a_part_of_path_that_is_not_granted_is_explained(jail):
    jail.host(f"printf '#!/bin/sh\\necho ran' > {jail.outside}/tool; chmod +x {jail.outside}/tool")
    jail.env["PATH"] += f":{jail.outside}"
    assert jail.run("tool").clean() == "ran\n"
    policy = "inherit: {path: false}"
    result = jail.run("tool", policy=policy)
    assert (result.status, result.refused) == (127, [("filesystem", "exec", f"{jail.outside}/tool")])
    assert jail.run("tool", options=["--read", jail.outside], policy=policy).clean() == "ran\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--jsn", "--json", "--", "touch", "ran"], "unknown option '--jsn'"),
        (["--rewind", "x", "--json", "--", "touch", "ran"], "unknown option '--rewind'"),
        (["--mem", "1G", "--json", "--", "touch", "ran"], "unknown option '--mem'"),
        (["--json", "--memory", "--", "touch", "ran"], "--memory needs a value"),
        (["--json", "--memory", "lots", "--", "touch", "ran"], "--memory"),
        (["--json", "--read", "absent", "--", "touch", "ran"], "absent: No such file"),
        (["--json", "--read", "/proc/1", "--", "touch", "ran"], "has its own /proc"),
        (["--json", "--read", "/dev/null", "--", "touch", "ran"], "filesystem.devices"),
        (["--json", "--write", "/", "--", "touch", "ran"], "only for reading"),
        (["--json", "-C", "absent", "--", "touch", "ran"], "absent: No such file or directory; make it first"),
        (["--json", "--cwd", "absent", "--", "touch", "ran"], "absent: No such file or directory; make it first"),
        (["--json", "-C", "/dev/null", "--", "touch", "ran"], "Not a directory; name a directory"),
        (["--json", "-C", "/", "--", "touch", "ran"], "cannot be /"),
        (["--json", "--cwd", "..", "--", "touch", "ran"], "not beneath the workdir"),
        (["--json", "--log", "absent/log", "--", "touch", "ran"], "--log"),
        (["--json"], "no command"),
    ],
)
def test_a_refusal_is_a_result_that_names_its_cause(jail, arguments, cause):
    done = jail.cli("run", *arguments)
    result = json.loads(done.stdout)
    assert (done.returncode, result["outcome"], done.stderr) == (125, "setup_failed", "")
    assert cause in result["error"]
    assert os.listdir(jail.work) == []


def test_help_version_and_unknown_commands(jail):
    assert "--allow-net" in jail.cli("run", "--help").stdout
    assert "run" in jail.cli("--help").stdout
    assert jail.cli("--version").stdout.startswith("tooljail 0.")
    assert jail.cli("jog").returncode == jail.cli().returncode == 125


def test_options_end_at_the_command(jail):
    assert jail.cli("run", "-q", "--timeout=1m", "echo", "--json", "-q").stdout == "--json -q\n"


def test_the_home_is_a_workdir_only_when_asked_for(jail):
    for directory in (jail.home, jail.base):
        refused = jail.sh("touch ran", cwd=directory)
        assert refused.status == 125 and "-C" in refused["error"]
    jail.sh("touch ran", options=["-C", jail.home]).clean()
    assert (jail.home / "ran").exists()


def test_the_tool_starts_in_cwd(jail):
    (jail.work / "sub").mkdir()
    assert jail.sh("pwd; touch ../top", options=["--cwd", "sub"]).clean() == f"{jail.work}/sub\n"
    assert (jail.work / "top").exists()


def test_the_environment_starts_empty(jail):
    jail.env.update(SECRET="canary", LC_TIME="C", WANTED="yes", PATH=f"{jail.outside}:.:/usr/bin:/bin")
    lines = jail.run("env", options=["--env", "WANTED", "--env", "GIVEN=a=b", "--env", "UNSET"]).clean()
    assert dict(line.split("=", 1) for line in lines.splitlines()) == {
        "HOME": str(jail.home),
        "USER": jail.run("whoami").clean().strip(),
        "TMPDIR": "/tmp",
        "PWD": str(jail.work),
        "PATH": jail.env["PATH"],
        "npm_config_update_notifier": "false",
        "NO_UPDATE_NOTIFIER": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "LANG": "C.UTF-8",
        "LC_TIME": "C",
        "WANTED": "yes",
        "GIVEN": "a=b",
    }


@pytest.mark.kernel
def test_the_callers_secrets_are_not_in_inits_environment(jail):
    jail.env["SECRET"] = "canary"
    script = "env; cat /proc/[0-9]*/environ"
    assert "canary" not in jail.sh(script).out
    assert "canary" in jail.sh(script, options=["--env", "SECRET"]).out


@pytest.mark.kernel
def test_the_tool_has_seven_namespaces_and_no_privileges(jail):
    kinds = ["user", "mnt", "pid", "net", "ipc", "uts", "cgroup"]
    inside = jail.run("readlink", *(f"/proc/self/ns/{kind}" for kind in kinds)).clean().split()
    assert len(inside) == 7 and not set(inside) & {os.readlink(f"/proc/self/ns/{kind}") for kind in kinds}
    status = dict(line.split(":", 1) for line in jail.run("cat", "/proc/self/status").clean().splitlines())
    assert {int(status[f"Cap{name}"], 16) for name in ("Inh", "Prm", "Eff", "Bnd", "Amb")} == {0}
    assert (int(status["NoNewPrivs"]), int(status["Seccomp"]), int(status["SigIgn"], 16)) == (1, 2, 0)
    assert int(status["Uid"].split()[0]) == (1000 if IS_ROOT else os.geteuid())


def test_the_executables_carry_no_privilege():
    for name in ("tooljail", "tooljail-gateway", "tooljail-init"):
        assert not (BIN / name).stat().st_mode & (stat.S_ISUID | stat.S_ISGID)
        assert "security.capability" not in os.listxattr(BIN / name)


def test_result_file_passes_the_output_through(jail):
    done = jail.cli("run", "--result", "result.json", "--", "sh", "-c", "echo a; echo forged > result.json")
    result = json.loads((jail.work / "result.json").read_text())
    assert done.stdout == result["stdout"]["text"] == "a\n"
    assert [v["target"] for v in result["violations"]] == [f"{jail.work}/result.json"]


def test_a_refusal_reaches_the_result_file(jail):
    done = jail.cli("run", "-p", "nonesuch", "--result", "result.json", "--", "true")
    assert done.returncode == 125 and "nonesuch" in done.stderr
    assert json.loads((jail.work / "result.json").read_text())["outcome"] == "setup_failed"


@pytest.mark.parametrize("option", ["--result", "--log"])
@pytest.mark.parametrize(
    "trap",
    [
        "ln -s {outside}/canary out/record",
        "rmdir out; ln -s {outside} out",
        "mkfifo out/record",
        "touch alias; ln alias out/record",
    ],
)
def test_a_record_is_not_written_through_what_a_call_left(jail, option, trap):
    (jail.outside / "canary").write_text("canary")
    jail.sh("mkdir out; " + trap.format(outside=jail.outside)).clean()
    result = jail.run("true", options=[option, "out/record"])
    assert result.status == 125 and "a jail could have made" in result["error"]
    assert [(file.name, file.read_text()) for file in jail.outside.iterdir()] == [("canary", "canary")]


@pytest.mark.parametrize("option", ["--result", "--log"])
def test_a_record_that_cannot_be_written_fails_the_call(jail, option):
    done = jail.cli("run", option, "/dev/full", "--", "true")
    assert done.returncode == 125 and "No space left" in done.stderr


def test_a_record_can_share_a_file_with_the_output(jail):
    jail.host(f"echo old > ../out; {jail.program} run --result /dev/stdout -- echo new >> ../out")
    old, new, result = (jail.base / "out").read_text().splitlines()
    assert (old, new, json.loads(result)["exit_code"]) == ("old", "new", 0)


def test_a_current_directory_that_is_gone_leaves_no_stale_result(jail):
    record = jail.outside / "result"
    record.write_text("stale")
    jail.host(f"mkdir gone; cd gone; rmdir ../gone; ! {jail.program} run --result {record} -- true")
    assert "current directory" in json.loads(record.read_text())["error"]
