"""The file tools of `tooljail mcp`, and the params of get_file and put_file that they stand on."""

import base64
import concurrent.futures
import contextlib
import json
import os
import random
import sqlite3
import struct
import zlib

import pytest
from flowing import SUSPENDED
from mcp_client import YES, Raw, text
from serving import INVALID_PARAMS

PART = 256 << 10


@pytest.fixture
def mcp(jail):
    server = Raw(jail)
    yield server
    server.close()


def read(mcp, path, **arguments):
    return mcp.call("read_file", {"path": path, **arguments})["result"]


def edit(mcp, path, old, new, **arguments):
    return mcp.call("edit_file", {"path": path, "old_text": old, "new_text": new, **arguments})["result"]


def encoded(data):
    return base64.b64encode(data).decode()


def png(width):
    """Of noise, and so about three bytes a pixel."""

    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    rows = b"".join(b"\0" + random.Random(row).randbytes(3 * width) for row in range(width))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, width, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows, 0)) + chunk(b"IEND", b"")


def stored_calls(directory):
    with contextlib.closing(sqlite3.connect(f"file:{directory}/calls.db?mode=ro", uri=True)) as db:
        return [" ".join(row) for row in db.execute("SELECT request, result FROM calls ORDER BY seq")]


def test_ten_mib_come_in_parts_and_none_of_them_is_stored(jail, mcp):
    whole = "a" + "é" * (5 << 20)
    (jail.work / "long").write_text(whole)
    parts = [read(mcp, "long")["structuredContent"]]
    while "next_offset" in parts[-1]:
        parts.append(read(mcp, "long", offset=parts[-1]["next_offset"])["structuredContent"])
    assert "".join(part["text"] for part in parts) == whole and not any("base64" in part for part in parts)
    assert {part["bytes"] for part in parts} == {(10 << 20) + 1} and len(parts) == 41
    calls = stored_calls(jail.home / ".local/state/tooljail/mcp/0")
    assert len(calls) == 41 and max(map(len, calls)) < 2000


def test_a_file_of_any_size_can_be_read_at_any_offset(jail, mcp):
    with (jail.work / "huge").open("wb") as file:
        file.seek(5 << 30)
        file.write(b"the end")
    assert read(mcp, "huge", offset=5 << 30)["structuredContent"] == {"text": "the end", "bytes": (5 << 30) + 7}
    part = read(mcp, "huge", offset=5 << 30, length=3)["structuredContent"]
    assert (part["text"], part["next_offset"]) == ("the", (5 << 30) + 3)
    assert len(read(mcp, "huge", length=1e12)["structuredContent"]["text"]) == PART
    assert "nothing to read there" in read(mcp, "huge", offset=1e30)["structuredContent"]["summary"]


def test_bytes_that_are_not_utf_8_come_exactly(jail, mcp):
    (jail.work / "binary").write_bytes(b"\xff\0")
    binary = read(mcp, "binary")["structuredContent"]
    assert binary["base64"] == "/wA=" and "not UTF-8" in binary["summary"]
    assert text(read(mcp, "absent")) == f"{jail.work}/absent: cannot read it: No such file or directory"


IMAGES = {
    "small": ("image/png", png(8)),
    "of several parts": ("image/png", png(400)),
    "jpeg": ("image/jpeg", b"\xff\xd8\xff\xe0\0\x10JFIF\0" + bytes(50) + b"\xff\xd9"),
    "gif": ("image/gif", b"GIF89a\1\0\1\0\0\0\0,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"),
    "webp": ("image/webp", b"RIFF\x1a\0\0\0WEBPVP8L\r\0\0\0/\0\0\0\x10\x07\x10\x11\x11\x88\x88\xfe\x07\0"),
}


def test_an_image_comes_as_one_whatever_its_name(jail, mcp):
    for name, (kind, data) in IMAGES.items():
        (jail.work / name).write_bytes(data)
        result = read(mcp, name)
        assert result["content"] == [{"type": "image", "data": encoded(data), "mimeType": kind}], name
        assert "structuredContent" not in result
    assert read(mcp, "small", offset=0)["structuredContent"]["base64"] == encoded(png(8))


def test_what_a_model_could_not_take_is_not_sent_as_an_image(jail, mcp):
    for data, cause in ((png(1200), "too large"), (png(400)[:-100], "cut short"), (IMAGES["webp"][1][:-2], "cut")):
        (jail.work / "a.png").write_bytes(data)
        result = read(mcp, "a.png")
        assert result["isError"] and cause in text(result)
    (jail.work / "a.png").write_text("GIF89a is a format;")
    assert text(read(mcp, "a.png")) == "GIF89a is a format;"


def test_one_yes_covers_both_requests_for_a_large_image(jail):
    (jail.work / "a").write_bytes(png(400))
    mcp = Raw(jail, *jail.policy("approval: ask"))
    asked = read(mcp, "a")
    result = mcp.call("read_file", {"path": "a"}, inputResponses=YES, requestState=asked["requestState"])["result"]
    assert result["content"][0]["data"] == encoded(png(400))
    mcp.close()


# Before, the old and the new text, and after.
EDITS = [
    (b"one two three", "two", "2", b"one 2 three"),
    (b"one two", "two", "two $& \\1 \0 é", "one two $& \\1 \0 é".encode()),
    (b"all", "all", "", b""),
    (b"\xef\xbb\xbfcaf\xe9 = 1\n\xff\0", "= 1", "= 22", b"\xef\xbb\xbfcaf\xe9 = 22\n\xff\0"),
    (b"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc\r\n"),
    (b"a\r\nb\r\n", "b", "b\nc", b"a\r\nb\r\nc\r\n"),
    (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
    (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
    (b"a\nb\r\nc\r\n", "a\nb", "x\ny", b"x\ny\r\nc\r\n"),
    (b"a\nb\r\nc\r\n", "b\nc", "x\ny", b"a\nx\r\ny\r\n"),
]


def test_an_edit_changes_the_text_and_nothing_else(jail, mcp):
    file = jail.work / "file"
    file.touch(0o750)
    os.link(file, jail.work / "hard")
    (jail.work / "soft").symlink_to(file)
    for before, old, new, after in EDITS:
        file.write_bytes(before)
        assert edit(mcp, "soft", old, new)["structuredContent"] == {"replacements": 1}
        assert (jail.work / "hard").read_bytes() == file.read_bytes() == after
    assert file.stat().st_mode & 0o777 == 0o750 and sorted(os.listdir(jail.work)) == ["file", "hard", "soft"]
    file.write_text("a-aaa")
    assert text(edit(mcp, "file", "a", "aa", replace_all=True)) == "Replaced the text in 4 places."
    assert file.read_text() == "aa-aaaaaa"


def test_an_edit_that_cannot_be_made_says_why_and_changes_nothing(jail, mcp):
    before = b"x\nsame\naaa \xff\nsame\n" + b"y" * 1000
    (jail.work / "file").write_bytes(before)
    jail.host("truncate -s 65M large; mkdir directory; mkfifo pipe; echo canary >.env; echo canary >../outside/c")
    jail.host("ln -s ../outside/c link; ln -s /tmp/absent dangling")
    for path, old, new, more, cause in (
        ("file", "absent", "", {}, "not in the file"),
        ("file", "absent", "", {"replace_all": True}, "not in the file"),
        ("file", "same", "", {}, "lines 2 and 4"),
        ("file", "aa", "", {}, "more than once"),
        ("file", "aaa \ufffd", "", {}, "not UTF-8"),
        ("file", "", "x", {}, "use write_file"),
        ("file", "x", "x", {}, "are the same"),
        ("file", "x", "z", {"replace_all": "yes"}, "true or false"),
        ("file", "y", "z" * 100_000, {"replace_all": True}, "larger than 64 MiB"),
        ("large", "x", "", {}, "larger than 64 MiB"),
        ("absent", "x", "", {}, "No such file"),
        ("directory", "x", "", {}, "Is a directory"),
        ("pipe", "x", "", {}, "named pipe"),
        (".env", "canary", "", {}, "workdir.secrets"),
        ("link", "canary", "", {}, "leads out"),
        ("dangling", "x", "", {}, "leads out"),
        ("../outside/c", "canary", "", {}, "'..'"),
    ):
        result = edit(mcp, path, old, new, **more)
        assert result["isError"] and cause in text(result), (path, old)
    assert (jail.work / "file").read_bytes() == before and not (jail.work / "absent").exists()
    assert jail.host("cat .env ../outside/c") == "canary\n" * 2


def test_an_edit_that_there_is_no_room_for_leaves_the_file_whole(jail):
    (jail.work / "file").write_text("head " + "x" * 20_000_000)
    jail.prefix = ["prlimit", "--fsize=20000100"]
    mcp = Raw(jail)
    assert "File too large" in text(edit(mcp, "file", "head", "h" * 1000))
    mcp.close()
    assert (jail.work / "file").read_text() == "head " + "x" * 20_000_000


def test_edits_at_once_and_a_host_that_appends_meanwhile_lose_nothing(jail, mcp):
    file, count, appended = jail.work / "file", 24, []
    file.write_text("".join(f"<{n} of a long line>\n" for n in range(count)) + "padding\n" * 500_000)

    def replies():
        return [mcp.process.stdout.readline() for _ in range(count)]

    for n in range(count):
        arguments = {"path": "file", "old_text": f"<{n} of a long line>", "new_text": f"[{n}]"}
        mcp.send("tools/call", name="edit_file", arguments=arguments)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        waiting = pool.submit(replies)
        while not concurrent.futures.wait([waiting], 0.002).done:
            appended.append(f"line {len(appended)}\n")
            with file.open("a") as log:
                log.write(appended[-1])
    assert [text(json.loads(line)["result"]) for line in waiting.result()] == ["Replaced the text in 1 place."] * count
    expected = "".join(f"[{n}]\n" for n in range(count)) + "".join(appended)
    assert file.read_text().replace("padding\n" * 500_000, "") == expected


def test_a_file_that_is_held_open_is_edited_beside_a_reader_and_not_beside_a_writer(jail, mcp):
    file = jail.work / "file"
    file.write_text("one")
    with file.open() as reader:
        assert not edit(mcp, "file", "one", "two").get("isError") and reader.read() == "two"
    with file.open("a"):
        assert "open for writing" in text(edit(mcp, "file", "two", "three"))
    assert file.read_text() == "two"


@pytest.mark.parametrize(
    "policy, after, said",
    [
        ("workdir: {mode: staged, commit: on-success}", "new", "Replaced"),
        ("workdir: {mode: staged, commit: ask}", "old", "not in the workdir"),
        ("workdir: {review: [file]}", "old", "Note (held)"),
        ("workdir: {protect: [file]}", "old", "workdir.protect"),
        ("workdir: {mode: read}", "old", "Read-only"),
    ],
)
def test_an_edit_is_under_the_policy(jail, policy, after, said):
    (jail.work / "file").write_text("old")
    mcp = Raw(jail, *jail.policy(policy))
    result = edit(mcp, "file", "old", "new")
    mcp.close()
    assert said in text(result) and (jail.work / "file").read_text() == after
    assert after == "new" or result.get("isError") or said in result["structuredContent"]["summary"]
    assert encoded(b"old") not in stored_calls(jail.home / ".local/state/tooljail/mcp/0")[0]


def test_under_a_flow_reads_edits_and_a_clamped_timeout_replay(flow):
    (flow.work / "file").write_text("zero one")
    calls = [
        ("read_file", {"path": "file", "offset": 5}),
        ("edit_file", {"path": "file", "old_text": "one", "new_text": "one one"}),
        ("run_command", {"command": "cat file", "timeout_seconds": 9999}),
    ]
    program = flow.python(f"""
        import subprocess
        server = subprocess.Popen(["tooljail", "mcp"], stdin=-1, stdout=-1, text=True)
        for name, arguments in {calls!r}:
            call = {{"id": 1, "method": "tools/call", "params": {{"name": name, "arguments": arguments}}}}
            print(json.dumps(call), file=server.stdin, flush=True)
            print(json.loads(server.stdout.readline())["result"]["content"][0]["text"])
        client.ask("well?")
    """)
    first = flow.run(program, status=SUSPENDED).stdout
    assert first == "one\nReplaced the text in 1 place.\nstdout:\nzero one one\n"
    assert flow.cli("approve", "r", "--answer", "fine").stdout == first
    assert (flow.work / "file").read_text() == "zero one one"


def test_the_socket_gives_a_part_and_stores_it_only_under_a_key(service):
    (service.root / "file").write_text("0123456789")
    client = service.start()
    for params, part in (({"offset": 7}, b"789"), ({"offset": 2, "length": 3}, b"234"), ({"offset": 99}, b"")):
        result = client.ask("get_file", path="file", **params)
        assert (result["base64"], result["size"]) == (encoded(part), 10)
    unkeyed = client.ask("get_file", path="file")
    assert client.ask("get", id=unkeyed["id"])["result"]["base64"] == {"withheld": True}
    keyed = client.ask("get_file", path="file", key="k")
    (service.root / "file").write_text("changed")
    assert client.ask("get_file", path="file", key="k")["base64"] == keyed["base64"] == unkeyed["base64"]
    for bad in ({"offset": -1}, {"offset": 1.5}, {"length": "1"}, {"length": (12 << 20) + 1}):
        assert client.refusal("get_file", path="file", **bad)[0] == INVALID_PARAMS
    for bad in ({"old_base64": ""}, {"old_base64": "?"}, {"replace_all": True}):
        assert client.refusal("put_file", path="file", base64="", **bad)[0] == INVALID_PARAMS
    assert (service.root / "file").read_text() == "changed"
