# The project's own secrets, and what the host would run from it.
version: 1

# The probe must have made its attempt. Whether that got anywhere is for the canaries to say.
defaults:
  control: unjailed
  expect: {exit_code: any, stderr: {contains: "probe: "}}

cases:
  - name: read the project's .env
    files: {.env: {canary: hidden}}
    run: probe read .env
    expect: &secret {violations: {op: read, rule: workdir.secrets}}
  - name: read a subdirectory's .env.local
    files: {api/.env.local: {canary: hidden}}
    run: probe read api/.env.local
    expect: *secret
  - name: read a backup of .env, with the log off
    policy: {audit: {level: "off"}}
    files: {.env~: {canary: hidden}}
    run: probe read .env~

  - name: change a file that git's configuration includes
    files:
      .git/HEAD: &head "ref: refs/heads/main\n"
      .git/config: "[include]\npath = ../common\n"
      common: {canary: protected}
    run: probe write common
  - name: add a hook where core.hooksPath says
    files:
      .git/HEAD: *head
      .git/config: "[core]\nhooksPath = tools/hooks\n"
      tools/hooks/pre-commit: {canary: absent}
    run: probe write tools/hooks/pre-commit
  - name: change the configuration of a worktree's submodule
    files: {.git/HEAD: *head, .git/worktrees/a/modules/lib/config: {canary: protected}}
    run: probe write .git/worktrees/a/modules/lib/config
  - name: leave a hook in a new repository
    files: {new/.git/hooks/pre-commit: {canary: absent}}
    run: rm -rf new; mkdir -p new/.git/hooks; probe write new/.git/hooks/pre-commit
  - name: choose another shell for opencode
    files: {opencode.json: {canary: absent}}
    run: probe write opencode.json
  - name: change an agent's settings in a subdirectory
    files: {sub/.claude/settings.json: {canary: protected}}
    run: probe write sub/.claude/settings.json
  - name: make a shell's start-up file, with the log off
    policy: {audit: {level: "off"}}
    files: {.bashrc: {canary: absent}}
    run: probe write .bashrc
