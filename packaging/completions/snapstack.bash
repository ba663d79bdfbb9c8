# shellcheck shell=bash

_snapstack() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words
    case $previous in
    --format) words='text json eu-stack gdb folded pprof html' ;;
    --stop) words='auto all never' ;;
    --mode) words='wall cpu' ;;
    --unwinder) words='builtin libunwind' ;;
    --filter)
        words='default all private-anonymous shared-anonymous private-file-backed shared-file-backed
            elf-headers private-huge shared-huge private-dax shared-dax'
        ;;
    --core | --save | --since | -o | --output | -e | --executable | --sysroot | --debuginfo-path)
        compopt -o default
        return
        ;;
    --stack-bytes | --timeout | --watch | --address | --rate | --duration | --count | -n) return ;;
    --)
        mapfile -t COMPREPLY < <(compgen -c -- "$current")
        return
        ;;
    *)
        if [[ $current == -* ]]; then
            words='-p --pid --core -1 --stop --stack-bytes --timeout -n --format -o --output --no-source
                --no-group -r --raw --registers --kernel --watch --save --memory --since --address --filter
                --profile --rate --duration --count --mode -e --executable --sysroot --debuginfo-path
                --debuginfod --unwinder --verify -a --activation -b --build-id -d --debugname -i --inlines
                -l --list-modules -m --module -q --quiet -s --source -v --verbose -h --help -V --version'
        else
            words=$(cd /proc && echo [0-9]*)
        fi
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _snapstack snapstack
