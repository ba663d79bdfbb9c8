#!/usr/bin/env bash
# Saving beside gcore, and compressed cores beside a bare decompression.
# shellcheck source=bench.bash
source "$(dirname "$0")/bench.bash"

has_answered() {
    (($(wc -l <"$OUTPUT") > $1))
}

# longest_stall_ms: of the target's watching thread, since the last time that it was asked.
longest_stall_ms() {
    local lines
    lines=$(wc -l <"$OUTPUT")
    kill -USR1 "$PID"
    eventually has_answered "$lines"
    tail -n 1 "$OUTPUT"
}

# saving WORK FILE COMMAND...
saving() {
    longest_stall_ms >/dev/null
    local began=$EPOCHREALTIME
    "${@:3}" >/dev/null 2>&1
    row "$1" "$(awk -v began="$began" -v now="$EPOCHREALTIME" -v stall="$(longest_stall_ms)" \
        -v size="$(stat -c %s "$2")" -v disk="$(du -k "$2" | cut -f 1)" 'BEGIN {
        printf "%8.1f ms   longest stall %7.1f ms   %9.0f KiB, %9d on disk", (now - began) * 1000, stall, size / 1024, disk
    }')"
}

heading 'Saving a process with 256 MiB of heap and 18 threads'
build filled.c
start ./filled 256 16
saving 'nothing, for the noise in stalls' /dev/null sleep 0.5
saving 'snapstack --save' stacks.zst "$SNAPSTACK" --save stacks.zst "$PID"
saving 'snapstack --save --filter default' whole "$SNAPSTACK" --save whole --filter default "$PID"
saving 'gcore' "by-gdb.$PID" gcore -o by-gdb "$PID"
rm whole "by-gdb.$PID"
kernel_writes_cores || exit 0

heading 'Its core, names'
kill -ABRT "$PID"
await_core
race 'plain' "--no-source --core $CORE" eu-stack "eu-stack --core $CORE"
for tool in zstd lz4 gzip; do
    "$tool" -1 <"$CORE" >"packed.$tool"
    race "$tool" "--no-source --core packed.$tool" "$tool -t" "$tool -qt packed.$tool"
done
row '  peak memory, zstd' "$(/usr/bin/time -f %M "$SNAPSTACK" --no-source --core packed.zstd 2>&1 >/dev/null |
    awk 'END { printf "%8.1f MiB", $1 / 1024 }')"
row '  through a pipe, zstd' \
    "$(printf '%8.1f ms' "$(median_ms "sh -c 'cat packed.zstd | $SNAPSTACK --no-source --core -'")")"
race 'its snapshot, with lines' '--core stacks.zst'
