"""The completions for bash and zsh offer what --help lists, for every command."""

import re
import subprocess

import pytest
from harness import BIN, PROJECT, TIMEOUT

pytestmark = pytest.mark.once

BASH = """
source "$0/tooljail.bash"
for line; do
    read -ra COMP_WORDS <<<"$line"
    [[ $line != *' ' ]] || COMP_WORDS+=('')
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    $(complete -p "$COMP_WORDS" | grep -o '_tooljail') "$COMP_WORDS" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "${COMPREPLY[*]}"
done
"""
# Zsh completes only at a terminal. Each candidate passes through compadd, which notes those that match.
ZSH_SETUP = """
fpath=($COMPLETIONS $fpath)
autoload compinit && compinit -uD
compadd() {
    local -a found
    (($@[(I)-[ODA]])) || { builtin compadd -O found "$@"; offered+=($found) }
    builtin compadd "$@"
}
offer() { offered=(); zle complete-word; print -r -- $offered >>~/offered; BUFFER= }
zle -N offer && bindkey '^I' offer
unsetopt autolist automenu
print set' 'up
"""
ZSH = """
zmodload zsh/zpty
zpty shell zsh -f
zpty -w shell 'source ~/setup'
zpty -r shell said '*set up*'
for line; do zpty -wn shell "$line"$'\\t'; done
zpty -w shell exit
zpty -r shell >/dev/null
cat ~/offered
"""


@pytest.fixture(params=["bash", "zsh"])
def complete(request, jail):
    def offers(*lines):
        script = BASH if request.param == "bash" else ZSH
        command = [request.param, "-fc", script, env["COMPLETIONS"], *lines]
        said = subprocess.check_output(command, cwd=jail.work, env=env, text=True, timeout=TIMEOUT)
        return [set(line.split()) for line in said.splitlines()]

    env = {"PATH": f"{BIN}:/usr/bin", "HOME": jail.home, "TERM": "dumb", "COMPLETIONS": PROJECT / "tools/completions"}
    (jail.home / "setup").write_text(ZSH_SETUP)
    (jail.work / "directory").mkdir()
    (jail.work / "document").touch()
    return offers


def listed(pattern, program, *command):
    return set(re.findall(pattern, subprocess.check_output([BIN / program, *command, "--help"], text=True), re.M))


@pytest.mark.parametrize("program", ["tooljail", "tooljail-flow"])
def test_every_command_and_option_is_offered(complete, program):
    commands = sorted(listed(r"^ +(\w\S*)", program))
    first, *rest = complete(f"{program} ", *(f"{program} {command} --" for command in commands))
    assert "diff" in commands and first - {"--help"} == set(commands)
    for command, offered in zip(commands, rest, strict=True):
        assert "--help" in offered and offered == listed(r"^ +(?:-\w, )?(--\S+)", program, command), command


def test_values_and_the_jailed_command_are_completed(complete):
    lines = ["run --allow-n", "run -C d", "run --workdir d", "run -- tooljail-mc", "run -- true --js", "rnu --js"]
    expected = [{"--allow-net"}, {"directory"}, {"directory"}, {"tooljail-mcp"}, set(), set()]
    assert complete(*(f"tooljail {line}" for line in lines)) == expected


def test_the_actions_and_names_of_sessions_are_completed(complete, jail):
    assert jail.cli("run", "--session", "dev", "--", "true").returncode == 0
    lines = ["session p", "session stop ", "run --session d"]
    assert complete(*(f"tooljail {line}" for line in lines)) == [{"ps", "publish"}, {"dev"}, {"dev"}]
