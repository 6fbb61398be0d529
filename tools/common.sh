# What the scripts in tools/ share. Sourcing it answers --help, or moves to the top of the project.
# shellcheck shell=bash
# A script's opening comment is its help.
help=$(sed -n '2,/^[^#]/s/^# \?//p' "$0")
[[ ${1-} != @(-h|--help) ]] || { echo "$help" && exit; }
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

refuse_usage() {
    echo "$help" >&2
    exit 2
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# build_in DIR [MESON_OPTION...]: the options count when DIR is new.
build_in() {
    [[ -e $1/build.ninja ]] || meson setup "$@" || return
    ninja --quiet -C "$1"
}
