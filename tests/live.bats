#!/usr/bin/env bats
# A process can be read in any state, or the refusal says why not.
load helpers
load live

setup_file() {
    build_once without without.c
    build_once pool pool.c
    build_once awkward awkward.c
    build_once second awkward.c -DSECOND_PROGRAM
}

is_traced() {
    ! grep -q '^TracerPid:.0$' /proc/"$1"/status
}

@test "a report gives the facts of the process and its threads" {
    park "$PROGRAMS/pool" 4 2
    report "$PID"
    holds ".pid == $PID and .name == \"pool\" and .command == \"$PROGRAMS/pool 4 2\" and .host == \"$(uname -n)\""
    holds '[.threads[].syscall] | .[1:] | .[1] |= sub("pwait"; "wait") | . == ["futex", "epoll_wait", "clock_nanosleep", "read"]'
    holds ".size == $(awk '/^VmSize/ { print $2 }' /proc/"$PID"/status) * 1024 and .rss > 0"
}

@test "a thread's id names its process, and with -1 that thread alone" {
    park "$PROGRAMS/pool" 4 2
    report "$PID"
    tid=$(query '.threads[2].tid')
    report "$tid"
    holds ".pid == $PID and (.threads | length) == 5"
    report -1 "$tid"
    holds "[.threads[].tid] == [$tid]"
}

@test "a thread in vfork is read at once" {
    start "$PROGRAMS/awkward" vfork
    eventually has_state D
    for policy in auto all; do
        report --stop $policy "$PID"
        has_whole_stack 'in_vfork < main'
        holds '.threads[0].state == "uninterruptible"'
    done
}

@test "a process is read under another tracer" {
    park "$PROGRAMS/pool" 4 2
    target=$PID
    spawn strace -f -o /dev/null -p "$target"
    eventually is_traced "$target"
    PID=$target eventually is_asleep
    report "$target"
    has_whole_stack 'on_pipe < dive'
}

@test "a running thread under another tracer is sampled, or else explained" {
    start "$PROGRAMS/awkward" stay 1
    target=$PID
    spawn strace -o /dev/null -p "$target"
    eventually is_traced "$target"
    PID=$target eventually lacks_state t
    without_perf report "$target"
    holds '.threads[0].end | contains("another tracer")'
    need_perf
    report "$target"
    has_whole_stack 'spin < stay < main'
}

@test "a process whose main thread has exited is read" {
    park "$PROGRAMS/awkward" main-exits
    eventually has_state Z
    run -0 snapstack "$PID"
    report "$PID"
    has_whole_stack 'park < survivor'
    holds '(.threads | length) == 1 and (.command | endswith("main-exits")) and .rss > 0'
}

@test "threads that come and go are no error" {
    start "$PROGRAMS/awkward" churn
    for _ in {1..10}; do
        run -0 snapstack --no-source "$PID"
        contains "$output" churn
        run -0 without_perf snapstack --no-source "$PID"
    done
}

@test "a report never mixes two programs" {
    start "$PROGRAMS/awkward" execs 15000 "$PROGRAMS/second"
    for _ in {1..25}; do
        reports_one_program
    done
}

@test "a stack larger than the first copy is whole, blocked or running" {
    for spins in 0 1; do
        start "$PROGRAMS/awkward" deep $spins
        report "$PID"
        has_whole_stack 'stay( < descend){100} < deep < main'
        without_perf report "$PID"
        has_whole_stack 'stay( < descend){100} < deep < main'
        report --stack-bytes 64K "$PID"
        holds '.threads[0] | (.end | contains("--stack-bytes")) and (.frames | length) > 10'
    done
}

@test "a walk crosses between stacks in a huge mapping, blocked or running" {
    for spins in 0 1; do
        start "$PROGRAMS/awkward" heap-stacks $spins
        report --stack-bytes 256K "$PID"
        has_whole_stack 'stay < on_signal < .* < heap_dweller'
        without_perf report "$PID"
        has_whole_stack 'stay < on_signal < .* < heap_dweller'
    done
}

@test "memory is read where process_vm_readv is refused" {
    park "$PROGRAMS/awkward" deep 0
    refusing process_vm_readv report "$PID"
    has_whole_stack 'park < stay( < descend){100} < deep < main'
}

@test "any bytes may be in a thread's name and a program's path" {
    for folder in $'a b)\n\033[2J\xff' 'not\012a newline'; do
        mkdir "$folder"
        cp "$PROGRAMS/awkward" "$folder"
        park "./$folder/awkward" odd-name
        report "$PID"
        has_whole_stack 'park < .*main'
        holds '.threads[0] | (.name | startswith("a) R (\n")) and .state == "sleeping"'
        lacks "$(snapstack "$PID")" $'\033'
    done
    holds '.threads[0].frames[1].module | contains("not\\012a newline")'
}

@test "thousands of threads are read under a low limit on descriptors" {
    park "$PROGRAMS/pool" 2000 2
    ulimit -n 32
    report --no-source "$PID"
    holds '[.threads[] | select(.end == "complete")] | length == 2001'
    snapstack --profile --count 3 --format folded "$PID" >profile
    [[ $(awk '{ samples += $NF } END { print samples }' profile) == 6003 ]]
}

@test "many running threads are read under a low limit on descriptors" {
    start nice -n 19 "$PROGRAMS/pool" 0 2 12
    ulimit -n 24
    for command in report 'without_perf report'; do
        $command --timeout 50s --no-source "$PID"
        holds '[.threads[] | select(.end == "complete" and .name == "busy")] | length == 12'
    done
}

@test "60,000 mappings are read" {
    park "$PROGRAMS/awkward" mappings 60000
    report "$PID"
    has_whole_stack 'park < .*main'
}

@test "a zombie is explained" {
    park "$PROGRAMS/awkward" zombie
    # shellcheck disable=SC2153
    run -2 snapstack "$(head -n 1 "$OUTPUT")"
    contains "$output" "is a zombie"
    contains "$output" "process $PID"
}

@test "a kernel thread is explained" {
    grep -qs '^2 (kthreadd)' /proc/2/stat || skip "no kernel thread is in sight"
    run -2 snapstack 2
    contains "$output" "(kthreadd) is a kernel thread"
}

@test "--kernel adds the kernel's frames, or says that it lacks the right" {
    park "$PROGRAMS/pool" 4 2
    run snapstack --kernel "$PID"
    if grep -qs pipe_read /proc/"$PID"/task/*/stack; then
        contains "$output" pipe_read
    else
        contains "$output" "kernel frames are left out"
    fi
}

@test "a profile sees one of many idle threads move" {
    build late_riser.c
    park ./late_riser 200
    snapstack --profile --rate 200 --count 200 --format folded "$PID" >profile &
    sleep 0.4
    kill -USR1 "$PID"
    wait $!
    # Under load the signal may come before the first sample, but not after the last.
    grep -q 'riser;after_waking' profile
    [[ $(awk '/riser;(before|after)_waking/ { samples += $NF } END { print (samples >= 195) }' profile) == 1 ]]
}
