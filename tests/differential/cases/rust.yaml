defaults:
  needs: cargo
  directory: ~/work/rust
  # These hold the times of files and of the build.
  varies: [target/.rustc_info.json, target/*/.fingerprint]

build --offline with a warm cache, and run:
  run: |
    cargo build --offline
    cargo run --offline
  expect: a warm crate

test:
  run: cargo test --offline
  expect: 1 passed

what the host built is fresh:
  setup: cargo check --offline
  run: cargo c --offline -v
  expect: Fresh warm

a new dependency from the registry:
  flags: --allow-net git.test --allow-net crates.test
  setup: echo 'cold = "1"' >> cli/Cargo.toml
  run: |
    cargo fetch
    cargo check -q
  expect: Downloaded cold

in a member's directory:
  directory: ~/work/rust/cli
  run: cargo check --offline
  expect: Finished
  boundary: the workdir is the current directory
  says: --repo
  hint_works: true

cargo new, and a build script:
  directory: ~/work/new
  files: {build.rs: 'fn main() { println!("cargo:warning=from the build script"); }'}
  run: |
    cargo init
    cargo check --offline
  expect: from the build script

a program that cargo installed:
  run: cli
  expect: a warm crate

cargo vendor and metadata:
  run: |
    cargo vendor --offline --respect-source-config
    cargo metadata --offline --format-version 1 | jq -r '.packages[].manifest_path'
  expect: warm-1.0.0/Cargo.toml

a target directory that a variable names, and cargo clean:
  setup: export CARGO_TARGET_DIR=$PWD/out RUSTFLAGS=-Cdebuginfo=0
  run: |
    cargo check --offline && ls out
    cargo clean
  expect: debug
