#!/usr/bin/env bats
# Names, lines and inlined calls, from wherever they are kept.
load helpers
load symbols

# look_at_chain FLAG...: builds chain.c, starts it and reports on it.
look_at_chain() {
    build chain.c "$@"
    park ./chain
    report "$PID"
}

@test "DWARF 2 to 5 from gcc and clang gives lines and inlined calls" {
    for COMPILER in gcc clang; do
        for version in 2 3 4 5; do
            look_at_chain "-gdwarf-$version"
            has_chain_source
        done
    done
}

@test "64-bit DWARF and link-time optimisation give lines and inlined calls" {
    look_at_chain -gdwarf64
    has_chain_source
    look_at_chain -flto
    has_chain_source
}

@test "C++ is demangled, and code that the linker dropped lends no lines" {
    source=$TESTS/programs/cart.cpp
    line() { grep -n "// in $1" "$source" | cut -d : -f 1; }
    for COMPILER in g++ clang++; do
        build cart.cpp -ffunction-sections -Wl,--gc-sections
        park ./cart
        report "$PID"
        contains "$(places)" "shop::Cart<int>::total(int) cart.cpp:$(line total)
shop::checkout(int) cart.cpp:$(line checkout)
main cart.cpp:$(line main)"
    done
}

@test "a function has one name with and without source, the public one of its aliases" {
    look_at_chain
    with_source=$(query '[.threads[0].frames[] | select(.inlined | not) | .function]')
    report --no-source "$PID"
    [[ $(query '[.threads[0].frames[].function]') == "$with_source" ]]
    has_whole_stack 'pause < park < inner < outer < main < .*__libc_start_main < _start'
    [[ -z $(places) ]]
}

@test "a function without a symbol does not get its neighbour's name" {
    build chain.c -g0
    objcopy --strip-symbol inner --strip-symbol park chain
    park ./chain
    report "$PID"
    has_whole_stack 'pause < \? < \? < outer < main'
}

@test "debug sections may be compressed with zlib, in GNU's older way, or with zstd" {
    for method in zlib zlib-gnu zstd; do
        build chain.c
        objcopy --compress-debug-sections="$method" chain || skip "objcopy lacks $method"
        park ./chain
        report "$PID"
        has_chain_source
    done
}

@test "a debug link leads beside the file, into .debug and into --debuginfo-path" {
    for id in sha1 none; do
        build chain.c -Wl,--build-id="$id"
        split_debug chain
        objcopy --add-gnu-debuglink=chain.debug chain
        park ./chain
        report "$PID"
        has_chain_source
        mkdir -p .debug elsewhere
        mv chain.debug .debug
        report "$PID"
        has_chain_source
        mv .debug/chain.debug elsewhere
        report --debuginfo-path nowhere:elsewhere "$PID" 2>said
        [[ $(<said) == "snapstack: cannot find the folder of debug files nowhere: No such file or directory" ]]
        has_chain_source
    done
}

@test "a debug file of another build is refused, by build ID or else by checksum" {
    for id in sha1 none; do
        build chain.c -Wl,--build-id="$id"
        split_debug chain
        objcopy --add-gnu-debuglink=chain.debug chain
        OUT=chain.debug build chain.c -DREBUILT -Wl,--build-id="$id"
        park ./chain
        report "$PID"
        lacks_chain_names
        contains "$(notes)" "chain.debug is damaged or of another build"
    done
}

@test "build-ID folders are searched in --debuginfo-path and in --sysroot" {
    build chain.c
    split_debug chain
    file_by_build_id chain.debug root/usr/lib/debug
    park ./chain
    report "$PID"
    lacks_chain_names
    report --debuginfo-path root/usr/lib/debug "$PID"
    has_chain_source
    report --sysroot root "$PID"
    has_chain_source
}

@test "MiniDebugInfo names the functions of a stripped program" {
    build chain.c -g0
    split_debug chain
    xz chain.debug
    objcopy --add-section .gnu_debugdata=chain.debug.xz chain
    park ./chain
    report "$PID"
    has_whole_stack 'park < inner < outer < main'
}

@test "a library without section headers keeps its exported names and its unwind tables" {
    build loader.c
    OUT=library.so build shared_object.c -shared -fPIC
    # Clears e_shoff, and then e_shnum and e_shstrndx.
    head -c 8 /dev/zero | dd of=library.so bs=1 seek=40 conv=notrunc status=none
    head -c 4 /dev/zero | dd of=library.so bs=1 seek=60 conv=notrunc status=none
    park ./loader keep ./library.so
    report "$PID"
    has_whole_stack 'enter_next < \? < exported_entry < enter_next < main'
    holds '.threads[0].frames[1:] | all(.method == "cfi")'
}

@test "a file from lld, and one with two code segments, are placed rightly" {
    look_at_chain -fuse-ld=lld
    has_chain_source
    look_at_chain -fuse-ld=lld -Wl,--section-start=.text=0x200000
    (($(readelf -lW chain | grep -c 'LOAD.* E ') > 1))
    has_chain_source
}

@test "split DWARF is found where it was compiled, and in --debuginfo-path" {
    for COMPILER in gcc clang; do
        for version in 4 5; do
            OUT=chain.o build chain.c -c -gsplit-dwarf "-gdwarf-$version"
            "$COMPILER" chain.o -o chain
            park ./chain
            report "$PID"
            has_chain_source
        done
    done
    mkdir elsewhere
    mv chain.dwo elsewhere
    report --debuginfo-path elsewhere "$PID"
    has_chain_source
}

@test "split DWARF is read from a package" {
    command -v dwp || skip "needs dwp"
    look_at_chain -gsplit-dwarf -gdwarf-4
    OUT=other.o build shared_object.c -c -gsplit-dwarf -gdwarf-4
    dwp -o chain.dwp other.dwo chain*.dwo
    rm ./*.dwo
    report "$PID"
    has_chain_source
}

@test "a .dwo file of another build is refused, and a FIFO in its place is not opened" {
    OUT=chain.o build chain.c -c -gsplit-dwarf
    gcc chain.o -o chain
    park ./chain
    OUT=chain.o build chain.c -c -gsplit-dwarf -DREBUILT
    report "$PID"
    has_whole_stack 'park < inner < outer < main'
    contains "$(notes)" "chain.dwo is missing or of another build"
    rm chain.dwo
    mkfifo chain.dwo chain.dwp
    report "$PID"
    has_whole_stack 'park < inner < outer < main'
}

@test "what dwz moved to a shared file is found, and a FIFO in its place is not opened" {
    command -v dwz || skip "needs dwz"
    for flags in '-r' '-M '"$PWD/shared.dwz" '-5 -r'; do
        build chain.c
        cp chain twin
        # shellcheck disable=SC2086
        dwz -m shared.dwz $flags chain twin
        park ./chain
        report "$PID"
        has_chain_source
        rm chain
    done
    rm shared.dwz
    mkfifo shared.dwz
    report "$PID"
    has_whole_stack 'inner < outer < main'
    contains "$(notes)" "the dwz file shared.dwz"
}

@test "a debug link to a FIFO or a device is not opened" {
    build chain.c
    split_debug chain
    objcopy --add-gnu-debuglink=chain.debug chain
    rm chain.debug
    mkfifo chain.debug
    mkdir .debug
    ln -s /dev/zero .debug/chain.debug
    park ./chain
    report "$PID"
    lacks_chain_names
}

@test "damaged DWARF is called so, and the names remain" {
    build chain.c
    head -c 300 /dev/zero | tr '\0' '\377' >rubbish
    objcopy --update-section .debug_abbrev=rubbish chain
    park ./chain
    report "$PID"
    has_whole_stack 'park < inner < outer < main'
    contains "$(notes)" "the DWARF in $PWD/chain is damaged"
}

# serve [FOLDER]: starts a debuginfod server, which logs to SERVER_LOG.
serve() {
    /sbin/ldconfig -p | grep -q libdebuginfod ||
        skip "needs libdebuginfod"
    build debug_server.c
    start ./debug_server "$@"
    SERVER_LOG=${OUTPUT:?}
    DEBUGINFOD_URLS=http://127.0.0.1:$(cut -d ' ' -f 2 "${OUTPUT:?}")
    export DEBUGINFOD_URLS DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
}

@test "debuginfod is asked only on request, for debug files and for executables" {
    build chain.c
    split_debug chain
    id=$(build_id chain)
    mkdir -p "served/$id"
    mv chain.debug "served/$id/debuginfo"
    cp chain "served/$id/executable"
    serve served
    park ./chain
    report "$PID"
    lacks_chain_names
    lacks "$(<"$SERVER_LOG")" "$id"
    report --debuginfod "$PID"
    has_chain_source
    take_core
    rm chain
    report --debuginfod --core "$CORE"
    has_chain_source
    contains "$(<"$SERVER_LOG")" "$id/executable"
}

@test "a silent debuginfod server is given up on, once" {
    serve
    build chain.c -s
    park ./chain
    report --debuginfod --timeout 500ms "$PID"
    has_whole_stack pause
    [[ $(notes | grep -c 'debuginfod ran out of time') == 1 ]]
}

@test "--debuginfod without a server says what to set" {
    build chain.c -s
    park ./chain
    report --debuginfod "$PID"
    contains "$(notes)" "set DEBUGINFOD_URLS"
}

@test "a terminal shows the progress of a download" {
    command -v script || skip "needs script"
    serve
    build chain.c -s
    park ./chain
    script -qec "$SNAPSTACK --debuginfod --timeout 500ms $PID" screen </dev/null || true
    grep -q 'debuginfod: .*: 0 B' screen
}

@test "unwind rules come from a compressed .debug_frame in the debug file" {
    build chain.c -fno-asynchronous-unwind-tables -fno-unwind-tables -gz
    split_debug chain
    file_by_build_id chain.debug debug
    park ./chain
    report --no-source --debuginfo-path debug "$PID"
    has_whole_stack 'park < inner < outer < main'
    holds '.threads[0].frames[1:] | all(.method == "cfi")'
}

@test "lines that are lost for lack of memory are owned up to" {
    [[ -z ${SANITIZED-} ]] || skip "the sanitizers need terabytes of address space"
    build chain.c
    objcopy --dump-section .debug_str=strings chain
    truncate --size 200M strings
    objcopy --update-section .debug_str=strings chain
    park ./chain
    limited() { ulimit -v 150000 && snapstack "$@"; }
    run -1 limited "$PID"
    contains "$output" "memory ran out for the tables of $PWD/chain"
    contains "$output" " outer"
    lacks "$output" damaged
}
