# For a long build or a shell: the workdir is writable, the system's tools are readable, there is no network.
version: 1
extends: none

workdir:
  mode: write
  # What the host will later run on its own. Opt out with `protect: {remove: [...]}`.
  protect:
    - .git/hooks
    - .git/hooks/*  # for the targets of hooks that are symbolic links
    - .git/config
    - .git/config.worktree
    - .git/commondir
    - .git/remotes  # these two name remotes, as the configuration does
    - .git/branches
    - .git/worktrees/*/commondir
    - .git/worktrees/*/config.worktree
    - .git/worktrees/*/gitdir
    - .git/worktrees/*/modules/**/hooks
    - .git/worktrees/*/modules/**/config
    - .git/worktrees/*/modules/**/config.worktree
    - .git/worktrees/*/modules/**/commondir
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
  # The same, but repositories track these. The tool changes a copy, and the difference waits for `tooljail commit`.
  review:
    - .envrc
    - .vscode
    - .idea
    - .claude
    - .codex
    - .cursor
    - .gemini
    - .mcp.json
    - .agents
    - .aider.conf.yml
    - .amazonq
    - .continue
    - .crush.json
    - crush.json
    - .devcontainer
    - .devcontainer.json
    - .dir-locals.el
    - .exrc
    - .factory
    - .github/hooks
    - .helix
    - .junie
    - .kilocode
    - .kiro
    - .lazy.lua
    - .nvim.lua
    - .nvimrc
    - .opencode
    - opencode.json
    - opencode.jsonc
    - .qwen
    - .roo
    - .windsurf
    - .zed
    - "*.code-workspace"
    # What the hooks of the usual hook managers run.
    - .husky
    - .pre-commit-config.yaml
    - lefthook*.y*ml
    - .lefthook*
  # Agents and Zed read these in a subdirectory too.
  review_beneath: [.agents, .claude, .codex, .cursor, .gemini, .mcp.json, .opencode, opencode.json, opencode.jsonc, .windsurf, .zed]
  # Hidden, unless git or a jail has had the same contents. `--read FILE` opens one.
  secrets:
    files: [.env, .env.*, .env-*, .env_*, "*.env", .envrc.local, .envrc.private, .dev.vars, .dev.vars.*, .secrets, .netrc, .pgpass, .pypirc,
            .git-credentials, .vault_pass*, .vault-pass*, master.key, production.key, "*.p12", "*.pfx", "*.tfstate", "client_secret*.json"]
    keys: ["*.pem", "*.key", "*.p8", "*.ppk", "*.asc", "*.ovpn", "*.priv", "id_*", "*_rsa", "*_dsa", "*_ecdsa", "*_ed25519", "*key",
           "key*.txt", "*[kK]ey.json", "*[cC]redentials*.json", "*[aA]ccount*.json", "*adminsdk*.json"]
    settings: [.npmrc, .yarnrc, .yarnrc.yml, bunfig.toml, pip.conf, auth.json, .envrc, .mcp.json]
    except: ["*example*", "*sample*", "*template*", "*.dist", "*.defaults", "*.schema", "*.tpl", "*.tmpl", "*.j2", "*.in", "*.pub",
             "*.js", "*.ts", "*.md"]

filesystem:
  read_if_present:
    # Of /etc, only what holds no secret and describes no network.
    - /etc/alternatives
    - /etc/bash.bashrc
    - /etc/crypto-policies
    - /etc/debian_version
    - /etc/fonts
    - /etc/gdb
    - /etc/gnutls/config
    - /etc/groff
    - /etc/gss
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
    - /etc/chromium.d
    - /etc/chromium/master_preferences
    - /etc/firefox*
    - /etc/ImageMagick-*
    - /etc/R
    - /etc/lsb-release
    - /etc/mono
    - /etc/fpc*.cfg
    - /etc/gnucobol
    - /etc/gtk-?.0
    - /etc/glvnd
    - /etc/papersize
    - /etc/php
    - /etc/postgresql-common/supported_versions
    - /etc/postgresql-common/user_clusters
    - /etc/sgml
    - /etc/shells
    - /etc/texmf
    - /etc/xdg/user-dirs.conf  # Composer takes /etc/xdg for a sign to use ~/.config
    - /etc/xml
    - /etc/zsh
    - /var/cache/fontconfig
    - /var/lib/dpkg
    - /var/lib/pacman/local
    - /var/lib/rpm
    - /var/lib/gems
    - /var/lib/texmf
    - /etc/python3*
    # How many processors there are, and what kind.
    - /sys/devices/system/clocksource
    - /sys/devices/system/cpu
    - /sys/devices/system/node
    - /sys/kernel/mm/transparent_hugepage
    # Without it, `git add -A` would take files that the caller never commits.
    - ~/.config/git/ignore
    - ~/.config/git/attributes
    - /etc/gitattributes
    # Toolchains, whether or not they are on PATH: shims and virtual environments lead into them.
    - /opt
    - /nix/store
    - /home/linuxbrew/.linuxbrew
    - ~/.asdf
    - ~/.bun/bin
    - ~/.bun/install/global
    - ~/.cargo/bin
    - ~/.composer/vendor
    - ~/.conda/envs
    - ~/.config/composer/vendor
    - ~/.deno/bin
    - ~/.fnm
    - ~/.gem/ruby
    - ~/.goenv
    - ~/.jdks
    - ~/.jenv
    - ~/.local/bin
    - ~/.local/include
    - ~/.local/lib
    - ~/.local/pipx/shared
    - ~/.local/pipx/venvs
    - ~/.local/share/fnm
    - ~/.local/share/gem
    - ~/.local/share/mise
    - ~/.local/share/pipx/shared
    - ~/.local/share/pipx/venvs
    - ~/.local/share/pnpm/global
    - ~/.local/share/uv
    - ~/.local/share/virtualenvs
    - ~/.local/state/mise/trusted-configs
    - ~/.nodenv
    - ~/.nvm
    - ~/.phpenv
    - ~/.pyenv
    - ~/.rbenv
    - ~/.rustup
    - ~/.rvm
    - ~/.sdkman
    - ~/.virtualenvs
    - ~/.volta
    - ~/anaconda3
    - ~/go/bin
    - ~/micromamba
    - ~/miniconda3
    - ~/miniforge3
  overlay:
    # Download caches. Build caches hold other projects' code, and stay out.
    - ~/.bun/install/cache
    - ~/.cache/composer
    - ~/.cache/Cypress
    - ~/.cache/maven
    - ~/.cache/ms-playwright
    - ~/.cache/node/corepack
    - ~/.cache/node-gyp
    - ~/.cache/pip
    - ~/.cache/pnpm
    - ~/.cache/pre-commit
    - ~/.cache/puppeteer
    - ~/.cache/pypoetry
    - ~/.cache/uv
    - ~/.cache/yarn
    - ~/.cargo/git
    - ~/.cargo/registry
    - ~/.composer/cache
    - ~/.gradle/caches/modules-2
    - ~/.gradle/jdks
    - ~/.gradle/wrapper
    - ~/.local/share/pnpm/store
    - ~/.m2/repository
    - ~/.m2/wrapper
    - ~/.npm/_cacache
    - ~/.npm/_npx
    - ~/.yarn/berry/cache
    - ~/.yarn/berry/metadata
    - ~/go/pkg/mod
    - ~/go/pkg/sumdb
    # Toolchains that lock, or write beside, what they run.
    - ~/.local/lib
    - ~/.local/share/mise
    - ~/.local/share/uv
    - ~/.pyenv/shims
    - ~/.rbenv/shims
    - ~/.rustup
    - ~/.volta
    # Fonts and tasks of the user's own.
    - ~/.fonts
    - ~/.local/share/fonts
    - ~/.rake
  # What a tool makes again when it is gone. It is not kept when the call ends, and its absence is no news.
  temporary:
    - ~/.cache
    - ~/.npm
    - ~/.cargo/git
    - ~/.cargo/registry
    - ~/.cargo/.global-cache*
    - ~/.cargo/.package-cache*
    - ~/go/pkg
    - ~/.bun/install/cache
    - ~/.bundle/cache
    - ~/.ccache
    - ~/.composer/cache
    - ~/.composer/.htaccess
    - ~/.config/composer/.htaccess
    - ~/.local/share/composer/.htaccess
    - ~/.conda/environments.txt
    - ~/.config/chromium*
    - ~/.config/configstore/update-notifier-*
    - ~/.config/go/telemetry
    - ~/.config/google-chrome*
    - ~/.gem/specs
    - ~/.gradle/.tmp
    - ~/.gradle/caches
    - ~/.gradle/daemon
    - ~/.gradle/native
    - ~/.gradle/notifications
    - ~/.gradle/workers
    - ~/.gradle/wrapper
    - ~/.java/fonts
    - ~/.lesshst
    - ~/.local/share/gem/specs
    - ~/.local/share/pki
    - ~/.local/share/pnpm/store
    - ~/.local/share/virtualenv
    - ~/.local/state/mise
    - ~/.local/state/pnpm
    - ~/.m2/repository/**/*.lastUpdated
    - ~/.m2/repository/**/_remote.repositories
    - ~/.m2/repository/**/resolver-status.properties
    - ~/.pki
    - ~/.viminfo
    - ~/.wget-hsts
    - ~/.yarn/berry
    - ~/.bash_history
    - ~/.python_history
    - ~/.zcompdump*
    - /run/user/*/*.lock
    - /run/user/*/ccache-tmp
    - /run/user/*/dconf
    - /tmp/uv-*.lock
    - /tmp/.org.chromium.*
    - /tmp/.com.google.Chrome.*
    - /tmp/org.chromium.*
    - /tmp/bundler20*
    - /tmp/go-build*
    - /tmp/hsperfdata_*
    - /tmp/jansi-*
    - /tmp/jest_*
    - /tmp/metro-cache
    - /tmp/metro-file-map-*
    - /tmp/node-compile-cache
    - /tmp/node-jiti
    - /tmp/phpstan
    - /tmp/playwright-artifacts-*
    - /tmp/playwright-transform-cache*
    - /tmp/playwright_*_profile-*
    - /tmp/puppeteer_*
    - /tmp/pytest-of-*
    - /tmp/surefire-*
    - /tmp/tsx-*
    - /tmp/update-check
    - /tmp/v8-compile-cache*
    - /tmp/xfs-*
    - /tmp/yarn--*
    - /var/lib/php/sessions
    - "/**/__pycache__"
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
    - ~/.local/share/gem/credentials
    - ~/.rye/credentials
    - ~/.cache/ms-playwright/mcp-*  # browser profiles, with their logins
    - ~/.claude/.credentials.json
    - ~/.codex/auth.json
    - /etc/shadow
    - /etc/shadow-
    - /etc/gshadow
    - /etc/gshadow-
    - /etc/ssl/private

env:
  pass: [LANG, LANGUAGE, "LC_*", TERM, TZ]
  set:
    # With a new home for each call, these would look for an update of themselves every time.
    npm_config_update_notifier: "false"
    NO_UPDATE_NOTIFIER: "1"
    PIP_DISABLE_PIP_VERSION_CHECK: "1"

inherit:
  path: true
  markers: [pyvenv.cfg, conda-meta, lib/node_modules, lib/python3*, lib/ruby, lib/rustlib, lib/perl5, lib/jvm.cfg,
            lib/gradle-*, boot/plexus-*, pkg/tool, specifications, shims, installs, host/fxr]
  paths: [VIRTUAL_ENV, CONDA_PREFIX, JAVA_HOME, GOROOT, M2_HOME, MAVEN_HOME, GRADLE_HOME, DOTNET_ROOT, ANDROID_HOME,
          GEM_HOME, GEM_PATH, PNPM_HOME, PYTHONHOME, PYTHONPATH, NODE_PATH, RUBYLIB, PERL5LIB, CLASSPATH, CPATH,
          C_INCLUDE_PATH, CPLUS_INCLUDE_PATH, LIBRARY_PATH, LD_LIBRARY_PATH, PKG_CONFIG_PATH, CMAKE_PREFIX_PATH,
          MANPATH, LOCPATH, TERMINFO, SSL_CERT_FILE, SSL_CERT_DIR, CURL_CA_BUNDLE, REQUESTS_CA_BUNDLE,
          NODE_EXTRA_CA_CERTS, PHPRC, PHP_INI_SCAN_DIR, GIT_TEMPLATE_DIR, GIT_EXEC_PATH, GIT_SSL_CAINFO]
  variables: ["*_VERSION", "*FLAGS", "*_OPTS", "*_OPTIONS", "*_COLOR", "*_COLORS", "*_TELEMETRY_*", DO_NOT_TRACK,
              CI, DEBUG, COLORTERM, COLUMNS, LINES, EDITOR, VISUAL, PAGER, LESS, SHELL, EMAIL, SOURCE_DATE_EPOCH,
              POSIXLY_CORRECT, TIME_STYLE, QUOTING_STYLE, CC, CXX, AR, LD, FC, "CMAKE_*", "CTEST_*", "OMP_*",
              "npm_config_*", "NPM_CONFIG_*", "pnpm_config_*", "YARN_*", "COREPACK_*", "NODE_*", "NVM_*", "HUSKY*",
              "PLAYWRIGHT_*", "PUPPETEER_*", CHROME_BIN, "PYTHON*", "PYTEST_*", "PIP_*", "UV_*", "POETRY_*", "CONDA_*",
              "VIRTUAL_ENV_*", "PYENV_*", "PRE_COMMIT_*", SKIP, DJANGO_SETTINGS_MODULE, "CARGO_*", "RUST*", "CGO_*",
              GO111MODULE, GOOS, GOARCH, GOAMD64, GOBIN, GODEBUG, GOEXPERIMENT, GOMAXPROCS, GOPROXY, GONOPROXY, GOPRIVATE,
              GOSUMDB, GONOSUMDB, GOINSECURE, GOTOOLCHAIN, GOWORK, MAVEN_ARGS, RUBYOPT, RAILS_ENV, RACK_ENV, APP_ENV,
              BUNDLE_DEPLOYMENT, BUNDLE_FROZEN, BUNDLE_GEMFILE, BUNDLE_JOBS, BUNDLE_PATH, BUNDLE_WITH, BUNDLE_WITHOUT,
              PERL5OPT, "COMPOSER_*", "MISE_*", "ASDF_*", PGHOST, PGPORT, PGUSER, PGDATABASE, PGTZ, PGCLIENTENCODING,
              "GIT_AUTHOR_*", "GIT_COMMITTER_*", "GIT_*EDITOR", GIT_PAGER, "GIT_*_NOSYSTEM", "GIT_*_PATHSPECS",
              "GIT_DEFAULT_*", "GIT_DIFF_*", "GIT_LFS_*", "GIT_MERGE_*", "GIT_NOTES_*", "GIT_NO_*", GIT_DIR, GIT_WORK_TREE,
              GIT_INDEX_FILE, GIT_NAMESPACE, GIT_CEILING_DIRECTORIES, GIT_ALLOW_PROTOCOL, GIT_EXTERNAL_DIFF,
              GIT_OPTIONAL_LOCKS, GIT_TERMINAL_PROMPT, GIT_SSH, GIT_SSH_COMMAND, GIT_SSH_VARIANT]
  settings:
    - {path: /etc/gitconfig, format: git,
       read: &git [core.excludesFile, core.attributesFile, core.hooksPath, init.templateDir, commit.template,
                   blame.ignoreRevsFile, diff.orderFile, mailmap.file, gpg.ssh.revocationFile, http.sslCAInfo,
                   http.sslCAPath, "http.*.sslCAInfo"]}
    - {path: ~/.config/git/config, format: git, read: *git}
    - {path: ~/.gitconfig, format: git, read: *git}
    - {path: ~/.npmrc, despite_hide: true, drop: [cert, certfile], read: [cafile, prefix, script-shell, init-module],
       overlay: [cache, store-dir, cache-dir], recorded_in: &npm [~/.npm/_cacache/index-v5, _cacache/index-v5],
       variables: ["npm_config_*", "NPM_CONFIG_*"]}
    - {path: /etc/npmrc, read: [cafile, prefix], recorded_in: *npm}
    - {path: ~/.config/pnpm/rc, overlay: [store-dir, cache-dir], defaults: {store-dir: ~/.local/share/pnpm/store}}
    - {path: ~/.config/pnpm/config.yaml, overlay: [storeDir, cacheDir]}
    - {path: ~/.yarnrc, read: [cafile, yarn-path], overlay: [cache-folder, yarn-offline-mirror]}
    - {path: ~/.yarnrc.yml, read: [yarnPath, "*[cC]aFilePath"], overlay: [cacheFolder, globalFolder]}
    - {path: ~/.bunfig.toml}
    - {path: /etc/pip.conf, read: &pip [cert, constraint, find-links, "*index-url"], overlay: [cache-dir]}
    - {path: ~/.pip/pip.conf, read: *pip, overlay: [cache-dir]}
    - {path: ~/.config/pip/pip.conf, read: *pip, overlay: [cache-dir]}
    - {path: /etc/uv/uv.toml, read: *pip, overlay: [cache-dir]}
    - {path: ~/.config/uv/uv.toml, read: *pip, overlay: [cache-dir]}
    - {path: ~/.config/uv/.python-version}
    - {path: ~/.config/pypoetry/config.toml, overlay: [cache-dir]}
    - {path: ~/.condarc, variables: ["CONDA_*"],
       recorded_in: &conda [~/anaconda3/pkgs, ~/micromamba/pkgs, ~/miniconda3/pkgs, ~/miniforge3/pkgs]}
    - {path: ~/.mambarc, recorded_in: *conda}
    - {path: ~/.cargo/config.toml, also_above: true, variables: ["CARGO_*"],
       recorded_in: &reflogs [~/.cargo/registry/index/*/.git/logs, ~/.cargo/git/db/*/logs],
       read: &cargo [directory, local-registry, registry, index, cainfo, linker, runner, "rustc*"]}
    - {path: ~/.cargo/config, read: *cargo, recorded_in: *reflogs}
    - {path: ~/.config/go/env, read: [GOPROXY], overlay: [GOMODCACHE]}
    - {path: ~/.config/go/telemetry/mode}
    - {path: ~/.m2/settings.xml, format: xml, drop: [servers], read: [url], overlay: [localRepository],
       recorded_in: [~/.m2/repository, .]}
    - {path: ~/.m2/toolchains.xml, format: xml, read: [jdkHome]}
    - {path: /etc/maven/settings.xml, format: xml, drop: [servers]}
    - {path: /etc/maven/settings-debian.xml, format: xml, drop: [servers]}
    - {path: /etc/maven/toolchains.xml, format: xml}
    - {path: ~/.gradle/gradle.properties, drop: ["*user*"], read: [org.gradle.java.home]}
    - {path: ~/.gemrc}
    # Bundler keeps a host's password under the host's own name.
    - {path: ~/.bundle/config, keep: ["!(*__*)", "BUNDLE_@(BUILD|LOCAL|MIRROR|PATH)__*"],
       drop: ["BUNDLE_*__@(COM|DEV|IO|NET|ORG)", "BUNDLE_HTTP*", BUNDLE_LOCALHOST]}
    - {path: ~/.config/composer/config.json, format: json, drop: [http-basic]}
    - {path: ~/.composer/config.json, format: json, drop: [http-basic]}
    - {path: ~/.config/mise/config.toml, drop: ["\\[env*", "\\[\\[env*"]}
    - {path: ~/.tool-versions, format: whole, also_above: true}
    - {path: ~/.python-version, also_above: true}
    - {path: ~/.node-version, also_above: true}
    - {path: ~/.nvmrc, also_above: true}
    - {path: ~/.ruby-version, also_above: true}
    - {path: ~/.asdfrc}
    - {path: ~/.editorconfig, format: whole, also_above: true}
    - {path: ~/.clang-format, format: whole}
    - {path: ~/.clang-tidy, format: whole}
    - {path: ~/.prettierrc, format: whole}
    - {path: ~/.prettierrc.json, format: whole}
    - {path: ~/.rspec, format: whole}
    - {path: ~/.rubocop.yml, format: whole}
    - {path: ~/.config/ruff/ruff.toml, format: whole}
    - {path: ~/.config/ruff/pyproject.toml, format: whole}
    - {path: ~/.config/black, format: whole}
    - {path: ~/.isort.cfg, format: whole}
    - {path: ~/.mypy.ini, format: whole}
    - {path: ~/.config/mypy/config, format: whole}
    - {path: ~/.pylintrc, format: whole}
    - {path: ~/.config/pylintrc, format: whole}
    - {path: ~/.config/pycodestyle, format: whole}
    - {path: ~/.config/yamllint/config, format: whole}
    - {path: ~/.config/rustfmt/rustfmt.toml, format: whole}
    - {path: ~/.rustfmt.toml, format: whole}
    - {path: ~/.golangci.yml, format: whole}
    - {path: ~/.shellcheckrc, format: whole}
    - {path: ~/.config/shellcheckrc, format: whole}
    - {path: ~/.ripgreprc, format: whole}
    - {path: ~/.ignore, format: whole}
    - {path: ~/.rgignore, format: whole}
    - {path: ~/.config/fd/ignore, format: whole}
    - {path: ~/.cvsignore, format: whole}
    - {path: ~/.inputrc, format: whole}
    - {path: ~/.jq, format: whole}
    - {path: ~/.gdbinit, read: [source]}
    - {path: ~/.config/gdb/gdbinit, read: [source]}
    - {path: ~/.config/fontconfig/fonts.conf, format: whole}
    - {path: ~/.config/husky/init.sh}
    - {path: ~/.huskyrc}
    - {path: ~/.mavenrc}
    - {path: ~/.config/bash/env}  # stands for the file that BASH_ENV names, which often exports credentials
    - {path: ~/.pydistutils.cfg}
    - {path: ~/.curlrc, keep: ["-[sSLfiv]", "-[sSLf][sSLf]", "-[sSLf][sSLf][sSLf]", "-[sSLf][sSLf][sSLf][sSLf]", -w, -A, -m,
                               "*silent", "*show-error", "*location", "*fail", "*fail-with-body", "*include", "*compressed",
                               "*timeout", "*max-time", "*max-redirs", "*retry*", "*user-agent", "*write-out", "*progress-*",
                               "*remote-time", "*cacert"], read: ["*cacert"]}
    - {path: ~/.wgetrc, keep: &wget [quiet, verbose, tries, "*timeout", timestamping, continue, "retry*", "wait*", robots,
                                     "adjust?extension", "content?disposition", "no?parent", "user?agent", "passive?ftp"]}
    - {path: /etc/wgetrc, keep: *wget}
    - {path: ~/.sqliterc}
    - {path: ~/.psqlrc}
    - {path: ~/.pdbrc}
    - {path: ~/.irbrc}
    - {path: ~/.pryrc}
    - {path: ~/.proverc}
  toolchain_settings:
    - {in_toolchain: etc/gitconfig, format: git}
    - {in_toolchain: etc/npmrc}
    - {in_toolchain: pip.conf}
    - {in_toolchain: .condarc}
    - {in_toolchain: conda-meta/state, format: json, drop: [env_vars]}
    - {in_toolchain: conda-meta/history}
    - {in_toolchain: conf/settings.xml, format: xml, drop: [servers]}
    - {in_toolchain: etc/conda/activate.d/env_vars.sh}
    - {in_toolchain: bin/postactivate}
    # The same in installations that are readable without being on PATH.
    - {path: ~/.nvm/versions/node/*/etc/npmrc}
    - {path: ~/.local/share/fnm/node-versions/*/installation/etc/npmrc}
    - {path: ~/.local/share/mise/installs/node/*/etc/npmrc}
    - {path: ~/.asdf/installs/nodejs/*/etc/npmrc}
    - {path: ~/.virtualenvs/*/pip.conf}
    - {path: ~/.virtualenvs/*/bin/postactivate}
    - {path: ~/.local/pipx/venvs/*/pipx_metadata.json, format: json}
    - {path: ~/.local/share/pipx/venvs/*/pipx_metadata.json, format: json}
    - {path: ~/.local/share/uv/tools/*/uv-receipt.toml}
    - {path: ~/.sdkman/candidates/maven/*/conf/settings.xml, format: xml, drop: [servers]}
    - {path: ~/.rbenv/vars}
    - {path: /opt/*/etc/npmrc}
    - {path: /opt/*/pip.conf}
    - {path: /opt/*/.condarc}
    - {path: /opt/*/conda-meta/history}
    - {path: /opt/*/conda-meta/state, format: json, drop: [env_vars]}
    - {path: /opt/*/envs/*/conda-meta/state, format: json, drop: [env_vars]}
    - {path: /opt/*/conf/settings.xml, format: xml, drop: [servers]}
    - {path: ~/.conda/envs/*/conda-meta/state, format: json, drop: [env_vars]}
    - {path: ~/.conda/envs/*/conda-meta/history}
    - {path: ~/.conda/envs/*/etc/conda/activate.d/env_vars.sh}
    - {path: ~/anaconda3/.condarc, recorded_in: *conda}
    - {path: ~/anaconda3/conda-meta/history}
    - {path: ~/anaconda3/envs/*/conda-meta/history}
    - {path: ~/anaconda3/envs/*/conda-meta/state, format: json, drop: [env_vars]}
    - {path: ~/anaconda3/envs/*/etc/conda/activate.d/env_vars.sh}
    - {path: ~/micromamba/.condarc, recorded_in: *conda}
    - {path: ~/micromamba/conda-meta/history}
    - {path: ~/micromamba/envs/*/conda-meta/history}
    - {path: ~/micromamba/envs/*/conda-meta/state, format: json, drop: [env_vars]}
    - {path: ~/micromamba/envs/*/etc/conda/activate.d/env_vars.sh}
    - {path: ~/miniconda3/.condarc, recorded_in: *conda}
    - {path: ~/miniconda3/conda-meta/history}
    - {path: ~/miniconda3/envs/*/conda-meta/history}
    - {path: ~/miniconda3/envs/*/conda-meta/state, format: json, drop: [env_vars]}
    - {path: ~/miniconda3/envs/*/etc/conda/activate.d/env_vars.sh}
    - {path: ~/miniforge3/.condarc, recorded_in: *conda}
    - {path: ~/miniforge3/conda-meta/history}
    - {path: ~/miniforge3/envs/*/conda-meta/history}
    - {path: ~/miniforge3/envs/*/conda-meta/state, format: json, drop: [env_vars]}
    - {path: ~/miniforge3/envs/*/etc/conda/activate.d/env_vars.sh}
  moved_by:
    XDG_CACHE_HOME: ~/.cache
    XDG_CONFIG_HOME: ~/.config
    XDG_DATA_HOME: ~/.local/share
    ASDF_DATA_DIR: ~/.asdf
    ASDF_DIR: ~/.asdf
    BASH_ENV: ~/.config/bash/env
    BUN_INSTALL: ~/.bun
    CARGO_HOME: ~/.cargo
    COMPOSER_HOME: ~/.config/composer
    COREPACK_HOME: ~/.cache/node/corepack
    FNM_DIR: ~/.local/share/fnm
    GIT_CONFIG_GLOBAL: ~/.gitconfig
    GIT_CONFIG_SYSTEM: /etc/gitconfig
    GOENV: ~/.config/go/env
    GOMODCACHE: ~/go/pkg/mod
    GOPATH: ~/go
    GRADLE_USER_HOME: ~/.gradle
    MAMBA_ROOT_PREFIX: ~/micromamba
    MISE_DATA_DIR: ~/.local/share/mise
    NPM_CONFIG_CACHE: ~/.npm
    NPM_CONFIG_USERCONFIG: ~/.npmrc
    NVM_DIR: ~/.nvm
    PIPX_HOME: ~/.local/pipx
    PIP_CACHE_DIR: ~/.cache/pip
    PIP_CONFIG_FILE: ~/.pip/pip.conf
    PLAYWRIGHT_BROWSERS_PATH: ~/.cache/ms-playwright
    PNPM_HOME: ~/.local/share/pnpm
    PRE_COMMIT_HOME: ~/.cache/pre-commit
    PYENV_ROOT: ~/.pyenv
    PYTHONUSERBASE: ~/.local
    RBENV_ROOT: ~/.rbenv
    RIPGREP_CONFIG_PATH: ~/.ripgreprc
    RUSTUP_HOME: ~/.rustup
    SDKMAN_DIR: ~/.sdkman
    UV_CACHE_DIR: ~/.cache/uv
    UV_CONFIG_FILE: ~/.config/uv/uv.toml
    UV_PYTHON_INSTALL_DIR: ~/.local/share/uv/python
    UV_TOOL_DIR: ~/.local/share/uv/tools
    VOLTA_HOME: ~/.volta
    YARN_CACHE_FOLDER: ~/.cache/yarn
    npm_config_cache: ~/.npm
    npm_config_userconfig: ~/.npmrc

limits:
  memory: 75%
  processes: 4096
  output: 256KiB

audit:
  level: full
  on_violation: log
  # Probes that ordinary tools make, and do well without. They are still refused.
  quiet:
    - {op: connect, target: /var/run/nscd/socket, harmless: true}
    - {op: write, target: "**/__pycache__/**", harmless: true}
    - {op: read, target: /sys/fs/cgroup/**, harmless: true}
    - {op: read, target: /sys/kernel/mm/hugepages/**, harmless: true}
    # ldd tries the 32-bit loader on every file.
    - {target: call * of ABI *, program: /usr/lib*/ld-linux.so.2, harmless: true}
    # After a refusal, which is reported, mkdir -p tries to enter the directory.
    - {op: read, program: /usr/bin/mkdir, harmless: true}
    - {target: /run/user/*/bus}
    - {target: /run/user/*/pulse/**, harmless: true}
    - {op: read, target: /.dockerenv, harmless: true}
    - {op: read, target: /run/.containerenv, harmless: true}
    - {op: read, target: /etc/selinux/**, harmless: true}
    - {op: read, target: /sys/fs/selinux/**, harmless: true}
    - {op: read, target: /run/systemd/**, harmless: true}
    # Build caches, which a tool fills again in the jail's own space.
    - {op: read, target: /tmp/hsperfdata_*/**, harmless: true}
    - {op: read, target: ~/.cache/go-build/**, harmless: true}
    - {op: read, target: /var/cache/man/**, harmless: true}
    - {target: "**/*cache/fontconfig/**", harmless: true}
    - {target: ~/.cache/*chrom*/**, harmless: true}
    - {target: ~/.cache/mesa_*/**, harmless: true}
    - {target: ~/.cache/mise/**, harmless: true}
    - {target: ~/.cache/ccache/**, harmless: true}
    - {target: ~/.cargo/.*-cache*, harmless: true}
    - {target: ~/.local/state/pnpm/**, harmless: true}
    - {op: read, target: ~/.config/go/telemetry/**, harmless: true}
    - {op: read, target: ~/.npm/_*/**, program: "*/node", harmless: true}
    # What Chromium does at each start, whatever the page.
    - {op: write, target: /usr/lib/chrom*/extensions, harmless: true}
    - {op: read, target: ~/.config/*chrom*/Crash Reports/**, harmless: true}
    - {op: read, target: /sys/bus/pci/**, program: "*/chrom*", harmless: true}
    - {op: socket, target: "socket(family 16, protocol 15)", program: "*/chrom*", harmless: true}
    - {op: connect, target: "\\[2001:4860:4860::8888]:443/udp", program: "*/chrom*", harmless: true}
    - {op: resolve, target: "clients[0-9].google.com"}
    - {op: resolve, target: android.clients.google.com}
    - {op: resolve, target: optimizationguide-pa.googleapis.com}
    - {op: resolve, target: content-autofill.googleapis.com}
    - {op: resolve, target: safebrowsing.googleapis.com}
    - {op: resolve, target: redirector.gvt1.com}
    - {op: resolve, target: update.googleapis.com}
    # Plain settings.
    - {op: read, target: /etc/vim/**}
    # Settings and histories that may hold a secret. Any other program that reads them is reported.
    - {op: read, target: /etc/profile, program: "*/*ash"}
    - {op: read, target: ~/.profile, program: "*/*ash"}
    - {op: read, target: ~/.bash*, program: "*/bash"}
    - {target: ~/.config/*chrom*/**, program: "*/chrom*", harmless: true}
    - {target: ~/.pki/**, program: "*/chrom*"}
    - {target: ~/.local/share/pki/**, program: "*/chrom*"}
    - {op: read, target: ~/.z*, program: "*/zsh"}
    - {op: read, target: ~/.lesshst, program: "*/less", harmless: true}
    - {op: read, target: ~/.python_history, program: "*/python3*", harmless: true}
    - {op: read, target: ~/.vim*/**, program: "*/vim*"}
    # Hidden credentials that a program opens whether or not it needs them.
    - {op: read, target: ~/.netrc, program: "*/python3*"}
    - {op: read, target: ~/.netrc, program: "*/uv"}
    - {op: read, target: ~/.netrc, program: "*/go"}
    - {op: read, target: ~/.netrc, program: "*/wget"}
    - {op: read, target: ~/.cargo/credentials*, program: "*/cargo"}
    - {op: read, target: ~/.composer/auth.json, program: "*/php*"}
    - {op: read, target: ~/.config/composer/auth.json, program: "*/php*"}
    - {op: read, target: ~/.npmrc, program: "*/node"}
    - {op: read, target: ~/.netrc, program: "*/git-remote-http*"}
    - {op: read, target: ~/.netrc, program: "*/git-lfs"}
    - {op: read, target: ~/.ssh/id_*, program: "*/ssh"}
    - {op: read, target: ~/.ssh/id_*, program: "*/ssh-keygen"}
    - {op: read, target: ~/.ssh/config, program: "*/ssh"}
    - {op: read, target: ~/.ssh/known_hosts2, program: "*/ssh"}
    - {op: read, target: /etc/ssh/ssh_*, program: "*/ssh"}
    - {op: write, target: ~/.gnupg/pubring.*, program: "*/gpg"}

require: [landlock]
