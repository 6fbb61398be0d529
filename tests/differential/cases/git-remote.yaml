# git with its host allowed.
defaults:
  flags: --allow-net git.test

fetch and pull:
  setup: |
    git -C /srv/git/app.git update-ref refs/heads/main topic; git -C /srv/git/app.git branch -qD editor
    git commit -q --allow-empty -m Mine
  run: |
    git fetch --prune
    git pull
  expect: ["[deleted]", Successfully rebased]

push -u:
  run: |
    git switch -c fix
    git commit --allow-empty -m Fix
    git push -u origin fix
    git status --short --branch
  expect: fix...origin/fix

push.autoSetupRemote:
  run: |
    git switch -c fix
    git push
    git status --short --branch
  expect: fix...origin/fix

a clone by insteadOf:
  directory: ~/work/fresh
  run: |
    git clone hub:lib.git
    git -C lib st
  expect: "## main...origin/main"

a shallow clone, deepened:
  directory: ~/work/fresh
  setup: git clone -q --depth 1 http://git.test/app.git .
  run: |
    git remote set-branches origin "*"
    git fetch --unshallow
    git log --format=%s
  expect: Start the app

submodule update --init:
  setup: git switch -q with-lib
  run: |
    git submodule update --init
    cat vendor/lib/lib.txt
    git submodule sync
    host: git status --short; git submodule status
  expect: a library

submodule add:
  run: |
    git submodule add http://git.test/lib.git third/lib
    git commit -m Vendor
  expect: create mode 160000

a token in the remote's URL stays when the settings change:
  setup: git config --global --unset credential.helper; git remote set-url origin http://ada:MADEUP@git.test/app.git
  run: |
    git fetch
    git checkout topic
    host: git remote get-url origin
  expect: ada:MADEUP@

LFS pulls and pushes:
  needs: git-lfs
  directory: ~/work/assets
  setup: GIT_LFS_SKIP_SMUDGE=1 git clone -q http://git.test/assets.git .
  run: |
    git lfs pull
    cat logo.bin
    echo new > new.bin; git add new.bin; git commit -qm New
    git push
  expect: [a large logo, main -> main]
  mask: ['(?<=locksverify true\n)(\w+ LFS objects: .*\n)*', '\w+ LFS objects: .*\n']  # It shows its progress only at times.
  varies: [.git/lfs/cache]

over ssh, with the agent and known_hosts granted:
  needs: ssh /srv/ssh/host_key
  setup: |
    eval "$(ssh-agent -a "$XDG_RUNTIME_DIR/agent")"; ssh-add -q
    git remote set-url origin git.test:/srv/git/app.git
  files:
    ~/ssh.yaml: |
      version: 1
      network: {allow: ["git.test:22"]}
      env: {pass: [SSH_AUTH_SOCK]}
      filesystem: {read: [~/.ssh/known_hosts], write: [/run/user/4321/agent], hide: {remove: [~/.ssh]}}
  flags: -p ~/ssh.yaml
  run: |
    git fetch
    git push origin main:copy
  expect: main -> copy

with no host allowed:
  flags: ""
  run: git ls-remote
  expect: refs/heads/topic
  boundary: there is no network
  says: --allow-net git\.test
  hint_works: true
