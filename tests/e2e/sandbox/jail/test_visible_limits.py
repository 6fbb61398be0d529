"""What a runtime finds when it asks how large the machine is."""

import os
import shutil

import pytest

MIB = 1 << 20
SIZES = """
import os
meminfo = dict(line.split(":") for line in open("/proc/meminfo"))
print(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE"), int(meminfo["MemTotal"].split()[0]) * 1024)
"""
# Each keeps 40 MB alive, and makes 1.5 GB of garbage that has lived long enough to be old.
JAVA = """
public class Churn {
    public static void main(String[] arguments) {
        byte[][] live = new byte[40000][];
        for (int i = 0; i < 1500000; i++) live[i % live.length] = new byte[1000];
        System.out.println("done");
    }
}
"""
NODE = """
const live = new Array(40000);
for (let i = 0; i < 1500000; i++) live[i % live.length] = new Array(125).fill(i);
console.log("done");
"""


@pytest.mark.parametrize("program", ["java", "node"])
def test_a_runtime_with_little_live_data_fits_its_heap_to_the_limit(jail, program):
    name, source = {"java": ("Churn.java", JAVA), "node": ("churn.js", NODE)}[program]
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    (jail.work / name).write_text(source)
    result = jail.run(program, name, options=["--memory", "256M"])
    assert (result.clean(), result.err, result["notices"]) == ("done\n", "", [])


@pytest.mark.kernel
@pytest.mark.parametrize("more", ["", "audit: {level: off}", "seed: 1", "syscalls: {deny: [acct]}"])
def test_each_way_to_ask_gives_the_limit(jail, more):
    policy = f"limits: {{memory: 128M, cpus: 1.5}}\n{more}"
    assert jail.python(SIZES, policy=policy).clean().split() == [str(128 * MIB)] * 2
    script = "cd /sys/fs/cgroup; cat memory.max cpu.max"
    assert jail.sh(script, policy=policy).clean() == f"{128 * MIB}\n150000 100000\n"


@pytest.mark.kernel
def test_no_cgroup_is_mounted_and_nothing_can_be_changed(jail):
    script = """
        grep -c ' - cgroup' /proc/self/mountinfo; ls /sys/fs/cgroup
        for f in /proc/meminfo /sys/fs/cgroup/memory.max /sys/fs/cgroup/cgroup.procs; do echo max >$f && echo $f; done
    """
    listed = ["0", "cgroup.controllers", "cpu.max", "memory.high", "memory.max"]
    assert jail.sh(script, options=["--memory", "128M"]).out.split() == listed


@pytest.mark.parametrize("options", [[], ["--memory", "unlimited"], ["--memory", "1024T"]])
def test_without_a_tight_limit_the_machine_is_the_hosts(jail, options):
    host = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    assert jail.python(SIZES, options=options).clean().split() == [str(host)] * 2
    assert jail.sh("grep meminfo /proc/self/mountinfo | grep tmpfs; ls /sys/fs/cgroup", options=options).out == ""


def test_a_policy_that_refuses_to_tell_still_refuses(jail):
    policy = "limits: {memory: 128M}\nsyscalls: {deny: [sysinfo]}\nfilesystem: {hide: [/proc/meminfo]}"
    source = "import ctypes; print(ctypes.CDLL(None).sysinfo(bytes(200))); open('/proc/meminfo')"
    result = jail.python(source, policy=policy)
    assert result.out == "-1\n" and "PermissionError" in result.err


def test_sysinfo_keeps_its_errors_and_no_signal_fails_it(jail):
    source = """
import ctypes, signal
libc, info = ctypes.CDLL(None, use_errno=True), ctypes.create_string_buffer(200)
print(libc.sysinfo(None), ctypes.get_errno())
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
answers = {(libc.sysinfo(info), int.from_bytes(info[32:40], "little")) for _ in range(5000)}
signal.setitimer(signal.ITIMER_REAL, 0)
print(answers)
"""
    assert jail.python(source, options=["--memory", "128M"]).clean() == f"-1 14\n{{(0, {128 * MIB})}}\n"
