"""Set-up with many matches, and what ends a call before its tool starts. tools/bench has the times."""

import collections
import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import TIMEOUT, wait_for
from serving import spare


def make_matches(top, count):
    for number in range(count):
        (top / f"p{number // 50}/d{number}").mkdir(parents=True)
        (top / f"p{number // 50}/d{number}/x.gen").write_text("canary")


@pytest.mark.kernel
@pytest.mark.parametrize("policy", ["workdir: {hide: '**/*.gen'}", "filesystem: {read_if_present: 'work/*/*/*.gen'}"])
def test_each_match_takes_a_few_mounts_and_none_is_stacked_on_the_others(jail, policy):
    make_matches(jail.work, 600)
    before = len(jail.run("cat", "/proc/self/mountinfo").clean().splitlines())
    script = "cut -d' ' -f1,2 /proc/self/mountinfo; for d in p0 p0/d0 p11/d599; do mv $d moved; echo >$d/x.gen; done"
    result = jail.sh(script, policy=policy)
    parents = dict(line.split() for line in result.out.splitlines())
    assert 2 * 600 < len(parents) - before < 5 * 600

    def depth(mount):
        return 1 + depth(parents[mount]) if parents.get(mount, mount) != mount else 0

    assert max(map(depth, parents)) < 10
    assert not (jail.work / "moved").exists()
    assert collections.Counter(path.read_text() for path in jail.work.glob("*/*/x.gen")) == {"canary": 600}


@pytest.mark.kernel
def test_directories_that_the_host_replaces_are_pinned_again_without_a_copy_of_each_mask(jail):
    make_matches(jail.work, 100)
    script = """
        wc -l </proc/self/mountinfo; read -r _
        until grep -q '/p0/d0/x.gen ' /proc/self/mountinfo; do sleep .05; done
        while mv p0/d0 p0/moved; do mv p0/moved p0/d0; done 2>&-; wc -l </proc/self/mountinfo
    """
    policy = jail.policy("workdir: {hide: '**/*.gen'}\naudit: {level: off}")
    runner = jail.start("run", *policy, "--", "sh", "-c", script, stdin=subprocess.PIPE)
    before = int(runner.stdout.readline())
    jail.host("mkdir next; echo new >next/x.gen; rm -r p0/d0; mv next p0/d0")
    assert int(runner.communicate("\n", timeout=TIMEOUT)[0]) < before + 10


def test_pins_hold_in_several_grants_at_once(jail):
    jail.host("for top in . ../outside; do mkdir -p $top/a/b $top/free; echo canary >$top/a/b/key; done")
    script = "for top in . ../outside; do for d in a/b a free; do mv $top/$d $top/moved && echo $d; done; done"
    policy = f"filesystem: {{write: {jail.outside}, hide: {jail.base}/*/a/b/key}}\naudit: {{level: off}}"
    assert jail.sh(script, policy=policy).out == "free\nfree\n"


def test_pins_in_distant_grants_bring_no_second_proc(jail):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as far:
        jail.host(f"for top in . {far}; do mkdir $top/a; echo canary >$top/a/key; done")
        policy = f"filesystem: {{write: {far}, hide: [{far}/a/key, {jail.work}/a/key]}}"
        script = f"grep -c ' / [^ ]* .* - proc ' /proc/self/mountinfo; mv a b || mv {far}/a {far}/b || echo pinned"
        assert jail.sh(script, policy=policy).out == "1\npinned\n"


def endless_search(jail, key):
    """A policy whose planning would take minutes, in little memory."""
    top = jail.work / "top"
    top.mkdir()
    for number in range(3000):
        os.mknod(top / f"{number:a>200}")
    if key == "hide":
        return json.dumps({"workdir": {"hide": [f"top/*{'a' * 100}b{number}" for number in range(5000)]}})
    for number in range(300):
        (top / f"link{number}").symlink_to(".")
    return json.dumps({"filesystem": {key: [f"{top}/link*/link*/*{'a' * 100}b"]}})


def blocks_sigterm(pid):
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["SigBlk"], 16) & 1 << 14


def assert_not_started(jail, result, outcome, status):
    assert (result["outcome"], result["exit_status"], result["signal"]) == (outcome, status, None), result
    assert not (jail.work / "ran").exists()


@pytest.mark.parametrize("key", ["hide", "read_if_present", "write_if_present"])
def test_the_wall_time_ends_the_search_for_matches(jail, key):
    result = jail.run("touch", "ran", policy=endless_search(jail, key), options=["--timeout", "0.5"])
    assert_not_started(jail, result, "limit", 124)
    assert result.status == 124 and "was not started" in result["violations"][0]["hint"]


def test_sigterm_ends_the_search_for_matches(jail):
    runner = jail.start("run", "--json", *jail.policy(endless_search(jail, "hide")), "--", "touch", "ran")
    wait_for(lambda: blocks_sigterm(runner.pid), "the planning to begin")
    runner.terminate()
    assert_not_started(jail, json.loads(runner.communicate(timeout=TIMEOUT)[0]), "canceled", 143)
    assert runner.returncode == 143


def test_a_cancel_ends_the_search_for_matches(service):
    service.policy(endless_search(service.jail, "read_if_present"))
    client = service.start()
    client.send("run", argv=["touch", "ran"], key="k")
    wait_for(lambda: client.ask("get", key="k")["state"] == "running", "the call to begin")
    assert_not_started(service.jail, client.ask("cancel", key="k")["result"], "canceled", 143)


@pytest.mark.parametrize("outcome, status", [("limit", 124), ("canceled", 143)])
def test_the_wall_time_and_a_cancel_end_an_init_that_does_not_get_the_jail_built(service, outcome, status):
    client = service.start()
    client.run(argv=["true"])
    _, init = spare(service)
    os.kill(init, signal.SIGSTOP)
    call = client.send("run", argv=["touch", "ran"], key="k", limits={"wall_time": 1 if outcome == "limit" else 500})
    if outcome == "canceled":
        wait_for(lambda: "TracerPid:\t0" not in Path(f"/proc/{init}/status").read_text(), "the end of the planning")
        client.send("cancel", key="k")
    assert_not_started(service.jail, client.result(call), outcome, status)
