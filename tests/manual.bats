#!/usr/bin/env bats
# The manual says what the program does.

load helpers

options_in() {
    grep -oE -- "(^|[ '{,])--?[a-zA-Z1][a-z-]*" | grep -oE -- '-.*' | sort -u
}

help_options() {
    snapstack --help | grep -oE '^ +(-., )?-[^ ]+' | options_in
}

@test "the man page lists the options of --help" {
    diff <(help_options) <(sed -n '/^.Sh OPTIONS/,/^.Sh/{/^.It Fl/s/Fl /-/gp}' "$TESTS/../man/snapstack.1" | options_in)
}

@test "bash completes the options of --help" {
    # shellcheck source=../packaging/completions/snapstack.bash
    source "$TESTS/../packaging/completions/snapstack.bash"
    COMP_WORDS=(snapstack -) COMP_CWORD=1
    _snapstack
    diff <(help_options) <(printf '%s\n' "${COMPREPLY[@]}" | sort)
}

@test "zsh's completion lists the options of --help" {
    diff <(help_options) <(sed -n '/^_arguments/,${/^ /s/\[.*//p}' "$TESTS/../packaging/completions/snapstack.zsh" |
        sed "s/'\*--/'--/" | options_in)
}

@test "the header, the exports and the man page of the library name the same functions" {
    functions_in() {
        grep -oE "$1" | grep -oE 'snapstack_[a-z_]+' | sort -u
    }
    functions_in '[ *]snapstack_[a-z_]+\(' <"$TESTS/../include/snapstack.h" >declared
    diff declared <(nm -D --defined-only "${SNAPSTACK%/*}/libsnapstack.so.0" | awk '$2 != "A" { sub(/@.*/, ""); print $3 }' | sort)
    diff declared <(functions_in '^\.F[no] snapstack_[a-z_]+' <"$TESTS/../man/snapstack.3")
}

# json_keys: the dotted path of each key of the processes in the reports on standard input.
json_keys() {
    jq -r '.processes[] | paths | map(strings) | join(".")' | sed -E 's/(\.registers)\..*/\1/' | sort -u
}

@test "the JSON page lists the keys of the report" {
    need_root
    build demo.c
    park ./demo
    snapstack --format json --watch 1ms --registers --kernel "$PID" >reports
    dump_core
    snapstack --format json --core "$CORE" >>reports
    # shellcheck disable=SC2016 # These backquotes are Markdown's.
    diff <(json_keys <reports) <(sed -n 's/^| `\([^`]*\)` |.*/\1/p' "$TESTS/../docs/json.md" | sort)
}

@test "the memory page names every key that it adds to the report" {
    build chain.c
    park ./chain
    snapstack --memory --save earlier "$PID"
    report --registers "$PID"
    report --since earlier --address "$(query '.threads[0].registers | .rsp // .sp')" "$PID"
    for key in $(json_keys <report.json | grep -E '^(memory|address)' | sed -E 's/\.(kinds|bits)\.[^.]*/.\1/' |
        tr . '\n' | sort -u); do
        grep -qE "[\`.]${key}[\`.]" "$TESTS/../docs/memory.md" || { echo "not documented: $key" && false; }
    done
}
