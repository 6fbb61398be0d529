# The work is the same, though no credential of the lived-in home is anywhere in the jail: not even as a cache recorded it.
defaults:
  afterwards: |
    grep -rqs MADEUP ~/.config
    tooljail run -q -- sh -c 'env | grep MADEUP; grep -rasl MADEUP /home /opt /srv /etc /tmp; echo searched' |
      diff - <(echo searched)

npm's cache, filled from a registry whose URL has a password:
  needs: npm
  directory: ~/work/site
  setup: |
    rm -r ~/.npm/_cacache node_modules; npm config set registry http://ada:MADEUP1@npm.test/
    npm install --no-audit cold; npm cache add pad scripted;
    npx -y --package cold@1 true; git checkout .; rm -r node_modules
  run: npm ci --offline --no-audit && node index.js
  expect: "[site]"

the same, where a variable names the registry and a setting moves the cache:
  needs: npm
  directory: ~/work/site
  setup: |
    npm config set cache ~/.cache/npm; export npm_config_registry=http://ada:MADEUP1@npm.test/
    npm cache add pad scripted
  run: npm ci --offline --no-audit && node index.js
  expect: "[site]"

yarn's and pnpm's, likewise:
  needs: ~/work/site-yarn
  directory: ~/work/site-pnpm
  setup: |
    npm config set registry http://ada:MADEUP2@npm.test/; echo 'registry "http://ada:MADEUP2@npm.test/"' > ~/.yarnrc
    mkdir ~/work/other; (cd ~/work/other; echo {} > package.json; yarn add cold; rm -r node_modules; pnpm add cold); rm -r ~/work/other
  run: pnpm install --offline --silent && node index.js; rm -r node_modules
  expect: "[site]"

uv's cache and tools, from such an index:
  needs: uv
  directory: ~/work/py-uv
  setup: |
    echo 'index-url = "http://ada:MADEUP3@pypi.test/simple"' > ~/.config/uv/uv.toml
    uv tool install cold; uvx --refresh usertool; ~/.virtualenvs/tools/bin/python -m pip install cold
  run: cold
  expect: hello from cold

cargo's, from such a mirror:
  needs: cargo
  directory: ~/work/rust
  setup: sed -i 's|//git.test|//ada:MADEUP4@git.test|' ~/.cargo/config.toml; cargo fetch
  run: cargo tree --offline
  expect: warm v1.0.0

pre-commit's clones, made through an insteadOf with a token:
  needs: pre-commit
  directory: ~/work/py
  setup: |
    git config --global url.http://ada:MADEUP5@git.test/.insteadOf http://git.test/
    pre-commit clean; pre-commit install-hooks
  run: pre-commit run --all-files
  expect: Passed

conda's records of the channel that a package came from:
  files:
    ~/miniforge3/pkgs/urls.txt: https://conda.test/t/MADEUP0013/main/noarch/greet-1.0-0.conda
    ~/miniforge3/envs/data/conda-meta/history: |
      # cmd: conda install -c https://conda.test/t/MADEUP6/main greet
      +https://ada:MADEUP6@conda.test/main/noarch::greet-1.0-0
  run: ~/miniforge3/envs/data/bin/greet
  expect: hello from greet
