# A crate registry, cargo's settings and cache, and the workspace ~/work/rust.
# shellcheck shell=bash
needs cargo
put ~/.cargo/config.toml '[alias]' 'c = "check"' '[build]' 'incremental = false' '[source.crates-io]' 'replace-with = "mirror"' \
    '[source.mirror]' 'registry = "http://git.test/crates.git"'
put ~/.cargo/credentials.toml '[registry]' 'token = "MADEUP0014"'

mkdir -p /tmp/index /srv/www/crates.test && cd /tmp/index || exit
put config.json '{"dl": "http://crates.test/{crate}-{version}.crate"}'
for name in warm cold; do
    crate=/srv/www/crates.test/$name-1.0.0.crate
    put /tmp/$name-1.0.0/Cargo.toml '[package]' "name = \"$name\"" 'version = "1.0.0"'
    put /tmp/$name-1.0.0/src/lib.rs "pub fn name() -> &'static str { \"a $name crate\" }"
    tar -czf $crate -C /tmp $name-1.0.0
    jq -nc --arg name $name --arg cksum "$(sha256sum <$crate | cut -c -64)" \
        '{$name, vers: "1.0.0", deps: [], $cksum, features: {}, yanked: false}' | put ${name:0:2}/${name:2:2}/$name
done
commit_all 'Publish two crates'
host_repository crates

mkdir ~/work/rust && cd ~/work/rust || exit
put Cargo.toml '[workspace]' 'members = ["cli"]'
put cli/Cargo.toml '[package]' 'name = "cli"' 'version = "0.1.0"' '[dependencies]' 'warm = "1"'
put cli/src/main.rs 'fn main() { println!("{}", warm::name()); }' '#[test]' 'fn is_warm() { assert!(warm::name().contains("warm")); }'
put .gitignore target
cargo install --path cli --target-dir /tmp/target
cargo fetch
commit_all 'Start the workspace'
