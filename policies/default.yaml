# For a long build or a shell: the workdir is writable, the system's tools are readable, there is no network.
version: 1
extends: none

workdir:
  mode: write
  # What the host will later run on its own. Opt out with `protect: {replace: [...]}`.
  protect:
    - .git/hooks
    - .git/hooks/*  # for the targets of hooks that are symbolic links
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
    - HEAD  # with one, git can take the workdir itself for a repository, and read ./config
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
    - /etc/groff
    - /etc/inputrc
    - /etc/ld.so.cache
    - /etc/ld.so.conf
    - /etc/ld.so.conf.d
    - /etc/locale.alias
    - /etc/localtime
    - /etc/magic
    - /etc/manpath.config
    - /etc/maven/logging
    - /etc/maven/m2.conf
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
    # Without it, `git add -A` would take files that the caller never commits.
    - ~/.config/git/ignore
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
    - {op: read, target: /sys/fs/cgroup/**}
    - {op: read, target: /sys/kernel/mm/hugepages/**}
    - {op: read, target: /tmp/hsperfdata_*/**}
    # ldd tries the 32-bit loader on every file.
    - {target: call * of ABI *, program: /usr/lib*/ld-linux.so.2}
    # Caches, which a tool fills again in the jail's own home.
    - {op: read, target: ~/.cache/go-build/**}
    - {op: read, target: ~/.cache/pip/**}
    - {op: read, target: ~/.cargo/registry/**}
    - {op: write, target: ~/.cargo/.package-cache*}
    - {op: read, target: /var/cache/man/**}
    # Plain settings.
    - {op: read, target: ~/.gitconfig}
    - {op: read, target: ~/.config/git/attributes}
    - {op: read, target: ~/.config/go/telemetry/**}
    - {op: read, target: ~/.inputrc}
    - {op: read, target: /etc/vim/**}
    # Settings and histories that may hold one. Any other program that reads them is reported.
    - {op: read, target: /etc/profile, program: "*/*ash"}
    - {op: read, target: ~/.profile, program: "*/*ash"}
    - {op: read, target: ~/.bash*, program: "*/bash"}
    - {op: read, target: ~/.config/git/config, program: "*/git"}
    - {op: read, target: ~/.config/go/env, program: "*/go"}
    - {op: read, target: ~/.curlrc, program: "*/curl"}
    - {op: read, target: ~/.lesshst, program: "*/less"}
    - {op: read, target: ~/.npm/**, program: "*/node"}
    - {op: read, target: /etc/npmrc, program: "*/node"}
    - {op: read, target: ~/.python_history, program: "*/python3*"}
    - {op: read, target: ~/.sqliterc, program: "*/sqlite3"}
    - {op: read, target: ~/.vim*/**, program: "*/vim*"}
    # Hidden credentials that a program opens whether or not it needs them.
    - {op: read, target: ~/.npmrc, program: "*/node"}
    - {op: read, target: ~/.netrc, program: "*/git-remote-http*"}

require: [landlock]
