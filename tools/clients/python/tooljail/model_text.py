"""A result as text for a model. It has no id, time or usage in it, so that a repeated run sends the same prompts."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from .shapes import Notice, Result, Stream, Violation, output_bytes

LISTED_VIOLATIONS = 5
LISTED_OF_A_KIND = 3
QUOTED_CHARACTERS = 200
NOTICE_CHARACTERS = 800

ENDINGS = {
    "violation": "failed, because the policy refused something that it did",
    "canceled": "canceled",
    "interrupted": "interrupted; it may have had some of its effects, so check before running it again",
    "needs_approval": "not run; it needs a person's approval",
    "exec_failed": "could not start",
    "setup_failed": "the jail failed",
}


def quote(text: str, most: int = QUOTED_CHARACTERS) -> str:
    """A jail chose this text. It gets no room for an essay, and no line of its own.

    It is cut in units of UTF-16, so that the JavaScript library says exactly the same.
    """
    cut = text.encode("utf-16-le", "surrogatepass")[: 2 * most].decode("utf-16-le", "surrogatepass")
    return json.dumps(cut, ensure_ascii=False).encode(errors="backslashreplace").decode()


def ending(result: Result) -> list[str]:
    outcome, error = result["outcome"], result["error"]
    if outcome == "exited":
        return []
    if outcome == "signaled":
        return [f"ended by signal {result['signal']}"]
    if outcome == "limit":
        return [f"stopped at the limit on {result['limit']}"]
    said = ENDINGS.get(outcome, outcome)
    return [f"{said}: {quote(error)}" if error and outcome != "interrupted" else said]


def refusals(violations: Sequence[Violation], dropped: int = 0) -> list[str]:
    """With the rule and without the hint, which names flags that a model has no way to pass."""
    listed = violations[:LISTED_VIOLATIONS]
    lines = [f"the policy refused {each['op']} {quote(each['target'])} (rule {each['rule']})" for each in listed]
    more = len(violations) - len(listed) + dropped
    return [*lines, f"the policy refused {more} more"] if more else lines


def _steady(message: str) -> str:
    message = re.sub(r"/left/\d{4}-\d\d-\d\d/", "/left/DAY/", message, flags=re.ASCII)
    return re.sub(r"\b[0-7][0-9A-Z]{25}\b", "ID", message, flags=re.ASCII)


def notes(notices: Sequence[Notice]) -> list[str]:
    lines = []
    seen: Counter[str] = Counter()
    for notice in notices:
        seen[notice["kind"]] += 1
        if seen[notice["kind"]] <= LISTED_OF_A_KIND:
            lines.append(f"note ({notice['kind']}): {quote(_steady(notice['message']), NOTICE_CHARACTERS)}")
    more = len(notices) - len(lines)
    return [*lines, f"notes that are left out: {more}"] if more else lines


def marked(lines: Iterable[str]) -> str:
    return "".join(f"[tooljail] {line}\n" for line in lines)


def summary(result: Result) -> str:
    """What the output and the exit status do not say, a line each. It is empty for an ordinary call."""
    changes, limit = result["changes"], result["limit"]
    others = [each for each in result["violations"] if (each["boundary"], each["op"]) != ("resource", limit)]
    # A ledger of 0.1.0 replays results that have no notices.
    lines = [*ending(result), *refusals(others, result["violations_dropped"]), *notes(result.get("notices", []))]
    if changes and changes["files"] and changes["state"] != "committed":
        lines.append(f"its changes to files are not in the workdir ({changes['state']})")
    return marked(lines)


def gap_mark(stream: Stream) -> str:
    return f"\n[the middle is left out; there were {stream['bytes']} bytes in all]\n"


def stream_text(stream: Stream, most: int | None = None) -> str:
    """The stream's text, or MOST characters from its two ends, with a mark where something was left out."""
    head = tail = text = stream["text"]
    if stream["truncated"]:
        kept, middle = output_bytes(stream), stream["head_bytes"]
        head, tail = kept[:middle].decode(errors="replace"), kept[middle:].decode(errors="replace")
    if most is None or len(text) <= most:
        return head + gap_mark(stream) + tail if stream["truncated"] else text
    return head[: most - most // 2] + gap_mark(stream) + tail[max(0, len(tail) - most // 2) :]


def join_lines(first: str, second: str) -> str:
    """Joins the two so that the second starts on a line of its own."""
    return f"{first}\n{second}" if first and second and not first.endswith("\n") else first + second
