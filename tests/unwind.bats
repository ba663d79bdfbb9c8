#!/usr/bin/env bats
# Whole stacks of C and assembly, with and without unwind tables.
load helpers
load unwind

need_x86_64() {
    [[ $(uname -m) == x86_64 ]] || skip "the program is for x86-64"
}

build_stepped() {
    need_x86_64
    build stepped.c "$TESTS/programs/by_hand.s" "$@"
}

@test "gcc's programs are whole from each linker, as PIE, at a fixed address and static" {
    for linker in bfd gold lld; do
        for kind in -pie -no-pie -static; do
            walks_shapes -fuse-ld="$linker" "$kind"
        done
    done
}

@test "clang's programs are whole from each linker, and as static PIE" {
    COMPILER=clang walks_shapes -fuse-ld=bfd -static-pie
    COMPILER=clang walks_shapes -fuse-ld=gold -fno-pie -no-pie
    COMPILER=clang walks_shapes -fuse-ld=lld -pie
}

@test "programs are whole at -O0 and with frame pointers" {
    for compiler in gcc clang; do
        COMPILER=$compiler walks_shapes -O0
        COMPILER=$compiler walks_shapes -fno-omit-frame-pointer
    done
}

@test ".debug_frame serves where there is no .eh_frame" {
    for compiler in gcc clang; do
        COMPILER=$compiler walks_shapes "${NO_TABLES[@]}" -g
        contains "$(readelf -S shapes)" .debug_frame
        holds '[.threads[].frames[] | select(.function == "run") | .method] | unique == ["cfi"]'
    done
}

@test "gcc's programs are whole with no unwind tables" {
    for flag in -O0 -O2 -fno-omit-frame-pointer; do
        walks_shapes "${NO_TABLES[@]}" "$flag"
        holds '[.threads[].frames[] | select(.function == "run") | .method] | all(. != "cfi")'
    done
}

@test "clang's programs are whole with no unwind tables" {
    for flag in -O0 -O2 -fno-omit-frame-pointer; do
        COMPILER=clang walks_shapes "${NO_TABLES[@]}" "$flag"
    done
}

@test "hardened programs, which probe their stacks in a loop, are whole without tables" {
    for compiler in gcc clang; do
        COMPILER=$compiler walks_shapes "${NO_TABLES[@]}" -O3 -fstack-clash-protection -fstack-protector-all
    done
}

@test "a program with neither tables nor symbols gives the same addresses" {
    local -r addresses='[.threads[] | [.end, .frames[].offset]] | sort'
    build shapes.c "${NO_TABLES[@]}"
    park ./shapes
    report --no-source "$PID"
    shows "$SHAPES"
    query "$addresses" >named
    strip -o stripped shapes
    park ./stripped
    report --no-source "$PID"
    query "$addresses" | diff named -
}

@test "a blocked thread's frame pointer is worked out without a stop" {
    need_x86_64
    for flag in -O0 -fno-omit-frame-pointer; do
        build shapes.c "$flag"
        park ./shapes
        report --no-source --stop never "$PID"
        shows "$SHAPES"
        holds '.threads | all(.pause_us == 0)'
    done
}

@test "100,000 frames are all there" {
    local -r counted='.threads[0] | .end == "complete" and (.frames | map(.function)
        | .[index("park") + 1:index("main")] | length == 100000 and all(. == "recurse"))'
    build shapes.c
    park ./shapes 100000
    report --no-source "$PID"
    holds "$counted"
    kernel_writes_cores || return 0
    dump_core
    report --no-source --core "$CORE"
    holds "$counted"
}

@test "--stack-bytes cuts a stack, says so, and adds no frame" {
    build shapes.c
    park ./shapes
    report --no-source --stack-bytes 256K "$PID"
    shows "${SHAPES/large_frame < run < (thread)/large_frame < (cut)}"
    has_stack 'large_frame \[the stack is larger than --stack-bytes\]'
}

@test "a thread inside vfork or clone3 has its callers" {
    build spawner.c
    mkfifo fifo
    for how in vfork spawn; do
        start ./spawner "$how"
        eventually grep -q '^State:.D' "/proc/$PID/status"
        eventually grep -q . "/proc/$PID/task/$PID/children"
        report --no-source "$PID" || true
        : >fifo
        chains >"$how"
    done
    grep -Ex '_*vfork < by_vfork < main < \(start\)' vfork
    grep -Ex '(_*clone[a-z3_]* < ){1,2}(__spawnix? < ){1,2}posix_spawn < by_spawn < main < \(start\)' spawn
}

@test "assembly, generated code and a fiber with a null return address are walked" {
    need_x86_64
    local expected='pause < park < main < (start)
pause < rest < in_fiber
pause < rest < (generated) < through_in_mapping < run < (thread)
pause < rest < (generated) < through_in_heap < run < (thread)
pause < rest < (generated) < through_in_mapping < (generated) < through_both < run < (thread)'
    for name in cfa_{in_rbx,on_stack,by_branch} bare_{pushes,aligned,branches,endless}; do
        expected+=$'\n'"pause < rest < $name < through_$name < run < (thread)"
    done
    for flag in -O2 -O0; do
        build by_hand.c "$TESTS/programs/by_hand.s" "$flag"
        park ./by_hand
        shows_live_and_dead "$expected"
    done
}

# walks_smashed FLAG...
walks_smashed() {
    need_x86_64
    local expected='pause < park < main < (start)
pause < rest < record_is_wild < run < (cut)
pause < rest < record_loops < run < (cut)
pause < rest < signal_frame_loops < __restore_rt < (cut)'
    for name in returns_to_{text,null,ones,data,no_call} overflows_with_zeros; do
        expected+=$'\n'"pause < rest < $name < (cut)"
    done
    build smashed.c -O0 -static "$@"
    park ./smashed
    shows_live_and_dead "$expected"
}

@test "a stack that is smashed or forged to loop ends at the damage, and is not called complete" {
    walks_smashed
}

@test "it does so with no unwind tables too" {
    walks_smashed "${NO_TABLES[@]}"
}

@test "compiled code is whole at every instruction, with no unwind tables" {
    for compiler in gcc clang; do
        for flag in -O2 -O0; do
            COMPILER=$compiler build_stepped "${NO_TABLES[@]}" "$flag"
            walks_each_step compiled
        done
    done
}

@test "so it is with no symbols either" {
    build_stepped "${NO_TABLES[@]}" -Os
    strip --keep-symbol main stepped
    walks_each_step compiled
}

@test "assembly and generated code are whole at every instruction" {
    build_stepped
    walks_each_step assembly
}

@test "a PLT stub, lazy binding and the vDSO are whole at every instruction" {
    build_stepped -Wl,-z,lazy
    walks_each_step library
    grep -qF '"[vdso]"' report.json
}

@test "so are lld's PLT stubs, which have no CFI" {
    build_stepped -fuse-ld=lld -Wl,-z,lazy
    walks_each_step library
}

@test "a new thread has no callers at any instruction of clone" {
    build_stepped -Wl,-z,now
    walks_each_step clone
}

@test "a thread that pthread_create has only just made is told from its creator" {
    build shapes.c -static
    # The first run finds the instruction after the system call.
    # shellcheck disable=SC2016
    gdb -nx -batch -ex 'catch syscall clone3 clone' -ex run -ex delete -ex 'eval "break *%lu", $pc' \
        -ex run -ex 'gcore dump' ./shapes
    report --no-source --core dump
    has_stack '^_*clone3? \[complete\]$'
    has_whole_stack '(_*clone[a-z3_]* < ){2,3}create_thread < pthread_create < main'
    holds '[.threads[].frames[0].pc] | length == 2 and .[0] == .[1]'
}
