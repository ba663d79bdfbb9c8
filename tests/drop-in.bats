#!/usr/bin/env bats
# The layouts of eu-stack and gdb, beside the real tools.
load helpers
load diagnosis

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    build chain.c
    build pool.c
    export CHAIN=$PWD/chain POOL=$PWD/pool
}

# own_frames: of an eu-stack listing, the entries of the program's functions, which have no aliases to choose
# from.
own_frames() {
    awk '/^[^ ]/ { keep = /^(PID|TID)/ || / (park|inlined_call|inner|outer|main)( |$)/ } keep'
}

# same_as_eu_stack FILTER ARGUMENT...
same_as_eu_stack() {
    eu-stack "${@:2}" | "$1" >theirs
    eventually is_asleep
    snapstack --format eu-stack "${@:2}" | "$1" >ours
    [[ $(wc -l <theirs) -gt 4 ]]
    diff theirs ours
}

@test "each of eu-stack's options gives its columns, live" {
    park "$CHAIN"
    for options in -r -a -b -d -i -m -s -v -ds -is -abm; do
        echo "options: $options"
        same_as_eu_stack own_frames "$options" -p "$PID"
    done
    same_as_eu_stack cat -q -p "$PID"
}

@test "a core is listed as eu-stack lists it" {
    park "$CHAIN"
    dump_core
    for options in -v -b; do
        same_as_eu_stack own_frames "$options" --core "$CORE" -e "$CHAIN"
    done
}

@test "all threads are listed, or with -1 one" {
    park "$POOL" 4 2
    same_as_eu_stack cat -q -p "$PID"
    same_as_eu_stack cat -q -1 -p "$(tid_of reader)"
}

@test "-l lists the modules first" {
    park "$CHAIN"
    of_program() { grep -A 3 -E '^PID|^0x.* chain$' | grep -E '^PID|chain$|^  \[' | head -n 6; }
    same_as_eu_stack of_program -l -p "$PID"
}

@test "-r leaves names mangled" {
    COMPILER=g++ build throws.cpp
    park ./throws
    contains "$(snapstack --format eu-stack "$PID")" ' lock_both(std::mutex*, std::mutex*)'
    contains "$(snapstack --format eu-stack -r "$PID")" ' _ZL9lock_bothPSt5mutexS0_'
}

@test "under the name eu-stack it is that tool, with its limit of 256 frames and its exit status" {
    ln -s "$SNAPSTACK" eu-stack
    park "$POOL" 1 300
    run -1 --separate-stderr ./eu-stack -p "$PID"
    equals "${lines[0]}" "PID $PID - process"
    contains "${lines[-1]}" '#255 0x'
    run -0 ./eu-stack -n 0 -p "$PID"
    contains "$output" '#300 0x'
    run -0 snapstack --format eu-stack "$PID"
    contains "$output" '#300 0x'
    equals "$(./eu-stack '-?')" "$(snapstack --help)"
    equals "$(./eu-stack --usage)" "$(snapstack --help)"
}

@test "-n counts inlined calls too" {
    park "$CHAIN"
    run -1 --separate-stderr snapstack --format eu-stack -i -n 3 "$PID"
    equals "$(grep -c '^#' <<<"$output")" 3
    without_inlined=$(snapstack --format eu-stack "$PID" | grep -c '^#')
    run -1 --separate-stderr snapstack --format eu-stack -i -n "$without_inlined" "$PID"
}

# gdb_shape: of a gdb listing, what scripts rely on: thread lines, blank lines, and the program's frames.
gdb_shape() {
    sed -nE '/^Thread/,$ {
        s/^(Thread [0-9]+) \(Thread 0x[0-9a-f]+ (\(LWP [0-9]+\) ".*"\):)$/\1 \2/p
        s/^#[0-9]+ +((0x[0-9a-f]+ in )?(on_[a-z]+|dive|worker|inlined_call|inner|outer|main|_start)) \(.*\)( at ).*\/(.*)/\1\4\5/p
        /^$/p
    }'
}

@test "the gdb format has gdb's threads, addresses, names and lines" {
    for command in "$CHAIN" "$POOL 4 2"; do
        # shellcheck disable=SC2086
        park $command
        snapstack --format gdb "$PID" | gdb_shape >ours
        gdb -nx -batch -ex 'thread apply all bt' -p "$PID" 2>/dev/null | gdb_shape >theirs
        [[ $(wc -l <theirs) -gt 3 ]]
        diff theirs ours
    done
}

@test "each frame of the gdb format has the four fields that stackcollapse-gdb needs" {
    park "$CHAIN"
    for flags in --no-group --no-source; do
        snapstack --format gdb "$flags" "$PID" | grep '^#' >frames
        run -1 grep -vE '^#[0-9]+ +(0x[0-9a-f]{16} in [^ ]+ \(\)|[^ ]+ \(\) at [^ ]+$)' frames
    done
}

@test "under the names pstack and gstack it prints gdb's backtraces" {
    park "$POOL" 4 2
    for name in pstack gstack; do
        ln -s "$SNAPSTACK" "$name"
        equals "$("./$name" "$PID")" "$(snapstack --format gdb "$PID")"
    done
}
