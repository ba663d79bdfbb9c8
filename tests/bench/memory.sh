#!/usr/bin/env bash
# The memory table beside pmap and a bare read of smaps, and the cost of a large perf map.
# shellcheck source=bench.bash
source "$(dirname "$0")/bench.bash"

heading "Memory"
build hoarder.c
for count in 10000 60000; do
    park ./hoarder "$count"
    race "table of $count mappings" "--memory $PID" "pmap -X" "pmap -X $PID" "cat smaps" "cat /proc/$PID/smaps"
    end_targets
done

heading "Perf maps"
build generator.c
park ./generator
for order in rising random; do
    awk -v order="$order" 'BEGIN {
        for (i = 0; i < 1000000; i++)
            printf "7e00%08x %x JS:*handler%d /srv/app/routes/index.js:%d:1\n",
                (order == "random" ? int(rand() * 1000000) : i) * 256, order == "random" ? 384 : 256, i, i % 999
    }' >"/tmp/perf-$PID.map"
    race "a million lines, $order addresses" "--no-source $PID"
done
