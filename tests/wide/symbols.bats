#!/usr/bin/env bats
# Names in containers, in other languages and in real programs.
load ../helpers
load ../symbols

need() {
    command -v "$1" >/dev/null || skip "needs $1"
}

need_mount_namespace() {
    need_root
    unshare --mount true || skip "needs mount namespaces"
}

# A stripped static chain in ./root, with its debug file in that root's build-ID folder.
make_root() {
    mkdir root
    OUT=root/chain build chain.c -static
    split_debug root/chain
    file_by_build_id root/chain.debug root/usr/lib/debug
}

@test "after chroot, files and debug files come from the new root" {
    need_root
    make_root
    park chroot root /chain
    report_without_map_files "$PID"
    has_chain_source
}

@test "in a container, files and debug files come from the container" {
    need_mount_namespace
    make_root
    mkdir root/old
    park unshare --mount sh -c 'mount --bind root root && cd root && pivot_root . old && exec /chain'
    report_without_map_files "$PID"
    has_chain_source
}

@test "a symlink in the target's root does not lead to a debug file or a .dwo file in ours" {
    need_root
    mkdir -p "root$PWD" outside
    OUT=chain.o build chain.c -c -gsplit-dwarf
    gcc -static chain.o -o root/chain
    mv chain.dwo outside
    ln -s "$PWD/outside/chain.dwo" "root$PWD/chain.dwo"
    ln -s ../outside/chain.dwo root/chain.dwo
    park chroot root /chain
    report "$PID"
    has_whole_stack 'park < inner < outer < main'
    end_targets
    split_debug root/chain
    objcopy --add-gnu-debuglink=root/chain.debug root/chain
    mv root/chain.debug outside
    ln -s ../outside/chain.debug root/chain.debug
    park chroot root /chain
    report "$PID"
    lacks_chain_names
}

@test "files from mold and gold are placed rightly" {
    for linker in gold mold; do
        need "ld.$linker"
        build chain.c -fuse-ld="$linker" -ffunction-sections -Wl,--gc-sections
        park ./chain
        report "$PID"
        has_chain_source
    done
}

@test "a package of DWARF 5 is read" {
    need llvm-dwp
    COMPILER=clang OUT=chain.o build chain.c -c -gsplit-dwarf -gdwarf-5 -ffunction-sections
    COMPILER=clang OUT=other.o build shared_object.c -c -gsplit-dwarf -gdwarf-5 -ffunction-sections
    clang other.o chain.o -o chain
    llvm-dwp -o chain.dwp other.dwo chain.dwo
    rm ./*.dwo
    park ./chain
    report "$PID"
    has_chain_source
}

@test "Go has its inlined calls and lines when stripped, position-independent or only in memory" {
    need go
    cp "$TESTS/programs/inlining.go" .
    for flags in '-ldflags=' '-ldflags=-s' '-buildmode=pie -ldflags=-s' '-buildmode=pie -ldflags=-linkmode=external'; do
        # shellcheck disable=SC2086
        go build $flags inlining.go
        park ./inlining
        report "$PID"
        contains "$(places)" $'main.inlined inlining.go:17\nmain.kept inlining.go:22\nmain.main inlining.go:26'
    done
    go build -buildmode=c-shared -o inlining.so inlining.go
    build loader.c
    spawn ./loader delete ./inlining.so
    eventually grep -q ready "${OUTPUT:?}"
    eventually is_asleep
    report_without_map_files "$PID"
    contains "$(places)" $'main.inlined inlining.go:17\nmain.kept inlining.go:22'
}

@test "code from LLVM's JIT has names and lines" {
    need lli
    COMPILER=clang OUT=chain.ll build chain.c -S -emit-llvm -fPIC
    park lli --jit-kind=mcjit chain.ll
    report "$PID"
    has_chain_source
}

# agrees_with_gdb: the frames of PID, inlined ones too, have the addresses that gdb gives, and a name wherever
# gdb has one. Left out are the frames that gdb infers for tail calls, which are not on the stack.
agrees_with_gdb() {
    report "$PID"
    holds '.threads | all(.end == "complete")'
    cat >frames.gdb <<'EOF'
set backtrace past-main
python
for thread in sorted(gdb.selected_inferior().threads(), key=lambda thread: thread.ptid):
    thread.switch()
    frame = gdb.newest_frame()
    while frame:
        if frame.type() != gdb.TAILCALL_FRAME:
            print("frame", thread.ptid[1], hex(frame.pc()), "named" if frame.name() else "unnamed")
        frame = frame.older()
end
EOF
    gdb -nx -batch -iex 'set auto-load off' -p "$PID" -x frames.gdb 2>/dev/null | grep '^frame ' | sort -s -k 2,2 >theirs
    # shellcheck disable=SC2016
    query '.threads[] | .tid as $tid | .frames[] | "frame \($tid) \(.pc) \(if .function then "" else "un" end)named"' |
        sort -s -k 2,2 >ours
    (($(wc -l <theirs) > 3))
    diff theirs ours
}

@test "the frames of redis-server agree with gdb's" {
    need redis-server
    spawn redis-server --port 0 --unixsocket socket --save '' --hz 1
    eventually grep -q 'eady to accept' "${OUTPUT:?}"
    eventually is_asleep
    kill -STOP "$PID"
    agrees_with_gdb
}

@test "the frames of python3 agree with gdb's" {
    need python3
    park python3 -c 'import threading, time
threading.Thread(target=time.sleep, args=[600]).start()
print("ready", flush=True)
threading.Event().wait()'
    agrees_with_gdb
}

@test "the frames of clangd agree with gdb's" {
    need clangd
    mkfifo requests
    spawn sh -c 'exec clangd <>requests'
    eventually grep -q 'Starting LSP' "${OUTPUT:?}"
    eventually is_asleep
    agrees_with_gdb
}

@test "a core from qemu-user, without names or first pages, takes a fitting -e as unverified and no other" {
    need qemu-aarch64
    need aarch64-linux-gnu-gcc
    COMPILER=aarch64-linux-gnu-gcc build chain.c -static
    COMPILER=aarch64-linux-gnu-gcc build pool.c -static
    park qemu-aarch64 ./chain
    echo 0 >/proc/"$PID"/coredump_filter
    kill -ABRT "$PID"
    wait "$PID" || true
    mv chain moved
    report --core qemu_*.core -e moved
    has_chain_source
    contains "$(notes)" "moved is unverified"
    report --core qemu_*.core -e pool
    holds '.threads[0].frames | all(.function == null)'
    contains "$(notes)" "pool, given with -e, was not used"
}
