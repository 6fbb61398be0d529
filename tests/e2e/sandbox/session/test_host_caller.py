"""Each call of a session gets the environment and the notices that a fresh call would."""

from homes import installation, on_path, put, said, silent
from repositories import REPOSITORY, configure
from sessions import LEAVE_SLEEP


def test_the_environment_is_that_of_a_fresh_call(jail, session):
    silent(session.run("true"))
    tool = installation(jail.work / ".venv")
    on_path(jail, tool.parent)
    (jail.work / "src").mkdir()
    jail.env |= {"VIRTUAL_ENV": str(jail.work / ".venv"), "LANG": "C", "API_TOKEN": "secret"}
    options = ["--cwd", "src", "--env", "ONCE=1"]
    shown = sorted(silent(session.run("env", options=options)).splitlines())
    assert shown == sorted(silent(jail.run("env", options=options)).splitlines())
    assert {"ONCE=1", "LANG=C", f"PWD={jail.work}/src"} <= set(shown)
    assert silent(session.sh("tool; env | grep -c ONCE; true")) == "installed\n0\n"


def test_a_dropped_variable_is_said_to_each_call_that_uses_it(jail, session):
    put(jail.work / "deploy.sh", "echo $API_TOKEN\n")
    silent(session.sh("sh deploy.sh"))
    jail.env["API_TOKEN"] = "secret"
    for script in ("sh deploy.sh", "echo $API_TOKEN"):
        result = session.sh(script)
        assert result.out == "\n" and result["notices"] == jail.sh(script)["notices"] != []
    silent(session.run("true"))


def test_a_toolchain_that_the_session_lacks_is_said(jail, session):
    silent(session.run("true"))
    venv = jail.outside / "venv"
    on_path(jail, installation(venv, name="date").parent)
    assert any(
        f"names {venv}, but the session began" in message for message in said(session.run("true"), "not_visible")
    )
    result = session.run("date")
    assert result.clean() != "installed\n"
    assert ["date is another program" in message for message in said(result, "not_visible")] == [True]
    session.stop()
    assert silent(session.run("date")) == "installed\n"


def test_the_plans_notices_come_once_and_gits_with_each_call_of_git(jail, session):
    configure(jail, "")
    jail.host(f"{REPOSITORY}; echo KEY=1 > .env")
    put(jail.home / ".npmrc", "a\0b")
    put(jail.work / "status", "#!/bin/sh\nexec git status --short\n", 0o755)
    assert "NUL byte" in said(session.run("true"), "not_visible")[0]
    for _ in range(2):
        (message,) = said(session.run("./status"), "not_visible")
        assert ".env is hidden, so git takes it for ignored" in message
        silent(session.sh("touch other; rm other"))


def test_stopping_an_earlier_calls_process_is_ordinary_work(session):
    silent(session.sh(LEAVE_SLEEP))
    silent(session.run("pkill", "sleep"))
    assert "only the processes of this session" in said(session.run("pkill", "dockerd"), "not_visible")[0]


def test_a_variable_that_comes_to_name_a_credential_in_sight(jail, session):
    put(jail.work / "cargo/config.toml", "open\n")
    silent(session.run("true"))
    jail.env["CARGO_HOME"] = str(jail.work / "cargo")
    assert session.sh("cat cargo/config.toml").clean() == "open\n"
    put(jail.work / "cargo/credentials.toml", "token\n")
    result = session.sh("cat cargo/*")
    assert result.status == 125 and f"CARGO_HOME leads to {jail.work}/cargo/credentials.toml" in result["error"]
    session.stop()
    assert session.sh("cat cargo/*").out == "open\n"
