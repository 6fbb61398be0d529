# What the scripts beside this share. They run in order, as the user, each in a new shell. All tokens are made up.
# shellcheck shell=bash
installed=/run/differential

# put PATH [LINE...]: with no line, the text is stdin. A script becomes executable.
put() {
    mkdir -p "$(dirname "$1")"
    if (($# > 1)); then printf '%s\n' "${@:2}"; else cat; fi >"$1"
    [[ $(head -c 2 "$1") != '#!' ]] || chmod +x "$1"
}

# needs PROGRAM...: without one of them the script ends here, and its cases are skipped.
needs() {
    local program
    for program; do command -v "$program" >/dev/null || [[ -e $program ]] || exit 0; done
}

commit_all() {
    [[ -e .git ]] || git init -q
    git add -A && git commit -qm "$1"
}

# host_repository NAME: serves the current repository as http://git.test/NAME.git.
host_repository() {
    git clone -q --bare . "/srv/git/$1.git"
}

# install_from_conda PROGRAM...: into ~/.local/bin, with the libraries that each finds beside it.
install_from_conda() {
    local program
    for program; do
        cp "$installed/conda/bin/$program" ~/.local/bin
        ldd "$installed/conda/bin/$program" | awk '/conda/ { print $3 }' | xargs -r cp -t ~/.local/lib
    done
}

# shellcheck source=/dev/null
[[ ! -e ~/.bashrc ]] || source ~/.bashrc
