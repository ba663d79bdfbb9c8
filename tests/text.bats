#!/usr/bin/env bats
# The text report.

load helpers

on_terminal() {
    TERM=xterm script -qec "$*" /dev/null
}

@test "the header says which process, where, when and how large" {
    build chain.c
    park ./chain some arguments
    run -0 snapstack "$PID"
    [[ ${lines[0]} =~ ^process\ $PID\ \(chain\)\ on\ $(uname -n)\ at\ 2[0-9-]+T[0-9:]+Z$ ]]
    [[ ${lines[1]} == '  ./chain some arguments' ]]
    [[ ${lines[2]} =~ ^\ \ 1\ thread\;\ size\ .*iB,\ RSS\ .*iB\;\ no\ pause$ ]]
}

@test "frames show their lines, in aligned columns" {
    build chain.c
    park ./chain
    snapstack "$PID" >text
    grep -qE '#[0-9]+ +chain +inlined_call +chain\.c:11 \(inlined\)$' text
    grep -qE '#[0-9]+ +chain +inner +chain\.c:19$' text
    (($(awk '/#.*:[0-9]/ { print index($0, " " $3 " "), index($0, " " $4) }' text | sort -u | wc -l) == 1))
}

@test "a frame with no name shows its module and offset" {
    build chain.c -s
    park ./chain
    (($(snapstack "$PID" | grep -cE '#[0-9]+ +chain +\+0x[0-9a-f]+$') == 5))
}

@test "1,000 threads in four states fit on two screens, with their counts and names" {
    build pool.c
    park ./pool 1000 30
    run -0 snapstack "$PID"
    ((${#lines[@]} <= 90))
    for name in idle poller timer reader; do
        contains "$output" "250 threads \"$name\", sleeping in "
    done
    contains "$output" "'- 29 times"
    (($(snapstack --no-group "$PID" | grep -c '^thread ') == 1001))
}

@test "a running thread comes first, and its pause is given" {
    build pool.c
    start ./pool 4 3 1
    eventually bash -c "(( \$(grep -l '^State:.R' /proc/$PID/task/*/status | wc -l) == 1 ))"
    run -0 snapstack "$PID"
    [[ ${lines[2]} =~ 6\ threads,\ 1\ running.*pause ]]
    [[ ${lines[3]} =~ ^thread\ [0-9]+\ \"busy\",\ running ]]
}

@test "mutual recursion is folded, and the numbers go on after it" {
    build mutual.c
    park ./mutual 2000
    report "$PID"
    local main
    main=$(query '.threads[0].frames | map(.function) | index("main")')
    run -0 snapstack "$PID"
    contains "$output" "'- 1,000 times, to #$((main - 1))"
    grep -qE "#$main +mutual +main" <<<"$output"
}

@test "a very long stack that will not fold shows its ends, and all with --no-group" {
    build mutual.c
    park ./mutual 20000 1
    run -0 snapstack "$PID"
    ((${#lines[@]} < 1600))
    contains "$output" 'frames, which --no-group shows'
    [[ $(grep ' main ' <<<"$output") == "$(snapstack --no-group "$PID" | grep ' main ')" ]]
}

@test "colour shows only on a terminal, and not with NO_COLOR" {
    build chain.c
    park ./chain
    unset NO_COLOR
    contains "$(on_terminal "$SNAPSTACK $PID")" $'\e['
    lacks "$(NO_COLOR=1 on_terminal "$SNAPSTACK $PID")" $'\e['
    lacks "$(snapstack "$PID")" $'\e['
}

@test "binary output is not sent to a terminal" {
    contains "$(on_terminal "$SNAPSTACK --save - 1")" 'garble the terminal'
    contains "$(on_terminal "$SNAPSTACK --format pprof 1")" 'garble the terminal'
}
