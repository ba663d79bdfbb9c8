#!/usr/bin/env bats
# Reading cores, in all the forms that they come in.
load helpers
load cores/cores

TINY=$CORES/tiny-x86_64
CHAIN='park < inlined_call < inner < outer < main'

# chain_core [FLAG...]
chain_core() {
    need_kernel_cores
    build chain.c "$@"
    park "$PWD/chain"
    dump_core
}

# reshape SHAPE CORE: leaves it in ./reshaped.
reshape() {
    build reshape_core.c
    ./reshape_core "$1" <"$2" >reshaped
}

scattered_core() {
    need_kernel_cores
    build scattered.c
    park ./scattered 32
    dump_core
}

# pc_bytes FUNCTION PREFIX: its frame's pc in the last report, as hex bytes from the lowest.
pc_bytes() {
    local -i pc i
    pc=$(query "[.threads[0].frames[] | select(.function == \"$1\")][0].pc")
    for ((i = 0; i < 64; i += 8)); do
        printf '%s%02x' "$2" $((pc >> i & 255))
    done
}

has_scattered_stacks() {
    holds '[.threads[].frames[] | select(.function == "sink")] | length == 100'
    has_stack 'sink < deep_fiber'
    (($(stacks | grep -c 'rest < handler < .* < signalled_fiber') == 6))
}

@test "cores of the kernel, gcore and qemu give their stacks, for three architectures" {
    for file in "$CORES"/*.{kernel,qemu}.core.*; do
        report --core "$file" -e "$(program_of "$file")"
        shows_stacks crashed
        holds '.crash.signal == "SIGSEGV" and .threads[0].frames[0].line == 82 and .threads[0].syscall == null'
    done
    report --core "$CORES/x86_64.gcore.core.lz4" -e "$TINY"
    shows_stacks parked
    holds '.crash == null'
}

@test "pointer authentication is stripped by the mask of NT_ARM_PAC_MASK where a core has one" {
    unpack aarch64.qemu.core.gz
    read -r start size < <(readelf -lW plain | awk '$1 == "NOTE" { print $2, $5 }')
    patch_bytes plain $((64 + 32)) "$(printf '\\x%02x' $((size + 36 & 255)) $((size + 36 >> 8)))"
    patch_bytes plain $((start + size)) '\x06\0\0\0\x10\0\0\0\x06\x04\0\0LINUX'
    patch_bytes plain $((start + size + 34)) '\x7f'
    report --core plain -e "$CORES/tiny-aarch64"
    shows_stacks crashed
    # A mask that takes a bit of every address with it shows that the note is what counts.
    patch_bytes plain $((start + size + 30)) '\x40'
    report --core plain -e "$CORES/tiny-aarch64"
    holds 'all(.threads[]; .end != "complete")'
}

@test "the kept cores hold no environment and no path but their own" {
    for file in "$CORES"/*.core.*; do
        unpack "${file##*/}"
        run ! grep -aqE '[A-Z]{3,}=/|/(home|root|tmp|work)/' plain "$(program_of "$file")"
    done
}

@test "each compression is told by content, from a file and from a pipe" {
    unpack x86_64.kernel.core.zst
    for tool in cat zstd lz4 xz gzip; do
        "$tool" <plain >packed.txt
        report --core packed.txt -e "$TINY"
        shows_stacks crashed
        report --core - -e "$TINY" <packed.txt
        shows_stacks crashed
        report --core <(cat packed.txt) -e "$TINY"
        shows_stacks crashed
    done
}

@test "compressed data may be in several frames, with padding between and after them" {
    unpack x86_64.kernel.core.zst
    for tool in zstd lz4 xz gzip; do
        { head -c 9999 plain | "$tool" && head -c 8 /dev/zero && tail -c +10000 plain | "$tool"; } >packed
        head -c 512 /dev/zero >>packed
        snapstack --core packed -e "$TINY" --format json >report.json
        shows_stacks crashed
    done
}

@test "a pipe may give its bytes one at a time" {
    report --core - -e "$TINY" < <(dd bs=1 status=none <"$CORES/x86_64.kernel.core.zst")
    shows_stacks crashed
}

@test "gcore's file, whose notes come last, is read through a pipe" {
    build chain.c
    park ./chain
    gcore -o by-gdb "$PID" >/dev/null
    report --core - < <(cat "by-gdb.$PID")
    has_whole_stack "$CHAIN"
    zstd -q "by-gdb.$PID"
    report --core "by-gdb.$PID.zst"
    has_whole_stack "$CHAIN"
}

@test "fibers and alternate stacks in a large heap are found in a compressed file and in a pipe" {
    scattered_core
    lz4 -q "$CORE" packed
    mkdir spill
    TMPDIR=$PWD/spill report --core packed
    has_scattered_stacks
    TMPDIR=$PWD/spill report --core - < <(cat "$CORE")
    has_scattered_stacks
    [[ -z $(ls -A spill) ]]
}

@test "without room to spill, a pipe gives what was foreseen and says what it lost, and a file is read again" {
    scattered_core
    TMPDIR=$PWD/absent run -1 snapstack --core - < <(cat "$CORE")
    contains "$output" "Set TMPDIR"
    contains "$output" "park"
    contains "$output" "handler"
    lz4 -q "$CORE" packed
    TMPDIR=$PWD/absent report --core packed
    has_scattered_stacks
}

@test "a compressed kernel core is read once, and nothing is written" {
    [[ -z ${SANITIZED-} ]] || skip "LeakSanitizer does not work under strace"
    need_kernel_cores
    build pool.c
    park ./pool 40 30
    dump_core
    zstd -q "$CORE" -o packed
    strace -o calls -y -e trace=read,openat "$SNAPSTACK" --core packed >/dev/null
    run ! grep -q O_TMPFILE calls
    (($(awk '/^read.*packed>/ { sum += $NF } END { print sum }' calls) == $(stat -c %s packed)))
}

@test "a core with more than 65,535 segments is read, also cut and through a pipe" {
    unpack x86_64.kernel.core.zst
    reshape many plain
    report --core reshaped -e "$TINY" --memory --no-group
    shows_stacks crashed
    holds '.memory.mappings | length > 70000'
    report --core - -e "$TINY" < <(head -c -64 reshaped)
    shows_stacks crashed
}

@test "segments need not be in the order of their addresses" {
    unpack x86_64.kernel.core.zst
    reshape reversed plain
    report --core - -e "$TINY" < <(cat reshaped)
    shows_stacks crashed
}

@test "of a sparse core of 100 GB, only the pages that the walk needs are read" {
    [[ -z ${SANITIZED-} ]] || skip "LeakSanitizer does not work under strace"
    unpack x86_64.kernel.core.zst
    reshape sparse plain
    strace -o calls -y -e trace=read,pread64 "$SNAPSTACK" --core reshaped -e "$TINY" --format json >report.json
    shows_stacks crashed
    (($(awk '/reshaped>/ { sum += $NF } END { print sum }' calls) < 256 * 1024))
    snapstack --core reshaped -e "$TINY" --filter 0x33 --save small.zst
    (($(stat -c %s small.zst) < 64 * 1024))
}

@test "without a list of files, the program and its libraries are found by the link map" {
    for flags in -pie -no-pie -fuse-ld=lld -static -static-pie; do
        chain_core "$flags"
        reshape unlisted "$CORE"
        report --core reshaped
        has_whole_stack "$CHAIN"
        holds "any(.threads[0].frames[]; .module == \"$PWD/chain\")"
    done
}

@test "a program that was started by a relative path is found without a list of files" {
    need_kernel_cores
    build chain.c
    park ./chain
    dump_core
    reshape unlisted "$CORE"
    mkdir elsewhere
    cd elsewhere
    report --core ../reshaped
    has_whole_stack "$CHAIN"
}

@test "the core of a script is that of its interpreter" {
    need_kernel_cores
    build chain.c
    cp chain "$BATS_RUN_TMPDIR/i"
    printf '#!%s\n' "$BATS_RUN_TMPDIR/i" >script
    chmod +x script
    park ./script
    dump_core
    reshape unlisted "$CORE"
    for file in "$CORE" reshaped; do
        report --core "$file"
        has_whole_stack "$CHAIN"
    done
}

@test "a command line is given in full, though the core's note cuts it" {
    need_kernel_cores
    build chain.c
    park ./chain {1..60} '' last
    dump_core
    report --core "$CORE"
    [[ $(query .command) == "./chain $(echo {1..60})  last" ]]
}

@test "a cut core gives the stacks that it has, and says how much is missing" {
    chain_core
    stack_offset=$(readelf -lW "$CORE" | awk '$1 == "LOAD" && $7 == "RW" { offset = $2 } END { print offset }')
    head -c "$((stack_offset))" "$CORE" >cut.core
    run -1 snapstack --core cut.core
    contains "$output" "truncated: the last $((($(stat -c %s "$CORE") - stack_offset) / 1024)) KiB"
    report --core cut.core
    holds '.threads[0] | (.frames | length == 1) and (.end | test("truncated"))'
}

@test "a core that is cut before its registers says so" {
    unpack x86_64.gcore.core.lz4
    run -2 snapstack --core - < <(head -c 20000 plain)
    contains "$output" "truncated"
    run -2 snapstack --core - < <(head -c 100 plain)
    contains "$output" "truncated"
}

@test "cut and damaged compressed data are named as the cause" {
    unpack x86_64.kernel.core.zst
    gzip <plain >packed
    run -1 snapstack --core - -e "$TINY" < <(head -c -200 packed)
    contains "$output" "gzip data breaks off"
    run -2 snapstack --core - < <(head -c 30 packed)
    contains "$output" "gzip data breaks off"
    patch_bytes packed $(($(stat -c %s packed) - 8)) 'oops'
    run -1 snapstack --core packed -e "$TINY"
    contains "$output" "fails a check"
    { head -c -999 plain | zstd && tail -c 999 plain | zstd; } >packed
    patch_bytes packed $(($(stat -c %s packed) - 4)) 'oops'
    run -1 snapstack --core packed -e "$TINY"
    contains "$output" "zstd data fails a check"
}

@test "a decompression window past the limit is refused" {
    unpack x86_64.kernel.core.zst
    zstd <plain >packed
    patch_bytes packed 4 '\x00\xa8'
    run -2 snapstack --core packed
    contains "$output" "window above the limit of 1.0 GiB"
}

@test "a stack that coredump_filter left out is not read as zeros" {
    need_kernel_cores
    build chain.c
    park ./chain
    echo 0x10 >"/proc/$PID/coredump_filter"
    dump_core
    report --core "$CORE"
    holds '.threads[0] | (.frames | length == 1) and (.end | test("coredump_filter"))'
}

@test "another build is refused even with -e, and the message names the build ID that is needed" {
    chain_core
    needed=$(readelf -n chain | awk '/Build ID/ { print $3 }')
    mkdir root
    report --core "$CORE"
    query '[.threads[0].frames[].module] | unique[]' | xargs cp --parents -t root
    build chain.c -DREBUILT
    run snapstack --core "$CORE" -e chain
    contains "$output" "$needed"
    lacks "$output" rebuilt_
    report --core "$CORE" --sysroot root
    has_whole_stack "$CHAIN"
}

@test "a core of another architecture is refused by name" {
    unpack x86_64.kernel.core.zst
    patch_bytes plain 18 '\xf3'
    run -2 snapstack --core plain
    contains "$output" "RISC-V"
    patch_bytes plain 5 '\x02'
    patch_bytes plain 16 '\x00\x04\x00\x16'
    run -2 snapstack --core plain
    contains "$output" "s390"
}

@test "what is not a core is named for what it is" {
    : >empty
    echo 'ProblemType: Crash' >apport
    echo text | gzip >text.gz
    unpack x86_64.kernel.core.zst
    tar -czf archive plain
    gzip <"$CORES/x86_64.kernel.core.zst" >twice
    { echo Welcome && cat plain; } >greeted
    local -A wanted=([archive]='tar archive' [twice]='compressed twice' [greeted]='tail -c +9'
        [empty]='is empty' [apport]=apport-unpack [text.gz]='not a core' [.]=folder
        [/dev/null]=device ["$TINY"]='program or library' [absent]='No such file')
    for path in "${!wanted[@]}"; do
        run -2 snapstack --core "$path"
        contains "$output" "${wanted[$path]}"
        ((${#lines[@]} == 1))
    done
}

@test "libunwind agrees on each kept core of this machine's architecture, and refuses the others" {
    for file in "$CORES"/*.core.*; do
        if [[ $file == */"$(uname -m)".* ]]; then
            run -0 snapstack --verify --core "$file" -e "$(program_of "$file")"
            [[ $output =~ libunwind\ agrees\ on\ ([0-9]+) ]]
            ((BASH_REMATCH[1] >= 6))
        else
            run -2 snapstack --verify --core "$file"
            contains "$output" "libunwind reads only"
        fi
    done
}

@test "libunwind walks a saved snapshot, through libraries and a signal's frame" {
    build scattered.c
    park ./scattered 16
    snapstack --save saved "$PID" || (($? == 1))
    report --unwinder libunwind --core saved
    has_whole_stack 'park < main < .*_start'
    has_scattered_stacks
    holds 'all(.threads[].frames[]; .method == "libunwind")'
    run snapstack --verify --core saved
    contains "$output" "libunwind agrees on"
}

@test "where the unwinders differ, both frames are shown and the status is 1" {
    build chain.c -no-pie
    park ./chain
    snapstack --save saved "$PID"
    # The saved frames stay as they were, and libunwind gets a stack in which outer returns to inner.
    report --core saved
    offset=$(od -An -v -tx1 saved | tr -d '\n' | grep -ob "$(pc_bytes main ' ')" | tail -n 1 | cut -d : -f 1)
    patch_bytes saved $((offset / 3)) "$(pc_bytes outer '\x')"
    run -1 snapstack --verify --core saved
    [[ $output =~ disagree\ on\ thread\ $PID.*in\ main,.*in\ outer ]]
}

@test "libunwind is not linked in, where it could replace the unwinder of C++ exceptions" {
    run -0 readelf -dW --dyn-syms "$SNAPSTACK"
    lacks "$output" libunwind
}
