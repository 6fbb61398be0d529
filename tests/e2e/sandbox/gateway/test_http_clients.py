"""Real clients, unchanged, against nginx and git http-backend, through the gateway's TLS."""

import importlib.util
import json
import zipfile

import pytest
from installed import need
from web import rules_of

JAVA = """
import java.net.URI;
import java.net.http.*;
class Get {
    public static void main(String[] urls) throws Exception {
        for (String url : urls) System.out.print(HttpClient.newHttpClient()
            .send(HttpRequest.newBuilder(URI.create(url)).build(), HttpResponse.BodyHandlers.ofString()).body());
    }
}
"""
PYTHON = "import sys, {}\nfor url in sys.argv[1:]: print({}, end='')"
NODE = "(async () => { for (const u of process.argv.slice(1)) process.stdout.write(await (await fetch(u)).text()) })()"
CLIENTS = {
    "curl": ["curl", "-qsS", "--compressed"],
    "urllib": ["python3", "-c", PYTHON.format("urllib.request", "urllib.request.urlopen(url).read().decode()")],
    "requests": ["/usr/bin/python3", "-c", PYTHON.format("requests", "requests.get(url).text")],
    "node": ["node", "-e", NODE],
    "java": ["java", "-XX:TieredStopAtLevel=1", "Get.java"],
}
HOSTS = ("a.test", "other.test")
IDENTITY = "-c user.name=A -c user.email=a@a.test"


@pytest.fixture
def both_ways(jail, nginx):
    """A policy under which a.test shows the call's CA, and other.test its own, which is one of the system's."""
    jail.env["SSL_CERT_FILE"] = nginx.pki.ca
    return nginx.policy({"host": "a.test", "methods": "GET"}, ca_file=None)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_trusts_the_calls_ca_and_the_systems_roots(jail, both_ways, client):
    need(jail, CLIENTS[client][0])
    if client == "requests" and not importlib.util.find_spec("requests"):
        pytest.skip("requests is not installed")
    (jail.outside / "hello").write_text("hello\n")
    (jail.work / "Get.java").write_text(JAVA)
    result = jail.run(*CLIENTS[client], *(f"https://{host}/hello" for host in HOSTS), policy=both_ways)
    assert result.clean() == "hello\nhello\n"


def test_fetch_lets_git_clone_but_not_push(jail, nginx):
    repository = jail.outside / "r.git"
    jail.host(f"git init -q s; git -C s {IDENTITY} commit -qm one --allow-empty; git clone -q --bare s {repository}")
    commit = f"git clone -q https://a.test/git/r.git && git -C r {IDENTITY} commit -qm two --allow-empty"
    policy = nginx.policy(allow=None, top={"extends": "fetch"})
    jail.sh(commit, policy=policy).clean()
    pushed = jail.run("git", "-C", "r", "push", policy=policy)
    assert pushed.status != 0 and rules_of(pushed) == [
        ("network.http", "POST https://a.test/git/r.git/git-receive-pack")
    ]
    assert jail.host(f"git -C {repository} log --format=%s") == "one\n"
    jail.run("git", "-C", "r", "push", policy=nginx.policy()).clean()
    assert jail.host(f"git -C {repository} log --format=%s") == "two\none\n"


def test_pip_installs(jail, both_ways):
    if not importlib.util.find_spec("pip"):
        pytest.skip("pip is not installed")
    for name, host in zip(("one", "two"), HOSTS, strict=True):
        wheel, index = f"{name}-1-py3-none-any.whl", jail.outside / "simple" / name
        index.mkdir(parents=True)
        (index / "index.html").write_text(f'<!DOCTYPE html><a href="https://{host}/{wheel}">{wheel}</a>')
        with zipfile.ZipFile(jail.outside / wheel, "w") as archive:
            archive.writestr(f"{name}.py", "")
            archive.writestr(f"{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
            archive.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            archive.writestr(f"{name}-1.dist-info/RECORD", "")
    pip = "/usr/bin/python3 -m pip --disable-pip-version-check install -t lib -i https://a.test/simple one two"
    result = jail.sh(pip, policy=both_ways)
    assert result.status == 0 and not [item for item in result.refused if item[0] == "network"], result
    assert sorted(path.name for path in jail.work.glob("lib/*.py")) == ["one.py", "two.py"]


def test_npm_installs_a_scoped_package(jail, nginx, both_ways):
    need(jail, "npm")
    package = {"name": "@scope/one", "version": "1.0.0"}
    jail.host(f"mkdir package; echo '{json.dumps(package)}' > package/package.json")
    jail.host(f"tar czf {jail.outside}/one.tgz package; mkdir {jail.outside}/@scope; echo {{}} > package.json")
    versions = {"1.0.0": {**package, "dist": {"tarball": "https://other.test/one.tgz"}}}
    (jail.outside / "@scope/one").write_text(json.dumps({"versions": versions, "dist-tags": {"latest": "1.0.0"}}))
    policy = nginx.policy({"host": "a.test", "methods": "GET", "paths": "/@scope/*"}, ca_file=None)
    jail.sh(
        "npm i --fetch-retries 0 --no-audit --no-update-notifier --registry https://a.test @scope/one", policy=policy
    ).clean()
    assert json.loads((jail.work / "node_modules/@scope/one/package.json").read_text()) == package


def test_cargo_resolves_from_a_registry(jail, both_ways):
    need(jail, "cargo")
    (jail.outside / "3/o").mkdir(parents=True)
    (jail.outside / "config.json").write_text('{"dl": "https://a.test/dl"}')
    entry = {"name": "one", "vers": "1.2.3", "deps": [], "cksum": "0" * 64, "features": {}}
    (jail.outside / "3/o/one").write_text(json.dumps(entry))
    for host in HOSTS:
        manifest = '[package]\nname = "x"\nversion = "0.1.0"\n[lib]\npath = "x.rs"\n[dependencies]\n'
        (jail.work / "Cargo.toml").write_text(manifest + 'one = {version = "1", registry = "r"}\n')
        result = jail.sh(f"CARGO_REGISTRIES_R_INDEX=sparse+https://{host}/ cargo generate-lockfile", policy=both_ways)
        if "sparse" in result.err and "-Z" in result.err:
            pytest.skip("this cargo has no sparse registries")
        assert result.status == 0 and f"https://{host}/" in (jail.work / "Cargo.lock").read_text(), result
