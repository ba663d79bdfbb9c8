# shellcheck shell=bash
# Building, starting and ending target programs, for tests and benchmarks. Works in the current folder.

TESTS=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
SNAPSTACK=${SNAPSTACK:-$TESTS/../build/snapstack}
unset DEBUGINFOD_URLS
declare -ga STARTED=()

# build SOURCE [FLAG...]: compiles a file of tests/programs into ./NAME. COMPILER and OUT override.
build() {
    local source=$1
    shift
    "${COMPILER:-gcc}" -O2 -g -pthread -D_GNU_SOURCE "$TESTS/programs/$source" \
        -o "${OUT:-$(basename "${source%.*}")}" "$@"
}

# spawn COMMAND...: starts it in the background. Sets PID, and OUTPUT to the file that it prints to.
spawn() {
    OUTPUT=$(mktemp "$PWD/output.XXXXXX")
    (
        ulimit -c "$(ulimit -Hc)"
        exec "$@"
    ) </dev/null >"$OUTPUT" 2>&1 3>&- &
    PID=$!
    STARTED+=("$PID")
}

# eventually COMMAND...: repeats it until it succeeds, for up to a minute.
eventually() {
    local -i deadline=$((SECONDS + 60))
    until "$@"; do
        if ((SECONDS > deadline)); then
            echo "gave up waiting for: $*" >&2
            return 1
        fi
        sleep 0.01
    done
}

# start COMMAND...: spawns it, and waits until it has printed "ready".
start() {
    spawn "$@"
    eventually grep -q '^ready' "$OUTPUT"
}

# is_asleep: whether no thread of PID is running. It looks twice, since a thread that it has seen asleep may
# be woken by one that it has yet to see.
is_asleep() {
    ! grep -qs '^State:.R' /proc/"$PID"/task/*/status /proc/"$PID"/task/*/status
}

# park COMMAND...: starts it, and waits until all its threads are blocked.
park() {
    start "$@"
    eventually is_asleep
}

# Whether the kernel writes a core into the working folder of a process that dies.
kernel_writes_cores() {
    [[ $(</proc/sys/kernel/core_pattern) =~ ^core[^/]*$ && $(ulimit -Hc) == unlimited ]]
}

# await_core: waits for PID to die, and sets CORE to the file that the kernel wrote.
await_core() {
    wait "$PID" 2>/dev/null || true
    CORE=$PWD/$PID.core
    mv core* "$CORE"
}

# Ends what spawn started.
end_targets() {
    local pid
    for pid in "${STARTED[@]}"; do
        # A target that has been waited for may have passed its id on.
        if jobs -p | grep -qx "$pid"; then
            kill -KILL "$pid" 2>/dev/null || true
            wait "$pid" 2>/dev/null || true
        fi
        rm -f "/tmp/perf-$pid.map"
    done
    STARTED=()
}
