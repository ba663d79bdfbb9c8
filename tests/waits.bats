#!/usr/bin/env bats
# What blocked threads wait for, who holds their locks, and deadlocks.
load helpers
load diagnosis

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    build waits.c &
    build locks.c
    wait $!
    export WAITS=$PWD/waits LOCKS=$PWD/locks
}

@test "a wait on a descriptor names the pipe, file or socket, and the socket's peer" {
    park "$WAITS"
    report "$PID"
    server=127.0.0.1:$(printed server)
    waits read 'data from pipe:[N] (fd N)'
    waits write 'a write to pipe:[N] (fd N)'
    waits accept "a client on TCP socket $server (fd N)"
    waits tcp "data from TCP socket 127.0.0.1:$(printed client) to $server (fd N)"
    waits udp "data from UDP socket 127.0.0.1:$(printed udp) (fd N)"
    waits poll "events on pipe:[N] (fd N), TCP socket $server (fd N)"
    waits select 'events on pipe:[N] (fd N)'
    waits epoll 'events on epoll (fd N)'
    waits flock "a lock on $(pwd -P)/locked (fd N)"
    waits fifo 'the opening of fifo'
    holds '.threads[] | select(.name == "read") | .syscall == "read"'
    contains "$(snapstack "$PID")" "to $server"
}

@test "a Unix socket's peer is named by its path" {
    park "$WAITS"
    report "$PID"
    waits unix 'data from Unix socket to service.sock (fd N)'
}

@test "no socket of the target is borrowed, which would keep it open past its close" {
    [[ -z ${SANITIZED-} ]] || skip "LeakSanitizer does not run under strace"
    park "$WAITS"
    strace -f -o calls "$SNAPSTACK" "$PID" >report.txt
    contains "$(<report.txt)" "to 127.0.0.1:$(printed server)"
    run -1 grep pidfd_getfd calls
}

@test "children, joins, sleeps and signals are named, also after a stop has interrupted them" {
    park "$WAITS"
    for _ in before after; do
        report "$PID"
        waits child "child process $(printed child)"
        waits join "the end of thread $(tid_of sleep) (join)"
        waits sleep 'the end of a sleep'
        waits waits 'a signal'
        contains "$(wait_of "$(tid_of poll)")" 'events on pipe'
        kill -STOP "$PID"
        eventually grep -q '^State:.T' "/proc/$PID/task/$(tid_of sleep)/status"
        kill -CONT "$PID"
        eventually is_asleep
    done
}

@test "a core tells the waits too, with descriptors by number" {
    park "$WAITS"
    reader=$(tid_of read) joiner=$(tid_of join) sleeper=$(tid_of sleep)
    dump_core
    report --core "$CORE"
    equals "$(wait_of "$reader")" 'data from fd 3'
    equals "$(wait_of "$joiner")" "the end of thread $sleeper (join)"
}

@test "condition variables and semaphores are named, with or without the C library's debug file" {
    park "$LOCKS" others
    for flags in '' "--no-source --debuginfo-path=$PWD"; do
        # shellcheck disable=SC2086
        report $flags "$PID"
        waits condition 'condition variable work_ready'
        waits semaphore 'semaphore tickets'
    done
}

@test "a mutex of any type is named with its owner, and waiting for it is no deadlock" {
    for type in normal recursive checked robust shared inherit; do
        park "$LOCKS" held "$type"
        report "$PID"
        waits waiter "mutex first_lock, held by thread $(tid_of holder)"
        equals "$(deadlocks)" '[]'
    done
}

@test "an owner that has exited is pointed out" {
    park "$LOCKS" abandoned
    report "$PID"
    [[ $(wait_of "$(tid_of waiter)") =~ ^mutex\ first_lock,\ held\ by\ thread\ [0-9]+,\ which\ has\ exited ]]
}

@test "an owner that fork left behind is not simply said to have exited" {
    build two_processes.c
    park ./two_processes fork
    child=$(printed child)
    PID=$child eventually is_asleep
    report "$child"
    kill "$child"
    contains "$(wait_of "$child")" "held by thread $PID, which has exited"
    ((child < PID)) || contains "$(wait_of "$child")" 'or held it when this process was forked'
}

@test "an owner that -1 leaves out is not said to have exited" {
    park "$LOCKS" held
    report -1 "$(tid_of waiter)"
    waits waiter "mutex first_lock, held by thread $(tid_of holder)"
}

@test "a futex that only looks like a mutex gets no owner" {
    build locks.c -static
    for program in "$LOCKS" ./locks; do
        park "$program" impostor
        report "$PID"
        waits waiter 'futex impostor'
        equals "$(deadlocks)" '[]'
    done
    park ./locks pair
    finds_cycle one two
}

@test "a deadlock leads the report, with locks and lines, and the threads behind it apart" {
    park "$LOCKS" cycle
    one=$(tid_of one) two=$(tid_of two)
    first_line=$(grep -n '^STEP(take_first,' "$TESTS/programs/locks.c" | cut -d: -f1)
    run -0 snapstack "$PID"
    equals "$(sed -n '/^Deadlock/,/^$/p' <<<"$output")" "Deadlock: 2 threads wait for each other
  thread $one \"one\" holds mutex first_lock and wants mutex second_lock
      in take_second at locks.c:$((first_line + 1))
  thread $two \"two\" holds mutex second_lock and wants mutex first_lock
      in take_first at locks.c:$first_line
  2 more threads are stuck behind it: $(tid_of behind), $(tid_of far-behind)"
    lacks "${output%%Deadlock*}" play
    report "$PID"
    holds ".deadlock_details[0].cycle[1] | .wants == \"mutex first_lock\" and .line == $first_line"
    waits patient "mutex first_lock, held by thread $one, with a timeout"
}

@test "a deadlock is found live, in a saved snapshot and in a core" {
    park "$LOCKS" ring
    snapstack --save saved "$PID"
    report --core saved
    equals "$(deadlocks)" "$(cycle_of one two three)"
    finds_cycle one two three
}

@test "a deadlock is found however the threads are taken" {
    park "$LOCKS" pair
    for flags in '--stop all' '--stop never' '--watch 10ms' "--no-source --debuginfo-path=$PWD"; do
        # shellcheck disable=SC2086
        report $flags "$PID"
        equals "$flags $(deadlocks)" "$flags $(cycle_of one two)"
    done
    kill -STOP "$PID"
    eventually grep -q '^State:.T' "/proc/$PID/task/$(tid_of two)/status"
    report "$PID"
    equals "$(deadlocks)" "$(cycle_of one two)"
}

@test "mutexes of any type can deadlock" {
    for type in recursive checked robust shared inherit; do
        park "$LOCKS" pair "$type"
        finds_cycle one two
    done
}

@test "a deadlock is confirmed even if a thread that was stopped for its registers must wait for a CPU" {
    local cpu
    cpu=$(sed -nE 's/^Cpus_allowed_list:\s*([0-9]+).*/\1/p' /proc/self/status)
    spawn taskset -c "$cpu" sh -c 'while :; do :; done'
    park taskset -c "$cpu" nice -n 5 "$LOCKS" pair inherit
    for _ in {1..15}; do
        eventually is_asleep
        report "$PID"
        equals "$(deadlocks)" "$(cycle_of one two)"
    done
}

@test "a thread that relocks its own mutex is a cycle of one" {
    park "$LOCKS" relock
    contains "$(snapstack "$PID")" 'holds mutex first_lock and wants it again'
    finds_cycle one
}

@test "a join can close a cycle" {
    park "$LOCKS" join
    finds_cycle joiner joined
}

@test "a write-held rwlock has an owner and can deadlock, and a read-held one has none" {
    park "$LOCKS" rwlock
    report "$PID"
    waits two "rwlock table_lock, held by thread $(tid_of one)"
    waits writer "rwlock table_lock, held by thread $(tid_of one)"
    finds_cycle one two
    park "$LOCKS" readers
    report "$PID"
    waits writer 'rwlock table_lock, held for reading'
}

@test "a mutex inside a global is named by its offset, and one on the heap by its address" {
    park "$LOCKS" places
    report "$PID"
    waits two "mutex bank+0x28, held by thread $(tid_of one)"
    contains "$(wait_of "$(tid_of one)")" 'mutex 0x'
}

@test "a deadlock on std::mutex is shown at the program's line, optimised or not" {
    line=$(grep -n 'the second lock' "$TESTS/programs/throws.cpp" | cut -d: -f1)
    lambda_line=$(grep -n "the lambda's lock" "$TESTS/programs/throws.cpp" | cut -d: -f1)
    for level in -O0 -O2; do
        COMPILER=g++ build throws.cpp "$level"
        park ./throws
        report "$PID"
        equals "$(query '[.deadlock_details[0].cycle[] | "\(.wants) \(.line)"] | sort | join(", ")')" \
            "mutex shop::stock $lambda_line, mutex shop::till $line"
    done
}

@test "a cycle with a timed lock is no deadlock" {
    park "$LOCKS" timed
    report "$PID"
    waits one "mutex second_lock, held by thread $(tid_of two)"
    equals "$(deadlocks)" '[]'
}

@test "a contended, healthy program has no deadlock" {
    start "$LOCKS" contended
    never_deadlocks 60
}
