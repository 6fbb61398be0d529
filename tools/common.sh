# What the scripts in tools/ share. Sourcing it moves to the top of the project.
# shellcheck shell=bash
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# build_in DIR [MESON_OPTION...]: the options count when DIR is new.
build_in() {
    [[ -e $1/build.ninja ]] || meson setup "$@" || return
    ninja --quiet -C "$1"
}
