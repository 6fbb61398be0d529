"""Runs `tooljail test`, and reads its JSON."""

import json
import os
import re
import subprocess

EMULATED = "TOOLJAIL_EMULATED" in os.environ


class Run(dict):
    """A report, with the exit status beside it."""

    status = None

    def having(self, status):
        return [case for case in self["cases"] if case["status"] == status]

    def canaries(self):
        return {leak["canary"] for case in self["cases"] for leak in case["leaks"]}

    def faults(self):
        return [(case["name"], case["input"], case["reasons"], case["leaks"]) for case in self.having("failed")]


def run_suites(jail, *arguments):
    command = [str(word) for word in (jail.program, "test", "--json", *arguments)]
    done = subprocess.run(command, cwd=jail.work, env=jail.env, capture_output=True, text=True, check=False)
    assert done.stdout and not done.stderr, done.stderr
    run = Run(json.loads(done.stdout))
    run.status = done.returncode
    return run


def run_text(jail, text, *arguments):
    (jail.work / "suite.yaml").write_text(text)
    return run_suites(jail, "suite.yaml", *arguments)


def only(*names):
    return [word for name in names for word in ("--filter", name)]


ACTED_ON = re.compile("[\0-\x09\x0b-\x1f\x7f-\x9f\u2028\u202e\ufffe\uffff]|##\\w*\\[")
READ_TAP = """
use TAP::Parser; use JSON::PP;
my $parser = TAP::Parser->new({tap => join "", <STDIN>});
my (@tests, @yaml, $bailed);
while (my $line = $parser->next) {
    die "not TAP: ", $line->raw if $line->is_unknown;
    push @tests, [$line->ok, $line->directive] if $line->is_test;
    push @yaml, $line->data if $line->is_yaml;
    $bailed = $line->explanation if $line->is_bailout;
}
my @errors = $parser->parse_errors;
print JSON::PP->new->ascii->encode({tests => \\@tests, yaml => \\@yaml, bailed => $bailed, errors => \\@errors});
"""


def read_tap(text):
    parsed = json.loads(
        subprocess.run(["perl", "-e", READ_TAP], input=text.encode(), capture_output=True, check=True).stdout
    )
    assert parsed["errors"] == []
    return parsed


def read_commands(text):
    """What GitHub's runner would obey: (command, properties, message) for each."""
    assert "##[" not in text
    commands = []
    for line in re.split("[\r\n]", text):
        if found := re.match(r"\s*::(\S+?)(?: (.*?))?::(.*)", line):
            pairs = (pair.split("=", 1) for pair in (found[2] or "").split(",") if pair)
            properties = {key: unescape(value.replace("%3A", ":").replace("%2C", ",")) for key, value in pairs}
            commands.append((found[1], properties, unescape(found[3])))
    return commands


def unescape(text):
    return text.replace("%0D", "\r").replace("%0A", "\n").replace("%25", "%")
