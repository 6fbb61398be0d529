"""The client of test_network_property.py, which runs in a jail and outside. It prints what it saw of each case.

usage: network_client.py CASES_AS_JSON CA_FILE
"""

import contextlib
import hashlib
import json
import random
import socket
import ssl
import struct
import sys
from concurrent.futures import ThreadPoolExecutor

STALL_SECONDS = 1


def digest(data):
    return f"{len(data)}:{hashlib.sha256(data).hexdigest()[:12]}"


def request_of(case):
    head = b"POST / HTTP/1.1\r\nHost: a.test:%d\r\nContent-Length: %d\r\n\r\n" % (case["port"], case["up"])
    return head + random.Random(case["port"]).randbytes(case["up"])


def part_size(case):
    """How much of its body a response has that is cut short."""
    return int((case["down"] - 1) * case["cut"])


def without_chunking(body):
    data = b""
    while b"\r\n" in body:
        size, _, body = body.partition(b"\r\n")
        if not int(size, 16):
            return data + b"<last chunk>"
        data, body = data + body[: int(size, 16)], body[int(size, 16) + 2 :]
    return data


def parse(data):
    head, _, body = bytes(data).partition(b"\r\n\r\n")
    return head, without_chunking(body) if b"chunked" in head else body


def has_all_before_the_stall(case, data):
    return not case["cut"] or (b"\r\n\r\n" in data and len(parse(data)[1]) >= part_size(case))


def receive(connection, case):
    """The response as HTTP means it, since an inspecting gateway writes it anew; and how the connection ended."""
    data, end = bytearray(), "closed"
    try:
        while True:
            if case["server"] == "stalls" and has_all_before_the_stall(case, data):
                connection.settimeout(STALL_SECONDS)
            if not (more := connection.recv(1 << 16)):
                break
            data += more
    except TimeoutError:
        end = "timeout"
    except (ConnectionError, ssl.SSLEOFError):
        end = "broken"
    head, body = parse(data)
    return [head[:12].decode(), digest(body), end]


def run(case, context):
    try:
        connection = socket.create_connection(("a.test", case["port"]), 60)
    except ConnectionRefusedError:
        return "refused"
    if case["tls"]:
        connection = context.wrap_socket(connection, server_hostname="a.test", suppress_ragged_eofs=False)
    with connection:
        try:
            connection.sendall(request_of(case))
        except (ConnectionError, ssl.SSLEOFError):
            return "could not send"
        if case["client"] == "resets":
            connection.recv(1)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        if case["client"] in ("resets", "leaves"):
            return "sent"
        if case["client"] == "half-closes":
            with contextlib.suppress(OSError):  # the reset may be there already, and recv tells of it
                connection.shutdown(socket.SHUT_WR)
        return receive(connection, case)


if __name__ == "__main__":
    cases, trust = json.loads(sys.argv[1]), ssl.create_default_context()
    trust.load_verify_locations(sys.argv[2])
    trust.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    with ThreadPoolExecutor(len(cases)) as pool:
        print(json.dumps(list(pool.map(lambda case: run(case, trust), cases))))
