#!/usr/bin/env bats
# Threads that are caught where tables or conventions mislead.
load helpers
load unwind

# walks SCENE CHAIN
walks() {
    [[ $(uname -m) == x86_64 ]] || skip "the program is written for x86-64"
    build odd_frames.c -O0 -static "$TESTS/programs/odd_frames.s"
    start ./odd_frames "$1"
    report --stop all "$PID"
    diff <(echo "$2") <(chains | grep -v ' main < ')
}

@test "CFI that does not hold in a prologue gives way to the code" {
    walks before_prologue 'before_prologue < run < (thread)'
}

@test "CFI that ignores changes of the stack pointer gives way to a search" {
    walks below_frame 'below_frame < run < (thread)'
}

@test "a stub that reloads its own frame pointer is followed to its return" {
    walks reloading_stub 'stubs < run < (thread)'
    holds '.threads[1].frames[1].method == "analysis"'
}

@test "a frame record is not left behind for the caller" {
    walks strands_record 'strands_record < run < (thread)'
}

@test "the middle of a prologue is not taken for a function's beginning" {
    walks unnamed '? < run < (thread)'
    holds '.threads[1].frames[1].method == "analysis"'
}

@test "a thread inside sigreturn has the stack that it returns to" {
    walks sigreturn '(signal) < trap < run < (thread)'
}

@test "a new thread does not get its creator's callers" {
    walks newborn newborn
}
