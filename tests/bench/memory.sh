#!/usr/bin/env bash
# The memory table beside pmap and a bare read of smaps.
# shellcheck source=bench.bash
source "$(dirname "$0")/bench.bash"

heading "Memory"
build hoarder.c
for count in 10000 60000; do
    park ./hoarder "$count"
    race "table of $count mappings" "--memory --no-source $PID" "pmap -X" "pmap -X $PID" "cat smaps" "cat /proc/$PID/smaps"
    end_targets
done
