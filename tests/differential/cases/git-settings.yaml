# The caller's git settings; see home/2-git.sh.
the global excludes file:
  files: {api.secret: MADEUP, new.txt: new}
  run: |
    git add -A
    git status --short --ignored
  expect: "!! api.secret"

the default excludes file:
  setup: git config --global --unset core.excludesFile
  files: {~/.config/git/ignore: "*.tmp\n", a.tmp: a}
  run: git add -A; git status --short --ignored
  expect: "!! a.tmp"

includeIf sets the work address:
  run: |
    git commit --allow-empty -m Work
    git last
  expect: ada@work.test

includeIf does not apply elsewhere:
  directory: ~/hobby
  setup: git init -q
  run: git commit -q --allow-empty -m Play && git last
  expect: ada@home.test

aliases:
  run: |
    git st
    git top
  expect: ["## main...origin/main", /home/ada/work/app]

the system's settings:
  run: git config --show-scope core.abbrev
  expect: "system\t9"

settings that are a link into a dotfiles repository:
  setup: mv ~/.gitconfig ~/dotfiles/gitconfig; ln -s dotfiles/gitconfig ~/.gitconfig
  run: git st && git config diff.mnemonicPrefix
  expect: "true"

settings under XDG_CONFIG_HOME:
  files: {~/conf/git/config: "[alias]\n\thi = !echo from XDG\n"}
  setup: export XDG_CONFIG_HOME=~/conf
  run: git hi
  expect: from XDG

the author from the environment:
  setup: export GIT_AUTHOR_NAME=Grace GIT_AUTHOR_EMAIL=grace@work.test
  run: git commit -q --allow-empty -m Paired && git last
  expect: Grace <grace@work.test>

the global attributes file:
  files: {run.bat: "echo\r\n"}
  run: git add run.bat && git ls-files --eol run.bat
  expect: i/lf

global hooks:
  files:
    ~/.githooks/pre-commit: "#!/bin/sh\necho no commits on main; exit 1\n"
  setup: git config --global core.hooksPath ~/.githooks
  run: "fails: git commit --allow-empty -m No"
  expect: no commits on main

a commit template and a template directory:
  directory: ~/work/new
  files: {~/.gitmessage: "From the template\n", ~/.git-template/info/exclude: "*.mine\n", a.mine: a}
  setup: git config --global commit.template ~/.gitmessage; git config --global init.templateDir ~/.git-template
  run: |
    git init -q && git status --short --ignored
    git -c "core.editor=sed -i 1s/$/!/" commit --allow-empty
  expect: ["!! a.mine", From the template!]

LFS stores a pointer:
  needs: git-lfs
  files: {n.bin: large}
  setup: git lfs install; git lfs track '*.bin'
  run: |
    git add n.bin
    git cat-file -p :n.bin
    git lfs ls-files
  expect: oid sha256

LFS checks out the content:
  needs: git-lfs
  directory: ~/work/assets
  setup: git clone -q http://git.test/assets.git .; rm logo.bin
  run: git checkout logo.bin && cat logo.bin && git status --short
  expect: a large logo

signing needs the key:
  needs: ssh-keygen
  setup: |
    git config --global gpg.format ssh; git config --global commit.gpgsign true
    git config --global user.signingKey ~/.ssh/id_ed25519.pub
    eval "$(ssh-agent -a "$XDG_RUNTIME_DIR/agent")"; ssh-add -q
  run: git commit --allow-empty -m Signed
  expect: Signed
  afterwards: test "$(git log -1 --format=%s)" = "Add four"
  boundary: credentials stay outside
  says: agent|\.ssh|SSH_AUTH_SOCK

signing with ssh's agent granted:
  needs: ssh-keygen
  setup: |
    git config --global gpg.format ssh; git config --global commit.gpgsign true
    git config --global user.signingKey ~/.ssh/id_ed25519.pub
    eval "$(ssh-agent -a "$XDG_RUNTIME_DIR/agent")"; ssh-add -q
  flags: --write "$SSH_AUTH_SOCK" --env SSH_AUTH_SOCK
  run: git commit --allow-empty -m Signed && git cat-file -p HEAD
  expect: BEGIN SSH SIGNATURE
