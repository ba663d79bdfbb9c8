#!/usr/bin/env bats
# Live capture where it takes root to set the scene.
load ../helpers
load ../live

NOBODY=(setpriv --reuid 65534 --regid 65534 --clear-groups)
I386=(-m32 -idirafter /usr/include/x86_64-linux-gnu)

setup_file() {
    build_once without without.c
    build_once pool pool.c
    build_once awkward awkward.c
    build_once writer writer.c
    build_once dead_server dead_server.c
}

# An ordinary user can reach the programs in PUBLIC.
setup() {
    need_root
    cd "$BATS_TEST_TMPDIR" || return
    PUBLIC=$(mktemp -d)
    chmod 755 "$PUBLIC"
    cp "$SNAPSTACK" "$PROGRAMS"/{awkward,writer} "$PUBLIC"
}

teardown() {
    [[ -z ${CGROUP-} ]] || echo 0 >"$CGROUP/cgroup.freeze"
    end_targets
    [[ -z ${CGROUP-} ]] || eventually rmdir "$CGROUP"
    rm -rf "${PUBLIC-}"
}

snapstack_as_nobody() {
    timeout 60 "${NOBODY[@]}" "$PUBLIC/snapstack" "$@"
}

# serve FILE: starts a FUSE server for it, sets SERVER, and sets INSIDE to what runs a command where mount/file is.
serve() {
    [[ -c /dev/fuse ]] || skip "no /dev/fuse"
    mkdir mount
    start unshare --mount "$PROGRAMS/dead_server" mount "$1"
    SERVER=$PID
    INSIDE=(nsenter --mount --target "$SERVER")
}

stop_server() {
    # LeakSanitizer would wait for the thread that snapstack leaves behind.
    export ASAN_OPTIONS=detect_leaks=0
    kill -STOP "$SERVER"
    PID=$SERVER eventually has_state T
}

@test "an ordinary user reads their own process, running or blocked" {
    for spins in 0 1; do
        start "${NOBODY[@]}" "$PUBLIC/awkward" stay $spins
        snapstack_as_nobody --format json "$PID" >report.json
        has_whole_stack '(park|spin) < stay < main'
    done
    contains "$(snapstack_as_nobody --kernel --stop all "$PID" 2>&1)" spin
}

@test "an ordinary user's profile leaves long writes whole" {
    start "${NOBODY[@]}" "$PUBLIC/writer" pipe 2000 0
    snapstack_as_nobody --profile --rate 1000 --count 1000 --format folded "$PID" >profile
    grep -q write_block profile
    is_unharmed
}

@test "an ordinary user is told that kernel frames take root" {
    park "${NOBODY[@]}" "$PUBLIC/awkward" stay 0
    contains "$(snapstack_as_nobody --kernel "$PID" 2>&1)" "reading them takes root"
}

@test "a refusal names another user" {
    park "$PUBLIC/awkward" stay 0
    run -2 snapstack_as_nobody "$PID"
    contains "$output" "belongs to user root; run as that user or as root"
}

@test "a refusal names another group" {
    park setpriv --reuid 65534 --regid 4242 --clear-groups "$PUBLIC/awkward" stay 0
    run -2 snapstack_as_nobody "$PID"
    contains "$output" "runs under group 4242"
}

@test "a refusal names a process that is not dumpable" {
    park "${NOBODY[@]}" "$PUBLIC/awkward" not-dumpable
    run -2 snapstack_as_nobody "$PID"
    contains "$output" "is not dumpable"
}

@test "a refusal names the target's capabilities" {
    park "${NOBODY[@]}" --inh-caps +net_bind_service --ambient-caps +net_bind_service "$PUBLIC/awkward" stay 0
    run -2 snapstack_as_nobody "$PID"
    contains "$output" "has capabilities that you lack"
}

@test "a refusal names the capability that root lacks" {
    park "${NOBODY[@]}" "$PUBLIC/awkward" stay 0
    run -2 setpriv --bounding-set -sys_ptrace "$SNAPSTACK" "$PID"
    contains "$output" "root lacks CAP_SYS_PTRACE"
}

@test "a refusal names a /proc that hides the process" {
    park "$PUBLIC/awkward" stay 0
    run -2 unshare --mount sh -c 'mount -t proc -o hidepid=2 proc /proc && exec "$@"' - \
        "${NOBODY[@]}" "$PUBLIC/snapstack" "$PID"
    contains "$output" "/proc hides it"
}

@test "threads in a PID namespace have both their ids" {
    start unshare --pid --fork --kill-child "$PROGRAMS/pool" 2 2 1
    report "$(pgrep -P "$PID")"
    holds '[.threads[].inner_tid] | sort == [1, 2, 3, 4]'
    has_whole_stack 'on_cpu < dive'
}

@test "a frozen cgroup is read, and stays frozen" {
    root=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET) || skip "no cgroup2"
    folder=$(mktemp -d "$root/snapstack.XXXXXX") || skip "cannot make a cgroup"
    CGROUP=$folder
    start "$PROGRAMS/pool" 4 2 1
    echo "$PID" >"$CGROUP/cgroup.procs"
    echo 1 >"$CGROUP/cgroup.freeze"
    eventually grep -q 'frozen 1' "$CGROUP/cgroup.events"
    for policy in auto all; do
        report --stop $policy "$PID"
        has_whole_stack 'on_cpu < dive'
        has_whole_stack 'on_pipe < dive'
    done
    grep -q 'frozen 1' "$CGROUP/cgroup.events"
}

@test "a program on a file system that has died is read from memory" {
    build chain.c -rdynamic
    serve chain
    park "${INSIDE[@]}" "$PWD/mount/file"
    report "$PID"
    has_whole_stack 'park < inlined_call < inner < outer < main'
    stop_server
    report --timeout 1s "$PID"
    has_whole_stack 'pause < .* < main'
    holds 'any(.notes[]; contains("does not answer"))'
}

@test "a process whose address space is locked is reported as such" {
    build stuck_fault.c
    serve stuck_fault
    start "${INSIDE[@]}" "$PWD/stuck_fault" "$PWD/mount/file"
    stop_server
    kill -USR1 "$PID"
    eventually has_state D
    report --timeout 1s --kernel "$PID"
    holds 'any(.notes[]; contains("locked")) and (.threads[1].syscall == "mmap") and (.threads | length == 2)'
}

@test "a 32-bit process is read, blocked, sampled and stopped" {
    [[ $(uname -m) == x86_64 ]] || skip "needs x86-64"
    build pool.c "${I386[@]}"
    start ./pool 4 2 1
    eventually asleep_but 1
    for command in report 'without_perf report'; do
        $command "$PID"
        holds 'all(.threads[]; .end == "complete") and any(.threads[]; .syscall == "epoll_wait")'
        has_whole_stack 'on_cpu < dive < dive < worker'
        has_whole_stack 'on_condition < dive < dive < worker'
    done
}

@test "a stop that lands in a 32-bit process's epoll_wait is hidden" {
    [[ $(uname -m) == x86_64 ]] || skip "needs x86-64"
    build touchy.c "${I386[@]}" -DWITH_ALLOCA
    start ./touchy 200
    without_perf snapstack --profile --rate 2000 --count 2000 --format folded "$PID" >profile
    grep -q 'ticker;compute' profile
    is_unharmed
}

@test "10,000 threads are read" {
    park "$PROGRAMS/pool" 10000 2
    report --no-source "$PID"
    holds '[.threads[] | select(.end == "complete")] | length == 10001'
}

@test "a stack with a page that userfaultfd will never supply is read round it" {
    build lazy_stack.c
    park ./lazy_stack
    report "$PID"
    has_whole_stack 'park < lazy'
}
