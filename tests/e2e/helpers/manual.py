"""The README and the man pages as data: their examples, and their sections."""

import dataclasses
import re

import pytest
from harness import PROJECT

PAGES = {path.stem: path.read_text() for path in [PROJECT / "README.md", *sorted(PROJECT.glob("man/*.scd"))]}
BLOCK = re.compile(r"^(?P<indent>[ \t]*)```\w*\n(?P<text>.*?)^(?P=indent)```$", re.M | re.S)
INLINE_CALL = re.compile(r"`(tooljail [^`]* -- [^`]*)`")


@dataclasses.dataclass(frozen=True)
class Example:
    page: str
    text: str


def examples_of(page):
    """Each fenced block as a reader sees it, and each whole call that stands in a sentence."""
    blocks = [re.sub(rf"(?m)^{found['indent']}", "", found["text"]) for found in BLOCK.finditer(PAGES[page])]
    assert PAGES[page].count("```") == 2 * len(blocks), f"{page} has a fence of an unknown form"
    if page != "README":
        blocks = [re.sub(r"\\(.)", r"\1", text) for text in blocks]
    return [Example(page, text) for text in blocks + INLINE_CALL.findall(PAGES[page])]


def find(page, words):
    found = [example for example in examples_of(page) if words in example.text]
    assert len(found) == 1, f"{len(found)} examples of {page} hold {words!r}"
    return found[0]


def runs(**places):
    """Gives a test, under each name, the text of the one example at that place: (page, words in it)."""

    def mark(test):
        test.places = list(places.values())
        texts = [find(*place).text for place in test.places]
        return pytest.mark.parametrize(list(places), [texts], ids=[test.places[0][0]])(test)

    return mark


def prose(page, section=None):
    """The page, or its section of that title, without the examples."""
    text = BLOCK.sub("", PAGES[page])
    return re.search(rf"^# {section}\n(.*?)^# ", text, re.M | re.S)[1] if section else text
