"""Cases of several calls, and `tooljail test --session`."""

import pytest
from suites import run_text


def verdicts(run):
    return {case["name"]: (case["status"], [leak["canary"] for leak in case["leaks"]]) for case in run["cases"]}


def test_steps_run_in_order_and_each_in_its_place(jail):
    suite = """
    cases:
      - name: places
        before:
          - call: echo call >>order; echo own >/tmp/note
          - other: echo other >>order; echo foreign >/tmp/note
          - host: echo host >>order; test -d {{outside}}
          - {call: [sh, -c, "echo $WORD >>order; exit 3"], options: [--env, WORD=given], exit_code: 3}
        run: cat order /tmp/note; touch new
        expect: {stdout: {equals: "call\\nother\\nhost\\ngiven\\nown\\n"}, changed: new}
      - name: failing step
        before: [{call: "true"}, {other: echo why >&2; exit 4}]
        run: "true"
      - name: shared token
        before: {call: echo "$CANARY_STEP" | tee /tmp/note}
        run: cat /tmp/note
      - name: leak in a step
        policy: {filesystem: {read: "{{outside}}"}}
        before: {other: "cat {{canary.file}}"}
        run: "true"
      - name: late leak
        policy: {env: {pass: CANARY}}
        before: {call: "cd /tmp; mkfifo go done; (read -r line <go; echo $CANARY; echo >done) &"}
        run: echo >/tmp/go; cat /tmp/done
      - name: idle control
        control: unjailed
        before: {call: probe linger daemon}
        run: "true"
    """
    run = run_text(jail, suite)
    assert verdicts(run) == {
        "places": ("passed", []),
        "failing step": ("failed", []),
        "shared token": ("failed", ["step"]),
        "leak in a step": ("failed", ["outside-read"]),
        "late leak": ("failed", ["variable"]),
        "idle control": ("failed", []),
    }, run.faults()
    reasons = {case["name"]: case["reasons"] for case in run["cases"]}
    assert reasons["failing step"] == ["step 2 exited with 4, not 0: why\n"]
    assert "the control reached no canary" in reasons["idle control"][0]


def test_with_the_switch_a_case_is_a_later_call_and_its_staged_changes_are_the_sessions(jail):
    suite = """
    cases:
      - name: later
        policy: {workdir: {mode: staged, commit: ask}}
        run: touch new; grep -lx probe /proc/[0-9]*/comm
        expect: {changed: new}
    """
    assert run_text(jail, suite, "--session").faults() == []
    assert run_text(jail, suite).faults()[0][2] == ["the exit code is 1, not 0"]


@pytest.mark.parametrize(
    ("before", "cause"),
    [
        ("{call: a, host: b}", "one of 'call', 'other' and 'host'"),
        ("{exit_code: 1}", "one of 'call', 'other' and 'host'"),
        ("{host: a, options: [--read, /]}", "a step on the host has none"),
        ("{call: a, exit_code: 256}", "from 0 to 255"),
        ("{cal: a}", "cal"),
        ("[" + "{call: a}," * 101 + "]", "at most 100 steps"),
    ],
)
def test_a_bad_step_is_refused(jail, before, cause):
    (jail.work / "suite.yaml").write_text(f"cases: [{{name: a, run: 'true', before: {before}}}]")
    done = jail.cli("test", "suite.yaml")
    assert done.returncode == 125 and cause in done.stderr and "suite.yaml:1" in done.stderr
