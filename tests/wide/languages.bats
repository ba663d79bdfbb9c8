#!/usr/bin/env bats
# Whole stacks from other C libraries, architectures, languages and runtimes.
load ../helpers
load ../unwind

I386=(-m32 -idirafter /usr/include/x86_64-linux-gnu)
START=' < main < \(start\)'

# has_chain REGEX: a whole chain of the last report matches.
has_chain() {
    chains >chains.txt
    grep -qxE -- "$1" chains.txt && return
    echo "no chain matches: $1" >&2
    cut -c 1-2000 chains.txt >&2
    return 1
}

# live_and_dead COMMAND...: it holds for the reports of PID and of its core.
live_and_dead() {
    report "$PID"
    "$@"
    dump_core
    report --core "$CORE"
    "$@"
}

# look_often COUNT: leaves the chains of so many looks at PID in ./seen. It is stopped for each, so that on a
# busy machine no thread is missed.
look_often() {
    local -i left
    for ((left = $1; left > 0; left--)); do
        kill -STOP "$PID"
        eventually is_asleep
        snapstack --no-source --format json "$PID" || true
        kill -CONT "$PID"
        sleep 0.005
    done | jq -s '{processes: [{threads: [.[].processes[0].threads[]]}]}' >report.json
    chains >seen
}

@test "musl has its signal frames and thread starts, linked dynamically" {
    COMPILER=musl-gcc build shapes.c
    park ./shapes
    shows_live_and_dead "$SHAPES_WITHOUT_FIBER"
}

@test "so it has linked statically, also with no unwind tables at all" {
    for flag in -g "${NO_TABLES[*]}"; do
        # shellcheck disable=SC2086
        COMPILER=musl-gcc build shapes.c -static $flag
        park ./shapes
        shows_live_and_dead "$SHAPES_WITHOUT_FIBER"
    done
}

@test "musl is whole at every instruction of a call into the vDSO, and of clone" {
    COMPILER=musl-gcc build stepped.c "$TESTS/programs/by_hand.s" -static
    walks_each_step library
    walks_each_step clone
}

@test "i386 programs are whole with unwind tables" {
    walks_shapes "${I386[@]}"
    walks_shapes "${I386[@]}" -O0 -static
}

@test "i386 programs are whole with frame pointers alone" {
    walks_shapes "${I386[@]}" "${NO_TABLES[@]}" -fno-omit-frame-pointer
}

# walks_aarch64 FLAG...
walks_aarch64() {
    COMPILER=aarch64-linux-gnu-gcc build shapes.c -static "$@"
    park bash -c 'echo 0 >/proc/self/coredump_filter; exec qemu-aarch64 -s 512K ./shapes'
    kill -ABRT "$PID"
    wait "$PID" 2>/dev/null || true
    mv qemu_*.core guest
    report --core guest -e shapes
    shows "$SHAPES"
}

@test "aarch64 programs are whole with unwind tables" {
    walks_aarch64 -mbranch-protection=standard
}

@test "aarch64 programs are whole with frame pointers alone" {
    walks_aarch64 "${NO_TABLES[@]}" -O0
    walks_aarch64 "${NO_TABLES[@]}" -mbranch-protection=standard
}

@test "libffi's calls and closures are crossed" {
    build foreign.c -lffi
    park ./foreign
    crosses_libffi() {
        local -r inside='(\?|ffi_[a-z0-9_]+)'
        has_chain "pause < rest < called < $inside < $inside < ffi_call < make_call < run < \(thread\)"
        has_chain "pause < rest < closed_over < $inside < $inside < call_closure < run < \(thread\)"
    }
    live_and_dead crosses_libffi
}

@test "Rust has its names and whole stacks, optimized or not" {
    is_rust() {
        local -r ours='pause < <?nested::Waiter>?::wait( < nested::work::\{[^ ]*\})? < nested::apply[^ ]* < nested::work'
        local -r library='( < [<&]*(std|core|alloc)::[^ ]*( as [^ ]+)*| < __rust_try)+'
        has_chain "$ours < nested::main$library$START"
        has_chain "$ours$library < start_thread < _*clone3?"
    }
    for level in 0 3; do
        rustc -g -C opt-level="$level" "$TESTS/programs/nested.rs"
        park ./nested
        live_and_dead is_rust
    done
}

# crosses_cgo WAIT-IN-C CALL-BACK: regular expressions for the frames of C.
crosses_cgo() {
    local -r waits='[a-z/]+\.Syscall6 < syscall.RawSyscall6 < syscall.Syscall6 < main.waitInGo'
    local -r into_c='runtime.asmcgocall < runtime.cgocall < main._Cfunc_'
    local -r into_go='_cgoexp_[0-9a-f]+_calledBack < runtime.cgocallbackg1( < runtime.cgocallbackg){1,2} < runtime.cgocallback < crosscall2'
    has_chain "$waits < main.plain < runtime.goexit"
    has_chain "pause < $1 < ${into_c}wait_in_c < main.intoC < runtime.goexit"
    has_chain "$waits < $into_go < $2 < ${into_c}call_back < main.throughC < runtime.goexit"
    has_chain '.* < runtime.sysmon < runtime.mstart1 < runtime.mstart0 < runtime.mstart'
    holds '.threads | all(.end == "complete")'
}

# Whether three threads are in pause or ppoll. Go's threads all sleep now and then before that.
has_settled() {
    (($(cat /proc/"$PID"/task/*/syscall | grep -cE '^(34|271) ') == 3))
}

# walks_cgo GO
walks_cgo() {
    mkdir source
    cp "$TESTS"/programs/crossing.* source
    echo 'module crossing' >source/go.mod
    (cd source && CC=gcc CGO_ENABLED=1 "$1" build -buildvcs=false -o ..)
    strip -o stripped crossing
    start ./stripped
    eventually has_settled
    report "$PID"
    # Some versions export the names of C.
    crosses_cgo '(wait_in_c|\?)' 'calledBack < (call_back|\?)'
    start ./crossing
    eventually has_settled
    live_and_dead crosses_cgo wait_in_c 'calledBack < call_back'
}

# walks_busy_go GO
walks_busy_go() {
    "$1" build -ldflags=-s "$TESTS/programs/busy.go"
    start ./busy
    has_switched() {
        look_often 50
        cat seen >>all
        grep -q 'runtime.systemstack < .* < main.allocate' all
    }
    eventually has_switched
    run -1 grep -vE '(^| )runtime.(goexit|mstart|mcall|morestack|clone)$' all
    grep -E 'main.(allocate|churn)' all >ours
    run -1 grep -vE '(^| )main.churn < main.main < runtime.main < runtime.goexit$' ours
}

need_current_go() {
    [[ -n ${CURRENT_GO-} ]] || skip "needs CURRENT_GO, the path of a recent go command"
}

@test "Go is walked into C and back, also when stripped" {
    walks_cgo go
}

@test "so is a current Go" {
    need_current_go
    walks_cgo "$CURRENT_GO"
}

@test "busy Go is walked from the system stack back to its goroutine" {
    walks_busy_go go
}

@test "so is a busy, current Go" {
    need_current_go
    walks_busy_go "$CURRENT_GO"
}

# walks_java FLAG...
walks_java() {
    local -r native='JavaCalls::call_helper[^<]* < jni_invoke_static[^<]* < jni_CallStaticVoidMethod < JavaMain < ThreadJavaMain < start_thread < _*clone3?'
    javac -d . "$TESTS/programs/Nested.java"
    park java -Xmx32m -Xbatch -XX:-Inline -XX:+UseSerialGC "$@" Nested
    report "$PID"
    # Thread.sleep, three compiled methods, the interpreted main, and the stub that calls it.
    has_chain ".* < JVM_Sleep( < \(generated\)){6} < $native"
    holds '.threads | all(.end == "complete")'
    contains "$(query '.notes[]')" Compiler.perfmap
    jcmd "$PID" Compiler.perfmap
    eventually is_asleep
    live_and_dead has_chain ".* < JVM_Sleep < [^<]*(Thread.sleep|Interpreter)[^<]*$(printf ' < void Nested.%s\\(long\\)' inner middle outer) < Interpreter < StubRoutines[^<]* < $native"
}

@test "the JVM is walked through compiled and interpreted methods to its native frames" {
    walks_java -XX:-PreserveFramePointer
}

@test "so it is with frame pointers" {
    walks_java -XX:+PreserveFramePointer
}

# is_node MIDDLE: a regular expression for the frame of the optimized function.
is_node() {
    local -r interpreted='Builtins_InterpreterEntryTrampoline'
    has_chain ".* < Builtins_CEntry[A-Za-z0-9_]* < $interpreted < $1 < $interpreted < ($interpreted|JS:[^<]*|\(generated\))( < $interpreted)+ < Builtins_JSEntryTrampoline < Builtins_JSEntry < .* < node::Start[^<]*( < main)? < __libc_start_call_main < __libc_start_main < _start"
    holds '.threads | all(.end == "complete")'
}

@test "node is walked to its native frames, with names from a perf map" {
    need_node_20
    park node --allow-natives-syntax "$TESTS/programs/nested.js"
    report "$PID"
    is_node '\(generated\)'
    contains "$(query '.notes[]')" --perf-basic-prof
    park node --allow-natives-syntax --perf-basic-prof "$TESTS/programs/nested.js"
    live_and_dead is_node '[A-Za-z]+:\*middle [^<]*'
}

@test "node's frames have names and lines from a jitdump file" {
    need_node_20
    park node --allow-natives-syntax --perf-prof "$TESTS/programs/nested.js" 400
    report "$PID"
    is_node '[A-Za-z]+:\*middle [^<]*'
    holds '[.threads[0].frames[] | select(.function // "" | contains("*middle")) | .line] == [11]'
}

LUA_HOST=" < lua_pcall( < (\?|docall|handle_script|pmain|lj_[A-Za-z_]+)){3} < lua_cpcall$START"

@test "a call from a LuaJIT trace keeps the trace and the frames below it" {
    park luajit "$TESTS/programs/traced.lua"
    live_and_dead has_chain "_*poll < \(generated\)$LUA_HOST"
}

@test "a running LuaJIT trace has the frames below it" {
    start luajit "$TESTS/programs/traced.lua" spin
    in_trace() {
        look_often 20
        ! grep -qv '^(generated) ' seen
    }
    eventually in_trace
    run -1 grep -vxE "\(generated\)$LUA_HOST" seen
}
