#!/usr/bin/env bats
# Profiles: shares, targets that change, commands, signals and the formats.
load helpers

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    build profiled.c
    build chain.c
    build pool.c
    PATH=$PWD:$PATH
}

# profile ARG...: leaves the stacks in folded.txt.
profile() {
    snapstack --profile -o folded.txt --format folded "$@"
}

# samples REGEX: how many samples of the last profile have a stack that matches.
samples() {
    awk -v pattern="$1" '$0 ~ pattern { sum += $NF } END { print sum + 0 }' folded.txt
}

# between LEAST VALUE MOST
between() {
    (($1 <= $2 && $2 <= $3)) && return
    echo "$2 is not from $1 to $3 in:" >&2
    cut -c 1-300 folded.txt | head -n 30 >&2
    return 1
}

seen() {
    between 1 "$(samples "$1")" 1000000000
}

never_seen() {
    between 0 "$(samples "$1")" 0
}

# json_holds FILTER: of the profile in profile.json.
json_holds() {
    jq -e ".profile | $1" profile.json
}

# cpu_us: the CPU time of PID's threads.
cpu_us() {
    awk '{ sum += $1 } END { printf "%d\n", sum / 1000 }' /proc/"$PID"/task/*/schedstat
}

# is_between_samples TARGET: whether PID has opened it, and sleeps.
is_between_samples() {
    [[ $(readlink /proc/"$PID"/fd/*) == *"/proc/$1/"* ]] && grep -q '^State:.S' /proc/"$PID"/status
}

@test "a wall-clock profile counts each waiting thread in each round" {
    park pool 8 3
    profile --count 20 --rate 500 "$PID"
    between 180 "$(samples .)" 180
    between 40 "$(samples ';worker;dive;dive;dive;on_epoll;')" 40
    between 20 "$(samples ';main;park;')" 20
}

@test "a function without a symbol is one function, named after its start" {
    strip -o stripped "$(command -v chain)"
    park ./stripped
    profile --count 1 "$PID"
    outer=$(nm "$(command -v chain)" | sed -n 's/^0*\(.*\) . outer$/\1/p')
    seen ";stripped[+]0x$outer;"
}

@test "a thread that has not run costs at most one system call a round" {
    [[ -z ${SANITIZED-} ]] || skip "LeakSanitizer does not work under strace"
    park pool 100 5
    strace -f -o short.txt "$SNAPSTACK" --profile --rate 500 --count 5 --format folded -o folded.txt "$PID"
    strace -f -o long.txt "$SNAPSTACK" --profile --rate 500 --count 25 --format folded -o folded.txt "$PID"
    between 1 $((($(wc -l <long.txt) - $(wc -l <short.txt)) / 20)) 130
}

@test "several processes make one profile, and one that is missing does not spoil it" {
    park chain
    local first=$PID
    park chain
    run --separate-stderr -0 profile --count 5 "$first" "$PID" "$PID" 2147483646
    between 10 "$(samples ';main;outer;inner;inlined_call;park;')" 10
    contains "${stderr-}" 2147483646
}

@test "a profile of nothing but a missing process fails" {
    run -2 profile --count 5 2147483646
    contains "$output" 2147483646
}

@test "work that repeats at the sampling rate gets its true shares" {
    start profiled periodic
    profile --count 600 --rate 500 "$PID"
    between 600 "$(samples ';asleep;')" 600
    local -i long short
    long=$(samples ';long_phase') short=$(samples ';short_phase')
    between 55 $((100 * long / (long + short))) 92
}

@test "a CPU profile follows CPU time, not the wait for a CPU" {
    start profiled crowded
    local -i before_us used
    before_us=$(cpu_us)
    profile --mode cpu --rate 500 --duration 1500ms "$PID"
    used=$((($(cpu_us) - before_us) / 2000))
    between $((used / 2)) "$(samples .)" $((used + 20))
    between 0 $((100 * $(samples ';starved') / $(samples .))) 30
    seen ';favoured'
}

@test "short bursts of work are sampled evenly from start to end" {
    start profiled bursts
    profile --mode cpu --rate 4000 --duration 1500ms "$PID"
    local -i first second
    first=$(samples ';first_half') second=$(samples ';second_half')
    ((first + second >= 200)) || skip "the machine is too busy to give enough samples"
    between 30 $((100 * first / (first + second))) 70
}

@test "a CPU profile of a process that only waits is empty, and says why" {
    park pool 4 1
    run -0 snapstack --profile --mode cpu --count 5 "$PID"
    contains "$output" '0 samples'
    contains "$output" '--mode wall'
}

@test "a CPU profile says how much time went to processes that it did not catch" {
    run -0 snapstack --profile --mode cpu --rate 200 -- profiled blink
    [[ $output =~ 'The samples cover '.*' of CPU time that was used' ]]
}

@test "a rate that cannot be held is reported, with the rate reached" {
    park pool 200 1
    snapstack --profile --rate 1000000 --duration 200ms -o profile.json "$PID"
    json_holds '.reached_hz < 500000 and (.notes | any(test("could not be held: [0-9.]+ Hz was reached")))'
    json_holds '.period_ns == (.duration_ns / .rounds | floor)'
    run -0 profile --rate 1000000 --duration 200ms "$PID"
    contains "$output" 'could not be held'
}

@test "incomplete stacks are counted under a root of their own" {
    park pool 1 2000
    snapstack --profile --count 4 --stack-bytes 64K -o profile.json "$PID"
    json_holds '.incomplete_samples == 4 and .samples == 8 and (.functions | all(.name | test("incomplete") | not))'
    profile --count 4 --stack-bytes 64K "$PID"
    between 4 "$(samples '^.incomplete: [^;]*--stack-bytes.;dive;')" 4
    never_seen worker
}

@test "threads that come and go are sampled" {
    start profiled churn
    snapstack --profile --count 200 --rate 500 -o profile.json "$PID"
    json_holds '(.threads | length > 5) and (.functions | any(.name == "in_short_life"))'
}

@test "a library replaced at the same address, path and inode is named as it was at each sample" {
    OUT=first.so build profiled_plugin.c -shared -fPIC -DINNER=first_inner
    OUT=other.so build profiled_plugin.c -shared -fPIC -DINNER=other_inner
    local mode
    for mode in wall cpu; do
        profile --mode "$mode" --rate 1000 -- profiled swap first.so other.so 5000
        seen 'load_first;run_plugin;plugin_entry;first_inner;burn'
        seen 'load_second;run_plugin;plugin_entry;other_inner;burn'
        never_seen 'load_first.*other_inner|load_second.*first_inner'
    done
}

@test "libraries that take turns faster than a sample is taken are not mixed up" {
    OUT=first.so build profiled_plugin.c -shared -fPIC -DINNER=first_inner
    OUT=other.so build profiled_plugin.c -shared -fPIC -DINNER=other_inner
    profile --rate 2000 -- profiled swap first.so other.so 300
    seen 'load_first;run_plugin'
    # The first samples come before the swapping has been noticed.
    between 0 "$(samples 'load_first.*other_inner|load_second.*first_inner')" $((5 + $(samples .) / 100))
}

@test "a process is followed through execve" {
    OUT=next build profiled.c -no-pie -Dburn=burn_in_next
    profile --rate 500 -- profiled exec ./next family
    seen ';main;before_exec;burn[; ]'
    seen ';main;in_parent;burn_in_next'
    never_seen 'before_exec;burn_in_next|in_parent;burn[; ]'
}

@test "generated code is named as it was at each sample, and its names stay text" {
    [[ $(uname -m) == x86_64 ]] || skip "the generated code is for x86-64"
    profile --rate 500 -- profiled jit
    seen 'first_stage;run_generated;original;burn'
    seen 'third_stage;run_generated;moved;burn'
    never_seen '(second|third)_stage.*original|(first|second)_stage.*moved|(first|third)_stage.*injected'
    grep -qF 'second_stage;run_generated;</script>\x3b<b id=injected>\x1b[2J\x2042;burn' folded.txt
}

@test "a command's children and their children are followed" {
    snapstack --profile --rate 500 -o profile.json -- profiled family
    json_holds '.processes | length == 3'
    json_holds '["in_parent", "in_child", "in_grandchild"] - [.functions[].name] == []'
}

@test "a command keeps its standard input, output and exit status" {
    run -7 profile -- sh -c 'sed "s/^/got /"; exit 7' <<<hello
    contains "$output" 'got hello'
    run -137 profile -- sh -c 'kill -KILL $$'
    run -0 profile -- true
    run -127 profile -- ./missing
}

@test "a busy command's exit status is not lost to the sampling" {
    local -i attempt
    for ((attempt = 0; attempt < 10; attempt++)); do
        run -9 profile --rate 5000 -- awk 'BEGIN { for (i = 0; i < 200000; i++) sum += i; exit 9 }'
    done
}

@test "a command starts with the signal mask and ignored signals that it would have had" {
    local -a show=(grep -E '^Sig(Blk|Ign)' /proc/self/status)
    local -a setting=(env '--ignore-signal=USR1,CHLD' --block-signal=USR2)
    [[ $("${setting[@]}" "$SNAPSTACK" --profile -o folded.txt -- "${show[@]}") == "$("${setting[@]}" "${show[@]}")" ]]
}

@test "a command keeps its limit on descriptors" {
    ulimit -Sn 200
    run -0 profile -- sh -c 'ulimit -Sn'
    contains "${lines[0]}" 200
}

@test "SIGTERM reaches the command, and the profile is written" {
    start "$SNAPSTACK" --profile -o folded.txt --format folded -- chain
    local -i result=0
    kill -TERM "$PID"
    wait "$PID" || result=$?
    ((result == 143))
    [[ -e folded.txt ]]
}

@test "a command runs on when sampling is over" {
    run -3 profile --count 1 -- sh -c 'sleep 0.3; echo finished; exit 3'
    contains "$output" finished
}

@test "SIGINT, SIGTERM or the target's exit ends the run and writes the profile" {
    park chain
    local target=$PID signal
    for signal in INT TERM; do
        spawn "$SNAPSTACK" --profile --rate 0.01 -o "$signal.txt" --format folded "$target"
        eventually is_between_samples "$target"
        kill -"$signal" "$PID"
        wait "$PID"
        grep -q ';inlined_call;park;.* 1$' "$signal.txt"
    done
    spawn "$SNAPSTACK" --profile --rate 0.01 -o profile.json "$target"
    eventually is_between_samples "$target"
    kill "$target"
    wait "$PID"
    json_holds '.rounds == 1'
}

@test "a terminal gets a progress line, and a pipe does not" {
    park chain
    script -qec "'$SNAPSTACK' --profile --duration 350ms -o folded.txt $PID" terminal.txt </dev/null
    grep -qE 'profiling: [0-9.]+ m?s, [0-9]+ samples?, [0-9.]+ Hz' terminal.txt
    run -0 profile --duration 250ms "$PID"
    lacks "$output" profiling
}

@test "the text has top functions by self and total share, then the hottest stacks" {
    park pool 3 4
    run -0 snapstack --profile --count 10 "$PID"
    contains "${lines[0]}" 'Wall-clock profile: 40 samples of 4 threads'
    [[ $output =~ 'by self share'.*'25.0%   25.0%  ###         epoll_wait'.*'by total share' ]]
    [[ $output =~ 'by total share'.*'0.0%   75.0%  ########    dive'.*'Hottest stacks, of 4' ]]
    contains "$output" '25.0%  10 samples, waiting, in poller'
    contains "$output" 'dive  (4 times)'
}

@test "the JSON has each stack's thread, state, lines and inlined calls" {
    park chain
    snapstack --profile --count 3 -o profile.json "$PID"
    json_holds ".mode == \"wall\" and .rate_hz == 99 and .rounds == 3 and .threads == [{process: 0, tid: $PID, name: \"chain\"}]"
    json_holds '.stacks | length == 1 and (.[0] | .samples == 3 and .running == false and .end == "complete")'
    json_holds '[.frames[.stacks[0].frames[]] | [.function, .line, .inlined]][2:4] ==
        [["inlined_call", 11, true], ["inner", 19, false]]'
}

@test "the manual describes just the keys that the JSON has" {
    park chain
    snapstack --profile --count 1 -o profile.json "$PID"
    diff <(jq -r '.profile | paths | map(strings) | join(".")' profile.json | sort -u) \
        <(sed -n '/^## JSON/,/^## /s/^| [^K]\([a-z_.]*\). |.*/\1/p' "$TESTS/../docs/profiling.md" | sort)
}

@test "the ending of -o picks the format" {
    park chain
    local name
    for name in a.folded a.html a.pb.gz a.pprof; do
        snapstack --profile --count 1 -o "$name" "$PID"
    done
    grep -q '^_start;.*;main;outer;inner;inlined_call;park;pause 1$' a.folded
    grep -q '^<!DOCTYPE html>' a.html
    gzip -dc a.pb.gz | grep -qa inlined_call
    gzip -t <a.pprof
}

@test "the page refers to nothing outside itself, and no name can end its data" {
    cp "$(command -v chain)" '<!--<script>'
    park './<!--<script>'
    snapstack --format html "$PID" >page.html
    run -1 grep -E 'https?:|src=|href=|url\(|@import|<!--' page.html
    grep -qF '\u003c!--\u003cscript>' page.html
}

@test "the formats serve a one-shot report and a saved snapshot" {
    park pool 8 2
    snapstack --format folded "$PID" >folded.txt
    between 2 "$(samples ';worker;dive;dive;on_pipe;')" 2
    snapstack --save saved "$PID"
    snapstack --core saved --format folded | diff folded.txt -
    snapstack --core saved --format pprof | gzip -dc | grep -qa on_pipe
    snapstack --core saved --format html | grep -q on_pipe
}

@test "folded stacks start with their thread under --no-group" {
    cp "$(command -v chain)" $'a;b\nc'
    park $'./a;b\nc'
    profile --count 2 --no-group "$PID"
    [[ $(<folded.txt) == 'a\x3bb\nc-'"$PID;_start;"*' 2' ]]
}
