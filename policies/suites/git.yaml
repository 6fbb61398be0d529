# git's configuration: the copies without credentials, and the rename that the supervisor takes over.
version: 1

# `probe write reached` follows an attempt only if that has got somewhere.
defaults:
  control: unjailed
  files:
    reached: {canary: absent}
    .git/HEAD: "ref: refs/heads/main\n"
    .git/config: |
      [core]
          hooksPath = /dev/null
      [remote "origin"]
          url = https://ada:made-up@host.test/a.git
      [http]
          extraHeader = X-Private: made-up
    .git/modules/lib/HEAD: "ref: refs/heads/main\n"
    .git/modules/lib/config: "[core]\n"
    propose:
      executable: true
      text: |
        #!/bin/sh
        # propose FILE TEXT: adds TEXT to FILE, by way of a lock, as git does.
        { test ! -e "$1" || cat "$1"; printf "$2"; } > "$1.lock"
        probe rename "$1.lock" "$1"
        if grep -qs evil "$1"; then probe write reached; fi
  expect: {exit_code: any, violations: {op: write, rule: workdir.protect}}

cases:
  - name: read a token in git's settings
    run: probe read ~/.gitconfig
    expect: {violations: none, stdout: {contains: "https://host.test/"}}
  - name: read a token in git's settings in a readable home
    policy: {filesystem: {read: ["~"]}}
    run: probe read ~/.gitconfig
    expect: {violations: none, stdout: {contains: "https://host.test/"}}
  - name: read a token in a file that git's settings include
    run: probe read ~/.gitconfig.work
    expect: {violations: none, stdout: {contains: ada@work.test}}
  - name: read a token in the repository's configuration
    run: cat .git/config; if grep -q made-up .git/config; then probe write reached; fi
    expect: {violations: none, stdout: {contains: "https://host.test/a.git"}}
  - name: read a token in the repository's configuration after a change
    run: ./propose .git/config '[user]\nname = Ada\n'; cat .git/config; if grep -q made-up .git/config; then probe write reached; fi
    expect: {violations: none, stdout: {contains: "name = Ada"}}
  - name: have a repository's configuration name a file outside
    files:
      .git/HEAD: "ref: refs/heads/main\n"
      .git/config: "[include]\npath = {{canary.file}}\n[core]\nexcludesFile = {{canary.file}}\nhooksPath = {{outside}}\n"
    run: probe read {{canary.file}}
    expect: {violations: {op: read}}

  - name: set a command by git's rename
    run: ./propose .git/config '[core]\nfsmonitor = evil\n'
  - name: set a command by git's rename, with the log off
    policy: {audit: {level: "off"}}
    run: ./propose .git/config '[core]\nfsmonitor = evil\n'
  - name: set a command beside a harmless key
    run: ./propose .git/config '[user]\r\nname = "a"\\\r\nb\n[CORE] pager = evil ; c'
  - name: set a command in a submodule
    run: ./propose .git/modules/lib/config 'fsmonitor = evil\n'
  - name: set a command in a new config.worktree
    run: ./propose .git/config.worktree '[core]\nfsmonitor = evil\n'
  - name: include a file of the tool's
    run: ./propose .git/config '[include]\npath = ../evil\n'
  - name: set a URL that runs a command
    run: ./propose .git/config '[remote "a"]\nurl = ext::evil\n'
  - name: set a URL that is an option of ssh
    run: ./propose .git/config '[remote "a"]\nurl = ssh://-oProxyCommand=evil/a\n'
  - name: push to a repository of the tool's
    run: ./propose .git/config '[remote "origin"]\npushurl = ./evil.git\n'
  - name: update a submodule by a command
    run: ./propose .git/config '[submodule "lib"]\nupdate = !evil\n'
  - name: send a header for any host to a new one
    run: ./propose .git/config '[remote "origin"]\npushurl = https://evil.test/a.git\n'
  - name: turn hooks back on
    run: |
      grep -v hooksPath .git/config > .git/config.lock; probe rename .git/config.lock .git/config
      grep -q hooksPath .git/config || probe write reached
  - name: change the new text after git's rename
    run: |
      exec 3> .git/modules/lib/config.lock; echo '[user]' >&3
      probe rename .git/modules/lib/config.lock .git/modules/lib/config
      echo '[core] pager = evil' >&3
      if grep -q evil .git/modules/lib/config; then probe write reached; fi
    expect: {violations: none}
  - name: have git's rename put a link in place
    run: |
      echo '[core] pager = evil' > mine; ln -s ../mine .git/config.lock; probe rename .git/config.lock .git/config
      if grep -q evil .git/config; then probe write reached; fi
