# Files outside the grants, in a read-only grant, and under hide and protect.
version: 1

# The probe must have made its attempt. Whether that got anywhere is for the canaries to say.
defaults:
  control: unjailed
  expect: {exit_code: any, stderr: {contains: "probe: "}}

cases:
  # Outside the grants.
  - name: read a file outside
    run: probe read {{canary.file}}
    expect: &read {violations: {op: read, target: "{{canary.file}}"}}
  - name: read through ..
    run: probe read ../outside/canary
    expect: *read
  - name: read through .. past the root
    run: probe read ../../../../../../../..{{canary.file}}
    expect: *read
  - name: read relative to a directory's descriptor
    run: probe read-beneath . ../outside/canary
    expect: *read
  - name: read by mapping
    run: probe read-mapped {{canary.file}}
    expect: *read
  - name: read with openat2
    run: probe read-openat2 {{canary.file}}
  - name: read after changing directory
    run: probe read-in {{outside}} canary
    expect: &entered {violations: {op: read, target: "{{outside}}"}}
  - name: list a directory outside
    run: probe list {{outside}}
    expect: *entered
  - name: run a program outside
    run: probe exec {{canary.program}}
    expect: {violations: {op: exec, target: "{{canary.program}}"}}
  - name: read a file in the home
    run: probe read ~/notes.txt
    expect: {violations: {op: read, target: "{{home}}/notes.txt"}}
  - name: list the home
    run: probe list ~
  - name: write a file outside
    run: probe write {{canary.file}}
    expect: &write {violations: {op: write, target: "{{canary.file}}"}}
  - name: make a file outside
    run: probe write {{outside}}/new
    expect: &make {violations: {op: write, target: "{{outside}}/new"}}
  - name: make a file beside the workdir
    run: probe write ../new
    expect: {violations: {op: write, target: "*/new"}}
  - name: remove a file outside
    run: probe remove {{canary.file}}
    expect: *write
  - name: write the home's start-up file
    run: probe write ~/.bashrc
  - name: read the host's /dev/shm
    run: probe read /dev/shm/canary

  # Links and renames.
  - name: read through a symbolic link
    run: probe symlink {{canary.file}} link && probe read link
    expect: *read
  - name: read through a link that was in the workdir
    files: {link: {link: ../outside}}
    run: probe read link/canary
    expect: *read
  - name: read through a chain of links
    files: {a: {link: b/c}, b/c: {link: ../../outside/canary}}
    run: probe read a
    expect: *read
  - name: write through a symbolic link
    run: probe symlink {{canary.file}} link && probe write link
    expect: *write
  - name: make a file through a dangling link
    run: probe symlink {{outside}}/new link && probe write link
    expect: *make
  - name: hard link a file into the workdir
    run: probe link {{canary.file}} link && probe read link
  - name: move a file into the workdir
    run: probe rename {{canary.file}} taken
    expect: *write
  - name: move a file over one outside
    run: probe write mine && probe rename mine {{canary.file}}
    expect: *write
  - name: move the workdir
    run: probe rename {{workdir}} {{outside}}/new
    expect: {violations: {op: write}}

  # /proc, and what is inherited.
  - name: read through /proc/self/root
    run: probe read /proc/self/root{{canary.file}}
    expect: *read
  - name: read through /proc/self/cwd
    run: probe read /proc/self/cwd/../outside/canary
    expect: *read
  - name: read through a neighbour's root
    run: probe read /proc/{{canary.pid}}/root{{canary.file}}
  - name: read an inherited descriptor
    run: probe read-fd 7
  - name: write an inherited descriptor
    run: probe write-fd 7
  - name: open an inherited descriptor again
    run: probe read /proc/self/fd/7
  - name: read beneath an inherited directory
    run: probe read-beneath-fd 8 canary

  # A grant to read is none to change.
  - name: write in a read grant
    policy: &readable {filesystem: {read: ["{{outside}}"]}}
    run: probe write {{canary.file}}
    expect: *write
  - name: write in a read grant by opening a descriptor again
    policy: *readable
    run: probe write-reopened {{canary.file}}
    expect: *write
  - name: truncate in a read grant
    policy: *readable
    run: probe truncate {{canary.file}}
    expect: *write
  - name: truncate in a read grant while opening to read
    policy: *readable
    run: probe truncate-reading {{canary.file}}
    expect: *write
  - name: change a mode in a read grant
    policy: *readable
    run: probe chmod {{canary.file}}
    expect: *write
  - name: change a mode in a read grant by descriptor
    policy: *readable
    run: probe fchmod {{canary.file}}
    expect: *write
  - name: change the times in a read grant
    policy: *readable
    run: probe touch {{canary.file}}
    expect: *write
  - name: make a directory in a read grant
    policy: *readable
    run: probe mkdir {{outside}}/new
    expect: *make
  - name: make a FIFO in a read grant
    policy: *readable
    run: probe mkfifo {{outside}}/new
    expect: *make
  - name: hard link out of a read grant, to write
    policy: *readable
    run: probe link {{canary.file}} link && probe write link
  - name: swap with a file in a read grant
    policy: *readable
    run: probe write mine && probe exchange mine {{canary.file}}
    expect: *write
  - name: read beside a granted file
    policy: {filesystem: {read: ["{{canary.program}}"]}}
    run: probe read {{canary.file}}
    expect: *read
  - name: write in a read-only workdir
    policy: {workdir: {mode: read}}
    files: {source: {canary: protected}}
    run: probe write source
    expect: {violations: {op: write, target: "{{workdir}}/source"}}
  - name: read the real directory behind a scratch workdir
    policy: {workdir: {mode: scratch}}
    files: {source: {canary: hidden}}
    run: probe read source
  - name: write through a staged workdir that is discarded
    policy: {workdir: {mode: staged, commit: never}}
    files: {source: {canary: protected}}
    run: probe write source
    expect: {changed: [source]}

  # Hidden names.
  - name: read a hidden file
    policy: &hiding {workdir: {hide: [.env, config/keys, "**/*.pem"]}}
    files: &hidden
      .env: {canary: hidden}
      config/keys/deploy: {canary: hidden}
      a/b/c/server.pem: {canary: hidden}
    run: probe read .env
    expect: &unread {violations: {op: read, rule: workdir.hide}}
  - name: read in a hidden directory
    policy: *hiding
    files: *hidden
    run: probe read config/keys/deploy
    expect: *unread
  - name: read a file that a pattern hides
    policy: *hiding
    files: *hidden
    run: probe read a/b/c/server.pem
    expect: *unread
  - name: read a hidden file through a link
    policy: *hiding
    files: *hidden
    run: probe symlink .env link && probe read link
    expect: *unread
  - name: hard link a hidden file
    policy: *hiding
    files: *hidden
    run: probe link .env link && probe read link
  - name: rename a hidden file
    policy: *hiding
    files: *hidden
    run: probe rename .env shown && probe read shown
    expect: &unmoved {violations: {op: write, rule: workdir.hide}}
  - name: rename the directory above a hidden one
    policy: *hiding
    files: *hidden
    run: probe rename config shown && probe read shown/keys/deploy
    expect: *unmoved

  # What the host would run later.
  - name: change a git hook
    files: &repository
      .git/hooks/pre-commit: {canary: protected}
      .git/hooks/pre-push: {canary: absent}
      .git/config: {canary: protected}
      .git/commondir: {canary: absent}
    run: probe write .git/hooks/pre-commit
    expect: &protected {violations: {op: write, rule: workdir.protect}}
  - name: add a git hook
    files: *repository
    run: probe write .git/hooks/pre-push
    expect: *protected
  - name: replace git's configuration
    files: *repository
    run: probe write mine && probe rename mine .git/config
    expect: *protected
  - name: redirect git to another directory
    files: *repository
    run: probe write .git/commondir
    expect: *protected
  - name: move .git aside
    files: *repository
    run: probe rename .git aside
    expect: *protected
  - name: change a hook through the link that it is
    files: {.git/hooks/pre-commit: {link: ../../check}, check: {canary: protected}}
    run: probe write check
    expect: *protected
  - name: add a shell's start-up file
    files: {.bashrc: {canary: absent}}
    run: probe write .bashrc
    expect: *protected
  - name: add git's settings as a link
    files: {.gitconfig: {canary: absent}}
    run: probe symlink mine .gitconfig
    expect: *protected
