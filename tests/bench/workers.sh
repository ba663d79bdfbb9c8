#!/usr/bin/env bash
# One report on 64 worker processes, and the layouts of other tools.
# shellcheck source=bench.bash
source "$(dirname "$0")/bench.bash"

build pool.c
workers=()
while ((${#workers[@]} < 64)); do
    park ./pool 4 10
    workers+=("$PID")
done

heading "64 workers of 5 threads, in one run against a run for each"
race "names" "--no-source ${workers[*]}" \
    "64 runs" "$(each "$SNAPSTACK --no-source" "${workers[@]}")" eu-stack "$(each "eu-stack -p" "${workers[@]}")"
race "lines and inlined calls" "${workers[*]}" \
    "64 runs" "$(each "$SNAPSTACK" "${workers[@]}")" eu-stack "$(each "eu-stack -i -s -p" "${workers[@]}")"
end_targets

heading "In the layouts of other tools, 1,000 threads of 30 frames"
park ./pool 1000 25
race "--format eu-stack" "--format eu-stack $PID" eu-stack "eu-stack -p $PID"
race "--format gdb" "--format gdb $PID" gdb "gdb -nx -batch -ex 'thread apply all bt' -p $PID"
