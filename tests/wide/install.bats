#!/usr/bin/env bats
# Each way to install, tried away from the checkout.

load ../helpers

BUILT=${SNAPSTACK%/*}

project_make() {
    make -s -C "$TESTS/.." BUILD="$BUILT" "$@"
}

finds_the_stack() {
    build chain.c
    park ./chain
    contains "$("$@" "$PID")" inlined_call
}

@test "the tarball builds with clang, installs, runs without its source, and uninstalls" {
    project_make dist
    tar xf "$BUILT"/snapstack-*[0-9].tar.gz
    mv snapstack-* source
    make -s -C source -j"$(nproc)" CC=clang CFLAGS='-O1 -Werror' install PREFIX="$PWD/prefix"
    mv source away
    finds_the_stack prefix/bin/snapstack
    make -s -C away uninstall PREFIX="$PWD/prefix"
    [[ -z $(find prefix ! -type d) ]]
}

@test "the watchdog example builds against the installed library, and prints a stuck child's stack" {
    project_make install DESTDIR="$PWD/stage" PREFIX=/opt/tools
    local flags
    read -ra flags < <(PKG_CONFIG_SYSROOT_DIR=$PWD/stage PKG_CONFIG_PATH=stage/opt/tools/lib/pkgconfig \
        pkg-config --cflags --libs snapstack)
    gcc -Wall -Wextra -Werror "$TESTS/../docs/watchdog.c" "${flags[@]}" -o watchdog
    g++ -Wall -Wextra -Werror -fsyntax-only -x c++ stage/opt/tools/include/snapstack.h
    contains "$(readelf -d watchdog)" '[libsnapstack.so.0]'
    build chain.c
    export LD_LIBRARY_PATH=$PWD/stage/opt/tools/lib
    run -1 ./watchdog 2 ./chain
    contains "$output" inlined_call
    run -7 ./watchdog 60 sh -c 'exit 7'
}

@test "the library calls nothing that prints, exits or installs a signal handler" {
    nm -D --undefined-only "$BUILT/libsnapstack.so.0" >imports
    run -1 grep -E ' (_?exit|(__)?v?printf(_chk)?|puts|perror|stdout|sigaction|signal|wait|system)(@|$)' imports
}

@test "separate handles work in separate threads, under ThreadSanitizer" {
    local flags=(-O1 -g -fsanitize=thread)
    project_make -j"$(nproc)" BUILD="$BUILT/tsan" CC=clang CFLAGS="${flags[*]}" HARDENING= "$BUILT/tsan/libsnapstack.so.0"
    COMPILER=clang build two_handles.c "${flags[@]}" -I"$TESTS/../include" "$BUILT/tsan/libsnapstack.so.0" \
        -Wl,-rpath,"$BUILT/tsan"
    build pool.c
    park ./pool 8 5
    dump_core
    # So many threads bring in the library's own workers.
    park ./pool 300 5
    # This sanitizer cannot work with every address that a recent kernel may choose.
    setarch -R ./two_handles "$PID" "$CORE"
}

@test "the bundle runs in a root that holds nothing else" {
    need_root
    project_make bundle
    mkdir -p root/proc
    tar -C root --strip-components=1 -xf "$BUILT"/snapstack-*-bundle.tar.gz
    finds_the_stack unshare --mount-proc=root/proc chroot root /snapstack
    [[ -s root/licenses/libdw1/copyright ]]
    grep -q 'source elfutils=' root/licenses/SOURCES
}

@test "the Debian packages pass lintian, and the command in them runs" {
    project_make deb >build.log 2>&1 || { tail -n 30 build.log && false; }
    lintian --fail-on error,warning "$BUILT"/deb/*.changes
    dpkg-deb -x "$BUILT"/deb/snapstack_*.deb root
    finds_the_stack root/usr/bin/snapstack
}

@test "zsh can load its completion" {
    zsh -n "$TESTS/../packaging/completions/snapstack.zsh"
}
