"""Reads the files of cases, and refuses what README.md does not describe."""

import re
from dataclasses import dataclass, field

import yaml


class BadCase(Exception):
    pass


@dataclass
class Command:
    text: str
    on_host: bool
    fails: bool


@dataclass
class Case:
    name: str
    run: list
    expect: list
    directory: str = "~/work/app"
    needs: str = ""
    files: dict = field(default_factory=dict)
    setup: str = ""
    flags: str = ""
    through: str = "run"
    mask: list = field(default_factory=list)
    varies: list = field(default_factory=list)
    boundary: str = ""
    says: str = ""
    only: list = field(default_factory=list)
    hint_works: bool = False
    afterwards: str = ""
    verdict: str = ""  # of a test of the harness itself


TEXTS = "run directory needs setup flags through boundary says hint_works afterwards verdict".split()
TYPES = dict.fromkeys(TEXTS, str) | dict.fromkeys(("expect", "mask", "varies", "only"), list) | {"files": dict}


class Loader(yaml.BaseLoader):
    """Every scalar is a string, and no key comes twice."""

    def construct_mapping(self, node, deep=False):
        keys = [key.value for key, _ in node.value]
        for key in keys:
            if keys.count(key) > 1:
                raise BadCase(f"'{key}' comes twice")
        return super().construct_mapping(node, deep)


def parse_commands(text):
    commands = []
    for entry in re.split(r"\n(?=\S)", text.strip()):
        host, fails, rest = re.fullmatch(r"(host: )?(fails: )?(.*)", entry, re.S).groups()
        if not rest.startswith("#"):
            commands.append(Command(rest.strip(), bool(host), bool(fails)))
    return commands


def parse_case(name, given):
    values = {}
    for key, value in given.items():
        if key not in TYPES:
            raise BadCase(f"unknown key '{key}'")
        if TYPES[key] is list and isinstance(value, str):
            value = [value]
        if not isinstance(value, TYPES[key]) or (TYPES[key] is list and not all(isinstance(v, str) for v in value)):
            raise BadCase(f"'{key}' has the wrong shape; quote a text that holds ': ' or starts with a bracket")
        values[key] = value
    if not values.get("run") or not values.get("expect"):
        raise BadCase("'run' and 'expect' are required")
    if bool(values.get("boundary")) != bool(values.get("says")):
        raise BadCase("'boundary' and 'says' go together")
    if values.keys() & {"only", "hint_works"} and "boundary" not in values:
        raise BadCase("'only' and 'hint_works' need a 'boundary'")
    for pattern in [values.get("says", ""), *values.get("mask", [])]:
        re.compile(pattern)
    return Case(
        name, **values | {"run": parse_commands(values["run"]), "hint_works": values.get("hint_works") == "true"}
    )


def load(path):
    name, cases = "", []
    try:
        with path.open() as file:
            entries = yaml.load(file, Loader)
        if not isinstance(entries, dict) or not all(isinstance(entry, dict) for entry in entries.values()):
            raise BadCase("it must map each case's name to its keys")
        defaults = entries.pop("defaults", {})
        for name, given in entries.items():
            cases.append(parse_case(f"{path.stem}: {name}", defaults | given))
    except (BadCase, yaml.YAMLError, re.error) as error:
        raise BadCase(f"{path}: {name}: {error}") from None
    return cases
