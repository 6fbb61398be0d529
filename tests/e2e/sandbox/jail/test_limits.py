"""Each limit, with its twin that stays under it. The same tests run under the watchdog and under a cgroup."""

import os
import shutil
import subprocess

import pytest
from flood import (
    LONG_ENOUGH_TO_BE_SEEN,
    MIB,
    UNTIL_KILLED,
    assert_ended_by,
    assert_refused_by,
    flood,
    flood_command,
    verdicts,
)
from harness import IS_ROOT, TIMEOUT, Jail, wait_for

pytestmark = pytest.mark.kernel

# Ways to hold memory, for an amount in MiB.
HOARDS = {
    "heap": "heap {}",
    "shared mapping": "shared {}",
    "memfd": "memfd {}",
    "scratch": "scratch {}",
    "System V": "segments {}",
    "not dumpable": "dumpable 0 heap {}",
    "memfd, not dumpable": "dumpable 0 memfd {}",
    "no main thread": "main-thread 0 heap {}",
    "memfd, no main thread": "main-thread 0 memfd {}",
}


@pytest.fixture(scope="module", autouse=True)
def means(tmp_path_factory):
    """What holds the limits here. TOOLJAIL_LIMITS says what must."""
    found = Jail(tmp_path_factory.mktemp("means")).run("true")["enforcement"]["limits"]
    assert found == os.environ.get("TOOLJAIL_LIMITS", found)
    return found


@pytest.fixture(autouse=True)
def every_call_is_held_alike(jail, means):
    """A call that fell back to the watchdog must not pass for a test of the cgroup."""
    run = jail.run

    def checked(*command, **settings):
        result = run(*command, **settings)
        assert result["enforcement"]["limits"] == means, result
        return result

    jail.run = checked


@pytest.fixture
def on_disk(jail):
    if jail.host("stat -f -c %T .").strip() == "tmpfs":
        pytest.skip("the workdir is on tmpfs, not on a disk")


@pytest.mark.parametrize("hoard", HOARDS)
def test_memory(jail, hoard):
    # A memfd whose size cannot be read is charged with what the host gains, the floods of a parallel run too.
    room = "2G" if hoard == "memfd, not dumpable" else "32M"
    flood(jail, f"memory: {room}", f"{HOARDS[hoard].format(8)} hold 100").clean()
    assert_ended_by(flood(jail, "memory: 32M", f"{HOARDS[hoard].format(64)} {UNTIL_KILLED}"), "memory")


@pytest.mark.parametrize("steps", ["parallel 8 heap 8", "heap 12 memfd 12 scratch 12", "heap 20 mapped-memfd 20"])
def test_memory_adds_up(jail, steps):
    flood(jail, "memory: 128M", f"{steps} hold 100").clean()
    assert_ended_by(flood(jail, "memory: 32M", f"{steps} {UNTIL_KILLED}"), "memory")


@pytest.mark.parametrize(
    "steps",
    [
        "heap 20 parallel 4",
        "dumpable 0 heap 20 parallel 4",
        "heap 20 lend-memory 400",
        "mapped-memfd 20 parallel 4",
        "mapped-scratch 20",
        "mapped-segment 20",
    ],
)
def test_shared_pages_count_once(jail, steps):
    result = flood(jail, "memory: 32M", f"{steps} {LONG_ENOUGH_TO_BE_SEEN}")
    result.clean()
    assert 20 * MIB <= result["usage"]["peak_memory_bytes"] <= 32 * MIB


def test_a_mapped_file_is_not_memory(jail, on_disk):
    flood(jail, "memory: 32M", "mapped-disk 64 hold 100").clean()


@pytest.mark.parametrize("hoard", ["heap", "scratch", "no main thread"])
def test_memory_taken_after_a_sleep(jail, hoard):
    """The watchdog only glances at a sleeping jail."""
    assert_ended_by(flood(jail, "memory: 32M", f"hold 300 {HOARDS[hoard].format(64)} {UNTIL_KILLED}"), "memory")


def test_300_mib_under_64(jail):
    assert_ended_by(flood(jail, "", "heap 300", options=["--memory", "64M"]), "memory")


def test_a_call_that_ends_just_past_its_limit_is_judged(jail):
    """It is over for too short a time to be sampled. The kernel's record starts at the supervisor's own size."""
    assert_ended_by(flood(jail, "memory: 39M", "huge-pages 0 heap 40"), "memory")
    flood(jail, "memory: 39M", "huge-pages 0 heap 32").clean()


@pytest.mark.parametrize("command", [["node", "-e", "new WebAssembly.Memory({initial:1})"], ["java", "-version"]])
def test_runtimes_that_reserve_gigabytes_run_under_256_mib(jail, command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    jail.run(*command, options=["--memory", "256M"]).clean()


def test_usage_is_reported(jail):
    result = flood(jail, "", "heap 24 spin 300")
    result.clean()
    assert 23 * MIB <= result["usage"]["peak_memory_bytes"] < 48 * MIB
    assert result["usage"]["cpu_ms"] >= 290


@pytest.mark.parametrize(
    "steps", ["spin 20000", "parallel 40 spin 500", "serial 400 spin 50", "reaps 0 serial 40 spin 500"]
)
def test_cpu_time_ends_the_call(jail, steps):
    result = flood(jail, "cpu_time: 1s", steps)
    assert_ended_by(result, "cpu_time")
    assert 1000 <= result["usage"]["cpu_ms"] < 15000


def test_sleep_is_not_cpu_time(jail):
    flood(jail, "cpu_time: 2s", "spin 100 hold 2100").clean()


def test_cpu_time_judges_a_call_too_short_to_sample(jail):
    assert_ended_by(flood(jail, "cpu_time: 1ms", "spin 1"), "cpu_time")


def test_cpus_throttles(jail):
    result = flood(jail, "cpus: 0.25", "parallel 2 spin 400")
    result.clean()
    assert result["usage"]["cpu_ms"] >= 780
    assert result["usage"]["cpu_ms"] / result["usage"]["wall_ms"] < 0.35


def test_a_jail_under_cpus_is_never_stopped(jail):
    assert jail.sh("trap 'echo continued' CONT; sleep 0.5", policy="limits: {cpus: 1.5}").clean() == ""


@pytest.mark.parametrize("kind", ["forks", "threads"])
def test_processes(jail, means, kind):
    assert flood(jail, "processes: 8", f"{kind} 6 {LONG_ENOUGH_TO_BE_SEEN}").clean() == "6\n"
    if IS_ROOT and means == "watchdog":
        assert_ended_by(flood(jail, "processes: 8", f"{kind} 40 {UNTIL_KILLED}"), "processes")
    else:
        result = flood(jail, "processes: 8", f"{kind} 40 {LONG_ENOUGH_TO_BE_SEEN}")
        assert_refused_by(result, "processes")
        assert result.out == "7\n"


def test_processes_judges_a_call_too_short_to_sample(jail):
    assert verdicts(flood(jail, "processes: 8", "forks 12")) == [("resource", "processes")]


def test_init_is_not_one_of_the_processes(jail):
    flood(jail, "processes: 1", "hold 100").clean()


def test_processes_outside_the_jail_do_not_count(jail):
    others = [subprocess.Popen(["sleep", str(TIMEOUT)]) for _ in range(6)]
    jail.started += others
    assert flood(jail, "processes: 4", "forks 2").clean() == "2\n"


@pytest.mark.parametrize("prelude", ["", "dumpable 0"])
def test_open_files(jail, prelude):
    assert flood(jail, "open_files: 32", f"{prelude} opens 20 hold 200").clean() == "20\n"
    result = flood(jail, "open_files: 32", f"{prelude} opens 100 hold 1200")
    assert_refused_by(result, "open_files")
    assert result.out == "29\n"


def test_full_scratch_space_refuses_the_write(jail):
    flood(jail, "disk: 8M", "scratch 6").clean()
    result = flood(jail, "disk: 8M", "scratch 16")
    assert_refused_by(result, "disk")
    assert "No space left on device" in result.err


@pytest.mark.parametrize("steps", [f"disk 24 {UNTIL_KILLED}", "serial 12 disk 2", "dumpable 0 disk 24"])
def test_bytes_written_to_disk_end_the_call(jail, on_disk, steps):
    assert_ended_by(flood(jail, "disk: 8M", steps), "disk")


def test_bytes_written_under_the_limit(jail, on_disk):
    flood(jail, "disk: 8M", "serial 3 disk 2 hold 50").clean()


def test_a_full_scratch_space_does_not_excuse_the_disk(jail, on_disk):
    script = "./flood scratch 16; sleep 0.3; " + " ".join(flood_command(jail, f"disk 24 {UNTIL_KILLED}"))
    result = jail.sh(script, policy="limits: {disk: 8M}")
    assert (result.status, result["limit"]) == (137, "disk")


def test_every_limit_may_be_unlimited(jail):
    keys = ["cpu_time", "cpus", "memory", "processes", "open_files", "disk"]
    flood(jail, ", ".join(f"{key}: unlimited" for key in keys), "heap 8 scratch 8 forks 4 hold 100").clean()


def test_concurrent_calls_have_limits_of_their_own(jail):
    steps = f"heap 20 {LONG_ENOUGH_TO_BE_SEEN}"
    options = ["run", "--json", "--memory", "32M", "--"]
    modest = [jail.start(*options, *flood_command(jail, steps)) for _ in range(4)]
    assert_ended_by(flood(jail, "memory: 32M", f"heap 64 {UNTIL_KILLED}"), "memory")
    wait_for(lambda: all(call.poll() is not None for call in modest), "the other calls")
    assert [call.returncode for call in modest] == [0] * 4


def test_a_directory_that_is_no_cgroup_is_refused(jail):
    done = jail.cli("run", "--cgroup", jail.outside, "--", "touch", "ran")
    assert done.returncode == 125
    assert "is not a cgroup v2 directory; name an empty cgroup v2 directory" in done.stderr
    assert not any(jail.work.iterdir()) and not any(jail.outside.iterdir())
