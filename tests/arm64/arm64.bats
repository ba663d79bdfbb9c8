#!/usr/bin/env bats
# Live capture on an arm64 kernel. The machine is booted once and runs ./guest; the tests read what it left.
load ../helpers

build_image() {
    local root=$ARM64/root program library
    mkdir -p image/{bin,dev,proc,lib}
    cp "$BATS_TEST_DIRNAME/guest" image/init
    cp "$ARM64/snapstack" "$(find "$root" -name busybox -type f -perm -u+x | head -n 1)" image/bin
    ln -s busybox image/bin/sh
    for program in pool awkward touchy writer without; do
        COMPILER=aarch64-linux-gnu-gcc OUT=image/bin/$program build $program.c --sysroot="$root" \
            -mbranch-protection=standard
    done
    find "$root" -path '*/lib/aarch64-linux-gnu/*.so*' -exec cp -a {} image/lib \;
    for library in image/lib/*; do
        [[ -e $library ]] || rm "$library"
    done
    (cd image && find . | cpio --quiet --create --format newc) >initrd
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    build_image
    # Pointer authentication is on, with an algorithm that is quick to emulate.
    timeout 900 qemu-system-aarch64 -machine virt -cpu max,pauth-impdef=on,sve=off -smp 2 -m 2G -nographic \
        -nic none -no-reboot -kernel "$ARM64/root/vmlinuz" -initrd initrd -append 'quiet panic=-1' \
        </dev/null | tr -d '\r' >console
    sed '/^BEGIN-RESULTS/,$d' console
    sed '1,/^BEGIN-RESULTS/d; /^END-RESULTS/,$d' console | base64 --decode | tar -xz
}

result() {
    cp "$BATS_FILE_TMPDIR/$1.json" report.json
}

was_unharmed() {
    contains "$(<"$BATS_FILE_TMPDIR/$1.out")" 'harm=0 '
}

@test "the machine is an arm64 one" {
    [[ $(<"$BATS_FILE_TMPDIR/machine") == aarch64 ]]
}

@test "blocked threads have whole stacks" {
    result parked
    for job in condition epoll sleep pipe; do
        has_whole_stack "on_$job < dive < dive < dive < worker"
    done
    has_whole_stack 'pause < park < main'
}

@test "a blocked thread whose return address is only in the link register has a whole stack" {
    result stay-0
    has_whole_stack 'pause < park < stay < main'
}

@test "a running thread is sampled with no pause" {
    result pool
    has_whole_stack 'on_cpu < dive < dive < dive < worker'
    holds 'any(.threads[]; .name == "busy" and .state == "running" and .pause_us == 0)'
}

@test "without perf events a running thread is stopped" {
    result pool-stopped
    has_whole_stack 'on_cpu < dive < dive < dive < worker'
    holds 'any(.threads[]; .name == "busy" and .pause_us > 0)'
}

@test "walks cross signal frames" {
    for name in heap-stacks-{0,1}{,-stopped}; do
        result "$name"
        has_whole_stack 'stay < on_signal < .* < heap_dweller'
    done
}

@test "a thread in vfork does not hang the report" {
    result vfork
    holds '.threads[0] | .state == "uninterruptible" and (.frames[0].function | contains("vfork"))'
}

@test "no call fails with EINTR" {
    result touchy
    for call in epoll sigtimedwait timed_receive whole_receive write; do
        has_whole_stack "in_$call < waiter"
    done
    was_unharmed touchy
    was_unharmed ticking
    grep -q 'ticker;compute' "$BATS_FILE_TMPDIR/ticking.folded"
}

@test "long writes stay whole" {
    was_unharmed writer
    was_unharmed preempted
    grep -q write_block "$BATS_FILE_TMPDIR/writer.folded"
}

@test "a saved snapshot gives the live stacks after the program is gone" {
    result parked
    stacks >live
    result saved
    stacks | diff live -
}

@test "an ordinary user reads a running process that lets them" {
    result user
    has_whole_stack 'spin < stay < main'
}

@test "a refusal names Yama" {
    contains "$(<"$BATS_FILE_TMPDIR/yama-1")" "kernel.yama.ptrace_scope is 1"
    contains "$(<"$BATS_FILE_TMPDIR/yama-3")" "Yama lets nobody read"
}
