"""tooljail-flow fork: one reply changed, in a copy of the workdir as it was."""

import pytest
from flowing import REFUSED, SUSPENDED


def tree(root):
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def fork(flow, step, text, *options, run="r", name="f", **settings):
    (flow.outside / "reply").write_text(text)
    return flow.cli("fork", run, "--step", step, "--output", flow.outside / "reply", "--id", name, *options, **settings)


def test_a_fork_takes_back_later_changes_and_leaves_the_original(flow, parrot):
    (flow.work / "old").write_bytes(b"\0binary\xff")
    program = flow.python(r"""
        here = sh("pwd; echo first >log", workdir=os.getcwd())["stdout"]["text"].strip()
        word = model(f"in {here}, or {os.getcwd()}.").split(",")[0].split()[0]
        sh(f"echo {word} >>{here}/log; mv old {word}.old; mkdir {word}; date +%N >{word}/made", workdir=here)
        client.child(["tooljail", "call", "--", "sh", "-c", f"echo kid {word} >>log"])
        print(word)
    """)
    flow.run(program, "--label", "version=1")
    original, records = tree(flow.work), flow.records()
    assert fork(flow, 2, "other", "--label", "what=if").stdout == "other\n"
    copy = tree(flow.jail.base / "work-f")
    assert sorted(copy) == ["log", "other.old", "other/made"] and not (flow.jail.base / "work-f/in").exists()
    assert (copy["log"], copy["other.old"]) == (b"first\nother\nkid other\n", b"\0binary\xff")
    assert (tree(flow.work), flow.records(), len(parrot.heard)) == (original, records, 1)
    assert flow.records("run", run="f")[0]["labels"] == {"version": "1", "what": "if"}
    assert flow.cli("replay", "f").stdout == "other\n"

    fork(flow, 2, "third", run="f", name="g")
    assert tree(flow.jail.base / "work-f-g")["log"] == b"first\nthird\nkid third\n"
    flow.cli("verify")


@pytest.mark.parametrize(
    ("step", "text", "printed", "made"),
    [
        (1, "\ufeffchanged\r\n", "changed\nreal\nyes\n", True),
        (2, "as if\n", "value\nas if\n", False),
        (2, '{"outcome": "exited", "exit_code": 4, "stdout": "half"}', "value\nhalf4\n", False),
        (3, "no\n", "value\nreal\nno\n", True),
    ],
)
def test_each_kind_of_reply_can_be_changed(flow, step, text, printed, made):
    program = flow.script("""
        tooljail-flow step name value
        tooljail call -- sh -c 'echo real | tee made' || echo $?
        tooljail-flow ask well?
    """)
    flow.run(program, status=SUSPENDED)
    flow.cli("approve", "r", "--answer", "yes")
    done = fork(flow, step, text, "-C", flow.outside / "copy", status=0 if step == 3 else SUSPENDED)
    assert done.stdout == printed.replace("yes\n", "")
    assert (flow.outside / "copy/made").exists() == made


@pytest.mark.parametrize(
    ("call", "afterwards", "said"),
    [
        ("-p direct -- touch a", "", "it was not staged"),
        ("-- sh -c 'head -c 9M /dev/zero >.git/big'; tooljail call -- rm .git/big", "", "does not hold all"),
        ("-- sh -c 'echo one >.git/a'", "echo two >.git/a", "changed since"),
        ("-- sh -c 'echo one >a'", "echo two >a", "changed since"),
        ("-p look -- true", "mkdir ../work-f", "File exists"),
        ("-p look -- true", "", None),
    ],
)
def test_a_fork_that_would_not_be_true_to_the_step_is_refused(flow, call, afterwards, said):
    (flow.work / ".git").mkdir()
    flow.run(flow.script(f"tooljail-flow step a 1; tooljail call {call}"))
    flow.jail.host(afterwards)
    done = fork(flow, 1, "2", status=REFUSED if said else 0)
    assert (said or "forked from r") in done.stderr
    assert bool(flow.records(run="f")) == (not said)
    assert (flow.jail.base / "work-f").exists() == (said in (None, "File exists"))


def test_bad_choices_are_explained(flow):
    flow.run(flow.script("tooljail-flow step a 1; tooljail-flow ask well?"), status=SUSPENDED)
    assert "has steps 1 to 2" in fork(flow, 3, "x", status=REFUSED).stderr
    assert "no reply" in fork(flow, 2, "x", status=REFUSED).stderr
    assert "already" in fork(flow, 1, "x", name="r", status=REFUSED).stderr
    assert "inside the original" in fork(flow, 1, "x", "-C", "sub", status=REFUSED).stderr
    assert "--output FILE" in flow.cli("fork", "r", status=REFUSED).stderr


def test_a_fork_of_a_fork_takes_back_a_childs_changes_in_their_order(flow):
    program = flow.script("""
        word=$(tooljail-flow step word first)
        tooljail call -- sh -c "echo $word >>log"
        tooljail-flow child tooljail call -- sh -c 'echo child >>log'
        tooljail call -- sh -c 'echo last >>log'
        tooljail-flow step end 1
    """)
    flow.run(program)
    fork(flow, 5, "2")
    fork(flow, 1, "other", run="f", name="g")
    assert tree(flow.jail.base / "work-f-g") == {"log": b"other\nchild\nlast\n"}


def test_a_fork_runs_nothing_from_its_copy_or_from_the_original(flow):
    flow.run(flow.script("tooljail-flow step a 1"))
    for name, entry in [("f", "lib"), ("g", flow.work / "lib")]:
        flow.jail.env["PYTHONPATH"] = str(entry)
        assert "PYTHONPATH names" in fork(flow, 1, "2", name=name, status=REFUSED).stderr
        assert flow.records("start", run=name) == []


def test_a_fork_moves_the_workdirs_path_and_no_path_that_only_holds_it(flow):
    moved, kept = ["@", "@/a", "-I@", "x\n@", "a=@.", "file://@"], ["src@/a", ".@", "~@", "@.bak", "@s", "@é"]
    words = [word.replace("@", str(flow.work)) for word in moved + kept]
    flow.run(flow.python(f"client.step('a', 1); print(client.run(['echo', *{words}])['stdout']['text'], end='')"))
    expected = [word.replace("@", f"{flow.work}-f") for word in moved] + words[len(moved) :]
    assert fork(flow, 1, "2").stdout == " ".join(expected) + "\n"


def test_a_file_whose_edit_is_taken_back_keeps_its_mode(flow):
    modes = {"private": 0o600, "shared": 0o664, "tool": 0o700, "plain": 0o644, "script": 0o755}
    for name, mode in modes.items():
        (flow.work / name).write_text("old\n")
        (flow.work / name).chmod(mode)
    edit = "echo new | tee -a *; chmod 755 plain; chmod 644 script"
    flow.run(flow.python(f"if client.step('a', 1) == 1: sh({edit!r})"))
    fork(flow, 1, "2")
    copy = flow.jail.base / "work-f"
    assert tree(copy) == dict.fromkeys(modes, b"old\n") != tree(flow.work)
    assert {path.name: path.stat().st_mode & 0o777 for path in copy.iterdir()} == modes


def listing(flow, root):
    """Every name, with its type, mode, target and contents."""
    script = r"find . -printf '%p %y %m %l\n' | sort; find . -type f -exec cksum {} + | sort"
    return flow.jail.host(f"cd {root}; ({script}) | cat -v")


def test_a_fork_has_the_repository_as_it_was(flow):
    flow.jail.host("""
        git init -q; git config user.name A; git config user.email a@example.test
        echo 0 >a; git add a; git commit -qm zero; touch -d 2001-01-01 a
    """)
    program = flow.python("""
        def git(script):
            assert sh(script)["exit_status"] == 0
        git("git status && echo 1 >a && git commit -qam one && echo 2 >b")
        if client.step("go on", 1) == 1:
            for script in ["git status", "git add b", "git commit -m two", "git checkout -b x/y", "git gc -q"]:
                git(script)
            git("git init inner && echo 3 >inner/c && git -C inner add c")
    """)
    flow.run(program)
    flow.jail.host(f"""
        touch -d 2002-01-01 a; git status
        git config core.fsmonitor 'touch {flow.outside}/ran; false'
        git config filter.f.clean 'touch {flow.outside}/ran; cat'
        echo '* filter=f' >.git/info/attributes
    """)
    original = listing(flow, flow.work)
    fork(flow, 2, "2")
    assert listing(flow, flow.work) == original and not (flow.outside / "ran").exists()
    said = flow.jail.host("cd ../work-f; git fsck 2>&1; git log --all --format=%s; git status --short; git branch")
    assert said.splitlines()[:-1] == ["one", "zero", "?? b"] and "x/y" not in said
    assert (flow.outside / "ran").exists()


def test_a_fork_brings_back_modes_directories_and_links(flow):
    flow.jail.host(r"""
        mkdir -p empty gone/hollow kept .git/d; echo s >gone/secret; echo f >file; echo g >".git/$(printf '\377')"
        chmod 600 gone/secret; chmod 750 empty gone; ln -s nowhere .git/link; touch .git/d/nothing
    """)
    before = listing(flow, flow.work)
    edit = "rm -r gone file .git/*; mkdir -p file/a new; touch empty/a file/b; chmod 700 kept; ln -s .. .git/d"
    flow.run(flow.python(f"if client.step('a', 1) == 1: sh({edit!r})"))
    fork(flow, 1, "2")
    assert listing(flow, flow.jail.base / "work-f") == before != listing(flow, flow.work)


@pytest.mark.parametrize("edit", ["echo new >.git/d/a", "rm .git/d/a", "chmod 700 .git/d", "mkdir .git/d/new"])
@pytest.mark.parametrize("linked", [False, True])
def test_taking_back_follows_no_link_out_of_the_copy(flow, edit, linked):
    flow.jail.host("mkdir -p .git/d; echo old >.git/d/a")
    flow.run(flow.python(f"if client.step('a', 1) == 1: sh({edit!r})"))
    canary = flow.outside / "d"
    flow.jail.host(f"cp -a .git/d {canary}" + linked * f"; rm -r .git/d; ln -s {canary} .git/d")
    before = listing(flow, canary)
    fork(flow, 1, "2", status=REFUSED if linked else 0)
    assert listing(flow, canary) == before
    assert tree(flow.jail.base / "work-f") == ({} if linked else {".git/d/a": b"old\n"})


def test_a_missing_git_is_named_as_the_cause(flow):
    flow.run(flow.script("tooljail call -- touch a"))
    flow.jail.host("mkdir ../bin; ln -s $(command -v cp) $(command -v rm) ../bin")
    flow.jail.env["PATH"] = str(flow.jail.base / "bin")
    assert "cannot be taken back: run git: No such file" in fork(flow, 1, "", status=REFUSED).stderr
    assert not (flow.jail.base / "work-f").exists()
