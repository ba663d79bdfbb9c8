#!/usr/bin/env bats
# Why a process died.
load helpers
load diagnosis

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    COMPILER=g++ build throws.cpp &
    build crashes.c
    wait $!
    export CRASHES=$PWD/crashes THROWS=$PWD/throws
}

need_x86() {
    [[ $(uname -m) == x86_64 ]] || skip "needs an x86-64 host"
}

@test "the crash leads the report, with its signal, code and address, and the faulting thread is first" {
    crash "$CRASHES" null_write
    run -0 snapstack --core "$CORE"
    contains "$output" "Crash: write through a null pointer
  signal       SIGSEGV (SEGV_MAPERR) at address 0x8
  where        thread $(printed victim)"
    contains "$output" 'in null_write at crashes.c:'
    lacks "${output%% victim*}" ' main '
    holds ".crash | .code == \"SEGV_MAPERR\" and .address == \"0x8\" and .tid == $(printed victim)"
}

@test "the faulting instruction is shown" {
    need_x86
    crash "$CRASHES" null_write
    holds '.crash.instruction | test("^mov byte ptr \\[r..\\+0x0?8\\], 0x0?1$")'
}

@test "null and wild pointers are told apart, as are reads, writes and calls" {
    crash "$CRASHES" null_read
    died_of SIGSEGV 'read through a null pointer' null_read
    crash "$CRASHES" null_call
    died_of SIGSEGV 'call through a null pointer' null_call
    crash "$CRASHES" wild_write
    died_of SIGSEGV 'write through a wild pointer' wild_write
    crash "$CRASHES" wild_call
    died_of SIGSEGV 'call through a wild pointer' wild_call
}

@test "a fault inside the C library names the program's call" {
    crash "$CRASHES" null_in_libc
    contains "$(snapstack --core "$CORE")" 'called from  null_in_libc at crashes.c:'
}

@test "a pointer outside the address space is wild, though the kernel gives its address as 0" {
    need_x86
    crash "$CRASHES" far_read
    died_of SIGSEGV 'read through a wild pointer' far_read
    holds '.crash.address == "0x4141414141414140"'
    crash "$CRASHES" far_call
    died_of SIGSEGV 'call through a wild pointer' far_call
}

@test "a stack overflow is named, by recursion or by one huge frame, also when a handler has no room" {
    for arguments in overflow leap 'overflow raise'; do
        # shellcheck disable=SC2086
        crash "$CRASHES" $arguments
        equals "$arguments: $(query .crash.cause)" "$arguments: stack overflow"
    done
}

@test "a write to read-only memory, a file cut short and an illegal instruction are named" {
    crash "$CRASHES" read_only
    died_of SIGSEGV 'write to read-only memory' read_only
    crash "$CRASHES" cut_file
    died_of SIGBUS \
        "a mapped file cut short: $(pwd -P)/shrunk was truncated before offset 131072, or its storage failed" cut_file
    crash "$CRASHES" illegal
    died_of SIGILL 'illegal instruction' illegal
}

@test "a division by zero is told from one that overflows" {
    need_x86
    crash "$CRASHES" divide
    died_of SIGFPE 'integer division by zero' divide
    crash "$CRASHES" divide_least
    died_of SIGFPE 'overflow in an integer division' divide_least
}

@test "a signal that was sent is no fault, and its sender is named" {
    need_kernel_cores
    build chain.c
    park ./chain
    kill -SEGV "$PID"
    await_core
    report --core "$CORE"
    holds ".crash | .cause == \"sent by another process, pid $BASHPID\" and .address == null"
    crash "$CRASHES" signal_self
    holds '.crash.cause == "raised by the process itself"'
}

@test "abort comes with the C library's message" {
    crash "$CRASHES" assertion
    died_of SIGABRT 'abort on a failed assertion' assertion
    holds '.crash.message | endswith("Assertion `zero == 1'\'' failed.")'
    crash "$CRASHES" double_free
    holds '.crash.cause | test("^abort on heap corruption: .*double free")'
    crash "$CRASHES" give_up
    died_of SIGABRT 'abort was called' give_up
    holds '.crash.message == null'
}

@test "an uncaught C++ exception is named with its type and text" {
    crash "$THROWS" class
    died_of SIGABRT 'uncaught C++ exception of type shop::sold_out' 'order()'
    holds '.crash.message == "no more tea"'
    crash "$THROWS" int
    died_of SIGABRT 'uncaught C++ exception of type int' 'count()'
    holds '.crash.message == null'
    crash "$THROWS" noexcept
    holds '.crash.cause == "uncaught C++ exception of type shop::sold_out: no more tea"'
    crash "$THROWS" terminate
    died_of SIGABRT 'abort by std::terminate' main
}

@test "a handler does not hide the first fault, however it ends the process" {
    for handler in raise raise,nodefer raise,nodefer,info abort abort,info,altstack kill fault; do
        crash "$CRASHES" null_write "$handler"
        echo "handler: $handler"
        died_of SIGSEGV 'write through a null pointer' null_write
        holds ".crash | .address == \"0x8\" and .final_signal != null and .tid == $(printed victim)"
    done
}

@test "faults of every kind show through a handler" {
    crash "$CRASHES" overflow abort,altstack
    holds '.crash | .signal == "SIGSEGV" and .cause == "stack overflow" and .final_signal == "SIGABRT"'
    crash "$CRASHES" null_call abort
    died_of SIGSEGV 'call through a null pointer' null_call
    crash "$CRASHES" illegal raise
    died_of SIGILL 'illegal instruction' illegal
    crash "$CRASHES" assertion fault
    died_of SIGABRT 'abort on a failed assertion' assertion
    for handler in raise abort abort,info; do
        crash "$CRASHES" cut_file "$handler"
        holds '.crash | .signal == "SIGBUS" and (.cause | contains("cut short"))'
    done
}

@test "the signature is the same across runs, load addresses and options, and differs between bugs" {
    build crashes.c -no-pie
    for bug in null_write null_in_libc overflow assertion; do
        crash "$CRASHES" "$bug"
        query .crash.signature
        crash ./crashes "$bug" abort,altstack
        report --no-source --core "$CORE"
        query .crash.signature
    done >signatures
    equals "$(uniq signatures)" 'SIGSEGV null-access in null_write < victim
SIGSEGV null-access in null_in_libc < victim
SIGSEGV stack-overflow in ping < pong
SIGABRT assertion in assertion < victim'
}

@test "a folder of cores shows each bug once, the most frequent first" {
    cores=()
    for bug in give_up null_write null_write null_write; do
        crash "$CRASHES" "$bug"
        cores+=(--core "$CORE")
    done
    equals "$(snapstack "${cores[@]}" | grep '^Crash')" "Crash in 3 processes: write through a null pointer
Crash in process $(basename "${cores[1]}" .core): abort was called"
}

@test "a snapshot of a core keeps the crash" {
    crash "$CRASHES" assertion raise,nodefer
    from_core=$(query .crash)
    snapstack --core "$CORE" --save small
    report --core small
    equals "$(query .crash)" "$from_core"
}

@test "neither a live process nor a debugger's core of it has a crash" {
    build chain.c
    park ./chain
    report "$PID"
    holds 'has("crash") | not'
    gcore -o dump "$PID" >/dev/null 2>&1
    report --core "dump.$PID"
    holds 'has("crash") | not'
}

@test "a return to an overwritten address is not taken for a call" {
    for bug in null_return wild_return; do
        crash "$CRASHES" "$bug"
        equals "$(query .crash.cause)" 'return to a wild address: the stack is corrupt'
    done
}

@test "the message of an abort that was survived is not given for a later one" {
    crash "$CRASHES" give_up_later
    equals "$(query .crash.cause)" 'abort was called'
}
