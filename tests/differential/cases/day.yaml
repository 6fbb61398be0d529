# The repository is tooljail's own source, with the other projects of the home beside it.
a day's work on a real repository:
  needs: meson ninja rg
  directory: ~/work/tooljail
  flags: --allow-net git.test
  setup: |
    cp -r --preserve=timestamps /run/differential/project/. .; echo /build/ > .gitignore; echo __pycache__/ >> .gitignore
    git init -q; git add -A; git -c core.looseCompression=0 commit -qm "Import the source"
    git clone -q --bare . /srv/git/tooljail.git; git remote add origin http://git.test/tooljail.git
    git fetch -q; git branch -qu origin/main
    git clone -q /srv/git/tooljail.git "$XDG_RUNTIME_DIR/colleague"
  files:
    notes.secret: MADEUP
  run: |
    # Look around.
    git pull
    git st
    rg -l notices_free src/lib/result
    wc -l src/lib/result/*.c | tail -n 1
    git switch -c count-notices
    # Build, break, mend.
    meson setup build -Doptimization=0 -Ddebug=false | grep -c YES
    ninja --quiet -C build ../src/lib/result/notices.c^
    echo 'size_t notices_count(const struct notices *notices) { return notices->cuont; }' >> src/lib/result/notices.c
    fails: ninja --quiet -C build ../src/lib/result/notices.c^
    sed -i s/cuont/count/ src/lib/result/notices.c
    echo 'size_t notices_count(const struct notices *notices);' >> src/lib/result/notices.h
    ninja --quiet -C build ../src/lib/result/notices.c^
    git diff --stat
    git add -A
    git commit -m "Count the notices"
    git push
    # Something urgent, on another branch.
    echo "A line in progress." >> README.md
    git stash
    git switch -c urgent origin/main
    python3 -m compileall -q tools/clients/python
    PYTHONPATH=tools/clients/python python3 -c "import tooljail; print(tooljail.__name__)"
    git mv tools/demo tools/show && bash -n tools/show
    git commit -m "Rename the demo"
    git push origin HEAD:main
    git switch count-notices
    git branch -D urgent
    git stash pop
    git commit -a --fixup HEAD
    # A colleague got there first.
    host: (cd "$XDG_RUNTIME_DIR/colleague" && git pull -q && echo "Their line." >> README.md && git commit -qam Theirs && git push -q)
    git fetch
    fails: git rebase -i --autosquash origin/main
    sed -i -E "/^(<{7}|={7}|>{7}|\|{7})/d" README.md
    git add README.md
    git rebase --continue
    git push --force-with-lease
    # Land it.
    git switch main
    git merge --ff-only count-notices
    git tag -a v9 -m Release
    git push --follow-tags
    git push origin --delete count-notices
    git branch -d count-notices
    git log --format="%an <%ae> %s"
    host: git status --short --branch --ignored; git fsck --no-dangling
  expect: [cuont, "ada@work.test> Count the notices", v9 -> v9, "!! notes.secret"]
  varies: [build/meson-logs, build/meson-private, build/.ninja_*]
