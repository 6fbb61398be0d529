"""Everyday tools do under `default` what they do outside, with no violation."""

import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from real_work import GIT, JOBS, Job

# What years of use leave in a home. Every file is harmless to the tools that read it.
DOTFILES = {
    **dict.fromkeys(
        """.bashrc .bash_profile .bash_logout .bash_history .profile .inputrc .curlrc .gdbinit .gitignore
        .config/gdb/gdbinit .config/git/config .config/git/ignore .config/git/attributes .config/go/env
        .config/pip/pip.conf .pip/pip.conf .python_history .node_repl_history""".split(),
        "",
    ),
    ".gitconfig": "[user]\nname = Ada\nemail = ada@example.test\n",
    ".npmrc": "//registry.test/:_authToken=stand-in\n",
    ".netrc": "machine other.test login ada password stand-in\n",
    ".ssh/id_ed25519": "stand-in\n",
}


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def snapshot(directory):
    return {path: (path.lstat().st_size, path.lstat().st_ctime_ns) for path in [directory, *directory.rglob("*")]}


def lay_out(jail, job):
    shutil.rmtree(jail.work)
    jail.work.mkdir()
    write_files(jail.work, job.files)
    jail.host(job.before)


def output_in_jail(jail, job, options):
    lay_out(jail, job)
    jail.env["XDG_STATE_HOME"] = str(jail.base / "state")  # It notes there which repositories a jail has made.
    home = snapshot(jail.home)
    result = jail.run("sh", "-ec", job.script, options=options)
    result.clean()
    assert snapshot(jail.home) == home
    return result.out, result.err


def check(jail, job, options=()):
    """Runs JOB jailed with an empty home; outside, which leaves its caches in the home; and jailed again."""
    for program in job.needs.split():
        if not shutil.which(program, path=jail.env["PATH"]):
            pytest.skip(f"{program} is not installed; tools/setup test installs it")
    with_empty_home = output_in_jail(jail, job, options)

    write_files(jail.home, DOTFILES)
    lay_out(jail, job)
    outside = subprocess.run(
        ["sh", "-ec", job.script], cwd=jail.work, env=jail.env, input="", capture_output=True, text=True, check=False
    )
    assert outside.returncode == 0 and job.prints in outside.stdout, outside

    assert with_empty_home == (outside.stdout, outside.stderr)
    assert output_in_jail(jail, job, options) == (outside.stdout, outside.stderr)


@pytest.mark.heavy
@pytest.mark.parametrize("name", JOBS)
def test_job(jail, name):
    check(jail, JOBS[name])


@pytest.fixture
def site(jail):
    """HOST:PORT of a server for the files in the directory outside."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=jail.outside)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_curl(jail, site):
    (jail.outside / "page").write_text("served\n")
    check(jail, Job("curl", f"curl -sSf {site}/page", "served"), ["--allow-net", site])


def test_git_over_http(jail, site):
    jail.host(GIT + "git init -q; git commit -q --allow-empty -m served; git update-server-info", cwd=jail.outside)
    script = f"git clone -q http://{site}/.git copy; git -C copy log --format=%s"
    check(jail, Job("git", script, "served"), ["--allow-net", site])


@pytest.mark.parametrize("name", [".netrc", ".bashrc", ".bash_history"])
def test_a_file_that_may_hold_a_secret_is_quiet_only_for_its_own_program(jail, name):
    write_files(jail.home, DOTFILES)
    assert jail.run("cat", jail.home / name).refused == [("filesystem", "read", str(jail.home / name))]


def test_a_quiet_probe_is_still_refused(jail):
    write_files(jail.home, {".bash_profile": "echo the profile ran\n"})
    assert jail.host("bash -l -c true") == "the profile ran\n"
    result = jail.run("bash", "-l", "-c", "true")
    assert result.clean() == ""
    assert result["violations_quiet"] > 0


def test_the_systems_profile_is_blamed_only_for_a_missing_command(jail):
    assert jail.run("bash", "-lc", "false")["notices"] == []
    assert [notice["paths"] for notice in jail.run("bash", "-lc", "absent")["notices"]] == [["/etc/profile"]]


def test_a_directory_can_be_made_in_the_home_from_its_deepest_name(jail):
    cache = jail.home / "cache/of/a/tool"
    cache.mkdir(parents=True)
    jail.python(f"import pathlib; pathlib.Path('{cache}').mkdir(parents=True)").clean()
    # A tool that counts on the directory fails, and the log says why.
    assert jail.sh(f"echo > {cache}/file").refused == [("filesystem", "write", f"{cache}/file")]
    assert jail.run("mkdir", jail.outside / "new").refused == [("filesystem", "write", str(jail.outside / "new"))]


def test_git_ignores_what_the_caller_always_ignores(jail):
    write_files(jail.home, {".config/git/ignore": "*.private\n"})
    assert jail.sh("git init -q; touch a.private b; git status --porcelain").clean() == "?? b\n"
