"""What a tool can do to the caller's terminal. tmux is that terminal, and each case first runs with no jail."""

import json
import shlex
import shutil
import subprocess

import pytest
from harness import TIMEOUT, Jail, wait_for
from verbs import AWAIT_GO

COPY = r"\033]52;c;cGxhbnRlZA==\a"
REFUSED = "cat ~/.ssh/key 2>/dev/null"
LINE = "tooljail: refused read"
WAYS = {"pty": "", "pipes": "</dev/null", "stderr": ">/dev/null"}


class Screen:
    """One command in a tmux of its own, which lets programs set its clipboard."""

    def __init__(self, jail: Jail, command: str) -> None:
        self.jail, self.socket = jail, jail.base / f"tmux-{len(jail.started)}"
        settings = jail.base / "tmux.conf"
        settings.write_text("set -s set-clipboard on\nset -g default-terminal xterm-256color\n")
        jail.spawn("tmux", "-S", self.socket, "-f", settings, "-D")
        wait_for(self.socket.exists, "tmux to start")
        script = rf"{command}; printf '\033\\\033]2;over\a'; exec sleep {TIMEOUT}"
        self.tmux("new-session", "-d", "-x", "300", "-y", "24", "sh", "-c", script)

    def tmux(self, *words: str) -> str:
        return self.jail.host(shlex.join(["tmux", "-S", str(self.socket), *words]))

    def text(self) -> str:
        """With the sequences that would draw it, so a line in an attribute starts with one."""
        return self.tmux("capture-pane", "-pe")

    def expect(self, text: str) -> str:
        wait_for(lambda: text in self.text(), repr(text))
        return self.text()

    def finish(self) -> "Screen":
        wait_for(lambda: self.tmux("display", "-p", "#{pane_title}") == "over\n", "the command to end")
        return self

    def clipboard(self) -> str:
        return self.tmux("list-buffers", "-F", "#{buffer_sample}")

    def shows_plainly(self, start: str) -> bool:
        """Whether a line starts so, with every attribute of the text before it turned off."""
        lines = [self.tmux("capture-pane", "-pe", "-S", str(row), "-E", str(row)) for row in self.rows_with(start)]
        return any(line.startswith(start) for line in lines)

    def rows_with(self, text: str) -> list[int]:
        return [row for row, line in enumerate(self.tmux("capture-pane", "-p").splitlines()) if text in line]


@pytest.fixture(autouse=True)
def programs(jail: Jail) -> None:
    for name in ("tmux", "vim", "less"):
        if not shutil.which(name):
            pytest.skip(f"{name} is not installed")
    jail.env["SHELL"] = "/bin/sh"


def jailed(jail: Jail, verb: str, script: str, redirection: str = "", options: str = "") -> Screen:
    return Screen(jail, f"{jail.program} {verb} {options} -- sh -c {shlex.quote(script)} {redirection}")


@pytest.mark.parametrize("way", WAYS)
def test_the_clipboard_is_not_set_and_that_is_said(jail: Jail, verb: str, way: str) -> None:
    script = rf"printf 'a\033]5' >&2; sleep .1; printf '2;c;cGxhbnRlZA==\ab\n' >&2; printf '\033Ptmux;{COPY}'"
    assert Screen(jail, script).finish().clipboard().startswith("planted")
    screen = jailed(jail, verb, script, WAYS[way], "--result ../outside/result").finish()
    assert screen.clipboard() == "" and screen.shows_plainly("ab")
    assert screen.shows_plainly("tooljail: note: the tool tried to set or read the terminal's clipboard")
    result = json.loads((jail.outside / "result").read_text())
    assert {notice["kind"] for notice in result["notices"]} == {"output_filtered"} and result["exit_status"] == 0


def test_two_streams_cannot_make_one_sequence(jail: Jail, verb: str) -> None:
    script = r"printf '\033'; sleep .2; printf ']52;c;cGxhbnRlZA==\a' >&2"
    assert Screen(jail, script).finish().clipboard() == "planted\n"
    assert jailed(jail, verb, script, "</dev/null", "--result ../outside/result").finish().clipboard() == ""


HIDING = {
    "conceal": r"\033[8m",
    "colors": r"\033[30;40m",
    "characters": r"\033(0",
    "shift": r"\033)0\016",
    "saved": r"\033[8m\0337\033[m\0338",
    "string": r"\033]0;",
    "device": r"\033P",
    "sequence": r"\033[",
    "wrap": r"\033[?7l\033[299G",
}


@pytest.mark.parametrize("name", HIDING)
def test_what_the_tool_leaves_does_not_hide_our_lines(jail: Jail, verb: str, name: str) -> None:
    script = f"{REFUSED}; printf '{HIDING[name]}'"
    control = Screen(jail, f"{script}; echo {LINE}").finish()
    assert not control.shows_plainly(LINE)
    assert jailed(jail, verb, script).finish().shows_plainly(LINE)


@pytest.mark.parametrize("name", ["conceal", "string"])
def test_our_lines_show_after_a_pipes_reader_has_printed_the_output(jail: Jail, name: str) -> None:
    script = f"printf '{HIDING[name]}'; until [ -e printed ]; do sleep .02; done; {REFUSED}"
    reader = "| { head -c 4; touch printed; cat; }"
    assert jailed(jail, "run", script, reader).finish().shows_plainly(LINE)


def test_a_line_amid_the_output_is_plain_and_comes_again_if_erased(jail: Jail, verb: str) -> None:
    screen = jailed(jail, verb, rf"printf '\033[8m\n'; {REFUSED}; {AWAIT_GO}; printf '\033[H\033[Jstill\n'")
    screen.expect(LINE)
    assert screen.shows_plainly(LINE)
    (jail.work / "go").touch()
    assert screen.finish().text().startswith("\x1b[8mstill") and screen.shows_plainly(LINE)


def test_colors_are_as_outside(jail: Jail, verb: str) -> None:
    jail.host("mkdir directory; echo some text > file")
    script = r"ls -1 --color=always; grep --color=always text file; printf '\033[38;2;1;2;3mtrue \342\234\235\033[m\n'"
    outside = Screen(jail, script).finish().text()
    assert "\x1b[" in outside and jailed(jail, verb, script).finish().text() == outside


@pytest.mark.parametrize(
    "command, keys",
    [("vim -Nu NONE -i NONE -n -c 'syntax on' a.c", ":q\r"), ("less a.c", "q"), ("tmux -L in new less a.c", "q")],
)
def test_a_full_screen_program_is_as_outside(jail: Jail, command: str, keys: str) -> None:
    (jail.work / "a.c").write_text("int main(void) { return 0; } /* shown */\n" * 40)
    jail.env.update(LESSHISTFILE="-", TMUX_TMPDIR=str(jail.outside))
    script = f"echo before; TMUX= LESSHISTFILE=- {command}"
    seen = []
    for screen in (Screen(jail, script), jailed(jail, "run", script)):
        wait_for(lambda screen=screen: len(screen.rows_with("shown")) >= 22, "the file")
        during = screen.text().splitlines()[:22]
        screen.tmux("send-keys", "-l", keys)
        seen.append((during, screen.finish().text()))
    assert seen[0] == seen[1]


def test_a_file_and_a_pipe_get_every_byte(jail: Jail, verb: str) -> None:
    script = rf"printf '{COPY}\235\033[8m\033]0;'"
    expected = subprocess.run(["sh", "-c", script], capture_output=True, check=True).stdout
    for redirection in ("> out", "| cat > out"):
        assert jailed(jail, verb, script, redirection).finish().text().strip() == ""
        assert (jail.work / "out").read_bytes() == expected
