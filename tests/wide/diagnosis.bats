#!/usr/bin/env bats
# Locks and crashes with musl, on other architectures and in containers; and the tools that read our output.
# shellcheck disable=SC2030,SC2031,SC2153
load ../helpers
load ../diagnosis

@test "a contended, healthy program has no deadlock in a thousand runs" {
    build locks.c
    start ./locks contended
    never_deadlocks 1000
}

@test "musl's mutexes have owners where it records them, linked either way" {
    for linking in -pie -static; do
        COMPILER=musl-gcc build locks.c "$linking"
        park ./locks held
        report "$PID"
        waits waiter 'mutex first_lock'
        park ./locks readers
        report "$PID"
        waits writer 'rwlock table_lock, held for reading'
        park ./locks impostor
        report "$PID"
        waits waiter 'futex impostor'
        park ./locks join checked
        finds_cycle joiner joined
        for type in recursive checked robust; do
            park ./locks pair "$type"
            finds_cycle one two
        done
    done
}

@test "a 32-bit process has its waits, deadlocks and crashes" {
    i386=(-m32 -idirafter /usr/include/x86_64-linux-gnu)
    build waits.c "${i386[@]}"
    park ./waits
    report "$PID"
    waits tcp "data from TCP socket 127.0.0.1:$(printed client) to 127.0.0.1:$(printed server) (fd N)"
    waits select 'events on pipe:[N] (fd N)'
    waits join "the end of thread $(tid_of sleep) (join)"
    build locks.c "${i386[@]}"
    park ./locks others
    report "$PID"
    waits condition 'condition variable work_ready'
    waits semaphore 'semaphore tickets'
    for mode in pair rwlock; do
        park ./locks "$mode"
        finds_cycle one two
    done
    build crashes.c "${i386[@]}"
    for handler in '' raise abort abort,info; do
        crash ./crashes null_write "$handler"
        died_of SIGSEGV 'write through a null pointer' null_write
    done
    crash ./crashes assertion
    holds '.crash.message | contains("zero == 1")'
}

# await_guest_core PROGRAM: reports on the core that qemu writes for its guest.
await_guest_core() {
    wait "$PID" 2>/dev/null || true
    mv qemu_*.core guest
    report --core guest -e "$1"
}

# qemu ARGUMENT...: an aarch64 guest, with the kernel's core of qemu itself kept small.
qemu() {
    spawn bash -c 'echo 0 >/proc/self/coredump_filter; exec qemu-aarch64 -s 512K "$@"' - "$@"
}

@test "an aarch64 core has its deadlocks" {
    COMPILER=aarch64-linux-gnu-gcc build locks.c -static
    for mode in pair rwlock; do
        qemu ./locks "$mode"
        eventually grep -q ready "$OUTPUT"
        eventually is_asleep
        cycle=$(cycle_of one two)
        kill -ABRT "$PID"
        await_guest_core locks
        equals "$(deadlocks)" "$cycle"
    done
}

@test "an aarch64 core has its crash, though qemu records no address" {
    COMPILER=aarch64-linux-gnu-gcc build crashes.c -static
    for handler in '' abort,info; do
        qemu ./crashes null_write "$handler"
        await_guest_core crashes
        died_of SIGSEGV 'write through a null pointer' null_write
        holds '.crash.address == "0x8"'
    done
    qemu ./crashes assertion
    await_guest_core crashes
    died_of SIGABRT 'abort on a failed assertion' assertion
}

@test "owners are found across a PID namespace, live and by gcore, and threads have both ids" {
    need_root
    build locks.c
    start unshare --pid --fork --kill-child ./locks pair
    read -r PID <"/proc/$PID/task/$PID/children" || true
    eventually is_asleep
    report "$PID"
    equals "$(deadlocks)" "$(cycle_of one two)"
    waits one "mutex second_lock, held by thread $(tid_of two)"
    equals "$(query '[.threads[].inner_tid] | tojson')" '[1,2,3]'
    gcore -o dump "$PID" >/dev/null 2>&1
    report --core "dump.$PID"
    equals "$(deadlocks)" "$(cycle_of one two)"
}

@test "a mutex held by a thread of the same id in another container is no deadlock" {
    need_root
    build two_processes.c
    start unshare --pid --kill-child ./two_processes lock
    start unshare --pid --kill-child ./two_processes lock
    PID=$(pgrep -P "$PID")
    eventually is_asleep
    report "$PID"
    contains "$(wait_of "$PID")" 'or by one with the same id in another container'
    equals "$(deadlocks)" '[]'
}

@test "a socket in another network namespace has its peer" {
    need_root
    build waits.c
    park unshare --net sh -c 'ip link set lo up && exec ./waits'
    report "$PID"
    waits tcp "data from TCP socket 127.0.0.1:$(printed client) to 127.0.0.1:$(printed server) (fd N)"
    waits unix 'data from Unix socket to service.sock (fd N)'
}

@test "pt-pmp reads the gdb format" {
    build pool.c
    park ./pool 8 2
    snapstack --format gdb -o dump "$PID"
    pt-pmp dump | grep -qE '^ *2 .*on_epoll.*,dive.*,dive.*,worker'
}

@test "GNU parallel gathers snapshots that merge into one report" {
    build chain.c
    for host in web1 web2 web3; do
        park ./chain
        echo "$PID" >"$host.pid"
    done
    # In place of ssh: runs the command here.
    printf '%s\n' '#!/bin/sh' 'shift && exec sh -c "$*"' >ssh
    chmod +x ssh
    printf '%s\n' web1 web2 web3 >hosts
    PATH=$PWD:$(dirname "$SNAPSTACK"):$PATH
    export PARALLEL_HOME=$PWD
    parallel "ssh {} 'snapstack --save - \$(cat {}.pid) | zstd' >{}.snap" :::: hosts
    run -0 parallel -j1 -X snapstack --core={} ::: ./*.snap
    equals "$(grep -c ' outer ' <<<"$output")" 1
    contains "$output" '3 threads'
}
