# shellcheck shell=bash
# What the tests of waits, locks and crashes share, on any architecture and C library.

# tid_of NAME: the id of the thread of PID with that name.
tid_of() {
    basename "$(dirname "$(grep -lx -- "$1" /proc/"$PID"/task/*/comm)")"
}

# printed KEY: the value that the target printed after it.
printed() {
    sed -n "s/^$1 //p" "$OUTPUT"
}

# equals ACTUAL EXPECTED
equals() {
    [[ $1 == "$2" ]] && return
    printf 'wanted: %s\n   got: %s\n' "$2" "$1" >&2
    return 1
}

# wait_of TID: what the thread waits for in the last report, with no descriptor or inode numbers.
wait_of() {
    query ".threads[] | select(.tid == $1) | .waits_for" | sed -E 's/\(fd [0-9]+\)/(fd N)/g; s/:\[[0-9]+\]/:[N]/g'
}

# waits NAME PHRASE: of a thread of the live PID.
waits() {
    equals "$(wait_of "$(tid_of "$1")")" "$2"
}

# deadlocks: the cycles of the last report, each sorted: "[[1,2]]".
deadlocks() {
    query '.deadlocks | map(sort) | tojson'
}

# cycle_of NAME...: the same, for one cycle of these threads of the live PID.
cycle_of() {
    local name
    for name; do tid_of "$name"; done | jq -sc '[sort]'
}

# finds_cycle NAME...: in the live PID and in its core.
finds_cycle() {
    local cycle
    cycle=$(cycle_of "$@")
    report "$PID"
    equals "$(deadlocks)" "$cycle"
    kernel_writes_cores || return 0
    dump_core
    report --core "$CORE"
    equals "$(deadlocks)" "$cycle"
}

# crash COMMAND...: runs it until it dies, and reports on its core.
crash() {
    need_kernel_cores
    spawn "$@"
    await_core
    report --core "$CORE"
}

# died_of SIGNAL CAUSE FUNCTION: as the last report has it. CAUSE is without the message that may end it.
died_of() {
    # shellcheck disable=SC2016
    local -r line='.crash | .message as $text | "\(.signal): \(.cause | rtrimstr(": \($text)")), in \(.function)"'
    equals "$(query "$line")" "$1: $2, in $3"
}

# never_deadlocks RUNS: though the runs do see threads of PID wait for held locks.
never_deadlocks() {
    local -i left
    for ((left = $1; left > 0; left--)); do
        "$SNAPSTACK" --no-source --format json "$PID" || true
    done >reports.json
    equals "$(jq -sc '[length, ([.[].processes[0].deadlocks[]] | length)]' reports.json)" "[$1,0]"
    grep -q 'held by thread' reports.json
    lacks "$(grep -m 1 -o 'which has exited' reports.json)" exited
}
