#!/usr/bin/env bats
# Saving snapshots, and reading them back.
# shellcheck disable=SC2153 # the helpers set OUTPUT
load helpers
load cores/cores

park_marks() {
    build marks.c
    SECRET=MARKENVIRONMENT park ./marks
}

# marks_in FILE: the marks that it holds, in order of the alphabet.
marks_in() {
    grep -aoE 'MARK(LIVE|DEAD|PRIVATE|HIDDEN|SHARED|CHILD|FILE|ENVIRONMENT)' "$1" | cut -c 5- | sort -u | xargs
}

# The last report, without what tells of the moment or the input.
lasting_facts() {
    query 'del(.input, .time, .memory.cgroup, .threads[].pause_us)'
}

@test "the report from a snapshot equals the live one, after the process and its files are gone" {
    build pool.c
    park ./pool 8 5
    report --registers "$PID"
    lasting_facts >live.json
    run -0 snapstack --save saved.zst "$PID"
    [[ $output =~ ^snapstack:\ saved\ 9\ threads\ of\ process\ $PID\ .*\ KiB$ ]]
    end_targets
    rm pool
    report --registers --core saved.zst
    lasting_facts | diff live.json -
}

@test "a core shrinks to a snapshot with the same report, and that to another" {
    for file in "$CORES"/*.core.*; do
        report --core "$file" -e "$(program_of "$file")" --registers
        lasting_facts >before.json
        snapstack --core "$file" -e "$(program_of "$file")" --save - |
            snapstack --core - --save again.zst
        report --core again.zst --registers
        lasting_facts | diff before.json -
    done
}

@test "a snapshot of format version 1 opens, with none of its program's files" {
    report --core "$CORES/x86_64.version-1.core.zst" --memory
    shows_stacks parked
    holds '.host == "example" and .command == "/mnt/tiny-x86_64 park" and .memory.rss > 0'
    holds '.threads[1] | .state == "sleeping" and .syscall == "nanosleep" and .frames[1].line == 66'
}

@test "a snapshot of a later version gets a clear message" {
    unpack x86_64.version-1.core.zst
    offset=$(grep -obUa SNAPSTACK plain | head -n 1 | cut -d : -f 1)
    patch_bytes plain $((offset + 12)) '\x07'
    run -2 snapstack --core plain
    contains "$output" "format version 7"
    contains "$output" upgrade
}

@test "a snapshot whose result is damaged is walked like a core, and says so" {
    unpack x86_64.version-1.core.zst
    offset=$(grep -obUa signal_self plain | head -n 1 | cut -d : -f 1)
    patch_bytes plain "$offset" wrong
    report --core plain -e "$CORES/tiny-x86_64"
    shows_stacks parked
    holds 'any(.notes[]; test("damaged"))'
}

@test "1,000 threads of 30 frames fit in 256 KiB, and no thread is paused" {
    build pool.c
    park ./pool 1000 30
    snapstack --save saved.zst "$PID"
    (($(stat -c %s saved.zst) <= 256 * 1024))
    report --core saved.zst
    holds '[.threads[] | select(.end == "complete" and .pause_us == 0)] | length == 1001'
    holds '[.threads[].frames[] | select(.function == "dive")] | length == 30000'
}

@test "gdb prints a snapshot's backtraces, with arguments, through libraries, at -O0 too" {
    for level in -O0 -O2; do
        build pool.c "$level"
        park ./pool 1 2
        snapstack --save saved "$PID"
        run -0 gdb -nx -batch -ex 'thread apply all bt' pool saved
        [[ $output =~ pthread_cond_wait.*on_condition.*dive.*dive.*worker ]]
        [[ $output =~ pause.*park.*main ]]
        [[ $level == -O2 ]] || contains "$output" 'dive (job=JOB_CONDITION, calls_left=2)'
    done
}

@test "a snapshot is private, and holds the live stack but no environment, dead stack or heap" {
    park_marks
    (umask 0 && snapstack --save saved "$PID" && snapstack --save - "$PID" >redirected)
    [[ $(stat -c %a saved redirected) == $'600\n600' && $(marks_in saved) == LIVE ]]
}

@test "a snapshot made from a core holds no more than that" {
    need_kernel_cores
    park_marks
    echo 0x11 >"/proc/$PID/coredump_filter"
    dump_core
    snapstack --core "$CORE" --save saved
    [[ $(marks_in saved) == LIVE ]]
    snapstack --core "$CORE" --filter 0x1 --save saved
    [[ $(marks_in saved) == 'DEAD ENVIRONMENT LIVE PRIVATE' ]]
}

@test "a filter adds the mappings that it selects, but never one marked MADV_DONTDUMP" {
    park_marks
    snapstack --save saved --filter private-anonymous "$PID"
    [[ $(marks_in saved) == 'DEAD ENVIRONMENT LIVE PRIVATE' ]]
    snapstack --save saved --filter 0x4 "$PID"
    [[ $(marks_in saved) == 'FILE LIVE' ]]
    run -0 snapstack --save saved --filter 0x2 "$PID"
    if cat /proc/"$PID"/map_files/* >/dev/null 2>&1; then
        [[ $(marks_in saved) == 'CHILD LIVE SHARED' ]]
    else
        [[ $(marks_in saved) == 'LIVE SHARED' ]]
        contains "$output" "left out"
    fi
}

@test "untouched pages are neither faulted in nor written, and read back as zeros" {
    park_marks
    snapstack "$PID" >/dev/null
    before=$(grep -E '^Rss' "/proc/$PID/smaps_rollup")
    snapstack --save saved --filter 0x1ff "$PID"
    snapstack --save saved.zst --filter 0x1ff "$PID"
    [[ $(grep -E '^Rss' "/proc/$PID/smaps_rollup") == "$before" ]]
    (($(stat -c '%b * %B' saved) < 4 * 1024 * 1024 && $(stat -c %s saved.zst) < 2 * 1024 * 1024))
    run -0 gdb -nx -batch -ex 'print private_mark' -ex 'print/d *untouched' marks saved
    contains "$output" '"MARKPRIVATE"'
    contains "$output" '2 = 0'
}

@test "a full disk leaves no file behind, and an older one as it was" {
    park_marks
    mkdir folder
    echo older >folder/saved
    limited() { ulimit -f 8 && snapstack "$@"; }
    run -2 limited --save folder/saved "$PID"
    contains "$output" "cannot save to folder/saved"
    [[ $(ls -A folder) == saved && $(<folder/saved) == older ]]
    run -2 snapstack --save /dev/full "$PID"
    contains "$output" "No space left"
    [[ -c /dev/full ]]
}

@test "a kill while saving leaves no file behind, and an older one as it was" {
    [[ -z ${SANITIZED-} ]] || skip "LeakSanitizer does not work under strace"
    mkdir folder
    echo older >folder/saved
    run strace -o /dev/null -e inject=fdatasync:signal=KILL \
        "$SNAPSTACK" --core "$CORES/x86_64.version-1.core.zst" --save folder/saved
    ((status == 137))
    [[ $(ls -A folder) == saved && $(<folder/saved) == older ]]
}

@test "saving through a symbolic link replaces the file, not the link" {
    echo older >real
    ln -s real link
    snapstack --core "$CORES/x86_64.version-1.core.zst" --save link
    [[ -L link && $(stat -c %a real) == 600 ]]
    report --core real
    shows_stacks parked
}

@test "a core is not saved over itself" {
    unpack x86_64.kernel.core.zst
    cp plain kept
    run ! snapstack --core plain --save ./plain
    contains "$output" "another name"
    cmp plain kept
}

@test "a name that promises another compression than zstd is refused" {
    run -64 snapstack --core "$CORES/x86_64.version-1.core.zst" --save saved.gz
    contains "$output" .zst
    [[ ! -e saved.gz ]]
}

@test "a snapshot lists every module with its build ID, also one that is on no stack and gone" {
    build chain.c
    OUT=library.so build shared_object.c -shared -fPIC
    park env LD_PRELOAD="$PWD/library.so" ./chain
    places() { snapstack --format eu-stack -l "$@" | grep -oE '^0x[^ ]+|^  \[.*| library.so$'; }
    places "$PID" >live
    grep -q library.so live
    snapstack --save saved "$PID"
    rm library.so
    places --core saved | diff live -
}

@test "memory that is unmapped during a save is known to be missing from the file" {
    build shrinking.c
    park ./shrinking
    read -r _ kept gone < <(grep '^blocks' "$OUTPUT")
    # The pipe holds the writer back before it has come to that memory.
    {
        result=0
        snapstack --save - --filter default "$PID" || result=$?
        echo "$result" >result
    } | {
        dd bs=1 count=1 status=none
        kill -USR1 "$PID"
        eventually grep -q '^unmapped' "$OUTPUT"
        cat
    } >saved
    [[ $(<result) == 1 ]]
    zstd -q saved
    for file in saved saved.zst; do
        run -1 snapstack --core "$file"
        contains "$output" "1.0 MiB of memory between $gone and"
        report --core "$file" --address "$gone"
        holds '.address.dumped == false'
        report --core "$file" --address "$kept"
        holds .address.dumped
    done
}

@test "an unfinished walk on a stack in the heap does not bring the rest of the heap along" {
    build heap_fiber.c
    park ./heap_fiber
    dump_core
    [[ $(marks_in "$CORE") == PRIVATE ]]
    run -1 snapstack --core "$CORE" -n 1 --save saved
    [[ -s saved && -z $(marks_in saved) ]]
}
