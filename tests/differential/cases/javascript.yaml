defaults:
  needs: node npm
  directory: ~/work/site

node, with children, workers and temporary files:
  files:
    main.js: |
      const fs = require('fs'), os = require('os'), {Worker} = require('worker_threads');
      fs.rmdirSync(fs.mkdtempSync(os.tmpdir() + '/x'));
      console.log(require('child_process').execSync('echo child').toString(), os.cpus().length, os.userInfo().username);
      new Worker('console.log("worker", 6 * 7)', {eval: true});
  run: node main.js
  expect: worker 42

a server and its client:
  files:
    main.js: |
      const server = require('http').createServer((_, response) => response.end('served')).listen(0, async () => {
        console.log(await (await fetch(`http://localhost:${server.address().port}`)).text());
        process.exit();
      });
  run: node --no-warnings main.js
  expect: served

watching files:
  run: node -e "const w = fs.watch('.', (_, name) => { console.log('saw', name); w.close() }); fs.mkdirSync('new')"
  expect: saw new

NODE_ENV and NODE_OPTIONS:
  setup: export NODE_ENV=production NODE_OPTIONS=--title=mine
  run: node -p "process.env.NODE_ENV + ' ' + process.title"
  expect: production mine

npm test:
  run: npm test
  expect: "[site]"

npm test with no settings at all:
  setup: rm -r ~/.npmrc ~/.npm
  run: npm test
  expect: "[site]"

npm's settings:
  run: npm config get registry ignore-scripts save-exact
  expect: [http://npm.test/, ignore-scripts=true]

npm ci --offline, with a warm cache and ignore-scripts:
  setup: rm -r node_modules
  run: |
    npm ci --offline
    test ! -e script-ran
  expect: added 2 packages

npm install from the registry:
  flags: --allow-net npm.test
  run: |
    npm install cold
    node -p "require('cold')"
  expect: never downloaded before

npm uninstall, version and pack:
  run: |
    npm uninstall --offline scripted
    git commit -qam Lighter
    npm version patch
    npm pack
  expect: site-1.0.1.tgz

npm workspaces:
  directory: ~/work/mono
  files:
    package.json: '{"workspaces": ["packages/*"]}'
    packages/a/package.json: '{"name": "a", "version": "1.0.0", "scripts": {"build": "echo built a > out; cat out"}}'
  run: |
    npm install --offline
    npm run build --workspaces
  expect: built a

a global package:
  run: hello-cli
  expect: hello from a package

npm install --global:
  flags: --allow-net npm.test
  run: npm install --global cold
  expect: added 1 package
  boundary: the host's toolchains are not the tool's to change
  says: \.npm-global

npx from its cache:
  run: npx --offline hello-cli@1.0.0
  expect: hello from a package

npx of a local program:
  needs: ~/work/web
  directory: ~/work/web
  run: |
    fails: npx prettier --check src
    npx prettier --write src/sum.js
    cat src/sum.js
  expect: const unused = 'text'

prettier in a subdirectory:
  needs: ~/work/web
  directory: ~/work/web/src
  setup: PATH=~/work/web/node_modules/.bin:$PATH
  run: prettier sum.js
  expect: const unused = 'text'
  boundary: the workdir is the current directory
  says: --repo
  hint_works: true

prettier in a subdirectory with --repo:
  needs: ~/work/web
  directory: ~/work/web/src
  flags: --repo
  run: ../node_modules/.bin/prettier sum.js
  expect: const unused = 'text'

jest, after a run on the host:
  needs: ~/work/web
  directory: ~/work/web
  setup: node_modules/.bin/jest
  run: npm test
  expect: 1 passed
  mask: [' \(\d+ ms\)', ' \([\d.]+ s\)', 'Time: .*']

yarn install --offline and run:
  needs: yarn
  directory: ~/work/site-yarn
  run: |
    yarn install --offline
    yarn test
  expect: "[site]"

yarn add:
  needs: yarn
  directory: ~/work/site-yarn
  flags: --allow-net npm.test
  run: yarn add cold
  expect: cold@1.0.0

pnpm install --offline and run:
  needs: pnpm
  directory: ~/work/site-pnpm
  run: |
    pnpm install --offline
    pnpm test
  expect: "[site]"
  mask: 'Progress: .*\n'
  varies: [.modules.yaml, .pnpm-workspace-state*]

pnpm add, after an install on the host:
  needs: pnpm
  directory: ~/work/site-pnpm
  setup: pnpm install --offline
  flags: --allow-net npm.test
  run: pnpm add cold
  expect: + cold 1.0.0
  mask: 'Progress: .*\n'
  varies: [.modules.yaml, .pnpm-workspace-state*]

mise's node, activated:
  needs: mise
  setup: eval "$(mise env -s bash)"
  run: node -p process.execPath
  expect: /mise/installs/node/

mise's node, by its shim:
  needs: mise
  setup: PATH=~/.local/share/mise/shims:$PATH
  run: node -p process.execPath
  expect: /mise/installs/node/

mise exec, with a project's trusted settings:
  needs: mise
  files: {mise.toml: "[env]\nSTAGE = 'from mise'\n"}
  setup: mise trust
  run: mise exec -- node -p process.env.STAGE
  expect: from mise

node's own test runner:
  files: {sum.test.js: "require('node:test')('adds', () => require('assert').equal(2 + 3, 5));\n"}
  run: node --test sum.test.js | grep -E '^(#|ℹ) (pass|fail)'
  expect: pass 1

npm init, with the author from the settings:
  directory: ~/work/new
  setup: npm config set init-author-name Ada init-license MIT
  run: npm init -y
  expect: '"author": "Ada"'

a dependency by its path, and npm ls:
  files: {libs/tiny/package.json: '{"name": "tiny", "version": "2.0.0"}'}
  run: |
    npm install --offline --no-audit ./libs/tiny
    npm ls tiny
  expect: tiny@2.0.0
