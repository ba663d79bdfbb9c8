#!/usr/bin/env bash
# What a profile costs, beside perf and a loop round eu-stack, and how its shares compare with perf's.
# shellcheck source=bench.bash
source "$(dirname "$0")/bench.bash"

now_ms() {
    echo $((${EPOCHREALTIME/[.,]/} / 1000))
}

# of_profile FILTER: a value from profile.json.
of_profile() {
    jq -r ".profile | $1" profile.json
}

# core_share COMMAND...: runs it, and prints the share of one core that it used.
core_share() {
    local TIMEFORMAT=%P
    { time "$@" >/dev/null 2>&1; } 2>&1
}

# eu_stack_loop SECONDS: takes PID's stacks as often as it can, and leaves the rate in loop_hz.
eu_stack_loop() {
    local -i began rounds=0
    began=$(now_ms)
    while (($(now_ms) - began < $1 * 1000)); do
        eu-stack -p "$PID" >/dev/null 2>&1 || true
        rounds+=1
    done
    jq -n "$rounds * 10000 / ($(now_ms) - $began) | round / 10" >loop_hz
}

perf_record() {
    perf record --quiet --event cpu-clock --output perf.data "$@"
}

without_perf() {
    ./without perf_event_open "$SNAPSTACK" "$@"
}

idle_threads() {
    local ours theirs
    start ./pool 1000 30 1
    ours=$(core_share "$SNAPSTACK" --profile --duration 5s -o profile.json "$PID")
    theirs=$(core_share eu_stack_loop 3)
    row '1,000 idle threads and a busy one, 99 Hz' "$(of_profile '.reached_hz | round') Hz on $ours% of a core" \
        "  eu-stack loop $(<loop_hz) Hz on $theirs%   perf sees no idle thread"
    end_targets
}

highest_rate() {
    start ./pool 0 30 1
    "$SNAPSTACK" --profile --rate 100000 --duration 2s -o profile.json "$PID"
    eu_stack_loop 2
    row 'highest rate on one busy thread' "$(of_profile '.reached_hz | round') Hz   eu-stack loop $(<loop_hz) Hz"
    without_perf --profile --rate 100000 --duration 2s -o profile.json "$PID"
    row 'the same where perf events are refused' "$(of_profile '.reached_hz | round') Hz"
    end_targets
}

# lost_percent COMMAND...: the share of its time that the spinning PID loses while the command runs.
lost_percent() {
    kill -USR1 "$PID"
    "$@" >/dev/null 2>&1
    kill -USR1 "$PID"
    sleep 0.1
    tail -n 1 "$OUTPUT"
}

slowdown() {
    start ./profiled spinner
    row 'time that a busy thread loses at 99 Hz' \
        "wall $(lost_percent "$SNAPSTACK" --profile --duration 3s "$PID")%" \
        "  cpu $(lost_percent "$SNAPSTACK" --profile --mode cpu --duration 3s "$PID")%" \
        "  with perf events refused $(lost_percent without_perf --profile --duration 3s "$PID")%" \
        "  perf $(lost_percent perf_record --freq 99 --call-graph dwarf --pid "$PID" -- sleep 3)%" \
        "  eu-stack loop $(lost_percent eu_stack_loop 3)% at $(<loop_hz) Hz" \
        "  left alone $(lost_percent sleep 3)%"
    end_targets
}

# peak_kib ROUNDS
peak_kib() {
    command time --format %M "$SNAPSTACK" --profile --rate 5000 --count "$1" -o profile.json "$PID" 2>&1
}

memory() {
    start ./pool 8 30 1
    row 'peak memory after 2,000 and 20,000 rounds' "$(peak_kib 2000) KiB, $(peak_kib 20000) KiB"
    end_targets
}

# Sets COMPILE to a few seconds of work for a large real program.
prepare_compiler() {
    printf '#include <bits/stdc++.h>\nbool f(const char *s) { return std::regex_match(s, std::regex(s)); }\n' >work.cpp
    g++ -E work.cpp -o work.ii
    COMPILE=("$(g++ -print-prog-name=cc1plus)" -quiet -O2 -fpreprocessed work.ii -o work.s)
}

# Each tool runs the compiler, whose last act is to finish its output.
ms_since_compiled() {
    echo $(($(now_ms) - $(date -r work.s +%s%3N)))
}

report_delay() {
    local -i ours theirs
    "$SNAPSTACK" --profile --mode cpu -o stacks.folded -- "${COMPILE[@]}" 2>/dev/null
    ours=$(ms_since_compiled)
    perf_record --freq 99 --call-graph dwarf -- "${COMPILE[@]}"
    perf script --input perf.data >stacks.perf 2>/dev/null
    theirs=$(ms_since_compiled)
    row 'from the last sample to the report, of g++' \
        "$ours ms   perf record and script $theirs ms $(jq -n "$theirs * 10 / $ours | round / 10")x"
}

# Self shares of a CPU-bound real program. Both tools watch the same run; perf leaves out the little time in the kernel.
shares() {
    local theirs name pattern
    cat >work.pl <<'END'
while (1) {
    my %squares;
    for my $i (1 .. 20000) { $squares{$i % 997} .= $i * $i if $i =~ /[1-4]7/ }
}
END
    spawn perl work.pl
    perf_record --freq 997 --all-user --pid "$PID" -- sleep 6 &
    "$SNAPSTACK" --profile --mode "$1" --no-source --rate 997 --duration 6s -o profile.json "$PID"
    wait $!
    end_targets
    perf report --input perf.data --stdio --quiet --no-children --sort symbol >perf.txt 2>/dev/null
    while read -r theirs _ name _; do
        # One function has both names.
        pattern=${name/__memmove_/__mem(move|cpy)_}
        row "perl, $1: $name" \
            "$(of_profile "([.functions[] | select(.name | test(\"^$pattern$\")).self] | add // 0) * 1000 / .samples | round / 10")%   perf $theirs"
    done < <(grep -v ' 0x' perf.txt | head -n 5)
}

build pool.c
build without.c
build profiled.c
prepare_compiler

heading 'Profiles'
idle_threads
highest_rate
slowdown
memory
report_delay
shares cpu
shares wall
