#!/usr/bin/env bats
# --memory, --since and --address.
# shellcheck disable=SC2153 # the helpers set OUTPUT and CORE
load helpers

MIB=1048576

setup_file() {
    OUT=$BATS_FILE_TMPDIR/hoarder build hoarder.c
}

hoard() {
    park "$BATS_FILE_TMPDIR/hoarder" "$@"
}

# address_of NAME [OFFSET]: what the target printed for it.
address_of() {
    printf '%#x' $(($(awk -v name="$1" '$1 == name { print $2; exit }' "$OUTPUT") + ${2:-0}))
}

# kernel_total FIELD: its sum over smaps, in bytes.
kernel_total() {
    awk -v field="$1:" '$1 == field { sum += $2 } END { printf "%.0f", sum * 1024 }' "/proc/$PID/smaps"
}

# kind_is KIND CONDITION
kind_is() {
    holds ".memory.kinds[\"$1\"] | $2"
}

leak() {
    kill -USR1 "$PID"
    eventually grep -q '^grown' "$OUTPUT"
    eventually is_asleep
}

@test "totals equal the kernel's, and kinds and mappings add up to them" {
    hoard
    local size rss key
    size=$(kernel_total Size) rss=$(kernel_total Rss)
    report --memory "$PID"
    holds ".memory | .size == $size and .rss == $rss"
    for key in size rss pss dirty swap; do
        holds ".memory | ([.kinds[].$key] | add) == .$key and ([.mappings[].$key] | add) == .$key"
    done
}

@test "each kind of memory is told apart" {
    hoard
    report --memory "$PID"
    kind_is thread-stack ".count == 4 and .size > 6 * $MIB and .size < 7 * $MIB"
    kind_is stack-guard '.count == 4 and .rss == 0'
    kind_is other-stack ".size == 2 * $MIB"
    kind_is heap '.count == 1'
    kind_is malloc-arena ".size == 3 * 64 * $MIB and .rss < $MIB"
    kind_is untouched ".size >= 512 * $MIB and .rss == 0"
    kind_is anonymous ".size >= 29 * $MIB and .rss >= 7 * $MIB and .rss < 8 * $MIB"
    kind_is generated-code ".size == $MIB"
    kind_is code 'any(.names[]; .name | endswith("/libc.so.6"))'
    kind_is data "any(.names[]; (.name | endswith(\"/hoarder\")) and .size > 3 * $MIB)"
    kind_is mapped-file ".size == 16 * $MIB and (.names[0].name | endswith(\"/shared.data\"))"
    kind_is deleted-file ".size == 4 * $MIB"
    kind_is shared-memory ".size == 6 * $MIB and .rss == .size"
}

@test "huge pages are a kind of their own" {
    hoard
    grep -q anon_hugepage "/proc/$PID/maps" || skip "the kernel has no huge pages"
    report --memory "$PID"
    kind_is huge-pages ".size >= 2 * $MIB and .rss == 0"
    holds '.memory | .core.bits["private-huge"].size == .kinds["huge-pages"].size'
}

@test "the table is largest first with bars, and sentences explain the gap" {
    hoard
    run -0 snapstack --memory "$PID"
    [[ $output =~ untouched\ reservations[^$'\n']*\.{10}$'\n'\ +malloc\ arenas ]]
    [[ $output =~ shared\ memory[^$'\n']*\#{10} ]]
    contains "$(tr -s '\n ' ' ' <<<"$output")" "chiefly 520 MiB in untouched reservations and 192 MiB in malloc arenas"
}

@test "--no-group lists every mapping, with the thread of each stack" {
    hoard
    run -0 snapstack --memory --no-group "$PID"
    local task start
    for task in /proc/"$PID"/task/*; do
        [[ $output =~ thread\ stack\ (\[stack\]\ )?of\ ${task##*/}\  ]]
    done
    while IFS=- read -r start _; do
        contains "$output" "$(printf " %x " "0x$start")"
    done <"/proc/$PID/maps"
}

@test "a file's name cannot act on the terminal" {
    mkdir $'odd\e[2J'
    cd $'odd\e[2J'
    hoard
    run -0 snapstack --memory --no-group --address "$(address_of deleted)" "$PID"
    contains "$output" 'odd\x1b[2J/deleted.data (deleted)'
    lacks "$output" $'\e'
}

@test "the report says how the process stands against RLIMIT_AS" {
    park prlimit --as=$((2048 * MIB)) "$BATS_FILE_TMPDIR/hoarder"
    report --memory "$PID"
    holds ".memory.limits.address_space == 2048 * $MIB"
    holds '.memory.explanation | any(test("RLIMIT_AS.* is 2.0 GiB, of which 3[0-9]% is taken"))'
}

@test "a plain report shows size and RSS without reading smaps" {
    hoard
    ASAN_OPTIONS=detect_leaks=0 run -0 strace -f -e trace=openat -o calls "$SNAPSTACK" "$PID"
    [[ ${lines[*]:0:3} =~ 7[0-9][0-9]\ MiB && ${lines[*]:0:3} =~ 1[0-9]\ MiB ]]
    contains "$(<calls)" maps
    lacks "$(<calls)" smaps
}

@test "the size of a core is predicted within 0.5% under any filter" {
    need_kernel_cores
    local mask actual
    for mask in 0x33 0x0 0x1 0x2 0x4 0x8 0x10 0x20 0x1ff; do
        hoard
        report --memory --filter "$mask" "$PID"
        echo "$mask" >"/proc/$PID/coredump_filter"
        dump_core
        actual=$(stat -c %s "$CORE")
        rm "$CORE"
        echo "filter $mask: $actual bytes, and $(query .memory.core_size) predicted"
        holds "(.memory.core_size - $actual | fabs) <= ([$actual / 200, $(getconf PAGESIZE)] | max)"
    done
}

@test "the process's own filter is the default, and each bit has its cost" {
    hoard
    echo 0x3 >"/proc/$PID/coredump_filter"
    report --memory "$PID"
    holds '.memory.core.filter == "0x3"'
    holds ".memory.core.bits[\"shared-anonymous\"] | .set and .size == 6 * $MIB"
    holds ".memory.core.bits[\"shared-file-backed\"] | (.set | not) and .size == 9 * $MIB"
    holds ".memory | .core_size > 36 * $MIB and .core.data_size < 10 * $MIB"
    local own
    own=$(query .memory.core_size)
    report --memory --filter 'private-anonymous shared-anonymous shared-file-backed' "$PID"
    holds ".memory.core_size == $own + 9 * $MIB"
}

@test "a filter that is none is refused with the names that would do" {
    run -64 snapstack --memory --filter private $$
    contains "$output" private-anonymous
}

@test "a core shows size against bytes dumped, and no RSS" {
    hoard
    local size
    size=$(kernel_total Size)
    dump_core
    report --memory --core "$CORE"
    holds ".memory | .size == $size and .rss == null and all(.kinds[], .mappings[]; .rss == null)"
    kind_is shared-memory ".dumped == 6 * $MIB"
    kind_is undumped ".size >= 517 * $MIB and .dumped == 0"
    kind_is malloc-arena ".size == 3 * 64 * $MIB"
    kind_is thread-stack '.count == 4'
    kind_is heap '.count == 1'
    run -0 snapstack --memory --core "$CORE"
    contains "$output" "RSS of its mappings is unknown"
}

@test "gdb's core, which leaves out code, still shows its modules" {
    hoard 10
    gcore -o gdb "$PID" >/dev/null 2>&1
    report --memory --core "gdb.$PID"
    kind_is code 'any(.names[]; .name | endswith("/libc.so.6"))'
}

@test "a snapshot saved with --memory gives the same table, and one saved without has no RSS" {
    hoard
    report --memory "$PID"
    local live
    live=$(query '.memory | [.core_size, (.kinds | del(.kernel) | map_values([.size, .rss]))]')
    snapstack --memory --save with.zst "$PID"
    report --memory --core with.zst
    [[ $(query '.memory | [.core_size, (.kinds | del(.kernel) | map_values([.size, .rss]))]') == "$live" ]]
    snapstack --save without.zst "$PID"
    report --memory --core without.zst
    holds ".memory | .rss == null and .size > 700 * $MIB"
    kind_is malloc-arena ".size == 3 * 64 * $MIB"
}

@test "--since shows what grew, by kind and by mapping, and the new threads" {
    hoard
    snapstack --memory --save before.zst "$PID"
    leak
    snapstack --memory --save after.zst "$PID"
    local later
    for later in "$PID" --core=after.zst; do
        report --since before.zst "$later"
        holds ".memory.growth | .threads == 1 and .same_process and .rss >= 12 * $MIB and .rss < 13 * $MIB"
        holds ".memory.growth.kinds | .anonymous.rss == 12 * $MIB and .[\"malloc-arena\"].size == 64 * $MIB"
        holds ".memory.growth.mappings[0] | .start == \"$(address_of leak)\" and .event == \"new\""
        holds '.memory.growth | ([.mappings[].rss] | add) == .rss and ([.kinds[].size] | add) == .size'
    done
    run -0 snapstack --since before.zst "$PID"
    contains "$output" "Threads: 4 then, 5 now (+1)"
    [[ $output =~ \+12\ MiB\ +\+12\ MiB[^$'\n']*anonymous\ memory\ \(new\) ]]
}

@test "growth up to a core is by size alone" {
    hoard
    snapstack --memory --save before.zst "$PID"
    leak
    dump_core
    report --since before.zst --core "$CORE"
    holds ".memory.growth | .rss == null and .size == 76 * $MIB and .threads == 1"
    holds ".memory.growth.kinds | .anonymous.size == 12 * $MIB and (del(.[\"thread-stack\", \"other-stack\"]) | keys) == [\"anonymous\", \"malloc-arena\"]"
}

@test "growth since another process is matched by name" {
    hoard 10
    snapstack --memory --save other.zst "$PID"
    hoard
    report --since other.zst "$PID"
    holds '.memory.growth | .same_process == false and all(.mappings[]; .start == null)'
    holds ".memory.growth.mappings | any((.name | endswith(\"/shared.data\")) and .size == 9 * $MIB)"
}

@test "--address names code with its line, and data" {
    hoard
    report --address "$(address_of function)" "$PID"
    holds '.address | .symbol == "work" and .symbol_offset == 1 and (.file | endswith("hoarder.c")) and .line > 0'
    holds '.address.mapping | .kind == "code" and .permissions == "r-xp"'
    report --address "$(address_of table)" "$PID"
    holds ".address | .symbol == \"zeroed_table\" and .symbol_offset == 2 * $MIB and .mapping.kind == \"data\""
}

@test "--address names the thread and the frame of a local variable" {
    hoard
    report --address "$(address_of local)" "$PID"
    # shellcheck disable=SC2016 # jq's variable
    holds '.address.stack as $place | .threads[] | select(.tid == $place.tid) | .frames[$place.frame].function == "work"'
    run -0 snapstack --address "$(address_of local)" "$PID"
    [[ $output =~ thread\ [0-9]+,\ frame\ \#[0-9]+,\ work\ at ]]
    report --address "$(address_of local -65536)" "$PID"
    holds '.address.stack.place == "unused"'
}

@test "--address says whether the page is resident, and does not make it so" {
    hoard
    report --address "$(address_of sparse)" "$PID"
    holds '.address | .resident and .mapping.kind == "anonymous"'
    for _ in 1 2; do
        report --address "$(address_of sparse $((20 * MIB)))" "$PID"
        holds '.address.resident == false'
    done
    report --address "$(address_of arena)" "$PID"
    holds '.address.mapping.kind == "malloc-arena"'
}

@test "an unmapped address names its neighbours" {
    hoard
    run -0 snapstack --address 0x10 "$PID"
    [[ $output =~ is\ not\ mapped.*above.*hoarder ]]
    local end
    end=$(awk -F '[- ]' '/\[heap\]/ { print $2 }' "/proc/$PID/maps")
    report --address "0x$end" "$PID"
    holds '.address | .mapping == null and .below.kind == "heap" and .above != null'
}

@test "--address in a core says whether the byte was dumped" {
    hoard
    dump_core
    report --address "$(address_of secret)" --core "$CORE"
    holds '.address | .dumped == false and .resident == null'
    report --address "$(address_of local)" --core "$CORE"
    holds '.address | .dumped and .stack.function == "work"'
}
