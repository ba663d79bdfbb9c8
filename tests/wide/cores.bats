#!/usr/bin/env bats
# Cores and snapshots that need qemu, a cross compiler or root.
load ../helpers

CHAIN='park < inlined_call < inner < outer < main'

# qemu_core COMMAND...: sets CORE to the core that qemu writes of its guest.
qemu_core() {
    [[ $(ulimit -Hc) == unlimited ]] || skip "the core size limit keeps qemu from writing a core"
    park "$@"
    # The kernel would dump qemu itself too.
    echo 0 >"/proc/$PID/coredump_filter"
    kill -ABRT "$PID"
    wait "$PID" || true
    CORE=$(echo qemu_*.core)
}

@test "qemu's core of a dynamic aarch64 program gives its libraries, with pointer authentication" {
    COMPILER=aarch64-linux-gnu-gcc build chain.c -mbranch-protection=standard
    qemu_core qemu-aarch64 -cpu max -L /usr/aarch64-linux-gnu ./chain
    report --core "$CORE" -e chain --sysroot /usr/aarch64-linux-gnu
    has_whole_stack "pause < $CHAIN"
    holds '.threads[0].frames[0].module | endswith("/libc.so.6")'
}

@test "qemu's core of a dynamic x86-64 program needs no option" {
    build chain.c
    qemu_core qemu-x86_64 ./chain
    report --core "$CORE"
    has_whole_stack "pause < $CHAIN"
}

@test "a 32-bit process gives the same stacks from its core and from a snapshot, which gdb opens" {
    build chain.c -m32 -O0 -idirafter /usr/include/x86_64-linux-gnu
    park ./chain
    snapstack --save saved "$PID"
    dump_core
    for file in saved "$CORE"; do
        report --core "$file"
        has_whole_stack "$CHAIN"
    done
    run -0 gdb -nx -batch -ex bt chain saved
    [[ $output =~ pause.*park.*outer.*main ]]
}

@test "cores of i386 and aarch64 programs with frame pointers and no unwind tables give their stacks" {
    local -a bare=(-g0 -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables)
    build chain.c "${bare[@]}" -m32 -idirafter /usr/include/x86_64-linux-gnu
    park ./chain
    dump_core
    report --core "$CORE"
    has_whole_stack 'park < inner < outer < main'
    COMPILER=aarch64-linux-gnu-gcc build chain.c "${bare[@]}" -static -mbranch-protection=standard
    qemu_core qemu-aarch64 -cpu max ./chain
    report --core "$CORE" -e chain
    has_whole_stack 'park < inner < outer < main'
}

@test "a core is saved from a pipe with no standard output or error, as for a core_pattern handler" {
    build chain.c
    park ./chain
    dump_core
    "$SNAPSTACK" --core - --save saved.zst < <(cat "$CORE") >&- 2>&-
    report --core saved.zst
    has_whole_stack "$CHAIN"
}

@test "a file system that fills up keeps the older file and gains no other" {
    need_root
    build filled.c
    start ./filled 8 1
    mkdir small
    # shellcheck disable=SC2016 # the inner shell expands them
    run unshare --mount bash -c 'mount -t tmpfs -o size=1m none small && echo older >small/saved &&
        ! "$0" --save small/saved --filter default "$1" && ls -A small && cat small/saved' "$SNAPSTACK" "$PID"
    ((status == 0))
    contains "$output" $'No space left on device\nsaved\nolder'
}

@test "a long read shows its progress on a terminal, and only there" {
    build filled.c
    start ./filled 8 1
    dump_core
    slowly="{ head -c 4M $CORE; sleep 1; tail -c +4194305 $CORE; } | $SNAPSTACK --core -"
    run script -qec "$slowly" /dev/null
    contains "$output" "reading standard input: "
    run bash -c "$slowly"
    lacks "$output" "reading standard input"
}

@test "memory stays flat, however much is saved or streamed" {
    build filled.c
    start ./filled 200 16
    /usr/bin/time -o peaks -a -f %M "$SNAPSTACK" --no-source --save big.zst --filter default "$PID"
    /usr/bin/time -o peaks -a -f %M "$SNAPSTACK" --core big.zst --save /dev/null --filter default
    dump_core
    zstd -q1 "$CORE" -o packed
    /usr/bin/time -o peaks -a -f %M "$SNAPSTACK" --no-source --core packed
    /usr/bin/time -o peaks -a -f %M "$SNAPSTACK" --no-source --core - < <(cat packed)
    cat peaks
    (($(sort -n peaks | tail -n 1) < 64 * 1024))
}
