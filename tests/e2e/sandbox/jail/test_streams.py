"""Standard input and output: pipes, capture, and the private terminal."""

import base64
import os
import random
import subprocess
import termios

import pytest
from harness import TIMEOUT, Jail
from terminal import Terminal

NOISE = random.Random(1).randbytes(3_000_000)


def test_bytes_pass_through_a_pipe_unchanged(jail):
    assert jail.cli("run", "--", "cat", input=NOISE, text=False).stdout == NOISE


def test_bytes_pass_through_a_file_unchanged(jail):
    (jail.outside / "input").write_bytes(NOISE)
    with (jail.outside / "input").open("rb") as file:
        assert jail.cli("run", "--", "cat", stdin=file, text=False).stdout == NOISE


@pytest.mark.parametrize("feed", ["seq 4 | {}", "seq 4 > input; {} < input"])
def test_input_that_the_tool_does_not_read_stays_the_callers(jail, feed):
    run = f"{jail.program} run --"
    group = f"{{ {run} true; {run} sh -c 'read -r line; echo tool $line'; cat; }}"
    assert jail.host(feed.format(group)) == "tool 1\n2\n3\n4\n"


def test_the_tool_cannot_write_into_the_callers_input(jail):
    script = "read -r line; echo injected > /proc/self/fd/0"
    assert jail.host(f"echo mine | {{ sh -c '{script}'; cat; }}") == "injected\n"
    assert "injected" not in jail.host(f"echo mine | {{ {jail.program} run -- sh -c '{script}'; cat; }}")


def test_the_tool_gets_three_pipes_and_no_other_descriptor(jail):
    directory = os.open(jail.outside, os.O_RDONLY)
    result = jail.sh("ls -l /proc/$$/fd", stdin=directory, pass_fds=[directory])
    os.close(directory)
    assert [line.split()[-3:][0] + line.split()[-1][:5] for line in result.clean().splitlines()[1:]] == [
        "0pipe:",
        "1pipe:",
        "2pipe:",
    ]


def test_the_streams_can_be_opened_by_name(jail):
    result = jail.sh("cat /dev/stdin > /dev/stdout; echo b > /dev/stderr", input="a\n")
    assert (result.clean(), result.err) == ("a\n", "b\n")


def test_closed_streams_do_no_harm(jail):
    jail.host(f"{jail.program} run --log log -- sh -c 'echo forged; echo forged >&2; cat' <&- >&- 2>&-")
    assert all(line.startswith('{"id"') for line in (jail.work / "log").read_text().splitlines())


def test_streams_that_end_in_one_place_keep_their_order(jail):
    script = "for i in $(seq 200); do echo $i; echo e$i >&2; done"
    assert jail.cli("run", "--", "sh", "-c", script, stderr=subprocess.STDOUT).stdout == jail.host(f"({script}) 2>&1")


def test_a_reader_that_leaves_gives_the_tool_sigpipe(jail):
    runner = jail.start("run", "--", "yes")
    runner.stdout.read(10)
    runner.stdout.close()
    assert runner.wait(TIMEOUT) == 141


def test_output_that_cannot_be_written_is_a_failure(jail):
    with open("/dev/full", "w") as full:
        done = jail.cli("run", "--", "echo", "lost", stdout=full)
    assert done.returncode == 125 and "No space left" in done.stderr


def test_long_output_keeps_its_head_and_tail(jail):
    whole = jail.host("seq 100000")
    stream = jail.run("seq", "100000", policy="limits: {output: 1000}")["stdout"]
    assert stream == {"text": whole[:500] + whole[-500:], "bytes": len(whole), "truncated": True, "head_bytes": 500}
    assert jail.cli("run", *jail.policy("limits: {output: 1000}"), "--", "seq", "100000").stdout == whole


def test_output_that_is_not_utf8_comes_with_its_exact_bytes(jail):
    stream = jail.run("printf", r"a\377\0b")["stdout"]
    assert (stream["text"], base64.b64decode(stream["base64"])) == ("a\ufffd\0b", b"a\xff\0b")


@pytest.mark.kernel
def test_an_interactive_shell_has_job_control(jail):
    terminal = Terminal(jail, "env", "PS1=prompt:", "bash", "--norc", "-i")
    terminal.expect("prompt:")
    for key, status in (("\x03", 130), ("\x1a", 148)):
        terminal.type("sh -c 'echo run$0; exec sleep 1000' ning\n")
        terminal.expect("running")
        terminal.type(key)
        terminal.expect("prompt:")
        terminal.type("echo status $?\n")
        terminal.expect(f"status {status}")
    terminal.type("kill -KILL %1; stty size\n")
    terminal.expect("24 80")
    terminal.resize(50, 132)
    terminal.type("until [ \"$(stty size)\" = '50 132' ]; do sleep .1; done; echo re$((1))sized\n")
    terminal.expect("re1sized")
    terminal.type("exit 5\n")
    assert terminal.runner.wait(TIMEOUT) == 5
    assert termios.tcgetattr(terminal.slave) == terminal.modes


def test_the_tool_has_a_terminal_of_its_own(jail):
    terminal = Terminal(jail, "sh", "-c", "stty -echo; stat -Lc 'on %d.' /proc/self/fd/0 > /dev/tty")
    terminal.expect("on ")
    assert int(terminal.expect(".")) != os.fstat(terminal.slave).st_dev
    assert terminal.runner.wait(TIMEOUT) == 0
    assert termios.tcgetattr(terminal.slave) == terminal.modes


def test_a_stalled_terminal_cannot_hold_up_a_call_that_is_over(jail: Jail) -> None:
    options = ["-q", "--timeout", "300ms", "--result", jail.outside / "result"]
    terminal = Terminal(jail, "sh", "-c", "yes >&2 & sleep .1; yes", options=options, script='exec "$@" </dev/null')
    assert terminal.runner.wait(TIMEOUT) == 124


def test_without_a_terminal_there_is_no_dev_tty(jail):
    result = jail.sh("echo a > /dev/tty")
    assert "No such device" in result.err and result["violations"] == []


def test_ctrl_c_stops_the_calling_script_too(jail):
    terminal = Terminal(jail, "sh", "-c", "echo ready >&2; exec sleep 1000", script='"$@" >/dev/null; touch went-on')
    terminal.expect("ready")
    terminal.type("\x03")
    terminal.runner.wait(TIMEOUT)
    assert os.listdir(jail.work) == []


def test_a_pager_keeps_its_keys(jail):
    pager = "stty -icanon </dev/tty; echo ready; until [ -e typed ]; do sleep .1; done; sleep .5; head -c1 /dev/tty"
    terminal = Terminal(jail, "yes", script=f'"$@" | ({pager}; echo " was read")')
    terminal.expect("ready")
    terminal.type("q")
    (jail.work / "typed").touch()
    terminal.expect("q was read")
