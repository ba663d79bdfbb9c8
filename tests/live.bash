# shellcheck shell=bash
# What the tests of live capture share. They build their programs once for a file, into PROGRAMS.

PROGRAMS=$BATS_FILE_TMPDIR

# build_once NAME SOURCE [FLAG...]
build_once() {
    OUT=$PROGRAMS/$1 build "${@:2}"
}

# refusing CALLS COMMAND...: runs a command or helper with a snapstack that is denied these system calls.
refusing() {
    printf '#!/bin/sh\nexec "%s" %s "%s" "$@"\n' "$PROGRAMS/without" "$1" "$SNAPSTACK" >"without-$1"
    chmod +x "without-$1"
    SNAPSTACK=$PWD/without-$1 "${@:2}"
}

# without_perf COMMAND...: the same, where a running thread can be taken only by a stop.
without_perf() {
    refusing perf_event_open "$@"
}

need_perf() {
    if ((EUID != 0 && $(</proc/sys/kernel/perf_event_paranoid) > 2)) || grep -q '^Seccomp:.2' /proc/self/status; then
        skip "perf events may not be allowed"
    fi
}

# look TIMES ARG...: runs snapstack on PID that often. A partial report is no failure.
look() {
    local -i round
    for ((round = 0; round < $1; round++)); do
        report --no-source "${@:2}" "$PID"
    done
}

has_tallies() {
    (($(grep -c '^harm=' "$OUTPUT") > $1))
}

# tally: asks PID for its counts, and sets HARM and WORK.
tally() {
    local -i before
    before=$(grep -c '^harm=' "$OUTPUT" || true)
    kill -USR1 "$PID"
    eventually has_tallies "$before"
    IFS='= ' read -r _ HARM _ WORK < <(tail -n 1 "$OUTPUT")
}

has_worked_past() {
    tally
    ((WORK > $1))
}

# is_unharmed: PID has counted no harm, and goes on working.
is_unharmed() {
    tally
    eventually has_worked_past "$WORK"
    ((HARM == 0)) && return
    echo "harmed $HARM times in $WORK" >&2
    return 1
}

# has_state REGEX: the state of some thread of PID is one of these letters.
has_state() {
    grep -qs "^State:.[$1]" /proc/"$PID"/task/*/status
}

lacks_state() {
    ! has_state "$1"
}

# asleep_but COUNT: no more threads of PID than that are running.
asleep_but() {
    (($(cat /proc/"$PID"/task/*/status | grep -c '^State:.R') <= $1))
}

# reports_one_program: of PID, which keeps executing "awkward" and "second" in turn.
# shellcheck disable=SC2154
reports_one_program() {
    run --separate-stderr snapstack --no-source --format json "$PID"
    # A slow machine may never finish between two of them.
    ((status <= 1)) || { contains "$stderr" execve && return; }
    echo "$output" >report.json
    holds '[.threads[].frames[] | (.module // "" | select(test("awkward|second")) | sub(".*/"; "")),
        (.function // "" | select(test("_program")) | sub("first_program"; "awkward") | sub("_program"; ""))] |
        unique | length <= 1'
}
