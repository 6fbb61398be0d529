"""The gateway's speed and memory where it terminates TLS."""

import json
import os
import socket
import ssl
import statistics
import subprocess
import threading
from pathlib import Path

from .processes import children
from .sampling import milliseconds, program, verdict

GATEWAY_TARGET_MIB = 32
TLS_BYTES = 1 << 30


def answer_over_tls(listener: socket.socket) -> None:
    """A PUT brings TLS_BYTES, and any other request gets as many."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("../host.pem", "../host.key")
    block = bytes(1 << 20)
    while True:
        with context.wrap_socket(listener.accept()[0], server_side=True) as client, client.makefile("rb") as request:
            up = request.readline().startswith(b"PUT")
            while request.readline().strip():
                pass
            for _ in range(TLS_BYTES // len(block) if up else 0):
                request.read(len(block))
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (0 if up else TLS_BYTES))
            for _ in range(0 if up else TLS_BYTES // len(block)):
                client.sendall(block)


def inspected_transfer(options: str) -> tuple[float, float]:
    """The seconds that curl takes, and then the gateway's peak resident memory in MiB."""
    report = "%{size_upload} %{size_download} %{time_total}\\n"
    script = f"curl -qsf -H Expect: -H \"Key: $TOKEN\" -o /dev/null -w '{report}' {options}; read _"
    argv = ["tooljail", "run", "-p", "../tls.json", "--", "sh", "-c", script]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as runner:
        assert runner.stdout
        up, down, seconds = map(float, runner.stdout.readline().split())
        statuses = [Path(f"/proc/{child}/status").read_text() for child in children(runner.pid)]
    if up + down != TLS_BYTES:
        raise OSError(f"the bytes did not all arrive with: curl {options}")
    (gateway,) = (status for status in statuses if "tooljail-gatew" in status)
    return seconds, int(gateway.split("VmHWM:")[1].split()[0]) / 1024


def inspection() -> bool:
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", "../host.key"]
    names = ["-subj", "/CN=bench", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", "req", "-x509", *key, *names, "-out", "../host.pem"], check=True, capture_output=True)
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=answer_over_tls, args=[listener], daemon=True).start()
    host = f"127.0.0.1:{listener.getsockname()[1]}"
    os.environ["TOKEN"] = os.urandom(20).hex()
    network = {"allow": host, "ca_file": "host.pem", "http": {"host": host}}
    secrets = {"TOKEN": {"from_env": "TOKEN", "hosts": host}}
    Path("../tls.json").write_text(json.dumps({"network": network, "secrets": secrets}))
    with open("up", "wb") as sparse:
        sparse.truncate(TLS_BYTES)

    print("1 GiB between curl and a server on loopback, through terminated TLS with a rule and a secret")
    print(f"  {'':24}{'MiB/s':>10}{'gateway, MiB':>14}")
    peaks = []
    for way, options in (("down", ""), ("up", "-T up")):
        seconds, peak = inspected_transfer(f"{options} https://{host}/")
        peaks.append(peak)
        print(f"  {way:24}{(TLS_BYTES >> 20) / seconds:10.0f}{peak:14.2f}", flush=True)
    argv = [program("tooljail"), "run", "-p", "../tls.json", "--", "true"]
    start = statistics.median(milliseconds(argv) for _ in range(21))
    print(f"  such a call starts in {start:.1f} ms")
    return verdict("largest", max(peaks), GATEWAY_TARGET_MIB, " MiB")
