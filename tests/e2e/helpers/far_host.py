"""The tests' "public" host: a network namespace behind a veth pair, with no route beyond it.

Run as root in that namespace. It then stays in the background and hands its sockets to the tests, which may
be unprivileged: a request on the Unix socket is the JSON of [ADDRESS, PORT, TYPE], and the answer is bound.
"""

import json
import os
import socket
import subprocess
import sys

LINKS = """
link add far type veth peer name near netns 1
address add 203.0.113.2/24 dev far
address add 203.0.113.3/24 dev far
address add 10.99.0.2/24 dev far
link set far up
"""


def hand_out(client):
    address, port, kind = json.loads(client.recv(1000))
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind) as made:
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        made.bind((address, port))
        socket.send_fds(client, [b"bound"], [made.fileno()])


def main(path):
    subprocess.run(["ip", "-batch", "-"], input=LINKS, text=True, check=True)
    if os.path.exists("/proc/net/if_inet6"):
        subprocess.run(["ip", "address", "add", "2001:db8::2/64", "dev", "far", "nodad"], check=True)
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(path)
    listener.listen()
    os.chmod(path, 0o666)
    if os.fork():
        return
    while True:
        with listener.accept()[0] as client:
            try:
                hand_out(client)
            except OSError as error:
                client.send(str(error).encode())


if __name__ == "__main__":
    main(sys.argv[1])
