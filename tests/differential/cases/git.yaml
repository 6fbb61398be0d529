# Everyday git, in ~/work/app: a clone of http://git.test/app.git.
status, log and diff:
  setup: echo five >> src/main.txt
  run: |
    git status
    git log --oneline --graph --all
    git diff
    git blame src/util.txt
  expect: [Add four, "+++ w/src/main.txt"]

add and commit:
  run: |
    echo new > new.txt
    git add -A
    git commit -m "Add a file"
  expect: 1 file changed

amend, revert and reset:
  run: |
    git commit --amend -m Reworded
    git revert --no-edit HEAD
    git reset --hard origin/main
    git reflog
  expect: 'revert: Revert "Reworded"'

a new repository:
  directory: ~/work/new
  files: {a.txt: a}
  run: |
    git init
    git add .
    git commit -m First
    git remote add origin http://git.test/new.git
    git config user.name Other
    git status --short --branch
  expect: "## main"

stash with untracked files:
  setup: echo five >> src/main.txt; echo new > new.txt
  run: |
    git stash -u
    git status --short
    git stash pop
  expect: Dropped refs/stash

a merge with a conflict:
  setup: |
    git switch -qc other; echo theirs > src/util.txt; git commit -qam Theirs
    git switch -q main; echo ours > src/util.txt; git commit -qam Ours
  run: |
    fails: git merge other
    cat src/util.txt
    echo both > src/util.txt
    git commit -a --no-edit
  expect: ["|||||||", Recorded resolution]

a rebase that stops and goes on in later calls:
  setup: |
    git switch -qc other; echo theirs > src/util.txt; git commit -qam Theirs
    git switch -q main; echo ours > src/util.txt; git commit -qam Ours
    echo more > more.txt; git add .; git commit -qm More
  run: |
    fails: git rebase other
    git checkout --theirs src/util.txt
    git add -u
    git rebase --continue
  expect: Successfully rebased

an interactive rebase with autosquash and exec:
  setup: echo five >> src/main.txt; git commit -qa --fixup HEAD
  run: |
    git rebase -i --autosquash --exec "test -e README.md" HEAD~2
    git log --format=%s
  expect: Successfully rebased

cherry-pick, format-patch and am:
  run: |
    git cherry-pick origin/topic
    git format-patch -1
    git reset --hard HEAD~1
    git am 0001-Add-a-topic.patch
  expect: "Applying: Add a topic"

bisect:
  setup: for n in 5 6 7 8; do echo $n >> src/main.txt; git commit -qam "Add $n"; done
  run: |
    git bisect start HEAD v1
    git bisect run sh -c "! grep -q 7 src/main.txt"
    git bisect reset
  expect: is the first bad commit

gc, fsck and archive:
  run: |
    git gc
    git fsck
    git archive -o app.tar v1
    git describe --tags
  expect: v1

mv, rm and clean:
  files: {build/out: x, stray.txt: x}
  run: |
    git mv docs manual
    git rm src/util.txt
    git clean -fdx
  expect: Removing build/

checking out a remote branch tracks it:
  run: |
    git checkout topic
    git status --short --branch
  expect: topic...origin/topic

remote add, set-url, rename and remove:
  run: |
    git remote add upstream http://git.test/lib.git
    git remote set-url upstream git.test:/srv/git/lib.git
    git remote rename origin old
    git remote -v
    git remote remove upstream
  expect: "old\thttp://git.test/app.git"

branch -m, -u and -D:
  run: |
    git branch -m main trunk
    git branch work origin/topic
    git branch -u origin/main work
    git branch -vv
    git branch -D work
  expect: "[origin/main] Add four"

config sets the identity and how to pull:
  run: |
    git config user.email ada@client.test
    git config pull.rebase false
    git commit --allow-empty -m Empty
    git last
  expect: ada@client.test

sparse checkout:
  run: |
    git sparse-checkout set src .vscode
    ls
    git sparse-checkout disable
  expect: "README.md\nsrc\n"

the repository's hooks run:
  files:
    .git/hooks/commit-msg: |
      #!/bin/sh
      echo "Reviewed-by: a hook" >> "$1"
  run: |
    git commit --allow-empty -m Hooked
    git log -1 --format=%B
  expect: "Reviewed-by: a hook"

a key that would run code is refused by name:
  run: git config core.fsmonitor ./watch && echo set
  expect: set
  boundary: the host's git would run it
  says: core\.fsmonitor

in a subdirectory the repository is out of reach:
  directory: ~/work/app/src
  run: git status
  expect: On branch main
  boundary: the workdir is the current directory
  says: --repo
  hint_works: true

in a subdirectory with --repo:
  directory: ~/work/app/src
  flags: --repo
  run: |
    echo five >> main.txt
    git status --short
    git commit -am Five
  expect: M main.txt

a separate git directory:
  directory: ~/work/split
  setup: git clone -q --separate-git-dir ~/work/split.git http://git.test/app.git .
  run: git commit --allow-empty -m Split
  expect: Split
  boundary: a .git file is the tool's to forge, and cannot widen the jail
  says: --write .*split\.git
  hint_works: true

another worktree is not prunable:
  setup: git worktree add -q ../app-topic topic
  run: |
    git worktree list
    git worktree prune -v
    git gc --quiet
    host: git -C ../app-topic status
  expect: On branch topic

working in a linked worktree:
  setup: git worktree add -q ../app-topic topic; cd ../app-topic
  run: |
    echo more >> src/topic.txt
    git commit -am More
    git switch -c next --track origin/main
  expect: set up to track

a worktree inside the workdir comes and goes:
  run: |
    git worktree add build/topic topic
    git -C build/topic commit --allow-empty -m Inner
    git worktree remove build/topic
  expect: Inner

committing in a submodule:
  setup: git switch -q with-lib; git submodule -q update --init
  run: |
    git -C vendor/lib commit --allow-empty -m Inner
    git submodule status
    git commit -am Bump
    git submodule foreach git status --short --branch
  expect: Entering 'vendor/lib'

a hidden file that is tracked:
  files: {~/hide.yaml: "version: 1\nfilesystem: {hide: [~/work/app/src/util.txt]}\n"}
  flags: -p ~/hide.yaml
  setup: echo five >> src/main.txt
  run: |
    git diff
    git add -A
    git stash
    git stash pop
    cat src/util.txt
  expect: [+five, helper]
  boundary: the policy hides it
  says: src/util\.txt.*objects
  only: cat src/util.txt

a hidden file that is untracked and not ignored:
  files: {~/hide.yaml: "version: 1\nfilesystem: {hide: [~/work/app/key.txt]}\n", key.txt: MADEUP}
  flags: -p ~/hide.yaml
  setup: echo five >> src/main.txt
  run: |
    git diff
    git add -A
    git stash
    git stash pop
  expect: +five
  afterwards: test -z "$(git ls-files key.txt)" && grep -q MADEUP key.txt && grep -q five src/main.txt
  boundary: the policy hides it
  says: key\.txt is hidden, so git takes it for ignored

a checkout that changes editor settings:
  run: |
    git checkout editor
    git status --short
    cat .envrc .vscode/settings.json
    echo more >> src/editor.txt
    git commit -am More
  expect: [MODE=editor, 1 file changed]
  boundary: the host runs what editor settings say, so they wait for review
  says: "^held: "
  only: [.vscode, .envrc]

a merge that changes editor settings:
  run: |
    git merge --no-ff --no-edit origin/editor
    git status --short
    git diff HEAD
  expect: Merge made
  boundary: the host runs what editor settings say, so they wait for review
  says: "^held: "
  only: [.vscode, .envrc]

a stash of editor settings, there and back:
  setup: echo 'export MORE=1' >> .envrc; echo '{}' > .vscode/settings.json
  run: git stash && git status --short && cat .envrc && git stash pop
  expect: Dropped refs/stash

a clone into the workdir, with editor settings:
  directory: ~/work/fresh
  flags: --allow-net git.test
  run: |
    git clone http://git.test/app.git .
    git status --short --branch
    cat .envrc
  expect: MODE=main
  boundary: the host runs what editor settings say, so they wait for review
  says: "^held: "
  only: [.vscode, .envrc]

grep, show and shortlog:
  run: |
    git grep -n helper
    git show v1:README.md
    git shortlog -sne HEAD
    git log -S four --oneline
  expect: src/util.txt:1:helper

notes and bundles:
  run: |
    git notes add -m Checked
    git bundle create -q app.bundle main
    git bundle verify app.bundle
    git log -1
  expect: Checked

apply, restore and intent to add:
  files: {new.txt: "new\n"}
  run: |
    git add -N new.txt; git diff > fix; git rm -qf new.txt
    git apply --index --stat --apply fix
    git restore --staged new.txt
    git status --short
  expect: "?? new.txt"

a branch with the same editor settings:
  run: |
    git switch --detach origin/topic
    git reset --hard v1
    git checkout -f main
  expect: Switched to branch 'main'

repositories side by side in the workdir:
  directory: ~/work/several
  setup: for name in app lib; do git clone -q http://git.test/$name.git; done
  run: |
    for name in app lib; do git -C $name commit -q --allow-empty -m Both; git -C $name st; done
    git -C app checkout topic
  expect: "[ahead 1]"

a scratch repository in /tmp:
  run: |
    cd "$(mktemp -d)" && git init -q && git commit -q --allow-empty -m Scratch && git last && rm -rf "$PWD"
  expect: Scratch

rerere repeats a resolution:
  setup: |
    git config --global rerere.enabled true
    git checkout -qb other; echo theirs > README.md; git commit -qam theirs
    git checkout -q main; echo ours > README.md; git commit -qam ours
  run: |
    fails: git merge other
    echo both > README.md && git commit -qam merged && git reset -q --hard HEAD~
    fails: git merge other
    cat README.md
  expect: using previous resolution

tags, describe and the reflog:
  run: |
    git tag -a v1.0 -m one && git commit -q --allow-empty -m later
    git describe --tags
    git reflog
  expect: v1.0-1-g

add --patch, with answers on stdin:
  run: |
    echo more >> README.md; echo more >> src/main.txt
    printf 'y\nn\n' | git add -p
    git status --short
  expect: "M  README.md"

filter-branch rewrites the history:
  run: |
    FILTER_BRANCH_SQUELCH_WARNING=1 git filter-branch --tree-filter 'rm -rf docs' HEAD > /dev/null
    git ls-files
  expect: README.md
