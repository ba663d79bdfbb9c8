#!/usr/bin/env bats
# Finding the very file behind an address, or saying that it cannot be had.
load helpers
load symbols

THROUGH_LIBRARY='park < enter_next < hidden_step < exported_entry < enter_next < main'

build_loader() {
    build loader.c
    OUT=library.so build shared_object.c -shared -fPIC "$@"
}

@test "root names a deleted library and one in a memfd from the mapped file" {
    need_root
    build_loader
    for mode in memfd delete; do
        park ./loader "$mode" ./library.so
        [[ -r $(echo /proc/"$PID"/map_files/* | cut -d ' ' -f 1) ]] || skip "needs the right to open map_files"
        report "$PID"
        has_whole_stack "$THROUGH_LIBRARY"
    done
}

@test "without that right, a replaced library is read from memory and never from the new file" {
    for style in gnu sysv; do
        build_loader -Wl,--hash-style="$style"
        id=$(build_id library.so)
        park ./loader delete ./library.so
        OUT=library.so build shared_object.c -shared -fPIC -DREBUILT
        report_without_map_files "$PID"
        has_whole_stack 'enter_next < \? < exported_entry < enter_next < main'
        holds '.threads[0].frames[1:] | all(.method == "cfi")'
        contains "$(notes)" "with build ID $id"
    done
}

@test "a replaced library without a build ID is not taken for the old one" {
    build_loader -Wl,--build-id=none
    park ./loader delete ./library.so
    OUT=library.so build shared_object.c -shared -fPIC -DREBUILT -Wl,--build-id=none
    report_without_map_files "$PID"
    has_whole_stack 'enter_next < \? < exported_entry'
}

@test "a library read from memory gets its names from a debug file" {
    build_loader
    split_debug library.so
    file_by_build_id library.so.debug debug
    park ./loader delete ./library.so
    report_without_map_files --debuginfo-path debug "$PID"
    has_whole_stack "$THROUGH_LIBRARY"
}

@test "a FIFO or a device at a mapped path is not opened" {
    build_loader
    park ./loader keep ./library.so
    take_core
    rm library.so
    for command in 'mkfifo' 'ln -s /dev/zero'; do
        $command library.so
        report_without_map_files "$PID"
        has_whole_stack 'exported_entry < enter_next < main'
        report --core "$CORE"
        contains "$(notes)" "library.so is no longer an ELF file"
        rm library.so
    done
}

@test "a program started through ld.so has its names" {
    build chain.c
    park "$(readelf -l chain | sed -n 's/.*interpreter: \(.*\)]/\1/p')" ./chain
    report "$PID"
    has_chain_source
    take_core
    mv chain moved
    report --core "$CORE" -e moved
    has_chain_source
    lacks "$(notes)" "was not used"
}

@test "code that was moved onto anonymous pages keeps its names" {
    for flag in -Wl,-z,separate-code -Wl,-z,noseparate-code; do
        build moved_code.c "$flag"
        park ./moved_code
        report "$PID"
        has_whole_stack 'park < on_moved_pages < main'
        take_core
        report --core "$CORE"
        has_whole_stack 'park < on_moved_pages < main'
        park ./moved_code all
        report "$PID"
        has_whole_stack 'park < on_moved_pages < main'
    done
}

@test "a library that is also mapped as data, 60,000 times, is placed rightly" {
    (($(</proc/sys/vm/max_map_count) > 61000)) || skip "vm.max_map_count is too low"
    build_loader
    park ./loader crowd ./library.so
    report "$PID"
    has_whole_stack "$THROUGH_LIBRARY"
}

@test "a thousand libraries on one stack need few descriptors" {
    build_loader
    mkdir copies
    for first in {0..9}; do
        tee copies/"$first"{00..99}.so <library.so >/dev/null
    done
    park ./loader keep copies/*.so
    (ulimit -n 24 && report "$PID")
    holds '[.threads[0].frames[] | select(.function == "hidden_step" and .line) | .module] | unique | length == 1000'
}

@test "processes share their files, each of which is opened once" {
    [[ -z ${SANITIZED-} ]] || skip "the leak checker cannot run under strace"
    build chain.c
    split_debug chain
    objcopy --add-gnu-debuglink=chain.debug chain
    for _ in 1 2 3 4; do
        park ./chain
    done
    strace -f -o calls -e trace=open,openat,openat2 "$SNAPSTACK" --format json "${STARTED[@]}" >report.json
    [[ $(jq '[.processes[].threads[0].frames[] | select(.function == "inlined_call")] | length' report.json) == 4 ]]
    [[ $(grep -c '/chain.debug"' calls) == 1 ]]
}

@test "a core refuses another build even from -e, and names the build ID that it needs" {
    build chain.c
    id=$(build_id chain)
    park ./chain
    take_core
    mv chain original
    build chain.c -DREBUILT
    report --core "$CORE"
    lacks_chain_names
    contains "$(notes)" "chain is now another build"
    report --core "$CORE" -e chain
    lacks_chain_names
    contains "$(notes)" "chain, given with -e, was not used: the program that ran has build ID $id"
    report --core "$CORE" -e original
    has_chain_source
}

@test "without a build ID, a core knows its program by the first page" {
    build chain.c -Wl,--build-id=none
    park ./chain
    take_core
    report --core "$CORE"
    has_chain_source
    lacks "$(notes)" unverified
    rm chain
    build chain.c -DREBUILT -Wl,--build-id=none
    report --core "$CORE"
    lacks_chain_names
}

@test "without a build ID, a file that is newer than the core is refused, or unverified if it was given" {
    build chain.c -Wl,--build-id=none
    park ./chain
    take_core
    touch -d '1 hour ago' "$CORE"
    report --core "$CORE"
    lacks_chain_names
    contains "$(notes)" "has been rebuilt or replaced"
    report --core "$CORE" -e chain
    has_chain_source
    contains "$(notes)" unverified
}

@test "listing the modules brings no page of the vDSO into the process" {
    build chain.c
    park ./chain
    before=$(grep -A 4 -F '[vdso]' "/proc/$PID/smaps")
    run -0 snapstack --format eu-stack -l "$PID"
    contains "$output" vdso
    [[ $(grep -A 4 -F '[vdso]' "/proc/$PID/smaps") == "$before" ]]
}

@test "without first pages, a file that fits is used and called unverified, and another is not" {
    build chain.c
    park ./chain
    take_core 0x3
    report --core "$CORE"
    has_chain_source
    contains "$(notes)" "$PWD/chain is unverified"
    rm chain
    OUT=chain build pool.c
    report --core "$CORE"
    lacks_chain_names
}

@test "--sysroot serves a core's files, and its symlinks lead nowhere else" {
    build chain.c
    park ./chain
    take_core
    mkdir -p "root$PWD" root/store outside
    mv chain root/store
    ln -s /store/chain "root$PWD/chain"
    while read -r library; do
        cp --parents "$(realpath "$library")" root
    done < <(ldd root/store/chain | grep -o '/[^ ]*')
    report --core "$CORE" --sysroot root
    has_chain_source
    mv root/store/chain outside
    for target in "$PWD/outside/chain" "$(realpath --relative-to "root$PWD" outside/chain)"; do
        ln -sf "$target" "root$PWD/chain"
        report --core "$CORE" --sysroot root
        lacks_chain_names
    done
}

@test "an object announced through GDB's JIT interface gives names, lines and unwind rules" {
    build object_jit.c
    OUT=object.o build shared_object.c -c -fPIC
    park ./object_jit object.o
    take_core
    for input in "$PID" "--core=$CORE"; do
        report "$input"
        has_whole_stack 'park < hidden_step < exported_entry < main'
        contains "$(places)" $'hidden_step shared_object.c:12\nexported_entry shared_object.c:18'
        holds '.threads[0].frames | .[2].module == "[jit]" and (.[1:] | all(.method == "cfi"))'
    done
}

@test "generated frames without a name stay in the stack, with one hint" {
    build object_jit.c
    OUT=object.o build shared_object.c -c -fPIC
    park ./object_jit object.o quietly
    report "$PID"
    holds '.threads[0].frames[2] | .module == "[jit]" and .function == null'
    [[ $(notes | grep -c 'perf-basic-prof') == 1 ]]
}

@test "a piece of code that is mapped again has its names, and lends none to its neighbours" {
    build code_piece.c
    park ./code_piece
    read -r piece neighbour <"${OUTPUT:?}"
    contains "$(snapstack --address "$piece" "$PID")" copied
    lacks "$(snapstack --address "$neighbour" "$PID")" copied
}

@test "cut and damaged executables and debug files end in a report, within a time and memory cap" {
    build chain.c -gz
    split_debug chain
    objcopy --add-gnu-debuglink=chain.debug chain
    park ./chain
    take_core
    end_targets
    RANDOM=1
    for file in chain chain.debug; do
        cp "$file" sound
        size=$(stat -c %s sound)
        for round in {1..20}; do
            cp sound "$file"
            if ((round % 4 == 0)); then
                truncate -s $((RANDOM % size)) "$file"
            fi
            # Headers are at both ends.
            for place in $((RANDOM % 800)) $((RANDOM % size)) $((size - RANDOM % 2000)); do
                printf '\377\377\177' | dd of="$file" bs=1 seek="$place" conv=notrunc status=none
            done
            ([[ -n ${SANITIZED-} ]] || ulimit -v 500000 -t 20 && report --no-group --core "$CORE")
            grep -q '"pause"' report.json
        done
        cp sound "$file"
    done
    truncate -s 5000 chain
    report --core "$CORE"
    contains "$(notes)" "chain is cut short or damaged"
}

@test "an announced object's unwind rules may count from the start of its code" {
    [[ $(uname -m) == x86_64 ]] || skip "the object is for x86-64"
    build object_jit.c
    OUT=object.o build text_relative.s -c
    park ./object_jit object.o
    report "$PID"
    has_whole_stack 'park < exported_entry < main'
    holds '.threads[0].frames[3].method == "cfi"'
}
