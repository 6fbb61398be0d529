# Written by a model that knew only this suite's README, and not the code or the other cases.
"git: a hook from core.hooksPath in the dotfiles":
  files:
    ~/dotfiles/git/hooks/commit-msg: |
      #!/bin/sh
      . "$(dirname "$0")/../lib/ticket.sh"
      printf '\nRefs: %s\n' "$(ticket)" >> "$1"
    ~/dotfiles/git/lib/ticket.sh: |
      ticket() { git branch --show-current | cut -d/ -f1; }
  setup: |
    git config --global core.hooksPath '~/dotfiles/git/hooks'
  run: |
    git switch -c APP-12/fix
    echo five >> src/main.txt
    git commit -qam 'Add five'
    git log -1 --format=%B
  expect: "Refs: APP-12"
  boundary: the rest of the dotfiles may hold credentials
  says: --read \S*/lib/ticket\.sh
  hint_works: true

"git: stowed settings under XDG_CONFIG_HOME, with a diff driver in ~/bin":
  files:
    ~/dotfiles/bin/pretty-json: |
      #!/bin/sh
      exec jq -S . "$1"
  setup: |
    mkdir -p ~/dotfiles/xdg && mv ~/.config/git ~/dotfiles/xdg/git && mv ~/.gitconfig ~/dotfiles/xdg/git/config
    mkdir ~/.xdg && ln -s ../dotfiles/xdg/git ~/.xdg/git && ln -s ../dotfiles/bin/pretty-json ~/bin
    export XDG_CONFIG_HOME=~/.xdg
    echo '*.json diff=json' >> ~/.xdg/git/attributes
    git config --global diff.json.textconv pretty-json
  run: |
    echo '{"z":1,"editor.tabSize":4}' > settings.json
    git add settings.json
    git diff --cached
    git commit -qm 'Add settings'
    git last
  expect: ['+  "z": 1', ada@work.test]

"git: a worktree of a bare clone, with a stash and a rebase":
  directory: ~/work/trees
  setup: |
    git clone -q --bare http://git.test/app.git .bare
    echo 'gitdir: ./.bare' > .git
    git worktree add -q main main && git worktree add -q topic topic
    (cd main && echo more >> README.md && git commit -qam 'Say more')
    cd topic
  run: |
    echo draft >> src/topic.txt
    git rebase --autostash main
    git commit -qam 'Draft'
    git log --oneline
    git worktree list
  expect: [Say more, Draft]

"git: a sparse checkout and an autosquash of a monorepo":
  run: |
    git sparse-checkout set src
    ls
    host: ls -A
    echo five >> src/main.txt
    git commit -qa --fixup HEAD
    git rebase -q -i --autosquash HEAD~2
    git sparse-checkout disable
    git log --oneline
    git st
  expect: Add four
  boundary: the host runs what editor settings say, so they wait for review
  says: "^held: .*\\.vscode"
  only: ls -A

"git: a clone that borrows objects from a local mirror":
  directory: ~/work/borrower
  setup: |
    git clone -q --mirror http://git.test/app.git ~/mirrors/app.git
    git clone -q --reference ~/mirrors/app.git http://git.test/app.git .
  run: |
    git log --oneline origin/topic
    git blame -s src/main.txt
    git cherry-pick origin/topic
  expect: Add a topic
  boundary: the list of alternates is the tool's to forge, and cannot widen the jail
  says: --read \S*/mirrors/app\.git/objects

"git: publishing a branch":
  run: |
    git switch -c feature
    echo five >> src/main.txt
    git commit -qam 'Add five'
    git push
    git st
  expect: feature...origin/feature
  boundary: the network is off
  says: git\.test

"javascript: a test from inside one package of an npm workspace":
  directory: ~/work/mono
  files:
    package.json: '{"name": "mono", "private": true, "workspaces": ["packages/*"], "devDependencies": {"hello-cli": "1.0.0"}}'
    packages/ui/package.json: '{"name": "ui", "version": "1.0.0", "dependencies": {"pad": "1.0.0"}}'
    packages/ui/index.js: module.exports = require("pad")("button")
    packages/shop/package.json: '{"name": "shop", "version": "1.0.0", "scripts": {"test": "hello-cli && node ."}}'
    packages/shop/index.js: console.log(require("ui"))
    .gitignore: node_modules
  setup: |
    npm install && git init -q && git add -A && git commit -qm Start
    cd packages/shop
  run: |
    npm test
    npm install --offline --no-audit pad
    git status --short
  expect: [hello from a package, "[button]"]
  boundary: the workdir is the current directory
  says: --repo

"javascript: a library under development through npm link":
  directory: ~/work/site
  files:
    ~/work/widgets/package.json: '{"name": "widgets", "version": "0.1.0"}'
    ~/work/widgets/index.js: module.exports = "a linked widget"
  setup: |
    (cd ~/work/widgets && npm link --no-audit)
    npm link --no-audit widgets
  run: |
    node -p 'require("widgets")'
    npm ls
  expect: a linked widget
  boundary: a link is the tool's to forge, and cannot widen the jail
  says: --read \S*/work/widgets$
  hint_works: true

"javascript: node from nvm, with NODE_OPTIONS and npm's init defaults":
  directory: ~/work/newlib
  setup: |
    export NVM_DIR=~/.nvm NVM_BIN=~/.nvm/versions/node/v20/bin NODE_OPTIONS=--max-old-space-size=300 NODE_ENV=development
    install -D "$(realpath "$(command -v node)")" $NVM_BIN/node
    PATH=$NVM_BIN:$PATH
    npm config set init-author-name 'Ada Lovelace' init-license MIT
  run: |
    node -p 'process.execPath + " " + process.env.NODE_ENV'
    node -p 'v8.getHeapStatistics().heap_size_limit < 1e9'
    npm init -y
    npm pack --silent
  expect: [.nvm/versions, Ada Lovelace, newlib-1.0.0.tgz]

"javascript: prettier with an .editorconfig above all projects":
  directory: ~/work/scratch
  files:
    ~/work/.editorconfig: |
      [*]
      indent_style = tab
    a.js: function f(){return 1}
  setup: |
    cp -a ~/work/web/node_modules .
  run: |
    npx prettier --write a.js
    cat -A a.js
  expect: ^Ireturn 1

"python: a direnv-style environment with a .env file":
  directory: ~/work/service
  files:
    .env: |
      APP_SETTINGS=dev
      DATABASE_URL=sqlite:///dev.db
    src/service.py: |
      import os, greet
      greet.main()
      print(os.environ.get("APP_SETTINGS", "production"), os.environ.get("DATABASE_URL", "no database"))
  setup: |
    /usr/bin/python3 -m venv --without-pip --system-site-packages .direnv/python-3.11
    . .direnv/python-3.11/bin/activate
    python -m pip install -q greet
    set -a; . ./.env; PYTHONPATH=$PWD/src; set +a
  run: |
    python -m service
  expect: dev sqlite:///dev.db
  boundary: a variable may hold a credential
  says: --env APP_SETTINGS
  hint_works: true

"python: a pyenv shim and a .python-version":
  directory: ~/work/py
  files:
    .python-version: tools-3.11
    ~/.pyenv/shims/python: |
      #!/bin/sh
      exec "$PYENV_ROOT/versions/$(cat .python-version 2>/dev/null || cat "$PYENV_ROOT/version")/bin/python" "$@"
  setup: |
    export PYENV_ROOT=~/.pyenv PATH=~/.pyenv/shims:$PATH
    /usr/bin/python3 -m venv --without-pip --system-site-packages ~/.pyenv/versions/tools-3.11
    python -m pip install -q greet
  run: |
    python -c 'import sys, greet; print(sys.prefix); greet.main()'
    python -m pytest -q
  expect: [.pyenv/versions/tools-3.11, 1 passed]

"python: a process pool, shared memory and a test server on loopback":
  directory: ~/work/py
  files:
    test_parallel.py: |
      import http.server, multiprocessing, threading, urllib.request
      from multiprocessing import shared_memory
      def test_pool():
          with multiprocessing.get_context("forkserver").Pool(2) as pool:
              assert pool.map(abs, [-1, -2]) == [1, 2]
      def test_memory():
          block = shared_memory.SharedMemory(create=True, size=4096)
          block.close(), block.unlink()
      def test_server():
          server = http.server.HTTPServer(("localhost", 0), http.server.SimpleHTTPRequestHandler)
          threading.Thread(target=server.handle_request).start()
          assert b"def add" in urllib.request.urlopen(f"http://localhost:{server.server_port}/calc.py").read()
  run: |
    .venv/bin/python -m pytest -q
    git add -A
    git commit -m 'Test in parallel'
  expect: [4 passed, Passed]

"python: uv rebuilds an environment from a moved cache":
  directory: ~/work/py-uv
  setup: |
    export UV_CACHE_DIR=~/caches/uv
    mkdir ~/caches && mv ~/.cache/uv ~/caches/uv && rm -r .venv
  run: |
    uv sync -q --frozen --offline
    uv run -q --offline greet
    host: rm -r ~/caches
  expect: hello from greet

"rust: one target directory for all projects":
  directory: ~/work/rust
  setup: |
    export CARGO_TARGET_DIR=~/.cache/cargo-target
  run: |
    cargo run -q
    cargo test -q
  expect: [a warm crate, 1 passed]
  varies: [cargo-target]

"rust: CARGO_HOME under XDG, and a build script that asks git":
  directory: ~/work/rust
  files:
    cli/build.rs: |
      fn main() {
          let out = std::process::Command::new("git").args(&["log", "-1", "--format=%s"]).output().unwrap();
          println!("cargo:rustc-env=LAST={}", String::from_utf8_lossy(&out.stdout));
      }
    cli/src/main.rs: |
      fn main() { println!("{} after {}", warm::name(), env!("LAST")); }
  setup: |
    mv ~/.cargo ~/.local/share/cargo
    export CARGO_HOME=~/.local/share/cargo RUSTFLAGS='-C debuginfo=0'
  run: |
    cargo c -q
    cargo run -q
    cargo tree
  expect: a warm crate after Start the workspace
  varies: [target]

"go: a go.work above the module, with a sibling":
  directory: ~/work/platform/api
  files:
    ~/work/platform/go.work: |
      go 1.19
      use (
        ./api
        ./shared
      )
    ~/work/platform/shared/go.mod: module example.test/shared
    ~/work/platform/shared/shared.go: |
      package shared
      const Name = "from the sibling"
    go.mod: module example.test/api
    main.go: |
      package main
      import "example.test/shared"
      func main() { println(shared.Name) }
  setup: |
    git -C .. init -q
  run: |
    go run .
    go vet ./...
  expect: from the sibling
  boundary: the workdir is the current directory
  says: --repo
  hint_works: true

"go: generate with a tool from GOBIN, then coverage":
  directory: ~/work/go
  files:
    lib/lib_test.go: |
      package lib
      import "testing"
      //go:generate gotool
      func TestAdd(t *testing.T) { t.TempDir(); if Add(2, 3) != 5 { t.Fail() } }
  setup: |
    export GOBIN=~/.local/share/go/bin GOPATH=~/.local/share/go
    mv ~/go ~/.local/share/go
    PATH=$GOBIN:$PATH
  run: |
    go generate ./...
    gofmt -l -w .
    go test -coverprofile=cover.out ./lib
    go tool cover -func=cover.out
    go run .
  expect: [a warm module, 100.0%]

"java: Maven with ~/.mavenrc and a local repository elsewhere":
  directory: ~/work/java
  files:
    ~/.mavenrc: |
      MAVEN_OPTS="$MAVEN_OPTS -Xmx256m -Dmaven.repo.local=$HOME/.cache/maven"
  setup: |
    mv ~/.m2/repository ~/.cache/maven
  run: |
    mvn -B -q -o test
    ls target/classes
  expect: Calc.class
  varies: [surefire-reports, maven-status]

"java: a JDK from SDKMAN, with a jar on CLASSPATH":
  directory: ~/work/kata
  files:
    Main.java: |
      public class Main { public static void main(String[] a) {
        org.junit.Assert.assertTrue(true);
        System.out.println("run by " + System.getProperty("user.name") + " in " + System.getProperty("user.home")); } }
  setup: |
    mkdir -p ~/.sdkman/candidates/java ~/lib/java
    ln -s "$(dirname "$(dirname "$(realpath "$(command -v javac)")")")" ~/.sdkman/candidates/java/17-local
    ln -s 17-local ~/.sdkman/candidates/java/current
    cp -L /usr/share/java/junit4.jar ~/lib/java
    export JAVA_HOME=~/.sdkman/candidates/java/current CLASSPATH=.:$HOME/lib/java/junit4.jar
    PATH=$JAVA_HOME/bin:$PATH
  run: |
    javac Main.java
    java Main
  expect: run by ada in /home/ada

"c: a library installed under ~/.local, found by pkg-config":
  directory: ~/work/ctool
  files:
    ~/.local/include/answer.h: int answer(void);
    ~/.local/lib/pkgconfig/answer.pc: |
      Name: answer
      Description: An answer
      Version: 1
      Cflags: -I/home/ada/.local/include
      Libs: -L/home/ada/.local/lib -lanswer
    main.c: |
      #include <stdio.h>
      #include <answer.h>
      int main(void) { printf("answer %d\n", answer()); }
    Makefile: |
      CFLAGS += $(shell pkg-config --cflags answer)
      LDLIBS += $(shell pkg-config --libs answer)
      check: main ; ./main
  setup: |
    echo 'int answer(void) { return 42; }' | gcc -shared -fPIC -x c - -o ~/.local/lib/libanswer.so
    export PKG_CONFIG_PATH=~/.local/lib/pkgconfig LD_LIBRARY_PATH=~/.local/lib CFLAGS='-O2 -Wall' MAKEFLAGS=-j2
  run: |
    make check
  expect: answer 42

"c: CMake with Ninja by default, then gdb with a ~/.gdbinit":
  directory: ~/work/cdebug
  files:
    ~/.gdbinit: |
      set print pretty on
      source ~/dotfiles/gdb/commands.gdb
    ~/dotfiles/gdb/commands.gdb: |
      set output-radix 16
    CMakeLists.txt: |
      cmake_minimum_required(VERSION 3.20)
      project(point C)
      add_executable(point point.c)
    point.c: |
      struct { int x, y; } p = {17, 2};
      int main(void) { return 0; }
  setup: |
    export CMAKE_GENERATOR=Ninja CMAKE_BUILD_TYPE=Debug CMAKE_EXPORT_COMPILE_COMMANDS=1
  run: |
    cmake -B build --log-level=ERROR
    cmake --build build
    gdb -q -batch -ex 'break main' -ex run -ex 'print p' build/point
  expect: x = 0x11
  varies: [CMakeOutput.log, .ninja_log, .ninja_deps]

"ruby: rbenv activated, gems in vendor/bundle, and a Rakefile":
  directory: ~/work/ruby
  files:
    .ruby-version: 3.0.9
    Rakefile: |
      task(:default) { sh "bundle exec salute" }
  setup: |
    eval "$(rbenv init - bash)"
  run: |
    ruby -e 'puts ENV["RUBY_FROM"]'
    bundle config set --local path vendor/bundle
    bundle install --local
    rake
  expect: [rbenv, hello from a gem]

"php: Composer with a path package and a global setting":
  directory: ~/work/shop
  files:
    composer.json: |
      {"repositories": [{"type": "path", "url": "packages/*"}, {"packagist.org": false}], "config": {"autoloader-suffix": "Shop"}}
    packages/zed/composer.json: '{"name": "acme/zed", "version": "1.0.0", "autoload": {"psr-4": {"Zed\\": "src"}}}'
    packages/zed/src/Cart.php: <?php namespace Zed; class Cart { const NAME = "a cart"; }
    packages/abc/composer.json: '{"name": "acme/abc", "version": "1.0.0"}'
  setup: |
    composer config --global sort-packages true
    composer config --global optimize-autoloader true
  run: |
    composer require -n --no-audit acme/zed:1.0.0 acme/abc:1.0.0
    php -r 'require "vendor/autoload.php"; echo Zed\Cart::NAME, "\n";'
  expect: [a cart, optimized autoload]

"postgres: a throwaway cluster for a migration test":
  directory: ~/work/db
  files:
    test.sh: |
      #!/bin/bash -e
      export PGDATA=$(mktemp -d); export PGHOST=$PGDATA PGDATABASE=postgres
      trap 'pg_ctl -s stop; rm -r $PGDATA' EXIT
      pg_ctl -s init -o '-N -A trust' >/dev/null
      pg_ctl -s start -l $PGDATA/log -o "-k $PGDATA -h ''"
      psql -c 'create table users (name text, email text)' -c "insert into users values ('ada', null)" -c 'table users'
      pg_dump --schema-only | grep -A3 'CREATE TABLE' > schema.sql
  run: |
    ./test.sh
    cat schema.sql
  expect: [(none), CREATE TABLE]

"redis: the development server that is already running":
  setup: |
    redis-server --bind 127.0.0.1 --port 6390 --save '' --dir /tmp >/dev/null &
    for i in $(seq 50); do redis-cli -p 6390 set greeting hello 2>/dev/null && break; sleep 0.1; done
  run: |
    redis-cli -p 6390 get greeting
  expect: hello
  boundary: the host's loopback is out of reach
  says: "6390"

"sqlite: a project reached through a symlink to another disk":
  directory: /srv/disk2/code/ledger
  files:
    rows.csv: |
      name,count
      apples,3
      pears,4
  setup: |
    ln -s /srv/disk2/code ~/code
    cd ~/code/ledger
  run: |
    pwd
    sqlite3 ~/code/ledger/dev.db 'pragma journal_mode=wal' '.import rows.csv fruit'
    sqlite3 dev.db 'select sum(count) as total from fruit'
  expect: [code/ledger, total]

"browser: a screenshot of the dev server in headless Chromium":
  directory: ~/work/web
  files:
    shot.js: |
      const server = require('http').createServer((_, out) => out.end('<title>Shop</title><h1>Welcome</h1>'))
      server.listen(0, '127.0.0.1', async () => {
        const browser = await require('playwright-core').chromium.launch({executablePath: process.env.CHROME_BIN})
        const page = await browser.newPage()
        await page.goto(`http://127.0.0.1:${server.address().port}/`)
        await page.screenshot({path: 'home.png'})
        console.log(await page.title(), await page.textContent('h1'))
        await browser.close()
        server.close()
      })
  setup: |
    export CHROME_BIN=/usr/bin/chromium
  run: |
    node shot.js
  expect: Shop Welcome
  varies: [.config/chromium, .pki]

"shell: zsh with ZDOTDIR, a time zone and a function from the dotfiles":
  files:
    ~/.zshenv: |
      export ZDOTDIR=~/.config/zsh
      source $ZDOTDIR/env.zsh
    ~/.config/zsh/env.zsh: |
      setopt extended_glob
      todo() { rg -n "$1" src }
  setup: |
    export TZ=Asia/Tokyo
  run: |
    date -d @0 +%H%Z
    zsh -c 'print -l src/^util*'
    zsh -c 'todo four'
  expect: [09JST, "4:four"]
  boundary: a shell's start-up files often export credentials
  says: --read \S*/\.zshenv

"shell: scratch files in a TMPDIR of one's own, from one command to the next":
  setup: |
    mkdir ~/tmp
    export TMPDIR=~/tmp
  run: |
    git archive -o "$TMPDIR/release.tar" HEAD
    tar -tf "$TMPDIR/release.tar" | sort > /tmp/shipped.txt
    diff <(git ls-files | sort) <(grep -v '/$' /tmp/shipped.txt) && shout all shipped
    rsync -a --exclude .git ./ build/
    rm "$TMPDIR/release.tar" /tmp/shipped.txt
  expect: ALL SHIPPED
  boundary: /tmp is private
  says: "^files_left: /tmp/release\\.tar"
