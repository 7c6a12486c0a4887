# Completion for bilge. It does not need the package bash-completion.

_bilge_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

# Completes a value, given the name that the help has for it.
_bilge_value() {
    case $1 in
    DIR) compopt -o dirnames ;;
    SYNTAX) _bilge_offer -W 'lsan valgrind' ;;
    PID) _bilge_offer -W "$(cd /proc && echo [0-9]*)" ;;
    *PROGRAM*) if [[ $current == */* ]]; then compopt -o default; else _bilge_offer -c; fi ;;
    FILE | RECORD* | ARGUMENT) compopt -o default ;;
    esac
}

_bilge() {
    local current=$2 operands='' options='' commands
    # @COMMAND_NAMES@
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
        _bilge_offer -W "$commands --help --version"
        return
    fi
    case ${COMP_WORDS[1]} in
    # @OPTION_CASES@
    *) ;;
    esac
    [[ $options ]] || return

    # The shell has cut `--output=FILE` into three words.
    local word value=''
    for word in "${COMP_WORDS[@]:2:COMP_CWORD-2}"; do
        if [[ $value ]]; then
            [[ $word == = ]] || value=
        elif [[ $word != -?* || $word == -- ]]; then
            options=
            [[ $word == -- || $operands != *PROGRAM* ]] || operands=ARGUMENT
        elif [[ " $options" =~ \ "$word"=([A-Z]+) ]]; then
            value=${BASH_REMATCH[1]}
        fi
    done

    if [[ $value || $current != -* || ! $options ]]; then
        _bilge_value "${value:-$operands}"
    else
        _bilge_offer -W "${options//[A-Z]/}"
        [[ ${COMPREPLY[*]} != *= ]] || compopt -o nospace
    fi
}

complete -F _bilge bilge
