a script that loads .env:
  files:
    .env: "API_TOKEN=MADEUP\n"
  run: |
    set -a; . ./.env; echo "${#API_TOKEN} characters"
  expect: 6 characters
  boundary: the project's secrets are hidden
  says: "refused read .*/.env .*--read "
  hint_works: true

a commit beside ignored secrets:
  files:
    .env: "API_TOKEN=MADEUP\n"
    api/.env.local: "API_TOKEN=MADEUP\n"
  setup: echo '.env*' >> .git/info/exclude
  run: |
    echo new > api/new.txt
    git add -A
    git commit -m api
    git status --short --ignored
    rg -l new api
  expect: api/new.txt

a .env from its example, used by later commands:
  files:
    .env.example: "PORT=3000\n"
  run: |
    cp .env.example .env
    sed -i s/3000/4000/ .env
    . ./.env; echo "port $PORT"
    rm .env
  expect: port 4000

a tracked .env.test, across branches:
  setup: |
    git switch -qc other; echo A=1 > .env.test; git add -A; git commit -qm one
    git switch -qc third; echo A=2 > .env.test; git commit -qam two
  run: |
    git switch other
    cat .env.test
    git switch third
    cat .env.test
    git status --short
  expect: [A=1, A=2]

a build directory with a clone in it is removed:
  setup: git clone -q http://git.test/lib.git build/_deps/lib-src
  run: |
    git -C build/_deps/lib-src log --oneline
    mv build build.old
    rm -rfv build.old | tail -1
  expect: build.old

a hook manager writes its stubs again:
  files:
    .husky/pre-commit: "echo checked\n"
    .husky/_/pre-commit: "#!/bin/sh\nsh .husky/pre-commit\n"
  setup: git config core.hooksPath .husky/_
  run: |
    printf '#!/bin/sh\nsh .husky/pre-commit\n' > .husky/_/pre-commit
    git config core.hooksPath .husky/_
    git commit --allow-empty -m empty
  expect: checked
