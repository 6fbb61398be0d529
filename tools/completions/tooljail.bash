# Bash completion for tooljail and tooljail-flow. The commands and options come from the program's --help.
# shellcheck shell=bash

_tooljail() {
    local program=${1/#\~\//$HOME/} word=$2 previous=$3 command=${COMP_WORDS[1]} commands help i
    COMPREPLY=()
    commands=$("$program" --help 2>/dev/null | sed -En 's/^  ([a-z][a-z-]*)  .*/\1/p')
    if ((COMP_CWORD == 1)); then
        mapfile -t COMPREPLY < <(compgen -W "$commands --help" -- "$word")
        return
    fi
    grep -qxF -- "$command" <<<"$commands" || return 0

    # What follows -- is another program's. Where nothing is offered, bash offers files.
    for ((i = 2; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -- ]] || continue
        ((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
        return 0
    done

    help=$("$program" "$command" --help 2>/dev/null)
    if [[ $word == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$(sed -En 's/^  (-.,|   ) (--[a-z-]+).*/\2/p' <<<"$help")" -- "$word")
    elif [[ $command == session && $COMP_CWORD == 2 ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$(sed -En 's/^  ([a-z]+) .*/\1/p' <<<"$help")" -- "$word")
    elif [[ $previous == --session || ($command == session && $COMP_CWORD == 3 && $previous != --state) ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$("$program" session list 2>/dev/null | cut -d' ' -f1)" -- "$word")
    elif sed -En 's/^  ((-.),|   ) (--[a-z-]+) DIR .*/\2\n\3/p' <<<"$help" | grep -qxF -- "${previous:-none}"; then
        mapfile -t COMPREPLY < <(compgen -d -- "$word")
        compopt -o filenames 2>/dev/null || :
    fi
}

complete -o default -F _tooljail tooljail tooljail-flow
