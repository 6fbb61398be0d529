# shellcheck shell=bash
# Carries the directory, variables, functions and umask from one command of a session to the next. Each
# command's own bash evaluates this first, in the jail; see shell.c. Nothing outside the jail reads the state.
#
# The state is one file, replaced by a rename, that maps each name to the code that restores it. A command
# merges in only what it has changed, so commands that run at once keep each other's changes.

__tooljail_state=/dev/shm/.tooljail-shell # leftovers.c does not keep it
__tooljail_command=$TOOLJAIL_COMMAND
unset TOOLJAIL_COMMAND TOOLJAIL_SHELL

# Fills the caller's map named $1 from $2, the output of `declare -p`, without the shell's own variables.
__tooljail_parse() {
    local -n __map=$1
    local LC_ALL=C __lines __line __name
    mapfile -t __lines <<<"$2"
    for __line in "${__lines[@]}"; do
        # Before bash 5.2, a value can go on over further lines. Patterns are slow on a long one.
        if [[ ${__line:0:9} == 'declare -' ]]; then
            __name=${__line:9:1024}
            __name=${__name#* }
            __name=${__name%%=*}
        fi
        case $__name in
        BASH_ENV) ;;
        BASH* | EPOCH* | __tooljail_* | _ | DIRSTACK | FUNCNAME | GROUPS | HISTCMD | LINENO | OPTIND | \
            PIPESTATUS | PWD | RANDOM | SECONDS | SHELLOPTS | SRANDOM) continue ;;
        FUNCNEST | IFS | POSIXLY_CORRECT) continue ;; # options, under which this script would not work
        esac
        __map["$__name"]+=$__line$'\n'
    done
}

# A program of the system's, whatever the command has done to PATH or to the environment.
__tooljail_system() (
    exec -c "$(command -pv "$1")" "${@:2}"
)

# Merges the caller's __changes into the state.
__tooljail_merge() {
    local -A __tooljail_saved
    local __name
    __tooljail_system flock -w 5 0 || return
    # shellcheck source=/dev/null
    [[ ! -e $__tooljail_state ]] || source "$__tooljail_state"
    for __name in "${!__changes[@]}"; do
        __tooljail_saved[$__name]=${__changes[$__name]}
    done
    umask 077
    declare -p __tooljail_saved >|"$__tooljail_state.new" &&
        __tooljail_system mv -f "$__tooljail_state.new" "$__tooljail_state"
} </dev/shm

# In a subshell.
__tooljail_functions() {
    builtin unset -f exit __tooljail_{parse,system,merge,functions,compare,save}
    builtin declare -f
}

# $1 is the output of `declare -p`, and $2 that of __tooljail_functions.
__tooljail_compare() {
    local -A __before __now __changes
    local __name
    __tooljail_parse __before "$__tooljail_variables"
    __tooljail_parse __now "$1"
    for __name in "${!__before[@]}" "${!__now[@]}"; do
        [[ ${__before[$__name]} != "${__now[$__name]}" ]] || continue
        # A function that ends the shell still has its locals. They hide a mark that is put on the global.
        [[ ${__now[$__name]:0:1024} != *=* ]] || { declare -gt "$__name" && [[ ${!__name@a} == *t* ]]; } || continue
        __changes[$__name]="unset $__name; ${__now[$__name]}"
    done
    [[ $PWD == "$__tooljail_started_in" ]] || __changes[.directory]="__tooljail_directory=${PWD@Q}"
    [[ $2 == "$__tooljail_definitions" ]] || __changes[.functions]="__tooljail_definitions=${2@Q}"
    __name=$(umask -p)
    [[ $__name == "$__tooljail_umask" ]] || __changes[.umask]=$__name
    [[ ! ${__changes[*]} ]] || __tooljail_merge
}

# Returns __tooljail_status.
__tooljail_save() {
    if [[ $BASHPID == "$$" && ! ${__tooljail_is_saved-} ]]; then
        __tooljail_is_saved=yes
        (
            builtin set +aeuv
            builtin trap - DEBUG ERR RETURN
            builtin set -- "$(builtin declare -p)" "$(__tooljail_functions)"
            # The command's own functions may have the names of builtins.
            builtin unset -f command declare exec local mapfile source umask
            shopt -u nocasematch
            __tooljail_compare "$@"
        ) || builtin echo "tooljail: this command's directory and variables could not be kept" >&2 || :
    fi
    return "$__tooljail_status"
}

declare -A __tooljail_saved
# shellcheck source=/dev/null
[[ ! -e $__tooljail_state ]] || source "$__tooljail_state"
for __tooljail_code in "${__tooljail_saved[@]}"; do
    eval "$__tooljail_code"
done
unset __tooljail_saved __tooljail_code

# Elsewhere the command could do harm, so it does not run.
__tooljail_previous=${OLDPWD-}
if [[ ${__tooljail_directory-} && " $* " != *' --stay '* ]] && ! cd -- "$__tooljail_directory" 2>/dev/null; then
    echo "tooljail: the shell's directory, $__tooljail_directory, is gone, so this command was not run." \
        "The next one starts in $PWD." >&2
    declare -A __changes=([.directory]="")
    __tooljail_merge
    exit 1
fi
[[ ! $__tooljail_previous ]] || OLDPWD=$__tooljail_previous

if [[ " $* " == *' --save '* ]]; then
    __tooljail_started_in=$PWD __tooljail_umask=$(umask -p) __tooljail_variables=$(declare -p)
    trap '{ __tooljail_status=0; set +x; } 2>/dev/null; __tooljail_save' EXIT
    # These two are for a command that sets an EXIT trap of its own.
    trap '{ [[ $- != *e* ]] || __tooljail_status=0 __tooljail_save; } 2>/dev/null' ERR
    [[ -o posix ]] || exit() {
        { __tooljail_status=$? && set +x; } 2>/dev/null
        __tooljail_save && :
        builtin exit "$@"
    }
fi
set --

# Last, since they may have the names of builtins. They are parsed again, and may have extended patterns.
if [[ ${__tooljail_definitions=$(__tooljail_functions)} ]]; then
    shopt -s extglob
    eval "$__tooljail_definitions"
    builtin shopt -u extglob
fi
