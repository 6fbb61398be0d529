# npm's registry and settings, global yarn and pnpm, mise's node, and the projects ~/work/{site,web}.
# shellcheck shell=bash disable=SC2016
needs node npm
put ~/.npmrc registry=http://npm.test/ ignore-scripts=true save-exact=true fund=false 'prefix=${HOME}/.npm-global' \
    //npm.test/:_authToken=npm_MADEUP0009
echo 'PATH=$HOME/.npm-global/bin:$PATH' >>~/.bashrc
PATH=~/.npm-global/bin:$PATH

# publish NAME MORE_JSON INDEX_JS
publish() {
    local registry=/srv/www/npm.test tarball=-/$1-1.0.0.tgz
    put "/tmp/$1/package/package.json" "{\"name\": \"$1\", \"version\": \"1.0.0\", $2}"
    put "/tmp/$1/package/index.js" '#!/usr/bin/env node' "$3"
    mkdir -p $registry/- && tar -czf "$registry/$tarball" -C "/tmp/$1" package
    jq --arg url "http://npm.test/$tarball" --arg sum "$(sha1sum <"$registry/$tarball" | cut -c -40)" \
        --arg hash "sha512-$(openssl sha512 -binary <"$registry/$tarball" | base64 -w 0)" \
        '{name, "dist-tags": {latest: .version}, time: {(.version): "2020-01-01T00:00:00Z"},
          versions: {(.version): (. + {dist: {tarball: $url, shasum: $sum, integrity: $hash}})}}' \
        "/tmp/$1/package/package.json" >"$registry/$1"
}
publish pad '"license": "MIT"' 'module.exports = (text) => `[${text}]`'
publish cold '"license": "MIT"' 'module.exports = "never downloaded before"'
publish hello-cli '"bin": {"hello-cli": "index.js"}' 'console.log("hello from a package")'
publish scripted '"scripts": {"postinstall": "touch $INIT_CWD/script-ran"}' ''

mkdir ~/work/site && cd ~/work/site || exit
put package.json '{"name": "site", "version": "1.0.0", "license": "MIT", "scripts": {"test": "node index.js"},' \
    ' "dependencies": {"pad": "1.0.0", "scripted": "1.0.0"}}'
put index.js 'console.log(require("pad")("site"));'
put .gitignore node_modules
npm install
commit_all 'Start the site'
npm install --global hello-cli
npx --yes hello-cli@1.0.0

needs "${installed:?}/node_modules"
mkdir ~/work/web && cd ~/work/web || exit
cp -a "$installed/node_modules" .
mv node_modules/{yarn,pnpm} ~/.npm-global/lib/node_modules
find node_modules/.bin -xtype l -delete
ln -s ../lib/node_modules/yarn/bin/yarn.js ~/.npm-global/bin/yarn
ln -s ../lib/node_modules/pnpm/bin/pnpm.cjs ~/.npm-global/bin/pnpm
put package.json '{"name": "web", "private": true, "scripts": {"test": "jest"}, "jest": {"roots": ["src"]}}'
put .prettierrc '{"semi": false, "singleQuote": true}'
put src/sum.js 'module.exports = (a,b) => {return a+b};  const unused = "text";'
put src/sum.test.js "test('adds', () => expect(require('./sum')(2, 3)).toBe(5))"
put .gitignore node_modules
commit_all 'Start the web project'

put ~/.yarnrc 'registry "http://npm.test/"'
for manager in yarn pnpm; do
    mkdir ~/work/site-$manager && cd ~/work/site-$manager || exit
    cp ../site/{package.json,index.js} .
    $manager install
    rm -r node_modules
done

needs "$installed/conda/bin/mise"
install_from_conda mise
version=$(node -p process.versions.node)
install -D "$(realpath "$(command -v node)")" ~/.local/share/mise/installs/node/"$version"/bin/node
put ~/.config/mise/config.toml '[tools]' "node = \"$version\""
mise reshim
