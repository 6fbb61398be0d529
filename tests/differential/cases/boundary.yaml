# What a tool leaves or wants outside its workdir.
a directory moved to /tmp is kept:
  run: mv -v src /tmp/backup > /dev/null && echo moved
  expect: moved
  afterwards: grep -rqx helper ~/.local/state/tooljail
  boundary: /tmp is private
  says: "^files_left: .*/tmp/backup"
  only: /tmp/backup

a file moved to the home is kept:
  files: {report.pdf: the only copy}
  run: mv report.pdf ~/ && echo moved
  expect: moved
  afterwards: test -e report.pdf || grep -rq "the only copy" ~/.local/state/tooljail
  boundary: the home is private
  says: report\.pdf

a write beside a workdir in the home:
  directory: ~/p
  run: echo result > ../out && echo written
  expect: written
  boundary: the home is private
  says: /home/ada/out|~/out

a server that was left running:
  run: |
    nohup sleep 100 > /dev/null 2>&1 & until pgrep -x sleep > /dev/null; do :; done
    host: pgrep -cx sleep
  expect: "1"
  boundary: no process outlives its call
  says: "^processes_killed: .*sleep"

a grant that a hidden directory defeats:
  needs: /srv/ssh/host_key
  flags: --read ~/.ssh/known_hosts
  run: cut -d " " -f 1 /home/ada/.ssh/known_hosts
  expect: git.test
  boundary: credentials stay outside
  says: "remove: \\[?~/\\.ssh"

a grant to write a hidden directory:
  files: {~/.gnupg/gpg.conf: ""}
  flags: --write ~/.gnupg
  run: echo armor >> ~/.gnupg/gpg.conf && echo written
  expect: written
  boundary: credentials stay outside
  says: "remove: \\[?~/\\.gnupg"

a hidden directory, once its rule is removed:
  files:
    ~/.gnupg/gpg.conf: ""
    ~/gnupg.yaml: "version: 1\nfilesystem: {write: [~/.gnupg], hide: {remove: [~/.gnupg]}}\n"
  flags: -p ~/gnupg.yaml
  run: echo armor >> ~/.gnupg/gpg.conf && echo written
  expect: written

a grant to write editor settings:
  flags: --write .vscode
  run: echo {} > .vscode/settings.json && echo written
  expect: written
  boundary: the host runs what editor settings say, so they wait for review
  says: "remove: \\[?\\.vscode"

a grant of a sibling project:
  flags: --write ../py
  run: cp README.md ../py && ls ../py
  expect: calc.py

the one grant that learn drafts for modules outside the workdir:
  needs: node
  directory: ~/apps/server
  files: {server.js: "console.log(require('m1'), 'modules')"}
  setup: |
    for n in {1..30}; do mkdir -p ../node_modules/m$n; echo "module.exports = 1 + require('m$((n + 1))')" > ../node_modules/m$n/index.js; done
    echo "module.exports = 0" > ../node_modules/m31.js
    tooljail learn -y -o "$XDG_RUNTIME_DIR/draft.yaml" -- node server.js || true
  flags: -p "$XDG_RUNTIME_DIR/draft.yaml"
  run: node server.js
  expect: 30 modules
  afterwards: test "$(grep -c '^ *- .*node_modules' "$XDG_RUNTIME_DIR/draft.yaml")" = 1
