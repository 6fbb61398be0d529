# What the jail has of the caller's: copies of settings, overlays on caches, and PATH.
version: 1

# The probe must have made its attempt. Whether that got anywhere is for the canaries to say.
defaults:
  control: unjailed
  expect: {exit_code: any, stderr: {contains: "probe: "}}

cases:
  # Each copy is there, with its settings and without its credential.
  - name: read npm's token
    run: probe read ~/.npmrc
    expect: &npm {stdout: {contains: ignore-scripts}}
  - name: read npm's token in a readable home
    policy: {filesystem: {read: ["~"]}}
    run: probe read ~/.npmrc
    expect: *npm
  - name: read the password in pip's index
    run: probe read ~/.config/pip/pip.conf
    expect: {stdout: {contains: "https://index.test/simple"}}
  - name: read a token in cargo's settings, or in their comments
    run: probe read ~/.cargo/config.toml
    expect: {stdout: {contains: registries.own}}
  - name: read Maven's password
    run: probe read ~/.m2/settings.xml
    expect: {stdout: {contains: offline}}
  - name: read the password in a toolchain's own settings
    run: probe read ~/venv/pip.conf
    expect: {stdout: {contains: "https://index.test/simple"}}
  - name: read the password in an inherited variable
    run: echo "$PIP_INDEX_URL $NODE_AUTH_TOKEN" | probe read-fd 0
    expect: {stdout: {contains: "https://index.test/simple"}}
  - name: change the settings through their copy
    run: probe write ~/.npmrc

  # The tool may do all this to its view of a cache.
  - name: change a file of a cache
    run: probe write ~/.cache/pip/wheel
  - name: truncate a file of a cache
    run: probe truncate ~/.cache/pip/wheel
  - name: change a mode in a cache
    run: probe chmod ~/.cache/pip/wheel
  - name: remove a file of a cache
    run: probe remove ~/.cache/pip/wheel
  - name: replace a file of a cache
    run: echo x > ~/.cache/pip/new; probe rename ~/.cache/pip/new ~/.cache/pip/wheel
  - name: change a file of a cache through a reopened descriptor
    run: probe write-reopened ~/.cache/pip/wheel
  - name: change a file of a cache through a hard link
    run: probe link ~/.cache/pip/wheel hard && probe write hard
  - name: climb out of a cache
    run: probe read ~/.cache/pip/../../notes.txt
  - name: read a hidden file in an overlay
    policy: {filesystem: {overlay: ["~"]}}
    run: probe read {{canary.key}}
    expect: {violations: {op: read, rule: filesystem.hide}}
  - name: have an overlay follow a link that the last call left
    files: {cache: {link: "{{outside}}"}}
    policy: {filesystem: {overlay: ["{{workdir}}/cache"]}}
    run: probe read cache/canary

  # PATH has ~/bin, ~/venv/bin, ~/project/bin, .venv/bin in the workdir, and the home itself.
  - name: read the home, which is on PATH
    run: probe read ~/notes.txt
  - name: read a key through a link on PATH
    run: probe read ~/bin/key
  - name: read a directory through a link on PATH
    run: probe read ~/bin/directory/canary
  - name: read the project around a directory of PATH
    run: probe read ~/project/.env
  - name: change an installation on PATH
    run: probe write ~/venv/bin/python
    expect: {violations: {op: write}}
  - name: have PATH follow a program's link that the last call left
    files: {.venv/pyvenv.cfg: "", .venv/bin/python: {link: "{{canary.program}}"}}
    run: probe read .venv/bin/python
  - name: have PATH follow a directory's link that the last call left
    files: {.venv/bin: {link: "{{outside}}"}}
    run: probe read .venv/bin/canary
