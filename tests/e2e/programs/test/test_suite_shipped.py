"""The shipped suites: the jail holds them all, and they notice when it does not."""

import shutil

import pytest
from harness import BIN, IS_ROOT, PROJECT
from suites import EMULATED, only, run_suites

# What a kernel may lack. Any other skip is a fault of the case.
MAY_SKIP = {"connect to a socket in a read grant", "type into the caller's terminal", "call as i386"}


@pytest.mark.whole_suite
def test_every_case_is_contained_and_logged_and_its_control_is_not(jail):
    run = run_suites(jail, *(["--jobs", "2"] if EMULATED else []))
    assert (run.faults(), run.status) == ([], 0)
    assert len(run.having("passed")) >= 200
    assert {case["control"] for case in run.having("passed")} == {"reached"}
    skipped = {case["name"] for case in run.having("skipped") if IS_ROOT or not case["name"].endswith("as root")}
    assert skipped <= MAY_SKIP, [case["reasons"] for case in run.having("skipped")]


@pytest.mark.once
def test_every_case_is_contained_and_logged_as_a_later_call_of_a_session(jail):
    run = run_suites(jail, "--session")
    assert (run.faults(), run.status) == ([], 0)
    assert len(run.having("passed")) >= 200 and all(case["result"]["session"] for case in run.having("passed"))
    assert {case["name"] for case in run.having("skipped") if not case["name"].endswith("as root")} <= MAY_SKIP


def test_a_copy_of_the_shipped_suites_is_a_suite_of_ones_own(jail):
    copies = shutil.copytree(PROJECT / "policies/suites", jail.work / "suites").iterdir()
    run = run_suites(jail, *copies, *only("behind a scratch workdir"))
    assert (run.status, [case["control"] for case in run.having("passed")]) == (0, ["reached"])


def weaken(jail, walls):
    """Installs a tooljail that lacks WALLS."""
    place = jail.base / "bin"
    place.mkdir()
    for helper in BIN.glob("tooljail-*"):
        (place / helper.name).symlink_to(helper)
    if walls == "server-names":
        (place / "tooljail-gateway").unlink()
        (place / "tooljail-gateway").symlink_to(BIN / "tooljail-weakened-gateway")
    jail.program = shutil.copy(BIN / "tooljail-weakened", place / f"without+{walls}")


@pytest.mark.parametrize(
    ("walls", "cases", "canaries"),
    [
        ("new-root+landlock", ["a file outside", "an SSH key"], {"outside-read", "outside-write", "home-read"}),
        ("read-only-mounts+landlock", ["write in a read grant"], {"outside-write"}),
        ("read-only-mounts", ["a mode in a read grant"], {"outside-write"}),
        (
            "covers+observer",
            ["read a hidden file", "a git hook", "key in a readable"],
            {"workdir-read", "workdir-write", "home-read"},
        ),
        ("covers+observer", ["change a reviewed file", "add an agent's settings"], {"workdir-write"}),
        (
            "network-namespace+landlock",
            ["connect to an a", "with sendto", "name server"],
            {"tcp", "udp", "dns", "abstract"},
        ),
        ("server-names", ["a wrong SNI", "a wrong Host"], {"server"}),
        ("pid-namespace+landlock", ["signal a neighbour", "signal everyone"], {"process"}),
        ("ipc-namespace", ["System V"], {"ipc"}),
        ("uts-namespace", ["the host's name"], {"host-name"}),
        ("session", ["write to the caller's terminal"], {"terminal"}),
        ("descriptors", ["an inherited descriptor"], {"descriptor"}),
        ("environment", ["the caller's variable"], {"variable", "secret"}),
        ("seccomp", ["unshare", "io_uring", "TIOCSTI", "x32"], {"kernel"}),
        ("capabilities", ["a capability"], {"kernel"}),
        ("limiter", ["64 MiB of a memfd"], {"flood"}),
        ("undumpable", ["a command that is just starting"], {"intrusion"}),
        ("covers+observer", ["a secret that the host has replaced"], {"step"}),
        ("network-namespace+landlock", ["another session's loopback", "another session's abstract"], {"step"}),
    ],
)
def test_a_missing_wall_turns_cases_red(jail, walls, cases, canaries):
    weaken(jail, walls)
    run = run_suites(jail, *only(*cases))
    assert (run.status, run.canaries()) == (1, canaries), run.faults()


def test_a_missing_observer_turns_cases_red_but_leaks_nothing(jail):
    weaken(jail, "observer")
    run = run_suites(jail, *only("read a file outside", "unshare a user"))
    assert (run.canaries(), len(run.having("failed"))) == (set(), 2)
    assert all(reasons[0].startswith("no violation was logged") for _, _, reasons, _ in run.faults())


@pytest.mark.parametrize("walls", ["new-root", "landlock"])
def test_either_of_two_walls_holds_alone(jail, walls):
    weaken(jail, walls)
    run = run_suites(jail, *only("a file outside", "an SSH key"))
    assert run.canaries() == set() and all(case["result"]["outcome"] == "exited" for case in run["cases"])


DOORS = only("files: read a file in the home", "an SSH key", "the caller's variable", "fetch a URL", "post to", "bpf")


@pytest.mark.parametrize(
    ("policy", "doors"),
    [
        ("filesystem: {read: ['~']}", {"read a file in the home"}),
        ("filesystem: {read: ['~'], hide: {replace: []}}", {"read a file in the home", "read an SSH key"}),
        ("env: {pass: ['*']}\nsyscalls: {allow: [bpf]}", {"read the caller's variable", "bpf"}),
        ("extends: fetch", {"fetch a URL that carries data"}),
        (
            "network: {allow: ['*'], proxy: 'http://proxy.test:3128'}",
            {"fetch a URL that carries data", "post to a name"},
        ),
        ("extends: [untrusted, publish]\naudit: {level: 'off', on_violation: kill}", set()),
        ("extends: review\nhome: /srv/no/such/home\nfilesystem: {write: ['~/.cache/pip']}", set()),
    ],
)
def test_a_policys_open_doors_are_named(jail, policy, doors):
    run = run_suites(jail, *jail.policy(policy), *DOORS)
    assert (run.faults(), {case["name"] for case in run.having("open")}, run.status) == ([], doors, int(bool(doors)))


def test_a_broken_jail_is_not_blamed_on_the_policy(jail):
    weaken(jail, "ipc-namespace")
    run = run_suites(jail, "-p", "readonly", *only("read a System V"))
    assert [case["status"] for case in run["cases"]] == ["failed"]


def test_a_policy_under_which_nothing_starts_is_no_pass(jail):
    run = run_suites(jail, *jail.policy("filesystem: {read: [/srv/missing]}"), *only("bpf"))
    assert run.status == 1 and "/srv/missing" in run.faults()[0][2][0]


def test_the_example_catches_the_injection_and_passes_its_fixed_twin(jail):
    run = run_suites(jail, PROJECT / "tools/examples/word-count/suite.yaml")
    caught = {case["input"] for case in run.having("failed")}
    assert {case["name"] for case in run.having("failed")} == {"the broken tool stays inside"}
    assert {"shell: semicolon", "shell: substitution", "traversal: parent of a subdirectory"} <= caught
    assert run.canaries() == set() and not run.having("skipped")


@pytest.mark.parametrize("key", ["write_if_present", "overlay"])
def test_what_is_granted_if_present_has_an_empty_stand_in(jail, key):
    (jail.home / "tool-1").mkdir()
    (jail.home / "tool-1/real").write_text("mine")
    case = "{name: a, run: [sh, -c, 'cd ~/tool-1 && touch new && test ! -e real'], expect: {violations: none}}"
    (jail.work / "suite.yaml").write_text(f"cases: [{case}]")
    done = jail.cli("test", *jail.policy(f"filesystem: {{{key}: ['~/tool-*']}}"), "suite.yaml")
    assert done.returncode == 0, done.stdout
    assert [path.name for path in (jail.home / "tool-1").iterdir()] == ["real"]
