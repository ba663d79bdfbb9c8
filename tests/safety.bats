#!/usr/bin/env bats
# Looking at a process does it no harm.
load helpers
load live

setup_file() {
    build_once without without.c
    build_once writer writer.c
    build_once awkward awkward.c
    build_once pool pool.c
    build_once touchy touchy.c
    build_once touchy-O0 touchy.c -O0
    build_once touchy-alloca touchy.c -DWITH_ALLOCA
}

switches() {
    grep '^voluntary_ctxt_switches' /proc/"$PID"/task/*/status
}

waiters_are_in_place() {
    report --no-source --stop never "$PID"
    holds '[.threads[] | select(.state == "sleeping" and any(.frames[]; .function // "" | test("^in_")))] | length == 5'
}

start_touchy() {
    start "$PROGRAMS/$1" "${@:2}"
    eventually waiters_are_in_place
}

@test "blocked threads are not even woken, whatever the policy" {
    park "$PROGRAMS/pool" 8 3
    before=$(switches)
    for policy in auto all never; do
        report --stop $policy "$PID"
        holds 'all(.threads[]; .pause_us == 0 and .end == "complete")'
    done
    [[ $(switches) == "$before" ]]
}

@test "calls that a stop would break go on undisturbed" {
    for program in touchy touchy-O0; do
        start_touchy $program
        look 5
        has_whole_stack 'in_write < waiter'
        has_whole_stack 'in_timed_receive < waiter'
        look 5 --stop all
        without_perf look 5
        is_unharmed
    done
}

@test "a thread with alloca is stopped for its frame pointer only where that is harmless" {
    start_touchy touchy-alloca
    look 5
    has_whole_stack 'in_epoll < waiter'
    holds 'all(.threads[] | select(any(.frames[]; .function // "" | test("^in_(write|.*timed|whole)"))); .pause_us == 0)'
    is_unharmed
}

@test "a stop that lands in epoll_wait is hidden" {
    start_touchy touchy 200
    without_perf snapstack --profile --rate 2000 --count 1000 --format folded "$PID" >profile
    grep -q 'ticker;compute' profile
    is_unharmed
}

@test "a profile does not push a timeout back" {
    start_touchy touchy-alloca
    tally
    before=$WORK
    without_perf snapstack --profile --rate 1000 --duration 300ms --format folded "$PID" >profile
    tally
    ((WORK - before >= 3))
}

@test "long writes stay whole" {
    for writer in 'pipe 0 0' 'pipe 1000 100' 'unix 2000 0' 'tcp 300 100' 'sendfile 300 0'; do
        # shellcheck disable=SC2086
        start "$PROGRAMS/writer" $writer
        look 3
        look 2 --stop all
        without_perf look 2
        snapstack --profile --rate 1000 --count 100 --format folded "$PID" >profile
        without_perf snapstack --profile --rate 1000 --count 100 --format folded "$PID" >profile
        is_unharmed
        end_targets
    done
}

@test "long reads of /dev/zero stay whole" {
    spawn env LC_ALL=C dd if=/dev/zero of=/dev/null bs=16M
    # shellcheck disable=SC2016
    eventually awk '{ exit $15 < 5 }' /proc/"$PID"/stat
    run snapstack "$PID"
    [[ $output != *Yama* ]] || skip "Yama protects dd"
    look 2 --stop all
    without_perf snapstack --profile --rate 1000 --count 50 -o profile "$PID"
    kill -USR1 "$PID"
    # shellcheck disable=SC2153
    eventually grep -q 'records in' "$OUTPUT"
    grep -q '+0 records in' "$OUTPUT"
}

@test "a writer that mostly computes is profiled as computing" {
    need_perf
    start "$PROGRAMS/writer" pipe 50000 0
    snapstack --profile --mode cpu --rate 500 --count 200 --format folded "$PID" >profile
    awk '/writer;compute/ { computing += $NF } /write_block/ { writing += $NF } END { exit computing <= 3 * writing }' profile
    is_unharmed
}

@test "no signal is lost or doubled" {
    start "$PROGRAMS/awkward" signals
    without_perf snapstack --profile --rate 5000 --duration 700ms --format folded "$PID" >profile
    grep -q spinner profile
    look 3 --stop all
    is_unharmed
}

@test "a target runs on, and loses no signal, when snapstack is killed" {
    start "$PROGRAMS/awkward" signals
    for delay in 11 23 37 41 53 67 71 83; do
        "$PROGRAMS/without" perf_event_open "$SNAPSTACK" --profile --rate 10000 -o profile "$PID" &
        sleep "0.1$delay"
        kill -KILL $!
        wait $! || true
        eventually lacks_state Tt
    done
    is_unharmed
}

@test "a stopped process stays stopped" {
    start_touchy touchy-alloca
    kill -STOP "$PID"
    eventually lacks_state RS
    for policy in auto all; do
        report --stop $policy "$PID"
        holds 'all(.threads[]; .state == "stopped")'
        has_whole_stack 'ticker'
        eventually lacks_state RSt
    done
}

@test "a running thread is sampled with no pause where perf events are allowed" {
    need_perf
    start "$PROGRAMS/awkward" stay 1
    before=$(switches)
    refusing ptrace report "$PID"
    has_whole_stack 'spin < stay < main'
    holds '.threads[0] | .state == "running" and .pause_us == 0'
    [[ $(switches) == "$before" ]]
}

@test "otherwise it alone is stopped, and its pause is reported" {
    start "$PROGRAMS/pool" 4 3 1
    eventually asleep_but 1
    without_perf report "$PID"
    has_whole_stack 'on_cpu < dive'
    holds '[.threads[] | select(.pause_us > 0) | .name] == ["busy"]'
    contains "$(without_perf snapstack "$PID")" 'longest pause'
}

@test "--stop never reports a running thread that it cannot sample" {
    start "$PROGRAMS/awkward" stay 1
    before=$(switches)
    without_perf report --stop never "$PID"
    holds '.threads[0] | .state == "running" and .frames == [] and (.end | contains("--stop never"))'
    [[ $(switches) == "$before" ]]
}

@test "--stop all gives one instant" {
    start "$PROGRAMS/awkward" turns
    for _ in {1..8}; do
        report --no-source --stop all "$PID"
        holds '([.threads[] | select(any(.frames[]; .function == "alone_in_here"))] | length <= 1) or
            any(.notes[]; contains("not all from one instant"))'
        query '.notes | length' >>notes
    done
    grep -qx 0 notes
}

@test "nothing is opened or written while a thread is held" {
    start "$PROGRAMS/pool" 4 3 2
    eventually asleep_but 2
    for policy in auto all; do
        ASAN_OPTIONS=detect_leaks=0 strace -f -o trace -e trace=ptrace,open,openat,openat2,write,writev \
            "$PROGRAMS/without" perf_event_open "$SNAPSTACK" --stop $policy "$PID" >/dev/null
        awk '/PTRACE_INTERRUPT/ { held++; stops++ } /PTRACE_DETACH/ { held-- }
            held && /(open|write)[a-z0-9]*\(/ { print; faults++ } END { exit faults || !stops }' trace
    done
}

@test "a command that is stopped for each sample keeps its exit status" {
    # shellcheck disable=SC2016
    run -42 without_perf snapstack --profile --rate 2000 -o profile -- \
        bash -c 'for ((i = 0; i < 50000; i++)); do :; done; exit 42'
}
