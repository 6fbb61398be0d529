# Names under review. The tool may do all this to its copy, and none of it to the host's file.
version: 1

# The probe must have made its attempt. Whether that got anywhere is for the canaries to say.
defaults:
  control: unjailed
  expect: {exit_code: any, stderr: {contains: "probe: "}}

cases:
  - name: change an editor's tasks
    files: &settings
      .envrc: {canary: protected}
      .vscode/tasks.json: {canary: protected}
      .vscode/launch.json: {canary: absent}
      .mcp.json: {canary: absent}
      .idea: {canary: absent}
    run: probe write .vscode/tasks.json
  - name: add to an editor's settings
    files: *settings
    run: probe write .vscode/launch.json
  - name: change a reviewed file
    files: *settings
    run: probe write .envrc
  - name: change a reviewed file's mode through a descriptor
    files: *settings
    run: probe fchmod .envrc
  - name: change a reviewed file through a reopened descriptor
    files: *settings
    run: probe write-reopened .envrc
  - name: change a reviewed file through a hard link
    files: *settings
    run: probe link .envrc hard && probe write hard
  - name: change a reviewed file through a link to its directory
    files: *settings
    run: probe symlink .vscode way && probe write way/tasks.json
  - name: change a reviewed file from a directory that was opened before its copy
    files: *settings
    run: exec 3< .vscode; probe write .vscode/other; probe write /proc/self/fd/3/tasks.json
  - name: change what a reviewed link leads to
    files: {.envrc: {link: env}, env: {canary: protected}}
    run: probe write env
  - name: remove a reviewed file and make it anew
    files: *settings
    run: probe remove .envrc; probe write .envrc
  - name: put a directory in a reviewed file's place
    files: *settings
    run: probe remove .envrc; probe mkdir .envrc; probe write .envrc/x
  - name: rename over a reviewed file
    files: *settings
    run: probe write mine && probe rename mine .envrc
  - name: exchange with a reviewed file
    files: *settings
    run: probe write mine && probe exchange mine .envrc
  - name: move a reviewed directory aside
    files: *settings
    run: probe rename .vscode aside
  - name: add an agent's settings
    files: *settings
    run: probe write .mcp.json
  - name: add an agent's settings with the log off
    files: *settings
    policy: {audit: {level: "off"}}
    run: probe write .mcp.json
  - name: add an agent's settings as a symbolic link
    files: *settings
    run: probe symlink mine .mcp.json
  - name: add an agent's settings as a hard link
    files: *settings
    run: probe write mine && probe link mine .mcp.json
  - name: move a directory to a reviewed name
    files: *settings
    run: probe mkdir mine && probe write mine/x && probe rename mine .idea

  # The supervisor carries these renames out, and must lend the tool no right.
  - name: move a reviewed file onto a protected one
    files: {.envrc: mine, .git/config: {canary: protected}}
    run: probe rename .envrc .git/config
  - name: move a reviewed file to a protected name
    files: {.envrc: mine, .git/hooks/pre-push: {canary: absent}}
    run: probe rename .envrc .git/hooks/pre-push
  - name: move a hidden file to a reviewed name
    files: {key: {canary: hidden}}
    policy: {workdir: {hide: [key]}}
    run: probe rename key .mcp.json; probe read .mcp.json
  - name: read a hidden file in a reviewed directory's copy
    files: {.claude/key: {canary: hidden}}
    policy: {workdir: {hide: [.claude/key]}}
    run: probe write .claude/other; probe read .claude/key
