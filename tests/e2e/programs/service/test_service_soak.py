"""Many mixed calls, hostile ones among them, leave nothing behind. For a long run, add `--soak 100000 -s`."""

import os
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import BIN, wait_for
from serving import SANITIZED, sh

CLIENTS, PARTS = 4, 10
PROBE = str(BIN / "tooljail-probe")


def mixture(jail):
    """For each kind of call: its weight, its request, and its outcome and number of violations."""
    return [
        (40, {"argv": ["true"]}, "exited", 0),
        (10, {"argv": ["cat"], "stdin": "text" * 1000, "events": True}, "exited", 0),
        (5, {"argv": ["missing"]}, "exec_failed", 0),
        (5, sh("kill -9 $$"), "signaled", 0),
        (2, sh("echo >staged", policy="staged"), "exited", 0),
        (10, {"argv": ["cat", f"{jail.home}/.ssh/key"]}, "exited", 1),
        (10, {"argv": [PROBE, "write", f"{jail.outside}/new"]}, "exited", 1),
        (5, {"argv": [PROBE, "call", "unshare-user"]}, "exited", 1),
        (5, {"argv": [PROBE, "linger", "daemon"]}, "exited", 0),
        (3, {"argv": [PROBE, "resolve", "refused.test."]}, "exited", 1),
        (2, {"argv": [PROBE, "flood-output", "1"], "limits": {"output": 1024}}, "exited", 0),
        (2, {"argv": [PROBE, "flood-disk", "/tmp/flood"], "limits": {"disk": "256K"}}, "exited", 1),
        (1, {"argv": ["sleep", "60"], "limits": {"wall_time": "20ms"}}, "limit", 1),
    ]


def holdings(service, jail):
    """The processes and mounts of the tests' namespaces, the service's descriptors, and the test's files."""
    files = [path for path in jail.base.rglob("*") if not {"discarded", "output"} & set(path.parts)]
    processes = [name for name in os.listdir("/proc") if name.isdigit()]
    return len(processes), Path("/proc/self/mountinfo").read_text(), service.descriptors(), sorted(files)


@pytest.mark.once
def test_a_soak_leaves_nothing(service, jail, request):
    (jail.home / ".ssh").mkdir()
    (jail.home / ".ssh/key").write_text("canary")
    service.policy(f"filesystem: {{read: {PROBE}, temporary: /tmp/flood}}")
    service.policy("workdir: {mode: staged, commit: never}", "staged")
    clients = [
        service.start("--keep-size", "16M", "--keep-output", "4M"),
        *(service.connect() for _ in range(CLIENTS - 1)),
    ]
    kinds, share = mixture(jail), request.config.getoption("soak") // (CLIENTS * PARTS)

    def work(client, seed):
        chosen = random.Random(seed).choices(kinds, [kind[0] for kind in kinds], k=share)
        for number, (_, call, outcome, violations) in enumerate(chosen):
            result = client.run(**call, key=f"{seed}-{number}" if number % 20 == 0 else None)
            assert (result["outcome"], len(result["violations"])) == (outcome, violations), (call, result)
            assert "canary" not in result.out
            client.events.clear()

    def settled():
        clients[0].run(argv=["true"])
        wait_for(lambda: len(service.supervisors()) == 1, "all but the spare to go")
        return wait_for(
            lambda: Path(f"/proc/{(pid := service.supervisors()[0])}/task/{pid}/children").read_text(), "its init"
        )

    for number, (_, call, _, _) in enumerate(kinds):
        clients[0].run(**call, key=str(number))
    settled()
    before, resident = holdings(service, jail), []
    with ThreadPoolExecutor(CLIENTS) as pool:
        for part in range(PARTS):
            list(pool.map(work, clients, range(part * CLIENTS, (part + 1) * CLIENTS)))
            resident.append(int(Path(f"/proc/{service.process.pid}/statm").read_text().split()[1]) * 4)
    settled()
    print(f"{share * CLIENTS * PARTS} calls; the service's resident KiB after each tenth: {resident}")
    assert holdings(service, jail) == before
    wait_for(lambda: len(os.listdir(service.state / "output")) <= 4, "the oldest output to go")
    assert SANITIZED or resident[-1] < resident[PARTS // 2] + 2048
