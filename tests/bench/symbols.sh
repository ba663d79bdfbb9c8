#!/usr/bin/env bash
# Lines and inlined calls in a program with more than 200 MB of DWARF.
# shellcheck source=bench.bash
source "$(dirname "$0")/bench.bash"

COMPILER=g++ OUT=unit.o build heavy_unit.cpp -c
units=()
for _ in {1..160}; do
    units+=(unit.o)
done

# compare WORK FLAG...: links the program, and times a look at it.
compare() {
    g++ -fuse-ld=lld "${units[@]}" "${@:2}" -o heavy
    park ./heavy
    race "$1, $(($(stat -c %s heavy) / 1000000)) MB on disk" "$PID" \
        eu-stack "eu-stack -s -i -p $PID" gdb "gdb -nx -batch -p $PID -ex bt"
    end_targets
}

heading "Much DWARF, with lines and inlined calls"
compare "plain"
compare "compressed with zlib" -Wl,--compress-debug-sections=zlib
