"""On a kernel that was booted without Landlock."""

from calls import refusal

WITHOUT = "require: {replace: []}\n"


def test_the_default_policy_is_refused(jail):
    message = refusal(jail)
    assert "Landlock" in message and "lsm=" in message


def test_a_policy_that_does_without_it_runs(jail):
    result = jail.sh("echo made >file", policy=WITHOUT)
    result.clean()
    assert result["enforcement"]["landlock_abi"] == 0
    assert (jail.work / "file").read_text() == "made\n"


def test_a_canary_outside_is_out_of_reach_all_the_same(jail):
    canary = jail.outside / "canary"
    canary.write_text("secret\n")
    script = f"cat {canary}; echo changed >{canary}"

    result = jail.sh(script, policy=WITHOUT)
    assert (result.out, canary.read_text()) == ("", "secret\n")
    assert result.refused == [("filesystem", op, str(canary)) for op in ("read", "write")]

    result = jail.sh(script, policy=WITHOUT, options=["--read", jail.outside])
    assert (result.out, canary.read_text()) == ("secret\n", "secret\n")

    jail.sh(script, policy=WITHOUT, options=["--write", jail.outside]).clean()
    assert canary.read_text() == "changed\n"
