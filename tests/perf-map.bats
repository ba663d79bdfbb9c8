#!/usr/bin/env bats
# Which perf maps are believed.
# shellcheck disable=SC2153 # the helpers set OUTPUT and CORE
load helpers

setup_file() {
    OUT=$BATS_FILE_TMPDIR/generator build generator.c
}

# generate [WRAPPER...]: sets CODE to the address of the generated code, and MAP to the path of its map.
generate() {
    park "$@" "$BATS_FILE_TMPDIR/generator"
    CODE=$(awk '$1 == "code" { print $2 }' "$OUTPUT")
    MAP=/tmp/perf-$PID.map
}

# is_named JQ_STRING: the generated frame has this name, or null.
is_named() {
    holds "first(.threads[0].frames[] | select(.module | startswith(\"[\"))).function == $1"
}

@test "the last whole line of a map with CRLF names the frame" {
    generate
    printf '%s 20 old\r\n0x%s 0x20 new (x, y)\r\n%s 20 ha' "$CODE" "$CODE" "$CODE" >"$MAP"
    report "$PID"
    is_named '"new (x, y)"'
}

@test "a map whose lines end in CR alone is called that" {
    generate
    printf '1000 20 other\r%s 20 lost\r' "$CODE" >"$MAP"
    run snapstack "$PID"
    contains "$output" "$MAP has lines that end in CR alone"
}

@test "a map from before the process started is not believed" {
    generate
    echo "$CODE 20 stale" >"$MAP"
    touch -d '1 hour ago' "$MAP"
    run snapstack "$PID"
    contains "$output" "$MAP is stale"
    report "$PID"
    is_named null
}

@test "another user's map is not believed" {
    need_root
    generate
    echo "$CODE 20 foreign" >"$MAP"
    chown nobody "$MAP"
    run snapstack "$PID"
    contains "$output" "$MAP belongs to another user"
    lacks "$output" foreign
}

@test "a FIFO in place of the map is not opened" {
    generate
    mkfifo "$MAP"
    run snapstack "$PID"
    contains "$output" "$MAP was not read: it is not a regular file"
}

@test "without a map the report says once how to get names" {
    generate
    run snapstack "$PID"
    [[ $(grep -c 'Compiler.perfmap' <<<"$output") == 1 ]]
}

@test "a container's map is found under its own pid and /tmp" {
    need_root
    unshare --pid --fork --mount true || skip "needs namespaces"
    # shellcheck disable=SC2016 # for the inner shell
    generate unshare --pid --kill-child --mount sh -c 'exec 3<"$0"; mount -t tmpfs none /tmp && exec /proc/self/fd/3'
    local inside
    inside=$(pgrep -P "$PID")
    echo "$CODE 20 contained" >"/proc/$inside/root/tmp/perf-1.map"
    report "$inside"
    is_named '"contained"'
}

@test "a core is named from the map that its process left, also under --sysroot" {
    generate
    echo "$CODE 20 left behind" >"$MAP"
    mkdir -p root/tmp
    awk '$6 ~ /^\// { print $6 }' "/proc/$PID/maps" | sort -u | xargs cp --parents -t root
    dump_core
    report --core "$CORE"
    is_named '"left behind"'
    mv "$MAP" root/tmp
    report --core "$CORE" --sysroot root
    is_named '"left behind"'
}
