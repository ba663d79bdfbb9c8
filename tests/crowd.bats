#!/usr/bin/env bats
# Hundreds of threads are taken in batches. The report is the same as if there were few.
load helpers
load diagnosis
load live

setup_file() {
    build_once extras.so extras.c -shared -fPIC
    build_once without without.c
    build_once pool pool.c
    build_once awkward awkward.c
    build_once second awkward.c -DSECOND_PROGRAM
    build_once waits waits.c
    build_once locks locks.c
    build_once startled startled.c
    build_once first.so profiled_plugin.c -shared -fPIC
    build_once second.so profiled_plugin.c -shared -fPIC -DINNER=second_inner -DSHIFTED
}

# crowded STARTER PROGRAM ARGUMENT...: starts it among 300 extra threads.
crowded() {
    "$1" env LD_PRELOAD="$PROGRAMS/extras.so" "$PROGRAMS/$2" "${@:3}"
}

has_whole_extras() {
    holds '[.threads[] | select(.name == "extra" and .end == "complete" and
        any(.frames[]; .function == "stand_by"))] | length == 300'
}

@test "a crowd gives the same threads, in the same order, as its snapshot" {
    park "$PROGRAMS/pool" 333 5
    report "$PID"
    query '.threads[] | [.tid, .name, .waits_for, .end, .frames]' >live
    snapstack --save saved.zst "$PID"
    report --core saved.zst
    query '.threads[] | [.tid, .name, .waits_for, .end, .frames]' >saved
    holds '.threads | length == 334'
    diff live saved
}

@test "a deep stack in a crowd is whole, blocked or running" {
    for spins in 0 1; do
        crowded start awkward deep $spins
        for command in report 'without_perf report'; do
            $command "$PID"
            has_whole_stack 'stay( < descend){100} < deep < main'
            has_whole_extras
        done
    done
}

@test "a wait in a crowd names what is listed on its stack" {
    crowded park waits
    report "$PID"
    waits poll "events on pipe:[N] (fd N), TCP socket 127.0.0.1:$(printed server) (fd N)"
    waits select 'events on pipe:[N] (fd N)'
    waits fifo 'the opening of fifo'
}

@test "a deadlock in a crowd is found" {
    crowded park locks pair
    report "$PID"
    holds '.deadlocks | map(length) == [2]'
}

@test "threads that come and go in a crowd are no error" {
    crowded start awkward churn
    for _ in {1..10}; do
        snapstack --no-source --format json "$PID" >report.json
        has_whole_extras
        has_stack churn
    done
}

@test "a report on a crowd never mixes two programs" {
    crowded start awkward execs 15000 "$PROGRAMS/second"
    for _ in {1..25}; do
        reports_one_program
    done
}

# is_true_to_libraries: the main thread's stack is whole, and each library in it calls what it should.
is_true_to_libraries() {
    holds '.threads[0].end == "complete" and .notes == []'
    # shellcheck disable=SC2016
    holds '[.threads[0].frames | range(1; length) as $i | [.[$i - 1].function, .[$i].function, .[$i].module] |
        select(.[1] // "" | endswith("_inner")) | join(" ") | sub(" /.*/"; " ")] |
        all(test("^await_[a-z]+ first_inner first.so$") or . == "spin second_inner second.so")'
}

@test "a library that comes during the look, or takes another's place, is known for what it is" {
    for mode in swap load late; do
        for extras in "$PROGRAMS/extras.so" ''; do
            park env LD_PRELOAD="$extras" "$PROGRAMS/startled" $mode "$PROGRAMS/first.so" "$PROGRAMS/second.so"
            report "$PID"
            is_true_to_libraries
            end_targets
        done
    done
}

shows_latecomer() {
    end_targets
    crowded park startled swap "$PROGRAMS/first.so" "$PROGRAMS/second.so"
    report "$PID"
    stacks | grep -q latecomer
}

@test "a thread that starts while a crowd is taken is in the report" {
    eventually shows_latecomer
}

@test "a crowd that exits during the look keeps the stacks that were walked" {
    crowded park startled exit
    report "$PID"
    has_stack '^pause '
}
