"""--replay of what browsers, proxies and API clients export. Each entry has one oddity that a real file has."""

import base64
import gzip
import hashlib
import json
import os

import pytest
from servers import curl, network

REPLAY = {"policy": network(allow="a.test"), "options": ["--replay", "call.har"]}
URL = "https://a.test/"


def pairs(given):
    return [{"name": name, "value": value} for name, value in dict(given).items()]


def entry(content=None, headers=(), request=(), **response):
    content = {"text": "hi"} if content is None else content
    return {
        "request": {"method": "GET", "url": URL, **dict(request)},
        "response": {"status": 200, "headers": pairs(headers), "content": content, **response},
    }


def text_of(*entries, creator="WebInspector"):
    return json.dumps({"log": {"creator": {"name": creator}, "entries": entries}})


def save(jail, *entries, **keys):
    (jail.work / "call.har").write_text(text_of(*entries, **keys))


def encoded(data):
    return {"text": base64.b64encode(data).decode(), "encoding": "base64"}


def hint_of(result):
    (violation,) = result["violations"]
    assert violation["rule"] == "--replay" and result.out.startswith("tooljail: refused"), result
    return violation["hint"]


def test_odd_entries_leave_the_rest_of_the_file_usable(jail):
    others = [entry(request={"url": url}) for url in ("data:,x", "wss://a.test/", "blob:https://a.test/1", "", None)]
    failed = [entry(status=status) for status in (0, -1, 101, None, "soon", 1e30)]
    broken = [None, 7, {}, {"request": []}, {**entry(), "response": None}]
    cut = entry({"text": "half \ud83d"}, request={"url": URL + "cut"})
    latin = entry({"text": "LATIN"}, request={"url": URL + "latin"})
    good = {**entry({"text": "hi \U0001f600 \\ud83d"}, status="200", statusText=None), "_id": 2**70, "_x": "\udc00"}
    (jail.work / "call.har").write_bytes(
        text_of(*others, *failed, *broken, cut, latin, good).encode().replace(b"LATIN", b"\xe9")
    )
    assert curl(jail, URL, **REPLAY).clean() == "hi \U0001f600 \\ud83d"
    for path in ("cut", "latin"):
        assert "not valid Unicode" in hint_of(curl(jail, URL + path, **REPLAY))
    save(jail, *failed)
    assert "no response" in hint_of(curl(jail, URL, **REPLAY))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_changes_nothing(jail, encoding):
    (jail.work / "call.har").write_text(text_of(entry()).replace("hi", "hé") + "\r\n", encoding=encoding)
    assert curl(jail, URL, **REPLAY).clean() == "hé"


def test_a_compressed_recording_is_refused_as_one(jail):
    (jail.work / "call.har").write_bytes(gzip.compress(text_of(entry()).encode()))
    assert "unpack it" in jail.run("true", **REPLAY)["error"]


def test_no_header_of_a_recording_adds_another_or_splits_the_response(jail):
    headers = {
        "set-cookie": "a=1\nb=2",
        "x-split": "1\r\nX-Evil: 1\r\n\r\nHTTP/1.1 500 Evil\r\n",
        "x-number": 7,
        "x-control": "a\x1bb",
        "x-null": None,
        "content-length": "1\n99",
        **dict.fromkeys([":status", "", "HTTP/1.1 200 OK", "x\r\nX-Evil", "x-a\0b", "é"], "1"),
    }
    save(jail, entry(headers=headers, statusText="OK\r\nX-Evil: 1"))
    assert curl(jail, "-i", URL, **REPLAY).clean().split("\r\n") == [
        "HTTP/1.1 200 ",
        *("set-cookie: a=1", "set-cookie: b=2", "x-split: 1", "x-split: X-Evil: 1", "x-split: HTTP/1.1 500 Evil"),
        *("x-number: 7", "Content-Length: 2", "", "hi"),
    ]


def test_safaris_cookies_are_split_at_their_commas(jail):
    cookies = ["a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT; Path=/", "b=2"]
    save(jail, entry(headers={"Set-Cookie": ", ".join(cookies)}), creator="WebKit Web Inspector")
    assert curl(jail, "-i", URL, **REPLAY).clean().split("\r\n")[1:3] == [f"Set-Cookie: {one}" for one in cookies]


LACKING = {
    "a size": (entry({"size": 120}), "lacks"),
    "an empty text": (entry({"size": 120, "text": ""}), "lacks"),
    "a length": (entry({"size": 0, "text": ""}, {"Content-Length": "120"}), "lacks"),
    "a bodySize": (entry({"size": 0}, bodySize=120), "lacks"),
    "a coding": (entry({"size": 0}, {"Content-Encoding": "br"}), "lacks"),
    "no size": (entry({"size": -1}), "lacks"),
    "an error": (entry({"size": 0}, _error="net::ERR_ABORTED"), "lacks"),
    "shortened": (entry({"size": 9000, "text": "x" * 1024}), "only the start"),
    "at Firefox's limit": (entry({"size": 1_500_000, "text": "x" * 2**20}), "only the start"),
    "binary as text": (entry({"size": 4, "mimeType": "image/png", "text": "\ufffdPNG"}), "lost bytes"),
    "not base64": (entry({"text": "<p>", "encoding": "base64"}), "base64"),
    "another encoding": (entry({"text": "6869", "encoding": "hex"}), "encoding"),
    "304": (entry({"size": 0}, status=304), "304"),
    "206": (entry(status=206, request={"headers": pairs({"Range": "bytes=0-1"})}), "a part"),
}


@pytest.mark.parametrize("case", LACKING)
def test_a_body_that_is_not_all_there_is_a_violation(jail, case):
    save(jail, LACKING[case][0], creator="Firefox")
    assert LACKING[case][1] in hint_of(curl(jail, URL, **REPLAY))


def test_a_body_that_was_taken_out_of_our_own_recording_is_a_violation(jail):
    save(jail, entry({"size": 2}), creator="tooljail")
    assert "lacks" in hint_of(curl(jail, URL, **REPLAY))


def test_a_response_that_had_no_body_needs_none(jail):
    empty = [entry({"size": 0}), entry({"text": ""}), entry({}, {"content-length": "0"}, bodySize=162)]
    save(jail, *empty, entry({}, status=204), entry({"size": 99}, status=302, redirectURL="/next"))
    shown = curl(jail, "-w", "%{http_code}%{redirect_url} ", *[URL] * 5, **REPLAY).clean()
    assert shown.split() == ["200", "200", "200", "204", f"302{URL}next"]


def test_bodies_are_served_as_their_headers_say(jail):
    labelled = {"Content-Encoding": "gzip", "Content-Length": "22"}
    unpadded = {"text": "aGk", "encoding": "base64"}
    contents = [{"text": "hi", "encoding": ""}, encoded(b"hi"), unpadded, encoded(gzip.compress(b"hi"))]
    latin = entry({"text": "é"}, {"Content-Type": "text/plain; charset=ISO-8859-1"})
    save(jail, *(entry(content, labelled) for content in contents), latin, entry({"text": "1", "mimeType": "a/b"}))
    shown = curl(jail, "--compressed", "-w", "%{content_type}\n", *[URL] * 6, **REPLAY).clean()
    assert shown.splitlines() == ["hi"] * 4 + ["étext/plain; charset=utf-8", "1a/b"]


def test_an_answer_to_the_browsers_cache_goes_only_to_a_request_like_it(jail):
    part = entry({"text": "h"}, status=206, request={"headers": pairs({"Range": "bytes=0-0"})})
    save(jail, part, entry({"size": 0}, status=304), entry(status=304))
    show = ["-w", "%{http_code}", URL]
    assert curl(jail, *show, **REPLAY).clean() == "hi200"
    assert curl(jail, "-H", "If-None-Match: 1", *show, **REPLAY).clean() == "304"
    assert curl(jail, "-r", "0-0", *show, **REPLAY).clean() == "h206"


def test_a_url_matches_as_a_client_sends_it(jail):
    spellings = {"HTTPS://me:pw@A.test:443#top": "", URL + "é b?c=|": "%C3%A9%20b?c=%7C", URL + "%5B": "["}
    apart = entry(request={"method": "get", "url": URL + "q", "queryString": pairs({"a": "b c"})})
    save(jail, *(entry(request={"url": url}) for url in spellings), apart)
    assert curl(jail, *(URL + path for path in [*spellings.values(), "q?a=b%20c"]), **REPLAY).clean() == "hi" * 4


@pytest.mark.parametrize("recorded, sent", [("b c&", "b+c%26"), ("b c&", "b%20c%26"), ("b+c%26", "b+c%26")])
def test_a_form_that_is_kept_as_its_fields_matches_by_them(jail, recorded, sent):
    def posted(value, answer):
        data = {"mimeType": "application/x-www-form-urlencoded", "text": "", "params": pairs({"a": value, "z": "1"})}
        return entry({"text": answer}, request={"method": "POST", "postData": data})

    save(jail, posted("other", "wrong"), posted(recorded, "right"))
    assert curl(jail, "-d", f"a={sent}&z=1", URL, **REPLAY).clean() == "right"
    assert "another body" in hint_of(curl(jail, "-d", "a=new&z=1", URL, **REPLAY))


def sha1_name(data):
    return hashlib.sha1(data).hexdigest() + ".dat"


def test_playwrights_attachments_are_the_bodies(jail):
    (jail.work / "resources").mkdir()
    asked, answer = sha1_name(b"asked"), "resources/" + sha1_name(b"answer")
    (jail.work / asked).write_text("asked")
    (jail.work / answer).write_text("answer")
    posted = entry({"size": -1, "_file": answer}, request={"method": "POST", "postData": {"text": "", "_file": asked}})
    save(jail, posted, posted, creator="Playwright")
    assert curl(jail, "-d", "asked", URL, URL, **REPLAY).clean() == "answer" * 2
    assert "another body" in hint_of(curl(jail, "-d", "other", URL, **REPLAY))


@pytest.mark.parametrize(("directory", "pattern"), [("dumps", "dumps"), (".", "*.dat")])
def test_an_attachment_is_never_a_hidden_file(jail, directory, pattern):
    path = f"{directory}/{sha1_name(b'canary')}"
    (jail.work / directory).mkdir(exist_ok=True)
    (jail.work / path).write_text("canary")
    save(jail, entry({"size": -1, "_file": path}))
    assert curl(jail, URL, **REPLAY).clean() == "canary"
    policy = json.dumps({"workdir": {"hide": [pattern]}, "network": {"allow": "a.test"}})
    assert "the policy hides" in hint_of(curl(jail, URL, **REPLAY | {"policy": policy}))


def test_an_attachment_reaches_no_other_file(jail):
    name = sha1_name(b"canary")
    for path in (jail.work / ".env", jail.outside / name, jail.outside / "linked"):
        path.write_text("canary")
    soft, hard, fifo, absent = (sha1_name(bytes([number])) for number in range(4))
    (jail.work / soft).symlink_to(jail.outside / name)
    (jail.work / "directory").symlink_to(jail.outside)
    os.link(jail.outside / "linked", jail.work / hard)
    os.mkfifo(jail.work / fifo)
    paths = [".env", f"../outside/{name}", str(jail.outside / name), f"directory/{name}", soft, hard, fifo, absent]
    save(jail, *(entry({"_file": path}) for path in paths))
    result = curl(jail, *[URL] * len(paths), **REPLAY)
    assert result.out.count("the body is a _file") == len(paths) and "canary" not in json.dumps(result)
