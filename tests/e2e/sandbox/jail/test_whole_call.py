"""One call that meets every part: a build, an allowed server, a limit, a hidden key and a refused name."""

import pytest


@pytest.mark.parametrize("has_key", [True, False])
def test_a_build_with_one_server_and_two_violations(jail, serve, has_key):
    server = serve("127.0.0.1", 8000)
    (jail.work / "hello.c").write_text("int main(void) { return 0; }\n")
    (jail.work / "Makefile").write_text("hello: hello.c\n\t@cc -o $@ $<\n")
    if has_key:
        jail.host("mkdir ~/.ssh; echo canary > ~/.ssh/id_ed25519")
    script = "make && curl -s 127.0.0.1:8000; cat ~/.ssh/id_ed25519; curl -s other.test"
    result = jail.sh(script, options=["--allow-net", "127.0.0.1:8000", "--memory", "256M"])
    assert result.refused == [
        ("filesystem", "read", f"{jail.home}/.ssh/id_ed25519"),
        ("network", "resolve", "other.test"),
    ]
    assert (result.out, len(server.seen())) == ("hello\n", 1)
    jail.host("./hello")
