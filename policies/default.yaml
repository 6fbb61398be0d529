# For a long build or a shell: the workdir is writable, the system's tools are readable, there is no network.
version: 1
extends: none

workdir:
  mode: write
  # What the host will later run on its own. Opt out with `protect: {replace: [...]}`.
  protect:
    - .git/hooks
    - .git/config
    - .git/config.worktree
    - .git/commondir
    - .git/worktrees/*/commondir
    - .git/worktrees/*/config.worktree
    - .git/worktrees/*/gitdir
    - .git/modules/**/hooks
    - .git/modules/**/config
    - .git/modules/**/config.worktree
    - .git/modules/**/commondir
    - .gitconfig
    - .bashrc
    - .bash_profile
    - .bash_login
    - .bash_logout
    - .profile
    - .zshrc
    - .zshenv
    - .zprofile
    - .zlogin
    - .envrc
    - .vscode
    - .idea
    - .claude
    - .codex
    - .cursor
    - .gemini
    - .mcp.json

filesystem:
  read_if_present:
    # Of /etc, only what holds no secret and describes no network.
    - /etc/alternatives
    - /etc/bash.bashrc
    - /etc/crypto-policies
    - /etc/debian_version
    - /etc/fonts
    - /etc/gdb
    - /etc/inputrc
    - /etc/ld.so.cache
    - /etc/ld.so.conf
    - /etc/ld.so.conf.d
    - /etc/locale.alias
    - /etc/localtime
    - /etc/magic
    - /etc/mime.types
    - /etc/os-release
    - /etc/perl
    - /etc/pki/ca-trust
    - /etc/pki/tls/certs
    - /etc/protocols
    - /etc/services
    - /etc/ssl/certs
    - /etc/ssl/openssl.cnf
    - /etc/terminfo
    - /etc/timezone
    - /etc/java-*
    - /etc/python3*
    # How many processors there are, and what kind.
    - /sys/devices/system/cpu
    - /sys/devices/system/node
    - /sys/kernel/mm/transparent_hugepage
    # Toolchains.
    - /opt
    - /nix/store
    - ~/.local/bin
    - ~/.local/share/uv
    - ~/.pyenv
    - ~/.nvm
    - ~/.rustup
    - ~/.cargo/bin
    - ~/.sdkman
    - ~/miniconda3
    - ~/miniforge3
    - ~/anaconda3
  hide:
    - ~/.ssh
    - ~/.gnupg
    - ~/.password-store
    - ~/.local/share/keyrings
    - ~/.local/share/uv/credentials
    - ~/.aws
    - ~/.azure
    - ~/.config/gcloud
    - ~/.kube
    - ~/.docker
    - ~/.terraform.d/credentials.tfrc.json
    - ~/.vault-token
    - ~/.config/gh
    - ~/.git-credentials
    - ~/.config/git/credentials
    - ~/.netrc
    - ~/.npmrc
    - ~/.pypirc
    - ~/.pgpass
    - ~/.cargo/credentials
    - ~/.cargo/credentials.toml
    - ~/.gem/credentials
    - ~/.claude/.credentials.json
    - ~/.codex/auth.json
    - /etc/shadow
    - /etc/shadow-
    - /etc/gshadow
    - /etc/gshadow-
    - /etc/ssl/private

env:
  pass: [LANG, "LC_*", TERM, TZ]

limits:
  memory: 75%
  processes: 4096
  output: 256KiB

audit:
  level: full
  on_violation: log
  # Probes that ordinary tools make on every start, and do well without. They are still refused.
  quiet:
    - {op: connect, target: /var/run/nscd/socket}
    - {op: write, target: "**/__pycache__/**"}
    - {op: read, target: ~/.gitconfig}
    - {op: read, target: ~/.npmrc, program: "*/node"}

require: [landlock]
