# For code of unknown origin: an empty workdir in memory, nothing of the caller's work, and tight limits.
version: 1
extends: default

workdir:
  mode: scratch

# The toolchains on PATH, and no setting or cache.
filesystem:
  read_if_present: {remove: [~/.config/git/ignore, ~/.config/git/attributes, /etc/gitattributes]}
  overlay: {replace: []}
  hide: [~/anaconda3/pkgs, ~/micromamba/pkgs, ~/miniconda3/pkgs, ~/miniforge3/pkgs]
inherit:
  paths: {replace: [VIRTUAL_ENV, CONDA_PREFIX, JAVA_HOME, GOROOT]}
  variables: {replace: ["*_VERSION", RUSTUP_TOOLCHAIN]}
  settings: {replace: []}

limits:
  wall_time: 1m
  cpu_time: 30s
  memory: 512MiB
  processes: 128
  open_files: 1024
  disk: 256MiB
  output: 64KiB

syscalls:
  deny: [ptrace, process_vm_readv, process_vm_writev, pidfd_getfd]
