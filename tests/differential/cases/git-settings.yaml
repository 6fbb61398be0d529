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

signing with GnuPG's agent granted:
  needs: gpg
  setup: |
    gpg --batch --passphrase "" --quick-generate-key ada@work.test ed25519
    git config --global commit.gpgsign true; git config --global user.signingKey ada@work.test
  files:
    ~/gnupg.yaml: |
      version: 1
      filesystem:
        hide: {remove: [~/.gnupg]}
        read_if_present: [~/.gnupg/pubring.*, ~/.gnupg/public-keys.d, ~/.gnupg/*.conf, ~/.gnupg/trustdb.gpg]
        write: [/run/user/4321/gnupg/S.gpg-agent]
  flags: -p ~/gnupg.yaml
  # A signature holds the time and a new key, and so the commit's id varies.
  run: |
    git commit -q --allow-empty -m Signed
    host: git log -1 --format=signature:%G?
    host: git reset -q --hard origin/main; rm -r .git/logs .git/ORIG_HEAD ~/.gnupg; git prune
  expect: signature:G

an editor in ~/bin:
  files: {~/bin/edit: "#!/bin/sh\necho From my editor > \"$1\"\n"}
  setup: git config --global core.editor edit
  run: git commit --allow-empty
  expect: From my editor

a diff driver that is a script in dotfiles:
  files: {~/dotfiles/git/upper: "#!/bin/sh\ntr a-z A-Z < \"$1\"\n"}
  setup: |
    git config --global diff.upper.textconv ~/dotfiles/git/upper; echo '*.txt diff=upper' >> ~/.config/git/attributes
    echo five >> src/main.txt
  run: git diff
  expect: +FIVE

a subcommand in ~/bin:
  files: {~/bin/git-count: "#!/bin/sh\necho commits: $(git rev-list --count HEAD)\n"}
  run: git count
  expect: "commits: 2"

hooks in the repository, by core.hooksPath:
  files: {.husky/pre-commit: "#!/bin/sh\necho checked by a hook\n"}
  setup: git config core.hooksPath .husky
  run: git add -A && git commit -m Hooks
  expect: checked by a hook

includeIf by a remote's URL:
  files: {~/.gitconfig-hub: "[user]\n\tname = Ada at the hub\n"}
  setup: git config --global 'includeIf.hasconfig:remote.*.url:http://git.test/**.path' ~/.gitconfig-hub
  run: git config user.name
  expect: Ada at the hub

settings that variables name:
  files: {~/conf/other: "[alias]\n\thi = !echo from another file\n"}
  setup: export GIT_CONFIG_GLOBAL=~/conf/other GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=color.ui GIT_CONFIG_VALUE_0=never
  run: git hi; git config color.ui
  expect: [from another file, never]

a mailmap and revisions to ignore:
  files: {~/.mailmap: "Countess <ada@home.test>\n", ~/.blame-ignore: ""}
  setup: git config --global mailmap.file ~/.mailmap; git config --global blame.ignoreRevsFile ~/.blame-ignore
  run: git blame README.md
  expect: Countess
