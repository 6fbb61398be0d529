"""What the tool gets of the caller's toolchains, settings, caches and variables, and what it does not."""

import json
import os

import pytest
from homes import installation, on_path, program, put, said, silent
from serving import sh

NPMRC = "ignore-scripts=true\n//registry.test/:_authToken=HUSH\n"


@pytest.mark.parametrize("marker", ["pyvenv.cfg", "conda-meta/history", "lib/node_modules/x", None])
@pytest.mark.parametrize("policy", ["default", "untrusted"])
def test_an_installation_on_path_is_whole(jail, marker, policy):
    on_path(jail, installation(jail.home / "envs/a", "python3", marker).parent)
    assert silent(jail.run("python3", options=["-p", policy])) == "installed\n"


def test_a_link_on_path_brings_its_installation(jail):
    (jail.home / "bin").mkdir()
    (jail.home / "bin/tool").symlink_to(installation(jail.outside / "app"))
    (jail.home / "via").symlink_to("bin")
    on_path(jail, jail.home / "via")
    assert silent(jail.run("tool")) == "installed\n"


@pytest.mark.parametrize("other", [".git/HEAD", "notes.txt"])
def test_the_project_around_a_directory_of_path_stays_out(jail, other):
    on_path(jail, installation(jail.home / "other", marker=None).parent)
    put(jail.home / "other" / other)
    assert jail.run("tool").refused == [("filesystem", "read", f"{jail.home}/other/lib/data")]


@pytest.mark.parametrize("place", ["", "Downloads"])
def test_a_shared_directory_stays_out_and_a_command_that_differs_for_it_is_said(jail, place):
    shadow = program(jail.home / place / "id", "echo mine")
    on_path(jail, shadow.parent)
    result = jail.sh("id")
    (message,) = said(result, "not_visible")
    assert result.out.startswith("uid=") and message.endswith(f"--read {shadow}")
    assert silent(jail.run("sh", "-c", "id", options=["--read", shadow])) == "mine\n"


def test_a_projects_packages_on_path_come_without_the_project(jail):
    modules = jail.home / "other/node_modules"
    put(modules / "needed/data", "installed\n")
    private = put(modules.parent / "private")
    put(modules.parent / ".git/HEAD")
    program(modules / "tool/bin/tool", f"cat {modules}/needed/data")
    (modules / ".bin").mkdir()
    (modules / ".bin/tool").symlink_to("../tool/bin/tool")
    on_path(jail, modules / ".bin")
    assert silent(jail.run("tool")) == "installed\n"
    assert jail.run("cat", private).refused == [("filesystem", "read", str(private))]


def test_a_relative_entry_of_path_works(jail):
    program(jail.work / "node_modules/.bin/tool", "echo local")
    on_path(jail, "node_modules/.bin")
    assert silent(jail.run("tool")) == "local\n"


@pytest.mark.parametrize("mode", ["write", "read", "scratch"])
def test_a_link_that_a_jail_left_on_path_opens_nothing(jail, mode):
    private = installation(jail.outside / "private")
    jail.sh(f"mkdir bin; ln -s {private} bin/tool; ln -s {private.parent} more").clean()
    on_path(jail, jail.work / "bin", jail.work / "more")
    assert jail.run("cat", private, options=["--mode", mode]).refused == [("filesystem", "read", str(private))]


def test_a_variable_that_names_a_path_brings_it(jail):
    put(jail.outside / "modules/mine.py", "print('imported')")
    jail.env["PYTHONPATH"] = str(jail.outside / "modules")
    assert silent(jail.python("import mine")) == "imported\n"


@pytest.mark.parametrize("options", [[], ["--read", "~"], ["--home", "../kept"]])
@pytest.mark.parametrize("linked", [False, True])
def test_settings_come_without_their_credentials(jail, options, linked):
    real = put(jail.home / ("dotfiles/npmrc" if linked else ".npmrc"), NPMRC)
    if linked:
        (jail.home / ".npmrc").symlink_to(real)
    assert jail.sh("cat ~/.npmrc; ! grep -Rs HUSH ~", options=options).clean() == "ignore-scripts=true\n"


@pytest.mark.parametrize(
    ("name", "harmless", "secret"),
    [
        (".nvm/versions/node/v20/etc/npmrc", "fund=false\n", "//r.test/:_authToken=HUSH\n"),
        (".nvm/versions/node/v20/etc/npmrc", "fund=false\n", "; //r.test/:_authToken=HUSH\n"),
        (".virtualenvs/site/bin/postactivate", "export DEBUG=1\n", "export SECRET_KEY=HUSH\n"),
        ("miniconda3/.condarc", "channels:\n", "  - https://me:HUSH@c.test/\n"),
        ("miniforge3/envs/a/etc/conda/activate.d/env_vars.sh", "export A=1\n", "export API_KEY=HUSH\n"),
        (".conda/envs/a/conda-meta/state", "", '{"env_vars": {"A": "HUSH"}}'),
        (".local/share/pipx/venvs/a/pipx_metadata.json", "", '{"pip_args": ["-i", "https://me:HUSH@i.test/"]}'),
        (".sdkman/candidates/maven/3/conf/settings.xml", "<a></a>", "<!-- <password>HUSH</password> -->"),
        (".bundle/config", 'BUNDLE_BUILD__PG: "-x"\nBUNDLE_JOBS: "4"\n', 'BUNDLE_MINE__PKG__TEST: "me:HUSH"\n'),
        (".local/share/gem/credentials", "", ":rubygems_api_key: HUSH\n"),
        (".cache/ms-playwright/mcp-chrome/Default/Cookies", "", "HUSH"),
    ],
)
def test_a_credential_saved_beside_a_toolchain_is_not_readable(jail, name, harmless, secret):
    shown = jail.run("cat", put(jail.home / name, harmless + secret)).out
    assert shown.startswith(harmless) and "HUSH" not in shown


def test_what_bash_reads_at_its_start_comes_without_its_credentials(jail):
    jail.env["BASH_ENV"] = str(put(jail.outside / "start", "export MODE=mine\nexport API_TOKEN=HUSH\n"))
    result = jail.run("bash", "-c", "printenv MODE; env | cat - $BASH_ENV")
    assert result.clean().startswith("mine\n") and "HUSH" not in result.out


def test_a_file_that_only_sounds_like_credentials_is_whole(jail):
    texts = {".jq": "def pairs:\n  {key: .a, value: .b}\n;\n", ".tool-versions": "git-secrets 1.3.0\n"}
    for name, text in texts.items():
        assert silent(jail.run("cat", put(jail.home / name, text))) == text


def test_a_default_setting_gives_way_to_the_file_and_follows_a_variable(jail):
    script = "cat ~/.config/pnpm/rc"
    assert silent(jail.sh(script)) == f"store-dir={jail.home}/.local/share/pnpm/store\n"
    jail.env["PNPM_HOME"] = str(jail.outside)
    assert silent(jail.sh(script)) == f"store-dir={jail.outside}/store\n"
    put(jail.home / ".config/pnpm/rc", "store-dir=/mine\n")
    assert silent(jail.sh(script)) == "store-dir=/mine\n"


def test_a_row_can_keep_only_known_keys_or_the_whole_file(jail):
    put(jail.home / ".curlrc", "-sS\n-u me:HUSH\nuser = me:HUSH\n-H 'X-Own: HUSH'\nmax-time = 5\n")
    put(jail.home / ".ignore", "*.key\nsecrets\n")
    assert silent(jail.sh("cat ~/.curlrc ~/.ignore")) == "-sS\nmax-time = 5\n*.key\nsecrets\n"


def test_a_version_file_above_the_workdir_comes_unless_it_is_a_link(jail):
    put(jail.base / ".nvmrc", "20\n")
    (jail.base / ".ruby-version").symlink_to(put(jail.outside / "private", "HUSH\n"))
    assert jail.sh("cat ../.nvmrc ../.ruby-version").out == "20\n"


def test_hide_remove_and_untrusted_keep_a_copy_out(jail):
    put(jail.home / ".config/pip/pip.conf", "[global]\n")
    script = "test -e ~/.config/pip/pip.conf"
    assert jail.sh(script).status == 0
    for policy in ("filesystem: {hide: ~/.config/pip}", "inherit: {settings: {replace: []}}", "extends: untrusted"):
        assert jail.sh(script, policy=policy).status == 1


def test_a_grant_of_the_file_itself_gives_the_real_one(jail):
    path = put(jail.home / ".config/pip/pip.conf", "password = HUSH\n")
    assert jail.run("cat", path, options=["--read", path]).clean() == "password = HUSH\n"


def test_what_a_setting_names_comes_too_unless_a_jail_could_have_written_it(jail):
    authority, cached = put(jail.outside / "ca.pem", "ca\n"), put(jail.outside / "store/x", "cached\n")
    put(jail.home / ".npmrc", f"cafile={authority}\ncache = '{cached.parent}'\n")
    assert jail.sh(f"cat {authority} {cached}; echo new > {cached}").clean() == "ca\ncached\n"
    assert cached.read_text() == "cached\n"
    (jail.home / ".npmrc").rename(jail.work / "npmrc")
    (jail.home / ".npmrc").symlink_to(jail.work / "npmrc")
    assert jail.sh(f"cat {authority} {cached}").out == ""


@pytest.mark.parametrize("text", ["<settings><password>HUSH", "<\0s\0"])
def test_settings_that_cannot_be_filtered_are_left_out_aloud(jail, text):
    put(jail.home / ".m2/settings.xml", text)
    result = jail.sh("cat ~/.m2/settings.xml")
    assert result.out == "" and "settings.xml are left out" in said(result, "not_visible")[0]


@pytest.mark.kernel
@pytest.mark.parametrize("moved", [False, True])
def test_a_cache_is_warm_and_writable_and_the_hosts_stays_as_it_is(jail, moved):
    top = jail.outside / "cargo" if moved else jail.home / ".cargo"
    jail.env |= {"CARGO_HOME": str(top)} if moved else {}
    crate = put(top / "registry/cache/a.crate", "warm\n")
    put(top / "config.toml", "[net]\ntoken = 'HUSH'\n")
    put(top / "credentials.toml", "HUSH")
    script = 'cd "${CARGO_HOME-$HOME/.cargo}"; : > .package-cache; cat config.toml; cd registry/cache'
    script += "; echo more >> a.crate; mv a.crate b; cat b; test ! -e ../../credentials.toml"
    assert jail.run("sh", "-ec", script).clean() == "[net]\nwarm\nmore\n"
    assert (crate.read_text(), list(crate.parent.iterdir())) == ("warm\n", [crate])


@pytest.mark.parametrize("grant", ["~/.cache/pip", "~/.cache"])
def test_a_write_grant_beats_an_overlay(jail, grant):
    path = put(jail.home / ".cache/pip/x")
    jail.sh(f"echo real > {path}", options=["--write", grant]).clean()
    assert path.read_text() == "real\n"


def test_write_if_present_skips_what_is_missing(jail):
    policy = f"filesystem: {{write_if_present: [{jail.outside}/no, '{jail.outside}/a*']}}"
    path = put(jail.outside / "a1/x")
    assert silent(jail.sh(f"echo real > {path}", policy=policy)) == "" and path.read_text() == "real\n"


def test_variables_come_without_their_credentials(jail):
    jail.env |= {"NODE_ENV": "test", "PIP_INDEX_URL": "https://me:HUSH@index.test/", "NODE_AUTH_TOKEN": "HUSH"}
    jail.env |= {"MAVEN_OPTS": "-Dpassword=HUSH", "npm_config__auth": "HUSH", "OTHER": "HUSH"}
    shown = silent(jail.run("env"))
    assert "HUSH" not in shown and {"NODE_ENV=test", "PIP_INDEX_URL=https://index.test/"} <= set(shown.split())
    assert said(jail.sh('echo "${OTHER-}"'), "not_visible")[0].endswith("--env OTHER")
    assert silent(jail.sh("OTHER=1; echo $OTHER $OTHERS")) == "1\n"


@pytest.mark.parametrize(
    ("name", "text", "command"),
    [
        ("run", 'MODE=${MODE:-plain}; echo "$MODE"', "sh -e run"),
        ("run", "#!/bin/sh\necho ${MODE-plain}", "X=1 ./run"),
        ("run.py", "import os; print(os.environ.get('MODE', 'plain'))", "true && python3 run.py"),
        ("Makefile", "MODE ?= plain\nall: ; @echo $(MODE)", "make"),
    ],
)
def test_a_variable_that_a_script_reads_is_said(jail, name, text, command):
    put(jail.work / name, text, 0o755)
    assert silent(jail.sh(command)) == "plain\n"
    jail.env["MODE"] = "mine"
    assert said(jail.sh(command), "not_visible")[0].endswith("--env MODE")
    assert silent(jail.sh(command, options=["--env", "MODE"])) == "mine\n"
    assert silent(jail.run("cat", name)) == text


def test_the_hosts_name_stays_out_aloud_unless_the_policy_inherits_it(jail):
    name = os.uname().nodename
    script = "hostname; getent ahostsv4 $(hostname) | head -n 1 | cut -d ' ' -f 1"
    result = jail.sh(script)
    policy = said(result, "not_visible")[0].split("put in a policy: ")[1]
    assert result.out == "tooljail\n127.0.0.1\n"
    assert silent(jail.sh(script, policy=policy)) == f"{name}\n127.0.0.1\n"
    hosts = jail.run("cat", "/etc/hosts", options=["--allow-net", f"{name}:8000"], policy=policy)
    assert name not in hosts.clean().split()


def test_a_script_that_asks_for_the_hosts_name_is_told(jail):
    put(jail.work / "report.py", "import socket\nprint(socket.gethostname())\n")
    for result in (jail.python("import report"), jail.run("bash", "-c", "echo $HOSTNAME")):
        (message,) = said(result, "not_visible")
        assert result.out == "tooljail\n" and "hostname: true" in message


def test_a_variable_that_an_imported_module_reads_is_said(jail):
    put(jail.work / "settings.py", "import os\nfor name in ['MODE']:\n    print(os.environ.get(name))\n")
    jail.env |= {"MODE": "mine", "UNUSED": "x"}
    for _ in ("compiled", "cached"):
        (message,) = said(jail.python("import settings"), "not_visible")
        assert message.endswith("--env MODE")
    assert silent(jail.python("import settings", options=["--env", "MODE"])) == "mine\n"
    assert silent(jail.run("grep", "-c", "MODE", "settings.py")) == "1\n"


def test_a_package_manager_is_told_of_a_linked_package_that_it_cannot_reach(jail):
    parts = put(jail.outside / "parts/package.json", '{"name": "@ada/parts", "version": "0.1.0"}').parent
    put(jail.work / "package.json", json.dumps({"dependencies": {"@ada/parts": f"file:{parts}"}}))
    (jail.work / "node_modules/@ada").mkdir(parents=True)
    (jail.work / "node_modules/@ada/parts").symlink_to(parts)
    messages = said(jail.sh("npm ls || true"), "not_visible")
    assert any(
        message.startswith("node_modules links to") and message.endswith(f"--read {parts}") for message in messages
    )
    assert "@ada/parts@0.1.0" in silent(jail.run("npm", "ls", options=["--read", parts]))


def test_an_option_in_a_variable_brings_its_code_and_no_credential(jail):
    code, key = put(jail.outside / "preload.js", "code\n"), put(jail.outside / "id", "HUSH")
    jail.env["NODE_OPTIONS"] = f"--require {code} --token HUSH -Dpassword=HUSH --env-file={key}"
    jail.env["PYTHONPATH"] = "/a/keys:/b"
    out = jail.sh(f"echo $NODE_OPTIONS $PYTHONPATH; cat {code} {key}").out
    assert out == f"--require {code} --env-file={key} /a/keys:/b\ncode\n"


@pytest.mark.parametrize(
    ("settings", "text", "record"),
    [
        (".npmrc", "registry=URL\n", ".npm/_cacache/index-v5/00/entry"),
        (".m2/settings.xml", "<settings><url>URL</url></settings>\n", ".m2/repository/a/a.pom.lastUpdated"),
        (".condarc", "channels: [URL]\n", "miniforge3/pkgs/urls.txt"),
    ],
)
def test_a_cache_that_records_a_url_with_a_password_starts_empty(jail, settings, text, record):
    record = put(jail.home / record, "recorded")
    put(jail.home / settings, text.replace("URL", "https://registry.test/"))
    assert silent(jail.run("cat", record)) == "recorded"
    put(jail.home / settings, text.replace("URL", "https://me:HUSH@registry.test/"))
    result = jail.run("cat", record)
    assert result.out == "" and any("starts empty" in message for message in said(result, "not_visible"))
    assert silent(jail.run("true")) == "" and record.read_text() == "recorded"


@pytest.mark.parametrize("policy", ["extends: default", "extends: untrusted", "inherit: {settings: {replace: []}}"])
def test_a_toolchain_that_is_not_on_path_has_no_credential_under_any_policy(jail, policy):
    files = [
        put(jail.home / ".nvm/versions/node/v20/etc/npmrc", NPMRC),
        put(jail.home / "miniforge3/envs/a/conda-meta/history", "# cmd: conda install -c https://me:HUSH@c.test\n+x\n"),
    ]
    assert jail.run("cat", *files, policy=policy).out == "ignore-scripts=true\n+x\n"


def test_a_password_with_a_quote_in_it_stays_out(jail):
    put(jail.home / ".npmrc", "fund=false\nregistry=https://me:it's-HUSH@registry.test/\n")
    put(jail.home / ".pylintrc", "url=https://me:HUSH@lint.test/\n")
    assert jail.sh("cat ~/.npmrc ~/.pylintrc").out == "fund=false\nurl=https://lint.test/\n"


def test_no_input_is_no_pipe(jail, service):
    script = "stat -Lc %F /dev/stdin"
    client = service.start()
    assert silent(jail.sh(script)) == client.run(**sh(script)).out == "character special file\n"
    assert silent(jail.sh(script, input="")) == client.run(**sh(script, stdin="x")).out == "fifo\n"
    assert jail.sh("chmod 666 /dev/stdin").status == 1


def test_call_brings_its_installation_and_settings_and_stores_no_credential(jail, service):
    service.start()
    on_path(jail, installation(jail.outside / "venv").parent)
    jail.env |= {"NODE_ENV": "test", "NODE_AUTH_TOKEN": "HUSH"}
    arguments = ["call", "--socket", service.socket, "--json", "--key", "k", "--", "sh", "-c"]
    first = json.loads(jail.cli(*arguments, "tool; echo $NODE_ENV $NODE_AUTH_TOKEN").stdout)
    assert first["stdout"]["text"] == "installed\ntest\n"
    assert said(first, "not_visible")[0].endswith("--env NODE_AUTH_TOKEN")
    jail.env["NODE_ENV"] = "other"
    assert json.loads(jail.cli(*arguments, "tool; echo $NODE_ENV $NODE_AUTH_TOKEN").stdout)["id"] == first["id"]
    assert "HUSH" not in jail.cli("log", "--json", "--state", service.state).stdout


@pytest.mark.parametrize("variable", ["PATH", "PYTHONPATH", "CARGO_HOME"])
def test_a_client_cannot_open_a_directory_by_naming_it(jail, service, variable):
    private = put(jail.outside / "registry/private", "HUSH")
    names = f"{private.parent}:{jail.outside}:{private}:/usr/bin"
    result = service.start().run(**sh(f"cat {private}", caller_env={variable: names}))
    assert result.refused == [("filesystem", "read", str(private))]


def test_an_operator_can_keep_a_clients_installations_out(jail, service):
    service.policy("inherit: {path: false}")
    path = f"{installation(jail.outside / 'venv').parent}:/usr/bin"
    result = service.start().run(**sh("tool", caller_env={"PATH": path}))
    assert result["exit_code"] == 127 and "tool is not found in the jail" in said(result, "not_visible")[0]
