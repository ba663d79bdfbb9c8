#!/usr/bin/env bash
# What being looked at costs a server, and whether long writes survive it.
# shellcheck source=bench.bash
source "$(dirname "$0")/bench.bash"

REQUESTS=${REQUESTS:-400000}
LOOKS=${LOOKS:-100}

build without.c
build writer.c

# pester COMMAND...: starts it ten times a second, or as often as it can, while the file "going" is there.
pester() {
    while [[ -e going ]]; do
        sleep 0.1 &
        "$@" >/dev/null 2>&1 || true
        wait $!
        echo >>runs
    done
}

# load_row WORK [COMMAND...]
load_row() {
    local began=$EPOCHREALTIME pesterer
    : >runs
    touch going
    pester "${@:2}" &
    pesterer=$!
    redis-benchmark -s redis.socket -t get -n "$REQUESTS" -c 20 --csv | tail -n 1 | tr -d '"' >result
    rm going
    wait "$pesterer"
    row "$1" "$(awk -F , -v runs="$(wc -l <runs)" -v began="$began" -v ended="$EPOCHREALTIME" '{
        printf "%7.0f requests/s   p99 %6.2f ms   max %7.2f ms   %4.1f runs/s", $2, $7, $8, runs / (ended - began)
    }' result)"
}

heading "redis-server under load, with a tool run on it ten times a second"
spawn redis-server --port 0 --unixsocket redis.socket --save ''
eventually test -S redis.socket
load_row "no tool" true
load_row "snapstack" "$SNAPSTACK" --no-source "$PID"
load_row "snapstack, without perf events" ./without perf_event_open "$SNAPSTACK" --no-source "$PID"
load_row "eu-stack" eu-stack -p "$PID"
load_row "gdb" gdb -nx -batch -p "$PID" -ex 'thread apply all bt'
end_targets

repeat() {
    for ((look = 0; look < LOOKS; look++)); do
        "$@" >/dev/null 2>&1 || true
    done
}

# writes_row WORK COMMAND...: runs the command, with a process's id added, on each of a range of writers.
writes_row() {
    local writer short work
    local -i all_short=0 all_work=0
    for writer in 'pipe 0 0' 'pipe 2000 100' 'unix 10000 0' 'tcp 300 100' 'sendfile 300 0'; do
        # shellcheck disable=SC2086
        start ./writer $writer
        "${@:2}" "$PID" >/dev/null 2>&1
        kill -USR1 "$PID"
        eventually grep -q '^harm=' "$OUTPUT"
        IFS='= ' read -r _ short _ work < <(tail -n 1 "$OUTPUT")
        all_short+=$short all_work+=$work
        end_targets
    done
    row "$1" "$all_short of $all_work writes cut short"
}

heading "Five writers of 1 MiB blocks, each looked at $LOOKS times or profiled for $((10 * LOOKS)) samples"
for denied in nothing perf_event_open; do
    tool=(./without "$denied" "$SNAPSTACK" --no-source)
    suffix=$([[ $denied == nothing ]] || echo ", without perf events")
    writes_row "snapstack$suffix" repeat "${tool[@]}"
    writes_row "--stop all$suffix" repeat "${tool[@]}" --stop all
    writes_row "--profile --rate 1000$suffix" "${tool[@]}" --profile --rate 1000 --count $((10 * LOOKS))
done
writes_row "eu-stack" repeat eu-stack -p
