#!/usr/bin/env bats
# Several processes in one report, and the closer looks: --watch, --kernel and --registers.
# shellcheck disable=SC2030,SC2031
load helpers
load diagnosis

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    build chain.c
    build pool.c
    export CHAIN=$PWD/chain POOL=$PWD/pool
}

# park_workers COUNT: sets WORKERS.
park_workers() {
    WORKERS=()
    while ((${#WORKERS[@]} < $1)); do
        park "$CHAIN"
        WORKERS+=("$PID")
    done
}

@test "equal stacks merge across processes, and the odd one stands out" {
    park_workers 5
    park "$POOL" 0 1
    run -0 snapstack "${WORKERS[@]}" "$PID"
    equals "$(grep -c ' inlined_call' <<<"$output") $(grep -c ' main ' <<<"$output")" '1 2'
    contains "$output" '5 threads'
    contains "$output" "thread $PID"
}

@test "cores merge too, and snapshots with live processes" {
    park_workers 2
    snapstack --save saved.zst "${WORKERS[0]}"
    run -0 snapstack --core saved.zst "${WORKERS[1]}"
    equals "$(grep -c ' outer ' <<<"$output")" 1
    cores=()
    for PID in "${WORKERS[@]}"; do
        dump_core
        cores+=(--core "$CORE")
    done
    run -0 snapstack "${cores[@]}"
    equals "$(grep -c ' outer ' <<<"$output")" 1
}

@test "processes share their files, each of which is parsed once" {
    [[ -z ${SANITIZED-} ]] || skip "LeakSanitizer does not run under strace"
    park_workers 8
    bytes_read() {
        strace -f -y -e trace=read,pread64 -o calls "$SNAPSTACK" "$@" >/dev/null
        awk '!/<\/proc\// && $NF ~ /^[0-9]+$/ { sum += $NF } END { print sum }' calls
    }
    (($(bytes_read "${WORKERS[@]}") < 2 * $(bytes_read "$PID")))
}

@test "an unreadable input is named, and does not spoil the rest" {
    park_workers 2
    echo 'not a core' >letter
    run -1 --separate-stderr snapstack --format json "${WORKERS[0]}" --core letter --core absent "${WORKERS[1]}"
    equals "$(jq -c '[.processes[].pid]' <<<"$output")" "[${WORKERS[0]},${WORKERS[1]}]"
    # shellcheck disable=SC2154
    contains "${stderr_lines[0]}" letter
    contains "${stderr_lines[1]}" absent
}

@test "among several processes a deadlock names its own" {
    park_workers 1
    build locks.c
    park ./locks pair
    contains "$(snapstack "${WORKERS[0]}" "$PID")" "Deadlock in process $PID: 2 threads"
}

@test "--watch marks threads as unmoved or busy, with the hottest first" {
    start "$POOL" 4 1 1
    eventually grep -q "^State:.S" "/proc/$PID/task/$(tid_of reader)/status"
    report --watch 200ms "$PID"
    holds '.threads[] | select(.name == "busy") | .motion == "busy" and .cpu_share > 0 and .cpu_share < 1.1'
    holds '.threads[] | select(.name == "reader") | .motion == "unmoved" and .cpu_share == 0'
    run -0 snapstack --watch 200ms "$PID"
    contains "$(grep -m 1 -E ' on_[a-z]+ ' <<<"$output")" on_cpu
    contains "$output" unmoved
    contains "$output" '% '
}

@test "a report gives the time, host and command line, and each thread's CPU time" {
    park "$POOL" 1 1
    report "$PID"
    holds ".host == \"$(uname -n)\" and .command == \"$POOL 1 1\" and (.time | test(\"^2[0-9]{3}-\"))"
    equals "$(query '.threads[0].cpu_time_us')" "$(($(cut -d ' ' -f 1 "/proc/$PID/task/$PID/schedstat") / 1000))"
}

@test "--kernel puts kernel frames above the user's, or says that it lacks the right" {
    park "$POOL" 2 1
    run snapstack --kernel "$PID"
    if cat "/proc/$PID/stack" >/dev/null 2>&1; then
        contains "${output%% on_epoll*}" 'sys_epoll_'
    else
        contains "$output" ' on_epoll'
        grep -qE '^note: .*kernel' <<<"$output"
    fi
}

@test "--registers prints the registers that are known, and no others" {
    [[ $(uname -m) == x86_64 ]] || skip "needs an x86-64 host"
    park "$CHAIN"
    report --registers "$PID"
    read -ra call <"/proc/$PID/syscall"
    holds ".threads[0].registers | .rsp == \"${call[7]}\" and .rip == \"${call[8]}\" and (has(\"r15\") | not)"
    run -0 snapstack --registers "$PID"
    contains "$output" "$(printf 'rsp 0x%016x' "${call[7]}")"
    lacks "$output" r15
    dump_core
    report --registers --core "$CORE"
    holds ".threads[0].registers | length == 17 and .rsp == \"${call[7]}\""
}
