# Other ways in which people lay out their tools.
node as nvm installs it:
  needs: node npm ~/.local/share/mise
  setup: |
    export NVM_DIR=~/.nvm; prefix=$NVM_DIR/versions/node/v20.0.0; mkdir -p $prefix/{bin,lib/node_modules}
    ln ~/.local/share/mise/installs/node/*.*.*/bin/node $prefix/bin; PATH=$prefix/bin:$PATH
  run: node -p process.execPath
  expect: .nvm/versions

a shim that reads a version file above the project:
  needs: rbenv ~/work/ruby
  files: {~/work/.ruby-version: "3.0.9\n"}
  setup: PATH=~/.rbenv/shims:$PATH
  run: ruby -e "puts ENV.fetch('RUBY_FROM', 'the system')"
  expect: rbenv

a version that a variable chooses:
  needs: rbenv ~/work/ruby
  setup: PATH=~/.rbenv/shims:$PATH; export RBENV_VERSION=3.0.9
  run: ruby -e "puts ENV.fetch('RUBY_FROM', 'the system')"
  expect: rbenv

a program as pipx installs it:
  setup: |
    mkdir -p ~/.local/pipx/venvs; cp -a ~/.virtualenvs/tools ~/.local/pipx/venvs/greet
    sed -i 's|.virtualenvs/tools|.local/pipx/venvs/greet|' ~/.local/pipx/venvs/greet/bin/greet
    ln -s ~/.local/pipx/venvs/greet/bin/greet ~/.local/bin
  run: greet
  expect: hello from greet

a script whose first line names a venv:
  files: {~/bin/hello: "#!/home/ada/.virtualenvs/tools/bin/python\nimport greet; greet.main()\n"}
  run: hello
  expect: hello from greet

a project's .venv that is a link to a venv elsewhere, and active:
  setup: ln -s ~/.virtualenvs/tools .venv; source .venv/bin/activate
  run: python -c "import greet; greet.main()"
  expect: hello from greet

a venv's program by its path, not active:
  run: /home/ada/.virtualenvs/tools/bin/greet
  expect: hello from greet

an unpacked archive on PATH:
  files:
    ~/apps/kit-1.2/bin/kit: "#!/bin/sh\ncat \"$(dirname \"$0\")/../lib/text\"\n"
    ~/apps/kit-1.2/lib/text: from the kit
  setup: PATH=~/apps/kit-1.2/bin:$PATH
  run: kit
  expect: from the kit

programs that stow links into ~/.local:
  files:
    ~/.local/stow/kit/bin/kit: "#!/bin/sh\ncat \"$(dirname \"$(realpath \"$0\")\")/../share/kit/text\"\n"
    ~/.local/stow/kit/share/kit/text: from the kit
  setup: ln -s ../stow/kit/bin/kit ~/.local/bin
  run: kit
  expect: from the kit

a program installed with --prefix ~/.local:
  files:
    ~/.local/bin/kit: "#!/bin/sh\ncat ~/.local/share/kit/text\n"
    ~/.local/share/kit/text: from the kit
  run: kit
  expect: from the kit
  boundary: ~/.local/share also holds programs' private data
  says: --read \S*/share/kit
  hint_works: true

the project's own directory on PATH:
  files: {scripts/check: "#!/bin/sh\necho checked\n"}
  setup: PATH=$PWD/scripts:$PATH
  run: check
  expect: checked

which program a name is:
  setup: source ~/.virtualenvs/tools/bin/activate
  run: which -a python3 shout git; echo "$PATH"
  expect: /home/ada/bin/shout

a moved CARGO_HOME:
  needs: cargo
  directory: ~/work/rust
  setup: mv ~/.cargo ~/.local/share/cargo; export CARGO_HOME=~/.local/share/cargo
  run: cargo tree --offline
  expect: warm v1.0.0

a moved GOPATH:
  needs: go ~/work/go
  directory: ~/work/go
  setup: mkdir ~/code; mv ~/go ~/code; export GOPATH=~/code/go
  run: GOPROXY=off go list -m -f '{{.Dir}}' go.test/warm
  expect: code/go/pkg/mod

a moved XDG_CACHE_HOME:
  needs: uv
  directory: ~/work/py-uv
  setup: export XDG_CACHE_HOME=/srv/caches; uv sync --reinstall; rm -r .venv
  run: |
    uv sync --offline -q && .venv/bin/greet
    host: rm -r /srv/caches
  expect: hello from greet

Perl modules under the home:
  files: {~/perl5/lib/perl5/Mine.pm: "print qq(my module\\n);"}
  setup: export PERL5LIB=~/perl5/lib/perl5
  run: perl -MMine -e 1
  expect: my module

an index that a variable names:
  setup: export PIP_INDEX_URL=http://pypi.test/simple PIP_TRUSTED_HOST=pypi.test; rm ~/.config/pip/pip.conf
  flags: --allow-net pypi.test
  run: pip download -q --no-deps cold && ls *.whl
  expect: cold-1.0

a project's own .npmrc:
  needs: npm
  directory: ~/work/site
  files: {.npmrc: "engine-strict=true\n"}
  run: npm config get engine-strict
  expect: "true"
